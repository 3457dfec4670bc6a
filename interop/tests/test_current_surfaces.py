"""Where a current table is seen, and that `latest()` and key compaction agree with it."""

import json
import struct

import polars
import pulsar
import pytest
from playwright.sync_api import expect
from pyiceberg.exceptions import NoSuchTableError

from interop.harness import wire
from interop.harness.iceberg import catalog_of
from interop.harness.messages import drain, encoded, send_all
from interop.harness.read_only import ReadOnly
from interop.harness.server import full_name, request_json, run, wait_for
from interop.tests.browser import console_of, open_topic
from interop.tests.credentials import KEY, token
from interop.tests.scraping import metrics
from interop.tests.support import avro_bytes, batching_producer, record

UNITY = "/api/2.1/unity-catalog"
STOCK = record(id="long", count="long")
# The first 1,000 ids are sent. Every tenth is then changed, and every hundredth after 5 deleted.
LEFT = {id: -id if id % 10 == 0 else id for id in range(1000) if id % 100 != 5}
# These are the numbers of fields in a message's metadata.
KEY_FIELD, SCHEMA_VERSION, NULL_VALUE = 6, 16, 25


def switch_on(server, topic, mode="vectors"):
    policy = ["--current-table", mode, "--current-interval", "200ms"]
    server.command("topics", "set-lake-policy", topic, *policy)


def wait_until_applied(server, topic, messages):
    def current():
        topics = server.request("GET", "/lakebed/v1/overview")[1]["topics"]
        stats = topics[f"persistent://{full_name(topic)}"]["table"]["current"] or {}
        is_done = stats.get("appliedMessages") == messages and not stats["behindRows"]
        return stats if is_done else None

    return wait_for(current, "the current table")


def keys(server, table):
    return sorted(row["__key"] for row in server.sql(f"SELECT __key FROM {table}"))


def compacted(server, client, partition):
    server.command("topics", "compact", partition)
    server.command("topics", "compaction-status", partition, "--wait-complete")
    reader = client.create_reader(partition, pulsar.MessageId.earliest, is_read_compacted=True)
    return {message.key: message.data for message in drain(reader)}


def send_raw(server, partition, messages, *metadata):
    """Sends each key, payload and publish time. A payload of None is a null value."""
    with wire.Connection(server) as connection:
        connection.open_producer(f"persistent://{full_name(partition)}")
        for number, (key, payload, millis) in enumerate(messages):
            fields = [(KEY_FIELD, key), *metadata, *[(NULL_VALUE, 1)] * (payload is None)]
            entry = wire.entry(payload or b"", *fields, sequence_id=number, publish_millis=millis)
            connection.send(entry, number)


@pytest.fixture(scope="module")
def stock(server):
    """A current table with deletion vectors. Gives the version that had none yet."""
    server.command("topics", "create", "stock")
    switch_on(server, "stock")
    producer = batching_producer(server.client(), "stock", 1000, schema=encoded(STOCK))

    def send(rows):
        for id, count in rows:
            payload = b"" if count is None else avro_bytes(STOCK, {"id": id, "count": count})
            producer.send_async(payload, None, partition_key=str(id))
        producer.flush()

    send((id, id) for id in range(1000))
    first = wait_until_applied(server, "stock", 1000)["version"]
    producer.send_async(b"\x80", None, partition_key="broken")
    send_all(producer, [avro_bytes(STOCK, {"id": -1, "count": 0})] * 2)
    send((id, LEFT.get(id)) for id in range(1000) if id % 10 == 0 or id not in LEFT)
    wait_until_applied(server, "stock", 1113)
    log = (server.table_path("stock~current") / "_delta_log").glob("*.json")
    assert any('"deletionVector":{' in commit.read_text() for commit in log)
    return first


