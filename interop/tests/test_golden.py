"""`testdata/golden/server-v1` holds a data directory and its lake, in format version 1.

Its topics are those of test_clients.py, all cold, and `tail`: a partitioned topic that is half
warm, with a subscription. `messages.json` has a digest of what each gave before it was offloaded.

`lifecycle-v1` is a lake whose one topic is flat, merged, checkpointed, partly expired, continued in
a second table, and paused. `attached-v1` is the lake of a cluster that no longer has its one topic.
`plugin-v1` is such a lake too, with the manifest of a ledger that lost a row before its offload.

`messaging-v1` is a lake with rights, and a topic that is compacted and deduplicated, has had two
exclusive producers, and has a subscription with gaps.

`catalog-v1` is a lake with a schema that has no topic yet, a topic whose schemas were deleted by
force, and a deleted topic whose table is still to go.

`repaired-v1` is a lake with seals, commits with checksums and copies of schema files. Its table has
a log that a repair has begun anew, a range that is given up, and another engine's settled DELETE.

`forgetting-v1` is a lake whose paused topic has two requests to forget. The first is complete, and
the rows of the second are hidden, and still in the files.

`iceberg-v1` is a lake whose topic has two Iceberg publications, and files with each encoding of
values. It also has the mark of a deleted topic's table that was left.

`adopted-v1` is an attached lake with the manifest of a ledger that another driver had offloaded,
and with controls of format 2. `salvage-v1` is what a salvage has noted in `server-v1`'s directory.
"""

import hashlib
import http.client
import json
import shutil
from pathlib import Path

import pulsar
import pytest

from interop.harness.attached import Attached
from interop.harness.iceberg import caught_up
from interop.harness.messages import drain, read_all
from interop.harness.server import Server, run, wait_for
from interop.tests.forget_support import BOB, wait_until_forgotten
from interop.tests.traces import files_in, holders

GOLDEN = Path(__file__).parents[2] / "testdata/golden"


def digest(messages):
    return hashlib.sha256(
        json.dumps(messages, default=bytes.hex, sort_keys=True).encode()
    ).hexdigest()[:16]


def unpack(name, folder):
    shutil.copytree(GOLDEN / name, folder, dirs_exist_ok=True)
    return json.loads((folder / "messages.json").read_text())


@pytest.mark.parametrize("restores", [False, True])
def test_version_1_opens_whole(tmp_path, restores):
    expected = unpack("server-v1", tmp_path)
    if restores:
        shutil.rmtree(tmp_path / "data")
    with Server(tmp_path, *["--restore"] * restores) as server:
        client = server.client()
        assert {topic: digest(read_all(client, topic)) for topic in expected} == expected
        tail = [message.data for message in read_all(client, "acme/shop/tail-partition-1")]
        assert tail == [b"cold 0", b"cold 1", b"warm"][: 2 if restores else 3]
        assert client.subscribe("acme/shop/tail", "s").receive(10_000).data() == b"cold 1"
        assert server.admin("GET", "schemas/public/default/java_json/schema")["type"] == "JSON"
        assert server.admin("GET", "namespaces/acme/shop/offloadThreshold") == -2
        assert server.sql("SELECT count(*) AS n FROM go_avro") == [{"n": 3}]


def test_version_1_of_a_topic_with_a_long_life(tmp_path):
    expected = unpack("lifecycle-v1", tmp_path)
    with Server(tmp_path, "--restore") as server:
        client = server.client()
        assert {topic: digest(read_all(client, topic)) for topic in expected} == expected
        assert server.command("topics", "offload-status", "t").count("is paused") == 2
        assert (
            "s"
            in server.admin("GET", "persistent/public/default/t/partitioned-stats")["subscriptions"]
        )


def test_version_1_of_an_attached_lake(broker, tmp_path):
    expected = unpack("attached-v1", tmp_path)
    with Attached(tmp_path / "a", broker, "golden", "--listen", "127.0.0.1:0") as process:
        assert {"golden": digest(read_all(process.client(), "golden"))} == expected
        assert '"codec": "snappy"' in process.command("topics", "get-lake-policy", "golden")


def pages_of(process, path):
    connection = http.client.HTTPConnection(process.admin_url.removeprefix("http://"))
    connection.request("GET", path)
    answer = connection.getresponse()
    assert answer.status == 200
    return digest(answer.read())


def test_version_1_of_a_ledgers_manifest(broker, tmp_path):
    expected = unpack("plugin-v1", tmp_path)
    with Attached(tmp_path / "a", broker, "golden") as process:
        assert {path: pages_of(process, path) for path in expected} == expected


