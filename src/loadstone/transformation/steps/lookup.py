"""The step that adds to each row some columns of the row that matches it."""

from typing import Any, Literal, Self

from pydantic import model_validator

from loadstone.runtime.documents import Model, Several, setting
from loadstone.runtime.errors import LoadstoneError
from loadstone.transformation import decimals, rounded_values, sql_types, zoned_values
from loadstone.transformation.collating_step import CollatingStep
from loadstone.transformation.context import StepContext
from loadstone.transformation.rows import ROW, Rows, all_quoted, quoted, unique_names
from loadstone.transformation.sql_types import TypeName
from loadstone.transformation.steps.join_keys import NULLS_MATCH, Key
from loadstone.transformation.steps.ordering import SortKey
from loadstone.transformation.steps.table_input import FromDatabase
from loadstone.transformation.workspace import Workspace


class LookupColumn(Model):
    short_key = "column"

    column: str = setting("A column of the other side.", pick="side column")
    name: str | None = setting("Its name in the result.", None)
    default: str | None = setting("For a row with no match. Default: NULL.", None)
    type: TypeName | None = setting("A type to convert it to.", None, "type", rare=True)

    def _converted(self, workspace: Workspace, side: Rows) -> tuple[str, str]:
        """SQL for the value of the row b, and its type."""
        own = side.name(self.column)
        value, source, target = f"b.{quoted(own)}", side.columns[own], self.type and sql_types.in_duckdb(self.type)
        if target and target != sql_types.EXACT:
            return sql_types.converted(value, source, target), target
        if not target or sql_types.size_of(source)[0]:
            return value, source
        text, unqualified = (decimals.number_text(each, source) for each in (value, quoted(own)))
        value = decimals.as_numeric(workspace, side, text, unqualified)
        return value, workspace.columns_of(f"SELECT {value} FROM {side.view} b")[0][1]

    def sql(self, workspace: Workspace, side: Rows) -> str:
        value, type = self._converted(workspace, side)
        if self.default is None:
            return value
        default = sql_types.constant(self.default, sql_types.of_values(type))
        if type == "VARCHAR":
            default = f"CAST({default} AS VARCHAR)"
        elif sql_types.is_exact(type) and (sql_types.size_of(type)[0] or "." in self.default):
            default, value = (sql_types.with_own_scales(each) for each in (default, sql_types.as_text(value, type)))
        return f"CASE WHEN b.{ROW} IS NULL THEN {default} ELSE {value} END"

    def check_default(self, ctx: StepContext, side: Rows, unmatched: str, name: str) -> None:
        """`unmatched` is a FROM clause for the rows that get the default. There is at least one."""
        if self.default is None:
            return
        type = sql_types.of_values(self._converted(ctx.workspace, side)[1])
        if ctx.workspace.value(f"SELECT {_fails(sql_types.constant(self.default, type))}"):
            raise LoadstoneError(
                f'{_place(ctx, ctx.rows, unmatched)}, column {name}: the default "{self.default}" cannot become '
                f"{self.type or sql_types.in_postgres(type)}. Change the default, or give the column the type text."
            )

    def _check_values(self, workspace: Workspace, taken: Rows, name: str, converted: str) -> None:
        shown = f"left({taken.text(self.column)}, 60)"
        query = f"SELECT {ROW}, {shown} FROM {taken.view} WHERE {_fails(converted)} ORDER BY 1 LIMIT 1"
        for number, value in workspace.run(query):
            file, line = taken.place(number)
            raise LoadstoneError(
                f'{file}, line {line}, column {name}: "{value}" cannot become {self.type}. '
                "Fix that value, or leave out the type."
            )

    def inspect(self, ctx: StepContext, side: Rows, joins: str, name: str) -> None:
        """Look over the values that `type` converts, as for any other step. `joins` pairs the rows a and b."""
        own = side.name(self.column)
        source, target = side.columns[own], self.type and sql_types.in_duckdb(self.type)
        if not self.type or source == target:
            return
        value = quoted(own)
        taken = ctx.workspace.view(f"SELECT b.{value}, a.{ROW} FROM {joins}", ctx.rows, is_in_order=False)
        if target and target not in (sql_types.EXACT, "VARCHAR"):
            self._check_values(ctx.workspace, taken, name, sql_types.converted(value, source, target))
        elif target == sql_types.EXACT and not sql_types.is_exact(source):
            self._check_values(ctx.workspace, taken, name, f"__numeric({decimals.number_text(value, source)})")
        if (source, target) == (sql_types.ZONED, "TIMESTAMP"):
            zoned_values.require_zone(ctx.workspace, taken, name, value)
        if target == sql_types.ZONED and source in ("VARCHAR", "TIMESTAMP"):
            zoned_values.inspect(ctx, taken, name, value, source)
        rounded_values.report(ctx, taken, name, value, source, self.type)


