"""Spark, Trino, Polars and ClickHouse read tables through the built-in catalogs, with a token.

There is one lake in a folder and one on MinIO. Each begins as a copy of a released version's.
"""

import base64
import functools
import json
import shutil
import struct
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import groupby, pairwise
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.fs
import pytest

from interop.harness import flights, wire
from interop.harness.iceberg_engines import (
    Access,
    ClickHouseReader,
    PolarsReader,
    SparkReader,
    TrinoReader,
    has_files_of,
    pyiceberg_catalog,
)
from interop.harness.messages import read_all
from interop.harness.server import Server, wait_for
from interop.harness.sql_worker import SqlWorker
from interop.harness.stores import Minio
from interop.harness.trino import Trino
from interop.tests import credentials, encodings
from interop.tests.spark_session import use_minio
from interop.tests.support import avro_bytes, record, send_avro, server_on

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

RELEASED_LAKE = Path(__file__).parents[2] / "testdata/golden/server-v1/lake"
RELEASED_TOPICS = ["java_avro", "java_protobuf_native", "go_avro"]
ORIGINS = ["EWR", "JFK", "LGA"]
TIME = pa.timestamp("us", "UTC")


def january(day, hour=0):
    return datetime(2013, 1, day, hour, tzinfo=UTC)


# A commit ends before each of these. So the third of January is in a file of its own, in one that
# it shares with the day before, and in one that it shares with the day after.
COMMITS = [january(2), january(3, 12), january(3, 18), january(4, 12), january(5), january(8)]

MICROS = {"type": "long", "logicalType": "timestamp-micros"}
PEOPLE = {"n": "long", "who.name": "string", "__deleted": "boolean"}
CONTAINERS = {
    "tags": {"type": "map", "values": "long"},
    "visits": {"type": "array", "items": record("Visit", at=MICROS, pages="int")},
}
PEOPLE_V0 = record(**PEOPLE, who=record("Who", name="string"), **CONTAINERS)
PEOPLE_V1 = record(
    **PEOPLE,
    who=record("Who", name="string", city=["null", "string"]),
    **CONTAINERS,
    added=["null", "long"],
)
FIRST_OF_V1 = 10
DELETED_PEOPLE = (0, 4, 5, 12)
LIVE_PEOPLE = [n for n in range(30) if n not in DELETED_PEOPLE]


def person(n):
    is_later = n >= FIRST_OF_V1
    return {
        "n": n,
        "who.name": f"dotted {n}",
        "__deleted": n % 3 == 0,
        "who": {"name": f"nested {n}", "city": f"city {n}" if is_later else None},
        "tags": {"a": n, "z": -1},
        "visits": [{"at": january(1) + timedelta(microseconds=n), "pages": n}] * (n % 3),
        "added": n * 2**40 if is_later else None,
    }


@pytest.fixture(scope="module")
def week():
    """The first week's flights."""
    chosen = [flight for flight in flights.load() if flight["time_hour"] < COMMITS[-1]]
    return sorted(chosen, key=lambda flight: flight["time_hour"])


def send_flights(server, definition, origin, some):
    """Each hour is a batch that was published at that hour, which no stock client can claim."""
    schema = wire.encode((1, ""), (3, json.dumps(definition)), (4, 4))
    topic = f"persistent://public/default/flights-partition-{ORIGINS.index(origin)}"
    with wire.Connection(server) as connection:
        kind, producer, _ = connection.open_producer(topic, (7, schema))
        assert kind == wire.PRODUCER_SUCCESS
        for hour, batch in groupby(some, lambda flight: flight["time_hour"]):
            messages = []
            for flight in batch:
                payload = avro_bytes(definition, flight)
                header = wire.encode((3, len(payload)))
                messages.append(struct.pack(">I", len(header)) + header + payload)
            metadata = (3, int(hour.timestamp()) * 1000), (11, len(messages)), (16, producer[4])
            assert connection.send(wire.entry(b"".join(messages), *metadata))[0] == wire.RECEIPT


