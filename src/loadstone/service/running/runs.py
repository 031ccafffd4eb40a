"""Starting and stopping runs."""

import uuid
from contextlib import suppress
from datetime import date, datetime
from typing import Annotated, Any, Literal

from psycopg.errors import UniqueViolation
from psycopg.types.json import Json
from pydantic import Field, TypeAdapter

from loadstone.jobs.document import Job
from loadstone.loading import templates
from loadstone.loading.document import job_for_receipt
from loadstone.runtime import run_dates
from loadstone.runtime.errors import LoadstoneError, UsageError
from loadstone.runtime.events import Level
from loadstone.runtime.run_dates import RUN_DATE
from loadstone.service.accounts import activity, users
from loadstone.service.accounts.users import User
from loadstone.service.api_models import RequestModel
from loadstone.service.definitions import cron, jobs
from loadstone.service.definitions.run_times import RunDate, Timetable
from loadstone.service.errors import ConflictError, ThrottledError
from loadstone.service.installation import Installation
from loadstone.service.rights.authorization import Action, authorize
from loadstone.service.rights.grants import grant_for_job
from loadstone.service.run_outcomes import storable, stored_failure
from loadstone.service.running import connection_limits, placement, queue, run_requests, workers
from loadstone.service.running.run_log import add_log
from loadstone.service.running.run_views import RunOverrides
from loadstone.service.store import IS_UNFINISHED, Db, Row, value
from loadstone.tables.target import ErrorLimit

_DRY_RUNS_AT_ONCE = 3
STARTED_BY_SCHEDULE, STARTED_BY_WATCH = "The schedule", "The watch"
_KEPT_IN_A_REPEAT = ("due_at", "run_at", "only", "done", "commit")
_UNLIKE_MOMENTS = datetime(2001, 2, 3, 4, 5, 6), datetime(2012, 11, 10, 9, 8, 7)
_RUN_DATE: TypeAdapter[date] = TypeAdapter(RunDate)

_INSERT = """INSERT INTO runs (id, job_key, version, owner_id, kind, request, started_by, runs_on, run_at, run_date,
    connection_ids) VALUES (%(id)s, %(job)s, %(version)s, %(owner)s, %(kind)s, %(request)s, %(by)s, %(runs_on)s,
    %(run_at)s, %(run_date)s, %(connection_ids)s)"""
_CUT_OFF = (
    f"UPDATE runs SET status = 'failed', error = %s, finished_at = clock_timestamp() WHERE id = %s AND {IS_UNFINISHED}"
)
_SKIP = """INSERT INTO runs (id, job_key, version, owner_id, kind, request, started_by, status, due_at, finished_at)
    VALUES (%(id)s, %(key)s, %(version)s, %(owner_id)s, %(kind)s, '{}', %(by)s, 'skipped', %(due)s,
    clock_timestamp())"""
_FAILED_LOOK = """INSERT INTO runs
    (id, job_key, version, owner_id, kind, request, started_by, status, error, failure, started_at, finished_at)
    VALUES (%(id)s, %(key)s, %(version)s, %(owner_id)s, 'load', '{}', %(by)s, 'failed', %(error)s, %(failure)s,
    clock_timestamp(), clock_timestamp()) RETURNING *"""


class RunSettings(RequestModel):
    """In place of the job's own settings, for one run or one backfill."""

    error_limit: ErrorLimit | None = None
    reload: Literal["always", "changed", "never", "replace"] | None = None
    same_content: Literal["skip", "load"] | None = None
    parameters: dict[str, str] | None = None
    log_level: Level | None = None
    # A worker's name, `local` for the server's own, or `any`.
    runs_on: Annotated[str, Field(pattern=workers.NAME_PATTERN)] | None = None


class Start(RunSettings):
    # The day that the run is for. Default: today, in the schedule's zone.
    run_date: Annotated[RunDate | None, Field(exclude=True)] = None
    # The version that the user is looking at. If the job has another by now, nothing starts.
    version: Annotated[int | None, Field(exclude=True)] = None
    # An earlier run of the job. This one gets its run date, its files if a watch chose them, and what is not set here.
    repeats: Annotated[uuid.UUID | None, Field(exclude=True)] = None


class Replay(RequestModel):
    # Which of the job's targets.
    target: Annotated[int, Field(ge=0)] = 0
    # New text by reject number. With none, all of the run's open rejects are tried as they are.
    corrections: dict[int, str] = Field(default={})
    # Use the job as it is now, and not as the run had it.
    uses_latest_job: bool = False
    # Let the rows change rows that a later load may have written.
    overwrite: bool = False


