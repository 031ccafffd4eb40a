"""The queue, which is Procrastinate's. It only hands a run to some worker; the runs table says what became of it."""

import uuid
from functools import cache

import procrastinate

from loadstone.service.store import Db

TASK = "supervise"

_STRANDED = """SELECT id FROM runs WHERE status IN ('queued', 'running') AND NOT EXISTS (
    SELECT 1 FROM procrastinate_jobs WHERE id = queue_job AND status IN ('todo', 'doing')) FOR UPDATE SKIP LOCKED"""


def defer(db: Db, run: uuid.UUID) -> None:
    """In the caller's transaction."""
    queue_job = _deferrer().configure_task(TASK, connection=db).defer(run=str(run))
    db.execute("UPDATE runs SET queue_job = %s WHERE id = %s", [queue_job, run])


def requeue_stranded(db: Db) -> None:
    """Runs that are not over, but that no worker has or will get."""
    for row in db.execute(_STRANDED).fetchall():
        defer(db, row["id"])


@cache
def _deferrer() -> procrastinate.App:
    # Never opened, since each job is deferred on a connection that is given.
    return procrastinate.App(connector=procrastinate.SyncPsycopgConnector())
