import os
import signal
import uuid

import psycopg
import pytest
from hypothesis import HealthCheck, settings

from loadstone.database.private import throwaway_server
from loadstone.runtime.scratch import holds_plain_text
from tests.support.database import Database
from tests.support.loadstone import Loadstone

pytest_plugins = [
    "tests.support.s3",
    "tests.support.file_servers",
    "tests.support.mail",
    "tests.support.other_databases",
    "tests.support.pgp",
    "tests.support.azure",
    "tests.support.service",
    "tests.support.identity_provider",
    "tests.support.repository",
]

_GIVEN_SERVER = os.environ.get("LOADSTONE_TEST_DB")
# With it, every load into Greenplum is served to the segments at this address.
_SERVE_AT = os.environ.get("LOADSTONE_TEST_SERVE_AT")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored. The commands that tests interrupt would inherit that, and hang.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _nothing_decrypted():
    """The mark lasts as long as the process, and changes how later runs use the scratch disk."""
    holds_plain_text.clear()


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    """No test can find the developer's keys, or any S3 but one on loopback."""
    for name in [
        name for name in os.environ if name.startswith(("AWS_", "LOADSTONE_", "SSH_AUTH", "XDG_STATE", "KETTLE"))
    ]:
        monkeypatch.delenv(name)
    for name in [
        name for name in os.environ if name.lower().endswith("_proxy") or name.startswith(("AZURE_", "GOOGLE_"))
    ]:
        monkeypatch.delenv(name)
    if _SERVE_AT:
        monkeypatch.setenv("LOADSTONE_SERVE_AT", _SERVE_AT)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def server_url():
    """The server in LOADSTONE_TEST_DB, on which the role must be a superuser, or else a private one."""
    if _GIVEN_SERVER:
        yield _GIVEN_SERVER
    else:
        with throwaway_server(fsync="off") as url:
            yield url


@pytest.fixture
def db(server_url):
    """A schema of the test's own, first on the search path."""
    schema = f"test_{uuid.uuid4().hex[:12]}"
    url = psycopg.conninfo.make_conninfo(server_url, options=f"-c search_path={schema} -c TimeZone=UTC")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield Database(url, schema, connection)
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def postgres(db):
    """For what Greenplum does not have: enforced foreign keys, row triggers, identity columns and so on."""
    if db.is_greenplum:
        pytest.skip("Greenplum lacks this feature")
    return db


@pytest.fixture
def greenplum(db):
    if not db.is_greenplum:
        pytest.skip("LOADSTONE_TEST_DB names no Greenplum")
    return db


@pytest.fixture
def cli(db, capsys):
    return Loadstone(db, capsys)


@pytest.fixture
def small_blocks(monkeypatch):
    """So that a small file spans many batches."""
    for module in ("disk", "content", "s3", "ranges"):
        monkeypatch.setattr(f"loadstone.files.{module}.CHUNK_BYTES", 256)
    monkeypatch.setattr("loadstone.formats.records.BLOCK_BYTES", 2048)
