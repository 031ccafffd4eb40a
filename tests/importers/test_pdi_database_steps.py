"""PDI's steps that read and write tables, or run SQL."""

import datetime

from tests.support.pdi import fields, grid, ktr


def test_keys_with_other_conditions(run, db):
    def change(type, condition, *rows, **tags):
        values = [{"name": "K", "rename": "k"}] * (type == "InsertUpdate") + [{"name": "v"}] * (type != "Delete")
        lookup = {"table": "t", "key": {"name": "k", "field": "K", "condition": condition}, "value": values}
        return run(type, grid("k v:Integer", *rows), connection="db", lookup=lookup, **tags)

    db("CREATE TABLE t (k varchar(9), v int); INSERT INTO t VALUES ('ab', 0)")
    for _ in range(2):
        assert change("InsertUpdate", "= ~NULL", ["", 1], ["ab", 2], ["", 3], ["ac", 4]).code == 0
        assert db("SELECT * FROM t ORDER BY k") == [("ab", 2), ("ac", 4), (None, 3)]
    assert "matches no row" in change("Update", "LIKE", ["a%", 8], ["z%", 9]).json["error"]
    assert change("Update", "LIKE", ["a%", 5], ["z%", 9], error_ignored=True).code == 0
    assert change("Delete", ">", ["ab", 0]).code == 0
    assert db("SELECT * FROM t ORDER BY k") == [("ab", 5), (None, 3)]


def test_sql_from_a_field_and_a_lookup_of_null(run, after, db):
    def execute(*statements):
        return run("ExecSQLRow", grid("q", *([each] for each in statements)), connection="db", sql_field="q")

    assert (
        execute("CREATE TABLE t (k text, v int, ended int)", "INSERT INTO t VALUES ('b', 1, 1), ('b', 2, NULL)").code
        == 0
    )
    assert "line 2" in execute("DELETE FROM t", "COMMIT").error
    keys = [{"name": "s", "field": "k", "condition": "="}, {"field": "ended", "condition": "IS NULL"}]
    lookup = {"table": "t", "key": keys, "value": {"name": "v"}}
    assert after("DBLookup", only="v", connection="db", lookup=lookup) == ["2", None, None]


def test_writing_tables(run, db):
    db(
        "CREATE TABLE t (s text, n int, x numeric); INSERT INTO t VALUES ('old'); CREATE TABLE u (k int, "
        "v text, w text)"
    )
    assert run("TableOutput", connection="db", table="T", truncate=True, commit=1000).counts == {"inserted": 3}
    assert db.rows() == [("A", -3, -2.5), ("b", 7, 2.5), (None, None, None)]
    assert run(
        "PGBulkLoader",
        connection="db",
        table="u",
        load_action="INSERT",
        mapping={"stream_name": "k", "field_name": "n"},
    ).counts == {"inserted": 3}
    keyed = {"table": "u", "key": {"name": "n", "field": "k", "condition": "="}}
    values = [
        {"name": "k", "rename": "n", "update": False},
        {"name": "v", "rename": "s", "update": True},
        {"name": "w", "rename": "s", "update": False},
    ]
    source = grid("n:Integer s", [7, "x"], [7, "last"], [1, "new"])
    assert "1 row matched none" in run("Update", source, connection="db", lookup=keyed | {"value": values[1]}).error
    assert run("InsertUpdate", source, connection="db", lookup=keyed | {"value": values}).code == 0
    assert run("Delete", grid("n:Integer", [-3]), connection="db", lookup=keyed).counts == {"deleted": 1}
    assert db.rows("u") == [(1, "new", "new"), (7, "last", None), (None, None, None)]
    twice = grid("n:Integer s", [8, "first"], [8, "second"])
    assert run("InsertUpdate", twice, connection="db", lookup=keyed | {"value": values}).code == 0
    assert db("SELECT v, w FROM u WHERE k = 8") == [("second", "first")]
    assert run("InsertUpdate", connection="db", lookup=keyed | {"value": values}).counts["inserted"] == 2


def test_reading_tables_and_running_sql(after, run, db):
    db(
        "CREATE TABLE t (k int, v text, r int); INSERT INTO t VALUES (7, 'low', 1), (7, 'high', 2), (NULL, "
        "'null', 1), (-3, '', 1)"
    )
    lookup = {
        "table": "T",
        "orderby": "r DESC",
        "key": {"name": "n", "field": "K", "condition": "="},
        "value": {"name": "V", "default": "none", "type": "String"},
    }
    assert after("DBLookup", only="V", connection="db", lookup=lookup) == ["high", "none", None]
    query = {"connection": "db", "sql": "SELECT v FROM t WHERE k = ? AND v <> '?' ORDER BY r"}
    assert after("DBJoin", only="v", outer_join=True, parameter=fields({"name": "n", "type": "Integer"}), **query) == [
        "low",
        "high",
        None,
        None,
    ]
    assert after("TableInput", grid("n:Integer", [7]), lookup="in", limit=1, **query) == ["v", ("low",)]
    assert run("ExecSQL", None, connection="db", sql="DELETE FROM t").code == 0
    each = {"execute_each_row": True, "arguments": {"argument": [{"name": "n"}, {"name": "s"}]}}
    assert (
        run(
            "ExecSQL", grid("n:Integer s", ["", "o'x"]), connection="db", sql="INSERT INTO t VALUES (?, '?')", **each
        ).code
        == 0
    )
    assert db.rows() == [(None, "o'x", None)]


def test_merge_rows_and_synchronize(cli, db):
    db("CREATE TABLE t (k text, n int); INSERT INTO t VALUES ('a', 1), ('b', 2), ('c', 3)")
    old, new = (
        grid("k n:Integer", ["a", 1], ["b", 2], ["c", 3], name="old"),
        grid("k n:Integer", ["a", 1], ["b", 5], ["d", 6]),
    )
    merge = {"reference": "old", "compare": "in", "flag_field": "flag", "keys": {"key": "k"}, "values": {"value": "n"}}
    lookup = {"table": "t", "key": {"name": "k", "field": "k"}, "value": [{"name": "k"}, {"name": "n"}]}
    marks = {
        "operation_order_field": "flag",
        "order_insert": "new",
        "order_update": "changed",
        "order_delete": "deleted",
    }
    steps = (
        {"name": "M", "type": "MergeRows", **merge},
        {"name": "S", "type": "SynchronizeAfterMerge", "connection": "db", "lookup": lookup, **marks},
    )
    assert cli.run_file(ktr(old, new, *steps, hops=[("old", "M"), ("in", "M"), ("M", "S")])).code == 0
    assert db.rows() == [("a", 1), ("b", 5), ("d", 6)]


def test_row_by_row_sql_takes_variables_booleans_and_dates(cli, db):
    db('CREATE TABLE t (k int, "order" char(1), d date, x numeric); INSERT INTO t (k) VALUES (5)')
    key = {"name": "low", "name2": "high", "field": "k", "condition": "BETWEEN"}
    values = [{"name": "order", "rename": "ok"}, {"name": "d"}, {"name": "x"}]
    step = {"name": "S", "type": "Update", "connection": "db", "lookup": {"table": "${T}", "key": key, "value": values}}
    rows = grid("low:Integer high:Integer ok:Boolean d:Date:yyyy-MM-dd x:Number", [1, 9, "Y", "2027-01-31", 2.5])
    assert cli.run_file(ktr(rows, step), "-p", "T=t").code == 0
    assert db.rows() == [(5, "Y", datetime.date(2027, 1, 31), 2.5)]
