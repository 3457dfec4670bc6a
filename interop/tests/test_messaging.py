"""What the comparison with Pulsar cannot show: restarts, memory, `latest`, and the commands."""

import json
import re
from pathlib import Path

import pulsar
import pytest

from interop.harness import wire
from interop.harness.messages import drain, read_all, send_all
from interop.harness.server import Server, topic_path, wait_for
from interop.tests.support import batching_producer, record, send_avro

EARLIEST = {"initial_position": pulsar.InitialPosition.Earliest}
PAGE = (Path(__file__).parents[2] / "docs/reference/sql.md").read_text()


def compacted(client, topic):
    reader = client.create_reader(topic, pulsar.MessageId.earliest, is_read_compacted=True)
    return [(message.key, message.data) for message in drain(reader)]


def test_acknowledgements_inside_many_batches_and_sequence_ids_outlive_a_kill(tmp_path):
    with Server(tmp_path, "--deduplication", "true") as server:
        options = {
            "consumer_type": pulsar.ConsumerType.Shared,
            "batch_index_ack_enabled": True,
            **EARLIEST,
        }
        client = server.client()
        send_all(
            batching_producer(client, "t", 2, producer_name="p"), [b"%d" % n for n in range(24_000)]
        )
        consumer = client.subscribe("t", "s", **options)
        for message in [consumer.receive(30_000) for _ in range(24_000)][::2]:
            consumer.acknowledge(message)
        consumer.close()
        # This is saved at once, and with it what was acknowledged before.
        server.command("topics", "skip", "t", "--subscription", "s", "--count", "0")
        server.close_clients()
        server.kill()
        client = server.start().client()
        producer = client.create_producer("t", producer_name="p")
        # This client gives a batch only its first message's id.
        assert producer.last_sequence_id() == 23_998
        producer.send(b"repeated", sequence_id=23_998)
        producer.send(b"24001", sequence_id=24_000)
        consumer = client.subscribe("t", "s", **options)
        assert [int(consumer.receive(30_000).data()) for _ in range(12_001)] == list(
            range(1, 24_002, 2)
        )


def test_a_consumer_that_stops_reading_is_not_read_for(own_server):
    sent = send_all(
        own_server.client().create_producer("t", block_if_queue_full=True), [bytes(100_000)] * 1000
    )

    def given():
        return own_server.admin("GET", f"{topic_path('t')}/stats")["subscriptions"]["raw"][
            "msgOutCounter"
        ]

    with wire.Connection(own_server) as stalled:
        stalled.read_entries("t", 1)
        assert len(read_all(own_server.client(), "t")) == len(sent)
        # The kernel's buffers hold a few megabytes more.
        assert given() < 200
        assert all(stalled.ask(b"")[0] == wire.MESSAGE for _ in sent[1:])


def test_producers_far_beyond_the_memory_lose_nothing(tmp_path):
    with Server(tmp_path, "--memory", "32M") as server:
        server.command("namespaces", "set-offload-threshold", "public/default", "--size", "-2")
        producer = server.client().create_producer(
            "t", block_if_queue_full=True, send_timeout_millis=0
        )
        ids = send_all(producer, (b"%099999d" % n for n in range(2000)))
        messages = read_all(server.client(), "t")
        assert [(each.id, int(each.data[-9:])) for each in messages] == list(
            zip(ids, range(2000), strict=True)
        )


def test_a_held_producer_goes_on_and_stores_nothing_twice(server, client, topic):
    consumer = client.subscribe(topic, "s")
    server.command(
        "topics", "set-backlog-quota", topic, "--limit", "1K", "--policy", "producer_request_hold"
    )
    producer = client.create_producer(topic, send_timeout_millis=0)
    producer.send(bytes(2000))
    wait_for(
        lambda: not server.admin("GET", f"{topic_path(topic)}/stats")["publishers"], "the hold"
    )
    producer.send_async(b"held", None)
    consumer.acknowledge(consumer.receive(5000))
    assert consumer.receive(60_000).data() == b"held"
    assert len(read_all(client, topic)) == 2


