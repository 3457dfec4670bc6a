"""The same client and the same work, against Lakebed and a real broker, with offload off."""

import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from bench.figures import ROUNDS, Report
from bench.probes import cpu_seconds, java_load, peak_bytes
from interop.harness.broker import Broker
from interop.harness.server import Server, topic_path

WARM_UP_ROUNDS = 3
# The broker's own defaults, for the settings that the tests' harness changes.
BROKER_SETTINGS: dict[str, Any] = {
    "managedLedgerMaxEntriesPerLedger": 50_000,
    "managedLedgerMinLedgerRolloverTimeMinutes": 10,
    "retentionCheckIntervalInSeconds": 120,
    "keepAliveIntervalSeconds": 30,
    "dbStorage_writeCacheMaxSizeMb": 1024,
    "dbStorage_readAheadCacheMaxSizeMb": 1024,
}
# For each kind of work: the number of messages, their size, and whether they are batched.
WORK = {"unbatched, 100 B": (150_000, 100, False), "batched, 1 KiB": (300_000, 1024, True)}
# The least ratio to Pulsar, of messages a second and of messages a second of the server's CPU.
TARGETS = {
    "unbatched, 100 B, publish": (2, 4),
    "unbatched, 100 B, read": (3, 5),
    "batched, 1 KiB, publish": (1, 2),
    "batched, 1 KiB, read": (1, 2),
}


def measure(target: Server | Broker) -> dict[str, float]:
    samples = defaultdict(list)
    for _ in range(ROUNDS):
        target.kill()
        began = time.monotonic()
        target.start()
        samples["start"].append(time.monotonic() - began)
    target.admin("PUT", "namespaces/public/default/offloadThreshold", -2)
    with java_load(target.url) as load:
        for name, (count, size, is_batched) in WORK.items():
            for number in range(WARM_UP_ROUNDS + ROUNDS):
                topic = f"t{size}-{number}"
                before = cpu_seconds(target.pid)
                publishing = load.publish(topic, count, size, is_batched)[0]
                between = cpu_seconds(target.pid)
                reading = load.read(topic, count)
                after = cpu_seconds(target.pid)
                target.admin("DELETE", f"{topic_path(topic)}?force=true")
                for way, seconds, cpu in [
                    ("publish", publishing, between - before),
                    ("read", reading, after - between),
                ]:
                    samples[f"{name}, {way}"].append(count / seconds)
                    samples[f"{name}, {way}, for its CPU"].append(count / cpu)
    medians = {name: statistics.median(values[-ROUNDS:]) for name, values in samples.items()}
    return medians | {"memory": peak_bytes(target.pid) / (1 << 20)}


def run(report: Report, folder: Path) -> None:
    broker = Broker(folder / "broker", 1, **BROKER_SETTINGS)
    broker.java_flags = ("-Xmx2g", "-XX:MaxDirectMemorySize=4g")
    with broker:
        theirs = measure(broker)
    with Server(folder) as server:
        ours = measure(server)

    report.heading("Against Pulsar 4.2.4")
    for work, targets in TARGETS.items():
        for name, least in zip([work, f"{work}, for its CPU"], targets, strict=True):
            detail = f"{ours[name]:,.0f} a second to {theirs[name]:,.0f}"
            report.add(name, ours[name] / theirs[name], detail, least=least)
    for what, name, unit, most in [
        ("peak memory", "memory", "MiB", 0.25),
        ("time to start", "start", "s", 0.1),
    ]:
        detail = f"{ours[name]:.2f} {unit} to {theirs[name]:.2f}"
        report.add(what, ours[name] / theirs[name], detail, most=most)
