"""Choosing the row that wins a key, where the key is in files with different columns, and so in several stages."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from psycopg.sql import SQL, Composable, Identifier

from loadstone.database.catalog import Column
from loadstone.database.compose import joined, names, q
from loadstone.database.session import Session
from loadstone.database.types import Types
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.wording import listed
from loadstone.tables.writer.bisection import ROW
from loadstone.tables.writer.changes import best_first
from loadstone.tables.writer.stage import Stage
from loadstone.tables.writer.stages import Stages, has_values

_STAGE, _IS_SENT = Identifier("_loadstone_stage"), Identifier("_loadstone_is_sent")
_SHARED = """
    INSERT INTO {shared} SELECT {columns}, false FROM (
        SELECT *, min({stage}) OVER same_key < max({stage}) OVER same_key AS _loadstone_is_shared
        FROM {rows} ext WINDOW same_key AS (PARTITION BY {match})) ext
    WHERE _loadstone_is_shared"""
# A stage ranks its own rows, so those that follow the winner in its stage go with it.
_DUE = """
    INSERT INTO {due} SELECT number, own, own <> last FROM (
        SELECT {row} AS number, {stage} AS own, min({stage}) OVER better AS first, max({stage}) OVER better AS last,
               first_value({stage}) OVER better AS winner, bool_or({is_sent}) OVER better AS is_settled
        FROM {shared} WINDOW better AS (PARTITION BY {match} ORDER BY {order})) ranked
    WHERE NOT is_settled AND own = first AND (own = last OR {goes_first})"""


class OrderValues:
    """The order columns, each in one type for all the stages. A column that the table lacks has its file's type."""

    def __init__(self, session: Session, stages: Stages) -> None:
        self.columns: list[Column] = []
        for index in range(len(stages.plan.order)):
            own = [(stage, _order_column(stage, index)) for stage in stages.all]
            if len({column.type.declared for _, column in own}) > 1:
                query = "SELECT 1 FROM {} WHERE {} IS NOT NULL LIMIT 1"
                own = [each for each in own if session.value(q(query, each[0].table, Identifier(each[1].name)))] or own[
                    :1
                ]
            self.columns.append(replace(_common(session, [column for _, column in own]), name=f"_loadstone_by_{index}"))

    def of(self, stage: Stage) -> list[Composable]:
        values: list[Composable] = []
        for index, column in enumerate(self.columns):
            own = _order_column(stage, index)
            name, is_same = Identifier(own.name), own.type.declared == column.type.declared
            values.append(name if is_same else q("CAST({}::text AS {})", name, column.type.sql))
        return values


def _order_column(stage: Stage, index: int) -> Column:
    return next(column for column in stage.value_columns if column.name == stage.plan.order[index])


def _common(session: Session, columns: list[Column]) -> Column:
    types, kinds = {each.type.declared: each.type.short for each in columns}, {each.type.kind for each in columns}
    if len(types) == 1:
        return columns[0]
    if kinds == {"date"} or kinds <= {"whole", "number"}:
        return Column("", Types(session).named("timestamptz" if kinds == {"date"} else "numeric"))
    raise LoadstoneError(
        f"The files have different types in the order column {columns[0].name}: {listed(types.values())}.",
        Fix("columns", "give it one type", None, f"'{columns[0].name} TYPE'"),
    )


