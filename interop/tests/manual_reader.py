"""Follows a page of the manual as its reader would.

It runs each `sh` and `python` block, and a `text` block right after one is what that must print.
`lakebed serve` runs on as if in a terminal of its own. A comment `<!-- test: … -->` before a block
stands for what the page's prose tells the reader:

    save as NAME      the block is a file
    repeat            run it until it succeeds and prints what it should
    fails with TEXT   it exits with 1, and prints that text
    stop the server   press Ctrl-C in the server's terminal first
"""

import contextlib
import io
import os
import re
import signal
import subprocess
from pathlib import Path

from interop.harness.server import READY, binary, wait_for
from interop.harness.stores import free_port

ROOT = Path(__file__).parents[2]
STEP = re.compile(
    r"(?:<!-- test: (?P<note>.*) -->\n)?```(?P<language>sh|python|properties)\n"
    r"(?P<code>(?s:.*?))```\n(?:\n```text\n(?P<output>(?s:.*?))```)?"
)
SERVE = re.compile(r"^lakebed serve(?!.*--dry-run)", re.M)


class ManualReader:
    def __init__(self, folder):
        self.folder = folder
        self.folder.mkdir()
        pulsar, http = (f"127.0.0.1:{free_port()}" for _ in range(2))
        # The page's addresses and paths, and those that stand in for them.
        self.replacements = {"127.0.0.1:6650": pulsar, "127.0.0.1:8080": http}
        self.variables = os.environ | {
            "PATH": f"{Path(binary()).parent}:{os.environ['PATH']}",
            "LAKEBED_LISTEN": pulsar,
            "LAKEBED_HTTP": http,
            "LAKEBED_URL": f"pulsar://{pulsar}",
            "LAKEBED_ADMIN_URL": f"http://{http}",
            "LAKEBED_COMMIT_INTERVAL": "300ms",
        }
        self.python_names = {}
        self.configure_broker = None
        self._server = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._server:
            self._server.kill()
            self._server.wait()

    def follow(self, page, skipping=None):
        """Passes over the blocks that match the pattern `skipping`."""
        for step in STEP.finditer((ROOT / page).read_text()):
            if not (skipping and re.search(skipping, step["code"])):
                self._take(**step.groupdict(""))

    def _take(self, note, language, code, output):
        for written, real in self.replacements.items():
            code = code.replace(written, real)
        if note == "stop the server":
            self._server.send_signal(signal.SIGINT)
            assert self._server.wait(60) == 0

        if note.startswith("save as "):
            (self.folder / note.removeprefix("save as ")).write_text(code)
        elif language == "properties":
            self.configure_broker(dict(line.split("=", 1) for line in code.splitlines()))
        elif language == "python":
            with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as out:
                exec(code, self.python_names)
            assert out.getvalue() == output, code + out.getvalue()
        elif SERVE.search(code):
            self._start_server(code)
        else:
            self._check_commands(note, code, output)

    def _check_commands(self, note, code, output):
        assert "&&" not in code, "bash would pass over a failure on its left"
        cause = note.removeprefix("fails with ") if note.startswith("fails") else ""
        runs = []

        def is_as_written():
            runs.append(done := self.run(code))
            has_status = done.returncode == bool(cause) and cause in done.stdout + done.stderr
            return has_status and output in ("", done.stdout)

        try:
            wait_for(is_as_written, code, 90 if note == "repeat" else 0, pause=0.5)
        except TimeoutError:
            raise AssertionError(f"{code}\n{runs[-1].stdout}{runs[-1].stderr}") from None

    def run(self, code):
        """The variables that the commands export hold for later ones too."""
        exported = self.folder.with_name("variables")
        script = f"set -e -o pipefail\n{code}\nenv -0 > {exported}"
        options = {"cwd": self.folder, "env": self.variables, "stdin": subprocess.DEVNULL}
        done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, **options)
        if done.returncode == 0:
            pairs = exported.read_text().split("\0")[:-1]
            self.variables = dict(pair.split("=", 1) for pair in pairs)
        return done

    def _start_server(self, code):
        log = self.folder.with_name("server.log")
        script = "set -e\n" + SERVE.sub("exec lakebed serve", code)
        with log.open("w") as errors:
            self._server = subprocess.Popen(
                ["bash", "-c", script], cwd=self.folder, env=self.variables, stderr=errors
            )

        def is_ready():
            assert self._server.poll() is None, (code, log.read_text())
            return READY.search(log.read_text())

        wait_for(is_ready, "the server")