def test_latest_and_the_compacted_view_agree_in_both_tiers_and_in_spark(server, client, spark):
    server.command("topics", "create-partitioned-topic", "prices", "--partitions", "2")
    producers = [
        client.create_producer(f"prices-partition-{n}", schema=pulsar.schema.StringSchema())
        for n in (0, 1)
    ]
    for key, value in [("a", "1"), ("b", "1"), ("c", "1"), ("", "keyless"), ("a", "2"), ("b", "")]:
        producers[0].send(value, partition_key=key or None)
    assert compacted(client, "prices-partition-0")[-1] == ("b", b"")
    server.command("topics", "compact", "prices")
    assert "success" in server.command("topics", "compaction-status", "prices", "--wait-complete")
    assert compacted(client, "prices-partition-0") == [("c", b"1"), ("a", b"2")]
    producers[1].send("moved", partition_key="c")

    expected = [{"__key": "a", "value": "2"}, {"__key": "c", "value": "moved"}]
    for name in ("prices", "public.default.prices", "persistent://public/default/prices"):
        assert server.sql(f"SELECT __key, value FROM latest('{name}') ORDER BY 1") == expected
        server.make_cold("prices-partition-0")
    joined = "SELECT count(*) AS n FROM latest('prices') l JOIN prices p ON l.__key = p.__key"
    assert server.sql(joined) == [{"n": 4}]

    server.wait_until_offloaded("prices-partition-1")
    spark.read.format("delta").load(str(server.table_path("prices"))).createOrReplaceTempView(
        "prices"
    )
    rows = spark.sql(re.search(r"```sql\n(SELECT \* EXCEPT.*?)```", PAGE, re.DOTALL)[1]).collect()
    assert sorted((row["__key"], row["value"]) for row in rows) == [("a", "2"), ("c", "moved")]


def test_latest_of_bytes_and_of_records(server, client, topic):
    producer = client.create_producer(topic)
    for key, value in [("a", b"1"), ("b", b"1"), ("a", b"")]:
        producer.send(value, partition_key=key)
    assert server.sql(f"SELECT __key FROM latest('{topic}')") == [{"__key": "b"}]
    send_avro(client, "keyless", record(n="long"), {"n": 1})
    assert server.sql("SELECT * FROM latest('keyless')") == []
    for query, cause in [
        ("latest(1)", "takes a topic's name"),
        ("latest('x\"; DROP')", "has no table"),
    ]:
        with pytest.raises(RuntimeError, match=cause):
            server.sql(f"SELECT * FROM {query}")


def test_the_commands_for_subscriptions_and_policies(server, client):
    def topics(verb, *flags):
        printed = server.command("topics", verb, "tools/own/a+b", *flags)
        return json.loads(printed) if printed else None

    def backlog_after(verb, *flags):
        topics(verb, "--subscription", "s +", *flags)
        return topics("stats")["subscriptions"]["s +"]["msgBacklog"]

    server.command("namespaces", "create", "tools/own")
    ids = send_all(client.create_producer("tools/own/a+b"), [b"x"] * 10)
    assert backlog_after("create-subscription", "--messageId", "earliest") == 10
    assert backlog_after("skip", "--count", "3") == 7
    assert backlog_after("reset-cursor", "--messageId", f"{ids[8][0]}:{ids[8][1]}") == 2
    assert backlog_after("clear-backlog") == 0
    assert backlog_after("reset-cursor", "--time", "1h") == 10
    assert backlog_after("expire-messages", "--expireTime", "1h") == 10
    assert backlog_after("expire-messages", "--expireTime", "0") == 0
    assert topics("last-message-id")["entryId"] == ids[-1][1]

    topics("set-compaction", "--threshold", "1M", "--time-to-retain", "1m")
    server.command("namespaces", "set-compaction", "tools/own", "--max-compacted-lag", "1h")
    policy = {
        "thresholdBytes": 1 << 20,
        "maxCompactedLagMillis": 3_600_000,
        "timeToRetainMillis": 60_000,
    }
    assert topics("get-compaction", "--applied") == policy
    topics("set-deduplication", "--enable")
    topics("set-backlog-quota", "--limitTime", "1h", "--policy", "producer_exception")
    assert (
        topics("get-deduplication")
        and topics("get-backlog-quotas")["message_age"]["limitTime"] == 3600
    )

    topics("compact")
    server.command("topics", "compaction-status", "tools/own/a+b", "-w")
    assert server.command("topics", "subscriptions", "tools/own/a+b") == "__compaction\ns +\n"
    topics("unsubscribe", "--subscription", "__compaction")
    server.command("namespaces", "unsubscribe", "tools/own", "--sub", "s +")
    assert topics("subscriptions") is None
    with pytest.raises(RuntimeError, match="has 1 topics"):
        server.command("namespaces", "delete", "tools/own")
    server.command("tenants", "delete", "tools", "--force")
    assert "tools" not in server.command("tenants", "list")


def test_what_is_not_offered_says_so(server):
    for path in (
        "v3/functions/public/default",
        "v3/transactions/coordinators",
        "v2/persistent/a/b/c/subscription/s/replicatedSubscriptionStatus",
        "v2/non-persistent/a/b/c/stats",
    ):
        status, answer = server.request("GET", f"/admin/{path}")
        assert status == 501 and "does not offer" in answer["reason"]
