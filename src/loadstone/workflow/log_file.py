"""A step's own log file."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import ClassVar

from loadstone.graph import delivery
from loadstone.runtime import parameters
from loadstone.runtime.documents import setting
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.events import LEVELS, Level, Log
from loadstone.workflow.step import StepRun, WorkflowStep

# Steps in parallel branches may add to one file.
_WRITING = threading.Lock()


class WithLogFile(WorkflowStep):
    """The base of the steps that can copy their lines of the run's log to a file, which is written when they end."""

    writes = ("log_file",)
    # Filled when the step starts, so that a variable with no value costs only the file.
    fillers: ClassVar[Mapping[str, parameters.Filler | None]] = {"log_file": None}

    log_file: str | None = setting("Also write this step's log to this file.", None, "file", rare=True)
    log_stamp: str | None = setting("Add the time to the log file's name, such as _%Y%m%d.", None, rare=True)
    log_level: Level = setting("The lowest level of the lines in the log file.", "info", rare=True)
    append_log: bool = setting("Add to the log file, and do not replace it.", False, rare=True)

    @contextmanager
    def logging(self, run: StepRun) -> Iterator[None]:
        if not (path := self._log_path(run)):
            yield
            return
        lines: list[bytes] = []

        def keep(line: Log) -> None:
            if LEVELS.index(line.level) >= LEVELS.index(self.log_level):
                text = f"{run.context.now():%Y/%m/%d %H:%M:%S} - {line.step} - {line.text}\n"
                lines.append(text.encode(errors="backslashreplace"))

        keep(Log("Started.", "info", run.name))
        try:
            with run.listening(keep):
                yield
            keep(Log("Succeeded.", "info", run.name))
        except LoadstoneError as error:
            keep(Log(str(error), "error", run.name))
            raise
        finally:
            self._write_log(run, path, lines)

    def _log_path(self, run: StepRun) -> str | None:
        try:
            path = self.log_file and parameters.fill(self.log_file, run.variables)
        except parameters.ParameterError as error:
            run.log(f"Its log file is not written. {error.as_sentence()}", "warning")
            return None
        return path and delivery.Stamping(stamp=self.log_stamp).stamped(path, run.context)

    def _write_log(self, run: StepRun, path: str, lines: Iterable[bytes]) -> None:
        """A failure is only a warning, since a retry would do the step's work again."""
        # A step that was stopped has a log too.
        context = replace(run.context, stop=threading.Event())
        try:
            with _WRITING:
                location = delivery.free_location(run.stores.location(path, None), "replace")
                assert location
                old = location.file() if self.append_log else None
                made = delivery.deliver(location, chain(old.chunks() if old else (), lines), None, context)
                run.log_files[made.path] = made
        except LoadstoneError as error:
            run.log(f"Its log file was not written. {error}", "warning")
