"""A topic's page of the console, and signing in, in headless Chromium."""

import re
import signal

import pulsar
from playwright.sync_api import expect

from interop.harness.attached import Attached
from interop.harness.messages import encoded, send_all
from interop.harness.server import wait_for
from interop.tests.browser import ask, cell, console_of, open_topic, run_shown_command
from interop.tests.commands import numbered, produce
from interop.tests.credentials import guard_flags, token
from interop.tests.support import batching_producer, record, send_avro

MARKUP = '<img src=x onerror="alert(1)">'
# Its first row is so large that it is sent as a page of its own, long before the second is known.
FAILS_LATE = """
    SELECT repeat('x', 3000000) UNION ALL
    SELECT (1 / (sum(value % 2) - 10000000))::text FROM range(20000000)
"""


def recipe(page, engine, part):
    page.get_by_label("Query it from").select_option(label=engine)
    expect(page.locator("#recipe")).to_contain_text(part)
    return page.locator("#recipe").text_content()


def rows_by(page, engine):
    """Runs the panel's Python."""
    names = {}
    exec(recipe(page, engine, engine.lower()), names)
    return names["rows"]


def check_the_ways_from_other_engines(server, page):
    text = page.locator("#recipe pre")
    expect(text).to_contain_text("USING DELTA")
    page.get_by_label("Query it from").press("ArrowDown")
    expect(text).to_have_text(server.command("topics", "ddl", "t", "--for", "trino"))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == text.text_content()

    recipe(page, "DuckDB", "delta_scan")
    recipe(page, "ClickHouse", "deltaLakeLocal")
    for engine in ["Athena", "Snowflake", "BigQuery", "Databricks"]:
        recipe(page, engine, f"{engine} reads only S3")
        expect(page.locator("#copy")).to_be_disabled()
    recipe(page, "Iceberg REST", f"URI: {server.admin_url}/iceberg Warehouse: public")
    recipe(page, "Unity", f"URI: {server.admin_url}/api/2.1/unity-catalog Catalog: public")


def test_a_topic_is_seen_to_move_to_the_lake(own_server):
    server = own_server
    with console_of(server) as page:
        expect(page.locator("#topics")).to_contain_text("No topic")
        server.command("topics", "create", "t")
        server.command("topics", "pause-offload", "t")
        send_avro(server.client(), "t", record(n="long"), *[{"n": 2**62 + n} for n in range(30)])
        send_avro(server.client(), "t", record(n="long", s=["null", "string"]), b"\x80")
        open_topic(page, "t")
        state, ledgers = page.locator("#state"), page.locator(".ledger")
        expect(state.locator(".badge")).to_have_text("paused")
        expect(ledgers).to_have_count(2)
        expect(ledgers.first).to_have_attribute(
            "title", re.compile("25 entries.*; 0 in the table; in the")
        )

        run_shown_command(state)
        expect(state).to_have_text("in the lake 31 rows in the table · lag: none")
        expect(ledgers.first).to_have_attribute(
            "title", re.compile("25 in the table; in the bookie")
        )
        server.make_cold("t")
        expect(ledgers.last).to_have_attribute("title", re.compile("6 in the table; released"))

        expect(page.locator("#schemas summary")).to_have_text(
            ["Version 1, AVRO", "Version 0, AVRO"]
        )
        expect(page.locator("#columns")).to_contain_text(re.compile("nlongsstring"))
        expect(page.locator("#errors tr")).to_have_count(2)
        expect(page.locator("#errors td").last).to_have_text("0x80")
        expect(page.locator("#recent tr")).to_have_count(21)
        expect(page.locator("#recent tr").nth(2)).to_contain_text(f"n: {2**62 + 29}")
        expect(page.locator("#policies")).to_contain_text("every 0.2 s, or at 64.0 MiB")
        expect(page.locator("#policies")).to_contain_text("Icebergon")
        expect(page.locator("#chart svg")).not_to_have_attribute(
            "aria-label", re.compile("most 1$")
        )
        expect(ask(page, "SELECT max(n) FROM t").locator("td")).to_have_text(str(2**62 + 29))
        expect(ask(page, "SELECT nothing FROM t")).to_contain_text("there is no column nothing")
        expect(ask(page, "SELECT * FROM range(100000)").locator("tr")).to_have_count(1001)
        check_the_ways_from_other_engines(server, page)

        server.kill()
        expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")
        server.start()
        expect(page.get_by_role("alert")).to_be_hidden()


def test_json_bytes_show_the_command_for_columns(own_server):
    producer = own_server.client().create_producer("t")
    producer.send(b'{"clicks": 1}')
    with console_of(own_server) as page:
        open_topic(page, "t")
        expect(page.locator("#recent td").last).to_have_text('{"clicks": 1}')
        expect(page.locator("#state code").first).to_contain_text("--infer-json true")
        run_shown_command(page.locator("#state"))
        producer.send(b'{"clicks": 2}')
        expect(page.locator("#state code")).to_have_count(0)
        expect(page.locator("#columns")).to_contain_text("clickslong")


