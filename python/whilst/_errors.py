"""Exceptions, grouped by what the caller does next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

Finding = tuple[str, str | None, int, int, str]
"""A diagnostic as the native module gives it, with offsets in bytes."""


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning about a place in rule text. It prints with the lines at fault."""

    message: str
    help: str | None
    line: int
    """Counted from 1, as is `column`."""
    column: int
    span: tuple[int, int]
    """Where it begins and ends, as indexes into the text."""
    rendered: str

    def __str__(self) -> str:
        return self.rendered


class Error(Exception):
    """The base of every exception of this package."""


class InvalidRuleError(Error, ValueError):
    """Edit the rules. They are wrong, disagree with the store, or outgrew their memory limit."""

    diagnostics: Sequence[Diagnostic] = ()


class InvalidEventError(Error, ValueError):
    """Mend the rows. None of them was stored."""

    row: int | None = None
    """The position of a bad row, counted from 0."""
    field: str | None = None


class InvalidArgumentError(Error, ValueError):
    """Mend the call: a parameter, an option or a name is wrong."""


class ConflictError(Error):
    """The store no longer has what a slice or a monitor needs."""


class BusyError(Error):
    """Another process holds what was asked for. Try again later."""


class NotFoundError(Error):
    """There is no such store or monitor."""


class UnsupportedError(Error):
    """The store is of a newer format, or was opened only for reading."""


class CorruptError(Error):
    """Stored bytes failed a check, or are gone. Verify the store, or restore a backup."""


class IoError(Error, OSError):
    """The operating system refused. An append that fails so may still have landed."""


class RunWarning(UserWarning):
    """A reason to doubt a result or a rule, or the reason why a run could not be split."""


KINDS: dict[str, type[Error]] = {
    kind.__name__.removesuffix("Error"): kind for kind in Error.__subclasses__()
}


def diagnostics(findings: Sequence[Finding], text: str) -> list[Diagnostic]:
    encoded, found = text.encode(), []
    for message, advice, first, last, rendered in findings:
        start, end = (len(encoded[:offset].decode(errors="ignore")) for offset in (first, last))
        line, column = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start)
        found.append(Diagnostic(message, advice, line, column, (start, end), rendered))
    return found


def exception(
    kind: str,
    message: str,
    row: int | None = None,
    field: str | None = None,
    findings: Sequence[Finding] = (),
    text: str = "",
) -> Error:
    """Called by the native module."""
    error = KINDS.get(kind, Error)(message)
    if isinstance(error, InvalidEventError):
        error.row, error.field = row, field
    if isinstance(error, InvalidRuleError):
        error.diagnostics = diagnostics(findings, text)
    return error


def bad_field(field: str, reason: object, row: int | None = None) -> Error:
    place = f"field `{field}`" if row is None else f"row {row}, field `{field}`"
    return exception("InvalidEvent", f"{place}: {reason}", row, field)
