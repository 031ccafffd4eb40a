"""Who is told about a job, and when."""

import uuid
from datetime import datetime
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from psycopg.types.json import Json
from pydantic import AfterValidator, Field, SecretStr, model_validator

from loadstone.graph.mailing import check_address
from loadstone.runtime.errors import UsageError
from loadstone.service.accounts import activity, users
from loadstone.service.accounts.users import User
from loadstone.service.api_models import RequestModel, ResponseModel
from loadstone.service.definitions import cron, jobs, notice_texts
from loadstone.service.definitions.cron import Cron, TimeZone
from loadstone.service.errors import NotFoundError, StaleVersionError
from loadstone.service.revisions import revision_of
from loadstone.service.rights import connections
from loadstone.service.rights.authorization import Action, authorize
from loadstone.service.run_outcomes import RunStatus
from loadstone.service.store import Db, Row, one, value
from loadstone.service.vault import Vault

Event = Literal["failure", "success", "rejects", "late"]
MAX_NOTICES = 20
_NEEDS_ADDRESS = "a notice needs a mail connection and recipients, or else a webhook"
_STALE = "The notice has been changed since you read it. Look at it again."
_SETTINGS = ("events", "connection", "recipients", "webhook", "expected_by", "time_zone")

_ADD = """INSERT INTO notices
    (job_key, events, connection, recipients, webhook, expected_by, time_zone, expected_since, next_at) VALUES
    (%(key)s, %(events)s, %(connection)s, %(recipients)s, %(webhook)s, %(expected_by)s, %(time_zone)s, %(since)s,
    %(by)s)
    RETURNING *"""
# With the same expected times, a file that is due or late stays so.
_CHANGE = """UPDATE notices SET events = %(events)s, connection = %(connection)s, recipients = %(recipients)s,
    webhook = %(webhook)s, expected_by = %(expected_by)s, time_zone = %(time_zone)s, error = NULL,
    expected_since = CASE WHEN %(same_times)s THEN expected_since ELSE %(since)s END,
    next_at = CASE WHEN %(same_times)s THEN next_at ELSE %(by)s END,
    late_since = CASE WHEN %(same_times)s THEN late_since END
    WHERE id = %(id)s RETURNING *"""
_EXPECTED = """SELECT n.*, j.name, j.id AS job_id FROM notices n JOIN jobs j ON j.key = n.job_key
    WHERE n.next_at <= %s LIMIT 1 FOR UPDATE OF n SKIP LOCKED"""
_CHECKED = "UPDATE notices SET expected_since = %s, next_at = %s, late_since = %s WHERE id = %s"
_NO_LONGER_LATE = "UPDATE notices SET late_since = NULL WHERE job_key = %s AND late_since IS NOT NULL RETURNING *"


class NoticeSettings(RequestModel):
    events: list[Event] = Field(min_length=1, max_length=4)
    # A mail connection of the job's owner, with who gets the mail.
    connection: str | None = None
    recipients: list[Annotated[str, Field(max_length=300), AfterValidator(check_address)]] = Field(
        default=[], max_length=50
    )
    # Or an address to POST to.
    webhook: SecretStr | None = None
    # For `late`: by each of these times, a file must have been loaded since the one before.
    expected_by: Cron | None = None
    time_zone: TimeZone = "UTC"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.webhook and self.connection) or bool(self.connection) != bool(self.recipients):
            raise ValueError(_NEEDS_ADDRESS)
        if self.webhook and not _server_of(self.webhook.get_secret_value()):
            raise ValueError("a webhook's address must start with https:// or http://")
        if ("late" in self.events) != bool(self.expected_by):
            raise ValueError("a notice of a late file, and no other, needs the time by which one is expected")
        return self


class NoticeChange(NoticeSettings):
    """With neither a mail connection nor a webhook, the notice keeps its webhook."""

    # The revision that the edit began from. If the notice has another by now, nothing is saved.
    based_on: str | None = None


class NoticeForm(NoticeSettings):
    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if not (self.webhook or self.connection):
            raise ValueError(_NEEDS_ADDRESS)
        return self


