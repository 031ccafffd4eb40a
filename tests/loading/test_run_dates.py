"""`${RUN_DATE}`, and loads that keep their parameters."""

import json
from datetime import date

import pytest

import loadstone
from loadstone.loading import templates
from loadstone.loading.document import Load
from loadstone.runtime import documents, parameters, yamltree
from loadstone.runtime.errors import UsageError
from tests.support.graphs import saved, step, workflow

DAY = {"RUN_DATE": "2024-03-31", "RUN_TIME": "09:30:00"}


@pytest.mark.parametrize(
    ("written", "filled"),
    [
        ("${RUN_DATE}", "2024-03-31"),
        ("sales_${RUN_DATE-1d:%Y%m%d}.csv", "sales_20240330.csv"),
        ("${RUN_DATE+1d}", "2024-04-01"),
        ("${RUN_DATE-1mo}", "2024-02-29"),
        ("${RUN_DATE-3mo:%Y/%m/01}", "2023/12/01"),
        ("${RUN_DATE-1y-1w}", "2023-03-24"),
        ("${RUN_DATE-10h:%d %H:%M}", "30 23:30"),
        ("$${RUN_DATE-1d}", "${RUN_DATE-1d}"),
    ],
)
def test_offsets_and_formats(written, filled):
    assert parameters.fill(written, DAY) == filled
    assert parameters.resolved({"DAY": written}, DAY) == {"DAY": filled}
    assert parameters.fill_sql(f"SELECT '{written}'", DAY) == f"SELECT '{filled}'"


@pytest.mark.parametrize(
    ("written", "values", "cause"),
    [
        ("${RUN_DATE-1}", DAY, "its offset must be a number of h, d, w, mo or y, such as -1d"),
        ("${RUN_DATE-1m}", DAY, "its offset must be"),
        ("${RUN_DATE:YYYYMMDD}", DAY, "its format must use codes such as %Y%m%d"),
        ("${RUN_DATE:%Q}", DAY, "its format must use codes"),
        ("${RUN_DATE-9999y}", DAY, "leads outside the calendar"),
        ("${RUN_DATE-1d}", {"RUN_DATE": "31/03/2024"}, "RUN_DATE must be written as 2026-01-31"),
    ],
)
def test_a_wrong_run_date_is_explained(written, values, cause):
    with pytest.raises(UsageError, match=cause):
        parameters.fill(written, values)


def template_of(text, **given):
    return templates.from_yaml(yamltree.parse(text, "job.yaml"), "job.yaml", given)


JOB = """
parameters: {DAY: "${RUN_DATE-1d:%Y%m%d}", WHO: "O'Hara", LIMIT: "5", SPARE: secret, SHOP: }
source: "sftp://ann:${PASSWORD}@localhost/in/${RUN_DATE}.csv"
database: warehouse
error_limit: ${LIMIT}
after: "SELECT '${WHO}', ${LIMIT}, ${DAY}, '$${WHO}', '${SHOP}'"
target: t
"""


def test_a_template_gives_the_load_that_its_file_would():
    template, fixed = template_of(JOB, PASSWORD="pw")
    assert fixed == ["LIMIT", "PASSWORD"]
    assert template.parameters == {"DAY": "${RUN_DATE-1d:%Y%m%d}", "WHO": "O'Hara", "SHOP": None}
    filled = templates.fill(template, {"SHOP": "7"}, DAY)
    assert filled.after == "SELECT 'O''Hara', 5, 20240330, '${WHO}', '7'"
    direct = documents.from_yaml(Load, yamltree.parse(JOB, ""), "", {"PASSWORD": "pw", "SHOP": "7"}, DAY)
    assert filled.as_data() | {"parameters": {}} == direct.as_data() | {"parameters": {}}
    assert template_of(template.as_yaml())[0] == template
    with pytest.raises(UsageError, match="The load's after: the parameter SHOP has no value"):
        templates.fill(template, {}, DAY)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("after: SELECT ${DAYY}", "line 3: the parameter DAYY has no value"),
        ("after: SELECT ${RUN_DATE:YYYY}", "line 3: .* its format must use codes"),
        ("retries: ${RUN_DATE:%d}", "line 3, retries: input should be a valid integer"),
    ],
)
def test_a_template_is_checked_when_it_is_read(line, cause):
    with pytest.raises(UsageError, match=cause):
        template_of(f"source: /a.csv\ntarget: t\n{line}")


def test_a_source_databases_password_is_not_kept_as_a_default():
    source = {"database": "mysql://etl:${PW}@localhost/shop", "query": "SELECT '${RUN_DATE}'"}
    template, fixed = template_of(json.dumps({"source": source, "target": "t"}), PW="secret")
    assert (fixed, template.parameters) == (["PW"], {})
    assert templates.fill(template, {}, DAY).source.query == "SELECT '2024-03-31'"


def test_text_in_a_filled_load_stays_text():
    job = Load(source="/${A}/$${B}/${RUN_DATE-1d}.csv", target="t", after="SELECT '${A}', $q$ ${B} $q$ -- ${C}")
    assert templates.fill(templates.of_filled(job), {"A": "1"}, {}) == job


def test_every_kind_of_job_has_a_run_date(db, cli, tmp_path, monkeypatch):
    db("CREATE TABLE t (id int, day date)")
    for day in ("20240228", "20240229"):
        (tmp_path / f"sales_{day}.csv").write_text(f"id\n{day}\n")
    (load := tmp_path / "load.yaml").write_text("""
source: ${JOB_FOLDER}/sales_${RUN_DATE-1d:%Y%m%d}.csv
target: {table: t, mapping: {day: "'${RUN_DATE}'"}}""")
    (flow := tmp_path / "flow.yaml").write_text("""
kind: workflow
steps:
  - {name: Start, type: start}
  - {name: Load, type: load, job: load.yaml}
  - {name: Note, type: sql, sql: "INSERT INTO t VALUES (${RUN_DATE:%j}, '${TODAY}')"}
hops: [{from: Start, to: Load}, {from: Load, to: Note}]""")
    monkeypatch.setenv("RUN_DATE", "2024-02-29")
    assert cli("run", load, "--db", db.url).code == 0
    assert cli("run", flow, "--db", db.url, "--run-date", "2024-03-01").code == 0
    assert db("SELECT * FROM t ORDER BY id") == [
        (61, date(2024, 3, 1)),
        (20240228, date(2024, 2, 29)),
        (20240229, date(2024, 3, 1)),
    ]


@pytest.mark.parametrize("job", [{"source": "${RUN_DATE}.csv", "target": "t"}, workflow(step("End", "success"))])
def test_a_run_date_that_is_given_must_be_a_date(db, cli, job):
    for value in ("RUN_DATE=*", "RUN_DATE=02/01/2024", "RUN_TIME=noon"):
        assert "must be written as" in cli.graph(job, "-p", value).misuse
    with pytest.raises(UsageError, match="RUN_DATE must be written as 2026-01-31"):
        loadstone.run(saved("job.yaml", job), parameters={"RUN_DATE": "20240102"}, db=db.url)


def test_a_jobs_own_parameter_of_that_name_takes_any_text(cli):
    job = workflow(step("End", "success"), parameters={"RUN_DATE": None})
    assert cli.graph(job, "-p", "RUN_DATE=20240102").code == 0
