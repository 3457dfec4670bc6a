"""Drives a server with the stock Java client or a command, and asks Linux what it has used."""

import contextlib
import json
import os
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from interop.harness.broker import java_client
from interop.harness.server import Server, binary

JAVA_FLAGS = (
    "-Xms1g",
    "-Xmx1g",
    "-Xmn700m",
    "-XX:+UseParallelGC",
    "-Dslf4j.internal.verbosity=ERROR",
)


class Load:
    """See `Load.java`."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process

    def publish(
        self, topic: str, count: int, size: int, is_batched: bool, rate: int = 0
    ) -> list[float]:
        return self._ask("publish", topic, count, size, is_batched, rate)

    def read(self, topic: str, count: int) -> float:
        return self._ask("read", topic, count)[0]

    def send(
        self, topic: str, count: int, file: Path, is_batched: bool, compression: str
    ) -> list[int]:
        """Returns the publish time at which each tenth of the messages begins."""
        tenths = self._ask("send", topic, count, file, is_batched, compression)
        return [int(millis) for millis in tenths]

    def seek(self, topic: str, millis: int) -> float:
        return self._ask("seek", topic, millis)[0]

    def _ask(self, *words: object) -> list[float]:
        assert self._process.stdin and self._process.stdout
        print(*words, file=self._process.stdin, flush=True)
        if not (answer := self._process.stdout.readline()):
            raise RuntimeError(f"the Java client has failed at {words}")
        return [float(word) for word in answer.split()]


@contextlib.contextmanager
def java_load(url: str, niceness: int = 0) -> Iterator[Load]:
    java, *arguments = java_client("Load", url)
    command = ["nice", "-n", str(niceness), java, *JAVA_FLAGS, *arguments]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield Load(process)


def rust_lines(
    *arguments: object, under: Sequence[str], environment: dict[str, str] | None = None
) -> Iterator[dict[str, Any]]:
    """The lines of JSON that the Rust crate prints. `under` is a command such as `nice`."""
    command = [*under, f"{binary()}-bench", *map(str, arguments)]
    variables = os.environ | (environment or {})
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as process:
        yield from map(json.loads, process.stdout or [])
    if process.returncode != 0:
        raise RuntimeError(f"the benchmark {arguments[0]} has failed")


def produce(server: Server, topic: str, *arguments: str | Path) -> None:
    """Takes as long as it needs, unlike `Server.command`."""
    command = [binary(), "produce", topic, *arguments, "--url", server.url]
    if (sent := subprocess.run(command, capture_output=True, text=True)).returncode != 0:
        raise RuntimeError(sent.stderr)


def cpu_seconds(pid: int) -> float:
    """Reads a process's CPU clock, whose id Linux derives from the process id."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_bytes(pid: int) -> int:
    found = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) << 10


@contextlib.contextmanager
def repeating(job: Callable[[], object]) -> Iterator[None]:
    ended = threading.Event()
    failures = []

    def repeat() -> None:
        try:
            while not ended.is_set():
                job()
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
    if failures:
        raise failures[0]
