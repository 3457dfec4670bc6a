"""Real Spark reads and rewrites a table, and its messages still replay."""

import os
import struct
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

from interop.harness.messages import encoded, read_all, send_all
from interop.tests.support import avro_bytes, batching_producer, record

TIME = {"type": "long", "logicalType": "timestamp-micros"}
NAMES = {"id": "long", "ID": "long", "unit price": "double", "a.b": "string"}
V0 = record(
    **NAMES,
    at=TIME,
    items={"type": "array", "items": record("I", at=TIME)},
    tags={"type": "map", "values": "long"},
)
V1 = {**V0, "fields": V0["fields"] + record(added=["null", "long"])["fields"]}
TIMES = [datetime(year, 1, 1, 0, 0, 0, 123456, tzinfo=UTC) for year in (1, 1582, 2024, 9999)]
ODD_NAN = struct.unpack("<d", struct.pack("<Q", 0x7FF8000000000001))[0]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    jars = (Path(os.environ["LAKEBED_CACHE"]) / "peers/spark/jars").glob("*.jar")
    settings = {
        "spark.driver.extraClassPath": ":".join(map(str, jars)),
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.shuffle.partitions": "1",
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.databricks.delta.retentionDurationCheck.enabled": "false",
    }
    session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    yield session
    session.stop()


def send(server, definition, ids):
    def value(n):
        at, price = TIMES[n % 4], [1.5, -0.0, ODD_NAN][n % 3]
        return {
            "id": n,
            "ID": n * 37 % 101,
            "unit price": price,
            "a.b": "x",
            "at": at,
            "items": [{"at": at}],
            "tags": {"z": 1, "a": n},
            "added": n,
        }

    producer = batching_producer(server.client(), "t", schema=encoded(definition))
    send_all(producer, [avro_bytes(definition, value(n)) for n in ids])
    server.wait_until_offloaded("t")


@pytest.fixture
def table(own_server):
    send(own_server, V0, range(30))
    send(own_server, V1, range(30, 90))
    return f"delta.`{own_server.table_path('t')}`"


def test_s10_spark_reads_an_evolved_table_in_batch_and_as_a_stream(
    own_server, spark, table, tmp_path
):
    totals = "count(*), count(added), sum(id), sum(ID_2), count(unit_price), count(`a.b`)"
    expected = (90, 60, sum(range(90)), sum(n * 37 % 101 for n in range(90)), 90, 90)
    assert tuple(spark.sql(f"SELECT {totals} FROM {table}").first()) == expected

    stream = spark.readStream.format("delta").load(str(own_server.table_path("t")))
    stream.writeStream.format("memory").queryName("streamed").option(
        "checkpointLocation", str(tmp_path / "checkpoint")
    ).trigger(availableNow=True).start().awaitTermination()
    assert tuple(spark.sql(f"SELECT {totals} FROM streamed").first()) == expected


def test_replay_after_sparks_rewrites_and_deletes(own_server, spark, table):
    server, left = own_server, read_all(own_server.client(), "t")
    server.make_cold("t")

    def check(*deleted):
        for n in deleted:
            left[n] = None
        # A restored server has nothing cached, and loads whatever checkpoint Spark has left.
        server.restore()
        assert read_all(server.client(), "t") == [message for message in left if message]
        assert server.sql("SELECT count(*) AS n FROM t") == [{"n": len(left) - left.count(None)}]

    spark.sql(f"OPTIMIZE {table} ZORDER BY (ID_2)")
    spark.sql(f"VACUUM {table} RETAIN 0 HOURS")
    check()
    spark.sql(f"DELETE FROM {table} WHERE id IN (0, 5) OR id BETWEEN 10 AND 19")
    check(0, 5, *range(10, 20))
    properties = "delta.enableDeletionVectors = true, owner_note = 'kept'"
    spark.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({properties})")
    spark.sql(f"DELETE FROM {table} WHERE id = 41 OR id >= 77")
    assert list(server.table_path("t").glob("deletion_vector_*.bin"))
    check(41, *range(77, 90))

    send(server, {**V1, "fields": V1["fields"] + record(more=["null", "long"])["fields"]}, [90])
    assert tuple(spark.sql(f"SELECT count(*), count(more) FROM {table}").first()) == (65, 0)
    assert spark.sql(f"SHOW TBLPROPERTIES {table} (owner_note)").first()["value"] == "kept"
