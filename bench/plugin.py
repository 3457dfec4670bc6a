"""Compares a read through the plugin with one from the bookie, on one broker."""

import statistics
from pathlib import Path
from typing import Any

import deltalake

from bench.figures import ROUNDS, Report
from bench.probes import Load, java_load
from bench.tiered_storage_costs import live_bytes
from bench.tiered_storage_setup import (
    FLIGHTS,
    Workload,
    empty_caches,
    plugged_cluster,
)
from interop.harness.plugin import EXTRA, PluggedCluster

WARM_UP_ROUNDS = 2
INTERCEPTORS = ["BrokerTimestamp", "Index"]
SETTINGS: dict[str, Any] = {
    "managedLedgerMinLedgerRolloverTimeMinutes": 0,
    "brokerEntryMetadataInterceptors": ",".join(
        f"org.apache.pulsar.common.intercept.Append{name}MetadataInterceptor"
        for name in INTERCEPTORS
    ),
    # The plugin's own cache is too small to hold any of these topics for the next round.
    f"{EXTRA}cacheMegabytes": 8,
}
WORKLOADS = [
    Workload("flights", FLIGHTS, is_batched=False),
    Workload("flights", 4 * FLIGHTS, is_batched=True, compression="LZ4"),
    Workload("1 KiB", 200_000, is_batched=True, compression="LZ4"),
]


def manifest_share(cluster: PluggedCluster, topic: str) -> float:
    """The bytes of a topic's manifests, for each byte of its table's live files."""
    paths = cluster.manifest_folder(topic).rglob("*")
    table = deltalake.DeltaTable(cluster.processes[0].table_path(topic))
    return sum(path.stat().st_size for path in paths if path.is_file()) / live_bytes(table)


def messages_a_second(cluster: PluggedCluster, client: Load, topic: str, count: int) -> float:
    empty_caches(cluster, [topic])
    return count / client.read(topic, count)


def compare(report: Report, cluster: PluggedCluster, client: Load, workload: Workload) -> None:
    topics = [f"warm-{workload.topic}", workload.topic]
    for topic in topics:
        workload.send(client, topic)
    cluster.make_cold(workload.topic)
    rounds = [
        [messages_a_second(cluster, client, topic, workload.count) for topic in topics]
        for _ in range(WARM_UP_ROUNDS + ROUNDS)
    ]
    warm, cold = map(statistics.median, zip(*rounds[WARM_UP_ROUNDS:], strict=True))
    detail = f"{cold:,.0f} a second to {warm:,.0f}"
    report.add(f"{workload.name}: a read, to the bookie's", cold / warm, detail, least=0.5)
    percent = 100 * manifest_share(cluster, workload.topic)
    report.add(f"{workload.name}: manifests, in % of the table", percent, most=2)


def run(report: Report, folder: Path) -> None:
    report.heading("Through the broker plugin")
    with plugged_cluster(folder, **SETTINGS) as cluster, java_load(cluster.broker.url) as client:
        for workload in WORKLOADS:
            compare(report, cluster, client, workload)
