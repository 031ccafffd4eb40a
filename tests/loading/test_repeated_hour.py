"""A key that is a time in the hour which the clocks repeat."""

import re

import pytest

from tests.support.graphs import step, transformation
from tests.support.loadstone import write

MERGE = ("--mode", "merge", "--time-zone", "Europe/Berlin")
NIGHT = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
IN_UTC = ["23:30", "00:00", "00:30", "01:00", "01:30", "02:00"]
MAPPINGS = [(), ("--map", "at=to_timestamp(at, 'YYYY-MM-DD HH24:MI')"), ("--map", "at=coalesce(at, at)")]


@pytest.fixture(autouse=True)
def table(db):
    db("CREATE TABLE t (at timestamptz PRIMARY KEY, n int, w text)")


def csv(times):
    return "at,n\n" + "".join(f"2025-10-26 {time},{n}\n" for n, time in enumerate(times))


def stored(db):
    return [time for (time,) in db("SELECT to_char(at AT TIME ZONE 'UTC', 'HH24:MI') FROM t ORDER BY n")]


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_two_rows_with_one_such_key_stop_the_load(db, cli, mapping):
    for options in (["--dry-run"], []):
        error = cli.load(csv(NIGHT), *MERGE, *mapping, *options).error
        assert re.search("in.csv, line 3 and .*line 5 both have at 2025-10-26 02:00:00,", error)
        assert "--repeated-hour in_order" in error
    assert cli.predicted_load(csv(NIGHT), *MERGE, *mapping, "--repeated-hour", "in_order").counts == {"inserted": 6}
    assert stored(db) == IN_UTC


def test_they_may_be_one_moment(db, cli):
    assert cli.load(csv(NIGHT), *MERGE, "--repeated-hour", "later").counts == {"inserted": 4, "superseded": 2}


def test_three_rows_cannot_be_taken_in_turn(cli):
    error = cli.load(csv(["02:00"] * 3), *MERGE, "--repeated-hour", "in_order").error
    assert re.findall(r"--repeated-hour (\w+)", error) == ["later"]


def test_a_time_with_an_offset_may_be_the_other_of_the_two(db, cli):
    assert "--repeated-hour" in cli.load(csv(["02:00+01", "02:00"]), *MERGE).error
    assert cli.load(csv(["02:00+01", "02:00"]), *MERGE, "--repeated-hour", "in_order").counts == {"inserted": 2}
    assert stored(db) == ["01:00", "00:00"]


@pytest.mark.parametrize("mapping", [(), ("--map", "at=trim(at)::timestamptz")])
def test_keys_that_are_not_in_doubt_are_no_question(cli, mapping):
    times = ["02:00+01", "02:00+01", "02:30", "03:00", "03:00"]
    assert cli.load(csv(times), *MERGE, *mapping).counts == {"inserted": 3, "superseded": 2}


def test_a_snapshot_of_files_with_different_columns_keeps_both(db, cli):
    write("in/a.csv", csv(["02:00"])), write("in/b.csv", "at,n,w\n2025-10-26 02:00,1,W\n")
    options = "in/", *MERGE, "--delete-missing", "--allow-missing", "w"
    assert "--repeated-hour" in cli.load_from(*options).error
    for count in ("inserted", "unchanged"):
        assert cli.load_from(*options, "--repeated-hour", "in_order").counts == {count: 2}


def test_a_timestamp_key_does_not_merge_two_moments(db, cli):
    db("ALTER TABLE t DROP at, ADD at timestamp")
    content = csv(["02:00+02", "02:00+01", "02:30+01", "02:30+01", "04:00+01", "03:00Z"])
    result = cli.predicted_load(content, *MERGE, "--match", "at", "--error-limit", 2)
    assert (result.counts, result.lines) == ({"inserted": 2, "superseded": 2, "rejected": 2}, [2, 3])


