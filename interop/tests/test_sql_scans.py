"""A scan leaves out what its query does not use, and the answer is as if it had read all."""

import re

import deltalake
import duckdb
import pytest

from interop.harness.messages import encoded, send_all
from interop.harness.server import wait_for
from interop.tests.support import avro_bytes, batching_producer, record

ROWS = 600


def definition(**later):
    place = record("Place", city="string", floor="long", **later)
    marks = {"type": "map", "values": record("Mark", x="long", **later)}
    who = record("Who", id="long", notes="string", place=["null", place], marks=marks, **later)
    return record(n="long", who=["null", who], other=["null", "Who"])


def person(n):
    place = None if n % 5 == 0 else {"city": f"c{n % 3}", "floor": n % 4, "added": n}
    notes = f"{hash((n, 1)):x}{hash((n, 2)):x}" * 3
    mark = {"x": n, "added": n}
    who = {"id": n % 11, "notes": notes, "place": place, "marks": {"m": mark}, "added": n}
    return None if n % 7 == 0 else who


def send(server, topic, schema, numbers):
    producer = batching_producer(server.shared_client(), topic, 100, schema=encoded(schema))
    values = ({"n": n, "who": person(n), "other": person(n + 1)} for n in numbers)
    send_all(producer, [avro_bytes(schema, value) for value in values])
    producer.close()


