import datetime
from decimal import Decimal
from pathlib import Path

import pytest

from tests.support.loadstone import write

LENIENT = ("--error-limit", "100%")


@pytest.fixture
def rejected(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, name text, amt numeric)")
    content = 'id;name;amt\n1;ada;7,25\n2;bo;n/a\n3;"c\ny";?\n4;di\n5;"ed;1\n'
    result = cli.load(content, "--mode", "merge", "--map", "name=upper(name)", *LENIENT)
    assert result.lines == [3, 4, 6, 7]


def correct(*changes):
    text = Path("fixed.csv").read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    write("fixed.csv", text)


def still_open(cli):
    causes = cli.on_table("rejects", "list", "--all").json["causes"]
    return sorted((reject["number"], reject["line"]) for cause in causes for reject in cause["rejects"])


def test_they_are_listed_by_cause(db, cli, rejected):
    causes = cli.on_table("rejects").json["causes"]
    assert [(cause["count"], cause["column"], cause["reason"]) for cause in causes] == [
        (2, "amt", "invalid input syntax for type numeric"),
        (1, None, "expected 3 fields, found 2"),
        (1, None, "a quote opens here and is never closed"),
    ]
    assert "2;bo;n/a" in cli("rejects", "--db", db.url, "--table", "t").out


def test_an_export_is_mended_bit_by_bit_and_each_row_loads_once(db, cli, rejected):
    assert cli.on_table("rejects", "export", "fixed.csv").json["count"] == 4
    correct(("n/a", "1.250"), ("4;di", "4;di;"))
    assert cli.on_table("rejects", "replay", "fixed.csv").counts == {"inserted": 2, "rejected": 2}
    assert still_open(cli) == [(2, 4), (4, 7)]
    db("DELETE FROM t WHERE id = 4")
    correct(("?", "3"), ('"ed', "ed"))
    assert cli.on_table("rejects", "replay", "fixed.csv").counts == {"inserted": 2}
    assert cli.on_table("rejects", "replay", "fixed.csv").counts == {}
    assert db.rows() == [(1, "ADA", Decimal("7.25")), (2, "BO", 1250), (3, "C\nY", 3), (5, "ED", 1)]
    assert [each["replay_of"] for each in cli.on_table("receipts").json["receipts"]] == [None, 1, 1]


def test_an_export_loads_as_it_is_even_after_a_spreadsheet_saved_it(db, cli):
    db("CREATE TABLE t (id int, name text)")
    cli.load("x,=1+1\n1,fine\n", "--no-header", *LENIENT)
    cli.on_table("rejects", "export", "fixed.csv")
    assert Path("fixed.csv").read_text().splitlines()[1] == "1,x,'=1+1"
    correct(("1,x", "1,-2"), (",", ";"), ("\n", "\r\n"), ("_loadstone", "\ufeff_loadstone"))
    assert [cli.load_from("fixed.csv").counts for _ in range(2)] == [{"inserted": 1}, {}]
    assert (db.rows(), still_open(cli)) == ([(-2, "=1+1"), (1, "fine")], [])


def test_an_export_is_not_taken_for_another_tables_or_for_new_data(db, cli, rejected):
    db("CREATE TABLE u (LIKE t)")
    cli.on_table("rejects", "export", "fixed.csv")
    assert "rejects of another table" in cli.load_from("fixed.csv", table="u").error
    assert "Load it on its own" in cli.load_from("*.csv", table="u").error
    assert "File exists" in cli.on_table("rejects", "export", "fixed.csv").error


def test_one_reject_with_new_text(db, cli, rejected):
    assert cli.on_table("rejects", "replay", "--set", "1=1;new;2", "--dry-run").counts == {"updated": 1}
    assert cli.on_table("rejects", "replay", "--set", "1=1;a;2\n9;b;3").reasons == [
        "the text is not exactly one record"
    ]
    assert cli.on_table("rejects", "replay", "--set", "1=1;new;2").counts == {"updated": 1}
    assert (db.rows(), len(still_open(cli))) == ([(1, "NEW", 2)], 3)
    assert "has no reject 9" in cli.on_table("rejects", "replay", "--set", "9=x").error


