"""Pulsar's own offloader, with a MinIO on loopback as its S3."""

import shutil
from typing import Any

from interop.harness.broker import Broker, peer_folder
from interop.harness.server import topic_path
from interop.harness.stores import BUCKET, SECRET, Minio

DRIVER = "aws-s3"
REGIONS = ("us-standard", "us-east-1")


def driver_settings(endpoint: str) -> dict[str, Any]:
    """Both credentials are always given, so that the driver looks for none."""
    return {
        "s3ManagedLedgerOffloadBucket": BUCKET,
        "s3ManagedLedgerOffloadRegion": "us-east-1",
        "s3ManagedLedgerOffloadServiceEndpoint": endpoint,
        "s3ManagedLedgerOffloadCredentialId": "lakebed",
        "s3ManagedLedgerOffloadCredentialSecret": SECRET,
    }


def install_driver(broker: Broker, endpoint: str) -> None:
    """The driver would otherwise take the address of a bucket's region from a list of AWS's."""
    nar = peer_folder("jcloud") / "tiered-storage-jcloud.nar"
    shutil.copy(nar, broker.folder / "offloaders")
    broker.settings |= driver_settings(endpoint)
    broker.java_flags = [
        *broker.java_flags,
        f"-Djclouds.regions={','.join(REGIONS)}",
        *(f"-Djclouds.region.{region}.endpoint={endpoint}" for region in REGIONS),
    ]
    if not set(broker.java_flags) <= set(broker.command(broker.folder / "broker.conf")):
        raise RuntimeError("the broker's command lacks the flags that keep S3 on loopback")


class OldStore(Minio):
    def broker_settings(self) -> dict[str, Any]:
        # A ledger of 2 MB does not fit, so its open handle notices that its object is gone.
        small_buffer = {"s3ManagedLedgerOffloadReadBufferSizeInBytes": 256 << 10}
        return driver_settings(self.environment["AWS_ENDPOINT_URL"]) | small_buffer

    def install_driver(self, broker: Broker) -> None:
        install_driver(broker, self.environment["AWS_ENDPOINT_URL"])
        broker.settings |= self.broker_settings()

    def objects(self) -> set[str]:
        return {f"s3://{name}" for name in self.names()}

    def objects_of(self, ledgers: list[dict[str, Any]]) -> set[str]:
        """The objects that have the UUID of any of these ledgers of a broker's metadata."""
        attempts = [ledger["offloadedContextUuid"] for ledger in ledgers]
        return {url for url in self.objects() if any(attempt in url for attempt in attempts)}

    def remove(self, urls: set[str]) -> None:
        client = self._client()
        for url in urls:
            client.delete_file(url.removeprefix("s3://"))


def sources(broker: Broker, topic: str) -> set[str]:
    """From where a broker reads a topic's closed ledgers, as their handles describe themselves."""

    def source(description: str | None) -> str:
        if description is None:
            return DRIVER
        return "lakebed" if "[lakebed]" in description else "bookies"

    stats = broker.admin("GET", f"{topic_path(topic)}/internalStats?metadata=true")
    return {source(ledger.get("metadata")) for ledger in stats["ledgers"] if ledger["entries"]}
