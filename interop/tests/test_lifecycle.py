"""Policies and the commands that drive offload, on the built binary."""

import json

import deltalake
import pulsar
import pyarrow.parquet
import pytest

from interop.harness.messages import encoded, read_all, send_all
from interop.harness.server import Server, topic_path, wait_for
from interop.harness.tables import own_columns, table_rows
from interop.tests.support import avro_bytes, live_files, record


def test_the_narrowest_policy_wins_and_all_outlast_a_restart_and_a_restore(tmp_path):
    config = tmp_path / "lakebed.toml"
    config.write_text('codec = "gzip"\nupkeep = false\nretention_time = "3d"\nmessage_ttl = "1h"\n')
    flags = ("--config", str(config), "--vacuum-after", "2d", "--offload-time", "5m")
    flags_of_lake = ("--read-priority", "tiered-storage-first", "--infer-json", "true")
    with Server(tmp_path, *flags, *flags_of_lake) as server:
        server.command("namespaces", "create", "a/b")
        server.command("topics", "create", "a/b/t")
        for kind, name, verb, *values in [
            ("namespaces", "a/b", "set-lake-policy", "--codec", "snappy", "--layout", "flat"),
            ("namespaces", "a/b", "set-lake-policy", "--container-size", "1M"),
            ("namespaces", "a/b", "set-message-ttl", "--messageTTL", "90"),
            ("namespaces", "a/b", "set-offload-deletion-lag", "--lag", "10m"),
            ("topics", "a/b/t", "set-lake-policy", "--codec", "lz4", "--commit-interval", "2s"),
            ("topics", "a/b/t", "set-lake-policy", "--data-managed-by-pulsar", "true"),
            ("namespaces", "a/b", "set-lake-policy", "--iceberg=false", "--current-key=a,b"),
            ("topics", "a/b/t", "set-lake-policy", "--current-table", "vectors"),
            ("topics", "a/b/t", "set-retention", "--time", "-1", "--size", "2G"),
            ("topics", "a/b/t", "set-offload-threshold", "--size", "10M"),
        ]:
            server.command(kind, verb, name, *values)

        def applied(policy, kind="topics", name="a/b/t"):
            return json.loads(server.command(kind, f"get-{policy}", name, "--applied"))

        for restart in (lambda: None, lambda: (server.kill(), server.start()), server.restore):
            restart()
            assert applied("lake-policy") == {
                "layout": "flat",
                "codec": "lz4",
                "commitIntervalMillis": 2000,
                "containerSizeBytes": 1 << 20,
                "dataManagedByPulsar": True,
                "upkeep": False,
                "vacuumAfterMillis": 2 * 86_400_000,
                "inferJson": True,
                "iceberg": False,
                "currentTable": "vectors",
                "currentIntervalMillis": 60_000,
                "currentKey": ["a", "b"],
            }
            assert applied("retention") == {"retentionTimeInMinutes": -1, "retentionSizeInMB": 2048}
            assert applied("message-ttl") == 90
            assert applied("offload-policies") == {
                "managedLedgerOffloadThresholdInBytes": 10 << 20,
                "managedLedgerOffloadThresholdInSeconds": -1,
                "managedLedgerOffloadDeletionLagInMillis": 600_000,
                "managedLedgerOffloadedReadPriority": "TIERED_STORAGE_FIRST",
            }

        for policy in ("lake-policy", "retention", "offload-policies"):
            server.command("topics", f"remove-{policy}", "a/b/t")
        server.command("namespaces", "remove-message-ttl", "a/b")
        assert (applied("lake-policy")["codec"], applied("message-ttl")) == ("snappy", 3600)
        assert applied("retention")["retentionTimeInMinutes"] == 3 * 1440
        assert applied("offload-policies")["managedLedgerOffloadThresholdInSeconds"] == 300


def test_policy_routes_answer_as_pulsars_do(server):
    server.command("namespaces", "create", "acme/routes")
    server.command("topics", "create", "acme/routes/t")
    namespace, topic = "/admin/v2/namespaces/acme/routes", "/admin/v2/persistent/acme/routes/t"
    lake = "/lakebed/v1/persistent/acme/routes/t/lakePolicy"
    lone_zero = {"retentionTimeInMinutes": 0, "retentionSizeInMB": 5}
    offload = {"managedLedgerOffloadDriver": "s3", "managedLedgerOffloadThresholdInBytes": 7}
    for method, path, body, status, answer in [
        ("GET", f"{topic}/retention", None, 200, None),
        ("POST", f"{namespace}/retention", lone_zero, 400, "both 0"),
        ("POST", f"{topic}/messageTTL?messageTTL=5", None, 204, None),
        ("GET", f"{topic}/messageTTL", None, 200, 5),
        ("POST", f"{namespace}/messageTTL", -1, 412, "a TTL is"),
        ("POST", f"{namespace}/offloadPolicies", offload, 204, None),
        ("GET", f"{namespace}/offloadThreshold", None, 200, 7),
        ("DELETE", f"{namespace}/removeOffloadPolicies", None, 204, None),
        ("GET", f"{namespace}/offloadPolicies", None, 200, None),
        ("GET", f"{topic}2/offloadPolicies", None, 404, "does not exist"),
        ("PUT", f"{topic}/offload", {}, 400, "ledgerId"),
        ("POST", lake, {"codec": "brotli"}, 400, "not one of zstd, snappy"),
        ("POST", lake, {"codex": "zstd"}, 400, "unknown field"),
        ("POST", lake, {"commitIntervalMillis": 0}, 400, "commit interval"),
        ("POST", lake, {"commitIntervalMillis": 2**64 - 1}, 400, "commit interval"),
    ]:
        found_status, found = server.request(method, path, body)
        assert found_status == status, (method, path, found)
        assert answer in found["reason"] if status >= 400 else found == answer, (path, found)


