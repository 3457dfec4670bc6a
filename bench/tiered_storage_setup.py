"""What the benchmarks of the broker plugin share: their messages and their broker."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import workloads
from bench.probes import Load, java_load
from interop.harness.distant_store import DistantStore
from interop.harness.plugin import PluggedCluster
from interop.harness.server import topic_path, wait_for
from interop.harness.stores import Minio
from interop.harness.tiered_storage import DRIVER, driver_settings, install_driver, sources

# A trial can shrink all workloads by this factor.
SCALE = float(os.environ.get("TIERED_STORAGE_SCALE", "1"))
FLIGHTS = 336_776
MESSAGE_SETS = {"flights": "flights-avro", "1 KiB": "bytes"}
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

    def payload_bytes(self) -> int:
        sizes = workloads.payload_sizes(MESSAGE_SETS[self.payloads])
        repeats, rest = divmod(self.count, len(sizes))
        return repeats * sum(sizes) + sum(sizes[:rest])

    def send(self, client: Load, topic: str, count: int | None = None) -> list[int]:
        workloads.write_all()
        file = workloads.FOLDER / MESSAGE_SETS[self.payloads]
        return client.send(topic, count or self.count, file, self.is_batched, self.compression)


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
    client: Load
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
        with cluster, java_load(cluster.broker.url) as client:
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
