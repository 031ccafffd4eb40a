"""Named databases, buckets and servers, with their secrets. Each is its owner's unless an Admin shares it."""

import re
from typing import Annotated

from psycopg.errors import UniqueViolation
from psycopg.types.json import Jsonb
from pydantic import AfterValidator, Field, SecretStr

from loadstone.runtime.addresses import connection_name
from loadstone.runtime.errors import UsageError
from loadstone.runtime.names import made_unique
from loadstone.runtime.wording import listed
from loadstone.service.accounts import activity
from loadstone.service.accounts.users import User
from loadstone.service.api_models import RequestModel, ResponseModel
from loadstone.service.errors import ConflictError, ForbiddenError, NotFoundError, StaleVersionError
from loadstone.service.revisions import revision_of
from loadstone.service.rights import secret_sources
from loadstone.service.rights.addresses import AnyAddress, address_from
from loadstone.service.rights.authorization import Action, allows, authorize, visible
from loadstone.service.rights.secret_sources import SecretName, SecretSource
from loadstone.service.store import Db, Row, one, value
from loadstone.service.vault import Vault

_ALL = "SELECT c.*, u.name AS owner, u.is_admin AS is_admins FROM connections c JOIN users u ON u.id = c.owner_id"
_INSERT = """INSERT INTO connections (name, address, secrets, secret_sources, is_shared, max_runs, owner_id)
    VALUES (%(name)s, %(address)s, %(secrets)s, %(secret_sources)s, %(is_shared)s, %(max_runs)s, %(owner_id)s)
    RETURNING id"""
_UPDATE = """UPDATE connections SET name = %(name)s, address = %(address)s, secrets = %(secrets)s,
    secret_sources = %(secret_sources)s, is_shared = %(is_shared)s, max_runs = %(max_runs)s
    WHERE id = %(id)s RETURNING id"""
# A job means its owner's connection of that name if there is one, and else the shared one.
_JOBS_USING = """
    SELECT j.key, j.id, j.name, u.name AS owner FROM jobs j JOIN users u ON u.id = j.owner_id
    JOIN job_versions v ON (v.job_key, v.version) = (j.key, j.version)
    WHERE (%(name)s IN (lower(split_part(v.document->>'database', '/', 1)), lower(v.document->'source'->>'connection'),
                        lower(v.document->'source'->>'decrypt_key'),
                        lower(split_part(v.document->'source'->>'database', '/', 1)))
           OR %(name)s = ANY(j.connections) OR %(name)s IN (SELECT connection FROM notices WHERE job_key = j.key))
    AND (j.owner_id = %(owner_id)s OR (%(is_shared)s
         AND NOT EXISTS (SELECT 1 FROM connections WHERE owner_id = j.owner_id AND name = %(name)s)))
    ORDER BY j.name"""


def _name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9_.@-]{1,64}", name := name.strip().lower()):
        raise ValueError("may have up to 64 letters, digits and the signs _ . @ - with no spaces")
    return name


class ConnectionForm(RequestModel):
    # Without one, the name is made from the address, and a connection of yours with the same login is used again.
    name: Annotated[str, AfterValidator(_name)] | None = None
    address: AnyAddress
    # On a change, a secret that is left out stays as it is.
    password: SecretStr | None = None
    private_key: SecretStr | None = None
    passphrase: SecretStr | None = None
    # For an Admin: by secret, where to read it from. On a change, None keeps those for which no secret is given.
    secret_sources: dict[SecretName, SecretSource] | None = None
    is_shared: bool = False
    # How many runs may use it at once. None is any number. On a change, a limit that is left out stays as it is.
    max_runs: Annotated[int, Field(ge=1, le=1000)] | None = None
    # On a change, the revision that the edit began from. If the connection has another by now, nothing is saved.
    based_on: str | None = None

    @property
    def secrets(self) -> dict[str, str]:
        given = {"password": self.password, "private_key": self.private_key, "passphrase": self.passphrase}
        return {name: secret.get_secret_value() for name, secret in given.items() if secret is not None}


