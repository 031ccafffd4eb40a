"""Moving a column's sequence past the values that a load has stored in it, so that the next INSERT does not collide."""

import re

from psycopg.sql import SQL, Identifier

from loadstone.database.catalog import Column, Table, sequence_of
from loadstone.database.compose import q
from loadstone.database.session import Session

_ONLY_NEXTVAL = re.compile(r"nextval\('.+'::regclass\)")
_RIGHTS = """SELECT has_sequence_privilege(%(name)s, 'SELECT') AND has_sequence_privilege(%(name)s, 'UPDATE')
                    AND has_column_privilege(%(table)s::oid, %(column)s, 'SELECT')"""


def advance_sequence(session: Session, table: Table, column: Column) -> str | None:
    """Returns a note for the report. A sequence only ever moves forward, since a rollback does not undo this."""
    # A default that does more than take the next value gives values that are not the sequence's own.
    is_plain = column.identity or _ONLY_NEXTVAL.fullmatch(column.default or "")
    name = sequence_of(session, table, column) if is_plain else None
    if not name or column.type.builtin not in ("int2", "int4", "int8", "numeric"):
        return None
    if not session.value(_RIGHTS, {"name": name, "table": table.oid, "column": column.name}):
        fix = q("SELECT setval({}, max({})) FROM {}", name, Identifier(column.name), SQL(str(table)))
        return (
            f"The input gave {column.name} its values, and this role may not move the sequence {name} past them. "
            f"If it is behind, an INSERT may collide, and its owner should run: {fix.as_string(session.connection)}"
        )
    ((step, lowest, highest),) = session.rows(session.server.sequence_limits(name))
    furthest, is_past = map(SQL, ("max", ">") if step > 0 else ("min", "<"))
    # The sequence can never give a value outside its limits.
    query = "SELECT {0}({1})::bigint FROM {2} WHERE {1} BETWEEN {3} AND {4}"
    value = session.value(q(query, furthest, Identifier(column.name), table.identifier, lowest, highest))
    # One statement, to leave other sessions as little time as possible between the comparison and the change.
    move = "SELECT setval({0}, {1}) FROM {2} WHERE {1} {3} last_value OR ({1} = last_value AND NOT is_called)"
    if value is None or session.value(q(move, name, value, SQL(name), is_past)) is None:
        return None
    return f"Moved the sequence {name} on to {value}, which {column.name} now holds."
