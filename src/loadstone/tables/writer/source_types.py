"""The SQL type that a source column has inside an expression.

A declared type is obeyed. Otherwise the likeliest types are offered to the server, and the first that it takes is used.
"""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import field
from typing import TYPE_CHECKING

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from loadstone.database import faults
from loadstone.database.catalog import Column, Table
from loadstone.database.compose import expression, joined, q
from loadstone.database.session import Session
from loadstone.database.types import TEXT, SqlType, Types
from loadstone.runtime import sqltext
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.frozen import frozen
from loadstone.runtime.names import NameIndex
from loadstone.runtime.wording import listed
from loadstone.tables.writer.copy_writer import Input

if TYPE_CHECKING:
    from loadstone.formats.infer import UsualType

_FALLBACK_TYPES = ("text", "numeric", "integer", "timestamp", "jsonb")
_OPERAND = re.compile(r"\x00 ([-+*/<>]|::|as |(not )?between )|([-+*/<>]|[<>] =|between|(greatest|least) \(.*) \x00")
_MAX_ATTEMPTS = 150
# By the server's routine that raises the error, which is more exact than its SQLSTATE.
_MULTI_ROW_ROUTINES = {
    "transformWindowFuncCall": "a window function",
    "transformAggregateCall": "an aggregate function",
    "check_agglevels_and_constraints": "an aggregate function",
    "check_srf_call_placement": "a function that returns a set",
}
_NO_SUCH_COLUMN, _AMBIGUOUS_COLUMN = "42703", "42702"


@frozen
class SourceColumns:
    """What the batches for a writer will hold."""

    names: list[str]
    # What to call their source in a message.
    origin: str
    # From the first rows. Called only if an expression reads a column whose type is not declared.
    usual: "Callable[[str], UsualType]"
    declared: dict[str, str] = field(default_factory=dict)
    # Columns that are offered to expressions, and need no column in the table.
    optional: list[str] = field(default_factory=list)
    # The true file and line of a row, if its batch's origin gives a number in place of its line.
    place: Callable[[int], tuple[str, int]] | None = None
    # Whether times in a repeated hour have been given the later offset, so that they no longer show the doubt.
    has_lost_repeated_times: bool = False


@frozen
class ExpressionUse:
    """One expression that reads source columns."""

    label: str
    text: str
    # The whole SQL of its value, casts included.
    value: Composable
    yields_text: bool = False
    # The table's column that it fills, if it does.
    column: str | None = None
    # Whether rows are ranked by it.
    orders: bool = False


class ExpressionError(LoadstoneError):
    def __init__(self, use: ExpressionUse, reason: str, hint: str, *fixes: Fix) -> None:
        super().__init__(f"The database refuses {use.label} ({use.text}): {reason}. {hint}", *fixes)
        self.column, self.reason = use.column, reason