def test_version_1_of_subscriptions_producers_and_compaction(tmp_path):
    shutil.copytree(GOLDEN / "messaging-v1", tmp_path, dirs_exist_ok=True)
    with Server(tmp_path, "--restore") as server:
        client = server.client()
        view = client.create_reader("t", pulsar.MessageId.earliest, is_read_compacted=True)
        assert [message.data for message in drain(view)] == [b"9", b"10", b"11"]
        consumer = client.subscribe(
            "t", "s", pulsar.ConsumerType.Shared, batch_index_ack_enabled=True
        )
        assert [int(consumer.receive(10_000).data()) for _ in range(5)] == [0, 1, 2, 5, 11]
        assert client.create_producer("t", producer_name="p").last_sequence_id() == 9
        assert server.admin("GET", "persistent/public/default/t/stats")["topicEpoch"] == 1
        assert server.admin("GET", "namespaces/public/default/permissions") == {"r": ["consume"]}
        assert server.admin("GET", "tenants/acme")["adminRoles"] == ["owner"]


def test_version_1_of_reservations_eras_and_deletions(tmp_path):
    shutil.copytree(GOLDEN / "catalog-v1", tmp_path, dirs_exist_ok=True)
    with Server(tmp_path, "--restore") as server:
        assert server.admin("GET", "schemas/public/default/reserved/schema")["type"] == "STRING"
        latest = server.admin("GET", "schemas/public/default/eras/schema")
        assert (latest["version"], json.loads(latest["data"])["fields"][0]["name"]) == (0, "s")
        assert [message.data for message in read_all(server.client(), "eras")] == [
            b"\x02",
            b"\x02x",
        ]
        wait_for(lambda: not any(server.table_path("doomed").rglob("*.*")), "the table's deletion")


def test_version_1_of_seals_and_repairs(tmp_path):
    expected = unpack("repaired-v1", tmp_path)
    shutil.rmtree(tmp_path / "lake/public/default/t/_lakebed")
    with Server(tmp_path, "--restore") as server:
        assert {"t": digest(read_all(server.client(), "t"))} == expected
        totals = json.loads(server.command("verify", "t", "--format", "json"))
        assert (totals["messages"], totals["lostRanges"]) == (69, 1)
        assert server.command("topics", "repair", "t").endswith("has no damage\n")

    # Only a seal covers the footer's metadata.
    for file in server.table_path("t").glob("*/*.parquet"):
        file.write_bytes(file.read_bytes().replace(b"spark.version", b"spark.versioN"))
    assert "checksum" in run("verify", "t", "--lake", server.lake).stderr


def test_version_1_of_requests_to_forget(tmp_path):
    expected = unpack("forgetting-v1", tmp_path)
    with Server(tmp_path, "--restore") as server:
        assert {"t": digest(read_all(server.client(), "t"))} == expected
        assert holders(BOB, files_in(server.lake))
        server.command("topics", "set-lake-policy", "t", "--commit-interval", "200ms")
        server.command("topics", "resume-offload", "t")
        requests = wait_until_forgotten(server, "t")["requests"]
        assert [request["messages"] for request in requests] == [3, 6]
        assert holders(BOB, files_in(server.lake)) == []
        assert {"t": digest(read_all(server.client(), "t"))} == expected


def test_version_1_of_iceberg_metadata_and_of_a_left_tables_mark(tmp_path):
    expected = unpack("iceberg-v1", tmp_path)
    stored = sorted((tmp_path / "lake/public/default/t/_iceberg/metadata").glob("v*.json"))
    last = json.loads(stored[-1].read_text())
    with Server(tmp_path, "--restore", "--commit-interval", "200ms") as server:
        assert {"t": digest(read_all(server.client(), "t"))} == expected
        table = caught_up(server, "t")
        assert str(table.metadata.table_uuid) == last["table-uuid"]
        assert table.metadata.last_sequence_number > last["last-sequence-number"]
        assert table.schema().highest_field_id == last["last-column-id"]
        assert sorted(table.scan().to_arrow()["n"].to_pylist()) == list(range(2001))

        server.client().create_producer("left").send(b"x")
        server.wait_until_offloaded("left")
        assert server.table_path("left~2").is_dir()


def test_version_1_of_an_adopted_ledger_and_version_2_of_the_controls(broker, tmp_path):
    expected = unpack("adopted-v1", tmp_path)
    with Attached(tmp_path / "a", broker, "golden") as process:
        assert {path: pages_of(process, path) for path in expected} == expected
        policy = json.loads(process.command("topics", "get-lake-policy", "golden"))
        assert (policy["iceberg"], policy["inferJson"]) == (False, True)


def test_version_1_of_what_a_salvage_has_sent(tmp_path):
    unpack("server-v1", tmp_path)
    old = (tmp_path / "data").rename(tmp_path / "old")
    shutil.copy(GOLDEN / "salvage-v1/salvaged.json", old)
    with Server(tmp_path, "--restore") as server:
        flags = ["--data-dir", old, "--lake", server.lake, "--send", "--url", server.url]

        def tail_after_a_salvage():
            assert run("storage", "salvage", *flags).returncode == 0
            return read_all(server.client(), "acme/shop/tail-partition-1")[-1].data

        assert tail_after_a_salvage() == b"cold 1"
        (old / "salvaged.json").unlink()
        assert tail_after_a_salvage() == b"warm"
