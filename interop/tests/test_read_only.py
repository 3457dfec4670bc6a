"""`serve --read-only`, beside the server that writes the lake."""

import contextlib
import shutil

import deltalake
import pulsar
import pytest
from playwright.sync_api import expect
from pulsar.schema import AvroSchema

from examples import demo
from interop.harness import flights, wire
from interop.harness.attached import Attached
from interop.harness.messages import drain, id_of, read_all, seen, send_all
from interop.harness.read_only import ReadOnly, reading_session, signed_request
from interop.harness.server import Server, request_json, run, topic_path, wait_for
from interop.harness.stores import BUCKET, Minio
from interop.tests.attach_support import caught_up
from interop.tests.browser import cell, console_of, open_topic
from interop.tests.commands import refusal, values
from interop.tests.conftest import QUICK, checked
from interop.tests.credentials import KEY, token
from interop.tests.scraping import metrics
from interop.tests.support import batching_producer, in_background, record, send_avro, server_on

NUMBER = record(n="long")
GROWN = record(n="long", text=["null", "string"])
EARLIEST = pulsar.MessageId.earliest


@pytest.fixture(scope="module")
def follower(server, tmp_path_factory):
    yield from checked(ReadOnly(tmp_path_factory.mktemp("follower"), server.lake_url))


@pytest.fixture
def reading(follower):
    yield follower.client()
    follower.close_clients()


def commit(server, topic, *payloads):
    producer = server.shared_client().create_producer(topic)
    send_all(producer, payloads)
    producer.close()
    server.wait_until_offloaded(topic)


def replay(client, topic):
    """It is None while the server knows no such topic."""
    with contextlib.suppress(pulsar.TopicNotFound):
        return read_all(client, topic)


def wait_until_replayed(client, topic, expected):
    wait_for(lambda: replay(client, topic) == expected, f"the replay of {topic}")


def take(reader, count):
    return [seen(reader.read_next(60_000)) for _ in range(count)]


def count_rows(server, table):
    return server.sql(f"SELECT count(*) AS n FROM {table}")[0]["n"]


def overview(server):
    return server.request("GET", "/lakebed/v1/overview")[1]


def failure(server):
    done = run(*server.arguments())
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done
    return done.stderr


def advises_read_only_first(error):
    return error[error.index(" --") :].startswith(" --read-only")


@pytest.mark.parametrize("count", [6000, pytest.param(336_776, marks=pytest.mark.full)])
def test_two_that_cannot_write_serve_the_flights_while_the_owner_goes_on(tmp_path, count):
    rows = flights.load()[:count]
    query = "SELECT carrier, count(*) AS n, sum(dep_delay) AS dep, sum(arr_delay) AS arr"
    query += " FROM flights GROUP BY carrier"
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(Minio(tmp_path / "store"))
        owner = stack.enter_context(server_on(store, tmp_path))
        session = reading_session(store)
        known = f"/{BUCKET}/lake/_lakebed/lake.json"
        assert signed_request(session, "s3", "GET", known)[0] == 200
        for method, path in [("PUT", f"/{BUCKET}/lake/new"), ("PUT", known), ("DELETE", known)]:
            status, answer = signed_request(session, "s3", method, path)
            assert status == 403 and b"AccessDenied" in answer
        followers = [ReadOnly(tmp_path / name, store.url) for name in "ab"]
        for each in followers:
            each.environment |= session
            stack.enter_context(each)

        ticks, producer = [], owner.client().create_producer("ticks")
        with in_background(lambda: ticks.append(id_of(producer.send(b"tick"))), 0.05):
            sent = demo.send_flights(owner, rows)
            owner.wait_until_offloaded("flights")
            for each in followers:
                assert demo.count_replayed(each, sent) == count
                totals = {row.pop("carrier"): list(row.values()) for row in each.sql(query)}
                assert totals == demo.by_carrier(rows)
                assert "is good" in each.command("verify", "flights")

        owner.wait_until_offloaded("ticks")
        expected = read_all(owner.client(), "ticks")
        assert [message.id for message in expected] == ticks
        for each in followers:
            wait_until_replayed(each.client(), "ticks", expected)
            assert "WARN" not in each.log() and "panicked" not in each.log()
        assert owner.request("GET", "/health") == (200, {"status": "ok"})