class Lake:
    def __init__(self, name, server):
        self.server = server
        self.access = Access(
            name, server.admin_url, credentials.token("reader", 86_400), server.environment
        )
        self.catalog = pyiceberg_catalog(self.access)

    def url(self, topic):
        return f"{self.server.lake_url}/public/default/{topic}"

    def delta(self, topic):
        return deltalake.DeltaTable(self.url(topic), storage_options=self.access.s3)

    def published(self, topic):
        """The Iceberg table, once it has caught up with the Delta table."""

        def caught_up():
            table = self.catalog.load_table(("default", topic))
            return has_files_of(table, self.delta(topic)) and table

        return wait_for(caught_up, f"the Iceberg metadata of {topic}")

    def add_flights(self, week):
        definition = flights.avro_schema(week)
        self.server.admin("PUT", "persistent/public/default/flights/partitions", len(ORIGINS))
        for start, end in pairwise([january(1), *COMMITS]):
            for origin in ORIGINS:
                some = [f for f in week if f["origin"] == origin and start <= f["time_hour"] < end]
                send_flights(self.server, definition, origin, some)
            for partition in range(len(ORIGINS)):
                self.server.wait_until_offloaded(f"flights-partition-{partition}")
            self.published("flights")

    def add_people(self, spark):
        def send(definition, numbers):
            send_avro(self.server.shared_client(), "people", definition, *map(person, numbers))
            self.server.wait_until_offloaded("people")
            return self.published("people")

        send(PEOPLE_V0, range(FIRST_OF_V1))
        send(PEOPLE_V1, range(FIRST_OF_V1, 20))
        table = f"delta.`{self.url('people').replace('s3://', 's3a://')}`"
        spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES (delta.enableDeletionVectors = true)")
        spark.sql(f"DELETE FROM {table} WHERE n IN {DELETED_PEOPLE}")
        published = send(PEOPLE_V1, range(20, 30))
        assert any(task.delete_files for task in published.scan().plan_files())

    def continue_released_topic(self, topic):
        """Its table then has files with field ids, and files without."""
        client = self.server.shared_client()
        schema = self.server.admin("GET", f"schemas/public/default/{topic}/schema")
        send_avro(client, topic, json.loads(schema["data"]), read_all(client, topic)[0].data)
        self.server.wait_until_offloaded(topic)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("store") / "minio") as store:
        yield store


def filled_lake(name, server, spark, week):
    """Fills a copy of the released lake, and then serves it only to those with a token."""
    server.start("--restore")
    try:
        lake = Lake(name, server)
        lake.add_flights(week)
        lake.add_people(spark)
        encodings.offload_as_one_file(server, "encodings", server.data_dir.parent)
        lake.published("encodings")
        lake.continue_released_topic(RELEASED_TOPICS[-1])
        for topic in RELEASED_TOPICS:
            lake.published(topic)

        server.admin("POST", "namespaces/public/default/permissions/reader", ["consume"])
        server.close_clients()
        server.stop()
        key = server.data_dir.with_name("secret.key")
        key.write_bytes(credentials.KEY)
        server.start(f"--token-secret-key={key}", "--superuser-role=root")
        yield lake
    finally:
        server.close_clients()
        server.kill()
    assert "panicked" not in server.log()
    assert "made anew" not in server.log()


@pytest.fixture(scope="module")
def folder_lake(tmp_path_factory, spark, week):
    server = Server(tmp_path_factory.mktemp("folder"), "--commit-interval", "300ms")
    shutil.copytree(RELEASED_LAKE, server.lake)
    yield from filled_lake("folder", server, spark, week)


@pytest.fixture(scope="module")
def minio_lake(tmp_path_factory, store, spark, week):
    use_minio(spark, store)
    prefix = store.url.removeprefix("s3://")
    pyarrow.fs.copy_files(str(RELEASED_LAKE), prefix, destination_filesystem=store._client())
    yield from filled_lake("minio", server_on(store, tmp_path_factory.mktemp("minio")), spark, week)


@pytest.fixture(scope="module", params=["polars", "clickhouse", "unity", "spark", "trino"])
def engine(request, tmp_path_factory, store):
    """Returns the engine's reader of a lake. Only one engine runs at a time."""
    folder = tmp_path_factory.mktemp(request.param)
    # Whatever a setting leaves out, no request is meant for another host.
    variables = {name: store.environment[name] for name in ("AWS_ENDPOINT_URL", "AWS_REGION")}
    if request.param == "polars":
        yield functools.cache(lambda lake: PolarsReader(lake.access))
    elif request.param == "trino":
        with Trino(folder, store) as trino:
            yield functools.cache(lambda lake: TrinoReader(trino, lake.access))
    elif request.param == "spark":
        with SqlWorker("spark", folder, variables) as spark:
            yield functools.cache(lambda lake: SparkReader(spark, lake.access))
    else:
        # ClickHouse reads only those local files that are below its working folder.
        with SqlWorker("clickhouse", tmp_path_factory.getbasetemp(), variables) as worker:
            through_unity = request.param == "unity"
            yield functools.cache(lambda lake: ClickHouseReader(worker, lake.access, through_unity))


