"""Which worker a run is for."""

from contextlib import suppress

from loadstone.graph.resources import is_on_disk
from loadstone.jobs.document import Job
from loadstone.loading.document import Load
from loadstone.loading.templates import with_defaults
from loadstone.runtime.addresses import connection_and_database
from loadstone.runtime.errors import UsageError
from loadstone.service import graph_jobs
from loadstone.service.accounts.users import User
from loadstone.service.definitions import jobs
from loadstone.service.rights import connections
from loadstone.service.running import workers
from loadstone.service.running.workers import ANY, LOCAL
from loadstone.service.store import Db


def worker_for(db: Db, owner: User, job: Job, chosen: str | None) -> str | None:
    """None is any. Unless one is chosen, a job that needs a disk gets the server's, if the server has a worker."""
    if chosen:
        return None if chosen == ANY else chosen
    return LOCAL if workers.is_alive(db, LOCAL) and needs_disk(db, owner, job) else None


def needs_disk(db: Db, owner: User, job: Job) -> bool:
    return any(_needs_disk_itself(each) or _uses_sqlite(db, owner, each) for each in jobs.with_callees(db, owner, job))


def _needs_disk_itself(job: Job) -> bool:
    if not isinstance(job, Load):
        return bool(graph_jobs.commands_in(job)) or any(graph_jobs.disk_paths(job))
    places = (with_defaults(job, place) for place in job.source.path)
    return bool(job.source.command) or any(is_on_disk(place, bool(job.source.connection)) for place in places)


def _uses_sqlite(db: Db, owner: User, job: Job) -> bool:
    names = (
        [connection_and_database(job.source.database)[0]] if isinstance(job, Load) else graph_jobs.connections_in(job)
    )
    for name in filter(None, names):
        with suppress(UsageError):
            if connections.resolve(db, owner, name)["address"]["kind"] == "sqlite":
                return True
    return False
