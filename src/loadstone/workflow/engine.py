"""Running a workflow, from its document to its report."""

import uuid
from collections.abc import Callable
from dataclasses import replace

from loadstone.graph.checks import refuse
from loadstone.graph.committed_counts import CommittedCounts
from loadstone.graph.journal import GraphReport
from loadstone.graph.results import Result
from loadstone.graph.scope import Launch, Scope, reported
from loadstone.graph.unloaded_files import UnloadedFiles
from loadstone.runtime.context import RunContext
from loadstone.runtime.interrupts import soften_next_interrupt
from loadstone.runtime.long_lists import CheckpointWriter, list_lengths
from loadstone.workflow.checkpoint import Checkpoint, EarlierRun, Json, PendingStep, StartMode
from loadstone.workflow.checks import check_alone, check_with_callees, starts_of
from loadstone.workflow.document import Workflow
from loadstone.workflow.step import EngineHooks, StepRun
from loadstone.workflow.steps import PALETTE
from loadstone.workflow.walker import Walker


def run_workflow(job: Workflow, context: RunContext, launch: Launch, earlier: EarlierRun | None = None) -> GraphReport:
    """A failure does not raise: it is in the report. A dry run only checks."""
    run_id = context.run_id or uuid.uuid4()
    context = replace(context, run_id=run_id, workflow_run=run_id)
    stored, mode = (earlier.checkpoint, earlier.mode) if earlier else ({}, StartMode.NEW)
    start = None if mode == StartMode.NEW else stored
    if start and mode == StartMode.RESUME:
        # A person who resumes may give a parameter another value.
        start = start | {"variables": start["variables"] | dict(launch.given)}

    def work(scope: Scope) -> None:
        refuse(check_with_callees(job, context, launch, start["variables"] if start else {}))
        if launch.dry_run:
            return
        journal, writer = scope.journal, CheckpointWriter(context.checkpoint, list_lengths(stored))
        journal.unloaded = UnloadedFiles(stored.get("unloaded", ()))
        if mode == StartMode.TAKEOVER and "counts" in stored:
            journal.restore(CommittedCounts.from_json(stored["counts"]))

        def save(checkpoint: Json, is_durable: bool) -> None:
            with journal.lock:
                writer.write(checkpoint | {"unloaded": journal.unloaded.as_json(), "counts": journal.counts.as_json()})

        # An exception in the middle of the walker's bookkeeping could lose a step's outcome.
        soften_next_interrupt(context.stop)
        _walk(scope, journal.report.run, Result(), start, mode == StartMode.TAKEOVER, save)
        for file in journal.unloaded.left_by_earlier_run():
            if file.fetched_by:
                journal.log(f"An earlier run fetched {file.path} and failed. This run has not loaded it.", "warning")

    return reported(job, context, launch, work)


def _walk(
    scope: Scope,
    id: uuid.UUID,
    result: Result,
    stored: Json | None,
    is_takeover: bool,
    save: Callable[[Json, bool], None],
) -> Result:
    """From Start, or else from the stored checkpoint."""
    if stored:
        checkpoint = Checkpoint.from_json(stored)
        checkpoint = checkpoint if is_takeover else checkpoint.resumed()
    else:
        checkpoint = Checkpoint({}, [PendingStep(name, id, result) for name in starts_of(scope.job)[:1]])
    return Walker(scope, PALETTE, EngineHooks(check_alone, _walk_called), checkpoint, save).walk()


def _walk_called(scope: Scope, run: StepRun) -> Result:
    return _walk(scope, run.id, run.result, run.progress, run.is_takeover, run.save_progress)
