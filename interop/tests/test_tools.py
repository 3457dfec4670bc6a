"""Pulsar's stock tools against a standalone server. A test that takes `either` also runs against
Pulsar, which shows that its values are right.
"""

import json

import pulsar
import pytest

from interop.harness.messages import id_of, read_all, send_all
from interop.harness.server import Server, request_json, run, topic_path, wait_for
from interop.harness.tables import table_rows
from interop.tests.stock_tools import AdminShell, PulsarAdmin, run_tool
from interop.tests.support import batching_producer, record

BUNDLE = "0x00000000_0xffffffff"


@pytest.fixture(scope="module")
def shell():
    shell = AdminShell()
    yield shell
    shell.close()


@pytest.fixture
def admin(shell, server):
    return PulsarAdmin(shell, server)


@pytest.fixture(params=["server", pytest.param("broker", marks=pytest.mark.full)])
def either(request):
    target = request.getfixturevalue(request.param)
    yield target
    target.close_clients()


def send_numbers(client, topic, numbers):
    """Returns the ids as `pulsar-admin` writes them."""
    producer = client.create_producer(topic)
    ids = send_all(producer, (b"n%03d" % number for number in numbers))
    producer.close()
    return [f"{ledger}:{entry}" for ledger, entry, _ in ids]


def subscribe(client, topic, name="s", **options):
    return client.subscribe(
        topic, name, initial_position=pulsar.InitialPosition.Earliest, **options
    )


def backlog(target, topic, name="s"):
    return target.admin("GET", f"{topic_path(topic)}/stats")["subscriptions"][name]["msgBacklog"]


def status_of(target, method, path, body=None):
    url = f"{target.admin_url}/admin/v2/persistent/public/default/{path}"
    return request_json(method, url, body, {})[0]


def test_admin_shows_the_cluster_and_its_broker(shell, either, topic):
    admin = PulsarAdmin(shell, either)
    broker_id = either.admin_url.removeprefix("http://")
    assert admin("clusters list") == "standalone"
    assert admin("clusters list --current") == "standalone(*)"
    cluster = admin.json("clusters get standalone")
    assert (cluster["serviceUrl"], cluster["brokerServiceUrl"]) == (either.admin_url, either.url)
    assert admin("brokers list standalone") == broker_id
    assert either.admin("GET", "brokers") == [broker_id]
    leader = {"serviceUrl": either.admin_url, "brokerId": broker_id}
    assert admin.json("brokers leader-broker") == leader
    assert admin("brokers healthcheck") == admin("brokers backlog-quota-check") == "ok"
    assert admin(f"topics lookup {topic}") == either.url
    admin(f"topics create-partitioned-topic {topic} -p 2")
    lines = admin(f"topics partitioned-lookup {topic}").splitlines()
    assert [line.split() for line in lines] == [
        [f"persistent://public/default/{topic}-partition-{index}", either.url] for index in (0, 1)
    ]
    admin.refusal("topics lookup public/missing/t")


def test_admin_shows_the_version_and_one_bundle(server, admin):
    assert admin("brokers version").lower() == run("--version").stdout.strip()
    assert admin("topics bundle-range any") == BUNDLE
    assert admin.json("namespaces bundles public/default")["numBundles"] == 1
    owned = admin(f"brokers namespaces standalone --url {server.admin_url.removeprefix('http://')}")
    assert f"public/default/{BUNDLE}" in owned
    assert "the one cluster is standalone" in admin.refusal("brokers list other")
    assert "does not offer functions" in admin.refusal("functions list --tenant a --namespace b")


