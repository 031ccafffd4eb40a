"""The compiled loops over every value, whose source is in native/. Each releases the interpreter's lock."""

from typing import Any, TypeAlias

_Buffer: TypeAlias = Any
# An Arrow array's validity, the number of its first bit there, its offsets and its data. Integers have no offsets.
_Column: TypeAlias = tuple[_Buffer | None, int, _Buffer | None, _Buffer]
# A new string array's validity, offsets and data.
_Built: TypeAlias = tuple[bytes | None, bytes, bytes]
# The first fields of `formats.totals.ColumnSum`.
_Sum: TypeAlias = tuple[float, float, int, float, float, int, int, float]

def line_ends(data: _Buffer, is_last: bool, /) -> bytes:
    """For each LF, CRLF or CR, where it starts and where the next line does, in 64 bits each.

    Unless `is_last`, a CR at the very end is left out, since it may be half of a CRLF.
    """

def pair_quotes(data: _Buffer, quote: int, delimiter: int, is_last: bool, /) -> bytes | None:
    """A bit for each byte, set from an opening quote up to its closing one, with quotes taken two by two.

    None if a quote is not at the edge of a field or, with `is_last`, is never closed.
    """

def split_csv(
    data: _Buffer, starts: _Buffer, ends: _Buffer, width: int, delimiter: int, quote: int, null: bytes, /
) -> list[_Built] | None:
    """The columns of some records, or None if one is malformed. Positions have 64 bits. A quote of -1 is none."""

def split_json(
    data: _Buffer, starts: _Buffer, ends: _Buffer, keys: list[bytes], /
) -> list[tuple[_Built, _Built | None, bool]] | None:
    """For each key: its values as written, the same unquoted if any is a string, and whether any is a number.

    None unless each record is a valid object with no other key, no key twice, and no object or list as a value.
    """

def encode_rows(fields: list[tuple[_Column, str, int, int]], rows: int, /) -> tuple[bytes, bytes, list[bytes]]:
    """Each field is a column, with its type's name, length and scale.

    Gives the rows of a binary COPY with spare bytes after them, their 64-bit offsets, and for each field a mask of the
    values that it could not read and wrote as NULL. A mask with nothing set is empty.
    """

def text_rows(columns: list[_Column], rows: int, /) -> tuple[bytes, bytes]:
    """The rows of a text COPY with spare bytes after them, and their 64-bit offsets."""

def shapes_of(column: _Column, rows: int, /) -> int:
    """The bits of `formats.shapes.Shape` that the values have."""

def hash_rows(columns: list[tuple[_Column, int]], rows: int, /) -> bytes:
    """A 64-bit hash of each row. Each column has a seed.

    It ignores the columns' order, empty values, the case of ASCII letters, and the usual ways to write one value.
    """

def add_up(column: _Column, rows: int, /) -> tuple[tuple[_Sum, _Sum], bytes]:
    """The sums with a decimal point and with a decimal comma, and a mask of the values that are numbers with neither.

    It reads signs, brackets, thousands marks and currency signs, but no letters. A mask with nothing set is empty.
    """
