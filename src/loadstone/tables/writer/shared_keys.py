"""Finding two files of one load that may be two versions of one file, where only the newer should be loaded."""

from functools import partial
from typing import Any

from psycopg.sql import SQL, Composable, Identifier

from loadstone.database.compose import expression, joined, names, q
from loadstone.database.session import Session
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.names import NameIndex
from loadstone.tables.file_names import export_of
from loadstone.tables.writer.bisection import ROW
from loadstone.tables.writer.stages import Stages, has_values

_SHARED = """
    SELECT min(ARRAY[export, {row}]) AS _loadstone_first, max(ARRAY[export, {row}]) AS _loadstone_last
    FROM (SELECT {row}, {export} AS export, {values} FROM {rows} ext WHERE {has_key}) own
    GROUP BY {aliases} HAVING min(export) < max(export)"""
# A row that does not meet the condition is a reject, and so is no version of the replaced part.
_MEETING = """
    SELECT _loadstone_first, _loadstone_last
    FROM (SELECT * FROM ({shared}) shared JOIN {rows} ext ON {row} = _loadstone_last[2] OFFSET 0) ext
    WHERE {condition}"""


def refuse_shared_keys(session: Session, stages: Stages, rejected: Composable) -> None:
    """Raises if two files share a key of a snapshot or a replaced part, unless they are parts of one export.

    The rows that the query `rejected` gives count too, since a replay would add them.
    """
    plan, columns = stages.plan, stages.plan.unshared_columns
    loaded, exports = NameIndex(column.name for column in plan.loaded), dict[str, int]()
    numbers = {path: exports.setdefault(export_of(path, loaded), len(exports)) for path in stages.paths}
    if len(exports) < 2:
        return
    condition, aliases = plan.target.replace_where, [Identifier(f"c{index}") for index in range(len(columns))]
    staged = stages.rows(columns, SQL("true"))
    rows = q("(SELECT {}, {} FROM {} ext UNION ALL {})", ROW, names(columns), staged, rejected)
    # A condition may read a type that has no equality, such as json.
    template = "{}::text AS {}" if condition else "{} AS {}"
    query = q(
        _SHARED,
        row=ROW,
        export=stages.by_file(numbers.__getitem__),
        values=joined(q(template, Identifier(name), alias) for name, alias in zip(columns, aliases, strict=True)),
        rows=rows,
        has_key=SQL("true") if condition else has_values(columns),
        aliases=joined(aliases),
    )
    found: list[tuple[Any, ...]] = []
    first_of = partial(q, "{} LIMIT 1")
    meeting = q(_MEETING, shared=query, rows=rows, row=ROW, condition=expression(condition)) if condition else None
    # If the condition fails on a shared value, that value counts.
    if not meeting or session.attempt(lambda: found.extend(session.rows(first_of(meeting)))):
        found = session.rows(first_of(query))
    for (_, first), (_, last) in found:
        value = stages.shown(last, columns, rows)
        finding = (
            f"{value}, so they may be two snapshots, and rows that only the older one has would stay"
            if plan.target.delete_missing
            else f"rows for {value}, so one may be a newer version of the other, and the table would get both"
        )
        raise LoadstoneError(
            f"{stages.file_of(first)} and {stages.file_of(last)} both have {finding}. "
            "Name only the file that is right.",
            Fix("combine_files", "take the files as parts of one input, and load them all", True),
        )
