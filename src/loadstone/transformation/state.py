"""A transformation while it runs, as the engine and the runner see it."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from loadstone.database.sessions import Sessions
from loadstone.graph.file_set import FileStores
from loadstone.graph.results import Result
from loadstone.graph.scope import Scope
from loadstone.graph.step_type import texts_in
from loadstone.runtime.scratch import holds_plain_text
from loadstone.tables.commit_outcome import CommitLog
from loadstone.tables.report import LoadReport
from loadstone.tables.unit_of_work import UnitOfWork
from loadstone.transformation import exact_sql
from loadstone.transformation.bad_rows import BadRows
from loadstone.transformation.context import Mode, StepContext, WorkflowResult
from loadstone.transformation.databases import Databases
from loadstone.transformation.document import Transformation
from loadstone.transformation.file_receipts import FileReceipts
from loadstone.transformation.output_files import OutputFiles
from loadstone.transformation.output_tables import OutputTables
from loadstone.transformation.row_step import ERROR
from loadstone.transformation.workspace import Workspace, open_workspace


@dataclass
class TransformationContext:
    """One attempt at a transformation. Its steps see only the part that `for_step` gives them."""

    scope: Scope
    job: Transformation
    mode: Mode
    workspace: Workspace
    unit: UnitOfWork
    databases: Databases
    bad_rows: BadRows
    file_receipts: FileReceipts
    output_files: OutputFiles
    output_tables: OutputTables
    result: WorkflowResult
    report: LoadReport

    def for_step(self, name: str) -> StepContext:
        return StepContext(
            name,
            self.mode,
            self.scope.context,
            self.workspace,
            self.unit.sessions,
            self.databases,
            self.bad_rows,
            self.file_receipts,
            self.output_files,
            self.output_tables,
            self.result,
            self.scope.variables,
            self.unit.after_commit,
            any(hop.when == ERROR for hop in self.job.hops_from[name]),
            partial(self.scope.log, name),
        )


@contextmanager
def open_transformation(
    scope: Scope, id: uuid.UUID, given: Result, mode: Mode, report: LoadReport, log: CommitLog | None = None
) -> Iterator[TransformationContext]:
    """What has not been committed when the block ends is undone."""
    job, options = scope.job, scope.context.options
    assert isinstance(job, Transformation)
    is_preview = mode in ("preview", "plan")
    # The workspace must know before its first row, which may come long before the first decrypted one.
    if any(step.settings.get("decrypt_key") for step in job.steps):
        holds_plain_text.set()
    with (
        Sessions(scope.context, time_zone=job.time_zone, serving=job.serving) as sessions,
        UnitOfWork(sessions, id, mode != "run", log) as unit,
    ):
        workspace = sessions.enter_context(open_workspace(scope.context, job.time_zone))
        texts = (text for step in job.steps for _, text in texts_in(step.settings))
        workspace.define(job.functions, texts, partial(exact_sql.function_body, workspace))
        on_time_zone = None if job.time_zone else workspace.adopt_time_zone
        databases = Databases(scope, unit, job.work_schema, is_preview, on_time_zone)
        tables = OutputTables(unit, job, report)
        yield TransformationContext(
            scope,
            job,
            mode,
            workspace,
            unit,
            databases,
            BadRows("100%" if is_preview else options.error_limit or job.error_limit, mode != "run"),
            FileReceipts(unit, options.reload or job.reload, options.same_content or job.same_content, tables),
            OutputFiles(unit, FileStores(sessions, scope.context), lambda: databases.is_any_open),
            tables,
            WorkflowResult(given),
            report,
        )
