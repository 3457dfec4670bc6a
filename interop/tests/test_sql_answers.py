"""What an analyst gets from SQL: JSON, times, files for notebooks, and errors that help."""

import io
import json
import signal
import subprocess
import urllib.request
from datetime import UTC, date, datetime
from decimal import Decimal

import deltalake
import pandas
import polars
import pytest

from interop.harness.server import binary, run, wait_for
from interop.harness.stores import Minio
from interop.tests.store_front import StoreFront, s3_error
from interop.tests.support import record, send_avro, server_on

ORDER = record(
    id="long",
    until={"type": "long", "logicalType": "timestamp-micros"},
    day={"type": "int", "logicalType": "date"},
    Price={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
    tags={"type": "array", "items": "string"},
    place=record("Place", x="double"),
    doc=["null", "string"],
)
YEARS = {1: 9999, 2: 2020, 3: 9999, 4: 1}


def order(number):
    return {
        "id": number,
        "until": datetime(YEARS[number], 12, 31, tzinfo=UTC),
        "day": date(YEARS[number], 12, 31),
        "Price": Decimal(f"{number}.50"),
        "tags": ["a"] * number,
        "place": {"x": number / 2},
        "doc": json.dumps({"k": "v", "n": number}) if number % 2 else None,
    }


@pytest.fixture(scope="module", autouse=True)
def topics(server):
    """The first half of each topic is only in its table, and the second only in the bookie."""
    client = server.client()
    events = client.create_producer("events")
    for is_cold, numbers, n in [(True, (1, 2), 1), (False, (3, 4), 2.5)]:
        send_avro(client, "orders", ORDER, *map(order, numbers), b"\xff")
        document = json.dumps({"k": "v", "n": n, "a": [0, {"b": "é"}]}).encode()
        for payload in (document, b'{"k": "\xff"}', b"no JSON"):
            events.send(payload)
        for topic in ("orders", "events") if is_cold else ():
            server.make_cold(topic)
            server.command("topics", "pause-offload", topic)


def values(server, query):
    return [value for row in server.sql(query) for value in row.values()]


@pytest.mark.parametrize(
    ("expression", "of_documents", "of_others"),
    [
        ("__raw->>'k'", ["v", "v"], None),
        ("__raw->>'k' = 'v'", [True, True], None),
        ("'<' || __raw->>'k' || '>'", ["<v>", "<v>"], None),
        ("__raw->'a'->1->>'b'", ["é", "é"], None),
        ("__raw #>> ['a', '1', 'b']", ["é", "é"], None),
        ("__raw->'k'", ['"v"', '"v"'], None),
        ("2 * (__raw->'n')::double", [2, 5], None),
        ("__raw ? 'n'", [True, True], False),
        ("json_get_str(__raw, 'a', 1, 'b')", ["é", "é"], None),
        ("json_get_float(__raw, 'n')", [1, 2.5], None),
        ("json_length(__raw, 'a')", [2, 2], None),
    ],
)
def test_json_in_the_bytes_of_both_tiers(server, expression, of_documents, of_others):
    found = values(server, f"SELECT {expression} FROM events ORDER BY __ledger_id, __entry_id")
    assert found == [value for one in of_documents for value in (one, of_others, of_others)]


def test_json_filters_and_groups_text_and_bytes(server):
    texts = "SELECT json_get_int(doc, 'n') FROM orders WHERE doc->>'k' = 'v' AND id > 0 ORDER BY 1"
    assert values(server, texts) == [1, 3]
    assert values(server, "SELECT count(*) FROM events WHERE __raw->>'k' = 'v'") == [2]
    groups = "SELECT __raw->>'k', count(*) FROM events GROUP BY __raw->>'k' ORDER BY 1"
    assert values(server, groups) == ["v", 2, None, 4]


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("until >= '9999-12-31'", [1, 3]),
        ("until = TIMESTAMP '9999-12-31'", [1, 3]),
        ("DATE '9999-12-31' > until", [2, 4]),
        ("until BETWEEN '0001-01-01' AND '2021-01-01'", [2, 4]),
        ("until IN ('9999-12-31T00:00:00Z', '2020-12-31T02:00:00+02:00')", [1, 2, 3]),
        ("until = '2020-12-31 09:00:00' AT TIME ZONE 'Asia/Tokyo'", [2]),
        ("until = TIMESTAMP '2020-12-31 09:00:00' AT TIME ZONE 'Asia/Tokyo'", [2]),
        ("until > now() - INTERVAL '1 day'", [1, 3]),
        ("until - TIMESTAMP '9999-12-31' = until - until", [1, 3]),
        ("day > now()", [1, 3]),
        ("until = day", [1, 2, 3, 4]),
        ("coalesce(until, now()) > '9000-01-01'", [1, 3]),
        ("CASE until WHEN '9999-12-31' THEN false ELSE id > 0 END", [2, 4]),
    ],
)
def test_times_from_the_year_1_to_9999_are_compared(server, condition, ids):
    assert values(server, f"SELECT id FROM orders WHERE {condition} ORDER BY id") == ids


