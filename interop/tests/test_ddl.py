"""`topics ddl` for the engines whose statements no other file runs."""

import contextlib
import json
import os
import subprocess
import sys

import duckdb
import pytest

from interop.harness.server import Server, run
from interop.harness.stores import SECRET, Azurite, Minio
from interop.tests.support import record, send_avro, server_on

TOPIC = "it's"
FLIGHT = record(order="string")
# chDB gets a process of its own, so that it has the store's variables and no others' threads.
CLICKHOUSE = """
import json, sys, chdb.session
session = chdb.session.Session()
for line in sys.stdin:
    print(json.dumps(str(session.query(json.loads(line), "CSVWithNames"))), flush=True)
"""


def append(server, definition, *values):
    send_avro(server.client(), TOPIC, definition, *values)
    server.wait_until_offloaded(TOPIC)


def ddl(server, engine):
    return server.command("topics", "ddl", TOPIC, "--for", engine, "--name", "t")


def test_a_lake_on_s3_is_told_to_each_engine_with_and_without_a_server(tmp_path):
    with Minio(tmp_path / "store") as store, server_on(store, tmp_path) as server:
        append(server, FLIGHT, {"order": "a"})
        location = f"{store.url}/public/default/it@27s"
        assert f"TABLE `t` USING DELTA LOCATION '{location}';" in ddl(server, "databricks")
        assert f"(format = 'DELTA_LAKE', uris = ['{location}']);" in ddl(server, "bigquery")
        assert "`DATASET.t_records` AS\nSELECT `order`\nFROM `DATASET.t`" in ddl(server, "bigquery")

        # Parsing needs no extension.
        secret, table, view = (
            each.query for each in duckdb.extract_statements(ddl(server, "duckdb"))
        )
        assert f"ENDPOINT '127.0.0.1:{store.port}'" in secret
        assert f"delta_scan('{location}')" in table
        assert 'SELECT "order"\nFROM "t"' in view

        snowflake = ddl(server, "snowflake")
        assert f"CATALOG_URI = '{server.admin_url}/iceberg' CATALOG_NAME = 'public'" in snowflake
        assert "CATALOG_TABLE_NAME = 'it\\'s'\n  CATALOG_NAMESPACE = 'default'" in snowflake

        variables = os.environ | store.environment | {"LAKEBED_LAKE": store.url}
        command = ["topics", "ddl", TOPIC, "--name", "t", "--for"]
        asked = run(*command, "snowflake", "--admin-url", server.admin_url, env=variables)
        assert asked.stdout == snowflake
        clickhouse = ddl(server, "clickhouse")
        server.stop()
        assert run(*command, "clickhouse", env=variables).stdout == clickhouse
        direct = run(*command, "snowflake", "--lake", store.url, env=variables)
        assert "CATALOG_URI = 'https://HOST/iceberg'" in direct.stdout
        assert "is not one of spark, trino, athena, snowflake" in run(*command, "oracle").stderr


@contextlib.contextmanager
def clickhouse_session(folder, variables):
    variables = os.environ | variables | {"AWS_EC2_METADATA_DISABLED": "true"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", CLICKHOUSE]
    with subprocess.Popen(command, cwd=folder, env=variables, **pipes) as process:

        def ask(statement):
            print(json.dumps(statement), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline()).replace('"', "").split()

        yield ask


@pytest.mark.full
@pytest.mark.parametrize("kind", [None, Minio, Azurite])
def test_clickhouse_follows_a_table_as_it_grows(kind, tmp_path):
    with contextlib.ExitStack() as stack:
        store = kind and stack.enter_context(kind(tmp_path / "store"))
        server = (
            server_on(store, tmp_path) if store else Server(tmp_path, "--commit-interval", "200ms")
        )
        stack.enter_context(server)
        ask = stack.enter_context(clickhouse_session(tmp_path, store.environment if store else {}))

        def register():
            script = ddl(server, "clickhouse").replace("'ACCESS_KEY'", "'lakebed'")
            for statement in script.replace("'SECRET_KEY'", f"'{SECRET}'").split(";")[:-1]:
                ask(statement)

        records = "SELECT * FROM t_records ORDER BY 1"
        append(server, FLIGHT, {"order": "a"}, b"\x80")
        register()
        assert ask(records) == ["order", "a"]
        append(server, record(order="string", to=["null", "string"]), {"order": "b", "to": "JFK"})
        assert ask(records) == ["order", "a", "b"]
        register()
        assert ask(records) == ["order,to", "a,\\N", "b,JFK"]
        assert ask("SELECT count() AS n FROM t") == ["n", "3"]


def test_trino_gets_a_view_of_all_columns_and_athena_refuses_a_folder(server, client, topic):
    send_avro(client, topic, record(carrier="string"), {"carrier": "UA"})
    send_avro(client, topic, record(carrier="string", route=["null", "string"]), {"carrier": "AA"})
    server.wait_until_offloaded(topic)
    printed = server.command("topics", "ddl", topic, "--for", "trino", "--name", "flights")
    place = f"table_location => 'file://{server.table_path(topic)}')"
    assert f"table_name => 'flights', {place}" in printed
    assert 'VIEW "flights_records" AS\nSELECT "carrier", "route"\nFROM "flights"' in printed
    with pytest.raises(RuntimeError, match="Athena reads only S3"):
        server.command("topics", "ddl", topic, "--for", "athena")
