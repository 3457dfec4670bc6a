"""What a bill is made of, for Lakebed and for Pulsar's own S3 offloader: bytes, CPU, requests."""

import contextlib
import statistics
import threading
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import deltalake
import pyarrow

from bench.figures import ROUNDS, Report
from bench.probes import cpu_seconds
from bench.tiered_storage_setup import (
    COMMIT_INTERVAL_SECONDS,
    FLIGHTS,
    POLL_SECONDS,
    STORE_DELAY_SECONDS,
    Setup,
    Side,
    Workload,
)
from interop.harness.attached import Attached
from interop.harness.distant_store import DistantStore, Request
from interop.harness.server import wait_for

GIB = 1 << 30
MIB = 1 << 20
# Each has the most that Lakebed may store, to what aws-s3 does.
STORED_WORKLOADS = {
    Workload("flights", FLIGHTS, is_batched=True, compression="LZ4"): 0.35,
    Workload("flights", FLIGHTS, is_batched=True, compression="ZSTD"): 0.45,
}
# Each fills at least one container, and six of them bring about a merge.
OFFLOADED_WORKLOADS = [
    Workload("flights", 4 * FLIGHTS, is_batched=True, compression="LZ4"),
    Workload("1 KiB", 131_072, is_batched=True),
]
# S3 has one price for writes and listings, and a lower one for reads. Deletions are free.
PRICE_CLASSES = {"writes": ("PUT", "POST", "LIST"), "reads": ("GET", "HEAD")}
# At the default intervals, a table has its first Iceberg publication within this long.
TRICKLE_SETTLING_SECONDS = 25
TRICKLE_SECONDS = 60
BUSY_SHARE_OF_A_CORE = 0.1


def report_requests(report: Report, what: str, requests: list[Request], units: float) -> None:
    counts = Counter(request.kind for request in requests)
    for name, kinds in PRICE_CLASSES.items():
        if made := [kind for kind in kinds if counts[kind]]:
            detail = ", ".join(f"{counts[kind] / units:,.0f} {kind}" for kind in made)
            report.add(f"{what}: {name}", sum(counts[kind] for kind in made) / units, detail)


@contextlib.contextmanager
def requests_by_time(report: Report, setup: Setup) -> Iterator[None]:
    """Counts a process with all its defaults and a message a second, while other work goes on."""
    broker = setup.cluster.broker
    # The setup's own process leaves a topic of this name alone.
    topic = "warm-trickle"
    producer = broker.client().create_producer(topic)
    process = Attached(setup.folder / "trickle", broker, topic)
    process.lake_url = f"{setup.minio.url}-of-trickle"

    def trickle() -> None:
        while time.monotonic() < end:
            producer.send(b"x")
            time.sleep(1)

    with DistantStore(setup.minio, STORE_DELAY_SECONDS) as store:
        process.environment = store.environment
        with process:
            start = time.monotonic() + TRICKLE_SETTLING_SECONDS
            end = start + TRICKLE_SECONDS
            sender = threading.Thread(target=trickle, daemon=True)
            sender.start()
            yield
            sender.join()
    broker.close_clients()
    report.heading("The requests that go by time: in a minute, with a message a second")
    requests = [request for request in store.requests_since(start) if request.arrived < end]
    report_requests(report, setup.lakebed.driver, requests, TRICKLE_SECONDS / 60)


def stored_by_s3(setup: Setup, workload: Workload) -> int:
    """The bytes of the ledgers' data and index objects."""
    ledgers = setup.cluster.ledgers(setup.s3.topic(workload))
    attempts = [ledger["offloadedContextUuid"] for ledger in ledgers]
    objects = setup.minio.sizes().items()
    return sum(size for name, size in objects if any(attempt in name for attempt in attempts))


def lake_objects(setup: Setup) -> dict[str, int]:
    folder = setup.minio.url.removeprefix("s3://") + "/"
    return {name: size for name, size in setup.minio.sizes().items() if name.startswith(folder)}


def table_of(setup: Setup, workload: Workload) -> deltalake.DeltaTable:
    url = f"{setup.minio.url}/{setup.lakebed.topic(workload)}"
    return deltalake.DeltaTable(url, storage_options=setup.minio.environment)


def live_bytes(table: deltalake.DeltaTable) -> int:
    return int(sum(pyarrow.table(table.get_add_actions())["size_bytes"].to_pylist()))


def compare_bytes(report: Report, setup: Setup) -> None:
    """The lake must have no other topics yet, since all that is no topic's own counts for each."""
    for workload in STORED_WORKLOADS:
        for side in setup.sides:
            workload.send(setup.client, side.topic(workload))
    for workload in STORED_WORKLOADS:
        for side in setup.sides:
            setup.offload(side, side.topic(workload))
    # Iceberg's metadata is published once in six commit intervals, and only of confirmed commits.
    time.sleep(8 * COMMIT_INTERVAL_SECONDS)

    report.heading("Bytes in the bucket, to aws-s3's")
    for workload, most in STORED_WORKLOADS.items():
        others = [other.topic for other in STORED_WORKLOADS if other != workload]
        objects = {
            name: size
            for name, size in lake_objects(setup).items()
            if not any(other in name for other in others)
        }
        if not any(name.endswith(".metadata.json") for name in objects):
            raise RuntimeError(f"{workload.topic} has no Iceberg metadata")
        ours = sum(objects.values())
        theirs = stored_by_s3(setup, workload)
        rest = ours - live_bytes(table_of(setup, workload))
        detail = f"{ours:,} to {theirs:,}; {rest:,} are not in live data files"
        report.add(f"flights, {workload.compression} batches", ours / theirs, detail, most=most)