def test_a_far_time_stands_in_for_a_missing_one(server):
    ends = "SELECT coalesce(until, TIMESTAMP '9999-01-01') AS e FROM orders WHERE id IS NULL"
    assert values(server, f"SELECT max(e) FROM ({ends})") == ["9999-01-01T00:00:00Z"]


def test_records_are_the_decoded_messages_with_their_own_columns(server):
    rows = server.sql("SELECT * FROM records('orders') ORDER BY orders.id")
    assert [(row["id"], list(row)) for row in rows] == [(n, list(order(n))) for n in YEARS]
    assert values(server, "SELECT count(*) FROM records('persistent://public/default/orders')") == [
        4
    ]
    assert values(server, "SELECT count(*) FROM orders") == [6]


@pytest.mark.parametrize("table", ["orders", "records('orders')"])
def test_describe_names_types_as_the_manual_does(server, table):
    types = {row["column_name"]: row["data_type"] for row in server.sql(f"DESCRIBE {table}")}
    assert types.get("__raw") == ("binary" if table == "orders" else None)
    assert {name: kind for name, kind in types.items() if not name.startswith("__")} == {
        "id": "long",
        "until": "timestamp",
        "day": "date",
        "Price": "decimal(6,2)",
        "tags": "array<string>",
        "place": "struct<x: double>",
        "doc": "string",
    }


def saved(server, query, format_, folder):
    server.command("sql", query, "--output", str(folder / f"answer.{format_}"))
    return (folder / f"answer.{format_}").read_bytes()


def over_http(server, query, format_, _):
    body = json.dumps({"query": query, "format": format_}).encode()
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{server.admin_url}/lakebed/v1/sql", body, headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        assert answer.headers["Content-Type"].startswith(f"application/vnd.apache.{format_}")
        return answer.read()


@pytest.mark.parametrize("fetch", [saved, over_http])
@pytest.mark.parametrize(
    ("format_", "with_pandas", "with_polars"),
    [
        ("parquet", pandas.read_parquet, polars.read_parquet),
        ("arrow", pandas.read_feather, polars.read_ipc),
    ],
    ids=["parquet", "arrow"],
)
def test_a_notebook_gets_both_tiers_with_their_types(
    server, tmp_path, fetch, format_, with_pandas, with_polars
):
    def file_of(query):
        return io.BytesIO(fetch(server, query, format_, tmp_path))

    query, orders = "SELECT * FROM records('orders') ORDER BY id", list(map(order, YEARS))
    frame = with_polars(file_of(query))
    assert frame.to_dicts() == orders
    assert frame.schema["until"] == polars.Datetime("us", "UTC")
    assert frame.schema["Price"] == polars.Decimal(6, 2)
    assert with_polars(file_of(f"{query} LIMIT 0")).schema == frame.schema

    frame = with_pandas(file_of(query))
    assert list(map(str, frame.dtypes[["id", "until"]])) == ["int64", "datetime64[us, UTC]"]
    for name in ("id", "until", "day", "Price", "place"):
        assert list(frame[name]) == [each[name] for each in orders]
    for read in (with_pandas, with_polars):
        raw = read(file_of("SELECT * FROM orders"))["__raw"]
        assert (len(raw), list(raw).count(b"\xff")) == (6, 2)


