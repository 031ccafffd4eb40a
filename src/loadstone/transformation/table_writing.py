"""Rows into a table, through a table sink."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
from psycopg.sql import Identifier

from loadstone.database.catalog import LINEAGE_COLUMNS, Table
from loadstone.formats.batch import Batch, Layout, Origin, Reject
from loadstone.formats.infer import UsualType
from loadstone.formats.options import ReadOptions
from loadstone.formats.value_formats import Need, ValueNormalizer
from loadstone.runtime import sqltext
from loadstone.runtime.arrays import Positions
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.frozen import frozen
from loadstone.runtime.names import NameIndex
from loadstone.runtime.scratch import Spool
from loadstone.runtime.wording import listed
from loadstone.tables import creation
from loadstone.tables.destination import Destination
from loadstone.tables.file_names import in_file_order, other_orders
from loadstone.tables.lineage import RowOrigins
from loadstone.tables.naming import table_names
from loadstone.tables.report import TableReport
from loadstone.tables.sink import TableSink
from loadstone.tables.target import Target
from loadstone.tables.writer.pairing import pairs_by_name
from loadstone.tables.writer.source_types import SourceColumns
from loadstone.tables.writer.stages import by_row
from loadstone.transformation import sql_types
from loadstone.transformation.computing import FAILURE, send_errors
from loadstone.transformation.context import StepContext
from loadstone.transformation.row_step import FallibleStep
from loadstone.transformation.rows import ROW, Rows, quoted
from loadstone.transformation.zoned_values import require_zone

_PAGE_REJECTS = 5000
# What a row that the table refuses does: it counts against the error limit, or does not, or fails the step.
IfRefused = Literal["reject", "ignore", "fail"]


@frozen
class _StepOrigin(Origin):
    """Its file is the step's name, and its lines are row numbers."""

    # Where each true file starts, if the writer compares the files.
    starts: list[tuple[int, str]]

    def file_starts(self) -> list[tuple[int, str]]:
        return self.starts


