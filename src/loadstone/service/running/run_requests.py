"""What a run's child is asked to do, and whether a run that was cut off may be started again."""

from datetime import datetime
from typing import Any

from loadstone.jobs.document import Job, job_from
from loadstone.loading import templates
from loadstone.runtime import run_dates
from loadstone.runtime.errors import UnknownOutcomeError
from loadstone.service import settings
from loadstone.service.definitions import jobs
from loadstone.service.running import checkpoints
from loadstone.service.store import Db, Row
from loadstone.service.vault import Vault

_MAX_ATTEMPTS = 3


def document_of(db: Db, run: Row) -> Job:
    """As the run has it: a load is filled with the run's parameters and run date."""
    request = run["request"]
    job = jobs.document_of(db, run["job_key"], run["version"]) if run["job_key"] else job_from(request["document"])
    return filled(job, request)


def filled(job: Job, request: Row) -> Job:
    if job.kind != "load":
        return job
    # A run that an earlier release queued has no time, and its load has no parameters.
    moment = datetime.fromisoformat(request["run_at"]) if "run_at" in request else datetime.now()
    return templates.fill(job, request.get("parameters", {}), run_dates.variables(moment))


def task_for(db: Db, vault: Vault, run: Row, job: Job) -> tuple[str, dict[str, Any]]:
    """The name of the child's task, and its request."""
    if run["attempt"] > _MAX_ATTEMPTS:
        evidence = "Its receipts show" if getattr(job, "receipts", True) else "Look at its table to see"
        raise UnknownOutcomeError(f"The run was cut off {_MAX_ATTEMPTS} times. {evidence} whether it committed.")
    request = run["request"] | {"document": job.as_data(), "is_dry_run": run["kind"] == "dry run"}
    if "undo" in request:
        return "undo", request
    if run["kind"] == "replay":
        return "replay", request
    if "commit" in request:
        request["document"]["commit"] = request["commit"]
    if run["kind"] == "workflow" or run["checkpoint"]:
        request["earlier"] = checkpoints.earlier_run(db, vault, run)
    request["only_finds_outcome"] = run["stopped_by"] is not None and run["attempt"] > 1
    return "run", request | {"link": settings.link(db, f"runs/{run['id']}")}
