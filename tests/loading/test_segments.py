"""Loads that Greenplum's segments read from Loadstone. LOADSTONE_TEST_SERVE_AT sends all other tests that way too."""

import json
import os
import re
import signal
import socket
from contextlib import ExitStack

import pytest
from psycopg.conninfo import make_conninfo

from loadstone.database.address import DatabaseAddress
from loadstone.database.segments import external_tables
from loadstone.database.segments.gpfdist import GpfdistServer, Transfer
from loadstone.database.session import Session
from loadstone.runtime.context import RunContext
from loadstone.runtime.serving import with_serving
from loadstone.tables.writer import segment_writer
from tests.support.database import wait_until
from tests.support.loadstone import start, write
from tests.support.proxy import proxy

HOST = os.environ.get("LOADSTONE_TEST_SERVE_AT", "127.0.0.1")
# For a cluster whose segments have theirs for gpfdists: the folder with this machine's.
CERTIFICATES = os.environ.get("LOADSTONE_TEST_CERTIFICATES")
SERVED = "--serve-at", HOST, "--serve-unencrypted"
SECRET = re.compile(r":\d+/[0-9a-f]{32}")
on_loopback = pytest.mark.skipif(HOST != "127.0.0.1", reason="the segments must be on this machine")


@pytest.fixture
def table(greenplum):
    greenplum("CREATE TABLE t (id int, s text) DISTRIBUTED RANDOMLY")
    return greenplum


@pytest.fixture
def served(monkeypatch):
    """The bytes that have been handed to segments."""
    pieces, add = [], Transfer.add
    monkeypatch.setattr(Transfer, "add", lambda self, rows: (pieces.append(bytes(rows)), add(self, rows)))
    return pieces


@pytest.fixture
def detour(monkeypatch):
    """Sends the segments to the port that a function gives for the server's own."""

    def through(port_for):
        def location(server, transfer):
            return f"gpfdist://127.0.0.1:{port_for(int(server.address.rpartition(':')[2]))}/{transfer.secret}"

        monkeypatch.setattr(GpfdistServer, "location", location)

    return through


def rows(count):
    return "id,s\n" + "".join(f"{id},text {id}\n" for id in range(count))


def external_tables_left(db):
    """Of any session, on the coordinator or a segment. One that a running load has not committed is not seen."""
    query = "SELECT 1 FROM {} WHERE relname LIKE 'loadstone\\_external%%'"
    return db(query.format("pg_class")) + db(query.format("gp_dist_random('pg_class')"))


def test_the_segments_read_equal_shares_and_no_statement_holds_the_secret(table, cli, served, monkeypatch):
    statements, run = [], Session.run
    monkeypatch.setattr(Session, "run", lambda self, *given: (statements.append(repr(given)), run(self, *given))[1])
    result = cli.load(rows(3000), *SERVED)
    assert result.counts == {"inserted": 3000}
    assert b"".join(served).count(b"\n") == 3000
    assert re.search(r"Serving the rows to \d+ segments at gpfdist://", result.err)
    shares = [count for (count,) in table("SELECT count(*) FROM t GROUP BY gp_segment_id")]
    assert len(shares) > 1
    assert max(shares) < 1.3 * min(shares)
    assert not SECRET.search(result.out + result.err + "".join(statements))
    assert not external_tables_left(table)


def test_nothing_is_served_unless_it_is_asked_for(table, cli, served, monkeypatch):
    monkeypatch.delenv("LOADSTONE_SERVE_AT", raising=False)
    url = with_serving(table.url, {"serve_at": HOST, "serve_unencrypted": "true"})
    cli.load("id\n1\n", name="a.csv")
    cli.load("id\n2\n", "--db", url, "--serve-at", "off", name="b.csv")
    cli.load("id\n3\n", "--db", url, name="c.csv")
    assert (table.count(), served) == (3, [b"3\n"])


AWKWARD = (
    'id,s,n\n1,"tab\tand\r\nlines",1\n2,\\.,2\n3,"""é𝄞\\N",3\n4,"",4\n5,,5\nsix,bad id,6\n'
    "7,much too long for its column,7\n8,negative,-8\n1,repeated,9\n,no key,10\n11,short\n"
    + "".join(f"{id},plain,{id}\n" for id in range(20, 600))
)
MODES = {
    "insert": [],
    "mapped and filtered": ["--map", "n=100 / (n::int - 30)", "--where", "s IS DISTINCT FROM 'negative'"],
    "merge": ["--mode", "merge", "--lineage"],
    "replace a part": ["--mode", "replace", "--replace-by", "n", "--check", "id <> 21"],
}


