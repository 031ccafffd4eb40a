"""Steps that run another job, once or for each result row."""

from abc import abstractmethod
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from loadstone.graph.checks import refuse
from loadstone.graph.results import Result, ResultFile, ResultRows, each_once
from loadstone.graph.scope import Scope
from loadstone.runtime.documents import setting
from loadstone.runtime.errors import LoadstoneError, StoppedError, UsageError
from loadstone.runtime.long_lists import LongList
from loadstone.workflow.log_file import WithLogFile
from loadstone.workflow.step import Inherit, Outcome, StepRun, WorkflowStep, call_id


class Call(WorkflowStep):
    folder, has_effects, finds_own_outcome = "General", True, True

    parameters: dict[str, str | None] = setting("Values for the job's parameters. An empty one leaves the default.", {})
    for_each_row: bool = setting("Run it once for each result row, and stop at the first error.", False, rare=True)
    parameters_from_row: dict[str, str] = setting(
        "Parameters, each with the column of the result row that gives it.", {}, rare=True
    )

    @classmethod
    def variables_set(cls, settings: dict[str, Any]) -> Iterable[str] | None:
        lists = [settings.get("parameters"), settings.get("parameters_from_row")]
        return [name for each in lists if isinstance(each, dict) for name in each]

    @property
    def is_repeatable(self) -> bool:
        # Each call decides for itself.
        return True

    def run(self, run: StepRun) -> Outcome:
        rows, progress = run.result.rows, run.progress or {"row": 0, "inner": None}
        count = len(rows.values) if self.for_each_row else 1
        files = [ResultFile(**file) for file in progress.get("files", ())]
        known, result, handed_back = set(files), run.result, None

        def progress_at(row: int, inner: Any) -> dict[str, Any]:
            return {"row": row, "inner": inner, "files": LongList(files, vars)}

        def save(row: int, inner: Any, is_durable: bool) -> None:
            run.save_progress(progress_at(row, inner), is_durable)

        for row in range(progress["row"], count):
            run.context.raise_if_stopped()
            given = Result(run.result.files, ResultRows(rows.columns, rows.values[row : row + 1]))
            is_first = row == progress["row"]
            call = replace(
                run,
                result=given if self.for_each_row else run.result,
                id=call_id(run.id, row),
                progress=progress["inner"] if is_first else None,
                is_takeover=run.is_takeover and is_first,
                save_progress=partial(save, row),
                resources=ExitStack(),
            )
            try:
                with call.resources:
                    result = self.call(call, self._values(call.result.rows))
            except StoppedError:
                raise
            except LoadstoneError as error:
                if self.for_each_row:
                    error.within(f"Row {row + 1:,} of {count:,}")
                raise
            # A job may hand back the files that it was given, for every row.
            if result.files is not handed_back:
                handed_back = result.files
                files += [file for file in result.files if file not in known]
                known.update(result.files)
            if self.for_each_row:
                run.finish_row(row, progress_at(row + 1, None))
        return Outcome(files=each_once(files) if count else None, rows=None if self.for_each_row else result.rows)

    @abstractmethod
    def call(self, run: StepRun, values: dict[str, str]) -> Result: ...

    def _values(self, rows: ResultRows) -> dict[str, str]:
        values = dict(self.parameters)
        for name, column in self.parameters_from_row.items():
            try:
                values[name] = rows.value(0, column)
            except (ValueError, IndexError):
                raise UsageError(f"There is no result row with a column {column}. Check the step before.") from None
        return {name: value or "" for name, value in values.items()}


class _CallGraph(WithLogFile, Call):
    job: str
    inherit: Inherit = setting(
        "Which of this workflow's values take the place of the job's defaults.", "variables", rare=True
    )

    def run(self, run: StepRun) -> Outcome:
        with self.logging(run):
            return Call.run(self, run)

    def scope_for(self, run: StepRun, values: dict[str, str]) -> Scope:
        callee = run.open_job(self.type, self.job, {})
        refuse(run.engine.check(callee.job))
        return run.scope_for(callee, values, self.inherit)


class CallWorkflow(_CallGraph):
    """Runs another workflow, which starts with this one's variables, result files and rows, and hands its own back."""

    type, title, icon = "workflow", "Workflow", "workflow"

    job: str = setting("Its name or, for a file, its path from this one's folder.", pick="workflow")

    def call(self, run: StepRun, values: dict[str, str]) -> Result:
        return run.engine.walk(self.scope_for(run, values), run)


class CallTransformation(_CallGraph):
    """Runs a transformation. The files that it reads and writes become the result files, and the rows that it sends
    to the workflow become the result rows."""

    type, title, icon = "transformation", "Transformation", "transformation"

    job: str = setting("Its name or, for a file, its path from this one's folder.", pick="transformation")

    clear_rows: bool = setting("Drop the result rows first.", False, rare=True)

    def call(self, run: StepRun, values: dict[str, str]) -> Result:
        from loadstone.transformation.engine import transform

        with run.loading_result_files():
            given = Result(run.result.files) if self.clear_rows else run.result
            return transform(self.scope_for(run, values), run.id, given, log=run.commit_log(self.safe_to_repeat))
