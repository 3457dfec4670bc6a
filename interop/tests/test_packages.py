"""From `flights.csv` to an answer in three commands, outside the checkout."""

import os
import subprocess
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from interop.harness import flights
from interop.harness.server import Server, binary, run
from interop.tests.browser import cell, console_of

ROOT = Path(__file__).parents[2]
QUERY = "SELECT carrier, count(*), count(dep_time) FROM flights GROUP BY 1 ORDER BY 2 DESC LIMIT 1"


def check_main_job(program, folder, monkeypatch, rows, answer):
    monkeypatch.setenv("LAKEBED_BINARY", str(program))
    monkeypatch.chdir(folder)
    Path("flights.csv").write_bytes(b"".join(flights.csv_bytes().splitlines(True)[: rows + 1]))
    with Server(folder) as server, console_of(server) as page:
        sent = run("produce", "flights", "flights.csv", "--url", server.url)
        assert f"Sent {rows:,} messages" in sent.stdout, sent.stderr
        assert [list(row.values()) for row in server.sql(QUERY)] == [answer]
        expect(cell(page, "flights", "Rows")).to_have_text(f"{rows:,}")
        expect(cell(page, "flights", "State")).to_have_text("in the lake")


def expected(rows):
    united = [flight for flight in flights.load()[:rows] if flight["carrier"] == "UA"]
    return rows, ["UA", len(united), sum(flight["dep_time"] is not None for flight in united)]


def test_the_built_binary(tmp_path, monkeypatch):
    check_main_job(binary(), tmp_path, monkeypatch, *expected(20_000))


@pytest.mark.full
@pytest.mark.parametrize("kind", ["tar.gz", "deb"])
def test_a_package_of_make_dist(tmp_path, monkeypatch, kind):
    package = max((ROOT / "dist").glob(f"*.{kind}"), key=os.path.getmtime)
    unpack = ["dpkg-deb", "-x", package, "."] if kind == "deb" else ["tar", "-xf", package]
    subprocess.run(unpack, cwd=tmp_path, check=True)
    [program] = [
        path for path in tmp_path.rglob("lakebed") if path.is_file() and os.access(path, os.X_OK)
    ]
    folder = tmp_path / "usr/share/lakebed" if kind == "deb" else program.parent
    with zipfile.ZipFile(folder / "offloaders/lakebed-offloader.nar") as plugin:
        description = plugin.read("META-INF/services/pulsar-offloader.yaml").decode()
        factory = yaml.safe_load(description)["offloaderFactoryClass"]
        assert f"{factory.replace('.', '/')}.class" in plugin.namelist()
    check_main_job(program, tmp_path, monkeypatch, *expected(336_776))


@pytest.mark.full
@pytest.mark.timeout(3600)
def test_cargo_install_from_git(tmp_path, monkeypatch):
    install = [
        "cargo",
        "install",
        "--locked",
        "--git",
        ROOT.as_uri(),
        "--root",
        tmp_path,
        "lakebed",
    ]
    # Otherwise Cargo takes the crates that were built from the working tree for the clone's.
    members = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["members"]
    own = [f"--package=lakebed-{name}".removesuffix("-cli") for name in members]
    subprocess.run(["cargo", "clean", "--release", *own], cwd=ROOT, check=True)
    subprocess.run(install, cwd=tmp_path, check=True)
    check_main_job(tmp_path / "bin/lakebed", tmp_path, monkeypatch, *expected(336_776))
