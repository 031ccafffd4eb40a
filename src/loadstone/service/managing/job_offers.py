"""Who may give a job to whom. A job runs with its owner's rights, so a user gets one only by accepting it."""

import hashlib
from datetime import datetime

from pydantic import Field

from loadstone.runtime.errors import UsageError
from loadstone.service.accounts import activity, users
from loadstone.service.accounts.users import User
from loadstone.service.api_models import RequestModel, ResponseModel
from loadstone.service.definitions import jobs, notices, schedules
from loadstone.service.errors import ConflictError, NotFoundError, StaleVersionError
from loadstone.service.installation import Installation
from loadstone.service.managing import job_transfer
from loadstone.service.managing.job_transfer import Moved
from loadstone.service.rights import projects
from loadstone.service.rights.authorization import Action, allows, authorize
from loadstone.service.store import Db, Row, value

_OFFERS = "SELECT * FROM job_offers WHERE %s IN (sender_id, recipient_id) ORDER BY id"
_ADD = "INSERT INTO job_offers (sender_id, recipient_id, job_keys, copies_connections) VALUES (%s, %s, %s, %s)"


class Move(RequestModel):
    # By ID or name. They must have one owner.
    jobs: list[str] = Field(min_length=1, max_length=1000)
    # A project or a user.
    to: str
    # Also move the jobs that these call or follow, and those that call or follow them.
    with_related: bool = False
    # Copy the connections that the new owner lacks, with their secrets.
    copy_connections: bool = False
    # The owner that the user saw. Jobs that someone has moved since are not moved again.
    based_on: str | None = None


class OfferedJob(ResponseModel):
    name: str
    yaml: str
    schedule: str | None
    # Who gets its notices: addresses, and the hosts of webhooks.
    notifies: list[str]


class Offer(ResponseModel):
    id: int
    sender: str
    recipient: str
    created_at: datetime
    jobs: list[OfferedJob]
    # Differs after any change of the jobs.
    revision: str


class Acceptance(RequestModel):
    # Of the offer as it was read. If the jobs have changed since, nothing moves.
    revision: str


def move(installation: Installation, db: Db, user: User, wanted: Move) -> Moved:
    """At once if the user may edit the new owner's jobs, and otherwise as an offer."""
    chosen = list(
        {job["key"]: job for job in (jobs.find(db, user, each, Action.MANAGE) for each in wanted.jobs)}.values()
    )
    to = _owner_named(db, user, wanted.to)
    if len({job["owner_id"] for job in chosen}) > 1:
        raise UsageError("The jobs have different owners. Move those of one owner at a time.")
    if wanted.based_on and _owner_named(db, user, wanted.based_on).id != chosen[0]["owner_id"]:
        raise StaleVersionError(f"{chosen[0]['name']} has been moved since you opened it. Check its new owner first.")
    if chosen[0]["owner_id"] == to.id:
        raise ConflictError(f"{chosen[0]['name']} belongs to {to.name} already.")
    if not to.is_active:
        raise ConflictError(f"{to.name} has been deactivated. Choose another owner.")
    chosen = job_transfer.with_related(db, chosen, wanted.with_related)
    keys = [job["key"] for job in chosen]
    if allows(user, Action.EDIT, to.id):
        return job_transfer.transfer(installation, db, user, keys, to, wanted.copy_connections)
    db.execute("DELETE FROM job_offers WHERE job_keys && %s::bigint[]", [keys])
    db.execute(_ADD, [user.id, to.id, keys, wanted.copy_connections])
    for job in chosen:
        activity.record(db, user.name, f"offered {to.name} the job", job["name"], job["owner_id"], job["key"])
    return Moved(to=to.name, jobs=sorted(job["name"] for job in chosen), is_offer=True, notes=[])


def of_user(installation: Installation, db: Db, user: User) -> list[Offer]:
    """Those that the user has made or been made."""
    offers = (_shown(installation, db, row) for row in db.execute(_OFFERS, [user.id]).fetchall())
    return [offer for offer in offers if offer.jobs]


def accept(installation: Installation, db: Db, user: User, id: int, given: Acceptance) -> Moved:
    jobs.lock_all(db)
    row = _find(db, user, id)
    if row["recipient_id"] != user.id:
        raise ConflictError("Only the user who is offered the jobs can accept them.")
    if not (offered := _jobs_of(db, row)):
        raise ConflictError("The jobs have been removed, or their sender may no longer give them away.")
    if _shown(installation, db, row).revision != given.revision:
        raise StaleVersionError("The jobs have been changed since you read the offer. Read it again.")
    keys = [job["key"] for job in offered]
    try:
        job_transfer.with_related(db, offered, takes_related=False)
        return job_transfer.transfer(installation, db, user, keys, user, row["copies_connections"])
    except ConflictError as error:
        # Only the sender can apply the fixes.
        raise ConflictError(error.message + " Or ask the sender for a new offer." * bool(error.fixes)) from None


def remove(db: Db, user: User, id: int) -> None:
    """The recipient declines it, or the sender withdraws it."""
    row = _find(db, user, id)
    db.execute("DELETE FROM job_offers WHERE id = %s", [id])
    action = f"{'declined' if row['recipient_id'] == user.id else 'withdrew'} the offer of the job"
    for job in _jobs_of(db, row):
        activity.record(db, user.name, action, job["name"], job["owner_id"], job["key"])


def _owner_named(db: Db, user: User, name: str) -> User:
    if value(db, "SELECT NOT is_project FROM users WHERE name = %s", [users.normalized(name)]):
        return users.by_name(db, name)
    try:
        project = projects.find(db, user, name)
    except NotFoundError:
        raise NotFoundError(f"There is no user {name}, and you are in no project of that name.") from None
    authorize(user, Action.EDIT, project.id)
    return project


def _find(db: Db, user: User, id: int) -> Row:
    if not (row := next((each for each in db.execute(_OFFERS, [user.id]) if each["id"] == id), None)):
        raise NotFoundError("There is no such offer. It may have been accepted, declined or withdrawn.")
    return row


def _jobs_of(db: Db, offer: Row) -> list[Row]:
    """Those that the sender may still give away."""
    sender = users.with_roles(db, users.by_id(db, offer["sender_id"]))
    rows = db.execute("SELECT * FROM jobs WHERE key = ANY(%(job_keys)s) ORDER BY name", offer).fetchall()
    return [job for job in rows if allows(sender, Action.MANAGE, job)]


def _shown(installation: Installation, db: Db, row: Row) -> Offer:
    offered = [_described(installation, db, job) for job in _jobs_of(db, row)]
    return Offer(
        **row,
        sender=users.by_id(db, row["sender_id"]).name,
        recipient=users.by_id(db, row["recipient_id"]).name,
        jobs=offered,
        revision=hashlib.sha256(repr(offered).encode()).hexdigest()[:16],
    )


def _described(installation: Installation, db: Db, job: Row) -> OfferedJob:
    schedule, told = schedules.of_job(db, job["key"]), notices.of_job(db, installation.vault, job["key"])
    return OfferedJob(
        name=job["name"],
        yaml=jobs.yaml_of(db, job["key"], job["version"]),
        schedule=schedule.in_words + " (paused)" * schedule.is_paused if schedule else None,
        notifies=[address for notice in told for address in (*notice.recipients, notice.webhook) if address],
    )