@pytest.mark.parametrize("options", MODES.values(), ids=MODES)
def test_both_ways_give_the_same_rows_rejects_and_receipts(greenplum, cli, small_blocks, served, options):
    results = []
    for name, way in (("a", ["--serve-at", "off"]), ("b", SERVED)):
        greenplum(f"CREATE TABLE {name} (id int PRIMARY KEY, s varchar(20), n int CHECK (n > -5))")
        greenplum(f"INSERT INTO {name} VALUES (20, 'old', 20), (21, 'old', 1), (9999, 'old', 2)")
        assert not served
        result = cli.load(AWKWARD, *options, *way, "--error-limit", 50, table=name)
        rejects = [
            (each["line"], each["column"], re.sub(rf'"{name}[_"]', "", each["reason"]))
            for each in result.json["rejects"]
        ]
        receipts = greenplum("SELECT rows_read, rows_rejected FROM _loadstone_receipts WHERE table_name = %s", name)
        results.append((result.counts, result.json["removed"], rejects, receipts, greenplum.rows(name)))
    assert served
    assert results[0][0]["rejected"] >= 4
    assert results[0] == results[1]


def test_a_sequence_numbers_the_rows_in_their_order(greenplum, cli):
    greenplum("CREATE TABLE t (n serial, id int, s text) DISTRIBUTED BY (id)")
    assert "its sequence fills n" in cli.load(rows(50), *SERVED).err
    assert greenplum("SELECT DISTINCT n - id FROM t") == [(1,)]


def test_the_error_limit_ends_a_statement_that_is_being_read(table, cli, small_blocks):
    assert "limit" in cli.load(rows(2000) + "1,2,3\n" + rows(500)[5:], *SERVED).error
    assert (table.count(), external_tables_left(table)) == (0, [])


@on_loopback
@pytest.mark.parametrize("lost", [5, 200], ids=["only its end", "mid-row"])
def test_a_stream_that_is_cut_short_loads_nothing(table, cli, detour, lost):
    def cut(link, piece):
        link.seen = getattr(link, "seen", b"") + piece
        if b"text" in link.seen.partition(b"\r\n\r\n")[2]:
            if not link.seen.endswith(b"D\0\0\0\0"):
                link.held = getattr(link, "held", b"") + piece
                return None
            link.client.sendall((getattr(link, "held", b"") + piece)[:-lost])
            link.cut()
        return piece

    with ExitStack() as proxies:
        detour(lambda port: proxies.enter_context(proxy(("127.0.0.1", port), downward=cut)))
        result = cli.load(rows(100), *SERVED)
    assert result.error.startswith("A segment lost its connection to 127.0.0.1:")
    assert result.json["failure"]["kind"] == "transient"
    assert (table.count(), external_tables_left(table)) == (0, [])


@on_loopback
@pytest.mark.parametrize("cause", ["Connection refused", "no answer in 2 s"])
def test_segments_that_cannot_connect_are_reported_at_once(table, cli, detour, monkeypatch, cause):
    with socket.socket() as elsewhere:
        elsewhere.bind(("127.0.0.1", 0))
        if "no answer" in cause:
            elsewhere.listen()
            monkeypatch.setattr(external_tables, "PATIENCE_SECONDS", 2)
        detour(lambda port: elsewhere.getsockname()[1])
        result = cli.load(rows(2), *SERVED, "--dry-run")
        assert re.match(rf"The segments cannot read from 127.0.0.1:\d+: .*{cause}.*Open that port", result.error)
        assert "--serve-at off" in result.err
        assert not SECRET.search(result.out + result.err)
        result = cli.load(rows(2), *SERVED, "--serve-fallback")
    assert result.counts == {"inserted": 2}
    assert "The rows went through the coordinator. The segments cannot read" in result.out


