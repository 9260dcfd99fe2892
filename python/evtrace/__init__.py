"""Sessions and annotations for evtrace, a GPU profiler for CUDA programs.

with evtrace.Session() as session:
    for batch in batches:
        evtrace.step()
        with evtrace.range("forward"):
            model(batch)
print(session.collect().summary)
"""

from ._annotations import mark, name_stream, name_thread, operator, range, step
from ._library import Error, Status, available, last_error, version
from ._result import Operation, Operator, Result, Summary
from ._session import Session

__all__ = [
    "Error",
    "Operation",
    "Operator",
    "Result",
    "Session",
    "Status",
    "Summary",
    "available",
    "last_error",
    "mark",
    "name_stream",
    "name_thread",
    "operator",
    "range",
    "step",
    "version",
]
