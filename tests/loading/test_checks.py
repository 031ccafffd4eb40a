"""Checks of a whole load, before its commit."""

import datetime
import gzip
import json

import pytest

from tests.support.loadstone import write


@pytest.fixture(autouse=True)
def table(db):
    db("CREATE TABLE t (id int, amount numeric, day date)")


def run(cli, expect, *options, source="in.csv", **target):
    job = {"source": source, "target": {"table": "t", "expect": expect, **target}, "reload": "always"}
    return cli.run(json.dumps(job), *options)


def found(result):
    return [(each["status"], each["figures"]) for each in result.json["checks"]]


def ids(count):
    return write("in.csv", "id\n" + "".join(f"{id}\n" for id in range(count)))


def test_a_failed_check_rolls_back_and_shows_every_figure(db, cli):
    query = "SELECT sum(amount) < 10, sum(amount) AS total FROM t;"
    for dry in (["--dry-run"], []):
        result = cli.load("id,amount\n1,7\n2,8\n", "--expect-rows", "3..", "--assert", query, *dry)
        assert "2 checks of" in result.error
        assert found(result) == [("failed", "2 read, and at least 3 expected"), ("failed", "it is false, total = 15")]
    assert db.count() == 0
    assert "Check passed: rows: 2 read, and 2 to 5 expected" in cli.load_from("in.csv", "--expect-rows", "2..5").err


