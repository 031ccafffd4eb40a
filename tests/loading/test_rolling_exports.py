"""Files that share rows, as those of an export of the last thirty days do, or a file and its sorted copy."""

import json
import random

import pytest

from tests.support.graphs import step, transformation
from tests.support.loadstone import write


@pytest.fixture(autouse=True)
def _table(db):
    db("CREATE TABLE t (id int, n text, line serial); CREATE UNIQUE INDEX ON t (id, line)")


def rows(*ids):
    return "id,n\n" + "\n".join(f"{id},n{id}" for each in ids for id in each)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (range(1, 4), range(2, 5)),
        (range(3000), range(2990, 6000)),
        (range(3000), range(101, 3101)),
        (range(3000, 0, -1), range(4500, 1500, -1)),
        (range(3000, 0, -1), range(3100, 0, -1)),
        (range(3000), range(1000, 1500)),
    ],
    ids=["small", "a few rows", "most rows", "newest first", "grown at its start", "a part"],
)
def test_a_file_that_goes_on_from_another_asks(db, cli, small_blocks, first, second):
    write("in/1.csv", rows(first)), write("in/2.csv", rows(second))
    assert "2.csv overlaps" in cli.load_from("in").error
    cli.load_from("in/1.csv")
    error = cli.load_from("in").error
    assert all(part in error for part in ("1.csv, which was loaded", "--mode merge", "--same-content load"))
    assert db.count() == len(first)
    cli.load_from("in/2.csv", "--mode", "merge", "--match", "id")
    assert db.count() == len({*first, *second})


def test_the_ends_of_a_long_file_are_enough(cli):
    cli.load(rows(range(120_000)), name="1.csv")
    assert "overlaps" in cli.load(rows(range(60_001, 180_000)), name="2.csv").error


def test_some_of_the_repeated_rows_may_have_changed(cli):
    cli.load(rows(range(20)), name="1.csv")
    assert "its line 2 " in cli.load(rows(range(5, 25)).replace("n19", "late"), name="2.csv").error


def test_json_and_a_transformation_ask_too_and_the_file_can_be_loaded_all_the_same(db, cli):
    for start in (0, 3):
        write(f"{start}.json", json.dumps([{"id": id, "n": "x"} for id in range(start, start + 6)]))
    cli.load_from("0.json")
    job = transformation(step("Read", "file_input", path="3.json"), step("Write", "table_output", table="t"))
    assert "overlaps" in cli.graph(job).error
    assert cli.load_from("3.json", "--same-content", "load").counts == {"inserted": 6}


def test_a_changed_file_is_searched_for_a_run_between_its_sixteen_samples(cli):
    cli.load(rows(range(3000)))
    assert "is a row from then" in cli.load(rows(range(5000, 6000), range(10, 190), range(6000, 7000))).error


def test_files_that_only_have_equal_rows_load(cli):
    chance = random.Random(1)
    for day in range(40):
        readings = (f"{chance.randrange(20)},{chance.choice('abcde')}\n" for _ in range(chance.choice([5, 9, 300])))
        write(f"readings/{day}.csv", "id,n\n" + "".join(readings))
    assert cli.load_from("readings").code == 0
    for day in range(40):
        readings = (f"{chance.randrange(1000, 6000)},a\n" for _ in range(chance.choice([30, 300, 3000])))
        write(f"finer/{day}.csv", "id,n\n" + "".join(readings))
    assert cli.load_from("finer").code == 0
    for day in range(10):
        requests = chance.choices(["home", "health", *map(str, range(500))], [1000, 3500, *[1] * 500], k=299)
        write(f"logs/{day}.csv", "id,n\n200,health\n" + "".join(f"200,{each}\n" for each in requests))
    assert cli.load_from("logs").code == 0
    for name, codes in {"list": range(100, 120), "next": range(119, 130)}.items():
        assert cli.load(rows(codes), name=f"{name}.csv").code == 0


def shuffled(ids):
    return random.Random(1).sample(list(ids), len(ids))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (range(10), range(4, 14)),
        (range(3000), range(2000, 5000)),
        (range(3000), range(1000, 1300)),
        (range(10_000), range(8800, 18_800)),
        (range(300), range(3000)),
        (range(120_000), range(110_000, 230_000)),
    ],
    ids=["small", "a third", "a part", "an eighth", "much longer", "long"],
)
def test_exports_in_no_order_ask(db, cli, first, second):
    cli.load(rows(shuffled(first)), name="1.csv")
    assert "2.csv overlaps" in cli.load(rows(shuffled(second)), name="2.csv").error
    assert db.count() == len(first)


def test_the_same_rows_are_known_however_they_are_sorted_and_saved_and_however_long_ago(db, cli):
    cli.load("id,n\n1,a\n2,\n1,a\n", name="first.csv")
    for day in range(35):
        write(f"in/{day}.csv", rows(range(10 * day, 10 * day + 3)))
    cli.load_from("in")
    for name, text in {
        "sorted.csv": 'N;ID\r\n;2\r\n"a";1\r\n"a";1\r\n',
        "sorted.jsonl": '{"id":2}\n{"id":1,"n":"a"}\n{"id":1,"n":"a"}\n',
    }.items():
        assert "first.csv, which was loaded" in cli.load(text, name=name).error
    assert cli.load("id,n\n1,\n2,a\n1,a\n", name="swapped.csv").counts == {"inserted": 3}


