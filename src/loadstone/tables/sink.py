"""The one way in which rows reach a table."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from functools import partial
from itertools import chain, count
from typing import TYPE_CHECKING

from loadstone.database.catalog import Table
from loadstone.database.compose import q
from loadstone.formats.batch import Batch, Reject
from loadstone.formats.value_formats import Need
from loadstone.runtime.arrays import Positions
from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.frozen import frozen
from loadstone.runtime.wording import listed
from loadstone.tables.audit.receipts import DISMISSAL, MARK, UNDO, Receipt, StoredReject
from loadstone.tables.checks.check_run import CheckRun, ControlCheck
from loadstone.tables.checks.results import CheckResult
from loadstone.tables.commit_outcome import ReceiptKey
from loadstone.tables.counts import Counts
from loadstone.tables.destination import Destination
from loadstone.tables.lineage import LINEAGE_SOURCES, Lineage, RowOrigins, has_receipt, highest_receipt
from loadstone.tables.related_tables import table_family
from loadstone.tables.report import FileReport, FileStatus, TableReport
from loadstone.tables.target import Target
from loadstone.tables.writer.plan import WritePlan
from loadstone.tables.writer.row_checks import Exclusion
from loadstone.tables.writer.source_types import SourceColumns
from loadstone.tables.writer.stored_rows import RowSplit
from loadstone.tables.writer.writer import TableWriter

if TYPE_CHECKING:
    from loadstone.tables.undo.recording import UndoRecorder
    from loadstone.tables.writer.loaded_keys import LoadedKeys


@frozen
class NewReject:
    """A reject that is to be stored with a receipt."""

    receipt: Receipt
    reject: Reject
    # A reject that fails a replay keeps its number. Any other gets the next.
    number: int | None = None


class TableSink:
    """Takes batches of rows into one table, and keeps the receipts and rejects that account for them.

    Loads, replays and transformations all write through it, inside a `UnitOfWork` that it has been added to. Call
    `write` once for each set of source columns, then `finish`, then `record`. Each row that the table will not take
    goes to `on_reject`, which may raise to end the work. Some modes reject rows as late as `finish`.
    """

    def __init__(
        self,
        destination: Destination,
        target: Target,
        on_reject: Callable[[Reject], None],
        context: RunContext,
        dry_run: bool = False,
        keeps_receipts: bool = True,
    ) -> None:
        self.destination, self.target = destination, target
        self._session, self._on_reject, self._context = destination.session, on_reject, context
        self._dry_run, self._keeps_receipts = dry_run, keeps_receipts
        self.notes: list[str] = []
        # Whether the table's earlier receipts become void at the commit.
        self.voids_earlier = target.replaces_all
        # In insert mode, the earlier receipts whose rows and rejects this write takes the place of.
        self.replaced: list[Receipt] = []
        self.exclusions: list[Exclusion] = []
        # In a mode that matches keys, those that were read. A replay sets its own.
        self.loaded_keys: LoadedKeys | None = None
        # Whether the batches are those of several files, one file after another.
        self.has_several_files = False
        # For each of those files, the place in the job's list of paths that found it.
        self.listed: dict[str, int] = {}
        # Whether the run's files commit one by one, and this is a trial of them all, or follows the first commit.
        self.commits_each_file = False
        # Whether its receipts can be undone only together with the rest of their run.
        self.is_indivisible = False
        # The receipt that was undone so that this write could take its place.
        self.took_place_of: int | None = None
        # After `write_receipts`, one of the receipts that it wrote.
        self.receipt_key: ReceiptKey | None = None
        self._table: Table | None = None
        self._writer: TableWriter | None = None
        self._lineage: Lineage | None = None
        self._recorder: UndoRecorder | None = None
        self._checks = CheckRun(destination, target, dry_run)
        self._receipts: list[Receipt] = []
        self._rejects: list[Iterable[NewReject]] = []

    @property
    def table(self) -> Table:
        """In a dry run, with the changes that the real run would make to it."""
        return self._table or self.destination.require_table()

    @property
    def counts(self) -> Counts:
        return self._writer.counts if self._writer else Counts()

    @property
    def has_written(self) -> bool:
        return self._writer is not None

    def create_table(self, types: dict[str, str]) -> None:
        from loadstone.tables import creation

        schema, name = self.destination.schema, self.destination.name
        self._table = creation.create_table(self._session, schema, name, self.target, types, self._dry_run)
        columns = listed((f"{column.name} {column.type.short}" for column in self._table.columns), 40)
        self.notes.append(f"{'Would have created' if self._dry_run else 'Created'} the table, with {columns}.")

    def add_columns(self, types: dict[str, str]) -> None:
        from loadstone.tables import creation

        self._table, added = creation.add_columns(self._session, self.table, types, self._dry_run)
        columns = listed(f"{column.name} {column.type.short}" for column in added)
        self.notes.append(f"{'Would have added' if self._dry_run else 'Added'} to the table: {columns}.")

    def write(
        self,
        columns: SourceColumns,
        batches: Callable[[list[Need]], Iterable[Batch]],
        after_batch: Callable[[], None] = lambda: None,
    ) -> WritePlan:
        """`batches` is told which kind of type each source column is read as. Its result is read on another thread."""
        writer = self._open_writer()
        plan = writer.plan(columns, self.exclusions)
        needs = [(each.source, each.column.type.kind) for each in plan.inputs if each.source not in LINEAGE_SOURCES]
        writer.write(plan, self._checks.watch(batches(needs)), after_batch)
        return plan

    def with_lineage(self, batch: Batch, places: Callable[[Positions], RowOrigins] | None = None) -> Batch:
        """Every batch for `write` goes through this. `places` gives the true places of rows whose origin has others."""
        if not self._lineage:
            return batch
        lines = batch.origin.lines
        return self._lineage.added_to(batch, places(lines) if places else RowOrigins([batch.origin.file], None, lines))

    def end_of_input(self) -> None:
        """Applies what can be applied before `finish`, so that a dry run over its error limit has its counts."""
        self._open_writer().end_of_input()

    def finish(self, control: ControlCheck | None = None) -> Counts:
        """Applies what has had to wait for the end of the input, and runs the target's checks."""
        writer = self._open_writer()
        counts = writer.finish()
        self.notes += writer.notes
        self._checks.run(self.table, counts.read, writer.prediction, control)
        if self._recorder:
            self._recorder.finish(writer)
        return counts

    def note_own_sql(self) -> None:
        """The job's SQL has run since `finish`. What it did to the written rows is part of the write."""
        if self._recorder and self._writer:
            self._recorder.finish(self._writer, is_changed_since=True)

    def record(self, receipts: list[Receipt], rejects: Iterable[NewReject] = ()) -> None:
        """Keep these until the commit. The rejects are not read before then."""
        self._receipts += receipts
        self._rejects.append(rejects)

    def write_receipts(self) -> bool:
        """For the unit of work, after all SQL of the job has run. Whether it wrote anything."""
        destination, receipts = self.destination, self._receipts
        if not self._keeps_receipts or not (receipts or destination.audit_tables.exist()):
            return False
        destination.audit_tables.create_if_missing()
        store = destination.receipt_store
        if not receipts:
            return store.has_receipts and store.save_identity(destination.table, voids_earlier=False)
        destination.refresh()
        is_new_identity = store.save_identity(destination.table, self.voids_earlier)
        receipts = self._numbered(receipts)
        # A dismissal writes no rows, and must not hide that the table has been emptied.
        latest = store.receipts(most=1) if receipts[0].mode == DISMISSAL else []
        left_rows = latest[0].left_rows if latest else destination.has_rows()
        for receipt in receipts:
            receipt.left_rows = left_rows
            receipt.details |= {"workflow_run": str(run)} if (run := self._context.workflow_run) else {}
        receipts[0].voids_earlier = self.voids_earlier
        if self._writer:
            receipts[0].details |= {"counts": asdict(self.counts), "removed": self._writer.removed}
        if results := self._checks.results:
            receipts[0].details["checks"] = [asdict(each) for each in results]
        if self.replaced:
            closed = store.reject_numbers([each.number for each in self.replaced]).values()
            receipts[0].closes = sorted({*receipts[0].closes, *chain.from_iterable(closed)})
        if self._writer and self.target.is_snapshot and not self.voids_earlier:
            from loadstone.tables.outdated_rejects import close_outdated_rejects

            close_outdated_rejects(store, self.target, self._writer, receipts)
        if self._recorder:
            self._recorder.describe(receipts, self.is_indivisible, self.took_place_of)
        if self.loaded_keys and self.loaded_keys.match:
            from loadstone.tables.key_history import save_keys

            save_keys(destination, self.loaded_keys, self._receipts)
        store.add_receipts(receipts)
        if any(receipt.rows_rejected for receipt in receipts):
            numbers = count(store.next_reject_number())
            store.add_rejects(
                StoredReject(each.number or next(numbers), each.receipt.number, each.reject)
                for rejects in self._rejects
                for each in rejects
            )
        # A new identity may come with receipts that are forgotten.
        if (self.voids_earlier or is_new_identity or MARK in receipts[0].details) and receipts[0].mode != UNDO:
            store.prune_hashes()
        place = destination.audit_tables.schema, destination.schema, destination.name
        self.receipt_key = ReceiptKey(*place, receipts[0].number, str(receipts[0].run))
        return True

    def report(self, is_complete: bool) -> TableReport:
        """`is_complete` is false if the work failed, so that what it wrote has been undone."""
        report, counts = empty_report(self.destination, self.target.mode), self.counts
        report.checks = list(self._checks.results)
        if not is_complete:
            report.counts = Counts(counts.read, filtered=counts.filtered, rejected=counts.rejected)
        else:
            report.counts, report.notes = counts, list(dict.fromkeys(self.notes))
            report.removed = self._writer.removed if self._writer else 0
        if self._writer and self._dry_run:
            report.samples, report.unpredicted = self._writer.samples, self._writer.unpredicted
        return report

    def _open_writer(self) -> TableWriter:
        if not self._writer:
            self._begin_lineage()
            arguments = self._session, self.table, self.target, self._on_reject, self._context, self._dry_run
            is_replaced = has_receipt([each.number for each in self.replaced])
            replaced = RowSplit(is_replaced, q("({}) IS NOT TRUE", is_replaced)) if self.replaced else None
            self._writer = TableWriter(*arguments, self._recorder.before_images if self._recorder else None, replaced)
            self._writer.has_several_files, self._writer.listed = self.has_several_files, self.listed
            self._writer.commits_each_file = self.commits_each_file
            if self.target.is_keyed and self._keeps_receipts and not self._dry_run and not self.loaded_keys:
                from loadstone.tables.writer.loaded_keys import LoadedKeys

                self.loaded_keys = LoadedKeys(self._session)
            self._writer.loaded_keys = self.loaded_keys
        return self._writer

    def _begin_lineage(self) -> None:
        table, destination = self.table, self.destination
        if self.target.lineage and not self._keeps_receipts:
            raise LoadstoneError(
                "Lineage needs receipts, since it ties each row to one.", Fix("receipts", "keep them", True)
            )
        if self.target.lineage and not table.lineage:
            from loadstone.tables import creation

            self.notes.append(f"{'Would have added' if self._dry_run else 'Added'} the lineage columns to the table.")
            self._table = table if self._dry_run else creation.add_lineage(self._session, table)
        if not self.table.lineage:
            return
        if self._dry_run or not self._keeps_receipts:
            self._lineage = Lineage(count(1).__next__ if self._keeps_receipts else None)
            return
        destination.audit_tables.create_if_missing()
        store = destination.receipt_store
        # A copy of another table has that table's numbers.
        highest = 0 if store.has_receipts or not table.lineage else highest_receipt(self._session, table)
        # The rows of a partition are also its parent's, so the two may not share a number.
        highest = max(highest, store.highest_among(table_family(self._session, table)))
        self._lineage = Lineage(partial(store.reserve_number, highest))
        from loadstone.tables.undo.recording import UndoRecorder

        self._recorder = UndoRecorder(destination, self.table, self.target, self._lineage)

    def _numbered(self, receipts: list[Receipt]) -> list[Receipt]:
        """In the order of their numbers. A file whose rows came through a step's receipt gets one of its own."""
        reserved = dict(self._lineage.numbers) if self._lineage else {}
        spare = [self._lineage.first] if self._lineage and self._lineage.first and not reserved else []
        for receipt in receipts:
            number = receipt.number or reserved.pop(receipt.file, 0) or (spare.pop() if spare else 0)
            receipt.number = number or self.destination.receipt_store.reserve_number()
        source = replace(receipts[0], rows_read=0, rows_rejected=0, closes=[])
        sources = [replace(source, file=path, number=number, details={}) for path, number in reserved.items()]
        return sorted(receipts + sources, key=lambda receipt: receipt.number)


def empty_report(destination: Destination, mode: str) -> TableReport:
    return TableReport(str(destination), mode, database=destination.database, work_schema=destination.work_schema)


def report_from_receipts(destination: Destination, mode: str, receipts: list[Receipt]) -> TableReport:
    """What an earlier attempt of the run committed."""
    report = empty_report(destination, mode)
    report.notes = ["An earlier attempt of this run had committed. These are its counts."]
    for receipt in receipts:
        report.counts += Counts(**receipt.details.get("counts", {}))
        report.removed += receipt.details.get("removed", 0)
        report.checks += [CheckResult(**each) for each in receipt.details.get("checks", [])]
        if receipt.mode == UNDO:
            continue
        if original := receipt.details.get("same_as"):
            report.files.append(FileReport(receipt.file, FileStatus.SKIPPED, f"it is a copy of {original}"))
        else:
            report.files.append(FileReport(receipt.file, rows=receipt.rows_read, rejected=receipt.rows_rejected))
    return report
