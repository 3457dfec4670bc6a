"""A real broker keeps its cold ledgers in the table."""

import base64
import contextlib
import http.client
import json
import random
import signal
import subprocess
import time
import urllib.parse
import uuid

import deltalake
import pulsar
import pytest

from bench import plugin as plugin_benchmark
from bench import workloads
from bench.probes import java_load
from bench.tiered_storage_setup import plugged_cluster
from interop.harness import flights
from interop.harness.broker import java_client
from interop.harness.messages import drain, read_all, seen
from interop.harness.plugin import PluggedCluster
from interop.harness.server import topic_path, wait_for
from interop.harness.tables import table_rows
from interop.tests.attach_support import caught_up
from interop.tests.plugin_support import SETTINGS, consume, first_after_seek, send_numbers, views

ATTEMPT = uuid.UUID(int=1)


@pytest.fixture(scope="module")
def plugged(tmp_path_factory):
    with PluggedCluster(tmp_path_factory.mktemp("plugged"), 2, **SETTINGS) as cluster:
        yield cluster
    assert not any("panicked" in process.log() for process in cluster.processes)


@pytest.fixture
def cluster(plugged):
    yield plugged
    plugged.broker.close_clients()


def table(cluster, topic):
    return deltalake.DeltaTable(cluster.processes[0].table_path(topic))


def numbers(cluster, topic):
    return [row["n"] for row in table_rows(cluster.processes[0], topic)]


def unproved(cluster, topic):
    return sum(manifest["unprovedEntries"] for manifest in cluster.manifests(topic).values())


def set_policy(cluster, topic, *flags):
    cluster.processes[0].command("topics", "set-lake-policy", topic, *flags)


def ask(cluster, method, topic, ledger, route="", body=None, attempt=ATTEMPT, **options):
    """Makes a request about a ledger, as the plugin would."""
    query = urllib.parse.urlencode({"name": f"public/default/persistent/{topic}", **options})
    connection = http.client.HTTPConnection(cluster.processes[0].http, timeout=60)
    connection.request(method, f"/lakebed/v1/ledgers/{ledger}/{attempt}{route}?{query}", body)
    answer = connection.getresponse()
    return answer.status, answer.read()


def framed(*entries):
    return b"".join(len(entry).to_bytes(4, "big") + entry for entry in entries)


def test_clients_get_the_same_from_the_table_as_from_the_bookies(cluster):
    broker, chance = cluster.broker, random.Random(1)
    client = broker.client()
    for codec in ("LZ4", "ZLib", "ZSTD", "SNAPPY", "NONE"):
        compression = getattr(pulsar.CompressionType, codec)
        send_numbers(client, "records", range(100), 7, compression_type=compression)
        send_numbers(client, "records", range(10), compression_type=compression)
    chunking = client.create_producer("large", chunking_enabled=True)
    squeezing = client.create_producer("large", compression_type=pulsar.CompressionType.LZ4)
    for n in range(3):
        chunking.send(chance.randbytes(700_000), partition_key=f"k{n}", properties={"a": "é"})
        # Uncompressed, it is past this cluster's limit.
        squeezing.send(bytes([n]) * 1_000_000, event_timestamp=1 + n)
    odd = "a b é-partition-1"
    broker.admin("PUT", f"{topic_path('a b é')}/partitions", 2)
    send_numbers(client, odd, range(60))
    broker.admin("PUT", topic_path("transactions"))
    subprocess.run(java_client("Transactions", broker.url, "transactions", "25"), check=True)
    topics = ["records", "large", odd, "transactions"]
    warm = views(broker, topics)
    assert [len(warm[topic, "Java", "Key_Shared"]) for topic in topics] == [550, 6, 60, 50]
    assert "Optional[549]" in warm["records", "Java", "Reader"][-1]

    for topic in topics:
        cluster.make_cold(topic)
        cluster.unload(topic)
    assert views(broker, topics) == warm
    broker.kill()
    broker.start()
    assert views(broker, topics) == warm
    assert [unproved(cluster, topic) for topic in ("records", "large", "transactions")] == [0, 0, 0]
    assert all(len(json.dumps(each)) < 1000 for each in cluster.manifests("large").values())

    subprocess.run(java_client("Transactions", broker.url, "transactions", "1"), check=True)
    after = read_all(broker.client(), "transactions")
    assert [message.data for message in after[50:]] == [b"committed 0", b"plain 0"]


