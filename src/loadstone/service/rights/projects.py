"""Projects, and their members."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

from psycopg.errors import UniqueViolation
from pydantic import AfterValidator, Field

from loadstone.runtime.wording import counted
from loadstone.service.accounts import activity, users
from loadstone.service.accounts.roles import Role
from loadstone.service.accounts.users import User
from loadstone.service.api_models import RequestModel, ResponseModel
from loadstone.service.errors import ConflictError, NotFoundError, StaleVersionError
from loadstone.service.home import Home
from loadstone.service.rights import uploads
from loadstone.service.rights.authorization import Action, allows, authorize
from loadstone.service.store import IS_UNFINISHED, Db, one, value

_PROJECTS = """SELECT id, name, (SELECT count(*) FROM jobs WHERE owner_id = users.id) AS jobs,
        ARRAY(SELECT unnest(former_names) EXCEPT SELECT name FROM users) AS former_names
    FROM users WHERE is_project ORDER BY name"""
_BY_NAME = "SELECT * FROM users WHERE is_project AND %s = ANY(former_names || name)"
_RENAME = "UPDATE users SET name = %s, former_names = former_names || name WHERE id = %s"
_MEMBERS = """SELECT m.id, CASE WHEN user_id IS NULL THEN 'group' ELSE 'user' END AS kind,
        coalesce(u.name, group_name) AS name, role, coalesce(u.is_active, true) AS is_active
    FROM members m LEFT JOIN users u ON u.id = user_id WHERE project_id = %s ORDER BY kind DESC, name"""
_SET_MEMBER = """INSERT INTO members (project_id, {column}, role) VALUES (%s, %s, %s)
    ON CONFLICT ({column}, project_id) DO UPDATE SET role = excluded.role"""

GroupName = Annotated[str, Field(min_length=1, max_length=300, pattern=r"^\S(.*\S)?$")]


def _project_name(name: str) -> str:
    # ASCII, because it is sent in a header.
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,63}", name := name.strip().lower()):
        raise ValueError("may have up to 64 letters from a to z, digits and the signs _ . - but no sign first")
    return name


class NewProject(RequestModel):
    name: Annotated[str, AfterValidator(_project_name)]


class Renaming(NewProject):
    # The name that the user saw. An old name still finds the project, so it cannot show that someone else was first.
    based_on: str | None = None


class Project(ResponseModel):
    name: str
    # These lead to it too.
    former_names: list[str]
    jobs: int
    # Yours. An Admin may do everything, even with none.
    role: Role | None
    actions: list[Action]


class MemberForm(RequestModel):
    # A group is one of the identity provider's.
    kind: Literal["user", "group"] = "user"
    name: GroupName
    role: Role
    # The role that the change began from, or "" for a new member. If that no longer holds, nothing is saved.
    based_on: Role | Literal[""] | None = None


class Member(ResponseModel):
    id: int
    kind: Literal["user", "group"]
    name: str
    role: Role
    is_active: bool


def find(db: Db, user: User, name: str, action: Action = Action.VIEW) -> User:
    missing = f"There is no project {name}, or you are not a member of it."
    if not (row := one(db, _BY_NAME, [users.normalized(name)])):
        raise NotFoundError(missing)
    authorize(user, action, row["id"], missing)
    return User(**row)


def current_owner(db: Db, user: User, action: Action = Action.EDIT) -> User:
    """Whose things a request makes or lists: those of the project that it names, or else the user's own."""
    authorize(user, action, user.project_id or user.id)
    return users.by_id(db, user.project_id) if user.project_id else user


def visible_to(db: Db, user: User) -> list[Project]:
    return [
        Project(**row, role=user.roles.get(row["id"]), actions=actions)
        for row in db.execute(_PROJECTS)
        if (actions := [action for action in Action if allows(user, action, row["id"])])
    ]


def add(db: Db, admin: User, new: NewProject) -> Project:
    authorize(admin, Action.ADMINISTER)
    with _claiming_name(db, new.name):
        id = value(
            db, "INSERT INTO users (name, is_admin, is_project) VALUES (%s, false, true) RETURNING id", [new.name]
        )
    activity.record(db, admin.name, "added the project", new.name, id)
    return Project(name=new.name, former_names=[], jobs=0, role=None, actions=list(Action))


