"""A key that is in several files of one run."""

import random
import re

import pytest

from tests.support.graphs import step, transformation
from tests.support.loadstone import write

MERGE = ("--mode", "merge")
LENIENT = ("--error-limit", "100%")
LACKING = ("--allow-missing", "w")


def files(**contents):
    for name, content in contents.items():
        write(f"in/{name}.csv", content.replace(" / ", "\n") + "\n")


def predicted(db, cli, *options):
    """A dry run and then the real one, which must agree."""
    before, dry = db.rows(), cli.load_from("in/", *options, "--dry-run")
    assert db.rows() == before
    real = cli.load_from("in/", *options)
    assert (dry.counts, dry.lines) == (real.counts, real.lines)
    return real.counts


def job(**target):
    return {"source": {"path": "in/", "allow_missing": "w"}, "target": {"table": "t", "mode": "merge", **target}}


@pytest.fixture
def table(db):
    db("CREATE TABLE t (id numeric(5, 2) PRIMARY KEY, v text CHECK (v <> 'bad'), w text)")


@pytest.mark.usefixtures("table")
class TestFilesWithDifferentColumns:
    def test_the_last_row_wins(self, db, cli):
        files(a="id,v / 1,first / 2,only", b="id,v,w / 1,second,W")
        assert predicted(db, cli, *MERGE) == {"inserted": 2, "superseded": 1}
        assert db.rows() == [(1, "second", "W"), (2, "only", None)]

    def test_or_the_first(self, db, cli):
        files(a="id,v / 1,first", b="id,v,w / 1,second,W")
        for options in (["--dry-run"], []):
            assert cli.graph(job(first_wins=True), *options).counts == {"inserted": 1, "superseded": 1}
        assert db.rows() == [(1, "first", None)]

    @pytest.mark.parametrize(("newer", "older"), [("10", "9.5"), ("2024-01-02", "2024-01-01 23:00"), ("10", "")])
    def test_or_the_newest_by_a_column_that_the_table_lacks(self, db, cli, newer, older):
        files(a=f"id,v,at / 1,new,{newer}", b=f"id,v,w,at / 1,old,W,{older}")
        assert predicted(db, cli, *MERGE, "--order-by", "at") == {"inserted": 1, "superseded": 1}
        assert db.rows() == [(1, "new", None)]

    def test_order_values_that_cannot_be_compared_need_a_type(self, db, cli):
        files(a="id,v,at / 1,new,x", b="id,v,w,at / 1,old,W,5")
        assert "--columns" in cli.load_from("in/", *MERGE, "--order-by", "at").error
        assert predicted(db, cli, *MERGE, "--order-by", "at", "--columns", "at text")["superseded"] == 1
        assert db.rows() == [(1, "new", None)]

    def test_keys_that_round_to_one_are_rejects(self, db, cli):
        files(a="id,v / 1.231,a / 2.001,a", b="id,v,w / 1.232,b,W / 2.0010,b,W")
        assert predicted(db, cli, *MERGE, *LENIENT) == {"inserted": 1, "superseded": 1, "rejected": 2}
        assert db.rows() == [(2, "b", "W")]

    def test_a_rejected_row_never_wins(self, db, cli):
        files(a="id,v / 1,a / 1,b / 1,bad", b="id,v,w / 1,bad,W / 1,bad,W")
        assert predicted(db, cli, *MERGE, *LENIENT) == {"inserted": 1, "superseded": 1, "rejected": 3}
        assert db.rows() == [(1, "b", None)]

    def test_a_value_that_the_later_file_lacks_is_kept(self, db, cli):
        files(a="id,v,w / 1,first,W", b="id,v / 1,second")
        assert "different columns" in cli.load_from("in/", *MERGE, *LACKING, "--dry-run").out
        assert cli.load_from("in/", *MERGE, *LACKING).counts == {"inserted": 1, "updated": 1}
        assert db.rows() == [(1, "second", "W")]

    def test_a_dry_run_over_the_error_limit_still_counts_every_row(self, cli):
        files(a="id,v / 1,a / x,a", b="id,v,w / 1,b,W")
        rows = cli.load_from("in/", *MERGE, "--dry-run").json["rows"]
        assert (rows["inserted"], rows["superseded"], rows["rejected"]) == (1, 1, 1)

    @pytest.mark.parametrize("ranking", [{}, {"first_wins": True}, {"order_by": "at"}])
    def test_they_give_what_one_file_would(self, db, cli, ranking):
        chance = random.Random(1)
        rows = [(chance.randrange(25), chance.choice([f"v{n}", "bad"]), chance.randrange(3)) for n in range(120)]
        for index in range(4):
            lines = (f"{id},{v},{at}{',' * (index % 2)}" for id, v, at in rows[index::4])
            files(**{f"f{index}": " / ".join([f"id,v,at{',x' * (index % 2)}", *lines])})
        good = [row for index in range(4) for row in rows[index::4] if row[1] != "bad"]
        good = sorted(good, key=lambda row: row[2]) if "order_by" in ranking else good[:: -1 if ranking else 1]
        document = job(ignore=["at", "x"], **ranking) | {"error_limit": "100%"}
        document["source"]["allow_missing"] = "x"
        winners = {id: v for id, v, _ in good}
        assert cli.graph(document, "--dry-run").counts["inserted"] == len(winners)
        assert cli.graph(document).counts.keys() == {"inserted", "superseded", "rejected"}
        assert db.rows() == sorted((id, v, None) for id, v in winners.items())


