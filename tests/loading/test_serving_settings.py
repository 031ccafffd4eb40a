"""Where the address for Greenplum's segments comes from. None of these needs Greenplum."""

import socket

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from loadstone.database.address import DatabaseAddress
from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.serving import Serving, host_and_ports, split_serving, with_serving
from loadstone.service.child.grant import Grant
from tests.support.loadstone import write


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("etl1", ("etl1", range(1))),
        ("10.0.0.5:8081", ("10.0.0.5", range(8081, 8082))),
        ("[fd00::5]:8000-8002", ("fd00::5", range(8000, 8003))),
    ],
)
def test_an_address_has_a_host_and_any_ports(text, expected):
    assert host_and_ports(text) == expected


@pytest.mark.parametrize("text", ["8081", ":8081", "0.0.0.0:1", "[::]", "a:0", "a:9-8", "a:70000", "a/b", "a')", "a b"])
def test_a_wrong_address_is_refused_before_anything_connects(cli, text):
    assert "must be" in cli.load("id\n1\n", "--serve-at", text).misuse


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:a?serve_at=b@host/shop",
        "postgresql://host/shop?sslmode=require",
        r"host=host password='a\' serve_at=b' dbname=shop",
        "",
    ],
)
def test_a_url_carries_the_settings_past_libpq(url):
    settings = {"serve_at": "[fd00::5]:8000", "serve_certificates": r"/it's a & b\c"}
    assert split_serving(url) == (url, {})
    plain, found = split_serving(with_serving(url, settings))
    assert (conninfo_to_dict(plain), found) == (conninfo_to_dict(url), settings)


def test_a_connection_keeps_its_address_in_the_store_and_for_another_database():
    address, _ = DatabaseAddress.from_url("postgresql://ann@host/shop?serve_at=etl1:8000")
    plain, settings = split_serving(RunContext(connections={"gp": address.url({})}).database_url("gp/other"))
    assert (conninfo_to_dict(plain)["dbname"], settings) == ("other", {"serve_at": "etl1:8000"})


def test_a_job_overrides_its_connection():
    connection = Serving("etl1", "/certificates")
    assert Serving("etl2").over(connection) == Serving("etl2", "/certificates")
    assert Serving().over(connection).is_on
    assert not Serving("off").over(connection).is_on


def test_nothing_listens_for_postgresql(postgres, cli):
    postgres("CREATE TABLE t (id int)")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        url = with_serving(postgres.url, {"serve_at": f"127.0.0.1:{taken.getsockname()[1]}"})
        assert cli.load("id\n1\n", "--db", url).counts == {"inserted": 1}


def test_a_connection_with_an_address_can_be_a_source(db, cli):
    db("CREATE TABLE t (id int)")
    source = with_serving(db.url, {"serve_at": "off"})
    assert cli.load_from(source, "--query", "SELECT 1 AS id").counts == {"inserted": 1}


def test_on_the_server_only_an_admin_chooses_where_to_listen():
    grant = Grant(False, [], [], "", "", {}, [], "", 0)
    url = with_serving(make_conninfo(host="127.0.0.1"), {"serve_at": "127.0.0.1"})
    assert split_serving(grant.pinned(url, is_vouched=True))[1] == {"serve_at": "127.0.0.1"}
    for refused in (grant.check_serving, lambda: grant.pinned(url, is_vouched=False)):
        with pytest.raises(LoadstoneError, match="Only an Admin's job or connection may open a port"):
            refused()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("", []),
        ("LOCAL_HOSTNAME: [etl1-1, etl1-2], PORT: 8081", ["serve_at: etl1-1:8081", "serve_fallback: true"]),
        ("PORT_RANGE: [8000, 8100]", ["serve_at: auto:8000-8100", "serve_fallback: true"]),
        (
            "LOCAL_HOSTNAME: etl1, SSL: true, CERTIFICATES_PATH: /ssl",
            ["serve_at: etl1", "serve_certificates: /ssl", "serve_fallback: true"],
        ),
        ("PORT: any", []),
        ("PORT: {a: b}, LOCAL_HOSTNAME: etl1", []),
        ("LOCAL_HOSTNAME: etl1, SSL: true", []),
    ],
)
def test_gploads_keys_map_to_the_address_and_never_stop_a_file(cli, keys, expected):
    source = ", ".join(filter(None, ["FILE: [in.txt]", keys]))
    converted = cli("convert", write("a.yml", f"GPLOAD:\n INPUT:\n - SOURCE: {{{source}}}\n OUTPUT:\n - TABLE: t\n"))
    assert converted.code == 0, converted.err
    assert [line for line in converted.out.splitlines() if line.startswith("serve_")] == expected
