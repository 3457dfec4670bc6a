"""Cold reads and seeks through one broker, from Lakebed and from Pulsar's own S3 offloader."""

import functools
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench import tiered_storage_costs
from bench.figures import ROUNDS, Report
from bench.tiered_storage_costs import GIB, report_requests
from bench.tiered_storage_setup import (
    CACHE_SECONDS,
    COMMIT_INTERVAL_SECONDS,
    FLIGHTS,
    Setup,
    Side,
    Workload,
    both_offloaders,
    empty_caches,
)
from interop.harness.distant_store import Request

READ_WORKLOADS = [
    Workload("flights", 4 * FLIGHTS, is_batched=True, compression="LZ4"),
    Workload("flights", 120_000, is_batched=False),
    Workload("1 KiB", 60_000, is_batched=True),
    Workload("1 KiB", 30_000, is_batched=False),
]
# At each step of a seek, aws-s3 reads from the start of a block of up to 64 MiB. These ledgers are
# far smaller than that, which shortens the run and is in its favour.
SOUGHT_WORKLOADS = [
    Workload("flights", 300_000, is_batched=True, compression="LZ4"),
    Workload("flights", 60_000, is_batched=False),
    Workload("1 KiB", 12_000, is_batched=True),
    Workload("1 KiB", 8_000, is_batched=False),
]
WARM_UP_ROUNDS = 2
# Each round seeks to the start of another tenth of the messages.
SOUGHT_TENTHS = (4, 6, 1, 7, 3, 9, 5)
QUIET_SECONDS = 0.2


@dataclass
class Sample:
    seconds: float
    requests: list[Request]


class ColdTopics:
    """Each workload on each side, offloaded, with one more message that the bookie keeps."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        workloads = READ_WORKLOADS + SOUGHT_WORKLOADS
        topics = {
            side.topic(workload): (workload, side) for workload in workloads for side in setup.sides
        }
        self._tenths = {
            topic: workload.send(setup.client, topic) for topic, (workload, _) in topics.items()
        }
        for topic, (workload, side) in topics.items():
            setup.offload(side, topic)
            # Attaching has the broker read a topic's last entry, which must not warm any cache.
            workload.send(setup.client, topic, count=1)
        for workload in workloads:
            setup.wait_until_committed(setup.lakebed.topic(workload))
        self._cold_from: dict[str, float] = defaultdict(float)
        self._samples: dict[str, list[Sample]] = defaultdict(list)

    def measure_round(self, sought_tenth: int) -> None:
        setup = self._setup
        empty_caches(setup.cluster, list(self._tenths))
        # A commit interval after its start, Lakebed looks over each of its tables.
        time.sleep(COMMIT_INTERVAL_SECONDS)
        setup.lakebed.store.wait_until_quiet(QUIET_SECONDS)
        for workload in READ_WORKLOADS:
            for side in setup.sides:
                topic = side.topic(workload)
                read = functools.partial(setup.client.read, topic, workload.count)
                self._measure(side, topic, read)
        for workload in SOUGHT_WORKLOADS:
            for side in setup.sides:
                topic = side.topic(workload)
                millis = self._tenths[topic][sought_tenth]
                self._measure(side, topic, functools.partial(setup.client.seek, topic, millis))

    def median(self, side: Side, workload: Workload) -> Sample:
        samples = self._samples[side.topic(workload)][WARM_UP_ROUNDS:]
        seconds = statistics.median_low(sample.seconds for sample in samples)
        return next(sample for sample in samples if sample.seconds == seconds)

    def _measure(self, side: Side, topic: str, timed_work: Callable[[], float]) -> None:
        time.sleep(max(0, self._cold_from[topic] - time.monotonic()))
        began = time.monotonic()
        seconds = timed_work()
        # What one side has begun to read ahead must not take the cores from the other.
        side.store.wait_until_quiet(QUIET_SECONDS)
        self._cold_from[topic] = time.monotonic() + CACHE_SECONDS
        self._samples[topic].append(Sample(seconds, side.store.requests_since(began)))


def compare_reads(report: Report, setup: Setup, topics: ColdTopics) -> None:
    for tenth in SOUGHT_TENTHS[: WARM_UP_ROUNDS + ROUNDS]:
        topics.measure_round(tenth)

    report.heading("A cold read, to aws-s3's: messages a second")
    for workload in READ_WORKLOADS:
        ours, theirs = (
            workload.count / topics.median(side, workload).seconds for side in setup.sides
        )
        report.add(workload.name, ours / theirs, f"{ours:,.0f} to {theirs:,.0f}", least=1)

    report.heading("A cold seek by time, to aws-s3's: the time to its first message")
    for workload in SOUGHT_WORKLOADS:
        ours, theirs = (topics.median(side, workload).seconds for side in setup.sides)
        report.add(workload.name, ours / theirs, f"{ours:.2f} s to {theirs:.2f}", most=0.5)

    report.heading("The requests of a cold read: for each GiB of payload")
    for workload in READ_WORKLOADS:
        for side in setup.sides:
            requests = topics.median(side, workload).requests
            gibibytes = workload.payload_bytes() / GIB
            report_requests(report, f"{workload.name}, {side.driver}", requests, gibibytes)


def run(report: Report, folder: Path) -> None:
    with both_offloaders(folder) as setup:
        with tiered_storage_costs.requests_by_time(report, setup):
            tiered_storage_costs.compare_bytes(report, setup)
            topics = ColdTopics(setup)
        compare_reads(report, setup, topics)
        tiered_storage_costs.compare_offloads(report, setup)
