"""The pipeline of `lakebed produce`, as stock clients and a real broker see it."""

import io
import json
import os
import pty
import signal
import subprocess
import threading
import time
from collections import Counter

import fastavro
import pulsar
import pytest

from interop.harness.messages import read_all
from interop.harness.server import binary, run, topic_path, wait_for
from interop.tests.commands import consume, numbered, produce, refusal, running, values
from interop.tests.credentials import guard_flags, token
from interop.tests.relay import Relay
from interop.tests.support import in_background

SEND, SEND_RECEIPT = 6, 7


def by_partition(target, topic, count):
    client = target.client()
    return [read_all(client, f"{topic}-partition-{index}") for index in range(count)]


@pytest.mark.parametrize("codec", ["none", "lz4", "zlib", "zstd", "snappy", "unbatched"])
def test_a_stock_client_reads_what_is_sent(target, topic, codec):
    flags = ["--no-batching"] if codec == "unbatched" else ["--compression", codec]
    intercept = ["--key-field", "k", "--drop-field", "k", "--property", "a=b=c"]
    summary = produce(target, topic, *flags, *intercept, input=numbered(300))
    schema = json.loads(target.admin("GET", f"schemas/public/default/{topic}/schema")["data"])
    messages = read_all(target.client(), topic)
    found = [fastavro.schemaless_reader(io.BytesIO(each.data), schema) for each in messages]
    assert found == [{"n": n} for n in range(300)] == values(target, topic)
    assert [each.key for each in messages] == [f"key {n % 7}" for n in range(300)]
    assert all(each.properties == {"a": "b=c"} for each in messages)
    assert summary["messages"] == 300
    assert summary["batches"] == len({each.id[:2] for each in messages})
    assert (summary["batches"] == 300) == (codec == "unbatched")


def test_keys_go_where_a_stock_client_sends_them(target, topic):
    target.admin("PUT", f"{topic_path(topic)}/partitions", 3)
    produce(target, topic, "--key-field", "k", input=numbered(70))
    found = {m.key: i for i, own in enumerate(by_partition(target, topic, 3)) for m in own}

    def java_hash(key):
        return sum(ord(c) * 31**power for power, c in enumerate(reversed(key))) & 0x7FFFFFFF

    assert found == {f"key {n}": java_hash(f"key {n}") % 3 for n in range(7)}
    assert sorted(value["n"] for value in values(target, topic)) == list(range(70))


@pytest.mark.parametrize(
    ("flags", "sizes"),
    [
        (["--batch-messages", "10", "--batch-delay", "1m"], [30, 30, 30]),
        (["--routing", "round-robin", "--key", "k", "--no-batching"], [30, 30, 30]),
        (["--routing", "single", "--batch-messages", "10"], [0, 0, 90]),
        (["--partition", "2"], [0, 0, 90]),
        (["--memory", "1", "--batch-delay", "1m"], [30, 30, 30]),
        (["--max-pending", "5", "--batch-messages", "50", "--batch-delay", "1m"], [30, 30, 30]),
    ],
)
def test_routing(server, topic, flags, sizes):
    server.admin("PUT", f"{topic_path(topic)}/partitions", 3)
    produce(server, topic, *flags, input=numbered(90))
    found = [len(own) for own in by_partition(server, topic, 3)]
    assert (found if "--partition" in flags else sorted(found)) == sizes


def test_a_slow_stream_is_sent_as_it_comes_and_moves_on(server, topic):
    server.admin("PUT", f"{topic_path(topic)}/partitions", 2)
    with running(server, "produce", topic) as process:
        for n in range(2):
            print(numbered(1, n), end="", file=process.stdin, flush=True)
            wait_for(lambda n=n: len(values(server, topic)) == n + 1, "the message")
        _, errors = process.communicate('{"n": "x"}\n')
    assert [len(own) for own in by_partition(server, topic, 2)] == [1, 1]
    assert process.returncode == 1
    assert errors.endswith('line 3: n: "x" is no long. Sent before that: 2 messages\n')


def test_a_trickle_is_not_held_back(server, topic):
    server.command("topics", "create", topic)
    with running(server, "produce", topic) as process:
        with in_background(lambda: print(numbered(1), end="", file=process.stdin, flush=True), 0.1):
            wait_for(lambda: values(server, topic), "the first messages", 30)
        assert "Sent" in process.communicate()[0]


@pytest.mark.parametrize("flags", [["--max-pending", "20"], ["--memory", "660"]])
def test_no_more_is_pending_than_is_allowed(server, topic, flags):
    sends, may_answer = [], threading.Event()

    def hold_receipts(frame, kind, fields):
        sends.extend([fields] * (kind == SEND))
        assert kind != SEND_RECEIPT or may_answer.wait(60)
        return frame

    with (
        Relay(0, server.url, hold_receipts) as relay,
        running(relay, "produce", topic, "--no-batching", *flags) as process,
    ):
        process.stdin.write(numbered(50))
        process.stdin.close()
        wait_for(lambda: len(sends) >= 20, "the first sends")
        time.sleep(0.5)
        assert len(sends) == 20
        may_answer.set()
        assert process.wait(60) == 0
    assert len(values(server, topic)) == 50


