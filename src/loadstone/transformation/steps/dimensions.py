"""Steps that keep a dimension table, and give each row its surrogate key."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated

from psycopg.sql import Composable
from pydantic import BeforeValidator, Field

from loadstone.database.catalog import Column, Table, sequence_of
from loadstone.database.compose import q
from loadstone.database.defaults import without_varying_default
from loadstone.database.session import Session
from loadstone.graph.user_sql import refusals_explained
from loadstone.runtime.documents import Several, Texts, setting
from loadstone.runtime.errors import LoadstoneError, UsageError
from loadstone.runtime.sqltext import literal
from loadstone.tables.target import Target
from loadstone.tables.version_marks import NONE, find_flags, mark_for_no_end, named_counter
from loadstone.transformation import decimals
from loadstone.transformation.context import StepContext
from loadstone.transformation.dimension_plan import DimensionPlan, DimensionShape, Validity
from loadstone.transformation.dimension_rounding import rounding_notes
from loadstone.transformation.generated_keys import with_keys
from loadstone.transformation.rows import ROW, Rows, all_quoted, quoted, unique_names
from loadstone.transformation.steps.join_keys import Key
from loadstone.transformation.steps.lookup import LookupColumn
from loadstone.transformation.steps.table_input import ReadsTypes, TableInput
from loadstone.transformation.steps.table_output import ToTable
from loadstone.transformation.steps.text_keys import WithTextKeys
from loadstone.transformation.table_reading import QueryReader, texts_of
from loadstone.transformation.table_writing import TableStepWriter

# Each column of the table with the incoming column that fills it. A list names columns that are alike on both sides.
Pairs = Annotated[
    dict[str, str],
    BeforeValidator(
        lambda value: (
            {name: name for name in ([value] if isinstance(value, str) else value)}
            if isinstance(value, str | list) and all(isinstance(name, str) for name in value)
            else value
        )
    ),
]


class _Keyed(WithTextKeys):
    icon = "fingerprint"

    table: str = setting("TABLE or SCHEMA.TABLE.", pick="table")
    keys: Annotated[Pairs, Field(min_length=1)] = setting(
        "Each column of the natural key, with the incoming column that it must equal.", pick="column pairs"
    )
    surrogate_key: str = setting("The table's generated key, which each row gains.")
    key_name: str | None = setting("Its name in the rows, if that is to be another.", None, rare=True)


class _Versioned(_Keyed):
    valid_from: str = setting("The column for the time at which a version begins.", "valid_from")
    valid_to: str = setting("The column for the time at which a version ends.", "valid_to")
    time_column: str | None = setting("The incoming column with each row's time. Default: now.", None, "column")
    unknown_key: int | None = setting("The key that stands for a row with no match, such as 0.", None, rare=True)


class DimensionLookup(ReadsTypes, _Versioned):
    """Adds to each row the surrogate key, and other columns, of the version that holds at the row's time. It sees what
    earlier steps have written."""

    type, title, folder = "dimension_lookup", "Dimension lookup", "Rows"

    take: Several[LookupColumn] = setting("More columns to add.", [])
    nulls_match: bool = setting("NULL equals NULL.", True, rare=True)
    ignore_padding: bool = setting("If a key's column is a char(n): spaces at the end do not count.", True, rare=True)

    def run(self, ctx: StepContext) -> Rows:
        wanted = [self.valid_from, self.valid_to, *(each.column for each in self.take)]
        rows, side = ctx.rows, _stored_rows(ctx, self, wanted, self.keep_padding, self.tinyint1_is_boolean)
        time = rows.sql(self.time_column, "a") if self.time_column else literal(_now(ctx, self))
        start, end = side.sql(self.valid_from, "b"), side.sql(self.valid_to, "b")
        time = f"CAST({time} AS {side.type(self.valid_from)})"
        holds = f"{time} IS NOT NULL AND coalesce({start} <= {time}, true) AND coalesce({time} < {end}, true)"
        for name in () if self.nulls_match else self.keys.values():
            holds += f" AND {rows.sql(name, 'a')} IS NOT NULL"
        return _with_matches(ctx, self, side, holds, self.unknown_key, self.take, self.ignore_padding)


class _DimensionOutput(_Keyed, ToTable):
    """Any row that the table refuses fails the step, since a version that is left out would break the history."""

    folder = "Output"

    sequence: str | None = setting(
        "The sequence that gives new keys. Default: the column's own, or else the highest key plus one.",
        None,
        rare=True,
    )

    @classmethod
    def outlets(cls, settings: dict[str, object]) -> list[str]:
        return []

    @abstractmethod
    def shape(self, table: Table, plain: DimensionShape) -> DimensionShape:
        """`plain` has the keys."""

    @abstractmethod
    def sources(self) -> tuple[str | None, list[str]]:
        """The incoming column with the time, and those for the shape's `fed` columns."""

    def with_unnamed(self, session: Session, shape: DimensionShape) -> DimensionShape:
        """With a part for the table's columns that the step does not name."""
        return shape

    def previewed(self, ctx: StepContext) -> Rows:
        """With the keys that the table has now."""
        return _with_matches(ctx, self, _stored_rows(ctx, self, []), "true")

    def target(self, rows: Rows) -> Target:
        return Target(table=self.table)

    def run(self, ctx: StepContext) -> Rows:
        if ctx.is_preview or ctx.databases.has_committed(self.database):
            return self.previewed(ctx)
        destination = ctx.databases.destination(self.database, self.table)
        destination.refresh()
        session, table = destination.session, destination.require_table()
        (key,) = _columns(table, [self.surrogate_key])
        # A dry run must not use up a sequence's numbers.
        sequence = (self.sequence or sequence_of(session, table, key)) if ctx.mode == "run" else None
        shape = self.shape(table, DimensionShape(table, key, _columns(table, list(self.keys)), sequence=sequence))
        shape = self.with_unnamed(session, shape)
        with refusals_explained(f"{table} cannot take the rows"), session.own_settings():
            plan = DimensionPlan(session, shape)
            notes = rounding_notes(ctx, session, plan, shape, self._send_rows(ctx, session, plan, shape))
            plan.work_out()
        if (number := plan.row_out_of_time()) is not None:
            raise LoadstoneError(
                "The row from {}, line {} is dated before the latest version of its key, ".format(
                    *ctx.rows.place(number)
                )
                + "and differs from what held then. Versions can be added only at the end of a history."
            )
        if shape.unknown_key is not None:
            plan.check_unknown_row()
        changes = [
            (plan.unknown_row() if shape.unknown_key is not None else None, Target(table=self.table)),
            # The old versions end first, since a unique index on the current ones needs that.
            (plan.updates(), Target(table=self.table, mode="update", match=[key.name])),
            (plan.inserts(carrying=True) if shape.carried else None, Target(table=self.table)),
            (plan.inserts(), Target(table=self.table)),
        ]
        for query, target in changes:
            if query and ((rows := _fetched(ctx, session, query)).count or query is changes[-1][0]):
                self._write(ctx, rows, target, notes if query is changes[-1][0] else [])
        return with_keys(ctx, _fetched(ctx, session, plan.keys_by_row()), self.key_name or key.name)

    def _send_rows(self, ctx: StepContext, session: Session, plan: DimensionPlan, shape: DimensionShape) -> Rows:
        """Returns them as they were sent."""
        rows = self.with_stored_spellings(ctx, self.rounded(ctx), shape.table, self.keys, nulls_match=True)
        time, names = self.sources()
        if time and (
            number := ctx.workspace.value(f"SELECT min({ROW}) FROM {rows.view} WHERE {rows.sql(time)} IS NULL")
        ):
            raise LoadstoneError("The row from {}, line {} has no time in ".format(*rows.place(number)) + f"{time}.")
        texts = [rows.text(time) if time else "NULL", *map(rows.text, names)]
        for index, column in enumerate(shape.fed, 1):
            if column.type.kind in ("whole", "number") and rows.type(names[index - 1]) == "BOOLEAN":
                texts[index] = f"CAST({rows.sql(names[index - 1])} AS INTEGER)"
            elif column.type.kind == "whole":
                texts[index] = rf"regexp_replace({texts[index]}, '\.0*$', '')"
        picked = ", ".join(f"CAST({text} AS VARCHAR) AS c{index}" for index, text in enumerate(texts))
        sent = ctx.workspace.view(f"SELECT {picked}, {ROW} FROM {rows.view}", rows)
        session.copy_rows(q("COPY {} FROM STDIN", plan.input), texts_of(ctx, sent, sent.columns))
        return sent

    def _write(self, ctx: StepContext, rows: Rows, target: Target, notes: list[str]) -> None:
        destination = ctx.databases.destination(self.database, self.table)
        writer = TableStepWriter(replace(ctx, main=rows), destination, target, "fail")
        report = writer.write(self, notes)[1]
        ctx.log(f"{report.table}: {report.counts_in_words}")


