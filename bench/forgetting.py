"""What forgetting costs as the keys grow, and what the Bloom filters on `__key` cost and save."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import deltalake
import duckdb
import numpy
import pyarrow
import pyarrow.parquet

from bench.current_table import rows_of
from bench.figures import Report
from bench.probes import produce
from interop.harness.server import Server, binary, wait_for

FLAGS = ("--commit-interval", "1s", "--upkeep", "false")
ROWS_PER_KEY = 10
MANY_KEYS = 1000


def fill(server: Server, folder: Path, rows: int, has_one_order: bool = False) -> None:
    """Each part has every key once, in a random order. With one order for all, keys share files."""
    keys, file = rows // ROWS_PER_KEY, folder / "rows.parquet"
    for part in range(ROWS_PER_KEY):
        order = numpy.random.default_rng(0 if has_one_order else part).permutation(keys)
        pyarrow.parquet.write_table(rows_of(order, part), file)
        produce(server, "t", file, "--key-field", "id")
    wait_for(lambda: all(each["offloaded"] for each in server.ledgers("t")), "the offload", 3600)
    server.make_cold("t")


def files_of(server: Server) -> set[str]:
    return {Path(uri).name for uri in deltalake.DeltaTable(server.table_path("t")).file_uris()}


def keys_of_the_same_files(server: Server) -> list[str]:
    """Keys that all lie in the same files."""
    paths = deltalake.DeltaTable(server.table_path("t")).file_uris()
    query = """
        WITH places AS (
            SELECT __key, list(DISTINCT filename ORDER BY filename) AS files
            FROM read_parquet($paths, filename = true) GROUP BY __key
        )
        SELECT list(__key ORDER BY __key)[:$count] FROM places GROUP BY files
        ORDER BY count(*) DESC LIMIT 1
    """
    [(keys,)] = duckdb.execute(query, {"paths": paths, "count": MANY_KEYS}).fetchall()
    if len(keys) < MANY_KEYS:
        raise RuntimeError(f"only {len(keys)} keys share their files")
    return list(keys)


def seconds_of(server: Server, *arguments: str) -> float:
    began = time.perf_counter()
    command = [binary(), "topics", "forget", "t", *arguments, "--admin-url", server.admin_url]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def seconds_to_forget(original: Path, folder: Path, keys: list[str]) -> tuple[float, set[str]]:
    """Works on a copy, and also returns the files that were replaced."""
    shutil.copytree(original / "lake", folder / "lake")
    (folder / "keys").write_text("\n".join(keys))
    with Server(folder, *FLAGS, "--restore") as server:
        before, [rows] = files_of(server), server.sql("SELECT count(*) AS n FROM t")
        seconds = seconds_of(server, "--keys-file", str(folder / "keys"), "--wait-complete")
        [left] = server.sql("SELECT count(*) AS n FROM t")
        if rows["n"] - left["n"] != ROWS_PER_KEY * len(keys):
            raise RuntimeError(f"{len(keys)} keys have left {left} of {rows} rows")
        return seconds, before - files_of(server)


def filter_bytes(server: Server) -> tuple[int, int]:
    """The bytes of all Bloom filters, and of all files."""
    paths = deltalake.DeltaTable(server.table_path("t")).file_uris()
    query = "SELECT sum(bloom_filter_length) FROM parquet_metadata($paths)"
    [(filters,)] = duckdb.execute(query, {"paths": paths}).fetchall()
    return int(filters), sum(Path(path).stat().st_size for path in paths)


def run(report: Report, folder: Path) -> None:
    rows = int(os.environ.get("FORGETTING_ROWS", 10_000_000))
    report.heading(f"Forgetting: {rows:,} rows, and {ROWS_PER_KEY} for each key")
    original = folder / "original"
    original.mkdir()
    with Server(original, *FLAGS) as server:
        fill(server, folder, rows, has_one_order=True)
        keys = keys_of_the_same_files(server)
        filters, files = filter_bytes(server)
        seconds_of(server, "--key", keys[0], "--dry-run")
        by_key = seconds_of(server, "--key", keys[0], "--dry-run")
        by_scan = seconds_of(server, "--where", f"__key || '' = '{keys[0]}'", "--dry-run")
        server.stop()

    one, replaced = seconds_to_forget(original, folder / "one", keys[:1])
    many, replaced_for_many = seconds_to_forget(original, folder / "many", keys)
    if replaced != replaced_for_many:
        raise RuntimeError("the two requests have not replaced the same files")
    detail = f"{many:.1f} s to {one:.1f}, with {len(replaced)} files replaced"
    report.add(f"{MANY_KEYS:,} keys, to one", many / one, detail, most=1.5)
    report.add("finding a key, to a scan", by_key / by_scan, f"{by_key:.2f} s to {by_scan:.2f}")
    detail = f"{filters / rows:.2f} bytes a row"
    report.add("Bloom filters, to all bytes of the table", filters / files, detail)
