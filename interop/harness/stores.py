"""Real object stores on loopback. Every client is given its endpoint and credentials."""

import base64
import contextlib
import os
import socket
from pathlib import Path
from typing import Self

import pyarrow.fs
from azure.storage.blob import ContainerClient

from interop.harness.daemon import Daemon, listens

BUCKET = "bucket"
SECRET = base64.b64encode(b"only for tests").decode()
_given_ports = set[int]()


def free_port() -> int:
    """No port is given twice, since the server that has it may not listen yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = int(listener.getsockname()[1])
        if port not in _given_ports:
            _given_ports.add(port)
            return port


class Store:
    url: str
    environment: dict[str, str]

    def __init__(
        self, folder: Path, port: int, command: list[str], variables: dict[str, str]
    ) -> None:
        self._folder = folder
        self.port = port
        self._command = command
        self._variables = variables

    def __enter__(self) -> Self:
        self._folder.mkdir()
        self.start()
        try:
            self._create_bucket()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def _create_bucket(self) -> None:
        raise NotImplementedError

    def names(self) -> list[str]:
        """The names of all objects in the bucket."""
        raise NotImplementedError

    def start(self) -> None:
        log = self._folder.with_suffix(".log")
        self._daemon = Daemon(self._command, log, env=os.environ | self._variables)
        self._daemon.wait_until(lambda: listens(self.port), self._command[0])

    def kill(self) -> None:
        self._daemon.kill()


class Minio(Store):
    def __init__(self, folder: Path) -> None:
        port = free_port()
        command = ["minio", "server", str(folder), "--address", f"127.0.0.1:{port}"]
        account = {"MINIO_ROOT_USER": "lakebed", "MINIO_ROOT_PASSWORD": SECRET}
        super().__init__(
            folder, port, command, account | {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
        )
        self.url = f"s3://{BUCKET}/lake"
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "lakebed",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": "us-east-1",
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def change_secret(self, secret: str) -> None:
        """Restarts the server, which refuses the old secret from then on."""
        self.kill()
        self._variables["MINIO_ROOT_PASSWORD"] = secret
        self.start()

    def _create_bucket(self) -> None:
        self._client().create_dir(BUCKET)

    def names(self) -> list[str]:
        return list(self.sizes())

    def sizes(self) -> dict[str, int]:
        found = self._client().get_file_info(pyarrow.fs.FileSelector(BUCKET, recursive=True))
        return {info.path: info.size for info in found if info.is_file}

    def contents(self) -> dict[str, bytes]:
        """An object that is deleted meanwhile is left out."""
        client, found = self._client(), {}
        for name in self.names():
            with contextlib.suppress(FileNotFoundError):
                found[name] = client.open_input_file(name).read()
        return found

    def _client(self) -> pyarrow.fs.S3FileSystem:
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        endpoint = self.environment["AWS_ENDPOINT_URL"]
        return pyarrow.fs.S3FileSystem(
            access_key="lakebed",
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
            retry_strategy=pyarrow.fs.AwsStandardS3RetryStrategy(10),
        )


class Azurite(Store):
    def __init__(self, folder: Path) -> None:
        port = free_port()
        command = [
            "azurite-blob",
            "--blobHost",
            "127.0.0.1",
            "--blobPort",
            str(port),
            "--location",
            str(folder),
            "--disableTelemetry",
            "--skipApiVersionCheck",
        ]
        super().__init__(folder, port, command, {"AZURITE_ACCOUNTS": f"lakebed:{SECRET}"})
        self.url = f"az://{BUCKET}/lake"
        self.environment = {
            "AZURE_STORAGE_ENDPOINT": f"http://127.0.0.1:{port}/lakebed",
            "AZURE_STORAGE_ACCOUNT_NAME": "lakebed",
            "AZURE_STORAGE_ACCOUNT_KEY": SECRET,
            "AZURE_ALLOW_HTTP": "true",
        }

    def _create_bucket(self) -> None:
        self._client().create_container()

    def names(self) -> list[str]:
        return list(self._client().list_blob_names())

    def _client(self) -> ContainerClient:
        account = {"account_name": "lakebed", "account_key": SECRET}
        return ContainerClient(self.environment["AZURE_STORAGE_ENDPOINT"], BUCKET, account)
