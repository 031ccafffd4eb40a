"""A merge as one MERGE statement, which reads each stored row once where deciding first would read it twice."""

from psycopg.sql import SQL, Composable, Identifier

from loadstone.database.compose import equal, joined, names, q
from loadstone.database.lookups import is_by_lookups, lookups_preferred
from loadstone.database.session import Session
from loadstone.runtime.sqltext import tokens
from loadstone.tables.counts import Counts
from loadstone.tables.writer.changes import Merges, assignments, is_older, is_same, overriding
from loadstone.tables.writer.plan import WritePlan
from loadstone.tables.writer.strategies.staged import StagedWhole


class SingleMerge(StagedWhole):
    """Stages all the input and applies it with one MERGE. If that refuses a row, it goes on as `StagedWhole` does."""

    @classmethod
    def supports(cls, session: Session, plan: WritePlan) -> bool:
        table = plan.table
        is_plain_job = plan.target.mode == "merge" and not plan.dry_run
        is_plain_table = table.stores_rows_as_sent and not table.has_triggers and not plan.constraints.to_itself
        # MERGE cannot say beforehand which rows it will change.
        if plan.before_images:
            return False
        if not (session.server.has_merge and is_plain_job and is_plain_table and plan.match_is_unique):
            return False
        if (plan.delete_when and plan.constraints.incoming) or _conditions_may_read_tables(session, plan):
            return False
        # Rolled back, to release the lock that planning takes: strengthening it later could deadlock.
        with session.rolled_back(), lookups_preferred(session):
            columns = plan.loaded + [each.column for each in plan.carried]
            stand_in = session.temporary_table("stage", [column.definition for column in columns])
            statement = _statement(plan, stand_in, _Tallies(session))
            return not session.planning_error(statement) and is_by_lookups(session, statement, "into_table")

    def _apply(self) -> Counts:
        changes = self._staged_apply.changes
        assert isinstance(changes, Merges)
        self.stage.reject_failed_checks()
        changes.reject_null_keys()
        done: list[Counts] = []
        self._session.attempt(lambda: done.append(Counts(superseded=changes.drop_superseded()) + self._merge()))
        return done[0] if done else self._staged_apply.apply(expects_errors=True)

    def _merge(self) -> Counts:
        """No key may be staged twice. Look-ups keep the rows in the order that they were read."""
        tallies = _Tallies(self._session)
        statement = _statement(self.plan, self.stage.table, tallies)
        with lookups_preferred(self._session):
            # Before PostgreSQL 17, only EXPLAIN gives the count of each action.
            (done,) = self._session.value(q("EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {}", statement))
        counts = {how: int(done["Plan"][f"Tuples {how.title()}"]) for how in ("inserted", "updated", "deleted")}
        skipped = tallies.collect()
        return Counts(**counts, **skipped, unchanged=int(done["Plan"]["Tuples Skipped"]) - sum(skipped.values()))


class _Tallies:
    """Counts why rows were skipped, in temporary sequences, since MERGE reports only how many were."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._sequences: dict[str, Identifier] = {}

    def counted(self, condition: Composable, count: str) -> Composable:
        """The condition, which now adds one to the named count whenever it is true."""
        self._sequences[count] = sequence = self._session.temporary_name(count)
        self._session.run(q("CREATE TEMP SEQUENCE {}", sequence))
        return q("CASE WHEN {} THEN nextval({}) > 0 END", condition, self._name(sequence))

    def collect(self) -> dict[str, int]:
        counts = {}
        for count, sequence in self._sequences.items():
            counts[count] = self._session.value(q("SELECT nextval({}) - 1", self._name(sequence)))
            self._session.run(q("DROP SEQUENCE {}", sequence))
        return counts

    def _name(self, sequence: Identifier) -> str:
        return sequence.as_string(self._session.connection)


def _conditions_may_read_tables(session: Session, plan: WritePlan) -> bool:
    """Such a query would be planned for look-ups only, and a function might see the merge half done."""
    conditions = filter(None, [plan.update_when, plan.delete_when])
    words = [token.name.lower() for each in conditions for token in tokens(each.text)]
    if not words or {"select", "table"}.intersection(words):
        return bool(words)
    query = "SELECT 1 FROM pg_proc WHERE pronamespace <> 11 AND lower(proname) = ANY(%s) LIMIT 1"
    return bool(session.value(query, [words]))


def _statement(plan: WritePlan, staged: Composable, tallies: _Tallies) -> Composable:
    """It decides as `Merges` does, and evaluates the conditions in the same order."""
    table, loaded, actions = plan.table.identifier, [column.name for column in plan.loaded], []
    if plan.compares_order_with_stored:
        actions.append(q("WHEN MATCHED AND {} THEN DO NOTHING", tallies.counted(is_older(plan), "superseded")))
    if plan.delete_when:
        # With no match, MERGE has no stored row to name, and the condition must see one of NULLs.
        alone = q("(SELECT {} FROM (SELECT (NULL::{}).*) into_table)", plan.delete_when.value, table)
        actions.append(q("WHEN MATCHED AND {} THEN DELETE", plan.delete_when.value))
        actions.append(q("WHEN NOT MATCHED AND {} THEN DO NOTHING", tallies.counted(alone, "unmatched")))
    if plan.updates:
        allowed = plan.update_when.value if plan.update_when else SQL("true")
        changes = q("CASE WHEN NOT {} THEN {} END", is_same(plan), allowed)
        actions.append(q("WHEN MATCHED AND {} THEN UPDATE SET {}", changes, assignments(plan)))
    return q(
        "MERGE INTO {} into_table USING {} ext ON {} {} WHEN NOT MATCHED THEN INSERT ({}) {} VALUES ({})",
        *(table, staged, equal("ext", "into_table", plan.match), joined(actions, " ")),
        *(names(loaded), overriding(plan), names(loaded, "ext")),
    )
