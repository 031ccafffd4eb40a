"""Running an undo, from its request to its report."""

import psycopg

from loadstone.database import faults
from loadstone.database.sessions import Sessions
from loadstone.loading.review import AuditedTable
from loadstone.loading.run import reported
from loadstone.runtime.context import RunContext
from loadstone.tables.report import LoadReport
from loadstone.tables.undo.choice import UndoRequest, chosen_receipts
from loadstone.tables.undo.undo import Undo, report_of_undo
from loadstone.tables.unit_of_work import UnitOfWork


def run_undo(tables: list[AuditedTable], request: UndoRequest, context: RunContext, dry_run: bool) -> LoadReport:
    """Undo in all the tables, or in none. Give them in the order that they were loaded. A failure is in the report."""

    def work(report: LoadReport) -> None:
        with Sessions(context) as sessions, UnitOfWork(sessions, report.run, dry_run) as unit:
            destinations = [
                unit.destination(unit.session(each.database), each.table, each.work_schema) for each in tables
            ]
            unit.lock_tables()
            results = []
            # A table that was loaded later may refer to one that was loaded earlier.
            for destination in dict.fromkeys(destinations[::-1]):
                store = destination.require_receipts(not dry_run)
                if committed := store.of_run(report.run):
                    results.append(report_of_undo(str(destination), committed))
                    continue
                undo = Undo(unit, destination, request.force)
                try:
                    undo.run(chosen_receipts(store, request, str(destination)))
                except psycopg.Error as error:
                    if not faults.may_be_value_error(error) and error.sqlstate != "42501":
                        raise
                    raise faults.explained(error, "The database refused the undo") from None
                results.append(undo.report)
            unit.commit()
            report.tables, report.has_committed = results[::-1], not dry_run

    return reported(work, context, dry_run)
