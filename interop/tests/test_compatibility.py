"""One suite of scenarios, in three stock clients, against a real broker and both tiers."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from interop.harness.broker import java_client
from interop.harness.server import topic_path, wait_for

HERE = Path(__file__).parent
CLIENTS = {
    "java": lambda: java_client("Stage"),
    "go": lambda: [f"{os.environ['LAKEBED_CACHE']}/peers/go/scenarios/scenarios"],
    "python": lambda: [sys.executable, HERE / "scenarios.py"],
}

LATEST = "k0=54@4 k1=55@5 k2=56@6 k3=57@7 k4=58@8"
TAKEN_OUT = "| what compaction took out of a batch |"

# For each client and scenario: what Pulsar gives, what Lakebed does, and what the manual says.
DIFFERENCES = {
    ("java", "transactions"): ("ok", "not offered", "| transactions |"),
    ("java", "non-persistent topics"): ("ok", "NotAllowedException", "| non-persistent topics |"),
    ("java", "replicated subscriptions"): (
        "ok",
        "NotAllowedException",
        "replicated subscriptions |",
    ),
    ("go", "compacted"): (f"[=@0 =@1 =@2 =@3 {LATEST}]", f"[{LATEST}]", TAKEN_OUT),
    ("python", "compacted"): (f"[=@0 =@1 =@2 =@3 {LATEST} =@9]", f"[{LATEST}]", TAKEN_OUT),
    ("java", "geo-replication"): ("403", "501", "| geo-replication"),
}


def play(target, client, name, is_cold=False):
    space = f"public/{client}-{name}"

    def run(phase):
        command = [*CLIENTS[client](), target.url, target.admin_url, space, phase]
        done = subprocess.run(command, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, f"{name}: {done.stdout} {done.stderr[-3000:]}"
        return dict(line.split("\t") for line in done.stdout.splitlines())

    target.admin("PUT", f"namespaces/{space}")
    target.admin("PUT", f"namespaces/{space}/offloadThreshold", 0 if is_cold else -1)
    target.admin("PUT", f"{topic_path(f'{space}/routed')}/partitions", 3)
    once, keys = topic_path(f"{space}/once"), topic_path(f"{space}/keys")
    target.admin("PUT", once)
    target.admin("POST", f"{once}/deduplicationEnabled", True)
    wait_for(lambda: target.admin("GET", f"{once}/stats")["deduplicationStatus"] == "Enabled", "it")
    run("fill")
    for topic in target.admin("GET", f"persistent/{space}") if is_cold else []:
        target.make_cold(topic.removeprefix("persistent://"))
    target.admin("PUT", f"{keys}/compaction")
    wait_for(lambda: target.admin("GET", f"{keys}/compaction")["status"] == "SUCCESS", "compaction")
    return run("check")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("client", CLIENTS)
def test_an_application_gets_what_it_gets_from_pulsar(broker, server, client):
    real = play(broker, client, "real")
    assert len(real) >= 15
    expected, manual = dict(real), (HERE.parents[1] / "docs/reference/compatibility.md").read_text()
    for (own_client, scenario), (pulsars, lakebeds, words) in DIFFERENCES.items():
        if own_client == client:
            assert (real[scenario], words in manual) == (pulsars, True), scenario
            expected[scenario] = lakebeds
    assert play(server, client, "warm") == expected
    assert play(server, client, "cold", is_cold=True) == expected
