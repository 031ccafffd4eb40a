"""Parameters and run dates in the service: backfills, the calendar, jobs after others, and limits on connections."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from loadstone.service.definitions.run_times import Timetable
from tests.support.database import wait_until
from tests.support.graphs import step, workflow
from tests.support.service import Server


@pytest.fixture
def sales(ann, target):
    """A job that loads the file of the day before its run date. There is none for 3 January."""
    target.make("id int, day date, n serial")
    for day in (1, 2, 4):
        ann.upload(f"sales_2024010{day}.csv", f"id\n{day}\n".encode())
    table = {"table": target.table, "mapping": {"day": "'${RUN_DATE}'"}}
    document = target.job("upload://sales_${RUN_DATE-1d:%Y%m%d}.csv", name="sales") | {"target": table}
    return ann.post("/jobs", document=document)


def schedule(user, job, **form):
    return user.call("PUT", f"/jobs/{job}/schedule", form)


def ended(user, backfill):
    wait_until(lambda: user.get(f"/backfills/{backfill['id']}")["status"] != "running")
    return user.get(f"/backfills/{backfill['id']}")


def statuses(user, job, first, last):
    return [day["status"] for day in user.get(f"/jobs/{job}/calendar", first=first, last=last)["days"]]


def noting(user, target, name, sql="SELECT 1"):
    """A workflow that adds its name and its run's time to the table notes."""
    note = f"{sql}; INSERT INTO {target.db.schema}.notes VALUES ('{name}', '${{RUN_DATE:%d %H:%M}}')"
    return user.post("/jobs", document=workflow(step("Note", "sql", sql=note), name=name, database="warehouse"))


@pytest.fixture
def notes(target):
    target.make("job text, at text, n serial", "notes")
    return lambda job: [at for (at,) in target.db("SELECT at FROM notes WHERE job = %s ORDER BY n", job)]


def test_a_load_keeps_its_parameters_until_it_starts(ann, target, remote, tmp_path):
    target.make("id int, shop text")
    for shop in ("north", "south", "east"):
        ann.upload(f"{shop}.csv", f"id\n{len(shop)}{ord(shop[0])}\n".encode())
    (file := tmp_path / "shops.yaml").write_text(f"""
name: shops
source: upload://${{SHOP}}.csv
database: warehouse
target: {{table: {target.table}, mapping: {{shop: "'${{SHOP}}'"}}}}""")
    assert remote("submit", file, "-p", "SHOP=north").code == 0
    assert "${SHOP}.csv" in ann.get("/jobs/shops/yaml")
    assert ann.ended(ann.post("/jobs/shops/runs"))["status"] == "succeeded"
    assert remote("start", "shops", "-p", "SHOP=south", "--wait").code == 0
    failed = remote("start", "shops", "-p", "SHOP=west", "--wait", "--json")
    assert (failed.code, failed.json["latest_run"]["status"]) == (1, "failed")
    caller = workflow(step("Load", "load", job="shops", parameters={"SHOP": "east"}), name="caller")
    assert ann.run(caller)["status"] == "succeeded"
    assert target.db("SELECT shop FROM t ORDER BY shop") == [("east",), ("north",), ("south",)]
    assert "no parameter SHOPS" in ann.refusal("POST", "/jobs/shops/runs", parameters={"SHOPS": "x"})
    outside = ann.ended(ann.post("/jobs/shops/runs", parameters={"SHOP": "../other"}))
    assert "outside the folders" in outside["error"]


def test_a_load_that_an_earlier_release_stored_has_no_parameters(service, ann, target):
    target.make("id int, note text")
    table = {"table": target.table, "mapping": {"note": "'$${RUN_DATE} $${X}'"}}
    job = ann.post("/jobs", document=target.job(ann.upload("a.csv", b"id\n1\n")) | {"target": table})
    with service.store() as store:
        query = """UPDATE job_versions SET is_filled = true, document = replace(document::text, '$$', '$')::json
                   WHERE job_key = (SELECT key FROM jobs WHERE id = %s)"""
        store.execute(query, [job["id"]])
    ann.ended(ann.post(f"/jobs/{job['id']}/runs"))
    assert target.db("SELECT note FROM t") == [("${RUN_DATE} ${X}",)]


