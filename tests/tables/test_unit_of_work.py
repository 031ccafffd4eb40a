"""Whatever writes, and whatever happens at its commit, the rows land once and the report is true."""

import uuid

import pytest

from loadstone.loading.document import Load
from loadstone.loading.engine import run_load
from loadstone.runtime.context import RunContext
from tests.support.commits import lost_commit
from tests.support.graphs import chain, saved, step, transformation, workflow
from tests.support.loadstone import write

RETRIES = {"retries": 2, "retry_wait": "1ms"}
INSERT = step("Insert", "sql", sql="INSERT INTO t VALUES (1)", **RETRIES)
ROWS = step("Rows", "fixed_rows", columns={"id": "int"}, rows=[[1], [2]])
TO_TABLE = step("Out", "table_output", table="t")


@pytest.fixture(autouse=True)
def _table(db, monkeypatch):
    db("CREATE TABLE t (id int)")
    monkeypatch.setattr("loadstone.tables.commit_outcome._RESTART_SECONDS", 0)


def run(cli, url, *options):
    return cli("run", "flow.yaml", "--db", url, "--json", *options)


@pytest.mark.parametrize("arrives", [True, False])
def test_a_sql_step_whose_commit_gets_no_answer_lands_once(postgres, cli, arrives):
    saved("flow.yaml", workflow(INSERT))
    with lost_commit(postgres, b"INSERT INTO t", arrives) as lost:
        assert run(cli, lost.url).code == 0
    assert postgres.rows() == [(1,)]


def test_a_server_that_cannot_say_leaves_the_outcome_unknown(greenplum, cli):
    saved("flow.yaml", workflow(INSERT))
    with lost_commit(greenplum, b"INSERT INTO t") as lost:
        assert "Outcome unknown" in run(cli, lost.url).error
    assert "safe_to_repeat: true" in run(cli, greenplum.url, "--resume").error
    assert greenplum.rows() == [(1,)]


@pytest.mark.parametrize("arrives", [True, False])
def test_a_resumed_sql_step_asks_what_became_of_its_commit(postgres, cli, arrives):
    saved("flow.yaml", workflow(INSERT))
    with lost_commit(postgres, b"INSERT INTO t", arrives, stays_down=True) as lost:
        assert "Outcome unknown" in run(cli, lost.url).error
    assert run(cli, postgres.url, "--resume").code == 0
    assert postgres.rows() == [(1,)]


def test_sql_outside_a_transaction_is_not_retried_once_some_of_it_has_committed(db, cli):
    sql = step("Both", "sql", sql="INSERT INTO t VALUES (1); SELECT 1/0", transaction=False, **RETRIES)
    assert "division by zero. Some of the SQL may have committed" in cli.graph(workflow(sql)).error
    assert db.rows() == [(1,)]


@pytest.mark.parametrize("arrives", [True, False])
def test_a_transformation_whose_commit_gets_no_answer_lands_once(db, cli, arrives):
    saved("rows.yaml", transformation(ROWS, TO_TABLE))
    saved("flow.yaml", workflow(step("Call", "transformation", job="rows.yaml", **RETRIES)))
    with lost_commit(db, b"COPY", arrives) as lost:
        assert run(cli, lost.url).counts == {"inserted": 2}
    assert db.count() == 2


@pytest.mark.parametrize("arrives", [True, False])
def test_a_resumed_transformation_is_found_to_have_committed_and_keeps_its_results(db, cli, arrives):
    count = step("Count", "sql", query='SELECT count(*) AS n FROM "Out"')
    variable = step("Set", "set_variables", variables=[{"name": "N", "column": "n"}])
    saved("rows.yaml", transformation(ROWS, TO_TABLE, count, variable))
    after = step("After", "sql", sql="INSERT INTO t VALUES (100 + ${N})")
    saved("flow.yaml", workflow(step("Call", "transformation", job="rows.yaml", **RETRIES), after))
    with lost_commit(db, b"COPY", arrives, stays_down=True) as lost:
        assert "Outcome unknown" in run(cli, lost.url).error
    assert run(cli, db.url, "--resume").counts == {"inserted": 2}
    assert db.rows() == [(1,), (2,), (102,)]