@dataclass
class Offload:
    """One round's messages, from their sending until only the store has them."""

    sending_cpu: float
    broker_cpu: float
    lakebed_cpu: float
    requests: list[Request]


def java_cpu_seconds(pid: int) -> float:
    """Leaves out the JVM's compilers, whose work ends once a broker has run for long enough."""
    compiling_nanos = 0
    for thread in Path(f"/proc/{pid}/task").iterdir():
        # Any other thread may end meanwhile.
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if "CompilerThre" in (thread / "comm").read_text():
                compiling_nanos += int((thread / "schedstat").read_text().split()[0])
    return cpu_seconds(pid) - compiling_nanos / 1e9


def wait_until_idle(pid: int) -> None:
    def is_idle() -> bool:
        before = cpu_seconds(pid)
        time.sleep(POLL_SECONDS)
        return cpu_seconds(pid) - before < BUSY_SHARE_OF_A_CORE * POLL_SECONDS

    wait_for(is_idle, "the end of upkeep", 280)


def send_and_offload(setup: Setup, side: Side, workload: Workload) -> Offload:
    broker = setup.cluster.broker
    process = setup.cluster.processes[0]
    topic = side.topic(workload)
    began = time.monotonic()
    broker_before = java_cpu_seconds(broker.pid)
    lakebed_before = cpu_seconds(process.pid)
    workload.send(setup.client, topic)
    sending_cpu = java_cpu_seconds(broker.pid) - broker_before
    if side is setup.lakebed:
        # A ledger usually closes long after its entries have been committed.
        setup.wait_until_committed(topic)
    setup.offload(side, topic)
    broker_cpu = java_cpu_seconds(broker.pid) - broker_before
    lakebed_cpu = 0.0
    if side is setup.lakebed:
        wait_until_idle(process.pid)
        lakebed_cpu = cpu_seconds(process.pid) - lakebed_before
    return Offload(sending_cpu, broker_cpu, lakebed_cpu, side.store.requests_since(began))


def compare_offloads(report: Report, setup: Setup) -> None:
    process = setup.cluster.processes[0]
    for workload in OFFLOADED_WORKLOADS:
        # Each other attached topic would add its own requests and CPU.
        process.stop()
        process.cluster["--topics"] = workload.topic
        process.start()
        rounds = [
            [send_and_offload(setup, side, workload) for side in setup.sides]
            for _ in range(1 + ROUNDS)
        ]
        report.heading(f"A whole offload: {workload.name}, for each GiB of payload")
        gibibytes = workload.payload_bytes() / GIB
        ours = [offload for offload, _ in rounds[1:]]
        theirs = [offload for _, offload in rounds[1:]]
        report_cpu(report, ours, theirs, gibibytes)
        for side, offloads in zip(setup.sides, (ours, theirs), strict=True):
            requests = [request for offload in offloads for request in offload.requests]
            report_requests(report, side.driver, requests, ROUNDS * gibibytes)
        report_stored(report, setup, workload, len(rounds) * gibibytes)


def report_cpu(
    report: Report, ours: list[Offload], theirs: list[Offload], gibibytes: float
) -> None:
    """Takes means, since a median would leave out the merges, which only some rounds have."""
    # Lakebed reads while the messages are sent, so only the other side shows what sending costs.
    sending = statistics.mean(offload.sending_cpu for offload in theirs)
    process = statistics.mean(offload.lakebed_cpu for offload in ours) / gibibytes
    plugin = (statistics.mean(offload.broker_cpu for offload in ours) - sending) / gibibytes
    driver = (statistics.mean(offload.broker_cpu for offload in theirs) - sending) / gibibytes
    detail = f"{process:.1f} in its process, and {plugin:.1f} in the broker"
    report.add("lakebed: CPU seconds", process + plugin, detail)
    report.add("aws-s3: CPU seconds", driver, "in the broker")
    report.add("CPU, to aws-s3's", (process + plugin) / driver)


def report_stored(report: Report, setup: Setup, workload: Workload, gibibytes: float) -> None:
    own = {name: size for name, size in lake_objects(setup).items() if workload.topic in name}
    data = sum(size for name, size in own.items() if "/__partition=" in name)
    replaced = data - live_bytes(table_of(setup, workload))
    mebibytes = MIB * gibibytes
    report.add("lakebed: MiB stored", (sum(own.values()) - replaced) / mebibytes)
    report.add("lakebed: MiB more until the vacuum", replaced / mebibytes, "replaced by merges")
    report.add("aws-s3: MiB stored", stored_by_s3(setup, workload) / mebibytes)
