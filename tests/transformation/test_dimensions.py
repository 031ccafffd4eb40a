"""Dimension, Dimension lookup, Combination lookup, and returned keys."""

import datetime
import random

import pytest

from tests.support.graphs import step, transformation
from tests.support.pdi import grid, ktr

DIMENSION = """CREATE TABLE d (id bigint, version int, valid_from timestamp, valid_to timestamp, is_current boolean,
                               code text, city text, phone text, born int) """
PARTS = {"keys": "code", "surrogate_key": "id", "track": "city", "overwrite": "phone", "overwrite_all": "born"}


def job(columns, rows, *steps):
    return transformation(
        step("in", "fixed_rows", columns=columns, rows=rows),
        *steps,
        step("out", "table_output", table="t", create=True, mode="replace"),
    )


def day(number):
    return datetime.datetime(2024, 1, 1) + datetime.timedelta(days=number)


def one_by_one(versions, rows):
    """The same rules, a row at a time. Returns each row's code and version."""
    found = []
    for code, city, phone, born, at in rows:
        own = [each for each in versions if each["code"] == code]
        if not own or own[-1]["city"] != city:
            if own:
                own[-1] |= {"to": at, "is_current": False}
            own.append(
                {"code": code, "version": len(own) + 1, "from": at, "to": None, "is_current": True, "city": city}
            )
            versions.append(own[-1])
        own[-1]["phone"] = phone
        for each in own:
            each["born"] = born
        found.append((code, own[-1]["version"]))
    return found


def test_a_dimension_is_what_taking_the_rows_one_by_one_gives(cli, db):
    db(DIMENSION)
    chance, versions = random.Random(1), []
    columns = {"code": "text", "city": "text", "phone": "text", "born": "integer", "at": "timestamp"}
    dimension = step(
        "d", "dimension", table="d", version="version", current_flag="is_current", time_column="at", **PARTS
    )
    stored = "SELECT code, version, valid_from, valid_to, is_current, city, phone, born FROM d"
    for start in (0, 30, 60):
        choices = ["a", "b", "c", None, f"new {start}"], ["x", "x", "y", None], "12", (1, 2)
        rows = [(*map(chance.choice, choices), day(start + number)) for number in range(30)]
        expected = one_by_one(versions, rows)
        loading = job(columns, [[*row[:4], str(row[4])] for row in rows], dimension)
        assert cli.graph(loading, "--dry-run").code == 0
        # The second time, every row is from the past.
        for _ in range(2):
            assert (result := cli.graph(loading)).code == 0, result.err
            assert set(db(stored)) == {tuple(each.values()) for each in versions}
            assert db("SELECT t.code, version FROM t JOIN d USING (id) ORDER BY at") == expected
    assert db.value("SELECT count(DISTINCT id) FROM d") == len(versions)
    late = job(columns, [["a", "z", "1", 1, str(day(40))]], dimension)
    assert "line 1 is dated before the latest version" in cli.graph(late).error
    lookup = step("d", "dimension_lookup", table="d", keys="code", surrogate_key="id", time_column="at", unknown_key=0)
    facts = [[row[0], str(row[4])] for row in rows] + [["nobody", "2024-01-01"], ["a", "2000-01-01"]]
    assert cli.graph(job({"code": "text", "at": "timestamp"}, facts, lookup), "--preview", "d").json["rows"] == [
        [*fact, str(key)]
        for fact, key in zip(
            [[code, f"{at} 00:00:00"[:19]] for code, at in facts],
            [key for (key,) in db("SELECT id FROM t ORDER BY at")] + [0, 0],
            strict=True,
        )
    ]


def test_a_rounded_value_is_no_change_and_a_refused_row_changes_nothing(cli, postgres):
    db = postgres
    db("""CREATE TABLE d (id int GENERATED ALWAYS AS IDENTITY, valid_from timestamptz, valid_to timestamptz, code int,
          price numeric(5,2) CHECK (price > 0)); CREATE UNIQUE INDEX ON d (code) WHERE valid_to IS NULL""")
    dimension = step("d", "dimension", table="d", keys="code", surrogate_key="id", track="price")

    def run(price):
        return cli.graph(job({"code": "integer", "price": "numeric"}, [[1, price]], dimension))

    for price, key in (("1.234", 1), ("1.231", 1), ("2", 2)):
        assert (run(price).code, db.value("SELECT id FROM t")) == (0, key)
    assert "refuses a row" in run("-1").error
    assert "overflow" in run("12345").error
    assert db("SELECT id, valid_to IS NULL FROM d ORDER BY id") == [(1, False), (2, True)]


def test_combinations_and_returned_keys(cli, db):
    db("CREATE TABLE c (id serial, a text, b int); CREATE TABLE o (n serial, a text CHECK (a <> 'y'))")
    db("INSERT INTO o (a) VALUES ('old')")
    steps = (
        step("c", "combination", table="c", keys=["a", "b"], surrogate_key="id", key_name="pair"),
        step("o", "table_output", table="o", ignore=["b", "pair"], returned_key="number"),
    )
    loading = job({"a": "text", "b": "integer"}, [["x", None], ["y", 1], ["x", None]], *steps) | {"error_limit": 1}
    for numbers in ((2, 4), (5, 7)):
        assert (result := cli.graph(loading)).code == 0, result.err
        assert db.rows("c") == [(1, "x", None), (2, "y", 1)]
        assert db("SELECT pair, number FROM t ORDER BY 2") == [(1, number) for number in numbers]
        assert db("SELECT count(*) FROM t JOIN o ON n = number AND o.a = t.a") == [(2,)]