def test_admin_makes_and_deletes_tenants_namespaces_and_topics(admin):
    admin("tenants create acme --admin-roles ann")
    admin("tenants update acme --admin-roles bob")
    assert admin.json("tenants get acme")["adminRoles"] == ["bob"]
    assert "acme" in admin.words("tenants list")
    admin("namespaces create acme/shop")
    assert admin("namespaces list acme") == "acme/shop"
    assert admin("namespaces get-clusters acme/shop") == "standalone"
    assert admin.json("namespaces policies acme/shop")["bundles"]["numBundles"] == 1
    admin("namespaces grant-permission acme/shop --role eve --actions consume")
    assert admin.words("namespaces permissions acme/shop") == ["[consume]", "eve"]
    admin("namespaces revoke-permission acme/shop --role eve")
    assert admin("namespaces permissions acme/shop") == ""

    plain, wide = "persistent://acme/shop/plain", "persistent://acme/shop/wide"
    admin(f"topics create {plain}")
    admin(f"topics create-partitioned-topic {wide} -p 1")
    admin(f"topics update-partitioned-topic {wide} -p 2")
    admin(f"topics create-missed-partitions {wide}")
    assert admin.json(f"topics get-partitioned-topic-metadata {wide}")["partitions"] == 2
    names = [plain, f"{wide}-partition-0", f"{wide}-partition-1"]
    assert admin.words("topics list acme/shop") == names
    assert admin.words("namespaces topics acme/shop") == names
    assert admin("topics list-partitioned-topics acme/shop") == wide
    for report in ("partitioned-stats --per-partition", "partitioned-stats-internal"):
        assert sorted(admin.json(f"topics {report} {wide}")["partitions"]) == names[1:]

    admin(f"topics delete {plain}")
    admin(f"topics delete-partitioned-topic {wide}")
    admin("namespaces delete acme/shop")
    admin("tenants delete acme")
    assert "acme" not in admin.words("tenants list")


# The words that follow `get-`, `set-` and `remove-`, the options that set it, and what then shows.
POLICIES = [
    ("retention", "--time 2h --size 3G", '"retentionSizeInMB" : 3072'),
    ("message-ttl", "-ttl 777", "777"),
    ("deduplication", "--enable", "true"),
    ("compaction-threshold", "--threshold 5M", "5242880"),
]


@pytest.mark.parametrize("group", ["namespaces", "topicPolicies", "topics"])
def test_admin_sets_shows_and_removes_policies(server, admin, group):
    server.admin("PUT", f"namespaces/public/{group}")
    server.admin("PUT", topic_path(f"public/{group}/t"))
    is_namespace = group == "namespaces"
    name = f"public/{group}" if is_namespace else f"public/{group}/t"
    for policy, options, shown in POLICIES:
        options = options if is_namespace else options.replace("-ttl", "--ttl")
        admin(f"{group} set-{policy} {name} {options}")
        assert shown in admin(f"{group} get-{policy} {name}")
        admin(f"{group} remove-{policy} {name}")
        assert shown not in admin(f"{group} get-{policy} {name}")

    quotas = "get-backlog-quota" if group == "topicPolicies" else "get-backlog-quotas"
    admin(f"{group} set-backlog-quota {name} --limit 2M --policy producer_exception")
    assert "limitSize=2097152" in admin(f"{group} {quotas} {name}")
    admin(f"{group} remove-backlog-quota {name}")
    assert admin(f"{group} {quotas} {name}") == ""

    store = "--driver aws-s3 --bucket b --region r --endpoint http://127.0.0.1:1"
    threshold = "--offloadAfterThreshold 1M" if is_namespace else "-t 1048576"
    admin(f"{group} set-offload-policies {name} {store} {threshold}")
    offload = admin.json(f"{group} get-offload-policies {name}")
    assert offload["managedLedgerOffloadThresholdInBytes"] == 1 << 20
    admin(f"{group} remove-offload-policies {name}")
    assert admin(f"{group} get-offload-policies {name}") == "null"


def test_admin_sets_the_policies_of_offload_and_schemas(server, admin):
    server.admin("PUT", "namespaces/public/rules")
    for policy, options, shown in [
        ("offload-threshold", "--size 2M", "2097152"),
        ("offload-deletion-lag", "--lag 3m", "3 minute(s)"),
        ("schema-compatibility-strategy", "--compatibility FORWARD", "FORWARD"),
        ("is-allow-auto-update-schema", "--disable", "false"),
        ("schema-validation-enforce", "--enable", "true"),
    ]:
        admin(f"namespaces set-{policy} public/rules {options}")
        assert shown in admin(f"namespaces get-{policy} public/rules")
    admin("namespaces clear-offload-deletion-lag public/rules")
    assert "Unset" in admin("namespaces get-offload-deletion-lag public/rules")


