"""The keys that the input has, which decide the stored rows to remove. A rejected row's key counts too."""

from dataclasses import replace

import numpy as np
from psycopg.sql import Composable, Identifier

from loadstone.database.compose import equal, joined, names, q
from loadstone.database.session import Session
from loadstone.formats.batch import Reject
from loadstone.runtime import sqltext
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.wording import listed, shortened
from loadstone.tables.writer.bisection import ROW
from loadstone.tables.writer.copy_writer import Input, PendingBatch
from loadstone.tables.writer.evaluation import Computed, Evaluation
from loadstone.tables.writer.plan import WritePlan
from loadstone.tables.writer.stage import Stage
from loadstone.tables.writer.stored_rows import RowSplit

_MAX_HASHES = 1000


def value_hash(columns: list[str]) -> Composable:
    return q("left(md5(ARRAY[{}]::text), 16)", joined(q("{}::text", Identifier(name)) for name in columns))


class InputKeys:
    """A temporary table of the values of `plan.removal_key`, from every set of source columns of a write.

    A replace by a condition has no such key, and keeps only its rejects' values of `plan.unshared_columns`.
    """

    def __init__(self, session: Session, plan: WritePlan) -> None:
        self._session, self._target = session, plan.target
        self._columns = plan.removal_key or plan.unshared_columns
        # Only a rejected row has its number here.
        definitions = [*(plan.table.by_name[name].definition for name in self._columns), q("{} bigint", ROW)]
        key = plan.table.distribution_key
        self._table = session.temporary_table("keys", definitions, key if set(key) <= set(self._columns) else [])
        self._evaluations: dict[WritePlan, tuple[Evaluation, list[Composable]]] = {}
        # The first reject whose key could not be read.
        self._unreadable: Reject | None = None

    @property
    def split(self) -> RowSplit:
        matches = equal("input_key", "into_table", self._columns)
        is_in_input = q("EXISTS (SELECT 1 FROM {} input_key WHERE {})", self._table, matches)
        is_missing = q("NOT {}", is_in_input)
        return RowSplit(is_missing, is_in_input) if self._target.delete_missing else RowSplit(is_in_input, is_missing)

    @property
    def rejected(self) -> Composable:
        """A query for the number and the key of each row that was rejected before it reached a stage."""
        return q("SELECT {0}, {1} FROM {2} WHERE {0} IS NOT NULL", ROW, names(self._columns), self._table)

    def add_staged(self, stage: Stage) -> None:
        """Call this before any row is taken out of the stage."""
        for reject in stage.first_with_null(self._columns):
            self._note_unreadable(reject)
        # A replace has few values and many rows for each.
        template = "INSERT INTO {} SELECT " + "DISTINCT " * (not self._target.delete_missing) + "{} FROM {}"
        self._session.run(q(template, self._table, names(self._columns), stage.table))

    def add_rejected(self, plan: WritePlan, pending: PendingBatch) -> None:
        """The keys of the batch's rows that were rejected before they reached the stage."""
        batch = pending.batch
        for reject in batch.rejects:
            self._note_unreadable(reject)
        if not pending.rejected:
            return
        if plan not in self._evaluations:
            self._evaluations[plan] = self._evaluation(plan)
        evaluation, values = self._evaluations[plan]
        is_rejected = np.zeros(len(batch), np.bool_)
        is_rejected[pending.rejected] = True
        rows = PendingBatch(batch.only(is_rejected), range(len(pending.rejected)), self._note_unreadable)

        numbers = ",".join(map(str, (np.flatnonzero(is_rejected) + pending.numbers.start).tolist()))
        number = q("({}::bigint[])[{} + 1]", f"{{{numbers}}}", ROW)

        def insert(among_rows: Composable) -> None:
            source = q("FROM {} ext WHERE {}", evaluation.table, among_rows)
            self._session.run(q("INSERT INTO {} SELECT {} {}", self._table, joined([*values, number]), source))
            is_null = joined((q("({}) IS NULL", value) for value in values), " OR ")
            query = q("SELECT min({}) {} AND ({})", ROW, source, is_null)
            if (row := self._session.value(query)) is not None:
                self._note_unreadable(rows.batch.origin.reject(row, None, "it is empty"))

        evaluation.run(rows, evaluation.copy_writer.encode(rows), insert)

    def finish(self) -> None:
        if self._target.delete_missing and (reject := self._unreadable):
            raise LoadstoneError(
                f"{reject.file}, line {reject.line} is a bad row whose key ({listed(self._columns)}) cannot be read: "
                f"{shortened(reject.reason, 300)}. Its stored row would be removed as missing. Fix that line."
            )
        self._session.run(q("ANALYZE {}", self._table))

    def value_hashes(self) -> list[str]:
        """One for each different key. There are none if the keys are too many for a receipt to keep."""
        query = q("SELECT DISTINCT {} FROM {} LIMIT {}", value_hash(self._columns), self._table, _MAX_HASHES + 1)
        hashes = [each for (each,) in self._session.rows(query)]
        return hashes if len(hashes) <= _MAX_HASHES else []

    def _note_unreadable(self, reject: Reject) -> None:
        self._unreadable = self._unreadable or reject

    def _evaluation(self, plan: WritePlan) -> tuple[Evaluation, list[Composable]]:
        """One that takes only what the key is made from, and the SQL of the key's columns in it."""
        inputs, computed, values = [], [], []
        direct = {each.column.name: each for each in plan.direct}
        read = {name for column in self._columns for name in sqltext.names_in(plan.expression_texts.get(column, ""))}
        for number, name in enumerate(self._columns):
            if name in direct:
                inputs.append(
                    Input(direct[name].source, replace(direct[name].column, name=f"_loadstone_{number}"), name)
                )
                values.append(q("{}", Identifier(f"_loadstone_{number}")))
            else:
                computed.append(Computed(name, plan.table.by_name[name].type, plan.expressions[name]))
                values.append(plan.expressions[name])
        inputs += [each for each in plan.expression_inputs if each.column.name in read]
        return Evaluation(self._session, inputs, computed, plan), values