class Connection(ResponseModel):
    id: int
    name: str
    owner: str
    is_shared: bool
    max_runs: int | None
    address: AnyAddress
    # The address in a few words.
    summary: str
    has_secret: bool
    secret_sources: dict[str, str]
    may_change: bool
    # Differs after any change.
    revision: str


class JobOfConnection(ResponseModel):
    id: str
    name: str
    owner: str


def visible_to(db: Db, user: User) -> list[Connection]:
    rows = db.execute(f"{_ALL} WHERE {visible(user, 'c')} OR is_shared ORDER BY c.name, c.id")
    return [_shown(row, user) for row in rows]


def names_for(db: Db, owner: User) -> list[str]:
    """Those that the owner's jobs can name."""
    return [
        row["name"] for row in db.execute("SELECT name FROM connections WHERE owner_id = %s OR is_shared", [owner.id])
    ]


def named(db: Db, owner: User, name: str) -> Row | None:
    query = f"{_ALL} WHERE c.name = %s AND (owner_id = %s OR is_shared) ORDER BY owner_id <> %s LIMIT 1"
    return one(db, query, [name.lower(), owner.id, owner.id])


def resolve(db: Db, owner: User, name: str) -> Row:
    if not (row := named(db, owner, name)):
        raise UsageError(f"{owner.name} has no connection {name}. Add it under Connections, or choose another.")
    return row


def find(db: Db, user: User, id: int, action: Action = Action.EDIT) -> Row:
    missing = "There is no such connection."
    if not (row := one(db, f"{_ALL} WHERE c.id = %s", [id])):
        raise NotFoundError(missing)
    authorize(user, action, row, missing)
    return row


def jobs_using(db: Db, row: Row) -> list[Row]:
    """The key, ID, name and owner of each."""
    return db.execute(_JOBS_USING, row | {"address": None, "secret_sources": None}).fetchall()


def secrets_of(vault: Vault, row: Row) -> dict[str, str]:
    return _stored_secrets(vault, row) | secret_sources.read(row["name"], row["secret_sources"])


def as_changed(vault: Vault, actor: User, row: Row | None, form: ConnectionForm) -> Row:
    """The columns that the form gives a new connection or a saved one.

    A secret, stored or from a source, goes only to the address that it was given for.
    """
    is_admin = allows(actor, Action.ADMINISTER)
    if form.is_shared and not is_admin:
        raise ForbiddenError("Only an Admin can share a connection.")
    is_same_login = row and form.address.may_use_secrets_of(address_from(row["address"]))
    stored, sources = (_stored_secrets(vault, row), row["secret_sources"]) if row and is_same_login else ({}, {})
    if form.secret_sources is None:
        sources = {name: source for name, source in sources.items() if name not in form.secrets}
    elif is_admin or form.secret_sources.items() <= sources.items():
        sources = form.secret_sources
    else:
        raise ForbiddenError("Only an Admin can have a secret read from a variable or a file, or send it elsewhere.")
    if both := [name for name in sources if form.secrets.get(name)]:
        raise UsageError(f"The {both[0].replace('_', ' ')} is given, and has a source too. Keep one of them.")
    if row and not is_same_login and (row["secrets"] or row["secret_sources"]) and not (form.secrets or sources):
        raise UsageError("The address has changed, so the secret must be entered again.")
    secrets = {name: text for name, text in (stored | form.secrets).items() if text and name not in sources}
    return {
        "name": form.name or (row["name"] if row else form.address.default_name),
        "address": form.address.model_dump(),
        "secrets": vault.seal(secrets) if secrets else None,
        "secret_sources": sources,
        "is_shared": form.is_shared,
        "max_runs": row["max_runs"] if row and "max_runs" not in form.model_fields_set else form.max_runs,
    }


