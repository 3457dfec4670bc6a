"""`lakebed produce` and `lakebed consume`, against a server or a broker."""

import contextlib
import json
import subprocess

from interop.harness.server import binary, run


def produce(target, topic, *arguments, **options):
    """Returns its summary, with what it has warned of."""
    done = run("produce", topic, *arguments, "--url", target.url, "--format", "json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout) | {"warnings": done.stderr}


def refusal(target, topic, *arguments, **options):
    done = run("produce", topic, *arguments, "--url", target.url, **options)
    assert done.returncode == 1, done
    return done.stderr.splitlines()[-1]


def consume(target, topic, *flags):
    done = run("consume", topic, "--no-follow", "--url", target.url, *flags)
    assert (done.returncode, done.stderr) == (0, "")
    return [json.loads(line) for line in done.stdout.split("\n") if line]


def values(target, topic, *flags):
    return [message["value"] for message in consume(target, topic, *flags)]


def numbered(count, start=0):
    return "".join(f'{{"n": {n}, "k": "key {n % 7}"}}\n' for n in range(start, start + count))


@contextlib.contextmanager
def running(target, *arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [binary(), *map(str, arguments), "--url", target.url]
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()
