"""Attach, and the one NAR, on each version of Pulsar that the manual lists."""

import re
from pathlib import Path

import pulsar
import pytest

from interop.harness.broker import USUAL_VERSION
from interop.harness.messages import read_all
from interop.harness.plugin import PluggedCluster
from interop.harness.server import topic_path, wait_for
from interop.tests.attach_support import equals_cluster
from interop.tests.own_network import in_own_network
from interop.tests.plugin_support import consume, first_after_seek, send_numbers

WITH_PLUGIN = ["3.0.7", "3.3.6", "4.0.8", USUAL_VERSION, "5.0.1"]
ATTACH_ALONE = ["2.10.5", "2.11.0"]
NAMESPACE = "namespaces/public/default"


def full_but_for(quick, versions):
    return [pytest.param(v, marks=[] if v == quick else [pytest.mark.full]) for v in versions]


def fill(cluster, topic, partitions=0):
    """Sends 150 entries or more, and returns what a Reader gets once the table has the same."""
    client = cluster.broker.client()
    send_numbers(client, topic, range(210), 7, compression_type=pulsar.CompressionType.LZ4)
    send_numbers(client, topic, range(210, 330))
    rows, messages = equals_cluster(cluster.broker, cluster.processes[0], topic, partitions)
    assert sorted(row["n"] for row in rows) == list(range(330))
    return messages


@pytest.mark.parametrize("version", full_but_for("3.0.7", WITH_PLUGIN))
def test_clients_read_the_same_once_the_bookies_have_dropped_it(tmp_path, version):
    with PluggedCluster(tmp_path, version=version) as cluster:
        broker = cluster.broker
        client = broker.client()
        warm = fill(cluster, "t")
        found = first_after_seek(client, "t", warm[250].publish_time)
        cluster.make_cold("t")
        cluster.unload("t")
        assert read_all(client, "t") == warm
        assert consume(client, "t", "Shared", len(warm)) == warm
        assert first_after_seek(client, "t", warm[250].publish_time) == found

        # The namespace now gets an offloader of its own, to which an old broker gives no keys.
        broker.admin("PUT", f"{NAMESPACE}/offloadThreshold", 0)
        broker.admin("PUT", f"{NAMESPACE}/offloadDeletionLagMs", 0)
        ids = send_numbers(client, "threshold", range(120))
        cluster.wait_until_cold("threshold")
        cluster.unload("threshold")
        assert [message.id for message in read_all(client, "threshold")] == ids
        cluster.unload("t")
        assert read_all(client, "t") == warm

        manifests = [*cluster.manifests("t").values(), *cluster.manifests("threshold").values()]
        assert len(manifests) >= 5 and not any(each["unprovedEntries"] for each in manifests)
        broker.close_clients()
        broker.admin("DELETE", f"{topic_path('t')}?force=true")
        wait_for(lambda: not cluster.manifests("t"), "the manifests to go")


@pytest.mark.full
@pytest.mark.parametrize("version", ATTACH_ALONE)
@in_own_network
def test_attach_works_and_the_plugin_refuses(tmp_path, version):
    with PluggedCluster(tmp_path, version=version) as cluster:
        broker = cluster.broker
        broker.admin("PUT", f"{topic_path('wide')}/partitions", 2)
        fill(cluster, "wide", 2)
        warm = fill(cluster, "t")
        cluster.unload("t")
        assert "could not read a ledger back on this broker" in cluster.offload("t")
        stats = broker.admin("GET", f"{topic_path('t')}/internalStats")
        assert not any(ledger["offloaded"] for ledger in stats["ledgers"])
        assert not cluster.manifests("t")
        assert read_all(broker.client(), "t") == warm

        send_numbers(broker.client(), "t", range(330, 340))
        rows, _ = equals_cluster(broker, cluster.processes[0], "t")
        assert [row["n"] for row in rows] == list(range(340))


def test_the_manual_lists_these_versions():
    manual = (Path(__file__).parents[2] / "docs/reference/attach.md").read_text()
    listed = re.findall(r"^\| (\d+\.\d+\.\d+) \| yes \| (yes|no)", manual, re.M)
    assert listed == [(v, "no") for v in ATTACH_ALONE] + [(v, "yes") for v in WITH_PLUGIN]
