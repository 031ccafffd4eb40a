"""What the canvas asks about a workflow or a transformation that is being drawn. Nothing here is saved."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, TypeAdapter

from loadstone.graph.checks import Finding
from loadstone.graph.document import reached
from loadstone.graph.scope import Launch
from loadstone.jobs.document import GraphJob
from loadstone.runtime import parameters, yamltree
from loadstone.runtime.context import Callee, Library, RunContext
from loadstone.runtime.errors import LoadstoneError, UsageError
from loadstone.service import graph_jobs
from loadstone.service.accounts.users import User
from loadstone.service.api_models import RequestModel, ResponseModel
from loadstone.service.child.grant import Grant
from loadstone.service.definitions import child_lookups, job_calls, job_yaml, jobs
from loadstone.service.errors import TooLargeError
from loadstone.service.installation import Installation
from loadstone.service.rights import connections
from loadstone.service.rights.authorization import Action
from loadstone.service.rights.children import ask
from loadstone.service.rights.grants import grant_for
from loadstone.service.store import Db
from loadstone.transformation import steps as row_steps
from loadstone.transformation.document import Transformation
from loadstone.transformation.preview_results import StepPlan, StepPreview
from loadstone.workflow import steps as workflow_steps
from loadstone.workflow.checks import check_with_callees, live_steps, palette_of

_PLANS, _PREVIEW = TypeAdapter(dict[str, StepPlan]), TypeAdapter(StepPreview)


class GraphDraft(RequestModel):
    document: GraphJob
    # The job that is being edited, by ID or name.
    edits: str | None = None


class RowsDraft(RequestModel):
    document: Transformation
    edits: str | None = None
    parameters: dict[str, str] = Field(default={})


class StepPreviewRequest(RowsDraft):
    step: str


class Statement(RequestModel):
    database: str
    sql: str
    edits: str | None = None


class BrowseRequest(RequestModel):
    # With none, the places to start from.
    path: str = ""
    connection: str | None = None
    edits: str | None = None


class Entry(ResponseModel):
    name: str
    path: str
    # None for a folder.
    size: int | None = None


class Listing(ResponseModel):
    entries: list[Entry]
    # Whether the folder has more.
    is_cut: bool = False


class StepTypeView(ResponseModel):
    type: str
    title: str
    folder: str
    icon: str
    help: str
    # A JSON Schema. A property's `pick` says what it names, and `rare` that it is seldom needed.
    settings: dict[str, Any]


class StepProblem(ResponseModel):
    step: str | None
    message: str
    # It does not keep the job from running.
    is_warning: bool = False


class CheckResult(ResponseModel):
    problems: list[StepProblem]
    # For each step, what a hop out of it may say.
    outlets: dict[str, list[str]]


@cache
def step_types(kind: Literal["workflow", "transformation"]) -> list[StepTypeView]:
    return [StepTypeView(**each) for each in (workflow_steps if kind == "workflow" else row_steps).PALETTE.described()]


def from_text(text: str) -> GraphJob:
    if len(text.encode(errors="replace")) > yamltree.MAX_BYTES:
        raise TooLargeError("A job's YAML may have 1 MiB. Split the job.")
    job = job_yaml.parse(text)
    if job.kind == "load":
        raise UsageError("That is a load. Create it with the wizard, or from a file.")
    return job


def check(installation: Installation, db: Db, user: User, draft: GraphDraft) -> CheckResult:
    """As a run would before its first step."""
    job, owner = draft.document, jobs.owner_for(db, user, draft.edits, Action.VIEW)
    names = dict.fromkeys(connections.names_for(db, owner), "")
    context = RunContext(
        connections=names, allow_commands=owner.is_admin, allow_addresses=False, library=_SavedJobs(db, owner)
    )
    # A parameter with no default gets its value when the run starts.
    given = {name: "" for name, default in job.parameters.items() if default is None}
    findings = [
        *check_with_callees(job, context, Launch(given=given), {}),
        *_path_problems(job, grant_for(installation, db, owner)),
    ]
    calls = {text: step.name for step in live_steps(job) if isinstance(text := step.settings.get("job"), str)}
    problems = [
        StepProblem(step=calls.get(each.job), message=str(each))
        if each.job
        else StepProblem(step=each.step, message=each.message)
        for each in dict.fromkeys(findings)
    ]
    problems += _cut_off_steps(job, {each.step for each in problems})
    types = palette_of(job).types
    outlets = {
        step.name: types[step.type].outlets(step.settings)
        for step in job.steps
        if job.kind != "workflow" and step.type in types
    }
    return CheckResult(problems=problems[:500], outlets=outlets)


def plan(installation: Installation, user: User, draft: RowsDraft) -> dict[str, StepPlan]:
    return _PLANS.validate_python(_ask(installation, user, draft.edits, "plan", _request(draft)))


def preview(installation: Installation, user: User, request: StepPreviewRequest) -> StepPreview:
    return _PREVIEW.validate_python(
        _ask(installation, user, request.edits, "preview", _request(request) | {"step": request.step})
    )


def run_statement(installation: Installation, user: User, statement: Statement) -> None:
    _ask(installation, user, statement.edits, "statement", statement.model_dump(include={"database", "sql"}))


def browse(installation: Installation, user: User, location: BrowseRequest) -> Listing:
    if location.path or location.connection:
        return Listing(
            **_ask(installation, user, location.edits, "browse", location.model_dump(include={"path", "connection"}))
        )
    with installation.store.transaction() as db:
        grant = grant_for(installation, db, jobs.owner_for(db, user, location.edits))
    folders = [f"{path.rstrip('/')}/" for path in dict.fromkeys([*grant.folders, *["/"] * grant.is_admin])]
    return Listing(
        entries=[Entry(name="Uploads", path="upload://"), *(Entry(name=path, path=path) for path in folders)]
    )


def _request(draft: RowsDraft) -> dict[str, Any]:
    return {"document": draft.document.as_data(), "parameters": draft.parameters}


def _ask(installation: Installation, user: User, edits: str | None, work: str, request: dict[str, Any]) -> Any:
    with installation.store.transaction() as db:
        owner = jobs.owner_for(db, user, edits)
        grant = grant_for(installation, db, owner)
    return ask(grant, work, request, partial(child_lookups.answer, installation, owner))


def _cut_off_steps(job: GraphJob, reported: set[str | None]) -> Iterator[StepProblem]:
    """The steps that are enabled, and never run because something before them is not."""
    live, disabled = {step.name for step in live_steps(job)}, {step.name for step in job.steps if not step.enabled}
    following: dict[str, list[str]] = {}
    for hop in job.hops:
        following.setdefault(hop.start, []).append(hop.to)
    causes: dict[str, str] = {}
    for hop in job.hops:
        if hop.to not in causes and hop.to not in live and (hop.start in disabled or not hop.enabled):
            cause = hop.start if hop.start in disabled else f"the hop from {hop.start} to {hop.to}"
            causes = dict.fromkeys(reached([hop.to], following) - live, cause) | causes
    for name in job.by_name:
        if name in causes and name not in reported:
            message = f"It never runs, because {causes[name]} is disabled. Enable that, or draw another hop."
            yield StepProblem(step=name, message=message, is_warning=True)


def _path_problems(job: GraphJob, grant: Grant) -> Iterator[Finding]:
    live = {step.name for step in live_steps(job)}
    for step, text in graph_jobs.disk_paths(job):
        try:
            if step in live and not parameters.names_in(text):
                grant.check_path(Path(grant.local_path(text).removeprefix("file://")))
        except (LoadstoneError, ValueError) as error:
            yield Finding(str(error), step)


class _SavedJobs(Library):
    def __init__(self, db: Db, owner: User) -> None:
        self._db, self._owner = db, owner

    def open(self, reference: str, folder: str, given: Mapping[str, str], inherited: Mapping[str, str]) -> Callee:
        row = job_calls.find_callee(self._db, self._owner, reference)
        return Callee(jobs.document_of(self._db, row["key"], row["version"]), row["name"])
