import contextlib
import shutil
import subprocess

from playwright.sync_api import expect, sync_playwright

from interop.harness.server import binary

expect.set_options(timeout=60_000)

# The browser reaches nothing but the test's own server.
FLAGS = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextlib.contextmanager
def console_of(server, width=1280):
    """Fails on an error in a script, and on a request that goes elsewhere or is forbidden."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": width, "height": 900}, ignore_https_errors=True)
        page.on("pageerror", faults.append)
        page.on(
            "request", lambda each: each.url.startswith(server.admin_url) or faults.append(each)
        )
        page.on(
            "console", lambda line: "Content Security" in line.text and faults.append(line.text)
        )
        page.goto(server.admin_url)
        yield page
        browser.close()
    assert faults == []


def open_topic(page, name):
    page.locator("#topics").get_by_role("link", name=name, exact=True).click()
    expect(page.locator("#chosen")).to_have_text(name)


def cell(page, topic, heading):
    """One cell of the list of topics."""
    row = page.locator("#topics tr", has=page.get_by_role("link", name=topic, exact=True))
    expect(row).to_have_count(1)
    return row.locator("td").nth(page.locator("#topics th").all_text_contents().index(heading))


def ask(page, query):
    page.get_by_label("SQL").fill(query)
    page.get_by_role("button", name="Run").click()
    return page.locator("#answer")


def run_shown_command(part):
    """Runs the first command that a part of the page offers, as a user's shell would."""
    command = part.locator(".command code").first.text_content()
    program = f'lakebed() {{ "$0" "$@"; }}; {command}'
    subprocess.run(["bash", "-c", program, binary()], check=True)