@pytest.fixture(params=["folder", "minio"])
def lake(request):
    return request.getfixturevalue(f"{request.param}_lake")


@pytest.fixture
def reader(engine, lake):
    return engine(lake)


def plain(value, kind):
    """A value of an Arrow type in one form, whichever engine's client it comes from."""
    if value is None:
        return None
    if pa.types.is_struct(kind):
        members = value.values() if isinstance(value, dict) else value
        return tuple(plain(each, field.type) for each, field in zip(members, kind, strict=True))
    if pa.types.is_map(kind):
        pairs = value.items() if isinstance(value, dict) else value
        return {plain(key, kind.key_type): plain(each, kind.item_type) for key, each in pairs}
    if pa.types.is_list(kind):
        return [plain(each, kind.value_type) for each in value]
    if pa.types.is_timestamp(kind):
        if isinstance(value, str):
            value = datetime.fromisoformat(value.removesuffix(" UTC"))
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
    if pa.types.is_string(kind):
        return value.decode() if isinstance(value, bytes) else value
    if isinstance(value, str):
        parsers = {"binary": base64.b64decode, "date32": date.fromisoformat, "decima": Decimal}
        return parsers[str(kind)[:6]](value)
    return value


def without_null_containers(value, kind):
    """ClickHouse reads a null list or map as empty, and a null struct as one of nulls."""
    if pa.types.is_struct(kind):
        members = value or [None] * kind.num_fields
        return tuple(map(without_null_containers, members, [field.type for field in kind]))
    if value is None and pa.types.is_nested(kind):
        return {} if pa.types.is_map(kind) else []
    return value


def plain_rows(rows, kinds):
    return [tuple(plain(*cell) for cell in zip(row, kinds, strict=True)) for row in rows]


def cells(reader, topic, columns, rest):
    """Selects columns, which are given with their types."""
    names = ", ".join(map(reader.column, columns))
    return plain_rows(reader.select(f"SELECT {names} FROM {{}} {rest}", topic), columns.values())


def columns_of(lake, topic):
    return {field.name: field.type for field in pa.schema(lake.delta(topic).schema().to_arrow())}


def test_the_topics_are_listed(reader):
    assert {"flights", "people", *RELEASED_TOPICS} <= set(reader.tables())


def test_every_cell_of_the_flights(reader, lake, week):
    kinds = columns_of(lake, "flights")
    columns = {name: kinds[name] for name in [*week[0], "__publish_time", "__partition"]}
    expected = [(*f.values(), f["time_hour"], ORIGINS.index(f["origin"])) for f in week]
    assert Counter(cells(reader, "flights", columns, "")) == Counter(expected)


def test_every_cell_in_every_encoding(reader):
    columns = dict(zip(encodings.SCHEMA.names, encodings.SCHEMA.types, strict=True))
    expected = [tuple(row.values()) for row in encodings.rows()]
    assert cells(reader, "encodings", columns, "ORDER BY rising") == expected


def test_aggregates_of_the_flights(reader, week):
    """Some engines answer these from the manifests alone."""
    delays = [flight["dep_delay"] for flight in week if flight["dep_delay"] is not None]
    first, last = week[0]["time_hour"], week[-1]["time_hour"]
    for aggregate, kind, expected in [
        ("count(*)", pa.int64(), len(week)),
        ("count(dep_delay)", pa.int64(), len(delays)),
        ("sum(dep_delay)", pa.int64(), sum(delays)),
        ("min(dep_delay)", pa.int64(), min(delays)),
        ("max(dep_delay)", pa.int64(), max(delays)),
        ("max(tailnum)", pa.string(), max(flight["tailnum"] or "" for flight in week)),
        ("min(time_hour)", TIME, first),
        ("max(time_hour)", TIME, last),
        ("min(__publish_time)", TIME, first),
        ("max(__publish_time)", TIME, last),
        ("max(__partition)", pa.int64(), len(ORIGINS) - 1),
    ]:
        [(found,)] = reader.select(f"SELECT {aggregate} FROM {{}}", "flights")
        assert plain(found, kind) == expected, aggregate


