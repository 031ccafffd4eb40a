"""A job's schedule: a cron line, the jobs that it starts after or, for a load, a watch on its source."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, model_validator

from loadstone.jobs.document import Job
from loadstone.runtime import run_dates
from loadstone.runtime.errors import UsageError
from loadstone.runtime.wording import listed
from loadstone.service.accounts import activity
from loadstone.service.accounts.users import User
from loadstone.service.api_models import RequestModel, ResponseModel
from loadstone.service.definitions import cron, dependencies, jobs
from loadstone.service.definitions.cron import Cron, TimeZone
from loadstone.service.errors import StaleVersionError
from loadstone.service.revisions import revision_of
from loadstone.service.rights.authorization import Action, authorize
from loadstone.service.store import Db, Row, one, value

_SAVE = """INSERT INTO schedules (job_key, cron, time_zone, watch_seconds, commits_each_file, is_paused, next_at)
    VALUES (%(key)s, %(cron)s, %(time_zone)s, %(watch_seconds)s, %(commits_each_file)s, %(is_paused)s, %(next_at)s)
    ON CONFLICT (job_key) DO UPDATE SET cron = excluded.cron, time_zone = excluded.time_zone, error = NULL,
        watch_seconds = excluded.watch_seconds, commits_each_file = excluded.commits_each_file,
        is_paused = excluded.is_paused, next_at = excluded.next_at"""


class ScheduleForm(RequestModel):
    cron: Cron | None = None
    time_zone: TimeZone = "UTC"
    # In place of a cron line. A file is complete when two looks, this far apart, find it the same.
    watch_seconds: Annotated[int, Field(ge=1, le=86_400)] | None = None
    # For a watch: so that one bad file does not hold up the others. Default: yes, unless the job has SQL before.
    commits_each_file: bool | None = None
    # In place of either. The job starts when all of these jobs have succeeded for one run date, and gets that date.
    after: list[str] = Field(default=[], max_length=50)
    is_paused: bool = False
    # The revision that the edit began from, or "" if there was no schedule. If it has another by now, nothing is saved.
    based_on: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.cron, self.watch_seconds, self.after))) != 1:
            raise ValueError("a schedule has a cron line, or else watches the source, or else follows other jobs")
        return self


_SETTINGS = [name for name in ScheduleForm.model_fields if name != "based_on"]


class Schedule(ResponseModel):
    cron: str | None
    time_zone: str
    watch_seconds: int | None
    commits_each_file: bool
    after: list[str]
    is_paused: bool
    revision: str
    in_words: str
    # The next five, or those that would come if it were not paused.
    next_times: list[datetime]
    # Why it could not start a run, or look at its source, the last time.
    error: str | None = None


def described(form: ScheduleForm, now: datetime, error: str | None = None) -> Schedule:
    words = (
        cron.in_words(form.cron) if form.cron else f"When a new file is complete, looking every {form.watch_seconds} s"
    )
    if form.after:
        words = f"When {' and '.join(form.after)} {'have' if form.after[1:] else 'has'} succeeded"
    times = cron.next_times(form.cron, form.time_zone, now) if form.cron else []
    settings = form.model_dump(exclude={"based_on"}) | {"commits_each_file": form.commits_each_file is not False}
    return Schedule(**settings, revision=revision_of(settings), in_words=words, next_times=times, error=error)


def of_job(db: Db, key: int) -> Schedule | None:
    row = one(db, "SELECT *, now() FROM schedules WHERE job_key = %s", [key])
    row = row and row | {"after": dependencies.upstream_names(db, key)}
    return described(ScheduleForm(**{name: row[name] for name in _SETTINGS}), row["now"], row["error"]) if row else None


def commits_each_file(job: Job) -> bool:
    """A watch's default."""
    return not (job.kind == "load" and job.before)


def check_fits(job: Job, form: ScheduleForm) -> None:
    if form.watch_seconds and (job.kind != "load" or not job.source.path):
        raise UsageError("Only a load of files can watch its source. In a workflow, use Wait for file.")
    if form.watch_seconds and form.commits_each_file and not commits_each_file(job):
        raise UsageError(jobs.SQL_BEFORE_EACH_FILE)
    unset = [name for name, default in job.parameters.items() if default is None and name not in run_dates.NAMES]
    if unset and not form.is_paused:
        raise UsageError(f"A scheduled run has nobody to ask for {listed(unset)}. Give each parameter a default.")


def save(db: Db, user: User, job: Row, form: ScheduleForm, now: datetime | None = None) -> Schedule:
    """It counts from now, so that nothing is caught up after a pause."""
    authorize(user, Action.VIEW, job)
    jobs.lock_all(db)
    now = now or value(db, "SELECT now()")
    document = jobs.document_of(db, job["key"], job["version"])
    if form.commits_each_file is None or not form.watch_seconds:
        form = form.model_copy(update={"commits_each_file": commits_each_file(document)})
    saved = of_job(db, job["key"])
    changed = _differences(saved, form)
    # If nothing differs, this may be a repeat of a save whose reply was lost.
    if changed and form.based_on not in (None, saved.revision if saved else ""):
        raise _stale(job)
    authorize(user, Action.OPERATE if changed <= {"is_paused"} else Action.EDIT, job)
    check_fits(document, form)
    first = cron.next_time(form.cron, form.time_zone, now) if form.cron else now
    next_at = None if form.is_paused or form.after else first
    db.execute(_SAVE, form.model_dump() | {"key": job["key"], "next_at": next_at})
    dependencies.save(db, job, form.after)
    form = form.model_copy(update={"after": dependencies.upstream_names(db, job["key"])})
    if form.is_paused or not form.after:
        db.execute("DELETE FROM dependent_runs WHERE job_key = %s", [job["key"]])
    if not form.watch_seconds:
        db.execute("DELETE FROM watch_problems WHERE job_key = %s", [job["key"]])
    action = "paused the schedule of" if form.is_paused else "scheduled the job"
    activity.record(db, user.name, action, job["name"], job["owner_id"], job["key"])
    return described(form, now)


def _differences(saved: Schedule | None, form: ScheduleForm) -> set[str]:
    if not saved:
        return set(_SETTINGS)
    changed = {name for name in _SETTINGS if getattr(saved, name) != getattr(form, name)}
    return changed - {"after"} if set(saved.after) == set(form.after) else changed


def _stale(job: Row) -> StaleVersionError:
    return StaleVersionError(f"The schedule of {job['name']} has been changed since you read it. Look at it again.")


def remove(db: Db, user: User, job: Row, based_on: str | None = None) -> None:
    authorize(user, Action.EDIT, job)
    if based_on is not None:
        jobs.lock_all(db)
        if (saved := of_job(db, job["key"])) and saved.revision != based_on:
            raise _stale(job)
    if db.execute("DELETE FROM schedules WHERE job_key = %s", [job["key"]]).rowcount:
        activity.record(db, user.name, "removed the schedule of", job["name"], job["owner_id"], job["key"])
