"""What other engines find in tables of awkward values and changing schemas."""

import os
from datetime import UTC, datetime
from decimal import Decimal

import deltalake
import fastavro
import pyarrow.dataset

from interop.checks import avro_files
from interop.harness.messages import encoded, read_all, send_all
from interop.harness.server import topic_path
from interop.harness.tables import own_columns, table_rows
from interop.tests.support import avro_bytes, live_files, record, replays_exactly, send_avro


def query(server, topic, sql):
    """How many rows a query gives in Python's deltalake."""
    table = deltalake.DeltaTable(server.table_path(topic))
    return deltalake.QueryBuilder().register("t", table).execute(sql).read_all().num_rows


def test_filters_find_microseconds_and_long_decimals_after_a_checkpoint(server, client, topic):
    moment, amount = datetime(2024, 1, 1, microsecond=123456, tzinfo=UTC), 999999999999999999
    definition = record(
        at={"type": "long", "logicalType": "timestamp-micros"},
        amount={"type": "bytes", "logicalType": "decimal", "precision": 18, "scale": 0},
    )
    send_avro(client, topic, definition, {"at": moment, "amount": Decimal(amount)})
    server.wait_until_offloaded(topic)
    deltalake.DeltaTable(server.table_path(topic)).create_checkpoint()

    for condition in ("\"at\" = TIMESTAMP '2024-01-01 00:00:00.123456'", f"amount = {amount}"):
        assert query(server, topic, f"SELECT 1 FROM t WHERE {condition}") == 1
        assert len(server.sql(f"SELECT 1 FROM {topic} WHERE {condition}")) == 1
    table = deltalake.DeltaTable(server.table_path(topic)).to_pyarrow_dataset()
    assert table.count_rows(pyarrow.dataset.field("at") == moment) == 1
    # These readers forgive an upper bound that is cut to the millisecond. Not all do.
    files = deltalake.DeltaTable(server.table_path(topic)).get_add_actions(flatten=True)
    assert pyarrow.table(files)["max.at"].to_pylist() == [moment.replace(microsecond=124000)]


def test_large_payloads_leave_the_log_small(server, client, topic):
    definition = record(text="string", data="bytes")
    send_avro(
        client,
        topic,
        definition,
        *({"text": os.urandom(2**18).hex(), "data": os.urandom(2**19)} for _ in range(10)),
        os.urandom(2**20),
    )
    server.wait_until_offloaded(topic)
    commits = list((server.table_path(topic) / "_delta_log").glob("*.json"))
    assert commits and max(commit.stat().st_size for commit in commits) < 16 * 1024


def test_awkward_names_are_distinct_columns(server, client, topic):
    names = ["id", "ID", "unit price", "a.b", "__filename"]
    definition = record(**dict.fromkeys(names, "int"))
    send_avro(client, topic, definition, bytes([0, 2, 4, 6, 8]))
    expected = {"id": 0, "ID_2": 1, "unit_price": 2, "a.b": 3, "_filename": 4}
    assert own_columns(replays_exactly(server, client, topic)[0]) == expected
    assert server.sql(
        f'SELECT id, "ID_2", unit_price, "a.b", _filename FROM {topic} WHERE "a.b" = 3'
    ) == [expected]


def test_versions_evolve_across_partitions_and_restarts(own_server):
    def with_items(x, **item):
        return record(x=x, items={"type": "array", "items": record("I", sku="string", **item)})

    server = own_server
    server.admin("PUT", f"{topic_path('t')}/partitions", 2)
    server.admin("PUT", f"{topic_path('t')}/schemaCompatibilityStrategy", "ALWAYS_COMPATIBLE")
    sent = {0: [], 1: []}
    for partition, definition, message in [
        (1, with_items("int"), {"x": 1, "items": [{"sku": "a"}]}),
        (0, with_items("long", qty="int"), {"x": 2**40, "items": [{"sku": "b", "qty": 2}]}),
        (1, with_items("string"), {"x": "007", "items": []}),
        (0, with_items("int"), {"x": 4, "items": [{"sku": "d"}]}),
    ]:
        sent[partition].append(avro_bytes(definition, message))
        send_all(
            server.client().create_producer(f"t-partition-{partition}", schema=encoded(definition)),
            sent[partition][-1:],
        )
        server.wait_until_offloaded(f"t-partition-{partition}")
        server.restore()

    expected = [
        {"x": 2**40, "items": [{"sku": "b", "qty": 2}], "x__string": None},
        {"x": 4, "items": [{"sku": "d", "qty": None}], "x__string": None},
        {"x": 1, "items": [{"sku": "a", "qty": None}], "x__string": None},
        {"x": None, "items": [], "x__string": "007"},
    ]
    rows = table_rows(server, "t")
    assert [own_columns(row) for row in rows] == expected and list(rows[0])[-1] == "x__string"
    assert (
        server.sql("SELECT x, items, x__string FROM t ORDER BY __partition, __ledger_id")
        == expected
    )
    assert {
        index: [message.data for message in read_all(server.client(), f"t-partition-{index}")]
        for index in sent
    } == sent
    assert "a field changed its type" in server.log()


def test_a_folder_of_avro_files_is_checked_against_fastavro(tmp_path, capsys):
    tree = record(
        "Tree", label=["null", "long", "string"], children={"type": "array", "items": "Tree"}
    )
    with (tmp_path / "trees.avro").open("wb") as file:
        fastavro.writer(
            file, tree, [{"label": 1, "children": [{"label": "x", "children": []}]}], "deflate"
        )
    assert avro_files.main(tmp_path) == 0
    assert "1 of 1 files agree" in capsys.readouterr().out
    assert not avro_files.agrees({"a": [1.0]}, {"a": [1]})


def test_a_large_flat_container_is_shared_among_the_cores_and_replays(own_server):
    server, partitions = own_server, [f"t-partition-{index}" for index in range(3)]
    server.command("topics", "create-partitioned-topic", "t", "--partitions", "3")
    server.command("topics", "set-lake-policy", "t", "--layout", "flat")
    server.command("topics", "pause-offload", "t")
    client = server.shared_client()
    for name, count in zip(partitions, (10, 200, 40), strict=True):
        send_all(client.create_producer(name), [os.urandom(100_000) for _ in range(count)])
    warm = [read_all(client, name) for name in partitions]
    server.command("topics", "resume-offload", "t")
    for name in partitions:
        server.make_cold(name)
    assert len(live_files(server, "t")) == (1 if len(os.sched_getaffinity(0)) == 1 else 2)
    assert [read_all(client, name) for name in partitions] == warm
    server.command("verify", "t")