def start(db: Db, user: User, job: Row, settings: Start) -> uuid.UUID:
    authorize(user, Action.OPERATE, job)
    jobs.check_version(db, job, settings.version)
    request = _request(db, job, settings)
    check_request(db, job, request, is_date_given=bool(settings.run_date))
    id = queue_for_job(db, user.name, job, job["version"], job["kind"], request)
    activity.record(db, user.name, "started the job", job["name"], job["owner_id"], job["key"])
    return id


def check_request(db: Db, job: Row, request: dict[str, Any], is_date_given: bool) -> None:
    """Refuses values that the job would pass over."""
    document, given = jobs.document_of(db, job["key"], job["version"]), request.get("parameters", {})
    if document.kind == "load":
        templates.check_given(document, given)
    run_dates.check_given(given, document.parameters)
    if is_date_given and RUN_DATE in document.defaults | given:
        raise UsageError(f"The parameter {RUN_DATE} has a value, which would hide the run date. Take it out.")


def _request(db: Db, job: Row, settings: Start) -> dict[str, Any]:
    earlier = {}
    if settings.repeats:
        earlier = value(db, "SELECT request FROM runs WHERE id = %s AND job_key = %s", [settings.repeats, job["key"]])
        if earlier is None:
            raise UsageError(f"{job['name']} has no such run to repeat.")
    kept = {key: earlier[key] for key in (*RunSettings.model_fields, *_KEPT_IN_A_REPEAT) if key in earlier}
    if day := settings.run_date or _date_in(settings.parameters or {}):
        kept["run_at"] = Timetable.of_job(db, job["key"]).time_on(day).isoformat()
    return {key: each for key, each in (kept | settings.model_dump(exclude_unset=True)).items() if each is not None}


def _date_in(parameters: dict[str, str]) -> date | None:
    """A run that is given RUN_DATE as a parameter is for that date too."""
    with suppress(KeyError, ValueError):
        return _RUN_DATE.validate_python(date.fromisoformat(parameters[RUN_DATE]))
    return None


def start_due(db: Db, job: Row, due: datetime, now: datetime) -> None:
    """Runs of one job never overlap. One that would is recorded as skipped."""
    if has_unfinished_run(db, job["key"]):
        db.execute(_SKIP, job | {"id": (id := uuid.uuid4()), "by": STARTED_BY_SCHEDULE, "due": due})
        add_log(db, id, "warning", "Skipped, because the run before it was still in progress.")
    else:
        # A run that catches up after an outage is for the latest time that was missed.
        latest = max(due, cron.last_time(job["cron"], job["time_zone"], now))
        id = queue_for_job(db, STARTED_BY_SCHEDULE, job, job["version"], job["kind"], {"due_at": latest.isoformat()})
        db.execute("UPDATE runs SET due_at = %s WHERE id = %s", [due, id])


def start_after(db: Db, job: Row, upstream: str, run_at: str) -> None:
    """For the time that the job before it has succeeded for."""
    queue_for_job(db, f"The job {upstream}", job, job["version"], job["kind"], {"due_at": run_at, "run_at": run_at})


def start_for_files(
    db: Db, job: Row, stamps: dict[str, str], done: list[str], commits_each: bool, reload: str | None
) -> uuid.UUID:
    """`done` are the files in these archives that an earlier run has committed."""
    request = {"only": stamps, "done": done} | ({"commit": "file"} if commits_each else {})
    request |= {"reload": reload} if reload else {}
    return queue_for_job(db, STARTED_BY_WATCH, job, job["version"], "load", request)


def record_failed_poll(db: Db, job: Row, error: LoadstoneError) -> Row:
    """A watch that cannot list its source has a failed run to show for it, though no worker has run one."""
    error = type(error)(f"The watch cannot read its source. {error.message}", *error.fixes)
    facts = {
        "id": uuid.uuid4(),
        "by": STARTED_BY_WATCH,
        "error": storable(str(error)),
        "failure": Json(stored_failure(error)),
    }
    (run,) = db.execute(_FAILED_LOOK, job | facts).fetchall()
    add_log(db, run["id"], "error", str(error))
    if not has_unfinished_run(db, job["key"]):
        db.execute("UPDATE jobs SET last_run = %s WHERE key = %s", [run["id"], job["key"]])
    return run