@pytest.mark.parametrize("name", ["old.csv", "old.parquet"])
def test_a_query_that_fails_or_is_interrupted_leaves_the_old_file(server, tmp_path, name):
    old = tmp_path / name
    old.write_text("old")
    flags = ("--output", old, "--admin-url", server.admin_url)
    failed = run("sql", "SELECT 1 / (100000 - value) FROM range(200000)", *flags)
    assert failed.returncode == 1 and "Divide by zero" in failed.stderr
    endless = [binary(), "sql", "SELECT * FROM range(9000000000000000000)", *flags]
    with subprocess.Popen(endless) as query:
        try:
            wait_for(lambda: any(f.stat().st_size for f in tmp_path.glob(".*")), "a draft")
        finally:
            query.send_signal(signal.SIGINT)
    assert query.returncode == 1
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "old"


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT * FROM ordres", "the nearest is orders"),
        ("SELECT * FROM acme.shop.orders", "the nearest is orders"),
        ("SELECT * FROM records('ordres')", "the nearest is orders"),
        ("SELECT price FROM orders", "there is no column price; the nearest is Price"),
        ("SELECT xyz FROM orders", "there is no column xyz; DESCRIBE lists"),
        ("SELECT orders.id FROM latest('orders')", "name the call with AS"),
        ("SELECT * FROM order-lines", "a name with a hyphen needs double quotes"),
        ("SELECT * FROM records('events')", "__raw has the bytes"),
        ("SELECT * FROM records(orders)", "records takes a topic's name as one text"),
        ("SELECT sum(doc) FROM orders", "sum does not take (string)"),
        ("SELECT sum(doc->'n') FROM orders", "sum does not take a JSON value"),
        ("SELECT id FROM orders WHERE doc->'n' > 1", "cannot be compared or sorted; take its text"),
        ("SELECT id FROM orders ORDER BY doc->'n'", "cannot be compared or sorted; take its text"),
        ("SELECT doc #> '{a,b}' FROM orders", "takes its path as a list"),
        ("SELECT id FROM orders WHERE 1 / (id - 1) > 1", "Divide by zero"),
        ("SELECT id FROM orders WHERE doc::int > 1 AND id < 3", 'Cannot cast string \'{"k"'),
        ("SELECT 1; SELECT 2", "`lakebed sql --file` runs several"),
        ("DELETE FROM orders", "`lakebed topics pause-offload`, and then the DELETE in Spark"),
        ("INSERT INTO orders VALUES (1)", "`lakebed produce`"),
        ("COPY orders TO 'orders.csv'", "--format parquet --output FILE"),
        ("CREATE VIEW v AS SELECT 1", "For a view, use WITH"),
        ("SELECT 1 INTO copy", "`lakebed sql --output FILE`"),
        ("DROP TABLE orders", "`lakebed topics delete`"),
    ],
)
def test_a_refusal_says_what_to_do(server, query, words):
    status, answer = server.request("POST", "/lakebed/v1/sql", {"query": query})
    assert status == 400 and words in answer["reason"], answer


def test_a_vacuumed_version_names_the_oldest_that_is_left(server, topic):
    for n in range(2):
        send_avro(server.client(), topic, record(n="long"), {"n": n})
        server.wait_until_offloaded(topic)
    server.command("topics", "pause-offload", topic)
    table = deltalake.DeltaTable(server.table_path(topic))
    table.delete("n = 0")
    oldest = table.version()
    table.vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    with pytest.raises(RuntimeError, match=f"vacuumed; the oldest version left is {oldest}\n"):
        server.sql(f"SELECT n FROM {topic}", "--as-of", "0")
    assert server.sql(f"SELECT n FROM {topic}", "--as-of", str(oldest)) == [{"n": 1}]


@pytest.mark.parametrize("suffix", ["", ".parquet"], ids=["wholly", "for data files"])
def test_a_store_that_is_down_is_not_the_querys_fault(tmp_path, suffix):
    with (
        Minio(tmp_path / "store") as store,
        StoreFront(store, "own") as front,
        server_on(front, tmp_path) as server,
    ):
        send_avro(server.client(), "t", record(n="long"), {"n": 1})
        server.wait_until_offloaded("t")
        front.answer = lambda request: (
            s3_error(503, "SlowDown") if request.path.endswith(suffix) else front.forward(request)
        )
        status, answer = server.request("POST", "/lakebed/v1/sql", {"query": "SELECT n FROM t"})
        assert status == 503, answer
        front.answer = front.forward
        assert server.sql("SELECT n FROM t") == [{"n": 1}]


@pytest.mark.parametrize(
    ("precision", "scale", "texts"),
    [
        (12, 2, ["-140.80", "0.10", "140.39", "140.80", "99999.99"]),
        (18, 4, ["-99999999999999.9998", "0.0001", "99999999999999.9998", "99999999999999.9999"]),
        (38, 0, ["-7", "123456789012345678901234567890", "123456789012345678901234567891"]),
    ],
)
def test_a_decimal_is_compared_with_a_number_as_that_is_written(
    server, client, topic, precision, scale, texts
):
    amount = {"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale}
    rows = [{"n": n, "amount": Decimal(text), "near": float(text)} for n, text in enumerate(texts)]
    send_avro(client, topic, record(n="long", amount=amount, near="double"), *rows)
    server.make_cold(topic)
    for n, text in enumerate(texts):
        for condition, expected in [
            (f"amount = {text}", [n]),
            (f"{text} > amount", range(n)),
            (f"amount IN ({text}, {texts[0]})", {0, n}),
            (f"amount BETWEEN {text} AND {texts[-1]}", range(n, len(texts))),
            (f"near = {text}", [row["n"] for row in rows if row["near"] == float(text)]),
        ]:
            found = values(server, f"SELECT n FROM {topic} WHERE {condition} ORDER BY n")
            assert found == sorted(expected), condition
    told = server.command(
        "topics", "forget", topic, "--where", f"amount < {texts[-1]}", "--dry-run"
    )
    assert f"{len(texts) - 1} messages" in told
