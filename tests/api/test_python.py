import datetime
import json
import logging
import os
import pickle
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest

import loadstone
from tests.support.database import wait_until

# Apart from the other packages, since PyArrow imports pandas wherever it finds it, which slows every test's start.
FRAMES = Path(sys.prefix) / "frames"


@pytest.fixture
def load(db):
    db("CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n > 0))")
    return lambda source, **settings: loadstone.load(source, table="t", db=db.url, **settings)


def python(code, *arguments, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, env=os.environ | environment
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_import_brings_no_heavy_library_and_every_public_name_exists():
    code = """
import sys, loadstone
print([name for name in ("pyarrow", "pydantic", "psycopg", "numpy", "duckdb", "typer") if name in sys.modules])
print(callable(loadstone.load), all(getattr(loadstone, name) for name in loadstone.__all__))"""
    assert python(code) == "[]\nTrue True\n"


def test_a_file_loads_once_with_no_output_and_no_signal_handler(load, db, capfd, monkeypatch):
    monkeypatch.setattr(signal, "signal", None)
    Path("in.csv").write_text("id;n\n1;5\n2;-1\n")
    report = load(Path("in.csv"), delimiter=";", error_limit=1, lock_timeout=datetime.timedelta(minutes=1))
    assert report.rows == loadstone.Counts(read=2, inserted=1, rejected=1)
    assert [(reject.line, reject.text) for reject in report.rejects] == [(3, "2;-1")]
    assert json.loads(json.dumps(report.as_json()))["rows"]["inserted"] == 1
    assert [file.status for file in load(["in.csv"]).files] == ["skipped"]
    assert db.rows() == [(1, 5)]
    assert capfd.readouterr() == ("", "")


def test_a_stream_has_receipts_rejects_and_a_replay(load, db, cli):
    first, second = pa.table({"id": [1, 2], "n": [5, -1]}), pa.table({"id": [3], "n": [7]})
    assert load(first, dry_run=True, error_limit=1).rows.inserted == 1
    assert [(each.file, each.line) for each in load(first, error_limit=1).rejects] == [("<data frame>", 2)]
    assert load(first).rows.read == 0
    assert load(second).rows.inserted == 1
    with pytest.raises(loadstone.LoadstoneError, match="same_content='skip'"):
        load(second, name="again")
    cli.on_table("rejects", "export", "fixed")
    Path("fixed").write_text(Path("fixed").read_text().replace("-1", "6"))
    assert cli.on_table("rejects", "replay", "fixed").counts == {"inserted": 1}
    assert load(pa.table({"id": [3, 4], "n": [8, 9]}), mode="merge").rows == loadstone.Counts(2, 1, 1)
    assert db.rows() == [(1, 5), (2, 6), (3, 8), (4, 9)]


def test_the_same_rows_in_other_batches_are_not_added_twice(db):
    rows = pa.table({"n": range(100)})
    loadstone.load(rows, table="t", db=db.url, create=True)
    with pytest.raises(loadstone.LoadstoneError, match="would double rows"):
        loadstone.load(rows.to_reader(7), table="t", db=db.url)
    assert db.count() == 100


def test_a_duckdb_relation_makes_a_table_with_its_types(db):
    query = "SELECT i, DATE '2026-01-04' AS day, 1.50::decimal(5, 2) AS price, '' AS empty FROM range(70000) r(i)"
    assert loadstone.load(duckdb.sql(query), table="t", db=db.url, create=True).rows.inserted == 70_000
    assert db("SELECT * FROM t WHERE i = 69999") == [(69_999, datetime.date(2026, 1, 4), Decimal("1.50"), "")]


@pytest.mark.skipif(not FRAMES.exists(), reason="`make frames` installs pandas and Polars")
def test_pandas_and_polars_frames_load(db):
    code = """
import sys, loadstone, pandas as pd, polars as pl
def load(frame, table): loadstone.load(frame, table=table, db=sys.argv[1], create=True)
frame = pd.DataFrame({"id": [1, 2, 3, 4], "n": [1, None, 3, 4], "kind": pd.Categorical(list("abab"))})
load(frame.iloc[[3, 0, 1]], "picked")
load(frame[["kind"]].set_axis(pd.RangeIndex(10, 50, 10, name="id")), "indexed")
texts = {"id": [1, 2], "name": ["a rather long name", None], "tags": [["x"], []], "o": [{"k": "v"}, None]}
load(pl.DataFrame(texts).with_columns(kind=pl.col("name").cast(pl.Categorical)), "polars")
try:
    load(pd.DataFrame({"mixed": [1, "a"]}), "mixed")
except loadstone.LoadstoneError as error:
    print("column mixed" in str(error))"""
    assert python(code, db.url, PYTHONPATH=str(FRAMES)) == "True\n"
    assert db.rows("picked") == [(1, 1, "a"), (2, None, "b"), (4, 4, "b")]
    assert db("SELECT id, kind FROM indexed ORDER BY 1") == [(10, "a"), (20, "b"), (30, "a"), (40, "b")]
    name = "a rather long name"
    assert db.rows("polars") == [(1, name, ["x"], {"k": "v"}, name), (2, None, [], None, None)]


def test_a_stream_is_read_on_the_callers_thread_and_its_failure_loads_nothing(load, db):
    cursor, schema = sqlite3.connect(":memory:"), pa.schema({"id": pa.int64()})

    def batches(query):
        yield pa.record_batch([[1]], schema)
        yield pa.record_batch([cursor.execute(query).fetchone()], schema)

    with pytest.raises(sqlite3.OperationalError):
        load(pa.RecordBatchReader.from_batches(schema, batches("SELECT nothing")))
    assert db.count() == 0
    assert load(pa.RecordBatchReader.from_batches(schema, batches("SELECT 2"))).rows.inserted == 2


def test_a_database_is_a_source(load, db):
    db("CREATE TABLE u (id int, n int); INSERT INTO u VALUES (1, 5)")
    assert load(db.url, from_table="u").rows.inserted == 1
    assert load(db.url, query="SELECT 2 AS id").rows.inserted == 1


def test_a_run_date_is_the_day_in_the_callers_zone(db):
    Path("20260110.csv").write_text("id\n1\n")
    job = {"source": "${RUN_DATE-1d:%Y%m%d}.csv", "target": {"table": "t", "create": True}}
    late = datetime.datetime(2026, 1, 11, 23, tzinfo=datetime.timezone(datetime.timedelta(hours=-11)))
    assert loadstone.run(job, db=db.url, run_date=late).rows.inserted == 1
    assert loadstone.run(job, db=db.url, run_date=late.date()).files[0].status == "skipped"


def test_an_empty_frame_does_not_empty_the_table(load, db):
    rows = pa.table({"id": [1], "n": [5]})
    load(rows)
    assert load(rows.slice(0, 0)).rows.read == 0
    with pytest.raises(loadstone.LoadstoneError, match="allow_empty=True"):
        load(rows.slice(0, 0), mode="replace")
    assert db.count() == 1


def test_errors_are_typed_have_the_report_and_cross_processes(load, db):
    with pytest.raises(loadstone.LimitError, match="error_limit=") as raised:
        load(pa.table({"id": [1, 2], "n": [5, -1]}))
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy), copy.report.rejects[0].line) == (loadstone.LimitError, str(raised.value), 2)
    with pytest.raises(loadstone.CheckError):
        load(pa.table({"id": [1]}), assert_="SELECT count(*) > 1 FROM t")
    with pytest.raises(loadstone.TransientError):
        loadstone.load(pa.table({"id": [1]}), table="t", db="postgresql://127.0.0.1:1/none")
    assert db.count() == 0