def test_a_corrected_job(db, cli, rejected):
    job = write("job.yaml", "source: in.csv\ntarget: {table: t, mapping: {amt: \"nullif(amt, 'n/a')\"}}")
    assert cli.on_table("rejects", "replay", "--job", job).counts == {"inserted": 1, "rejected": 3}
    assert cli.on_table("rejects", "replay", "--map", "amt=0").counts == {"inserted": 1, "rejected": 2}
    assert db.rows()[1:] == [(2, "bo", None), (3, "c\ny", 0)]


def test_a_corrected_encoding_or_date_format(db, cli):
    db("CREATE TABLE t (name text, day date)")
    cli.load(b"name,day\nRen\xe9,2024-01-31\nBo,03/04/24\n", *LENIENT)
    assert cli.on_table("rejects", "replay", "--encoding", "cp1252", "--date-format", "DD/MM/YY").counts == {
        "inserted": 2
    }
    assert db.rows() == [("Bo", datetime.date(2024, 4, 3)), ("René", datetime.date(2024, 1, 31))]


def test_a_replay_after_replace_adds_to_the_table_and_runs_no_sql(db, cli):
    db("CREATE TABLE t (id int CONSTRAINT small CHECK (id < 5))")
    cli.load("id\n1\n7\n", "--mode", "replace", "--before", "DELETE FROM t", *LENIENT)
    db("ALTER TABLE t DROP CONSTRAINT small")
    assert cli.on_table("rejects", "replay").counts == {"inserted": 1}
    assert db.rows() == [(1,), (7,)]


def test_a_replay_over_its_limit_changes_nothing(db, cli, rejected):
    assert cli.on_table("rejects", "replay", "--map", "amt=0", "--error-limit", 0).code == 1
    assert (db.count(), len(still_open(cli))) == (1, 4)


def test_loading_the_mended_source_closes_its_rejects(cli, rejected):
    cli.load("id;name;amt\n1;ada;7,25\n2;bo;1\n", "--mode", "merge")
    assert still_open(cli) == []


def test_rejects_can_be_dismissed_and_are_still_kept(db, cli, rejected):
    assert cli.on_table("rejects", "dismiss", 1, 3).json["count"] == 2
    assert still_open(cli) == [(2, 4), (4, 7)]
    assert cli.on_table("rejects", "dismiss", "--all").json["count"] == 2
    assert (cli.on_table("rejects", "replay").counts, db.count("_loadstone_rejects")) == ({}, 4)


def test_a_mended_source_closes_its_rejects_even_if_no_row_of_it_was_good(db, cli):
    db("CREATE TABLE t (id int)")
    cli.load("id\nx\ny\n", *LENIENT)
    cli.load("id\n1\n2\n")
    assert still_open(cli) == []


@pytest.mark.parametrize("later", [("id,n\n1,3\n",), ("id,n\n1,1\n",), ("id,n\n1,0\n", "--delete-when", "ext.n = 0")])
def test_a_replay_asks_before_it_overrules_a_later_load(db, cli, later):
    db("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1)")
    cli.load("id,n\n1,x\n", "--mode", "merge", "--error-limit", 1, name="monday.csv")
    cli.load(*later, "--mode", "merge", name="tuesday.csv")
    before, replay = db.rows(), ("rejects", "replay", "--set", "1=1,2")
    error = cli.on_table(*replay).error
    assert ("tuesday.csv was loaded after them" in error, "--overwrite" in error, db.rows()) == (True, True, before)
    assert (cli.on_table(*replay, "--overwrite").code, db.rows()) == (0, [(1, 2)])


def test_a_replay_into_a_history_that_has_gone_on_says_what_to_do(db, cli):
    db("CREATE TABLE t (id int, n int, valid_from date, valid_to date)")
    history = ("--mode", "history", "--match", "id", "--error-limit", 1, "--as-of")
    cli.load("id,n\n1,x\n", *history, "2024-01-01", name="monday.csv")
    cli.load("id,n\n1,3\n", *history, "2024-01-02", name="tuesday.csv")
    error = cli.on_table("rejects", "replay", "--set", "1=1,2").error
    assert ("has since gone on to 2024-01-02" in error, "Dismiss them" in error, "--as-of" in error) == (
        True,
        True,
        False,
    )