def restore_last_run(db: Db, job: int) -> None:
    """Once its source can be read again, a job shows the result of its last real run."""
    real = """SELECT id FROM runs WHERE job_key = key AND status <> 'skipped' AND queue_job IS NOT NULL
              ORDER BY created_at DESC LIMIT 1"""
    db.execute(f"UPDATE jobs SET last_run = ({real}) WHERE key = %s", [job])


def resume(db: Db, user: User, run: Row, settings: Start) -> uuid.UUID:
    """With the job as it is now, so that a step can be fixed first."""
    authorize(user, Action.OPERATE, run)
    if not run["job_key"] or run["kind"] != "workflow" or not run["checkpoint"] or not run["finished_at"]:
        raise UsageError("Only a workflow that has failed or been stopped part way can be resumed. Start it afresh.")
    job = jobs.find(db, user, run["job_id"], lock=True)
    jobs.check_version(db, job, settings.version)
    if job["last_run"] != run["id"]:
        raise ConflictError(f"{job['name']} has run since. Only its latest run can be resumed.")
    if settings.run_date:
        raise UsageError("A resumed run keeps its run date. Start the job afresh to run it for another.")
    kept = {*RunSettings.model_fields, "run_at", "backfill"} - {"parameters"}
    earlier = {key: each for key, each in run["request"].items() if key in kept}
    request = earlier | settings.model_dump(exclude_none=True) | {"resumes": str(run["id"])}
    id = queue_for_job(db, user.name, job, job["version"], "workflow", request)
    db.execute("UPDATE runs SET checkpoint = %s WHERE id = %s", [run["checkpoint"], id])
    activity.record(db, user.name, "resumed the job", job["name"], job["owner_id"], job["key"])
    return id


def start_replay(db: Db, user: User, run: Row, wanted: Replay) -> uuid.UUID:
    authorize(user, Action.OPERATE, run)
    if not run["job_key"]:
        raise UsageError("A dry run keeps no rejects to replay.")
    job = jobs.find(db, user, run["job_id"], lock=True)
    version = job["version"] if wanted.uses_latest_job else run["version"]
    if (document := jobs.document_of(db, job["key"], version)).kind != "load":
        raise UsageError("This is not a run of a load. Replay its rejects by their table, on the Rejects page.")
    if wanted.target >= len(document.target):
        raise UsageError("The job has no such target.")
    return replay_for_job(db, user, job, version, wanted.model_dump() | {"of_run": str(run["id"])})


def replay_for_job(db: Db, user: User, job: Row, version: int, request: dict[str, Any]) -> uuid.UUID:
    if earlier := value(db, "SELECT request FROM runs WHERE id = %s AND job_key = %s", [request["of_run"], job["key"]]):
        request = request | values_in(earlier)
    elif request["uses_latest_job"] and _stores_run_date(jobs.document_of(db, job["key"], version), request["target"]):
        raise UsageError(f"What {job['name']} stores depends on its run date. Replay the rejects of one run at a time.")
    id = queue_for_job(db, user.name, job, version, "replay", request)
    activity.record(db, user.name, "replayed rejects of the job", job["name"], job["owner_id"], job["key"])
    return id


def values_in(request: Row) -> Row:
    """What a run's load was filled with."""
    return {key: request[key] for key in ("parameters", "run_at") if key in request}


def _stores_run_date(job: Job, target: int) -> bool:
    assert job.kind == "load"
    first, second = (templates.fill(job, {}, run_dates.variables(moment)) for moment in _UNLIKE_MOMENTS)
    return job_for_receipt(first, first.target[target]) != job_for_receipt(second, second.target[target])


def replay_without_job(db: Db, user: User, owner: User, load: Job, request: dict[str, Any]) -> uuid.UUID:
    facts = {"job": None, "version": None, "kind": "replay", "by": user.name}
    return _enqueue(db, owner, load, facts, request | {"document": load.as_data()})


def start_dry_run(installation: Installation, db: Db, user: User, draft: jobs.Draft) -> uuid.UUID:
    owner = jobs.owner_for(db, user, draft.edits)
    request = {"run_at": jobs.time_for_draft(db, user, draft.edits, draft.run_date).isoformat()}
    grant_for_job(installation, db, owner, run_requests.filled(draft.document, request))
    return queue_dry_run(db, user, owner, draft.document, request)


