"""Start, stop or remove, on many jobs at once. One that cannot be done does not hold up the others."""

import uuid
from typing import Literal

from pydantic import Field

from loadstone.runtime.errors import LoadstoneError
from loadstone.service.accounts.users import User
from loadstone.service.api_models import RequestModel, ResponseModel
from loadstone.service.definitions import jobs
from loadstone.service.errors import ConflictError
from loadstone.service.rights import authorization
from loadstone.service.running import runs
from loadstone.service.store import IS_UNFINISHED, Db, Row

_ALL = f"""SELECT j.id FROM jobs j LEFT JOIN runs r ON r.id = j.last_run
    WHERE (%s OR j.owner_id = %s) AND coalesce(r.{IS_UNFINISHED}, false) = %s ORDER BY j.key"""


class JobAction(RequestModel):
    action: Literal["start", "stop", "remove"]
    # By ID or name.
    jobs: list[str] = Field(default=[], max_length=1000)
    # Every job that is running, for stop, or not running, for the others. These are the jobs of the project that the
    # request names or, with none, your personal jobs. For an Admin who names none, they are all jobs.
    all: bool = False
    # By ID or name, the version that the user is looking at. A job that has another is not started or removed.
    versions: dict[str, int] = Field(default={})


class Outcome(ResponseModel):
    job: str
    id: str | None = None
    run: uuid.UUID | None = None
    error: str | None = None
    error_kind: str | None = None


def perform(db: Db, user: User, wanted: JobAction) -> list[Outcome]:
    references = wanted.jobs
    if wanted.all:
        is_everyones = not user.project_id and authorization.allows(user, authorization.Action.ADMINISTER)
        given = [is_everyones, user.project_id or user.id, wanted.action == "stop"]
        references = [row["id"] for row in db.execute(_ALL, given)]
    outcomes = []
    for reference in dict.fromkeys(references):
        outcome = Outcome(job=reference)
        try:
            job = jobs.find(db, user, reference, lock=True)
            outcome.job, outcome.id = job["name"], job["id"]
            outcome.run = _perform(db, user, wanted.action, job, wanted.versions.get(reference))
            db.commit()
        except LoadstoneError as error:
            outcome.error, outcome.error_kind = str(error), error.kind
            db.rollback()
        outcomes.append(outcome)
    return outcomes


def _perform(db: Db, user: User, action: str, job: Row, version: int | None) -> uuid.UUID | None:
    if action == "start":
        return runs.start(db, user, job, runs.Start(version=version))
    if action == "remove":
        jobs.check_version(db, job, version)
        jobs.remove(db, user, job)
        return None
    authorization.authorize(user, authorization.Action.OPERATE, job)
    if not runs.stop(db, user, job["last_run"]):
        raise ConflictError(f"{job['name']} is not running.")
    return uuid.UUID(str(job["last_run"]))
