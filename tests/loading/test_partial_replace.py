"""Replacing the days that the input has, or the rows that meet a condition."""

import re

import pytest

from tests.support.graphs import step, transformation
from tests.support.loadstone import write

BY_DAY = ("--mode", "replace", "--replace-by", "day")
WHERE = ("--mode", "replace", "--replace-where", "day >= 2")


@pytest.fixture(autouse=True)
def table(db):
    db("CREATE TABLE t (id int PRIMARY KEY, day int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 2), (4, 3), (5, NULL)")


def test_only_the_days_of_the_input_are_replaced_however_often(db, cli):
    result = cli.predicted_load("id,day\n3,2\n1,2\n7,\n8,4\n", *BY_DAY, "--error-limit", 2)
    assert (result.counts, result.lines, result.json["removed"]) == ({"inserted": 2, "rejected": 2}, [3, 4], 2)
    assert "2 stored rows removed" in result.err
    assert cli.load("id,day\n3,2\n8,4\n", *BY_DAY, name="copy.csv").counts == {"inserted": 2}
    assert db.rows() == [(1, 1), (3, 2), (4, 3), (5, None), (8, 4)]


def test_files_share_a_day_whatever_their_columns_and_receipts(db, cli):
    db("ALTER TABLE t ADD note text")
    write("in/a.csv", "id,day\n10,2\n")
    for id in (11, 12):
        write("in/b.csv", f"id,day,note\n{id},2,x\n")
        assert cli.load_from("in/*.csv", *BY_DAY, "--allow-missing", "note", "--combine-files").json["removed"] == 2
        assert db("SELECT id FROM t WHERE day = 2 ORDER BY id") == [(10,), (id,)]


@pytest.mark.parametrize("second", ["id,day\n12,7\n10,2\n", "id,day,note\n12,7,x\n10,2,x\n"])
def test_two_snapshots_stop_the_load(db, cli, second):
    db("ALTER TABLE t ADD note text")
    options = "--mode", "merge", "--delete-missing", "--max-missing", 9, "--allow-missing", "note"
    write("in/a.csv", "id,day\n10,2\n11,2\n"), write("in/a0.csv", "id,day\n"), write("in/b.csv", second)
    error = cli.load_from("in/*.csv", *options).error
    assert re.search("a.csv and .*b.csv both have id 10,", error)
    assert ("--combine-files" in error, db.count()) == (True, 5)
    write("in/b.csv", "id,day\n12,2\n")
    assert cli.load_from("in/*.csv", *options).counts == {"inserted": 3}


@pytest.mark.parametrize("second", ["id,day\n12,7\n13,2\n", "id,day,note\n12,7,x\n13,2,x\n"])
@pytest.mark.parametrize("options", [BY_DAY, WHERE])
def test_two_files_for_one_day_stop_the_load(db, cli, second, options):
    db("ALTER TABLE t ADD note text")
    options += ("--allow-missing", "note")
    write("in/s.csv", "id,day\n10,2\n11,2\n"), write("in/s0.csv", "id,day\n"), write("in/s_v2.csv", second)
    for dry_run in (["--dry-run"], []):
        error = cli.load_from("in/", *options, *dry_run).error
        assert re.search("s.csv and .*s_v2.csv both have rows for day 2,(?s:.*)--combine-files", error)
    assert cli.load_from("in/", *options, "--combine-files").counts == {"inserted": 4}
    write("in/s_v2.csv", "id,day\n12,7\n")
    assert cli.load_from("in/", *options).counts == {"inserted": 3}


@pytest.mark.parametrize(
    ("names", "are_parts"),
    [
        ("part-0 part-1", True),
        ("part-00000-9f-c000 part-00000-9f-c001 part-00001-9f-c000", True),
        ("day=2/id=10/data_0 day=2/id=11/data_0 day=2/id=11/data_1", True),
        ("part-0 part-0_v2 part-1", False),
        ("part-00000-9f-c000 part-00001-a3-c000", False),
        ("old/part-0 new/part-1", False),
        ("run=1/part-0 run=2/part-0", False),
        ("data_1 data_2", False),
    ],
)
def test_the_numbered_parts_of_one_export_may_share_a_day(cli, names, are_parts):
    paths = [write(f"in/{name}.csv", f"id,day\n{id},2\n") for id, name in enumerate(names.split(), 10)]
    assert ("--combine-files" not in cli.load_from(*paths, *BY_DAY).err) == are_parts


def test_a_day_whose_rows_are_all_rejected_is_replaced_by_their_replay(db, cli):
    assert cli.predicted_load("id,day\n9,3\nx,2\n", *BY_DAY, "--error-limit", 1).json["removed"] == 3
    assert cli.on_table("rejects", "replay", "--map", "id=length(id::text) + 20").counts == {"inserted": 1}
    assert db.rows() == [(1, 1), (5, None), (9, 3), (21, 2)]


def test_a_reject_that_comes_last_still_meets_the_error_limit(db, cli):
    assert "1 bad row" in cli.load("id,day\n9,2\n1,2\n", *BY_DAY).error
    assert db.count() == 5


def test_a_row_outside_the_condition_is_a_reject_and_stays_one(db, cli):
    result = cli.predicted_load("id,day\n2,3\n6,1\n7,\n1,2\n", *WHERE, "--error-limit", 3)
    assert (result.lines, result.json["removed"]) == ([3, 4, 5], 3)
    assert result.reasons[0] == "it is not among the rows to replace: day >= 2"
    assert cli.on_table("rejects", "replay", "--error-limit", 3).counts == {"rejected": 3}
    assert db.rows() == [(1, 1), (2, 3), (5, None)]