def test_sql_honours_the_vectors(server, stock):
    def ask(query, *flags):
        return [tuple(row.values()) for row in server.sql(query, *flags)]

    assert ask("SELECT id, count FROM stock_current ORDER BY id") == sorted(LEFT.items())
    assert ask("SELECT count(*) FROM stock_current") == [(990,)]
    assert ask("SELECT max(count) FROM stock_current WHERE id < 991") == [(989,)]
    near = "SELECT count FROM stock_current WHERE id BETWEEN 704 AND 711 ORDER BY id"
    assert ask(near) == [(704,), (706,), (707,), (708,), (709,), (-710,), (711,)]
    assert ask("SELECT count(*) FROM stock_current WHERE __key = '905'") == [(0,)]
    assert len(ask("SELECT id FROM stock_current LIMIT 950")) == 950
    assert ask("SELECT * FROM records('stock_current') WHERE id = 20") == [(20, -20)]
    assert ask("SELECT count(*) FROM latest('stock_current')") == [(990,)]
    past = ask("SELECT count(*), sum(count) FROM stock_current", "--as-of", str(stock))
    assert past == [(1000, sum(range(1000)))]
    assert server.history("stock_current")[0]["version"] > stock

    assert ("public", "default", "stock_current") in ask("SHOW TABLES")
    columns = [row[0] for row in ask("DESCRIBE stock_current")]
    assert columns[:3] == ["id", "count", "__partition"] and "__kind" not in columns


def test_the_lake_alone_has_it_and_the_topics_rights_hold(server, stock, tmp_path):
    count = "SELECT count(*) AS n FROM stock_current"
    done = run("sql", count, "--format", "csv", "--lake", server.lake)
    assert done.stdout.split() == ["n", "990"], done.stderr

    (tmp_path / "key").write_bytes(KEY)
    server.command("namespaces", "create", "public/other")
    for namespace, role in [("public/default", "reader"), ("public/other", "stranger")]:
        server.command("namespaces", "grant-permission", namespace, "-r", role, "-a", "consume")
    with ReadOnly(tmp_path, str(server.lake), f"--token-secret-key={tmp_path / 'key'}") as other:

        def status(role, path):
            headers = {"Authorization": f"Bearer {token(role)}"}
            return request_json("GET", other.admin_url + path, None, headers)[0]

        unity = f"{UNITY}/tables/public.default.stock_current"
        wait_for(lambda: status("reader", unity) == 200, "the reader's right")
        wait_for(lambda: status("stranger", f"{UNITY}/schemas/public.other") == 200, "the other's")
        assert other.sql(count, "--token", token("reader")) == [{"n": 990}]
        assert other.sql("SHOW TABLES", "--token", token("stranger")) == []
        with pytest.raises(RuntimeError, match="the right to consume in public/default"):
            other.sql(count, "--token", token("stranger"))
        iceberg = "/iceberg/v1/public/namespaces/default/tables/stock_current"
        assert [status("stranger", path) for path in (unity, iceberg)] == [404, 403]


def test_both_catalogs_list_and_load_it(server, stock):
    catalog = catalog_of(server)
    assert ("default", "stock_current") in catalog.list_tables("default")

    def rows():
        table = catalog.load_table("default.stock_current").scan().to_arrow()
        return sorted(zip(table["id"].to_pylist(), table["count"].to_pylist(), strict=True))

    wait_for(lambda: catalog.table_exists("default.stock_current"), "the Iceberg table")
    wait_for(lambda: rows() == sorted(LEFT.items()), "the Iceberg table's rows")

    listed = server.request("GET", f"{UNITY}/tables?catalog_name=public&schema_name=default")[1]
    [table] = [each for each in listed["tables"] if each["name"] == "stock_current"]
    assert table["storage_location"].endswith("/stock~current")
    unity = polars.Catalog(server.admin_url, require_https=False)
    found = unity.scan_table("public", "default", "stock_current").select("id", "count")
    assert sorted(found.collect().rows()) == sorted(LEFT.items())


def test_ddl_registers_it_without_a_view(server, stock):
    location = server.table_path("stock~current")
    expected = f"CREATE TABLE `stock_current` USING DELTA LOCATION '{location}';\n"
    for arguments in (["stock", "--current"], ["stock_current"]):
        ddl = ["topics", "ddl", *arguments, "--for", "spark"]
        assert server.command(*ddl) == run(*ddl, "--lake", server.lake).stdout == expected


