"""An undo leaves the table as it was, or refuses and says what is in the way."""

import re

import pytest

from tests.support.graphs import step, transformation
from tests.support.loadstone import write

MERGE = ("--mode", "merge")


@pytest.fixture(autouse=True)
def _table(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'by hand')")
    cli.load("id,v\n2,b\n3,c\n", "--lineage", name="first.csv")


def undo(cli, *options, table="t"):
    return cli.on_table("undo", *options or ["--last"], table=table)


def undone(cli, *options, table="t"):
    """The rows removed and restored, on which a dry run and the real one agree."""
    results = [undo(cli, *options or ["--last"], *dry, table=table) for dry in (["--dry-run"], [])]
    assert [each.code for each in results] == [0, 0], results[0].err + results[1].err
    dry, real = ((each.json["removed"], each.json["restored"]) for each in results)
    assert dry == real
    return real


def values(db):
    return [row[:2] for row in db.rows()]


def test_a_merges_inserts_go_and_its_updates_and_deletes_come_back(db, cli):
    before = db.rows()
    cli.load("id,v\n1,A\n2,gone\n4,d\n", *MERGE, "--delete-when", "ext.v = 'gone'")
    assert undone(cli) == (1, 2)
    assert db.rows() == before
    assert "has been undone already" in undo(cli, "--receipt", 2).error
    listed = cli.on_table("receipts").json["receipts"]
    assert [(each["mode"], each["undone"]) for each in listed] == [("insert", False), ("merge", True), ("undo", False)]
    assert undone(cli) == (2, 0)
    assert "no load left" in undo(cli).error


def test_every_type_comes_back_exactly_under_other_settings(db, cli):
    db("""CREATE TABLE w (id int, a float8, b interval, c bytea, d int[], e json, f timestamptz, g numeric,
                          h text, i text);
          INSERT INTO w VALUES (1, 0.1::float8 + 0.2, '-1 day +2 hours', '\\x00ff', '[2:3]={1,NULL}',
                                '{"b":1,  "a":"("}', '2024-01-01 10:00:00.123456+05', 1.500, '', E'"x,\\\\ )\\n')""")
    exact = "SELECT ROW(id, a, b, c, d, e, f, g, h, i)::text FROM w"
    db.connection.execute("SET extra_float_digits = 3")
    before = db(exact)
    url = db.url.replace(
        "-c TimeZone=UTC", "-c TimeZone=Asia/Tokyo -c extra_float_digits=-3 -c IntervalStyle=sql_standard"
    )
    assert cli.load("id\n2\n", "--mode", "replace", "--lineage", "--db", url, table="w").json["removed"] == 1
    assert undone(cli, table="w") == (1, 1)
    assert db(exact) == before


def test_one_file_of_a_run_is_undone_with_its_replays_and_its_rejects_close(db, cli):
    write("in/a.csv", "id,v\n4,d\nx,e\ny,f\n")
    write("in/b.csv", "id,v\n7,g\n")
    run = cli.load_from("in/", "--error-limit", 2).json["run"]
    cli.on_table("rejects", "replay", "--set", "1=5,e")
    samples = cli.on_table("undo", "--receipt", 2, "--dry-run").json["samples"]
    assert [each["values"]["v"] for each in samples] == ["e", "d"]
    assert undone(cli, "--receipt", 2) == (2, 0)
    assert cli.on_table("rejects").json["count"] == 0
    assert undone(cli, "--run", run) == (1, 0)


def test_undoing_a_replay_opens_its_rejects_again(cli):
    cli.load("id,v\nx,e\n", "--error-limit", 1)
    cli.on_table("rejects", "replay", "--set", "1=5,e")
    assert undone(cli) == (1, 0)
    assert cli.on_table("rejects").json["count"] == 1


