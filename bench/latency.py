"""Publish latency at half load, alone and beside other work."""

import os
import random
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from bench.figures import ROUNDS, Report
from bench.probes import java_load, repeating, rust_lines
from interop.harness.server import Server

WARM_TOPIC = "public/warm/t"
HISTORY_MESSAGES = 400_000
HEAVY_QUERY = "SELECT count(DISTINCT md5(__raw)) FROM history"
SECONDS = 5


def light_client(*arguments: object, niceness: int = 0) -> list[float]:
    """The figures of one of the clients in `load.rs`."""
    return [line["value"] for line in rust_lines(*arguments, under=["nice", "-n", str(niceness)])]


def settle(server: Server) -> None:
    """Leaves the disk nothing to do that an earlier case has caused."""
    server.command("storage", "gc")
    os.sync()


def run(report: Report, folder: Path) -> None:
    replays = list[float]()
    with Server(folder, "--commit-interval", "1s") as server:
        server.command("namespaces", "create", "public/warm")
        with java_load(server.url) as load:
            load.publish("history", HISTORY_MESSAGES, 1024, True)
        server.make_cold("history")
        settle(server)
        rates = [
            light_client("highest-rate", server.url, WARM_TOPIC, 1_000_000)[0]
            for _ in range(ROUNDS)
        ]
        rate = statistics.median(rates) / 2

        def replay() -> None:
            # This client stands for one on another machine, so it takes only the time that is left.
            reading = ("replay", server.url, "history", HISTORY_MESSAGES)
            replays.extend(light_client(*reading, niceness=19))

        cases: dict[str, tuple[str, Callable[[], object]]] = {
            "alone": (WARM_TOPIC, lambda: time.sleep(0.1)),
            "with offload": ("t", lambda: time.sleep(0.1)),
            "with a cold replay": (WARM_TOPIC, replay),
            "with a heavy query": (WARM_TOPIC, lambda: server.sql(HEAVY_QUERY)),
        }
        samples: dict[str, list[list[float]]] = {name: [] for name in cases}
        # The first round warms up, and no case always follows the same one.
        for turn in range(1 + ROUNDS):
            for name in random.Random(turn).sample(list(cases), len(cases)):
                topic, job = cases[name]
                settle(server)
                with repeating(job):
                    samples[name].append(light_client("latency", server.url, topic, rate, SECONDS))
                server.command("topics", "delete", topic, "--force")

    report.heading(f"Publish latency at half load: {rate:,.0f} unbatched messages a second")
    alone = statistics.median(p99 for _, p99 in samples["alone"][1:])
    for name, rounds in samples.items():
        p50s, p99s = zip(*rounds[1:], strict=True)
        p50, p99 = statistics.median(p50s), statistics.median(p99s)
        detail = f"p50 {p50:.1f} ms, p99 {p99:.1f}, from {min(p99s):.1f} to {max(p99s):.1f}"
        report.add(f"p99 {name}", p99 / alone, detail, most=None if name == "alone" else 2)
    report.add("that replay, MiB a second", HISTORY_MESSAGES / 1024 / statistics.median(replays))
