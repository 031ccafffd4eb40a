"""How the session's time zone reads a column of times.

Arrow answers for ISO times in the years for which its zone data is known to agree with the server's. The server is
asked about every other value that could be affected.
"""

from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from psycopg.sql import Composable

from loadstone.database.compose import q
from loadstone.database.session import Session
from loadstone.database.type_validator import TypeValidator
from loadstone.database.types import Types
from loadstone.runtime.arrays import Mask, bytes_of, lengths_of, mask_of, matches, nulled, offsets_of
from loadstone.runtime.calendar import ISO_DATE
from loadstone.runtime.frozen import frozen

_UTC_NAMES = ("UTC", "Etc/UTC", "GMT", "Etc/GMT")
_ISO_TIME = rf"{ISO_DATE}[ T](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{{1,6}})?)?"
_OFFSET = r"(?:Z|[-+](?:0\d|1[0-4])(?::?[0-5]\d)?)"
# Arrow's zone data ends with 2037.
_COVERED_YEAR = r"^(?:19[7-9]|20[0-2]|203[0-7])"
_NO_TIME = r"^[\w\s,./-]{0,11}$|^\D*$"
_ENDS_WITH_TIME = r"^[^:]*[\sT]\d\d?:\d\d(?::\d\d(?:\.\d*)?)?\s*(?:[AaPp][Mm])?\s*$"
_MAX_REMEMBERED = 1000
_ENDS = ("earliest", "latest")

_SAMPLES = """SELECT extract(epoch FROM day AT TIME ZONE 'UTC')::bigint,
                     extract(epoch FROM (day AT TIME ZONE 'UTC')::timestamp)::bigint
              FROM generate_series(timestamp '1970-01-15', '2037-12-15', '1 month') day"""
# `shift` is how far the clocks went back in the last day.
_READINGS = """
    SELECT value, local::text, local <> written, shift > '0' AND (moment - shift)::timestamp = local FROM (
        SELECT *, (moment - interval '24 hours')::timestamp + interval '24 hours' - local AS shift FROM (
            SELECT value, value::timestamptz AS moment, value::timestamptz::timestamp AS local,
                   value::timestamp AS written
            FROM unnest(%b::text[]) value) parsed
        WHERE isfinite(moment)) shifted"""
# No place has this offset, so a value that is read in it has none of its own.
_UNUSED_ZONE = "SET LOCAL TIME ZONE INTERVAL '00:07' HOUR TO MINUTE"
_WITH_OFFSET = "SELECT value FROM unnest(%b::text[]) value WHERE value::timestamptz::timestamp <> value::timestamp"


def clock_shift(moment: Composable) -> Composable:
    """How far the session's clocks went back in the day before the moment."""
    return q("(({0} - interval '24 hours')::timestamp + interval '24 hours' - {0}::timestamp)", moment)


def is_second_showing(moment: Composable) -> Composable:
    """Whether the session's clocks have shown the moment's time once before. A time with no offset is read so."""
    template = "CASE WHEN isfinite({0}) THEN {1} > '0' AND ({0} - {1})::timestamp = {0}::timestamp END"
    return q(template, moment, clock_shift(moment))


class NeedsServerError(Exception):
    """The column has values that only the server can read, and the caller did not allow a query."""


@frozen
class _Reading:
    has_offset: bool = False
    # The time on the zone's clocks, and whether that is not the time that was written.
    local: str | None = None
    differs: bool = False
    is_repeated: bool = False