def test_a_role_without_the_right_is_told_the_cure_and_its_gpload_file_still_runs(table, cli, served):
    job = f"GPLOAD:\n INPUT:\n - SOURCE: {{FILE: [in.txt], LOCAL_HOSTNAME: [{HOST}]}}\n OUTPUT:\n - TABLE: t\n"
    with table.role() as (role, url):
        table(f"GRANT ALL ON t TO {role}; GRANT CREATE ON SCHEMA {table.schema} TO {role}")
        table(f"ALTER ROLE {role} NOCREATEEXTTABLE (type = 'readable', protocol = 'gpfdist')")
        url = with_serving(url, {"serve_unencrypted": "true"})
        cure = cli.load(rows(2), *SERVED, "--db", url).error.partition("run: ")[2].splitlines()[0]
        write("in.txt", "1\ta\n")
        assert cli("run", write("a.yml", job), "--db", url, "--json").counts == {"inserted": 1}
        assert not served
        table(cure)
        assert cli("run", "a.yml", "--db", url, "--json", "--again").counts == {"inserted": 1}
        assert served == [b"1\ta\n"]


def test_a_port_that_is_taken_is_worth_another_try(table, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli.load(rows(2), "--serve-unencrypted", "--serve-at", f"127.0.0.1:{taken.getsockname()[1]}")
    assert "Address already in use" in result.error
    assert result.json["failure"]["kind"] == "transient"


def test_a_long_load_leaves_room_in_the_lock_table(table, cli, small_blocks, served, monkeypatch):
    monkeypatch.setattr(segment_writer, "_MAX_STATEMENTS", "SELECT 1")
    result = cli.load(rows(1000), *SERVED)
    assert (result.counts, len(served)) == ({"inserted": 1000}, 1)
    assert "Raise max_locks_per_transaction" in result.out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stop_or_a_kill_while_the_segments_read_leaves_nothing(table, number):
    process = start("load", "-", "--db", table.url, "--table", "t", *SERVED, "--json", stdin=-1)
    process.stdin.write("id,s\n" + f"1,{'x' * 100}\n" * 80_000)
    process.stdin.flush()
    reading = f'INSERT INTO "{table.schema}"%loadstone_external%'
    wait_until(lambda: table.value("SELECT pg_relation_size('t')") > 1e6 and table.is_running(reading))
    process.send_signal(number)
    process.wait()
    out, _ = process.communicate()
    assert number == signal.SIGKILL or json.loads(out)["error"] == "Stopped."
    wait_until(lambda: not table.is_running(reading))
    assert (table.count(), external_tables_left(table)) == (0, [])


def test_a_transformation_writes_through_the_segments(table, cli, served):
    steps = [{"name": "in", "type": "file_input", "path": write("in.csv", "id,s\n1,a\n")}]
    steps.append({"name": "out", "type": "table_output", "table": "t"})
    job = {"kind": "transformation", "serve_at": HOST, "serve_unencrypted": True, "steps": steps, "hops": ["in -> out"]}
    assert cli.graph(job).code == 0
    assert (table.rows(), served) == ([(1, "a")], [b"1\ta\n"])


def test_a_connections_test_asks_the_segments(greenplum):
    found = DatabaseAddress.check_login(with_serving(greenplum.url, {"serve_at": HOST}), RunContext())
    assert re.search(r"\d+ segments can read from", found)


def test_rows_are_not_sent_in_the_clear_beside_an_encrypted_link(table, cli, served):
    if not table.connection.pgconn.ssl_in_use:
        pytest.skip("the link to LOADSTONE_TEST_DB is not encrypted")
    result = cli.load(rows(2), "--serve-at", HOST)
    assert result.error.startswith("The link to the database is encrypted, but")
    assert ("--serve-certificates FOLDER" in result.err, served) == (True, [])
    plain = make_conninfo(table.url, sslmode="disable")
    assert cli.load(rows(2), "--serve-at", HOST, "--db", plain).counts == {"inserted": 2}


def test_certificates_that_are_missing_are_named(table, cli):
    assert "The folder needs server.crt" in cli.load(rows(2), "--serve-at", HOST, "--serve-certificates", ".").error


@pytest.mark.skipif(not CERTIFICATES, reason="LOADSTONE_TEST_CERTIFICATES is not set")
def test_gpfdists(table, cli):
    result = cli.load(rows(200_000), "--serve-at", HOST, "--serve-certificates", CERTIFICATES)
    assert result.counts == {"inserted": 200_000}
    assert "at gpfdists://" in result.err
    if HOST == "127.0.0.1":
        other_name = cli.load(rows(1), "--serve-at", "localhost", "--serve-certificates", CERTIFICATES, "--again")
        assert re.match(r"The segments cannot read from localhost:\d+: SSL.*must name the host", other_name.error)
