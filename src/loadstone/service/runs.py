"""Starting and stopping runs."""

import uuid
from typing import Annotated, Any, Literal

from psycopg.errors import UniqueViolation
from psycopg.types.json import Json
from pydantic import Field

from loadstone.load.document import ErrorLimit
from loadstone.runtime.errors import UsageError
from loadstone.service import activity, jobs, queue
from loadstone.service.errors import ConflictError, ThrottledError
from loadstone.service.grants import grant_for_job
from loadstone.service.installation import Installation
from loadstone.service.shapes import Given
from loadstone.service.store import Db, Row, value
from loadstone.service.users import User

_DRY_RUNS_AT_ONCE = 3


class Start(Given):
    """In place of the job's own settings, for this run alone."""

    error_limit: ErrorLimit | None = None
    reload: Literal["always", "changed", "never"] | None = None


class Replay(Given):
    # Which of the job's targets.
    target: Annotated[int, Field(ge=0)] = 0
    # New text by reject number. With none, all of the run's open rejects are tried as they are.
    corrections: dict[int, str] = Field(default={})
    # Use the job as it is now, and not as the run had it.
    uses_latest_job: bool = False


def start(db: Db, user: User, job: Row, settings: Start) -> uuid.UUID:
    id = _of_job(db, user, job, job["version"], "load", settings.model_dump(exclude_none=True))
    activity.record(db, user.name, "started the job", job["name"], job["owner_id"], job["key"])
    return id


def start_replay(db: Db, user: User, run: Row, wanted: Replay) -> uuid.UUID:
    if not run["job_key"]:
        raise UsageError("A dry run keeps no rejects to replay.")
    job = jobs.find(db, user, run["job_id"], lock=True)
    version = job["version"] if wanted.uses_latest_job else run["version"]
    if wanted.target >= len(jobs.document_of(db, job["key"], version).target):
        raise UsageError("The job has no such target.")
    id = _of_job(db, user, job, version, "replay", wanted.model_dump() | {"of_run": str(run["id"])})
    activity.record(db, user.name, "replayed rejects of the job", job["name"], job["owner_id"], job["key"])
    return id


def start_dry_run(installation: Installation, db: Db, user: User, draft: jobs.Draft) -> uuid.UUID:
    owner = jobs.owner_for(db, user, draft.edits)
    grant_for_job(installation, db, owner, draft.document)
    db.execute("DELETE FROM runs WHERE job_key IS NULL AND finished_at < now() - interval '1 day'")
    unfinished = "SELECT count(*) FROM runs WHERE job_key IS NULL AND owner_id = %s AND status IN ('queued', 'running')"
    if value(db, unfinished, [owner.id]) >= _DRY_RUNS_AT_ONCE:
        raise ThrottledError(f"{_DRY_RUNS_AT_ONCE} of your dry runs are still going. Wait for one to end.")
    request = {"document": draft.document.as_data()}
    return _enqueue(db, user, owner.id, None, None, "dry run", request)


def stop(db: Db, user: User, run: uuid.UUID | None) -> bool:
    """Whether it was still going. Its worker sees the request within a moment."""
    query = """UPDATE runs SET stopped_by = %s, status = CASE attempt WHEN 0 THEN 'stopped' ELSE status END,
               finished_at = CASE attempt WHEN 0 THEN clock_timestamp() END
               WHERE id = %s AND status IN ('queued', 'running')
               RETURNING owner_id, job_key, (SELECT name FROM jobs WHERE key = job_key)"""
    if not (row := db.execute(query, [user.name, run]).fetchone()):
        return False
    assert run
    add_log(db, run, "warning", f"{user.name} asked to stop.")
    if row["job_key"]:
        activity.record(db, user.name, "stopped the job", row["name"], row["owner_id"], row["job_key"])
    return True


def add_log(db: Db, run: uuid.UUID, level: str, text: str) -> None:
    db.execute("INSERT INTO log_lines (run_id, level, text) VALUES (%s, %s, %s)", [run, level, storable(text)])


def storable(text: str) -> str:
    return text.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def _of_job(db: Db, user: User, job: Row, version: int, kind: str, request: dict[str, Any]) -> uuid.UUID:
    try:
        id = _enqueue(db, user, job["owner_id"], job["key"], version, kind, request)
    except UniqueViolation:
        raise ConflictError(f"{job['name']} is running already.") from None
    db.execute("UPDATE jobs SET last_run = %s WHERE key = %s", [id, job["key"]])
    return id


def _enqueue(
    db: Db, user: User, owner: int, job: int | None, version: int | None, kind: str, request: dict[str, Any]
) -> uuid.UUID:
    id = uuid.uuid4()
    query = """INSERT INTO runs (id, job_key, version, owner_id, kind, request, started_by)
               VALUES (%s, %s, %s, %s, %s, %s, %s)"""
    db.execute(query, [id, job, version, owner, kind, Json(request), user.name])
    changes = "".join(f", {key.replace('_', ' ')} {request[key]}" for key in Start.model_fields if key in request)
    add_log(db, id, "info", f"{user.name} started the {kind}{f' (version {version}{changes})' if version else ''}.")
    queue.defer(db, id)
    return id
