"""Receipts for the files that a transformation inserts from, so that a second run does not add their rows again."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field

from loadstone.files.content import Content
from loadstone.formats.batch import Hints
from loadstone.formats.options import ReadOptions
from loadstone.formats.parts import Part
from loadstone.formats.readers import open_reader
from loadstone.formats.value_formats import Currencies
from loadstone.loading.reading import FileRead
from loadstone.loading.reload import Decision, ReloadChoiceError, when_loaded
from loadstone.loading.resent_files import replaced_receipts, require_untouched
from loadstone.loading.selection import FileSelection, ReloadPolicy, copy_receipts
from loadstone.runtime.context import Reload, SameContent
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.frozen import frozen
from loadstone.tables.destination import Destination
from loadstone.tables.report import FileReport, FileStatus
from loadstone.tables.sink import TableSink
from loadstone.tables.target import Target
from loadstone.tables.unit_of_work import UnitOfWork
from loadstone.transformation.output_tables import OutputTables


@frozen
class InsertedTable:
    """A table into which a step inserts the rows of a file input."""

    step: str
    destination: Destination
    target: Target


@dataclass
class TrackedInput:
    """A file input whose rows are inserted into tables."""

    tables: list[InsertedTable]
    # False if a query combines its rows with another input's, so that leaving a file out would change the others' rows.
    can_skip: bool
    # The settings, with their variables filled, of the steps that its rows pass through.
    settings: list[object]
    selections: list[FileSelection] = field(default_factory=list)
    decisions: list[Decision] | None = None
    reads: list[FileRead] = field(default_factory=list)

    @property
    def recipe(self) -> str:
        return hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode()).hexdigest()[:16]


class FileReceipts:
    """Decides which files each tracked input reads, as a load would, and gives the tables' sinks their receipts.

    Unlike a load, it asks before it skips a file, since a step may add up or compare the rows of several.
    """

    def __init__(self, unit: UnitOfWork, reload: Reload, same_content: SameContent, tables: OutputTables) -> None:
        self._tables = tables
        self._unit, self._reload, self._same_content = unit, reload, same_content
        # By step.
        self.inputs: dict[str, TrackedInput] = {}
        # Of every file that any input has read.
        self.read: list[FileReport] = []

    def decide(
        self, step: str, contents: list[Content], options: ReadOptions, hints: Hints, stores_file_name: bool
    ) -> list[Decision]:
        if not (tracked := self.inputs.get(step)):
            return [Decision(content) for content in contents]
        policy = ReloadPolicy(
            self._reload,
            self._same_content,
            True,
            Part.of(options),
            lambda content: open_reader(content, options, hints),
            stores_file_name,
            lambda receipt: receipt.details.get("recipe", tracked.recipe) == tracked.recipe,
            self._unit.context.due_at is not None,
        )
        tracked.selections = [FileSelection(each.destination, each.target, policy) for each in tracked.tables]
        by_table = [each.decide(contents, self._unit.context.raise_if_stopped) for each in tracked.selections]
        tracked.decisions = [self._agreed(tracked, list(decisions)) for decisions in zip(*by_table, strict=True)]
        for table, decisions in zip(tracked.tables, by_table, strict=True):
            if receipts := replaced_receipts(table.destination, decisions):
                require_untouched(table.destination, receipts)
                self._tables.replaced.setdefault(table.destination, []).extend(receipts)
        return tracked.decisions

    @property
    def skipped(self) -> list[FileReport]:
        decisions = [each for tracked in self.inputs.values() for each in tracked.decisions or () if each.is_skipped]
        return [FileReport(each.content.path, FileStatus.SKIPPED, each.reason) for each in decisions]

    @property
    def has_nothing_new(self) -> bool:
        """Whether every file of every tracked input is skipped."""
        decided = [tracked.decisions for tracked in self.inputs.values()]
        return any(decided) and all(each is not None and all(file.is_skipped for file in each) for each in decided)

    def stored_currencies(self, step: str) -> Currencies:
        """Of the files that earlier runs have inserted into the tables of this input."""
        found: Currencies = {}
        if tracked := self.inputs.get(step):
            for selection in tracked.selections:
                found |= selection.stored_currencies(tracked.decisions or [])
        return found

    def add_reads(self, step: str, reads: list[FileRead]) -> None:
        if tracked := self.inputs.get(step):
            tracked.reads = reads
            for selection in tracked.selections:
                selection.check_copies([read.content for read in reads if read.last_line])
                selection.check_overlaps([read for read in reads if read.is_finished])

    def record(self, sink_for: Callable[[InsertedTable], TableSink]) -> None:
        run = self._unit.run
        for tracked in self.inputs.values():
            for table, selection in zip(tracked.tables, tracked.selections, strict=False):
                job = {"source": {}, "target": table.target.as_data(), "time_zone": None}
                receipts = [read.receipt(run, "insert", job) for read in tracked.reads]
                for receipt in receipts:
                    receipt.details["recipe"] = tracked.recipe
                sink_for(table).record(receipts + copy_receipts(tracked.decisions or [], receipts, run))
                if selection.voids_earlier:
                    self._unit.void_earlier_receipts(table.destination)

    def _agreed(self, tracked: TrackedInput, decisions: list[Decision]) -> Decision:
        """The one decision for a file, given that of each table."""
        first = decisions[0]
        for table, decision in zip(tracked.tables, decisions, strict=True):
            if not (decision.is_skipped or decision.after_line):
                continue
            path, earlier = decision.content.path, decision.earlier
            situation = (
                f"{path} was inserted into {table.destination} {when_loaded(earlier) if earlier else 'as a copy'}"
            )
            if not tracked.can_skip or len({(each.is_skipped, each.after_line) for each in decisions}) > 1:
                raise LoadstoneError(
                    f"{situation}, and leaving it out would change the transformation's other rows.",
                    Fix("reload", "insert its rows again", "always"),
                )
            if earlier and self._reload == "ask":
                raise ReloadChoiceError(
                    f"{situation}, so its rows would be there twice.",
                    "insert its rows again",
                    "read only new files, changed files, and lines that were added",
                )
        return next((each for each in decisions if each.must_be_new), first)
