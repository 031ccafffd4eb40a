"""Writing a run's log."""

import time
import uuid
from typing import Any

from loadstone.runtime.events import LEVELS, Level
from loadstone.runtime.wording import counted, shortened
from loadstone.service.run_outcomes import RunStatus, storable
from loadstone.service.store import Db
from loadstone.tables.report import FileStatus, in_words

# Past these, only the first few further errors and the run's end are kept.
_MAX_LINES = 200_000
_ERRORS_PAST_THE_LIMIT = 1000
_LONGEST_LINE = 10_000
_PROGRESS_SECONDS = 10
_LOGGED_FILES = 200
_LOGGED_SKIPS = 3


def add_log(db: Db, run: uuid.UUID, level: str, text: str) -> None:
    db.execute("INSERT INTO log_lines (run_id, level, text) VALUES (%s, %s, %s)", [run, level, storable(text)])


class RunLog:
    """Gathers lines, to be saved together."""

    def __init__(self, run: uuid.UUID, level: Level) -> None:
        self._run, self._lowest_level = run, LEVELS.index(level)
        self._lines: list[tuple[str, str, str | None]] = []
        self._count, self._file, self._logged_at = 0, "", time.monotonic()
        # The last step that failed, and its error as the job around it words it.
        self._failed_step, self._passed_on = "", ""

    def add(self, level: Level, text: str, step: str | None = None) -> None:
        if LEVELS.index(level) < self._lowest_level or self._count > _MAX_LINES + _ERRORS_PAST_THE_LIMIT * (
            level == "error"
        ):
            return
        self._count += 1
        if self._count == _MAX_LINES + 1:
            level, text, step = (
                "warning",
                f"The log has {_MAX_LINES:,} lines. From here on it keeps only errors.",
                None,
            )
        if level == "error":
            text = self._unless_repeated(text, step)
        self._lines.append((level, shortened(text, _LONGEST_LINE), step))

    def _unless_repeated(self, error: str, step: str | None) -> str:
        """A job fails with the error of its step, which the log has already."""
        prefix = f"{step} > " if step else ""
        text = f"Failed at {self._failed_step.removeprefix(prefix)}." if prefix + error == self._passed_on else error
        self._failed_step, self._passed_on = step or "", f"{step}: {error}"
        return text

    def add_progress(self, progress: dict[str, Any]) -> None:
        if progress["file"] != self._file and len(self._lines) < 5:
            self.add("info", f"Reading {progress['file']}")
        elif time.monotonic() > self._logged_at + _PROGRESS_SECONDS:
            self._logged_at = time.monotonic()
            self.add("info", f"{counted(progress['rows'], 'row')} read, {progress['rejected']:,} rejected")
        self._file = progress["file"]

    def add_end(self, report: dict[str, Any], status: RunStatus) -> None:
        # The steps of a workflow or a transformation have logged their own files.
        files = [] if "steps" in report else report.get("files", [])
        if (skipped := sum(file["status"] == FileStatus.SKIPPED for file in files)) > _LOGGED_SKIPS:
            self.add("info", f"{counted(skipped, 'file')} skipped, having been loaded before")
            files = [file for file in files if file["status"] != FileStatus.SKIPPED]
        for file in files[:_LOGGED_FILES]:
            done = (
                f"skipped, because {file['reason']}"
                if file["status"] == FileStatus.SKIPPED
                else counted(file["rows"], "row")
            )
            done = file["status"] if file["status"] in (FileStatus.FAILED, FileStatus.UNDONE) else done
            self.add("info", f"{file['path']}: {done}")
        for note in [] if "steps" in report else report.get("notes", ()):
            self.add("info", note)
        if status == RunStatus.FAILED:
            self._lines.append(("error", self._unless_repeated(report["error"], None), None))
        elif status != RunStatus.SUCCEEDED:
            self._lines.append(("warning", report["error"], None))
        elif any(file["status"] == FileStatus.UNDONE for file in files):
            text = f"Succeeded: {counted(report['removed'], 'row')} removed, {report['restored']:,} put back."
            self._lines.append(("info", text, None))
        else:
            has_counts = report["rows"]["read"] or "steps" not in report
            self._lines.append(
                (
                    "info",
                    f"Succeeded: {in_words(report['rows'], report.get('removed', 0))}." if has_counts else "Succeeded.",
                    None,
                )
            )

    def save(self, db: Db) -> None:
        with db.cursor().copy("COPY log_lines (run_id, level, text, step) FROM STDIN") as copy:
            for level, text, step in self._lines:
                copy.write_row((self._run, level, storable(text), step))

    @property
    def has_lines(self) -> bool:
        return bool(self._lines)

    def clear(self) -> None:
        self._lines = []
