"""What can be checked of `docker/` without an engine."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from interop.harness.server import binary, run
from interop.tests.commands import produce
from interop.tests.scraping import metrics_text

ROOT = Path(__file__).parents[2]
DOCKER = ROOT / "docker"
COMPOSE_FILES = sorted(DOCKER.glob("compose.*.yaml"))
ALERTS = yaml.safe_load((DOCKER / "alerts.yaml").read_text())["groups"][0]["rules"]
PANELS = json.loads((DOCKER / "grafana-dashboard.json").read_text())["panels"]
QUERIES = [target["expr"] for panel in PANELS for target in panel["targets"]]
UNIT = (DOCKER / "systemd/lakebed.service").read_text()


def ways_to_start():
    for file in COMPOSE_FILES:
        service = yaml.safe_load(file.read_text())["services"]["lakebed"]
        yield service["command"], service["environment"]
    _, stateful = yaml.safe_load_all((DOCKER / "kubernetes.yaml").read_text())
    [container] = stateful["spec"]["template"]["spec"]["containers"]
    yield container["args"], {each["name"]: each["value"] for each in container["env"]}
    yield json.loads(re.search("^CMD (.*)", (DOCKER / "Dockerfile").read_text(), re.M)[1]), {}
    command = re.search(r"^ExecStart=\S+ (.*)", UNIT, re.M)[1]
    yield command.replace("/etc/lakebed", str(DOCKER / "systemd")).split(), {}


@pytest.mark.parametrize(("arguments", "variables"), list(ways_to_start()))
def test_every_setting_is_known(arguments, variables):
    done = run("config", *arguments[1:], "--format", "json", env=os.environ | variables)
    assert arguments[0] == "serve" and done.returncode == 0, done.stderr
    taken = {key for key, each in json.loads(done.stdout).items() if each["source"] == "variable"}
    assert taken == {name[8:].lower() for name in variables if name.startswith("LAKEBED_")}


def test_alerts_and_panels_name_metrics_that_there_are_and_the_manual_has_each_alert(server):
    page, manual = metrics_text(server), (ROOT / "docs/reference/operations.md").read_text()
    families = set(re.findall(r"^# TYPE lakebed_(\w+)", page, re.M))
    queries = " ".join(QUERIES + [alert["expr"] for alert in ALERTS])
    assert set(re.findall(r"lakebed_(\w+)", queries.replace("_bucket", ""))) <= families
    assert [alert for alert in ALERTS if f"`{alert['alert']}`" not in manual] == []


def check(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.mark.full
def test_prometheus_takes_the_metrics_the_alerts_and_the_panels(server, tmp_path):
    produce(server, "t", "--value", "x")
    check("promtool", "check", "metrics", input=metrics_text(server))
    rules = [
        {"record": f"panel_{n}", "expr": query.replace("$__rate_interval", "1m")}
        for n, query in enumerate(QUERIES)
    ]
    (panels := tmp_path / "panels.yaml").write_text(
        yaml.dump({"groups": [{"name": "p", "rules": rules}]})
    )
    check("promtool", "check", "rules", DOCKER / "alerts.yaml", panels)


@pytest.mark.full
def test_the_files_pass_their_own_tools(tmp_path):
    for file in COMPOSE_FILES:
        check("docker-compose", "--file", file, "config", "--quiet")
    check("kubernetes-validate", "--strict", DOCKER / "kubernetes.yaml")
    (unit := tmp_path / "lakebed.service").write_text(UNIT.replace("/usr/bin/lakebed", binary()))
    assert "lakebed.service" not in check("systemd-analyze", "verify", unit)
