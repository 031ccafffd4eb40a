"""Keys that may be the same only because a time without an offset lies in the hour which the clocks repeat."""

from psycopg.sql import SQL, Identifier

from loadstone.database.compose import joined, names, q
from loadstone.database.session import Session
from loadstone.database.time_zone import clock_shift, is_second_showing
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.wording import counted
from loadstone.tables.writer.bisection import ROW
from loadstone.tables.writer.changes import is_same
from loadstone.tables.writer.stages import Stages, has_values

_LATER = Fix("repeated_hour", "take them all as the later moment, so that one row wins", "later")
# Of a key's rows, those in doubt are taken as the earlier and the later moment in turn.
_IN_DOUBT = """
    INSERT INTO {found} SELECT number, first, last, is_unclear AND place % 2 = 1 AND first < last,
                               unclear % 2 = 0 OR unclear = 1 FROM (
        SELECT number, is_unclear, min(number) OVER same_key AS first, max(number) OVER same_key AS last,
               sum(is_unclear::int) OVER same_key AS unclear,
               sum(is_unclear::int) OVER (same_key ORDER BY number) AS place
        FROM (SELECT {row} AS number, {key},
                     {row} IN (SELECT unnest({unclear}::bigint[])) OR {all_unclear} AS is_unclear FROM {rows} ext) ext
        WINDOW same_key AS (PARTITION BY {aliases})) counted
    WHERE unclear > 0"""
_CHANGING = """
    SELECT min(ext.{row})
    FROM (SELECT * FROM {stage} WHERE {row} IN (SELECT number FROM {found} WHERE first = last) OFFSET 0) ext
    JOIN {table} into_table ON {matches} WHERE {changes}"""


def settle_repeated_hour(session: Session, stages: Stages, column: str, follows_commit: bool) -> str | None:
    """Raises, unless the job says to take such rows in turn. Then it moves their times, and gives a note.

    `follows_commit` says that an earlier file of the run has committed.
    """
    plan, time = stages.plan, Identifier(column)
    has_zone = plan.table.by_name[column].type.builtin == "timestamptz"
    is_in_hour = is_second_showing(q("{}::timestamptz", time))
    aliases = [f"c{index}" for index in range(len(plan.match))]
    found = session.temporary_table(
        "in_doubt", [SQL("number bigint, first bigint, last bigint, is_earlier bool, is_paired bool")]
    )
    unclear = ",".join(str(number) for stage in stages.all for number in stage.unclear_times.get(column, ()))
    query = q(
        _IN_DOUBT,
        found=found,
        row=ROW,
        unclear=f"{{{unclear}}}",
        all_unclear=plan.has_lost_repeated_times,
        key=joined(q("{} AS {}", *map(Identifier, pair)) for pair in zip(plan.match, aliases, strict=True)),
        rows=stages.rows(plan.match, q("{} AND {}", has_values(plan.match), is_in_hour)),
        aliases=names(aliases),
    )
    if not session.run(query).rowcount:
        return None
    if (single := session.value(q("SELECT min(number) FROM {} WHERE first = last", found))) is not None:
        if has_zone:
            _refuse_rejected_partner(session, stages, column, single)
        # The second reading may have the values of the first. Only in another run is it more likely sent again.
        even_unchanged = follows_commit or plan.target.repeated_hour == "in_order"
        _refuse_stored_partner(session, stages, column, found, even_unchanged)
    query = q("SELECT first, last, is_paired FROM {} WHERE first < last ORDER BY is_paired, first LIMIT 1", found)
    if not (pairs := session.rows(query)):
        return None
    ((first, last, is_paired),) = pairs
    is_paired &= has_zone
    if plan.target.repeated_hour == "ask" or not is_paired:
        raise _question(session, stages, column, (first, last), is_paired)
    is_earlier = q("{} IN (SELECT number FROM {} WHERE is_earlier)", ROW, found)
    moved = sum(
        session.run(
            q("UPDATE {0} SET {1} = {1} - {2} WHERE {3}", stage.table, time, clock_shift(time), is_earlier)
        ).rowcount
        for stage in stages.all
    )
    return (
        f"{column} has {counted(moved, 'time')} in a repeated hour that two rows shared as a key. "
        "The first row of each pair was moved from the later moment to the earlier."
    )


def _refuse_rejected_partner(session: Session, stages: Stages, column: str, single: int) -> None:
    """The row `single` would be taken as the later moment, which may be that of a reject."""
    # A job that expects pairs has lost one's other row, even if no reject's time can be read.
    expects_pairs = stages.plan.target.repeated_hour == "in_order"
    for stage in stages.all:
        numbers = set(stage.unstaged).intersection(stage.unclear_times.get(column, ()))
        if numbers := numbers or set(stage.unstaged if expects_pairs else ()):
            file, line = stage.place(min(numbers))
        elif expects_pairs and stage.first_unread:
            file, line = stage.plan.place(stage.first_unread)
        else:
            continue
        raise LoadstoneError(
            f"{_place(stages, single)} has {_time(session, stages, column, single)}. The bad row in {file}, "
            f"line {line} may be the other of the two. Fix that line, or give the times their offsets.",
            _LATER,
        )


def _refuse_stored_partner(
    session: Session, stages: Stages, column: str, found: Identifier, even_unchanged: bool
) -> None:
    for stage in stages.all:
        plan = stage.plan
        deletes = plan.delete_when.value if plan.delete_when else SQL("false")
        changes = q("{} OR NOT {} OR {}", even_unchanged, is_same(plan), deletes)
        tables = {"stage": stage.table, "found": found, "table": plan.table.content}
        # Rolled back, to release the lock: strengthening it later could deadlock.
        with session.rolled_back():
            number = session.value(q(_CHANGING, row=ROW, matches=plan.matches_stored, changes=changes, **tables))
        if number is not None:
            raise LoadstoneError(
                f"{_place(stages, number)} has {_time(session, stages, column, number)}. The stored row with that key "
                f"may be for the other moment, and one row would be lost. {_advice(stages, column)}",
                _LATER,
            )


def _place(stages: Stages, number: int) -> str:
    return "{}, line {}".format(*stages.of(number).place(number))


def _time(session: Session, stages: Stages, column: str, number: int) -> str:
    query = "SELECT {}::timestamp::text FROM {} WHERE {} = {}"
    time = session.value(q(query, Identifier(column), stages.of(number).table, ROW, number))
    return f"{column} {time}, which the clocks of {session.value('SHOW TimeZone')} show twice"


def _advice(stages: Stages, column: str) -> str:
    if stages.plan.table.by_name[column].type.builtin == "timestamp":
        return f"Change the type of {column} to timestamptz, which can hold both."
    return "Give the times their offsets."


def _question(session: Session, stages: Stages, column: str, rows: tuple[int, int], is_paired: bool) -> LoadstoneError:
    first, last = (_place(stages, number) for number in rows)
    in_order = Fix(
        "repeated_hour", "take a key's first row as the earlier moment, and its second as the later", "in_order"
    )
    return LoadstoneError(
        f"{first} and {last} both have {_time(session, stages, column, rows[0])}. "
        "They may be two moments, and one row would be lost. " + _advice(stages, column),
        *[in_order] * is_paired,
        _LATER,
    )
