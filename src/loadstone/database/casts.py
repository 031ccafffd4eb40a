"""Text to PostgreSQL's binary values, a column at a time.

The server defines what a value means. Each cast here vouches only for spellings on which Arrow and the server are
known to agree, and leaves every other one in doubt.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from loadstone.database.types import SqlType
from loadstone.runtime.arrays import Mask, bytes_of, holds_any, lengths_of, mask_of, matches, nulled, present
from loadstone.runtime.calendar import CLOCK, ISO_DATE


@dataclass(frozen=True)
class Cast:
    # One fixed-size element for each row, or the bytes themselves.
    values: "NDArray[np.generic] | pa.Array"
    # The rows whose value is right as it stands. A NULL is neither sure nor in doubt.
    sure: Mask


Caster = Callable[[pa.Array], Cast]

# PostgreSQL counts from 2000, Arrow from 1970.
_EPOCH_DAYS = 10_957
_EPOCH_MICROSECONDS = _EPOCH_DAYS * 86_400_000_000
_TIMESTAMP = rf"{ISO_DATE}[ T]{CLOCK}(?:\.\d{{1,6}})?"
_OFFSET = r"(?:Z|[-+](?:0\d|1[0-4])(?::?[0-5]\d)?)"
_TRUE = ["t", "true", "1", "y", "yes", "on", "T", "TRUE", "True", "Y", "YES", "Yes"]
_FALSE = ["f", "false", "0", "n", "no", "off", "F", "FALSE", "False", "N", "NO", "No"]
# Before and after the point together, so that the digits fit 64 bits.
_NUMERIC_DIGITS = 18
_LENGTH_HEADER = 4


def caster_for(type: SqlType) -> Caster | None:
    if type.builtin in ("int2", "int4", "int8"):
        return partial(_integer, size=int(type.builtin[-1]))
    if type.builtin in ("float4", "float8"):
        return partial(_float, size=int(type.builtin[-1]))
    if type.builtin in ("text", "varchar", "bpchar"):
        return partial(_text, most=type.modifier - _LENGTH_HEADER if type.modifier >= 0 else None)
    if type.builtin == "numeric":
        precision, scale = divmod(type.modifier - _LENGTH_HEADER, 1 << 16)
        if type.modifier < 0:
            return _numeric
        return partial(_numeric, limit=(precision - scale, scale)) if scale <= precision else None
    if type.category == "E":
        return _text
    return _PLAIN_CASTERS.get(type.builtin)


def server_must_judge(type: SqlType) -> bool:
    """Whether the server may refuse even a value that its cast is sure of."""
    return type.is_domain or type.kind == "json" or type.category == "E" or caster_for(type) is None


def _converted(text: pa.Array, sure: Mask, type: pa.DataType, dtype: str) -> NDArray[np.generic]:
    """Rows that are not sure hold anything at all."""
    if np.count_nonzero(sure) != len(text) - text.null_count:
        text = nulled(text, ~sure)
    values = text.cast(type)
    return np.frombuffer(values.buffers()[1], dtype)[: len(values) * type.byte_width // np.dtype(dtype).itemsize]


def _integer(text: pa.Array, size: int) -> Cast:
    sure = mask_of(pc.ascii_is_decimal(text)) & (lengths_of(text) <= 18)
    if np.count_nonzero(sure) != len(text) - text.null_count:
        sure = matches(text, r"^-?(?:\d{1,18}|[1-8]\d{18})$")
    values = _converted(text, sure, pa.int64(), "i8")
    narrow = values.astype(f">i{size}")
    return Cast(narrow, sure if size == 8 else sure & (narrow == values))


def _float(text: pa.Array, size: int) -> Cast:
    # Well inside the range, since the server refuses an overflow or underflow that Arrow would round.
    pattern = r"^-?\d{1,18}(?:\.\d{1,30})?(?:[eE][-+]?\d\d?)?$" if size == 8 else r"^-?\d{1,18}(?:\.\d{1,30})?$"
    sure = matches(text, pattern)
    return Cast(
        _converted(text, sure, pa.float64() if size == 8 else pa.float32(), f"f{size}").astype(f">f{size}"), sure
    )


def _numeric(text: pa.Array, limit: tuple[int, int] | None = None) -> Cast:
    """Every row gets the same number of base-10,000 digits; the server strips the zeros, and rounds to the column."""
    whole_digits = min(limit[0], _NUMERIC_DIGITS) if limit else _NUMERIC_DIGITS
    whole = rf"\d{{1,{whole_digits}}}" if whole_digits else "0"
    sure = matches(text, rf"^-?{whole}(?:\.\d{{1,16}})?$")
    lengths, points = lengths_of(text), pc.find_substring(text, ".").fill_null(-1).to_numpy()
    scales = np.where(sure & (points >= 0), lengths - points - 1, 0)
    scale = int(scales.max(initial=0))
    sure &= np.where(points >= 0, points, lengths) + scale <= _NUMERIC_DIGITS
    scaled = _converted(text, sure, pa.decimal128(_NUMERIC_DIGITS, scale), "i8")[::2].astype(np.int64) * sure
    wholes, fractions = np.divmod(np.abs(scaled), 10**scale)
    if limit and scale > limit[1]:
        # Rounding may carry 9.999 out of numeric(3, 2).
        sure &= (scales <= limit[1]) | (wholes < 10**whole_digits - 1)
    before, after = (len(str(wholes.max(initial=0))) + 3) // 4, (scale + 3) // 4
    words = np.empty((len(text), 4 + before + after), ">i2")
    words[:, 0], words[:, 1], words[:, 2], words[:, 3] = before + after, before - 1, (scaled < 0) * 0x4000, scales
    for number, first, count in ((wholes, 4, before), (fractions * 10 ** (4 * after - scale), 4 + before, after)):
        for position in range(first + count - 1, first, -1):
            number, words[:, position] = np.divmod(number, 10_000)
        if count:
            words[:, first] = number
    return Cast(words.view(f"V{2 * words.shape[1]}").ravel(), sure)


def _boolean(text: pa.Array) -> Cast:
    found = pc.index_in(text, pa.array(_TRUE + _FALSE)).fill_null(-1).to_numpy()
    return Cast((found < len(_TRUE)).astype(np.uint8), found >= 0)


def _date(text: pa.Array) -> Cast:
    sure = matches(text, f"^{ISO_DATE}$")
    return Cast((_converted(text, sure, pa.date32(), "i4").astype(np.int32) - _EPOCH_DAYS).astype(">i4"), sure)


def _timestamp(text: pa.Array, zone: str | None) -> Cast:
    # With no offset, a time's meaning hangs on the session's zone, which is the server's business.
    sure = matches(text, f"^{_TIMESTAMP}{_OFFSET}$" if zone else f"^(?:{_TIMESTAMP}|{ISO_DATE})$")
    moments = _converted(text, sure, pa.timestamp("us", zone), "i8").astype(np.int64)
    return Cast((moments - _EPOCH_MICROSECONDS).astype(">i8"), sure)


def _uuid(text: pa.Array) -> Cast:
    sure = matches(text, r"^[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$")
    values = np.zeros(len(text), "V16")
    digits = bytes_of(text.filter(pa.array(sure))).tobytes().replace(b"-", b"")
    values[sure] = np.frombuffer(bytes.fromhex(digits.decode()), "V16")
    return Cast(values, sure)


def _text(text: pa.Array, most: int | None = None) -> Cast:
    sure = present(text)
    if most is not None and lengths_of(text).max(initial=0) > most:
        sure &= mask_of(pc.less_equal(pc.utf8_length(text), most))
    if holds_any(text, b"\0"):
        sure &= ~mask_of(pc.match_substring(text, "\0"))
    return Cast(text, sure)


def _jsonb(text: pa.Array) -> Cast:
    # Its binary form is the text, after a version byte.
    return Cast(pc.binary_join_element_wise("\x01", text, ""), _text(text).sure)


_PLAIN_CASTERS: dict[str, Caster] = {
    "bool": _boolean,
    "date": _date,
    "timestamp": partial(_timestamp, zone=None),
    "timestamptz": partial(_timestamp, zone="UTC"),
    "uuid": _uuid,
    "json": _text,
    "jsonb": _jsonb,
}