def test_an_undone_file_loads_again_only_when_named_or_corrected(cli):
    write("in/a.csv", "id,v\n4,d\n5,wrong\n")
    cli.load_from("in/")
    undone(cli)
    write("in/copy.csv", "id,v\n4,d\n5,wrong\n")
    assert cli.load_from("in/").statuses == {"a.csv": "skipped", "copy.csv": "skipped"}
    assert cli.load_from("in/a.csv").counts == {"inserted": 2}
    undone(cli)
    write("in/a.csv", "id,v\n4,d\n5,right\n")
    assert cli.load_from("in/").statuses == {"a.csv": "loaded", "copy.csv": "skipped"}


def test_undoing_a_replace_makes_the_earlier_receipts_hold_again(cli):
    write("in/all.csv", "id,v\n9,z\n")
    cli.load_from("in/", "--mode", "replace")
    assert undone(cli) == (1, 3)
    assert cli.load_from("first.csv").statuses == {"first.csv": "skipped"}
    assert cli.load_from("in/", "--mode", "replace").statuses == {"all.csv": "skipped"}


@pytest.mark.parametrize("change", ["UPDATE t SET v = 'edited' WHERE id = 2", "DELETE FROM t WHERE id = 2"])
def test_a_persons_change_stands_in_the_way_unless_forced(db, cli, change):
    db(change)
    before = db.rows()
    refusal = undo(cli).error
    assert "An undo would lose those changes" in refusal
    assert "--force" in refusal
    assert db.rows() == before
    assert undo(cli, "--last", "--force").code == 0
    assert values(db) == [(1, "by hand")]


def test_a_persons_change_is_still_seen_after_a_later_load_is_undone(db, cli):
    db("UPDATE t SET v = 'edited' WHERE id = 2")
    cli.load("id,v\n2,B\n3,C\n", *MERGE)
    undone(cli)
    assert values(db)[1] == (2, "edited")
    assert "An undo would lose those changes" in undo(cli).error


def test_maintenance_is_no_change(db, cli):
    db("VACUUM FULL t")
    db("VACUUM FREEZE t")
    db("ALTER TABLE t ADD COLUMN extra int; UPDATE t SET v = 'other' WHERE id = 1; ALTER TABLE t RENAME TO u")
    assert undone(cli, table="u") == (2, 0)


def test_a_later_load_is_named_and_force_leaves_its_rows(db, cli):
    cli.load("id,v\n1,A\n4,d\n", *MERGE)
    cli.load("id,v\n1,later\n", *MERGE, name="later.csv")
    assert "later.csv) has changed 1 row. Undo the later loads first." in undo(cli, "--receipt", 2).error
    assert undone(cli, "--receipt", 2, "--force") == (1, 0)
    assert values(db) == [(1, "later"), (2, "b"), (3, "c")]


def test_a_key_that_was_added_again_stands_in_the_way(db, cli):
    cli.load("id,v\n2,x\n", *MERGE, "--delete-when", "true")
    db("INSERT INTO t VALUES (2, 'again')")
    assert "other rows have the keys of 1 row" in undo(cli).error


@pytest.mark.parametrize("key", ["v", "lower(v)"])
@pytest.mark.parametrize("options", [(), ("--delete-when", "true")])
def test_a_second_unique_value_that_is_taken_is_named(postgres, cli, key, options):
    postgres(f"CREATE UNIQUE INDEX ON t ({key})")
    cli.load("id,v\n2,x\n", *MERGE, *options)
    postgres("INSERT INTO t VALUES (9, 'b')")
    if (key, bool(options)) == ("v", True):
        assert undone(cli, "--last", "--force") == (0, 0)
        return
    error = undo(cli, "--last", "--force").error
    assert re.search(r"(old v b back|=\(b\)).* Change or delete that row", error)
    postgres("DELETE FROM t WHERE id = 9")
    assert (undone(cli), values(postgres)[1]) == ((0, 1), (2, "b"))


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL", "NO ACTION"])
def test_it_never_cascades_but_changes_a_referenced_row_back_in_place(postgres, cli, action):
    cli.load("id,v\n2,B\n4,d\n", *MERGE)
    postgres(f"CREATE TABLE child (id int REFERENCES t ON DELETE {action}); INSERT INTO child VALUES (2), (4)")
    assert "child refer to rows" in undo(cli, "--last", "--force").error
    postgres("DELETE FROM child WHERE id = 4")
    assert undone(cli) == (1, 1)
    assert postgres.rows("child") == [(2,)]


