"""The columns that mark a key's current version and number its versions, in history mode and in dimensions."""

import re
from collections.abc import Iterable

from psycopg.sql import SQL, Composable, Identifier, Literal

from loadstone.database.catalog import Column, Table
from loadstone.database.compose import q
from loadstone.database.session import Session
from loadstone.runtime import sqltext
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.frozen import frozen
from loadstone.runtime.names import snake_case

# As a setting: the table has no such column, whatever its names suggest.
NONE = "none"
_CURRENT = {"current", "curr", "latest", "iscurrent", "islatest"}
_FLAG = {"is", "flag", "flg", "ind", "indicator", "yn", "iscurrent", "islatest"}
_NUMBER = {"no", "nr", "num", "number"}
_QUALIFIERS = {"row", "record", "rec", "version", "dw", "dwh", "scd", "scd2", "etl", "meta", "sys"}
_OPPOSITES = {"y": "n", "yes": "no", "t": "f", "true": "false", "1": "0", "j": "n", "current": "expired"}


@frozen
class CurrentFlag:
    column: Column
    # How the table writes its two values.
    yes: str
    no: str

    def value(self, is_current: Composable) -> Composable:
        return self.column.type.cast(q("CASE WHEN {} THEN {} ELSE {} END", is_current, self.yes, self.no))


def named_flags(columns: Iterable[Column]) -> list[Column]:
    """Those named like `is_current`. Any type but boolean needs a word for a flag, as `current` may be amperes."""
    return [
        column
        for column in columns
        if (words := _words(column)) & _CURRENT
        and words <= _CURRENT | _FLAG | _QUALIFIERS
        and (column.type.builtin == "bool" or (words & _FLAG and _can_be_flag(column)))
    ]


def named_counter(columns: Iterable[Column]) -> Column | None:
    """The whole number with a name such as `version` or `version_no`."""
    found = (each for each in columns if "version" in (words := _words(each)) and words <= _NUMBER | _QUALIFIERS)
    return next((each for each in found if _is_exact_number(each) and not each.is_serial), None)


def mark_for_no_end(session: Session, table: Table, valid_to: Column) -> str | None:
    """The time, such as 9999-12-31, that the table has in place of NULL in its current versions."""
    query = "SELECT min({0})::text FROM {1} into_table WHERE {0} > now() + interval '50 years'"
    mark: str | None = session.value(q(query, Identifier(valid_to.name), table.content))
    return mark


def find_flags(
    session: Session, table: Table, stated: str | None, free: list[Column], is_current: Composable
) -> list[CurrentFlag]:
    """`free` has the columns that the input does not fill. In `is_current`, the table's row is `into_table`.

    Raises if one of those may be the flag, since it would stay set in every closed version.
    """
    if stated == NONE:
        return []
    columns = [table.column(stated, "the current flag")] if stated else named_flags(free)
    for column in () if columns else free:
        if _looks_like_flag(session, table, column, is_current):
            raise LoadstoneError(
                f"Does {column.name} of {table} mark a key's current version? The input does not fill it. Choose one:",
                Fix("current_flag", "it does: clear it when a version is closed", sqltext.quoted(column.name)),
                Fix("current_flag", "it does not: every version keeps its value", NONE),
            )
    return [_with_values(session, table, column, is_current) for column in columns]


def _looks_like_flag(session: Session, table: Table, column: Column, is_current: Composable) -> bool:
    """Whether it is set in the current versions and in no other, or will be by its default."""
    default = _constant_default(column).lower()
    is_boolean, starts_set = column.type.builtin == "bool", default in _OPPOSITES
    has_flag_name = _words(column) & {*_FLAG, "active", "valid"}
    if not (is_boolean or (_can_be_flag(column) and (has_flag_name or default == "y"))):
        return False
    is_set = q("lower({}::text) = ANY({}::text[])", Identifier("into_table", column.name), Literal(list(_OPPOSITES)))
    query = "SELECT 1 FROM {} into_table WHERE {} LIMIT 1"
    if session.value(q(query, table.content, q("({} IS TRUE) <> ({})", is_set, is_current))):
        return False
    return starts_set or bool(session.value(q(query, table.content, is_set)))


def _with_values(session: Session, table: Table, column: Column, is_current: Composable) -> CurrentFlag:
    if column.generated or not _can_be_flag(column):
        raise LoadstoneError(
            f"{column.name} of {table} cannot be the current flag. "
            "Name a boolean, a number or a text that is not generated."
        )
    if column.type.category not in "ES":
        return CurrentFlag(column, "1", "0")
    query = "SELECT {0}::text FROM {1} into_table WHERE {2} ({3}) AND {0} IS NOT NULL LIMIT 1"
    name = Identifier("into_table", column.name)
    current, closed = (session.value(q(query, name, table.content, SQL(word), is_current)) for word in ("", "NOT"))
    labels = (
        session.value(q("SELECT enum_range(NULL::{})::text[]", SQL(column.type.bare)))
        if column.type.category == "E"
        else []
    )
    yes = current or next((each for each in (_constant_default(column), *labels) if each.lower() in _OPPOSITES), "Y")
    if opposite := _OPPOSITES.get(yes.lower()):
        opposite = opposite.upper() if yes.isupper() else opposite.capitalize() if yes.istitle() else opposite
    if len(labels) == 2 and yes in labels:
        opposite = labels[1 - labels.index(yes)]
    if not (no := closed if closed and closed != yes else opposite):
        raise LoadstoneError(
            f"{column.name} of {table} is {yes} in a current version, but no closed version shows its other value. "
            "Use Y and N, or make it a boolean.",
            Fix("current_flag", "leave the column alone", NONE),
        )
    return CurrentFlag(column, yes, no)


def _can_be_flag(column: Column) -> bool:
    """A boolean, an enum, a text, a bit or a number."""
    return column.type.category in "BESV" or _is_exact_number(column)


def _is_exact_number(column: Column) -> bool:
    return column.type.kind == "whole" or column.type.builtin == "numeric"


def _constant_default(column: Column) -> str:
    match = re.fullmatch(r"B?'?(\w+)'?(::.+)?", column.default or "")
    return match[1] if match else ""


def _words(column: Column) -> set[str]:
    return set(snake_case(column.name).split("_"))