def rename(db: Db, admin: User, name: str, new: Renaming) -> User:
    """The old name leads to it until another project takes that name."""
    project = find(db, admin, name, Action.ADMINISTER)
    if new.name != project.name:
        if new.based_on not in (None, project.name):
            raise StaleVersionError(
                f"{new.based_on} has been renamed to {project.name} since you opened it. Open it again."
            )
        with _claiming_name(db, new.name):
            db.execute(_RENAME, [new.name, project.id])
        activity.record(db, admin.name, "renamed the project", f"{project.name} to {new.name}", project.id)
    return users.by_id(db, project.id)


@contextmanager
def _claiming_name(db: Db, name: str) -> Iterator[None]:
    """Around a statement that gives a project this name."""
    db.execute(
        "UPDATE users SET former_names = array_remove(former_names, %s) WHERE %s = ANY(former_names)", [name] * 2
    )
    try:
        yield
    except UniqueViolation:
        raise ConflictError(f"There is a user or a project {name} already. Choose another name.") from None


def remove(db: Db, home: Home, admin: User, name: str) -> None:
    """Only an empty one, so that no job, secret or file goes with it unseen."""
    project = find(db, admin, name, Action.ADMINISTER)
    db.execute("SELECT FROM users WHERE id = %s FOR UPDATE", [project.id])
    held = {
        "job": value(db, "SELECT count(*) FROM jobs WHERE owner_id = %s", [project.id]),
        "connection": value(db, "SELECT count(*) FROM connections WHERE owner_id = %s", [project.id]),
        "upload": len(uploads.listing(home, project.id)),
        "unfinished run": value(db, f"SELECT count(*) FROM runs WHERE owner_id = %s AND {IS_UNFINISHED}", [project.id]),
    }
    if left := ", ".join(counted(count, what) for what, count in held.items() if count):
        raise ConflictError(f"{project.name} still has {left}. Move or remove what it has first.")
    db.execute("UPDATE activity SET owner_id = NULL WHERE owner_id = %s", [project.id])
    for rows in (
        "runs WHERE owner_id",
        "reject_tables WHERE owner_id",
        "tokens WHERE user_id",
        "folders WHERE user_id",
    ):
        db.execute(f"DELETE FROM {rows} = %s", [project.id])
    db.execute("DELETE FROM users WHERE id = %s", [project.id])
    activity.record(db, admin.name, "removed the project", project.name)
    shutil.rmtree(uploads.folder_of(home, project.id), ignore_errors=True)


def members(db: Db, project: User) -> list[Member]:
    return [Member(**row) for row in db.execute(_MEMBERS, [project.id])]


def set_member(db: Db, user: User, project: User, form: MemberForm) -> None:
    """Adds the member, or changes their role."""
    authorize(user, Action.MANAGE, project.id)
    column, member = ("user_id", users.by_name(db, form.name).id) if form.kind == "user" else ("group_name", form.name)
    query = f"SELECT role FROM members WHERE project_id = %s AND {column} = %s FOR UPDATE"
    held = value(db, query, [project.id, member])
    if form.based_on == "" and held not in (None, form.role):
        raise StaleVersionError(f"{form.name} has the role {held} already. Change it in the list of members.")
    if form.based_on and held not in (form.based_on, form.role):
        raise StaleVersionError(f"{form.name} has been removed or given another role since you looked.")
    db.execute(_SET_MEMBER.format(column=column), [project.id, member, form.role])
    subject = f"{form.name}, as {form.role} of {project.name}"
    activity.record(db, user.name, f"set the role of the {form.kind}", subject, project.id)


def remove_member(db: Db, user: User, project: User, id: int) -> None:
    authorize(user, Action.MANAGE, project.id)
    if not (member := next((each for each in members(db, project) if each.id == id), None)):
        raise NotFoundError(f"{project.name} has no such member.")
    db.execute("DELETE FROM members WHERE id = %s", [id])
    activity.record(db, user.name, f"removed the {member.kind}", f"{member.name} from {project.name}", project.id)
