"""What the Iceberg metadata costs as a table grows, and what it adds to the store's requests."""

import random
import statistics
import tempfile
import time
import urllib.request
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families

from bench.figures import Report
from bench.probes import repeating
from interop.harness import wire
from interop.harness.iceberg import catalog_of
from interop.harness.server import Server, wait_for
from interop.harness.stores import Minio

# The default intervals are 10 s between commits, and a minute between publications.
COMMITS_TO_A_PUBLICATION = 6
KEPT_SNAPSHOTS = 100
FILES_A_DAY = 24
FIRST_DAY = datetime(2025, 1, 1, tzinfo=UTC)
SAMPLES = 21
TABLE_ROUTE = "/iceberg/v1/public/namespaces/default/tables/t"


def load(server: Server) -> dict[str, Any]:
    """The metadata from the built-in catalog, which first publishes what is confirmed."""
    status, answer = server.request("GET", TABLE_ROUTE)
    if status != 200:
        raise RuntimeError(f"the catalog answered {status}: {answer}")
    return dict(answer["metadata"])


class GrowingTable:
    """A table that gains a commit and a file for each hour of publish time."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._commits = 0
        self._random = random.Random(0)

    def grow_to(self, commits: int) -> None:
        while self._commits < commits:
            self.commit(min(COMMITS_TO_A_PUBLICATION, commits - self._commits))
            metadata = load(self._server)
        if len(metadata["snapshots"]) < KEPT_SNAPSHOTS:
            raise RuntimeError(f"the table has only {len(metadata['snapshots'])} snapshots")

    def commit(self, count: int) -> None:
        with wire.Connection(self._server) as connection:
            connection.open_producer("persistent://public/default/t")
            for _ in range(count):
                hour = FIRST_DAY + timedelta(days=1) * self._commits / FILES_A_DAY
                connection.send(wire.entry(bytes(100), publish_millis=int(hour.timestamp() * 1000)))
                self._commits += 1
        self._server.wait_until_offloaded("t")

    def seconds_to_publish(self) -> float:
        self.commit(COMMITS_TO_A_PUBLICATION)
        began = time.perf_counter()
        metadata = load(self._server)
        seconds = time.perf_counter() - began
        files = int(metadata["snapshots"][-1]["summary"]["total-data-files"])
        if files != self._commits:
            raise RuntimeError(f"{files} files were published of {self._commits}")
        return seconds

    def seconds_to_plan_a_day(self) -> float:
        start = FIRST_DAY + timedelta(days=self._random.randrange(self._commits // FILES_A_DAY))
        end = start + timedelta(days=1)
        day = (
            f'"__publish_time" >= {start.isoformat()!r} AND "__publish_time" < {end.isoformat()!r}'
        )
        table = catalog_of(self._server).load_table(("default", "t"))
        began = time.perf_counter()
        files = list(table.scan(row_filter=day).plan_files())
        seconds = time.perf_counter() - began
        if len(files) != FILES_A_DAY:
            raise RuntimeError(f"the plan of {start} has {len(files)} files")
        return seconds


def growth(report: Report) -> None:
    report.heading("Iceberg after 10,000 commits, to after 1,000")
    flags = ("--container-size", "1", "--commit-interval", "10ms", "--upkeep", "false")
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as small_folder,
        tempfile.TemporaryDirectory(dir="/dev/shm") as large_folder,
        Server(Path(small_folder), *flags) as small_server,
        Server(Path(large_folder), *flags) as large_server,
    ):
        tables = GrowingTable(small_server), GrowingTable(large_server)
        for table, commits in zip(tables, (1000, 10_000), strict=True):
            table.grow_to(commits)
        # The two take turns, so that other work on the machine slows both alike.
        for what, measure in [
            ("a publication", GrowingTable.seconds_to_publish),
            ("PyIceberg's planning of one day", GrowingTable.seconds_to_plan_a_day),
        ]:
            rounds = [[1000 * measure(table) for table in tables] for _ in range(SAMPLES)]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            report.add(what, large / small, f"{large:.1f} ms to {small:.1f}", most=2)


def counters(server: Server) -> dict[str, float]:
    """The commits so far, and the store's requests by their kind."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{server.admin_url}/metrics") as answer:
        families = text_string_to_metric_families(answer.read().decode())
    found = {"commits": 0.0, "put": 0.0, "delete": 0.0}
    for sample in (sample for family in families for sample in family.samples):
        if sample.name == "lakebed_store_request_seconds_count":
            found[sample.labels["kind"]] = sample.value
        elif sample.name == "lakebed_commits_total":
            found["commits"] = sample.value
    return found


def requests_for_a_commit(folder: Path, has_iceberg: bool) -> dict[str, float]:
    """Counts only once the table has all its snapshots, so that each publication expires one."""
    folder.mkdir()
    server = Server(folder, "--commit-interval", "100ms", "--iceberg", str(has_iceberg).lower())

    def wait_for_commits(count: int) -> None:
        wait_for(lambda: counters(server)["commits"] >= count, "commits")

    def run_publications(numbers: range) -> dict[str, float]:
        for number in numbers:
            wait_for_commits((number + 1) * COMMITS_TO_A_PUBLICATION)
            if has_iceberg:
                load(server)
        return counters(server)

    with Minio(folder / "minio") as store:
        server.lake_url, server.environment = store.url, store.environment
        with server:
            producer = server.client().create_producer("t")

            def send() -> None:
                producer.send(bytes(100))
                time.sleep(0.02)

            with repeating(send):
                before = run_publications(range(KEPT_SNAPSHOTS))
                after = run_publications(range(KEPT_SNAPSHOTS, 2 * KEPT_SNAPSHOTS))
    commits = after["commits"] - before["commits"]
    return {kind: (after[kind] - before[kind]) / commits for kind in ("put", "delete")}


def write_requests(report: Report, folder: Path) -> None:
    report.heading("Iceberg's write requests, with a publication to six commits")
    off = requests_for_a_commit(folder / "off", False)
    on = requests_for_a_commit(folder / "on", True)
    detail = "; ".join(f"{kind} {on[kind]:.3f} a commit to {off[kind]:.3f}" for kind in on)
    added = sum(on.values()) / sum(off.values()) - 1
    report.add("what it adds to those without", added, detail, most=1 / 3)


def run(report: Report, folder: Path) -> None:
    growth(report)
    write_requests(report, folder)
