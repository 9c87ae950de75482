#!/usr/bin/env python3
"""Whether a server's memory stays level while rows come and its webhook is dead.

It needs only Python and Linux, and prints Markdown. The exit status is 1 if a row or a line is
lost, or if the last quarter's memory is over the second's by more than a fifth and 8 MiB.
"""

from __future__ import annotations

import argparse
import re
import socket
import statistics
import sys
import tempfile
import time
from pathlib import Path

from harness import TARGET, BenchmarkError, expect, print_table
from serving import Server

BODIES_A_SECOND = 10
UNACKNOWLEDGED = 10
MIB = 1 << 20

RULES = """
declare Order @role(event) @timestamp(ts)  ts : long  id : long  customer : String  end
declare Ack @role(event) @timestamp(ts)  ts : long  id : long  end
rule Timeout when $o : Order() not Ack( id == $o.id, this after[0s,2s] $o ) then end
"""
FILE = """
store = "db"
retention = { Order = "needed", Ack = "needed" }
source.orders = { kind = "http", type = "Order" }
source.acks = { kind = "http", type = "Ack" }
monitor.m = { rules = "rules.drl", final_after = "1m" }
sink.dead = { kind = "webhook", monitor = "m", url_file = "url", settle = "5s" }
"""


def memory(server: Server, kind: str) -> float:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition(f"{kind}:")[2].split()[0]) * 1024 / MIB


def metrics(server: Server) -> dict[str, float]:
    text = server.ask(server.connect(), "/metrics", None)
    return {name: float(value) for name, value in re.findall(r"(?m)^whilst_(\w+)\S* (\S+)$", text)}


def send_one_second(server: Server, first: int, orders: int) -> int:
    """One order in ten is never acknowledged. Gives the next id."""
    connection, began = server.connect(), time.monotonic()
    for turn in range(BODIES_A_SECOND):
        ids, now = range(first, first + orders), time.time_ns() // 1_000_000
        new = "".join(f"{now},{n},customer {n}\n" for n in ids)
        server.ask(connection, "/ingest/orders", f"ts,id,customer\n{new}".encode())
        acks = "".join(f"{now},{n}\n" for n in ids if n % UNACKNOWLEDGED)
        server.ask(connection, "/ingest/acks", f"ts,id\n{acks}".encode())
        first = ids.stop
        time.sleep(max(0, began + (turn + 1) / BODIES_A_SECOND - time.monotonic()))
    connection.close()
    return first


def soak(server: Server, seconds: int, rate: int) -> bool:
    orders = max(1, rate // BODIES_A_SECOND // UNACKNOWLEDGED) * UNACKNOWLEDGED
    sent, heap, rows = 0, list[float](), list[list[str]]()
    for second in range(1, seconds + 1):
        sent = send_one_second(server, sent, orders)
        heap.append(memory(server, "RssAnon"))
        if second % max(1, seconds // 12) == 0:
            now = metrics(server)
            sizes = [heap[-1], memory(server, "VmRSS"), now["disk_bytes"] / MIB]
            counts = [second, now["appended_total"], now["sink_backlog_lines"]]
            rows.append([*(f"{n:,.0f}" for n in counts), *(f"{size:.1f}" for size in sizes)])
            print(*rows[-1], sep="\t", file=sys.stderr, flush=True)
    header = ["Seconds", "Rows", "Backlog", "Own memory", "With mapped files", "On disk"]
    print_table("A server whose webhook never answers, with sizes in MiB:", header, rows)

    lines = sent // UNACKNOWLEDGED
    for _ in range(120):
        now = metrics(server)
        if now["monitor_matches_total"] - now["monitor_retractions_total"] == lines:
            break
        time.sleep(1)
    expect("rows", now["appended_total"], 2 * sent - lines)
    expect("matches", now["monitor_matches_total"] - now["monitor_retractions_total"], lines)
    expect("lines delivered", now["sink_delivered_total"], 0)
    quarter = seconds // 4
    early, late = statistics.median(heap[quarter : 2 * quarter]), statistics.median(heap[-quarter:])
    print(f"Own memory: {early:.1f} MiB in the second quarter, and {late:.1f} MiB in the last.")
    return late <= max(1.2 * early, early + 8)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--rate", type=int, default=2000, help="orders a second (default: 2000)")
    parser.add_argument("--whilst", default=TARGET / "release" / "whilst", type=Path)
    arguments = parser.parse_args()
    TARGET.mkdir(exist_ok=True)
    # The webhook's port is held open, and nobody ever accepts a connection on it.
    with (
        socket.create_server(("127.0.0.1", 0)) as dead,
        tempfile.TemporaryDirectory(dir=TARGET, prefix="soak-") as scratch,
    ):
        folder = Path(scratch)
        (folder / "rules.drl").write_text(RULES)
        (folder / "url").write_text(f"http://127.0.0.1:{dead.getsockname()[1]}/")
        try:
            with Server(arguments.whilst.resolve(), folder, FILE) as server:
                return 0 if soak(server, max(4, int(arguments.minutes * 60)), arguments.rate) else 1
        except BenchmarkError as error:
            print(f"error: {error}", file=sys.stderr)
            return 1


if __name__ == "__main__":
    sys.exit(main())
