"""A real broker with the plugin, and the attached processes that it turns to."""

import contextlib
import json
import shutil
from pathlib import Path
from typing import Any, Self

from interop.harness.attached import Attached
from interop.harness.broker import USUAL_VERSION, Broker
from interop.harness.server import topic_path, wait_for
from interop.harness.stores import free_port

OFFLOADERS = Path(__file__).parents[2] / "pulsar-plugin/target/offloaders"
EXTRA = "managedLedgerOffloadExtraConfig"


def plugin_settings(addresses: list[str]) -> dict[str, Any]:
    return {
        "offloadersDirectory": "./offloaders",
        "managedLedgerOffloadDriver": "lakebed",
        "managedLedgerOffloadDeletionLagMs": 0,
        # The broker reads a ledger through the plugin only once the bookies have dropped it.
        "managedLedgerDataReadPriority": "bookkeeper-first",
        f"{EXTRA}url": ",".join(f"http://{address}" for address in addresses),
    }


class PluggedCluster:
    def __init__(
        self, folder: Path, processes: int = 1, version: str = USUAL_VERSION, **settings: object
    ) -> None:
        """Topics whose names start with `warm` are not attached."""
        addresses = [f"127.0.0.1:{free_port()}" for _ in range(processes)]
        own = plugin_settings(addresses)
        self.broker = Broker(folder / "broker", 1, version, **own | settings)
        shutil.copytree(OFFLOADERS, folder / "broker/offloaders")
        self.processes = [
            Attached(folder / f"process{number}", self.broker, ".*", "--exclude", "warm.*")
            for number in range(processes)
        ]
        for process, address in zip(self.processes, addresses, strict=True):
            process.http = address
        self.lake = folder / "lake"

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as running:
            running.enter_context(self.broker)
            for process in self.processes:
                running.enter_context(process)
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def unload(self, topic: str) -> None:
        """Closes a topic's ledger, and empties the broker's cache of it."""
        self.broker.admin("PUT", f"{topic_path(topic)}/unload")

    def ledgers(self, topic: str) -> list[dict[str, Any]]:
        """A topic's closed ledgers, as the metadata store has them."""
        info = self.broker.admin("GET", f"{topic_path(topic)}/internal-info")
        return [ledger for ledger in info["ledgers"] if ledger.get("entries")]

    def offload(self, topic: str, pause: float = 0.05) -> str:
        """Offloads all closed ledgers. Returns the broker's error, if it has one."""
        self.broker.begin_offload(topic)

        def ended() -> Any:
            status = self.broker.admin("GET", f"{topic_path(topic)}/offload")
            return status if status["status"] != "RUNNING" else None

        return str(wait_for(ended, f"the offload of {topic}", 280, pause)["lastError"])

    def make_cold(self, topic: str) -> None:
        """Waits until the bookies have none of a topic's messages."""
        self.unload(topic)
        if error := self.offload(topic):
            raise RuntimeError(error)
        self.wait_until_cold(topic)

    def wait_until_cold(self, topic: str) -> None:
        def is_cold() -> bool:
            stats = self.broker.admin("GET", f"{topic_path(topic)}/internalStats?metadata=true")
            closed = [ledger for ledger in stats["ledgers"] if ledger["entries"]]
            return bool(closed) and all("[lakebed]" in ledger["metadata"] for ledger in closed)

        wait_for(is_cold, f"the bookies to drop {topic}")

    def manifest_folder(self, topic: str) -> Path:
        return self.lake / "_lakebed/attached/ledgers/public/default" / topic

    def manifests(self, topic: str) -> dict[int, dict[str, Any]]:
        """The manifests of a topic's offloaded ledgers, by ledger id."""
        found = {}
        for path in self.manifest_folder(topic).glob("*.json"):
            # The plugin may delete a manifest between the listing and its reading.
            with contextlib.suppress(FileNotFoundError):
                found[int(path.name.split("-")[0])] = json.loads(path.read_text())
        return found
