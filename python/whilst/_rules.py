"""Rule text, and where it came from."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from whilst._errors import InvalidArgumentError

Rules = str | os.PathLike[str]
"""Rule text, or the `Path` of a file of it."""


@dataclass(frozen=True)
class Source:
    text: str
    name: str
    bare_conditions: bool

    @staticmethod
    def of(rules: Rules, *, bare_conditions: bool = False) -> Source:
        if isinstance(rules, str):
            if rules.endswith(".drl") and len(rules.split()) == 1:
                raise InvalidArgumentError(f"a str is rule text: pass Path({rules!r}) for a file")
            return Source(rules, "rules", bare_conditions)
        return Source(Path(rules).read_text("utf-8-sig"), os.fspath(rules), bare_conditions)