@pytest.fixture(scope="module")
def engine(server):
    """The first file's structs lack a member. In `mixed`, the last rows are only warm."""
    for topic in ("cold", "mixed"):
        send(server, topic, definition(), range(ROWS // 3))
        server.wait_until_offloaded(topic)
        send(server, topic, definition(added=["null", "long"]), range(ROWS // 3, ROWS - 100))
        server.wait_until_offloaded(topic)
        if topic == "mixed":
            server.command("topics", "pause-offload", topic)
        send(server, topic, definition(added=["null", "long"]), range(ROWS - 100, ROWS))
    server.wait_until_offloaded("cold")
    table = deltalake.DeltaTable(server.table_path("cold"))
    engine = duckdb.connect()
    engine.register("t", table.to_pyarrow_dataset().to_table())
    return engine


QUERIES = [
    "SELECT n, t.who.id AS id FROM {} t",
    "SELECT n, t.who.place.city AS city, t.who.place.floor AS floor FROM {} t",
    "SELECT n, t.who.added AS added, t.other.place.added AS deeper FROM {} t",
    "SELECT n, t.who.place AS place FROM {} t WHERE t.who.id = 3",
    "SELECT n, who FROM {} t WHERE t.who.id = 3",
    "SELECT n, t.who.marks AS marks, t.other.added AS added FROM {} t WHERE t.who.id = 3",
    "SELECT n FROM {} t WHERE t.who.place.city = 'c1' AND n > 100",
    "SELECT n, __key, __kind, __entry_id > -1 AS is_set FROM {} t WHERE t.who.added = 400",
    "SELECT n, who, other, __kind, __key, __error FROM {} t WHERE t.who.id = 3",
    "SELECT n, t.who.id AS id FROM {} t WHERE who IS NOT NULL AND t.who.place IS NULL",
    "SELECT n, s.renamed.notes AS notes FROM (SELECT n, who AS renamed FROM {0} t "
    "WHERE t.who.id = 3) s",
    "SELECT n, s.a.notes AS notes FROM (SELECT n, who FROM {0} t WHERE t.who.id = 3) s (n, a)",
    "SELECT n, u.who.notes AS notes FROM (SELECT n, who FROM {0} t WHERE t.who.id = 3 "
    "UNION ALL SELECT -n, other FROM {0} t WHERE t.other.id = 4) u",
    "SELECT count(*) AS n FROM (SELECT DISTINCT who FROM {} t WHERE t.who.id < 5) s",
    "SELECT count(*) AS n, max(s.who.id) AS id FROM (SELECT who FROM {} t GROUP BY who) s",
    "SELECT a.n, b.who.notes AS notes FROM {0} a JOIN {0} b ON a.who.id = b.n",
    "SELECT n FROM {0} t WHERE t.who.id = (SELECT max(s.who.place.floor) FROM {0} s)",
    "SELECT n, rank() OVER (PARTITION BY t.who.place.city ORDER BY t.who.id) AS place FROM {} t",
]


def without_nulls(value):
    if not isinstance(value, dict):
        return value
    return {name: without_nulls(each) for name, each in value.items() if each is not None}


@pytest.mark.parametrize("topic", ["cold", "mixed"])
def test_an_answer_is_duckdbs(server, engine, topic):
    for query in QUERIES:
        expected = engine.sql(f"{query.format('t')} ORDER BY 1").to_arrow_table()
        expected = expected.to_pylist(maps_as_pydicts="strict")
        found = server.sql(f"{query.format(topic)} ORDER BY 1")
        assert expected and [*map(without_nulls, found)] == [*map(without_nulls, expected)], query


def scan_metric(server, query, name):
    [row] = server.sql(f"EXPLAIN ANALYZE {query}")
    number, unit = re.search(rf"{name}=([\d.]+) ?(K?)", row["plan"]).groups()
    return float(number) * (1000 if unit else 1)


@pytest.mark.parametrize("topic", ["cold", "mixed"])
def test_a_member_that_is_not_used_is_not_read(server, engine, topic):
    def bytes_for(value):
        return scan_metric(server, f"SELECT max({value}) FROM {topic} t", "bytes_scanned")

    assert bytes_for("t.who.id") * 5 < bytes_for("t.who.notes")


def test_a_filter_runs_within_a_scan_only_if_that_spares_other_columns(server, engine):
    def pruned_rows(columns):
        query = f"SELECT {columns} FROM cold WHERE n % 2 = 0"
        return scan_metric(server, query, "pushdown_rows_pruned")

    assert (pruned_rows("*"), pruned_rows("sum(n)")) == (ROWS / 2, 0)


@pytest.mark.parametrize("topic", ["cold", "mixed"])
@pytest.mark.parametrize("columns", ["n", "*"])
def test_a_plain_condition_guards_a_division(server, engine, topic, columns):
    for condition, passes in [
        ("n <> 0 AND 1000 / n > 100", range(1, 10)),
        ("1000 / n > 100 AND n > 0 AND n > -1", range(1, 10)),
        ("t.who.id > 0 AND n < 11 AND 10 / t.who.id = 2", [4, 5]),
    ]:
        rows = server.sql(f"SELECT {columns} FROM {topic} t WHERE {condition} ORDER BY n")
        assert [row["n"] for row in rows] == list(passes), condition


def test_a_request_to_forget_covers_only_what_its_condition_on_a_struct_holds_for(server, engine):
    condition = "who.id = 3 AND who IS NOT NULL"
    [(count,)] = engine.sql(f"SELECT count(*) FROM t WHERE {condition}").fetchall()
    told = server.command("topics", "forget", "cold", "--where", condition, "--dry-run")
    assert 0 < count < ROWS and re.search(rf"\b{count} messages", told), told


def test_a_member_is_read_from_a_table_with_deletion_vectors(server, client, topic):
    server.command("topics", "create", topic)
    policy = ("--current-table", "vectors", "--current-interval", "1s")
    server.command("topics", "set-lake-policy", topic, *policy)
    producer = client.create_producer(topic, schema=encoded(definition()))
    log = server.table_path(f"{topic}~current") / "_delta_log"

    def has_logged(text):
        return any(text in commit.read_text() for commit in log.glob("*.json"))

    def send_keyed(key, n):
        value = {"n": n, "who": person(n), "other": None}
        producer.send(avro_bytes(definition(), value), partition_key=str(key))

    for key in range(50):
        send_keyed(key, key)
    wait_for(lambda: has_logged('"add"'), "the current table")
    send_keyed(0, 102)
    wait_for(lambda: has_logged('"deletionVector":{'), "a deletion vector")
    for columns in ("n", "*"):
        query = f'SELECT {columns} FROM "{topic}_current" t WHERE t.who.id = 3 ORDER BY n'
        assert [row["n"] for row in server.sql(query)] == [3, 25, 36, 47, 102]