def test_a_warning_commits_and_is_in_the_receipt(db, cli):
    write("in.csv", "id,amount\n1,\n2,5\n")
    result = run(cli, [{"column": "amount", "max_nulls": "10%", "warn": True}, {"column": "id", "max_nulls": 0}])
    assert found(result)[0] == ("warned", "1 of 2 rows (50.0%), and at most 10% may be")
    (receipt,) = cli.on_table("receipts").json["receipts"]
    assert ([each["status"] for each in receipt["checks"]], db.count()) == (["warned", "passed"], 2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((), "1:1 1:5 2:2 3:3 4:0"),
        (("--mode", "replace"), "1:5 4:0"),
        (("--mode", "replace", "--replace-by", "id"), "1:5 2:2 3:3 4:0"),
        (("--mode", "replace", "--replace-where", "id <> 3"), "1:5 3:3 4:0"),
        (("--mode", "update", "--match", "id"), "1:5 2:2 3:3"),
        (("--mode", "merge", "--match", "id", "--delete-when", "ext.amount = 5"), "2:2 3:3 4:0"),
        (("--mode", "merge", "--match", "id", "--delete-missing", "--max-missing", "2"), "1:5 4:0"),
    ],
)
def test_an_assertion_sees_the_table_as_it_would_be_in_a_dry_run_too(db, cli, options, expected):
    db("INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    query = f"SELECT true, string_agg(id || ':' || amount, ' ' ORDER BY id, amount) AS held FROM {db.schema}.t"
    for dry in (["--dry-run"], []):
        result = cli.load("id,amount\n1,5\n4,0\n", *options, "--assert", query, *dry)
        assert found(result) == [("passed", f"it is true, held = {expected}")]


def test_a_dry_run_says_what_it_cannot_predict(db, cli):
    db("ALTER TABLE t ADD n serial; CREATE VIEW v AS SELECT * FROM t")
    queries = "--assert", "SELECT count(*) = 1 FROM v", "--assert", "SELECT max(n) = 1 FROM t"
    queries += "--assert", "SELECT count(*) = 1 FROM t JOIN v USING (id)"
    assert [status for status, _ in found(cli.load("id\n1\n", *queries, "--dry-run"))] == ["unpredicted"] * 3
    assert cli.load("id\n1\n", *queries).counts == {"inserted": 1}
    made = cli.load("id\n1\n", "--create", "--dry-run", "--assert", "SELECT count(*) = 1 FROM u", table="u")
    assert found(made) == [("passed", "it is true")]


def test_an_assertion_is_one_boolean_and_cannot_write(db, cli):
    db("CREATE SEQUENCE s")
    assert "must give one row" in cli.load("id\n1\n", "--assert", "SELECT count(*) FROM t").error
    assert "read-only" in cli.load("id\n1\n", "--assert", "SELECT nextval('s') > 0").error
    assert "it gave no row" in cli.load("id\n1\n", "--assert", "SELECT true FROM t WHERE false").error


def test_a_change_is_measured_from_the_median_of_this_jobs_loads(db, cli):
    def outcome(count):
        ids(count)
        return found(run(cli, [{"max_change": "30%"}]))[0]

    assert [outcome(count)[0] for count in (10, 12, 11)] == ["skipped", "passed", "passed"]
    cli.load_from(ids(500), "--again", "--where", "id > 0")
    assert outcome(5) == ("failed", "5 read, -55% from the 11 that is usual for the last 3 loads, and 30% allowed")


def test_a_change_is_not_measured_from_a_load_that_was_undone(cli):
    cli.load_from(ids(10), "--lineage")
    cli.load_from(ids(500), "--again")
    cli.on_table("undo", "--last")
    ids(11)
    assert "from the 10 in the last load" in found(run(cli, [{"max_change": "30%"}]))[0][1]


def test_unique_columns_and_freshness_are_of_the_whole_table(db, cli):
    db("INSERT INTO t VALUES (1, 0, '2020-01-01'), (NULL, 0, 'infinity'), (NULL, 0, NULL)")
    checks = [{"unique": "id"}, {"column": "day", "max_age": "2d"}]
    write("in.csv", "id,day\n1,2020-01-02\n")
    for dry in (["--dry-run"], []):
        unique, fresh = found(run(cli, checks, *dry))
        assert unique == ("failed", "1 value repeated, such as (1) in 2 rows")
        assert (fresh[0], fresh[1][:24]) == ("failed", "the latest is 2020-01-02")
    write("in.csv", f"id,day\n2,{datetime.date.today()}\n")
    assert run(cli, checks).counts == {"inserted": 1}


def test_each_file_is_held_to_its_control_file(db, cli):
    write("in/a.csv.gz", gzip.compress(b"id;amount\n1;1.000,50\n2;2,25\n"))
    write("in/a.ctl", "date=20240331\nrows=2\ntotal=100275\n")
    write("in/b.csv", "id,amount\n3,1\n")
    checks = [
        {"control": "*.ctl", "pattern": r"^rows=(\d+)"},
        {"control": "*.ctl", "column": "amount", "pattern": r"total=(\d+)", "implied_decimals": 2},
    ]
    assert "b.csv has no control file b.ctl beside it" in run(cli, checks, source="in/*.csv*").error
    write("in/b.ctl", "rows=2 total=100")
    assert found(run(cli, checks, source="in/*.csv*", where="id > 1")) == [
        ("passed", "a.csv.gz has 2 rows, and a.ctl says 2"),
        ("failed", "b.csv has 1 row, and b.ctl says 2"),
        ("passed", "a.csv.gz adds up to 1,002.75, and a.ctl says 1,002.75"),
        ("passed", "b.csv adds up to 1, and b.ctl says 1.00"),
    ]
    assert "Give a pattern" in run(cli, [{"control": "*.ctl"}], source="in/b.csv").error
    assert "with a group" in run(cli, [{"control": "*.ctl", "pattern": "rows"}], source="in/b.csv").misuse


@pytest.mark.parametrize(("trailer", "status"), [("TRL|0002", "passed"), ("TRL|0003", "failed")])
def test_a_trailer_states_the_count(db, cli, trailer, status):
    write("in.csv", f"id,amount\n1,1\n2,2\n{trailer}\r\n\r\n")
    assert found(run(cli, [{"control": "trailer"}], source={"path": "in.csv", "footer": 1}))[0][0] == status


def test_a_replay_keeps_the_tables_checks_but_not_the_inputs(db, cli):
    checks = "--expect-rows", "2..", "--assert", "SELECT max(id) < 9 FROM t"
    cli.load("id\n1\nx\n", *checks, "--error-limit", 1)
    assert "it is false" in cli.on_table("rejects", "replay", "--map", "id=9").error
    assert cli.on_table("rejects", "replay", "--map", "id=2").counts == {"inserted": 1}


def test_a_transformation_has_them_too(db, cli):
    ids(3)
    output = {"name": "out", "type": "table_output", "table": "t", "assert": "SELECT count(*)::text = '${N}' FROM t"}
    steps = [{"name": "in", "type": "file_input", "path": "in.csv"}, output]
    job = {"kind": "transformation", "steps": steps, "hops": [{"from": "in", "to": "out"}]}
    assert "it is false" in cli.graph(job, "-p", "N=it's").error
    assert found(cli.graph(job, "-p", "N=3")) == [("passed", "it is true")]


@pytest.mark.parametrize("check", [{}, {"rows": "5..1"}, {"max_nulls": 1}, {"rows": 1, "unique": "id"}])
def test_a_check_that_makes_no_sense_is_refused(cli, check):
    assert run(cli, [check]).misuse


def test_checks_are_suggested_from_the_first_rows(cli):
    rows = "".join(f"{id},{id - 1},{id - 5},{datetime.date.today()},2020-01-01\n" for id in range(1, 12))
    suggested = cli("inspect", write("in.csv", f"Order ID,qty,delta,day,born\n{rows}"), "--json").json
    assert [each["expect"] or each["check"] for each in suggested["suggested_checks"]] == [
        {"max_change": "50%"},
        {"unique": ["order_id"]},
        {"column": "Order ID", "max_nulls": "0"},
        "qty >= 0",
        {"column": "day", "max_age": "7d"},
    ]
