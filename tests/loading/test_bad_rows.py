import csv
import json
from decimal import Decimal
from pathlib import Path

import pytest

LENIENT = ("--error-limit", "100%")


def test_text_after_a_closing_quote_is_a_reject(db, cli):
    db("CREATE TABLE t (id int, n text)")
    result = cli.predicted_load('id,n\n1,Ada\n2,"Bo"x\n3,Cy\n', "--error-limit", 5)
    assert db.rows() == [(1, "Ada"), (3, "Cy")]
    assert result.json["rejects"] == [
        {
            "file": str(Path("in.csv").resolve()),
            "line": 3,
            "column": None,
            "reason": "text follows a closing quote. A quote inside a quoted field must be doubled",
            "text": '2,"Bo"x',
        }
    ]


@pytest.mark.parametrize("later", ["3,Cy", '3,"Cy"', '3,9" nail'])
def test_an_unclosed_quote_never_swallows_the_next_row(db, cli, later):
    db("CREATE TABLE t (id int, n text)")
    content = f'id,n\n1,Ada\n2,"Bo\n{later}\n'
    assert "line 3: a quote opens here and is never closed" in cli.load(content).error
    assert cli.load(content, "--error-limit", 1).lines == [3]
    assert [id for id, _ in db.rows()] == [1, 3]


def test_a_reject_holds_the_source_text_not_the_mapped_row(db, cli):
    db("CREATE TABLE t (id int, amt numeric)")
    result = cli.predicted_load("id;amt\n1;abc\n", "--map", "amt=amt * 100", *LENIENT)
    assert [reject["text"] for reject in result.json["rejects"]] == ["1;abc"]
    assert db("SELECT source_text FROM _loadstone_rejects") == [("1;abc",)]


def test_wrong_field_counts(db, cli):
    db("CREATE TABLE t (a int, b int, c int)")
    result = cli.predicted_load("a,b,c\n1,2,3\n4,5\n6,7,8,9\n", *LENIENT)
    assert db.rows() == [(1, 2, 3)]
    assert result.reasons == ["expected 3 fields, found 2", "expected 3 fields, found 4"]


@pytest.mark.parametrize("type", ["text", "int", "inet"])
def test_a_nul_byte_is_a_reject_that_is_stored_whole(db, cli, type):
    db(f"CREATE TABLE t (id int, n {type})")
    assert cli.predicted_load(b"id,n\n1,a\x00b\n2,\n", *LENIENT).reasons == ["text cannot hold a NUL byte"]
    assert db.rows() == [(2, None)]
    assert db("SELECT source_text, source_bytes FROM _loadstone_rejects") == [("1,a\\x00b", b"1,a\x00b")]


def test_each_kind_of_constraint_and_an_expression(db, cli):
    db("CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1)")
    db("CREATE TABLE t (id int UNIQUE, n text NOT NULL, qty int CHECK (qty < 9), p int REFERENCES parent, share int)")
    rows = ["1,a,2,1", "2,,2,1", "3,c,9,1", "1,d,2,1", "5,e,2,7", "6,f,0,1", "7,g,5,1"]
    result = cli.predicted_load("\n".join(["id,n,qty,p", *rows]), "--map", "share=10 / qty", *LENIENT)
    found = {reject["line"]: (reject["column"], reject["reason"]) for reject in result.json["rejects"]}
    expected = {3: ("n", "not-null"), 4: ("qty", "check"), 5: ("id", "unique"), 7: ("share", "division by zero")}
    # Greenplum takes a foreign key, but does not enforce it.
    expected |= {} if db.is_greenplum else {6: ("p", "foreign key")}
    assert found.keys() == expected.keys()
    for line, (column, cause) in expected.items():
        assert found[line][0] == column
        assert cause in found[line][1]
    assert db("SELECT id, share FROM t WHERE p = 1 ORDER BY id") == [(1, 5), (7, 2)]


@pytest.mark.parametrize("type", ["varchar(3)", "char(3)", "short"])
@pytest.mark.parametrize("mapping", [[], ["--map", "s=lower(s)"], ["--columns", "s varchar(9)"]])
def test_a_long_text_is_rejected_and_never_cut(db, cli, type, mapping):
    db(f"CREATE DOMAIN short AS varchar(3); CREATE TABLE t (s {type})")
    assert cli.predicted_load("s\nabcdef\nabc\n", *mapping, *LENIENT).lines == [2]
    assert db.rows() == [("abc",)]


