"""What a job and its table suggest about how a file is laid out."""

from loadstone.database.catalog import Table
from loadstone.formats.batch import Hints
from loadstone.loading.document import Source
from loadstone.runtime import sqltext
from loadstone.tables.target import Target
from loadstone.tables.writer.pairing import version_columns, version_marks


def hints_for(source: Source, target: Target, table: Table | None) -> Hints:
    mentioned = [name for text in target.expressions for name in sqltext.names_in(text)]
    if not table:
        return Hints(source.expected_names, mentioned=[*mentioned, *_listed_columns(source, target)])
    versions = version_columns(table, target)
    writable = [column for column in table.columns if not column.generated and column.name not in versions]
    unnumbered = [column for column in writable if not column.is_serial]
    unmapped = [column for column in unnumbered if column.name not in target.mapping]
    choices = [unnumbered] if target.skip_serial_columns else [writable, unnumbered, table.columns, unmapped]
    if marks := version_marks(table, target):
        choices += [[column for column in columns if column.name not in marks] for columns in choices]
    reads_by_name_only = not any(
        [target.mapping, target.where, target.update_when, target.delete_when, target.order_by, target.add_columns]
    )
    return Hints(
        names=[*table.by_name, *source.expected_names, *mentioned],
        positions=[
            [column.name for column in columns] for columns in choices[: None if source.sniff else 1] if columns
        ],
        any_width=source.sniff and any(name.startswith("column_") for name in mentioned),
        sufficient=[column.name for column in writable if reads_by_name_only],
        binary_names=[column.name for column in table.columns if column.type.builtin == "bytea"],
        text_names=[each.name for each in unmapped if each.type.category == "S" and each.name not in mentioned],
        array_names=[column.name for column in table.columns if column.type.category == "A"],
        scalar_names=[each.name for each in table.columns if each.type.category != "A" and each.type.kind != "json"],
        any_names=target.add_columns,
    )


def _listed_columns(source: Source, target: Target) -> list[str]:
    keys = [*target.match, *target.order_by, *target.replace_by, *target.distributed_by]
    others = [*target.mapping, *target.ignore, *target.update_columns, *target.track_columns]
    return [*keys, *others, *source.mentioned_names]
