"""Which of a workbook's sheets load: not a cover, and none a second time."""

import json

import pytest

from tests.support.loadstone import write
from tests.support.workbooks import saved, workbook

COVER = [["Sales of the northern region"], ["Exported on 2024-03-25"], ["Author:", "Ann"]]
DATA, CODES = [["id", "n"], [1, 5], [2, 6]], [["code", "meaning"], ["a", "active"]]


def load(cli, *options, name="in.xlsx", **sheets):
    return cli.load(saved(workbook(**sheets)), *options, name=name)


@pytest.mark.parametrize("cover", [COVER, [], [["Sales"]]], ids=["lines", "empty", "a title"])
def test_a_new_table_comes_from_the_only_sheet_that_has_one(db, cli, cover):
    result = load(cli, "--create", front=cover, data=DATA, notes=COVER)
    assert "sheet front passed over, as it does not hold the table" in result.err
    assert db.rows() == [(1, 5), (2, 6)]


def test_the_tables_names_choose_among_several_sheets(db, cli):
    assert "--sheet codes " in load(cli, "--create", front=COVER, codes=CODES, data=DATA).error
    db("CREATE TABLE t (id int, n int)")
    assert "--sheet later " in load(cli, front=COVER, data=DATA, later=DATA).error
    assert load(cli, codes=CODES, front=COVER, data=DATA).counts == {"inserted": 2}


def test_a_first_sheet_of_one_column_is_a_table(db, cli):
    load(cli, "--create", notes=[["name"], ["Ann Lee Smith"], ["Bo van Dam"]], data=DATA)
    assert db.types() == {"name": "text"}


@pytest.mark.parametrize(("first", "second"), [([], ["--sheet", "data"]), (["--sheet", "data"], []), ([], [])])
def test_a_sheet_loads_once_whether_it_is_named_or_found(db, cli, first, second):
    book = saved(workbook(front=COVER, data=DATA))
    cli.load(book, "--create", *first, name="in.xlsx")
    assert "skipped" in cli.load(book, *second, name="in.xlsx").err
    assert "the same content" in cli.load(book, *second, name="copy.xlsx").error
    assert db.count() == 2


def test_a_blank_sheet_on_a_quiet_day_does_not_load_the_next(db, cli):
    archive = [["id", "n"], [9, 9]]
    load(cli, "--create", name="day1.xlsx", today=DATA, archive=archive)
    assert "no table on the sheet today" in load(cli, name="day2.xlsx", today=[["No rows"]], archive=archive).error


def test_only_the_new_sheet_of_a_workbook_loads(db, cli):
    options, first = ("--sheet", "*", "--sheet-column", "month", "--create"), [["id"], [1]]
    load(cli, *options, jan=first, feb=first)
    assert "repeats the rows of" in load(cli, *options, name="v2.xlsx", jan=first, feb=first, mar=first).error
    assert load(cli, *options, jan=first, feb=first, mar=first).counts == {"inserted": 1}
    assert load(cli, *options, jan=first, feb=first, mar=first).counts == {}
    assert "in.xlsx#feb has changed" in load(cli, *options, jan=first, feb=[*first, [2]], mar=first).error
    assert db.rows() == [(1, "feb"), (1, "jan"), (1, "mar")]
    step = {"name": "in", "type": "file_input", "path": "in.xlsx", "sheet": ["mar", "jan"], "sheet_column": "month"}
    job = write("job.yaml", json.dumps({"kind": "transformation", "name": "t", "steps": [step]}))
    assert cli.previewed(job, "in") == ["id month", ("1", "jan"), ("1", "mar")]


def test_a_workbook_that_is_saved_again_with_the_same_rows_is_skipped(db, cli):
    load(cli, "--create", data=DATA)
    assert "skipped" in load(cli, "--reload", "changed", data=DATA, notes=COVER).err
    assert load(cli, "--reload", "changed", data=[["id", "n"], [15, None], [2, 6]]).counts == {"inserted": 2}


def test_a_sheet_that_shows_it_has_no_header_keeps_its_first_row(db, cli):
    assert load(cli, "--create", data=[[n, f"site{n}"] for n in range(1, 7)]).counts == {"inserted": 6}
