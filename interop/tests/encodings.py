"""Rows that have the Parquet writer choose each of its encodings, and mixtures of them."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet

from interop.harness.server import run

ROWS = 40_000
# The first page has ended by this row, and so has the writer's choice.
LATER = 25_000

DICTIONARY = {"PLAIN", "RLE", "RLE_DICTIONARY"}
DIFFERENCES = {"RLE", "DELTA_BINARY_PACKED"}
PLAIN = {"PLAIN", "RLE"}
ENCODINGS = {
    "rising": DIFFERENCES,
    "extreme_later": DIFFERENCES,
    "day": DIFFERENCES,
    "at": DIFFERENCES,
    "price": DIFFERENCES,
    "amount": DIFFERENCES,
    "steps.list.element": DIFFERENCES,
    "repeating": DICTIONARY,
    "null_at_first": DICTIONARY,
    "unique_later": DICTIONARY,
    "tags.key_value.key": DICTIONARY,
    "noise": PLAIN,
    "fraction": PLAIN,
    "unique": PLAIN,
}
SCHEMA = pa.schema(
    {
        "rising": pa.int64(),
        "extreme_later": pa.int64(),
        "day": pa.date32(),
        "at": pa.timestamp("us", "UTC"),
        "price": pa.decimal128(9, 2),
        "amount": pa.decimal128(18, 2),
        "steps": pa.list_(pa.int64()),
        "repeating": pa.int64(),
        "null_at_first": pa.int64(),
        "unique_later": pa.string(),
        "tags": pa.map_(pa.string(), pa.int64()),
        "noise": pa.int64(),
        "fraction": pa.float64(),
        "unique": pa.string(),
    }
)


def rows():
    chance = random.Random(1)
    cycle = [chance.getrandbits(40) for _ in range(301)]

    def row(n):
        extreme = chance.choice([-(1 << 63), (1 << 63) - 1, 0])
        noise = chance.getrandbits(64) - (1 << 63)
        return {
            "rising": n,
            "extreme_later": n * 3 if n < LATER else extreme,
            "day": None if n % 7 == 0 else date(1900, 1, 1) + timedelta(days=n),
            "at": datetime(2020, 1, 1, tzinfo=UTC) + timedelta(microseconds=n * 1001),
            "price": Decimal(n * 7 if n < LATER else (-1) ** n * 999_999_999).scaleb(-2),
            "amount": Decimal(n * 10**11).scaleb(-2),
            "steps": [4 * n + step for step in range(n % 4)],
            "repeating": cycle[n % len(cycle)],
            "null_at_first": None if n < LATER else chance.getrandbits(62),
            "unique_later": f"few {n % 9}" if n < LATER else f"{chance.getrandbits(600):x}",
            "tags": {f"tag {tag}": n for tag in range(n % 3)},
            "noise": noise,
            "fraction": chance.random(),
            "unique": f"{chance.getrandbits(64):x}",
        }

    return [row(n) for n in range(ROWS)]


def offload_as_one_file(server, topic, folder):
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows(), SCHEMA), file := folder / "in.parquet")
    server.command("topics", "create", topic)
    server.command("topics", "pause-offload", topic)
    produced = run("produce", topic, file, "--url", server.url)
    assert produced.returncode == 0, produced.stderr
    server.command("topics", "resume-offload", topic)
    server.wait_until_offloaded(topic)
