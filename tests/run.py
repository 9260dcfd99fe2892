"""Runs the CUnit programs and the end-to-end tests, and prints one total.

Arguments, if any, are parts of the names of the end-to-end tests to run, such as _gpu_.
"""

import re
import sys
import unittest
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parent / "e2e"))

import harness  # noqa: E402


def run_cunit(title, program, env=None):
    """Returns how many tests passed and how many failed."""
    result = harness.run(harness.BUILD / "tests" / program, env=env)
    counts = re.search(r"^ +tests +(\d+) +\d+ +(\d+) +(\d+)", result.stdout, re.MULTILINE)
    passed, failed = (int(counts[2]), int(counts[3])) if counts else (0, 0)
    failed = max(failed, result.returncode != 0)
    print(f"{title}: {passed} of {passed + failed}", flush=True)
    if failed:
        print(result.stdout[:6000], result.stderr, flush=True)
    return passed, failed


def main():
    counts, skipped = [], 0
    if not sys.argv[1:]:
        counts.append(run_cunit("unit tests", "unit"))
        counts.append(run_cunit("conformance of the simulator", "conformance", harness.simulator()))
        if harness.has_gpu():
            counts.append(run_cunit("conformance of the driver", "conformance"))
        else:
            skipped += counts[-1][0]
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{part}*" for part in sys.argv[1:]] or None
    result = unittest.TextTestRunner(sys.stdout).run(loader.discover(sys.path[0]))
    broken = {getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors}
    counts.append((result.testsRun - len(broken) - len(result.skipped), len(broken)))
    passed, failed = map(sum, zip(*counts))
    if not harness.has_gpu():
        print("No GPU was found, so the tests that need one were skipped.")
    print(f"{passed} passed, {failed} failed, {skipped + len(result.skipped)} skipped")
    return 1 if failed or not passed else 0


sys.exit(main())
