"""Columns to the rows of a COPY stream, with no loop over the rows."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from loadstone.database.casts import Cast
from loadstone.runtime.arrays import Bytes, Mask, Positions, bytes_of, cut, held_among, lengths_of, offsets_of

_BINARY_START = b"PGCOPY\n\xff\r\n\0" + struct.pack(">ii", 0, 0)
_BINARY_END = struct.pack(">h", -1)
_TEXT_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r", '"': "\\042"}


@dataclass(frozen=True)
class CopyRows:
    data: Bytes
    format: str
    # Where each row starts. In text, the line ends tell.
    offsets: Positions | None = None

    def body(self, kept: Mask | None = None) -> memoryview:
        """Rows can be left out without encoding the others again."""
        return (self.data if kept is None else bytes_of(self._rows.filter(pa.array(kept)))).data

    @cached_property
    def _rows(self) -> pa.Array:
        offsets = np.append(0, np.flatnonzero(self.data == ord("\n")) + 1) if self.offsets is None else self.offsets
        return cut(self.data, offsets, pa.binary())


def framed(bodies: Iterable[memoryview], format: str) -> Iterable[bytes | memoryview]:
    return chain([_BINARY_START], bodies, [_BINARY_END]) if format == "binary" else bodies


def binary_rows(casts: list[Cast]) -> CopyRows:
    """A value that is not sure goes as NULL."""
    count = len(casts[0].sure)
    # Neighbours of fixed size are packed together by numpy, since each piece costs the join a copy for every row.
    pieces: list[pa.Array] = []
    fixed: list[NDArray[np.generic]] = [np.full(count, len(casts), ">i2")]
    for cast in casts:
        is_full = cast.sure.all()
        values = _fixed_if_even(cast.values) if is_full and isinstance(cast.values, pa.Array) else cast.values
        size = values.itemsize if isinstance(values, np.ndarray) else lengths_of(values)
        fixed.append(np.broadcast_to(np.asarray(size if is_full else np.where(cast.sure, size, -1), ">i4"), count))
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
    rows = pc.binary_join_element_wise(*pieces, b"", null_handling="replace")
    return CopyRows(bytes_of(rows), "binary", offsets_of(rows))


def text_rows(columns: list[pa.Array]) -> CopyRows:
    escaped = []
    for column in columns:
        for character in held_among(column, "".join(_TEXT_ESCAPES).encode()).decode():
            column = pc.replace_substring(column, character, _TEXT_ESCAPES[character])
        escaped.append(column.fill_null("\\N") if column.null_count else column)
    # With nothing left that needs quotes, Arrow's CSV writer is the fastest way to join the columns.
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none", batch_size=4096)
    out = pa.allocate_buffer(sum(len(bytes_of(column)) + len(column) for column in escaped))
    csv.write_csv(pa.record_batch(escaped, names=[""] * len(escaped)), pa.FixedSizeBufferWriter(out), options)
    return CopyRows(np.frombuffer(out, np.uint8), "text")


def _fixed_if_even(text: pa.Array) -> "NDArray[np.generic] | pa.Array":
    """Codes of one length can be packed with their neighbours."""
    data = bytes_of(text)
    size, rest = divmod(len(data), len(text) or 1)
    return data.view(f"V{size}") if size and not rest and lengths_of(text).max() == size else text


def _packed(parts: list[NDArray[np.generic]]) -> pa.Array:
    records = np.empty(len(parts[0]), [(f"f{number}", part.dtype) for number, part in enumerate(parts)])
    for number, part in enumerate(parts):
        records[f"f{number}"] = part
    return _as_binary(records, None)


def _as_binary(values: NDArray[np.generic], valid: Mask | None) -> pa.Array:
    offsets = np.arange(0, (len(values) + 1) * values.itemsize, values.itemsize, dtype=np.int32)
    return cut(values.view(np.uint8), offsets, pa.binary(), valid)
