"""An embedded, persistent store for complex event processing.

Append frames or dicts to a `Store`, then run rules in the Drools rule language over them:
over history with `Store.replay` and `Store.query`, or live with `Store.monitor`.
"""

from whilst._errors import (
    BusyError,
    ConflictError,
    CorruptError,
    Diagnostic,
    Error,
    InvalidArgumentError,
    InvalidEventError,
    InvalidRuleError,
    IoError,
    NotFoundError,
    RunWarning,
    UnsupportedError,
)
from whilst._infer import infer
from whilst._monitor import Monitor
from whilst._native import VERSION, Match
from whilst._run import Result, RunOptions, Summary
from whilst._slices import Slice, join
from whilst._store import Store

__version__ = VERSION
__all__ = [
    "BusyError",
    "ConflictError",
    "CorruptError",
    "Diagnostic",
    "Error",
    "InvalidArgumentError",
    "InvalidEventError",
    "InvalidRuleError",
    "IoError",
    "Match",
    "Monitor",
    "NotFoundError",
    "Result",
    "RunOptions",
    "RunWarning",
    "Slice",
    "Store",
    "Summary",
    "UnsupportedError",
    "infer",
    "join",
]
