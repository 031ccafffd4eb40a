"""A file that comes again under another name."""

import gzip
from pathlib import Path

import pytest

from tests.support.database import wait_until
from tests.support.graphs import step, transformation
from tests.support.loadstone import start, write

ROWS = "id,n\n1,a\n2,b\n"


@pytest.fixture(autouse=True)
def _table(db):
    db("CREATE TABLE t (id int, n text, origin text)")


@pytest.mark.parametrize("copy", [ROWS, gzip.compress(ROWS.encode())], ids=["plain", "gzip"])
def test_a_copy_asks_and_is_then_skipped_for_good(db, cli, copy):
    cli.load(ROWS, name="in/orders.csv")
    error = cli.load(copy, name="in/orders (1).csv").error
    assert all(
        part in error for part in ("same content as", "in/orders.csv", "--same-content skip", "--same-content load")
    )
    assert cli.load_from("in/", "--same-content", "skip").counts == {}
    assert set(cli.load_from("in/").statuses.values()) == {"skipped"}
    assert db.count() == 2


def test_a_copy_loads_when_that_is_chosen(db, cli):
    cli.load(ROWS, name="a.csv")
    assert cli.load(ROWS, "--same-content", "load", name="b.csv").counts == {"inserted": 2}


def test_a_renamed_folder_asks_and_a_skipped_copy_can_still_grow(db, cli):
    cli.load(ROWS, name="in/a.csv")
    Path("in").rename("moved")
    write("moved/b.csv", "id,n\n3,c\n")
    assert "same content" in cli.load_from("moved/").error
    assert cli.load_from("moved/", "--same-content", "skip").statuses == {"a.csv": "skipped", "b.csv": "loaded"}
    assert cli.load(ROWS + "4,d\n", name="moved/a.csv").counts == {"inserted": 1}
    assert db.count() == 4


@pytest.mark.parametrize("options", [[], ["--commit", "file"], ["--mode", "replace"]])
def test_one_wildcard_that_matches_both_copies(db, cli, options):
    write("in/a.csv", ROWS)
    write("in/b.csv", ROWS)
    assert "same content" in cli.load_from("in/*.csv", *options).error
    assert cli.load_from("in/*.csv", "--same-content", "skip", *options).statuses["b.csv"] == "skipped"
    assert db.count() == 2


def test_a_path_that_goes_back_to_an_earlier_content_asks(cli):
    cli.load(ROWS)
    cli.load("id,n\n3,c\n")
    assert "same content" in cli.load(ROWS).error


def test_the_copy_is_named_and_not_the_keys_that_it_repeats(db, cli):
    db("CREATE TABLE keyed (id int PRIMARY KEY, n text)")
    cli.load(ROWS, name="a.csv", table="keyed")
    assert "same content" in cli.load(ROWS, name="b.csv", table="keyed").error


def test_there_is_no_question_where_the_stored_rows_differ_or_there_are_none(db, cli):
    for name in ("a", "b"):
        assert cli.load("id,n\n", name=f"empty_{name}.csv").counts == {}
        assert cli.load(ROWS, "--map", f"origin='{name}'", name=f"mapped_{name}.csv").counts == {"inserted": 2}
        assert cli.load(ROWS, "--file-column", "origin", name=f"named_{name}.csv").counts == {"inserted": 2}
    assert cli.load(ROWS, "--mode", "merge", "--match", "id", name="merged.csv").code == 0


@pytest.mark.parametrize("copy", [ROWS + "3,c\n", ROWS.replace("\n", "\r\n").replace(",", ";")])
def test_a_copy_that_has_grown_or_was_saved_again_asks_too(db, cli, copy):
    write("in/orders.csv", ROWS), write("in/orders (1).csv", copy)
    assert "repeats the rows of" in cli.load_from("in/").error
    cli.load_from("in/orders.csv")
    assert "orders (1).csv repeats the rows of" in cli.load_from("in/").error
    assert db.count() == 2
    assert cli.load_from("in/", "--same-content", "load").code == 0


def test_a_file_that_only_starts_with_the_same_row_loads(db, cli):
    for number, rows in enumerate([ROWS, "id,n\n1,a\n2,x\n", "id,n\n1,a\n2,y\n3,z\n"]):
        assert cli.load(rows, name=f"{number}.csv").code == 0