class Dimension(_DimensionOutput, _Versioned):
    """Keeps a slowly changing dimension, and adds to each row the surrogate key of its version. A new key gets its
    first version. A change to a tracked column ends the current version and begins the next."""

    type, title = "dimension", "Dimension"

    track: Pairs = setting(
        "The columns whose change makes a new version, each with its incoming column.", {}, "column pairs"
    )
    overwrite: Pairs = setting("The columns that change in the current version.", {}, "column pairs")
    overwrite_all: Pairs = setting(
        "The columns that change in every version of the key.", {}, "column pairs", rare=True
    )
    version: str | None = setting(
        "The column that numbers a key's versions from 1, or none. Default: one such as version.", None, rare=True
    )
    current_flag: str | None = setting(
        "The column that marks the current version, or none. Default: one such as is_current.", None, rare=True
    )
    first_valid_from: str | None = setting(
        "When a key's first version begins, such as 1900-01-01. Default: at its row's time.", None, rare=True
    )
    current_valid_to: str | None = setting(
        "When a current version ends, such as 9999-12-31. Default: as in the table, or NULL.", None, rare=True
    )
    inserted_at: Texts = setting("The columns that get the time at which a version is added.", [], rare=True)
    updated_at: Texts = setting("The columns that get the time at which a version is changed.", [], rare=True)
    carry_forward: bool = setting(
        "A new version keeps the previous one's values in the columns that the step does not name.", True, rare=True
    )

    def sources(self) -> tuple[str | None, list[str]]:
        parts = self.keys, self.track, self.overwrite, self.overwrite_all
        return self.time_column, [name for part in parts for name in part.values()]

    def shape(self, table: Table, plain: DimensionShape) -> DimensionShape:
        start, end = _columns(table, [self.valid_from, self.valid_to])
        if {start.type.kind, end.type.kind} != {"date"}:
            raise LoadstoneError(f"{start.name} and {end.name} of {table} must be dates or timestamps.")
        shape = replace(
            plain,
            tracked=_columns(table, list(self.track)),
            overwritten=_columns(table, list(self.overwrite)),
            overwritten_in_all=_columns(table, list(self.overwrite_all)),
            validity=Validity(start, end, self.first_valid_from, self.current_valid_to, bool(self.time_column)),
            version=table.column(self.version, "the step") if self.version and self.version != NONE else None,
            inserted_at=_columns(table, self.inserted_at),
            updated_at=_columns(table, self.updated_at),
            unknown_key=self.unknown_key,
        )
        named = [each.name for each in [shape.surrogate_key, start, end, *shape.fed]]
        if twice := next((name for name in named if named.count(name) > 1), None):
            raise UsageError(f"The step gives {twice} two roles. Name it once.")
        return shape

    def with_unnamed(self, session: Session, shape: DimensionShape) -> DimensionShape:
        assert shape.validity
        open_end = self.current_valid_to or mark_for_no_end(session, shape.table, shape.validity.end)
        validity = replace(shape.validity, open_end=open_end)
        free = [each for each in shape.unnamed if self.carry_forward and not each.generated]
        version = shape.version if self.version else named_counter(free)
        flags = find_flags(session, shape.table, self.current_flag, free, validity.is_open("into_table"))
        shape = replace(shape, validity=validity, current_flags=flags, version=version)
        return replace(shape, carried=without_varying_default(session, shape.unnamed)) if self.carry_forward else shape

    def previewed(self, ctx: StepContext) -> Rows:
        lookup = DimensionLookup.model_construct(**{key: getattr(self, key) for key in _Versioned.model_fields})
        return lookup.run(ctx)