@pytest.mark.parametrize("is_deduplicated", [True, False])
def test_what_has_no_receipt_is_sent_again_in_order(server, topic, is_deduplicated):
    server.command("topics", "create", topic)
    server.command("topics", "set-deduplication", topic, "-e" if is_deduplicated else "-d")
    counts = Counter()

    def lose_some(frame, kind, _):
        """The first connection stores 30 of the 50 batches, and brings 20 receipts."""
        counts[kind] += 1
        if (kind, counts[kind]) == (SEND, 50):
            wait_for(lambda: counts[SEND_RECEIPT] == 30, "the receipts")
            relay.cut()
        lost = {SEND: range(31, 51), SEND_RECEIPT: range(21, 31)}
        return b"" if counts[kind] in lost.get(kind, []) else frame

    with Relay(0, server.url, lose_some) as relay:
        summary = produce(
            relay, topic, "--batch-messages", "10", "--batch-delay", "1m", input=numbered(500)
        )
    found = [value["n"] for value in values(server, topic)]
    assert list(dict.fromkeys(found)) == list(range(500))
    assert (len(found) == 500) == is_deduplicated
    assert summary["messages"] == 500 and "went out again" in summary["warnings"]


def test_it_outlasts_a_crash_and_an_unload_but_not_its_timeout(own_server, broker):
    for target, upset in [
        (own_server, lambda: (own_server.kill(), own_server.start())),
        (broker, lambda: broker.admin("PUT", f"{topic_path('upset')}/unload")),
    ]:
        with running(target, "produce", "upset") as process:
            print(numbered(5), end="", file=process.stdin, flush=True)
            wait_for(
                lambda t=target: (
                    run("consume", "upset", "-n1", "--no-follow", "--url", t.url).stdout
                ),
                "a send",
            )
            upset()
            process.communicate(numbered(5, 5))
        assert process.returncode == 0
        assert list(dict.fromkeys(value["n"] for value in values(target, "upset"))) == [*range(10)]

    with running(own_server, "produce", "upset", "--send-timeout", "1s") as process:
        print(numbered(5), end="", file=process.stdin, flush=True)
        wait_for(lambda: len(values(own_server, "upset")) >= 15, "a send")
        own_server.kill()
        _, errors = process.communicate(numbered(2))
    assert process.returncode == 1 and "no receipt for 1s" in errors
    assert errors.endswith("Sent before that: 5 messages, and perhaps 2 more\n")


def test_an_interrupt_says_how_much_was_sent(server, topic):
    server.command("topics", "create", topic)
    with running(server, "produce", topic) as process:
        print(numbered(3), end="", file=process.stdin, flush=True)
        wait_for(lambda: len(values(server, topic)) == 3, "the messages")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 1
        assert process.stderr.read().endswith("interrupted. Sent before that: 3 messages\n")


def test_one_message_suits_the_topics_schema(target, topic):
    produce(target, f"{topic}_bytes", "--key", "k", "--value", "-é")
    [message] = read_all(target.client(), f"{topic}_bytes")
    assert (message.key, message.data, message.id[2]) == ("k", "-é".encode(), -1)

    target.client().create_producer(f"{topic}_text", schema=pulsar.schema.StringSchema()).send("a")
    produce(target, f"{topic}_text", "--value", "b")
    assert values(target, f"{topic}_text") == ["a", "b"]
    assert "Nothing was sent" in refusal(target, f"{topic}_text", input=numbered(1))

    produce(target, topic, input=numbered(1))
    produce(target, topic, "--value", '{"n": 5}', "--key-field", "n")
    last = consume(target, topic)[-1]
    assert (last["key"], last["value"]) == ("5", {"n": 5, "k": None})


def test_explain_prints_flags_that_it_takes_and_sends_nothing(server, topic):
    server.admin("PUT", f"{topic_path(topic)}/partitions", 4)
    row = json.dumps({"text": "x" * 10_000})
    plan = produce(server, topic, "--explain", input=row)
    assert (plan["maxPending"], plan["batchSize"], plan["batchDelayMillis"]) == (1000, 2**20, 100)
    assert plan["memory"] == 4 * 1000 * plan["messageSize"]
    text = run("produce", topic, "--explain", "--url", server.url, input=row).stdout
    assert text.startswith("Schema: record\n  text  string\n")
    assert produce(server, topic, "--explain", *text.split(":\n")[-1].split(), input=row) == plan
    produce(server, "not_made", "--explain", input=row)
    assert values(server, topic) == [] and "not_made" not in server.command(
        "topics", "list", "public/default"
    )


def test_mistakes_are_named(server, topic):
    assert 'no field "x", but only n, k' in refusal(
        server, topic, "--key-field", "x", input=numbered(1)
    )
    assert "no partition 1" in refusal(server, topic, "--partition", "1", input=numbered(1))
    assert "missing.csv: No such file" in refusal(server, topic, "missing.csv")
    error = refusal(server, topic, input=numbered(2) + json.dumps({"k": "x" * (6 << 20)}))
    assert "line 3: its 6291" in error and error.endswith("Sent before that: 2 messages")


def test_a_terminal_gets_a_progress_bar(server, topic, tmp_path):
    (file := tmp_path / "rows.jsonl").write_text(numbered(5000))
    screen, terminal = pty.openpty()
    command = [binary(), "produce", topic, file, "--url", server.url]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    )
    assert b"KiB" in os.read(screen, 1 << 16) and b"Sent 5,000 messages" in done.stdout


def test_both_commands_take_tls_and_a_token(own_server, tmp_path):
    own_server.stop()
    own_server.start(*guard_flags(tmp_path))
    trust, root = ["--ca", tmp_path / "ca.pem"], ["--token", token("root")]
    produce(own_server, "t", "--value", "x", *trust, *root)
    assert values(own_server, "t", *trust, *root) == ["x"]
    assert "credentials" in refusal(own_server, "t", "--value", "x", *trust)
    assert "nobody" in refusal(own_server, "t", "--value", "x", *trust, "--token", token("nobody"))
