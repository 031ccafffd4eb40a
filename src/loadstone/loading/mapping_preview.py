"""A job's mapping, checked by its database and tried on the first rows of its first file. Nothing is written."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from loadstone.database.catalog import Table, TableName
from loadstone.database.constraints import Constraints
from loadstone.database.session import Session, open_session
from loadstone.formats.batch import Batch, Hints, Layout, Reject
from loadstone.formats.infer import TypeGuesser
from loadstone.formats.readers import open_reader
from loadstone.formats.value_formats import ValueNormalizer
from loadstone.loading.document import Load, Source
from loadstone.loading.hints import hints_for
from loadstone.loading.mapping_findings import MappedColumn, MappingPreview
from loadstone.loading.reading import amount_storage, source_columns, with_file_name
from loadstone.loading.sources import find_contents
from loadstone.runtime import sqltext
from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.names import NameIndex
from loadstone.tables import creation
from loadstone.tables.lineage import LINEAGE_SOURCES, Lineage, RowOrigins
from loadstone.tables.target import Target
from loadstone.tables.writer.changes import Inserts
from loadstone.tables.writer.copy_writer import PendingBatch
from loadstone.tables.writer.pairing import pairs_by_name, version_columns, version_marks
from loadstone.tables.writer.plan import WritePlan
from loadstone.tables.writer.preview import sample_changes
from loadstone.tables.writer.source_types import ExpressionError, SourceColumns
from loadstone.tables.writer.stage import Stage

_ROWS = 5
_LOCK_SECONDS = 5


def preview_mapping(job: Load, context: RunContext) -> MappingPreview:
    source, target = job.for_target(job.target[0]).source, job.target[0]
    with ExitStack() as resources:
        session = resources.enter_context(
            open_session(context.database_url(job.database), context, _LOCK_SECONDS, job.time_zone)
        )
        session.begin()
        name = TableName(target.table)
        table = name.find(session)
        if not table and not target.create:
            raise name.missing(session)
        contents = find_contents(source, context, resources, head_only=True)
        if not contents:
            raise LoadstoneError("There is no file to try the mapping on.")
        hints: Hints = replace(hints_for(source, target, table), head_only=True)
        reader = open_reader(contents[0], source, hints)
        batch = next(reader.batches(), None)
        table = table or _planned_table(session, name, job, reader.layout, batch)
        columns = source_columns(source, reader.layout, contents[0].path.rpartition("/")[2], lambda: batch)
        constraints = Constraints(session, table)
        preview = MappingPreview(
            _columns(table, constraints, columns, target),
            [sqltext.quoted(each) for each in columns.names],
            problems=[],
            fixes=[],
        )
        try:
            plan = _plan(session, table, constraints, target, columns, preview)
            if batch:
                with session.errors_explained():
                    _try_rows(session, plan, _normalized(plan, source, reader.layout, batch), preview)
        except LoadstoneError as error:
            preview.problems.append(error.message)
            preview.fixes += error.fixes
        return preview


def _planned_table(session: Session, name: TableName, job: Load, layout: Layout, batch: Batch | None) -> Table:
    guesser, target = TypeGuesser(job.source), job.target[0]
    if batch:
        guesser.see(batch)
    types = {each: job.source.columns.get(each) or guesser.type_of(each) for each in layout.columns}
    # With every column, so that one which has been left out can be put back.
    unmapped = Target(table=target.table, create=True, match=target.match).model_copy(
        update=target.model_dump(include={"mode", "valid_from", "valid_to", "current_flag"})
    )
    filled = {column: text for column, text in target.mapping.items() if text}
    try:
        with session.savepoint():
            return creation.create_table(
                session, name.schema(session), name.name, unmapped.model_copy(update={"mapping": filled}), types, True
            )
    except LoadstoneError:
        return creation.create_table(session, name.schema(session), name.name, unmapped, types, True)


def _columns(table: Table, constraints: Constraints, source: SourceColumns, target: Target) -> list[MappedColumn]:
    ignored, versions = set(map(NameIndex(source.names).find, target.ignore)), version_columns(table, target)
    pairs = pairs_by_name(table, [name for name in source.names if name not in ignored], source.origin)
    versions += [name for name in version_marks(table, target) if name not in pairs]
    key = [part for unique in constraints.unique if unique.is_primary for part in unique.parts]
    return [
        MappedColumn(
            each.name,
            each.type.short,
            is_required=each.not_null and not each.has_default,
            is_generated=each.generated,
            is_set_by_history=each.name in versions,
            is_key=sqltext.quoted(each.name) in key,
            partner=sqltext.quoted(pairs[each.name]) if each.name in pairs and not each.generated else None,
            error=None,
            values=[],
        )
        for each in table.columns
    ]


def _plan(
    session: Session,
    table: Table,
    constraints: Constraints,
    target: Target,
    source: SourceColumns,
    preview: MappingPreview,
) -> WritePlan:
    """A refused expression is noted and set aside, so that the others are still checked."""
    while True:
        try:
            return WritePlan(session, table, constraints, target, source, dry_run=True)
        except ExpressionError as error:
            column = next((each for each in preview.columns if each.name == error.column and not each.error), None)
            if not column:
                raise
            column.error = error.reason
            others = {name: text for name, text in target.mapping.items() if table.index.find(name) != column.name}
            target = target.model_copy(update={"mapping": others | {column.name: "NULL"}})


def _normalized(plan: WritePlan, source: Source, layout: Layout, batch: Batch) -> Batch:
    needs = [(each.source, each.column.type.kind) for each in plan.inputs if each.source not in LINEAGE_SOURCES]
    storage_of = amount_storage(plan.table, plan.target, source, plan.target.create)
    normalizer = ValueNormalizer(
        needs, source, layout, lambda key: None, lambda: iter(()), lambda: iter(()), storage_of
    )
    batch = normalizer.apply(with_file_name(batch, source))
    # Only a table that keeps lineage reads these columns.
    batch = Lineage(reserve=lambda: 1).added_to(batch, RowOrigins([batch.origin.file], None, batch.origin.lines))
    return batch.only(np.arange(len(batch)) < _ROWS)


def _try_rows(session: Session, plan: WritePlan, batch: Batch, preview: MappingPreview) -> None:
    rejects: list[Reject] = []
    stage, pending = Stage(session, plan, rejects.append), PendingBatch(batch, range(len(batch)), rejects.append)
    if len(batch):
        stage.add(pending, stage.copy_writer.encode(pending))
    samples = sample_changes(session, plan, Inserts(session, plan, stage).pending)
    for column in preview.columns:
        column.values = (
            [] if column.error else [each.values[column.name] for each in samples if column.name in each.values]
        )
    preview.problems += [f"Line {each.line} would be a reject: {each.reason}." for each in rejects]
