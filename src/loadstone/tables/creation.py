"""Making a table for a source, or adding the columns that a source has gained."""

from dataclasses import replace

import psycopg
from psycopg.sql import SQL, Composable, Identifier

from loadstone.database import faults
from loadstone.database.catalog import LINEAGE_COLUMNS, Column, Table, describe
from loadstone.database.compose import expression, joined, names, q
from loadstone.database.session import Session
from loadstone.database.types import Types
from loadstone.runtime import sqltext
from loadstone.runtime.errors import LoadstoneError, did_you_mean
from loadstone.runtime.names import NameIndex, made_unique
from loadstone.tables.naming import table_names
from loadstone.tables.target import Target
from loadstone.tables.version_marks import NONE


def create_statement(session: Session, name: Identifier, target: Target, types: dict[str, str]) -> Composable:
    definitions, distribution = _design(session, target, types)
    body = joined(definitions, ",\n    ")
    return q("CREATE TABLE {} (\n    {}\n){}", name, body, session.server.distribution(distribution))


def _design(session: Session, target: Target, types: dict[str, str]) -> tuple[list[Composable], list[str]]:
    """The definitions of its columns and its key, and the columns that it is distributed by."""
    columns = _with_mapping(session, target, types)
    if not columns:
        raise LoadstoneError("The input has no columns to make a table from.")
    key = _among(target.match, columns, "the match columns")
    distribution = _among(target.distributed_by, columns, "the distribution key") or key
    if target.mode == "history":
        columns |= {name: SQL("timestamptz") for name in (target.valid_from, target.valid_to)}
        columns |= {flag: SQL("boolean")} if (flag := target.current_flag) and flag != NONE else {}
        key = [*key, target.valid_from] if key else []
    columns |= dict.fromkeys(LINEAGE_COLUMNS if target.lineage else (), SQL("bigint"))
    definitions = [q("{} {}", Identifier(column), type) for column, type in columns.items()]
    definitions += [q("PRIMARY KEY ({})", names(key))] if key else []
    return definitions, distribution


def create_table(
    session: Session, schema: str, name: str, target: Target, types: dict[str, str], dry_run: bool
) -> Table:
    if dry_run:
        made = session.temporary_table("planned", *_design(session, target, types))
    else:
        made = Identifier(schema, name)
        session.run(create_statement(session, made, target, types))
    table = describe(session, session.value("SELECT %s::text::regclass::oid", [made.as_string(session.connection)]))
    return replace(table, label=f"{sqltext.quoted(schema)}.{sqltext.quoted(name)}")


def add_columns(session: Session, table: Table, types: dict[str, str], dry_run: bool) -> tuple[Table, list[Column]]:
    known = Types(session)
    new_names = made_unique(table_names(list(types)).values(), taken=table.by_name)
    added = [Column(name, known.named(type)) for name, type in zip(new_names, types.values(), strict=True)]
    if dry_run:
        return replace(table, columns=table.columns + added, planned_columns=added), added
    additions = joined(q("ADD COLUMN {}", column.definition) for column in added)
    session.run(q("ALTER TABLE {} {}", table.identifier, additions))
    return describe(session, table.oid), added


def add_lineage(session: Session, table: Table) -> Table:
    """Columns with no default are added without rewriting the table."""
    if wrong := [
        table.by_name[name]
        for name in LINEAGE_COLUMNS
        if name in table.by_name and table.by_name[name].type.kind != "whole"
    ]:
        raise LoadstoneError(f"Lineage needs {wrong[0].name} of {table} to be a bigint. Change or drop that column.")
    additions = joined(
        q("ADD COLUMN {} bigint", Identifier(name)) for name in LINEAGE_COLUMNS if name not in table.by_name
    )
    statement = q("ALTER TABLE {} {}", table.identifier, additions)
    try:
        with session.savepoint():
            session.run(statement)
    except (psycopg.errors.InsufficientPrivilege, psycopg.errors.WrongObjectType) as error:
        raise LoadstoneError(
            f"The lineage columns cannot be added to {table}: {faults.reason_of(error)}. "
            f"Have the table's owner run:\n\n{statement.as_string(session.connection)};\n"
        ) from None
    return describe(session, table.oid)


def _with_mapping(session: Session, target: Target, types: dict[str, str]) -> dict[str, Composable]:
    """A mapped column has the type of its expression."""
    known, index, new_names = Types(session), NameIndex(types), table_names(list(types))
    ignored = {index.find(name) for name in [*target.ignore, *LINEAGE_COLUMNS]}
    renamed = {index.find(text.strip('"')) for text in target.mapping.values() if text}
    columns = {
        new_names[name]: known.named(type).sql
        for name, type in types.items()
        if target.pair_by_name and name not in ignored and name not in renamed
    }
    for stated, text in target.mapping.items():
        name = NameIndex(columns).find(stated) or table_names([stated])[stated]
        if not text or not text.strip():
            columns.pop(name, None)
        elif source := index.find(text.strip('"')):
            columns[name] = known.named(types[source]).sql
        else:
            read = {each: types[found] for each in sqltext.names_in(text) if (found := index.find(each))}
            if any(token.text == "/" for token in sqltext.tokens(text)):
                # The load reads whole numbers as numeric unless the table has their column, so a quotient has decimals.
                stored = NameIndex([*columns, *target.mapping])
                read |= {each: "numeric" for each, type in read.items() if type == "bigint" and not stored.find(each)}
            columns[name] = _type_of(session, known, text, read)
    return columns


def _type_of(session: Session, known: Types, text: str, read: dict[str, str]) -> Composable:
    for types in (read, dict.fromkeys(read, "text")):
        nulls = [q("CAST(NULL AS {}) AS {}", known.named(type).sql, Identifier(name)) for name, type in types.items()]
        query = q("SELECT {} FROM (SELECT {} OFFSET 0) ext LIMIT 0", expression(text), joined(nulls or [SQL("1")]))
        error: psycopg.Error | None = session.planning_error(query)
        if not error:
            result = session.run(query).pgresult
            assert result
            type = known.of(result.ftype(0), result.fmod(0))
            return SQL("text") if type.builtin == "unknown" else type.sql
    assert error
    raise LoadstoneError(f"The database refuses the mapping {text}: {faults.reason_of(error)}.")


def _among(stated: list[str], columns: dict[str, Composable], role: str) -> list[str]:
    index = NameIndex(columns)
    for name in stated:
        if not index.find(name):
            raise LoadstoneError(
                f"The input has no column {name}, which is named in {role}.{did_you_mean(name, columns)}"
            )
    return [index.find(name) or name for name in stated]
