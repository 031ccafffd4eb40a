"""Loading some files into one table, inside the run's unit of work."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, groupby
from typing import TYPE_CHECKING, cast

import psycopg

from loadstone.files.content import Content
from loadstone.formats.batch import Batch, Hints, Reader
from loadstone.formats.joining import joined_across_files
from loadstone.formats.parts import Part
from loadstone.formats.readers import open_reader
from loadstone.formats.record_paths import steps_of
from loadstone.formats.value_formats import FormatHistory, Need, currencies_of
from loadstone.loading.control_totals import ControlTotals
from loadstone.loading.document import Load, Source, job_for_receipt
from loadstone.loading.hints import hints_for
from loadstone.loading.missing_columns import HeaderHistory
from loadstone.loading.prefetch import open_in_order
from loadstone.loading.reading import FileRead, amount_storage
from loadstone.loading.reload import Decision
from loadstone.loading.run import LoadRun
from loadstone.loading.selection import FileSelection, ReloadPolicy, copy_receipts, part_of
from loadstone.loading.sources import find_contents, listed_places
from loadstone.loading.survey import SampledSurvey, Survey, WrongSampleError
from loadstone.runtime import sqltext
from loadstone.runtime.errors import Fix, LoadstoneError, StoppedError
from loadstone.runtime.events import Phase, Progress
from loadstone.runtime.names import loose
from loadstone.runtime.threads import ahead
from loadstone.runtime.wording import listed
from loadstone.tables.audit.export import NUMBER_COLUMN
from loadstone.tables.audit.receipts import Receipt
from loadstone.tables.checks.results import CheckResult
from loadstone.tables.checks.settings import Check
from loadstone.tables.destination import Destination
from loadstone.tables.reject_log import LimitError, RejectLog
from loadstone.tables.report import FileReport, FileStatus, TableReport
from loadstone.tables.sink import NewReject, TableSink, report_from_receipts
from loadstone.tables.target import Target
from loadstone.tables.unit_of_work import UnitOfWork
from loadstone.tables.writer.pairing import UnpairedError, pair

if TYPE_CHECKING:
    from loadstone.loading.database_source import QueryFile
    from loadstone.loading.incremental import Increment
    from loadstone.loading.own_sql import DeletionCheck


class TableLoad:
    """Chooses among some files, reads the chosen ones into a `TableSink`, and gives it their receipts.

    The table must be locked. Call `decide`, then `write` if it `has_work`, then `record`.
    """

    def __init__(
        self,
        run: LoadRun,
        unit: UnitOfWork,
        target: Target,
        destination: Destination,
        contents: list[Content],
        surveyed: list[Content] | None = None,
    ) -> None:
        """A new table is made to fit the `surveyed` files, if those are more than this transaction's."""
        self._surveyed = surveyed or contents
        self._run, self._job, self._target, self._contents = run, run.job.for_target(target), target, contents
        self.destination = destination
        self.log = RejectLog(run.job.error_limit, run.dry_run)
        policy = _policy(self._job, target, destination, run.is_automatic, run.dry_run)
        self.selection = FileSelection(destination, target, policy)
        self._sink = TableSink(destination, target, self.log.add, run.context, run.dry_run, run.job.receipts)
        unit.add(self._sink)
        self._controls = ControlTotals(
            target.checks, run.job.source, partial(find_contents, context=run.context, resources=run.sessions)
        )
        self._unit = unit
        # What was undone so that a resent file could take its place.
        self._undone: TableReport | None = None
        self._decisions: list[Decision] = []
        self._reads: list[FileRead] = []
        # The receipts of this very run, which an attempt that was cut off has committed.
        self._committed: list[Receipt] = []
        # How many of the reads are finished and have had their rows counted against the limit.
        self._bounded = self._bytes_finished = 0
        self._is_all_empty = self._makes_table = False
        self._sample: SampledSurvey | None = None
        self._deletion_check: DeletionCheck | None = None

    @property
    def has_work(self) -> bool:
        return bool(self._wanted) and not self._is_all_empty

    @property
    def has_loaded(self) -> bool:
        return self._sink.has_written or bool(self._committed)

    @property
    def _wanted(self) -> list[Decision]:
        return [decision for decision in self._decisions if not decision.is_skipped]

    @property
    def _increment(self) -> "Increment":
        return cast("Increment", self._decisions[0].content.file)

    def decide(self) -> None:
        if self._job.source.incremental:
            self.destination.audit_tables.require_hashes(self._run.dry_run)
        # A run that is repeated after a crash may have committed, and must not load again even if told to always.
        paths = [content.path for content in self._contents] if self._job.commit == "file" else None
        self._committed = self.selection.store.of_run(self._run.report.run, paths) if self.selection.store else []
        if not self._committed:
            self._decisions = self.selection.decide(self._contents, self._run.context.raise_if_stopped)
            if self._job.source.incremental:
                self._surveyed = [decision.content for decision in self._decisions]
                self._target = self._sink.target = self._increment.target
            self._sink.voids_earlier = self.selection.voids_earlier
            self._sink.has_several_files = len(self._wanted) > 1
            if self._target.is_keyed and self._sink.has_several_files:
                self._sink.listed = listed_places(self._contents)
            is_one_of_several = self._sink.has_several_files or self._run.report.has_committed
            self._sink.commits_each_file = self._job.commit == "file" and is_one_of_several
            self._is_all_empty = bool(self._wanted) and self._has_only_empty_files()

    def expect_sql_before(self, script: str) -> None:
        if not self._run.dry_run and self.selection.skipped_receipt(self._decisions):
            from loadstone.loading.own_sql import DeletionCheck

            self._deletion_check = DeletionCheck(self.destination, script)

    def note_sql_before(self, has_deleted: bool) -> None:
        """`has_deleted` tells of any table."""
        self.destination.refresh()
        if not self._run.dry_run:
            check = self._deletion_check
            self.selection.note_sql_before(self._decisions, check is not None and check.has_deleted(has_deleted))

    def write(self, may_sample: bool = False) -> None:
        """With `may_sample`, a new table's types may come from a sample, and then it may raise `WrongSampleError`."""
        self._take_out_earlier_rows()
        try:
            with self._sample_checked():
                self._shape_table(may_sample)
                self._write()
        except LimitError:
            # A copy of a loaded file repeats every unique key, and then that is the cause to name.
            self._check_copies([read for read in self._reads if read.is_finished])
            raise
        self._check_copies(self._reads)

    def check_written(self) -> None:
        """The job's SQL after the load has run, if it has any."""
        if self.selection.open_overlaps and not self._run.dry_run:
            from loadstone.loading.overlap_check import check_not_doubled

            check_not_doubled(self.destination, self._target, self.selection.open_overlaps, self._job.after)

    def note_own_sql(self) -> None:
        self._sink.note_own_sql()

    def record(self) -> None:
        if not self._job.receipts or self._run.dry_run:
            currencies = currencies_of((read.content.path, read.value_formats) for read in self._reads)
            self._run.unrecorded_currencies.setdefault(self._target.table, {}).update(currencies)
            return
        reads = {read.content.path: read for read in self._reads}
        for reject in self.log:
            reads[reject.file].discard(reject.line)
        if self._job.source.incremental and reads:
            self._increment.finish_mark(self._sink.table)
        receipts = {path: self._receipt(read) for path, read in reads.items()}
        own = list(receipts.values())
        self._sink.record(
            own + copy_receipts(self._decisions, own, self._run.report.run),
            (NewReject(receipts[reject.file], reject) for reject in self.log),
        )

    def report(self, is_complete: bool) -> TableReport:
        if self._committed:
            return report_from_receipts(self.destination, self._target.mode, self._committed)
        report = self._sink.report(is_complete)
        skipped = (each for each in self._decisions if each.is_skipped)
        report.files = [FileReport(each.content.path, FileStatus.SKIPPED, each.reason) for each in skipped]
        if is_complete and self._undone:
            report.add(replace(self._undone, files=[], samples=[]))
        if is_complete:
            report.files += [read.report(self.log.by_file[read.content.path]) for read in self._reads]
            report.files.sort(key=lambda file: file.path)
        if self._run.dry_run and (overlaps := self.selection.open_overlaps):
            report.unpredicted.append(
                f"whether the earlier rows that {overlaps[0].read.content.path} repeats are deleted"
            )
        return self._run.with_unpredicted_scripts(report) if self._sink.has_written else report

    def _take_out_earlier_rows(self) -> None:
        """An insert only has to remove them. In any other mode, what they overwrote has to come back first."""
        if not any(decision.replaces for decision in self._wanted):
            return
        from loadstone.loading.resent_files import replaced_receipts, require_untouched
        from loadstone.tables.undo.undo import Undo

        receipts = replaced_receipts(self.destination, self._wanted)
        if {self._target.mode, *(each.mode for each in receipts)} == {"insert"}:
            require_untouched(self.destination, receipts)
            self._sink.replaced = receipts
            return
        undo = Undo(self._unit, self.destination, force=None)
        undo.run(receipts)
        self._undone = undo.report
        self._undone.unpredicted += ["the counts, since the earlier version's rows are still there"] * self._run.dry_run
        self._sink.took_place_of = receipts[0].number

    def _write(self) -> None:
        sink, store = self._sink, self.selection.store
        hints = hints_for(self._job.source, self._target, sink.table)
        if store and any(column.type.kind == "json" for column in sink.table.columns):
            hints = replace(hints, list_names=store.lists())
        formats = self._format_history()
        headers = HeaderHistory(
            store.headers() if store else [], sink.table, self._target, self._job.source.allow_missing
        )
        reads = (read for read in self._opened(hints, headers) if read.layout.columns)
        for _, group in groupby(reads, lambda read: frozenset(read.layout.columns)):
            first = next(group)
            if self._job.source.database:
                self._note_cut_times()
            batches = partial(self._batches, chain([first], group), formats, hints)  # noqa: B031
            try:
                plan = sink.write(first.columns, batches, self._after_batch)
            except UnpairedError as error:
                if not first.layout.other_sheets:
                    raise
                fix = Fix("sheet", f"read another sheet than {first.layout.sheet}", None, "NAME")
                raise LoadstoneError(error.message, fix, *error.fixes) from None
            unnested = {
                loose(steps[0]) for each in self._run.job.target if len(steps := steps_of(each.unnest or "")) == 1
            }
            if unused := [name for name in plan.unpaired if self._target.unnest or loose(name) not in unnested]:
                sink.notes.append(
                    f"Not loaded, as the table has no such column: {listed(unused)}. "
                    "Add it to the table, or let the job add columns."
                )
        self._bound_finished()
        sink.end_of_input()
        self.log.end_of_input()
        sink.finish(self._control_results)
        self.log.end_of_input()

    def _format_history(self) -> FormatHistory:
        earlier = self.selection.store.value_formats() if self.selection.store else []
        storage_of = amount_storage(self._sink.table, self._target, self._job.source, self._makes_table)
        history = FormatHistory(earlier, storage_of)
        if currencies_of(earlier):
            history.currencies = self.selection.stored_currencies(self._decisions)
        history.currencies |= self._run.unrecorded_currencies.get(self._target.table, {})
        return history

    def _batches(
        self, reads: Iterable[FileRead], formats: FormatHistory, hints: Hints, needs: list[Need]
    ) -> Iterator[Batch]:
        batches = (
            self._sink.with_lineage(batch)
            for read in reads
            for batch in read.batches(
                [*needs, *self._controls.needs(read.layout.columns)],
                formats,
                partial(self._batches_after, read, hints),
                self._controls.see,
                {name for name, _ in needs},
            )
        )
        return ahead(joined_across_files(batches) if len(self._wanted) > 1 else batches)

    def _control_results(self, check: Check) -> list[CheckResult]:
        return [self._controls.result(check, read.content) for read in self._reads]

    def _check_copies(self, reads: list[FileRead]) -> None:
        self.selection.check_copies([read.content for read in reads if read.last_line])
        self.selection.check_overlaps(reads)

    def _has_only_empty_files(self) -> bool:
        if len(self._wanted) < len(self._contents) or any(_has_bytes(each.content) for each in self._wanted):
            return False
        if not self._job.source.allow_nothing:
            raise LoadstoneError(
                f"The input is empty: {listed((content.path for content in self._contents), 3)}. Check what wrote it.",
                Fix("allow_nothing", "succeed when there are only empty files", True),
            )
        return not self._target.allow_empty

    @contextmanager
    def _sample_checked(self) -> Iterator[None]:
        """A failure stands only if the rest of the file would have given the table the same types."""
        try:
            yield
        except StoppedError:
            raise
        except (LoadstoneError, psycopg.Error):
            sample = self._sample
            if sample and not sample.is_confirmed and not sample.agrees_with(self._full_survey()):
                raise WrongSampleError from None
            raise

    def _survey_readers(self) -> Iterator[Reader]:
        return _readers(self._surveyed, self._job.source, hints_for(self._job.source, self._target, None))

    def _full_survey(self) -> Survey:
        return Survey(self._job.source).read(self._survey_readers(), self._run.context)

    def _note_cut_times(self) -> None:
        from loadstone.database.queries import cut_times_note

        if not (columns := cast("QueryFile", self._decisions[0].content.file).cut_columns):
            return
        if self._target.rounding == "reject":
            raise LoadstoneError(cut_times_note(columns), Fix("rounding", "load the times as they are cut", "report"))
        self._sink.notes.append(cut_times_note(columns))

    def _shape_table(self, may_sample: bool) -> None:
        """Create the table, or add columns to it, if the job says so."""
        context, source, target, sink = self._run.context, self._job.source, self._target, self._sink
        if not self.destination.table and target.create:
            if may_sample and SampledSurvey.suits(self._surveyed):
                self._sample = SampledSurvey(source, next(self._survey_readers()))
            else:
                context.emit(Phase("Finding the columns' types"))
            survey = self._sample or self._full_survey()
            sink.create_table(survey.types)
            self._makes_table = True
            sink.notes += survey.remarks
        elif target.add_columns:
            table = sink.table
            hints = hints_for(source, target, table)
            layouts = {tuple(reader.layout.columns): None for reader in self._readers(hints)}
            if new := {
                name for names in layouts for name in pair(table, target, list(names), "The input", []).unpaired
            }:
                sink.add_columns(Survey(source, new).read(self._readers(hints), context).types)

    def _readers(self, hints: Hints, start: int = 0) -> Iterator[Reader]:
        return _readers([decision.content for decision in self._wanted[start:]], self._job.source, hints)

    def _opened(self, hints: Hints, headers: HeaderHistory) -> Iterator[FileRead]:
        wanted, source = self._wanted, self._job.source
        readers = open_in_order([decision.content for decision in wanted], source, hints)
        for decision, reader in zip(wanted, readers, strict=True):
            if any(name.startswith(NUMBER_COLUMN) for name in reader.layout.columns):
                raise LoadstoneError(
                    f"{decision.content.path} holds exported rejects. Load it on its own, or move it away."
                )
            read = FileRead(decision, reader, source, self._sample)
            self._reads.append(read)
            if read.layout.columns:
                headers.check(read.content.path, read.layout)
            else:
                read.finish()
            yield read

    def _batches_after(self, read: FileRead, hints: Hints) -> Iterator[Batch]:
        for reader in self._readers(hints, self._reads.index(read) + 1):
            yield from reader.batches()

    def _after_batch(self) -> None:
        self._bound_finished()
        read = self._reads[-1]
        path = read.content.path
        if self.log.may_exceed_share(path, read.rows) and (lines := read.count_lines()):
            self.log.bound(path, lines)
        self.log.end_of_batch()
        position = self._bytes_finished + (0 if read.is_finished else read.content.position)
        self._run.context.emit(Progress(path, position, self._bytes_total, self._sink.counts.read, self.log.count))

    @cached_property
    def _bytes_total(self) -> int | None:
        sizes = [decision.content.file.size for decision in self._wanted]
        return None if None in sizes else sum(filter(None, sizes))

    def _bound_finished(self) -> None:
        while self._bounded < len(self._reads) and (read := self._reads[self._bounded]).is_finished:
            self.log.bound(read.content.path, read.rows)
            self._bounded += 1
            self._bytes_finished += read.content.file.size or read.content.position

    def _receipt(self, read: FileRead) -> Receipt:
        path = read.content.path
        receipt = read.receipt(self._run.report.run, self._target.mode, self._job_for_receipts)
        receipt.rows_rejected = self.log.by_file[path]
        receipt.closes = self._open_rejects(read.content) if read.replaces_earlier else []
        return receipt

    @cached_property
    def _job_for_receipts(self) -> dict[str, object]:
        return job_for_receipt(self._job, self._target)

    def _open_rejects(self, content: Content) -> list[int]:
        """A file that is loaded whole again brings its own rejects, which take the place of these."""
        store, part = self.destination.receipt_store, part_of(content, Part.of(self._job.source))
        own = {each.number: each.file for each in store.of_files([content.file.path]) if part.is_in(each.layout)}
        return [each.number for path in set(own.values()) for each in store.open_rejects(path) if each.receipt in own]