def test_users_text_stays_text(own_server):
    name = "<b>\"a'+ %41#?é"
    value = f'{MARKUP},"\n'
    definition = record(s="string") | {"doc": MARKUP}
    send_avro(own_server.client(), name, definition, {"s": value})
    with console_of(own_server) as page:
        open_topic(page, name)
        expect(page.locator("#errors")).to_have_text("None.")
        own_server.command("topics", "pause-offload", name)
        run_shown_command(page.locator("#state"))
        expect(page.locator("#state .badge")).to_have_text("in the lake")
        page.get_by_role("button", name="Run").click()
        assert page.locator("#answer td").nth(5).text_content() == value
        recipe(page, "Spark", "CREATE TABLE `_b__a____41___`")
        own_server.make_cold(name)
        assert rows_by(page, "PyIceberg")["s"].to_pylist() == [value]
        assert rows_by(page, "Polars")["s"].to_list() == [value]
        recipe(page, "Unity", f"Table: {name}")
        assert page.locator("main img, main b").count() == 0


def sign_in(page, credential):
    expect(page.get_by_label("Token")).to_be_visible()
    expect(page.locator("#content")).to_be_hidden()
    page.get_by_label("Token").fill(credential)
    with page.expect_navigation():
        page.get_by_role("button", name="Sign in").click()


def test_a_token_shows_only_what_its_role_may_consume(own_server, tmp_path):
    server = own_server
    server.command("namespaces", "create", "public/own")
    server.command("namespaces", "grant-permission", "public/own", "-r", "reader", "-a", "consume")
    server.command("namespaces", "set-offload-threshold", "public/own", "--size", "0")
    for topic in ["public/own/mine", "theirs"]:
        produce(server, topic, "--value", "x")
    server.wait_until_offloaded("public/own/mine")
    server.stop()
    server.start(*guard_flags(tmp_path))
    with console_of(server) as page:
        for credential, refusal in [("wrong", "token"), ("two words", "That is no token")]:
            sign_in(page, credential)
            expect(page.get_by_role("alert")).to_contain_text(refusal)
        sign_in(page, f"Bearer {token('root')}")
        expect(page.locator("#session")).to_contain_text("Signed in as root")
        open_topic(page, "theirs")
        expect(ask(page, "SELECT 'secret' FROM theirs").locator("td")).to_have_text("secret")
        page.get_by_role("button", name="Sign out").click()

        sign_in(page, token("reader"))
        expect(page.locator("#session")).to_contain_text("Signed in as reader")
        expect(page.locator("#topics a")).to_have_text(["public/own/mine"])
        expect(page.get_by_label("SQL")).to_have_value("SHOW TABLES")
        assert not re.search("secret|theirs", page.content() + page.url)
        open_topic(page, "public/own/mine")
        assert token("reader")[:20] not in recipe(page, "PyIceberg", 'token="TOKEN"')

        def status(path, role=None):
            headers = {"Authorization": f"Bearer {token(role)}"} if role else {}
            return page.request.get(server.admin_url + path, headers=headers).status

        assert [status("/metrics", role) for role in [None, "reader", "root"]] == [401, 403, 200]
        assert status("/lakebed/v1/persistent/public/default/theirs/overview", "reader") == 403
        assert status("/lakebed/v1/persistent/public/own/mine/overview", "reader") == 200
        assert status("/health") == 200


def test_an_attached_process_has_it_too(broker, tmp_path):
    broker.client().subscribe("shown", "billing").close()
    produce(broker, "shown", "--no-batching", input=numbered(10))
    with Attached(tmp_path / "a", broker, "shown") as process, console_of(process) as page:
        expect(cell(page, "shown", "Rows")).to_have_text("10")
        expect(cell(page, "shown", "State")).to_have_text("in the lake")
        process.command("topics", "pause-offload", "shown")
        run_shown_command(page.locator("#attention"))
        expect(page.locator("#attention")).to_have_text("No topic needs attention.")
        open_topic(page, "shown")
        expect(page.locator("#schemas")).to_contain_text("nlong")
        expect(page.locator("#columns")).to_contain_text("nlong")
        expect(page.locator("#recent tr").nth(1)).to_contain_text("n: 9")
        expect(page.locator("#subscriptions tr").last).to_contain_text("billing10 entries")
        expect(page.locator("#subscriptions tr")).to_have_count(2)
    broker.close_clients()


