"""The manual's OpenAPI document and its page of metrics, against running servers."""

import http.client
import json
import os
import re
import urllib.parse

import jsonschema
import openapi_spec_validator
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from interop.harness.attached import Attached
from interop.harness.read_only import ReadOnly
from interop.harness.server import Server, wait_for
from interop.tests.commands import numbered, produce
from interop.tests.manual_reader import ROOT
from interop.tests.scraping import metrics_text

DOCUMENT = yaml.safe_load((ROOT / "docs/reference/openapi.yaml").read_text())
OPERATIONS = {
    (path, method.upper()): operation
    for path, item in DOCUMENT["paths"].items()
    for method, operation in item.items()
    if method != "parameters"
}
LOGGING_ROUTES = {"LAKEBED_LOG": "warn,lakebed=info,lakebed_server::http::routes=debug"}
LOGGED_ROUTE = re.compile(r"serving the route (\S+) .*read: (\w+), post: (\S+), other: (\w+)")
# It only says that the feature is not offered. The other such routes take every method.
REFUSING_ROUTE = "/lookup/v2/topic/non-persistent/{*topic}"
RIGHTS = {
    "AnyToken": "any token",
    "Lookup": "any right",
    "Produce": "produce",
    "Consume": "consume",
    "ManageSubscription": "consume",
    "Admin": "admin",
    "TenantAdmin": "tenant admin",
    "Superuser": "superuser",
}
METRICS_PAGE = """# Metrics

<!-- `make reference` writes this page from the code. -->

`GET /metrics` has these, for Prometheus. Where the server takes tokens, it takes a superuser's.
Each name begins with `lakebed_`. Counters start at 0 with the process, and a table's with each new
table. Only a standalone server has those that begin with `disk_` or `gc_`.
[Operations](operations.md#alerts) has the alerts.
"""


@pytest.fixture(scope="module")
def servers(tmp_path_factory, broker):
    """One server of each kind, each with the topic `t` in its lake."""
    folder = tmp_path_factory.mktemp("servers")
    flags = ("--commit-interval", "100ms", "--disk-quota", "1G")
    standalone = Server(folder, *flags, "--current-table", "rewrite", "--current-interval", "100ms")
    attached = Attached(tmp_path_factory.mktemp("attached") / "process", broker, "t")
    read_only = ReadOnly(tmp_path_factory.mktemp("read-only"), standalone.lake_url)
    for server in [standalone, attached, read_only]:
        server.environment |= LOGGING_ROUTES
    produce(broker, "t", input=numbered(3))
    with standalone, attached:
        produce(standalone, "t", "--key-field", "k", input=numbered(3))
        standalone.command("topics", "create-subscription", "t", "-s", "s", "-m", "earliest")
        standalone.wait_until_offloaded("t")
        wait_for(lambda: attached.topic_status("t").get("table"), "the attached topic's table")
        with read_only:
            yield {"standalone": standalone, "attached": attached, "read-only": read_only}


def send(server, method, path):
    """Returns the response, and its body."""
    values = {"tenant": "public", "warehouse": "public", "topic": "t", "table": "t", "name": "s"}
    values |= {"namespace": "default", "space": "default", "cluster": "standalone"}
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(server.admin_url).netloc)
    connection.request(method, re.sub(r"\{(.*?)\}", lambda name: values.get(name[1], "0"), path))
    with connection.getresponse() as response:
        return response, response.read()


def routes_of(server):
    """The right of each method of each route, or None where a handler checks it."""
    found = {("/ready", "GET"): "none", ("/health", "GET"): "none"}
    for path, to_read, to_post, otherwise in LOGGED_ROUTE.findall(server.log()):
        allowed = send(server, "PATCH", path)[0].getheader("Allow", "")
        by_method = {"GET": to_read, "POST": "".join(re.findall(r"Some\((\w+)", to_post))}
        for method in set(allowed.split(",")) - {"HEAD", ""}:
            found[path, method] = RIGHTS.get(by_method.get(method) or otherwise)
    found.pop((REFUSING_ROUTE, "GET"), None)
    return found


def test_the_document_is_valid():
    openapi_spec_validator.validate(DOCUMENT)


@pytest.mark.parametrize("kind", ["standalone", "attached", "read-only"])
def test_the_document_has_exactly_the_routes_and_their_rights(servers, kind):
    served = routes_of(servers[kind])
    rights = {key: each["x-right"] for key, each in OPERATIONS.items() if kind in each["x-servers"]}
    assert set(served) == set(rights)
    assert {key: right for key, right in served.items() if right not in (None, rights[key])} == {}


@pytest.mark.parametrize(("kind", "fewest"), [("standalone", 45), ("attached", 10)])
def test_answers_have_the_form_that_the_document_gives(servers, kind, fewest):
    checked = 0
    for (path, method), operation in OPERATIONS.items():
        form = operation["responses"]["2XX"].get("content", {}).get("application/json")
        if method == "GET" and form and kind in operation["x-servers"]:
            response, body = send(servers[kind], method, f"{path}?applied=true")
            if response.status == 200 and body:
                schema = form["schema"] | {"components": DOCUMENT["components"]}
                jsonschema.validate(json.loads(body), schema, jsonschema.Draft202012Validator)
                checked += 1
    assert checked >= fewest


def described_metrics(servers):
    """Each metric's type, labels and text, once some server has had a sample of every one."""
    families, labels = {}, {}
    for server in servers.values():
        for family in text_string_to_metric_families(metrics_text(server)):
            name = family.name.removeprefix("lakebed_") + "_total" * (family.type == "counter")
            families[name] = family
            for sample in family.samples:
                labels[name] = "".join(f"`{label}`" for label in sample.labels if label != "le")
    if labels.keys() == families.keys():
        return [
            (name, each.type, labels[name], each.documentation) for name, each in families.items()
        ]
    return None


def test_the_page_of_metrics_is_current(servers):
    metrics = wait_for(lambda: described_metrics(servers), "a sample of every metric")
    page = METRICS_PAGE
    for heading, is_of_topic in [("For each topic", True), ("For the process", False)]:
        page += f"\n## {heading}\n\n| metric | type | label | meaning |\n|---|---|---|---|\n"
        for name, kind, label, text in metrics:
            if (label == "`topic`") == is_of_topic:
                page += f"| `{name}` | {kind} | {label} | {text} |\n"
    file = ROOT / "docs/reference/metrics.md"
    if "WRITE_REFERENCE" in os.environ:
        file.write_text(page)
    assert file.read_text() == page, "the page is stale: run `make reference`"
