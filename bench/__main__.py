"""Runs the benchmarks that are named, or all. `docs/performance.md` has their method."""

import functools
import os
import sys
import tempfile
import traceback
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
from bench.probes import rust_lines

CACHE = Path(os.environ["LAKEBED_CACHE"])
# Their lakes stand for a remote store, whose writes would not wait for the server's own disk.
ON_LAKE_IN_MEMORY = ("busy-topics", "start", "many-files")


def lines_of(name: str, *arguments: str, cores: int | None = None) -> Iterator[dict[str, Any]]:
    """The lines of JSON that one benchmark of the Rust crate prints."""
    workloads.write_all()
    chosen = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    environment = {"WORKLOADS": str(workloads.FOLDER)}
    if name in ON_LAKE_IN_MEMORY:
        environment["LAKES"] = "/dev/shm"
    return rust_lines(name, *arguments, under=["taskset", "-c", chosen], environment=environment)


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
    failed = []
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            # A whole run is long, so one failure does not end it.
            try:
                BENCHMARKS[name](report, Path(folder))
            except Exception:
                traceback.print_exc()
                failed.append(name)
        report.save(CACHE / "figures.json")
        (CACHE / "figures.svg").write_text(chart(report.figures))
    print(f"\nThe figures are in {CACHE}/figures.json, and their chart beside that.")
    if failed:
        sys.exit(f"these have failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