def test_a_repeat_and_a_replay_keep_the_run_date(ann, target, sales):
    ann.upload("sales_20240103.csv", b"id\nx\n")
    failed = ann.ended(ann.post("/jobs/sales/runs", run_date="2024-01-04"))
    again = ann.ended(ann.post("/jobs/sales/runs", repeats=failed["id"], error_limit=1))
    assert (failed["status"], again["status"], again["run_date"]) == ("failed", "succeeded", "2024-01-04")
    (table,) = ann.get("/reject-tables")
    assert "one run at a time" in ann.refusal("POST", f"/reject-tables/{table['id']}/replays", uses_latest_job=True)
    number = ann.get(f"/runs/{again['id']}/books")[0]["causes"][0]["rejects"][0]["number"]
    ann.ended(ann.post(f"/runs/{again['id']}/replays", corrections={number: "3"}, uses_latest_job=True))
    assert target.db("SELECT id, day FROM t") == [(3, date(2024, 1, 4))]
    preview = ann.post("/previews/source", source="upload://sales_${RUN_DATE:%Y%m%d}.csv", run_date="2024-01-02")
    assert preview["rows"] == [["2"]]


def test_a_late_run_is_for_its_scheduled_day_in_the_schedules_zone(service, ann, target, notes):
    job = noting(ann, target, "late")
    schedule(ann, "late", cron="30 0 1 1 *", time_zone="Pacific/Kiritimati")
    with service.store() as store:
        query = "UPDATE schedules SET next_at = '2020-01-01Z' WHERE job_key = (SELECT key FROM jobs WHERE id = %s)"
        store.execute(query, [job["id"]])
    wait_until(lambda: notes("late"))
    assert notes("late") == ["01 00:30"]
    assert ann.get("/jobs/late")["latest_run"]["run_date"].endswith("-01-01")


def test_a_backfill_halts_at_a_failure_and_is_taken_up_again(ann, target, sales, remote):
    schedule(ann, "sales", cron="30 0 * * *", time_zone="Asia/Tokyo", is_paused=True)
    days = ("--from", "2024-01-02", "--to", "2024-01-05")
    first = remote("backfill", "sales", *days, "--wait")
    assert first.code == 1
    assert "failed at 2024-01-04: 2 of 4 runs done" in first.out
    assert statuses(ann, "sales", "2024-01-02", "2024-01-05") == ["succeeded", "succeeded", "failed", "missing"]
    ann.upload("sales_20240103.csv", b"id\n3\n")
    assert remote("backfill", "sales", *days, "--wait").code == 0
    assert target.db("SELECT id, day FROM t ORDER BY n") == [(n, date(2024, 1, n + 1)) for n in (1, 2, 3, 4)]
    assert len(ann.get("/jobs/sales/runs")) == 5
    gaps = {"first": "2024-01-02", "last": "2024-01-05", "only_missing": True}
    assert "nothing is missing" in ann.refusal("POST", "/jobs/sales/backfills", **gaps)


def test_a_date_that_has_no_file_can_be_skipped(ann, target, sales):
    backfill = ended(ann, ann.post("/jobs/sales/backfills", dates=["2024-01-05", "2024-01-04"]))
    assert (backfill["status"], backfill["next"]) == ("failed", "2024-01-04")
    assert ended(ann, ann.post(f"/backfills/{backfill['id']}/resume", skip=True))["status"] == "succeeded"
    assert target.db("SELECT id FROM t") == [(4,)]
    for form, cause in [
        ({"first": "2024-01-02", "last": "2024-01-01"}, "before the first"),
        ({"first": "2024-01-02"}, "a first and a last day"),
        ({"first": "2024-01-02", "last": "2999-01-01"}, "has not come yet"),
        ({"first": "1900-01-01", "last": "2024-01-01"}, "10,000 runs"),
    ]:
        assert cause in ann.refusal("POST", "/jobs/sales/backfills", **form)


