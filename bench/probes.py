"""Drives a server with the stock Java client, and asks Linux what a process has used."""

import contextlib
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from interop.harness.broker import java_client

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
