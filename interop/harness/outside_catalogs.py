"""Catalogs on loopback that Lakebed is to keep current: Iceberg's reference, and moto as Glue."""

import os
import sys
import urllib.parse
from pathlib import Path
from typing import Self

from pyiceberg.catalog import Catalog, load_catalog

from interop.harness.broker import write_settings
from interop.harness.daemon import Daemon, listens
from interop.harness.iceberg_engines import pyiceberg_s3
from interop.harness.stores import Minio, free_port


class OutsideCatalog:
    flag: str
    """The value of `--catalog`."""

    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self.environment: dict[str, str] = {}
        self._folder = folder
        self._log = folder / "catalog.log"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def _command(self) -> list[str]:
        raise NotImplementedError

    def client(self) -> Catalog:
        """PyIceberg's."""
        raise NotImplementedError

    def start(self) -> None:
        self._daemon = Daemon(self._command(), self._log, env=os.environ | self.environment)
        self._daemon.wait_until(lambda: listens(self.port), "the catalog", 300)

    def kill(self) -> None:
        self._daemon.kill()

    def log(self) -> str:
        return self._log.read_text(errors="replace")


class ReferenceCatalog(OutsideCatalog):
    """A restart keeps its tables, and revokes the tokens that it has issued."""

    TOKEN = "only-for-tests"
    WAREHOUSE = "the warehouse"
    CLIENT_ID = "lakebed"
    # It has the characters that a form must escape, and the one that ends the id in the file.
    CLIENT_SECRET = "a+b&c=d:e"

    def __init__(self, folder: Path, oauth2: bool = False, scope: str | None = None) -> None:
        """With a scope, tokens are issued at an address that Lakebed must be told."""
        super().__init__(folder)
        self._url = f"http://127.0.0.1:{self.port}/catalog"
        self._settings: dict[str, object] = {
            "port": self.port,
            "folder": folder,
            "warehouse": self.WAREHOUSE,
            "token": self.TOKEN,
            "token-path": "/issuer/token" if scope else "/catalog/v1/oauth/tokens",
            "grant_type": "client_credentials",
            "client_id": self.CLIENT_ID,
            "client_secret": self.CLIENT_SECRET,
        }
        self.secret_file = folder / "secret"
        secret = f"{self.CLIENT_ID}:{self.CLIENT_SECRET}" if oauth2 else self.TOKEN
        self.secret_file.write_text(f"{secret}\n")
        query = {"warehouse": self.WAREHOUSE}
        query["credential-file" if oauth2 else "token-file"] = str(self.secret_file)
        if scope:
            self._settings["scope"] = query["scope"] = scope
            query["oauth2-server-uri"] = f"http://127.0.0.1:{self.port}/issuer/token"
        self.flag = f"{self._url}?{urllib.parse.urlencode(query, quote_via=urllib.parse.quote)}"

    def _command(self) -> list[str]:
        classes = Path(os.environ["LAKEBED_CACHE"]) / "peers/iceberg-catalog"
        settings = write_settings(self._folder / "catalog.properties", self._settings)
        java = ["java", "-Xmx256m", "-XX:TieredStopAtLevel=1", "-cp", f"{classes}:{classes}/jars/*"]
        return [*java, "ReferenceCatalog", str(settings)]

    def client(self) -> Catalog:
        return load_catalog(
            "reference", type="rest", uri=self._url, warehouse=self.WAREHOUSE, token=self.TOKEN
        )


class Glue(OutsideCatalog):
    """For tables in a MinIO. A restart forgets them."""

    def __init__(self, folder: Path, store: Minio) -> None:
        super().__init__(folder)
        self._endpoint = f"http://127.0.0.1:{self.port}"
        self.environment = store.environment | {"AWS_ENDPOINT_URL_GLUE": self._endpoint}
        self.flag = f"glue://{store.environment['AWS_REGION']}"

    def _command(self) -> list[str]:
        return [sys.executable, "-m", "moto.server", "--host=127.0.0.1", f"--port={self.port}"]

    def client(self) -> Catalog:
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        s3 = pyiceberg_s3(self.environment)
        glue = {name.replace("s3.", "glue."): value for name, value in s3.items()}
        return load_catalog("glue", type="glue", **s3, **glue | {"glue.endpoint": self._endpoint})
