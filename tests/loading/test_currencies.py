"""A column of numbers takes a second currency only if the rows or the job tell the two apart."""

from pathlib import Path

import pytest

from tests.support.graphs import step, transformation
from tests.support.loadstone import write

DOLLARS, YEN, MORE_YEN = "id,price\n1,$5.00\n", "id,price\n2,¥500\n", "id,price\n3,JPY 700\n"


@pytest.fixture
def table(db):
    db("CREATE TABLE t (id int PRIMARY KEY, price numeric)")


def test_another_currency_than_an_earlier_files_asks_once(db, cli, table):
    cli.load(DOLLARS, name="a.csv")
    cli.load("id,price\n9,7\n", name="bare.csv")
    error = cli.load(YEN, name="b.csv").error
    assert 'b.csv, line 2, column price: "¥500" is in ¥, but' in error
    assert "a.csv had $" in error
    assert "--mixed-currencies price" in error
    assert "--columns" not in error
    assert cli.load_from("b.csv", "--mixed-currencies", "price").counts == {"inserted": 1}
    assert cli.load(MORE_YEN, name="c.csv").counts == {"inserted": 1}


@pytest.mark.parametrize(
    "options", [[], ["--commit", "file"], ["--commit", "file", "--no-receipts"], ["--commit", "file", "--dry-run"]]
)
def test_two_currencies_in_the_files_of_one_run(cli, table, options):
    write("a.csv", DOLLARS)
    write("b.csv", YEN)
    assert "a.csv had $" in cli.load_from("*.csv", *options).error


def test_a_new_table_can_keep_the_amounts_as_text(db, cli):
    write("a.csv", DOLLARS)
    write("b.csv", YEN)
    assert "--columns 'price text'" in cli.load_from("*.csv", "--create").error
    cli.load_from("*.csv", "--create", "--columns", "price text")
    assert db.rows() == [(1, "$5.00"), (2, "¥500")]


@pytest.mark.parametrize(
    ("column", "first", "second", "asks"),
    [
        ("file text", ["--file-column", "file"], ..., False),
        ("currency text", ["--map", "currency=left(price, 1)"], ..., False),
        ("written text", ["--map", "written=price"], ..., False),
        ("currency text", ["--map", "currency='USD'"], ["--map", "currency='JPY'"], False),
        ("note text", [], ["--map", "price=price / 150"], False),
        ("yen numeric", [], ["--map", "yen=price", "--map", "price="], False),
        ("note text", [], ["--mode", "replace"], False),
        ("note text", [], ["--mode", "merge", "--delete-missing", "--max-missing", "100%"], False),
        ("note text", ["--file-column", "file"], ..., True),
        ("currency text", ["--map", "currency='USD'"], ..., True),
        ("currency text DEFAULT 'USD'", [], ..., True),
        ("note text", ["--map", "price=price * 2"], ..., True),
        ("note text", [], ["--mode", "merge"], True),
        ("note text", [], ["--map", "price=round(price, 2)::numeric(9, 2)"], True),
    ],
)
def test_what_keeps_two_files_currencies_apart(db, cli, column, first, second, asks):
    db(f"CREATE TABLE t (id int PRIMARY KEY, price numeric, {column})")
    assert cli.load(DOLLARS, *first, name="a.csv").code == 0
    result = cli.load(YEN, *(first if second is ... else second), name="b.csv")
    assert "had $" in result.error if asks else result.code == 0


def test_a_currency_column_counts_if_its_values_differ(db, cli):
    db("CREATE TABLE t (price numeric, currency text)")
    result = cli.load("price,currency\n$5.00,USD\n¥500,JPY\n", name="a.csv")
    assert "amounts in $ and ¥ in price" in result.json["files"][0]["read_as"]
    assert cli("inspect", "a.csv", "--json").json["warnings"] == []
    assert cli.load("price,currency\n€2.50,EUR\n", name="b.csv").code == 0
    assert "had $" in cli.load("price,currency\n£2.50,USD\n", name="c.csv").error


def test_a_file_of_two_currencies_leaves_neither_as_the_tables(cli, table):
    cli.load("id,price\n1,$5.00\n7,¥5\n", "--where", "id = 1", "--mixed-currencies", "price", name="a.csv")
    assert "had $ and ¥" in cli.load(YEN, name="b.csv").error


def test_the_header_may_change_with_the_currency(cli, table):
    cli.load(DOLLARS, name="a.csv")
    assert "had $" in cli.load(YEN.replace("price", "preis"), "--map", "price=preis", name="b.csv").error


def test_rows_that_are_gone_do_not_count(db, cli, table):
    cli.load(DOLLARS, "--lineage", name="a.csv")
    assert cli.load(YEN, "--reload", "replace", name="a.csv").code == 0
    db("TRUNCATE t")
    assert cli.load("id,price\n4,€1.50\n", name="b.csv").code == 0
    assert cli.load("id,price\n5,8\n", "--mode", "replace", name="c.csv").code == 0
    assert cli.load(DOLLARS, name="d.csv").code == 0


def test_a_reject_of_a_file_with_two_currencies_is_replayed(db, cli):
    db("CREATE TABLE t (id int, price numeric, currency text)")
    cli.load("id,price,code\n1,$5.00,USD\nx,¥500,JPY\n", "--map", "currency=code", "--error-limit", "1")
    assert "--mixed-currencies price" in cli.on_table("rejects", "replay", "--set", "1=2,€3.50,USD").err
    assert cli.on_table("rejects", "replay", "--set", "1=2,€3.50,EUR").code == 0
    assert db("SELECT currency FROM t ORDER BY id") == [("USD",), ("EUR",)]


def test_a_file_input_compares_its_files_and_those_of_earlier_runs(db, cli):
    def run(path, **settings):
        output = step("Out", "table_output", table="t", create=True)
        return cli.graph(transformation(step("In", "file_input", path=path, **settings), output))

    for name, text in {"a.csv": DOLLARS, "b.csv": YEN, "c.csv": MORE_YEN}.items():
        write(name, text)
    assert "a.csv had $" in run("*.csv").error
    assert run("a.csv").code == 0
    assert "mixed_currencies: price" in run("b.csv").error
    assert run("b.csv", mixed_currencies="price").code == 0
    assert run("c.csv").code == 0
    db("DROP TABLE t")
    Path("c.csv").unlink()
    assert run(["a.csv", "b.csv"], file_column="file").code == 0


@pytest.mark.parametrize(("type", "values"), [("numeric", ["$5", "€3"]), ("numeric", ["5%"]), ("date", ["1/2/2026"])])
def test_table_output_offers_no_setting_that_it_lacks(db, cli, type, values):
    db(f"CREATE TABLE t (v {type})")
    rows = step("In", "fixed_rows", columns={"v": "text"}, rows=[[each] for each in values])
    result = cli.graph(transformation(rows, step("Out", "table_output", table="t")))
    assert result.error.endswith("Convert the column in an earlier step.")
