"""compute-sanitizer finds nothing in a traced program that it does not find untraced."""

import re
import shutil

from harness import BUILD, SCENARIO, Case, run, variants


@variants("gpu", hooks=["preload"])
class ComputeSanitizer(Case):
    def check(self, *program):
        if not shutil.which("compute-sanitizer"):
            self.skipTest("needs compute-sanitizer")
        command = ("compute-sanitizer", *program)
        bare = run(*command)
        if "not supported" in bare.stdout:
            self.skipTest("compute-sanitizer does not support this device")
        summary = re.search(r"ERROR SUMMARY: \d+ ", bare.stdout)
        self.assertTrue(summary, bare.stdout + bare.stderr)
        trace = self.record_command(*command, options=("--graph-nodes", "all", "--memory"))
        self.assertIn(summary[0], trace.stdout)
        self.assertGreater(trace.info["kernels"], 0)
        self.assert_whole(trace)
        return trace

    def test_a_graph_that_is_timed_node_by_node(self):
        trace = self.check(SCENARIO, "graphs", "captured")
        self.assertEqual(sum("graph_node" in row["flags"] for row in trace.rows), 15)

    def test_a_program_on_the_runtime(self):
        program = BUILD / "tests/runtime-static"
        if not program.exists():
            self.skipTest("needs nvcc")
        self.check(program)