class SessionZone:
    """Its methods touch the connection only with `may_query`, so without it they can run on any thread."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.name = str(session.value("SHOW TimeZone"))
        self.is_utc = self.name in _UTC_NAMES
        self._samples = [] if self.is_utc else session.rows(_SAMPLES)
        self._validator = TypeValidator(session, Types(session).named("timestamptz"))
        self._readings: dict[str, _Reading] = {}

    def to_local(self, text: pa.Array, may_query: bool) -> tuple[pa.Array, Mask] | None:
        """The column with each time that has an offset on this zone's clocks, and the rows which that changed.

        None if it has no such time.
        """
        if _are_plain_iso(text):
            return None
        is_iso = self._covered(text, matches(text, f"^{_ISO_TIME}{_OFFSET}$"))
        converted, differs = text, np.zeros(len(text), np.bool_)
        if is_iso.any():
            iso = nulled(text, ~is_iso)
            local = iso.cast(pa.timestamp("us", "UTC"))
            local = local.cast(pa.timestamp("us")) if self.is_utc else self._on_clocks(local)
            written = pc.replace_substring_regex(iso, f"{_OFFSET}$", "").cast(pa.timestamp("us"))
            differs = mask_of(pc.not_equal(local, written)).copy()
            converted = pc.coalesce(local.cast(pa.string()), text)
        if not is_iso.all():
            is_unusual = ~is_iso & (lengths_of(text) > 0) & ~matches(text, f"{_NO_TIME}|{_ENDS_WITH_TIME}")
            found = {row: each for row, each in self._read(text, is_unusual, may_query).items() if each.has_offset}
            if found:
                has_offset = np.zeros(len(text), np.bool_)
                has_offset[list(found)], differs[list(found)] = True, [each.differs for each in found.values()]
                replacements = pa.array([each.local for each in found.values()], pa.string())
                converted = pc.replace_with_mask(converted, pa.array(has_offset), replacements)
        return None if converted is text else (converted, differs)

    def skipped_and_repeated(self, text: pa.Array, may_query: bool) -> tuple[Mask, Mask]:
        """The rows whose time has no offset, and is one that this zone's clocks skip, or show twice."""
        skipped, repeated = np.zeros(len(text), np.bool_), np.zeros(len(text), np.bool_)
        is_open = (lengths_of(text) > 0) & ~matches(text, f"^{_ISO_TIME}{_OFFSET}$|{_NO_TIME}")
        if not is_open.any():
            return skipped, repeated
        padded, is_iso = text, matches(text, f"^{_ISO_TIME}$")
        if (is_open & ~is_iso).any():
            padded = pc.replace_substring_regex(text, r"\b(\d)\b", r"0\1")
            is_iso = matches(padded, f"^{_ISO_TIME}$")
        if (is_iso := self._covered(padded, is_iso)).any():
            written = nulled(padded, ~is_iso).cast(pa.timestamp("us"))
            first, last = (pc.assume_timezone(written, self.name, ambiguous=end, nonexistent=end) for end in _ENDS)
            if (is_unclear := mask_of(pc.not_equal(first, last))).any():
                exists = mask_of(pc.equal(self._on_clocks(last), written))
                skipped, repeated = is_unclear & ~exists, is_unclear & exists
        for row, reading in self._read(text, is_open & ~is_iso, may_query).items():
            if not reading.has_offset:
                skipped[row], repeated[row] = reading.differs, reading.is_repeated
        return skipped, repeated

    def may_repeat(self, text: pa.Array) -> bool:
        """False if the clocks do not go back near any of these days. Much faster than `skipped_and_repeated`."""
        if not _are_plain_iso(text):
            return True
        days = pc.unique(pc.utf8_slice_codeunits(text, 0, 10)).drop_null()
        if not self._covered(days, matches(days, f"^{ISO_DATE}$")).all():
            return True
        seconds = days.cast(pa.timestamp("s")).cast(pa.int64()).to_numpy()
        before, after = (
            self._on_clocks(pa.array(seconds + shift, pa.timestamp("s", "UTC"))).cast(pa.int64()).to_numpy() - shift
            for shift in (-86400, 2 * 86400)
        )
        return bool((after < before).any())

    @cached_property
    def _arrow_agrees(self) -> bool:
        """Arrow reads this machine's zone data, which may be missing or of another age than the server's."""
        moments = pa.array([moment for moment, _ in self._samples], pa.timestamp("s", "UTC"))
        with suppress(pa.ArrowException):
            return bool(self._on_clocks(moments).cast(pa.int64()).to_pylist() == [local for _, local in self._samples])
        return False

    def _covered(self, text: pa.Array, is_iso: Mask) -> Mask:
        """Those of the ISO times that Arrow can answer for."""
        if self.is_utc:
            # An offset could carry a time in the first or last year out of the range that is written plainly.
            return is_iso & matches(text, "^[1-8]") if is_iso.any() else is_iso
        return is_iso & matches(text, _COVERED_YEAR) & self._arrow_agrees if is_iso.any() else is_iso

    def _on_clocks(self, moments: pa.Array) -> pa.Array:
        return pc.local_timestamp(moments.cast(pa.timestamp(moments.type.unit, self.name)))

    def _read(self, text: pa.Array, wanted: Mask, may_query: bool) -> dict[int, _Reading]:
        """The server's reading of the wanted rows. A few are remembered, since values such as 9999-12-31 repeat."""
        rows = np.flatnonzero(wanted)
        values: list[str] = text.take(rows).to_pylist()
        readings = {value: self._readings[value] for value in values if value in self._readings}
        if unknown := list(set(values) - readings.keys()):
            if not may_query:
                raise NeedsServerError
            readings |= dict.fromkeys(unknown, _Reading()) | self._query(unknown)
            if len(self._readings) < _MAX_REMEMBERED:
                self._readings |= {value: readings[value] for value in unknown[:_MAX_REMEMBERED]}
        return {row: readings[value] for row, value in zip(rows.tolist(), values, strict=True)}

    def _query(self, values: list[str]) -> dict[str, _Reading]:
        session, invalid = self._session, self._validator.invalid_values(values)
        valid = [value for index, value in enumerate(values) if index not in invalid]
        with session.rolled_back():
            session.run(_UNUSED_ZONE)
            with_offset = {value for (value,) in session.rows(_WITH_OFFSET, [valid])}
        return {value: _Reading(value in with_offset, *facts) for value, *facts in session.rows(_READINGS, [valid])}


def _are_plain_iso(text: pa.Array) -> bool:
    """Whether no value can have an offset or a zone's name. Many times faster than a pattern."""
    data, lengths = bytes_of(text), lengths_of(text)
    starts = offsets_of(text)[:-1][lengths > 0]
    if np.count_nonzero(lengths >= 10) != len(starts) or np.count_nonzero(data == ord("-")) != 2 * len(starts):
        return False
    has_letters = np.count_nonzero(data > ord(":")) != np.count_nonzero(data == ord("T"))
    are_dates = (data[starts + 4] == ord("-")).all() and (data[starts + 7] == ord("-")).all()
    return bool(are_dates and not has_letters and not (data == ord("+")).any())
