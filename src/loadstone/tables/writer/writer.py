"""The table writer's public face."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, cast

from psycopg.sql import SQL

from loadstone.database.catalog import Table
from loadstone.database.compose import expression, joined, q
from loadstone.database.constraints import Constraints
from loadstone.database.session import Session
from loadstone.formats.batch import Batch, Origin, Reject
from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.events import Phase
from loadstone.runtime.scratch import Spool
from loadstone.runtime.threads import ahead
from loadstone.runtime.wording import counted, listed
from loadstone.tables.checks.table_checks import Prediction
from loadstone.tables.counts import Counts
from loadstone.tables.target import Target
from loadstone.tables.writer.auto_statistics import analyze_if_due, auto_statistics_paused
from loadstone.tables.writer.before_images import BeforeImages
from loadstone.tables.writer.plan import WritePlan
from loadstone.tables.writer.preview import SampleChange, sample_removals
from loadstone.tables.writer.row_checks import Exclusion
from loadstone.tables.writer.segment_writer import SegmentWriter
from loadstone.tables.writer.sequences import advance_sequence
from loadstone.tables.writer.source_types import SourceColumns
from loadstone.tables.writer.stored_rows import RowSplit
from loadstone.tables.writer.strategies import choose_strategy
from loadstone.tables.writer.strategies.base import WriteStrategy

if TYPE_CHECKING:
    from loadstone.tables.writer.input_keys import InputKeys
    from loadstone.tables.writer.loaded_keys import LoadedKeys
    from loadstone.tables.writer.removal import Removal
    from loadstone.tables.writer.strategies.staged import StagedWhole

_WORK_MEMORY_KB = 64 << 10
# In batches. Reading goes on while the segments end one statement and begin the next.
_SEGMENT_READ_AHEAD = 3


class TableWriter:
    """Writes Arrow batches into one table, inside a transaction that the caller begins and ends.

    Call `plan` and `write` once for each set of source columns, then `finish`. Each row that the table will not take
    goes to `on_reject`, which may raise to end the work. Where rows of several files are compared, or decide which
    stored rows are removed, they are applied only in `finish`, so it can reject rows too.
    """

    def __init__(
        self,
        session: Session,
        table: Table,
        target: Target,
        on_reject: Callable[[Reject], None],
        context: RunContext,
        dry_run: bool = False,
        before_images: BeforeImages | None = None,
        replaced_rows: RowSplit | None = None,
    ) -> None:
        """`replaced_rows` are the stored rows that an insert takes the place of."""
        self._before_images, self._replaced_rows = before_images, replaced_rows
        self._session, self._table, self._target = session, table, target
        self._on_reject, self._context, self._dry_run = on_reject, context, dry_run
        self._constraints = Constraints(session, table)
        self._segments = SegmentWriter(session)
        self._strategies: list[WriteStrategy] = []
        # Those whose rows are staged, and not applied yet.
        self._waiting: list[StagedWhole] = []
        self._waiting_origins: Spool[Origin] = Spool()
        # Whether the rows that several of them have for one key were reduced to one.
        self._are_keys_ranked = False
        self._history = None
        if target.mode == "history":
            from loadstone.tables.writer.history import History

            self._history = History(session, table, self._constraints, target)
        self._input_keys: InputKeys | None = None
        # The same, or those that only serve to compare the files.
        self._rejected_keys: InputKeys | None = None
        self._removed_samples: list[SampleChange] = []
        self._predicted_table = None
        if dry_run and any(check.reads_table for check in target.checks):
            from loadstone.tables.writer.predicted_table import PredictedTable

            self._predicted_table = PredictedTable(session, table)
        # Remarks for the report. They are complete after `finish`.
        self.notes: list[str] = []
        # The stored rows that were taken out without an input row asking for it, as by a replace.
        self.removed = 0
        # Set before the first write, if each file's rows come together, in batches that name that file.
        self.has_several_files = False
        # With it, for each file, the place in the job's list of paths that found it.
        self.listed: dict[str, int] = {}
        # And whether the files commit one by one, and this is a trial of them all, or follows the first commit.
        self.commits_each_file = False
        # And this, to collect the keys of a write that has rejects.
        self.loaded_keys: LoadedKeys | None = None

    @property
    def counts(self) -> Counts:
        return sum((strategy.counts for strategy in self._strategies), Counts())

    @property
    def plans(self) -> list[WritePlan]:
        return [strategy.plan for strategy in self._strategies]

    @property
    def samples(self) -> list[SampleChange]:
        return next((each.samples for each in self._strategies if each.samples), []) + self._removed_samples

    @property
    def unpredicted(self) -> list[str]:
        """What a dry run cannot know."""
        found = [label for strategy in self._strategies for label in strategy.unchecked]
        if self._table.has_triggers:
            found.append("what the table's triggers do")
        if len(self._strategies) > 1 and not self._are_keys_ranked:
            found.append("keys that are repeated between files with different columns")
        if self._removes_last:
            found.append("whether rows that stay refer to rows that are missing")
        return list(dict.fromkeys(found))

    @property
    def prediction(self) -> Prediction | None:
        """After a dry run's `finish`, the table's rows as they would be, if they are needed and can be known."""
        remaining = split.kept if (split := self._split) else SQL("true")
        return self._predicted_table.prediction(remaining) if self._predicted_table else None

    def plan(self, source: SourceColumns, exclusions: Sequence[Exclusion] = ()) -> WritePlan:
        return WritePlan(
            self._session,
            self._table,
            self._constraints,
            self._target,
            source,
            self._dry_run,
            self._history,
            self._before_images,
            exclusions,
        )

    def write(self, plan: WritePlan, batches: Iterable[Batch], sent: Callable[[], None] = lambda: None) -> None:
        """Batches are drawn on a thread. `sent` is called on this one after each, and must not use the session."""
        plan.has_several_files = self.has_several_files
        if self._waiting:
            self._waiting[-1].stage.put_aside(self._waiting_origins)
        if self._strategies:
            plan.first_number = self._strategies[-1].next_number
        else:
            self._begin(plan)
        if self._dry_run and (split := self._split) and not self._removes_last and not self._history:
            plan.remaining = split.kept
        plan.segments = self._segments
        with auto_statistics_paused(self._session), self._segments.serving():
            strategy = choose_strategy(self._session, plan, self._on_reject)
            strategy.input_keys, strategy.predicted_table = self._rejected_keys, self._predicted_table
            self._strategies.append(strategy)
            depth = _SEGMENT_READ_AHEAD if self._segments.is_serving else 1
            with closing(ahead(map(strategy.prepare, batches), depth, self._context.stop)) as ready:
                strategy.send(ready, sent)
        self._add_notes(*self._segments.notes)
        if not plan.needs_all_rows:
            self._close(strategy)
            return
        self._waiting.append(cast("StagedWhole", strategy))
        if not (self.has_several_files and (plan.match or plan.unshared_columns)):
            self.end_of_input()

    def end_of_input(self) -> None:
        """Applies the rows that have waited, unless stored rows have to be removed first."""
        if not self._input_keys and self._waiting:
            self._compare_waiting()
            self._apply_waiting()

    def finish(self) -> Counts:
        self.end_of_input()
        if self._input_keys:
            self._remove_and_apply(self._input_keys)
        counts = self.counts
        if not counts.adds_up:
            raise LoadstoneError(f"The counts do not add up: {counts}. Please report this.")
        self._note_dropped_rows()
        by_batch = [each.counts.inserted for each in self._strategies if not each.plan.needs_all_rows]
        analyze_if_due(self._session, self._table, sum(by_batch))
        if self._target.mode == "replace" and not counts.inserted and not self._has_routed_rows():
            self._replace_with_nothing()
        return counts

    @property
    def _split(self) -> RowSplit | None:
        """None if the write removes no rows, or cannot know yet which."""
        if text := self._target.replace_where:
            return RowSplit(expression(text), q("{} IS NOT TRUE", expression(text)))
        if self._target.replaces_all:
            return RowSplit(SQL("true"), SQL("false"))
        return self._input_keys.split if self._input_keys else self._replaced_rows

    @property
    def _removes_last(self) -> bool:
        """A removed row frees its unique values for others; but in a tree, its children must have been moved first."""
        return self._target.delete_missing and bool(self._constraints.to_itself) and not self._history

    def _prepared_removal(self, split: RowSplit) -> "Removal":
        from loadstone.tables.writer.removal import Removal

        removal = Removal(
            self._session,
            self._table,
            self._constraints,
            self._target,
            split,
            self._history,
            self._dry_run,
            self._before_images,
        )
        removal.prepare()
        return removal

    def replaced_values(self) -> list[str]:
        """Hashes of the input's values in the replace columns."""
        return self._input_keys.value_hashes() if self._input_keys else []

    def _remove_and_apply(self, input_keys: "InputKeys") -> None:
        self._compare_waiting()
        for strategy in self._waiting:
            input_keys.add_staged(strategy.stage)
        input_keys.finish()
        removal = self._prepared_removal(input_keys.split)
        if self._dry_run:
            self._removed_samples = sample_removals(self._session, self._strategies[0].plan, removal.condition)
        if not self._removes_last:
            self.removed = removal.remove()
        self._apply_waiting()
        if self._removes_last:
            self.removed = removal.remove()

    def _replace_with_nothing(self) -> None:
        if not self._strategies:
            self._begin(None)
        if (self.removed or self._target.replaces_all) and not self._target.allow_empty:
            result = (
                f"leave {self._table} empty"
                if self._target.replaces_all
                else f"remove {counted(self.removed, 'row')} from {self._table} and add none"
            )
            effect = "leave the table empty" if self._target.replaces_all else "remove them all the same"
            raise LoadstoneError(
                f"No row is left to load, so replace would {result}.", Fix("allow_empty", effect, True)
            )

    def _compare_waiting(self) -> None:
        """Raises a question if rows share a key, and the job does not say what that means."""
        plan, stages = self._waiting[0].plan, [each.stage for each in self._waiting]
        is_all_unclear = plan.has_lost_repeated_times
        unclear = [
            name for name in plan.zoned_keys if is_all_unclear or any(name in each.unclear_times for each in stages)
        ]
        if not (unclear or self.has_several_files):
            return
        from loadstone.tables.writer import file_order, repeated_hour, shared_keys
        from loadstone.tables.writer.stages import Stages

        session, staged = self._session, Stages(self._session, stages)
        for name in unclear:
            self._add_notes(repeated_hour.settle_repeated_hour(session, staged, name, self.commits_each_file))
        if plan.unshared_columns and self._rejected_keys:
            shared_keys.refuse_shared_keys(session, staged, self._rejected_keys.rejected)
        if plan.match and self.has_several_files:
            file_order.refuse_misordered_files(session, staged, self.listed, self.commits_each_file)

    def _apply_waiting(self) -> None:
        waiting, self._waiting = self._waiting, []
        if self._target.is_keyed or self._dry_run:
            self._context.emit(Phase(f"Comparing with {self._table}"))
        if self._target.is_keyed and len(waiting) > 1:
            self._apply_ranked(waiting)
        else:
            for strategy in waiting:
                strategy.apply_staged(self.loaded_keys, has_others=False)
        for strategy in waiting:
            strategy.stage.clear()
            self._close(strategy)

    def _apply_ranked(self, waiting: list["StagedWhole"]) -> None:
        from loadstone.tables.writer.ranking import Ranking, reject_bad_values
        from loadstone.tables.writer.stages import Stages

        stages = Stages(self._session, [each.stage for each in waiting])
        reject_bad_values(stages)
        ranking = Ranking(self._session, stages)
        for index in ranking.turns():
            waiting[index].apply_staged(self.loaded_keys, has_others=True)
        for index, count in ranking.superseded.items():
            waiting[index].counts.superseded += count
        self._are_keys_ranked = not (ranking.has_repeats or any(each.plan.updated_unique_keys for each in waiting))

    def _close(self, strategy: WriteStrategy) -> None:
        plan = strategy.plan
        self._add_notes(*_unfilled_notes(plan), *strategy.notes)
        if not self._dry_run and strategy.counts.inserted + strategy.counts.updated:
            self._advance_sequences(plan)

    @property
    def _dropped_by_triggers(self) -> int:
        return sum(strategy.dropped_by_triggers for strategy in self._strategies)

    def _add_notes(self, *notes: str | None) -> None:
        self.notes += [note for note in notes if note and note not in self.notes]

    def _advance_sequences(self, plan: WritePlan) -> None:
        for column in plan.loaded:
            if column.is_serial and (self._target.mode != "update" or column.name in plan.updates):
                self._add_notes(advance_sequence(self._session, self._table, column))

    def _note_dropped_rows(self) -> None:
        if not self._dropped_by_triggers:
            return
        mode = self._target.mode
        used = {"insert": mode != "update", "update": self._target.is_keyed, "delete": self._target.delete_when}
        triggers = [name for name, events in self._table.dropping_triggers.items() if any(map(used.get, events))]
        self.notes.append(
            f"The trigger {' or '.join(triggers)} dropped {counted(self._dropped_by_triggers, 'row')}, "
            "counted as filtered. It may have written them elsewhere."
        )

    def _has_routed_rows(self) -> bool:
        """Whether a trigger put the rows into the table's children, as partitioning by inheritance does."""
        query = q("SELECT 1 FROM {} LIMIT 1", self._table.identifier)
        return bool(self._dropped_by_triggers and self._session.value(query))

    def _begin(self, plan: WritePlan | None) -> None:
        session, constraints = self._session, self._constraints
        if split := self._split:
            self.removed = self._prepared_removal(split).remove()
        if plan and (plan.removal_key or plan.unshared_columns):
            from loadstone.tables.writer.input_keys import InputKeys

            self._rejected_keys = InputKeys(session, plan)
            self._input_keys = None if split else self._rejected_keys
        # A row that breaks a deferred constraint must be found now, not at the commit.
        deferrable = constraints.deferrable + constraints.deferrable_incoming * self._target.is_keyed
        if deferrable and not self._dry_run:
            session.run(q("SET CONSTRAINTS {} IMMEDIATE", joined(deferrable)))
        session.server.widen_work_memory(session.connection, _WORK_MEMORY_KB)


def _unfilled_notes(plan: WritePlan) -> list[str]:
    if not plan.unfilled:
        return []
    if plan.target.mode == "update":
        return [f"Not in the input, and left as stored: {listed((each.name for each in plan.unfilled), 40)}."]
    columns = listed((f"{each.name} ({'default' if each.has_default else 'NULL'})" for each in plan.unfilled), 40)
    return [f"Not in the input{', for new rows' * plan.target.is_keyed}: {columns}."]
