"""Files as people save them, through `lakebed produce` and back out of `lakebed consume`."""

import gzip
import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pyarrow
import pyarrow.parquet
import pytest

from interop.harness.messages import read_all
from interop.tests.commands import consume, produce, refusal, values
from interop.tests.support import avro_bytes, record

CLEAN = """id,name,zip,price,day,at,ok
1,Zoë,02134,1234.5,2024-01-31,2024-01-31T13:05:00Z,true
2,"Lee, ""Al""
Jr",10115,NA,2024-02-03,,false
"""
ROWS = [
    {"id": 1, "name": "Zoë", "zip": "02134", "price": 1234.5, "day": "2024-01-31"}
    | {"at": "2024-01-31T13:05:00Z", "ok": True},
    {"id": 2, "name": 'Lee, "Al"\nJr', "zip": "10115", "price": None, "day": "2024-02-03"}
    | {"at": None, "ok": False},
]
TYPES = ["long", "string", "string", "double", "date", "timestamp-micros", "boolean"]


def with_days(first, second):
    return CLEAN.replace("2024-01-31,", f"{first},").replace("2024-02-03", second)


def parted_by(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"Lee{delimiter}", "Lee,")


SPELLINGS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no_last_line_end": CLEAN.strip(),
    "utf16": CLEAN.encode("utf-16"),
    "utf16_big_endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "semicolons": parted_by(";"),
    "tabs": parted_by("\t"),
    "pipes": parted_by("|"),
    "spaces": parted_by(" , "),
    "sep_line": "sep=;\n" + parted_by(";"),
    "decimal_comma": parted_by(";").replace("1234.5", "1.234,5"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "exponent": CLEAN.replace("1234.5", "1.2345E+3"),
    "title": "Sales, by day\n\n" + CLEAN,
    "padded_title": "Sales,,,,,,\nExported:,2024-03-01,,,,,\n,,,,,,\n" + CLEAN,
    "empty_rows": CLEAN.replace("true\n", "true\n\n  \n,,,,,,\n") + ",,,,,,\n\n",
    "trailing_delimiter": CLEAN.replace("ok\n", "ok,\n").replace("e\n", "e,\n"),
    "quoted_nulls": CLEAN.replace("NA", '"NA"').replace(",,", ',"",'),
    "capitals": CLEAN.replace("true", "TRUE").replace("false", "False"),
    "day_first": with_days("31/01/2024", "03/02/2024"),
    "month_first": with_days("1/31/2024", "2/3/2024"),
    "dots": with_days("31.01.2024", "3.2.2024"),
    "year_slashes": with_days("2024/01/31", "2024/2/3"),
    "month_names": with_days("31 Jan 2024", '"February 3, 2024"'),
    "zone": CLEAN.replace("T13:05:00Z", " 14:05+01:00"),
    "half_days": CLEAN.replace("2024-01-31T13:05:00Z", "1/31/2024 1:05 PM"),
    "json_lines": "".join(json.dumps(row) + "\n" for row in ROWS),
    "json_lines_utf16": "\r\n\r\n".join(map(json.dumps, ROWS)).encode("utf-16"),
}