def test_seeks_by_time_and_compaction_work_on_cold_ledgers(cluster, topic):
    client = cluster.broker.client()
    producer = client.create_producer(topic)
    for n in range(130):
        producer.send(
            b"" if n == 125 else b"%d" % n, partition_key=f"k{n if n < 5 else n % 20 + 5}"
        )
        time.sleep(0.003)
    warm = read_all(client, topic)
    times = [warm[n].publish_time for n in (0, 1, 49, 50, 77, 128)]
    found = [first_after_seek(client, topic, millis) for millis in times]
    assert len({message.id for message in found}) == len(times)
    cluster.make_cold(topic)
    cluster.unload(topic)
    assert [first_after_seek(client, topic, millis) for millis in times] == found

    path = f"{topic_path(topic)}/compaction"
    cluster.broker.admin("PUT", path)
    wait_for(lambda: cluster.broker.admin("GET", path)["status"] == "SUCCESS", "the compaction")
    reader = client.create_reader(topic, pulsar.MessageId.earliest, is_read_compacted=True)
    assert drain(reader) == [message for message in warm[:5] + warm[110:] if message.data]


def test_the_brokers_own_threshold_offloads(cluster):
    broker, topic = cluster.broker, "public/default/threshold"
    broker.admin("PUT", "namespaces/public/default/offloadThreshold", 0)
    try:
        ids = send_numbers(broker.client(), topic, range(150))
        cluster.wait_until_cold(topic)
    finally:
        broker.admin("PUT", "namespaces/public/default/offloadThreshold", -1)
    assert len(cluster.manifests("threshold")) >= 2
    assert [message.id for message in read_all(broker.client(), topic)] == ids


def test_rows_deleted_after_the_offload_are_skipped(cluster, topic):
    client = cluster.broker.client()
    for n in range(150):
        send_numbers(client, topic, [n])
    send_numbers(client, topic, range(150, 200), 10, compression_type=pulsar.CompressionType.LZ4)
    warm = read_all(client, topic)
    cluster.make_cold(topic)
    # A ledger's first entry, a whole ledger, parts of a batch, and the last batch.
    gone = {0, 20, *range(50, 100), 150, 155, 159, *range(190, 200)}
    table(cluster, topic).delete(f"n IN ({','.join(map(str, gone))})")
    left = [message for n, message in enumerate(warm) if n not in gone]
    renumbered = {151: 0, 152: 1, 153: 2, 154: 3, 156: 4, 157: 5, 158: 6}
    for n, index in renumbered.items():
        left[left.index(warm[n])] = warm[n]._replace(id=(*warm[n].id[:2], index))

    def shows():
        cluster.unload(topic)
        # A reader that was told of the last batch just before the DELETE shows waits for that.
        with contextlib.suppress(pulsar.Timeout):
            return read_all(client, topic) == left

    wait_for(shows, "the DELETE to show", 100)
    assert consume(client, topic, "Shared", len(left)) == left
    java = views(cluster.broker, [topic])
    client = cluster.broker.client()
    assert all(len(messages) == len(left) for messages in java.values())
    assert first_after_seek(client, topic, warm[120].publish_time) == warm[120]
    assert first_after_seek(client, topic, warm[70].publish_time) == warm[100]
    assert first_after_seek(client, topic, warm[30].publish_time) == warm[30]


def test_entries_that_the_table_lacks_or_has_changed_are_kept_and_counted(cluster, topic):
    client, process = cluster.broker.client(), cluster.processes[0]
    set_policy(cluster, topic, "--upkeep", "false")
    send_numbers(client, topic, range(20))
    send_numbers(client, topic, range(20, 40), 10)
    warm = read_all(client, topic)
    caught_up(cluster.broker, process, topic)
    table(cluster, topic).delete("n IN (6, 25)")
    table(cluster, topic).update({"n": "-1"}, predicate="n IN (7, 12)")
    process.command("topics", "repair", topic, "--keep-changes")
    cluster.make_cold(topic)
    cluster.unload(topic)
    assert read_all(client, topic) == warm
    assert unproved(cluster, topic) == 4
    assert sum(each.topic_status(topic)["unprovedEntries"] for each in cluster.processes) == 4
    assert "4 entries of ledger" in cluster.broker.log()
    assert any("4 entries of ledger" in each.log() for each in cluster.processes)

    table(cluster, topic).delete("n = 11")
    wait_for(lambda: cluster.unload(topic) or len(read_all(client, topic)) == 39, "the DELETE")


