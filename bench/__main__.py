"""Runs the benchmarks that are named, or all. `docs/performance.md` has their method."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench import (
    analytics,
    current_table,
    extremes,
    forgetting,
    iceberg,
    latency,
    plugin,
    producing,
    tiered_storage,
    under_load,
    versus_pulsar,
    workloads,
)
from bench.figures import Report, chart
from interop.harness.server import binary

CACHE = Path(os.environ["LAKEBED_CACHE"])
# Their lakes stand for a remote store, whose writes would not wait for the server's own disk.
ON_LAKE_IN_MEMORY = ("busy-topics", "start", "many-files")


def lines_of(name: str, *arguments: str, cores: int | None = None) -> Iterator[dict[str, Any]]:
    """The lines of JSON that one benchmark of the Rust crate prints."""
    workloads.write_all(CACHE / "workloads")
    chosen = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "-c", chosen, f"{binary()}-bench", name, *arguments]
    environment = os.environ | {"WORKLOADS": str(CACHE / "workloads")}
    if name in ON_LAKE_IN_MEMORY:
        environment["LAKES"] = "/dev/shm"
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        yield from map(json.loads, process.stdout or [])
    if process.returncode != 0:
        raise RuntimeError(f"the benchmark {name} has failed")


def in_process(name: str, report: Report, _: Path) -> None:
    for line in lines_of(name, cores=1 if name == "conversion" else None):
        if "heading" in line:
            report.heading(line["heading"])
        else:
            report.add(**line)


def cores(report: Report, _: Path) -> None:
    report.heading("Offload on two cores, to one")
    for layout, what in [("mirrored", "one busy partition"), ("flat", "four partitions, flat")]:
        [one], [two] = (lines_of("offload", layout, cores=count) for count in (1, 2))
        detail = f"{two['value']:,.0f} flights a second to {one['value']:,.0f}"
        report.add(what, two["value"] / one["value"], detail, least=1.6)


BENCHMARKS: dict[str, Callable[[Report, Path], None]] = {
    "conversion": functools.partial(in_process, "conversion"),
    "cores": cores,
    "pulsar": versus_pulsar.run,
    "produce": producing.compare,
    "memory": under_load.memory,
    "extremes": extremes.run,
    "latency": latency.run,
    "queries": under_load.queries,
    "sql": analytics.against_duckdb,
    "one-key": analytics.one_key,
    "freshness": under_load.freshness,
    "iceberg": iceberg.run,
    "current-table": current_table.run,
    "forgetting": forgetting.run,
    "plugin": plugin.run,
    "tiered-storage": tiered_storage.run,
    **{
        name: functools.partial(in_process, name)
        for name in ("scaling", "long-life", "remote", "wide-topic", "history", *ON_LAKE_IN_MEMORY)
    },
}


def main() -> None:
    names = sys.argv[1:] or list(BENCHMARKS)
    report = Report()
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"{', '.join(unknown)}: the benchmarks are {', '.join(BENCHMARKS)}")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            BENCHMARKS[name](report, Path(folder))
        report.save(CACHE / "figures.json")
        (CACHE / "figures.svg").write_text(chart(report.figures))
    print(f"\nThe figures are in {CACHE}/figures.json, and their chart beside that.")


if __name__ == "__main__":
    main()
