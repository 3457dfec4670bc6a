"""Pulsar's Debezium connector for PostgreSQL, run as `pulsar-admin sources localrun` runs it."""

import json
from pathlib import Path
from typing import Self

from interop.harness.broker import QUICK_START, java, peer_folder
from interop.harness.daemon import Daemon
from interop.harness.postgres import DATABASE, USER, Postgres
from interop.harness.server import Server

AVRO_CONVERTER = "io.confluent.connect.avro.AvroConverter"
# The connector's settings for each form of message that it can send.
FORMS = {
    # An inline KeyValue of bytes, each with Connect's `schema` and `payload`.
    "wrapped": {"json-with-envelope": "true"},
    # The default: a separated KeyValue with two JSON schemas.
    "json": {},
    # A separated KeyValue with two Avro schemas.
    "avro": {"key.converter": AVRO_CONVERTER, "value.converter": AVRO_CONVERTER},
}


def topic_of(table: str) -> str:
    return f"shop.public.{table}"


class Debezium:
    def __init__(self, folder: Path, database: Postgres, server: Server, form: str) -> None:
        self._folder = folder
        self._log = folder / "debezium.log"
        self._database = database
        self._server = server
        self._form = form

    def __enter__(self) -> Self:
        settings = {
            "database.hostname": "127.0.0.1",
            "database.port": str(self._database.port),
            "database.user": USER,
            "database.password": "unused",
            "database.dbname": DATABASE,
            "database.server.name": "shop",
            "plugin.name": "pgoutput",
            "skipped.operations": "none",
            "truncate.handling.mode": "include",
            "poll.interval.ms": "50",
            **FORMS[self._form],
        }
        source = {
            "tenant": "public",
            "namespace": "default",
            "name": "debezium",
            "topicName": "debezium",
            "archive": str(peer_folder("debezium") / "postgres.nar"),
            "parallelism": 1,
            "configs": settings,
        }
        command = java(
            "org.apache.pulsar.functions.LocalRunner",
            *("--sourceConfig", json.dumps(source)),
            *("--brokerServiceUrl", self._server.url),
            *("--webServiceUrl", self._server.admin_url),
            # The runner unpacks the connector there, and a kill leaves that behind.
            flags=(*QUICK_START, f"-Djava.io.tmpdir={self._folder}"),
            peer="debezium",
        )
        self._daemon = Daemon(command, self._log, cwd=self._folder)
        self._daemon.wait_until(self._is_streaming, "Debezium's stream", 120)
        return self

    def __exit__(self, *_: object) -> None:
        self._daemon.kill()

    def _is_streaming(self) -> bool:
        return "streaming" in self._database.sql("SELECT state FROM pg_stat_replication")