def test_a_deferred_foreign_key_gives_a_reject_not_a_failed_commit(postgres, cli):
    postgres("CREATE TABLE p (id int PRIMARY KEY); INSERT INTO p VALUES (1)")
    postgres("CREATE TABLE t (id int, p int REFERENCES p DEFERRABLE INITIALLY DEFERRED)")
    assert cli.predicted_load("id,p\n1,1\n2,9\n", *LENIENT).lines == [3]
    assert postgres.rows() == [(1, 1)]


def test_a_trigger_that_routes_rows_elsewhere(postgres, cli):
    postgres("""CREATE TABLE t (id int); CREATE TABLE elsewhere (id int CHECK (id < 3));
        CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO elsewhere VALUES (NEW.id); RETURN NULL; END';
        CREATE TRIGGER route BEFORE INSERT ON t FOR EACH ROW EXECUTE PROCEDURE route()""")
    assert cli.load("id\n1\n3\n2\n", *LENIENT).counts == {"filtered": 2, "rejected": 1}
    # The table still looks empty, which must not void the receipt.
    assert cli.load("id\n1\n3\n2\n", *LENIENT).statuses == {"in.csv": "skipped"}
    assert postgres.rows("elsewhere") == [(1,), (2,)]


def test_a_trigger_may_correct_a_row_or_refuse_it(postgres, cli):
    postgres("""CREATE TABLE t (id int, n text NOT NULL);
        CREATE FUNCTION correct() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NEW.id = 2 THEN RAISE 'no twos' USING ERRCODE = 'ZZ001'; END IF;
            NEW.n := coalesce(NEW.n, 'mended'); RETURN NEW; END $$;
        CREATE TRIGGER correct BEFORE INSERT ON t FOR EACH ROW EXECUTE PROCEDURE correct()""")
    assert cli.load("id,n\n1,\n2,b\n3,c\n", *LENIENT).reasons == ["no twos"]
    assert postgres.rows() == [(1, "mended"), (3, "c")]


def test_an_exclusion_constraint_is_found_by_bisection(postgres, cli):
    postgres("CREATE TABLE t (during int4range, EXCLUDE USING gist (during WITH &&))")
    content = 'during\n"[1,5)"\n"[4,6)"\n"[5,9)"\n'
    assert cli.load(content, "--dry-run").json["unpredicted"] == ["the exclusion constraint t_during_excl"]
    assert cli.load(content, *LENIENT).lines == [3]
    assert postgres.count() == 2


def test_a_row_may_refer_to_one_in_a_later_block(postgres, cli, small_blocks):
    postgres("CREATE TABLE t (id int PRIMARY KEY CHECK (id <> 5000), parent int REFERENCES t)")
    good = [f"{id},{id + 1}" for id in range(1, 900)] + ["900,"]
    result = cli.predicted_load("\n".join(["id,parent", *good, "5002,5001", "5001,5000", "5000,1"]), *LENIENT)
    assert result.counts == {"inserted": 900, "rejected": 3}


def test_a_reject_does_not_take_a_unique_key_from_a_good_row(postgres, cli):
    postgres("CREATE TABLE t (a int UNIQUE, b int UNIQUE, c int CHECK (c > 0)); INSERT INTO t VALUES (9, 9, 1)")
    rows = ["1,1,0", "1,1,1", "1,2,1", "3,2,1", "4,9,1", "4,4,1"]
    assert cli.predicted_load("\n".join(["a,b,c", *rows]), *LENIENT).lines == [2, 4, 6]
    assert postgres.rows() == [(1, 1, 1), (3, 2, 1), (4, 4, 1), (9, 9, 1)]


def test_a_partial_unique_index_on_an_expression(postgres, cli):
    postgres("CREATE TABLE t (mail text, live bool); CREATE UNIQUE INDEX ON t (lower(mail)) WHERE live")
    assert cli.predicted_load("mail,live\nA,t\na,f\na,t\n,t\n,t\n", *LENIENT).lines == [4]


