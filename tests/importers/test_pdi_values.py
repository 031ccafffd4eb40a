"""Values that PDI changes on their way, by rules that are in its source."""

from pathlib import Path

import pytest

from tests.support.loadstone import write
from tests.support.pdi import fields, grid, hpl, ktr

PRICES = grid("id:Integer x:Number", [1, 2.675], [2, 2.665], [3, -0.125], [4, 1.0051], [5, ""], [6, 1e300])
TWO_PLACES = {"name": "P", "type": "SelectValues", "fields": {"meta": {"name": "x", "precision": 2}}}
ROUNDED = [2.68, 2.66, -0.12, 1.01, None, 1e300]


def keyed(condition="=", columns=("id", "x")):
    key = {"name": "id", "field": "id", "condition": condition}
    return {"table": "t", "key": key, "value": [{"name": name, "rename": name} for name in columns]}


@pytest.mark.parametrize(
    "output",
    [
        {"type": "TableOutput", "table": "t"},
        {"type": "InsertUpdate", "lookup": keyed()},
        {"type": "InsertUpdate", "lookup": keyed("= ~NULL")},
        {
            "type": "CombinationLookup",
            "table": "t",
            "fields": {"key": [{"name": name, "lookup": name} for name in ("id", "x")], "return": {"name": "k"}},
        },
    ],
)
def test_a_number_is_rounded_to_its_precision_only_in_the_table(cli, db, output):
    db("CREATE TABLE t (k serial, id int, x float8)")
    after = {"name": "F", "type": "TextFileOutput", "separator": ";", "format": "unix", "file": {"name": "out"}}
    assert cli.run_file(ktr(PRICES, TWO_PLACES, {"name": "S", "connection": "db"} | output, after)).code == 0
    assert [x for (x,) in db("SELECT x FROM t ORDER BY id")] == ROUNDED
    assert ";2.675" in Path("out").read_text()


def test_a_precision_that_is_cleared_or_is_a_texts_rounds_nothing(cli, db):
    db("CREATE TABLE t (a float8, b float8)")
    rows = grid("a b:Number", [1.5, 1.5])
    for field in rows["fields"]["field"]:
        field["precision"] = 0
    changes = [{"name": "a", "type": "Number", "precision": -2}, {"name": "b", "precision": -1}]
    select = {"name": "P", "type": "SelectValues", "fields": {"meta": changes}}
    cli.run_file(ktr(rows, select, {"name": "S", "type": "TableOutput", "connection": "db", "table": "t"}))
    assert db("SELECT * FROM t") == [(1.5, 1.5)]


def test_a_key_that_is_not_written_is_left_to_its_default(cli, db):
    db("CREATE TABLE t (id int DEFAULT 99, x float8)")
    output = {"name": "S", "type": "InsertUpdate", "connection": "db", "lookup": keyed(columns=["x"])}
    cli.run_file(ktr(grid("id:Integer x:Number", [1, 2.5]), output))
    assert db("SELECT * FROM t") == [(99, 2.5)]


@pytest.mark.parametrize(("use_batch", "stored"), [(False, [(1,), (2,)]), (True, [])])
def test_table_output_ignores_errors_unless_it_writes_batches(cli, db, use_batch, stored):
    db("CREATE TABLE t (id int PRIMARY KEY)")
    output = {"name": "S", "type": "TableOutput", "connection": "db", "table": "t", "commit": 1000}
    after = {"name": "F", "type": "TextFileOutput", "separator": ";", "format": "unix", "file": {"name": "out"}}
    done = cli.run_file(
        ktr(grid("id:Integer", [1], [1], [2]), output | {"ignore_errors": True, "use_batch": use_batch}, after)
    )
    assert db("SELECT * FROM t ORDER BY 1") == stored
    if stored:
        assert (Path("out").read_text(), done.counts["rejected"]) == ("1\n1\n2\n", 1)


@pytest.mark.parametrize(("file", "kept"), [(ktr, [("1",), (None,)]), (hpl, [("1",)])])
def test_null_is_less_than_a_value_in_pdi_and_not_in_hop(cli, file, kept):
    test = {"leftvalue": "n", "function": "<", "value": {"type": "Integer", "text": 2}}
    step = {"name": "S", "type": "FilterRows", "compare": {"condition": test}}
    assert cli.previewed(file(grid("n:Integer", [1], [""], [3]), step), "S")[1:] == kept


@pytest.mark.parametrize("type", ["GroupBy", "MemoryGroupBy"])
def test_aggregates_of_text(cli, type):
    sort = {
        "name": "O",
        "type": "SortRows",
        "fields": fields({"name": "s", "ascending": True, "case_sensitive": False}),
    }
    wanted = [("s", "MIN"), ("s", "MAX"), ("n", "SUM"), ("n", "AVERAGE")]
    group = {
        "name": "S",
        "type": type,
        "fields": fields(*({"aggregate": b, "subject": a, "type": b} for a, b in wanted)),
    }
    rows = grid("s n", ["Z", 1], ["a", 2], ["", ""], ["z", 3], ["B", 4])
    assert cli.previewed(ktr(rows, sort, group), "S")[1:] == [("a", "Z", "10", "2.5")]


def test_a_text_files_limit_counts_its_header(cli):
    step = {"name": "S", "type": "TextFileInput", "header": True, "limit": 3, "fields": fields({"name": "a"})}
    assert cli.previewed(ktr(step | {"file": {"name": write("in.csv", "a\n1\n2\n3\n")}}), "S")[1:] == [("1",), ("2",)]


def test_a_text_file_output_fits_text_to_its_length(cli):
    listed = fields({"name": "s", "type": "String", "length": 3}, {"name": "t"})
    output = {"name": "F", "type": "TextFileOutput", "separator": ";", "format": "unix", "file": {"name": "out"}}
    cli.run_file(ktr(grid("s t", ["é", "x"], ["longer", "y"]), output | {"fields": listed}))
    assert Path("out").read_text() == "é  ;x\nlon;y\n"