def test_a_failed_offload_leaves_the_bookies_their_copy(cluster, topic):
    client, process = cluster.broker.client(), cluster.processes[0]
    ids = send_numbers(client, topic, range(10))
    caught_up(cluster.broker, process, topic)
    process.command("topics", "pause-offload", topic)
    ids += send_numbers(client, topic, range(10))
    cluster.unload(topic)
    assert ": its offload is paused" in cluster.offload(topic)
    process.command("topics", "resume-offload", topic)
    caught_up(cluster.broker, process, topic)

    files = {path: path.read_bytes() for path in process.table_path(topic).rglob("*.parquet")}
    for path, content in files.items():
        path.write_bytes(bytes(len(content)))
    assert "Lakebed cannot offload" in cluster.offload(topic)
    stats = cluster.broker.admin("GET", f"{topic_path(topic)}/internalStats")
    assert not cluster.manifests(topic) and not stats["ledgers"][0]["offloaded"]
    for path, content in files.items():
        path.write_bytes(content)
    cluster.make_cold(topic)
    assert [message.id for message in read_all(client, topic)] == ids
    assert unproved(cluster, topic) == 0

    send_numbers(client, "warm", range(10))
    cluster.unload("warm")
    assert "--topics does not choose" in cluster.offload("warm")


@pytest.mark.parametrize("fault", ["killed", "frozen", "store"])
def test_consumers_wait_while_lakebed_or_the_store_is_down(cluster, topic, fault):
    client = cluster.broker.client()
    send_numbers(client, topic, range(120))
    warm = read_all(client, topic)
    consumer = client.subscribe(topic, "s", initial_position=pulsar.InitialPosition.Earliest)
    consumer.close()
    cluster.make_cold(topic)
    cluster.unload(topic)
    # Loaded again, since with transactions that alone reads a ledger.
    consumer = client.subscribe(topic, "s", receiver_queue_size=0)
    consumer.close()
    data = cluster.processes[0].table_path(topic) / "__partition=-1"
    for process in cluster.processes:
        process.send_signal(signal.SIGSTOP) if fault == "frozen" else process.kill()
    if fault == "store":
        data.rename(data.with_name("away"))
        for process in cluster.processes:
            process.start()
    try:
        consumer = client.subscribe(topic, "s")
        with pytest.raises(pulsar.Timeout):
            consumer.receive(7000)
    finally:
        if fault == "store":
            data.with_name("away").rename(data)
        # One process is enough, whichever it is.
        for process in cluster.processes[1:]:
            process.start() if fault == "killed" else process.send_signal(signal.SIGCONT)
    try:
        assert [seen(consumer.receive(40_000)) for _ in warm] == warm
    finally:
        first = cluster.processes[0]
        first.start() if fault == "killed" else first.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("is_managed", [False, True])
def test_retention_removes_manifests_and_rows_only_if_pulsar_manages_them(
    cluster, topic, is_managed
):
    broker, client = cluster.broker, cluster.broker.client()
    set_policy(cluster, topic, "--data-managed-by-pulsar", str(is_managed).lower())
    send_numbers(client, topic, range(150))
    cluster.make_cold(topic)
    consumer = client.subscribe(topic, "s", initial_position=pulsar.InitialPosition.Earliest)
    consumer.acknowledge_cumulative([consumer.receive(30_000) for _ in range(70)][-1])
    consumer.close()
    assert len(cluster.manifests(topic)) == 3

    retention = {"retentionTimeInMinutes": 0, "retentionSizeInMB": 0}
    broker.admin("POST", f"{topic_path(topic)}/retention", retention)
    wait_for(lambda: len(cluster.manifests(topic)) == 2, "the first manifest to go")
    if is_managed:
        wait_for(lambda: numbers(cluster, topic) == list(range(50, 150)), "the rows to go")
    assert len(read_all(client, topic)) == 100

    broker.close_clients()
    broker.admin("DELETE", f"{topic_path(topic)}?force=true")
    wait_for(lambda: not cluster.manifests(topic), "the other manifests to go")
    if is_managed:
        wait_for(lambda: not table(cluster, topic).file_uris(), "the other rows to go")
    else:
        time.sleep(5)
        assert numbers(cluster, topic) == list(range(150))


