"""The console's first page: what needs attention, and the list of topics."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from playwright.sync_api import expect

from interop.harness.server import Server, topic_path
from interop.tests.browser import cell, console_of, open_topic, run_shown_command
from interop.tests.conftest import QUICK, checked
from interop.tests.support import in_background, live_files

LONG_NAME = "w" * 160
PHONE_WIDTH = 360


def create_topics(server, names):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda name: server.admin("PUT", topic_path(name)), names))


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """A server with 151 topics, of which the last two are paused."""
    for server in checked(Server(tmp_path_factory.mktemp("crowded"), *QUICK)):
        server.command("namespaces", "create", "acme/shop")
        server.command("namespaces", "set-offload-threshold", "acme/shop", "--size", "0")
        names = [f"t{number:03}" for number in range(148)]
        create_topics(server, [*names, "acme/shop/orders", LONG_NAME, "zebra"])
        for name in [LONG_NAME, "zebra"]:
            server.command("topics", "pause-offload", name)
        yield server


def test_trouble_comes_first_and_the_rest_can_be_found(crowded):
    crowded.client().create_producer("t100").send(b"x")
    with console_of(crowded) as page:
        names = page.locator("#topics a")
        expect(page.locator("#attention li").last).to_contain_text(
            re.compile("paused zebra.*lakebed topics resume-offload .*zebra")
        )
        expect(names).to_have_count(50)
        expect(names.nth(1)).to_have_text("zebra")
        page.get_by_role("button", name="Next").click()
        expect(page.locator("#pages")).to_contain_text("51 to 100 of 151")

        page.get_by_role("button", name="paused 2").click()
        expect(names).to_have_text([LONG_NAME, "zebra"])
        page.get_by_role("button", name="all 151").click()
        page.get_by_label("Namespace").select_option("acme/shop")
        expect(names).to_have_text(["acme/shop/orders"])
        page.get_by_label("Namespace").select_option("")
        page.get_by_label("Part of a name").fill("T10")
        page.get_by_role("button", name="Topic", exact=True).click()
        expect(names).to_have_text([f"t10{digit}" for digit in range(10)])
        page.get_by_role("button", name="Topic", exact=True).click()
        expect(names.first).to_have_text("t109")
        page.get_by_role("button", name="Rows").click()
        expect(names.first).to_have_text("t100")

        open_topic(page, "t100")
        page.go_back()
        expect(page.get_by_label("Part of a name")).to_have_value("T10")
        expect(names).to_have_count(10)


def test_rows_change_in_place_and_all_works_by_keyboard(crowded):
    producer = crowded.client().create_producer("t005")
    with console_of(crowded) as page, in_background(lambda: producer.send(b"x"), 0.05):
        page.get_by_label("Part of a name").focus()
        page.keyboard.type("t00")
        expect(page.locator("#topics a")).to_have_count(10)
        link = page.get_by_role("link", name="t005")
        for _ in range(30):
            if not link.evaluate("link => link === document.activeElement"):
                page.keyboard.press("Tab")
        node = link.element_handle()
        for _ in range(2):
            rows = cell(page, "t005", "Rows")
            expect(rows).not_to_have_text(rows.text_content())
        assert node.evaluate("link => link === document.activeElement")

        page.keyboard.press("Enter")
        expect(page.locator("#chosen")).to_be_focused()
        page.keyboard.press("Shift+Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#list-heading")).to_be_focused()


def test_a_phone_shows_the_state_of_a_topic_with_a_long_name(crowded):
    def width():
        return page.evaluate("document.documentElement.scrollWidth")

    with console_of(crowded, PHONE_WIDTH) as page:
        state = cell(page, LONG_NAME, "State")
        expect(state).to_have_text("paused")
        box = state.bounding_box()
        assert box["x"] + box["width"] <= width() == PHONE_WIDTH
        open_topic(page, LONG_NAME)
        expect(page.locator("#state")).to_contain_text("lakebed topics resume-offload")
        expect(page.locator("#state .badge")).to_be_in_viewport()
        expect(page.locator("#policies")).to_contain_text("Commit")
        assert width() == PHONE_WIDTH


def test_the_shown_commands_switch_offload_on_and_end_a_halt(own_server):
    server = own_server
    server.command("namespaces", "create", "acme/new")
    for name in ["acme/new/a", "acme/new/b", "damaged"]:
        server.client().create_producer(name).send(b"x")
    server.make_cold("damaged")
    [file] = map(Path, live_files(server, "damaged"))
    content = bytearray(file.read_bytes())
    content[20] ^= 1
    file.write_bytes(content)
    with pytest.raises(RuntimeError):
        server.command("verify", "damaged")

    with console_of(server) as page:
        items = page.locator("#attention li")
        expect(items).to_have_text(
            [
                re.compile("halted damaged.*lakebed topics repair"),
                re.compile("offload is off acme/new/a and 1 other.*Offload is off for acme/new,"),
            ]
        )
        expect(cell(page, "acme/new/a", "Lag")).to_contain_text("not offloaded")
        for item in [items.last, items.first]:
            run_shown_command(item)
        expect(page.locator("#attention")).to_have_text("No topic needs attention.")
        expect(page.locator("#topics .badge")).to_have_text(["in the lake"] * 3)


@pytest.mark.full
def test_a_browser_gets_only_a_page_of_10_000_topics(tmp_path):
    with Server(tmp_path) as server:
        create_topics(server, [f"t{number:05}" for number in range(10_000)])
        server.command("topics", "pause-offload", "t09999")
        with console_of(server) as page:
            with page.expect_response("**/overview?*") as answer:
                expect(page.locator("#topics a").first).to_have_text("t09999")
            assert len(answer.value.body()) < 100_000
            page.get_by_label("Part of a name").fill("t0777")
            expect(page.locator("#topics a")).to_have_count(10)
