"""The parts from which a generated case is put together: types, constraints, times and rows."""

from __future__ import annotations

import random
import re
from typing import TypeVar

from case import Case, Row

T = TypeVar("T")

WORDS = ["ant", "bee", "Bee", "beetle", "cat", ""]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]

LONGEST_SPAN = 15
FIRST_TICK = 16
"""After the longest window, since here a windowed `not` waits for one whole window."""
LAST_TICK = 100

EVENT_FIELDS = {
    "id": "long",
    "k": "long",
    "v": "long",
    "x": "double",
    "s": "String",
    "n": "Long",
    "ok": "boolean",
    "len": "long",
    "due": "long",
    "tags": "List<String>",
    "level": "Level",
    "i": "int",
}

LIMIT_FIELDS = "k : long @key\n    most : long\n    note : String"
OTHER_TYPES = {
    "Limit": LIMIT_FIELDS,
    "Quota": f"@timestamp( ts )\n    ts : long\n    {LIMIT_FIELDS}",
    "Total": "k : long @key\n    count : long\n    sum : long",
    "Alert": "k : long",
    "Derived": "@role( event ) @expires( 1h )\n    k : long\n    v : long",
    "Stamped": "@role( event ) @timestamp( ts ) @expires( 1h )\n    ts : long\n    k : long",
}


def rule(name: str, *conditions: str, then: str = "", attribute: str = "") -> str:
    def block(*lines: str) -> str:
        return "".join(f"    {line}\n" for line in lines if line)

    return f'rule "{name}"\n{block(attribute)}when\n{block(*conditions)}then\n{block(then)}end\n'


def pattern(kind: str, *constraints: str) -> str:
    inside = ", ".join(filter(None, constraints))
    return f"{kind}( {inside} )" if inside else f"{kind}()"