def test_metrics_and_the_console_show_it(server, stock):
    found = metrics(server)
    names = ["rows", "behind_rows", "keyless_messages_total", "undecoded_messages_total"]
    assert [found[f"current_{name} stock"] for name in names] == [990, 0, 2, 1]
    assert found["current_bytes stock"] > 0 and found["current_lag_seconds stock"] == 0
    catalog = catalog_of(server)

    def iceberg_lag():
        catalog.table_exists("default.stock")
        return metrics(server).get("iceberg_lag_versions stock")

    wait_for(lambda: iceberg_lag() == 0, "the Iceberg table")
    assert "990 rows" in server.command("topics", "offload-status", "stock")

    with console_of(server) as page:
        open_topic(page, "stock")
        expect(page.locator("#policies")).to_contain_text("Current tablevectors, every 0.2 s")
        expect(page.locator("#current")).to_contain_text("Rows990, in")
        expect(page.locator("#current")).to_contain_text("without a key2Undecoded messages1")
        page.get_by_label("Which table").select_option(label="The current table")
        ddl = server.command("topics", "ddl", "stock_current", "--for", "spark")
        expect(page.locator("#recipe")).to_have_text(ddl)
        page.get_by_label("Query it from").select_option(label="Iceberg REST")
        expect(page.locator("#recipe")).to_contain_text("Table: stock_current")


def test_a_topic_of_that_name_wins(server, client):
    client.create_producer("taken").send(b"derived", partition_key="a")
    with pytest.raises(RuntimeError, match="taken has no current table"):
        server.sql("SELECT * FROM taken_current")
    with pytest.raises(RuntimeError, match="taken has no current table"):
        server.command("topics", "ddl", "taken", "--current", "--for", "spark")
    with pytest.raises(NoSuchTableError, match="taken has no current table"):
        catalog_of(server).load_table("default.taken_current")
    switch_on(server, "taken", "rewrite")
    wait_until_applied(server, "taken", 1)
    assert keys(server, "taken_current") == ["a"]

    client.create_producer("taken_current").send(b"real", partition_key="b")
    assert keys(server, "taken_current") == ["b"]
    server.wait_until_offloaded("taken_current")
    assert [row["table_name"] for row in server.sql("SHOW TABLES")].count("taken_current") == 1
    table = server.request("GET", f"{UNITY}/tables/public.default.taken_current")[1]
    assert table["storage_location"].endswith("/taken_current")
    assert "/taken_current'" in server.command("topics", "ddl", "taken_current", "--for", "spark")
    ddl = server.command("topics", "ddl", "taken", "--current", "--for", "spark")
    assert "/taken~current'" in ddl


def test_compaction_latest_and_the_table_agree_on_keys_that_move(server, client):
    server.command("topics", "create-partitioned-topic", "moving", "--partitions", "2")
    switch_on(server, "moving")
    partitions = [
        [
            ("clock", b"early", 900), ("clock", b"last of 0", 100),
            ("tie", b"0", 500), ("back", b"first", 100), ("back", b"again", 300),
            ("gone", b"0", 100), ("reborn", b"0", 100), ("reborn", None, 200),
            ("null", b"0", 100), ("null", None, 100), ("empty", b"0", 100), ("empty", b"", 50),
        ],
        [
            ("clock", b"1", 500), ("tie", b"1", 500), ("back", b"away", 200),
            ("gone", b"", 200), ("reborn", b"1", 300),
        ],
    ]  # fmt: skip
    for index, messages in enumerate(partitions):
        send_raw(server, f"moving-partition-{index}", messages)
    expected = {"clock": b"last of 0", "tie": b"1", "back": b"again", "reborn": b"1"}

    def values(column, table):
        rows = server.sql(f"SELECT __key, __partition, {column} AS data FROM {table}")
        return {row["__key"]: (row["__partition"], bytes.fromhex(row["data"])) for row in rows}

    latest = values("__raw", "latest('moving')")
    assert {key: data for key, (_, data) in latest.items()} == expected
    wait_until_applied(server, "moving", sum(map(len, partitions)))
    assert values("value", "moving_current") == values("__raw", "latest('moving')") == latest
    views = [compacted(server, client, f"moving-partition-{index}") for index in (0, 1)]
    assert {key: views[index][key] for key, (index, _) in latest.items()} == expected
    assert {"null", "empty"}.isdisjoint(views[0]) and "gone" not in views[1]


def as_json(value):
    return json.dumps(value).encode()