@pytest.mark.parametrize("name", ["first.csv", "saved.csv"])
def test_a_copy_that_a_spreadsheet_has_saved_is_known(db, cli, name):
    db("DROP TABLE t; CREATE TABLE t (day date, at timestamp, price numeric, paid boolean)")
    header = "day,at,price,paid\n"
    first = "2026-01-15,2026-01-15T09:30:00,1010.50,true\n2026-02-03,2026-02-13T00:00:00,7.00,false\n"
    cli.load(header + first, name="first.csv")
    saved = '2/3/2026,2/13/2026 0:00,7,FALSE\n1/15/2026,1/15/2026 9:30,"1,010.5",TRUE\n'
    assert "was loaded" in cli.load(header + saved, name=name).error
    assert cli.load(header + saved.replace(",7,", ",70,"), name="other.csv").code == 0


def test_postgresqls_own_export_is_known_and_so_is_a_copy_with_a_column_that_is_not_loaded(db, cli):
    db("DROP TABLE t; CREATE TABLE t (id int, ok boolean, at timestamptz)")
    cli.load("id,ok,at\n1,true,2026-01-15T09:30:00Z\n2,false,2026-01-15T09:31:00Z\n", name="first.csv")
    export = "id,ok,at,note\n2,f,2026-01-15 09:31:00+00,b\n1,t,2026-01-15 09:30:00+00,a\n"
    assert "has the same rows as" in cli.load(export, name="export.csv").error


def test_an_overlap_is_found_behind_many_other_receipts(db, cli):
    cli.load(rows(range(1000)), name="first.csv")
    for shop in range(1, 36):
        write(f"in/{shop}.csv", rows(range(2000 * shop, 2000 * shop + 3)))
    cli.load_from("in")
    assert "overlaps" in cli.load(rows(range(500, 1500)), name="next.csv").error


@pytest.mark.parametrize(
    "options",
    [
        ["--where", "id > 2"],
        ["--before", "DELETE FROM other; SELECT FROM t"],
        ["--before", "DELETE FROM t WHERE id IN (0, 1)"],
        ["--before", "DELETE FROM t WHERE id <= 4"],
        ["--after", "DELETE FROM t WHERE id < 0"],
        ["--before", "DELETE FROM t WHERE id BETWEEN 0 AND 4"],
        ["--before", "DELETE FROM t WHERE id > 5 OR id IN (0, 1)", "--map", "n=upper(n)", "--lineage"],
        ["--after", "UPDATE t SET n = upper(n)"],
        ["--before", "DELETE FROM t WHERE id > 5", "--after", "UPDATE t SET n = upper(n) WHERE id = 5"],
    ],
)
def test_a_filter_or_sql_that_deletes_other_rows_does_not_keep_the_rows_from_doubling(db, cli, options):
    db("CREATE TABLE other (id int)")
    cli.load(rows(range(10)), *options, name="1.csv")
    assert "overlaps" in cli.load(rows(range(5, 15)), *options, name="2.csv").error


@pytest.mark.parametrize(
    ("between", "options"),
    [
        ("TRUNCATE t", []),
        ("SELECT 1", ["--before", "DELETE FROM t WHERE id >= 5"]),
        ("SELECT 1", ["--before", "SELECT 1; TRUNCATE t"]),
        ("SELECT 1", ["--after", "DELETE FROM t USING t AS later WHERE t.id = later.id AND t.line < later.line"]),
        ("SELECT 1", ["--before", "DO $$ BEGIN DELETE FROM t WHERE id >= 5; END $$"]),
        ("SELECT 1", ["--before", "DELETE FROM t WHERE id >= 5", "--after", "UPDATE t SET n = upper(n)"]),
        ("CREATE UNIQUE INDEX ON t (id)", ["--error-limit", "5"]),
        ("ALTER TABLE t ADD PRIMARY KEY (id)", ["--error-limit", "5"]),
    ],
)
def test_there_is_no_question_where_the_rows_cannot_double(db, cli, between, options):
    write("in/1.csv", rows(range(10)))
    cli.load_from("in")
    db(between)
    write("next/2.csv", rows(range(5, 15)))
    assert cli.load_from("next", *options).code == 0
    assert db.value("SELECT count(*) - count(DISTINCT id) FROM t") == 0


