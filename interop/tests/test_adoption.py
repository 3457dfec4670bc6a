"""A cluster leaves Pulsar's own offloader."""

import contextlib
import json
import random
import subprocess

import deltalake
import pulsar
import pytest

from interop.harness.broker import USUAL_VERSION, java_client
from interop.harness.messages import read_all
from interop.harness.plugin import EXTRA, PluggedCluster
from interop.harness.server import binary, run, topic_path, wait_for
from interop.harness.tiered_storage import DRIVER, OldStore, sources
from interop.tests.attach_support import caught_up, equals_cluster
from interop.tests.own_network import in_own_network
from interop.tests.plugin_support import SETTINGS, send_numbers, views
from interop.tests.whole_cluster import NAMESPACE, WholeCluster

EARLIER = {f"{EXTRA}earlierDriver": DRIVER}


@pytest.fixture
def store(tmp_path):
    with OldStore(tmp_path / "minio") as store:
        yield store


def give_namespace_old_driver(broker, store):
    policy = store.broker_settings() | {
        "managedLedgerOffloadDriver": DRIVER,
        "managedLedgerOffloadDeletionLagInMillis": 0,
        "managedLedgerOffloadedReadPriority": "BOOKKEEPER_FIRST",
    }
    broker.admin("POST", f"{NAMESPACE}/offloadPolicies", policy)


def offload_to_store(cluster, *topics):
    for topic in topics:
        cluster.unload(topic)
        assert cluster.offload(topic) == ""
    wait_for(
        lambda: all(sources(cluster.broker, topic) == {DRIVER} for topic in topics),
        "the bookies to drop their copies",
    )


def adopt(process, *arguments, status=0):
    """Returns the objects that are listed, and what else the command has said."""
    done = run("topics", "adopt", *arguments, "--admin-url", process.admin_url)
    assert done.returncode == status, done.stderr
    return set(done.stdout.splitlines()), done.stderr


def test_a_namespace_leaves_its_own_s3_policy(tmp_path, store):
    settings = SETTINGS | EARLIER | {"transactionCoordinatorEnabled": "false"}
    cluster = PluggedCluster(tmp_path, 2, **settings)
    broker, (first, second) = cluster.broker, cluster.processes
    store.install_driver(broker)
    with cluster:
        give_namespace_old_driver(broker, store)
        client = broker.client()
        send_numbers(client, "orders", range(110))
        send_numbers(client, "doomed", range(10))
        before = read_all(client, "orders")
        offload_to_store(cluster, "orders", "doomed")
        old = store.objects_of(cluster.ledgers("orders"))
        assert len(old) == 6

        caught_up(broker, first, "doomed")
        listed, said = adopt(first, "doomed", "--wait", "1s", status=1)
        assert not listed and "offload driver is not lakebed" in said

        broker.admin("DELETE", f"{NAMESPACE}/removeOffloadPolicies")
        cluster.unload("doomed")
        cluster.unload("orders")
        send_numbers(client, "orders", range(110, 120))
        cluster.unload("orders")
        assert cluster.offload("orders") == "" and len(cluster.manifests("orders")) == 1
        whole = read_all(client, "orders")
        assert whole[:110] == before and len(whole) == 120

        listed, said = adopt(first, "orders", "--dry-run")
        assert not listed and "0 of 3 old ledgers are adopted" in said
        listed, said = adopt(first, "orders")
        assert listed == old and "3/3: adopted ledger" in said
        assert adopt(second, "--all")[0] == store.objects() > old

        store.remove(old)
        assert read_all(client, "orders") == whole
        cluster.unload("orders")
        assert read_all(client, "orders") == whole

        broker.admin("DELETE", f"{topic_path('doomed')}?force=true")
        wait_for(lambda: not store.objects() and not cluster.manifests("doomed"), "the deletion")
        assert "--topics does not choose" in adopt(first, "warm", status=1)[1]

        for file in first.table_path("orders").rglob("*.parquet"):
            if "_delta_log" not in file.parts:
                file.unlink()
        first.command("topics", "repair", "orders", "--accept-loss")
        listed, said = adopt(first, "orders", status=1)
        assert not listed and "the old objects are its only copy" in said


