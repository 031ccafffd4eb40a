import gzip
import hashlib
import os
from pathlib import Path

import pytest

from tests.support.loadstone import write

FIRST = "id,n\n1,a\n2,b\n"


@pytest.fixture
def loaded(db, cli):
    db("CREATE TABLE t (id int, n text)")
    assert cli.load(FIRST, name="in/day.csv").counts == {"inserted": 2}
    return lambda content, *options: cli.load(content, *options, name="in/day.csv")


def test_the_receipt(db, cli, loaded):
    (receipt,) = cli.on_table("receipts").json["receipts"]
    assert receipt["file"] == str(Path("in/day.csv").resolve())
    assert (receipt["size"], receipt["rows"], receipt["sha256"]) == (13, 2, hashlib.sha256(FIRST.encode()).hexdigest())
    assert "in/day.csv" in cli("receipts", "--db", db.url, "--table", "t").out


def test_the_same_content_is_skipped_and_no_sql_runs(db, loaded):
    result = loaded(FIRST, "--before", "DELETE FROM t", "--after", "DELETE FROM t")
    assert (result.counts, result.statuses, db.count()) == ({}, {"day.csv": "skipped"}, 2)
    assert "skipped, because the same content was loaded on" in result.err
    assert loaded(gzip.compress(FIRST.encode())).statuses == {"day.csv": "skipped"}


def test_one_file_has_one_receipt_however_it_is_reached(db, cli, loaded):
    Path("link").symlink_to("in")
    assert cli.load_from("link/../link/day.csv", "in/*.csv").statuses == {"day.csv": "skipped"}