def test_a_transformation_succeeds_though_a_connection_that_it_only_read_from_is_lost(postgres, cli):
    reader = f"{postgres.url} application_name={postgres.schema}"
    end = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = '{postgres.schema}'"
    steps = [
        step("Read", "table_input", database="reader", query="SELECT 1 AS id"),
        TO_TABLE | {"database": "writer"},
        step("End it", "script", database="writer", sql=end, for_each_row=True),
    ]
    connections = ["--connection", f"reader={reader}", "--connection", f"writer={postgres.url}"]
    assert cli("run", saved("job.yaml", transformation(*steps)), *connections, "--json").counts == {"inserted": 1}
    assert postgres.rows() == [(1,)]


def test_what_a_query_writes_through_a_function_is_committed(postgres, cli):
    postgres("CREATE FUNCTION f() RETURNS int LANGUAGE sql AS 'INSERT INTO t VALUES (7) RETURNING id'")
    assert cli.graph(transformation(step("Read", "table_input", query="SELECT f()"), step("Log", "log"))).code == 0
    assert postgres.rows() == [(7,)]


def test_a_second_database_that_would_refuse_its_commit_keeps_the_first_from_committing(postgres, cli):
    postgres("CREATE TABLE u (id int UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    script = step("Clash", "script", database="two", sql="INSERT INTO u VALUES (1), (1)")
    job = transformation(ROWS, TO_TABLE | {"database": "one"}, script, hops=chain("Rows", "Out"))
    connections = ["--connection", f"one={postgres.url}", "--connection", f"two={postgres.url} application_name=two"]
    assert "duplicate key" in cli("run", saved("job.yaml", job), *connections, "--json").error
    assert postgres.count() == 0


@pytest.mark.parametrize("commit", ["run", "file"])
def test_a_run_that_is_repeated_after_its_commit_reports_what_was_committed(db, commit):
    write("a.csv", "id\n1\nx\n")
    write("b.csv", "id\n2\n")
    job = Load(source="*.csv", target="t", database=db.url, commit=commit, error_limit=1, reload="always")
    context = RunContext(run_id=uuid.uuid4())
    first, second = run_load(job, context).as_json(), run_load(job, context).as_json()
    assert (second["rows"], db.count()) == (first["rows"], 2)
    assert [(file["status"], file["rows"]) for file in second["files"]] == [("loaded", 2), ("loaded", 1)]


@pytest.mark.parametrize("receipts", [True, False])
def test_with_a_commit_for_each_file_only_the_failed_ones_are_retried(postgres, cli, receipts):
    write("a.csv", "id\n1\n")
    write("b.csv", "id\n2\n")
    postgres("CREATE SEQUENCE tries")
    fail_once = "DO $$ BEGIN IF nextval('tries') = 2 THEN RAISE serialization_failure; END IF; END $$"
    job = {"source": "*.csv", "target": "t", "commit": "file", "after": fail_once, "receipts": receipts, **RETRIES}
    result = cli.graph(job)
    assert (result.counts, result.statuses) == ({"inserted": 2}, {"a.csv": "loaded", "b.csv": "loaded"})
    assert postgres.rows() == [(1,), (2,)]


def test_a_load_without_receipts_learns_its_outcome_too(postgres, cli):
    with lost_commit(postgres, b"COPY") as lost:
        assert cli.load("id\n1\n", "--no-receipts", "--db", lost.url).counts == {"inserted": 1}
    assert postgres.count() == 1


@pytest.mark.parametrize("commit", ["run", "file"])
@pytest.mark.parametrize("arrives", [True, False])
def test_a_resumed_load_without_receipts_asks_what_became_of_its_commit(postgres, cli, commit, arrives):
    # The link is cut at the second file's commit.
    marked = int.from_bytes(b"MARK")
    write("in/a.csv", "id\n1\n"), write("in/b.csv", f"id\n{marked}\n"), write("in/c.csv", "id\n3\n")
    load = {"source": "in/", "target": "t", "receipts": False, "commit": commit}
    saved("flow.yaml", workflow(step("Load", "load", job=saved("load.yaml", load))))
    with lost_commit(postgres, b"MARK", arrives, stays_down=True) as lost:
        assert "Outcome unknown" in run(cli, lost.url).error
    assert run(cli, postgres.url, "--resume").counts == {"inserted": 3}
    assert postgres.rows() == [(1,), (3,), (marked,)]
