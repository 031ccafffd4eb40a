"""Finding what has changed between two sets of rows, and making those changes in a table."""

from typing import Literal

from loadstone.runtime.documents import Model, Several, Texts, setting
from loadstone.runtime.errors import Fix, UsageError
from loadstone.runtime.sqltext import literal
from loadstone.runtime.wording import listed
from loadstone.tables.target import Target
from loadstone.transformation import decimals, sql_types
from loadstone.transformation.context import StepContext
from loadstone.transformation.row_step import RowStep
from loadstone.transformation.rows import ROW, Rows, quoted, unique_names
from loadstone.transformation.steps.table_output import ToTable

_ALIGN = Fix("align", "convert the new rows to the old rows' types, and fill missing columns with NULL", True)


class SideColumn(Model):
    short_key = "column"

    column: str = setting("A column of that side.", pick="column")
    side: Literal["old", "new"] = setting("The row that gives the value. If there is none, it is NULL.", "old")
    name: str | None = setting("Its name in the result.", None)


class Diff(RowStep):
    """Compares the rows with the old ones from another step, by key, and marks each as new, changed, deleted or
    identical. A deleted row has its old values. The result is sorted by the keys, and the inputs need not be."""

    type, title, folder, icon = "diff", "Compare rows", "Rows", "equal"
    side_key = "step"

    step: str = setting("The step that gives the old rows. The other hops give the new ones.", pick="step")
    keys: Texts = setting("The columns that identify a row. Rows with one key pair up in order.", [], "column")
    compare: Texts | None = setting("The columns in which a difference is a change. Default: all.", None, "column")
    into: str = setting("The new column for the mark.", "change")
    details_column: str | None = setting("A new column that lists the changed values, as JSON.", None, rare=True)
    take: Several[SideColumn] = setting("Values to add from one side, such as the old price.", [], rare=True)
    ignore_case: Texts = setting("The columns in which case does not count.", [], "column", rare=True)
    align: bool = setting("Allow other columns and types in the new rows than in the old.", False, rare=True)

    def run(self, ctx: StepContext) -> Rows:
        assert ctx.side
        old, new = self._aligned(ctx, ctx.side, ctx.rows)
        folded = {old.name(name) for name in self.ignore_case}

        def value(rows: Rows, name: str, alias: str = "") -> str:
            is_folded = old.name(name) in folded and rows.type(name) == "VARCHAR"
            return f"lower({rows.sql(name, alias)})" if is_folded else rows.sql(name, alias)

        def numbered(rows: Rows) -> str:
            partition = "PARTITION BY " * bool(self.keys) + ", ".join(value(rows, key) for key in self.keys)
            return f"(SELECT *, row_number() OVER ({partition} ORDER BY {ROW}) AS __nth FROM {rows.view})"

        differs = {
            old.name(name): f"{value(old, name, 'a')} IS DISTINCT FROM {value(new, name, 'b')}"
            for name in (old.columns if self.compare is None else self.compare)
        }
        added = [(self.details_column, _details(old, new, differs))] if self.details_column else []
        added.append((self.into, _change(differs)))
        for each in self.take:
            rows, alias = (old, "a") if each.side == "old" else (new, "b")
            added.append((each.name or rows.name(each.column), f"{alias}.{quoted(rows.name(each.column))}"))
        names = [*old.columns, *unique_names((name for name, _ in added), old.columns)]
        values = [*(_latest(old, new, name) for name in old.columns), *(sql for _, sql in added)]
        picked = [f"{sql} AS {quoted(name)}" for name, sql in zip(names, values, strict=True)]

        pairs = [*((value(old, key, "a"), value(new, key, "b")) for key in self.keys), ("a.__nth", "b.__nth")]
        picked += [f"coalesce({a}, {b}) AS __key_{index}" for index, (a, b) in enumerate(pairs)]
        same = " AND ".join(f"{a} IS NOT DISTINCT FROM {b}" for a, b in pairs)
        order = ", ".join(f"__key_{index} NULLS FIRST" for index in range(len(pairs)))
        result = ctx.stored(
            f"SELECT {', '.join(picked)} FROM {numbered(old)} a FULL JOIN {numbered(new)} b ON {same}",
            f"ORDER BY {order}",
        )
        declared = {name: type for name, type in new.declared.items() if name in result.columns}
        return ctx.workspace.declare(result, result.declared | old.declared | declared)

    def _aligned(self, ctx: StepContext, old: Rows, new: Rows) -> tuple[Rows, Rows]:
        """Both with the same columns, in types that can be compared."""
        extra = [name for name in new.columns if not old.find(name)]
        if (odd := [name for name in old.columns if not new.find(name)] + extra) and not self.align:
            raise UsageError(f"The old and the new rows differ in: {listed(odd)}. Give them the same columns.", _ALIGN)
        sides: tuple[list[str], list[str]] = [], []
        for name in [*old.columns, *extra]:
            own = old.find(name), new.find(name)
            types = [rows.columns[each] for rows, each in zip((old, new), own, strict=True) if each]
            values = [quoted(each) if each else f"CAST(NULL AS {types[0]})" for each in own]
            kinds = {sql_types.kind_of(type).replace("whole", "number") for type in types if type != sql_types.UNKNOWN}
            if len(kinds) > 1:
                if not self.align:
                    both = " in the old rows and ".join(map(sql_types.in_postgres, types))
                    raise UsageError(f"{name} is {both} in the new. Convert one of them.", _ALIGN)
                values[1] = sql_types.converted(values[1], types[1], old.type(name))
            for side, sql in zip(sides, values, strict=True):
                side.append(f"{sql} AS {quoted(name)}")
        first, second = (
            ctx.workspace.view(f"SELECT {', '.join([*side, ROW])} FROM {rows.view}", rows)
            for side, rows in zip(sides, (old, new), strict=True)
        )
        return first, second