class Notice(ResponseModel):
    id: int
    events: list[Event]
    connection: str | None
    recipients: list[str]
    # Only its host, since the rest is a secret.
    webhook: str | None
    expected_by: str | None
    time_zone: str
    revision: str
    next_at: datetime | None
    # Why the last could not be sent.
    error: str | None


def of_job(db: Db, vault: Vault, key: int) -> list[Notice]:
    return [_shown(row, vault) for row in db.execute("SELECT * FROM notices WHERE job_key = %s ORDER BY id", [key])]


def find(db: Db, key: int, id: int) -> Row:
    if not (row := one(db, "SELECT * FROM notices WHERE job_key = %s AND id = %s", [key, id])):
        raise NotFoundError("There is no such notice.")
    return row


def add(db: Db, vault: Vault, user: User, job: Row, form: NoticeForm, now: datetime | None = None) -> Notice:
    authorize(user, Action.EDIT, job)
    if value(db, "SELECT count(*) FROM notices WHERE job_key = %s", [job["key"]]) >= MAX_NOTICES:
        raise UsageError(f"A job may have {MAX_NOTICES} notices. Give one several recipients.")
    activity.record(db, user.name, "added a notice to", job["name"], job["owner_id"], job["key"])
    return _shown(db.execute(_ADD, _columns(db, vault, job, form, now)).fetchall()[0], vault)


def add_once(db: Db, vault: Vault, user: User, job: Row, form: NoticeForm) -> Notice:
    """Returns the same notice if the job has it already, so that a repeated request does not double its messages."""
    authorize(user, Action.EDIT, job)
    jobs.lock_all(db)
    given = _columns(db, vault, job, form, None)
    for saved in db.execute("SELECT * FROM notices WHERE job_key = %s ORDER BY id", [job["key"]]).fetchall():
        if _is_same(vault, saved, given):
            return _shown(saved, vault)
    return add(db, vault, user, job, form)


def change(
    db: Db, vault: Vault, user: User, job: Row, id: int, form: NoticeSettings, based_on: str | None = None
) -> Notice:
    authorize(user, Action.EDIT, job)
    jobs.lock_all(db)
    saved, given = find(db, job["key"], id), _columns(db, vault, job, form, None)
    if not (form.webhook or form.connection):
        given["webhook"] = saved["webhook"]
    # If nothing differs, this may be a repeat of a save whose reply was lost.
    if based_on not in (None, _revision(saved)) and not _is_same(vault, saved, given):
        raise StaleVersionError(_STALE)
    if not (given["webhook"] or given["connection"]):
        raise UsageError(f"{_NEEDS_ADDRESS.capitalize()}.")
    same_times = (form.expected_by, form.time_zone) == (saved["expected_by"], saved["time_zone"])
    activity.record(db, user.name, "changed a notice of", job["name"], job["owner_id"], job["key"])
    return _shown(db.execute(_CHANGE, given | {"id": id, "same_times": same_times}).fetchall()[0], vault)


def _columns(db: Db, vault: Vault, job: Row, form: NoticeSettings, now: datetime | None) -> Row:
    mail = form.connection and connections.resolve(db, users.by_id(db, job["owner_id"]), form.connection)
    if mail and mail["address"]["kind"] != "mail":
        raise UsageError(f"The connection {form.connection} is not to a mail server. Choose another.")
    given = form.model_dump() | {"key": job["key"], "connection": mail and mail["name"], "since": None, "by": None}
    if form.expected_by:
        now = now or value(db, "SELECT now()")
        given["since"] = cron.last_time(form.expected_by, form.time_zone, now)
        given["by"] = cron.next_time(form.expected_by, form.time_zone, now)
    given["webhook"] = form.webhook and vault.seal({"url": form.webhook.get_secret_value().strip()})
    return given


def remove(db: Db, user: User, job: Row, id: int, based_on: str | None = None) -> None:
    authorize(user, Action.EDIT, job)
    jobs.lock_all(db)
    if based_on not in (None, _revision(find(db, job["key"], id))):
        raise StaleVersionError(_STALE)
    db.execute("DELETE FROM notices WHERE id = %s", [id])
    activity.record(db, user.name, "removed a notice from", job["name"], job["owner_id"], job["key"])


