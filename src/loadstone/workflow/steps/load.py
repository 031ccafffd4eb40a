"""The Load step."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import model_validator

from loadstone.graph.resources import ResourceKind
from loadstone.graph.results import Result, ResultFile
from loadstone.loading.document import Load, Source, Targets
from loadstone.runtime import run_dates
from loadstone.runtime.context import Reload, SameContent
from loadstone.runtime.documents import setting, validate
from loadstone.runtime.errors import LoadstoneError, UsageError
from loadstone.runtime.parameters import fill_path, fill_portable_sql, fill_sql
from loadstone.tables.target import ErrorLimit, Script
from loadstone.workflow.step import StepRun
from loadstone.workflow.steps.calls import Call

_LOGGED_FILES = 20


class StepSource(Source):
    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        return self


class _LoadWithParameters(Call):
    """A load that is set out in its step, and whose settings can be filled only when each call has its values."""

    _load_settings: dict[str, Any]

    def call(self, run: StepRun, values: dict[str, str]) -> Result:
        given = {name: value for name, value in values.items() if value or name in self.parameters_from_row}
        settings = self._load_settings | {"safe_to_repeat": self.safe_to_repeat}
        step: LoadStep = LoadStep.filled(settings, ChainMap(given, run.variables))
        return step.call(run, given)


class LoadStep(Call):
    """Loads files into a table, as a saved load says or as set out here. With no path, it loads the result files.
    The files that it has loaded, or had loaded before, become the result files."""

    type, title, icon = "load", "Load", "load"
    fillers = (
        dict.fromkeys(Load.sql_keys, fill_sql)
        | dict.fromkeys(Load.shell_keys)
        | {"path": fill_path, "query": fill_portable_sql}
    )
    writes = ("target.table",)
    connection_of = {"source.path": "source.connection"}
    resource_kinds = {"source.command": ResourceKind.COMMAND}

    job: str | None = setting("A saved load, in place of the settings below.", None, "load")
    source: StepSource = setting("The files, and how they are written.", StepSource.model_construct())
    database: str | None = setting("Default: the workflow's.", None, "database")
    target: Targets = setting("The table. Of several, each gets all the rows.", [])
    error_limit: ErrorLimit = setting("Bad rows to allow: a number, or a percentage of each file.", "0")
    reload: Reload = setting("When to load a file that has a receipt.", "ask", rare=True)
    same_content: SameContent = setting(
        "What to do with a file whose content has been inserted under another name.", "ask", rare=True
    )
    commit: Literal["run", "file"] = setting("Commit once, or after each file.", "run", rare=True)
    before: Script | None = setting("SQL to run first, in the load's transaction.", None, "code", rare=True)
    after: Script | None = setting("SQL to run last, in the load's transaction.", None, "code", rare=True)
    work_schema: str | None = setting(
        "Where receipts and rejects are kept. Default: the table's schema.", None, rare=True
    )
    time_zone: str | None = setting("For times with no offset. Default: the server's.", None, rare=True)
    parameters: dict[str, str | None] = setting(
        "Values for the variables in this step, or for a load file's parameters.",
        {},
        rare=True,
    )

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        if self.job and self._own:
            raise ValueError(f"a saved load has its own {min(self._own)}. Remove one of the two")
        if not self.job and not self.target:
            raise ValueError("it needs a table, or a saved load")
        return self

    @classmethod
    def filled(cls, settings: dict[str, Any], values: Mapping[str, str]) -> Any:
        if isinstance(settings.get("source"), str | list):
            settings = settings | {"source": {"path": settings["source"]}}
        if settings.get("job") or not (settings.get("parameters") or settings.get("parameters_from_row")):
            return super().filled(settings, values)
        call = _LoadWithParameters.filled({key: settings[key] for key in settings if key in Call.model_fields}, values)
        call._load_settings = {key: settings[key] for key in settings if key not in Call.model_fields}
        return call

    @classmethod
    def uses_database(cls, settings: dict[str, Any]) -> bool:
        return not settings.get("job")

    @property
    def _own(self) -> dict[str, Any]:
        keys = Load.model_fields.keys() - Call.model_fields.keys()
        return {
            key: value for key, value in self.model_dump(mode="json", include=keys, exclude_unset=True).items() if value
        }

    def call(self, run: StepRun, values: dict[str, str]) -> Result:
        loaded: set[str] = set()
        with run.loading_result_files(loaded):
            return self._run_load(run, values, loaded)

    def _run_load(self, run: StepRun, values: dict[str, str], loaded: set[str]) -> Result:
        from loadstone.loading.engine import run_load

        job, only = self._load(run, values)
        if "-" in job.source.path:
            raise UsageError("A workflow cannot load from standard input. Give a path.")
        dates = {name: run.variables[name] for name in run_dates.NAMES}
        environment = (dates | job.defaults if self.job else run.variables.own) | values
        context = replace(run.context, run_id=run.id, parameters=environment)
        report = run_load(job.adjusted(context.options), context, only=only, log=run.commit_log(self.safe_to_repeat))
        run.add_report(report)
        run.variables.update(ROWS_READ=str(report.counts.read), ROWS_REJECTED=str(report.counts.rejected))
        if report.error:
            loaded.update(path for path, each in report.outcomes.items() if each.members == each.done_members)
            raise report.error
        for table in report.tables:
            for file in table.files[:_LOGGED_FILES]:
                run.log(f"{file.path}: {file.outcome}")
            for note in table.notes:
                run.log(note)
            for check in table.checks:
                run.log(str(check), check.level)
            run.log(f"{table.table}: {table.counts_in_words}", "warning" if table.counts.rejected else "info")
        files = [
            ResultFile(path, job.source.connection, each.stamp, each.place) for path, each in report.outcomes.items()
        ]
        run.note_loaded(files)
        return replace(run.result, files=[] if job.source.command or job.source.database else files)

    def _load(self, run: StepRun, values: dict[str, str]) -> tuple[Load, dict[str, str] | None]:
        """With the stamps of its files, if an earlier step has seen them."""
        only = None
        if self.job:
            return run.open_job("load", self.job, values).job, None
        data: dict[str, Any] = self._own | {"database": run.database(self.database)}
        if not (self.source.path or self.source.command or self.source.database):
            if len(connections := {file.connection for file in run.result.files}) != 1:
                raise LoadstoneError("It has no path, and the step before found no files in one place. Give it a path.")
            only = {file.path: file.stamp for file in run.result.files}
            data["source"] = data.get("source", {}) | {"path": list(only), "connection": connections.pop()}
        return validate(Load, data, lambda path: str(path[0]) if path else "Its settings"), only
