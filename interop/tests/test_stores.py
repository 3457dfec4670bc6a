import os
import threading

import deltalake
import pytest

from interop import demo
from interop.harness import flights
from interop.harness.messages import read_all, send_all
from interop.harness.server import Server, run, topic_path, wait_for
from interop.harness.stores import Azurite, Minio


def server_on(store, folder):
    server = Server(folder, "--commit-interval", "300ms")
    server.lake_url, server.environment = store.url, store.environment
    return server


@pytest.mark.parametrize("kind", [Minio, Azurite])
def test_a_remote_lake_is_written_queried_and_restored(kind, tmp_path):
    with kind(tmp_path / "store") as store, server_on(store, tmp_path) as server:
        for topic in ("t", "a b:c"):
            for _ in range(3):
                send_all(server.client().create_producer(topic), [b"x"] * 10)
                server.wait_until_offloaded(topic)
            warm = read_all(server.client(), topic)
            server.make_cold(topic)
            server.restore()
            assert read_all(server.client(), topic) == warm

        query = 'SELECT count(*) AS n FROM "a b:c"'
        assert server.sql(query) == [{"n": 30}]
        direct = run(
            "sql", query, "--lake", store.url, "--format", "csv", env=os.environ | store.environment
        )
        assert direct.stdout == "n\n30\n"
        table = deltalake.DeltaTable(
            f"{store.url}/public/default/t", storage_options=store.environment
        )
        assert table.to_pyarrow_table(engine="datafusion").num_rows == 30


def test_producers_and_warm_reads_go_on_while_the_store_is_down(tmp_path):
    with Minio(tmp_path / "store") as store, server_on(store, tmp_path) as server:
        server.admin("PUT", "namespaces/public/default/offloadDeletionLagMs", 0)
        store.kill()
        ids = send_all(server.client().create_producer("t"), [b"x"] * 30)
        wait_for(
            lambda: server.admin("GET", f"{topic_path('t')}/stats").get("lastOffloadError"),
            "the error",
        )
        assert [message.id for message in read_all(server.client(), "t")] == ids

        server.close_clients()
        server.stop()
        starter = threading.Thread(target=server.start)
        starter.start()
        wait_for(lambda: "waiting for the lake" in server.log(), "the start to wait")
        store.start()
        starter.join()
        server.make_cold("t")
        assert [message.id for message in read_all(server.client(), "t")] == ids


def test_wrong_credentials_or_a_missing_bucket_get_one_line(tmp_path):
    with Minio(tmp_path / "store") as store:
        server = server_on(store, tmp_path)
        refused = run(
            *server.arguments(),
            env=os.environ | store.environment | {"AWS_SECRET_ACCESS_KEY": "wrong"},
        )
        server.lake_url = "s3://missing/lake"
        missing = run(*server.arguments(), env=os.environ | store.environment)
    for done, cause in [(refused, "SignatureDoesNotMatch"), (missing, "NoSuchBucket")]:
        assert (done.returncode, done.stderr.count("\n")) == (1, 1) and cause in done.stderr


@pytest.mark.full
def test_the_flights_go_to_s3_and_replay_from_a_restored_server(tmp_path):
    with Minio(tmp_path / "store") as store, server_on(store, tmp_path) as server:
        sent = demo.send_flights(server, flights.load())
        server.make_cold(demo.TOPIC)
        server.restore()
        assert demo.count_replayed(server, sent) == 336_776
