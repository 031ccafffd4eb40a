"""Looking at the rows of a write as a whole, although each set of source columns has a stage of its own."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby

from psycopg.sql import SQL, Composable, Identifier

from loadstone.database.catalog import Column
from loadstone.database.compose import joined, names, q
from loadstone.database.session import Session
from loadstone.runtime.wording import listed, shortened
from loadstone.tables.writer.bisection import ROW, ROW_NAME
from loadstone.tables.writer.stage import Stage


class Stages:
    """In the order that they were read. Their rows are numbered in one series."""

    def __init__(self, session: Session, stages: list[Stage]) -> None:
        self._session, self.all = session, stages
        # For what all the plans have in common, such as the table and the match columns.
        self.plan = stages[0].plan

    @cached_property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for stage in self.all for _, path in stage.files))

    def of(self, number: int) -> Stage:
        return self.all[bisect_right(self.all, number, key=lambda stage: stage.numbers.start) - 1]

    def file_of(self, number: int) -> str:
        return self.of(number).file_of(number)

    def rows(
        self,
        columns: list[str],
        condition: Composable,
        others: Sequence[Column] = (),
        values: Callable[[Stage], list[Composable]] = lambda stage: [],
    ) -> Composable:
        """The rows that meet the condition, with their numbers, these columns of the table, and the `others`."""

        def query(stage: Stage) -> Composable:
            pairs = zip(values(stage), others, strict=True)
            computed = [q("{} AS {}", value, Identifier(column.name)) for value, column in pairs]
            return q("SELECT {} FROM {} ext WHERE {}", joined([ROW, names(columns), *computed]), stage.table, condition)

        if len(self.all) == 1:
            return q("({})", query(self.all[0]))
        definitions = [each.definition for each in [*(self.plan.table.by_name[name] for name in columns), *others]]
        table = self._session.temporary_table("all_rows", [q("{} bigint", ROW), *definitions])
        for stage in self.all:
            self._session.run(q("INSERT INTO {} {}", table, query(stage)))
        self._session.run(q("ANALYZE {}", table))
        return table

    def by_file(self, value: Callable[[str], int]) -> Composable:
        """SQL that gives each row the value for its file."""
        starts = [(start, value(path)) for stage in self.all for start, path in stage.files]
        return SQL(by_row(ROW_NAME, [next(run) for _, run in groupby(starts, lambda each: each[1])]))

    def shown(self, number: int, columns: list[str], rows: Composable | None = None) -> str:
        """A row's values, for a message. It is looked for in its stage, or among the `rows`."""
        texts = joined(q("{}::text", Identifier(name)) for name in columns)
        (values,) = self._session.rows(
            q("SELECT {} FROM {} ext WHERE {} = {}", texts, rows or self.of(number).table, ROW, number)
        )
        pairs = zip(columns, values, strict=True)
        return listed(f"{name} {'NULL' if text is None else shortened(text, 60)}" for name, text in pairs)


def has_values(columns: list[str]) -> Composable:
    return joined((q("{} IS NOT NULL", Identifier(name)) for name in columns), " AND ")


def by_row(row: str, starts: list[tuple[int, int]]) -> str:
    """SQL for a binary search among row numbers, each with the value from there on. A join would try them all."""
    if len(starts) == 1:
        return str(starts[0][1])
    half = len(starts) // 2
    return (
        f"CASE WHEN {row} < {starts[half][0]} THEN {by_row(row, starts[:half])} ELSE {by_row(row, starts[half:])} END"
    )
