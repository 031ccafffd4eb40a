"""What an incremental load remembers of its source, and how the next load recognises rows by it."""

import base64
import hashlib
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa

# A row's hash has a part for its value in the incremental column, and then a part for its identity.
_VALUE_BYTES, _IDENTITY_BYTES = 4, 8
HASH_BYTES = _VALUE_BYTES + _IDENTITY_BYTES
# Older rows are counted in a few ranges, so that a deletion in one does not hide a late row in another.
_MOST_RANGES = 16
# Counting further back than this would make each load of a large source slow.
COUNTED_ROWS = 10_000_000

# The value at which a range starts, or None for the start of the source, and the number of its rows.
Range = tuple[str | None, int]


@dataclass(frozen=True)
class Mark:
    """How far a source has been read. It is kept in the receipt, and so commits, and is undone, with the rows.

    A row may yet commit with the last value, or with a lower one. So the next load reads a window of recent rows
    again, and leaves out those that it knows by their hashes. Below the window it compares counts.
    """

    column: str
    # None if the source had no rows.
    value: str | None = None
    # The columns that tell one row from another, and whether they are a key or just all that there are.
    identity: list[str] = field(default_factory=list)
    is_key: bool = True
    # The window's lowest value. None if the window is the whole source.
    window: str | None = None
    hashes: str = ""
    # In ascending order. The last ends where the window starts.
    ranges: list[Range] = field(default_factory=list)


def packed(hashes: bytearray) -> str:
    return base64.b64encode(zlib.compress(hashes)).decode()


def row_hashes(columns: dict[str, pa.Array], column: str, identity: list[str], wanted: np.ndarray) -> Iterator[bytes]:
    count = int(wanted.sum())
    # A column that has gone counts as NULL, which makes its rows unknown.
    values = [
        columns[name].filter(wanted).to_pylist() if name in columns else [None] * count for name in [column, *identity]
    ]
    return (_hash(row[0], _VALUE_BYTES) + _hash(row[1:], _IDENTITY_BYTES) for row in zip(*values, strict=True))


def _hash(value: object, size: int) -> bytes:
    return hashlib.blake2b(ascii(value).encode(), digest_size=size).digest()


def compacted(ranges: list[Range]) -> list[Range]:
    """Without the ranges that lie too far back, and with the smallest of the older ones joined."""
    ranges = list(ranges)
    while sum(count for _, count in ranges[1:]) >= COUNTED_ROWS:
        del ranges[0]
    while len(ranges) > _MOST_RANGES:
        rows, place = min((ranges[each][1] + ranges[each + 1][1], each) for each in range(_MOST_RANGES // 2))
        ranges[place : place + 2] = [(ranges[place][0], rows)]
    return ranges


class WindowCheck:
    """Compares the rows that a mark's window has now with those that it had. Pass every row to `is_unknown` first."""

    def __init__(self, mark: Mark) -> None:
        data = zlib.decompress(base64.b64decode(mark.hashes)) if mark.hashes else b""
        self._missing = Counter(data[start : start + HASH_BYTES] for start in range(0, len(data), HASH_BYTES))
        self._is_key = mark.is_key
        self._values = set[bytes]()
        self._unknown: list[tuple[bytes, bool]] = []

    def is_unknown(self, hash: bytes, has_last_value: bool) -> bool:
        self._values.add(hash[:_VALUE_BYTES])
        if self._missing[hash]:
            self._missing[hash] -= 1
            return False
        self._unknown.append((hash, has_last_value))
        return True

    def verdicts(self) -> Iterator[Literal["new", "loaded", "unclear"]]:
        """What each unknown row is to an insert, which must not add a row again because it has changed."""
        missing = list(self._missing.elements())
        # As after a change of the column's type.
        is_respelled = bool(missing) and not any(hash[:_VALUE_BYTES] in self._values for hash in self._missing)
        keys = {hash[_VALUE_BYTES:] for hash in missing}
        lost = Counter(hash[:_VALUE_BYTES] for hash in missing)
        gained = Counter(hash[:_VALUE_BYTES] for hash, _ in self._unknown)
        for hash, has_last_value in self._unknown:
            value = hash[:_VALUE_BYTES]
            if self._is_key:
                yield "loaded" if is_respelled and hash[_VALUE_BYTES:] in keys else "new"
            elif not is_respelled and not lost[value]:
                yield "new"
            else:
                yield "loaded" if gained[value] <= lost[value] and not has_last_value else "unclear"
