import random

import pytest

from tests.support.loadstone import write

MERGE = ("--mode", "merge")
LENIENT = ("--error-limit", "100%")


def test_the_last_row_of_a_key_wins(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, v text)")
    assert cli.predicted_load("id,v\n5,a\n5,b\n", *MERGE).counts == {"inserted": 1, "superseded": 1}
    assert db.rows() == [(5, "b")]


def test_files_are_read_in_name_order(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, v text)")
    cli.load_from(write("b.csv", "id,v\n5,b\n"), write("a.csv", "v,id\na,5\n"), *MERGE, "--file-order", "name")
    assert db.rows() == [(5, "b")]


@pytest.mark.parametrize(
    ("type", "stored", "given"), [("numeric", "1.0", "1.00"), ("json", "[1]", "[2]"), ("point", "(1,1)", "(1,2)")]
)
def test_a_change_is_seen_where_equality_is_blind(db, cli, type, stored, given):
    db(f"CREATE TABLE t (id int PRIMARY KEY, v {type}); INSERT INTO t VALUES (1, '{stored}'), (2, '{stored}')")
    assert cli.load(f"id;v\n1;{given}\n2;{stored}\n", *MERGE).counts == {"updated": 1, "unchanged": 1}
    assert db("SELECT v::text FROM t ORDER BY id") == [(given,), (stored,)]


def test_an_unchanged_row_is_not_rewritten(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, v text, n int)")
    db("INSERT INTO t VALUES (1, repeat('long', 9000), NULL)")
    before = db("SELECT ctid FROM t")
    assert cli.predicted_load(f"id,v,n\n1,{'long' * 9000},\n", *MERGE).counts == {"unchanged": 1}
    assert db("SELECT ctid FROM t") == before


def test_a_null_key_is_a_reject_each_time(db, cli):
    db("CREATE TABLE t (id int, v text)")
    for _ in range(2):
        assert cli.predicted_load("id,v\n,a\n1,b\n", *MERGE, "--match", "id", "--again", *LENIENT).lines == [2]
    assert db.rows() == [(1, "b")]


@pytest.mark.parametrize("shape", ["plain", "partitioned"])
@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("insert", [(1, "new"), (1, "old"), (2, "kept"), (15, "added")]),
        ("replace", [(1, "new"), (15, "added")]),
        ("update", [(1, "new"), (2, "kept")]),
        ("merge", [(1, "new"), (2, "kept"), (15, "added")]),
    ],
)
def test_every_mode_with_quoted_names_and_no_index(db, cli, shape, mode, expected):
    table = '"My Orders"'
    create = f'CREATE TABLE {table} ("OrderId" int, "select" text)'
    if shape == "plain":
        db(create)
    elif db.is_greenplum:
        db(f'{create} PARTITION BY RANGE ("OrderId") (START (0) END (20) EVERY (10))')
    else:
        db(f"""{create} PARTITION BY RANGE ("OrderId");
               CREATE TABLE low PARTITION OF {table} FOR VALUES FROM (0) TO (10);
               CREATE TABLE high PARTITION OF {table} FOR VALUES FROM (10) TO (20)""")
    db(f"INSERT INTO {table} VALUES (1, 'old'), (2, 'kept')")
    match = ["--match", "OrderId"] if mode in ("update", "merge") else []
    homeless = "99,nowhere\n" if shape == "partitioned" else ""
    result = cli.predicted_load(
        f"OrderId,select\n1,new\n15,added\n{homeless}", "--mode", mode, *match, *LENIENT, table=table
    )
    assert db.rows(table) == expected
    assert result.lines == ([4] if homeless and mode != "update" else [])


def test_a_match_column_among_the_update_columns_is_not_set(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, v text, w text); INSERT INTO t VALUES (1, 'a', 'a')")
    if not db.is_greenplum:
        db("""CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''id was set''; END';
              CREATE TRIGGER refuse AFTER UPDATE OF id ON t FOR EACH ROW EXECUTE PROCEDURE refuse()""")
    assert cli.load("id,v,w\n1,b,b\n2,c,c\n", *MERGE, "--update-columns", "id,v").counts == {
        "inserted": 1,
        "updated": 1,
    }
    assert db.rows() == [(1, "b", "a"), (2, "c", "c")]


def test_order_columns_rank_the_input_and_guard_the_stored_row(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, at int, v text); INSERT INTO t SELECT generate_series(1, 3), 5, 'x'")
    content = "id,at,v\n1,9,newest\n1,7,newer\n1,,undated\n2,4,stale\n3,5,first\n3,5,second\n"
    assert cli.predicted_load(content, *MERGE, "--order-by", "at").counts == {"updated": 2, "superseded": 4}
    assert db.rows() == [(1, 9, "newest"), (2, 5, "x"), (3, 5, "second")]


