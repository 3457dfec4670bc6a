import io

import deltalake
import fastavro
import pulsar
from pulsar.schema import Schema

from interop.harness.messages import read_all

SchemaType = pulsar._pulsar.SchemaType


class Encoded(Schema):
    """Declares a schema, and sends payloads that are already encoded."""

    def __init__(self, definition, kind=SchemaType.AVRO):
        super().__init__(bytes, kind, definition, "encoded")

    def encode(self, payload):
        return payload

    def decode(self, payload):
        return payload


def record(name="R", /, **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    for field in fields:
        if isinstance(field["type"], list) and field["type"][0] == "null":
            field["default"] = None
    return {"type": "record", "name": name, "fields": fields}


def avro_bytes(definition, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, definition, value)
    return out.getvalue()


def send_avro(client, topic, definition, *values):
    producer = client.create_producer(topic, schema=Encoded(definition))
    for value in values:
        producer.send(value if isinstance(value, bytes) else avro_bytes(definition, value))
    producer.close()


def batching_producer(client, topic, size=10, **options):
    return client.create_producer(
        topic,
        batching_enabled=True,
        batching_max_messages=size,
        batching_max_publish_delay_ms=60_000,
        block_if_queue_full=True,
        **options,
    )


def table_rows(server, topic):
    """The table's rows in the order of their ids, by an independent Delta reader."""
    table = deltalake.DeltaTable(server.table_path(topic)).to_pyarrow_dataset().to_table()
    order = ["__partition", "__ledger_id", "__entry_id", "__index_in_batch"]
    return table.sort_by([(name, "ascending") for name in order]).to_pylist(
        maps_as_pydicts="strict"
    )


def own_columns(row):
    return {name: value for name, value in row.items() if not name.startswith("__")}


def replays_exactly(server, client, topic):
    """Checks that the cold tier gives what the warm one did, and returns the table's rows."""
    assert all(ledger["warm"] for ledger in server.ledgers(topic))
    warm = read_all(client, topic)
    server.make_cold(topic)
    assert warm and read_all(client, topic) == warm
    return table_rows(server, topic)