def test_the_deletion_before_a_retry_removes_no_rows(cluster, topic):
    set_policy(cluster, topic, "--data-managed-by-pulsar", "true")
    ids = send_numbers(cluster.broker.client(), topic, range(2))
    caught_up(cluster.broker, cluster.processes[0], topic)
    cluster.unload(topic)
    # An attempt that Lakebed finishes, and of which the broker never learns.
    ledger, large = ids[0][0], random.Random(2).randbytes(1_500_000)
    status, _ = ask(cluster, "PUT", topic, ledger, body=framed(large, b"x"), entries=2, wait=30)
    assert status == 200 and len(list(cluster.manifest_folder(topic).rglob("*.notes"))) == 1
    assert ask(cluster, "GET", topic, ledger, "/pages/0") == (200, framed(large))
    assert ask(cluster, "PUT", topic, ledger, body=framed(b"x"), entries=1)[0] == 409

    cluster.make_cold(topic)
    assert ask(cluster, "DELETE", topic, ledger) == (200, b"")
    assert len([path for path in cluster.manifest_folder(topic).rglob("*") if path.is_file()]) == 1
    time.sleep(5)
    assert numbers(cluster, topic) == [0, 1]
    assert [message.id for message in read_all(cluster.broker.client(), topic)] == ids


def test_bad_requests_get_their_cause(cluster, topic):
    ledger = send_numbers(cluster.broker.client(), topic, range(2))[0][0]
    cluster.make_cold(topic)
    put = {"method": "PUT", "entries": 2}
    for request, status, cause in [
        (put | {"body": framed(b"a")}, 400, "ends before entry 1"),
        (put | {"body": framed(b"a", b"bc")[:-1]}, 400, "ends before entry 1"),
        (put | {"body": framed(b"a", b"b", b"c")}, 400, "goes on after its 2 entries"),
        (put | {"body": b"\xff" * 4}, 413, "past the limit"),
        (put | {"entries": 1 << 40}, 413, "entries at most"),
        (put | {"entries": 0}, 400, "a ledger has entries"),
        (put | {"entries": -1}, 400, "entries"),
        (put | {"wait": 1 << 63}, 400, "the wait is"),
        (put | {"ledger": 1 << 40}, 409, "has not passed"),
        (put | {"topic": f"{topic}-partition-7"}, 409, "not attached"),
        ({"method": "PUT"}, 400, "entries"),
        ({"ledger": -1}, 400, "no ledger id"),
        ({"attempt": "x"}, 400, "no UUID"),
        ({"name": "../.."}, 400, "is no name"),
        ({"route": "/pages/x"}, 400, "page"),
        ({}, 404, "no manifest"),
        (
            {"route": "/pages/1", "attempt": cluster.ledgers(topic)[0]["offloadedContextUuid"]},
            400,
            "only 1 pages",
        ),
    ]:
        answer = ask(cluster, **{"method": "GET", "topic": topic, "ledger": ledger} | request)
        assert (answer[0], cause in json.loads(answer[1])["reason"]) == (status, True), answer
    assert len(cluster.manifests(topic)) == 1


@pytest.mark.parametrize("damage", ["notes", "format"])
def test_a_damaged_manifest_is_an_error_and_never_a_skip(cluster, topic, damage):
    ledger = send_numbers(cluster.broker.client(), topic, range(5))[0][0]
    cluster.make_cold(topic)
    manifest, attempt = cluster.manifests(topic)[ledger], ATTEMPT
    if damage == "notes":
        notes = base64.b64decode(manifest["pages"][0]["notes"])
        manifest["pages"][0]["notes"] = base64.b64encode(
            notes[:-1] + bytes([notes[-1] ^ 1])
        ).decode()
    else:
        manifest["format"] = 2
    (cluster.manifest_folder(topic) / f"{ledger}-{attempt}.json").write_text(json.dumps(manifest))
    status, answer = ask(cluster, "GET", topic, ledger, "/pages/0")
    assert status == 503 and f"{attempt}.json in the lake cannot be read" in answer.decode()


@pytest.mark.full
@pytest.mark.timeout(900)
def test_the_flights_manifests_are_small_beside_their_table(tmp_path):
    rows = flights.load()
    parts = list(workloads.as_avro(flights.avro_schema(rows), rows))
    workloads.write_set(tmp_path / "flights", parts)
    payloads = parts[2:]
    cluster = plugged_cluster(tmp_path, **plugin_benchmark.SETTINGS)
    with cluster, java_load(cluster.broker.url) as load:
        for topic, compression in [("unbatched", "NONE"), ("batched", "LZ4")]:
            load.send(topic, len(payloads), tmp_path / "flights", topic == "batched", compression)
            cluster.make_cold(topic)
            assert plugin_benchmark.manifest_share(cluster, topic) < 0.02
            assert [each.data for each in read_all(cluster.broker.client(), topic)] == payloads
