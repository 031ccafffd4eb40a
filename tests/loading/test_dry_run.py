def test_it_shows_sample_changes(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, a text, b text); INSERT INTO t VALUES (1, 'x', 'same'), (2, 'x', 'x')")
    result = cli.load(
        "id,a,b\n1,y,same\n2,gone,\n3,new,\n", "--mode", "merge", "--delete-when", "ext.a = 'gone'", "--dry-run"
    )
    assert result.json["samples"] == [
        {"action": "inserted", "values": {"id": "3", "a": "new", "b": None}, "before": {}},
        {"action": "updated", "values": {"id": "1", "a": "y", "b": "same"}, "before": {"a": "x"}},
        {"action": "deleted", "values": {"id": "2"}, "before": {}},
    ]
    assert "a: x → y" in result.err


def test_it_moves_no_sequence_runs_no_sql_and_makes_no_table(db, cli):
    db("CREATE SEQUENCE s; CREATE TABLE t (id serial PRIMARY KEY, n int, m int NOT NULL)")
    sql = "SELECT nextval('s')"
    result = cli.load("n\n1\n2\n", "--map", "m=nextval('s')", "--before", sql, "--after", sql, "--dry-run")
    assert result.counts == {"inserted": 2}
    assert result.json["unpredicted"] == ["the SQL before the load", "the SQL after the load"]
    assert db("SELECT nextval('s'), nextval('t_id_seq')") == [(1, 1)]
    assert cli.load("n\n1\n", "--create", "--dry-run", table="u").counts == {"inserted": 1}
    assert not any(map(db.exists, ["u", "_loadstone_receipts"]))


def test_it_fires_no_trigger_and_lets_no_function_write(postgres, cli):
    postgres("""CREATE SEQUENCE s; CREATE TABLE t (id int);
        CREATE FUNCTION tick() RETURNS bigint LANGUAGE sql AS 'SELECT nextval(''s'')';
        CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM tick(); RETURN NEW; END';
        CREATE TRIGGER fire AFTER INSERT ON t FOR EACH ROW EXECUTE PROCEDURE fire()""")
    assert cli.load("id\n1\n", "--dry-run").json["unpredicted"] == ["what the table's triggers do"]
    assert "read-only" in cli.load("id\n1\n", "--map", "id=tick()", "--dry-run").error
    assert postgres.value("SELECT nextval('s')") == 1


def test_it_predicts_a_failure_and_still_gives_the_counts(db, cli):
    db("CREATE TABLE t (id int)")
    result = cli.load("id\n" + "1\nx\n" * 200, "--dry-run")
    assert result.error.startswith("200 bad rows, and the error limit is 0.")
    assert result.json["rows"]["inserted"] == 200


def test_it_predicts_a_skip(db, cli):
    db("CREATE TABLE t (id int)")
    cli.load("id\n1\n")
    assert cli.load("id\n1\n", "--dry-run").statuses == {"in.csv": "skipped"}


def test_it_names_what_only_the_real_run_can_show(postgres, cli):
    postgres("CREATE TABLE t (id int PRIMARY KEY, u int UNIQUE, g int GENERATED ALWAYS AS (10 / u) STORED)")
    postgres("CREATE TABLE child (u int REFERENCES t (u))")
    assert cli.load("id,u\n1,0\n", "--mode", "merge", "--dry-run").json["unpredicted"] == [
        "rows that swap values of the unique key t_u_key",
        "updates of what child_u_fkey refers to",
        "the generated column g",
    ]