def test_subscriptions_and_costs_are_summed_over_partitions(server, client, topic):
    server.command("topics", "create-partitioned-topic", topic, "--partitions", "3")
    client.subscribe(topic, "slow")
    send_all(client.create_producer(topic), [b"x" * 1000] * 30)
    client.subscribe(topic, "late", initial_position=pulsar.InitialPosition.Latest).close()
    with console_of(server) as page:
        open_topic(page, topic)
        expect(page.locator("#subscriptions tr")).to_have_text(
            ["NameBacklogConsumers", re.compile(r"slow30 entries, 3\d\.\d KiB1"), "latenone0"]
        )
        expect(page.locator("#cost td:last-child")).to_have_text(
            [re.compile(text) for text in [r"^3\d\.\d KiB", r"KiB in \d files?", "^0 B", "KiB"]]
        )


def test_undecoded_rows_are_counted_and_readable_in_either_tier(own_server):
    server = own_server
    server.command("topics", "create", "t")
    server.command("topics", "pause-offload", "t")
    # The statistics of so wide a table end before the column `__error`.
    wide = record(**{f"field{number}": "double" for number in range(40)})
    producer = batching_producer(
        server.client(), "t", 51, schema=encoded(wide), producer_name="till"
    )
    send_all(producer, [f"größe {number}".encode() for number in range(204)])
    with console_of(server) as page:
        expect(cell(page, "t", "With errors")).to_have_text("0 in the table")
        open_topic(page, "t")
        errors = page.locator("#errors")
        expect(errors).to_contain_text("204 rows, of which these are the last 50.")
        assert len(set(errors.locator("td:first-child").all_text_contents())) == 50
        expect(errors.locator("tr").last).to_contain_text(re.compile(r"till.*größe \d+$"))

        server.command("topics", "resume-offload", "t")
        server.wait_until_offloaded("t")
        server.stop()
        server.start()
        page.get_by_role("link", name="All topics").click()
        expect(cell(page, "t", "With errors")).to_have_text("204")


def test_much_that_is_only_warm_is_read_on_request(own_server):
    own_server.command("namespaces", "create", "acme/warm")
    send_all(own_server.client().create_producer("acme/warm/t"), [b"x" * 1_000_000] * 70)
    with console_of(own_server) as page:
        open_topic(page, "acme/warm/t")
        expect(page.locator("#recent tr")).to_have_count(21)
        page.locator("#errors").get_by_role("button", name="Read the topic").click()
        expect(page.locator("#errors")).to_contain_text("None.")


def test_a_slow_or_failed_query_never_shows_another_topics_rows(server, client):
    for name in ["earlier", "second"]:
        send_avro(client, name, record(**{f"of_{name}": "long"}), {f"of_{name}": 1})
    held = []
    with console_of(server) as page:
        page.route("**/sql", lambda route: held.append(route))
        open_topic(page, "earlier")
        expect(page.locator("#schemas")).to_contain_text("of_earlier")
        page.evaluate("location.hash = 'second'")
        expect(page.locator("#schemas")).to_contain_text("of_second")
        wait_for(lambda: page.title() and len(held) == 6, "the queries of both topics")
        for route in held[:3]:
            route.fulfill(body='["column_name", "data_type"]\n["of_earlier", "long"]\n')
        page.wait_for_timeout(500)
        for part in ["#recent", "#columns", "#errors"]:
            expect(page.locator(part)).to_have_text("Loading…", timeout=1)
        assert "earlier" not in page.locator("#topic-page").inner_text()

        for route in held[3:]:
            route.fulfill(status=503, json={"reason": "the server is busy"})
        expect(page.locator("#recent")).to_have_text("the server is busy")
        page.unroute("**/sql")
        expect(page.locator("#recent")).to_contain_text("of_second: 1")
        expect(page.locator("#columns")).to_contain_text("of_second")


def test_what_goes_wrong_is_said_in_view(own_server):
    with console_of(own_server) as page:
        page.evaluate("location.hash = 'missing'")
        expect(page.locator("#state")).to_have_text("There is no topic missing.")

        cells = ask(page, "SELECT NULL AS a, '' AS b, 'NULL' AS c").locator("td")
        expect(cells).to_have_text(["NULL", "", "NULL"])
        assert [each.locator(".null").count() for each in cells.all()] == [1, 0, 0]
        answer = ask(page, "SELEC 1")
        expect(answer).to_contain_text("SELEC")
        assert "ParserError" not in answer.inner_text()
        expect(ask(page, FAILS_LATE)).to_contain_text("failed after its first rows: Divide by zero")
        expect(answer).to_be_in_viewport()

        own_server.send_signal(signal.SIGSTOP)
        alert = page.get_by_role("alert")
        expect(alert).to_contain_text("does not answer. What is shown is from", timeout=15_000)
        expect(alert).to_be_in_viewport()
        own_server.send_signal(signal.SIGCONT)
        expect(alert).to_be_hidden()