class Combination(_DimensionOutput):
    """Adds to each row the surrogate key of its combination of values, and inserts the combinations that the table
    lacks. NULL equals NULL."""

    type, title = "combination", "Combination lookup"

    inserted_at: Texts = setting("The columns that get the time at which a row is added.", [], rare=True)

    def sources(self) -> tuple[str | None, list[str]]:
        return None, list(self.keys.values())

    def shape(self, table: Table, plain: DimensionShape) -> DimensionShape:
        return replace(plain, inserted_at=_columns(table, self.inserted_at))


def _columns(table: Table, names: list[str]) -> list[Column]:
    return [table.column(name, "the step") for name in names]


def _fetched(ctx: StepContext, session: Session, query: Composable) -> Rows:
    """As text."""
    return QueryReader(ctx, session, query.as_string(session.connection)).all_rows(None)


def _now(ctx: StepContext, step: _Keyed) -> str:
    """By the clock that dates new versions."""
    if ctx.databases.external(step.database):
        return ctx.run_context.now().isoformat(" ")
    return str(ctx.databases.session(step.database).value("SELECT clock_timestamp()::text"))


def _stored_rows(
    ctx: StepContext, step: _Keyed, others: list[str], keep_padding: bool = False, tinyint1_is_boolean: bool = False
) -> Rows:
    reading = TableInput(
        database=step.database, table=step.table, keep_padding=keep_padding, tinyint1_is_boolean=tinyint1_is_boolean
    )
    rows = reading.fetch_side(ctx, [step.surrogate_key, *step.keys, *others])
    return decimals.narrowed(ctx.workspace, rows)


