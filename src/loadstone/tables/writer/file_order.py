"""Finding a key whose winner depends on which of two files is the later, such as d9.csv and d10.csv."""

from collections.abc import Iterator, Mapping

from psycopg.sql import Composable, Identifier

from loadstone.database.catalog import LINEAGE_COLUMNS, Column
from loadstone.database.compose import joined, names, q
from loadstone.database.session import Session
from loadstone.database.types import TEXT
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.tables.file_names import ORDER_FIXES, OVER_NEW_YEAR, other_orders
from loadstone.tables.writer.bisection import ROW
from loadstone.tables.writer.changes import best_first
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
# Among the rows that no stored column sets apart, one that a worse row of a later file would overwrite.
_OVERWRITTEN = """
    SELECT previous, number FROM (
        SELECT {row} AS number, lag({row}) OVER better AS previous,
               lag(_loadstone_file) OVER better < _loadstone_file AS is_later,
               min({hash}) OVER tied <> max({hash}) OVER tied AS differ
        FROM (SELECT *, {file} AS _loadstone_file FROM {rows} ext) ext
        WINDOW tied AS (PARTITION BY {tied}), better AS (tied ORDER BY {order})) compared
    WHERE is_later AND differ LIMIT 1"""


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


class SeparateCommitsError(LoadstoneError):
    def __init__(self, finding: str) -> None:
        super().__init__(
            f"{finding} With a commit for each file, the last file wins unless order columns that the table stores "
            "say otherwise. Store such a column, or commit the files together (in a watch, that is its own setting).",
            Fix("commit", "commit the files together", "run"),
        )


def refuse_misordered_files(session: Session, stages: Stages, listed: Mapping[str, int], commits_each: bool) -> None:
    """`commits_each` says that this is a trial of files that will commit one by one."""
    plan, match = stages.plan, stages.plan.match
    if len(stages.all) == 1 and stages.all[0].has_distinct_keys:
        return
    orders = other_orders(stages.paths, listed) if plan.target.file_order == "ask" else {}
    if not (orders or commits_each):
        return
    # Much cheaper than the comparison, and the parts of one export end here.
    query = q(
        "SELECT 1 FROM {} ext GROUP BY {} HAVING count(*) > 1 LIMIT 1",
        stages.rows(match, has_values(match)),
        names(match),
    )
    if not session.value(query):
        return
    order = OrderValues(session, stages)
    by = [column.name for column in order.columns]
    rows = stages.rows(match, has_values(match), [*order.columns, _HASH], lambda each: [*order.of(each), _hash(each)])

    def rank(paths: list[str]) -> Composable:
        return stages.by_file({path: index for index, path in enumerate(paths)}.__getitem__)

    def find(template: str, **parts: Composable) -> Iterator[tuple[str, str, str]]:
        for previous, number in session.rows(q(template, row=ROW, hash=Identifier(_HASH.name), rows=rows, **parts)):
            first, second = stages.file_of(previous), stages.file_of(number)
            yield f"{first} and {second} both have {stages.shown(number, match)}", first, second

    for paths in orders.values():
        ranks = {"by_name": rank(sorted(paths)), "by_other": rank(paths)}
        for finding, first, second in find(_MISORDERED, tied=names([*match, *by]), **ranks):
            raise FileOrderError(f"{finding}, and only one can win.", first, second, orders)
    if commits_each:
        tied = names([*match, *by * all(each.plan.compares_order_with_stored for each in stages.all)])
        better = best_first(by, plan.target.first_wins)
        for finding, first, _ in find(_OVERWRITTEN, tied=tied, file=rank(stages.paths), order=better):
            raise SeparateCommitsError(f"{finding}, and the row in {first} should win.")


def _hash(stage: Stage) -> Composable:
    columns = [each.name for each in stage.value_columns if each.name not in LINEAGE_COLUMNS]
    return q("md5(ARRAY[{}]::text)", joined(q("{}::text", Identifier(name)) for name in columns))
