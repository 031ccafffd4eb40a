"""Sending rejects through their job again, corrected or not. Each loads at most once."""

import uuid
from collections.abc import Iterator
from dataclasses import field, replace
from itertools import groupby, islice
from typing import Any

import numpy as np

from loadstone.files.content import Content
from loadstone.formats.batch import Batch, Layout, Reject
from loadstone.formats.value_formats import Need, ValueNormalizer
from loadstone.loading.document import Load, job_for_receipt
from loadstone.loading.reading import amount_storage, source_columns, with_file_name
from loadstone.loading.rereading import corrected, reread, restated
from loadstone.loading.run import LoadRun
from loadstone.runtime.arrays import Positions
from loadstone.runtime.documents import validate
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.frozen import frozen
from loadstone.runtime.scratch import Spool
from loadstone.runtime.wording import counted, listed
from loadstone.tables.audit.export import Corrections, read_corrections
from loadstone.tables.audit.receipts import UNREPLAYABLE, Receipt, StoredReject
from loadstone.tables.counts import Counts
from loadstone.tables.destination import Destination
from loadstone.tables.key_history import OwnLoad
from loadstone.tables.lineage import RowOrigins
from loadstone.tables.outdated_rejects import later_loads, replaced_since
from loadstone.tables.reject_log import RejectLog
from loadstone.tables.report import FileReport, FileStatus, TableReport
from loadstone.tables.sink import NewReject, TableSink, empty_report, report_from_receipts
from loadstone.tables.unit_of_work import UnitOfWork
from loadstone.tables.writer.history import EarlierTimeError
from loadstone.tables.writer.loaded_keys import LoadedKeys
from loadstone.tables.writer.plan import WritePlan

_PAGE_REJECTS = 5000
_OVERWRITE_FIX = Fix("overwrite", "let the replayed rows win", True, is_command_option=True)


@frozen
class Request:
    # Replay only the rejects of this file.
    file: str | None = None
    # Or only those that this run left.
    of_run: uuid.UUID | None = None
    # If there are any, only these are replayed.
    corrections: Corrections = field(default_factory=Corrections)
    # And these, as they are.
    numbers: frozenset[int] = frozenset()
    # Whether the run's job takes the place of each receipt's own.
    uses_run_job: bool = False
    # Whether a row may change a stored one although a later load, or a later line, may have written that.
    overwrites: bool = False
    # Changes to the receipt's job, in the document's shape.
    source: dict[str, Any] = field(default_factory=dict)
    target: dict[str, Any] = field(default_factory=dict)


def replay_export(run: LoadRun, exported: Content, request: Request | None = None) -> None:
    """With no request, this is `loadstone load` on an exported file."""
    encoding = request.source.get("encoding", "utf-8") if request else run.job.source.encoding
    with run.unit_of_work() as unit:
        destination = run.destination(unit, run.job.target[0])
        corrections = read_corrections(exported, destination.require_receipts(not run.dry_run), encoding)
    if not corrections.records:
        raise LoadstoneError(f"{exported.path} holds no rejects. Export them again.")
    replay(run, replace(request or Request(uses_run_job=True, overwrites=True), corrections=corrections))


def replay(run: LoadRun, request: Request) -> None:
    with run.unit_of_work() as unit:
        _replay(run, unit, request)


def _replay(run: LoadRun, unit: UnitOfWork, request: Request) -> None:
    corrected = request.corrections.records
    if blank := [number for number, record in corrected.items() if not record.strip()]:
        # It would fail again, and take the place of the reject's text.
        raise LoadstoneError(
            f"The new text of reject {blank[0]} is blank. To close a reject without loading it, dismiss it."
        )
    destination, wanted = run.destination(unit, run.job.target[0]), {*corrected, *request.numbers}
    unit.lock_tables()
    store = destination.require_receipts(not run.dry_run)
    # An attempt that was cut off after its commit has left the rejects that failed again open.
    if committed := store.of_run(run.report.run):
        run.report.add(report_from_receipts(destination, "replay", committed), [])
        return
    if wanted and max(wanted) >= store.next_reject_number():
        raise LoadstoneError(f"{destination} has no reject {max(wanted)}. List its rejects to see their numbers.")
    found = (each for each in store.open_rejects(request.file, request.of_run) if not wanted or each.number in wanted)
    # Spooled first, since the connection cannot serve a cursor while it writes.
    pages = {receipt: _spooled(group) for receipt, group in groupby(found, lambda stored: stored.receipt)}
    receipts = [receipt for receipt in store.numbered(pages) if receipt.mode != UNREPLAYABLE]
    replays = [_ReceiptReplay(run, destination, request, each, pages[each.number]) for each in receipts]
    is_complete = False
    try:
        for index, each in enumerate(replays):
            unit.add(each.sink)
            each.write(replays[:index])
        if run.rejects_file:
            run.rejects_file.add(reject for each in replays for reject in each.log)
        unit.commit()
        is_complete = True
        run.report.has_committed = bool(replays) and not run.dry_run
    finally:
        for each in replays:
            run.report.add(each.report(is_complete), each.log.first)
    notes = [] if replays else ["There is no open reject to replay."]
    if closed := len(wanted) - sum(len(each.places) for each in replays) if wanted else 0:
        notes = [f"Passed over {counted(closed, 'reject')} that a replay or a later load has dealt with."]
    if len(receipts) < len(pages):
        notes = [
            "Rows that a transformation rejected before its Table output cannot be replayed. Fix its input, "
            "and dismiss them."
        ]
    run.report.add(replace(empty_report(destination, "replay"), notes=notes), [])


