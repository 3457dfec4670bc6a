"""A peer's process, which writes to a log and runs until it is killed."""

import socket
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from interop.harness.server import wait_for


class Daemon:
    def __init__(self, command: Sequence[str], log: Path, **options: Any) -> None:
        self._log = log
        with log.open("ab") as output:
            self._process = subprocess.Popen(command, stdout=output, stderr=output, **options)
        self.pid = self._process.pid

    def wait_until(self, is_ready: Callable[[], bool], what: str, seconds: float = 60) -> None:
        """Fails with the end of the log if the process ends first. Any failure kills it."""

        def has_started() -> bool:
            if self._process.poll() is not None:
                raise RuntimeError(f"{what} did not start: {self.log()[-5000:]}")
            return is_ready()

        try:
            wait_for(has_started, what, seconds)
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def log(self) -> str:
        return self._log.read_text(errors="replace")


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
