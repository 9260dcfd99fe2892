"""The ways of tracing that the benchmark compares, and how to run a load under each."""

import dataclasses
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import BUILD, EVTRACE, REFERENCE, clean_environment

CORE = BUILD / "lib/libevtrace.so.1"


@dataclasses.dataclass(frozen=True)
class Method:
    title: str
    launches: str | None  # its name for bench/launches, if it applies there
    steps: str | None  # and for bench/steps.py
    preload: bool = False
    variables: Mapping[str, str] = dataclasses.field(default_factory=dict)


def evtrace(hook: str, mode: str, **variables: str) -> Method:
    title, variables = f"evtrace {hook}, {mode}", {"EVTRACE_HOOK": hook, **variables}
    if hook == "preload":
        return Method(title, "preloaded", "window", True, variables)
    return Method(title, str(CORE), str(CORE), False, variables)


NAIVE_LIBRARY = str(BUILD / "bench/libnaive.so")
UNTRACED = Method("untraced (the noise)", "none", None)
FLOOR = Method("floor: one pooled event", "floor", None)
ACTIVITY = Method("activity API", str(REFERENCE), str(REFERENCE), False, {"REFERENCE_DRIVER": "1"})
PROFILER = Method("torch.profiler", None, "profiler")
NAIVE = Method("naive: two fresh events", NAIVE_LIBRARY, NAIVE_LIBRARY)
CUPTI = evtrace("cupti", "shared")
CUPTI_PAIRS = evtrace("cupti", "pairs", EVTRACE_BOUNDARIES="pairs")
CUPTI_SAMPLE = evtrace("cupti", "sample 64", EVTRACE_SAMPLE="64")
PRELOAD = evtrace("preload", "shared")
PRELOAD_PAIRS = evtrace("preload", "pairs", EVTRACE_BOUNDARIES="pairs")
PRELOAD_SAMPLE = evtrace("preload", "sample 64", EVTRACE_SAMPLE="64")
STOPPED = dataclasses.replace(
    evtrace("preload", "stopped", EVTRACE_CAPTURE_RANGE="cudaProfilerApi"), steps=None
)
EVERY_LAUNCH = (CUPTI, CUPTI_PAIRS, PRELOAD, PRELOAD_PAIRS)
ALL = (
    UNTRACED,
    FLOOR,
    ACTIVITY,
    PROFILER,
    NAIVE,
    *EVERY_LAUNCH,
    CUPTI_SAMPLE,
    PRELOAD_SAMPLE,
    STOPPED,
)
# Each group of methods takes turns in one process of bench/launches, which runs under its first.
TOGETHER = (PRELOAD, FLOOR, UNTRACED)
LAUNCH_GROUPS = (TOGETHER, *((m,) for m in ALL if m.launches and m not in TOGETHER))


Process = subprocess.Popen[str]


def start(command: Sequence[object], **variables: str) -> Process:
    pipe, env = subprocess.PIPE, {**clean_environment(), **variables}
    words = [str(word) for word in command]
    return subprocess.Popen(words, env=env, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def finish(process: Process, given: str = "") -> str:
    output, errors = process.communicate(given)
    if process.returncode:
        sys.exit(f"{process.args!r} failed:\n{errors}")
    return output


def output_of(command: Sequence[object], **variables: str) -> str:
    return finish(start(command, **variables))


def recording(command: Sequence[object]) -> list[object]:
    return [EVTRACE, "record", "-q", "--", *command]


def start_under(method: Method, command: Sequence[object], out: Path, **variables: str) -> Process:
    """A trace, if the method writes one, goes to the folder `out`."""
    return start(
        recording(command) if method.preload else command,
        **{"EVTRACE_OUTPUT": str(out), **method.variables, **variables},
    )


def run_under(method: Method, command: Sequence[object], out: Path) -> str:
    return finish(start_under(method, command, out))
