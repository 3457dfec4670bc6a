"""The binary's memory under a backlog, its queries beside sends, and its table's freshness."""

import contextlib
import itertools
import os
import shutil
import signal
import statistics
import time
from pathlib import Path

import deltalake
import pyarrow
import pyarrow.compute
import pyarrow.parquet

from bench.figures import ROUNDS, Report
from bench.probes import java_load, peak_bytes, repeating
from interop.harness.hostile_queries import misbehave, query_processes
from interop.harness.server import Server

MEMORY = 256 << 20


def distinct_numbers(path: Path) -> int:
    """Writes --memory's worth of records of 128 doubles, and returns how many they are."""
    rows = MEMORY // 1024
    columns = {f"c{n}": pyarrow.compute.random(rows, initializer=n) for n in range(128)}
    pyarrow.parquet.write_table(pyarrow.table(columns), path, use_dictionary=False)
    return rows


def memory(report: Report, folder: Path) -> None:
    report.heading("Peak memory: a backlog of ten times --memory is sent, offloaded and replayed")
    count = 10 * distinct_numbers(records := folder / "records.parquet")
    for form in ["batched", "unbatched", "records"]:
        (folder / form).mkdir()
        flags = ("--memory", str(MEMORY), "--commit-interval", "1s")
        with Server(folder / form, *flags) as server, java_load(server.url) as load:
            server.command("topics", "create", "t")
            server.command("topics", "pause-offload", "t")
            if form == "records":
                server.command("produce", "t", *[str(records)] * 10, "--url", server.url)
            else:
                load.publish("t", count, 1024, form == "batched")
            server.command("topics", "resume-offload", "t")
            server.make_cold("t", 600)
            load.read("t", count)
            peak = peak_bytes(server.pid)
        shutil.rmtree(folder / form)
        report.add(f"{form}, to --memory", peak / MEMORY, f"{peak >> 20} MiB", most=1.25)


def queries(report: Report, folder: Path) -> None:
    report.heading("Queries in their own processes, with --memory 256M")
    rate = 2000
    seconds = 4
    seeds = itertools.count()
    flags = ("--memory", str(MEMORY), "--sql-timeout", "2s")
    with Server(folder, *flags) as server, java_load(server.url) as load:

        def p99() -> float:
            return load.publish("t", rate * seconds, 100, False, rate)[2]

        def p99_beside_queries() -> float:
            with contextlib.ExitStack() as clients:
                for _ in range(3):
                    clients.enter_context(repeating(lambda: misbehave(server, next(seeds))))
                return p99()

        load.publish("t", 200_000, 100, False)
        rounds = [(p99(), p99_beside_queries()) for _ in range(ROUNDS)]
        alone, beside = map(statistics.median, zip(*rounds, strict=True))
        detail = f"{beside:.1f} ms to {alone:.1f}, at {rate:,} messages a second"
        report.add("publish p99 beside hostile queries, to alone", beside / alone, detail, most=2)
        peak = peak_bytes(server.pid)
        report.add("the server's peak, to --memory", peak / MEMORY, f"{peak >> 20} MiB", most=1)

        def millis_of_small_query(in_new_process: bool) -> float:
            time.sleep(0.05)
            for child in query_processes(server.pid) if in_new_process else []:
                os.kill(child, signal.SIGKILL)
            time.sleep(0.05)
            began = time.perf_counter()
            server.request("POST", "/lakebed/v1/sql", {"query": "SELECT 1"})
            return 1000 * (time.perf_counter() - began)

        for name, is_new in [("a kept process", False), ("a new process", True)]:
            millis = statistics.median(millis_of_small_query(is_new) for _ in range(21))
            report.add(f"SELECT 1 in {name}, in ms", millis, most=50)


def freshness(report: Report, folder: Path) -> None:
    report.heading("From a receipt to a row that deltalake sees, with --commit-interval 1s")
    with Server(folder, "--commit-interval", "1s") as server:
        producer = server.client().create_producer("t")
        sent = list[float]()
        waits = list[float]()
        producer.send(b"first")
        server.wait_until_offloaded("t")
        table = deltalake.DeltaTable(server.table_path("t"))

        def send() -> None:
            producer.send(bytes(100))
            sent.append(time.monotonic())
            time.sleep(0.005)

        with repeating(send):
            while len(waits) < 4000:
                time.sleep(0.02)
                table.update_incremental()
                rows = sum(pyarrow.table(table.get_add_actions())["num_records"].to_pylist()) - 1
                waits += [time.monotonic() - each for each in sent[len(waits) : rows]]
    p99 = statistics.quantiles(waits, n=100)[-1]
    report.add("p99, in seconds", p99, f"p50 {statistics.median(waits):.2f} s", most=2)
