"""A job's ID. A load's follows from its source and target, and another job's from its owner and name."""

import hashlib
import json
import posixpath

from loadstone.database.catalog import TableName
from loadstone.jobs.document import Job
from loadstone.loading.templates import with_defaults
from loadstone.runtime.addresses import connection_and_database
from loadstone.service.accounts.users import User
from loadstone.service.child.grant import UPLOAD
from loadstone.service.rights import connections
from loadstone.service.rights.addresses import address_from
from loadstone.service.rights.grants import database_connection
from loadstone.service.store import Db

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def identify(db: Db, owner: User, job: Job) -> str:
    """It follows where connections lead, and not what they are called or whose login they hold."""
    if job.kind != "load":
        return _hashed({"owner": owner.id, "name": job.name})
    target = database_connection(db, owner, job.database)
    source = (
        address_from(connections.resolve(db, owner, job.source.connection)["address"])
        if job.source.connection
        else None
    )
    identity: dict[str, object] = {
        "source": sorted(_place(with_defaults(job, place), owner) for place in job.source.path),
        "part": [
            job.source.command,
            "/".join(job.source.sheet) or None,
            *filter(None, [job.source.records, job.source.unnest]),
        ],
        "source server": [_host(source.host), source.port] if source and source.host else None,
        "server": [_host(target.host), target.port or 5432, target.database or "postgres"],
        "tables": sorted(TableName(with_defaults(job, each.table)).as_read("public") for each in job.target),
    }
    if job.source.database:
        name, database = connection_and_database(job.source.database)
        address = connections.resolve(db, owner, name)["address"]
        place = [address["kind"], _host(address["host"]), address["port"], database or address.get("database")]
        identity["source"] = [
            *place,
            *(text and with_defaults(job, text) for text in (job.source.table, job.source.query)),
        ]
    if source and source.kind == "azure":
        # Two accounts may each have a container of one name.
        identity["account"] = source.user
    return _hashed(identity)


def _hashed(identity: object) -> str:
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]


def _host(host: str) -> str:
    return "localhost" if host.lower() in _LOOPBACK else host.lower()


def _place(place: str, owner: User) -> str:
    if place.startswith(UPLOAD):
        return f"{place} of {owner.name}"
    place = place.removeprefix("file://")
    return place if "://" in place else posixpath.normpath(place)
