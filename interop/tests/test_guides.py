"""Every command of the README, the tutorial and the guides."""

import shlex
import shutil

import pytest

from interop.harness.broker import Broker, java, write_settings
from interop.harness.messages import read_all
from interop.harness.plugin import EXTRA, OFFLOADERS
from interop.harness.server import topic_path, wait_for
from interop.harness.stores import free_port
from interop.harness.tiered_storage import DRIVER, OldStore, sources
from interop.tests.manual_reader import ROOT, ManualReader
from interop.tests.plugin_support import send_numbers

ON_ONE_SERVER = ["json", "change-data-capture", "forget", "move-a-lake", "recover", "size-a-server"]
ORDERS = "acme/shop/orders"


@pytest.fixture
def reader(tmp_path):
    with ManualReader(tmp_path / "work") as reader:
        yield reader


def test_each_guide_has_a_test():
    guides = {page.stem for page in (ROOT / "docs/guides").iterdir()}
    assert guides == {*ON_ONE_SERVER, "query", "attach", "leave-s3"}


def test_the_readme(reader):
    # `make test` has built the binary, and other tests run the demo and the packages.
    reader.follow("README.md", skipping="^make ")


def test_the_tutorial(reader):
    pinned = [ROOT / "examples/requirements.txt", ROOT / "interop/requirements.txt"]
    reader.variables["PIP_CONSTRAINT"] = " ".join(map(str, pinned))
    reader.follow("docs/tutorial.md")


@pytest.mark.parametrize("guide", ON_ONE_SERVER)
def test_a_guide(reader, guide):
    reader.follow(f"docs/guides/{guide}.md")


def test_querying_from_each_engine(reader, spark):
    reader.python_names["spark"] = spark
    reader.follow("docs/guides/query.md")


def give_cluster(reader, broker):
    """Has the guides' cluster be this broker, with Pulsar's own commands on the path."""
    address = f"127.0.0.1:{free_port()}"
    lake = str(reader.folder / "lake")
    reader.replacements = {
        "pulsar://pulsar:6650": broker.url,
        "http://pulsar:8080": broker.admin_url,
        "0.0.0.0:8081": address,
        "lakebed-a:8081": address,
        "s3://bucket/lake": lake,
        "s3://new-bucket/lake": lake,
        "/usr/share/lakebed/offloaders": str(OFFLOADERS),
        " /pulsar/": f" {broker.folder}/",
        "=/pulsar/": f"={broker.folder}/",
    }
    (broker.folder / "offloaders").mkdir(parents=True)
    (tools := broker.folder / "bin").mkdir()
    client = write_settings(tools / "client.conf", {"webServiceUrl": broker.admin_url})
    admin = java("org.apache.pulsar.admin.cli.PulsarAdminTool", client, peer="tools")
    tokens = java("org.apache.pulsar.utils.auth.tokens.TokensCliUtils")
    (tools / "pulsar-admin").write_text(f'#!/bin/bash\nexec {shlex.join(admin)} "$@"')
    (tools / "pulsar").write_text(f'#!/bin/bash\nexec {shlex.join(tokens)} "${{@:2}}"')
    for name in ["pulsar-admin", "pulsar"]:
        (tools / name).chmod(0o755)
    reader.variables["PATH"] = f"{tools}:{reader.variables['PATH']}"

    def restart_with(settings):
        broker.close_clients()
        broker.kill()
        broker.settings |= settings
        broker.java_flags = [*broker.java_flags, f"-Dlakebed.tokenUrls={settings[f'{EXTRA}url']}"]
        broker.start()

    reader.configure_broker = restart_with


def send_orders(broker):
    broker.admin("PUT", "tenants/acme", {"allowedClusters": ["standalone"]})
    broker.admin("PUT", "namespaces/acme/shop")
    send_numbers(broker.client(), ORDERS, range(120))
    return read_all(broker.client(), ORDERS)


@pytest.mark.full
@pytest.mark.timeout(600)
def test_attaching_to_a_cluster(reader, tmp_path):
    broker = Broker(tmp_path / "broker")
    give_cluster(reader, broker)
    with broker:
        sent = send_orders(broker)
        reader.follow("docs/guides/attach.md", skipping="lakebed detach")
        assert "| 120 " in reader.run("lakebed sql 'SELECT count(*) FROM acme.shop.orders'").stdout

        broker.admin("PUT", "namespaces/acme/shop/offloadDeletionLagMs", 0)
        broker.admin("PUT", f"{topic_path(ORDERS)}/unload")
        assert (
            reader.run(f"pulsar-admin topics offload {ORDERS} --size-threshold 1").returncode == 0
        )
        wait_for(lambda: "lakebed" in sources(broker, ORDERS), "a ledger that only the table has")
        assert read_all(broker.client(), ORDERS) == sent

        reader.follow("docs/guides/attach.md", skipping=r"\A(?!lakebed detach)")
        assert broker.admin("GET", f"{topic_path(ORDERS)}/subscriptions") == []


@pytest.mark.full
@pytest.mark.timeout(600)
def test_leaving_s3(reader, tmp_path):
    old_driver = {"managedLedgerOffloadDriver": DRIVER, "managedLedgerOffloadDeletionLagMs": 0}
    broker = Broker(tmp_path / "broker", **old_driver)
    give_cluster(reader, broker)
    with OldStore(tmp_path / "minio") as store:
        store.install_driver(broker)
        reader.variables |= store.environment | {"AWS_EC2_METADATA_DISABLED": "true"}
        with broker:
            sent = send_orders(broker)
            broker.admin("PUT", f"{topic_path(ORDERS)}/unload")
            broker.begin_offload(ORDERS)
            wait_for(lambda: sources(broker, ORDERS) == {DRIVER}, "the old driver's offload")
            assert len(store.objects()) == 6

            # The guide sends its reader to the other for the token and the plugin.
            made = reader.run(
                "head -c 32 /dev/urandom > secret.key\n"
                'pulsar tokens create --secret-key "file://$PWD/secret.key" -s ops > ops.token'
            )
            assert made.returncode == 0, made.stderr
            shutil.copy(reader.folder / "ops.token", broker.folder)
            shutil.copytree(OFFLOADERS, broker.folder / "offloaders", dirs_exist_ok=True)
            reader.follow("docs/guides/leave-s3.md")
            assert store.objects() == set()
            assert read_all(broker.client(), ORDERS) == sent
