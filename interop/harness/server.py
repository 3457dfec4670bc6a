"""The built `lakebed` binary, run on loopback ports of its own choosing."""

import json
import os
import re
import signal
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

import pulsar

T = TypeVar("T")

READY = re.compile(r"ready on (?:(pulsar\S+) and )?(http\S+),")
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def binary() -> str:
    return os.environ["LAKEBED_BINARY"]


def run(*arguments: str | Path, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs a `lakebed` command to its end."""
    command = [binary(), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def wait_for(
    condition: Callable[[], T | None], what: str, seconds: float = 60, pause: float = 0.05
) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
    return result


def request_json(method: str, url: str, body: object, headers: dict[str, str]) -> tuple[int, Any]:
    """Returns the status and the JSON of the answer, which is None if it is empty."""
    data = None if body is None else json.dumps(body).encode()
    headers = {"Content-Type": "application/json", **headers}
    try:
        answer = DIRECT.open(urllib.request.Request(url, data, headers, method=method), timeout=60)
    except urllib.error.HTTPError as refusal:
        answer = refusal
    with answer:
        return answer.status, json.loads(answer.read() or "null")


class Server:
    def __init__(self, folder: Path, *flags: str) -> None:
        self.data_dir = folder / "data"
        self.lake = folder / "lake"
        self.lake_url = str(self.lake)
        self.environment: dict[str, str] = {}
        self.flags = flags
        self.url = self.admin_url = ""
        self._log = folder / "server.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._clients: list[pulsar.Client] = []

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close_clients()
        self.kill()

    def arguments(self) -> list[str]:
        """The command line. A restart keeps the first ports, so that clients can reconnect."""
        listen = self.url.partition("://")[2] or "127.0.0.1:0"
        http = self.admin_url.partition("://")[2] or "127.0.0.1:0"
        folders = ["--data-dir", str(self.data_dir), "--lake", self.lake_url]
        return ["serve", *folders, "--listen", listen, "--http", http, *self.flags]

    def start(self, *flags: str) -> Self:
        earlier = len(self.log())
        with self._log.open("ab") as log:
            command = [binary(), *self.arguments(), *flags]
            process = subprocess.Popen(command, stderr=log, env=os.environ | self.environment)
        self._process = process

        def ready() -> re.Match[str] | None:
            if process.poll() is not None:
                raise RuntimeError(f"the server did not start: {self.log()[earlier:]}")
            return READY.search(self.log(), earlier)

        self.url, self.admin_url = wait_for(ready, "the server").groups("")
        return self

    def stop(self) -> None:
        if self._end(signal.SIGTERM) != 0:
            raise RuntimeError(f"the server did not stop cleanly: {self.log()}")

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    @property
    def pid(self) -> int:
        if self._process is None:
            raise RuntimeError("the server is not running")
        return self._process.pid

    def send_signal(self, how: signal.Signals) -> None:
        if self._process is not None:
            self._process.send_signal(how)

    def _end(self, how: signal.Signals) -> int:
        process, self._process = self._process, None
        if process is None:
            return 0
        process.send_signal(how)
        return process.wait(timeout=60)

    def restore(self) -> None:
        """Stops, and starts again from the lake alone."""
        self.close_clients()
        self.stop()
        self.data_dir = self.data_dir.with_name(f"{self.data_dir.name}-next")
        self.start("--restore")

    def log(self) -> str:
        return self._log.read_text(errors="replace") if self._log.exists() else ""

    def client(self, **options: Any) -> pulsar.Client:
        quiet = pulsar.FileLogger(pulsar.LoggerLevel.Warn, str(self._log.with_name("client.log")))
        self._clients.append(pulsar.Client(self.url, logger=quiet, **options))
        return self._clients[-1]

    def shared_client(self) -> pulsar.Client:
        return self._clients[0] if self._clients else self.client()

    def close_clients(self) -> None:
        while self._clients:
            self._clients.pop().shutdown()

    def request(self, method: str, path: str, body: object = None) -> tuple[int, Any]:
        return request_json(method, self.admin_url + path, body, {})

    def admin(self, method: str, path: str, body: object = None) -> Any:
        status, answer = self.request(method, f"/admin/v2/{path}", body)
        if status >= 300:
            raise RuntimeError(f"{method} {path} answered {status}: {answer}")
        return answer

    def command(self, *arguments: str) -> str:
        """Runs a client command against this server, and returns what it prints."""
        done = run(*arguments, "--admin-url", self.admin_url)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout

    def sql(self, query: str, *flags: str) -> list[dict[str, Any]]:
        lines = self.command("sql", query, "--format", "json", *flags).split("\n")
        return [json.loads(line) for line in lines if line]

    def history(self, topic: str) -> list[dict[str, Any]]:
        """The commits of a topic's table, newest first."""
        lines = self.command("topics", "history", topic, "--limit", "10000").splitlines()
        return [json.loads(line) for line in lines]

    def ledgers(self, topic: str) -> list[dict[str, Any]]:
        return list(self.admin("GET", f"{topic_path(topic)}/internalStats")["ledgers"])

    def wait_until_offloaded(self, topic: str) -> None:
        wait_for(lambda: all(each["offloaded"] for each in self.ledgers(topic)), "the offload")

    def make_cold(self, topic: str, seconds: float = 60) -> None:
        """Waits until only the table holds a topic's messages."""
        namespace = full_name(topic).rsplit("/", 1)[0]
        self.admin("PUT", f"namespaces/{namespace}/offloadDeletionLagMs", 0)
        wait_for(
            lambda: not any(each["warm"] for each in self.ledgers(topic)), "the release", seconds
        )
        self.admin("DELETE", f"namespaces/{namespace}/offloadDeletionLagMs")

    def table_path(self, topic: str) -> Path:
        """The folder of a topic's table. The topic's name must need no escaping."""
        return self.lake / full_name(topic)


def full_name(topic: str) -> str:
    return topic if "/" in topic else f"public/default/{topic}"


def topic_path(topic: str) -> str:
    return f"persistent/{urllib.parse.quote(full_name(topic))}"
