"""Steps that repeat rows, hold them back, or notice that there are none."""

from typing import Annotated, Any

from pydantic import Field

from loadstone.runtime.documents import Texts, setting
from loadstone.transformation.computing import Assignment, compute
from loadstone.transformation.context import PREVIEW_ROWS, StepContext
from loadstone.transformation.row_step import FallibleStep, RowStep
from loadstone.transformation.rows import ROW, Rows, all_quoted, shape_of, unique_names

_MAX_COPIES = 10**7
_COPIES = "__copies"


class Clone(FallibleStep):
    """Passes on each row, and then copies of it."""

    type, title, folder, icon = "clone", "Clone rows", "Rows", "copy"

    copies: Annotated[int, Field(ge=0, le=_MAX_COPIES)] = setting("How many copies follow each row.", 1)
    copies_from: str | None = setting(
        "Or the column that has the number of copies. NULL makes a bad row.", None, "column"
    )
    flag_column: str | None = setting("A new column that is true for a copy.", None, rare=True)
    number_column: str | None = setting("A new column that numbers the copies from 1. The row has 0.", None, rare=True)

    def run(self, ctx: StepContext) -> Rows:
        given, count = ctx.rows, str(self.copies)
        if self.copies_from:
            number = f"CAST({given.sql(self.copies_from)} AS BIGINT)"
            # The cast of a word fails the row.
            count = f"CAST(CASE WHEN {number} <= {_MAX_COPIES} THEN CAST({number} AS VARCHAR) ELSE '?' END AS BIGINT)"
        rows = compute(ctx, self, given, [Assignment(_COPIES, f"greatest({count}, 0)", label=self.copies_from)])
        wanted = [(self.flag_column, "__copy > 0"), (self.number_column, "__copy")]
        added = {name: sql for name, sql in wanted if name}
        names = all_quoted(unique_names(added, given.columns))
        picked = ["*", *(f"{sql} AS {name}" for sql, name in zip(added.values(), names, strict=True))]
        source = f"(SELECT *, unnest(range({_COPIES} + 1)) AS __copy FROM {rows.view})"
        limit = f" LIMIT {PREVIEW_ROWS}" * ctx.is_preview
        result = ctx.stored(f"SELECT {', '.join(picked)} FROM {source}", f"ORDER BY {ROW}, __copy{limit}")
        ctx.is_partial |= result.count == PREVIEW_ROWS
        return result


class IfEmpty(RowStep):
    """Gives one row, in which every column is NULL, if no row comes to it. Otherwise it gives none."""

    type, title, folder, icon = "if_empty", "Detect empty input", "Rows", "circle"

    pass_rows: bool = setting("If rows come, pass them on.", False)

    def run(self, ctx: StepContext) -> Rows:
        rows = ctx.rows
        if not rows.count:
            return ctx.workspace.declare(ctx.stored(f"FROM {shape_of(rows)}"), rows.declared)
        return rows if self.pass_rows else ctx.workspace.view(f"FROM {rows.view} WHERE false", rows, count=0)


class Wait(RowStep):
    """Holds its rows back until other steps have finished. The steps after it write their tables after those, and
    their lookups and queries see what those have written."""

    type, title, folder, icon = "wait", "Wait for steps", "Rows", "hourglass"

    steps: Texts = setting("The names of the steps to wait for. They need no hop to it.", min_length=1)

    @classmethod
    def awaited_steps(cls, settings: dict[str, Any]) -> list[str]:
        steps = settings.get("steps") or []
        return [str(name) for name in (steps if isinstance(steps, list) else [steps])]

    def run(self, ctx: StepContext) -> Rows:
        return ctx.rows