def of_ended_run(db: Db, ended: Row, is_news: bool = True) -> None:
    """In the transaction that ends it, so that a crash cannot lose a notice.

    `is_news` is false for a failure whose causes have all been told before. What such a run has loaded is still told.
    """
    job = one(db, "SELECT name, id AS job_id FROM jobs WHERE key = %s", [ended["job_key"]])
    if not job:
        return
    run, has_failed = ended | job, ended["status"] == RunStatus.FAILED
    if has_failed and is_news:
        _deliver_to_all(db, run["job_key"], ["failure"], notice_texts.of_run(db, run, "failure"), run["id"])
    has_succeeded = run["status"] == RunStatus.SUCCEEDED or (run["has_loaded"] and not is_news and has_failed)
    report = run["report"] or {}
    # A workflow quotes the rejects of a step that was allowed to fail, but does not count them.
    has_rejects = bool((run["counts"] or {}).get("rejected") or (report.get("rejects") and not has_failed))
    # Whoever wants to hear of bad rows wants to hear of a check that warned.
    has_rejects |= bool(notice_texts.warnings_in(report))
    # The rejects of a run that has committed nothing are not kept, and its failure quotes them.
    if events := ["rejects"] * (has_rejects and (has_succeeded or run["has_loaded"])) + ["success"] * has_succeeded:
        _deliver_to_all(db, run["job_key"], events, notice_texts.of_run(db, run, events[0]), run["id"])
    for notice in db.execute(_NO_LONGER_LATE, [run["job_key"]]).fetchall() if run["has_loaded"] else ():
        _deliver(db, notice, notice_texts.of_recovery(db, job, ["The file that was late has loaded."], 0), run["id"])


def of_recovery(db: Db, key: int, lines: list[str], problems_left: int) -> None:
    """Tells those who hear of failures that some of a watch's problems have cleared."""
    job = db.execute("SELECT name, id AS job_id FROM jobs WHERE key = %s", [key]).fetchall()[0]
    _deliver_to_all(db, key, ["failure"], notice_texts.of_recovery(db, job, lines, problems_left), None)


def check_expected(db: Db, now: datetime) -> None:
    while notice := one(db, _EXPECTED, [now]):
        query = "SELECT max(finished_at) FROM runs WHERE job_key = %s AND has_loaded"
        latest, late_since = value(db, query, [notice["job_key"]]), None
        if not latest or latest <= notice["expected_since"]:
            _deliver(db, notice, notice_texts.of_late_file(db, notice, latest), None)
            late_since = notice["late_since"] or notice["next_at"]
        next_at = cron.next_time(notice["expected_by"], notice["time_zone"], now)
        db.execute(_CHECKED, [now, next_at, late_since, notice["id"]])
        db.commit()


def _deliver_to_all(db: Db, key: int, events: list[str], message: dict[str, object], run: uuid.UUID | None) -> None:
    for notice in db.execute("SELECT * FROM notices WHERE job_key = %s AND events && %s", [key, events]).fetchall():
        _deliver(db, notice, message, run)


def _deliver(db: Db, notice: Row, message: dict[str, object], run: uuid.UUID | None) -> None:
    db.execute(
        "INSERT INTO deliveries (notice_id, run_id, message) VALUES (%s, %s, %s)", [notice["id"], run, Json(message)]
    )


def _server_of(url: str) -> str | None:
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return None
    return parts.hostname if parts.scheme in ("http", "https") else None


def _revision(row: Row) -> str:
    return revision_of(*(row[name] for name in _SETTINGS))


def _is_same(vault: Vault, saved: Row, given: Row) -> bool:
    first, second = (
        row | {"events": set(row["events"]), "webhook": row["webhook"] and vault.open(row["webhook"])}
        for row in (saved, given)
    )
    return all(first[name] == second[name] for name in _SETTINGS)


def _shown(row: Row, vault: Vault) -> Notice:
    server = row["webhook"] and _server_of(vault.open(row["webhook"])["url"])
    return Notice(**row | {"webhook": server, "revision": _revision(row)})
