"""Steps that bring the rows of several hops together."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import duckdb

from loadstone.runtime import sqltext
from loadstone.runtime.documents import Several, setting
from loadstone.runtime.errors import UsageError
from loadstone.transformation import decimals, exact_sql, own_scales, sql_types
from loadstone.transformation.computing import parenthesized
from loadstone.transformation.context import StepContext
from loadstone.transformation.row_step import RowStep
from loadstone.transformation.rows import ROW, Rows, all_quoted, quoted, shape_of, unique_names
from loadstone.transformation.steps.join_keys import NULLS_MATCH, Key


class Join(RowStep):
    """Gives a row for each pair of a main row and a row of another step that match. A name that both have gets _1."""

    type, title, folder, icon = "join", "Join", "Rows", "join"
    side_key = "step"

    step: str = setting("The right side. The other hops are the left.", pick="step")
    keys: Several[Key] = setting("The columns that must agree. With none, every pair matches.", [])
    kind: Literal["inner", "left", "right", "full"] = setting(
        "Which sides keep their rows that have no match.", "inner"
    )
    nulls_match: bool = setting(NULLS_MATCH, False, rare=True)
    order: Literal["left", "keys"] = setting(
        "The result follows the left rows, or is sorted by the keys.", "left", rare=True
    )
    condition: str | None = setting("SQL that must also be true for a pair to match.", None, "expression", rare=True)

    def run(self, ctx: StepContext) -> Rows:
        left, right = ctx.rows, ctx.side
        assert right
        pairs = [key.settled(ctx.workspace, left, right) for key in self.keys]
        for key in pairs:
            key.check(ctx.workspace, left, right)
        renamed = dict(zip(unique_names(right.columns, left.columns), all_quoted(right.columns, "b"), strict=True))
        added = [f"{value} AS {quoted(name)}" for name, value in renamed.items()]
        keys = ["coalesce({}, {})".format(*key.operands(left, right)) for key in pairs if self.order == "keys"]
        order = {f"__order_{index}": value for index, value in enumerate([*keys, f"a.{ROW}", f"b.{ROW}"])}
        picked = ", ".join(
            [*all_quoted(left.columns, "a"), *added, *(f"{value} AS {name}" for name, value in order.items())]
        )
        tests = [key.sql(left, right, self.nulls_match) for key in pairs]
        if self.condition:
            own = dict(zip(left.columns, all_quoted(left.columns, "a"), strict=True))
            both = replace(left, columns=left.columns | dict(zip(renamed, right.columns.values(), strict=True)))
            condition = exact_sql.expression(ctx.workspace, both, parenthesized(self.condition)).sql
            tests.append(_qualified(condition, own | renamed))
        joined = f"{left.view} a {self.kind} JOIN {right.view} b ON {' AND '.join(tests or ['true'])}"
        sorting = [name + " NULLS FIRST" * (index < len(keys)) for index, name in enumerate(order)]
        return ctx.stored(f"FROM (SELECT {picked} FROM {joined})", f"ORDER BY {', '.join(sorting)}")


def _qualified(expression: str, columns: dict[str, str]) -> str:
    by_lower = {name.lower(): value for name, value in columns.items()}
    named = [token for alias, token in sqltext.column_references(expression) if not alias]
    return sqltext.replace_tokens(expression, [(each, by_lower.get(each.name.lower(), each.text)) for each in named])


class Append(RowStep):
    """Passes on the rows of its hops, one hop's after another's, as every step does with several hops."""

    type, title, folder, icon = "append", "Append", "Rows", "stack"

    def run(self, ctx: StepContext) -> Rows:
        return ctx.rows


class Sql(RowStep):
    """A query in DuckDB's dialect over the incoming hops. Each is a table with its step's name, and the first is also
    `input`. It cannot reach files or the network."""

    type, title, folder, icon = "sql", "SQL", "Rows", "sql"
    takes_rows, appends_hops = "may", False

    query: str = setting('Such as SELECT * FROM input JOIN "Read prices" USING (sku).', pick="code")

    def run(self, ctx: StepContext) -> Rows:
        statements = sqltext.statements(self.query)
        if len(statements) != 1:
            raise UsageError("The query must be one statement. Check its semicolons.")
        tables = dict(
            [*[("input", rows) for _, rows in ctx.incoming[:1]], *((name.lower(), rows) for name, rows in ctx.incoming)]
        )

        workspace, stated = ctx.workspace, parenthesized(statements[0])
        is_used = exact_sql.may_use(workspace, stated)
        # The query's casts are not looked over, so any time that it makes may be in doubt.
        words = {token.name for token in sqltext.tokens(stated)}
        workspace.zone.has_repeated_times |= not words.isdisjoint(
            {"timestamptz", "make_timestamptz", "timezone", "zone"}
        )

        def query(sql: str, source: Callable[[Rows], str], has_texts: bool = False) -> str:
            named = [
                f"{quoted(name)} AS (SELECT {_values(rows, is_used, has_texts)} FROM {source(rows)})"
                for name, rows in tables.items()
            ]
            return f"{'WITH ' * bool(named)}{', '.join(named)} FROM {sql}"

        # Rewriting would change the name of a column that has no alias.
        names = [name for name, _ in workspace.columns_of(query(stated, shape_of))]
        exact = exact_sql.query(workspace, stated)
        if exact != stated:
            try:
                workspace.columns_of(query(f"({exact}\n)", shape_of))
            except duckdb.BinderException:
                # An average of times has no sum to divide.
                exact = exact_sql.query(workspace, stated, averages=False)
        final = _renamed(exact, names)
        decimals.refuse_rounding(workspace, query(final, shape_of))
        numbers = {name for rows in tables.values() for name in _numbers(rows, is_used)}
        carrying = own_scales.with_text_columns(workspace, exact, numbers) if numbers else None
        if carrying:
            plain = workspace.columns_of(query(final, shape_of))
            all_names = own_scales.column_names(workspace, query(f"({carrying}\n)", shape_of, True), plain)
            carrying = _renamed(carrying, all_names) if all_names else None
        rows = ctx.stored(query(carrying or final, lambda rows: f"{rows.view} {rows.order}", bool(carrying)))
        if not carrying:
            own_scales.refuse_lost_scales(workspace, rows, list(tables.values()))
        return own_scales.restored(workspace, rows, list(tables.values()))


def _renamed(query: str, names: list[str]) -> str:
    return f"({query}\n) renamed({', '.join(map(quoted, names))})"


def _numbers(rows: Rows, is_used: Callable[[str], bool]) -> list[str]:
    return [name for name, type in rows.columns.items() if sql_types.has_own_scales(type) and is_used(name)]


def _values(rows: Rows, is_used: Callable[[str], bool], has_texts: bool) -> str:
    values = {name: rows.sql(name) if is_used(name) else quoted(name) for name in rows.columns}
    values |= {own_scales.text_column(name): quoted(name) for name in _numbers(rows, is_used) if has_texts}
    return ", ".join(f"{value} AS {quoted(name)}" for name, value in values.items()) or "NULL"
