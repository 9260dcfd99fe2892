"""Annotations. They go to the running session or to `evtrace record`, or else nowhere."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from ._library import Error, Status, decode, encode, library, load_failure

# The annotation is lost then, which is no reason to stop the program.
TOLERATED = frozenset((Status.OK, Status.TOO_DEEP, Status.MEMORY))


Function = TypeVar("Function", bound=Callable[..., Any])


def call(name: str, *arguments: object) -> None:
    if load_failure():  # then nothing records
        return
    status = getattr(library(), f"evtrace_{name}")(*arguments)
    if status not in TOLERATED:
        raise Error(decode(library().evtrace_status_message(status)), status)


class Scope(contextlib.ContextDecorator):
    def __call__(self, function: Function) -> Function:
        kinds = inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction
        if any(is_kind(function) for is_kind in kinds):
            raise TypeError("the range would end before the body runs; use `with` inside it")
        return super().__call__(function)


class range(Scope):
    """Labels the GPU work that this thread launches in a `with` block, or a decorated function."""

    def __init__(self, name: str) -> None:
        self._name = encode(name)

    def __enter__(self) -> None:
        call("range_push", self._name)

    def __exit__(self, *exception: object) -> None:
        call("range_pop")


class operator(Scope):
    """A range with totals in the result. `sync_operators` waits for `stream`, a CUstream."""

    def __init__(self, name: str, type: str = "", stream: int = 0) -> None:
        self._arguments = encode(name), encode(type), stream

    def __enter__(self) -> None:
        call("operator_begin", *self._arguments)

    def __exit__(self, *exception: object) -> None:
        call("operator_end")


def mark(name: str) -> None:
    """A named instant."""
    call("mark", encode(name))


def step() -> None:
    """Begins the process's next step, and so ends the one before."""
    call("step")


def name_thread(name: str) -> None:
    call("name_thread", encode(name))


def name_stream(stream: int, name: str) -> None:
    """Names a CUstream for the running session."""
    call("name_stream", stream, encode(name))
