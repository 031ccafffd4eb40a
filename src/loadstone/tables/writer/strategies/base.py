"""What every write strategy does: number, encode, filter and count the rows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from loadstone.database.session import Session
from loadstone.database.time_zone import NeedsServerError
from loadstone.formats.batch import Batch, Reject
from loadstone.tables.counts import Counts
from loadstone.tables.writer.copy_writer import CopyWriter, Encoded, PendingBatch
from loadstone.tables.writer.plan import WritePlan
from loadstone.tables.writer.preview import SampleChange
from loadstone.tables.writer.rounding_check import RoundingCheck, RoundingFinding
from loadstone.tables.writer.time_check import TimeCheck, TimeFindings

if TYPE_CHECKING:
    from loadstone.tables.writer.input_keys import InputKeys
    from loadstone.tables.writer.predicted_table import PredictedTable


@dataclass
class PreparedBatch:
    pending: PendingBatch
    # The writer that the rows are encoded for.
    copy_writer: CopyWriter
    # None for a batch with no rows, and for one whose values the server must read before it can be encoded.
    rows: Encoded | None = None
    filter_rows: Encoded | None = None
    # None once they have been acted on.
    times: TimeFindings | None = None
    rounded: list[RoundingFinding] = field(default_factory=list)


class WriteStrategy(ABC):
    """Takes the batches of one plan to its table.

    The caller passes each batch through `prepare`, in order and on any one thread, hands the results to `send`, and
    then applies a `StagedWhole`. By then every row has been counted once, and each reject has gone to `on_reject`.
    """

    def __init__(self, session: Session, plan: WritePlan, on_reject: Callable[[Reject], None]) -> None:
        self._session, self.plan, self._on_reject = session, plan, on_reject
        self.counts = Counts()
        # A dry run's sample changes, and the constraints that it could not test.
        self.samples: list[SampleChange] = []
        self.unchecked: list[str] = []
        # The writer sets this if the plan has a removal key, or columns that two files may not share.
        self.input_keys: InputKeys | None = None
        # And this, in a dry run whose checks query the table.
        self.predicted_table: PredictedTable | None = None
        self._filter = None
        if plan.where:
            from loadstone.tables.writer.evaluation import RowFilter

            self._filter = RowFilter(session, plan)
        self._time_check = TimeCheck.where_needed(session, plan)
        self._rounding_check = RoundingCheck(session, plan)
        self.next_number, self._filtered_by_condition = plan.first_number, 0

    @classmethod
    @abstractmethod
    def supports(cls, session: Session, plan: WritePlan) -> bool: ...

    @property
    def dropped_by_triggers(self) -> int:
        """The part of `counts.filtered` that the table's triggers caused."""
        return self.counts.filtered - self._filtered_by_condition

    @property
    def notes(self) -> list[str]:
        return (self._time_check.notes if self._time_check else []) + self._rounding_check.notes

    def prepare(self, batch: Batch) -> PreparedBatch:
        """Touches no connection, so it can run ahead on a thread."""
        numbers = range(self.next_number, self.next_number + len(batch))
        self.next_number = numbers.stop
        prepared = PreparedBatch(PendingBatch(batch, numbers, self._reject), self._copy_writer())
        if numbers:
            with suppress(NeedsServerError):
                self._encode(prepared, may_query=False)
        return prepared

    def send(self, batches: Iterator[PreparedBatch], after_batch: Callable[[], None]) -> None:
        for prepared in self._counted(batches, after_batch):
            self._send_one(prepared)

    @abstractmethod
    def _copy_writer(self) -> CopyWriter:
        """The writer to encode the next batch for. It is called on the preparing thread."""

    @abstractmethod
    def _write(self, pending: PendingBatch, rows: Encoded, encoded_for: CopyWriter) -> None:
        """Write the rows of one batch that have passed the filter."""

    def _counted(self, batches: Iterator[PreparedBatch], after_batch: Callable[[], None]) -> Iterator[PreparedBatch]:
        for prepared in batches:
            batch = prepared.pending.batch
            self.counts.read += len(batch) + len(batch.rejects)
            for reject in batch.rejects:
                self._reject(reject)
            yield prepared
            after_batch()

    def _send_one(self, prepared: PreparedBatch) -> None:
        if not prepared.pending.numbers:
            return
        if not prepared.rows:
            self._encode(prepared, may_query=True)
        assert prepared.rows
        if self._filter and prepared.filter_rows:
            filtered = self._filter.apply(prepared.pending, prepared.filter_rows)
            self._filtered_by_condition += filtered
            self._add(Counts(filtered=filtered))
        self._check_values(prepared)
        self._write(prepared.pending, prepared.rows, prepared.copy_writer)
        self._rounding_check.record(prepared.rounded, prepared.pending)

    def _encode(self, prepared: PreparedBatch, may_query: bool) -> None:
        pending = prepared.pending
        prepared.rounded = self._rounding_check.inspect(pending.batch, may_query)
        if self._time_check:
            prepared.times = self._time_check.inspect(pending.batch, may_query)
            pending.batch = prepared.times.batch
        prepared.rows = prepared.copy_writer.encode(pending)
        prepared.filter_rows = self._filter.encode(pending) if self._filter else None

    def _check_values(self, prepared: PreparedBatch) -> None:
        if self._time_check and prepared.times:
            self._time_check.enforce(prepared.times, prepared.pending)
            prepared.times = None
        self._rounding_check.enforce(prepared.rounded, prepared.pending)

    def _add(self, counts: Counts) -> None:
        # Not `self.counts += work()`, which would lose the rejects that the work counts.
        self.counts += counts

    def _reject(self, reject: Reject) -> None:
        self.counts.rejected += 1
        self._on_reject(reject)