def test_a_tree_and_a_unique_value_that_moved_go_back(postgres, cli):
    postgres("""CREATE TABLE n (id int PRIMARY KEY, code text UNIQUE, parent int REFERENCES n ON DELETE CASCADE,
                                serial int GENERATED ALWAYS AS IDENTITY, twice int GENERATED ALWAYS AS (id * 2) STORED);
                INSERT INTO n (id, code, parent) VALUES (1, 'a', NULL), (2, 'b', 1), (3, 'c', 1)""")
    before = postgres.rows("n")
    cli.load("id,code,parent\n4,x,\n3,d,4\n2,c,4\n", *MERGE, "--delete-missing", "--lineage", table="n")
    assert undone(cli, table="n") == (1, 3)
    assert [row[:5] for row in postgres.rows("n")] == before


def test_without_lineage_it_says_how_to_turn_it_on(db, cli):
    db("CREATE TABLE u (id int)")
    cli.load("id\n1\n", table="u")
    assert "--lineage" in undo(cli, table="u").error
    cli.load("id\n2\n", "--lineage", name="next.csv", table="u")
    assert "that load had no lineage" in undo(cli, "--receipt", 1, table="u").error
    assert undo(cli, "--last", "--receipt", 1).code == 2


def test_before_images_expire_and_the_next_load_prunes_them(db, cli):
    cli.load("id,v\n2,B\n", *MERGE, "--keep-undo", "1ms")
    assert "could be put back only until" in undo(cli).error
    cli.load("id,v\n3,C\n", *MERGE, name="next.csv")
    assert db("SELECT receipt FROM _loadstone_undo") == [(3,)]


def test_a_snapshots_files_are_undone_together(cli):
    write("in/a.csv", "id,v\n4,d\n")
    write("in/b.csv", "id,v\n5,e\n")
    run = cli.load_from("in/", "--mode", "replace").json["run"]
    assert f"--run {run}" in undo(cli, "--receipt", 3).error


def test_a_jobs_own_sql_is_part_of_its_load(db, cli):
    cli.load("id,v\n4,d\n5,e\n", "--after", "UPDATE t SET v = 'E' WHERE id = 5; DELETE FROM t WHERE id = 4")
    assert undone(cli) == (1, 0)


def test_a_transformation_with_two_outputs_is_undone_whole(db, cli):
    before = db.rows()
    source = step("In", "file_input", path=write("in.csv", "id,v\n2,B\n4,d\n"))
    outputs = [step(name, "table_output", table="t", mode="merge", mapping={"v": f"v || '{name}'"}) for name in "AB"]
    assert cli.graph(transformation(source, *outputs)).counts == {"inserted": 1, "updated": 3}
    assert undone(cli) == (1, 3)
    assert db.rows() == before


def test_a_resent_file_takes_the_place_of_its_last_versions_rows(db, cli):
    cli.load("id,v\n10,monday\n")
    assert "the earlier rows stay" in cli.load("id,v\n4,d\n5,wrong\n").json["files"][0]["reason"]
    cli.load("id,v\n4,d\n5,wrong\n6,added\nx,bad\n", "--error-limit", 1)
    before = db.rows()
    assert "--reload replace" in cli.load("id,v\n4,d\n5,right\n").error
    result = cli.predicted_load("id,v\n4,d\n5,right\n", "--reload", "replace")
    assert (result.counts, result.json["removed"]) == ({"inserted": 2}, 3)
    assert values(db)[3:] == [(4, "d"), (5, "right"), (10, "monday")]
    assert cli.on_table("rejects").json["count"] == 0
    assert cli.load_from("in.csv", "--reload", "replace").statuses == {"in.csv": "skipped"}
    assert undone(cli) == (2, 3)
    assert db.rows() == before
    assert cli.on_table("rejects").json["count"] == 1


