"""Seeing one run through: its child process, its log, its progress, and how it ended."""

import threading
import time
import uuid
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.types.json import Json

from loadstone.load.document import Load
from loadstone.runtime.errors import LoadstoneError, StoppedError
from loadstone.runtime.wording import counted, shortened
from loadstone.service import jobs, users
from loadstone.service.child.grant import Grant
from loadstone.service.children import Child
from loadstone.service.grants import grant_for_job
from loadstone.service.installation import Installation
from loadstone.service.runs import add_log, storable
from loadstone.service.store import Db, Row, one

# A run whose worker has been silent this long is taken over.
SILENCE_SECONDS = 10
_BEAT_SECONDS = 0.2
_LOG_SECONDS = 10
_MOST_ATTEMPTS = 3
_LOGGED_FILES = 200
_LOGGED_SKIPS = 3
_LONGEST_REJECT = 2000

_CLAIM = f"""UPDATE runs SET status = 'running', attempt = attempt + 1, heartbeat_at = now(),
    started_at = coalesce(started_at, clock_timestamp()) WHERE id = %s AND status IN ('queued', 'running')
    AND coalesce(heartbeat_at < now() - interval '{SILENCE_SECONDS} seconds', true) RETURNING *"""
# A worker that was taken for dead and wakes up must change nothing.
_IS_STILL_MINE = "id = %(id)s AND attempt = %(attempt)s AND status = 'running'"


def supervise(installation: Installation, run: uuid.UUID, closing: threading.Event) -> None:
    """If it returns with the run not over, the run is queued again."""
    with installation.store.transaction() as db:
        row = one(db, _CLAIM, [run])
    if row:
        _Attempt(installation, row, closing).make()


