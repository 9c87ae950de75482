"""1,000 text rules over JSON Lines, against the same rules in Sigma on the crate `rsigma-eval`."""

from __future__ import annotations

import json
from pathlib import Path

import variants
from databases import connect
from harness import (
    HERE,
    TARGET,
    Contender,
    Settings,
    expect,
    millions,
    print_table,
    progress,
    take_turns,
    times,
)
from product import timed
from variants import word

RULES = 1000
INDEXES = ["plain", "automaton"]


def sigma_rule(number: int) -> str:
    """The same as `variants.text_rule`. JSON is also YAML."""
    wanted: dict[str, object] = {}
    if number % 10 < 6:
        wanted["image|endswith"] = [f"/{word('tool', 2 * number + n)}" for n in (0, 1)]
    if number % 10 == 9:
        wanted["command|re|i"] = f"{word('flag', 2 * number)} [0-9]+ "
    else:
        wanted["command|contains"] = [f"-{word('flag', 2 * number + n)}" for n in (0, 1)]
    known = {"parent|endswith": f"/{word('shell', number % 8)}"}
    detection = {"wanted": wanted, "known": known, "condition": "wanted and not known"}
    rule = {"title": f"text {number}", "logsource": {"product": "linux"}, "detection": detection}
    return json.dumps(rule)


def build_peer() -> Path:
    folder = TARGET / "rsigma"
    manifest = HERE / "rsigma" / "Cargo.toml"
    timed("cargo", "build", "--release", "--manifest-path", manifest, "--target-dir", folder)
    return folder / "release" / "rsigma-peer"


def measure(settings: Settings) -> None:
    progress(f"sigma: {settings.events:,} events")
    folder = variants.files(settings, "textrules", settings.events)
    log, sigma = settings.scratch / "Process.jsonl", settings.scratch / "sigma.yml"
    with connect() as database:
        database.execute(
            "COPY (FROM read_csv($1)) TO $2 (FORMAT json)", [str(folder / "Process.csv"), str(log)]
        )
    sigma.write_text("\n---\n".join(map(sigma_rule, range(RULES))))
    labels = enumerate(variants.FAMILIES["textrules"].variants)
    numbers = {label: number for number, label in labels if label.startswith(f"{RULES:,} ")}
    matches = int((folder / f"{min(numbers.values())}.count").read_text())

    def own(number: int) -> Contender:
        def run() -> float:
            rules = folder / f"{number}.drl"
            done = timed(settings.whilst, "run", rules, f"Process={log}", "--count")
            expect("sigma: whilst's count", int(done.stdout), matches)
            return done.seconds

        return Contender(settings.events, run)

    def peer(binary: Path, index: str) -> Contender:
        def run() -> float:
            count, seconds = timed(binary, sigma, log, index).stdout.split()
            expect("sigma: rsigma-eval's count", int(count), matches)
            return float(seconds)

        return Contender(settings.events, run)

    binary = build_peer()
    contenders = {label: own(number) for label, number in numbers.items()}
    rates = take_turns(contenders | {it: peer(binary, it) for it in INDEXES}, settings.rounds)
    best = max(rates[index] for index in INDEXES)
    print_table(
        f"Text rules over {settings.events:,} lines of JSON, in million events a second:",
        ["Rules", "whilst run", "rsigma-eval", "Ratio"],
        [[it, millions(rates[it]), millions(best), times(rates[it] / best)] for it in numbers],
    )