def test_replacing_is_not_offered_for_rows_without_lineage(db, cli):
    db("CREATE TABLE plain (id int, v text)")
    cli.load("id,v\n1,a\n2,wrong\n", table="plain")
    error = cli.load("id,v\n1,a\n2,right\n", table="plain").error
    assert "they have no lineage" in error
    assert "--reload replace" not in error


def test_a_resent_merge_file_gives_back_what_its_first_version_overwrote(db, cli):
    cli.load("id,v\n2,wrong\n8,wrong\n", *MERGE)
    assert cli.load("id,v\n3,right\n", *MERGE, "--reload", "replace").counts == {"updated": 1}
    assert values(db) == [(1, "by hand"), (2, "b"), (3, "right")]


def test_a_resent_file_is_refused_if_its_rows_cannot_be_told_or_a_later_load_has_them(db, cli):
    cli.load("id,v\n2,B\n", *MERGE)
    assert "has changed some of them" in cli.load("id,v\n2,x\n", "--reload", "replace", name="first.csv").error
    db("CREATE TABLE u (id int)")
    cli.load("id\n1\n", table="u")
    assert "no lineage columns" in cli.load("id\n2\n", "--reload", "replace", table="u").error


def test_a_transformations_resent_file_takes_the_place_of_its_rows(db, cli):
    job = transformation(step("In", "file_input", path="in.csv"), step("Out", "table_output", table="t"))
    for text in ("id,v\n4,d\n5,wrong\n", "id,v\n4,d\n6,right\n"):
        write("in.csv", text)
        assert cli.graph(job, "--reload", "replace").counts == {"inserted": 2}
    assert values(db)[3:] == [(4, "d"), (6, "right")]


def test_a_merge_file_can_be_resent_again_and_again(db, cli):
    cli.load("id,v\n2,wrong\n8,wrong\n", *MERGE)
    cli.load("id,v\n3,also wrong\n9,also wrong\n", *MERGE, "--reload", "replace")
    assert "--reload replace" in undo(cli).error
    assert cli.load("id,v\n1,right\n", *MERGE, "--reload", "replace").counts == {"updated": 1}
    assert values(db) == [(1, "right"), (2, "b"), (3, "c")]


def test_rows_that_a_later_merge_also_brought_do_not_go_unasked(db, cli):
    cli.load("id,v\n2,b\n4,d\n", *MERGE)
    assert "receipt 2 found some rows unchanged" in undo(cli, "--receipt", 1).error
    assert db.count() == 4
    assert undone(cli, "--receipt", 1, "--force") == (2, 0)
    cli.load_from("in.csv", *MERGE, "--again")
    assert values(db) == [(1, "by hand"), (2, "b"), (4, "d")]


def test_a_grown_file_whose_first_lines_were_undone_is_not_taken_for_loaded(db, cli):
    cli.load("id,v\n4,d\n", name="in/log.csv")
    cli.load("id,v\n4,d\n5,e\n", name="in/log.csv")
    assert undone(cli, "--receipt", 2) == (1, 0)
    assert "some of its lines were undone (receipt 2)" in cli.load_from("in/").json["files"][0]["reason"]
    assert "--reload replace" in cli.load_from("in/log.csv").error
    assert cli.load_from("in/log.csv", "--reload", "replace").counts == {"inserted": 2}
    assert cli.load_from("in/log.csv").counts == {}
    assert values(db)[3:] == [(4, "d"), (5, "e")]
