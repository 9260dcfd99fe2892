"""Annotations. They go to the running session or to `evtrace record`, or else nowhere."""

import contextlib

from ._library import Error, Status, decode, encode, library

# The annotation is lost then, which is no reason to stop the program.
TOLERATED = frozenset((Status.OK, Status.TOO_DEEP, Status.MEMORY))


def check(status: int) -> None:
    if status not in TOLERATED:
        raise Error(decode(library().evtrace_status_message(status)), status)


class range(contextlib.ContextDecorator):
    """Labels the GPU work that this thread launches in a `with` block, or a decorated function."""

    def __init__(self, name: str) -> None:
        self._name = encode(name)

    def __enter__(self) -> None:
        check(library().evtrace_range_push(self._name))

    def __exit__(self, *exception: object) -> None:
        check(library().evtrace_range_pop())


class operator(contextlib.ContextDecorator):
    """A range with totals in the result. `sync_operators` waits for `stream`, a CUstream."""

    def __init__(self, name: str, type: str = "", stream: int = 0) -> None:
        self._arguments = encode(name), encode(type), stream

    def __enter__(self) -> None:
        check(library().evtrace_operator_begin(*self._arguments))

    def __exit__(self, *exception: object) -> None:
        check(library().evtrace_operator_end())


def mark(name: str) -> None:
    """A named instant."""
    check(library().evtrace_mark(encode(name)))


def step() -> None:
    """Begins the process's next step, and so ends the one before."""
    check(library().evtrace_step())


def name_thread(name: str) -> None:
    check(library().evtrace_name_thread(encode(name)))


def name_stream(stream: int, name: str) -> None:
    """Names a CUstream for the running session."""
    check(library().evtrace_name_stream(stream, encode(name)))
