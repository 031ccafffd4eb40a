"""A key that is in several files of one run."""

import random
import re

import pytest

from loadstone.tables.file_names import in_file_order, other_orders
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
        assert cli.load_from("in/", *MERGE, "--order-by", "at").counts == {"inserted": 1, "updated": 1}
        assert db.rows() == [(1, "new", "W")]

    def test_order_values_that_cannot_be_compared_need_a_type(self, db, cli):
        files(a="id,v,at / 1,new,x", b="id,v,w,at / 1,old,W,5")
        assert "--columns" in cli.load_from("in/", *MERGE, "--order-by", "at").error
        assert cli.load_from("in/", *MERGE, "--order-by", "at", "--columns", "at text").code == 0
        assert db.rows() == [(1, "new", "W")]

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
        assert "--commit run" in cli.load_from("in/", *MERGE, "--order-by", "at", "--commit", "file").error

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


@pytest.mark.usefixtures("table")
class TestListedAndDatedFiles:
    @pytest.mark.parametrize("commit", ["run", "file"])
    def test_the_order_of_the_list_may_be_meant(self, db, cli, commit):
        files(orders="id,v / 1,wrong", corrections="id,v / 1,right")
        options = "in/orders.csv", "in/corrections.csv", *MERGE, "--commit", commit
        assert answers(cli.load_from(*options)) == ["listed", "name"]
        assert cli.load_from(*options, "--file-order", "listed").code == 0
        assert db.rows() == [(1, "right", None)]

    @pytest.mark.parametrize(
        ("older", "newer", "offered"),
        [
            ("s_31-12-2025", "s_01-01-2026", ["date", "name"]),
            ("s_Mar", "s_Apr", ["date", "name"]),
            ("s_02-01-2026", "s_01-02-2026", ["day_first", "name"]),
        ],
    )
    @pytest.mark.parametrize("commit", ["run", "file"])
    def test_or_that_of_the_dates(self, db, cli, commit, older, newer, offered):
        files(**{older: "id,v / 1,old", newer: "id,v / 1,new"})
        options = "in/", *MERGE, "--commit", commit
        assert answers(cli.load_from(*options)) == offered
        assert cli.load_from(*options, "--file-order", offered[0]).code == 0
        assert db.rows() == [(1, "new", None)]

    def test_date_does_not_guess_between_day_and_month(self, cli):
        files(**{"02-01-2026": "id,v / 1,old", "01-02-2026": "id,v / 1,new"})
        assert answers(cli.load_from("in/", *MERGE, "--file-order", "date")) == ["day_first", "month_first"]

    def test_months_with_no_year_may_span_the_new_year(self, cli):
        files(Nov="id,v / 1,old", Jan="id,v / 1,new")
        assert answers(cli.load_from("in/", *MERGE)) == ["listed", "name"]

    def test_a_transformation_asks_too(self, db, cli):
        files(Mar="id,v / 1,old", Apr="id,v / 1,new")
        read, out = step("In", "file_input", path="in/"), step("Out", "table_output", table="t", mode="merge")
        assert "both have id" in cli.graph(transformation(read, out)).error
        assert cli.graph(transformation(read, out | {"file_order": "date"})).code == 0
        assert db.rows() == [(1, "new", None)]


def answers(result):
    return re.findall(r"--file-order (\w+)", result.error)


@pytest.mark.parametrize(
    "names",
    [
        "12-31-2025 01-01-2026",
        "31.12.25 01.01.26",
        "s31122025 s01012026",
        "311225 010126",
        "12_2025 01_2026",
        "30-01 13-02",
        "31-12-2025/s 01-01-2026/s",
        "orders_13-01-2026 fixes_14-01-2026",
        "31-12-2025_09-00 31-12-2025_10-00 01-01-2026_08-00",
        "StockMarch StockApril",
        "2025/dec 2026/jan 2026/feb",
        "31DEC25 01JAN26 02JAN26",
        "Jan_9_2026 Jan_10_2026 Feb_1_2026",
        "märz april",
    ],
)
def test_dates_in_names_are_put_in_order(names):
    paths = [f"/may/1-2-2020/{name}.csv" for name in names.split()]
    assert in_file_order(sorted(paths), "date") == other_orders(paths)["date"] == paths


@pytest.mark.parametrize(
    "names",
    [
        "2025-12-31 2026-01-01",
        "20251231_101112 20260101_010101",
        "2025/12/31/s 2026/01/01/s",
        "2025-12_01 2026-01_01",
        "000009 000010 000131 000212",
        "100139 100199 100210",
        "market summary decimal",
    ],
)
def test_other_names_leave_no_doubt(names):
    assert not other_orders([f"{name}.csv" for name in names.split()])


@pytest.mark.usefixtures("table")
class TestACommitForEachFile:
    @pytest.mark.parametrize("ranking", [{"order_by": "at"}, {"first_wins": True}])
    @pytest.mark.parametrize("bad", [{}, {"a0": "other / 1"}])
    def test_a_row_that_should_lose_does_not_overwrite_the_winner(self, db, cli, ranking, bad):
        files(a="id,v,at / 1,new,2", b="id,v,at / 1,old,1", **bad)
        document = job(ignore="at", **ranking)
        assert re.search("a.csv and .*b.csv both have id(?s:.*)commit", cli.graph(document | {"commit": "file"}).error)
        assert db.rows() == []
        if not bad:
            assert cli.graph(document).code == 0
            assert db.rows() == [(1, "new", None)]

    def test_files_that_come_oldest_first_are_no_question(self, db, cli):
        files(a="id,v,at / 1,old,1", a0="other / 1", b="id,v,at / 1,new,2")
        assert "1 of 3 files failed" in cli.load_from("in/", *MERGE, "--order-by", "at", "--commit", "file").error
        assert db.rows() == [(1, "new", None)]

    def test_first_wins_decides_a_tie_in_a_stored_order_column(self, cli):
        document = job(order_by="w", first_wins=True) | {"commit": "file"}
        files(a="id,v,w / 1,a,1", b="id,v,w / 1,b,1")
        assert "both have id" in cli.graph(document).error
        files(b="id,v,w / 1,b,0")
        assert cli.graph(document).counts == {"inserted": 1, "superseded": 1}


@pytest.mark.parametrize("names", ["abc", "acb", "bac", "bca", "cab", "cba"])
def test_older_rows_fill_other_columns_whatever_the_files_are_called(db, cli, names):
    db("CREATE TABLE t (id int PRIMARY KEY, price int, stock int, size int, ts int)")
    db("INSERT INTO t VALUES (1, 1, 1, 1, 0)")
    contents = [
        "id,price,ts / 1,10,9 / 2,20,1 / 3,30,1 / ,0,0",
        "id,stock,ts / 1,100,3 / 1,99,1 / 2,200,5",
        "id,stock,size,ts / 1,50,5,2 / 2,60,6,7 / 4,70,7,1",
    ]
    files(**dict(zip(names, contents, strict=True)))
    result = cli.load_from("in/", *MERGE, "--order-by", "ts", "--allow-missing", "price,stock,size", *LENIENT)
    assert result.counts == {"inserted": 3, "updated": 4, "superseded": 2, "rejected": 1}
    assert db.rows() == [(1, 10, 100, 5, 9), (2, 20, 60, 6, 7), (3, 30, None, None, 1), (4, None, 70, 7, 1)]