def test_a_stopped_backfill_goes_on_and_its_schedule_waits_for_it(service, ann, target, notes):
    with target.gate() as wait:
        job = noting(ann, target, "twice", wait)
        schedule(ann, "twice", cron="0 6,18 1 1 *")
        backfill = ann.post("/jobs/twice/backfills", first="2023-12-31", last="2024-01-02")
        wait_until(lambda: target.db.is_running(wait))
        assert "is in progress" in ann.refusal("POST", "/jobs/twice/backfills", dates=["2023-01-01"])
        stopped = ann.post(f"/backfills/{backfill['id']}/stop")
        assert (stopped["status"], ann.ended(stopped["run"])["status"]) == ("stopped", "stopped")
        ann.post(f"/backfills/{backfill['id']}/resume")
        with service.store() as store:
            query = "UPDATE schedules SET next_at = '2025-01-01Z' WHERE job_key = (SELECT key FROM jobs WHERE id = %s)"
            store.execute(query, [job["id"]])
    wait_until(lambda: len(notes("twice")) == 3)
    assert notes("twice")[:2] == ["01 06:00", "01 18:00"]
    assert "skipped" not in {run["status"] for run in ann.get("/jobs/twice/runs")}


def test_a_workflow_in_a_backfill_goes_on_from_the_step_that_failed(ann, target, notes):
    note = f"INSERT INTO {target.db.schema}.notes VALUES ('{{}}', '${{{{RUN_DATE:%d}}}}')".format
    steps = [step("One", "sql", sql=note("one")), step("Two", "sql", sql=f"TABLE {target.table}; {note('two')}")]
    ann.post("/jobs", document=workflow(*steps, name="steps", database="warehouse"))
    backfill = ended(ann, ann.post("/jobs/steps/backfills", first="2024-01-01", last="2024-01-02"))
    assert (backfill["status"], notes("one")) == ("failed", ["01"])
    target.make("id int")
    assert ended(ann, ann.post(f"/backfills/{backfill['id']}/resume"))["status"] == "succeeded"
    assert notes("one") == notes("two") == ["01", "02"]


def test_a_backfill_and_the_job_after_it_outlast_a_killed_server(home, s3_endpoint, target, notes):
    with Server(home, s3_endpoint) as server, target.gate() as wait:
        user = server.set_up().user()
        user.connect(target)
        noting(user, target, "first", wait)
        noting(user, target, "second")
        schedule(user, "second", after=["first"])
        user.post("/jobs/first/backfills", first="2024-01-01", last="2024-01-02")
        wait_until(lambda: target.db.is_running(wait))
        server.process.kill()
    with server:
        wait_until(lambda: len(notes("second")) == 2)
    assert notes("first") == notes("second") == ["01 00:00", "02 00:00"]


def test_the_times_of_a_day_on_which_the_clocks_change():
    timetable = Timetable("30 2 * * *", ZoneInfo("Europe/Berlin"), datetime.now().astimezone())
    for day, time in ((date(2024, 3, 31), "03:00"), (date(2024, 10, 27), "02:30")):
        assert [f"{each:%H:%M}" for each in timetable.times(day, day)] == [time]