class Lookup(FromDatabase, CollatingStep):
    """Adds to each row the values of the row that matches it in another step, a table or a query. One row goes out
    for each that comes in. With a `dialect`, it compares text as that database does."""

    type, title, folder, icon = "lookup", "Lookup", "Rows", "search"
    side_key = "step"

    step: str | None = setting("In place of a table, the step to look in. Draw a hop from it.", None, "step")
    database: str | None = setting(
        "For a table or a query. Default: the transformation's.", None, "database", rare=True
    )
    table: str | None = setting("The table to look in. The columns that are named here are read whole.", None, "table")
    query: str | None = setting("In place of a table, the query to look in.", None, "code", rare=True)
    keys: Several[Key] = setting("The columns that must agree.", [])
    take: Several[LookupColumn] = setting("The columns to add.", [])
    if_several: Literal["fail", "first", "last"] = setting("Which of several matches to take, if they differ.", "fail")
    if_none: Literal["keep", "drop", "fail"] = setting("What to do with a row that has no match.", "keep")
    order_by: Several[SortKey] = setting(
        "The order in which matches are first and last. Default: as they come.", [], rare=True
    )
    nulls_match: bool = setting(NULLS_MATCH, False, rare=True)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.step, self.table, self.query))) != 1:
            raise ValueError("give one of a step, a table and a query to look in")
        return self

    @classmethod
    def uses_database(cls, settings: dict[str, Any]) -> bool:
        return bool(settings.get("table") or settings.get("query"))

    @classmethod
    def outlets(cls, settings: dict[str, Any]) -> list[str]:
        return ["unmatched"]

    def prepare(self, ctx: StepContext) -> None:
        if not self.step:
            wanted = [key.other or key.column for key in self.keys] + [
                *(each.column for each in self.take),
                *(each.column for each in self.order_by),
            ]
            ctx.fetched = self.fetch_side(ctx, None if ctx.mode == "plan" else wanted)

    def run(self, ctx: StepContext) -> Rows:
        rows, side, workspace = ctx.rows, ctx.side or ctx.fetched, ctx.workspace
        assert side
        side = decimals.narrowed(workspace, side)
        keys = [key.settled(workspace, rows, side) for key in self.keys]
        for key in keys:
            key.check(workspace, rows, side)
            key.report_fractions(ctx, rows, side)
        names = unique_names([each.name or side.name(each.column) for each in self.take], rows.columns)
        added = [f"{each.sql(workspace, side)} AS {quoted(name)}" for each, name in zip(self.take, names, strict=True)]
        found = workspace.new_name()
        count = workspace.value(f"CREATE TABLE {found} AS {self._matches(ctx, rows, side, keys)}")
        unmatched = f"FROM {rows.view} ANTI JOIN {found} USING ({ROW})"
        if self.if_none == "fail" and count < rows.count:
            raise LoadstoneError(
                f"The row from {_place(ctx, rows, unmatched)} has no match. Add one, or let such rows pass."
            )
        if self.if_several == "fail" and workspace.value(f"SELECT count(*) FROM {found} WHERE differs"):
            place = _place(ctx, rows, f"FROM {found} WHERE differs")
            raise LoadstoneError(
                f"The row from {place} has several matches that differ. Say whether the first or the last counts."
            )
        ctx.outlets["unmatched"] = workspace.view(unmatched, rows, count=rows.count - count, is_in_order=False)
        kind = "LEFT" if self.if_none == "keep" else "INNER"
        joins = f"{rows.view} a {kind} JOIN {found} m USING ({ROW}) LEFT JOIN {side.view} b ON b.{ROW} = m.chosen"
        for each, name in zip(self.take, names, strict=True):
            each.inspect(ctx, side, joins, name)
            if self.if_none == "keep" and count < rows.count:
                each.check_default(ctx, side, unmatched, name)
        query = f"SELECT {', '.join([*all_quoted(rows.columns, 'a'), *added, f'a.{ROW}'])} FROM {joins}"
        result = workspace.view(
            query,
            rows,
            count=rows.count if self.if_none == "keep" else count,
            is_in_order=False,
            depth=rows.depth + side.depth + 1,
        )
        return workspace.materialized(result, ctx.name, always=any(each.type or each.default for each in self.take))

    def _sort_key(self, ctx: StepContext, side: Rows, key: SortKey) -> str:
        value = side.sql(key.column)
        if collated := self.collated(ctx, side, key.column):
            value = collated.sort_key(value, side.view)
        # NULL is the greatest value in Oracle, and the least in the others.
        nulls_first = self.dialect and key.descending == (self.dialect == "oracle")
        return value + " DESC" * key.descending + " NULLS FIRST" * bool(nulls_first)

    def _matches(self, ctx: StepContext, rows: Rows, side: Rows, keys: list[Key]) -> str:
        """For each row that has one, its number, its match's, and whether its matches differ."""
        order = ", ".join([*(self._sort_key(ctx, side, each) for each in self.order_by), ROW])
        rank = f"row_number() OVER (ORDER BY {order})" if self.order_by else ROW
        taken = ", ".join([side.sql(each.column) for each in self.take] or ["0"])
        others = ", ".join(dict.fromkeys(quoted(side.name(key.other or key.column)) for key in keys))
        pick = "max" if self.if_several == "last" else "min"
        # Rows with the same keys become one first, or the join would grow with the product of the repeats.
        distinct = f"""SELECT {others and others + ","} arg_{pick}({ROW}, __rank) AS __chosen, {pick}(__rank) AS __best,
            min(__hash) AS __least, max(__hash) AS __most
            FROM (SELECT *, {rank} AS __rank, hash({taken}) AS __hash FROM {side.view})
            GROUP BY {others or "()"} HAVING count(*) > 0"""
        collated = [self.collated(ctx, side, key.other or key.column) for key in keys]
        each_test = [key.sql(rows, side, self.nulls_match, how) for key, how in zip(keys, collated, strict=True)]
        tests = " AND ".join(each_test or ["true"])
        return f"""SELECT a.{ROW}, arg_{pick}(__chosen, __best) AS chosen, min(__least) <> max(__most) AS differs
            FROM {rows.view} a JOIN ({distinct}) b ON {tests} GROUP BY 1"""


def _fails(value: str) -> str:
    return f"TRY(({value}) IS NULL) IS NULL"


def _place(ctx: StepContext, rows: Rows, source: str) -> str:
    return "{}, line {}".format(*rows.place(ctx.workspace.value(f"SELECT min({ROW}) {source}")))
