"""Follows a log into a monitor, and prints an alert when the log gives cause for one.

python examples/follow.py
"""

import tempfile
from pathlib import Path

import whilst

RULES = r"""
declare Login @role(event) @timestamp(ts)
    ts     : Date   @extract("^(\\S+ \\S+)") @format("%d.%m.%Y %H:%M:%S")
    user   : String @extract("user=(\\w+)")
    result : String @extract("result=(\\w+)")
end

rule "Failed twice" when
    $first : Login( result == "failed", $user : user )
    Login( result == "failed", user == $user, this after[1ms,1m] $first )
then end
"""

# What some other program writes to its log.
lines = [
    "05.01.2026 09:00:00 user=ann result=failed",
    "05.01.2026 09:00:20 user=ann result=failed",
    "05.01.2026 09:00:25 user=bob result=ok",
]

with tempfile.TemporaryDirectory() as folder:
    log = Path(folder, "app.log")
    log.touch()
    with (
        whilst.Store(Path(folder, "db")) as store,
        store.monitor("logins", RULES, inputs=log, follow=True) as monitor,
    ):
        matches: list[whilst.Match] = []
        while not matches:  # A service would go on.
            if lines:
                with log.open("a") as file:
                    print(lines.pop(0), file=file)
            matches = monitor.poll(timeout=0.1)
            for match in matches:
                print(f"{match.at}: {match.bindings['user']} failed twice")
                monitor.ack(match)
            for notice in monitor.notices():
                print(notice)