class _Attempt:
    def __init__(self, installation: Installation, row: Row, closing: threading.Event) -> None:
        self._installation, self._row, self._closing = installation, row, closing
        self._mine = {"id": row["id"], "attempt": row["attempt"]}
        self._progress: dict[str, Any] = {}
        self._lines: list[tuple[str, str]] = []
        self._logged_at = time.monotonic()
        self._is_stop_asked = row["stopped_by"] is not None

    def make(self) -> None:
        try:
            with self._installation.store.transaction() as db:
                grant, request = self._order(db)
        except LoadstoneError as error:
            self._finish({"error": str(error)})
            return
        with Child(grant, "replay" if self._row["kind"] == "replay" else "load", request, self._row["id"]) as child:
            report = self._follow(child)
        was_cut_off = report is None or (report["error"] == str(StoppedError()) and not self._is_stop_asked)
        if report and not was_cut_off:
            self._finish(report)
        elif self._is_stop_asked and self._progress.get("phase") != "Committing":
            self._finish({"error": str(StoppedError())})
        else:
            self._lines.append(
                (
                    "warning",
                    "The server is shutting down." if self._closing.is_set() else "The run's process ended early.",
                )
            )
            self._update("heartbeat_at = NULL", {})

    def _order(self, db: Db) -> tuple[Grant, dict[str, Any]]:
        row, request = self._row, self._row["request"]
        job = jobs.document_of(db, row["job_key"], row["version"]) if row["job_key"] else Load(**request["document"])
        if row["attempt"] > 1:
            if not job.receipts and row["kind"] == "load":
                raise LoadstoneError(
                    "The run was cut off. It keeps no receipts, so look at the table before you start it again."
                )
            if row["attempt"] > _MOST_ATTEMPTS:
                raise LoadstoneError(
                    f"The run was cut off {_MOST_ATTEMPTS} times. Its receipts show whether it committed."
                )
            add_log(
                db,
                row["id"],
                "warning",
                f"Attempt {row['attempt']}: the last was cut off. Nothing that it committed loads again.",
            )
        settings = {key: request[key] for key in ("error_limit", "reload") if key in request}
        grant = grant_for_job(self._installation, db, users.by_id(db, row["owner_id"]), job)
        document = job.as_data() | settings
        return grant, request | {"document": document, "is_dry_run": row["kind"] == "dry run"}

    def _follow(self, child: Child) -> dict[str, Any] | None:
        next_beat = 0.0
        while (message := child.next_message(next_beat - time.monotonic())) is not None:
            if "result" in message or "error" in message:
                return message.get("result") or message
            self._hear(message)
            if time.monotonic() >= next_beat:
                next_beat = time.monotonic() + _BEAT_SECONDS
                if not self._beat() or self._is_stop_asked or self._closing.is_set():
                    child.stop()
        return None

    def _hear(self, message: dict[str, Any]) -> None:
        if progress := message.get("progress"):
            if progress["file"] != self._progress.get("file") and len(self._lines) < 5:
                self._lines.append(("info", f"Reading {progress['file']}"))
            elif time.monotonic() > self._logged_at + _LOG_SECONDS:
                self._logged_at = time.monotonic()
                self._lines.append(
                    ("info", f"{counted(progress['rows'], 'row')} read, {progress['rejected']:,} rejected")
                )
            self._progress = progress
        elif phase := message.get("phase"):
            self._progress["phase"] = phase["text"]
            self._lines.append(("info", phase["text"]))
        elif notice := message.get("notice"):
            self._lines.append(("warning", notice["text"]))

    def _beat(self) -> bool:
        """Whether the run is still ours. A store that is away for a moment is no reason to stop a load."""
        with suppress(psycopg.OperationalError):
            row = self._update("heartbeat_at = now(), progress = %(progress)s", {"progress": Json(self._progress)})
            self._is_stop_asked = bool(row and row["stopped_by"])
            return row is not None
        return True

    def _finish(self, report: dict[str, Any]) -> None:
        error = report["error"]
        status = "succeeded" if not error else "stopped" if error == str(StoppedError()) else "failed"
        for reject in report.get("rejects", ()):
            reject["text"], reject["reason"] = (shortened(reject[key], _LONGEST_REJECT) for key in ("text", "reason"))
        self._lines += _closing_lines(report, status)
        changes = """status = %(status)s, error = %(error)s, counts = %(counts)s, report = %(report)s,
                     finished_at = clock_timestamp()"""
        whole = {
            name: Json(part) if "rows" in report else None
            for name, part in [("counts", report.get("rows")), ("report", report)]
        }
        self._update(changes, {"status": status, "error": storable(error) if status == "failed" else None, **whole})

    def _update(self, changes: str, given: dict[str, Any]) -> Row | None:
        with self._installation.store.transaction() as db:
            row = one(db, f"UPDATE runs SET {changes} WHERE {_IS_STILL_MINE} RETURNING stopped_by", given | self._mine)
            for level, text in self._lines if row else ():
                add_log(db, self._row["id"], level, text)
        self._lines = []
        return row


def _closing_lines(report: dict[str, Any], status: str) -> list[tuple[str, str]]:
    lines, files = [], report.get("files", [])
    if (skipped := sum(file["status"] == "skipped" for file in files)) > _LOGGED_SKIPS:
        lines.append(("info", f"{counted(skipped, 'file')} skipped, having been loaded before"))
        files = [file for file in files if file["status"] != "skipped"]
    for file in files[:_LOGGED_FILES]:
        done = f"skipped, because {file['reason']}" if file["status"] == "skipped" else counted(file["rows"], "row")
        lines.append(("info", f"{file['path']}: {done}"))
    lines += [("info", note) for note in report.get("notes", ())]
    if status != "succeeded":
        return [*lines, ("error" if status == "failed" else "warning", report["error"])]
    parts = " + ".join(f"{count:,} {name}" for name, count in report["rows"].items() if count and name != "read")
    return [*lines, ("info", f"Succeeded: {report['rows']['read']:,} read{parts and ' = ' + parts}.")]
