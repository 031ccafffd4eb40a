"""Backfills: running a job for past run dates, one run at a time and in order. A run that fails halts its backfill."""

import uuid
from collections.abc import Iterator
from datetime import date, datetime
from itertools import islice
from typing import Any, Literal, Self

from psycopg.types.json import Jsonb
from pydantic import Field, model_validator

from loadstone.runtime.errors import LoadstoneError, UsageError
from loadstone.service.accounts import activity
from loadstone.service.accounts.users import User
from loadstone.service.api_models import RequestModel, ResponseModel
from loadstone.service.definitions import jobs
from loadstone.service.definitions.run_times import RunDate, Timetable
from loadstone.service.errors import ConflictError, NotFoundError, StaleVersionError
from loadstone.service.rights.authorization import Action, authorize
from loadstone.service.run_outcomes import RunStatus, storable
from loadstone.service.running import run_calendar, runs
from loadstone.service.running.run_views import RUN_SUMMARY, RunSummary
from loadstone.service.store import IS_UNFINISHED, Db, Row, one, value

MAX_RUNS = 10_000

_BACKFILLS = f"""SELECT b.*, j.id AS job_id, j.name AS job_name, j.owner_id, cardinality(times) AS total,
        left(times[1], 10) AS first, left(times[cardinality(times)], 10) AS last, left(times[done + 1], 10) AS next,
        (SELECT to_json(r) FROM (SELECT {RUN_SUMMARY} FROM runs WHERE id = b.run_id) r) AS run
    FROM backfills b JOIN jobs j ON j.key = b.job_key"""
_INSERT = "INSERT INTO backfills (job_key, times, request, started_by) VALUES (%s, %s, %s, %s) RETURNING id"
_IDLE = f"""SELECT j.* FROM backfills b JOIN jobs j ON j.key = b.job_key WHERE b.status = 'running'
    AND NOT EXISTS (SELECT FROM runs WHERE job_key = j.key AND {IS_UNFINISHED}) LIMIT 1 FOR UPDATE OF j SKIP LOCKED"""
_HAS_SUCCEEDED_SINCE = """SELECT 1 FROM runs WHERE job_key = %(job_key)s AND run_date = %(run_date)s
    AND run_at = %(run_at)s AND created_at >= %(created_at)s AND status = 'succeeded'"""


class BackfillForm(runs.RunSettings):
    """The days from `first` to `last`, both included, or else those in `dates`."""

    first: RunDate | None = None
    last: RunDate | None = None
    dates: list[RunDate] = Field(default=[], max_length=MAX_RUNS)
    # Leave out the times for which the job has succeeded.
    only_missing: bool = False
    # The version that the user is looking at. If the job has another by now, nothing starts.
    version: int | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.first or self.last) if self.dates else not (self.first and self.last):
            raise ValueError("a backfill has a first and a last day, or else a list of dates")
        if self.first and self.last and self.last < self.first:
            raise ValueError("the last day is before the first")
        return self


class Resumption(RequestModel):
    # Leave out the time at which it was halted, as for a holiday that has no file.
    skip: bool = False
    # The value of `done` that the user saw. If the backfill has moved on since, no other time is skipped in its place.
    based_on: int | None = None


class Backfill(ResponseModel):
    id: int
    job_id: str
    job_name: str
    status: Literal["running", "succeeded", "failed", "stopped"]
    first: date
    last: date
    total: int
    done: int
    # The run date that it has reached, and that date's run if it has been started.
    next: date | None
    run: RunSummary | None
    # Why that run could not be started.
    error: str | None
    started_by: str
    created_at: datetime


def find(db: Db, user: User, id: int, action: Action = Action.VIEW) -> Row:
    missing = "There is no such backfill."
    if not (row := one(db, f"{_BACKFILLS} WHERE b.id = %s", [id])):
        raise NotFoundError(missing)
    authorize(user, action, row, missing)
    return row


def of_job(db: Db, job: int) -> list[Backfill]:
    """The latest, newest first."""
    return [
        Backfill(**row) for row in db.execute(f"{_BACKFILLS} WHERE job_key = %s ORDER BY b.id DESC LIMIT 20", [job])
    ]


def start(db: Db, user: User, job: Row, form: BackfillForm) -> int:
    """`job` must be locked. Asking again for the job's latest backfill, if that is unfinished, takes it up again."""
    authorize(user, Action.OPERATE, job)
    jobs.check_version(db, job, form.version)
    request: dict[str, Any] = form.model_dump(include=set(runs.RunSettings.model_fields), exclude_none=True)
    times = [moment.isoformat() for moment in _times(db, job, form)]
    runs.check_request(db, job, request | {"run_at": times[0]}, is_date_given=True)
    latest = one(db, "SELECT * FROM backfills WHERE job_key = %s ORDER BY id DESC LIMIT 1", [job["key"]])
    if latest and latest["status"] != "succeeded" and (latest["times"], latest["request"]) == (times, request):
        resume(db, user, latest["id"], Resumption())
        return int(latest["id"])
    _refuse_second(db, job)
    id = int(value(db, _INSERT, [job["key"], times, Jsonb(request), user.name]))
    activity.record(db, user.name, "started a backfill of", job["name"], job["owner_id"], job["key"])
    _advance(db, job)
    return id