class Draft:
    """One case in the making. Times are counted in ticks of 1 ms or of 250 ms.

    Drools fires a deadline, or drops a window's member, along with the first event of that
    instant, where whilst waits for all of them. So a case either has `ties`, with events on even
    ticks and spans of odd length, or has one event at a time and spans of any length.
    """

    def __init__(self, name: str, seed: int) -> None:
        self.name = name
        self.random = random.Random(f"{seed} {name}")
        self.tick = 250 if self.chance(0.2) else 1
        self.ties = self.chance(0.5)
        self.intervals = False
        self.dates = self.chance(0.25)
        self.expires = "1h"
        """Far off, since the expiry that Drools infers changes matches."""
        self.ticks = range(FIRST_TICK, 64)
        self.events = self.number(12, 24)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def number(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def maybe(self, text: str, probability: float = 0.5) -> str:
        return text if self.chance(probability) else ""

    def duration(self, ticks: int) -> str:
        seconds, millis = divmod(abs(ticks) * self.tick, 1000)
        text = (f"{seconds}s" if seconds else "") + (f"{millis}ms" if millis or not seconds else "")
        return f"-{text}" if ticks < 0 else text

    def span(self, shortest: int = 3, longest: int = LONGEST_SPAN) -> str:
        """The length of a window, a deadline or a timer."""
        return self.duration(self.number(shortest, longest) | self.ties)

    def window(self) -> str:
        return self.pick(self.time_window(), f" over window:length( {self.number(1, 4)} )")

    def time_window(self) -> str:
        return f" over window:time( {self.span()} )"

    def atom(self) -> str:
        op, v, word = self.pick(*COMPARISONS), self.number(1, 8), self.pick(*WORDS)
        negated = self.maybe("not ", 0.3)
        return self.pick(
            f"v {op} {v}",
            f"x {op} {v / 2}",
            f"n {op} {self.number(0, 3)}",
            f's {op} "{word}"',
            f"v {op} x",
            f"v {self.pick('+', '-', '*')} k {op} {v}",
            f"v / 2 {op} {v / 2}",
            f"v % 3 {op} 1",
            f"(x - v) * 2 {op} -{v}",
            f"Math.abs( v - 5 ) {op} 2",
            f"Math.max( v, k ) {op} {v}",
            f"v > {v - 2} && < {v + 3}",
            f"i % 3 {op} -1",
            f"i * x {op} v",
            f"level {self.pick('==', '!=')} Level.{self.pick('LOW', 'HIGH')}",
            f"level {negated}in ( Level.MID, Level.HIGH )",
            f"ok == {self.pick('true', 'false')}",
            f"{self.pick('s', 'n')} {self.pick('==', '!=')} null",
            f"v {negated}in ( {v}, {v + 1}, {self.number(0, 9)} )",
            f's {negated}in ( "{word}", "cat" )',
            f's {negated}matches "{self.pick("b.*", "[a-c]..", "(?i)bee", "ee", ".*t(le)?")}"',
            f'tags {negated}contains "{word}"',
            f's != null && s.{self.pick("startsWith", "endsWith", "contains")}( "{word[:1]}" )',
            f"s != null && s.length() {op} 3",
        )

    def expression(self, depth: int) -> str:
        if depth == 0:
            return self.atom()
        left, right = self.expression(depth - 1), self.expression(self.number(0, depth - 1))
        return self.pick(f"({left}) && ({right})", f"({left}) || ({right})", f"!({left})", left)

    def own(self) -> str:
        """Perhaps a constraint on the event alone, which most events pass."""
        mild = self.pick("v > 1", "v != 4", "x < 4.0", "s != null", "k < 2", "v < 3 || ok == true")
        return self.pick("", "", "", mild, mild, self.atom())

    def join(self, other: str) -> str:
        """Perhaps a constraint against an earlier pattern. Only one side of it can be null, and
        both have one type, since Drools' index rounds a double that is compared with a long."""
        key = self.pick(f"k == {other}.k", f"k == {other}.getK()", f"n == {other}.k")
        op = self.pick(*COMPARISONS)
        value = self.pick(f"v {op} {other}.v", f"x {op} {other}.v * 1.0")
        return self.pick("", key, key, key, value, f"{key}, v >= {other}.v - 4")

    def within(self, operator: str, other: str, least: int = 0) -> str:
        low = self.duration(self.pick(least, least, self.number(least, 3)))
        return f"this {operator}[{low},{self.span(4)}] {other}"

    def finish(self, *parts: str, facts: list[Row] | None = None) -> Case:
        """Declare the types and fields that the rules name, and make up events for them."""
        text = "\n".join(parts)
        words = set(re.findall(r"\w+", re.sub(r"\$\w+", "", text)))
        words |= {name.lower() for name in re.findall(r"[gs]et([A-Z]\w*)", text)}
        words |= {"id", "len"} if self.intervals else {"id"}
        fields = {name: kind for name, kind in EVENT_FIELDS.items() if name in words}
        kinds = [kind for kind in "ABC" if kind in words]
        streams = re.findall(r'entry-point "(\w+)"', text)

        declarations = ["declare enum Level LOW, MID, HIGH; end\n"] if "level" in fields else []
        declarations += [self.declare(kind, fields) for kind in kinds]
        declarations += [
            f"declare {kind}\n    {body}\nend\n"
            for kind, body in OTHER_TYPES.items()
            if kind in words
        ]
        rows = list(facts or [])
        for index, tick in enumerate(self.event_ticks() if kinds else [], 1):
            values = self.values(index, tick)
            row = {"@type": self.pick(*kinds), "ts": tick * self.tick}
            if streams:
                row["@stream"] = self.pick("DEFAULT", *streams)
            rows.append(row | {name: values[name] for name in fields})
        rows.sort(key=lambda row: row.get("ts", -1))
        return Case(self.name, "\n".join([*declarations, text]), rows, LAST_TICK * self.tick)

    def declare(self, kind: str, fields: dict[str, str]) -> str:
        lasting = " @duration( len )" if self.intervals else ""
        lines = [f"@role( event ) @timestamp( ts ){lasting} @expires( {self.expires} )"]
        lines += [f"ts : {'Date' if self.dates else 'long'}"]
        lines += [f"{name} : {field_type}" for name, field_type in fields.items()]
        return f"declare {kind}\n" + "".join(f"    {line}\n" for line in lines) + "end\n"

    def event_ticks(self) -> list[int]:
        if self.ties:
            return sorted(self.random.choices(self.ticks[::2], k=self.events))
        return sorted(self.random.sample(self.ticks, min(self.events, len(self.ticks))))

    def values(self, index: int, tick: int) -> Row:
        return {
            "id": index,
            "k": self.number(0, 2),
            "v": self.number(0, 9),
            "x": self.number(0, 20) / 4,
            "s": self.pick(None, *WORDS),
            "n": self.pick(None, 0, 1, 2),
            "ok": self.chance(0.6),
            "level": self.pick(None, "LOW", "MID", "HIGH"),
            "i": self.number(-4, 4),
            "len": self.pick(0, 1, 2, 2, 3, 4, 4, 6, 8) * self.tick,
            "due": (tick + self.number(-3, 8)) * self.tick,
            "tags": self.random.sample(WORDS, self.number(0, 3)),
        }