def test_admin_manages_schemas(admin, topic, tmp_path):
    def file_of(definition):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        body = {"type": "AVRO", "schema": json.dumps(definition), "properties": {}}
        path.write_text(json.dumps(body))
        return path

    first, second = record(a="int"), record(a="int", b=["null", "string"])
    admin(f"schemas upload {topic} -f {file_of(first)}")
    admin(f"schemas compatibility {topic} -f {file_of(second)}")
    admin.refusal(f"schemas compatibility {topic} -f {file_of(record(a='string'))}")
    admin(f"schemas upload {topic} -f {file_of(second)}")
    admin.refusal(f"schemas upload {topic} -f {file_of(record(a='string'))}")
    assert admin.json(f"schemas get {topic}")["version"] == 1
    assert admin.json(f"schemas get {topic} --version 0")["schema"] == first
    admin(f"schemas delete {topic}")
    admin.refusal(f"schemas get {topic}")


def test_admin_moves_subscriptions(server, client, admin, topic):
    ids = send_numbers(client, topic, range(10))
    admin(f"topics create-subscription {topic} -s s -m earliest")
    assert admin(f"topics subscriptions {topic}") == "s"
    for command, left in [
        (f"topics skip {topic} -s s -n 3", 7),
        (f"topics expire-messages {topic} -s s --position {ids[4]}", 5),
        (f"topics clear-backlog {topic} -s s", 0),
        (f"topics reset-cursor {topic} -s s --messageId {ids[8]}", 2),
        (f"topics reset-cursor {topic} -s s --time 1h", 10),
        (f"topics expire-messages-all-subscriptions {topic} -t 1h", 10),
    ]:
        admin(command)
        assert backlog(server, topic) == left, command
    assert admin.json(f"topics stats {topic}")["subscriptions"]["s"]["msgBacklog"] == 10
    assert admin.json(f"topics stats-internal {topic}")["numberOfEntries"] == 10
    assert "n000" in admin(f"topics peek-messages {topic} -s s")
    ledger, entry = ids[6].split(":")
    assert "n006" in admin(f"topics get-message-by-id {topic} -l {ledger} -e {entry}")
    for command, wanted in [("get-message-id -d 2001-01-01T00:00:00Z", 0), ("last-message-id", -1)]:
        assert (
            "{ledgerId}:{entryId}".format(**admin.json(f"topics {command} {topic}")) == ids[wanted]
        )
    admin(f"topics unsubscribe {topic} -s s")
    assert admin(f"topics subscriptions {topic}") == ""


def test_admin_offloads_and_compacts(server, client, admin):
    server.admin("PUT", "namespaces/public/manual")
    server.admin("PUT", "namespaces/public/manual/offloadThreshold", -2)
    topic = "public/manual/t"
    producer = client.create_producer(topic)
    for number in range(60):
        producer.send(b"x" * 100, partition_key=str(number % 3))
    admin(f"topics offload {topic} --size-threshold 1")
    assert "success" in admin(f"topics offload-status {topic} --wait-complete")
    assert len(table_rows(server, topic)) == 50
    admin(f"topics compact {topic}")
    assert "success" in admin(f"topics compaction-status {topic} --wait-complete")
    assert admin.json(f"topics stats-internal {topic}")["compactedLedger"]["entries"] == 3


def test_admin_unloads_and_clears_a_namespace(server, client, admin):
    server.admin("PUT", "namespaces/public/moved")
    topic = "public/moved/t"
    producer, consumer = client.create_producer(topic), subscribe(client, topic)

    def connections():
        stats = server.admin("GET", f"{topic_path(topic)}/stats")
        return {each["connectedSince"] for each in stats["publishers"]}

    for options in ("", f"--bundle {BUNDLE}"):
        earlier = wait_for(connections, "the producer")
        admin(f"namespaces unload public/moved {options}")
        wait_for(lambda earlier=earlier: connections() - earlier, "the producer's return")
    admin(f"topics unload {topic}")
    producer.send(b"after")
    assert consumer.receive(30_000).data() == b"after"
    consumer.close()
    admin("namespaces clear-backlog public/moved --force")
    assert backlog(server, topic) == 0
    admin("namespaces unsubscribe public/moved --sub s")
    assert admin(f"topics subscriptions {topic}") == ""


