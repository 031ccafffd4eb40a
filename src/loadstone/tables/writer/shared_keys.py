"""Finding two files of one load that may be two versions of one file, where only the newer should be loaded."""

from psycopg.sql import SQL, Identifier

from loadstone.database.compose import joined, q
from loadstone.database.session import Session
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.names import NameIndex
from loadstone.tables.file_names import export_of
from loadstone.tables.writer.bisection import ROW
from loadstone.tables.writer.stages import Stages, has_values

_SHARED = """
    SELECT min(ARRAY[export, {row}]), max(ARRAY[export, {row}])
    FROM (SELECT {row}, {export} AS export, {values} FROM {rows} ext) own
    GROUP BY {aliases} HAVING min(export) < max(export) LIMIT 1"""


def refuse_shared_keys(session: Session, stages: Stages) -> None:
    """Raises if two files share a key of a snapshot or a replaced part, unless they are parts of one export."""
    plan, columns = stages.plan, stages.plan.unshared_columns
    loaded, exports = NameIndex(column.name for column in plan.loaded), dict[str, int]()
    numbers = {path: exports.setdefault(export_of(path, loaded), len(exports)) for path in stages.paths}
    if len(exports) < 2:
        return
    condition, aliases = plan.target.replace_where, [Identifier(f"c{index}") for index in range(len(columns))]
    for stage in stages.all if condition else ():
        # This takes out the rows that do not meet the condition.
        stage.reject_failed_checks()
    # A condition may read a type that has no equality, such as json.
    template = "{}::text AS {}" if condition else "{} AS {}"
    query = q(
        _SHARED,
        row=ROW,
        export=stages.by_file(numbers.__getitem__),
        values=joined(q(template, Identifier(name), alias) for name, alias in zip(columns, aliases, strict=True)),
        rows=stages.rows(columns, SQL("true") if condition else has_values(columns)),
        aliases=joined(aliases),
    )
    for (_, first), (_, last) in session.rows(query):
        value = stages.shown(last, columns)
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