@pytest.mark.parametrize(
    ("source", "settings", "message"),
    [
        ("in.csv", {"mod": "merge"}, "There is no setting mod. Did you mean mode?"),
        ("in.csv", {"mode": "upsert"}, "mode: input should be"),
        ("in.csv", {"name": "orders"}, "name is for a data frame"),
        ([{"id": 1}], {}, "The source is a dict."),
    ],
)
def test_wrong_arguments_are_named(source, settings, message):
    with pytest.raises(loadstone.UsageError) as raised:
        loadstone.load(source, table="t", **settings)
    assert str(raised.value).startswith(message)


def test_threads_load_side_by_side_and_can_be_stopped(load, db):
    with ThreadPoolExecutor(3) as pool:
        assert [each.rows.inserted for each in pool.map(load, [pa.table({"id": [n]}) for n in range(3)])] == [1] * 3
        stop = threading.Event()
        slow = pool.submit(load, pa.table({"id": [9]}), after="SELECT pg_sleep(61)", stop=stop)
        wait_until(lambda: db.is_running("%pg_sleep(61)%"))
        stop.set()
        assert isinstance(slow.exception(), loadstone.StoppedError)
    assert db.count() == 3


def test_a_callers_time_limit_rolls_back_before_it_is_raised(load, db):
    def time_out(number, frame):
        raise TimeoutError

    def interrupt():
        wait_until(lambda: db.is_running("%pg_sleep(62)%"))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, time_out)
    threading.Thread(target=interrupt).start()
    with pytest.raises(TimeoutError):
        load(pa.table({"id": [1]}), after="SELECT pg_sleep(62)")
    signal.signal(signal.SIGUSR1, before)
    assert (db.is_running("%pg_sleep(62)%"), db.count()) == (False, 0)


def test_run_takes_a_file_or_a_mapping_of_any_kind(db, capfd, caplog, monkeypatch):
    monkeypatch.setattr(signal, "signal", None)
    caplog.set_level(logging.INFO, "loadstone")
    Path("2026-01-04.csv").write_text("id\n1\n2\n")
    Path("load.yaml").write_text("source: ${DAY}.csv\ndatabase: dw\ntarget: t\n")
    with pytest.raises(loadstone.UsageError, match=r"parameters=\{'DAY': VALUE\}"):
        loadstone.run("load.yaml")
    given = {"parameters": {"DAY": datetime.date(2026, 1, 4)}, "connections": {"dw": db.url}}
    assert loadstone.run(Path("load.yaml"), create=True, **given).rows.inserted == 2
    steps = [{"name": "Start", "type": "start"}, {"name": "Add", "type": "sql", "sql": "INSERT INTO u VALUES (1)"}]
    workflow = {"kind": "workflow", "steps": steps, "hops": ["Start -> Add"]}
    Path("flow.yaml").write_text(json.dumps(workflow))
    with pytest.raises(loadstone.LoadstoneError) as raised:
        loadstone.run("flow.yaml", db=db.url)
    assert raised.value.report.steps["Add"].status == "failed"
    db("CREATE TABLE u (id int)")
    assert list(loadstone.run("flow.yaml", db=db.url, resume=True).steps) == ["Add"]
    assert loadstone.run(workflow, db=db.url).steps["Add"].status == "succeeded"
    assert db.count("u") == 2
    assert f"{db.schema}.t: 2 read = 2 inserted" in caplog.messages
    assert capfd.readouterr() == ("", "")