def stop(db: Db, user: User, id: int) -> None:
    """With its run that is in progress."""
    job, backfill = _locked(db, user, id)
    if backfill["status"] == "running":
        db.execute("UPDATE backfills SET status = 'stopped' WHERE id = %s", [id])
        runs.stop(db, user, backfill["run_id"])
        activity.record(db, user.name, "stopped the backfill of", job["name"], job["owner_id"], job["key"])


def resume(db: Db, user: User, id: int, wanted: Resumption) -> None:
    """From the time at which it was halted. A workflow that failed part way goes on from the step that failed."""
    job, backfill = _locked(db, user, id)
    if backfill["status"] == "running":
        return
    if backfill["status"] == "succeeded":
        raise ConflictError("That backfill has finished. Start another to run its dates again.")
    if wanted.based_on not in (None, backfill["done"]):
        raise StaleVersionError("The backfill has moved on since you looked. See where it has halted now.")
    _refuse_second(db, job)
    run = one(db, "SELECT * FROM runs WHERE id = %s", [backfill["run_id"]])
    if run and not run["finished_at"]:
        raise ConflictError(f"{job['name']} is still stopping. Try again in a moment.")
    # It may have committed just as it was stopped, or someone may have run that date by hand since.
    is_done = bool(run and value(db, _HAS_SUCCEEDED_SINCE, run))
    next_run = None
    if run and run["kind"] == "workflow" and run["checkpoint"] and job["last_run"] == run["id"] and not wanted.skip:
        next_run = runs.resume(db, user, run | {"job_id": job["id"]}, runs.Start())
    changes = "status = 'running', error = NULL, run_id = %s, done = done + %s, started_by = %s"
    db.execute(f"UPDATE backfills SET {changes} WHERE id = %s", [next_run, int(is_done or wanted.skip), user.name, id])
    activity.record(db, user.name, "resumed the backfill of", job["name"], job["owner_id"], job["key"])
    _advance(db, job)


def advance_all(db: Db) -> None:
    """Takes each backfill whose job is idle to its next run, or to its end. It commits."""
    while job := one(db, _IDLE):
        _advance(db, job)
        db.commit()


def _advance(db: Db, job: Row) -> None:
    """The job's lock also guards its backfills."""
    backfill = one(db, "SELECT * FROM backfills WHERE job_key = %s AND status = 'running'", [job["key"]])
    if not backfill or runs.has_unfinished_run(db, job["key"]):
        return
    result = value(db, "SELECT status FROM runs WHERE id = %s", [backfill["run_id"]])
    if result in (RunStatus.FAILED, RunStatus.STOPPED):
        db.execute("UPDATE backfills SET status = %s WHERE id = %s", [result, backfill["id"]])
        return
    done, status, error = backfill["done"] + (result == RunStatus.SUCCEEDED), "succeeded", None
    run: uuid.UUID | None = None
    if done < len(backfill["times"]):
        request = backfill["request"] | {"run_at": backfill["times"][done], "backfill": backfill["id"]}
        try:
            with db.transaction():
                run = runs.queue_for_job(db, backfill["started_by"], job, job["version"], job["kind"], request)
            status = "running"
        except LoadstoneError as fault:
            status, error = "failed", storable(str(fault))
    query = "UPDATE backfills SET done = %s, status = %s, run_id = %s, error = %s WHERE id = %s"
    db.execute(query, [done, status, run, error, backfill["id"]])


def _times(db: Db, job: Row, form: BackfillForm) -> list[datetime]:
    timetable = Timetable.of_job(db, job["key"])
    spans = [(form.first, form.last)] if form.first and form.last else [(day, day) for day in sorted(set(form.dates))]
    if (last := spans[-1][1]) > timetable.now.date():
        raise UsageError(f"{last} has not come yet. A backfill can go up to today, {timetable.now.date()}.")

    def scheduled() -> Iterator[datetime]:
        # Today's later times are left to the schedule.
        return (moment for span in spans for moment in timetable.times(*span) if moment <= timetable.now)

    if len(times := list(islice(scheduled(), MAX_RUNS + 1))) > MAX_RUNS:
        raise UsageError(f"A backfill may have {MAX_RUNS:,} runs. Choose fewer days.")
    if not times:
        raise UsageError(f"{job['name']} was not due on those days. Choose others, or start it with a run date.")
    if form.only_missing and not (times := run_calendar.missing(db, job["key"], timetable, times)):
        raise UsageError(f"{job['name']} has succeeded for all of those days, so nothing is missing.")
    return times


def _locked(db: Db, user: User, id: int) -> tuple[Row, Row]:
    """The job and the backfill."""
    job = one(db, "SELECT * FROM jobs WHERE key = %s FOR UPDATE", [find(db, user, id, Action.OPERATE)["job_key"]])
    backfill = find(db, user, id)
    assert job
    return job, backfill


def _refuse_second(db: Db, job: Row) -> None:
    if value(db, "SELECT 1 FROM backfills WHERE job_key = %s AND status = 'running'", [job["key"]]):
        raise ConflictError(f"A backfill of {job['name']} is in progress. Wait for it, or stop it.")
