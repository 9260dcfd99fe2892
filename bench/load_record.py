"""Runs the loads untraced, under the reference and under evtrace, and keeps what each run leaves.

Only one timed run uses the GPU at a time. What is not timed happens side by side at the start: the
frameworks import, the runs without evtrace warm up, and the programs that can deadlock are tried.
"""

import contextlib
import gzip
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import harness
import sections
from harness import BUILD, EVTRACE, HOOKS, ROOT
from load_pairs import AGAIN, DEFAULT, EVENTS, FOLDER, REFERENCE, UNTRACED

TORCH_LOADS = (
    "encoder",
    "resnet",
    "real kernels",
    "real kernels beside an upload",
    "training beside a copy stream",
    "training on four streams",
    "training on three streams",
    "graph of a decoder",
    "graph of the encoder",
)
UNSEEN_LOAD, JAX_LOAD = "unseen model", "graph of JAX"
HAZARDS_FILE = "hazards.json"
# By title: a program that exits with 0 unless it was held up, and options for evtrace.
HAZARDS: dict[str, tuple[tuple[object, ...], tuple[str, ...]]] = {
    "40 kernels that meet": ((BUILD / "bench/hazards", "meet"), ()),
    "beside a resident kernel": ((BUILD / "bench/hazards", "resident"), ()),
    "a window beside one": (
        (BUILD / "bench/hazards", "window"),
        ("--capture-range", "cudaProfilerApi"),
    ),
}
HAZARD_LIMIT_S, RUN_LIMIT_S, IMPORT_LIMIT_S = 10, 45, 120


class Run:
    """A process whose output goes to PATH.out and PATH.err, and its trace beside them."""

    def __init__(self, path: Path, method: str, command: Sequence[object], *options: str) -> None:
        self.path, variables = path, harness.clean_environment()
        if method == REFERENCE:
            variables["CUDA_INJECTION64_PATH"] = str(harness.REFERENCE)
            variables["REFERENCE_CSV"] = f"{path}.csv"
        elif method != UNTRACED:
            timer = ("--timer", "events") if method == EVENTS else ()
            command = (EVTRACE, "record", "-o", path, *timer, *options, "--", *command)
        with open(f"{path}.out", "w") as output, open(f"{path}.err", "w") as errors:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                env=variables,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                start_new_session=True,
            )

    def await_ready(self, deadline: float) -> None:
        while self.process.poll() is None and time.monotonic() < deadline:
            if sections.READY in Path(f"{self.path}.out").read_text(errors="replace"):
                return
            time.sleep(0.05)

    def stop(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def finish(self, limit_s: float = RUN_LIMIT_S) -> bool:
        """Gives it its turn. Returns whether it ended well, and in time."""
        began = time.monotonic()
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.communicate(b"go\n", timeout=limit_s)
        finally:
            self.stop()
        status, errors = self.process.returncode, Path(f"{self.path}.err").read_text("latin-1")
        say(f"{self.path.name}: {time.monotonic() - began:.1f} s, status {status}")
        if status or "Traceback" in errors:
            say(errors[-1000:])
        return status == 0


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def try_hazards(folder: Path) -> None:
    passed: dict[str, dict[str, bool]] = {title: {} for title in HAZARDS}
    for number, (title, (command, options)) in enumerate(HAZARDS.items()):
        for method, hook in itertools.product((DEFAULT, EVENTS), HOOKS):
            path = folder / f"hazard{number}-{method}-{hook}"
            run = Run(path, method, command, "--hook", hook, *options)
            passed[title][f"{method}, {hook}"] = run.finish(HAZARD_LIMIT_S)
        if not all(passed[title].values()):  # is it the tracer's doing?
            run = Run(folder / f"hazard{number}-{UNTRACED}", UNTRACED, command)
            passed[title][UNTRACED] = run.finish(HAZARD_LIMIT_S)
    (folder / HAZARDS_FILE).write_text(json.dumps(passed))


def run_c_loads(folder: Path, traced: Sequence[str]) -> None:
    program = BUILD / "bench/loads"
    for method in (UNTRACED, REFERENCE, *traced):
        Run(folder / f"c-{method}", method, (program,)).finish()
    for method in traced:
        Run(folder / f"c-{method}-{AGAIN}", method, (program, "short")).finish()


def framework_programs(usual: bool, unseen: bool) -> dict[str, tuple[str, list[str]]]:
    """By the name of its runs: a script and its loads."""
    programs = {}
    if find_spec("torchvision"):
        loads = [*(TORCH_LOADS if usual else ()), *([UNSEEN_LOAD] if unseen else ())]
        programs["torch"] = "torch_loads.py", loads
    if usual and find_spec("jax"):
        programs["jax"] = "jax_load.py", [JAX_LOAD]
    return programs


def compress_references(folder: Path) -> None:
    for path in folder.glob("*.csv.*[0-9]"):
        Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes(), 3))
        path.unlink()


def record(kept: Path, usual: bool, unseen: bool, also_events: bool) -> None:
    folder, traced = kept / FOLDER, (DEFAULT, EVENTS) if also_events else (DEFAULT,)
    folder.mkdir(parents=True)
    programs = framework_programs(usual, unseen)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(compress_references, folder)

        def start(name: str, method: str, when: str) -> Run:
            script, loads = programs[name]
            command = (sys.executable, "-B", ROOT / "bench" / script, when, *loads)
            run = Run(folder / f"{name}-{method}", method, command, "--graph-nodes", "all")
            cleanup.callback(run.stop)
            return run

        # evtrace calibrates when a context starts, so its runs wait until the others have ended.
        early = [start(name, m, "early") for name in programs for m in (UNTRACED, REFERENCE)]
        late = [start(name, method, "late") for name in programs for method in traced]
        began = time.monotonic()
        if usual:
            try_hazards(folder)
        for run in (*early, *late):
            run.await_ready(began + IMPORT_LIMIT_S)
        say(f"imports and warm-up: {time.monotonic() - began:.1f} s")
        for run in (*early, *late):
            run.finish()
        if usual:
            run_c_loads(folder, traced)