@pytest.mark.parametrize("columns", [{}, {"at": "timestamptz", "n": "integer"}])
def test_a_transformation_asks_too(db, cli, columns):
    read = step("In", "file_input", path=write("in.csv", csv(NIGHT)), columns=columns)
    out, zone = step("Out", "table_output", table="t", mode="merge"), {"time_zone": "Europe/Berlin"}
    assert "in.csv, line 3 and" in cli.graph(transformation(read, out) | zone).error
    assert cli.graph(transformation(read, out | {"repeated_hour": "in_order"}) | zone).counts == {"inserted": 6}
    assert stored(db) == IN_UTC


def test_and_so_it_does_after_a_cast_in_a_sql_step(cli):
    read = step("In", "file_input", path=write("in.csv", csv(NIGHT)))
    cast = step("Cast", "sql", query='SELECT "at"::timestamptz AS "at", n FROM input')
    job = transformation(read, cast, step("Out", "table_output", table="t", mode="merge"))
    assert "clocks of Europe/Berlin show twice" in cli.graph(job | {"time_zone": "Europe/Berlin"}).error


@pytest.mark.parametrize("mapping", MAPPINGS)
@pytest.mark.parametrize("answer", ["ask", "in_order"])
def test_a_timestamp_key_has_no_room_for_both_readings(db, cli, mapping, answer):
    db("ALTER TABLE t DROP at, ADD at timestamp")
    options = *MERGE, "--match", "at", *mapping, "--repeated-hour"
    error = cli.load(csv(NIGHT), *options, answer).error
    assert ("timestamptz" in error, re.findall(r"--repeated-hour (\w+)", error)) == (True, ["later"])
    assert cli.load(csv(["01:30", "01:30", "02:30"]), *options, answer).counts == {"inserted": 2, "superseded": 1}
    assert cli.load(csv(NIGHT), *options, "later", name="night.csv").counts["superseded"] == 2


@pytest.mark.parametrize("answer", ["ask", "in_order"])
@pytest.mark.parametrize("type", ["timestamptz", "timestamp"])
def test_a_later_commit_does_not_overwrite_the_other_reading(db, cli, type, answer):
    db(f"ALTER TABLE t DROP at, ADD at {type}")
    write("in/a.csv", csv(["02:30"])), write("in/b.csv", csv(["03:00", "02:30"]))
    options = "in/", *MERGE, "--match", "at", "--commit", "file", "--repeated-hour"
    assert re.search("b.csv, line 3 has at 2025-10-26 02:30:00,", cli.load_from(*options, answer).error)
    assert db("SELECT n FROM t") == [(0,)]
    assert cli.load_from(*options, "later").counts == {"inserted": 1, "updated": 1}


def test_a_stored_row_changes_where_its_time_is_not_in_doubt(db, cli):
    cli.load(csv(["02:30"]), *MERGE)
    assert cli.load(csv(["02:30", "04:00"]), *MERGE, name="b.csv").counts == {"unchanged": 1, "inserted": 1}
    result = cli.load(csv(["02:30", "02:30"]), *MERGE, "--repeated-hour", "in_order", name="c.csv")
    assert result.counts == {"inserted": 1, "updated": 1}
    assert cli.load(csv(["02:30+01"]), *MERGE, name="d.csv").counts == {"updated": 1}


@pytest.mark.parametrize(("answer", "bad"), [("ask", "x"), ("in_order", "x"), ("in_order", "1,2")])
def test_a_reject_may_be_the_other_of_the_two(db, cli, answer, bad):
    options = *MERGE, "--error-limit", 1, "--repeated-hour", answer
    error = cli.load(csv(["02:30"]) + f"2025-10-26 02:30,{bad}\n", *options).error
    assert re.search("line 2 has at 2025-10-26 02:30:00,.*line 3 ", error)
    assert db.rows() == []


def test_a_reject_of_another_hour_is_no_question(cli):
    content = csv(["02:30"]) + "2025-10-26 04:00,x\n"
    assert cli.load(content, *MERGE, "--error-limit", 1).counts == {"inserted": 1, "rejected": 1}


def test_two_files_of_a_run_may_have_two_readings_with_one_value(cli):
    write("in/a.csv", csv(["02:30"])), write("in/b.csv", csv(["02:30", "03:00"]))
    assert "b.csv, line 2 has at" in cli.load_from("in/", *MERGE, "--commit", "file").error
