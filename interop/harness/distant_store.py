"""A store that seems far away: a relay on loopback that holds back each request, and logs it."""

import contextlib
import fcntl
import os
import re
import socket
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from interop.harness.server import wait_for
from interop.harness.stores import Store

PIPE_BYTES = 1 << 20
MAX_HEAD_BYTES = 64 << 10
END_OF_HEAD = b"\r\n\r\n"


@dataclass
class Request:
    method: str
    target: str
    range: str
    # Both times are those of `time.monotonic`.
    arrived: float
    answered: float
    answer_bytes: int = 0

    @property
    def kind(self) -> str:
        """The method, but for the two operations that S3 does not price by theirs."""
        query = self.target.partition("?")[2]
        if self.method == "GET" and "list-type" in query:
            return "LIST"
        return "DELETE" if self.method == "POST" and query.startswith("delete") else self.method


class DistantStore:
    """Its `environment` leads a client to `store`. Nothing limits the bandwidth."""

    def __init__(self, store: Store, delay_seconds: float) -> None:
        self.requests: list[Request] = []
        self._store_port = store.port
        self._delay_seconds = delay_seconds
        self._listener = socket.create_server(("127.0.0.1", 0))
        address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.endpoint = f"http://{address}"
        self.environment = {
            name: value.replace(f"127.0.0.1:{store.port}", address)
            for name, value in store.environment.items()
        }

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)

    def requests_since(self, start: float) -> list[Request]:
        return [request for request in self.requests if request.arrived >= start]

    def wait_until_quiet(self, seconds: float) -> None:
        start = time.monotonic()

        def is_quiet() -> bool:
            last = max((request.answered for request in self.requests), default=start)
            return time.monotonic() - max(last, start) > seconds

        wait_for(is_quiet, "the store's requests to end")

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._relay, args=(client,), daemon=True).start()

    def _relay(self, client: socket.socket) -> None:
        with (
            client,
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self._store_port)) as store,
        ):
            for each in (client, store):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            own: list[Request] = []
            answers = threading.Thread(target=_pass_answers, args=(store, client, own), daemon=True)
            answers.start()
            with _closing_at_end(store):
                self._pass_requests(client, store, own)
            answers.join()

    def _pass_requests(
        self, client: socket.socket, store: socket.socket, own: list[Request]
    ) -> None:
        while head := _read_head(client):
            method, target, _ = head.split(" ", 2)
            now = time.monotonic()
            own.append(Request(method, target, _header(head, "range"), now, now))
            self.requests.append(own[-1])
            time.sleep(self._delay_seconds)
            store.sendall(head.encode("latin-1"))
            if _header(head, "transfer-encoding"):
                raise ValueError(f"the body of {method} {target} has no length")
            if length := int(_header(head, "content-length") or 0):
                sum(_splice(client, store, length))


def _pass_answers(store: socket.socket, client: socket.socket, own: list[Request]) -> None:
    """A client asks one thing at a time on a connection, so all belongs to its last request."""
    with _closing_at_end(client):
        for count in _splice(store, client, sys.maxsize):
            for request in own[-1:]:
                request.answered = time.monotonic()
                request.answer_bytes += count


@contextlib.contextmanager
def _closing_at_end(other_side: socket.socket) -> Iterator[None]:
    """When one side of a connection ends or fails, the other is ended too."""
    try:
        with contextlib.suppress(OSError):
            yield
    finally:
        with contextlib.suppress(OSError):
            other_side.shutdown(socket.SHUT_RDWR)


def _read_head(client: socket.socket) -> str:
    """Leaves the body in the socket. The head is empty at the connection's end."""
    head = b""
    while not head.endswith(END_OF_HEAD):
        if not (waiting := client.recv(MAX_HEAD_BYTES, socket.MSG_PEEK)):
            return ""
        before, end, _ = (head + waiting).partition(END_OF_HEAD)
        head += client.recv(len(before) + len(end) - len(head))
    return head.decode("latin-1")


def _header(head: str, name: str) -> str:
    found = re.search(rf"\r\n{name}: *([^\r]*)", head, re.IGNORECASE)
    return found[1] if found else ""


def _splice(source: socket.socket, target: socket.socket, most: int) -> Iterator[int]:
    """Moves bytes within the kernel, which leaves the cores to what is measured. Yields counts."""
    outlet, inlet = os.pipe()
    try:
        # A user's pipes have a limit together, and a small pipe works too.
        with contextlib.suppress(PermissionError):
            fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        while most and (count := os.splice(source.fileno(), inlet, min(most, PIPE_BYTES))):
            most -= count
            yield count
            while count:
                count -= os.splice(outlet, target.fileno(), count)
    finally:
        os.close(outlet)
        os.close(inlet)
