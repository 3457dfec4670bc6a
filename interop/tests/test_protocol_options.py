"""HTTP service URLs, and the rarer options of Pulsar's protocol."""

import re
import subprocess
import urllib.parse

import pulsar
import pytest

from interop.harness import wire
from interop.harness.broker import java_client
from interop.harness.messages import id_of
from interop.harness.read_only import ReadOnly
from interop.harness.server import Server, request_json, topic_path
from interop.tests.credentials import guard_flags, token
from interop.tests.support import record
from interop.tests.test_tools import backlog, subscribe

NOT_ALLOWED, CONSUMER_ASSIGN_ERROR = 22, 19
ACK, ACK_RESPONSE = 10, 38


def pair(key, value):
    return wire.encode((1, key), (2, value))


def subscribe_frame(topic, *fields, mode=0):
    return wire.frame(wire.SUBSCRIBE, (1, topic), (2, "s"), (3, mode), (4, 1), (5, 1), *fields)


def test_properties_last_through_growth_and_a_restore(own_server):
    path = topic_path("t")
    own_server.admin("PUT", f"{path}/partitions", {"partitions": 1, "properties": {"a": "1"}})
    ledger, entry, _ = id_of(own_server.client().create_producer("t").send(b"x"))
    with wire.Connection(own_server) as connection:
        request = subscribe_frame("t-partition-0", (13, 1), (18, pair("b", "2")))
        assert connection.ask(request)[0] == wire.SUCCESS
        acknowledged = (1, 1), (2, 1), (3, wire.encode((1, ledger), (2, entry))), (8, 2)
        _, answer, _ = connection.ask(wire.frame(ACK, *acknowledged, (5, pair("c" * 5000, 3))))
        assert answer[4] == NOT_ALLOWED and backlog(own_server, "t-partition-0") == 1
        kind, answer, _ = connection.ask(wire.frame(ACK, *acknowledged, (5, pair("c", 3))))
        assert kind == ACK_RESPONSE and 4 not in answer
    own_server.admin("POST", f"{path}/partitions", 2)
    own_server.restore()

    assert own_server.admin("GET", f"{path}/partitions")["properties"] == {"a": "1"}
    for index in (0, 1):
        properties = own_server.admin("GET", f"{path}-partition-{index}/subscription/s/properties")
        assert properties == {"b": "2"}
    cursor = own_server.admin("GET", f"{path}-partition-0/internalStats")["cursors"]["s"]
    assert (cursor["properties"], cursor["markDeletePosition"]) == ({"c": 3}, f"{ledger}:{entry}")
    status, answer = own_server.request("PUT", f"/admin/v2/{path}/properties", {"d": "x" * 5000})
    assert status == 406 and "4096 bytes" in answer["reason"]


def hash_range(start, end):
    return 17, wire.encode((1, 1), (3, wire.encode((1, start), (2, end))))


@pytest.mark.parametrize(
    ("request_", "code", "cause"),
    [
        (subscribe_frame("t", (16, 60)), NOT_ALLOWED, b"rollback of a durable"),
        (subscribe_frame("t", (18, pair("k", "v" * 5000))), NOT_ALLOWED, b"4096 bytes"),
        (subscribe_frame("t", (8, 0), hash_range(9, 3)), CONSUMER_ASSIGN_ERROR, b"0 to 65535"),
        (
            wire.frame(64, (1, 1), (2, 1), (3, "public/default"), (4, ".*")),
            NOT_ALLOWED,
            b"watchers",
        ),
        (wire.frame(56, (1, 1)), NOT_ALLOWED, b"transactions"),
        (wire.frame(70, (1, 1), (2, "topic://a/b/c")), NOT_ALLOWED, b"scalable topics"),
    ],
    ids=["rollback", "properties", "range", "watcher", "commit", "scalable"],
)
def test_what_is_not_honoured_is_refused(server, request_, code, cause):
    with wire.Connection(server) as connection:
        kind, fields, _ = connection.ask(request_)
    assert (kind, fields[2]) == (wire.ERROR, code) and cause in fields[3]


def test_a_client_with_too_much_metadata_is_served_without_it(server):
    client, properties = server.client(), {"k": "v" * 5000}
    consumer = client.subscribe("labelled", "s", properties=properties)
    client.create_producer("labelled", properties=properties).send(b"x")
    assert consumer.receive(10_000).data() == b"x"
    stats = server.admin("GET", f"{topic_path('labelled')}/stats")
    assert stats["subscriptions"]["s"]["consumers"][0]["metadata"] == {}


