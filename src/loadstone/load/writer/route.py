"""The way that batches with one set of columns take to the table: straight in, or through the stage."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loadstone.database.compose import q
from loadstone.database.session import Session
from loadstone.formats.batch import Batch, Reject
from loadstone.load.writer.counts import Counts
from loadstone.load.writer.evaluation import RowFilter
from loadstone.load.writer.feed import Encoded, Feed, Parcel
from loadstone.load.writer.plan import WritePlan
from loadstone.load.writer.preview import SampleChange, sample_changes
from loadstone.load.writer.settlement import Settlement
from loadstone.load.writer.stage import Stage


@dataclass
class Prepared:
    parcel: Parcel
    for_filter: Encoded | None = None
    # None for a batch with no rows.
    rows: Encoded | None = None
    is_for_stage: bool = False


class Route:
    def __init__(self, session: Session, plan: WritePlan, sink: Callable[[Reject], None]) -> None:
        self._session, self._plan, self._sink = session, plan, sink
        self.counts = Counts()
        self.samples: list[SampleChange] = []
        self.unchecked: list[str] = []
        table, constraints = plan.table, plan.constraints
        # Whether a row's fate can hang on one that is read later.
        self._waits_for_all = bool(plan.dry_run or plan.match or constraints.to_itself)
        self._filter = RowFilter(session, plan) if plan.where else None
        self._direct: Feed | None = None
        if (
            self._waits_for_all
            or plan.expressions
            or plan.expression_inputs
            or table.is_rewritten
            or not table.is_stored
        ):
            self._stage_feed: Feed | None = self._stage.feed
        else:
            self._direct, self._stage_feed = Feed(session, table.identifier, plan.direct, numbered=False), None
            self._direct.counts_truly = table.counts_truly
        # Set while batches keep breaking constraints: a COPY that is going to fail is then not worth trying.
        self._expects_faults = False
        self._numbered = 0

    @cached_property
    def _stage(self) -> Stage:
        return Stage(self._session, self._plan, self._reject)

    @cached_property
    def _settlement(self) -> Settlement:
        return Settlement(self._session, self._plan, self._stage)

    def prepare(self, batch: Batch) -> Prepared:
        """Touches no connection, so it can run ahead on a thread."""
        numbers = range(self._numbered, self._numbered + len(batch))
        self._numbered = numbers.stop
        parcel = Parcel(batch, numbers, np.ones(len(batch), np.bool_), self._reject)
        if not numbers:
            return Prepared(parcel)
        feed = self._stage_feed if self._expects_faults or not self._direct else self._direct
        assert feed
        return Prepared(
            parcel, self._filter.encode(parcel) if self._filter else None, feed.encode(parcel), feed is not self._direct
        )

    def send(self, prepared: Prepared) -> None:
        parcel, rows = prepared.parcel, prepared.rows
        self.counts.read += len(parcel.batch) + len(parcel.batch.rejects)
        for reject in parcel.batch.rejects:
            self._reject(reject)
        if not rows:
            return
        if self._filter and prepared.for_filter:
            self._add(Counts(filtered=self._filter.apply(parcel, prepared.for_filter)))
        if self._direct and not prepared.is_for_stage:
            if not self._direct.offer(parcel, rows):
                self._add(Counts(inserted=len(parcel)))
                return
            self._stage_feed = self._stage.feed
            self._expects_faults = True
            rows = self._stage_feed.encode(parcel)
        self._stage.add(parcel, rows)
        if not self._waits_for_all:
            settled = self._settlement.settle(self._expects_faults)
            self._expects_faults = settled.inserted < len(parcel)
            self._add(settled)
            self._stage.clear()

    def finish(self) -> None:
        plan = self._plan
        if not self._waits_for_all:
            return
        if plan.match and not plan.dry_run and plan.table.is_stored:
            # What each row will do is decided first and done after, so nobody else may write in between.
            self._session.run(q(f"LOCK {{}} IN {self._session.server.merge_lock} MODE", plan.table.identifier))
        self._add(self._settlement.settle())
        if plan.dry_run:
            self.samples = sample_changes(self._session, plan, self._settlement.changes.pending)
            screen = self._settlement.screen
            self.unchecked = screen.unchecked if screen else ["constraints, since a trigger, rule or view comes first"]
        self._stage.clear()

    def _add(self, counts: Counts) -> None:
        self.counts += counts

    def _reject(self, reject: Reject) -> None:
        self.counts.rejected += 1
        self._sink(reject)
