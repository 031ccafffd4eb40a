"""Columns to the rows of a COPY stream, with no loop over the rows."""

import struct
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from loadstone.database.casts import Cast
from loadstone.runtime.arrays import Mask, bytes_of, cut, holds_any, lengths_of, offsets_of

_BINARY_START = b"PGCOPY\n\xff\r\n\0" + struct.pack(">ii", 0, 0)
_BINARY_END = struct.pack(">h", -1)
_TEXT_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


@dataclass(frozen=True)
class CopyRows:
    # One value for each row, so that rows can be left out without encoding the others again.
    rows: pa.Array
    format: str

    def stream(self, kept: Mask) -> list[bytes | memoryview]:
        body = bytes_of(self.rows if kept.all() else self.rows.filter(pa.array(kept))).data
        return [_BINARY_START, body, _BINARY_END] if self.format == "binary" else [body]


def binary_rows(casts: list[Cast]) -> CopyRows:
    """A value that is not sure goes as NULL."""
    count = len(casts[0].sure)
    # Neighbours of fixed size are packed together by numpy, since each piece costs the join a copy for every row.
    pieces: list[pa.Array] = []
    fixed: list[NDArray[np.generic]] = [np.full(count, len(casts), ">i2")]
    for cast in casts:
        values, is_full = cast.values, cast.sure.all()
        size = values.itemsize if isinstance(values, np.ndarray) else lengths_of(values)
        fixed.append((np.broadcast_to(size, count) if is_full else np.where(cast.sure, size, -1)).astype(">i4"))
        if isinstance(values, np.ndarray) and is_full:
            fixed.append(values)
            continue
        if isinstance(values, np.ndarray):
            variable = _as_binary(values, cast.sure)
        else:
            variable = cut(bytes_of(values), offsets_of(values), pa.binary(), None if is_full else cast.sure)
        pieces += [_packed(fixed), variable]
        fixed = []
    if fixed:
        pieces.append(_packed(fixed))
    return CopyRows(pc.binary_join_element_wise(*pieces, b"", null_handling="replace"), "binary")


def text_rows(columns: list[pa.Array]) -> CopyRows:
    escaped = []
    for column in columns:
        for character, escape in _TEXT_ESCAPES.items():
            if holds_any(column, character.encode()):
                column = pc.replace_substring(column, character, escape)
        escaped.append(column)
    # The empty last piece ends each row with a tab, which then becomes the line end.
    rows = pc.binary_join_element_wise(*escaped, "", "\t", null_handling="replace", null_replacement="\\N")
    bytes_of(rows)[offsets_of(rows)[1:] - 1] = ord("\n")
    return CopyRows(rows, "text")


def _packed(parts: list[NDArray[np.generic]]) -> pa.Array:
    records = np.empty(len(parts[0]), [(f"f{number}", part.dtype) for number, part in enumerate(parts)])
    for number, part in enumerate(parts):
        records[f"f{number}"] = part
    return _as_binary(records, None)


def _as_binary(values: NDArray[np.generic], valid: Mask | None) -> pa.Array:
    offsets = np.arange(0, (len(values) + 1) * values.itemsize, values.itemsize, dtype=np.int32)
    return cut(values.view(np.uint8), offsets, pa.binary(), valid)