def change(op):
    row = {"id": 1}
    before, after = (row, None) if op == "d" else (None, row)
    return {"before": before, "after": after, "source": {"table": "t"}, "op": op}


def inline(value):
    parts = [b"k", value]
    return b"".join(struct.pack(">i", -1 if p is None else len(p)) + (p or b"") for p in parts)


def pair(value, kind, encoding):
    properties = {"key.schema.type": "STRING", "value.schema.type": kind}
    data = json.dumps({"key": "", "value": value})
    return "KEY_VALUE", data, properties | {"kv.encoding.type": encoding}


ENVELOPE = record(
    "Envelope",
    before=["null", record("Row", id="long")],
    after=["null", "Row"],
    source=record("Source", table="string"),
    op="string",
)
FLAGGED = record(id="long", _deleted="boolean", __deleted="string")
CHANGES = [as_json(change(op)) for op in "cd"]
AVRO_CHANGES = [avro_bytes(ENVELOPE, change(op)) for op in "cd"]
WRAPPED = [as_json({"schema": {"type": "struct"}, "payload": change(op)}) for op in "cd"]
FLAGS = [{"id": 1, "_deleted": True, "__deleted": flag} for flag in ("false", "true")]
# Each has a schema, a payload that stays, and one that deletes its key.
DELETIONS = {
    "text": (("STRING", "", {"__charset": "ISO-8859-1", "owner": "me"}), b"x", b""),
    "protobuf": ("proto", b"\x10\x00", b""),
    "inline": (pair("", "INT8", "INLINE"), inline(b"\x01"), inline(None)),
    "inline_empty": (pair("", "STRING", "INLINE"), inline(b"x"), inline(b"")),
    "separated": (pair("", "STRING", "SEPARATED"), b"x", b""),
    "envelope": (("AVRO", json.dumps(ENVELOPE), {}), *AVRO_CHANGES),
    "envelope_in_pair": (pair(ENVELOPE, "JSON", "INLINE"), *map(inline, CHANGES)),
    "wrapped_in_pair": (pair("", "BYTES", "SEPARATED"), *WRAPPED),
    "bare": (None, *CHANGES),
    "wrapped_null": (None, WRAPPED[0], b'{"schema":null,"payload":null}'),
    "inferred": ("infer", *WRAPPED),
    "flag": (("AVRO", json.dumps(FLAGGED), {}), *(avro_bytes(FLAGGED, each) for each in FLAGS)),
    "bare_flag": (None, b'{"op": "d", "__deleted": false}', b'{"__deleted": true}'),
}


@pytest.fixture(scope="module")
def deletions(server, tmp_path_factory):
    """A topic for each kind of deletion. Gives what `latest()` had of each before its offload."""
    proto = tmp_path_factory.mktemp("proto") / "a.proto"
    proto.write_text('syntax = "proto3"; message A { int64 n = 1; optional int64 set = 2; }')
    warm = {}
    for name, (schema, value, deletion) in DELETIONS.items():
        server.admin("PUT", f"persistent/{full_name(name)}")
        if schema == "infer":
            server.command("topics", "set-lake-policy", name, "--infer-json", "true")
        elif schema == "proto":
            server.command("schemas", "upload", name, "--filename", str(proto))
        elif schema:
            body = dict(zip(("type", "schema", "properties"), schema, strict=True))
            server.admin("POST", f"schemas/{full_name(name)}/schema", body)
        switch_on(server, name, "rewrite")
        sent = [("kept", value), ("gone", value), ("back", deletion), ("gone", deletion)]
        version = [(SCHEMA_VERSION, bytes(8))] if schema not in (None, "infer") else []
        send_raw(server, name, [(*each, 1) for each in [*sent, ("back", value)]], *version)
        warm[name] = keys(server, f"latest('{name}')")
    return warm


@pytest.mark.parametrize("name", DELETIONS)
def test_they_agree_on_what_a_deletion_is(server, client, deletions, name):
    wait_until_applied(server, name, 5)
    assert deletions[name] == keys(server, f"latest('{name}')") == ["back", "kept"]
    assert keys(server, f"{name}_current") == ["back", "kept"]
    if DELETIONS[name][2] == b"":
        assert sorted(compacted(server, client, name)) == ["back", "kept"]
