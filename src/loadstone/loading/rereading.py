"""The records of rejects, read again as a batch."""

import re
from dataclasses import replace

import numpy as np

from loadstone.formats.batch import Batch, Layout, Reject
from loadstone.formats.dialect import Dialect
from loadstone.formats.encoding import ENCODING_FIX, as_utf8, decoding_error
from loadstone.formats.options import ReadOptions
from loadstone.formats.readers import reader_class, with_sheet_name
from loadstone.formats.records import cut_block
from loadstone.runtime.errors import LoadstoneError
from loadstone.tables.audit.export import terminated


def restated(layout: Layout, options: ReadOptions) -> Layout:
    """The layout, with whatever a corrected job states about the dialect."""
    if not layout.dialect:
        return layout
    stated = options.model_dump(include={"delimiter", "quote", "escape", "null", "trim"}, exclude_none=True)
    dialect = replace(layout.dialect, **stated)
    return replace(layout, dialect=replace(dialect, escape="") if dialect.escape == dialect.quote else dialect)


def reread(rejects: list[Reject], layout: Layout, options: ReadOptions) -> Batch:
    """The rejects are of one file."""
    path = rejects[0].file
    if layout.traits.is_whole_file:
        whole = cut_block(b"", Dialect(quote=""), 1, 1, is_last=True)
        whole = replace(whole, data=rejects[0].record, lines=np.array([rejects[0].line]))
        return reader_class(layout.traits).reread(whole, layout, options, path)
    dialect = layout.dialect or Dialect(quote="")
    valid, broken = [], []
    for reject in (_decoded(reject, options.encoding) for reject in rejects):
        if error := _record_error(reject.record, dialect):
            broken.append(replace(reject, column=None, reason=error))
        else:
            valid.append(reject)
    text = b"".join(terminated(reject.record, dialect) for reject in valid)
    block = cut_block(text, dialect, len(layout.columns), 1, is_last=True)
    block = replace(block, lines=np.array([reject.line for reject in valid], np.int64))
    batch = reader_class(layout.traits).reread(block, layout, options, path)
    if layout.sheet and options.sheet_column:
        batch = with_sheet_name(batch, options.sheet_column, layout)
    return replace(batch, rejects=batch.rejects + broken)


def corrected(reject: Reject, correction: bytes, encoding: str) -> bytes:
    """A reject is shown with \\xe4 for a byte that is no text. Where a correction keeps that, it means the byte."""
    shown = reject.text.encode()
    if shown == reject.record:
        return correction
    raw = reject.record.decode(errors="surrogateescape")
    escapes = {f"\\x{ord(mark) & 0xFF:02x}": mark for mark in re.findall("[\0\udc80-\udcff]", raw)}
    text = correction.decode(errors="surrogateescape")
    restored = re.sub(r"\\x[0-9a-f]{2}", lambda match: escapes.get(match[0], match[0]), text)
    if restored != text and re.search("[\udc80-\udcff]", restored):
        # The record will be decoded as a whole, so what was typed into it must be in the same encoding.
        restored = "".join(mark if mark in raw else _encoded(mark, encoding, reject) for mark in restored)
    return restored.encode(errors="surrogateescape")


def _encoded(character: str, encoding: str, reject: Reject) -> str:
    try:
        return character.encode("ascii" if encoding == "utf-8" else encoding).decode("ascii", "surrogateescape")
    except UnicodeEncodeError:
        raise LoadstoneError(
            f"The correction of {reject.file}, line {reject.line:,} has {character} beside bytes in another encoding. "
            "Type the characters that those bytes stand for too, or name their encoding.",
            ENCODING_FIX,
        ) from None


def _decoded(reject: Reject, encoding: str) -> Reject:
    """A record that was not UTF-8 is still in its file's own bytes."""
    if encoding == "utf-8" or not decoding_error(reject.record, encoding):
        return reject
    return replace(reject, record=b"".join(as_utf8(iter([reject.record]), encoding, reject.file)))


def _record_error(record: bytes, dialect: Dialect) -> str | None:
    """Each is tried alone, so that one with an open quote cannot swallow the next."""
    if not record.strip():
        return "the text is blank. To be rid of the reject, dismiss it"
    if not any(mark and mark.encode() in record for mark in (dialect.quote, dialect.escape, "\n", "\r")):
        return None
    block = cut_block(terminated(record, dialect) * 2, dialect, 0, 1, is_last=True)
    alone = cut_block(terminated(record, dialect), dialect, 0, 1, is_last=True)
    return alone.quoting_errors().get(0) or (None if len(block) == 2 else "the text is not exactly one record")
