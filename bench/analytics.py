"""Lakebed's SQL against DuckDB on the same files, and a search for one key against a scan."""

import json
import math
import statistics
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

import deltalake
import duckdb
import fastavro
import pyarrow.ipc

from bench import forgetting, workloads
from bench.figures import ROUNDS, Report
from bench.probes import produce
from interop.harness.server import DIRECT, Server

LINEITEM_SCALE = 1
EVENTS = 50_000
EVENT_COPIES = 10
KEYED_ROWS = 10_000_000

# Both engines get the same text. The first two are TPC-H's queries 1 and 6.
QUERIES = {
    "lineitem, the pricing summary": """
        SELECT l_returnflag, l_linestatus, sum(l_quantity) AS quantity,
            sum(l_extendedprice) AS price, sum(l_extendedprice * (1 - l_discount)) AS discounted,
            sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS charged,
            avg(l_quantity) AS mean_quantity, avg(l_extendedprice) AS mean_price,
            avg(l_discount) AS mean_discount, count(*) AS lines
        FROM lineitem WHERE l_shipdate <= DATE '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2""",
    "lineitem, a sum with three filters": """
        SELECT sum(l_extendedprice * l_discount) AS revenue FROM lineitem
        WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
            AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
    "lineitem, the top of 200,000 groups": """
        SELECT l_partkey, sum(l_quantity) AS quantity FROM lineitem
        GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10""",
    "events, distinct users by a struct's member": """
        SELECT e."user".country AS country, count(DISTINCT e."user".id) AS users FROM events e
        GROUP BY 1 ORDER BY 1""",
    "events, revenue from a list's items": """
        SELECT item.sku AS sku, sum(item.count * item.price) AS revenue
        FROM (SELECT unnest(items) AS item FROM events) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10""",
    "events, a search in text": """
        SELECT count(*) AS views, min(e.id) AS first FROM events e
        WHERE e.page.url LIKE '%tea%' AND e.page.referrer IS NOT NULL""",
}

Rows = list[tuple[Any, ...]]


def fill(server: Server, topic: str, *files: Path) -> None:
    produce(server, topic, *files)
    server.make_cold(topic)


def ask(server: Server, query: str) -> Rows:
    body = json.dumps({"query": query, "format": "arrow"}).encode()
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{server.admin_url}/lakebed/v1/sql", body, headers)
    with DIRECT.open(request) as response:
        answer = response.read()
    return [tuple(row.values()) for row in pyarrow.ipc.open_file(answer).read_all().to_pylist()]


def are_same(own: object, other: object) -> bool:
    """The engines round averages and sums of doubles differently."""
    try:
        return math.isclose(float(str(own)), float(str(other)), rel_tol=1e-4)
    except ValueError:
        return own == other


def race(own: Callable[[], Rows], other: Callable[[], Rows]) -> tuple[float, float]:
    """The median seconds of each, after a round that warms up and compares their answers."""
    rows = list(zip(own(), other(), strict=True))
    if not rows or not all(are_same(*pair) for both in rows for pair in zip(*both, strict=True)):
        raise RuntimeError(f"the answers differ: {rows}")

    def seconds(job: Callable[[], Rows]) -> float:
        began = time.perf_counter()
        job()
        return time.perf_counter() - began

    owns, others = zip(*((seconds(own), seconds(other)) for _ in range(ROUNDS)), strict=True)
    return statistics.median(owns), statistics.median(others)


def against_duckdb(report: Report, folder: Path) -> None:
    report.heading("Six queries, against DuckDB on the same files")
    with (events := folder / "events.avro").open("wb") as file:
        fastavro.writer(file, workloads.EVENT, workloads.events(EVENTS))
    with Server(folder, "--upkeep", "false") as server:
        fill(server, "lineitem", workloads.write_lineitem(folder, LINEITEM_SCALE))
        fill(server, "events", *[events] * EVENT_COPIES)
        engine = duckdb.connect()
        for topic in ("lineitem", "events"):
            files = deltalake.DeltaTable(server.table_path(topic)).file_uris()
            engine.read_parquet(files).create_view(topic)

        def speed_of(name: str) -> float:
            query = QUERIES[name]
            own, other = race(lambda: ask(server, query), lambda: engine.sql(query).fetchall())
            report.add(name, other / own, f"{own * 1000:.0f} ms to {other * 1000:.0f}", least=0.7)
            return other / own

        mean = statistics.geometric_mean([speed_of(name) for name in QUERIES])
    report.add("their geometric mean", mean, least=0.7)


def one_key(report: Report, folder: Path) -> None:
    report.heading(f"All rows of one key: {forgetting.ROWS_PER_KEY} among {KEYED_ROWS:,}")
    with Server(folder, *forgetting.FLAGS) as server:
        forgetting.fill(server, folder, KEYED_ROWS)
        query = "SELECT * FROM t WHERE {} = '123456' ORDER BY change"
        by_key, by_scan = race(
            lambda: ask(server, query.format("__key")),
            lambda: ask(server, query.format("__key || ''")),
        )
    detail = f"{by_key * 1000:.0f} ms to {by_scan * 1000:.0f}"
    report.add("a search, against a scan", by_scan / by_key, detail, least=10)
