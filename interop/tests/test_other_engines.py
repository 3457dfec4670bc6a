"""The table stays an ordinary Delta table."""

import deltalake
import pytest

from interop.harness.messages import encoded, read_all, send_all
from interop.harness.tables import table_rows
from interop.tests.support import avro_bytes, batching_producer, record

DEFINITION = record(n="long", tags={"type": "map", "values": "string"})


def send(server, start):
    producer = batching_producer(server.client(), "t", schema=encoded(DEFINITION))
    values = [{"n": n * 37 % 101, "tags": {"z": "", "a": str(n)}} for n in range(start, start + 50)]
    send_all(producer, [avro_bytes(DEFINITION, value) for value in values])
    server.wait_until_offloaded("t")


@pytest.fixture
def table(own_server):
    for start in (0, 50, 100):
        send(own_server, start)
    return deltalake.DeltaTable(own_server.table_path("t"))


def test_replay_after_a_z_order_a_vacuum_and_a_checkpoint(own_server, table):
    server, before = own_server, read_all(own_server.client(), "t")
    server.make_cold("t")
    table.optimize.z_order(["n"])
    table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    table.create_checkpoint()
    for version in range(table.version()):
        (server.table_path("t") / f"_delta_log/{version:020}.json").unlink()
    assert read_all(server.client(), "t") == before

    server.restore()
    send(server, 150)
    assert read_all(server.client(), "t")[:150] == before
    assert len(table_rows(server, "t")) == 200


def test_a_halted_table_is_still_read(own_server, table):
    server, before = own_server, read_all(own_server.client(), "t")
    server.make_cold("t")
    table.alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    server.restore()
    assert read_all(server.client(), "t") == before