def _spooled(rejects: Iterator[StoredReject]) -> Spool[list[StoredReject]]:
    pages: Spool[list[StoredReject]] = Spool()
    while page := list(islice(rejects, _PAGE_REJECTS)):
        pages.append(page)
    return pages


class _ReceiptReplay:
    """The open rejects of one receipt."""

    def __init__(
        self,
        run: LoadRun,
        destination: Destination,
        request: Request,
        receipt: Receipt,
        pages: Spool[list[StoredReject]],
    ) -> None:
        self._run, self._destination, self._receipt, self._pages = run, destination, receipt, pages
        self._corrections = request.corrections
        self._job = _job(run.job, request, receipt)
        stated = self._job.source if request.uses_run_job or request.source else None
        layout = Layout.from_json(receipt.layout)
        self._layout = request.corrections.layout or (restated(layout, stated) if stated else layout)
        # By reject number, which stands for the line while they are replayed: a transformation's may share a line.
        self.places = {stored.number: (stored.reject.file, stored.reject.line) for page in pages for stored in page}
        self.log = RejectLog(run.job.error_limit, run.dry_run)
        self._failed: Spool[Reject] = Spool()
        self.sink = TableSink(destination, self._job.target[0], self._refused, run.context, run.dry_run)
        self._overwrites, self._later = request.overwrites, later_loads(destination.receipt_store, receipt)
        self.sink.exclusions = replaced_since(self._later, destination.require_table())
        self._keys = LoadedKeys(destination.session, lambda numbers: self._places(numbers).lines)
        self.sink.loaded_keys = self._keys if self._job.target[0].is_keyed else None

    def write(self, earlier: list["_ReceiptReplay"]) -> None:
        """`earlier` are those that this transaction has written."""
        source, receipt = self._job.source, self._receipt
        formats = dict(receipt.spellings)

        def normalized(needs: list[Need]) -> Iterator[Batch]:
            storage_of = amount_storage(self.sink.table, self._job.target[0], source)
            normalizer = ValueNormalizer(
                needs, source, self._layout, lambda key: None, self._batches, lambda: iter(()), storage_of
            )
            normalizer.settled = formats
            batches = (self._normalized(normalizer, with_file_name(batch, source)) for batch in self._batches())
            return (self.sink.with_lineage(batch, self._places) for batch in batches)

        self._destination.session.use_time_zone(self._job.time_zone)
        self.log.bound(receipt.file, len(self.places))
        columns = source_columns(source, self._layout, receipt.file, lambda: next(self._batches()))
        try:
            plan = self.sink.write(columns, normalized)
        except EarlierTimeError as error:
            raise LoadstoneError(
                f"The rejects of {receipt.file} are for {error.time}, and the history in {self._destination} has since "
                f"gone on to {error.latest}. Versions can be added only at its end. Dismiss them, and load any that "
                "still hold from a new file."
            ) from None
        self.log.end_of_input()
        self._refuse_overwriting(plan, self.sink.finish())
        self._refuse_overruling(plan, earlier)
        self._record(formats)

    def _refuse_overwriting(self, plan: WritePlan, counts: Counts) -> None:
        """Without order columns, nothing says whether a later load had a newer row for the same key."""
        later, is_ordered = self._later, plan.compares_order_with_stored
        has_deleted = plan.match and any(each.details["counts"].get("deleted") for each in later)
        changed = (0 if is_ordered else counts.updated + counts.deleted) + (counts.inserted if has_deleted else 0)
        if later and changed and not self._overwrites:
            raise LoadstoneError(
                f"The rejects of {self._receipt.file} would change {counted(changed, 'row')} of {self._destination}, "
                f"but {later[0].file} was loaded after them (receipt {later[0].number}), and may be newer for the same "
                "keys. Dismiss the rejects that are out of date.",
                _OVERWRITE_FIX,
            )

    def _refuse_overruling(self, plan: WritePlan, earlier: list["_ReceiptReplay"]) -> None:
        """Had the rejects been good, another row of their load might have superseded them."""
        if self._overwrites or not plan.match:
            return
        written = [(each._receipt, each._keys, each.sink.counts) for each in earlier]
        if lines := set(OwnLoad(self._destination, self._receipt, written).overruling_lines(plan, self._keys)):
            numbers = [str(number) for number, (_, line) in self.places.items() if line in lines]
            raise LoadstoneError(
                f"The rejects of {self._receipt.file} would change {counted(len(lines), 'row')} of "
                f"{self._destination}, but another row of their own load may be newer for the same key. "
                f"Check reject{'s' * (len(numbers) > 1)} {listed(numbers)}, and dismiss any that is out of date.",
                _OVERWRITE_FIX,
            )

    def report(self, is_complete: bool) -> TableReport:
        report = replace(self.sink.report(is_complete), mode="replay")
        if is_complete:
            reason = f"rejects of receipt {self._receipt.replay_of or self._receipt.number}"
            report.files = [FileReport(self._receipt.file, FileStatus.LOADED, reason, len(self.places), self.log.count)]
        return report

    def _normalized(self, normalizer: ValueNormalizer, batch: Batch) -> Batch:
        try:
            return normalizer.apply(batch)
        except LoadstoneError:
            # It has named a reject's number as its line. With the true lines, it fails again and names the right one.
            lines = np.array([self.places[number][1] for number in batch.origin.lines])
            normalizer.apply(replace(batch, origin=replace(batch.origin, lines=lines)))
            raise

    def _refused(self, reject: Reject) -> None:
        self._failed.append(reject)
        self.log.add(self._placed(reject))

    def _batches(self) -> Iterator[Batch]:
        for page in self._pages:
            yield reread([self._corrected(stored) for stored in page], self._layout, self._job.source)

    def _corrected(self, stored: StoredReject) -> Reject:
        record = stored.reject.record
        if (correction := self._corrections.records.get(stored.number)) is not None:
            record = corrected(stored.reject, correction, self._job.source.encoding)
        return replace(stored.reject, line=stored.number, record=record)

    def _record(self, value_formats: dict[str, str]) -> None:
        earlier, target = self._receipt, self._job.target[0]
        failed = {reject.line for reject in self._failed}
        receipt = Receipt(
            run=self._run.report.run,
            file=earlier.file,
            mode=target.mode,
            job=job_for_receipt(self._job, target),
            layout=self._layout.as_json(),
            rows_read=len(self.places),
            rows_rejected=self.log.count,
            spellings=value_formats,
            replay_of=earlier.replay_of or earlier.number,
            closes=[number for number in self.places if number not in failed],
        )
        self.sink.record([receipt], (NewReject(receipt, self._placed(each), each.line) for each in self._failed))

    def _places(self, numbers: Positions) -> RowOrigins:
        return RowOrigins(
            [self._receipt.file], None, np.array([self.places[each][1] for each in numbers.tolist()], np.int64)
        )

    def _placed(self, reject: Reject) -> Reject:
        file, line = self.places[reject.line]
        return replace(reject, file=file, line=line)


def _job(given: Load, request: Request, receipt: Receipt) -> Load:
    base = job_for_receipt(given, given.target[0]) if request.uses_run_job else receipt.job
    source = {**base["source"], **request.source, "path": receipt.file}
    target = {**base["target"], **request.target, "create": False, "add_columns": False}
    target["mapping"] = {**base["target"].get("mapping", {}), **request.target.get("mapping", {})}
    if target.get("mode", "insert") in ("insert", "replace"):
        # The key of a new table is made.
        target["match"] = []
    data = {"source": source, "target": target, "time_zone": given.time_zone or base["time_zone"]}
    job = validate(Load, data, lambda path: f"The job of receipt {receipt.number}, {path[-1] if path else ''}")
    return job.model_copy(update={"target": [job.target[0].for_replay()]})