def _policy(job: Load, target: Target, destination: Destination, is_automatic: bool, dry_run: bool) -> ReloadPolicy:
    def makes_same_rows(receipt: Receipt) -> bool:
        # A parameter reaches the rows through these.
        return all(
            (receipt.job["target"].get(key) or None) == (getattr(target, key) or None) for key in ("mapping", "where")
        )

    source, has_own_sql = job.source, bool(job.before or job.after)
    stores_file_name = any(
        _is_stored(name, target, destination) for name in (source.file_column, source.metadata_column) if name
    )
    return ReloadPolicy(
        job.reload,
        job.same_content,
        job.receipts,
        Part.of(source),
        lambda content: open_reader(content, source, hints_for(source, target, destination.table)),
        stores_file_name,
        makes_same_rows,
        is_automatic,
        bool(source.incremental),
        checks_table=not dry_run or has_own_sql,
        has_own_sql=has_own_sql,
    )


def _is_stored(column: str, target: Target, destination: Destination) -> bool:
    """Whether a source column has a part in the stored rows."""
    mapped = {loose(name) for text in target.mapping.values() if text for name in [text, *sqltext.names_in(text)]}
    is_paired = not destination.table or target.add_columns or destination.table.index.find(column) is not None
    return loose(column) in mapped or (target.pair_by_name and is_paired and column not in target.ignore)


def _readers(contents: list[Content], source: Source, hints: Hints) -> Iterator[Reader]:
    for content in contents:
        yield open_reader(content, source, hints)
        content.release()


def _has_bytes(content: Content) -> bool:
    """Other than white space and a byte-order mark."""
    return any(chunk.strip(b" \t\r\n\xef\xbb\xbf") for chunk in content.chunks())
