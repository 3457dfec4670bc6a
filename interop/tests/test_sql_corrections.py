"""Where DataFusion by itself is wrong, an answer is DuckDB's, and so is what is to be forgotten."""

import itertools
import random
from collections import Counter
from decimal import Decimal

import duckdb
import pyarrow
import pytest

from interop.tests.support import record, send_avro

AMOUNT = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
ROW = record(
    n="long",
    amount=["null", AMOUNT],
    near=["null", "double"],
    a=["null", "long"],
    b=["null", "long"],
    who=record("Who", name="string", notes="string"),
)
AMOUNTS = [*map(Decimal, ["140.80", "0.10", "140.00", "-0.40", "140.30"]), None]
SMALL = [0, 1, 2, 1000, None]


@pytest.fixture(scope="module")
def engine(server):
    rows = [
        {
            "n": n,
            "amount": AMOUNTS[n % 6],
            "near": [140.8, 1e-300, None, 0.1, 140.3][n % 5],
            "a": a,
            "b": b,
            "who": {"name": "zero" if a == 0 else "other", "notes": "n"},
        }
        for n, (_, a, b) in enumerate(itertools.product(range(3), SMALL, SMALL))
    ]
    send_avro(server.shared_client(), "t", ROW, *rows)
    server.make_cold("t")
    engine = duckdb.connect()
    engine.register("rows", pyarrow.Table.from_pylist(rows))
    # DuckDB would hand conditions to PyArrow, whose IN knows no nulls.
    engine.execute("CREATE TABLE t AS FROM rows")
    return engine


def check(server, engine, query):
    expected = Counter(engine.sql(query).fetchall())
    assert Counter(tuple(row.values()) for row in server.sql(query)) == expected, query
    return expected.total()


@pytest.mark.parametrize(
    "condition",
    [
        "amount::int = 140 AND n % 6 <> 0",
        "amount::decimal(12,0) = 141",
        "amount::decimal(12,0) IN (0, 140)",
        "try_cast(a AS tinyint) <> 1",
        "n IN (SELECT n FROM (SELECT n, amount::decimal(12,0) AS r FROM t) s WHERE r > 140)",
        "(amount, n) <> (140.80, 6) AND amount IS NOT NULL",
        "amount NOT IN (SELECT 140.80)",
        "nullif(amount, 140.80) IS NULL",
        "CASE WHEN n = 2 THEN 0.0 ELSE amount END = 140.80",
        "[amount] = [140.80]",
        "amount = near",
        "a NOT IN (0, 1) OR a NOT IN (2, 3)",
        "NOT (a IN (0, 1) AND a IN (2, 3))",
        "NOT (a = 0 OR a = 1) OR NOT (a = 2 OR a = 3)",
        "n = 1 OR a IN (0, 1) AND a NOT IN (0, NULL)",
        "a IN (b, 7) AND a IN (1, 2)",
        "n = 1 OR a NOT IN (SELECT b FROM t WHERE n < 5)",
        "n = 1 OR a NOT IN (SELECT b FROM t WHERE n < 2)",
        "n = 1 OR a NOT IN (SELECT b FROM t WHERE n < 0)",
        "n = 1 OR a NOT IN (SELECT min(b) FROM t GROUP BY a)",
        "NOT (n = 1 OR a IN (SELECT b FROM t WHERE n < 2))",
        "(a IN (SELECT b FROM t WHERE n IN (0, 4))) IS NULL",
    ],
)
def test_a_condition_selects_the_same_for_a_query_and_for_forgetting(server, engine, condition):
    count = check(server, engine, f"SELECT n FROM t WHERE {condition}")
    told = server.command("topics", "forget", "t", "--where", condition, "--dry-run")
    assert count and f" {count} message" in f" {told}"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT n FROM t JOIN (VALUES (140.80), (0.10)) v (price) ON amount = price",
        "SELECT n FROM t WHERE a NOT IN (SELECT s.b FROM t s WHERE s.n = t.n)",
        "SELECT n FROM t WHERE a NOT IN (SELECT s.b + 1 FROM t s WHERE s.n < t.n)",
        "SELECT n FROM t WHERE a IN (SELECT count(*) FROM t s WHERE s.n = t.n + 40)",
        "SELECT n FROM t WHERE a NOT IN (SELECT count(*) FROM t s WHERE s.n = t.n + 40)",
        "SELECT n FROM t WHERE n = 0 OR a NOT IN (SELECT s.b FROM t s WHERE s.amount = t.amount "
        "AND s.n < 9)",
        "SELECT a FROM t EXCEPT ALL SELECT b FROM t WHERE n < 13",
        "SELECT a, b FROM t INTERSECT ALL SELECT b, a::int AS c FROM t WHERE n < 33",
        "SELECT a FROM t EXCEPT ALL SELECT a FROM t WHERE n < 7 EXCEPT ALL SELECT 1",
        "SELECT a FROM t EXCEPT SELECT b FROM t WHERE n < 2",
    ],
)
def test_an_answer_is_duckdbs(server, engine, query):
    assert check(server, engine, query)


def test_a_guard_holds_though_a_scan_cannot_run_it(server, engine):
    columns = "n, a, b, amount, near, __key, __kind, __error, __entry_id, __ledger_id, __partition"
    rows = server.sql(f"SELECT {columns} FROM t WHERE t.who.name <> 'zero' AND n / a > 0")
    assert {row["a"] for row in rows} == {1, 2}


def random_condition(chance, depth):
    if depth:
        left, right = (random_condition(chance, chance.randrange(depth)) for _ in range(2))
        joined = f"({left} {chance.choice(['AND', 'OR'])} {right})"
        return chance.choice([joined, joined, f"(NOT {joined})"])
    items = ", ".join(chance.sample(["0", "1", "2", "3", "1000"], chance.randint(1, 4)))
    among = chance.choice(
        [*[items] * 4, f"{items}, NULL", f"{items}, b", f"SELECT b FROM t WHERE n IN ({items}, 4)"]
    )
    return chance.choice([f"a IN ({among})", f"a NOT IN ({among})", f"a = {chance.randrange(3)}"])


def test_random_tests_of_membership_are_duckdbs(server, engine):
    chance = random.Random(1)
    for _ in range(12):
        conditions = [random_condition(chance, 3) for _ in range(5)]
        parts = (f"SELECT {k} AS k, n FROM t WHERE {each}" for k, each in enumerate(conditions))
        check(server, engine, " UNION ALL ".join(parts))
