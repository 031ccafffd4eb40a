"""Accounts. One is deactivated and never deleted, so that its jobs and its history keep their owner."""

import re
import unicodedata
from datetime import timedelta
from typing import Annotated, Self

from argon2 import PasswordHasher
from psycopg.errors import UniqueViolation
from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, SecretStr, model_validator

from loadstone.service.accounts import activity
from loadstone.service.accounts.roles import Role, highest
from loadstone.service.api_models import RequestModel, ResponseModel
from loadstone.service.errors import ConflictError, NotFoundError
from loadstone.service.store import Db, one, value

HASHER = PasswordHasher()
_MIN_PASSWORD_LENGTH = 10
_SWITCH_SIGN_ON = """UPDATE users SET uses_sign_on = %(on)s, is_invited = %(on)s, issuer = NULL, subject = NULL,
    groups = '{}', signed_on_at = NULL WHERE id = %(id)s"""
_ROLES = """SELECT project_id, array_agg(role) AS roles FROM members WHERE user_id = %(id)s OR group_name IN
    (SELECT unnest(groups) FROM users WHERE id = %(id)s AND signed_on_at > now() - %(trusted)s) GROUP BY project_id"""
# How long what the provider said at a sign-on holds, for someone who does not sign on again.
SIGN_ON_TRUSTED = timedelta(days=30)


def normalized(name: str) -> str:
    """A name as it is stored, whatever its case and however a keyboard composed its accents."""
    return unicodedata.normalize("NFKC", name.strip().lower())


def _user_name(name: str) -> str:
    if not re.fullmatch(r"[^\W_][\w.@-]{0,63}", name := normalized(name)):
        raise ValueError("may have up to 64 letters, digits and the signs _ . @ - with no spaces")
    return name


def _password(password: SecretStr) -> SecretStr:
    if not _MIN_PASSWORD_LENGTH <= len(password.get_secret_value()) <= 1000:
        raise ValueError(f"must have {_MIN_PASSWORD_LENGTH} to 1,000 characters")
    return password


Password = Annotated[SecretStr, AfterValidator(_password)]


class User(ResponseModel):
    """An account or, where it owns something or its token is used, a project."""

    id: int
    name: str
    is_admin: bool
    is_active: bool
    # Whether they may sign in through the identity provider.
    uses_sign_on: bool = False
    has_password: Annotated[
        bool, BeforeValidator(bool), Field(validation_alias=AliasChoices("has_password", "password_hash"))
    ] = False
    is_project: Annotated[bool, Field(exclude=True)] = False
    # By project ID. Only the user who makes a request has these two, and a job's owner never does.
    roles: Annotated[dict[int, Role], Field(exclude=True)] = Field(default={})
    # The project that the request names.
    project_id: Annotated[int | None, Field(exclude=True)] = None


class NewUser(RequestModel):
    name: Annotated[str, AfterValidator(_user_name)]
    password: Password | None = None
    is_admin: bool = False
    # The first person whom the identity provider calls by this name gets the account.
    uses_sign_on: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.password and not self.uses_sign_on:
            raise ValueError("a user needs a password, or else sign-on")
        return self


class UserChange(RequestModel):
    password: Password | None = None
    is_admin: bool | None = None
    is_active: bool | None = None
    # Turning it off forgets who the provider said they were, and their groups.
    uses_sign_on: bool | None = None


def list_all(db: Db) -> list[User]:
    return [User(**row) for row in db.execute("SELECT * FROM users WHERE NOT is_project ORDER BY name")]


def by_id(db: Db, id: int) -> User:
    return User(**db.execute("SELECT * FROM users WHERE id = %s", [id]).fetchall()[0])


def by_name(db: Db, name: str) -> User:
    if not (row := one(db, "SELECT * FROM users WHERE name = %s AND NOT is_project", [normalized(name)])):
        raise NotFoundError(f"There is no user {name}.")
    return User(**row)


def with_roles(db: Db, user: User) -> User:
    """In each project, the highest that the user has, by name or through a group."""
    rows = db.execute(_ROLES, {"id": user.id, "trusted": SIGN_ON_TRUSTED})
    roles = {row["project_id"]: highest(map(Role, row["roles"])) for row in rows}
    return user.model_copy(update={"roles": roles})


def has_admin(db: Db) -> bool:
    return bool(value(db, "SELECT 1 FROM users WHERE is_admin AND is_active AND password_hash IS NOT NULL LIMIT 1"))


def add(db: Db, actor: str, new: NewUser) -> User:
    query = """INSERT INTO users (name, password_hash, is_admin, uses_sign_on, is_invited)
               VALUES (%(name)s, %(hash)s, %(is_admin)s, %(uses_sign_on)s, %(uses_sign_on)s) RETURNING id"""
    password_hash = HASHER.hash(new.password.get_secret_value()) if new.password else None
    try:
        id = value(db, query, new.model_dump(exclude={"password"}) | {"hash": password_hash})
    except UniqueViolation:
        raise ConflictError(f"There is a user or a project {new.name} already. Choose another name.") from None
    activity.record(db, actor, "added the Admin" if new.is_admin else "added the user", new.name, id)
    return by_id(db, id)


def change(db: Db, actor: str, name: str, wanted: UserChange, keeps_api_tokens: bool = False) -> User:
    # Two Admins must not demote each other at once.
    db.execute("LOCK users IN SHARE ROW EXCLUSIVE MODE")
    user, had_admin = by_name(db, name), has_admin(db)
    password_hash = HASHER.hash(wanted.password.get_secret_value()) if wanted.password else None
    db.execute(
        """UPDATE users SET password_hash = coalesce(%s, password_hash), is_admin = coalesce(%s, is_admin),
           is_active = coalesce(%s, is_active) WHERE id = %s""",
        [password_hash, wanted.is_admin, wanted.is_active, user.id],
    )
    switches_sign_on = wanted.uses_sign_on not in (None, user.uses_sign_on)
    if switches_sign_on:
        db.execute(_SWITCH_SIGN_ON, {"on": wanted.uses_sign_on, "id": user.id})
    if had_admin and not has_admin(db):
        raise ConflictError(f"{user.name} is the only Admin. Make another first.")
    actions = {
        "set the password of": password_hash,
        "made an Admin of": wanted.is_admin is True,
        "took Admin rights from": wanted.is_admin is False,
        "activated": wanted.is_active is True,
        "deactivated": wanted.is_active is False,
        "turned on sign-on for": switches_sign_on and wanted.uses_sign_on,
        "turned off sign-on for": switches_sign_on and not wanted.uses_sign_on,
    }
    for action in filter(actions.get, actions):
        activity.record(db, actor, action, user.name, user.id)
    if password_hash or wanted.is_active is False or (switches_sign_on and not wanted.uses_sign_on):
        query = "DELETE FROM tokens WHERE user_id = %s AND (name IS NULL OR NOT %s)"
        db.execute(query, [user.id, keeps_api_tokens])
    if password_hash or (wanted.is_active and not user.is_active):
        db.execute("DELETE FROM sign_in_attempts WHERE name = %s", [user.name])
    return by_id(db, user.id)