class SourceTypes:
    def __init__(self, session: Session, table: Table, columns: SourceColumns, paired: dict[str, str]) -> None:
        self._session, self._table, self._columns, self._paired = session, table, columns, paired
        self._types = Types(session)
        self.index = NameIndex(columns.names)
        self.declared = {name: self._types.named(type) for name, type in columns.declared.items()}

    def inputs(
        self, uses: list[ExpressionUse], beside: list[Column] | None = None, sees_stored: bool = False
    ) -> list[Input]:
        """The columns that the expressions read. A condition has the mapped columns `beside` them."""
        chosen: dict[str, SqlType] = {}
        for count, use in enumerate(uses, 1):
            names = self._names_read(use, beside)
            options = [list(dict.fromkeys(self._likely(name, use, chosen.get(name)))) for name in names]
            first: psycopg.Error | None = None
            for types in itertools.islice(_likeliest_first(options), _MAX_ATTEMPTS):
                trial = chosen | dict(zip(names, types, strict=True))
                earlier = 0 if any(trial[name] != type for name, type in chosen.items()) else count - 1
                query = self._query(uses[earlier:count], trial, beside, sees_stored)
                if not (error := self._session.planning_error(query)):
                    chosen, first = trial, None
                    break
                if error.diag.source_function in _MULTI_ROW_ROUTINES:
                    raise self._refusal(use, error)
                first = first or error
                if error.sqlstate in (_NO_SUCH_COLUMN, _AMBIGUOUS_COLUMN, "42601"):
                    break
            if first:
                raise self._refusal(use, first)
        return [Input(self._source(name), Column(name, type)) for name, type in chosen.items()]

    def type_of(self, text: str, inputs: list[Input]) -> SqlType:
        """The expression's own type."""
        nulls = [q("{} AS {}", each.column.type.cast(SQL("NULL")), Identifier(each.column.name)) for each in inputs]
        query = q("SELECT {} FROM (SELECT {} OFFSET 0) ext LIMIT 0", expression(text), joined(nulls or [SQL("1")]))
        result = self._session.run(query).pgresult
        assert result
        return self._types.of(result.ftype(0), result.fmod(0))

    def _names_read(self, use: ExpressionUse, beside: list[Column] | None) -> list[str]:
        names = []
        for alias, token in sqltext.column_references(use.text):
            if beside is None:
                is_source = alias in (None, "ext")
            else:
                is_mapped = any(column.name == token.name for column in beside)
                is_source = not is_mapped and (alias == "ext" or not (alias or token.name in self._table.by_name))
            if is_source and self.index.find(token.name):
                names.append(token.name)
        return list(dict.fromkeys(names))

    def _source(self, name: str) -> str:
        return self.index.find(name) or name

    def _likely(self, name: str, use: ExpressionUse, so_far: SqlType | None) -> list[SqlType]:
        source = self._source(name)
        if source in self.declared:
            return [self.declared[source]]
        usual = self._columns.usual(source)
        # Whether 7 / 2 is 3 must not depend on what the first rows happen to hold.
        likely = [self._types.named("numeric" if usual.type == "bigint" else usual.type)]
        if namesake := self._table.index.find(source):
            stored_type = self._table.by_name[namesake].type.unlimited
            # An expression is often there because the values do not fit the column that has their name.
            is_mismatch = usual.type == "text" or (stored_type.kind == "whole" and usual.type == "numeric")
            is_mismatch = is_mismatch or (stored_type.is_text and likely[0].kind == "date")
            likely.insert(is_mismatch and self._paired.get(namesake) != source, stored_type)
        if (use.yields_text or usual.are_codes) and not use.orders and not _is_operand(name, use.text):
            likely.insert(0, TEXT)
        return [*filter(None, [so_far]), *likely, *map(self._types.named, _FALLBACK_TYPES)]

    def _query(
        self, uses: list[ExpressionUse], types: dict[str, SqlType], beside: list[Column] | None, sees_stored: bool
    ) -> Composable:
        columns = {column.name: column.type for column in beside or ()} | types
        nulls = [q("{} AS {}", type.cast(SQL("NULL")), Identifier(name)) for name, type in columns.items()]
        stored = q(", {} into_table", self._table.content) if sees_stored else SQL("")
        # OFFSET keeps the planner from computing with the NULLs; WHERE makes it refuse aggregates and sets.
        tests = joined((q("({}) IS NULL", use.value) for use in uses), " AND ")
        return q("SELECT 1 FROM (SELECT {} OFFSET 0) ext{} WHERE {}", joined(nulls or [SQL("1")]), stored, tests)

    def _refusal(self, use: ExpressionUse, error: psycopg.Error) -> LoadstoneError:
        hints = {
            _NO_SUCH_COLUMN: f"The source's columns are: {listed(self._columns.names, 30)}.",
            _AMBIGUOUS_COLUMN: "Write ext.COLUMN for the input row, or into_table.COLUMN for the stored one.",
        }
        if kind := _MULTI_ROW_ROUTINES.get(error.diag.source_function or ""):
            # The server's own message blames the WHERE clause in which the expression is tested.
            reason = f"it is computed for one row at a time, so it cannot use {kind}"
            return ExpressionError(use, reason, "Compute that in a transformation, or in SQL after the load.")
        if hint := hints.get(error.sqlstate or ""):
            return ExpressionError(use, faults.reason_of(error), hint)
        fix = Fix("columns", "give the source's columns their types", None, "'COLUMN TYPE,...'")
        return ExpressionError(use, faults.reason_of(error), "Correct the expression.", fix)


def _is_operand(name: str, text: str) -> bool:
    """Whether the column is anywhere compared by size, computed with or cast, and not just passed along."""
    marked = " ".join(
        "\0"
        if token.name == name and token.kind != "string"
        else "_"
        if token.kind in ("string", "quoted")
        else token.name
        for token in sqltext.tokens(text)
    )
    return _OPERAND.search(marked.replace("ext . \0", "\0").replace("< >", "=")) is not None


def _likeliest_first(options: list[list[SqlType]]) -> Iterator[tuple[SqlType, ...]]:
    """The first choices; then one type for all; then each mix, of ever less likely types."""
    shared = dict.fromkeys(type for types in options for type in types)
    alike = (tuple(type if type in types else types[0] for types in options) for type in shared)
    mixes = (itertools.product(*(types[:depth] for types in options)) for depth in (2, 3, 7))
    return itertools.chain([tuple(types[0] for types in options)], alike, *mixes)