class Ranking:
    """Holds back the rows that lose to a row of another stage, and sends the next best if the winner is rejected.

    A loser that was read before the winner is still applied first, if it fills a column that the winner does not, or
    if other rows may depend on it.
    """

    def __init__(self, session: Session, stages: Stages) -> None:
        self._session, self._stages, self._plan = session, stages, stages.plan
        # Whether a key has had more than one row applied.
        self.has_repeats = False
        # For each stage that has shared keys: the table of their rows, and how many of those are still held back.
        self._held: dict[int, Identifier] = {}
        self.superseded: dict[int, int] = {}
        self._order = OrderValues(session, stages)
        match, stage = self._plan.match, Column("_loadstone_stage", Types(session).named("integer"))
        columns = [*(self._plan.table.by_name[name] for name in match), *self._order.columns, stage]
        definitions = [q("{} bigint", ROW), *(each.definition for each in columns), q("{} boolean", _IS_SENT)]
        self._shared = session.temporary_table("shared", definitions)
        self._due = session.temporary_table("due", [SQL("number bigint, stage int, goes_first boolean")])
        indexes = {each: q("{}", index) for index, each in enumerate(stages.all)}
        rows = stages.rows(
            match, has_values(match), columns[len(match) :], lambda each: [*self._order.of(each), indexes[each]]
        )
        parts = {"columns": joined([ROW, names(each.name for each in columns)]), "match": names(match)}
        session.run(q(_SHARED, shared=self._shared, stage=_STAGE, rows=rows, **parts))
        for table, column in [(self._shared, _STAGE), (self._due, Identifier("stage"))]:
            session.run(q("CREATE INDEX ON {} ({}); ANALYZE {}", table, column, table))

    def turns(self) -> Iterator[int]:
        """The index of each stage whose rows are to be applied now. Each comes once, and may come again."""
        session, stages = self._session, self._stages.all
        for (index,) in session.rows(q("SELECT DISTINCT {} FROM {}", _STAGE, self._shared)):
            self._hold(index)
        due = self._find_due(self._goes_first())
        for index in range(len(stages)):
            if index in due:
                self._send(index)
            yield index
        while self._drop_rejected() and (due := self._find_due(SQL("false"))):
            for index in sorted(due):
                session.run(q("TRUNCATE {}", stages[index].table))
                self._send(index)
                yield index

    def _hold(self, index: int) -> None:
        session, stage = self._session, self._stages.all[index]
        definitions = [q("{} bigint", ROW), *(column.definition for column in stage.columns)]
        self._held[index] = held = session.temporary_table("held", definitions, stage.key)
        is_shared = q("{0} IN (SELECT {0} FROM {1} WHERE {2} = {3})", ROW, self._shared, _STAGE, index)
        session.run(q("INSERT INTO {} SELECT * FROM {} WHERE {}", held, stage.table, is_shared))
        self.superseded[index] = session.run(q("DELETE FROM {} WHERE {}", stage.table, is_shared)).rowcount

    def _goes_first(self) -> Composable:
        """Whether a row of the stage `own` must be applied before a better one of the later stage `winner`."""
        plans = [stage.plan for stage in self._stages.all]
        if self._plan.constraints.to_itself or any(plan.updated_unique_keys for plan in plans):
            return SQL("true")
        filling: dict[str, list[int]] = {}
        for index, plan in enumerate(plans):
            for column in plan.loaded:
                filling.setdefault(column.name, []).append(index)
        template = "(own = ANY({0}::int[]) AND winner <> ALL({0}::int[]))"
        tests = [q(template, str(set(each))) for each in filling.values() if len(each) < len(plans)]
        return joined(tests or [SQL("false")], " OR ")

    def _find_due(self, goes_first: Composable) -> set[int]:
        """Notes the rows to send next, and gives their stages."""
        session, plan = self._session, self._plan
        order = best_first([column.name for column in self._order.columns], plan.target.first_wins)
        tables = {"due": self._due, "shared": self._shared, "row": ROW, "stage": _STAGE, "is_sent": _IS_SENT}
        session.run(q("TRUNCATE {}", self._due))
        session.run(q(_DUE, **tables, match=names(plan.match), order=order, goes_first=goes_first))
        query = "ANALYZE {due}; UPDATE {shared} SET {is_sent} = true WHERE {row} IN (SELECT number FROM {due})"
        session.run(q(query, **tables))
        found = dict(session.rows(q("SELECT stage, bool_or(goes_first) FROM {} GROUP BY 1", self._due)))
        self.has_repeats |= any(found.values())
        return set(found)

    def _send(self, index: int) -> None:
        query = "INSERT INTO {0} SELECT * FROM {1} WHERE {2} IN (SELECT number FROM {3} WHERE stage = {4}) ORDER BY {2}"
        parts = self._stages.all[index].table, self._held[index], ROW, self._due, index
        self.superseded[index] -= self._session.run(q(query, *parts)).rowcount

    def _drop_rejected(self) -> bool:
        """Whether a row with a shared key has been rejected since the last call."""
        numbers = [number for index in self._held for number in self._stages.all[index].rejected]
        query = q("DELETE FROM {} WHERE {} IN (SELECT unnest(%b::bigint[]))", self._shared, ROW)
        return bool(numbers and self._session.run(query, [numbers]).rowcount)


def reject_bad_values(stages: Stages) -> None:
    """As each stage would by itself, but with the keys that rounding has merged between two stages."""
    match = stages.plan.match
    for stage in stages.all:
        stage.reject_failed_checks(with_merged_keys=False)
    keys, *others = (stage.rounded_keys for stage in stages.all)
    for other in others:
        keys.take_from(other)
    if keys.has_any:
        found = keys.merged(stages.rows(match, has_values(match)), ROW, list(map(Identifier, match)), skips_nulls=True)
        for stage, errors in groupby(found, lambda error: stages.of(error[0])):
            stage.reject(errors)