def restart(broker, **settings):
    broker.close_clients()
    broker.kill()
    broker.settings |= settings
    broker.start()


def check_reader(broker, topics, before):
    """A quicker look than `views`, for the steps in between."""
    client = broker.client()
    for topic in topics:
        assert read_all(client, topic) == before[topic, "Python", "Reader"]


def interrupt_adoption(cluster):
    """Kills the command and both processes after the first ledger. Returns what was listed."""
    address = cluster.processes[0].admin_url
    command = [binary(), "topics", "adopt", "--all", "--admin-url", address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as adoption:
        printed = adoption.stdout.readline() + adoption.stdout.readline()
        adoption.kill()
        for process in cluster.processes:
            process.kill()
        printed += adoption.stdout.read()
    for process in cluster.processes:
        process.start()
    return set(printed.splitlines())


def objects_with_manifests(cluster, store, topics):
    proved = [
        ledger
        for topic in topics
        for ledger in cluster.ledgers(topic)
        if any(cluster.lake.glob(f"_lakebed/**/*{ledger['offloadedContextUuid']}.json"))
    ]
    return store.objects_of(proved)


def wait_until_attached(cluster, topics):
    for process in cluster.processes:
        for topic in topics:
            process.wait_until_subscribed(topic.split("-partition-")[0])


@pytest.mark.full
@pytest.mark.timeout(1500)
def test_clients_read_the_same_at_each_step_out_of_s3(tmp_path, store):
    cluster = PluggedCluster(tmp_path, 2, **SETTINGS | {"managedLedgerOffloadDriver": DRIVER})
    broker, (first, second) = cluster.broker, cluster.processes
    store.install_driver(broker)
    with contextlib.ExitStack() as running:
        running.enter_context(broker)
        client = broker.client()
        for codec in ("LZ4", "ZSTD", "NONE"):
            compression = getattr(pulsar.CompressionType, codec)
            send_numbers(client, "records", range(100), 7, compression_type=compression)
            send_numbers(client, "records", range(100), compression_type=compression)
        odd = "a b é-partition-1"
        broker.admin("PUT", f"{topic_path('a b é')}/partitions", 2)
        send_numbers(client, odd, range(60))
        broker.admin("PUT", topic_path("transactions"))
        subprocess.run(java_client("Transactions", broker.url, "transactions", "25"), check=True)
        # The first of its two ledgers is too large for the notes that a manifest holds itself.
        chance, holed = random.Random(1), client.create_producer("holed")
        for n in range(60):
            holed.send(chance.randbytes(200_000 if 10 <= n < 20 else 100))
        send_numbers(client, "doomed", range(10))
        topics = ["records", odd, "transactions", "holed"]
        before = views(broker, topics)
        offload_to_store(cluster, *topics, "doomed")
        assert store.objects() == store.objects_of(
            [ledger for topic in [*topics, "doomed"] for ledger in cluster.ledgers(topic)]
        )

        # The driver is changed before Lakebed has ever run.
        restart(broker, managedLedgerOffloadDriver="lakebed", **EARLIER)
        assert views(broker, topics) == before
        for process in cluster.processes:
            running.enter_context(process)
        wait_until_attached(cluster, topics)
        for topic in ("records", "transactions", "holed"):
            equals_cluster(broker, first, topic)

        doomed = store.objects_of(cluster.ledgers("doomed"))
        broker.admin("DELETE", f"{topic_path('doomed')}?force=true")
        wait_for(lambda: not doomed & store.objects(), "the deletion of an old ledger")
        wait_for(
            lambda: not any(each.topic_status("doomed") for each in (first, second)), "its end"
        )
        everything = store.objects()

        lacking = cluster.ledgers("holed")[0]
        unproved = store.objects_of([lacking])
        deltalake.DeltaTable(first.table_path("holed")).delete(
            f'"__ledger_id" = {lacking["ledgerId"]} AND "__entry_id" BETWEEN 10 AND 19'
        )
        listed = interrupt_adoption(cluster)
        assert listed and listed <= objects_with_manifests(cluster, store, topics)
        assert store.objects() == everything
        store.remove(listed - store.objects_of(cluster.ledgers("holed")))
        check_reader(broker, topics, before)

        wait_until_attached(cluster, topics)
        resumed, said = adopt(second, "--all", status=1)
        assert resumed == everything - unproved, said
        assert f"entry {lacking['ledgerId']}:10 is missing from the table" in said
        assert "the old store is still needed for 1 of the ledgers" in said
        assert adopt(first, "--all", "--dry-run")[0] == resumed

        # A broken upload has left these notes.
        folder = f"{lacking['ledgerId']}-{lacking['offloadedContextUuid']}"
        stale = cluster.manifest_folder("holed") / folder / "1.0123.notes"
        stale.write_bytes(b"stale")
        lines, said = adopt(first, "holed", "--keep-missing", "--format", "json")
        kept = {each["ledger"]: each["adopted"] for each in map(json.loads, lines)}
        assert set(kept[lacking["ledgerId"]]["objects"]) == unproved
        assert kept[lacking["ledgerId"]]["unprovedEntries"] == 10
        upload = cluster.manifests("holed")[lacking["ledgerId"]]["adopted"]["upload"]
        assert {path.name.split(".")[1] for path in stale.parent.iterdir()} == {upload}

        read_old_handles_of_emptied_bucket(cluster, store, "holed", before)
        assert views(broker, topics) == before
        restart(broker, **{f"{EXTRA}earlierDriver": ""})
        check_reader(broker, topics, before)

        broker.admin("DELETE", f"{topic_path('holed')}?force=true")
        folder = cluster.manifest_folder("holed")
        wait_for(lambda: not any(folder.rglob("*.*")), "the deletion of adopted ledgers")

        with pytest.raises(RuntimeError, match="did not start"):
            restart(broker, **{f"{EXTRA}earlierDriver": "tape"})
        assert f"{EXTRA}earlierDriver must be a driver whose NAR is in" in broker.log()
    assert not any("panicked" in process.log() for process in cluster.processes)


def read_old_handles_of_emptied_bucket(cluster, store, topic, before):
    """While Lakebed is down, the broker opens adopted ledgers with their old driver."""
    for process in cluster.processes:
        process.kill()
    cluster.unload(topic)
    check_reader(cluster.broker, [topic], before)
    assert sources(cluster.broker, topic) == {DRIVER}

    store.remove(store.objects())
    for process in cluster.processes:
        process.start()

    def has_turned():
        check_reader(cluster.broker, [topic], before)
        return sources(cluster.broker, topic) == {"lakebed"}

    wait_for(has_turned, "the handles to turn to Lakebed")


@pytest.mark.full
@pytest.mark.timeout(1500)
@in_own_network
def test_an_adoption_follows_its_topic_to_another_broker(tmp_path):
    with OldStore(tmp_path / "minio") as store:
        cluster = WholeCluster(tmp_path, USUAL_VERSION)
        proxy, (first, second) = cluster.proxy, cluster.brokers
        for broker in cluster.brokers:
            store.install_driver(broker)
            broker.settings |= EARLIER
        with cluster:
            give_namespace_old_driver(proxy, store)
            send_numbers(proxy.client(), "t", range(600))
            before = read_all(proxy.client(), "t")
            offload_to_store(cluster, "t")
            old = store.objects()
            proxy.admin("DELETE", f"{NAMESPACE}/removeOffloadPolicies")
            cluster.move(["t"], first)
            cluster.unload("t")
            cluster.move(["t"], first)

            process = cluster.processes[0]
            process.wait_until_subscribed("t")
            command = [binary(), "topics", "adopt", "t", "--parallel", "1"]
            command += ["--admin-url", process.admin_url]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as adoption:
                printed = adoption.stdout.readline()
                cluster.move(["t"], second)
                printed += adoption.stdout.read()
            assert adoption.returncode == 0 and len(old) == 24
            assert set(printed.splitlines()) == old

            store.remove(old)
            assert read_all(proxy.client(), "t") == before
            cluster.move(["t"], first)
            assert read_all(proxy.client(), "t") == before