def test_a_parent_is_there_for_its_child_although_a_later_file_changes_it(postgres, cli):
    postgres("CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t, w text)")
    files(a="id,parent / 1, / 2,1", b="id,parent,w / 1,,W")
    assert cli.load_from("in/", *MERGE).counts == {"inserted": 2, "updated": 1}


def test_a_history_gets_a_version_only_from_the_row_that_wins(db, cli):
    db("CREATE TABLE t (id int, v text, w text, valid_from date, valid_to date)")
    db("INSERT INTO t VALUES (1, 'same', NULL, '2020-01-01'), (2, 'old', NULL, '2020-01-01')")
    files(a="id,v / 1,between / 2,between", b="id,v,w / 1,same, / 2,new,W")
    assert predicted(db, cli, "--mode", "history", "--match", "id") == {"updated": 1, "unchanged": 1, "superseded": 2}
    assert db("SELECT id, v FROM t ORDER BY id, valid_from") == [(1, "same"), (2, "old"), (2, "new")]


@pytest.mark.usefixtures("table")
class TestNumberedFiles:
    @pytest.mark.parametrize("commit", ["run", "file"])
    @pytest.mark.parametrize(("answer", "winner"), [("number", "ten"), ("name", "nine")])
    def test_the_load_asks_which_is_later(self, db, cli, commit, answer, winner):
        files(d9="id,v / 1,nine", d10="id,v / 2,ten / 1,ten")
        options = "in/", *MERGE, "--commit", commit
        for dry_run in (["--dry-run"], []):
            error = cli.load_from(*options, *dry_run).error
            assert re.search("d10.csv and .*d9.csv both have id 1.00,(?s:.*)--file-order number", error)
        assert db.rows() == []
        assert cli.load_from(*options, "--file-order", answer).code == 0
        assert db.rows() == [(1, winner, None), (2, "ten", None)]

    def test_whatever_their_columns(self, cli):
        files(d9="id,v,w / 1,nine,W", d10="id,v / 1,ten")
        assert "--file-order" in cli.load_from("in/", *MERGE).error

    @pytest.mark.parametrize("commit", ["run", "file"])
    @pytest.mark.parametrize(
        ("nine", "options"), [("2,nine,a", ()), ("1,ten,b", ()), ("1,nine,a", ("--order-by", "w"))]
    )
    def test_but_not_where_it_makes_no_difference(self, db, cli, commit, nine, options):
        files(d1="id,v,w / 3,one,", d9=f"id,v,w / {nine}", d10="id,v,w / 1,ten,b / 3,ten,")
        assert cli.load_from("in/", *MERGE, "--commit", commit, *options).code == 0
        assert [db.rows()[0], db.rows()[-1]] == [(1, "ten", "b"), (3, "ten", None)]

    def test_order_columns_that_do_not_decide(self, cli):
        files(d9="id,v,at / 1,nine,1", d10="id,v,at / 1,ten,1")
        assert "--file-order" in cli.load_from("in/", *MERGE, "--order-by", "at").error
        files(d10="id,v,at / 1,ten,2")
        assert "--file-order" in cli.load_from("in/", *MERGE, "--order-by", "at", "--commit", "file").error

    def test_a_bad_file_does_not_hide_the_question_or_raise_it(self, db, cli):
        files(d8="other / 1", d9="id,v / 1,nine", d10="id,v / 1,ten / x,ten")
        assert "--file-order" in cli.load_from("in/", *MERGE, "--commit", "file", *LENIENT).error
        files(d8="id,v / x,eight", d10="id,v / 2,ten")
        assert "1 of 3 files failed" in cli.load_from("in/", *MERGE, "--commit", "file").error

    def test_a_transformation_asks_too(self, db, cli):
        files(d9="id,v / 1,nine", d10="id,v / 1,ten")
        read, out = step("In", "file_input", path="in/"), step("Out", "table_output", table="t", mode="merge")
        assert re.search("d10.csv and .*d9.csv both have id", cli.graph(transformation(read, out)).error)
        for changes in [(read, out | {"file_order": "number"}), (read | {"path": ["in/d9.csv", "in/d10.csv"]}, out)]:
            db("TRUNCATE t")
            assert cli.graph(transformation(*changes)).counts == {"inserted": 1, "superseded": 1}
            assert db.rows() == [(1, "ten", None)]
