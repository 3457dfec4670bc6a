"""Sends each Avro container file of a folder through a server, and checks it against fastavro.

make avro-files FOLDER=path
"""

import io
import json
import math
import sys
import tempfile
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

import fastavro

from interop.harness.messages import encoded, read_all, send_all
from interop.harness.server import Server
from interop.harness.tables import own_columns, table_rows


def read_file(path: Path) -> tuple[Any, list[bytes], list[Any]]:
    """The schema as it is written, each record's own bytes, and each record."""
    payloads = []
    values = []
    with path.open("rb") as file:
        blocks = fastavro.block_reader(file)
        for block in blocks:
            data = block.bytes_.getvalue()  # type: ignore[attr-defined]  # Not in the stubs.
            cursor = io.BytesIO(data)
            for _ in range(block.num_records):
                start = cursor.tell()
                values.append(fastavro.schemaless_reader(cursor, blocks.writer_schema))
                payloads.append(data[start : cursor.tell()])
        return json.loads(blocks.metadata["avro.schema"]), payloads, values


def agrees(column: Any, value: Any) -> bool:
    """Whether a column holds what docs/reference/schemas.md says of a value."""
    match column, value:
        case dict(), dict() if column.keys() == value.keys():
            return all(agrees(column[name], value[name]) for name in value)
        case {"months": months, "days": days, "milliseconds": milliseconds}, timedelta():
            # fastavro counts a month as 30 days.
            return bool(timedelta(30 * months + days, milliseconds=milliseconds) == value)
        case dict(), _:
            branches = [member for member in column.values() if member is not None]
            return len(branches) == 1 and agrees(branches[0], value)
        case list(), list():
            return len(column) == len(value) and all(map(agrees, column, value))
        case float(), float():
            return column == value or (math.isnan(column) and math.isnan(value))
        case datetime(), datetime():
            return column == value.replace(tzinfo=value.tzinfo or UTC)
        case datetime(), int():  # fastavro leaves nanoseconds as a number
            return (column - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(
                microseconds=1
            ) == value // 1000
        case int(), time():
            return (
                column
                == ((value.hour * 60 + value.minute) * 60 + value.second) * 10**6
                + value.microsecond
            )
        case str(), Decimal():
            return Decimal(column) == value
        case str(), UUID():
            return UUID(column) == value
        case str(), bytes():  # and a UUID in fixed bytes as those
            return UUID(column).bytes == value
        case str(), dict() | list():
            return agrees(json.loads(column), value)
        case _:
            return type(column) is type(value) and bool(column == value)


def problem_with(server: Server, topic: str, path: Path) -> str | None:
    definition, payloads, values = read_file(path)
    client = server.client()
    producer = client.create_producer(
        topic, schema=encoded(definition), batching_enabled=True, block_if_queue_full=True
    )
    ids = send_all(producer, payloads)
    server.make_cold(topic)
    if [(message.id, message.data) for message in read_all(client, topic)] != list(
        zip(ids, payloads, strict=True)
    ):
        return "the replay differs"
    for number, (row, value) in enumerate(
        zip(table_rows(server, topic) if ids else [], values, strict=True)
    ):
        if row["__raw"] is not None:
            return f"record {number} keeps a raw copy: {row['__error']}"
        if not agrees(own_columns(row), value if isinstance(value, dict) else {"value": value}):
            return f"record {number} is {value}, and its columns are {own_columns(row)}"
    return None


def main(folder: Path) -> int:
    paths = sorted(folder.glob("*.avro"))
    failures = 0
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server(Path(scratch), "--commit-interval", "100ms") as server,
    ):
        for number, path in enumerate(paths):
            problem = problem_with(server, f"file-{number}", path)
            server.close_clients()
            failures += problem is not None
            print(f"{path.name}: {problem or 'ok'}")
    print(f"{len(paths) - failures} of {len(paths)} files agree")
    return 1 if failures or not paths else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