def _latest(old: Rows, new: Rows, name: str) -> str:
    types = [old.columns[name], new.columns[name]]
    a, b = (decimals.in_common(f"{alias}.{quoted(name)}", type, types) for alias, type in zip("ab", types, strict=True))
    return f"CASE WHEN b.{ROW} IS NULL THEN {a} ELSE {b} END"


def _change(differs: dict[str, str]) -> str:
    return (
        f"CASE WHEN a.{ROW} IS NULL THEN 'new' WHEN b.{ROW} IS NULL THEN 'deleted' "
        f"WHEN {' OR '.join(differs.values()) or 'false'} THEN 'changed' ELSE 'identical' END"
    )


def _details(old: Rows, new: Rows, differs: dict[str, str]) -> str:
    changes = ", ".join(
        f"CASE WHEN a.{ROW} + b.{ROW} IS NOT NULL AND {test} THEN json_object({literal(name)}, "
        f"json_object('from', {old.sql(name, 'a')}, 'to', {new.sql(name, 'b')})) END"
        for name, test in differs.items()
    )
    return f"CAST(json_object('changes', list_filter([{changes}], lambda each: each IS NOT NULL)) AS VARCHAR)"


class Synchronize(ToTable):
    """Makes the changes that a Compare rows step has marked: it merges the new and the changed rows into a table,
    deletes the deleted ones, and leaves the others alone."""

    type, title, icon = "synchronize", "Synchronize table", "swap"

    table: str = setting("TABLE or SCHEMA.TABLE.", pick="table")
    match: Texts = setting("The table's columns that identify a row.", min_length=1)
    change_column: str = setting("The incoming column that has the mark.", "change", "column")
    mapping: dict[str, str] = setting(
        "Each column of the table, with the incoming column that fills it. Default: by name.",
        {},
        "column pairs",
        rare=True,
    )
    update_columns: Texts = setting("The columns that an update changes. Default: all.", [], rare=True)
    merge_marks: Texts = setting("The marks of the rows to insert or update.", ["new", "changed"], rare=True)
    delete_marks: Texts = setting("The marks of the rows to delete.", ["deleted"], rare=True)

    def target(self, rows: Rows) -> Target:
        mark = rows.name(self.change_column)

        def is_among(marks: list[str]) -> str:
            return f"CAST({quoted(mark.lower())} AS text) IN ({', '.join(map(literal, marks))})" if marks else "false"

        mapping: dict[str, str | None] = {
            name: quoted(rows.name(source).lower()) for name, source in self.mapping.items()
        }
        return Target(
            table=self.table,
            mode="merge",
            match=self.match,
            mapping=mapping,
            pair_by_name=not mapping,
            update_columns=self.update_columns,
            where=is_among(self.merge_marks + self.delete_marks),
            delete_when=is_among(self.delete_marks),
        )

    def run(self, ctx: StepContext) -> Rows:
        return self.write(ctx)
