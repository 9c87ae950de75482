"""An embedded, persistent store for complex event processing.

Put files, frames or dicts in a `Store`, then run rules in the Drools rule language over them:
over history with `Store.replay` and `Store.query`, or live with `Store.monitor`.
`help(whilst.Store)` begins with an example.
"""

from whilst import _native
from whilst._edits import RuleEdit, RuleStatus
from whilst._errors import (
    BusyError,
    ConflictError,
    CorruptError,
    Diagnostic,
    Error,
    InputWarning,
    InvalidArgumentError,
    InvalidEventError,
    InvalidInputError,
    InvalidRuleError,
    IoError,
    NotFoundError,
    RunWarning,
    UnsupportedError,
)
from whilst._infer import infer
from whilst._match import Episode, Match, Retraction
from whilst._monitor import Monitor
from whilst._reading import Input, Loaded, ReadOptions, infer_files
from whilst._result import Result, Summary
from whilst._run import RunOptions
from whilst._slices import Slice, join_slices
from whilst._store import Store

__version__: str = _native.VERSION
__all__ = [
    "BusyError",
    "ConflictError",
    "CorruptError",
    "Diagnostic",
    "Episode",
    "Error",
    "Input",
    "InputWarning",
    "InvalidArgumentError",
    "InvalidEventError",
    "InvalidInputError",
    "InvalidRuleError",
    "IoError",
    "Loaded",
    "Match",
    "Monitor",
    "NotFoundError",
    "ReadOptions",
    "Result",
    "Retraction",
    "RuleEdit",
    "RuleStatus",
    "RunOptions",
    "RunWarning",
    "Slice",
    "Store",
    "Summary",
    "UnsupportedError",
    "infer",
    "infer_files",
    "join_slices",
]

# Tracebacks and `help` would otherwise teach the names of private modules.
for _name in __all__:
    globals()[_name].__module__ = __name__