@pytest.mark.parametrize("bad", ["1,a", "3,c"])
def test_a_corrected_copy_under_another_name_asks(db, cli, bad):
    right = ROWS + "3,c\n"
    cli.load(right.replace(bad, "x,x"), "--error-limit", 1, name="a.csv")
    assert "fixed.csv repeats the rows of" in cli.load(right, name="fixed.csv").error


def test_a_transformation_asks_about_a_grown_copy_too(db, cli):
    cli.load(ROWS, name="a.csv")
    write("b.csv", ROWS + "3,c\n")
    job = transformation(step("Read", "file_input", path="b.csv"), step("Write", "table_output", table="t"))
    assert "b.csv repeats the rows of" in cli.graph(job).error
    assert db.count() == 2


@pytest.fixture
def family(postgres):
    postgres("""CREATE TABLE whole (id int, n text) PARTITION BY RANGE (id);
                CREATE TABLE low PARTITION OF whole FOR VALUES FROM (0) TO (10);
                CREATE TABLE high PARTITION OF whole FOR VALUES FROM (10) TO (20);
                CREATE VIEW shown AS SELECT * FROM whole; CREATE VIEW shown_again AS SELECT * FROM shown""")
    return postgres


@pytest.mark.parametrize("tables", [("low", "whole"), ("whole", "low"), ("shown", "whole"), ("low", "shown_again")])
def test_a_file_that_a_partition_a_parent_or_a_view_has_had_asks(family, cli, tables):
    first, second = tables
    cli.load(ROWS, table=first)
    for options in [[], ["--dry-run"]]:
        assert f"which was loaded into {family.schema}.{first} on" in cli.load(ROWS, *options, table=second).error
    assert "repeats the rows of" in cli.load(ROWS + "3,c\n", table=second).error
    assert cli.load(ROWS, "--same-content", "skip", table=second).statuses == {"in.csv": "skipped"}
    assert family.count("whole") == 2
    assert cli.load(ROWS, "--same-content", "load", table=second).counts == {"inserted": 2}


@pytest.mark.parametrize("tables", [("low", "whole"), ("whole", "low"), ("shown", "whole")])
def test_loads_into_tables_that_share_rows_take_turns(family, cli, tables):
    cli.load(ROWS, name="earlier.csv")
    family("CREATE TABLE gate ()")
    wait = f"LOCK gate /* {family.schema} */"
    with family.connect() as gatekeeper:
        gatekeeper.execute("LOCK gate")
        first = start("load", write("a.csv", ROWS), "--db", family.url, "--table", tables[0], "--after", wait)
        wait_until(lambda: family.is_running(wait))
        assert "--lock-timeout" in cli.load(ROWS, "--lock-timeout", "1s", table=tables[1]).error
        if tables[0] == "low":
            assert cli.load("id,n\n10,x\n", name="other.csv", table="high").counts == {"inserted": 1}
    assert first.wait() == 0
    assert "which was loaded into" in cli.load(ROWS, table=tables[1]).error


def test_a_view_of_a_plain_table_counts_for_a_transformation_too(postgres, cli):
    postgres("CREATE VIEW shown AS SELECT id, n FROM t")
    cli.load(ROWS, name="a.csv", table="shown")
    job = transformation(step("Read", "file_input", path="a.csv"), step("Write", "table_output", table="t"))
    assert "same content" in cli.graph(job).error


def test_a_partition_that_has_lost_the_rows_is_no_reason_to_ask(family, cli):
    family("INSERT INTO high VALUES (10, 'x')")
    cli.load(ROWS, table="low")
    family("TRUNCATE low")
    assert cli.load(ROWS, table="whole").counts == {"inserted": 2}
    cli.load("id,n\n5,e\n", "--mode", "replace", name="other.csv", table="low")
    assert cli.load(ROWS, table="low").counts == {"inserted": 2}


def test_a_partition_that_was_loaded_and_then_attached_counts(family, cli):
    family("CREATE TABLE staged (id int, n text)")
    cli.load("id,n\n25,a\n", table="staged")
    family("ALTER TABLE staged RENAME TO top; ALTER TABLE whole ATTACH PARTITION top FOR VALUES FROM (20) TO (30)")
    assert "same content" in cli.load("id,n\n25,a\n", name="renamed.csv", table="whole").error