def test_a_new_topic_is_served_up_to_its_last_commit(server, client, follower, reading, topic):
    assert replay(reading, topic) is None
    server.command("topics", "create", topic)
    wait_until_replayed(reading, topic, [])
    assert count_rows(follower, topic) == 0
    waiting = reading.create_reader(topic, EARLIEST)
    send_all(batching_producer(client, topic), [b"%d" % n for n in range(300)])
    committed = read_all(client, topic)
    assert take(waiting, 300) == committed

    server.wait_until_offloaded(topic)
    server.command("topics", "pause-offload", topic)
    client.create_producer(topic).send(b"only warm")
    assert read_all(reading, topic) == committed and count_rows(follower, topic) == 300
    server.command("topics", "resume-offload", topic)
    assert take(waiting, 1) == read_all(client, topic)[300:]
    assert count_rows(follower, topic) == 301


def test_a_reader_starts_and_seeks_as_on_the_owner(server, client, follower, reading, topic):
    for _ in range(3):
        send_all(batching_producer(client, topic), [b"x"] * 20)
        server.wait_until_offloaded(topic)
    expected = read_all(client, topic)
    wait_until_replayed(reading, topic, expected)
    inside_a_batch = pulsar.MessageId(-1, *expected[34].id)
    assert drain(reading.create_reader(topic, inside_a_batch)) == expected[35:]
    reader = reading.create_reader(topic, pulsar.MessageId.latest)
    assert not reader.has_message_available()
    reader.seek(expected[40].publish_time)
    assert take(reader, 20) == expected[40:]


def test_added_partitions_are_followed(server, client, follower, reading, topic):
    path = f"{topic_path(topic)}/partitions"
    for method, count in [("PUT", 2), ("POST", 3)]:
        server.admin(method, path, count)
        last = f"{topic}-partition-{count - 1}"
        commit(server, last, b"a", b"b")
        wait_until_replayed(reading, last, read_all(client, last))
        assert follower.admin("GET", path) == server.admin("GET", path)
    assert len(reading.get_topic_partitions(topic)) == 3
    assert replay(reading, f"{topic}-partition-3") is None
    for listing in ["persistent/public/default", "persistent/public/default/partitioned"]:
        here, there = (
            sorted(name for name in each.admin("GET", listing) if topic in name)
            for each in (follower, server)
        )
        assert here and here == there


def test_schemas_are_followed(server, client, follower, reading, topic):
    send_avro(client, topic, NUMBER, {"n": 1})
    wait_until_replayed(reading, topic, read_all(client, topic))
    reader = reading.create_reader(topic, EARLIEST, schema=AvroSchema(None, GROWN))
    assert reader.read_next(60_000).value() == {"n": 1, "text": None}
    send_avro(client, topic, GROWN, {"n": 2, "text": "two"})
    assert reader.read_next(60_000).value() == {"n": 2, "text": "two"}
    assert values(follower, topic, "--from", "earliest") == [{"n": 1}, {"n": 2, "text": "two"}]
    query = f"SELECT * FROM records('{topic}') ORDER BY n"
    assert follower.sql(query) == server.sql(query) and len(follower.sql(query)) == 2


def test_a_reader_goes_on_in_a_new_table(server, client, follower, reading, topic):
    commit(server, topic, b"first")
    reader = reading.create_reader(topic, EARLIEST)
    before = take(reader, 1)
    table = deltalake.DeltaTable(server.table_path(topic))
    table.alter.set_table_properties({"delta.enableChangeDataFeed": "true"})
    client.create_producer(topic).send(b"second")
    wait_for(lambda: metrics(server)[f"topic_halted {topic}"], "the halt")
    server.command("topics", "resume-offload", topic, "--new-table")
    expected = read_all(client, topic)
    assert before + take(reader, 1) == expected == read_all(reading, topic)
    assert count_rows(follower, topic) == 1