def queue_dry_run(db: Db, user: User, owner: User, document: Job, request: dict[str, Any]) -> uuid.UUID:
    db.execute("DELETE FROM runs WHERE job_key IS NULL AND finished_at < now() - interval '1 day'")
    unfinished = f"SELECT count(*) FROM runs WHERE job_key IS NULL AND owner_id = %s AND {IS_UNFINISHED}"
    if value(db, unfinished, [owner.id]) >= _DRY_RUNS_AT_ONCE:
        raise ThrottledError(f"{_DRY_RUNS_AT_ONCE} of your dry runs are still in progress. Wait for one to end.")
    facts = {"job": None, "version": None, "kind": "dry run", "by": user.name}
    return _enqueue(db, owner, document, facts, request | {"document": document.as_data()})


def stop(db: Db, user: User, run: uuid.UUID | None) -> bool:
    """Whether it was still in progress. Its worker sees the request within a moment."""
    if owner := value(db, "SELECT owner_id FROM runs WHERE id = %s", [run]):
        authorize(user, Action.OPERATE, owner)
    query = f"""UPDATE runs SET stopped_by = %s, status = CASE attempt WHEN 0 THEN 'stopped' ELSE status END,
               finished_at = CASE attempt WHEN 0 THEN clock_timestamp() END WHERE id = %s AND {IS_UNFINISHED}
               RETURNING owner_id, job_key, runs_on, (SELECT name FROM jobs WHERE key = job_key)"""
    if not (row := db.execute(query, [user.name, run]).fetchone()):
        return False
    assert run
    add_log(db, run, "warning", f"{user.name} asked to stop.")
    if row["runs_on"] and not workers.is_alive(db, row["runs_on"]):
        # No other worker may take it over, so it would keep its job busy for ever.
        error = f"Its worker, {row['runs_on']}, has gone. The table's receipts show whether it had committed."
        db.execute(_CUT_OFF, [error, run])
    if row["job_key"]:
        activity.record(db, user.name, "stopped the job", row["name"], row["owner_id"], row["job_key"])
    return True


def has_unfinished_run(db: Db, job: int) -> bool:
    return bool(value(db, f"SELECT 1 FROM runs WHERE job_key = %s AND {IS_UNFINISHED}", [job]))


def queue_for_job(db: Db, by: str, job: Row, version: int, kind: str, request: dict[str, Any]) -> uuid.UUID:
    owner, document = users.by_id(db, job["owner_id"]), jobs.document_of(db, job["key"], version)
    timetable = Timetable.of_job(db, job["key"])
    if timetable.cron:
        request = request | {"time_zone": str(timetable.zone)}
    # Settled now, so that a wait in the queue or a takeover cannot move it past midnight.
    moment = datetime.fromisoformat(request["due_at"]) if "due_at" in request else timetable.now
    request = {"run_at": moment.astimezone(timetable.zone).isoformat()} | request
    facts = {"job": job["key"], "version": version, "kind": kind, "by": by}
    try:
        id = _enqueue(db, owner, document, facts, request, job["runs_on"])
    except UniqueViolation:
        raise ConflictError(f"{job['name']} is running already.") from None
    db.execute("UPDATE jobs SET last_run = %s WHERE key = %s", [id, job["key"]])
    return id


def _enqueue(
    db: Db, owner: User, job: Job, facts: Row, request: dict[str, Any], runs_on: str | None = None
) -> uuid.UUID:
    job = run_requests.filled(job, request)
    id, worker = uuid.uuid4(), placement.worker_for(db, owner, job, request.get("runs_on") or runs_on)
    run_at = datetime.fromisoformat(request["run_at"]) if facts["job"] and facts["kind"] == job.kind else None
    facts = facts | {"run_at": run_at, "run_date": run_at and run_at.date()}
    facts["connection_ids"] = connection_limits.used_by(db, owner, job, request.get("parameters", {}))
    db.execute(_INSERT, facts | {"id": id, "owner": owner.id, "request": Json(request), "runs_on": worker})
    changes = "".join(
        f", {key.replace('_', ' ')} {request[key]}" for key in RunOverrides.model_fields if key in request
    )
    version = f" (version {facts['version']}{changes})" if facts["version"] else ""
    add_log(
        db,
        id,
        "info",
        f"{facts['by']} {'resumed' if 'resumes' in request else 'started'} the {facts['kind']}{version}.",
    )
    if run_at and "backfill" in request:
        add_log(db, id, "info", f"It is part of a backfill, and is for {run_at:%Y-%m-%d %H:%M}.")
    if worker and not workers.is_alive(db, worker):
        add_log(db, id, "warning", f"No worker named {worker} is alive. The run waits for one.")
    queue.defer(db, id, worker)
    return id
