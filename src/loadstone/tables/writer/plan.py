"""A target's settings, checked against its table and its source, before any row is sent."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from psycopg.sql import SQL, Composable

from loadstone.database import faults
from loadstone.database.catalog import Column, Table
from loadstone.database.compose import equal, expression, q
from loadstone.database.constraints import Constraints, UniqueKey
from loadstone.database.rounding import computed_rounding_of
from loadstone.database.session import Session
from loadstone.formats.batch import Reject
from loadstone.runtime import sqltext
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.wording import listed
from loadstone.tables.lineage import LINEAGE_SOURCES
from loadstone.tables.target import Target
from loadstone.tables.writer.before_images import BeforeImages
from loadstone.tables.writer.copy_writer import Input
from loadstone.tables.writer.mapped_times import mapped_time
from loadstone.tables.writer.pairing import Pairing, pair
from loadstone.tables.writer.rounded_mappings import RoundedMapping, may_round
from loadstone.tables.writer.row_checks import Exclusion, row_checks
from loadstone.tables.writer.segment_writer import SegmentWriter
from loadstone.tables.writer.source_types import ExpressionUse, SourceColumns, SourceTypes

if TYPE_CHECKING:
    from loadstone.tables.writer.history import History

_MOVES_A_SEQUENCE = re.compile(r"\b(nextval|setval)\s*\(", re.IGNORECASE)


class WritePlan:
    """How one set of source columns fills the table: the pairing, expressions, keys and conditions.

    Making one has the server check every expression, and writes nothing. It raises if the settings cannot work.
    """

    def __init__(
        self,
        session: Session,
        table: Table,
        constraints: Constraints,
        target: Target,
        source: SourceColumns,
        dry_run: bool,
        history: "History | None" = None,
        before_images: BeforeImages | None = None,
        exclusions: Sequence[Exclusion] = (),
    ) -> None:
        self.table, self.constraints, self.target, self.dry_run = table, constraints, target, dry_run
        self.history, self.before_images, self._origin = history, before_images, source.origin
        self._source_place, self.has_lost_repeated_times = source.place, source.has_lost_repeated_times
        # The writer sets these: whether the input is several files, and where the numbers of its rows start.
        self.has_several_files, self.first_number = False, 0
        # Of the stored rows, those that the real run will not have removed. The writer narrows it in a dry run.
        self.remaining: Composable = SQL("true")
        # The writer sets this, for the rows to go to Greenplum's segments where the job asks for that.
        self.segments: SegmentWriter | None = None
        pairing = pair(table, target, source.names, source.origin, source.optional)
        self.unpaired = pairing.unpaired
        types = SourceTypes(session, table, source, pairing.sources)
        self._plan_columns(session, pairing, types)
        self.where = _condition("the filter", target.where)
        self.filter_inputs = types.inputs([self.where]) if self.where else []
        self._plan_matching(types)
        self._plan_checks(session, types, exclusions)
        self.tracked = self._tracked_columns()

        read = {each.source for each in self.direct + self.expression_inputs + self.carried}
        # A declared type is checked even if nothing reads its column.
        self.expression_inputs += [
            Input(name, Column(f"_loadstone_checked_{number}", type), name)
            for number, (name, type) in enumerate(types.declared.items())
            if name not in read and name not in source.optional and type.declared != "text"
        ]
        self._require_not_null_columns()
        # Last, since they are written with each new or changed row but have no part in any decision.
        self.direct += [Input(name, column) for name, column in zip(LINEAGE_SOURCES, table.lineage, strict=False)]
        self.loaded += table.lineage
        self.assigned = self.updates + [column.name for column in table.lineage]

    def _plan_columns(self, session: Session, pairing: Pairing, types: SourceTypes) -> None:
        """What fills each column: a source column as it is, or an expression."""
        table, dry_run = self.table, self.dry_run
        # Source columns that go into the table as they are.
        self.direct: list[Input] = []
        self.expression_texts = texts = pairing.expressions | self._version_values(pairing)
        for name, from_source in pairing.sources.items():
            column, declared = table.by_name[name], types.declared.get(from_source)
            if declared is None or declared.declared in ("text", column.type.declared):
                self.direct.append(Input(from_source, column))
            else:
                texts[name] = sqltext.quoted(from_source)
        self.loaded = [column for column in table.columns if column.name in texts or column.name in pairing.sources]
        # The columns that the input leaves to their default, or to NULL.
        self.unfilled = [column for column in table.columns if column not in self.loaded and not column.generated]
        # Columns whose value a dry run cannot know without moving a sequence.
        self.unknown = {name for name, text in texts.items() if dry_run and _MOVES_A_SEQUENCE.search(text)}
        mappings = {name: self._mapping(name, "NULL" if name in self.unknown else text) for name, text in texts.items()}
        self.expressions = {name: use.value for name, use in mappings.items()}
        self.expression_inputs = types.inputs(list(mappings.values()))
        inputs = [each.column for each in self.expression_inputs]
        # The mappings whose value their column's type may change.
        self.rounded_mappings: dict[str, RoundedMapping] = {}
        for name, text in texts.items():
            type = table.by_name[name].type
            if name in self.unknown or not (rounding := computed_rounding_of(session, type)):
                continue
            own = types.type_of(text, self.expression_inputs)
            if type.builtin in ("time", "timestamp", "timestamptz"):
                self.expressions[name] = type.cast(mapped_time(session, name, text, inputs, own, type))
            reads_source = any(each.name in sqltext.names_in(text) for each in inputs)
            if may_round(own, type, reads_source):
                self.rounded_mappings[name] = RoundedMapping(expression(text), own, type, rounding)

    def _plan_matching(self, types: SourceTypes) -> None:
        """How an input row finds its stored row, and whether it changes that row."""
        target = self.target
        self.match = self._match_columns() if target.is_keyed else []
        self.order = [self._order_column(name, types) for name in target.order_by]
        self.updates = self._update_columns() if target.is_keyed else []
        self.update_when = _condition("the update condition", self._qualified(target.update_when))
        self.delete_when = _condition("the delete condition", self._qualified(target.delete_when))
        orders = [
            ExpressionUse("the order", text := f"ext.{sqltext.quoted(name)}", expression(text), orders=True)
            for name in self.order
        ]
        # Source columns that only the conditions, the order and the checks read.
        self.carried = types.inputs(
            [*filter(None, [self.update_when, self.delete_when]), *orders], self.loaded, sees_stored=True
        )

    def _plan_checks(self, session: Session, types: SourceTypes, exclusions: Sequence[Exclusion]) -> None:
        target = self.target
        self.replace_by = list(
            dict.fromkeys(self._loaded_column(each, "the replace columns") for each in target.replace_by)
        )
        self._check_replace_condition(session)
        self.checks = row_checks(target, self.replace_by, [column.name for column in self.loaded])
        self.checks += [each.as_check() for each in exclusions if all(map(self.is_loaded, each.columns))]
        beside = self.loaded + [each.column for each in self.carried]
        self.carried += types.inputs([check.use for check in self.checks], beside)

    @property
    def inputs(self) -> list[Input]:
        return self.direct + self.expression_inputs + self.filter_inputs + self.carried

    @property
    def needs_all_rows(self) -> bool:
        """Whether what becomes of a row can depend on one that is read later."""
        return bool(
            self.dry_run or self.match or self.replace_by or self.constraints.to_itself or self.unshared_columns
        )

    @property
    def unshared_columns(self) -> list[str]:
        """The columns in whose values two files of the input may not agree, if there are such."""
        if not (self.has_several_files and self.target.refuses_shared_keys):
            return []
        read = dict.fromkeys(sqltext.names_in(self.target.replace_where or ""))
        return self.removal_key or [name for name in read if name in self.table.by_name]

    @property
    def zoned_keys(self) -> list[str]:
        """The match columns in which the hour that the clocks repeat must not make two keys one."""
        is_checked = self.target.repeated_hour != "later"
        times = ("timestamp", "timestamptz") if is_checked else ()
        return [name for name in self.match if self.table.by_name[name].type.builtin in times]

    def keys_made_from(self, input: Input) -> list[str]:
        """The match columns that the input fills, as it is or through a mapping."""
        filled = {each.column.name for each in self.direct if each.source == input.source}
        read = {each.column.name for each in self.expression_inputs if each.source == input.source}
        return [
            name
            for name in self.match
            if name in filled or read.intersection(sqltext.names_in(self.expression_texts.get(name, "")))
        ]

    @property
    def removal_key(self) -> list[str]:
        """The columns whose values in the input decide which stored rows are removed."""
        return self.match if self.target.delete_missing else self.replace_by

    @property
    def matches_stored(self) -> Composable:
        """Whether `into_table` is the stored row for the input row `ext`."""
        same_key = equal("ext", "into_table", self.match)
        return q("{} AND {}", same_key, self.history.is_current) if self.history else same_key

    @property
    def match_is_unique(self) -> bool:
        match = {sqltext.quoted(name) for name in self.match}
        return any(not key.predicate and set(key.parts) <= match for key in self.constraints.unique)

    @property
    def compares_order_with_stored(self) -> bool:
        return bool(self.order) and self.target.compare_with_stored and all(map(self.is_loaded, self.order))

    @property
    def updated_unique_keys(self) -> list[UniqueKey]:
        """With these, whether a row's update is allowed can depend on which rows were updated before it."""
        return [key for key in self.constraints.unique if self.is_updated(*key.parts)]

    def place(self, row: Reject) -> tuple[str, int]:
        """The file and the line that a note names for a row."""
        return self._source_place(row.line) if self._source_place else (row.file, row.line)

    def is_updated(self, *expressions: str) -> bool:
        return any(name in self.updates for text in expressions for name in sqltext.names_in(text))

    def is_loaded(self, name: str) -> bool:
        return any(column.name == name for column in self.loaded)

    def _mapping(self, name: str, text: str) -> ExpressionUse:
        type = self.table.by_name[name].type
        return ExpressionUse(f"the mapping for {name}", text, type.cast(expression(text)), type.is_text, name)

    def _loaded_column(self, stated: str, role: str) -> str:
        name = self.table.column(stated, role).name
        if not self.is_loaded(name):
            raise LoadstoneError(f"{name} is one of {role}, but {self._origin} does not fill it.", _mapping_fix(name))
        return name

    def _match_columns(self) -> list[str]:
        primary = [part for key in self.constraints.unique if key.is_primary for part in key.parts]
        lack = "no primary key"
        if self.history and primary:
            # Any other primary key identifies a version, and not what it is a version of.
            start = sqltext.quoted(self.history.valid_from)
            primary = [part for part in primary if part != start and start in primary]
            lack = f"no primary key made of {start} and the columns that its versions share"
        if not (stated := self.target.match or primary):
            raise LoadstoneError(
                f"{self.table} has {lack}.",
                Fix("match", "name the columns that identify a row", None, "COLUMN"),
            )
        return list(dict.fromkeys(self._loaded_column(name, "the match columns") for name in stated))

    def _order_column(self, stated: str, types: SourceTypes) -> str:
        name = self.table.index.find(stated)
        if not (name and self.is_loaded(name)) and (source := types.index.find(stated)):
            return source
        return self._loaded_column(stated, "the order columns")

    def _update_columns(self) -> list[str]:
        names = [self._loaded_column(name, "the update columns") for name in self.target.update_columns]
        names = names or [column.name for column in self.loaded if column.identity != "a"]
        fixed = [*self.match, *(self.history.values if self.history else ())]
        updates = [name for name in dict.fromkeys(names) if name not in fixed]
        if not updates and self.target.mode == "update":
            raise LoadstoneError(f"There is nothing to update: {self._origin} fills only the match columns.")
        return updates

    def _version_values(self, pairing: Pairing) -> dict[str, str]:
        if not self.history:
            return {}
        # A mapping such as `is_current=true` says only how a version begins.
        constants = {name for name, text in pairing.expressions.items() if not sqltext.names_in(text)}
        named = {
            self.table.column(name, "the mapping").name for name in self.target.mapping if self.table.index.find(name)
        }
        filled = (named | {*pairing.sources, *pairing.expressions}) - constants
        self.history.find_marks([each for each in self.table.columns if each.name not in filled and not each.generated])
        values, times = self.history.values, (self.history.valid_from, self.history.valid_to)
        for name in values:
            if name in pairing.sources or (name in pairing.expressions and (name in times or name not in constants)):
                source = pairing.sources.get(name)
                raise LoadstoneError(
                    f"History mode fills {name} itself, so {self._origin} and the mapping may not.",
                    *([Fix("ignore", "leave out the input's column", source)] if source else []),
                    Fix("as_of", "say which time the input is for", None, "TIME"),
                )
        return values

    def _tracked_columns(self) -> list[str]:
        if not self.history:
            return []
        if self.match_is_unique:
            raise LoadstoneError(
                f"{self.table} cannot hold two versions of a key, because a unique key is within {listed(self.match)}. "
                f"Add {self.history.valid_from} to that key."
            )
        tracked = [self._loaded_column(name, "the tracked columns") for name in self.target.track_columns]
        if others := [name for name in tracked if name not in self.updates]:
            raise LoadstoneError(f"{listed(others)} cannot make a new version, as it is not among the update columns.")
        return tracked or self.updates

    def _check_replace_condition(self, session: Session) -> None:
        """It must mean the same for a stored row as for an input row."""
        if not (text := self.target.replace_where):
            return
        if error := session.planning_error(q("SELECT 1 FROM {} stored WHERE {}", self.table.content, expression(text))):
            raise LoadstoneError(
                f"The database refuses the replace condition ({text}): {faults.reason_of(error)}. "
                f"Write it with the bare names of the table's columns: {listed(self.table.by_name, 30)}."
            )
        for name in sqltext.names_in(text):
            if name in self.table.by_name:
                self._loaded_column(sqltext.quoted(name), "the columns of the replace condition")

    def _qualified(self, text: str | None) -> str | None:
        if not text or self.target.bare_names != "stored":
            return text
        bare = [
            token for alias, token in sqltext.column_references(text) if not alias and token.name in self.table.by_name
        ]
        return sqltext.replace_tokens(text, [(token, f"into_table.{token.text}") for token in bare])

    def _require_not_null_columns(self) -> None:
        if self.target.is_keyed or not self.table.stores_rows_as_sent:
            return
        loaded = {column.name for column in self.loaded}
        unfilled = [
            each.name
            for each in self.table.columns
            if each.not_null and not each.has_default and each.name not in loaded
        ]
        if unfilled:
            raise LoadstoneError(
                f"{self._origin} lacks {listed(unfilled)}, which {self.table} requires. Add it to the input.",
                _mapping_fix(unfilled[0]),
            )


def _mapping_fix(column: str) -> Fix:
    return Fix("mapping", "give the column a value", None, f"{column}=EXPRESSION")


def _condition(label: str, text: str | None) -> ExpressionUse | None:
    if not text or not text.strip():
        return None
    value: Composable = q("({} IS TRUE)", expression(text))
    return ExpressionUse(label, text, value)