def test_a_change_feed_with_its_own_order_and_operation(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    content = "seq,op,id,v\n10,D,1,\n9,U,1,z\n3,U,2,c\n4,D,3,\n5,I,4,d\n"
    result = cli.predicted_load(content, *MERGE, "--order-by", "seq", "--delete-when", "op = 'D'")
    assert result.counts == {"inserted": 1, "updated": 1, "deleted": 1, "superseded": 1, "unmatched": 1}
    assert db.rows() == [(2, "c"), (4, "d")]


def test_an_update_condition_holds_a_row_back_and_an_or_stays_inside_it(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 5), (2, 5), (3, 5)")
    condition = "ext.n > into_table.n OR ext.n = 0 -- a reset"
    result = cli.predicted_load("id,n\n1,4\n2,0\n9,9\n", "--mode", "update", "--update-when", condition)
    assert result.counts == {"updated": 1, "unchanged": 1, "unmatched": 1}
    assert db.rows() == [(1, 5), (2, 0), (3, 5)]


def test_a_name_that_could_be_either_side_is_asked_about(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, n int)")
    assert "Write ext.COLUMN for the input row" in cli.load("id,n\n1,0\n", *MERGE, "--delete-when", "n = 0").error


def test_a_condition_that_fails_on_a_row_rejects_it(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 5), (2, 5)")
    assert cli.predicted_load("id,n\n1,2\n1,0\n2,1\n", *MERGE, "--update-when", "10 / ext.n > 1", *LENIENT).lines == [3]
    assert db.rows() == [(1, 2), (2, 1)]


def test_columns_that_the_job_does_not_fill(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, v text, note text DEFAULT 'new'); INSERT INTO t VALUES (1, 'a', 'mine')")
    cli.predicted_load("id,v\n1,b\n2,c\n", *MERGE)
    assert db.rows() == [(1, "b", "mine"), (2, "c", "new")]


def test_an_input_row_counts_once_however_many_stored_rows_it_changes(db, cli):
    db("CREATE TABLE t (id int, v text); INSERT INTO t VALUES (1, 'a'), (1, 'b'), (1, 'c')")
    assert cli.predicted_load("id,v\n1,b\n", *MERGE, "--match", "id").counts == {"updated": 1}
    assert db.rows() == [(1, "b")] * 3


def test_a_rejected_row_supersedes_no_good_one(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n > 0))")
    result = cli.predicted_load("id,n\n1,7\n" + "1,0\n" * 50 + "2,2\n", *MERGE, *LENIENT)
    assert result.counts == {"inserted": 2, "rejected": 50}
    assert db.rows() == [(1, 7), (2, 2)]


def test_nor_does_one_that_a_trigger_refuses(postgres, cli):
    postgres("""CREATE TABLE t (id int PRIMARY KEY, n int);
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no zeros''; END';
        CREATE TRIGGER refuse BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.n = 0) EXECUTE PROCEDURE refuse()""")
    assert cli.load("id,n\n1,7\n1,0\n2,2\n", *MERGE, *LENIENT).counts == {"inserted": 2, "rejected": 1}
    assert postgres.rows() == [(1, 7), (2, 2)]


def test_a_second_unique_key(postgres, cli):
    postgres("CREATE TABLE t (id int PRIMARY KEY, mail text UNIQUE, n int)")
    postgres("INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0)")
    content = "id,mail,n\n7,a,1\n1,a,1\n8,b,1\n2,z,1\n9,c,1\n"
    assert cli.predicted_load(content, *MERGE, *LENIENT).lines == [2, 6]
    assert postgres.rows() == [(1, "a", 1), (2, "z", 1), (3, "c", 0), (8, "b", 1)]


def test_a_delete_that_another_table_forbids_is_a_reject(postgres, cli):
    postgres("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    postgres("CREATE TABLE child (t int REFERENCES t); INSERT INTO child VALUES (1)")
    assert cli.predicted_load("id\n1\n2\n", *MERGE, "--delete-when", "true", *LENIENT).lines == [2]
    assert postgres.rows() == [(1,)]


def test_a_table_with_no_primary_key_needs_match_columns(db, cli):
    db("CREATE TABLE t (id int, v text)")
    assert cli.load("id,v\n1,a\n", *MERGE).error.endswith("--match COLUMN  name the columns that identify a row")


@pytest.mark.parametrize("seed", range(3))
def test_a_random_merge_agrees_with_doing_it_row_by_row(db, cli, small_blocks, seed):
    chance = random.Random(seed)
    model = {id: chance.randrange(1, 4) for id in range(0, 300, 2)}
    db("CREATE TABLE t (id int PRIMARY KEY, n int)")
    db("INSERT INTO t SELECT unnest(%s::int[]), unnest(%s::int[])", list(model), list(model.values()))
    rows = [(chance.randrange(300), chance.choice([0, 1, 2, 3, "bad"])) for _ in range(900)]
    model |= {id: n for id, n in rows if n != "bad"}
    content = "id,n\n" + "".join(f"{id},{n}\n" for id, n in rows)
    cli.predicted_load(content, *MERGE, "--delete-when", "ext.n = 0", *LENIENT)
    assert db.rows() == sorted((id, n) for id, n in model.items() if n)


def test_unique_values_may_move_along_from_row_to_row(postgres, cli):
    postgres("CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    assert cli.predicted_load("id,u\n1,2\n2,3\n3,4\n", *MERGE).counts == {"updated": 3}


def test_a_merge_can_insert_the_rows_that_have_no_key(cli, db):
    db("CREATE TABLE t (a int, b int, v text, UNIQUE (a, b))")
    write("in.csv", "a,b,v\n1,,x\n1,,y\n1,1,x\n1,1,y\n")
    job = "{source: in.csv, reload: always, target: {table: t, mode: merge, match: [a, b], insert_null_keys: true}}"
    for options in (["--dry-run"], []):
        assert cli.run(job, *options).counts == {"inserted": 3, "superseded": 1}
    assert cli.run(job).counts == {"inserted": 2, "superseded": 1, "unchanged": 1}


def test_the_first_row_of_a_key_can_win_and_new_rows_keep_their_order(cli, postgres):
    postgres("CREATE TABLE t (n serial, id int, v text)")
    write("in.csv", "id,v\n7,a\n3,b\n7,c\n")
    job = "{source: in.csv, target: {table: t, mode: merge, match: id, first_wins: true}}"
    assert cli.run(job).counts == {"inserted": 2, "superseded": 1}
    assert postgres.rows() == [(1, 7, "a"), (2, 3, "b")]