def test_a_job_starts_when_those_before_it_have_succeeded_for_one_date(ann, target, sales, notes, remote):
    for name in ("stock", "report", "mail"):
        noting(ann, target, name)
    assert "sales and stock have succeeded" in remote("schedule", "report", "--after", "stock", "--after", "sales").out
    schedule(ann, "mail", after=["report"])
    cycle = ann.refusal("PUT", "/jobs/sales/schedule", after=["mail"])
    assert "a cycle: sales after mail after report after sales" in cycle
    assert "a cycle: mail after mail" in ann.refusal("PUT", "/jobs/mail/schedule", after=["mail"])
    assert "There is no job stok" in ann.refusal("PUT", "/jobs/mail/schedule", after=["stok"])
    assert "start after it: mail" in ann.post("/job-actions", action="remove", jobs=["report"])[0]["error"]

    ended(ann, ann.post("/jobs/stock/backfills", first="2024-01-02", last="2024-01-04"))
    assert ann.get("/jobs/report/runs") == []
    assert ended(ann, ann.post("/jobs/sales/backfills", first="2024-01-02", last="2024-01-04"))["status"] == "failed"
    wait_until(lambda: len(notes("mail")) == 2)
    assert notes("report") == notes("mail") == ["02 00:00", "03 00:00"]
    assert ann.get("/jobs/mail")["latest_run"]["started_by"] == "The job report"


def test_runs_wait_in_turn_for_a_connection_with_a_limit(ann, target, notes, remote):
    connection = next(each for each in ann.get("/connections") if each["name"] == "warehouse")
    path = f"/connections/{connection['id']}"
    assert remote("connection", "limit", "warehouse", 1).out == "warehouse allows 1 run at a time.\n"
    assert ann.call("PUT", path, {"address": target.address})["max_runs"] == 1
    with target.gate() as wait:
        noting(ann, target, "first", wait)
        runs = [ann.post("/jobs/first/runs")]
        wait_until(lambda: target.db.is_running(wait))
        for name in ("second", "third"):
            noting(ann, target, name)
        ann.post("/jobs", document=workflow(step("Call", "workflow", job="second"), name="caller"))
        for name in ("caller", "third"):
            runs.append(ann.post(f"/jobs/{name}/runs"))
            wait_until(lambda: ann.get(f"/runs/{runs[-1]['id']}")["waits_for"] == "warehouse")
        assert ann.run(workflow(step("Done", "success"), name="elsewhere"))["status"] == "succeeded"
    first, second, third = map(ann.ended, runs)
    # A time on a whole second is written with no fraction, so the texts do not sort.
    at = datetime.fromisoformat
    assert at(first["finished_at"]) < at(second["started_at"]) < at(second["finished_at"]) < at(third["started_at"])
    assert target.db("SELECT job FROM notes ORDER BY n") == [("first",), ("second",), ("third",)]


def test_a_run_date_that_is_given_as_a_parameter_must_be_a_date(ann, sales, remote):
    for value in ("RUN_DATE=*", "RUN_DATE=02/01/2024", "RUN_DATE=2024-02-30", "RUN_TIME=../other"):
        assert "must be written as" in remote("start", "sales", "-p", value).err
    assert ann.get("/jobs/sales")["latest_run"] is None
    assert remote("start", "sales", "-p", "RUN_DATE=2024-01-02", "-p", "RUN_TIME=09:00", "--wait").code == 0


def test_a_day_whose_run_is_undone_is_a_gap_again(ann, target, remote):
    target.make("id int")
    document = target.job(ann.upload("in.csv", b"id\n1\n"), name="daily")
    ann.post("/jobs", document=document | {"target": {"table": target.table, "lineage": True}})
    schedule(ann, "daily", cron="0 6 * * *")
    fill_gaps = "backfill", "daily", "--from", "2024-01-02", "--to", "2024-01-02", "--only-missing", "--wait"
    assert remote(*fill_gaps).code == 0
    loaded = ann.get("/jobs/daily")["latest_run"]
    again = ann.ended(ann.post("/jobs/daily/runs", run_date="2024-01-02"))
    assert (again["status"], again["report"]["files"][0]["status"]) == ("succeeded", "skipped")
    undo = ann.ended(ann.post(f"/runs/{loaded['id']}/undo"))
    assert (undo["status"], target.db.count()) == ("succeeded", 0)
    assert statuses(ann, "daily", "2024-01-02", "2024-01-02") == ["missing"]
    assert remote(*fill_gaps).code == 0
    assert (statuses(ann, "daily", "2024-01-02", "2024-01-02"), target.db.count()) == (["succeeded"], 1)
