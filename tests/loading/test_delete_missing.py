"""Making a table match a full snapshot."""

import pytest

from tests.support.loadstone import write

SYNC = ("--mode", "merge", "--delete-missing")


@pytest.fixture(autouse=True)
def table(db):
    db("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n < 9)); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4)")


def test_the_table_comes_to_match_the_snapshot(db, cli):
    content = "id,n\n1,1\n2,7\n5,5\n"
    dry = cli.load(content, *SYNC, "--dry-run").json
    assert {each["values"]["id"] for each in dry["samples"] if each["action"] == "removed"} == {"3", "4"}
    result = cli.predicted_load(content, *SYNC)
    assert result.counts == {"unchanged": 1, "updated": 1, "inserted": 1}
    assert (dry["removed"], result.json["removed"], db.rows()) == (2, 2, [(1, 1), (2, 7), (5, 5)])


@pytest.mark.parametrize("options", [(), ("--map", "id=id + 0", "--map", "n=n + 0")])
def test_a_rejected_key_is_not_missing_and_its_replay_removes_nothing(db, cli, options):
    result = cli.predicted_load("id,n\n1,x\n2,9\n3,-1\n", *SYNC, "--check", "n > 0", "--error-limit", 3, *options)
    assert (result.counts, result.json["removed"]) == ({"rejected": 3}, 1)
    assert cli.on_table("rejects", "replay", "--map", "n=1").counts == {"unchanged": 1, "updated": 2}
    assert db.rows() == [(1, 1), (2, 1), (3, 1)]


@pytest.mark.parametrize("line", ["x,4", ",4", ",x", "4,4,4"])
def test_a_reject_whose_key_cannot_be_read_stops_it(db, cli, line):
    error = cli.load(f"id,n\n1,1\n2,2\n3,3\n{line}\n", *SYNC, "--error-limit", 1).error
    assert ("line 5 is a bad row whose key (id) cannot be read" in error, db.count()) == (True, 4)


def test_it_removes_no_more_than_half_unless_allowed(db, cli):
    assert "lacks 3 of the 4 rows" in cli.load("id,n\n1,1\n", *SYNC).error
    assert "--max-missing" in cli.load("id,n\n1,1\n2,2\n", *SYNC, "--max-missing", 1, "--dry-run").error
    assert cli.load("id,n\n1,1\n", *SYNC, "--max-missing", "75%").json["removed"] == 3


def test_all_files_are_one_snapshot_even_if_some_are_unchanged(db, cli):
    write("in/a.csv", "id\n1\n2\n")
    for id in (3, 5):
        write("in/b.csv", f"id,n\n{id},0\n")
        assert cli.load_from("in/*.csv", *SYNC, "--allow-missing", "n").json["removed"] == 1
        assert db.rows() == [(1, 1), (2, 2), (id, 0)]
    assert "would undo the earlier files" in cli.load_from("in/*.csv", *SYNC, "--commit", "file").misuse


def test_a_missing_row_gives_up_its_unique_value_but_is_never_cascaded(postgres, cli):
    postgres("ALTER TABLE t ADD UNIQUE (n); CREATE TABLE child (t int REFERENCES t ON DELETE CASCADE)")
    postgres("INSERT INTO child VALUES (4)")
    content = "id,n\n1,1\n2,2\n3,3\n5,4\n"
    assert "child refer to them" in cli.load(content, *SYNC).error
    postgres("DELETE FROM child")
    assert cli.predicted_load(content, *SYNC).counts == {"unchanged": 3, "inserted": 1}


def test_in_a_tree_children_move_before_their_parent_goes(postgres, cli):
    postgres("ALTER TABLE t ADD parent int REFERENCES t ON DELETE CASCADE; UPDATE t SET parent = 4 WHERE id = 3")
    assert ".t refer to them" in cli.load("id,parent\n1,\n2,\n3,4\n", *SYNC).error
    assert cli.predicted_load("id,parent\n1,\n2,\n3,1\n", *SYNC).json["removed"] == 1
    assert postgres("SELECT id, parent FROM t ORDER BY id") == [(1, None), (2, None), (3, 1)]


def test_a_transformation_does_it_too_unless_an_earlier_step_has_rejects(db, cli):
    steps = [
        {"name": "in", "type": "file_input", "path": "in.csv"},
        {"name": "out", "type": "table_output", "table": "t", "mode": "merge", "delete_missing": True},
    ]
    job = {"kind": "transformation", "error_limit": 1, "steps": steps, "hops": [{"from": "in", "to": "out"}]}
    write("in.csv", "id,n\n1,1\n2,2\n3,3,3\n")
    assert "may not be a whole snapshot" in cli.graph(job).error
    write("in.csv", "id,n\n1,1\n2,2\n3,3\n")
    for removed in (1, 0):
        assert (cli.graph(job).json["removed"], db.count()) == (removed, 3)
