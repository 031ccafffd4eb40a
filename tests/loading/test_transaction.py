import json
import signal
import subprocess
import sys
import time

import psycopg
import pytest

from tests.support.database import wait_until
from tests.support.loadstone import start, write
from tests.support.proxy import proxy


def test_sql_before_and_after_share_the_transaction(db, cli):
    db("CREATE TABLE t (id int); INSERT INTO t VALUES (9); CREATE TABLE history (n bigint)")
    before = ("--before", "DELETE FROM t WHERE id::text LIKE '9%'; INSERT INTO history VALUES (0)")
    assert (
        "The SQL after the load failed: division by zero" in cli.load("id\n1\n", *before, "--after", "SELECT 1/0").error
    )
    assert (db.rows(), db.count("history"), db.count("_loadstone_receipts")) == ([(9,)], 0, 0)
    cli.load("id\n1\n", *before, "--after", "INSERT INTO history SELECT count(*) FROM t")
    assert (db.rows(), db.rows("history")) == ([(1,)], [(0,), (1,)])


def test_sql_before_may_make_the_table_but_may_not_commit(db, cli):
    assert "cannot hold COMMIT" in cli.load("id\n1\n", "--before", "SELECT 1; commit").misuse
    cli.load("id\n1\n", "--before", "DO $$ BEGIN PERFORM 1; END $$; CREATE TABLE t (id int)")
    assert db.rows() == [(1,)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_cancels_the_statement_and_leaves_the_table(db, number):
    db("CREATE TABLE t (id int)")
    sleep = f"SELECT pg_sleep(600) AS {db.schema}"
    process = start("load", write("in.csv", "id\n1\n"), "--db", db.url, "--table", "t", "--after", sleep, "--json")
    wait_until(lambda: db.is_running(sleep))
    process.send_signal(number)
    out, err = process.communicate()
    assert (process.returncode, json.loads(out)["error"]) == (1, "Stopped.")
    assert err.endswith("Error: Stopped.\nNothing was loaded: the table is as it was.\n")
    assert "Traceback" not in err
    wait_until(lambda: not db.is_running(sleep))
    assert db.count() == 0


def test_a_kill_in_the_middle_leaves_the_table(db, cli):
    db("CREATE TABLE t (id int, s text)")
    process = start("load", "-", "--db", db.url, "--table", "t", stdin=-1)
    process.stdin.write("id,s\n" + f"1,{'x' * 100}\n" * 40_000)
    process.stdin.flush()
    wait_until(lambda: db.value("SELECT pg_relation_size('t')"))
    process.kill()
    process.communicate()
    assert cli.load("id,s\n2,b\n").counts == {"inserted": 1}
    assert db.rows() == [(2, "b")]


def test_two_loads_of_one_file_take_turns(db):
    db("CREATE TABLE t (id int)")
    arguments = ("load", write("in.csv", "id\n1\n"), "--db", db.url, "--table", "t", "--after", "SELECT pg_sleep(1)")
    processes = [start(*arguments, "--json") for _ in range(2)]
    assert sorted(json.loads(each.communicate()[0])["files"][0]["status"] for each in processes) == [
        "loaded",
        "skipped",
    ]
    assert db.count() == 1


def test_a_load_does_not_hold_up_one_into_another_table(db, cli):
    db("CREATE TABLE t (id int); CREATE TABLE slow (id int); CREATE TABLE gate (id int)")
    wait = f"LOCK gate /* {db.schema} */"
    with db.connect() as gatekeeper:
        gatekeeper.execute("LOCK gate")
        slow = start("load", write("a.csv", "id\n1\n"), "--db", db.url, "--table", "slow", "--after", wait)
        wait_until(lambda: db.is_running(wait))
        assert cli.load("id\n1\nx\n", "--error-limit", 1, "--lock-timeout", 5).counts["inserted"] == 1
    assert slow.wait() == 0


def test_a_wait_for_a_lock_names_its_holder_and_has_a_limit(db, cli):
    db("CREATE TABLE t (id int)")
    with db.connect() as holder:
        holder.execute("SET application_name = 'nightly'; LOCK t IN EXCLUSIVE MODE")
        result = cli.load("id\n1\n", "--lock-timeout", "3s")
        assert f"Waiting for a lock held by process {holder.info.backend_pid} " in result.err
    assert "nightly). Run again when that has finished.\n  --lock-timeout TIME" in result.error


def url_at(db, port):
    return psycopg.conninfo.make_conninfo(db.url, host="127.0.0.1", port=port, sslmode="disable")


@pytest.mark.parametrize("commit_arrives", [True, False])
def test_the_status_is_true_when_the_link_is_cut_at_the_commit(db, cli, commit_arrives):
    db("CREATE TABLE t (id int)")
    writing = set()

    def rule(link, piece):
        if b"COPY" in link.request:
            writing.add(link)
        return link.cut() if link in writing and b"COMMIT" in link.request else piece

    with proxy(db.address, **{"downward" if commit_arrives else "upward": rule}) as port:
        result = cli.load("id\n1\n", "--db", url_at(db, port))
    assert (result.code, db.count()) == ((0, 1) if commit_arrives else (1, 0))


def test_the_status_waits_for_a_database_that_went_away_at_the_commit(db, cli):
    db("CREATE TABLE t (id int)")
    writing, cuts = set(), []

    def rule(link, piece):
        if b"COPY" in link.request:
            writing.add(link)
        if (link in writing and b"COMMIT" in link.request) or 0 < len(cuts) < 3:
            cuts.append(link)
            return link.cut()
        return piece

    with proxy(db.address, downward=rule) as port:
        result = cli.load("id\n1\n", "--db", url_at(db, port))
    assert (result.counts, db.count(), len(cuts)) == ({"inserted": 1}, 1, 3)


def test_an_interrupt_after_the_commit_does_not_fail_the_load(db):
    db("CREATE TABLE t (id int)")
    interrupted_at_the_report = """
import signal
from loadstone.cli.main import main
from loadstone.loading.table_load import TableLoad
report = TableLoad.report
TableLoad.report = lambda *given: signal.raise_signal(signal.SIGTERM) or report(*given)
main()"""
    arguments = ["load", write("in.csv", "id\n1\n"), "--db", db.url, "--table", "t", "--json"]
    out = subprocess.check_output([sys.executable, "-c", interrupted_at_the_report, *arguments])
    assert (json.loads(out)["rows"]["inserted"], db.count()) == (1, 1)


def test_a_link_that_hangs_up_with_its_buffers_full_fails_the_load(db, cli):
    db("CREATE TABLE t (s text)")
    cuts = []

    def stop_reading_and_hang_up(link, piece):
        if b"xxxx" in piece and not cuts:
            # Held, so that the socket is not closed, which would reset the connection.
            cuts.append(link)
            time.sleep(1)
            link.cut()
        return piece

    with proxy(db.address, upward=stop_reading_and_hang_up) as port:
        result = cli.load("s\n" + "x" * 30_000_000 + "\n", "--db", url_at(db, port), "--serve-at", "off")
    assert "The connection to the database was lost" in result.error
    assert db.count() == 0


def test_a_lost_connection_is_retried_if_the_job_says_so(db, cli):
    db("CREATE TABLE t (id int)")
    cuts = []

    def cut_first_copy(link, piece):
        if b"COPY" not in piece or cuts:
            return piece
        cuts.append(link)
        return link.cut()

    job = write("job.yaml", f"source: {write('in.csv', 'id' + chr(10) + '1')}\ntarget: t\nretries: 1\nretry_wait: 1ms")
    with proxy(db.address, upward=cut_first_copy) as port:
        result = cli("run", job, "--db", url_at(db, port), "--json")
    assert "The connection to the database was lost" in result.err
    assert (result.counts, db.count()) == ({"inserted": 1}, 1)
