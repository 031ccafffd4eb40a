"""Reading CSV, and COPY's text format."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loadstone.formats import fields, header, lookalikes, records
from loadstone.formats.batch import Batch, Hints, Layout, Origin, Reject, Source
from loadstone.formats.data_rows import data_rows
from loadstone.formats.dialect import Dialect
from loadstone.formats.encoding import ENCODING_FIX, as_utf8, decoding_error, is_utf8, read_as
from loadstone.formats.options import ReadOptions
from loadstone.formats.records import Block
from loadstone.formats.sniff import BOX_LINE, DialectTrial, FileHead, sniff
from loadstone.runtime.arrays import Mask, holds_any, lengths_of, mask_of, matches, nulled, present
from loadstone.runtime.errors import Fix, LoadstoneError, did_you_mean
from loadstone.runtime.names import NameIndex, made_unique
from loadstone.runtime.threads import ahead
from loadstone.runtime.wording import counted, shortened

_SAMPLE_BYTES = 64 << 10
# So many records that cannot be decoded show the encoding to be wrong, unless more beyond ASCII can be.
_MANY_UNDECODABLE = 20
_FILL_FIX = Fix("fill_missing_fields", "take NULL for the last fields of a short row", True)
_EXCEL_DELIMITER_LINE = re.compile(rb'"?sep=([^\r\n])"?[ ,;\t]*(?:\r\n|\r|\n)', re.IGNORECASE)


class DelimitedReader:
    """Reads CSV or COPY text. Opening it reads the head of the file, to find the dialect and the header."""

    def __init__(self, source: Source, options: ReadOptions, hints: Hints) -> None:
        self._source, self._options = source, options
        self._skipped_lines = options.skip or 0
        trial = self._sniffed(hints)
        # Where the data starts in the text, and on which line.
        self._start, self._line = 0, self._skipped_lines + 1
        self._header = trial.found
        if trial.width > fields.MAX_FIELDS:
            raise LoadstoneError(
                f"{source.path}, line {trial.first_row.line:,}: it has over {fields.MAX_FIELDS:,} fields, the limit. "
                "Check that the file has line ends."
            )
        if self._is_guessed and trial.width == 1 and not (trial.header and trial.header.matches(hints.loose_names)):
            lookalikes.check_one_column(trial.all_rows, source.path)
        if trial.found:
            for row in trial.found.rows:
                self._pass_header(trial.block, row.line)
            names = header.column_names(trial.found, options, hints, source.path, trial.width)
            if options.sniff and not options.drop_extra_fields:
                _check_every_column_is_named(trial, trial.found, source.path)
        else:
            names = header.positional_names(trial.width, options, hints) if trial.rows or not options.sniff else []
        if names and options.drop_extra_fields and options.fill_missing_fields and not options.columns:
            # The first line may be shorter than the rows, whose expected fields must not be taken for extra ones.
            expected = max(map(len, hints.positions), default=0)
            names += made_unique((f"column_{index + 1}" for index in range(len(names), expected)), names)
        self.layout = Layout(
            options.format or "csv",
            names,
            trial.dialect,
            trial.header.line if trial.header else None,
            last_header_line=trial.found.last_of_several_lines if trial.found else None,
        )

    def batches(self) -> Iterator[Batch]:
        assert self.layout.dialect
        batches = data_rows(self._every_row, self.layout, self._options, self._header)
        return _with_quoted_nulls(batches, self._options) if self.layout.dialect.quotes_all else batches

    @staticmethod
    def reread(block: Block, layout: Layout, options: ReadOptions, path: str) -> Batch:
        batch = to_batch(block, layout, options.model_copy(update={"skip_blank_lines": False}), path)
        return _with_nulls(batch, options) if layout.dialect and layout.dialect.quotes_all else batch

    def blocks(self) -> Iterator[Block]:
        assert self.layout.dialect
        text = _from_byte(self._text(), self._start)
        return records.blocks(text, self.layout.dialect, len(self.layout.columns), self._source.path, self._line)

    @property
    def _is_guessed(self) -> bool:
        """Whether the job says nothing that shows the file to be delimited text."""
        options = self._options
        return options.sniff and not (options.format or options.delimiter or options.columns)

    def _every_row(self) -> Iterator[Batch]:
        options, undecodable = self._options, list[Reject]()
        # Decoding takes about as long as splitting, so it gets a thread.
        for block in self.blocks() if options.encoding == "utf-8" else ahead(self.blocks()):
            batch = to_batch(block, self.layout, options, self._source.path)
            if len(undecodable) < _MANY_UNDECODABLE:
                undecodable += [reject for reject in batch.rejects if reject.fix is ENCODING_FIX]
                if len(undecodable) >= _MANY_UNDECODABLE:
                    _check_encoding(undecodable, batch, options.encoding)
            yield batch

    def _text(self) -> Iterator[bytes]:
        text = as_utf8(self._source.chunks(), self._options.encoding, self._source.path)
        return records.after_lines(text, self._skipped_lines)

    def _sniffed(self, hints: Hints) -> DialectTrial:
        options, text, data, size = self._options, self._text(), b"", _SAMPLE_BYTES
        while True:
            is_whole_file = False
            while len(data) <= size and not is_whole_file:
                chunk = next(text, None)
                data, is_whole_file = data + (chunk or b""), chunk is None
            if options.sniff and size == _SAMPLE_BYTES and (stated := _EXCEL_DELIMITER_LINE.match(data)):
                options = options.model_copy(update={"delimiter": options.delimiter or stated[1].decode("latin1")})
                data, self._skipped_lines = data[stated.end() :], self._skipped_lines + 1
            if self._is_guessed:
                lookalikes.check_start(data, self._source.path)
            head = FileHead(data[:size], is_whole_file, self._skipped_lines + 1)
            trial = sniff(head, options, hints, self._source.path)
            if is_whole_file or trial.has_several_rows or (trial.first_rows and size > 1 << 20):
                return trial
            if size > records.MAX_RECORD_BYTES:
                raise records.RecordTooLargeError(self._source.path, trial.block.next_line)
            size = min(size * 32, records.MAX_RECORD_BYTES + 2)

    def _pass_header(self, block: Block, line: int) -> None:
        index = int(block.lines.searchsorted(line))
        text = block.records()[index].as_py()
        place = f"{self._source.path}, line {line:,}"
        if b"\0" in text:
            message = f"{place}: the header holds NUL bytes. If the file is text, name its encoding."
            raise LoadstoneError(message, read_as("utf-16-le"))
        if error := decoding_error(text, self._options.encoding):
            raise LoadstoneError(f"{place}: {error}.", ENCODING_FIX)
        if error := block.quoting_errors().get(index):
            raise LoadstoneError(f"{place}: {error}.")
        self._start = int(block.offsets[index + 1])
        self._line = int(block.lines[index + 1]) if index + 1 < len(block) else block.next_line


def _check_every_column_is_named(trial: DialectTrial, found: header.Header, path: str) -> None:
    if trial.dialect.trailing_delimiter or not trial.has_wider_rows:
        return
    if len(trial.rows) > 2 and all(len(row.cells) == trial.width + 1 for row in trial.rows):
        raise LoadstoneError(
            f"{path}, line {found.row.line:,}: the header has {counted(trial.width, 'name')}, but the rows have "
            f"{trial.width + 1} fields. Add the missing name, which in a file from R is the first. Or name the "
            "columns yourself with all of these settings:",
            *header.naming_fixes(found),
        )


def _check_encoding(undecodable: list[Reject], batch: Batch, encoding: str) -> None:
    """A few such records are damaged ones. Many have one cause, which is better said once."""
    decodable = np.count_nonzero(matches(batch.origin.records, r"[\x80-\xff]"))
    if encoding != "utf-8" or decodable < len(undecodable):
        first = undecodable[0]
        raise LoadstoneError(
            f"{first.file}, line {first.line:,}: the file is not {encoding}. This row cannot be decoded, "
            f"nor can at least {_MANY_UNDECODABLE - 1} more: {shortened(first.text, 80)}",
            ENCODING_FIX,
        )


def _with_quoted_nulls(batches: Iterator[Batch], options: ReadOptions) -> Iterator[Batch]:
    """For a file whose first rows have every field quoted. It raises if later rows tell "" from NULL after all."""
    has_quoted, bare_line = False, 0
    for batch in batches:
        if not bare_line and not options.fill_missing_fields:
            nulls = [~present(values) for values in batch.columns.values() if values.null_count]
            bare_line = min((int(batch.origin.lines[each.argmax()]) for each in nulls), default=0)
        changed = _with_nulls(batch, options)
        has_quoted |= changed is not batch
        if has_quoted and bare_line and not options.quoted_empty:
            raise LoadstoneError(
                f"{batch.origin.file}, line {bare_line:,} has an empty field without quotes, although the first rows "
                'have every field quoted. So "" may be empty text in this file, and not NULL.',
                Fix("quoted_empty", '"" is empty text', "text"),
                Fix("quoted_empty", '"" is NULL too', "null"),
            )
        yield changed


def _with_nulls(batch: Batch, options: ReadOptions) -> Batch:
    kept = set(map(NameIndex(batch.columns).find, options.force_not_null))
    changed = {
        name: nulled(values, is_empty)
        for name, values in batch.columns.items()
        if name not in kept and (is_empty := (lengths_of(values) == 0) & present(values)).any()
    }
    return replace(batch, columns=batch.columns | changed) if changed else batch


def _without_formulas(values: pa.Array) -> pa.Array:
    if not holds_any(values, b"="):
        return values
    return pc.replace_substring_regex(nulled(values, mask_of(pc.equal(values, '=""'))), fields.TEXT_FORMULA, r"\1")


def to_batch(block: Block, layout: Layout, options: ReadOptions, path: str) -> Batch:
    dialect = layout.dialect
    assert dialect
    origin = Origin(path, block.lines, block.records())
    undecodable = decoding_errors(block, options.encoding)
    errors = block.quoting_errors() | undecodable
    is_blank = _blank(block, dialect) if options.skip_blank_lines else np.zeros(len(block), np.bool_)
    if dialect.boxed and options.skip_blank_lines:
        is_blank |= matches(origin.records, f"(?m){BOX_LINE}")
    if layout.format == "text" and b"\\." in block.data:
        # What pg_dump puts after the data.
        is_blank |= matches(origin.records, r"^\\\.\r?\n?$")
    kept = ~is_blank
    kept[list(errors)] = False
    values, wrong, short = fields.split(
        block, kept, dialect, len(layout.columns), options.fill_missing_fields, options.drop_extra_fields
    )
    kept[list(wrong)] = False
    columns = dict(
        zip(layout.columns, map(_without_formulas, values) if dialect.text_formulas else values, strict=True)
    )
    for stated in options.force_not_null:
        if not (name := NameIndex(columns).find(stated)):
            raise LoadstoneError(f"{path} has no column {stated} to force not null.{did_you_mean(stated, columns)}")
        columns[name] = columns[name].fill_null(dialect.null)
    fixes = dict.fromkeys(short.intersection(wrong), _FILL_FIX)
    rejects = [origin.reject(index, None, why, fixes.get(index)) for index, why in sorted((errors | wrong).items())]
    return Batch(columns, origin if kept.all() else origin.only(kept), rejects, int(is_blank.sum()))


def decoding_errors(block: Block, encoding: str) -> dict[int, str]:
    if is_utf8(block.view):
        return {}
    suspects = np.flatnonzero(np.maximum.reduceat(block.view, block.offsets[:-1]) > 127).tolist()
    texts = block.records().take(suspects).to_pylist()
    return {
        index: error for index, text in zip(suspects, texts, strict=True) if (error := decoding_error(text, encoding))
    }


def _blank(block: Block, dialect: Dialect) -> Mask:
    """Records of nothing but spaces and delimiters."""
    filler = f" \t\r\n{dialect.delimiter}".encode()
    is_filler = np.zeros(256, np.bool_)
    is_filler[list(filler)] = True
    is_blank: Mask = is_filler.take(block.view.take(block.offsets[:-1]))
    if is_blank.any():
        pattern = "^[" + "".join(f"\\x{byte:02x}" for byte in filler) + "]*$"
        is_blank[is_blank] = matches(block.records().take(np.flatnonzero(is_blank)), pattern)
    return is_blank


def _from_byte(chunks: Iterator[bytes], start: int) -> Iterator[bytes]:
    for chunk in chunks:
        if start <= len(chunk):
            return chain([chunk[start:]], chunks)
        start -= len(chunk)
    return iter(())