def test_the_one_listener_answers_to_any_name(server):
    server.client(listener_name="outer").create_producer("named").send(b"x")
    status, answer = server.request("GET", f"/lookup/v2/topic/{topic_path('t')}?listenerName=outer")
    assert status == 200 and answer["brokerUrl"] == server.url


def run_java(main, *arguments):
    command = java_client(main, *arguments)
    done = subprocess.run(command, capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def send_keys(client, topic):
    producer = client.create_producer(topic)
    for key in ["k0", "k1", "k2", "k3", "k4", "k5"] * 10:
        producer.send(b"x", partition_key=key)
    # An ordering key counts before the key does.
    producer.send(b"x", partition_key="k0", ordering_key="k3")
    for key in ("k0", "k3"):
        producer.send(b"end", partition_key=key)


HALVES = [" ".join(["k0 k1 k2 k4"] * 10), " ".join(["k3 k5"] * 10) + " k0"]


def test_readers_split_keys_by_their_hashes(server, client, tmp_path):
    send_keys(client, "cold_keys")
    server.make_cold("cold_keys")
    send_keys(client, "warm_keys")
    with ReadOnly(tmp_path, server.lake_url) as lake_alone:
        places = server.url, "warm_keys", server.url, "cold_keys", lake_alone.url, "cold_keys"
        assert run_java("KeyRanges", *places) == HALVES * 3
        with wire.Connection(lake_alone) as connection:
            _, fields, _ = connection.ask(subscribe_frame("cold_keys", (8, 0), mode=1))
        assert fields[2] == NOT_ALLOWED and b"no Shared subscriptions" in fields[3]


@pytest.mark.full
def test_pulsars_readers_split_keys_alike(broker):
    send_keys(broker.client(), "keys")
    assert run_java("KeyRanges", broker.url, "keys") == HALVES


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_clients_take_an_http_service_url(tmp_path, scheme):
    is_guarded = scheme == "https"
    ca = str(tmp_path / "ca.pem")
    with Server(tmp_path, *(guard_flags(tmp_path) if is_guarded else ())) as server:
        flags, options, java_arguments = [], {}, []
        if is_guarded:
            flags, java_arguments = ["--ca", ca, "--token", token("root")], [ca, token("root")]
            options = {
                "authentication": pulsar.AuthenticationToken(token("root")),
                "tls_trust_certs_file_path": ca,
                "tls_validate_hostname": True,
            }
        for name in ("java-wide", "python-wide"):
            server.command("topics", "create-partitioned-topic", name, "-p", "3", *flags)
        printed = run_java("HttpServiceUrl", server.admin_url, *java_arguments)
        assert printed == ["3", "[java-new, java-wide]"]

        server.url = server.admin_url
        client = server.client(**options)
        assert len(client.get_topic_partitions("python-wide")) == 3
        written = record("Place", name=["null", "string"])
        for name in ("other-python", "python-wide", "python-new"):
            schema = pulsar.schema.AvroSchema(None, written)
            client.create_producer(name, schema=schema).send({"name": name})
        pattern = re.compile("persistent://public/default/python-.*")
        consumer = subscribe(client, pattern)
        names = {consumer.receive(30_000).topic_name().split("/")[-1] for _ in range(2)}
        assert {name.split("-partition")[0] for name in names} == {"python-new", "python-wide"}
        # Only the writer's schema, which the client must ask for, makes sense of these bytes.
        wider = record("Place", size=["null", "int"], name=["null", "string"])
        reader = client.create_reader(
            "python-new", pulsar.MessageId.earliest, schema=pulsar.schema.AvroSchema(None, wider)
        )
        assert reader.read_next(30_000).value() == {"size": None, "name": "python-new"}


def test_an_http_lookup_names_the_host_that_was_asked_or_the_advertised_one(server, tmp_path):
    path = f"/lookup/v2/topic/{topic_path('t')}"
    _, answer = request_json("GET", server.admin_url + path, None, {"Host": "localhost:1"})
    assert answer["brokerUrl"] == f"pulsar://localhost:{urllib.parse.urlsplit(server.url).port}"
    with Server(tmp_path, "--advertised-url", "pulsar://localhost:2") as advertising:
        assert advertising.request("GET", path)[1]["brokerUrl"] == "pulsar://localhost:2"
    listing = "namespaces/public/default/topics?mode="
    server.admin("PUT", topic_path("listed"))
    assert "persistent://public/default/listed" in server.admin("GET", listing + "ALL")
    assert server.admin("GET", listing + "NON_PERSISTENT") == []