@pytest.mark.parametrize("is_managed", ["true", "false"])
def test_a_topic_that_is_made_again_has_nothing_of_the_old(
    server, client, follower, reading, topic, is_managed
):
    send_avro(client, topic, NUMBER, {"n": 1}, {"n": 2})
    server.command("topics", "set-lake-policy", topic, "--data-managed-by-pulsar", is_managed)
    wait_until_replayed(reading, topic, read_all(client, topic))
    topic_record = server.lake / f"_lakebed/catalog/topics/public/default/{topic}.json"
    assert topic_record.exists()
    # A client that comes just after the deletion must not be left waiting for the table.
    assert replay(reading, topic)
    server.admin("DELETE", topic_path(topic))
    wait_for(lambda: not topic_record.exists(), "the lake to be told")
    assert replay(reading, topic) is None
    wait_for(lambda: not any(topic in name for name in overview(follower)["topics"]), "the list")

    send_avro(client, topic, record(s="string"), {"s": "new"})
    wait_until_replayed(reading, topic, read_all(client, topic))
    assert values(follower, topic, "--from", "earliest") == [{"s": "new"}]
    assert follower.sql(f"SELECT * FROM records('{topic}')") == [{"s": "new"}]


def test_what_has_expired_is_kept_from_readers_and_not_from_sql(own_server, tmp_path):
    owner = own_server
    commit(owner, "t", *[b"old"] * 30)
    with ReadOnly(tmp_path / "follower", owner.lake_url) as follower:
        assert len(read_all(follower.client(), "t")) == 30
        owner.command("topics", "set-retention", "t", "--time", "0", "--size", "0")
        wait_for(lambda: not owner.ledgers("t"), "the expiry")
        owner.command("topics", "remove-retention", "t")
        commit(owner, "t", b"new")
        expected = read_all(owner.client(), "t")
        # The owner tells the lake of an expiry within a minute, or else when it stops.
        owner.close_clients()
        owner.stop()
        wait_until_replayed(follower.client(), "t", expected)
        assert len(expected) == 1 and count_rows(follower, "t") == 31


def test_it_outlasts_a_restore_of_its_owner(own_server, tmp_path):
    commit(own_server, "t", b"before")
    with ReadOnly(tmp_path / "follower", own_server.lake_url) as follower:
        reader = follower.client().create_reader("t", EARLIEST)
        own_server.restore()
        commit(own_server, "t", b"after")
        assert take(reader, 2) == read_all(own_server.client(), "t")


def test_writes_are_refused_with_their_cause(server, client, follower, reading, topic):
    commit(server, topic, b"x")
    for name in [topic, "missing"]:
        assert "read-only" in refusal(follower, name, "--value", "y")
    for attempt in [
        lambda: reading.create_producer(topic),
        lambda: reading.subscribe(topic, "durable"),
        lambda: reading.create_reader(topic, EARLIEST, is_read_compacted=True),
    ]:
        with pytest.raises(pulsar.NotAllowedError):
            attempt()
    with wire.Connection(follower) as connection:
        durable = wire.frame(wire.SUBSCRIBE, (1, topic), (2, "s"), (3, 0), (4, 1), (5, 2))
        assert b"read-only and keeps no subscriptions" in connection.ask(durable)[1][3]
    for command in [
        "tenants create acme",
        "namespaces create public/other",
        "namespaces grant-permission public/default --role r --actions consume",
        "namespaces set-lake-policy public/default --layout flat",
        "namespaces set-retention public/default --time 0 --size 0",
        "topics create other",
        "topics create-partitioned-topic other --partitions 2",
        f"topics set-lake-policy {topic} --codec none",
        *(
            f"topics {verb} {topic}"
            for verb in ["delete", "offload", "pause-offload", "resume-offload", "repair"]
        ),
    ]:
        with pytest.raises(RuntimeError, match="read-only"):
            follower.command(*command.split())
    assert [message.data for message in read_all(reading, topic)] == [b"x"]


def test_a_reader_may_acknowledge_the_entry_before_a_ledger(server, follower, reading, topic):
    commit(server, topic, *[b"x"] * 30)
    messages = read_all(server.shared_client(), topic)
    wait_until_replayed(reading, topic, messages)
    before_first = wire.encode((1, messages[0].id[0]), (2, -1))
    with wire.Connection(follower) as connection:
        connection.read_entries(topic, 30)
        cumulative = wire.frame(wire.ACK, (1, 1), (2, 1), (3, before_first), (8, 3))
        assert connection.ask(cumulative)[0] == wire.ACK_RESPONSE