@pytest.fixture
def save(tmp_path):
    def save(content, name="rows"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def types_of(summary):
    kinds = [field["type"][1] for field in summary["schema"]["fields"]]
    return [k if isinstance(k, str) else k.get("logicalType", k["type"]) for k in kinds]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_gives_the_clean_rows(server, topic, save, spelling):
    summary = produce(server, topic, save(SPELLINGS[spelling]))
    assert (values(server, topic), types_of(summary)) == (ROWS, TYPES)
    assert ("line 1: this is passed over" in summary["warnings"]) == ("title" in spelling)


DOUBTS = {
    "order": (
        "d\n01/02/2024\n",
        'line 2: "01/02/2024" may have its day or its month first',
        ["--date-format", "%d/%m/%Y"],
        {"d": "2024-02-01"},
    ),
    "century": (
        "d\n1/31/24\n",
        'line 2: "1/31/24" has no century',
        ["--date-format", "%m/%d/%y"],
        {"d": "2024-01-31"},
    ),
    "comma": ('n\n"1,234"\n', "thousands or a fraction", ["--decimal-mark", "."], {"n": 1234}),
    "point": ("n;m\n1.234;5\n", 'line 2: "1.234"', ["--decimal-mark", ","], {"n": 1234, "m": 5}),
    "latin": (b"s\n\xe9\n", "line 2: it is not UTF-8", ["--encoding", "latin1"], {"s": "é"}),
    "unmarked": ("s\né\n".encode("utf-16-le"), "UTF-16", ["--encoding", "utf-16le"], {"s": "é"}),
    "no_header": ("1,x\n", 'line 1: "1" is no name', ["--columns", "a,b"], {"a": 1, "b": "x"}),
    "years": ("a,2024\nx,1\n", "--header-line", ["--header-line", "1"], {"a": "x", "_2024": 1}),
    "short_year": (
        "d,e\n13/02/2024,01/02/24\n",
        "has no century",
        ["--drop-field", "e"],
        {"d": "2024-02-13"},
    ),
    "list": ('i,w\n"1,2",1.250\n', '"1.250"', ["--decimal-mark", "."], {"i": "1,2", "w": 1.25}),
    "both_marks": (
        "w;p;v\n1,234;2,50;1.5\n",
        '"1,234" may have thousands',
        ["--decimal-mark", ","],
        {"w": 1.234, "p": 2.5, "v": "1.5"},
    ),
    "gap": (
        "a,,c\nx,y,z\n",
        "or line 2 may be",
        ["--header-line", "1"],
        {"a": "x", "c": "z", "column_2": "y"},
    ),
    "one_column": ("s\na|b\n", "--delimiter", ["--delimiter", ","], {"s": "a|b"}),
    "twice": (
        "a b,a-b\n1,2\n",
        "would have one name",
        ["--header-line", "1", "--columns", "a,b"],
        {"a": 1, "b": 2},
    ),
}


@pytest.mark.parametrize("doubt", DOUBTS)
def test_a_doubt_is_named_and_a_flag_settles_it(server, topic, save, doubt):
    content, cause, flags, row = DOUBTS[doubt]
    error = refusal(server, topic, save(content))
    assert cause in error and error.endswith("Nothing was sent")
    produce(server, topic, save(content), *flags)
    assert values(server, topic) == [row]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n3\n4,5\n", "line 3: it has 1 cell"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: it has 3 cells"),
        ('a,b\n1,"x\n2,y\n', "line 2: a quote is opened"),
        ('a,b\n1,2\n1,"x"y\n', "line 3: text follows a closing quote"),
        ("", "it is empty"),
        ('{"a": 1}\n{"a": 2,}\n', "line 2: "),
        ('[{"a": 1}]', "line 1: it is no JSON object"),
        ('{\n"a": 1}', "line 1: its JSON ends too soon"),
        (gzip.compress(b"a\n1\n", mtime=0), "zcat"),
        (b"Obj\x01\x02", "cut short"),
        (b"PAR1\x00 and no more", "Parquet"),
    ],
)
def test_a_broken_file_sends_nothing(server, save, content, cause):
    error = refusal(server, "broken", save(content))
    assert cause in error and "rows: " in error and error.endswith("Nothing was sent")


def test_na_is_null_unless_it_is_quoted_or_null_says_otherwise(server, save):
    file = save('country,n\nNA,1\n"NA",\n,3\n')
    warnings = produce(server, "na", file)["warnings"]
    assert 'line 2: "NA"' in warnings and '"country"' in warnings and "--null" in warnings
    assert [row["country"] for row in values(server, "na")] == [None, "NA", None]
    assert produce(server, "namibia", file, "--null", "")["warnings"] == ""
    assert [row["country"] for row in values(server, "namibia")] == ["NA", "NA", None]
    produce(server, "dashes", save("s,n\n-,-\n,1\nNA,\n"), "--null", "-")
    found = [tuple(row.values()) for row in values(server, "dashes")]
    assert found == [(None, None), ("", 1), ("NA", None)]
    produce(server, "sentinel", save('n\n"-999"\n1\n'), "--null", "-999")
    assert values(server, "sentinel") == [{"n": None}, {"n": 1}]


def test_what_a_number_would_spoil_stays_text(server, topic, save):
    text = "big,wide,phone,dirty\n99999999999999999999,9007199254740993,+4930,1\n1,0.5,+1,n/a\n"
    summary = produce(server, topic, save(text))
    assert types_of(summary) == ["string"] * 4
    assert 'line 3: "n/a" makes the column "dirty" text' in summary["warnings"]
    assert list(values(server, topic)[0].values()) == text.splitlines()[1].split(",")


def test_what_a_spreadsheet_has_disguised_is_warned_of(server, topic, save):
    text = "Ship date,price,n\n45322,$1.5,45322\nTotal,$1.5,45322\n"
    warnings = produce(server, topic, save(text))["warnings"]
    assert 'line 2: "45322" is read as a number' in warnings and '"n"' not in warnings
    assert (
        'line 2: "$1.5" has a unit' in warnings
        and "line 3: this looks like a row of totals" in warnings
    )


def test_no_doubt_is_settled_by_a_guess_or_by_another_file(server, topic, save):
    us, uk = save("d,zip\n1/31/2024,90210\n", "us"), save("d\n01/02/2024\n", "uk")
    assert 'uk: line 2: "01/02/2024" may have' in refusal(server, topic, us, uk)
    produce(server, topic, us)
    for text, flags, cause in [
        ("zip\n02134\n", [], '"02134" would lose its first character'),
        ("d\n01/02/2024\n13/02/2024\nn/a\n", [], '"01/02/2024" can be read in two ways'),
        ("d\n01/02/24\n", ["--date-format", "%d/%m/%Y"], "has no century"),
    ]:
        assert cause in refusal(server, topic, *flags, input=text)
    assert "JSON object" in refusal(server, topic, "--value", "")
    assert len(values(server, topic)) == 1


