"""Files as inputs: naming them, saying how they are written, and what was stored of them."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict, Unpack, final

from whilst import _arguments, _native
from whilst._arguments import StrPath
from whilst._errors import InputWarning, InvalidInputError
from whilst._requests import ReadRequest
from whilst._sealed import Sealed, make

Counts = tuple[list[tuple[str, str, int]], int]
Notices = list[tuple[bool, str]]


@final
@dataclass(frozen=True, init=False)
class Input:
    """A file, and where its rows go. A bare path will do where the defaults are right.

    Attributes:
        path: A file, a folder, a pattern such as "logs/*.csv", or a named pipe.
        type_name: The type of its rows. By default it is the one that a row names, or that the
            file is named after, or the only one.
        stream: The stream of its rows. By default it is the one that a row names, or from which
            the rules read the type.
    """

    path: StrPath
    type_name: str | None
    stream: str | None

    def __init__(
        self, path: StrPath, *, type_name: str | None = None, stream: str | None = None
    ) -> None:
        """Names a file. It is opened only by the call that reads it."""
        vars(self).update(path=path, type_name=type_name, stream=stream)


Inputs = StrPath | Input | Iterable[StrPath | Input]


class ReadOptions(TypedDict, total=False):
    """The keyword arguments of every call that reads files. None is as if left out.

    Attributes:
        format: A name that `--input-format` takes, such as "csv". By default the file shows it.
        encoding: Of text without a byte-order mark, such as "windows-1251".
        decimal: The decimal mark of numbers in text. By default each column shows it.
        dates: How a date such as 02/03/2026 is meant. By default each column shows it.
        type_field: The column or key that names each row's type. The default is "@type".
        again: Adds all the rows of files that the store has seen.
        on_error: Whether a bad row raises `InvalidInputError`, or is set aside. The default is
            "stop", or "skip" when following or with `rejects`.
        rejects: Where skipped rows go. The default is `rejects.jsonl` in the store, or for a
            temporary store `whilst-rejects.jsonl` in the current folder.
    """

    format: str | None
    encoding: str | None
    decimal: Literal["point", "comma"] | None
    dates: Literal["day-first", "month-first"] | None
    type_field: str | None
    again: bool | None
    on_error: Literal["stop", "skip"] | None
    rejects: StrPath | None


@final
@dataclass(frozen=True, kw_only=True)
class Loaded(metaclass=Sealed):
    """What was stored from files. See `Store.ingest` and `Monitor.loaded`.

    Attributes:
        rows: How many rows were stored in all.
        stored: The same, by type and stream.
        rejected: How many bad rows were set aside.
        inferred: The `declare` text of the types that were inferred.
        notes: What may be a surprise, such as columns that fill no field. A monitor gives these
            among its `notices`.
    """

    rows: int
    stored: dict[tuple[str, str], int]
    rejected: int
    inferred: str
    notes: list[str]


def infer_files(inputs: Inputs, **options: Unpack[ReadOptions]) -> str:
    """The `declare` that `Store.ingest` would store for these files, as text to edit."""
    text, notices = _native.infer_files(request(inputs, options, None))
    warn(notices)
    if not text:
        raise InvalidInputError("there is no row to infer a type from")
    return text


def request(
    inputs: Inputs,
    options: ReadOptions,
    home: Path | None,
    *,
    follow: bool = False,
    rejected: bool = False,
) -> ReadRequest:
    """`home` is the store's folder, unless it is temporary."""
    _arguments.keywords(options, ReadOptions.__annotations__)
    rejects = options.get("rejects")
    skips = _either("on_error", options.get("on_error"), "stop", "skip")
    if skips is None:
        skips = follow or rejects is not None
    usual = home / "rejects.jsonl" if home else "whilst-rejects.jsonl"
    each = inputs if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
    return ReadRequest(
        inputs=[_input(given) for given in each],
        follow=follow,
        again=bool(options.get("again")),
        rejected=rejected,
        rejects=_arguments.path(rejects or usual) if skips else None,
        type_field=_text("type_field", options.get("type_field")),
        format=_text("format", options.get("format")),
        encoding=_text("encoding", options.get("encoding")),
        decimal_comma=_either("decimal", options.get("decimal"), "point", "comma"),
        day_first=_either("dates", options.get("dates"), "month-first", "day-first"),
    )


def loaded(counts: Counts, inferred: str, notices: Notices) -> Loaded:
    stored = {(name, stream): rows for name, stream, rows in counts[0]}
    notes = [message for is_warning, message in notices if not is_warning]
    rows = sum(stored.values())
    return make(
        Loaded, rows=rows, stored=stored, rejected=counts[1], inferred=inferred, notes=notes
    )


def warn(notices: Sequence[tuple[bool, str]]) -> None:
    """Warns at the user's line that called the caller of this."""
    for is_warning, message in notices:
        if is_warning:
            warnings.warn(message, InputWarning, stacklevel=3)


def _input(given: object) -> tuple[Path, str | None, str | None]:
    one = Input(given) if isinstance(given, str | os.PathLike) else given
    if not (isinstance(one, Input) and isinstance(one.path, str | os.PathLike)):
        raise _arguments.wrong("inputs", "a path, an Input, or a list of them", given)
    return _arguments.path(one.path), _text("type_name", one.type_name), _text("stream", one.stream)


def _text(name: str, value: str | None) -> str | None:
    return None if value is None else _arguments.text(name, value)


def _either(name: str, value: str | None, no: str, yes: str) -> bool | None:
    if value not in (None, no, yes):
        raise _arguments.wrong(name, f"{no!r} or {yes!r}", value)
    return None if value is None else value == yes
