import pytest

REPLACE = ("--mode", "replace")


def test_it_swaps_the_content_whatever_the_receipts_say(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (9)")
    for _ in range(2):
        assert cli.predicted_load("id\n1\n2\n", *REPLACE).counts == {"inserted": 2}
        assert db.rows() == [(1,), (2,)]


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL", "RESTRICT"])
def test_it_never_touches_a_table_that_refers_to_it(postgres, cli, action):
    postgres("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    postgres(f"CREATE TABLE child (t int REFERENCES t ON DELETE {action}); INSERT INTO child VALUES (1)")
    assert "--mode merge" in cli.load("id\n1\n2\n", *REPLACE).error
    assert (postgres.rows(), postgres.rows("child")) == ([(1,)], [(1,)])
    postgres("DELETE FROM child")
    assert cli.load("id\n1\n2\n", *REPLACE).counts == {"inserted": 2}


def test_a_reader_with_an_older_snapshot_still_sees_the_old_rows(db, cli):
    db("CREATE TABLE t (id int); INSERT INTO t VALUES (9); CREATE TABLE other (id int)")
    with db.connect() as reader:
        reader.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT * FROM other")
        cli.load("id\n1\n", *REPLACE)
        assert reader.execute("SELECT * FROM t").fetchall() == [(9,)]
    assert db.rows() == [(1,)]


@pytest.mark.parametrize("content", ["id\n", "id\nbad\n"])
def test_it_fails_if_no_row_survives_unless_allowed(db, cli, content):
    db("CREATE TABLE t (id int); INSERT INTO t VALUES (9)")
    assert "--allow-empty" in cli.load(content, *REPLACE, "--error-limit", 1).error
    assert db.rows() == [(9,)]
    assert cli.load(content, *REPLACE, "--error-limit", 1, "--allow-empty").code == 0
    assert db.rows() == []


@pytest.mark.parametrize("source", ["none*.csv", "in.csv"])
def test_allowing_no_input_does_not_empty_the_table(db, cli, tmp_path, source):
    db("CREATE TABLE t (id int); INSERT INTO t VALUES (9)")
    (tmp_path / "in.csv").touch()
    assert cli.load_from(source, *REPLACE, "--allow-nothing").counts == {}
    assert db.rows() == [(9,)]
