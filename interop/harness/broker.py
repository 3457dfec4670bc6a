"""A real Apache Pulsar broker with its bookies, on loopback."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import pulsar

from interop.harness.daemon import Daemon
from interop.harness.server import request_json, topic_path
from interop.harness.stores import free_port

OPENED = [
    *(f"java.base/{name}" for name in ("java.io", "java.util.zip", "java.nio", "sun.net")),
    *(f"java.base/jdk.internal.{name}" for name in ("misc", "platform")),
    "java.management/sun.management",
    "jdk.management/com.sun.management.internal",
]
DRIVERS = "org.apache.pulsar.metadata.bookkeeper.PulsarMetadata"
USUAL_VERSION = "4.2.4"
QUICK_START = ("-Xmx768m", "-XX:MaxDirectMemorySize=768m", "-XX:TieredStopAtLevel=1")


def peer_folder(name: str) -> Path:
    """What `scripts/build_peers.sh NAME` has made."""
    folder = Path(os.environ["LAKEBED_CACHE"]) / "peers" / name
    if not folder.is_dir():
        raise RuntimeError(f"there is no {folder}: run `make peers PEERS={name}`")
    return folder


def broker_peer(version: str) -> str:
    return "broker" if version == USUAL_VERSION else f"broker-{version}"


def java(
    main: str, *arguments: str | Path, flags: Sequence[str] = QUICK_START, peer: str = "broker"
) -> list[str]:
    """The command that runs a class among the jars of a broker, the `tools` or the `proxy`."""
    folder = peer_folder(peer)
    # A peer that needs a newer Java than the system's has a link to one.
    own_java = folder / "jdk/bin/java"
    properties = {
        "io.netty.tryReflectionSetAccessible": "true",
        "bookkeeper.metadata.bookie.drivers": f"{DRIVERS}BookieDriver",
        "bookkeeper.metadata.client.drivers": f"{DRIVERS}ClientDriver",
        "log4j2.configurationFile": str(Path(__file__).parents[1] / "broker/log4j2.properties"),
    }
    return [
        *(str(own_java) if own_java.exists() else "java", *flags),
        *(f"--add-opens={package}=ALL-UNNAMED" for package in OPENED),
        *(f"-D{name}={value}" for name, value in properties.items()),
        *("-cp", f"{folder}:{folder}/jars/*", main, *map(str, arguments)),
    ]


def java_client(main: str, *arguments: str) -> list[str]:
    """The command that runs a class of `interop/java` or `bench`, with the stock Java client."""
    folder = peer_folder("java")
    return ["java", "-cp", f"{folder}:{folder}/jars/*", main, *arguments]


def write_settings(path: Path, settings: dict[str, object]) -> Path:
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return path


class Broker:
    def __init__(
        self, folder: Path, bookies: int = 1, version: str = USUAL_VERSION, **settings: object
    ) -> None:
        self.folder = folder
        self.version = version
        self.bookies = bookies
        port = free_port()
        web_port = free_port()
        self.url = f"pulsar://127.0.0.1:{port}"
        self.admin_url = f"http://127.0.0.1:{web_port}"
        self.token: str | None = None
        self.java_flags: Sequence[str] = QUICK_START
        self.settings: dict[str, object] = {
            "clusterName": "standalone",
            "brokerServicePort": port,
            "webServicePort": web_port,
            "bindAddress": "127.0.0.1",
            "advertisedAddress": "127.0.0.1",
            "allowLoopback": "true",
            "listeningInterface": "lo",
            "managedLedgerDefaultEnsembleSize": min(bookies, 3),
            "managedLedgerDefaultWriteQuorum": min(bookies, 2),
            "managedLedgerDefaultAckQuorum": min(bookies, 2),
            "defaultRetentionTimeInMinutes": -1,
            "defaultRetentionSizeInMB": -1,
            "brokerDeleteInactiveTopicsEnabled": "false",
            "ledgerStorageClass": "org.apache.bookkeeper.bookie.storage.ldb.DbLedgerStorage",
            "dbStorage_writeCacheMaxSizeMb": 32,
            "dbStorage_readAheadCacheMaxSizeMb": 32,
            "journalSyncData": "true",
            "journalMaxGroupWaitMSec": 1,
            # A bookie takes no writes on a disk that is 95% full, however many GB the rest is.
            "diskUsageThreshold": 0.9999,
            "diskUsageWarnThreshold": 0.9999,
            "nettyMaxFrameSizeBytes": 5253120,
            "managedLedgerMinLedgerRolloverTimeMinutes": 0,
            "managedLedgerMaxEntriesPerLedger": 50,
            "retentionCheckIntervalInSeconds": 1,
            "keepAliveIntervalSeconds": 5,
            # Pulsar 3.0 does not start where it cannot read a network card's speed.
            "loadBalancerOverrideBrokerNicSpeedGbps": 1,
            **settings,
        }
        self._daemon: Daemon | None = None
        self._clients: list[pulsar.Client] = []

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close_clients()
        self.kill()

    def command(self, settings: Path) -> list[str]:
        metadata = ["--metadata-dir", str(self.folder / "metadata")]
        if self.version.startswith("2.10."):
            # It runs a ZooKeeper, on every address: see `interop/tests/own_network.py`.
            metadata = ["--zookeeper-dir", metadata[1], "--zookeeper-port", str(free_port())]
        return java(
            "org.apache.pulsar.PulsarStandaloneStarter",
            *("--config", settings, "-nfw", "-nss", "--num-bookies", str(self.bookies)),
            *metadata,
            *("--bookkeeper-dir", self.folder / "bookies"),
            flags=self.java_flags,
            peer=broker_peer(self.version),
        )

    def start(self) -> Self:
        self.folder.mkdir(exist_ok=True)
        command = self.command(write_settings(self.folder / "broker.conf", self.settings))
        self._daemon = Daemon(command, self.folder / "broker.log", cwd=self.folder)

        def is_ready() -> bool:
            try:
                return "public/default" in self.admin("GET", "namespaces/public")
            except (OSError, RuntimeError, ValueError):
                return False

        self._daemon.wait_until(is_ready, "the broker", 180)
        return self

    def kill(self) -> None:
        if self._daemon is not None:
            self._daemon.kill()

    @property
    def pid(self) -> int:
        if self._daemon is None:
            raise RuntimeError("the broker is not running")
        return self._daemon.pid

    def begin_offload(self, topic: str) -> None:
        """Asks for the offload of all closed ledgers, and does not wait for it."""
        path = topic_path(topic)
        current = self.admin("GET", f"{path}/internalStats")["ledgers"][-1]["ledgerId"]
        self.admin("PUT", f"{path}/offload", {"ledgerId": current, "entryId": 0})

    def log(self) -> str:
        return (self.folder / "broker.log").read_text(errors="replace")

    def admin(self, method: str, path: str, body: object = None) -> Any:
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        status, answer = request_json(method, f"{self.admin_url}/admin/v2/{path}", body, headers)
        if status >= 300:
            raise RuntimeError(f"{method} {path} answered {status}: {answer}")
        return answer

    def backlog(self, topic: str, subscription: str) -> int | None:
        """A subscription's backlog in entries, or None unless every partition has it."""
        count = self.admin("GET", f"{topic_path(topic)}/partitions")["partitions"]
        names = [f"{topic}-partition-{index}" for index in range(count)] or [topic]
        stats = [self.admin("GET", f"{topic_path(name)}/stats")["subscriptions"] for name in names]
        if all(subscription in each for each in stats):
            return sum(each[subscription]["msgBacklog"] for each in stats)
        return None

    def client(self, **options: Any) -> pulsar.Client:
        quiet = pulsar.FileLogger(pulsar.LoggerLevel.Warn, str(self.folder / "client.log"))
        if self.token:
            options["authentication"] = pulsar.AuthenticationToken(self.token)
        self._clients.append(pulsar.Client(self.url, logger=quiet, **options))
        return self._clients[-1]

    def close_clients(self) -> None:
        while self._clients:
            self._clients.pop().shutdown()