def test_filters_on_the_flights(reader, week):
    def published_on(day):
        start, end = reader.time(january(day)), reader.time(january(day + 1))
        return f"__publish_time >= {start} AND __publish_time < {end}"

    last = week[-1]["time_hour"]
    worst = max(flight["dep_delay"] or 0 for flight in week)
    for condition, matches in {
        published_on(1): lambda f: f["time_hour"].day == 1,
        published_on(3): lambda f: f["time_hour"].day == 3,
        published_on(6): lambda f: f["time_hour"].day == 6,
        f"__publish_time >= {reader.time(last)}": lambda f: f["time_hour"] == last,
        f"time_hour = {reader.time(january(3, 17))}": lambda f: f["time_hour"] == january(3, 17),
        "__partition = 1": lambda f: f["origin"] == ORIGINS[1],
        "origin = 'LGA' AND dest < 'C'": lambda f: f["origin"] == "LGA" and f["dest"] < "C",
        f"dep_delay >= {worst}": lambda f: f["dep_delay"] == worst,
        "dep_time IS NULL": lambda f: f["dep_time"] is None,
        "tailnum IS NOT NULL": lambda f: f["tailnum"] is not None,
    }.items():
        distances = [flight["distance"] for flight in week if matches(flight)]
        query = f"SELECT count(*) AS n, sum(distance) AS miles FROM {{}} WHERE {condition}"
        assert reader.select(query, "flights") == [(len(distances), sum(distances))], condition


def test_nested_renamed_and_added_columns_without_deleted_rows(reader, lake):
    kinds = columns_of(lake, "people")
    fields = {"n": "n", "tags": "tags", "visits": "visits", "added": "added", "who": "who"}
    if reader.reads_delta:
        # In a Delta table, ClickHouse cannot tell the column `who.name` from the member.
        fields["_deleted"] = "__deleted"
    else:
        fields |= {"_deleted_": "__deleted", "who_name": "who.name"}
        kinds |= {"_deleted_": kinds["_deleted"], "who_name": kinds["who.name"]}
    columns = {name: kinds[name] for name in fields}
    rows = [[person(n)[field] for field in fields.values()] for n in LIVE_PEOPLE]
    assert cells(reader, "people", columns, "ORDER BY n") == plain_rows(rows, columns.values())


def test_filters_and_counts_leave_out_deleted_rows(reader):
    assert reader.select("SELECT count(*) FROM {}", "people") == [(len(LIVE_PEOPLE),)]
    assert reader.select("SELECT min(n) FROM {}", "people") == [(LIVE_PEOPLE[0],)]
    filters = {
        "n < 6": lambda n: n < 6,
        "added IS NULL": lambda n: n < FIRST_OF_V1,
        "added > 0": lambda n: n >= FIRST_OF_V1,
    }
    if reader.reads_delta:
        # ClickHouse fails at a filter on a struct's member in a Delta table.
        filters["_deleted = true"] = lambda n: n % 3 == 0
    else:
        filters |= {
            "who.city IS NULL": lambda n: n < FIRST_OF_V1,
            "who.name = 'nested 13'": lambda n: n == 13,
            "who_name = 'dotted 7'": lambda n: n == 7,
            "_deleted_ = true": lambda n: n % 3 == 0,
        }
    for condition, matches in filters.items():
        found = reader.select(f"SELECT n FROM {{}} WHERE {condition} ORDER BY n", "people")
        assert found == [(n,) for n in LIVE_PEOPLE if matches(n)], condition


@pytest.mark.parametrize("topic", RELEASED_TOPICS)
def test_a_table_of_the_last_release(reader, lake, topic):
    order = ["__ledger_id", "__entry_id", "__index_in_batch"]
    columns = columns_of(lake, topic)
    table = lake.delta(topic).to_pyarrow_dataset().to_table()
    rows = table.sort_by([(name, "ascending") for name in order]).to_pylist()
    expected = plain_rows([row.values() for row in rows], columns.values())
    if not reader.has_null_containers:
        expected = [tuple(map(without_null_containers, row, columns.values())) for row in expected]
    assert len(expected) >= 3
    assert cells(reader, topic, columns, f"ORDER BY {', '.join(order)}") == expected
    [(latest,)] = reader.select("SELECT max(__publish_time) FROM {}", topic)
    assert plain(latest, TIME) == max(row["__publish_time"] for row in rows)