def test_it_does_not_remove_rows_for_nothing_unasked(db, cli):
    assert "would remove 3 rows" in cli.load("id,day\n", *WHERE).error
    assert cli.load("id,day\n", *BY_DAY).json["removed"] == 0
    assert cli.load("id,day\n", *WHERE, "--allow-empty").json["removed"] == 3


def test_it_keeps_the_receipts_of_other_files(db, cli):
    cli.load("id,day\n9,1\n", name="old.csv")
    cli.load("id,day\n2,2\n", *BY_DAY)
    assert cli.load_from("old.csv").statuses == {"old.csv": "skipped"}


@pytest.mark.parametrize("options", [BY_DAY, WHERE])
def test_it_never_cascades(postgres, cli, options):
    postgres("CREATE TABLE child (t int REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (1), (2)")
    assert "child refer to them" in cli.load("id,day\n2,2\n", *options).error
    postgres("DELETE FROM child WHERE t = 2; ALTER TABLE t ADD parent int REFERENCES t ON DELETE CASCADE")
    postgres("UPDATE t SET parent = 2 WHERE id = 5")
    assert ".t refer to them" in cli.load("id,day\n2,2\n", *options).error
    postgres("UPDATE t SET parent = NULL")
    assert cli.load("id,day\n2,2\n", *options).counts == {"inserted": 1}


def test_settings_that_cannot_work_are_refused(db, cli):
    assert "needs the mode replace" in cli.load("id,day\n2,2\n", "--replace-by", "day").misuse
    assert "does not fill it" in cli.load("id\n2\n", *WHERE).error
    assert "refuses the replace condition" in cli.load("id,day\n2,2\n", *WHERE[:3], "dya = 2").error


@pytest.mark.parametrize("options", [BY_DAY, WHERE, ("--mode", "merge", "--delete-missing", "--max-missing", "100%")])
def test_a_later_file_for_the_same_rows_closes_the_earlier_rejects(cli, options):
    cli.load("id,day\n2,2\n9,2\n", *options, "--check", "id < 9", "--error-limit", 1, "--lineage", name="a.csv")
    if options == BY_DAY:
        cli.load("id,day\n4,3\n", *options, name="other day.csv")
    assert cli.on_table("rejects").json["count"] == 1
    cli.load("id,day\n2,2\n8,2\n7,5\n", *options, name="b.csv")
    assert cli.on_table("rejects").json["count"] == 0
    cli.on_table("undo", "--last")
    assert cli.on_table("rejects").json["count"] == 1


@pytest.mark.parametrize("first", [(), BY_DAY])
@pytest.mark.parametrize("later", ["by", "where", "many"])
def test_a_reject_of_a_day_that_has_since_been_replaced_is_not_replayed(db, cli, monkeypatch, first, later):
    cli.load("id,day\n20,7\nx,7\ny,8\n", *first, "--error-limit", 2, name="a.csv")
    if later == "many":
        monkeypatch.setattr("loadstone.tables.writer.input_keys._MAX_HASHES", 0)
    cli.load("id,day\n21,7\n", *(*WHERE[:3], "day = 7") if later == "where" else BY_DAY, name="b.csv")
    result = cli.on_table("rejects", "replay", "--set", "1=30,7", "--set", "2=31,8")
    assert result.counts == {"inserted": 1, "rejected": 1}
    assert re.fullmatch("receipt 2 .* replaced the rows that it belongs to, so dismiss it", result.reasons[0])
    assert db.rows()[5:] == [(21, 7), (31, 8)]


def test_a_transformation_stops_at_two_versions_of_a_day_too(db, cli):
    write("in/a.csv", "id,day\n10,2\n11,3\n"), write("in/b.csv", "id,day\n12,2\n13,2\n")
    read, out = (
        step("In", "file_input", path="in/"),
        step("Out", "table_output", table="t", mode="replace", replace_by="day"),
    )
    assert re.search("a.csv and .*b.csv both have rows for day 2,", cli.graph(transformation(read, out)).error)
    assert cli.graph(transformation(read, out | {"combine_files": True})).counts == {"inserted": 4}
    write("in/b.csv", "id,day\n12,4\n")
    assert cli.graph(transformation(read, out)).counts == {"inserted": 3}


@pytest.mark.parametrize("bad", ["x,2", "-1,2"])
@pytest.mark.parametrize("options", [BY_DAY, WHERE])
def test_a_rejected_row_counts_as_its_files_version_of_a_day(db, cli, options, bad):
    options += ("--error-limit", 9, "--check", "id > 0")
    write("in/a.csv", f"id,day\n10,3\n{bad}\n"), write("in/b.csv", "id,day\n11,2\n")
    assert re.search("a.csv and .*b.csv both have rows for day 2,", cli.load_from("in/", *options).error)
    write("in/b.csv", "id,day\n11,4\n")
    assert cli.load_from("in/", *options).counts == {"inserted": 2, "rejected": 1}


def test_rows_outside_the_condition_are_no_version_of_anything(cli):
    write("in/a.csv", "id,day\n10,3\nx,1\n12,1\n"), write("in/b.csv", "id,day\n11,2\n13,1\n")
    assert cli.load_from("in/", *WHERE, "--error-limit", 3).counts == {"inserted": 2, "rejected": 3}
