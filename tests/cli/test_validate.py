import json
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from loadstone.service.job_files.schema import job_file_schema
from tests.support.loadstone import Loadstone, write
from tests.support.step_samples import SAMPLES
from tests.support.transcripts import example_in

ROOT = Path(__file__).parents[2]
LOAD = "source: /in/${RUN_DATE}.csv\ndatabase: warehouse\ntarget: t\n"
FLOW = "kind: workflow\nsteps:\n  - {name: Start, type: start}\n  - name: Next\n    type: %s\nhops: [Start -> Next]\n"


@pytest.fixture
def offline(capsys):
    return Loadstone(None, capsys)


@pytest.fixture(scope="module")
def schema():
    jsonschema.Draft202012Validator.check_schema(found := job_file_schema())
    return jsonschema.Draft202012Validator(found)


def test_a_good_folder_passes_with_no_server_or_database(offline):
    write("jobs/stock.yaml", b"\xef\xbb\xbf" + example_in("git").replace("\n", "\r\n").encode())
    write("jobs/flows/all.yml", FLOW % "load\n    job: ${JOB_FOLDER}/../stock.yaml" + "schedule: {after: stock}\n")
    write("jobs/.github/ci.yaml", "on: push")
    result = offline("validate", "jobs", "jobs/stock.yaml")
    assert (result.code, result.out, result.err) == (0, "", "Found no error in 2 files.\n")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (LOAD + "error_limt: 1", "line 4, error_limt: this key is not known. Did you mean error_limit?"),
        (LOAD + "shedule: '@daily'", "line 4, shedule: this key is not known. Did you mean schedule?"),
        (LOAD + "after: [", "line 4: this is not valid YAML"),
        (LOAD + "after: SELECT ${DAY}", "line 4: the parameter DAY has no value"),
        (LOAD + "name: a/b", "line 4: A job's name may have"),
        (LOAD + "schedule: 61 * * * *", "line 4, cron: Bad minute."),
        (LOAD + "schedule:\n  cron: '@daily'\n  time_zone: Berlin", "line 6, time_zone: is not a time zone."),
        (
            LOAD + "schedule: {cron: '@daily', watch: 5}",
            "line 4, schedule: needs exactly one of cron, watch and after.",
        ),
        (LOAD + "schedule: {after: a}", "line 4: These jobs wait for each other: a after a."),
        (LOAD + "notices:\n  - mail: a@example.org", "line 5, notices: needs mail and connection, or else webhook."),
        (
            LOAD + "notices:\n  - webhook: https://hooks.example.org/hunter2",
            "line 5, webhook: its address is a secret.",
        ),
        (
            LOAD.replace("warehouse", "postgresql://u:hunter2@h/d"),
            "line 2: postgresql://u@h/d is written with its secret",
        ),
        ("source: /a.csv\ntarget: t\nschedule: '@daily'", "line 1: A job on the server names its database by a"),
        (
            FLOW % "file_exists\n    path: a\n    retries: many",
            "line 7: Next: retries: input should be a valid integer",
        ),
        (FLOW % "sqll", "line 4: Next: There is no type of step sqll. Did you mean sql?"),
        (FLOW % "dummy" + "schedule: {watch: 5s}", "line 7: Only a load of files can watch its source."),
        (FLOW % "dummy" + "parameters: {A: }\nschedule: '@daily'", "line 8: A scheduled run has nobody to ask for A."),
        ("name: Bär".encode("cp1252"), "line 1: the text is not UTF-8."),
    ],
)
def test_a_problem_has_its_file_and_line(offline, text, problem):
    result = offline("validate", write("jobs/a.yaml", text))
    assert result.code == 1
    assert result.out.startswith(f"jobs/a.yaml, {problem}")
    assert "hunter2" not in result.out


def test_all_problems_are_listed_and_a_job_outside_the_files_is_a_warning(offline):
    write("jobs/a.yaml", LOAD + "reload: often\nschedule: never")
    write("jobs/stock.yaml", LOAD)
    write("jobs/old/stock.yaml", LOAD + "schedule: {after: [a, stok]}")
    problems = offline("validate", "jobs", "--json").json["problems"]
    assert [(each["message"].partition(":")[0], each["is_warning"]) for each in problems] == [
        ("jobs/a.yaml, line 4, reload", False),
        ("jobs/a.yaml, line 5, cron", False),
        ("jobs/old/stock.yaml, line 4", True),
        ("jobs/stock.yaml, line 1", False),
    ]
    assert offline("validate", "jobs/old").code == 0


def test_run_ignores_the_keys_for_the_service(cli):
    write("in.csv", "id\n1\n")
    job = "source: in.csv\ntarget: t\nschedule: '@daily'\nnotices:\n  - webhook: ${UNSET}\n"
    assert cli.run(job, "--create").counts == {"inserted": 1}


def test_the_schema_takes_the_manuals_jobs_and_every_step(offline, schema):
    assert offline("schema").json == json.loads(json.dumps(schema.schema))
    texts = [example_in(page) for page in ("git", "jobs", "workflows", "transformations")]
    texts += [path.read_text() for path in (ROOT / "tests/service/releases").glob("*/jobs/*.yaml")]
    texts += [
        LOAD + "schedule: '@daily'\nretries: ${N}",
        "source: {path: a, widths: {a: 1}, columns: [a]}\ntarget: [t]",
    ]
    documents = [YAML(typ="safe", pure=True).load(text) for text in texts]
    for kind, samples in SAMPLES.items():
        documents += [{"kind": kind, "steps": [{"name": "A", "type": type, **each}]} for type, each in samples.items()]
    assert [(error.json_path, error.instance) for each in documents for error in schema.iter_errors(each)] == []


@pytest.mark.parametrize(
    "text",
    [
        LOAD + "error_limt: 1",
        "source: a\ntarget: {table: t, mode: upsert}",
        "source: {path: a, delimeter: x}\ntarget: t",
        "source: a",
        LOAD + "schedule: {crontab: x}",
        LOAD + "notices: [{on: always}]",
        FLOW % "sqll",
        FLOW % "file_exists\n    paht: a",
    ],
)
def test_the_schema_refuses_a_mistake(schema, text):
    assert not schema.is_valid(YAML(typ="safe", pure=True).load(text))
