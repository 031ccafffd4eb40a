"""The flag for a key's current version, and the version's number, in history mode and in a dimension step."""

import pytest

from tests.support.graphs import step, transformation
from tests.support.loadstone import write

TABLE = "CREATE TABLE t (id int, key serial, city text, valid_from timestamp, valid_to timestamp, {})"


def history(day):
    return "--mode", "history", "--match", "id", "--as-of", f"2024-01-0{day}", "--again"


def snapshot(cli, day, rows, *options):
    return cli.predicted_load(f"id,city\n{rows}", *history(day), *options)


def by_load(cli, day, rows, flag=None):
    return cli.load(f"id,city\n{rows}", *history(day), *(["--current-flag", flag] if flag else []))


def by_step(cli, day, rows, flag=None):
    write(f"{day}.csv", f"id,city\n{rows}")
    settings = {"keys": "id", "track": "city", "surrogate_key": "key", "current_flag": flag}
    read = step("Read", "file_input", path=f"{day}.csv")
    return cli.graph(transformation(read, step("Keep", "dimension", table="t", **settings)))


both_ways = pytest.mark.parametrize("keep", [by_load, by_step])


def marks(db, column):
    return [value for (value,) in db(f"SELECT {column} FROM t ORDER BY id, valid_from")]


@both_ways
@pytest.mark.parametrize(
    ("column", "no", "yes"),
    [
        ("is_current boolean DEFAULT true", False, True),
        ('"IsLatest" boolean NOT NULL', False, True),
        ("current_flag char(1)", "N", "Y"),
        ("current_row_ind text DEFAULT 'Yes'", "No", "Yes"),
        ("dw_is_current smallint DEFAULT 0", 0, 1),
        ("is_current bit(1) DEFAULT B'1'", "0", "1"),
        ("is_current answer DEFAULT 'Yes'", "Not", "Yes"),
    ],
)
def test_a_flag_with_a_usual_name_is_set_only_in_the_current_versions(db, cli, keep, column, no, yes):
    db(f"CREATE TYPE answer AS ENUM ('Not', 'Yes'); {TABLE.format(column)}")
    keep(cli, 1, "1,Oslo\n2,Rome\n"), keep(cli, 2, "1,Bern\n2,Rome\n")
    assert marks(db, column.split()[0]) == [no, yes, yes]


@both_ways
@pytest.mark.parametrize(("answer", "closed"), [("is_active", False), ("none", True)])
def test_another_flag_that_is_set_in_the_current_versions_asks(db, cli, keep, answer, closed):
    db(TABLE.format("is_active boolean DEFAULT true"))
    assert "Does is_active of" in keep(cli, 1, "1,Oslo\n").error
    keep(cli, 1, "1,Oslo\n", answer), keep(cli, 2, "1,Bern\n", answer)
    assert marks(db, "is_active") == [closed, True]


@both_ways
def test_a_flag_with_no_default_is_known_by_its_stored_values_and_keeps_their_spelling(db, cli, keep):
    db(TABLE.format("row_flag text"))
    db("""INSERT INTO t VALUES (1, -2, 'Riga', '2020-01-01', '2021-01-01', 'Old'),
                               (1, -1, 'Oslo', '2021-01-01', NULL, 'Current')""")
    assert "Does row_flag of" in keep(cli, 1, "1,Bern\n").error
    keep(cli, 1, "1,Bern\n", "row_flag")
    assert marks(db, "row_flag") == ["Old", "Old", "Current"]


@both_ways
def test_other_columns_keep_their_values(db, cli, keep):
    db(TABLE.format("current numeric DEFAULT 1, latest_version int DEFAULT 1, is_vip boolean, is_open boolean"))
    keep(cli, 1, "1,Oslo\n2,Rome\n")
    db("UPDATE t SET is_open = id = 1")
    keep(cli, 2, "1,Bern\n")
    assert marks(db, "concat(current, latest_version, is_vip, is_open)") == ["11t", "11t", "11f"]


@both_ways
def test_versions_are_numbered(db, cli, keep):
    db(TABLE.format("version numeric(10) NOT NULL DEFAULT 1, UNIQUE (id, version)"))
    keep(cli, 1, "1,Oslo\n"), keep(cli, 2, "1,Bern\n2,Rome\n"), keep(cli, 3, "1,Riga\n2,Rome\n")
    assert marks(db, "version") == [1, 2, 3, 1]


def test_a_key_that_leaves_and_comes_back_is_marked_and_an_undo_restores_its_marks(db, cli):
    db(TABLE.format("version_no int, is_current boolean") + "; CREATE UNIQUE INDEX ON t (id) WHERE is_current")
    options = "--delete-missing", "--lineage", "--map", "is_current=true"
    snapshot(cli, 1, "1,Oslo\n2,Rome\n", *options), snapshot(cli, 2, "2,Rome\n", *options)
    snapshot(cli, 3, "1,Oslo\n2,Bern\n", *options)
    snapshot(cli, 3, "1,Riga\n2,Bern\n", *options)
    assert marks(db, "concat(version_no, is_current)") == ["1f", "2t", "1f", "2t"]
    snapshot(cli, 4, "1,Kyiv\n", *options)
    assert cli.on_table("undo", "--last").code == 0
    assert marks(db, "concat(version_no, is_current)") == ["1f", "2t", "1f", "2t"]


def test_a_column_that_the_input_fills_or_that_the_job_leaves_out_is_no_mark(db, cli):
    db(TABLE.format("version int DEFAULT 7, is_current boolean"))
    for day, city in enumerate(["Oslo", "Bern"], 1):
        options = *history(day), "--map", "version="
        cli.load(f"id,city,is_current\n1,{city},true\n", *options)
    assert marks(db, "concat(version, is_current)") == ["7t", "7t"]
    assert (
        "fills is_current itself"
        in cli.load("id,city,is_current\n1,Rome,true\n", *options, "--current-flag", "is_current").error
    )


def test_a_new_table_gets_the_flag_that_the_job_names(db, cli):
    for day, city in enumerate(["Oslo", "Bern"], 1):
        cli.load(f"id,city\n1,{city}\n", *history(day), "--create", "--current-flag", "live")
    assert marks(db, "live") == [False, True]


def test_a_file_with_no_header_has_no_field_for_the_marks(db, cli):
    db(TABLE.format("is_current boolean, version int"))
    cli.load("1,Oslo\n", *history(1), "--no-header")
    assert marks(db, "concat(city, is_current, version)") == ["Oslot1"]


@pytest.mark.parametrize("end", ["9999-12-31", "infinity"])
def test_a_table_whose_current_versions_end_far_ahead_is_for_the_step(db, cli, end):
    db(f"{TABLE.format('is_current boolean')}; INSERT INTO t VALUES (1, 0, 'Oslo', '2020-01-01', '{end}', true)")
    assert "dimension step" in by_load(cli, 1, "1,Bern\n").error
    by_step(cli, 1, "1,Bern\n")
    assert marks(db, f"concat(valid_from < '2100-01-01', valid_to = '{end}', is_current)") == ["tff", "ttt"]
