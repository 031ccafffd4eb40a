"""Choosing the reader for a file."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from typing import cast

import pyarrow as pa

from loadstone.formats.batch import Batch, Hints, Layout, Reader, ReaderClass, Source
from loadstone.formats.options import ReadOptions
from loadstone.formats.registry import DEFAULT, FORMATS, Format, recognize
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.names import NameIndex


class _WithSheetName:
    """Adds a last column with the sheet's name."""

    def __init__(self, reader: Reader, name: str) -> None:
        if NameIndex(reader.layout.columns).find(name):
            raise LoadstoneError(
                f"The sheet {reader.layout.sheet} has a column {name} of its own.",
                Fix("sheet_column", "give the added column another name", None, "COLUMN"),
            )
        self._reader, self._name = reader, name
        self.layout = replace(reader.layout, columns=[*reader.layout.columns, name])

    def batches(self) -> Iterator[Batch]:
        return (with_sheet_name(batch, self._name, self.layout) for batch in self._reader.batches())


def with_sheet_name(batch: Batch, column: str, layout: Layout) -> Batch:
    return replace(batch, columns=batch.columns | {column: pa.repeat(pa.scalar(layout.sheet, pa.string()), len(batch))})


def reader_class(format: Format) -> ReaderClass:
    module, _, name = format.reader_path.rpartition(".")
    return cast(ReaderClass, getattr(import_module(f"{__package__}.{module}"), name))


def open_reader(source: Source, options: ReadOptions, hints: Hints) -> Reader:
    reader = reader_class(format_of(source, options))(source, options, hints)
    is_sheet = reader.layout.sheet and reader.layout.columns
    return _WithSheetName(reader, options.sheet_column) if options.sheet_column and is_sheet else reader


def format_of(source: Source, options: ReadOptions) -> Format:
    """The format that the job states, or else the one that the file's name and first bytes show."""
    stated = _stated_or_recognized(source, options)
    # The JSON reader takes one object after another too, and can look inside each.
    is_nested = stated.name == "jsonl" and (options.records or options.unnest)
    return FORMATS["json"] if is_nested else stated


def _stated_or_recognized(source: Source, options: ReadOptions) -> Format:
    if options.format or options.widths or not options.sniff:
        return FORMATS[options.format or ("fixed" if options.widths else DEFAULT.name)]
    head = next(source.chunks(), b"")
    if head[257:262] == b"ustar":
        raise LoadstoneError(f"{source.path} is a tar archive. To load its files, name it .tar or .tar.gz.")
    return recognize(source.name, head, may_guess=not options.delimiter) or DEFAULT
