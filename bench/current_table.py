"""What a round of the current table costs as the keys grow, and how soon a change shows in it."""

import io
import json
import os
import statistics
import time
from pathlib import Path
from typing import Any

import deltalake
import fastavro
import numpy
import pyarrow
import pyarrow.compute
import pyarrow.parquet

from bench.figures import ROUNDS, Report
from bench.probes import peak_bytes, produce, repeating
from interop.harness.messages import encoded
from interop.harness.server import Server, wait_for

MEMORY = 1 << 30
FLAGS = (
    *("--memory", str(MEMORY), "--commit-interval", "1s"),
    *("--current-table", "vectors", "--current-interval", "1s"),
)
COLUMNS = ["id", "change", "amount", "name"]
WATCHED_CHANGES = 4000


def rows_of(ids: Any, change: int) -> Any:
    chance = numpy.random.default_rng(change)
    names = pyarrow.array(chance.integers(1 << 62, size=len(ids))).cast("string")
    columns = [ids, numpy.full(len(ids), change), chance.random(len(ids)), names]
    return pyarrow.table(columns, names=COLUMNS)


def changes_of(keys: int, count: int, turn: int) -> Any:
    """New values for random keys, each at most once, as a MERGE demands."""
    return rows_of(numpy.random.default_rng(turn).choice(keys, count, replace=False), turn)


def current(server: Server) -> dict[str, Any]:
    topic = server.request("GET", "/lakebed/v1/overview")[1]["topics"][
        "persistent://public/default/t"
    ]
    return dict(topic["table"]["current"] or {})


def apply(server: Server, folder: Path, rows: Any) -> dict[str, Any]:
    """Sends rows while offload is paused, so that few commits hold them, and awaits their round."""
    file = folder / "rows.parquet"
    pyarrow.parquet.write_table(rows, file)
    wanted = current(server).get("appliedMessages", 0) + len(rows)
    server.command("topics", "pause-offload", "t")
    produce(server, "t", file, "--key-field", "id")
    server.command("topics", "resume-offload", "t")
    wait_for(lambda: current(server).get("appliedMessages", 0) >= wanted, "the changes", 3600)
    return current(server)


def millis_of_a_round(server: Server, folder: Path, keys: int, count: int) -> float:
    server.command("topics", "create", "t")
    apply(server, folder, rows_of(numpy.arange(keys), 0))
    # The first round warms up.
    rounds = [apply(server, folder, changes_of(keys, count, turn)) for turn in range(1, ROUNDS + 2)]
    if any((each["lastRoundMessages"], each["rows"]) != (count, keys) for each in rounds):
        raise RuntimeError(f"not each round has changed {count} of {keys} rows: {rounds}")
    return float(statistics.median(each["lastRoundMillis"] for each in rounds[1:]))


def millis_of_a_merge(path: Path, keys: int, count: int) -> float:
    deltalake.write_deltalake(path, rows_of(numpy.arange(keys), 0))
    table = deltalake.DeltaTable(path)
    millis = []
    for turn in range(1, ROUNDS + 2):
        changes = changes_of(keys, count, turn)
        began = time.perf_counter()
        merge = table.merge(changes, "old.id = new.id", source_alias="new", target_alias="old")
        merge.when_matched_update_all().when_not_matched_insert_all().execute()
        millis.append(1000 * (time.perf_counter() - began))
    return statistics.median(millis[1:])


def check_same_changes(server: Server, merged: Path) -> None:
    query = "SELECT count(*) AS n, sum(id * change) AS weighted FROM t_current"
    of_merge = deltalake.QueryBuilder().register("t_current", deltalake.DeltaTable(merged))
    expected = pyarrow.table(of_merge.execute(query).read_all()).to_pylist()
    if (found := server.sql(query)) != expected:
        raise RuntimeError(f"the current table has {found}, and the merged one {expected}")


def seconds_until_changes_show(server: Server, keys: int) -> list[float]:
    """Changes are numbered and applied in order, so the log's statistics tell which have come."""
    schema = json.loads(server.admin("GET", "schemas/public/default/t/schema")["data"])
    producer = server.client().create_producer("t", schema=encoded(schema))
    table = deltalake.DeltaTable(f"{server.table_path('t')}~current")
    chance = numpy.random.default_rng(0)
    first_change = ROUNDS + 2
    sent = list[float]()
    waits = list[float]()

    def send() -> None:
        [row] = rows_of(chance.integers(keys, size=1), first_change + len(sent)).to_pylist()
        payload = io.BytesIO()
        fastavro.schemaless_writer(payload, schema, row)
        producer.send(payload.getvalue(), partition_key=str(row["id"]))
        sent.append(time.monotonic())
        time.sleep(0.005)

    def have_all_shown() -> bool:
        table.update_incremental()
        files = pyarrow.table(table.get_add_actions(flatten=True))
        shown = max(0, pyarrow.compute.max(files["max.change"]).as_py() + 1 - first_change)
        waits.extend([time.monotonic() - each for each in sent[len(waits) : shown]])
        return len(waits) >= WATCHED_CHANGES

    with repeating(send):
        wait_for(have_all_shown, "the changes to show", 600)
    return waits


def run(report: Report, folder: Path) -> None:
    keys = int(os.environ.get("CURRENT_TABLE_KEYS", 10_000_000))
    count = keys // 1000
    report.heading(f"The current table: rounds of {count:,} random changes to {keys:,} keys")
    for name in "small", "large":
        (folder / name).mkdir()
    with Server(folder / "small", *FLAGS) as server:
        small = millis_of_a_round(server, folder, keys // 10, count)
    merge = millis_of_a_merge(folder / "merged", keys, count)
    with Server(folder / "large", *FLAGS) as server:
        large = millis_of_a_round(server, folder, keys, count)
        check_same_changes(server, folder / "merged")
        for what, millis, most in [("a tenth of the keys", small, 2), ("a MERGE", merge, 0.1)]:
            detail = f"{large:,.0f} ms to {millis:,.0f}"
            report.add(f"a round, to {what}", large / millis, detail, most=most)
        waits = seconds_until_changes_show(server, keys)
        peak = peak_bytes(server.pid)
    p99 = statistics.quantiles(waits, n=100)[-1]
    detail = f"p50 {statistics.median(waits):.2f} s"
    report.add("until a change shows: p99, in seconds", p99, detail, most=5)
    report.add("the server's peak, to --memory", peak / MEMORY, f"{peak >> 20} MiB")