def test_a_delete_that_misses_one_day_of_a_long_export_asks(db, cli, small_blocks):
    db("DROP TABLE t; CREATE TABLE t (day date, n int, note text, facts json, loaded timestamptz)")

    def load(first_day, deleted_from):
        days = range(first_day, first_day + 20)
        lines = (f"{day}.1.2026,{n or 1},{'x' * (n % 4 > 1)},[{day}]\n" for day in days for n in range(400))
        options = "--before", f"DELETE FROM t WHERE day >= '2026-01-{deleted_from}'", "--map", "loaded=now()"
        return cli.load("day,n,note,facts\n" + "".join(lines), *options, name=f"{first_day}.csv")

    load(1, 1)
    assert "overlaps an earlier file, and the row of its line 2 would" in load(5, 6).error
    assert load(5, 5).counts == {"inserted": 8000}
    assert db.count() == 24 * 400


def test_every_overlapping_file_of_a_run_is_looked_for(db, cli):
    cli.load(rows(range(20)), name="first.csv")
    write("in/1.csv", rows(range(15, 25))), write("in/2.csv", rows(range(20, 30)))
    options = "--before", "DELETE FROM t WHERE id >= 10"
    assert cli.load_from("in", *options, "--dry-run").code == 0
    assert "would be there twice" in cli.load_from("in", *options).error
    assert db.count() == 20


def test_rows_that_a_trigger_has_changed_may_be_doubled(postgres, cli):
    postgres("""CREATE FUNCTION loud() RETURNS trigger LANGUAGE plpgsql AS
                    'BEGIN new.n := upper(new.n); RETURN new; END';
                CREATE TRIGGER loud BEFORE INSERT ON t FOR EACH ROW EXECUTE PROCEDURE loud()""")
    cli.load(rows(range(10)), name="1.csv")
    assert "cannot find its own rows" in cli.load(rows(range(5, 15)), "--before", "SELECT 1", name="2.csv").error


@pytest.mark.parametrize("sql", ["TRUNCATE low", "DROP TABLE low", "DO $$ BEGIN DELETE FROM t WHERE id = 1; END $$"])
def test_rows_may_go_with_their_partition_or_by_a_function(postgres, cli, sql):
    postgres("""DROP TABLE t; CREATE TABLE t (id int, n text) PARTITION BY RANGE (id);
                CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (5);
                CREATE TABLE high PARTITION OF t FOR VALUES FROM (5) TO (50);
                CREATE TABLE rest PARTITION OF t DEFAULT""")
    write("in/1.csv", rows(range(10)))
    cli.load_from("in")
    write("in/2.csv", rows([60]))
    assert "would not be loaded again" in cli.load_from("in", "--before", sql).error
    assert cli.load_from("in", "--before", "TRUNCATE rest").counts == {"inserted": 1}


@pytest.mark.parametrize("table", ["t", "v"])
def test_a_function_that_deletes_some_rows_of_a_skipped_file_asks(db, cli, table):
    db("CREATE VIEW v AS SELECT id, n FROM t")
    write("in/1.csv", rows(range(10)))
    cli.load_from("in", table=table)
    write("in/2.csv", rows([60]))
    purge = "DO $$ BEGIN DELETE FROM t WHERE id = 1; END $$"
    assert "would not be loaded again" in cli.load_from("in", "--before", purge, table=table).error
    assert cli.load_from("in", "--before", "SELECT 1", table=table).counts == {"inserted": 1}


def test_a_unique_key_does_not_keep_rows_with_null_in_it_from_doubling(db, cli):
    db("DROP TABLE t; CREATE TABLE t (id int, n text UNIQUE)")
    cli.load("id,n\n1,\n2,\n3,\n", name="1.csv")
    assert "would be there twice" in cli.load("id,n\n3,\n2,\n1,\n", name="2.csv").error


@pytest.mark.parametrize("sql", ["TRUNCATE t", "DELETE FROM t WHERE id > 0", "DO $$ BEGIN TRUNCATE t; END $$"])
@pytest.mark.parametrize("added", ["in/2.csv", "in/1.csv"])
def test_sql_that_deletes_the_rows_of_a_skipped_file_asks(db, cli, sql, added):
    write("in/1.csv", rows(range(3)) + "\n")
    cli.load_from("in", "--before", sql)
    write(added, rows(range(0 if added == "in/1.csv" else 3, 6)))
    assert "would not be loaded again" in cli.load_from("in", "--before", sql).error
    assert db.count() == 3
    cli.load_from("in", "--before", "TRUNCATE t", "--reload", "always")
    assert db.count() == 6


@pytest.mark.parametrize(
    "options",
    [["--before", "DELETE FROM other; DELETE FROM t WHERE id < 0"], ["--before", "TRUNCATE t", "--reload", "changed"]],
)
def test_other_sql_and_an_answer_let_files_be_skipped(db, cli, options):
    db("CREATE TABLE other (id int)")
    for day in range(2):
        write(f"in/{day}.csv", rows([day]))
        assert cli.load_from("in", *options).counts == {"inserted": 1}


def test_rows_that_were_rejected_may_come_again(db, cli):
    db("ALTER TABLE t ADD CONSTRAINT c CHECK (id < 5)")
    cli.load(rows(range(10)), "--error-limit", 5, name="1.csv")
    db("ALTER TABLE t DROP CONSTRAINT c")
    assert cli.load(rows(range(5, 15)), name="2.csv").counts == {"inserted": 10}
