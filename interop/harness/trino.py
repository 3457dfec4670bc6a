"""A real Trino on loopback, with one catalog of Delta tables in a MinIO or in folders.

It only reads and vacuums those in folders, since it commits to no store but a cloud's.
Tests add catalogs of Iceberg tables while it runs.
"""

import json
import os
import urllib.request
from pathlib import Path
from typing import Any, Self

from interop.harness.broker import write_settings
from interop.harness.daemon import Daemon
from interop.harness.server import DIRECT
from interop.harness.stores import Minio, free_port

CATALOG = "delta"
SCHEMA = "lake"
JAVA_FLAGS = (
    "-Xmx1g",
    "-XX:TieredStopAtLevel=1",
    "-Djdk.attach.allowAttachSelf=true",
    "--add-modules=jdk.incubator.vector",
)


class Trino:
    def __init__(self, folder: Path, store: Minio) -> None:
        self._s3 = store.environment
        self._folder = folder
        self._home = Path(os.environ["LAKEBED_CACHE"]) / "trino"
        self._port = free_port()
        self._url = f"http://127.0.0.1:{self._port}"
        self._log = folder / "trino.log"

    def __enter__(self) -> Self:
        command = [
            *(str(self._home / "java/bin/java"), *JAVA_FLAGS, f"-Dconfig={self._configure()}"),
            *("-cp", f"{self._home}/server/lib/*", "io.trino.server.TrinoServer"),
        ]
        variables = os.environ | {"AWS_EC2_METADATA_DISABLED": "true"}
        self._daemon = Daemon(command, self._log, cwd=self._folder, env=variables)
        self._daemon.wait_until(self._has_started, "Trino", 600)
        try:
            self.sql(f"CREATE SCHEMA {SCHEMA}")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._daemon.kill()

    def sql(self, statement: str) -> list[list[Any]]:
        """Runs one statement to its end, and returns its rows."""
        headers = {"X-Trino-User": "test", "X-Trino-Catalog": CATALOG, "X-Trino-Schema": SCHEMA}
        # Without this, Trino rounds the times in its answers to milliseconds.
        headers["X-Trino-Client-Capabilities"] = "PARAMETRIC_DATETIME"
        request = urllib.request.Request(f"{self._url}/v1/statement", statement.encode(), headers)
        rows: list[list[Any]] = []
        while True:
            with DIRECT.open(request, timeout=120) as answer:
                page = json.load(answer)
            if "error" in page:
                raise RuntimeError(f"Trino failed at {statement}: {page['error']['message']}")
            rows += page.get("data", [])
            if "nextUri" not in page:
                return rows
            request = urllib.request.Request(page["nextUri"], headers=headers)

    def create_catalog(self, name: str, connector: str, settings: dict[str, str]) -> None:
        listed = ", ".join(f"\"{key}\" = '{value}'" for key, value in settings.items())
        self.sql(f"CREATE CATALOG {name} USING {connector} WITH ({listed})")

    def s3_settings(self) -> dict[str, str]:
        """What a catalog needs to reach the MinIO."""
        return {
            "fs.native-s3.enabled": "true",
            "s3.endpoint": self._s3["AWS_ENDPOINT_URL"],
            "s3.region": self._s3["AWS_REGION"],
            "s3.aws-access-key": self._s3["AWS_ACCESS_KEY_ID"],
            "s3.aws-secret-key": self._s3["AWS_SECRET_ACCESS_KEY"],
            "s3.path-style-access": "true",
        }

    def _configure(self) -> Path:
        """Writes the settings, and returns the path of the server's own."""
        catalogs = self._folder / "etc/catalog"
        catalogs.mkdir(parents=True)
        catalog: dict[str, object] = {
            "connector.name": "delta_lake",
            "hive.metastore": "file",
            "hive.metastore.catalog.dir": (self._folder / "metastore").as_uri(),
            "fs.hadoop.enabled": "true",
            **self.s3_settings(),
            "delta.register-table-procedure.enabled": "true",
            "delta.vacuum.min-retention": "0s",
        }
        write_settings(catalogs / f"{CATALOG}.properties", catalog)
        server: dict[str, object] = {
            "node.environment": "test",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "http-server.http.port": self._port,
            "http-server.log.enabled": "false",
            "discovery.uri": self._url,
            "catalog.management": "dynamic",
            "plugin.dir": self._home / "server/plugin",
        }
        return write_settings(self._folder / "etc/config.properties", server)

    def _has_started(self) -> bool:
        return "SERVER STARTED" in self._daemon.log()