def _with_matches(
    ctx: StepContext,
    step: _Keyed,
    side: Rows,
    condition: str,
    unknown_key: int | None = None,
    take: list[LookupColumn] | None = None,
    ignore_padding: bool = True,
) -> Rows:
    rows, key = ctx.rows, side.sql(step.surrogate_key, "b")
    # The incoming value is read as the table's type, as it is when the table is written.
    tests = [
        Key(column=own, other=name, convert="column", ignore_padding=ignore_padding).sql(
            rows, side, True, step.collated(ctx, side, name)
        )
        for name, own in step.keys.items()
    ]
    tests += [condition] + [f"{key} <> {unknown_key}"] * (unknown_key is not None)
    matches = (
        f"SELECT a.{ROW}, arg_max(b.{ROW}, {key}) AS chosen "
        f"FROM {rows.view} a JOIN {side.view} b ON {' AND '.join(tests)} GROUP BY ALL"
    )
    default = None if unknown_key is None else str(unknown_key)
    taken = [LookupColumn(column=step.surrogate_key, name=step.key_name, default=default), *(take or [])]
    names = unique_names([each.name or side.name(each.column) for each in taken], rows.columns)
    added = [f"{each.sql(ctx.workspace, side)} AS {quoted(name)}" for each, name in zip(taken, names, strict=True)]
    joins = f"{rows.view} a LEFT JOIN ({matches}) m USING ({ROW}) LEFT JOIN {side.view} b ON b.{ROW} = m.chosen"
    for each, name in zip(taken, names, strict=True):
        each.inspect(ctx, side, joins, name)
    query = f"SELECT {', '.join([*all_quoted(rows.columns, 'a'), *added, f'a.{ROW}'])} FROM {joins}"
    return ctx.workspace.materialized(ctx.workspace.view(query, rows, is_in_order=False), ctx.name, always=True)
