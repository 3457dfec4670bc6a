"""Cold reads and seeks through one broker, from Lakebed and from Pulsar's own S3 offloader."""

import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import tiered_storage_costs
from bench.figures import ROUNDS, Report
from bench.tiered_storage_costs import GIB, report_requests
from bench.tiered_storage_setup import (
    CACHE_SECONDS,
    FLIGHTS,
    Setup,
    Side,
    Workload,
    both_offloaders,
    empty_caches,
    payload_bytes,
)
from interop.harness.distant_store import Request

WORKLOADS = [
    Workload("flights", 4 * FLIGHTS, is_batched=True, compression="LZ4"),
    Workload("flights", FLIGHTS, is_batched=False),
    Workload("1 KiB", 60_000, is_batched=True),
    Workload("1 KiB", 60_000, is_batched=False),
]
WARM_UP_ROUNDS = 1
# Each round seeks to the start of another tenth of the messages.
SOUGHT_TENTHS = (4, 1, 7, 3, 9, 5)
QUIET_SECONDS = 0.2


@dataclass
class Sample:
    seconds: float
    requests: list[Request]


Samples = dict[tuple[Workload, Side], list[Sample]]


class ColdTopics:
    """Each workload on each side, offloaded."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._pairs = [(workload, side) for workload in WORKLOADS for side in setup.sides]
        self._tenths = {
            (workload, side): setup.client.send(side.topic(workload), workload)
            for workload, side in self._pairs
        }
        for workload, side in self._pairs:
            setup.offload(side, side.topic(workload))
        self._cold_from: dict[str, float] = defaultdict(float)

    def seeks(self, tenth: int) -> Iterator[tuple[tuple[Workload, Side], Sample]]:
        return self._each_cold(
            lambda workload, side: self._setup.client.seek(
                side.topic(workload), self._tenths[workload, side][tenth]
            )
        )

    def reads(self) -> Iterator[tuple[tuple[Workload, Side], Sample]]:
        return self._each_cold(
            lambda workload, side: self._setup.client.read(side.topic(workload), workload.count)
        )

    def _each_cold(
        self, seconds_of: Callable[[Workload, Side], float]
    ) -> Iterator[tuple[tuple[Workload, Side], Sample]]:
        empty_caches(self._setup.cluster, [side.topic(workload) for workload, side in self._pairs])
        self._setup.lakebed.store.wait_until_quiet(QUIET_SECONDS)
        for workload, side in self._pairs:
            topic = side.topic(workload)
            time.sleep(max(0, self._cold_from[topic] - time.monotonic()))
            began = time.monotonic()
            seconds = seconds_of(workload, side)
            # What one side has begun to read ahead must not take the cores from the other.
            side.store.wait_until_quiet(QUIET_SECONDS)
            self._cold_from[topic] = time.monotonic() + CACHE_SECONDS
            yield (workload, side), Sample(seconds, side.store.requests_since(began))


def median_of(samples: list[Sample]) -> Sample:
    measured = samples[WARM_UP_ROUNDS:]
    seconds = statistics.median_low(sample.seconds for sample in measured)
    return next(sample for sample in measured if sample.seconds == seconds)


def compare_reads(report: Report, setup: Setup) -> None:
    topics = ColdTopics(setup)
    seeks: Samples = defaultdict(list)
    reads: Samples = defaultdict(list)
    for tenth in SOUGHT_TENTHS[: WARM_UP_ROUNDS + ROUNDS]:
        for pair, sample in topics.seeks(tenth):
            seeks[pair].append(sample)
        for pair, sample in topics.reads():
            reads[pair].append(sample)

    report.heading("A cold read, to aws-s3's: messages a second")
    for workload in WORKLOADS:
        ours, theirs = (
            workload.count / median_of(reads[workload, side]).seconds for side in setup.sides
        )
        report.add(workload.name, ours / theirs, f"{ours:,.0f} to {theirs:,.0f}", least=1)

    report.heading("A cold seek by time, to aws-s3's: the time to its first message")
    for workload in WORKLOADS:
        ours, theirs = (median_of(seeks[workload, side]).seconds for side in setup.sides)
        report.add(workload.name, ours / theirs, f"{ours:.2f} s to {theirs:.2f}", most=0.5)

    report.heading("The requests of a cold read: for each GiB of payload")
    for workload in WORKLOADS:
        for side in setup.sides:
            requests = median_of(reads[workload, side]).requests
            gibibytes = payload_bytes(workload) / GIB
            report_requests(report, f"{workload.name}, {side.driver}", requests, gibibytes)


def run(report: Report, folder: Path) -> None:
    with both_offloaders(folder) as setup:
        with tiered_storage_costs.requests_by_time(report, setup):
            tiered_storage_costs.compare_bytes(report, setup)
        compare_reads(report, setup)
        tiered_storage_costs.compare_offloads(report, setup)
