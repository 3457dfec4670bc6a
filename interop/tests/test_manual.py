"""The commands of the manual's reference pages, its links, and the errors that it quotes."""

import os
import re
import subprocess
from pathlib import Path

import pulsar

from interop.harness import flights
from interop.harness.server import binary

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "examples/README.md"]
STANDALONE = [
    "files",
    "lifecycle",
    "messaging",
    "sql",
    "engines",
    "disks",
    "reliability",
    "forgetting",
]
# Other tests start servers, and have a store, Spark, a second disk and a table with a past.
ELSEWHERE = re.compile(r"lakebed serve|s3://|spark-sql|/mnt/|--as-of")


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [line for line in lines if "lakebed " in line and not ELSEWHERE.search(line)]


def test_its_commands_work(own_server, tmp_path):
    server = own_server
    (tmp_path / "flights.csv").write_bytes(b"".join(flights.csv_bytes().splitlines(True)[:2000]))
    (tmp_path / "lakebed-data").symlink_to(server.data_dir)
    server.command("topics", "create-partitioned-topic", "orders", "--partitions", "2")
    prices = server.client().create_producer("prices", schema=pulsar.schema.StringSchema())
    prices.send("1", partition_key="k")
    variables = os.environ | {"LAKEBED_URL": server.url, "LAKEBED_ADMIN_URL": server.admin_url}
    variables["PATH"] = f"{Path(binary()).parent}:{variables['PATH']}"

    def run(line):
        options = {"cwd": tmp_path, "env": variables, "capture_output": True, "timeout": 60}
        done = subprocess.run(["bash", "-c", line], **options)
        assert done.returncode == 0, done

    for page in (ROOT / f"docs/reference/{name}.md" for name in STANDALONE):
        for line in commands_in(page):
            if line.startswith("lakebed verify"):
                for topic in ["acme/shop/orders", "acme/shop/order-lines"]:
                    run(f"lakebed produce {topic} --value x && lakebed topics offload {topic}")
                    run(f"lakebed topics offload-status {topic} --wait-complete")
            run(line)


def test_its_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )


def test_troubleshooting_quotes_errors_that_there_are():
    sources = (path for path in ROOT.glob("*/src/**/*.rs") if "tests" not in path.parts)
    # A backslash at a line's end joins a Rust string with the next line.
    code = re.sub(r"\\\n *", "", "".join(path.read_text() for path in sources))
    first_cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    quoted = re.findall("`(.*?)`", "".join(first_cells))
    assert len(quoted) > 40
    patterns = (re.escape(text).replace("…", r"\{[^ ]*\}") for text in quoted)
    assert [pattern for pattern in patterns if not re.search(pattern, code)] == []