def test_nested_json_keeps_its_shape(server, topic, save):
    rows = [
        {"to": {"city": "Oslo", "at": [1, 2.5]}, "any": [1], "né": "NA"},
        {"to": None, "any": {"a": 1}, "né": "7"},
    ]
    produce(server, topic, save("\n".join(map(json.dumps, rows))))
    assert values(server, topic) == [row | {"any": json.dumps(row["any"])} for row in rows]


def test_a_given_schema_decides_the_types(server, client, topic, save):
    decimal = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}
    size = {"type": "enum", "name": "Size", "symbols": ["S", "L"]}
    tags = {"type": "map", "values": "int"}
    definition = record(id="int", price=decimal, size=size, tags=["null", tags], unit="string")
    definition["fields"][-1]["default"] = "kg"
    schema = save(("\ufeff" + json.dumps(definition)).encode("utf-16-le"), "schema")
    text = 'ID,Price,size,tags\n007,-12.5,L,"{""a b"": 1}"\n8.0,1.234,S,\n'
    error = refusal(server, topic, save(text), "--schema", schema)
    assert error.endswith('line 3: price: "1.234" is no decimal. Sent before that: 1 message')
    row = {"id": 7, "price": Decimal("-12.50"), "size": "L", "tags": {"a b": 1}, "unit": "kg"}
    assert [message.data for message in read_all(client, topic)] == [avro_bytes(definition, row)]
    assert 'no field for "x"' in refusal(server, topic, save("id,x\n1,2\n"), "--schema", schema)


def test_a_later_file_takes_the_topics_types_and_adds_its_columns(server, topic, save):
    produce(server, topic, save("a,b\n1.5,x\n", "first"), save("b,a\ny,2\n", "second"))
    produce(server, topic, input="b,c,a\n007,true,3\n")
    assert values(server, topic)[1:] == [{"a": 2.0, "b": "y"}, {"a": 3.0, "b": "007", "c": True}]
    assert server.sql(f"SELECT sum(a) AS a, count(c) AS c FROM {topic}") == [{"a": 6.5, "c": 1}]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_an_avro_file_is_sent_in_its_own_bytes(server, client, topic, save, codec):
    tags = {"type": "map", "values": ["null", "double"]}
    definition = record(id="long", tags=tags, next=["null", "R"])
    rows = [
        {"id": n, "tags": dict.fromkeys("zyxw"[: n % 5], 0.5), "next": None} for n in range(300)
    ]
    rows[1]["next"] = rows[0]
    fastavro.writer(out := io.BytesIO(), definition, rows, codec=codec, sync_interval=500)
    produce(server, topic, save(out.getvalue()), "--key-field", "id")
    found = [(message.key, message.data) for message in read_all(client, topic)]
    assert found == [(str(row["id"]), avro_bytes(definition, row)) for row in rows]
    error = refusal(server, topic, save(out.getvalue()[:-20]))
    assert "cut short. Sent before that: 2" in error


@pytest.mark.parametrize("has_int96", [False, True])
def test_a_parquet_file_keeps_its_values(server, topic, tmp_path, has_int96):
    columns = {
        "small": pyarrow.array([-1, None], pyarrow.int8()),
        "unsigned": pyarrow.array([2**64 - 1, 0], pyarrow.uint64()),
        "a name": pyarrow.array(["é", None]).dictionary_encode(),
        "price": pyarrow.array([Decimal("1.50"), None]),
        "day": pyarrow.array([date(2024, 1, 31), None]),
        "at": pyarrow.array([datetime(9999, 12, 31, tzinfo=UTC), None]),
        "items": pyarrow.array([[{"né é": 1}, None], None]),
        "tags": pyarrow.array([[(1, "x")], []], pyarrow.map_(pyarrow.int32(), pyarrow.string())),
        "secret": pyarrow.array(["a", "b"]),
    }
    file = tmp_path / "rows"
    pyarrow.parquet.write_table(
        pyarrow.table(columns), file, use_deprecated_int96_timestamps=has_int96
    )
    with file.open() as stream:
        produce(server, topic, "--drop-field", "secret", "--key-field", "day", stdin=stream)
    first, second = consume(server, topic)
    assert (first["key"], second["key"]) == ("2024-01-31", None)
    assert first["value"] == {
        "small": -1,
        "unsigned": 2**64 - 1,
        "a_name": "é",
        "price": 1.5,
        "day": "2024-01-31",
        "at": "9999-12-31T00:00:00Z",
        "items": [{"né_é": 1}, None],
        "tags": {"1": "x"},
    }
    assert second["value"] == dict.fromkeys(first["value"]) | {"unsigned": 0, "tags": {}}