def test_it_leaves_a_folder_as_it_was_even_if_there_is_damage_to_mend(own_server, tmp_path):
    def contents():
        return {
            path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes())
            for path in [own_server.lake, *own_server.lake.rglob("*")]
        }

    for topic in ["sound", "damaged"]:
        send_avro(own_server.client(), topic, NUMBER, *[{"n": n} for n in range(60)])
        own_server.wait_until_offloaded(topic)
    expected = read_all(own_server.client(), "sound")
    own_server.close_clients()
    own_server.stop()
    for file in own_server.table_path("damaged").rglob("*.parquet"):
        file.write_bytes(bytes(file.stat().st_size))
    before = contents()

    with ReadOnly(tmp_path / "follower", own_server.lake_url) as follower:
        assert read_all(follower.client(), "sound") == expected
        assert follower.sql("SELECT sum(n) AS n FROM sound") == [{"n": 1770}]
        assert "is good: 60 messages" in follower.command("verify", "sound")
        assert follower.history("sound")
        assert "sound_records" in follower.command("topics", "ddl", "sound", "--for", "trino")
        wait_for(lambda: metrics(follower).get("table_rows sound") == 60, "the metrics")
        for command in [("verify", "damaged"), ("sql", "SELECT sum(n) FROM damaged")]:
            with pytest.raises(RuntimeError, match="parquet"):
                follower.command(*command)
        follower.close_clients()
        follower.stop()
    assert contents() == before and not follower.data_dir.exists()


@pytest.fixture
def guarded(tmp_path):
    """An owner and a read-only server with one key. `reader` may consume in `acme/shop`."""
    (tmp_path / "key").write_bytes(KEY)
    flags = ("--token-secret-key", str(tmp_path / "key"), "--superuser-role", "root")
    with Server(tmp_path, *QUICK, "--offload-size", "0", *flags) as owner:
        as_root(owner, "tenants create acme --admin-roles boss")
        as_root(owner, "namespaces create acme/shop")
        as_root(owner, "namespaces grant-permission acme/shop -r reader -a consume")
        for topic in ["acme/shop/t", "secret"]:
            connect(owner, "root").create_producer(topic).send(b"x")
            as_root(owner, f"topics offload {topic}")
            as_root(owner, f"topics offload-status {topic} --wait-complete")
        yield owner, ReadOnly(tmp_path / "follower", owner.lake_url, *flags)


def as_root(server, command):
    return server.command(*command.split(), "--token", token("root"))


def connect(server, role):
    return server.client(authentication=pulsar.AuthenticationToken(token(role)))


def may_query(server, role, table="acme.shop.t"):
    done = run(
        "sql", f"SELECT 1 FROM {table}", "--admin-url", server.admin_url, "--token", token(role)
    )
    assert done.returncode == 0 or "consume" in done.stderr, done
    return done.returncode == 0


def test_the_owners_rights_hold_and_end(guarded):
    owner, follower = guarded
    as_root(owner, "namespaces grant-permission acme/shop -r writer -a produce")
    # Flags that are shared with an owner that seldom commits must not keep a right alive.
    follower.environment["LAKEBED_COMMIT_INTERVAL"] = "1h"
    with follower:
        assert follower.request("GET", "/lakebed/v1/overview")[0] == 401
        roles = ["nobody", "writer", "reader", "boss", "root"]
        assert [role for role in roles if may_query(follower, role)] == roles[2:]
        assert [role for role in roles if may_query(follower, role, "secret")] == ["root"]
        for role, topic in [("writer", "acme/shop/t"), ("reader", "secret")]:
            with pytest.raises(pulsar.AuthorizationError):
                read_all(connect(follower, role), topic)
        url = f"{follower.admin_url}/lakebed/v1/overview"
        shown = request_json("GET", url, None, {"Authorization": f"Bearer {token('reader')}"})[1]
        assert set(shown["topics"]) <= {"persistent://acme/shop/t"}

        reader = connect(follower, "reader").create_reader("acme/shop/t", EARLIEST)
        assert reader.read_next(60_000).data() == b"x"
        as_root(owner, "namespaces grant-permission acme/shop -r guest -a consume")
        as_root(owner, "namespaces revoke-permission acme/shop --role reader")
        wait_for(lambda: not reader.is_connected(), "the reader to be closed")
        assert not may_query(follower, "reader") and may_query(follower, "guest")
        with pytest.raises(pulsar.AuthorizationError):
            read_all(connect(follower, "reader"), "acme/shop/t")


