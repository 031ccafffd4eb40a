"""The work that a child can be given. Each imports what it needs, since a person may be waiting."""

import uuid
from collections.abc import Callable
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from loadstone.runtime.context import RunContext, RunOptions
from loadstone.service.child.previews import PREVIEWS, Request
from loadstone.service.child.reject_tasks import REJECT_TASKS


def run(request: Request, context: RunContext) -> Any:
    from loadstone.jobs.running import RunRequest, run_job

    context.options = RunOptions(
        reload=request.get("reload"), same_content=request.get("same_content"), error_limit=request.get("error_limit")
    )
    context.time_zone = ZoneInfo(request["time_zone"]) if "time_zone" in request else None
    context.due_at = datetime.fromisoformat(request["due_at"]) if "due_at" in request else None
    context.run_at = datetime.fromisoformat(request["run_at"]) if "run_at" in request else None
    earlier = None
    if request.get("earlier"):
        from loadstone.workflow.checkpoint import EarlierRun, StartMode

        earlier = EarlierRun(request["earlier"]["checkpoint"], StartMode(request["earlier"]["mode"]))
    wanted = RunRequest(
        request.get("parameters", {}),
        dry_run=request["is_dry_run"],
        only=request.get("only"),
        done=request.get("done", ()),
        earlier=earlier,
    )
    report = run_job(_job_in(request["document"]), context, wanted)
    return report.as_json() | {"file_outcomes": {path: each.as_json() for path, each in report.outcomes.items()}}


def _job_in(document: dict[str, Any]) -> Any:
    """A load starts sooner without the models of the other kinds."""
    if document.get("kind", "load") == "load":
        from loadstone.loading.document import Load

        return Load(**document)
    from loadstone.jobs.document import job_from

    return job_from(document)


def notify(request: Request, context: RunContext) -> Any:
    """Returns the mail addresses that were refused while others got the mail, each with the server's reply."""
    from loadstone.graph import mailing
    from loadstone.runtime.login_errors import naming_connection
    from loadstone.workflow import webhooks

    message = request["message"]
    if request["webhook"]:
        webhooks.send(request["webhook"], message)
        return {}
    with naming_connection(request["connection"]):
        email = mailing.Email(request["to"], message["subject"], message["body"])
        return mailing.send(context.connection(request["connection"]), email)


def replay(request: Request, context: RunContext) -> Any:
    from loadstone.loading import review
    from loadstone.loading.document import Load
    from loadstone.loading.replay import Request as ReplayRequest
    from loadstone.tables.audit.export import Corrections

    document = request["document"]
    job = Load(**document | {"target": document["target"][request["target"]], "error_limit": "100%"})
    texts = Corrections({int(number): text.encode(errors="replace") for number, text in request["corrections"].items()})
    wanted = ReplayRequest(
        of_run=uuid.UUID(request["of_run"]) if request["of_run"] else None,
        corrections=texts,
        numbers=frozenset(request.get("numbers", ())),
        uses_run_job=request["uses_latest_job"],
        overwrites=request.get("overwrite", False),
    )
    return review.replay_rejects(job, context, wanted, None, dry_run=False).as_json()


def undo(request: Request, context: RunContext) -> Any:
    from loadstone.loading.review import AuditedTable
    from loadstone.loading.undoing import run_undo
    from loadstone.tables.undo.choice import UndoRequest

    wanted = request["undo"]
    tables = [AuditedTable(**each) for each in wanted["tables"]]
    of_run = UndoRequest(run=uuid.UUID(wanted["run"]), force=wanted["force"])
    return run_undo(tables, of_run, context, request["is_dry_run"]).as_json()


def statement(request: Request, context: RunContext) -> Any:
    from loadstone.graph.user_sql import commit_sql, run_script

    commit_sql(request["database"], context, lambda session: run_script(session, request["sql"], lambda *line: None))
    return True


TASKS: dict[str, Callable[[Request, RunContext], Any]] = {
    work.__name__: work for work in (run, replay, undo, notify, statement, *PREVIEWS, *REJECT_TASKS)
}
