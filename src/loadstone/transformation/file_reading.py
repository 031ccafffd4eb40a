"""Files into the workspace, through the load's own readers."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from loadstone.files.content import Content
from loadstone.formats.batch import UNROUNDED, Batch, Hints, Reader
from loadstone.formats.currencies import AmountStorage, is_currency_name
from loadstone.formats.infer import TypeGuesser
from loadstone.formats.options import ReadOptions
from loadstone.formats.readers import open_reader
from loadstone.formats.value_formats import FormatHistory
from loadstone.loading.document import Source
from loadstone.loading.reading import FileRead
from loadstone.loading.reload import Decision
from loadstone.runtime.arrays import Positions
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.events import Progress
from loadstone.runtime.names import NameIndex, loose
from loadstone.runtime.threads import ahead
from loadstone.runtime.wording import listed
from loadstone.transformation import sql_types
from loadstone.transformation.context import StepContext
from loadstone.transformation.line_filters import FilteredLines, LineFilter
from loadstone.transformation.rounded_values import RoundedTimes
from loadstone.transformation.rows import Origin, Rows, unique_names

# The row numbers that each file has for its lines.
_LINES = 1 << 36
# From which a plan tells the types that are not declared.
_PLANNED_ROWS = 5000


def hints_of(ctx: StepContext, options: ReadOptions) -> Hints:
    mentioned = [*options.mentioned_names, *ctx.later_columns, *ctx.output_tables.column_names]
    return Hints(options.expected_names, mentioned=mentioned)


@dataclass
class FileInputReader:
    """Reads a step's files into one table of text, each through the `FileRead` that a load uses."""

    ctx: StepContext
    decisions: list[Decision]
    options: ReadOptions
    # Whether the declared columns take the file's first ones, whatever a header calls them.
    by_position: bool
    # Columns that are wanted as they are written.
    raw: set[str]
    file_column: str | None
    line_filters: list[LineFilter]

    @property
    def _wanted(self) -> list[Decision]:
        return [decision for decision in self.decisions if not decision.is_skipped]

    def types(self) -> dict[str, str]:
        """Of each column, as it is declared or else as all the input shows it to be."""
        declared, guesser = self.options.columns, TypeGuesser(self.options)
        if declared and all(type or name in self.raw for name, type in declared.items()):
            return {name: type or "text" for name, type in declared.items()}
        names, is_plan = list(declared), self.ctx.mode == "plan"
        # If every file is skipped, one of them still gives the columns.
        for decision in (self._wanted or self.decisions[-1:])[: 1 if is_plan else None]:
            reader = self._open(decision.content)
            names = names or reader.layout.columns
            sources = self._sources(reader, names, "")
            for batch in self._head(
                reader.batches() if reader.layout.columns else iter(()),
                _PLANNED_ROWS if is_plan else self.ctx.row_limit(None),
            ):
                found = {
                    name: batch.columns[source] for name, source in sources.items() if source and not declared.get(name)
                }
                kinds = {name: batch.types[source] for name in found if (source := sources[name]) in batch.types}
                guesser.see(replace(batch, columns=found, types=kinds))
        for remark in guesser.remarks():
            self.ctx.log(remark, "warning")
        return {name: declared.get(name) or self._guessed(name, guesser.type_of(name)) for name in names}

    def _guessed(self, name: str, type: str) -> str:
        """As in a load, a table's own column decides: in text 1.10 is not 1.1, and an array need not be JSON."""
        wanted = self.ctx.output_tables.column_types.get(loose(name))
        if (
            name in self.raw
            or wanted == "array"
            or (wanted == "text" and type in ("numeric", "date", "timestamp", "timestamptz", "boolean"))
        ):
            return "text"
        return type

    def read(self, types: dict[str, str], most: int | None) -> tuple[Rows, list[FileRead]]:
        """The files' rows, with each value as text that DuckDB can cast to its column's type."""
        names, reads = unique_names([*types, *filter(None, [self.file_column])]), list[FileRead]()
        table, total = self.ctx.workspace.text_table(names, self._texts(types, most, reads))
        origins = tuple(Origin(index * _LINES, each.content.path, True) for index, each in enumerate(self._wanted))
        rows = Rows(
            table, dict.fromkeys(names, "VARCHAR"), total, origins or (Origin(0, self.ctx.name),), len(origins) * _LINES
        )
        return rows, reads

    def _texts(self, types: dict[str, str], most: int | None, reads: list[FileRead]) -> Iterator[list[pa.Array]]:
        ctx, total, formats = self.ctx, 0, FormatHistory([])
        formats.currencies = ctx.file_receipts.stored_currencies(ctx.name)
        rounded: dict[str, RoundedTimes] = {}
        for index, decision in enumerate(self._wanted if most != 0 else ()):
            content, reader, count = decision.content, self._open(decision.content), 0
            sources = self._sources(reader, list(types), content.path)
            needs = {
                name: (source, sql_types.kind_of(sql_types.in_duckdb(types[name]) or "VARCHAR"))
                for name, source in sources.items()
                if source and name not in self.raw
            }
            read = FileRead(decision, reader, self._source(sources))
            reads.append(read)
            formats.storage_of = partial(self._amount_storage, content.path, sources)
            batches = read.batches(needs.values(), formats, partial(iter, ())) if reader.layout.columns else iter(())
            last_line = None if self.options.sniff else (self.options.skip or 0) + (self.options.header is not False)
            for batch in self._head(batches, None if most is None else most - total):
                nothing = pa.nulls(len(batch), pa.string())
                for name, (source, kind) in needs.items():
                    if kind == "date" and (source, UNROUNDED) in batch.normalized:
                        rounded.setdefault(name, RoundedTimes(name, types[name])).add(batch, source)
                columns = [
                    batch.normalized.get(needs.get(name, ("", "")), batch.columns.get(source or "", nothing))
                    for name, source in sources.items()
                ]
                lines = batch.origin.lines
                if reader.layout.sheet and not self.options.skip_blank_lines and len(batch):
                    lines, columns = _with_blank_rows(batch, columns, last_line)
                    sheet = pa.repeat(reader.layout.sheet, len(lines))
                    columns = [
                        sheet if name == self.options.sheet_column else each
                        for name, each in zip(sources, columns, strict=True)
                    ]
                    last_line = max([int(lines[-1]), *(each.line for each in batch.rejects)])
                added = [pa.repeat(content.path, len(lines))] if self.file_column else []
                yield [*columns, *added, pa.array(lines + index * _LINES, pa.int64())]
                for reject in batch.rejects:
                    ctx.reject(reject)
                ctx.bad_rows.all.end_of_batch()
                total, count = total + len(lines), count + len(lines) + len(batch.rejects)
                ctx.run_context.emit(
                    Progress(content.path, content.position, content.file.size, total, ctx.bad_rows.all.count)
                )
            # With a limit, it has read further than it was wanted.
            read.rows = count
            ctx.bad_rows.bound(content.path, count)
            content.release()
            if most is not None and total >= most:
                break
        for each in rounded.values():
            each.report(ctx)

    def _amount_storage(
        self, path: str, sources: dict[str, str | None], name: str, columns: tuple[str, ...]
    ) -> AmountStorage:
        settings = [path] * bool(self.file_column)
        tracked = self.ctx.file_receipts.inputs.get(self.ctx.name)
        if tracked and any(is_currency_name(each) for each in self.ctx.output_tables.column_names):
            # A later step may name the currency.
            settings.append(tracked.recipe)
        own = next(own for own, source in sources.items() if source == name)
        telling = [source for each, source in sources.items() if source in columns and is_currency_name(each)]
        return AmountStorage(own, list(filter(None, telling)), settings)

    def _open(self, content: Content) -> Reader:
        options = self.options.model_copy(update={"columns": {}}) if self.by_position else self.options
        own = [name for name in self.options.columns if name != options.sheet_column]
        positions = [own] if self.by_position and options.drop_extra_fields else []
        source = FilteredLines(content, options, self.line_filters) if self.line_filters else content
        hints = replace(hints_of(self.ctx, options), positions=positions, head_only=self.ctx.is_preview)
        return open_reader(source, options, replace(hints, mentioned=[*hints.mentioned, *own]))

    def _sources(self, reader: Reader, names: list[str], path: str) -> dict[str, str | None]:
        own = reader.layout.columns
        if self.by_position:
            # The sheet's name has no position.
            sheet = self.options.sheet_column
            fields = (name for name in own if name != sheet)
            return {name: name if name == sheet and name in own else next(fields, None) for name in names}
        index = NameIndex(own)
        sources = {name: index.find(name) for name in names}
        odd = [name for name in names if not sources[name]] + [name for name in own if name not in sources.values()] * (
            not self.options.columns
        )
        if path and own and odd and not reader.layout.traits.has_optional_columns:
            raise LoadstoneError(
                f"{path} differs from the first file in: {listed(odd)}. Read it with a step of its own."
            )
        return sources

    def _head(self, all_batches: Iterator[Batch], most: int | None) -> Iterator[Batch]:
        with closing(ahead(all_batches, stop=self.ctx.run_context.stop)) as batches:
            for batch in batches:
                if most is not None and len(batch) >= most:
                    last = batch.origin.lines[most - 1]
                    yield replace(
                        batch.only(batch.origin.lines <= last),
                        rejects=[each for each in batch.rejects if each.line < last],
                    )
                    return
                most = most and most - len(batch)
                yield batch

    def _source(self, sources: dict[str, str | None]) -> Source:
        """The options as a load has them, with each stated value format under the file's own name for its column."""
        formats: dict[str, Any] = {
            key: {sources.get(name) or name: text for name, text in getattr(self.options, key).items()}
            for key in ("date_format", "decimal", "percent")
        }
        formats["mixed_currencies"] = [sources.get(name) or name for name in self.options.mixed_currencies]
        return Source.model_construct(**dict(self.options) | formats)


def _with_blank_rows(batch: Batch, columns: list[pa.Array], last_line: int | None) -> tuple[Positions, list[pa.Array]]:
    """A workbook's reader passes over blank rows. This puts back those since `last_line`, and gives each row's line."""
    own = batch.origin.lines
    span = np.arange(own[0] if last_line is None else min(last_line + 1, own[0]), own[-1] + 1)
    lines = np.setdiff1d(span, [each.line for each in batch.rejects])
    places = pa.array(own.searchsorted(lines), mask=~np.isin(lines, own))
    return lines, [each.take(places) for each in columns]
