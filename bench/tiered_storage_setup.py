"""What the benchmarks of the broker plugin share: their messages, their client and their broker."""

import contextlib
import functools
import os
import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import workloads
from bench.probes import JAVA_FLAGS, Load
from interop.harness import flights
from interop.harness.broker import java_client
from interop.harness.distant_store import DistantStore
from interop.harness.plugin import PluggedCluster
from interop.harness.server import topic_path, wait_for
from interop.harness.stores import Minio
from interop.harness.tiered_storage import DRIVER, driver_settings, install_driver, sources

# A trial can shrink all workloads by this factor.
SCALE = float(os.environ.get("TIERED_STORAGE_SCALE", "1"))
FLIGHTS = 336_776
RANDOM_PAYLOADS = 100_000
STORE_DELAY_SECONDS = 0.03
# The plugin fetches a page again after this long. The S3 driver is set to keep its entries'
# offsets for as long, in place of five minutes, so that a round need not wait for that.
CACHE_SECONDS = 10
OFFSETS_FLAG = f"-Dpulsar.jclouds.readhandleimpl.offsetsscache.ttl.seconds={CACHE_SECONDS}"
# The CPU of a compiler's thread can be told from the broker's own only while that thread lives.
COMPILERS_FLAG = "-XX:-UseDynamicNumberOfCompilerThreads"
# Each question costs the broker CPU, which would count against the side that takes longer.
POLL_SECONDS = 0.5
# The last commit of an offload, and its confirmation, each wait for this long. The workloads fill
# their containers sooner.
COMMIT_INTERVAL_SECONDS = 2
S3_NAMESPACE = "public/s3"
# The broker's own defaults, for the settings that the tests' harness changes.
BROKER_SETTINGS: dict[str, Any] = {
    "managedLedgerMaxEntriesPerLedger": 50_000,
    "managedLedgerMinLedgerRolloverTimeMinutes": 10,
    "keepAliveIntervalSeconds": 30,
    "dbStorage_writeCacheMaxSizeMb": 512,
    "dbStorage_readAheadCacheMaxSizeMb": 512,
}


@dataclass(frozen=True)
class Workload:
    payloads: str
    full_count: int
    is_batched: bool
    compression: str = "NONE"

    @property
    def count(self) -> int:
        return int(self.full_count * SCALE)

    @property
    def name(self) -> str:
        return f"{self.payloads}, {'batched' if self.is_batched else 'unbatched'}"

    @property
    def topic(self) -> str:
        form = "batches" if self.is_batched else "entries"
        return f"{self.count}-{self.payloads.replace(' ', '-')}-in-{self.compression}-{form}"


@functools.cache
def parts_of(payloads: str) -> list[bytes]:
    """A schema's type, its definition, and then the payloads: "flights" or "1 KiB"."""
    if payloads == "flights":
        rows = flights.load()
        return list(workloads.as_avro(flights.avro_schema(rows), rows))
    chance = random.Random(1)
    return [b"BYTES", b"", *(chance.randbytes(1024) for _ in range(RANDOM_PAYLOADS))]


def payload_bytes(workload: Workload) -> int:
    sizes = [len(payload) for payload in parts_of(workload.payloads)[2:]]
    repeats, rest = divmod(workload.count, len(sizes))
    return repeats * sum(sizes) + sum(sizes[:rest])


class Client(Load):
    """See `Load.java`."""

    def __init__(self, process: subprocess.Popen[str], folder: Path) -> None:
        super().__init__(process)
        self._folder = folder

    def send(self, topic: str, workload: Workload, count: int | None = None) -> list[int]:
        """Returns the publish time at which each tenth of the messages begins."""
        file = self._folder / f"{workload.payloads.replace(' ', '-')}.payloads"
        if not file.exists():
            parts = parts_of(workload.payloads)
            file.write_bytes(b"".join(len(part).to_bytes(4) + part for part in parts))
        form = (workload.is_batched, workload.compression)
        tenths = self._ask("send", topic, count or workload.count, file, *form)
        return [int(millis) for millis in tenths]

    def seek(self, topic: str, millis: int) -> float:
        return self._ask("seek", topic, millis)[0]


