"""The server's folders that Admins have opened to the jobs of users and projects."""

from pathlib import Path

from loadstone.runtime.errors import UsageError
from loadstone.service.accounts import activity, users
from loadstone.service.accounts.users import User
from loadstone.service.api_models import RequestModel, ResponseModel
from loadstone.service.errors import ConflictError, NotFoundError
from loadstone.service.rights import projects
from loadstone.service.store import Db, one, value


class NewFolder(RequestModel):
    path: str
    # With neither, it is open to all.
    user: str | None = None
    project: str | None = None
    # Whether jobs may also write and delete there.
    is_writable: bool = False


class FolderChange(RequestModel):
    is_writable: bool


class Folder(ResponseModel):
    id: int
    path: str
    user: str | None
    project: str | None
    is_writable: bool


def open_to(db: Db, owner: User) -> list[Folder]:
    """Those that the owner's jobs may use. A member's personal jobs do not get a project's folders."""
    query = """SELECT folders.id, path, is_writable, CASE WHEN NOT is_project THEN name END AS user,
                      CASE WHEN is_project THEN name END AS project
               FROM folders LEFT JOIN users ON users.id = user_id
               WHERE %s OR coalesce(user_id = %s, true) ORDER BY path, name NULLS FIRST"""
    return [Folder(**row) for row in db.execute(query, [owner.is_admin, owner.id])]


def add(db: Db, admin: User, new: NewFolder) -> Folder:
    if not Path(new.path).is_absolute() or not Path(new.path).is_dir():
        raise UsageError(f"{new.path} is not a folder on the server. Give its whole path.")
    if new.user and new.project:
        raise UsageError("Open the folder to a user or to a project. For both, open it twice.")
    path, user = str(Path(new.path).resolve()), users.by_name(db, new.user) if new.user else None
    project = projects.find(db, admin, new.project) if new.project else None
    owner = user or project
    query = "INSERT INTO folders (path, user_id, is_writable) VALUES (%s, %s, %s) ON CONFLICT DO NOTHING RETURNING id"
    to = owner.name if owner else "everyone"
    if not (id := value(db, query, [path, owner and owner.id, new.is_writable])):
        raise ConflictError(f"{path} is open to {to} already. Change its access in the list.")
    activity.record(db, admin.name, "opened the folder", f"{path} to {to}, {_access(new.is_writable)}")
    return Folder(
        id=id,
        path=path,
        user=user.name if user else None,
        project=project.name if project else None,
        is_writable=new.is_writable,
    )


def change(db: Db, admin: User, id: int, wanted: FolderChange) -> None:
    path, to = _lock_entry(db, id)
    db.execute("UPDATE folders SET is_writable = %s WHERE id = %s", [wanted.is_writable, id])
    activity.record(db, admin.name, "changed the folder", f"{path} for {to} to {_access(wanted.is_writable)}")


def remove(db: Db, admin: User, id: int) -> None:
    path, to = _lock_entry(db, id)
    db.execute("DELETE FROM folders WHERE id = %s", [id])
    activity.record(db, admin.name, "closed the folder", f"{path} to {to}")


def _lock_entry(db: Db, id: int) -> tuple[str, str]:
    """An entry's path, and whom it is open to."""
    query = "SELECT path, name FROM folders f LEFT JOIN users u ON u.id = user_id WHERE f.id = %s FOR UPDATE OF f"
    if not (row := one(db, query, [id])):
        raise NotFoundError("There is no such folder in the list. It has been closed, or was never open.")
    return row["path"], row["name"] or "everyone"


def _access(is_writable: bool) -> str:
    return "read and write" if is_writable else "read-only"
