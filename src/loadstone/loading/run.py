"""What the transactions of a load or a replay share."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

import psycopg
from psycopg.sql import SQL

from loadstone.database import faults
from loadstone.database.session import Session
from loadstone.database.sessions import Sessions
from loadstone.formats.value_formats import Currencies
from loadstone.loading.document import Load
from loadstone.runtime.context import RunContext
from loadstone.runtime.events import Phase
from loadstone.tables.commit_outcome import CommitLog
from loadstone.tables.destination import Destination
from loadstone.tables.rejects_file import RejectsFile
from loadstone.tables.report import LoadReport, TableReport
from loadstone.tables.target import Target
from loadstone.tables.unit_of_work import UnitOfWork


@dataclass
class LoadRun:
    """One attempt at a load or a replay: its job, its connection and its report."""

    job: Load
    sessions: Sessions
    report: LoadReport
    rejects_file: RejectsFile | None = None
    # Whether a schedule or a watch has started it, and no person.
    is_automatic: bool = False
    # By table, those of the files that this run's earlier transactions have loaded with no receipt.
    unrecorded_currencies: dict[str, Currencies] = field(default_factory=dict)

    @property
    def context(self) -> RunContext:
        return self.sessions.context

    @property
    def dry_run(self) -> bool:
        return self.report.dry_run

    def unit_of_work(self, log: CommitLog | None = None) -> UnitOfWork:
        return UnitOfWork(self.sessions, self.report.run, self.dry_run, log)

    def destination(self, unit: UnitOfWork, target: Target) -> Destination:
        return unit.destination(unit.session(self.job.database), target.table, self.job.work_schema)

    def run_script(self, session: Session, script: str | None, when: str) -> bool:
        """Returns whether one of its statements has taken rows out of a table."""
        if not script or self.dry_run:
            return False
        self.context.emit(Phase(f"Running the SQL {when} the load"))
        try:
            with session.own_settings():
                cursor = session.run(SQL(script))
                return any(_has_deleted(each.statusmessage or "") for each in cursor.results())
        except (psycopg.errors.LockNotAvailable, psycopg.errors.QueryCanceled):
            raise
        except psycopg.Error as error:
            raise faults.explained(error, f"The SQL {when} the load failed") from None

    def with_unpredicted_scripts(self, report: TableReport) -> TableReport:
        if self.dry_run:
            report.unpredicted += [
                f"the SQL {when} the load" for when in ("before", "after") if getattr(self.job, when)
            ]
        return report


def _has_deleted(status: str) -> bool:
    return status.startswith(("DELETE", "TRUNCATE")) and status != "DELETE 0"


def reported(work: Callable[[LoadReport], None], context: RunContext, dry_run: bool) -> LoadReport:
    """Do the work. Its failure, or a Ctrl-C, goes into the report."""
    report = LoadReport(dry_run, context.run_id or uuid.uuid4())
    with report.recording():
        work(report)
    return report
