"""Moving between Arrow's string arrays and numpy without copying."""

import struct
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Positions = NDArray[np.signedinteger[Any]]

# Below this, a call into numpy costs more than it saves, since it also hands the interpreter to another thread.
_FEW_BYTES = 64 << 10
_OFFSET = struct.Struct("i")

NOWHERE: Positions = np.empty(0, np.int64)


def offsets_of(strings: pa.Array) -> Positions:
    """Where each value starts in `bytes_of(strings)`, and where the last one ends."""
    offsets = np.frombuffer(memoryview(strings.buffers()[1]), np.int32, len(strings) + 1, 4 * strings.offset)
    return offsets - offsets[0] if offsets[0] else offsets


def lengths_of(strings: pa.Array) -> Positions:
    offsets = offsets_of(strings)
    return offsets[1:] - offsets[:-1]


def bytes_of(strings: pa.Array) -> Bytes:
    """All the values, end to end."""
    _, offsets, data = strings.buffers()
    if not len(strings) or data is None:
        return np.empty(0, np.uint8)
    first = 4 * strings.offset
    (start,), (end,) = _OFFSET.unpack_from(offsets, first), _OFFSET.unpack_from(offsets, first + 4 * len(strings))
    # NumPy first asks for a buffer that it can write to, which a view refuses much faster than Arrow does.
    return np.frombuffer(memoryview(data)[start:end], np.uint8)


def with_bytes(strings: pa.Array, data: Bytes) -> pa.Array:
    """The same lengths and nulls over other bytes."""
    return cut(data, offsets_of(strings), strings.type, present(strings) if strings.null_count else None)


def cut(data: bytes | Bytes, offsets: Positions, type: pa.DataType, valid: Mask | None = None) -> pa.Array:
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    buffers = [validity, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(type, len(offsets) - 1, buffers)


def buffers_of(values: pa.Array) -> tuple[pa.Buffer | None, int, pa.Buffer | None, pa.Buffer]:
    """Strings or 64-bit integers, as the compiled loops take them."""
    validity = values.buffers()[0] if values.null_count else None
    if values.type == pa.int64():
        return validity, values.offset, None, values.buffers()[1][8 * values.offset :]
    assert values.type == pa.string(), values.type
    _, offsets, data = values.buffers()
    return validity, values.offset, offsets[4 * values.offset :] if len(values) else bytes(4), data or b""


def strings_from(buffers: tuple[bytes | None, bytes, bytes]) -> pa.Array:
    """From the validity, offsets and data that a compiled loop has built."""
    wrapped = [None if each is None else pa.py_buffer(each) for each in buffers]
    return pa.Array.from_buffers(pa.string(), len(buffers[1]) // 4 - 1, wrapped)


def slices(data: bytes, starts: Positions, ends: Positions) -> pa.Array:
    """As strings. The slices are in order, and do not overlap."""
    bounds = np.zeros(2 * len(starts) + 1, np.int32)
    bounds[1::2], bounds[2::2] = starts, ends
    return cut(data, bounds, pa.string()).take(np.arange(1, 2 * len(starts), 2, dtype=np.int32))


def as_indices(positions: Positions) -> pa.Array:
    """For `take`, which would import numpy.ma to convert them: 7 ms of a small load."""
    data = pa.py_buffer(np.ascontiguousarray(positions, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(positions), [None, data])


def mask_of(booleans: pa.Array) -> Mask:
    """Null counts as false."""
    booleans = booleans.fill_null(False) if booleans.null_count else booleans
    return np.asarray(booleans.to_numpy(zero_copy_only=False), np.bool_)


def present(values: pa.Array) -> Mask:
    return mask_of(values.is_valid()) if values.null_count else np.ones(len(values), np.bool_)


def matches(strings: pa.Array, pattern: str) -> Mask:
    return mask_of(pc.match_substring_regex(strings, pattern))


def all_shaped(strings: pa.Array, shape: str) -> bool:
    """Whether every value is like the shape, in which 9 is any digit. Many times faster than a pattern."""
    data, count = bytes_of(strings), len(strings) - strings.null_count
    if not count or len(data) != count * len(shape) or lengths_of(strings).max() != len(shape):
        return False
    lowest = np.frombuffer(shape.replace("9", "0").encode() * count, np.uint8)
    spans = np.frombuffer(bytes(9 * (mark == "9") for mark in shape) * count, np.uint8)
    # In unsigned bytes, what lies below the lowest wraps round to above it.
    return bool((data - lowest <= spans).all())


def held_among(strings: pa.Array, wanted: bytes) -> bytes:
    """Those of the bytes that occur in any value."""
    data = bytes_of(strings)
    if len(data) < _FEW_BYTES:
        return bytes(filter(data.tobytes().__contains__, wanted))
    lowest, highest = int(data.min(initial=255)), int(data.max(initial=0))
    return bytes(byte for byte in wanted if lowest <= byte <= highest and (data == byte).any())


def holds_any(strings: pa.Array, wanted: bytes) -> bool:
    return bool(held_among(strings, wanted))


def nulled(values: pa.Array, where: Mask) -> pa.Array:
    """The nulls have no bytes left under them, which callers that go by lengths rely on."""
    return values.take(pa.array(np.arange(len(values)), mask=where)) if where.any() else values
