"""Writes the benchmarks' messages, each set to a file for the Rust crate and the Java client."""

import base64
import io
import json
import os
import random
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import fastavro
import pyarrow
import pyarrow.parquet
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from interop.harness import flights

Record = dict[str, Any]
FOLDER = Path(os.environ["LAKEBED_CACHE"]) / "workloads"
LENGTH_BYTES = 4


def record(name: str, /, **fields: Any) -> Record:
    members = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": members}


EVENT = record(
    "Event",
    id="string",
    at="long",
    user=record("User", id="long", name="string", email=["null", "string"], country="string"),
    page=record("Page", url="string", referrer=["null", "string"], agent="string"),
    items={
        "type": "array",
        "items": record("Item", sku="string", title="string", count="int", price="double"),
    },
    labels={"type": "map", "values": "string"},
)


def events(count: int) -> Iterator[Record]:
    """Shop events of about 1 KiB as Avro."""
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(3, 9))) for _ in range(2000)]

    def text(length: int, between: str = " ") -> str:
        return between.join(chance.choices(words, k=length))

    agents = [text(16) for _ in range(40)]
    titles = [text(7) for _ in range(5000)]

    def item(sku: int) -> Record:
        amounts = {"count": chance.randint(1, 5), "price": sku * 7 % 9999 / 100}
        return {"sku": f"SKU-{sku:06}", "title": titles[sku], **amounts}

    for number in range(count):
        email = chance.choice([None, f"{text(2, '.')}@example.com"])
        referrer = chance.choice([None, f"https://example.org/{text(4, '/')}"])
        user = {"id": chance.randrange(10**6), "name": text(2), "email": email}
        url = f"https://example.com/{text(6, '/')}"
        yield {
            "id": f"{chance.getrandbits(128):032x}",
            "at": 1_700_000_000_000 + number * 3,
            "user": user | {"country": chance.choice(words[:50])},
            "page": {"url": url, "referrer": referrer, "agent": chance.choice(agents)},
            "items": [item(chance.randrange(5000)) for _ in range(chance.randint(4, 14))],
            "labels": {word: chance.choice(words[:99]) for word in words[: chance.randint(4, 9)]},
        }


def write_lineitem(folder: Path, scale: float) -> Path:
    options = ["-s", str(scale), "--tables", "lineitem", "--output-dir", str(folder)]
    subprocess.run(["tpchgen-cli", "parquet", *options], check=True, capture_output=True)
    return folder / "lineitem.parquet"


def lineitem() -> tuple[Record, list[Record]]:
    """TPC-H at scale 0.05."""
    with tempfile.TemporaryDirectory() as folder:
        table = pyarrow.parquet.read_table(write_lineitem(Path(folder), 0.05))

    def kind(column: Any) -> Any:
        if pyarrow.types.is_decimal(column):
            return {"type": "bytes", "logicalType": "decimal", "precision": 15, "scale": 2}
        if pyarrow.types.is_date(column):
            return {"type": "int", "logicalType": "date"}
        return {"int32": "int", "int64": "long"}.get(str(column), "string")

    fields = {field.name: kind(field.type) for field in table.schema}
    return record("LineItem", **fields), table.to_pylist()


def as_avro(schema: Record, rows: Iterable[Record]) -> Iterator[bytes]:
    yield from (b"AVRO", json.dumps(schema).encode())
    parsed = fastavro.parse_schema(schema)
    for row in rows:
        out = io.BytesIO()
        fastavro.schemaless_writer(out, parsed, row)
        yield out.getvalue()


def millis(time: datetime) -> int:
    return int(time.timestamp() * 1000)


def as_json(schema: Record, rows: Iterable[Record]) -> Iterator[bytes]:
    yield from (b"JSON", json.dumps(schema).encode())
    yield from (json.dumps(row, separators=(",", ":"), default=millis).encode() for row in rows)


def flights_as_protobuf(rows: list[Record]) -> Iterator[bytes]:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="flight.proto", syntax="proto2")
    message = file.message_type.add(name="Flight")
    for number, name in enumerate(rows[0], 1):
        kind = field.TYPE_STRING if name in flights.TEXT_FIELDS else field.TYPE_SINT64
        message.field.add(name=name, number=number, type=kind, label=field.LABEL_OPTIONAL)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    flight = message_factory.GetMessageClass(pool.FindMessageTypeByName("Flight"))
    files = base64.b64encode(descriptor_pb2.FileDescriptorSet(file=[file]).SerializeToString())
    definition = {"fileDescriptorSet": files.decode(), "rootMessageTypeName": "Flight"}
    yield from (b"PROTOBUF_NATIVE", json.dumps(definition).encode())
    for row in rows:
        time = {flights.TIME_FIELD: millis(row[flights.TIME_FIELD])}
        yield flight(**row | time).SerializeToString()


def write_all() -> None:
    """Does nothing if an earlier run has."""
    if (FOLDER / "bytes").exists():
        return
    FOLDER.mkdir(parents=True, exist_ok=True)
    all_flights = flights.load()
    all_events = list(events(50_000))
    chance = random.Random(1)
    flight = flights.avro_schema(all_flights)
    sets: dict[str, Iterable[bytes]] = {
        "flights-avro": as_avro(flight, all_flights),
        "flights-json": as_json(flight, all_flights),
        "flights-protobuf": flights_as_protobuf(all_flights),
        "lineitem-avro": as_avro(*lineitem()),
        "events-avro": as_avro(EVENT, all_events),
        "events-json": as_json(EVENT, all_events),
        "bytes": [b"BYTES", b"", *(chance.randbytes(1024) for _ in range(100_000))],
    }
    for name, parts in sets.items():
        write_set(FOLDER / name, parts)


def write_set(file: Path, parts: Iterable[bytes]) -> None:
    file.write_bytes(b"".join(len(part).to_bytes(LENGTH_BYTES) + part for part in parts))


def payload_sizes(name: str) -> list[int]:
    """A set's first two parts are its schema's type and definition, and the rest are payloads."""
    sizes = []
    with (FOLDER / name).open("rb") as file:
        while length := file.read(LENGTH_BYTES):
            sizes.append(int.from_bytes(length))
            file.seek(sizes[-1], os.SEEK_CUR)
    return sizes[2:]