def test_admin_examines_messages_and_backlogs(shell, either, topic):
    admin, client = PulsarAdmin(shell, either), either.client()
    consumer = subscribe(client, topic, consumer_type=pulsar.ConsumerType.Shared)
    assert status_of(either, "GET", f"{topic}/examinemessage") == 412
    ids = send_numbers(client, topic, range(60))
    last = send_all(batching_producer(client, topic), [b"batched"] * 5)[-1]
    for index in range(10):
        message = consumer.receive(30_000)
        if index in (0, 1, 2, 6, 7):
            consumer.acknowledge(message)
    wait_for(lambda: backlog(either, topic) == 56, "the acknowledgements")
    if isinstance(either, Server):
        either.make_cold(topic)

    for options, shown in [
        ("-i earliest -m 1", "n000"),
        ("-i earliest -m 55", "n054"),
        ("-i earliest -m 1000", "batched"),
        ("-i latest -m 1", "batched"),
        ("-i latest -m 2", "n059"),
    ]:
        assert shown in admin(f"topics examine-messages {topic} {options}"), options

    count = admin.json(f"topics analyze-backlog {topic} -s s")
    assert (count["entries"], count["messages"], count["aborted"]) == (56, 60, False)
    assert (count["firstMessageId"], count["lastMessageId"]) == (ids[3], f"{last[0]}:{last[1]}")
    assert count["filterAcceptedMessages"] == 60
    count = admin.json(f"topics analyze-backlog {topic} -s s --position {ids[58]}")
    assert (count["entries"], count["messages"]) == (3, 7)
    assert status_of(either, "POST", f"{topic}/subscription/missing/analyzeBacklog") == 404

    size = either.admin("GET", f"{topic_path(topic)}/stats")["storageSize"]
    first = admin.json(f"topics info-internal {topic}")["ledgers"][0]
    assert str(first["ledgerId"]) == ids[0].split(":")[0]
    assert admin.json(f"topics get-backlog-size {topic}") == size
    end_of_first = ids[first["entries"] - 1]
    assert admin.json(f"topics get-backlog-size {topic} -m {end_of_first}") == size - first["size"]
    assert admin.json(f"topics get-backlog-size {topic} -m {last[0]}:{last[1]}") == 0


def test_admin_takes_a_partitioned_topic_only_where_pulsar_does(shell, either, topic):
    admin = PulsarAdmin(shell, either)
    admin(f"topics create-partitioned-topic {topic} -p 2")
    admin(f"topics create-subscription {topic} -s s")
    assert status_of(either, "GET", f"{topic}/examinemessage") == 405
    assert status_of(either, "PUT", f"{topic}/backlogSize", {"ledgerId": -1, "entryId": -1}) == 405
    assert status_of(either, "POST", f"{topic}/subscription/s/analyzeBacklog") == 405
    assert admin.json(f"topics get-backlog-size {topic}-partition-1") == 0
    partitions = admin.json(f"topics info-internal {topic}")["partitions"]
    assert ["s" in info["cursors"] for info in partitions.values()] == [True, True]
    assert status_of(either, "DELETE", f"{topic}_missing/truncate") == 404


def test_internal_info_has_what_is_acknowledged(server, client, admin, topic):
    consumer = subscribe(client, topic, consumer_type=pulsar.ConsumerType.Shared)
    send_numbers(client, topic, range(5))
    ids = [consumer.receive(30_000).message_id() for _ in range(5)]
    for index in (0, 2, 3):
        consumer.acknowledge(ids[index])
    wait_for(lambda: backlog(server, topic) == 2, "the acknowledgements")
    named = [dict(zip(("ledgerId", "entryId"), id_of(each), strict=False)) for each in ids]
    cursor = admin.json(f"topics info-internal {topic}")["cursors"]["s"]
    assert cursor["markDelete"] == named[0]
    assert cursor["individualDeletedMessages"] == [{"from": named[1], "to": named[3]}]


def test_the_analysis_of_a_long_backlog_says_that_it_stopped(tmp_path):
    with Server(tmp_path) as server:
        server.admin("PUT", f"{topic_path('t')}/subscription/s")
        producer = server.client().create_producer("t", block_if_queue_full=True)
        for more, is_aborted in [(10_000, False), (1, True)]:
            send_all(producer, [b"x"] * more)
            count = server.admin("POST", f"{topic_path('t')}/subscription/s/analyzeBacklog")
            assert (count["entries"], count["aborted"]) == (10_000, is_aborted)


