"""Keeping the server from changing a time silently, as it does with an offset in a `timestamp` or a skipped hour."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from loadstone.database.faults import TIME_ZONE_FIX
from loadstone.database.session import Session
from loadstone.database.time_zone import SessionZone
from loadstone.formats.batch import Batch
from loadstone.runtime.arrays import Mask, holds_any, matches
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.wording import counted
from loadstone.tables.writer.copy_writer import Input, PendingBatch
from loadstone.tables.writer.mapped_times import KEEPS_NO_OFFSET, NEEDS_TIMETZ, OFFSET, UTC_OFFSET
from loadstone.tables.writer.plan import WritePlan


@dataclass
class TimeFindings:
    """For one batch. Each finding is an input and the rows that it holds for."""

    # With the offsets of `timestamp` columns converted.
    batch: Batch
    other_offsets: list[tuple[Input, Mask]] = field(default_factory=list)
    # Times of day with an offset. They have no date, so no zone can convert them.
    dateless_offsets: list[tuple[Input, Mask]] = field(default_factory=list)
    skipped: list[tuple[Input, Mask]] = field(default_factory=list)
    repeated: list[tuple[Input, Mask]] = field(default_factory=list)
    # In a `timestamp` key, times that have lost the offset which told them from the other pass of a repeated hour.
    merged: list[tuple[Input, Mask]] = field(default_factory=list)
    # And those in that hour which never had one.
    unclear: list[tuple[Input, Mask]] = field(default_factory=list)


def repeated_hour_note(column: str, count: int, zone: str, file: str, line: int) -> str:
    return (
        f"{column} has {counted(count, 'time')} in the hour that {zone} repeats when its clocks go back, read as the "
        f"later of the two. The first is in {file}, line {line}."
    )


class TimeCheck:
    """`inspect` finds the times that need care, and `enforce` acts on those in rows that the filter has kept."""

    def __init__(self, session: Session, plan: WritePlan, inputs: list[Input]) -> None:
        self._place = plan.place
        self._zone, self._is_zone_stated = SessionZone(session), session.time_zone is not None
        self._local = [each for each in inputs if each.column.type.builtin == "timestamp"]
        self._zoned = [each for each in inputs if each.column.type.builtin == "timestamptz" and not self._zone.is_utc]
        self._keys = [each for each in plan.direct if each.column.name in plan.match and not self._zone.is_utc]
        self._zoned_keys = plan.zoned_keys
        self._times_of_day = [each for each in inputs if each.column.type.builtin == "time"]
        self._repeated: Counter[str] = Counter()
        self._first_repeated: dict[str, tuple[str, int]] = {}

    @classmethod
    def where_needed(cls, session: Session, plan: WritePlan) -> "TimeCheck | None":
        times = [each for each in plan.inputs if each.column.type.builtin in ("timestamp", "timestamptz", "time")]
        distinct = {(each.source, each.column.type.builtin): each for each in reversed(times)}
        return cls(session, plan, list(distinct.values())) if distinct else None

    @property
    def notes(self) -> list[str]:
        return [
            repeated_hour_note(column, self._repeated[column], self._zone.name, file, line)
            for column, (file, line) in self._first_repeated.items()
        ]

    def inspect(self, batch: Batch, may_query: bool) -> TimeFindings:
        """Without `may_query` it touches no connection, and may raise `NeedsServerError`."""
        findings, converted = TimeFindings(batch), {}
        for each in self._local:
            if result := self._zone.to_local(each.text_in(batch), may_query):
                converted[each.source, "timestamp"] = result[0]
                if not self._is_zone_stated:
                    findings.other_offsets.append((each, result[1]))
            text = result[0] if result else each.text_in(batch)
            if each in self._keys and (result or (self._zoned_keys and self._zone.may_repeat(text))):
                _, repeated = self._zone.skipped_and_repeated(text, may_query)
                has_offset = matches(each.text_in(batch), OFFSET) if result else np.zeros(len(text), np.bool_)
                findings.merged.append((each, repeated & has_offset))
                if (unclear := repeated & ~has_offset).any():
                    findings.unclear.append((each, unclear))
        for each in self._zoned:
            skipped, repeated = self._zone.skipped_and_repeated(each.text_in(batch), may_query)
            findings.skipped += [(each, skipped)] * bool(skipped.any())
            findings.repeated += [(each, repeated)] * bool(repeated.any())
        for each in self._times_of_day:
            if holds_any(text := each.text_in(batch), b"+-Zz"):
                is_own = matches(text, UTC_OFFSET) & self._zone.is_utc
                findings.dateless_offsets.append((each, matches(text, OFFSET) & ~is_own))
        if converted:
            findings.batch = replace(batch, normalized=batch.normalized | converted)
        return findings

    def enforce(self, findings: TimeFindings, pending: PendingBatch) -> None:
        batch = pending.batch
        for each, rows in findings.other_offsets:
            if len(found := np.flatnonzero(rows & pending.kept)):
                raise self._offset_error(each, batch, int(found[0]))
        for each, rows in findings.dateless_offsets:
            for row in np.flatnonzero(rows).tolist():
                reason = f'"{batch.columns[each.source][row]}" {NEEDS_TIMETZ}'
                pending.reject(row, each.name, reason)
        for each, rows in findings.skipped:
            text: pa.Array = batch.columns[each.source]
            for row in np.flatnonzero(rows).tolist():
                reason = f'"{text[row]}" does not exist in {self._zone.name}, whose clocks skip that time'
                pending.reject(row, each.name, reason)
        for each, rows in findings.repeated:
            if len(found := np.flatnonzero(rows & pending.kept)):
                self._repeated[each.name] += len(found)
                self._first_repeated.setdefault(each.name, self._place(batch.origin.reject(int(found[0]), None, "")))

    def _offset_error(self, input: Input, batch: Batch, row: int) -> LoadstoneError:
        file, line = self._place(batch.origin.reject(row, None, ""))
        return LoadstoneError(
            f'{file}, line {line}, column {input.name}: "{batch.columns[input.source][row]}" has an offset '
            f"that is not that of the server's zone, {self._zone.name}, {KEEPS_NO_OFFSET}",
            TIME_ZONE_FIX,
        )
