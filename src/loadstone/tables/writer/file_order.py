"""Finding a key whose winner depends on whether d9.csv or d10.csv is the later file."""

from psycopg.sql import Composable, Identifier

from loadstone.database.catalog import LINEAGE_COLUMNS, Column
from loadstone.database.compose import joined, names, q
from loadstone.database.session import Session
from loadstone.database.types import TEXT
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.tables.file_names import are_orders_alike, by_number
from loadstone.tables.writer.bisection import ROW
from loadstone.tables.writer.ranking import OrderValues
from loadstone.tables.writer.stage import Stage
from loadstone.tables.writer.stages import Stages, has_values

_HASH = Column("_loadstone_hash", TEXT)
# Among the rows that no order column sets apart, two that follow each other by name but not by number.
_MISORDERED = """
    SELECT previous, number FROM (
        SELECT {row} AS number, lag({row}) OVER in_turn AS previous,
               lag(_loadstone_name) OVER in_turn < _loadstone_name
                   AND lag(_loadstone_number) OVER in_turn > _loadstone_number AS is_misordered,
               min({hash}) OVER tied <> max({hash}) OVER tied AS differ
        FROM (SELECT *, {by_name} AS _loadstone_name, {by_number} AS _loadstone_number FROM {rows} ext) ext
        WINDOW tied AS (PARTITION BY {tied}), in_turn AS (tied ORDER BY {row})) compared
    WHERE is_misordered AND differ LIMIT 1"""


class FileOrderError(LoadstoneError):
    def __init__(self, finding: str, first: str, second: str) -> None:
        super().__init__(
            f"{finding} By name, {second} is the later file, but by the numbers in the names it is {first}.",
            Fix("file_order", "take the files in the order of their numbers, 9 before 10", "number"),
            Fix("file_order", "take the files in the order of their names, 10 before 9", "name"),
            Fix("order_by", "let a column say which row is newer", None, "COLUMN"),
        )


def refuse_misordered_files(session: Session, stages: Stages) -> None:
    if are_orders_alike(stages.paths) or (len(stages.all) == 1 and stages.all[0].has_distinct_keys):
        return
    match = stages.plan.match
    # Much cheaper than the comparison, and the parts of one export end here.
    query = q(
        "SELECT 1 FROM {} ext GROUP BY {} HAVING count(*) > 1 LIMIT 1",
        stages.rows(match, has_values(match)),
        names(match),
    )
    if not session.value(query):
        return
    order = OrderValues(session, stages)

    def rank(keys: list[str]) -> Composable:
        ranks = {key: index for index, key in enumerate(sorted(keys))}
        return stages.by_file({path: ranks[key] for path, key in zip(stages.paths, keys, strict=True)}.__getitem__)

    query = q(
        _MISORDERED,
        row=ROW,
        hash=Identifier(_HASH.name),
        by_name=rank(stages.paths),
        by_number=rank(list(map(by_number, stages.paths))),
        rows=stages.rows(
            match, has_values(match), [*order.columns, _HASH], lambda each: [*order.of(each), _hash(each)]
        ),
        tied=names([*match, *(column.name for column in order.columns)]),
    )
    for previous, number in session.rows(query):
        first, second = stages.file_of(previous), stages.file_of(number)
        raise FileOrderError(
            f"{first} and {second} both have {stages.shown(number, match)}, and only one can win.", first, second
        )


def _hash(stage: Stage) -> Composable:
    columns = [each.name for each in stage.value_columns if each.name not in LINEAGE_COLUMNS]
    return q("md5(ARRAY[{}]::text)", joined(q("{}::text", Identifier(name)) for name in columns))
