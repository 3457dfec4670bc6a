"""The Delta engines read every encoding that the Parquet writer may choose."""

from datetime import UTC

import deltalake
import duckdb
import polars
import pyarrow.parquet
import pytest

from interop.harness.server import Server
from interop.tests import encodings

COLUMNS = encodings.SCHEMA.names


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encodings")
    with Server(folder, "--commit-interval", "300ms") as server:
        encodings.offload_as_one_file(server, "t", folder)
        server.command("verify", "t")
        return server.table_path("t")


def only_file(table):
    [file] = deltalake.DeltaTable(table).file_uris()
    return file


def test_each_column_has_the_encoding_that_suits_it(table):
    group = pyarrow.parquet.read_metadata(only_file(table)).row_group(0)
    chunks = map(group.column, range(group.num_columns))
    found = {chunk.path_in_schema: set(chunk.encodings) for chunk in chunks}
    assert {name: found[name] for name in encodings.ENCODINGS} == encodings.ENCODINGS


@pytest.mark.parametrize("engine", ["pyarrow", "duckdb", "polars", "spark"])
def test_every_cell_is_read(table, engine, request):
    def with_spark():
        return request.getfixturevalue("spark").read.format("delta").load(str(table)).toArrow()

    read = {
        "pyarrow": lambda: deltalake.DeltaTable(table).to_pyarrow_dataset().to_table(),
        "duckdb": lambda: duckdb.read_parquet(only_file(table)).to_arrow_table(),
        "polars": lambda: polars.read_delta(table).to_arrow(),
        "spark": with_spark,
    }[engine]().select(COLUMNS)
    rows = read.sort_by("rising").to_pylist(maps_as_pydicts="strict")
    for row in rows:
        row["at"] = row["at"].astimezone(UTC)
    assert rows == encodings.rows()


def test_a_filter_finds_what_is_not_in_a_chunks_dictionary(table, spark):
    last = encodings.rows()[-1]
    spark.read.format("delta").load(str(table)).createOrReplaceTempView("encodings")
    duckdb.read_parquet(only_file(table)).create_view("encodings")
    for column in ("unique_later", "null_at_first"):
        query = f"SELECT rising FROM encodings WHERE {column} = {last[column]!r}"
        assert spark.sql(query).collect() == duckdb.sql(query).fetchall() == [(last["rising"],)]