def test_other_content_loads_even_with_the_same_size_and_date(db, cli, loaded):
    before = Path("in/day.csv").stat()
    write("in/day.csv", "id,n\n3,c\n4,d\n")
    os.utime("in/day.csv", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert cli.load_from("in/day.csv").counts == {"inserted": 2}


def test_a_file_that_arrives_late_with_an_early_date_loads(db, cli, loaded):
    os.utime(write("in/a.csv", "id,n\n3,c\n"), (0, 0))
    assert cli.load_from("in/").statuses == {"a.csv": "loaded", "day.csv": "skipped"}


def test_only_appended_records_load(db, loaded):
    result = loaded(FIRST + "3,c\nbad,d", "--error-limit", 1)
    assert (result.counts, result.lines) == ({"inserted": 1, "rejected": 1}, [5])
    assert loaded(FIRST + "3,c\nbad,d\n5,e\n").counts == {"inserted": 1}
    assert [id for id, _ in db.rows()] == [1, 2, 3, 5]


def test_a_last_line_that_grew_is_not_an_append(db, loaded):
    loaded(FIRST + "3,12")
    assert "would double rows" in loaded(FIRST + "3,1250\n4,d\n").error


@pytest.mark.parametrize("again", ["id,n\n1,a\n2,corrected\n", 'n;id\r\n"b";2\r\n"a";1\r\n'])
def test_a_corrected_or_re_exported_file_asks(db, loaded, again):
    error = loaded(again).error
    assert all(choice in error for choice in ("--reload always", "--reload changed", "--reload never"))
    assert loaded(again, "--reload", "never").counts == {}
    assert db.count() == 2
    assert loaded(again, "--reload", "changed").counts == {"inserted": 2}
    assert loaded(again, "--reload", "changed").counts == {}
    assert loaded(again, "--again").counts == {"inserted": 2}


def test_a_corrected_file_merges_without_asking(loaded):
    assert loaded("id,n\n1,a\n2,corrected\n", "--mode", "merge", "--match", "id").counts == {
        "updated": 1,
        "unchanged": 1,
    }


def test_a_named_file_loads_into_an_emptied_table_and_voids_the_receipts(db, cli, loaded):
    cli.load("id,n\n3,c\n", name="other.csv")
    db("TRUNCATE t")
    assert loaded(FIRST).counts == {"inserted": 2}
    assert cli.load_from("other.csv").counts == {"inserted": 1}
    assert [receipt["void"] for receipt in cli.on_table("receipts").json["receipts"]] == [True, True, False, False]


@pytest.mark.parametrize("commit", ["run", "file"])
def test_a_wildcard_into_an_emptied_table_asks(db, cli, loaded, commit):
    db("TRUNCATE t")
    write("in/a.csv", "id,n\n3,c\n")
    assert "reset, or drained on purpose?" in cli.load_from("in/*.csv", "--commit", commit).error
    assert cli.load_from("in/*.csv", "--reload", "changed").statuses == {"a.csv": "loaded", "day.csv": "skipped"}


@pytest.mark.parametrize(
    "change", [["--where", "id > 1"], ["--map", "n=upper(n)"], ["--mode", "merge", "--match", "id"]]
)
def test_the_same_file_with_another_job_asks_only_if_named(cli, loaded, change):
    assert "with another mode, mapping or filter" in loaded(FIRST, *change).error
    assert cli.load_from("in/*", *change).statuses == {"day.csv": "skipped"}


def test_each_table_has_its_own_receipts(db, cli, loaded):
    db("CREATE TABLE u (id int, n text)")
    assert cli.load_from("in/day.csv", table="u").counts == {"inserted": 2}


def test_a_commit_for_each_file_keeps_the_good_ones(db, cli, loaded):
    write("in/a.csv", "id,n\nbad,a\n")
    write("in/z.csv", "id,n\n9,z\n")
    assert cli.load_from("in").code == 1
    assert db.count() == 2
    result = cli.load_from("in", "--commit", "file")
    assert result.error.startswith("1 of 3 files failed.")
    assert (result.statuses, db.count()) == ({"a.csv": "failed", "day.csv": "skipped", "z.csv": "loaded"}, 3)


def test_a_role_that_may_not_create_the_audit_tables_gets_sql_that_works(db, cli):
    db("CREATE TABLE t (id int)")
    with db.role() as (role, url):
        db(f"GRANT INSERT ON t TO {role}")
        result = cli.load("id\n1\n", "--db", url)
        assert "--no-receipts" in result.error
        db(result.json["failure"]["message"].partition("\n\n")[2])
        assert cli.load("id\n1\n", "--db", url).counts == {"inserted": 1}
        assert cli.load("id\n1\n", "--db", url).counts == {}


def test_without_receipts_no_reject_is_lost(db, cli):
    db("CREATE TABLE t (id int)")
    options = ("--no-receipts", "--error-limit", 1)
    assert "--rejects FILE" in cli.load("id\n1\nx\n", *options).error
    assert cli.load("id\n1\nx\n", *options, "--rejects", "bad.csv").counts == {"inserted": 1, "rejected": 1}
    assert not db.exists("_loadstone_receipts")


def test_a_work_schema(db, cli):
    db(f"CREATE TABLE t (id int); CREATE SCHEMA {db.schema}_work")
    try:
        cli.load("id\n1\n", "--work-schema", f"{db.schema}_work")
        assert (db.count(f"{db.schema}_work._loadstone_receipts"), db.exists("_loadstone_receipts")) == (1, False)
    finally:
        db(f"DROP SCHEMA {db.schema}_work CASCADE")


def test_audit_tables_of_a_later_format_are_left_alone(db, loaded):
    db("COMMENT ON TABLE _loadstone_receipts IS 'Loadstone''s bookkeeping, format 99'")
    assert "from a later Loadstone" in loaded(FIRST).error


def test_a_version_with_only_a_header_does_not_make_old_rows_look_new(loaded):
    assert loaded("id,n\n").counts == {}
    assert "would double rows" in loaded(FIRST + "3,c\n").error


def test_with_a_commit_for_each_file_a_new_table_fits_them_all_and_the_counts_add_up(db, cli):
    names = [write("a.csv", "id\n1\n"), write("b.csv", "id\n1.5\n"), write("c.csv", "id\n2\n3,x\n")]
    rows = cli.load_from(*names, "--create", "--commit", "file").json["rows"]
    assert (db.types(), rows["read"], rows["inserted"], rows["rejected"]) == ({"id": "numeric"}, 2, 2, 0)