def test_a_damaged_record_neither_keeps_a_right_alive_nor_hides_other_topics(guarded):
    owner, follower = guarded
    with follower:
        assert may_query(follower, "reader")
        for name in ["namespaces/public/default.json", "topics/public/default/secret.json"]:
            file = owner.lake / "_lakebed/catalog" / name
            file.write_bytes(file.read_bytes().replace(b"default", b"dafault"))
        wait_for(lambda: follower.request("GET", "/health")[0] == 503, "the damage to show")
        wait_for(lambda: "default.json" in follower.log(), "the log to name it")
        as_root(owner, "namespaces revoke-permission acme/shop --role reader")
        wait_for(lambda: not may_query(follower, "reader"), "the right to end")
        assert may_query(follower, "boss")
        assert "acme/shop/t" in as_root(follower, "topics list acme/shop")


def test_a_lake_that_goes_away_is_a_failure_until_it_is_back(own_server, tmp_path):
    commit(own_server, "t", b"x")
    expected = read_all(own_server.client(), "t")
    own_server.close_clients()
    own_server.stop()
    with ReadOnly(tmp_path / "follower", own_server.lake_url) as follower:
        assert read_all(follower.client(), "t") == expected
        shutil.move(own_server.lake, tmp_path / "away")
        wait_for(lambda: follower.request("GET", "/health")[0] == 503, "the failure")
        assert "lake" in overview(follower)["problem"] and not own_server.lake.exists()
        shutil.move(tmp_path / "away", own_server.lake)
        wait_for(lambda: follower.request("GET", "/health")[0] == 200, "the recovery")
        wait_until_replayed(follower.client(), "t", expected)


def test_the_console_shows_topics(server, client, follower):
    send_avro(client, "shown", NUMBER, *[{"n": n} for n in range(7)])
    with console_of(follower) as page:
        expect(page.locator("#about")).to_contain_text("read-only")
        expect(cell(page, "shown", "Rows")).to_have_text("7")
        expect(cell(page, "shown", "State")).to_have_text("in the lake")
        open_topic(page, "shown")
        expect(page.locator("#recent tr")).to_have_count(8)
        expect(page.locator("#schemas summary")).to_have_text(["Version 0, AVRO"])
        page.get_by_label("SQL").fill("SELECT sum(n) FROM shown")
        page.get_by_role("button", name="Run").click()
        expect(page.locator("#answer td")).to_have_text("21")


def test_a_wrong_lake_and_contradictory_flags_are_refused(server, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").write_text("no lake")
    for lake in [tmp_path / "empty", tmp_path / "missing", server.lake / "public"]:
        assert "no server has used the lake" in failure(ReadOnly(tmp_path, str(lake)))
    assert str(tmp_path / "file") in failure(ReadOnly(tmp_path, str(tmp_path / "file")))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["empty", "file"]
    attach = ["--attach", server.url, "--attach-admin", server.admin_url, "--topics", ".*"]
    for flags in [["--restore"], attach]:
        assert f"leave out {flags[0]}" in failure(ReadOnly(tmp_path, server.lake_url, *flags))


def test_it_is_the_first_advice_to_a_second_server(server, tmp_path):
    assert advises_read_only_first(failure(server))
    second = Server(tmp_path)
    second.lake_url = server.lake_url
    assert advises_read_only_first(failure(second))


def test_it_serves_an_attached_lake(broker, tmp_path):
    topic, wide, client = "public/default/t", "public/default/wide", broker.client()
    send_avro(client, topic, NUMBER, *[{"n": n} for n in range(60)])
    broker.admin("PUT", f"{topic_path(wide)}/partitions", 2)
    client.create_producer(f"{wide}-partition-1").send(b"x")
    with Attached(tmp_path / "attached", broker, "public/default/.*") as process:
        assert advises_read_only_first(failure(Server(tmp_path)))
        with ReadOnly(tmp_path / "follower", process.lake_url) as follower:
            reading = follower.client()
            for name in [topic, f"{wide}-partition-1"]:
                wait_until_replayed(reading, name, read_all(client, name))
            assert len(reading.get_topic_partitions(wide)) == 2
            reader = reading.create_reader(topic, EARLIEST, schema=AvroSchema(None, GROWN))
            send_avro(client, topic, GROWN, {"n": 60, "text": "new"})
            numbers = [reader.read_next(60_000).value()["n"] for _ in range(61)]
            assert numbers == list(range(61))
            caught_up(broker, process, topic)
            assert count_rows(follower, "t") == 61
            assert "read-only" in refusal(follower, topic, "--value", '{"n": 61}')
    broker.close_clients()
