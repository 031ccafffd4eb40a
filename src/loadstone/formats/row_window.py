"""A few consecutive batches, whose rows and rejects can be looked at one by one and passed over."""

import csv
import json
import re
from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from loadstone.formats.batch import Batch, Layout, PassedOver, Reject
from loadstone.formats.rows import Row
from loadstone.runtime.arrays import Positions
from loadstone.runtime.errors import Fix

# Enough of a record, or of a cell, to tell what it is.
_LONGEST_RECORD, _LONGEST_CELL = 100_000, 1000
_CACHED_ROWS, _CONVERTED_ROWS = 500, 8
LOOK_BACK = 3


class _HeldBatch:
    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.rejects = {reject.line: reject for reject in batch.rejects}
        self.lines = record_lines(batch)
        self._start, self._columns = 0, list[list[str | None]]()

    def cells(self, index: int) -> list[str]:
        """Rows are asked for with their neighbours, and converting several at once is much quicker."""
        start = index - index % _CONVERTED_ROWS
        if start != self._start or not self._columns:
            parts = (values.slice(start, _CONVERTED_ROWS) for values in self.batch.columns.values())
            self._start, self._columns = start, [part.to_pylist() for part in parts]
        return [(values[index - start] or "")[:_LONGEST_CELL] for values in self._columns]


class RowWindow:
    """Batches go in with `append` and come out in order with `release`, less the lines that were passed over."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._held = deque[_HeldBatch]()
        self._last_released: list[Row] = []
        self._rows: dict[int, Row] = {}
        self.passed: dict[int, PassedOver] = {}
        self._passed_lines: list[int] = []
        # The rows and rejects that have been released, and the last line of the last one.
        self.released = self._last_released_line = 0

    @property
    def batches(self) -> list[Batch]:
        return [each.batch for each in self._held]

    @property
    def records_after_first_batch(self) -> int:
        return sum(len(each.lines) for each in self._held) - len(self._held[0].lines)

    def append(self, batch: Batch) -> None:
        self._held.append(_HeldBatch(batch))

    def pass_over(self, row: Row, what: str) -> None:
        if row.line not in self.passed:
            insort(self._passed_lines, row.line)
        self.passed[row.line] = PassedOver(row.line, what, row.shown)

    def offer(self, lines: set[int], fix: Fix) -> None:
        """Gives the rejects on these lines another fix."""
        for held in self._held:
            rejects = [replace(each, fix=fix) if each.line in lines else each for each in held.batch.rejects]
            held.batch = replace(held.batch, rejects=rejects)

    def release(self) -> Batch:
        held = self._held[0]
        last = int(held.lines[-1]) if len(held.lines) else 0
        if last and len(self._held) > 1:
            self._last_released = list(islice(self.before(last + 1), LOOK_BACK))
            self._last_released_line = self._last_line(held, last)
        self._held.popleft()
        self._rows.clear()
        count = bisect_right(self._passed_lines, last)
        batch = without(held.batch, [self.passed.pop(line) for line in self._passed_lines[:count]])
        del self._passed_lines[:count]
        self.released += len(batch) + len(batch.rejects)
        return batch

    def count_before(self, line: int) -> int:
        """The rows and rejects of the whole table so far."""
        held = sum(int(each.lines.searchsorted(line)) for each in self._held)
        return self.released + held - bisect_left(self._passed_lines, line)

    def count_from(self, line: int) -> int:
        """The records that are held, passed over or not."""
        return sum(len(each.lines) - int(each.lines.searchsorted(line)) for each in self._held)

    def before(self, line: int) -> Iterator[Row]:
        """Nearest first. It reaches `LOOK_BACK` rows into what has been released."""
        return chain((self._row(held, found) for held, found in self._lines_before(line)), self._last_released)

    def starting_at(self, line: int) -> Iterator[Row]:
        for held in self._held:
            for found in held.lines[held.lines.searchsorted(line) :]:
                yield self._row(held, int(found))

    def _lines_before(self, line: int) -> Iterator[tuple[_HeldBatch, int]]:
        for held in reversed(self._held):
            for found in held.lines[: held.lines.searchsorted(line)][::-1]:
                yield held, int(found)

    def _row(self, held: _HeldBatch, line: int) -> Row:
        if line not in self._rows:
            if len(self._rows) == _CACHED_ROWS:
                self._rows.clear()
            previous = next(self._lines_before(line), None)
            previous_end = previous[1] if previous else self._last_released_line
            if previous and previous_end < line - 1:
                previous_end = self._last_line(*previous)
            self._rows[line] = Row(line, self._cells(held, line), after_blank=0 < previous_end < line - 1)
        return self._rows[line]

    def _cells(self, held: _HeldBatch, line: int) -> list[str]:
        if line in held.rejects:
            return self._cells_of_reject(held.rejects[line])
        cells = held.cells(int(held.batch.origin.lines.searchsorted(line)))
        if self._layout.dialect or not (text := self._text(held, line).decode(errors="replace")):
            return cells
        # Fixed widths cut a note in the middle of its words.
        is_cut_up = " ".join(cells).split() != text.split() and not Row(line, cells).value_positions
        return [text.strip()] if is_cut_up else cells

    def _cells_of_reject(self, reject: Reject) -> list[str]:
        text, dialect = reject.record[:_LONGEST_RECORD].decode(errors="replace"), self._layout.dialect
        if self._layout.sheet:
            return [(cell or "")[:_LONGEST_CELL] for cell in json.loads(reject.record).values()]
        if not dialect:
            return re.split(" {2,}", text.strip())
        text = text.strip().strip(dialect.delimiter) if dialect.boxed else text
        if len(dialect.delimiter) > 1 or not dialect.quote:
            return text.split(dialect.delimiter)
        one_line = text.replace("\r", " ").replace("\n", " ")
        return next(csv.reader([one_line], delimiter=dialect.delimiter, quotechar=dialect.quote)) or [""]

    def _text(self, held: _HeldBatch, line: int) -> bytes:
        """A record as the file has it. A workbook's has no text."""
        origin = held.batch.origin
        if pa.types.is_struct(origin.records.type):
            return b""
        return (held.rejects.get(line) or origin.reject(int(origin.lines.searchsorted(line)), None, "")).record

    def _last_line(self, held: _HeldBatch, line: int) -> int:
        text = self._text(held, line)
        return line + text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def record_lines(batch: Batch) -> Positions:
    """Those of its rows and its rejects, in order."""
    lines = batch.origin.lines
    return np.union1d(lines, [reject.line for reject in batch.rejects]) if batch.rejects else lines


def without(batch: Batch, passed: list[PassedOver]) -> Batch:
    if not passed:
        return batch
    lines = {each.line for each in passed}
    rejects = [reject for reject in batch.rejects if reject.line not in lines]
    batch = replace(batch, rejects=rejects, passed_over=[*batch.passed_over, *passed])
    return batch.only(~np.isin(batch.origin.lines, list(lines)))