@pytest.mark.parametrize(
    ("codec", "stored"),
    [
        ("zstd", "ZSTD"),
        ("snappy", "SNAPPY"),
        ("lz4", "LZ4"),
        ("gzip", "GZIP"),
        ("none", "UNCOMPRESSED"),
    ],
)
def test_each_codec_is_written_and_replays(server, client, topic, codec, stored):
    server.command("topics", "create", topic)
    server.command("topics", "set-lake-policy", topic, "--codec", codec)
    client.create_producer(topic).send(b"x" * 1000)
    server.make_cold(topic)
    footer = pyarrow.parquet.read_metadata(live_files(server, topic)[0])
    assert footer.row_group(0).column(0).compression.startswith(stored)
    assert [message.data for message in read_all(client, topic)] == [b"x" * 1000]


def test_a_flat_table_is_merged_across_schemas_and_replays_each_partition(own_server):
    server, client = own_server, own_server.client()
    server.command("topics", "create-partitioned-topic", "t", "--partitions", "20")
    assert "--layout flat" in server.log()
    server.command(
        "topics", "set-lake-policy", "t", "--layout", "flat", "--commit-interval", "50ms"
    )
    names = [f"t-partition-{index}" for index in range(20)]
    inner = [record("I", a="long"), record("I", a="long", b=["null", "long"])]
    for version in range(2):
        definition = record(items={"type": "map", "values": inner[version]})
        producer = client.create_producer("t", schema=encoded(definition))
        for _ in range(6):
            send_all(producer, [avro_bytes(definition, {"items": {"k": {"a": 1, "b": 2}}})] * 20)
            server.command("topics", "offload", "t")
            server.command("topics", "offload-status", "t", "--wait-complete")
    warm = [read_all(client, name) for name in names]
    wait_for(lambda: len(live_files(server, "t")) < 8, "a merge")

    assert deltalake.DeltaTable(server.table_path("t")).metadata().partition_columns == []
    rows = table_rows(server, "t")
    assert [own_columns(row)["items"]["k"]["b"] for row in rows] == ([None] * 6 + [2] * 6) * 20
    for file in live_files(server, "t"):
        ids = pyarrow.parquet.read_table(file, columns=["__partition", "__ledger_id", "__entry_id"])
        assert ids == ids.sort_by([(name, "ascending") for name in ids.column_names])
    with pytest.raises(RuntimeError, match="fixed when a table is made"):
        server.command("topics", "set-lake-policy", "t", "--layout", "mirrored")
    server.restore()
    assert [read_all(server.shared_client(), name) for name in names] == warm


def test_offload_by_hand_keeps_what_it_is_told_to_and_waits_while_paused(server, client):
    server.command("namespaces", "create", "acme/manual")
    topic = "acme/manual/t"
    send_all(client.create_producer(topic), [b"x" * 1000] * 60)
    assert server.command("topics", "offload-status", topic).startswith("Offload is off")
    server.command("topics", "offload", topic, "--size-threshold", "11k")
    assert "was a success" in server.command("topics", "offload-status", topic, "-w")
    assert len(table_rows(server, topic)) == 50

    server.command("topics", "pause-offload", topic)
    server.command("topics", "set-offload-threshold", topic, "--size", "0")
    with pytest.raises(RuntimeError, match="is paused"):
        server.command("topics", "offload", topic)
    status = server.command("topics", "offload-status", topic)
    assert "is paused" in status and status.endswith("not in the table: 10\n")
    server.command("topics", "resume-offload", topic)
    server.wait_until_offloaded(topic)
    assert server.admin("GET", f"{topic_path(topic)}/offload")["status"] == "SUCCESS"


def test_the_ttl_and_then_retention_take_messages_from_consumers_and_not_from_sql(
    server, client, topic
):
    client.subscribe(topic, "s").close()
    producer = client.create_producer(topic)
    send_all(producer, [b"old"] * 30)
    server.command("topics", "set-retention", topic, "--time", "0", "--size", "0")
    server.wait_until_offloaded(topic)
    assert len(read_all(client, topic)) == 30

    server.command("topics", "set-message-ttl", topic, "--ttl", "1s")
    wait_for(lambda: not server.ledgers(topic), "the expiry")
    server.command("topics", "remove-message-ttl", topic)
    assert read_all(client, topic) == []
    producer.send(b"new")
    consumer = client.subscribe(topic, "s", initial_position=pulsar.InitialPosition.Earliest)
    assert consumer.receive(10_000).data() == b"new"
    assert server.sql(f"SELECT count(*) AS n FROM {topic}") == [{"n": 31}]
