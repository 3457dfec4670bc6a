import json
import time

import pytest

from interop.harness.messages import send_all
from interop.harness.server import Server, topic_path, wait_for
from interop.harness.tables import table_rows


def test_routes_answer_as_pulsars_do(server):
    namespace, topics = "namespaces/acme/shop", "persistent/acme/shop"
    for method, path, body, status, answer in [
        ("GET", "namespaces/acme", None, 404, "does not exist"),
        ("PUT", "tenants/acme", {"allowedClusters": ["standalone"]}, 204, None),
        ("PUT", f"{topics}/t", None, 404, "namespace acme/shop does not exist"),
        ("PUT", namespace, None, 204, None),
        ("PUT", namespace, None, 409, "already exists"),
        ("PUT", "namespaces/acme/a%20b", None, 412, "not a valid name"),
        ("GET", "namespaces/acme", None, 200, ["acme/shop"]),
        ("GET", f"{namespace}/offloadThreshold", None, 200, -1),
        ("GET", f"{namespace}/offloadDeletionLagMs", None, 200, None),
        ("PUT", f"{namespace}/offloadThreshold", "big", 400, "body is not valid"),
        ("PUT", f"{namespace}/offloadThresholdInSeconds", 60, 200, None),
        ("GET", f"{namespace}/offloadThresholdInSeconds", None, 200, 60),
        ("PUT", f"{topics}/p/partitions", 0, 406, "at least one"),
        ("PUT", f"{topics}/p/partitions", 2**40, 406, "at most"),
        ("PUT", f"{topics}/p/partitions", 2, 204, None),
        ("PUT", f"{topics}/p", None, 409, "already exists"),
        ("GET", f"{topics}/p/partitions", None, 200, {"partitions": 2, "deleted": False}),
        ("GET", topics, None, 200, [f"persistent://acme/shop/p-partition-{n}" for n in (0, 1)]),
        ("GET", f"{topics}/p/stats", None, 404, "is partitioned"),
        ("DELETE", f"{topics}/p", None, 409, "is a partitioned topic"),
        ("DELETE", f"{topics}/p/partitions?force=yes", None, 400, "force"),
        ("DELETE", f"{topics}/p/partitions", None, 204, None),
        ("DELETE", f"{topics}/p/partitions", None, 404, "does not exist"),
    ]:
        found_status, found = server.request(method, f"/admin/v2/{path}", body)
        assert found_status == status, (method, path, found)
        assert answer in found["reason"] if status >= 400 else found == answer, (
            method,
            path,
            found,
        )


def test_stats_follow_a_topic_into_the_lake(server, client):
    server.command("namespaces", "create", "acme/stats")
    topic = "acme/stats/t"
    send_all(client.create_producer(topic, producer_name="p"), [b"x" * 100] * 30)
    client.subscribe(topic, "s")

    def tiers():
        ledgers = json.loads(server.command("topics", "stats-internal", topic))["ledgers"]
        return [(ledger["entries"], ledger["offloaded"], ledger["warm"]) for ledger in ledgers]

    time.sleep(1)
    assert tiers() == [(25, False, True), (5, False, True)], "a new namespace offloads nothing"
    server.command("namespaces", "set-offload-threshold", "--size", "0", "acme/stats")
    wait_for(lambda: tiers() == [(25, True, True), (5, True, True)], "the offload")
    server.command("namespaces", "set-offload-deletion-lag", "--lag", "0", "acme/stats")
    wait_for(lambda: tiers() == [(25, True, False), (5, True, False)], "the release")

    stats = server.admin("GET", f"{topic_path(topic)}/stats")
    assert (stats["msgInCounter"], stats["publishers"][0]["producerName"]) == (30, "p")
    assert stats["storageSize"] == stats["offloadedStorageSize"] > 3000
    assert {name: each["msgBacklog"] for name, each in stats["subscriptions"].items()} == {
        "__lakebed_offload": 0,
        "s": 0,
    }


def test_both_thresholds_act_without_traffic(server, client):
    server.command("namespaces", "create", "acme/limits")
    topic = "acme/limits/t"
    send_all(client.create_producer(topic), [b"x" * 1000] * 30)

    def offloaded():
        return server.table_path(f"{topic}/_delta_log/{0:020}.json").exists() and len(
            table_rows(server, topic)
        )

    server.command("namespaces", "set-offload-threshold", "--size", "11k", "acme/limits")
    assert wait_for(offloaded, "the size test") == 20
    server.command(
        "namespaces", "set-offload-threshold", "--size", "11k", "--time", "2s", "acme/limits"
    )
    wait_for(lambda: offloaded() == 30, "the time test")
    printed = server.command("namespaces", "get-offload-threshold", "acme/limits")
    assert printed == "offloadThresholdInBytes: 11264\noffloadThresholdInSeconds: 2\n"


def test_an_entry_log_goes_with_its_last_ledger(own_server):
    send_all(own_server.client().create_producer("t"), [b"x"] * 30)
    own_server.close_clients()
    own_server.stop()
    own_server.start()
    logs = own_server.data_dir / "ledgers"
    assert list(logs.glob("*.log"))
    own_server.make_cold("t")
    wait_for(lambda: not list(logs.glob("*.log")), "the log's deletion")


@pytest.mark.parametrize("name", ["a b:c", "..x", "_hidden", "100%", "t~2", 'é"?#', "長" * 90])
def test_any_name_gets_a_table_inside_its_namespace(server, client, name):
    server.command("topics", "create", name)
    client.create_producer(name).send(b"\x01")
    server.make_cold(name)
    quoted = name.replace('"', '""')
    assert server.sql(f'SELECT __raw FROM public.default."{quoted}"') == [{"__raw": "01"}]
    assert f"persistent://public/default/{name}\n" in server.command(
        "topics", "list", "public/default"
    )
    assert {log.parent.parent.name for log in (server.lake / "public").rglob("_delta_log")} == {
        "default"
    }


def test_a_ledger_is_rolled_by_its_size(tmp_path):
    with Server(tmp_path, "--ledger-max-size", "1M") as server:
        producer = server.client().create_producer("t")
        ledgers = [producer.send(b"x" * 600_000).ledger_id() for _ in range(6)]
    assert [ledgers.count(ledger) for ledger in sorted(set(ledgers))] == [2, 2, 2]
