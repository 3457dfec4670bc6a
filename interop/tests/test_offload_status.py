"""What a server says of offload that is off, and of what a table costs."""

from pathlib import Path

from interop.harness.server import Server, run, topic_path, wait_for
from interop.tests.scraping import metrics
from interop.tests.support import live_files

FOR_NAMESPACE = "`lakebed namespaces set-offload-threshold acme/new --size 0`"


def said(server, *arguments):
    done = run(*arguments, "--admin-url", server.admin_url)
    assert done.returncode == 0, done.stderr
    return done.stdout, done.stderr


def test_offload_that_is_off_says_so_with_the_command_for_the_level_that_decides(own_server):
    server, topic = own_server, "persistent://acme/new/t"
    assert FOR_NAMESPACE in said(server, "namespaces", "create", "acme/new")[1]
    server.client().create_producer(topic).send(b"x")
    status, warning = said(server, "topics", "offload-status", topic)
    assert status == f"Offload is off for {topic}; entries not in the table: 1\n"
    assert FOR_NAMESPACE in warning
    assert metrics(server)[f"offload_off {topic}"] == 1
    server.command("namespaces", "set-retention", "acme/new", "--time", "1d", "--size", "-1")
    assert server.log().count(FOR_NAMESPACE) == 1
    server.stop()
    assert server.start().log().count(FOR_NAMESPACE) == 2

    server.command("namespaces", "set-offload-threshold", "acme/new", "--size", "0")
    server.wait_until_offloaded("acme/new/t")
    status, warning = said(server, "topics", "offload-status", topic)
    assert status.startswith("Offload is up to date") and not warning
    assert metrics(server)[f"offload_off {topic}"] == 0

    server.command("topics", "set-offload-threshold", topic, "--size", "-2")
    for_topic = f"`lakebed topics set-offload-threshold {topic} --size 0`"
    assert for_topic in said(server, "topics", "offload-status", topic)[1]
    assert for_topic in server.log()


def test_a_threshold_of_the_server_leaves_nothing_to_warn_of(tmp_path):
    with Server(tmp_path, "--offload-time", "1h") as server:
        assert said(server, "namespaces", "create", "acme/new") == ("", "")
        assert "Offload is off" not in server.log()


def test_topics_are_listed_of_the_default_namespace(server, topic):
    server.command("topics", "create", topic)
    assert f"persistent://public/default/{topic}\n" in server.command("topics", "list")


def test_the_stats_and_the_metrics_have_the_sizes_of_the_files(tmp_path):
    def sizes_on_disk():
        live = sum(Path(file).stat().st_size for file in live_files(server, "t"))
        files = server.table_path("t").glob("__partition=*/*.parquet")
        return [live, sum(file.stat().st_size for file in files) - live]

    def agree():
        stats, found = server.admin("GET", f"{topic_path('t')}/stats"), metrics(server)
        in_stats = [stats["tableSize"], stats["tableReplacedSize"]]
        in_metrics = [found.get(f"{name} t") for name in ["table_bytes", "table_replaced_bytes"]]
        assert stats["offloadedStorageSize"] == found["cold_bytes t"] > 20_000
        return in_stats == in_metrics == sizes_on_disk()

    with Server(tmp_path, "--commit-interval", "50ms") as server:
        producer = server.client().create_producer("t")
        for _ in range(20):
            producer.send(b"x" * 1000)
            server.wait_until_offloaded("t")
        wait_for(lambda: len(live_files(server, "t")) < 8 and agree(), "the merges' figures")
        assert sizes_on_disk()[1] > 0
        server.restore()
        wait_for(agree, "the count after a start")
        server.command("topics", "set-lake-policy", "t", "--vacuum-after", "1s")
        wait_for(
            lambda: server.admin("GET", f"{topic_path('t')}/stats")["tableReplacedSize"] == 0,
            "the vacuum",
        )
        assert agree()
