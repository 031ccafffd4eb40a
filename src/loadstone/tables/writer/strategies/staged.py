"""The strategies that COPY into a temporary table, and write the target from there with SQL."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from loadstone.database.compose import q
from loadstone.database.session import Session
from loadstone.formats.batch import Batch, Reject
from loadstone.tables.counts import Counts
from loadstone.tables.writer.copy_writer import CopyWriter, Encoded, PendingBatch
from loadstone.tables.writer.distinct_keys import DistinctKeys
from loadstone.tables.writer.plan import WritePlan
from loadstone.tables.writer.preview import sample_changes
from loadstone.tables.writer.stage import Stage
from loadstone.tables.writer.staged_apply import StagedApply
from loadstone.tables.writer.strategies.base import PreparedBatch, WriteStrategy
from loadstone.tables.writer.strategies.streaming import StreamingStrategy

if TYPE_CHECKING:
    from loadstone.tables.writer.loaded_keys import LoadedKeys


class _Staged(WriteStrategy):
    def __init__(self, session: Session, plan: WritePlan, on_reject: Callable[[Reject], None]) -> None:
        super().__init__(session, plan, on_reject)
        self.stage = Stage(session, plan, self._reject, self._rounding_check, plan.first_number)
        self._staged_apply = StagedApply(session, plan, self.stage)

    def _copy_writer(self) -> CopyWriter:
        return self.stage.copy_writer


class StagedByBatch(_Staged):
    """Inserts each batch from the stage before the next is sent: for mappings, views, rules and row security."""

    # Set while batches keep breaking constraints, which are then tested before the INSERT.
    _expects_errors = False

    @classmethod
    def supports(cls, session: Session, plan: WritePlan) -> bool:
        return not plan.needs_all_rows

    def _write(self, pending: PendingBatch, rows: Encoded, encoded_for: CopyWriter) -> None:
        self.stage.add(pending, rows)
        counts = self._staged_apply.apply(self._expects_errors)
        self.stage.clear()
        self._expects_errors = counts.inserted + counts.filtered < len(pending)
        self._add(counts)


class StagedWhole(_Staged, StreamingStrategy):
    """Stages all the input, decides what each row does, and then applies that. It can carry out any plan."""

    def __init__(self, session: Session, plan: WritePlan, on_reject: Callable[[Reject], None]) -> None:
        super().__init__(session, plan, on_reject)
        self._distinct_keys = DistinctKeys(plan)

    @classmethod
    def supports(cls, session: Session, plan: WritePlan) -> bool:
        return True

    def prepare(self, batch: Batch) -> PreparedBatch:
        self._distinct_keys.see(batch)
        return super().prepare(batch)

    def send(self, batches: Iterator[PreparedBatch], after_batch: Callable[[], None]) -> None:
        super().send(batches, after_batch)
        self.stage.has_distinct_keys = self._distinct_keys.are_proved()
        # Its keys take memory, and many stages may wait.
        del self._distinct_keys

    def apply_staged(self, keys: "LoadedKeys | None", has_others: bool) -> None:
        """`keys` collects what a replay of rejects needs. With `has_others`, those may be of another stage."""
        plan = self.plan
        if plan.match and not plan.dry_run and plan.table.is_stored:
            # What each row will do is decided first and done after, so nobody else may write in between.
            self._session.run(q(f"LOCK {{}} IN {self._session.server.merge_lock} MODE", plan.table.identifier))
        if keys:
            keys.compare_order(plan, self.stage)
        # A replay needs each row's action, which only this class's own way of applying gives.
        self._add(self._staged_apply.apply() if keys and keys.is_replay else self._apply())
        if keys and (keys.is_replay or has_others or self.counts.rejected):
            keys.add(plan, self.stage, self._staged_apply.changes.table)
        if plan.dry_run:
            self.samples = self.samples or sample_changes(self._session, plan, self._staged_apply.changes.pending)
            check = self._staged_apply.constraint_check
            self.unchecked = check.unchecked if check else ["constraints, since a trigger, rule or view comes first"]
        if self.predicted_table:
            self.predicted_table.add(plan, self._staged_apply.changes.pending)

    def _check_values(self, prepared: PreparedBatch) -> None:
        times, pending, plan = prepared.times, prepared.pending, self.plan
        super()._check_values(prepared)
        for each, rows in times.repeated + times.unclear if times else ():
            for name in set(plan.keys_made_from(each)).intersection(plan.zoned_keys):
                self.stage.add_unclear_times(name, (np.flatnonzero(rows) + pending.numbers.start).tolist())
        for each, rows in times.merged if times else ():
            found = np.flatnonzero(rows)
            written = pending.batch.columns[each.source].take(found)
            self.stage.rounded_keys.add(each.column.name, found + pending.numbers.start, written)

    def _write(self, pending: PendingBatch, rows: Encoded, encoded_for: CopyWriter) -> None:
        self.stage.add(pending, rows)

    def _send_one(self, prepared: PreparedBatch) -> None:
        super()._send_one(prepared)
        self._keep_rejected_keys(prepared.pending)

    def _streams_with(self, writer: CopyWriter) -> bool:
        # A COPY for each batch costs little, but an external table for each would.
        return writer.uses_segments and not self.stage.has_mapping

    def _count_streamed(self, batches: list[PendingBatch]) -> None:
        for pending in batches:
            self.stage.register(pending)
            self._keep_rejected_keys(pending)

    def _keep_rejected_keys(self, pending: PendingBatch) -> None:
        if (pending.rejected or pending.batch.rejects) and self.plan.zoned_keys:
            self.stage.unstaged.extend(pending.numbers[index] for index in pending.rejected)
            self.stage.first_unread = self.stage.first_unread or next(iter(pending.batch.rejects), None)
        if self.input_keys:
            self.input_keys.add_rejected(self.plan, pending)

    def _apply(self) -> Counts:
        return self._staged_apply.apply()