def test_pdi_dimension_steps(cli, db):
    db(DIMENSION.replace("is_current boolean", "is_current char(1), changed timestamp"))
    db("CREATE TABLE c (cid bigint, city text); CREATE TABLE t (n serial, tk bigint, cid bigint, was text)")
    ways = {"city": "Insert", "phone": "Punch through", "is_current": "LastVersion", "changed": "DateUpdated"}
    common = {"connection": "db", "table": "d", "commit": 100, "min_year": 1900, "max_year": 2199, "cache_size": 5000}
    fields = {
        "key": {"name": "code", "lookup": "code"},
        "date": {"name": "", "from": "valid_from", "to": "valid_to"},
        "return": {"name": "id", "rename": "tk", "creation_method": "tablemax", "version": "version"},
    }
    written = [
        {"name": name * (len(way) < 11 or " " in way), "lookup": name, "update": way} for name, way in ways.items()
    ]
    taken = {"field": {"name": "was", "lookup": "city", "update": "String"}}
    pair = {"key": {"name": "city", "lookup": "city"}, "return": {"name": "cid", "creation_method": "tablemax"}}
    columns = [{"column_name": name, "stream_name": name} for name in ("tk", "cid", "was")]
    for rows in ([("a", "x", "1"), ("b", "x", "1")], [("a", "y", "2"), ("b", "x", "1")]):
        file = ktr(
            grid("code city phone", *rows),
            {"name": "d", "type": "DimensionLookup", "update": True, "fields": fields | {"field": written}, **common},
            {"name": "l", "type": "DimensionLookup", "update": False, "fields": fields | taken, **common},
            {
                "name": "c",
                "type": "CombinationLookup",
                "connection": "db",
                "table": "c",
                "replace": True,
                "fields": pair,
            },
            {"name": "o", "type": "TableOutput", "connection": "db", "table": "t", "specify_fields": True}
            | {"fields": {"field": columns}, "return_keys": True, "return_field": "key"},
            {"name": "q", "type": "TableInput", "connection": "db", "sql": "SELECT count(*) AS n FROM d"},
            {"name": "n", "type": "TableOutput", "connection": "db", "table": "counts"},
        )
        assert (result := cli.run_file(file, "--create")).code == 0, result.err
    assert db.rows() == [(1, 1, 1, "x"), (2, 2, 1, "x"), (3, 3, 2, "y"), (4, 2, 1, "x")]
    assert db.rows("counts") == [(3,), (4,)]
    query = """SELECT id, version, code, city, phone, is_current, changed IS NOT NULL, valid_from = '1900-01-01',
                      valid_to = '2199-12-31 23:59:59.999' FROM d ORDER BY id"""
    assert db(query) == [
        (0, 1, None, None, None, None, False, None, None),
        (1, 1, "a", "x", "2", "N", True, True, False),
        (2, 1, "b", "x", "1", "Y", False, True, True),
        (3, 2, "a", "y", "2", "Y", False, False, True),
    ]


@pytest.mark.parametrize("carries", [True, False])
def test_a_new_version_keeps_the_columns_that_the_step_does_not_name(cli, db, carries):
    db("""CREATE TABLE d (id serial, valid_from timestamp, valid_to timestamp, code text, city text,
                          is_current boolean DEFAULT true, tier text DEFAULT 'basic', note text, tags int[],
                          added timestamptz DEFAULT now());
          INSERT INTO d VALUES (DEFAULT, '2000-01-01', NULL, 'a', 'Oslo', true, 'gold', '', '{1}', '2000-01-01')""")
    settings = {"track": "city", "current_flag": "is_current"} | ({} if carries else {"carry_forward": False})
    dimension = step("d", "dimension", table="d", keys="code", surrogate_key="id", **settings)
    rows = [["a", "Bern"], ["b", "Riga"], ["a", "Rome"]]
    assert cli.graph(job({"code": "text", "city": "text"}, rows, dimension)).code == 0
    kept = ("gold", "", [1]) if carries else ("basic", None, None)
    assert db("SELECT city, is_current, tier, note, tags FROM d WHERE added > '2001-01-01' ORDER BY id") == [
        ("Bern", False, *kept),
        ("Riga", True, "basic", None, None),
        ("Rome", True, *kept),
    ]


def test_an_unknown_row_that_the_table_would_refuse_is_asked_for(cli, db):
    db("CREATE TABLE d (id serial, valid_from timestamp, valid_to timestamp, code text NOT NULL)")
    dimension = step("d", "dimension", table="d", keys="code", surrogate_key="id", unknown_key=0)
    assert "Insert that row once" in cli.graph(job({"code": "text"}, [["a"]], dimension)).error
    db("INSERT INTO d (id, code) VALUES (0, '?')")
    assert cli.graph(job({"code": "text"}, [["a"]], dimension)).code == 0
