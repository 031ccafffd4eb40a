"""Drawing up the grant under which a piece of work runs for its owner."""

from collections.abc import Iterable
from pathlib import Path

from loadstone.database.address import DatabaseAddress
from loadstone.database.external.address import ExternalAddress
from loadstone.jobs.document import Job
from loadstone.loading.document import Source
from loadstone.runtime.addresses import connection_and_database, is_key_file, is_name, without_secrets
from loadstone.runtime.errors import UsageError
from loadstone.service import graph_jobs
from loadstone.service.accounts.users import User
from loadstone.service.child.grant import UPLOAD, Grant
from loadstone.service.errors import ForbiddenError
from loadstone.service.installation import Installation
from loadstone.service.rights import connections, folders, uploads
from loadstone.service.rights.addresses import address_from
from loadstone.service.store import Db


def grant_for(installation: Installation, db: Db, owner: User, names: Iterable[str] = ()) -> Grant:
    if not owner.is_active:
        raise ForbiddenError(f"{owner.name} has been deactivated, so their jobs cannot run.")
    rows = [connections.resolve(db, owner, name) for name in names]
    opened = folders.open_to(db, owner)
    return Grant(
        is_admin=owner.is_admin,
        folders=[folder.path for folder in opened],
        writable_folders=[folder.path for folder in opened if folder.is_writable],
        uploads=str(uploads.folder_of(installation.home, owner.id)),
        home=str(installation.home.path),
        connections={
            row["name"]: address_from(row["address"]).url(connections.secrets_of(installation.vault, row))
            for row in rows
        },
        vouched=[row["name"] for row in rows if row["is_admins"]],
        store_host=installation.store.address[0],
        store_port=installation.store.address[1],
    )


def database_connection(db: Db, owner: User, stated: str | None) -> DatabaseAddress:
    """For a database whose tables are to be loaded."""
    address = database_of_any_kind(db, owner, stated)
    if isinstance(address, ExternalAddress):
        raise UsageError(f"The connection {stated} is to {address.title}. Choose one to PostgreSQL or Greenplum.")
    return address


def database_of_any_kind(db: Db, owner: User, stated: str | None) -> DatabaseAddress | ExternalAddress:
    if not stated or not is_name(stated):
        raise UsageError("A job on the server names its database by a connection. Choose one for its target.")
    name, database = connection_and_database(stated)
    address = address_from(connections.resolve(db, owner, name)["address"])
    if not isinstance(address, DatabaseAddress | ExternalAddress):
        raise UsageError(f"The connection {name} is not to a database. Choose another.")
    return address.model_copy(update={"database": database}) if database else address


def grant_for_source(installation: Installation, db: Db, owner: User, source: Source, *others: str) -> Grant:
    """Refuses at once what the child would refuse later."""
    if source.command:
        graph_jobs.check_may_run_commands(owner)
    if source.connection and not is_name(source.connection):
        raise UsageError("A job on the server names its source's login by a connection. Choose one.")
    if source.decrypt_key and (is_key_file(source.decrypt_key) or not is_name(source.decrypt_key)):
        raise UsageError("A job on the server names its PGP key by a connection. Add the key under Connections.")
    if source.database and not is_name(source.database):
        raise UsageError("A job on the server names its source's database by a connection. Choose one.")
    named = [
        (source.connection, "files", "to files"),
        (source.decrypt_key, "key", "a PGP key"),
        (connection_and_database(source.database)[0], "database", "to a database"),
    ]
    grant = grant_for(installation, db, owner, [*(name for name, _, _ in named if name), *others])
    for name, use, what in named:
        if name and use not in address_from(connections.resolve(db, owner, name)["address"]).uses:
            raise UsageError(f"The connection {name} is not {what}. Choose another.")
    for place in source.path:
        if without_secrets(place) != place:
            raise UsageError(f"{without_secrets(place)} is written with its password. Put that in a connection.")
        is_on_disk = place.startswith(("file://", UPLOAD)) or not ("://" in place or source.connection)
        path = Path(grant.local_path(place).removeprefix("file://"))
        if place == "-" or (is_on_disk and not path.is_absolute()):
            raise UsageError(f"On the server, {place} needs its whole path, starting with /.")
        if is_on_disk:
            grant.check_path(path)
    return grant


def grant_for_job(installation: Installation, db: Db, owner: User, job: Job) -> Grant:
    if job.kind != "load":
        # Its child asks for each connection as it comes to need it.
        graph_jobs.check_fit(owner, job)
        return grant_for(installation, db, owner)
    database_connection(db, owner, job.database)
    return grant_for_source(installation, db, owner, job.source, connection_and_database(job.database)[0])
