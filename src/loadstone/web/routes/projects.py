"""Projects, with their members and tokens."""

from typing import Annotated, Literal

from fastapi import APIRouter
from pydantic import Field

from loadstone.service.accounts import tokens
from loadstone.service.accounts.roles import Role
from loadstone.service.accounts.tokens import ApiToken
from loadstone.service.definitions import jobs
from loadstone.service.rights import projects
from loadstone.service.rights.authorization import Action
from loadstone.service.rights.projects import Member, MemberForm, NewProject, Project, Renaming
from loadstone.web.dependencies import CurrentInstallation, CurrentUser
from loadstone.web.routes.account import CreatedToken, NewToken

router = APIRouter()


class NewProjectToken(NewToken):
    # No token is an owner, so none can make another token or add a member.
    role: Literal["viewer", "operator", "editor"]
    days: Annotated[int, Field(ge=1, le=tokens.MAX_DAYS)] = 90


@router.get("/projects")
def list_projects(installation: CurrentInstallation, user: CurrentUser) -> list[Project]:
    """Those that you are a member of or, for an Admin, all."""
    with installation.store.transaction() as db:
        return projects.visible_to(db, user)


@router.post("/projects")
def add_project(body: NewProject, installation: CurrentInstallation, user: CurrentUser) -> Project:
    with installation.store.transaction() as db:
        return projects.add(db, user, body)


@router.patch("/projects/{project}")
def rename_project(project: str, body: Renaming, installation: CurrentInstallation, user: CurrentUser) -> Project:
    """The old name still leads to it, until another project takes that name."""
    with installation.store.transaction() as db:
        jobs.lock_all(db)
        jobs.follow_owners_name(db, projects.rename(db, user, project, body))
        return next(each for each in projects.visible_to(db, user) if each.name == body.name)


@router.delete("/projects/{project}")
def remove_project(project: str, installation: CurrentInstallation, user: CurrentUser) -> None:
    with installation.store.transaction() as db:
        projects.remove(db, installation.home, user, project)


@router.get("/projects/{project}/members")
def list_members(project: str, installation: CurrentInstallation, user: CurrentUser) -> list[Member]:
    with installation.store.transaction() as db:
        return projects.members(db, projects.find(db, user, project))


@router.post("/projects/{project}/members")
def set_member(project: str, body: MemberForm, installation: CurrentInstallation, user: CurrentUser) -> None:
    """Adds a user or a group, or changes its role."""
    with installation.store.transaction() as db:
        projects.set_member(db, user, projects.find(db, user, project), body)


@router.delete("/projects/{project}/members/{id}")
def remove_member(project: str, id: int, installation: CurrentInstallation, user: CurrentUser) -> None:
    with installation.store.transaction() as db:
        projects.remove_member(db, user, projects.find(db, user, project), id)


@router.get("/projects/{project}/tokens")
def list_project_tokens(project: str, installation: CurrentInstallation, user: CurrentUser) -> list[ApiToken]:
    with installation.store.transaction() as db:
        return tokens.api_tokens(db, projects.find(db, user, project, Action.MANAGE))


@router.post("/projects/{project}/tokens")
def make_project_token(
    project: str, body: NewProjectToken, installation: CurrentInstallation, user: CurrentUser
) -> CreatedToken:
    """The token is shown this once. It belongs to the project, and so outlasts its maker's account."""
    with installation.store.transaction() as db:
        found = projects.find(db, user, project, Action.MANAGE)
        return CreatedToken(token=tokens.new_api_token(db, user.name, found, body.name, body.days, Role(body.role)))


@router.delete("/projects/{project}/tokens/{id}")
def revoke_project_token(project: str, id: int, installation: CurrentInstallation, user: CurrentUser) -> None:
    with installation.store.transaction() as db:
        tokens.revoke(db, user.name, projects.find(db, user, project, Action.MANAGE), id)
