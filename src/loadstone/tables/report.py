"""What a load did or, in a dry run, would do."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any

from loadstone.formats.batch import Reject
from loadstone.runtime.errors import FixStyle, LoadstoneError, StoppedError, as_job_key
from loadstone.runtime.interrupts import interrupts_unwrapped
from loadstone.runtime.wording import counted
from loadstone.tables.checks.results import CheckResult
from loadstone.tables.counts import Counts
from loadstone.tables.writer.preview import SampleChange

SHOWN_REJECTS = 100
_MAX_CHECKS = 100


class FileStatus(StrEnum):
    LOADED = "loaded"
    SKIPPED = "skipped"
    # Only where each file has a commit of its own.
    FAILED = "failed"
    UNDONE = "undone"


@dataclass
class FileReport:
    path: str
    status: FileStatus = FileStatus.LOADED
    # Why it was skipped or has failed, or only its end was loaded.
    reason: str = ""
    rows: int = 0
    rejected: int = 0
    # What was worked out about how it is written.
    read_as: list[str] = field(default_factory=list)

    @property
    def is_skipped(self) -> bool:
        return self.status == FileStatus.SKIPPED

    @property
    def outcome(self) -> str:
        if self.status == FileStatus.FAILED:
            return "failed"
        if self.status == FileStatus.UNDONE:
            return f"{self.reason} undone"
        if self.is_skipped:
            return f"skipped, because {self.reason}"
        return ", ".join(filter(None, [counted(self.rows, "row"), self.reason]))


@dataclass
class TableReport:
    table: str
    mode: str
    counts: Counts = field(default_factory=Counts)
    files: list[FileReport] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    samples: list[SampleChange] = field(default_factory=list)
    unpredicted: list[str] = field(default_factory=list)
    # The stored rows that were taken out with no input row asking for it, as by a replace.
    removed: int = 0
    # The stored rows that an undo put back as they were.
    restored: int = 0
    # With these an undo finds the table again. The database is a connection's name, and never a URL.
    database: str | None = None
    work_schema: str | None = None
    checks: list[CheckResult] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "TableReport":
        """From `asdict` of a real run's report."""
        files = [FileReport(**file | {"status": FileStatus(file["status"])}) for file in data["files"]]
        checks = [CheckResult(**each) for each in data["checks"]]
        return replace(cls(**data), counts=Counts(**data["counts"]), files=files, checks=checks)

    @property
    def counts_in_words(self) -> str:
        return in_words(asdict(self.counts), self.removed, self.mode == "history")

    def add(self, other: "TableReport") -> None:
        self.counts += other.counts
        self.removed += other.removed
        self.restored += other.restored
        # A workflow's loop may load one table many times, and then the checks that did not pass are the ones to keep.
        checks = self.checks + other.checks
        self.checks = (
            checks
            if len(checks) <= _MAX_CHECKS
            else sorted(checks, key=lambda each: each.status == "passed")[:_MAX_CHECKS]
        )
        self.files += other.files
        self.samples = self.samples or other.samples
        self.notes = list(dict.fromkeys(self.notes + other.notes))
        self.unpredicted = list(dict.fromkeys(self.unpredicted + other.unpredicted))


@dataclass
class StoredFileOutcome:
    """What became of one file of a load's source. An archive has several members, and any other file is its own."""

    # As `SourceFile` has them.
    stamp: str
    place: str | None
    members: list[str] = field(default_factory=list)
    # Those that have committed or been skipped, each with a commit of its own.
    done_members: list[str] = field(default_factory=list)
    # That of the first member that failed on its own.
    error: LoadstoneError | None = None

    def as_json(self) -> dict[str, Any]:
        facts = {"stamp": self.stamp, "is_done": len(self.done_members) == len(self.members)}
        return facts | {"done_members": self.done_members, "failure": self.error and self.error.as_json()}


@dataclass
class LoadReport:
    dry_run: bool = False
    run: uuid.UUID = field(default_factory=uuid.uuid4)
    error: LoadstoneError | None = None
    tables: list[TableReport] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    # Of each stored file that the load found, by its path.
    outcomes: dict[str, StoredFileOutcome] = field(default_factory=dict)
    has_committed: bool = False
    seconds: float = 0

    @property
    def counts(self) -> Counts:
        return sum((table.counts for table in self.tables), Counts())

    @contextmanager
    def recording(self) -> Iterator[None]:
        """The block's time goes into the report, and so does its failure or a Ctrl-C."""
        start = time.monotonic()
        try:
            with interrupts_unwrapped():
                yield
        except LoadstoneError as error:
            self.error = error
        except KeyboardInterrupt:
            self.error = StoppedError()
        self.seconds = time.monotonic() - start

    def add(self, table: TableReport, rejects: list[Reject]) -> None:
        self.add_rejects(rejects)
        if same := [
            each
            for each in self.tables
            if (each.database, each.table, each.mode) == (table.database, table.table, table.mode)
        ]:
            same[0].add(table)
        else:
            self.tables.append(table)

    def merge(self, other: "LoadReport") -> None:
        for table in other.tables:
            self.add(replace(table, files=list(table.files)), [])
        self.add_rejects(other.rejects)
        self.has_committed |= other.has_committed

    def add_rejects(self, rejects: list[Reject]) -> None:
        self.rejects = (self.rejects + rejects)[:SHOWN_REJECTS]

    def as_json(self, style: FixStyle = as_job_key) -> dict[str, Any]:
        keys = [fix.key for fix in self.error.fixes] if self.error else []
        return {
            "status": "failed" if self.error else "succeeded",
            "error": self.error and self.error.describe(style),
            "failure": self.error and self.error.as_json(),
            "cause": next((key.replace("_", " ") for key in keys if key in ("error_limit", "reload")), None),
            "dry_run": self.dry_run,
            "run": str(self.run),
            "seconds": round(self.seconds, 3),
            "rows": asdict(self.counts),
            "removed": sum(table.removed for table in self.tables),
            "restored": sum(table.restored for table in self.tables),
            "files": [_file_json(file, table.table) for table in self.tables for file in table.files],
            "rejects": [reject.as_json() for reject in self.rejects],
            "tables": [
                {
                    "table": each.table,
                    "mode": each.mode,
                    "rows": asdict(each.counts),
                    "removed": each.removed,
                    "database": each.database,
                    "work_schema": each.work_schema,
                }
                for each in self.tables
            ],
            "checks": [asdict(check) | {"table": table.table} for table in self.tables for check in table.checks],
            "notes": [note for table in self.tables for note in table.notes],
            "samples": [asdict(sample) for table in self.tables for sample in table.samples],
            "unpredicted": [what for table in self.tables for what in table.unpredicted],
        }


def in_words(counts: dict[str, int], removed: int = 0, is_history: bool = False) -> str:
    parts = " + ".join(f"{count:,} {name}" for name, count in counts.items() if count and name != "read")
    gone = (
        f"{counted(removed, 'current version')} closed" if is_history else f"{counted(removed, 'stored row')} removed"
    )
    return f"{counts['read']:,} read{parts and ' = ' + parts}" + f"; {gone}" * bool(removed)


def _file_json(file: FileReport, table: str) -> dict[str, Any]:
    facts = {"reason": file.reason or None, "rows": file.rows, "rejected": file.rejected, "read_as": file.read_as}
    return {"path": file.path, "status": file.status, "table": table, **facts}