def test_bad_rows_of_every_kind_across_many_blocks(db, cli, small_blocks):
    db("CREATE TABLE t (id int PRIMARY KEY, amt numeric(5, 1) CHECK (amt >= 0), ip inet)")
    faults = ["{0},x,::1", "{0},-1,::1", "1,1,::1", "{0},1,nowhere", "{0},1", "{0},99999,::1"]
    rows = [(faults[id // 97 % 6] if id % 97 == 0 else "{0},1.5,::1").format(id) for id in range(1, 2001)]
    result = cli.predicted_load("\n".join(["id,amt,ip", *rows]), *LENIENT)
    assert result.lines == [id + 1 for id in range(97, 2001, 97)]
    assert db("SELECT count(*), sum(amt) FROM t") == [(1980, Decimal("2970.0"))]
    assert db("SELECT source_text FROM _loadstone_rejects ORDER BY line") == [(row,) for row in rows[96::97]]


@pytest.mark.parametrize(("limit", "loads"), [("1", False), ("2", True), ("19.9%", False), ("20%", True)])
def test_the_limit_allows_exactly_what_it_says(db, cli, limit, loads):
    db("CREATE TABLE t (id int CHECK (id > 0))")
    result = cli.load("id\nx\n0\n" + "1\n" * 8, "--error-limit", limit)
    assert (result.code, db.count(), result.lines) == ((0, 8, [2, 3]) if loads else (1, 0, [2, 3]))


def test_300_bad_rows_fail_a_limit_of_ten_percent(db, cli):
    db("CREATE TABLE t (id int); INSERT INTO t VALUES (7)")
    result = cli.load("id\n" + "x\n" * 300, "--error-limit", "10%", "--rejects", "bad.csv")
    assert "the error limit of 10% allows 30 in" in result.error
    assert result.lines == list(range(2, 102))
    assert len(Path("bad.csv").read_text().splitlines()) > 100
    assert (db.rows(), db.count("_loadstone_receipts"), db.count("_loadstone_rejects")) == ([(7,)], 0, 0)


def test_each_file_must_meet_a_percentage(db, cli):
    db("CREATE TABLE t (id int)")
    Path("a.csv").write_text("id\n" + "1\n" * 100)
    assert "b.csv" in cli.load("id\nx\n1\n", "a.csv", "--error-limit", "10%", name="b.csv").error


@pytest.mark.parametrize("limit", ["5", "1%"])
def test_a_hopeless_load_stops_early(db, cli, small_blocks, limit):
    db("CREATE TABLE t (id int)")
    result = cli.load("id\n" + "wrong\n" * 50_000, "--error-limit", limit)
    assert result.error.startswith("At least")
    assert result.json["rows"]["read"] < 5000


def test_a_bad_start_is_not_hopeless_if_the_file_is_long(db, cli, monkeypatch):
    monkeypatch.setattr("loadstone.files.disk.CHUNK_BYTES", 8192)
    monkeypatch.setattr("loadstone.formats.records.BLOCK_BYTES", 8192)
    db("CREATE TABLE t (id int)")
    assert cli.load("id\n" + "wrong\n" * 2000 + "1\n" * 38_000, "--error-limit", "5%").counts["inserted"] == 38_000


def test_the_rejects_file_is_safe_in_a_spreadsheet_and_exact_as_json(db, cli):
    db("CREATE TABLE t (id int)")
    cli.load("id\n=cmd()\n", "--rejects", "bad.csv")
    cli.load("id\n=cmd()\n", "--rejects", "bad.jsonl")
    (row,) = csv.DictReader(Path("bad.csv").read_text().splitlines())
    assert (row["line"], row["column"], row["text"]) == ("2", "id", "'=cmd()")
    assert json.loads(Path("bad.jsonl").read_text())["text"] == "=cmd()"


def test_the_rejects_file_cannot_be_a_source(db, cli):
    db("CREATE TABLE t (id int)")
    assert "is among the files to load" in cli.load("id\n1\n", "--rejects", "in.csv").misuse
    assert Path("in.csv").read_text() == "id\n1\n"


def test_a_limit_that_is_passed_in_the_middle_of_a_copy_is_the_error_that_is_named(db, cli, small_blocks):
    db("CREATE TABLE t (id int)")
    assert "limit" in cli.load("id\n" + "1234567\n" * 3000 + "1,2\n" + "1234567\n" * 3000).error
