"""`testdata/golden/server-v1` holds a data directory and its lake, in format version 1.

Its topics are those of test_clients.py, all cold, and `tail`: a partitioned topic that is half
warm, with a subscription. `messages.json` has a digest of what each gave before it was offloaded.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from interop.harness.messages import read_all
from interop.harness.server import Server

GOLDEN = Path(__file__).parents[2] / "testdata/golden/server-v1"


def digest(messages):
    return hashlib.sha256(
        json.dumps(messages, default=bytes.hex, sort_keys=True).encode()
    ).hexdigest()[:16]


@pytest.mark.parametrize("restores", [False, True])
def test_version_1_opens_whole(tmp_path, restores):
    shutil.copytree(GOLDEN, tmp_path, dirs_exist_ok=True)
    expected = json.loads((GOLDEN / "messages.json").read_text())
    if restores:
        shutil.rmtree(tmp_path / "data")
    with Server(tmp_path, *["--restore"] * restores) as server:
        client = server.client()
        assert {topic: digest(read_all(client, topic)) for topic in expected} == expected
        tail = [message.data for message in read_all(client, "acme/shop/tail-partition-1")]
        assert tail == [b"cold 0", b"cold 1", b"warm"][: 2 if restores else 3]
        assert client.subscribe("acme/shop/tail", "s").receive(10_000).data() == b"cold 1"
        assert server.admin("GET", "schemas/public/default/java_json/schema")["type"] == "JSON"
        assert server.admin("GET", "namespaces/acme/shop/offloadThreshold") == -2
        assert server.sql("SELECT count(*) AS n FROM go_avro") == [{"n": 3}]