def test_truncate_empties_a_topic_and_leaves_its_rows(server, client, admin, topic):
    admin(f"topics create-partitioned-topic {topic} -p 2")
    admin(f"topics create-subscription {topic} -s s")
    one, other = (f"{topic}-partition-{index}" for index in (0, 1))
    send_numbers(client, one, range(30))
    send_numbers(client, other, range(30))
    admin(f"topics truncate {one}")
    assert (read_all(client, one), backlog(server, one)) == ([], 0)
    assert (len(read_all(client, other)), backlog(server, other)) == (30, 30)
    admin(f"topics truncate {topic}")
    assert read_all(client, other) == []
    assert len(table_rows(server, topic)) == 60
    send_numbers(client, other, [99])
    assert subscribe(client, topic).receive(30_000).data() == b"n099"


def test_truncate_keeps_what_the_table_lacks(shell, own_server):
    admin = PulsarAdmin(shell, own_server)
    own_server.admin("PUT", topic_path("t"))
    own_server.command("topics", "pause-offload", "t")
    send_numbers(own_server.client(), "t", range(30))
    assert "offload is paused" in admin.refusal("topics truncate t")
    send_numbers(own_server.client(), "t", [99])
    own_server.close_clients()
    own_server.kill()
    client = own_server.start().client()
    admin("topics trim-topic t")
    assert len(read_all(client, "t")) == 31

    own_server.command("topics", "resume-offload", "t")
    stats = f"{topic_path('t')}/internalStats"
    wait_for(lambda: own_server.admin("GET", stats)["numberOfEntries"] == 1, "the truncation")
    assert [message.data for message in read_all(client, "t")] == [b"n099"]
    assert len(table_rows(own_server, "t")) == 31


def test_properties_and_labels_are_shown(shell, either, topic):
    admin = PulsarAdmin(shell, either)
    admin(f"topics create {topic} -m a=1 -m b=2")
    admin(f"topics update-properties {topic} -p c=3")
    admin(f"topics remove-properties {topic} -k a")
    assert admin(f"topics get-properties {topic}").split() == ["b", "2", "c", "3"]
    admin(f"topics create-subscription {topic} -s s -p a=1")
    assert admin.json(f"topics get-subscription-properties {topic} -s s") == {"a": "1"}
    admin(f"topics update-subscription-properties {topic} -s s -p b=2")

    client = either.client()
    clients = [
        client.create_producer(topic, properties={"team": "till"}),
        subscribe(client, topic, properties={"team": "ledger"}),
    ]
    stats = admin.json(f"topics stats {topic}")
    assert stats["subscriptions"]["s"]["subscriptionProperties"] == {"b": "2"}
    shown = [*stats["publishers"], *stats["subscriptions"]["s"]["consumers"]]
    assert [each["metadata"] for each in shown] == [{"team": "till"}, {"team": "ledger"}]
    assert [each["clientVersion"][:10] for each in shown] == ["Pulsar-CPP"] * len(clients)


def test_pulsar_client_produces_and_consumes(server, topic, tmp_path):
    run_tool("pulsar-client", tmp_path, server, f"produce {topic} -m one,two -k key -p a=1")
    command = f"--url {server.admin_url} consume {topic} -s s -p Earliest -n 2"
    lines = run_tool("pulsar-client", tmp_path, server, command).splitlines()
    assert [line.partition("key:")[2] for line in lines if "content:" in line] == [
        f"[key], properties:[a=1], content:{content}" for content in ("one", "two")
    ]


def test_pulsar_perf_produces_and_consumes(server, topic, tmp_path):
    def totals():
        return server.admin("GET", f"{topic_path(topic)}/partitioned-stats")

    run_tool("pulsar-perf", tmp_path, server, f"produce {topic} -np 2 -m 500 -r 5000 -s 100")
    assert totals()["msgInCounter"] >= 500
    run_tool("pulsar-perf", tmp_path, server, f"consume {topic} -sp Earliest -m 500")
    assert totals()["subscriptions"]["sub"]["msgOutCounter"] >= 500