class TableStepWriter:
    """Sends one step's rows to a `TableSink`, and passes on those that the table took."""

    def __init__(
        self,
        ctx: StepContext,
        destination: Destination,
        target: Target,
        if_refused: IfRefused = "reject",
        sent: Rows | None = None,
        boolean_letters: bool = False,
    ) -> None:
        """`sent` stands in for the step's rows where the table is to get other values than the steps after it."""
        self._if_refused = if_refused
        self._ctx, self._session, self._rows = ctx, destination.session, ctx.rows
        self._target = target.model_copy(update={"create": target.create or ctx.run_context.options.create})
        self.destination = destination
        # An earlier step may have created or changed the table.
        destination.refresh()
        self._sent = self._with_booleans_converted(sent or ctx.rows, boolean_letters)
        # In lower case, as SQL would fold them in a new table.
        self._types = {name.lower(): type for name, type in self._sent.postgres_types.items()}
        self._failed: Spool[Reject] = Spool()
        has_files = len(ctx.rows.origins) > 1 and all(origin.is_file for origin in ctx.rows.origins)
        self._paths = list(dict.fromkeys(origin.name for origin in ctx.rows.origins)) if has_files else []
        is_in_doubt = has_files and target.is_keyed and bool(other_orders(self._paths))
        self._compares_files = (has_files and target.refuses_shared_keys) or is_in_doubt

    def needed_sql(self) -> str | None:
        """The CREATE or ALTER that the table needs to take the rows."""
        destination, connection = self.destination, self._session.connection
        if not destination.table:
            name = Identifier(destination.schema, destination.name)
            return creation.create_statement(self._session, name, self._target, self._types).as_string(connection) + ";"
        added = table_names(self._unmatched_columns(destination.table))
        additions = ",\n".join(f"    ADD COLUMN {new} {self._types[name]}" for name, new in added.items())
        return f"ALTER TABLE {destination}\n{additions};" if added else None

    def write(self, step: FallibleStep, notes: Iterable[str] = ()) -> tuple[Rows, TableReport]:
        """The rows that the table took, and what became of them. The `notes` go into its report."""
        ctx, sink = self._ctx, self._ctx.output_tables.open_sink(self.destination, self._target, self._refused)
        self._create_or_alter(sink)
        sink.notes += notes
        self._require_zone(sink.table)
        sink.has_several_files = self._compares_files
        # Elsewhere the order cannot show, and sorting would cost time.
        is_ordered = self._target.is_keyed or self._compares_files or any(each.is_serial for each in sink.table.columns)
        batches = partial(self._batches, self._order * is_ordered)

        def normalized(needs: list[Need]) -> Iterator[Batch]:
            normalizer = ValueNormalizer(
                needs, ReadOptions(), self._layout, lambda key: None, batches, partial(iter, ())
            )
            for batch in batches():
                try:
                    converted = normalizer.apply(batch)
                except LoadstoneError as error:
                    if not error.fixes:
                        raise
                    # Its fixes are settings for reading a file, which this step does not have.
                    raise LoadstoneError(f"{error.message} Convert the column in an earlier step.") from None
                yield sink.with_lineage(converted, self._places)

        columns = SourceColumns(
            list(self._types),
            "The input",
            usual=lambda name: UsualType(self._types[name]),
            place=self._rows.place,
            has_lost_repeated_times=ctx.workspace.zone.has_repeated_times,
        )
        sink.write(columns, normalized, ctx.bad_rows.all.end_of_batch)
        ctx.bad_rows.all.end_of_input()
        self._require_whole_snapshot()
        sink.finish()
        ctx.bad_rows.all.end_of_input()
        report = sink.report(is_complete=True)
        for note in report.notes:
            self._ctx.log(note)
        ctx.output_tables.record(ctx.name, sink, self._layout, report, ctx.bad_rows.by_step.get(ctx.name))
        return self._accepted(step), report

    @property
    def _order(self) -> str:
        paths = in_file_order(self._paths, self._target.file_order)
        if paths == self._paths:
            return self._sent.order
        origins, ranks = self._rows.origins, {path: rank for rank, path in enumerate(paths)}
        return f"ORDER BY {by_row(ROW, [(each.start, ranks[each.name]) for each in origins])}, {ROW}"

    @property
    def _layout(self) -> Layout:
        # Of the formats, the one whose rejects are JSON objects of text.
        return Layout("parquet", list(self._types))

    def _require_zone(self, table: Table) -> None:
        """The sink sees each timestamptz with this zone's offset, and so cannot tell that the input had another."""
        zoned = {name for name, type in self._types.items() if type == "timestamptz"}
        used = [name for name in zoned if name not in map(str.lower, self._target.ignore)]
        sources = pairs_by_name(table, used, "The input") if self._target.pair_by_name else {}
        sources |= {
            table.index.find(name) or name: (sql or "").strip('"') for name, sql in self._target.mapping.items()
        }
        for column in table.columns:
            if column.type.builtin == "timestamp" and (source := sources.get(column.name, "")).lower() in zoned:
                require_zone(self._ctx.workspace, self._sent, column.name, quoted(source))

    def _require_whole_snapshot(self) -> None:
        """The key of a row that an earlier step has rejected never gets here, and would count as missing."""
        logs = self._ctx.bad_rows.by_step
        steps = [step for step, log in logs.items() if log.count and step != self._ctx.name]
        if self._target.delete_missing and steps:
            first = logs[steps[0]].first[0]
            raise LoadstoneError(
                f"The step {steps[0]} rejected {first.file}, line {first.line}, so the rows here may not be a whole "
                f"snapshot, and a stored row could be removed as missing by mistake. Fix that line: {first.reason}."
            )

    def _create_or_alter(self, sink: TableSink) -> None:
        """Create the table, or add columns to it, if the step says so."""
        destination, target = self.destination, self._target
        if not destination.table and target.create:
            sink.create_table(self._types)
        elif not destination.table:
            missing = destination.table_name.missing(self._session)
            raise LoadstoneError(f"{missing.message} It needs:\n{self.needed_sql()}", *missing.fixes)
        elif (lacking := self._unmatched_columns(destination.table)) and target.add_columns:
            sink.add_columns({name: self._types[name] for name in lacking})
        elif lacking:
            raise LoadstoneError(
                f"{destination} has no column for {listed(lacking)}. Leave that out with `ignore`, "
                f"or run:\n{self.needed_sql()}"
            )

    def _with_booleans_converted(self, rows: Rows, has_letters: bool) -> Rows:
        """A boolean that fills a column of numbers becomes 1 or 0. With `has_letters`, one for text is Y or N."""
        ctx, table, target = self._ctx, self.destination.table, self._target
        booleans = [name for name, type in rows.columns.items() if type == "BOOLEAN"]
        if not booleans or not table:
            return rows
        values = []
        for name in booleans:
            bare = name.lower(), quoted(name.lower())
            if any(name.lower() in sqltext.names_in(sql) for sql in target.expressions if sql not in bare):
                # That SQL expects a boolean.
                continue
            mapped = [key for key, sql in target.mapping.items() if sql in bare]
            is_paired = target.pair_by_name and not NameIndex(target.mapping).find(name)
            filled = filter(None, map(table.index.find, [*mapped, *[name] * is_paired]))
            types = [table.by_name[each].type for each in filled]
            if types and all(type.kind in ("whole", "number") for type in types):
                values.append(f"CAST({quoted(name)} AS INTEGER) AS {quoted(name)}")
            elif types and has_letters and all(type.is_text for type in types):
                values.append(f"CASE {quoted(name)} WHEN true THEN 'Y' WHEN false THEN 'N' END AS {quoted(name)}")
        return ctx.workspace.view(f"SELECT * REPLACE ({', '.join(values)}) FROM {rows.view}", rows) if values else rows

    def _unmatched_columns(self, table: Table) -> list[str]:
        target, index = self._target, NameIndex(self._types)
        mentioned = [
            *LINEAGE_COLUMNS,
            *target.ignore,
            *target.order_by,
            *(name for text in target.expressions for name in [text, *sqltext.names_in(text)]),
        ]
        used = {*map(index.find, mentioned), *pairs_by_name(table, list(self._types), "The input").values()}
        return [name for name in self._types if name not in used and target.pair_by_name]

    def _batches(self, order: str) -> Iterator[Batch]:
        rows = self._sent
        # Arrow writes numbers out faster. DuckDB knows the rest better, such as the date infinity.
        texts = [
            quoted(name) if type in ("BIGINT", "INTEGER", "DOUBLE") else sql_types.as_text(quoted(name), type)
            for name, type in rows.columns.items()
        ]
        numbers = frozenset(
            name.lower() for name, type in rows.columns.items() if sql_types.kind_of(type) in ("whole", "number")
        )
        for read in self._ctx.workspace.batches(f"SELECT {', '.join([*texts, ROW])} FROM {rows.view} {order}"):
            batch = Batch.of(pa.RecordBatch.from_arrays(read.columns[:-1], list(self._types)), self._ctx.name, 0)
            lines = read.columns[-1].to_numpy()
            origin = _StepOrigin(self._ctx.name, lines, batch.origin.records, self._file_starts(lines))
            yield replace(batch, origin=origin, numbers=numbers, types={})

    def _file_starts(self, numbers: Positions) -> list[tuple[int, str]]:
        if not self._compares_files:
            return []
        places = self._places(numbers)
        assert places.files is not None
        files, starts = np.unique(places.files, return_index=True)
        return sorted((int(start), places.paths[file]) for file, start in zip(files, starts, strict=True))

    def _places(self, numbers: Positions) -> RowOrigins:
        origins = self._rows.origins
        starts = np.array([origin.start for origin in origins])
        files = starts.searchsorted(numbers, "right") - 1
        return RowOrigins([origin.name for origin in origins], files, numbers - starts[files])

    def _refused(self, reject: Reject) -> None:
        """Keep a row that the table refused. The reject's `line` holds the row's number."""
        if self._if_refused == "fail":
            column = f" in {reject.column}" if reject.column else ""
            raise LoadstoneError(f"{self.destination} refuses a row{column}: {reject.reason}. It is {reject.text}")
        file, line = self._rows.place(reject.line)
        if self._if_refused == "ignore":
            self._ctx.bad_rows.by_step[self._ctx.name].add(replace(reject, file=file, line=line))
            return
        self._failed.append(replace(reject, record=b""))
        if not self._ctx.has_error_hop:
            self._ctx.reject(replace(reject, file=file, line=line))

    def _accepted(self, step: FallibleStep) -> Rows:
        ctx, rows, count = self._ctx, self._rows, len(self._failed)
        failures, _ = ctx.workspace.text_table(
            ["place", "reason"], map(self._failures_from, range(0, count, _PAGE_REJECTS))
        )
        if ctx.has_error_hop:
            reasons = f"SELECT {ROW}, {{'place': place, 'reason': reason}} AS {FAILURE} FROM {failures}"
            send_errors(ctx, step, rows, f"FROM {rows.view} JOIN ({reasons}) USING ({ROW})", count)
        query = f"FROM {rows.view} ANTI JOIN {failures} USING ({ROW})"
        return ctx.workspace.view(query, rows, count=rows.count - count, is_in_order=False) if count else rows

    def _failures_from(self, start: int) -> list[pa.Array]:
        page = [self._failed[index] for index in range(start, min(len(self._failed), start + _PAGE_REJECTS))]
        texts = [pa.array([getattr(each, key) for each in page], pa.string()) for key in ("column", "reason")]
        return [*texts, pa.array([each.line for each in page])]