@contextlib.contextmanager
def java_client_of(cluster: PluggedCluster, folder: Path) -> Iterator[Client]:
    java, *arguments = java_client("Load", cluster.broker.url)
    command = [java, *JAVA_FLAGS, *arguments]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        yield Client(process, folder)


def plugged_cluster(folder: Path, **settings: Any) -> PluggedCluster:
    cluster = PluggedCluster(folder, 1, **BROKER_SETTINGS | settings)
    cluster.broker.java_flags = ("-Xmx2g", "-XX:MaxDirectMemorySize=4g")
    cluster.processes[0].environment = {"LAKEBED_COMMIT_INTERVAL": f"{COMMIT_INTERVAL_SECONDS}s"}
    return cluster


def empty_caches(cluster: PluggedCluster, topics: list[str]) -> None:
    """Leaves the topics loaded and attached, with no entries in the broker or in Lakebed."""
    process = cluster.processes[0]
    process.stop()
    for topic in topics:
        cluster.unload(topic)
        # This loads the topic. Its `stats` would also read its last entry.
        cluster.broker.admin("GET", f"{topic_path(topic)}/internalStats")
    process.start()

    def has_attached_all() -> bool:
        attached = process.status()["topics"].values()
        return bool(attached) and all(each["partitions"] for each in attached)

    wait_for(has_attached_all, "the topics")


@dataclass(frozen=True)
class Side:
    """One of the two offloaders, with the namespace that uses it and its own way to the store."""

    driver: str
    namespace: str
    store: DistantStore

    def topic(self, workload: Workload) -> str:
        return f"{self.namespace}/{workload.topic}"


@dataclass(frozen=True)
class Setup:
    """One broker that has both offloaders, and one MinIO."""

    folder: Path
    cluster: PluggedCluster
    client: Client
    minio: Minio
    lakebed: Side
    s3: Side

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.lakebed, self.s3

    def wait_until_committed(self, topic: str) -> None:
        broker = self.cluster.broker
        subscription = self.cluster.processes[0].status()["subscription"]
        wait_for(lambda: broker.backlog(topic, subscription) == 0, "the table", 280, POLL_SECONDS)

    def offload(self, side: Side, topic: str) -> None:
        """Closes the topic's ledger, and waits until only the store has it."""
        self.cluster.unload(topic)
        if error := self.cluster.offload(topic, POLL_SECONDS):
            raise RuntimeError(error)

        def has_dropped_copy() -> bool:
            self.cluster.broker.admin("POST", f"{topic_path(topic)}/trim")
            return sources(self.cluster.broker, topic) == {side.driver}

        wait_for(has_dropped_copy, f"the bookie to drop {topic}", pause=POLL_SECONDS)


@contextlib.contextmanager
def both_offloaders(folder: Path) -> Iterator[Setup]:
    with (
        Minio(folder / "minio") as minio,
        DistantStore(minio, STORE_DELAY_SECONDS) as lakebed_store,
        DistantStore(minio, STORE_DELAY_SECONDS) as s3_store,
    ):
        # This is the default. Each check closes the handles of offloaded ledgers.
        cluster = plugged_cluster(folder, retentionCheckIntervalInSeconds=120)
        cluster.broker.java_flags = [*cluster.broker.java_flags, OFFSETS_FLAG, COMPILERS_FLAG]
        install_driver(cluster.broker, s3_store.endpoint)
        cluster.processes[0].lake_url = minio.url
        cluster.processes[0].environment |= lakebed_store.environment
        with cluster, java_client_of(cluster, folder) as client:
            policy = driver_settings(s3_store.endpoint) | {
                "managedLedgerOffloadDriver": DRIVER,
                "managedLedgerOffloadDeletionLagInMillis": 0,
                "managedLedgerOffloadedReadPriority": "BOOKKEEPER_FIRST",
            }
            cluster.broker.admin("PUT", f"namespaces/{S3_NAMESPACE}")
            cluster.broker.admin("POST", f"namespaces/{S3_NAMESPACE}/offloadPolicies", policy)
            lakebed = Side("lakebed", "public/default", lakebed_store)
            s3 = Side(DRIVER, S3_NAMESPACE, s3_store)
            yield Setup(folder, cluster, client, minio, lakebed, s3)
