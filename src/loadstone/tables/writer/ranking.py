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
# Of a key's stages that fill a column which the winner's lacks, the best for each set of columns, worst first.
_FILLING = """
    INSERT INTO {filling} SELECT number, own, dense_rank() OVER (PARTITION BY key ORDER BY best DESC) FROM (
        SELECT *, min(place) OVER (PARTITION BY key, own) AS best,
               min(place) OVER (PARTITION BY key, ({column_sets}::int[])[own + 1]) AS best_of_set FROM (
            SELECT {row} AS number, {stage} AS own, row_number() OVER better AS place,
                   first_value({row}) OVER better AS key, first_value({stage}) OVER better AS winner
            FROM {shared} WINDOW better AS (PARTITION BY {match} ORDER BY {order})) ranked
        WHERE {fills_more}) losers
    WHERE best = best_of_set"""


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
    if other rows may depend on it. With order columns, a loser that fills such a column may also have been read later.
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
        if self._plan.order and self._fills_more():
            yield from self._filling_turns()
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

    def _filling_turns(self) -> Iterator[int]:
        """Applies the losers that fill other columns, while the rest of their stages' rows are set aside."""
        session, stages, plan = self._session, self._stages.all, self._plan
        filling = session.temporary_table("filling", [SQL("number bigint, stage int, turn int")])
        sets = [frozenset(column.name for column in stage.plan.loaded) for stage in stages]
        insert = q(
            _FILLING,
            filling=filling,
            shared=self._shared,
            row=ROW,
            stage=_STAGE,
            match=names(plan.match),
            order=best_first([column.name for column in self._order.columns], plan.target.first_wins),
            column_sets="{" + ",".join(str(sets.index(each)) for each in sets) + "}",
            fills_more=joined(self._fills_more(), " OR "),
        )
        session.run(insert)
        session.run(q("CREATE INDEX ON {0} (stage); ANALYZE {0}", filling))
        aside: dict[int, Identifier] = {}
        for turn, index in session.rows(q("SELECT DISTINCT turn, stage FROM {} ORDER BY 1, 2", filling)):
            table = stages[index].table
            if index not in aside:
                aside[index] = self._copy_of(index, "aside")
                # Rows with no key stay, since a stage looks for those only in its first turn.
                query = "INSERT INTO {0} SELECT * FROM {1} WHERE {2}; DELETE FROM {1} WHERE {2}"
                session.run(q(query, aside[index], table, has_values(plan.match)))
            query = "TRUNCATE {0}; INSERT INTO {0} SELECT number, stage, true FROM {1} WHERE stage = {2} AND turn = {3}"
            session.run(q(query, self._due, filling, index, turn))
            self._send(index)
            self.has_repeats = True
            yield index
            session.run(q("TRUNCATE {}", table))
        query = "UPDATE {} SET {} = true WHERE {} IN (SELECT number FROM {})"
        session.run(q(query, self._shared, _IS_SENT, ROW, filling))
        self._drop_rejected()
        for index, rows in aside.items():
            query = "INSERT INTO {0} SELECT * FROM {1} ORDER BY {2}; ANALYZE {0} ({3})"
            session.run(q(query, stages[index].table, rows, ROW, names(plan.match)))

    def _copy_of(self, index: int, name: str) -> Identifier:
        """An empty table like the stage's."""
        stage = self._stages.all[index]
        definitions = [q("{} bigint", ROW), *(column.definition for column in stage.columns)]
        return self._session.temporary_table(name, definitions, stage.key)

    def _hold(self, index: int) -> None:
        session, stage = self._session, self._stages.all[index]
        self._held[index] = held = self._copy_of(index, "held")
        is_shared = q("{0} IN (SELECT {0} FROM {1} WHERE {2} = {3})", ROW, self._shared, _STAGE, index)
        session.run(q("INSERT INTO {} SELECT * FROM {} WHERE {}", held, stage.table, is_shared))
        self.superseded[index] = session.run(q("DELETE FROM {} WHERE {}", stage.table, is_shared)).rowcount

    def _goes_first(self) -> Composable:
        """Whether a row of the stage `own` must be applied before a better one of the later stage `winner`."""
        plans = [stage.plan for stage in self._stages.all]
        if self._plan.constraints.to_itself or any(plan.updated_unique_keys for plan in plans):
            return SQL("true")
        return joined(self._fills_more() or [SQL("false")], " OR ")

    def _fills_more(self) -> list[Composable]:
        """Tests, of which one holds if the stage `own` fills a column that the stage `winner` does not."""
        plans = [stage.plan for stage in self._stages.all]
        filling: dict[str, list[int]] = {}
        for index, plan in enumerate(plans):
            for column in plan.loaded:
                filling.setdefault(column.name, []).append(index)
        template = "(own = ANY({0}::int[]) AND winner <> ALL({0}::int[]))"
        return [q(template, str(set(each))) for each in filling.values() if len(each) < len(plans)]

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
