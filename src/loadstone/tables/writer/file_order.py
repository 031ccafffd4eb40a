"""Finding a key whose winner depends on which of two files is the later, such as d9.csv and d10.csv."""

from collections.abc import Mapping

from psycopg.sql import Composable, Identifier

from loadstone.database.catalog import LINEAGE_COLUMNS, Column
from loadstone.database.compose import joined, names, q
from loadstone.database.session import Session
from loadstone.database.types import TEXT
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.tables.file_names import ORDER_FIXES, OVER_NEW_YEAR, other_orders
from loadstone.tables.writer.bisection import ROW
from loadstone.tables.writer.ranking import OrderValues
from loadstone.tables.writer.stage import Stage
from loadstone.tables.writer.stages import Stages, has_values

_HASH = Column("_loadstone_hash", TEXT)
# Among the rows that no order column sets apart, two that follow each other by name but not in another order.
_MISORDERED = """
    SELECT previous, number FROM (
        SELECT {row} AS number, lag({row}) OVER in_turn AS previous,
               lag(_loadstone_name) OVER in_turn < _loadstone_name
                   AND lag(_loadstone_other) OVER in_turn > _loadstone_other AS is_misordered,
               min({hash}) OVER tied <> max({hash}) OVER tied AS differ
        FROM (SELECT *, {by_name} AS _loadstone_name, {by_other} AS _loadstone_other FROM {rows} ext) ext
        WINDOW tied AS (PARTITION BY {tied}), in_turn AS (tied ORDER BY {row})) compared
    WHERE is_misordered AND differ LIMIT 1"""


class FileOrderError(LoadstoneError):
    def __init__(self, finding: str, first: str, second: str, orders: dict[str, list[str]]) -> None:
        """`orders` are those beside the order by name."""
        reversing = [order for order, paths in orders.items() if paths.index(first) > paths.index(second)]
        answers = [order for order in reversing if order != OVER_NEW_YEAR] or ["listed"]
        sign = {"listed": "the order of the paths", "number": "the numbers in the names"}.get(reversing[0])
        super().__init__(
            f"{finding} By name, {second} is the later file, but by {sign or 'the dates in the names'} "
            f"it may be {first}.",
            *(ORDER_FIXES[order] for order in [*answers, "name"]),
            Fix("order_by", "let a column say which row is newer", None, "COLUMN"),
        )


def refuse_misordered_files(session: Session, stages: Stages, listed: Mapping[str, int]) -> None:
    if len(stages.all) == 1 and stages.all[0].has_distinct_keys:
        return
    if not (orders := other_orders(stages.paths, listed)):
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
    rows = stages.rows(match, has_values(match), [*order.columns, _HASH], lambda each: [*order.of(each), _hash(each)])

    def rank(paths: list[str]) -> Composable:
        return stages.by_file({path: index for index, path in enumerate(paths)}.__getitem__)

    for paths in orders.values():
        query = q(
            _MISORDERED,
            row=ROW,
            hash=Identifier(_HASH.name),
            by_name=rank(sorted(paths)),
            by_other=rank(paths),
            rows=rows,
            tied=names([*match, *(column.name for column in order.columns)]),
        )
        for previous, number in session.rows(query):
            first, second = stages.file_of(previous), stages.file_of(number)
            finding = f"{first} and {second} both have {stages.shown(number, match)}, and only one can win."
            raise FileOrderError(finding, first, second, orders)


def _hash(stage: Stage) -> Composable:
    columns = [each.name for each in stage.value_columns if each.name not in LINEAGE_COLUMNS]
    return q("md5(ARRAY[{}]::text)", joined(q("{}::text", Identifier(name)) for name in columns))
