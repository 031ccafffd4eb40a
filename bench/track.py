"""What the races share: a database, generated files and an S3 server."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import botocore.session
import psycopg

from bench.orders import Orders
from loadstone.database import servers
from loadstone.database.programs import programs

BUCKET = "bench"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def wait_for_port(server: subprocess.Popen, address: tuple[str, int]) -> None:
    while server.poll() is None:
        with socket.socket() as probe:
            if not probe.connect_ex(address):
                return
        time.sleep(0.1)


@dataclass
class Track:
    url: str
    folder: Path
    rows: int
    resources: ExitStack
    is_shuffled: bool = False
    # Of this machine, as Greenplum's segments reach it.
    own_address: str = "127.0.0.1"

    def csv(self, orders: Orders) -> Path:
        orders = replace(orders, is_shuffled=self.is_shuffled)
        return self.file("-".join(f"{value:d}" for value in astuple(orders)) + ".csv", orders.write)

    def file(self, name: str, write: Callable[[Path], object]) -> Path:
        """Written only if an earlier benchmark has not left it."""
        path, unfinished = self.folder / name, self.folder / f"{name}.part"
        if not path.exists():
            write(unfinished)
            unfinished.rename(path)
        return path

    def psql(self, *commands: str) -> list[str]:
        options = ["-X", "-q", "-v", "ON_ERROR_STOP=1", *(word for each in commands for word in ("-c", each))]
        return [str(programs() / "psql"), *options, self.url]

    def loadstone(self, source: Path | str, *options: str) -> list[str]:
        return [sys.executable, "-m", "loadstone", "load", str(source), "--db", self.url, "--table", "orders", *options]

    @cached_property
    def is_greenplum(self) -> bool:
        with psycopg.connect(self.url) as connection:
            return isinstance(servers.recognise(connection), servers.Greenplum)

    @cached_property
    def s3(self) -> Any:
        """A client of moto's server, which runs on loopback in a process of its own."""
        address = "127.0.0.1", free_port()
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(
            AWS_ENDPOINT_URL="http://{}:{}".format(*address),
            AWS_ACCESS_KEY_ID="bench",
            AWS_SECRET_ACCESS_KEY="bench",
            AWS_DEFAULT_REGION="us-east-1",
            AWS_EC2_METADATA_DISABLED="true",
        )
        command = [sys.executable, "-m", "moto.server", "-H", address[0], "-p", str(address[1])]
        server = self.resources.enter_context(
            subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        )
        self.resources.callback(server.terminate)
        wait_for_port(server, address)
        client = botocore.session.get_session().create_client("s3")
        client.create_bucket(Bucket=BUCKET)
        return client