def add(db: Db, vault: Vault, actor: User, owner: User, form: ConnectionForm) -> Connection:
    authorize(actor, Action.EDIT, owner.id)
    columns = as_changed(vault, actor, None, form)
    own = db.execute(f"{_ALL} WHERE owner_id = %s OR is_shared ORDER BY c.id", [owner.id]).fetchall()
    for row in [] if form.name else own:
        is_same = row["owner_id"] == owner.id and form.address.has_same_login(address_from(row["address"]))
        if is_same and _secrets_and_sources(vault, columns) in (({}, {}), _secrets_and_sources(vault, row)):
            return _shown(row, actor)
    default_name = connection_name(form.address.default_name)[:60]
    name = form.name or made_unique([default_name], taken=[row["name"] for row in own])[0]
    _refuse_shared_name(db, name)
    id = _save(db, _INSERT, columns | {"name": name, "owner_id": owner.id})
    activity.record(
        db, actor.name, "added the shared connection" if form.is_shared else "added the connection", name, owner.id
    )
    return _shown(find(db, actor, id), actor)


def copy(db: Db, actor: User, row: Row, owner: User) -> None:
    """With its secret, which stays bound to the address."""
    _save(db, _INSERT, row | {"owner_id": owner.id, "is_shared": False})
    activity.record(db, actor.name, f"copied from {row['owner']} the connection", row["name"], owner.id)


def change(db: Db, vault: Vault, actor: User, id: int, form: ConnectionForm) -> Connection:
    db.execute("SELECT FROM connections WHERE id = %s FOR UPDATE", [id])
    row = find(db, actor, id)
    if form.based_on not in (None, _revision(row)):
        raise StaleVersionError(f"{row['name']} has been changed since you opened it. Cancel, and edit it again.")
    name = form.name or row["name"]
    if name != row["name"] or form.address.kind != row["address"]["kind"]:
        _refuse_if_used(db, row, "renamed" if name != row["name"] else "given another kind")
    if name != row["name"]:
        _refuse_shared_name(db, name)
    _save(db, _UPDATE, as_changed(vault, actor, row, form) | {"id": id})
    verb = "changed" if form.is_shared == row["is_shared"] else "shared" if form.is_shared else "stopped sharing"
    activity.record(db, actor.name, f"{verb} the connection", name, row["owner_id"])
    return _shown(find(db, actor, id), actor)


def remove(db: Db, actor: User, id: int) -> None:
    row = find(db, actor, id)
    _refuse_if_used(db, row, "removed")
    db.execute("DELETE FROM connections WHERE id = %s", [id])
    activity.record(db, actor.name, "removed the connection", row["name"], row["owner_id"])


def _save(db: Db, query: str, columns: Row) -> int:
    try:
        return int(value(db, query, columns | {name: Jsonb(columns[name]) for name in ("address", "secret_sources")}))
    except UniqueViolation:
        raise ConflictError(f"There is a connection {columns['name']} already. Choose another name.") from None


def _stored_secrets(vault: Vault, row: Row) -> dict[str, str]:
    return vault.open(row["secrets"]) if row["secrets"] else {}


def _secrets_and_sources(vault: Vault, row: Row) -> tuple[dict[str, str], dict[str, str]]:
    return _stored_secrets(vault, row), row["secret_sources"]


def _refuse_shared_name(db: Db, name: str) -> None:
    """A private connection hides a shared one of its name, and so would send its owner's jobs elsewhere."""
    if value(db, "SELECT 1 FROM connections WHERE name = %s AND is_shared", [name]):
        raise ConflictError(f"There is a shared connection {name} already, and jobs use it by name. Choose another.")


def _refuse_if_used(db: Db, row: Row, done: str) -> None:
    if jobs := [job["name"] for job in jobs_using(db, row)]:
        raise ConflictError(f"{row['name']} cannot be {done} while jobs use it: {listed(jobs, 5)}.")


def _revision(row: Row) -> str:
    columns = ("name", "address", "secrets", "secret_sources", "is_shared", "max_runs")
    return revision_of(*(row[key] for key in columns))


def _shown(row: Row, user: User) -> Connection:
    summary = address_from(row["address"]).summary
    return Connection(
        **row,
        summary=summary,
        revision=_revision(row),
        has_secret=bool(row["secrets"] or row["secret_sources"]),
        may_change=allows(user, Action.EDIT, row),
    )
