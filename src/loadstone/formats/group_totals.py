"""Finding a subtotal that has an ordinary name, by its sums in one group of rows after another."""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loadstone.formats import outer_totals, totals
from loadstone.formats.row_window import without
from loadstone.formats.rows import Row
from loadstone.formats.table_scan import TableScan
from loadstone.formats.totals import Sums
from loadstone.runtime.arrays import Mask, Positions, as_indices, bytes_of, mask_of, present

_GROUPED_ROWS, _MAX_GROUPS, MAX_KEYS, _MAX_FIGURES = 10_000, 10, 12, 3


def find_sum_of_each_group(scan: TableScan) -> Row | None:
    """A row with any name, such as `England`, that is the sum of the other areas in one year after another."""
    rows = list(islice((row for row in scan.window.starting_at(0) if row.line not in scan.window.passed), 2))
    if len(rows) < 2 or not len(rows[0].cells) == len(rows[1].cells) == len(scan.layout.columns):
        return None
    are_shared = [one == other for one, other in zip(rows[0].cells[:MAX_KEYS], rows[1].cells, strict=False)]
    figures = totals.figure_positions(rows[0], scan.layout.columns, rows[1]) if any(are_shared) else []
    # A sorted table's outer keys stay the same, while its inner ones change.
    if not figures or figures[0] > MAX_KEYS or not any(are_shared[: figures[0]]):
        return None
    inner = (at for at in range(figures[0]) if not are_shared[at] and scan.layout.columns[at].lower() != "id")
    if not any(_may_recur(scan, at, rows) for at in inner):
        return None
    row = _Groups(scan, rows[0], figures[:_MAX_FIGURES]).find()
    return None if row and row.line == rows[0].line and scan.options.skip_after_header == 0 else row


def _may_recur(scan: TableScan, at: int, rows: list[Row]) -> bool:
    """A quick test of a column's bytes. Numbers and dates must come again in the same order."""
    name, texts = scan.layout.columns[at], [row.cells[at].encode() for row in rows]
    data = b"".join(bytes_of(batch.columns[name][:_GROUPED_ROWS]).tobytes() for batch in scan.window.batches)
    return all(data.count(text) > 1 for text in ([b"".join(texts)] if at in rows[0].value_positions else texts))


class _Groups:
    """A table's first rows, grouped by all but one of the keys that stand before their figures."""

    def __init__(self, scan: TableScan, first: Row, figures: list[int]) -> None:
        self._window, self._first, self._figures = scan.window, first, figures
        batches = [without(batch, list(scan.window.passed.values())) for batch in scan.window.batches]
        if len(batches) == 1 or len(batches[0]) >= _GROUPED_ROWS:
            self._lines, columns = batches[0].origin.lines, list(batches[0].columns.values())
        else:
            self._lines = np.concatenate([batch.origin.lines for batch in batches])
            columns = [pa.concat_arrays([batch.columns[name] for batch in batches]) for name in batches[0].columns]
        self._columns = [values[:_GROUPED_ROWS] for values in columns[: figures[-1] + 1]]

    def find(self) -> Row | None:
        if not len(self._lines):
            return None
        like_first = [self._like(self._first, at) for at in range(self._figures[0])]
        # How many rows share each key with the first. Columns with the same run go together, as a code and a name do.
        runs = {at: int(mask.argmin()) for at, mask in enumerate(like_first) if np.count_nonzero(mask) > 1}
        outer = min((run for run in runs.values() if run > 1), default=0)
        if not (outer and any(run == 1 and not like_first[at][1:outer].any() for at, run in runs.items())):
            return None
        labels = {run: at for at, run in runs.items() if run and at not in self._first.value_positions}
        for run, label_position in labels.items():
            keys = [at for at in runs if runs[at] not in (0, run)]
            group = np.flatnonzero(reduce(np.logical_and, [like_first[at] for at in keys]))
            for row in self._with_half_of_sum(group):
                if self._is_sum_of_groups(row, label_position, keys):
                    return row
        return None

    def _like(self, row: Row, at: int) -> Mask:
        values = self._columns[at]
        return mask_of(pc.equal(values, pa.scalar(row.cells[at], pa.string()))) if row.cells[at] else ~present(values)

    def _row(self, index: int) -> Row:
        return next(self._window.starting_at(int(self._lines[index])))

    def _with_half_of_sum(self, group: Positions) -> Iterator[Row]:
        """A quick test. A net total is found only at either end of its group, or if it is the largest number."""
        for at in self._figures if len(group) > 2 else ():
            values = self._columns[at].take(as_indices(group))
            for mark, own in totals.add_up(values).items():
                ends = (own.most, own.least, own.last, totals.add_up(values[:1])[mark].sum if own.least < 0 else 0)
                half = next((each for each in ends if each and abs(2 * each - own.sum) <= abs(each) / 100), None)
                if half:
                    each_row = (totals.add_up(values[index : index + 1])[mark].sum for index in range(len(group)))
                    indexes = (index for index, number in zip(group, each_row, strict=True) if number == half)
                    yield from map(self._row, islice(indexes, 2))
                    break

    def _is_sum_of_groups(self, first: Row, label_position: int, keys: list[int]) -> bool:
        # Groups with the same numbers are one piece of evidence.
        odds: dict[str, float] = {}
        for index in np.flatnonzero(self._like(first, label_position))[:_MAX_GROUPS].tolist():
            row = self._row(index)
            others = reduce(np.logical_and, [self._like(row, at) for at in keys]) & ~self._like(row, label_position)
            sums, indices = Sums(int(others.sum())), as_indices(np.flatnonzero(others))
            for at in self._figures:
                by_mark = totals.add_up(self._columns[at].take(indices))
                sums.columns.update({(at, mark): each for mark, each in by_mark.items()})
            figures = Row(row.line, [cell if at in self._figures else "" for at, cell in enumerate(row.cells)])
            comparison = totals.compare(figures, sums, is_aligned=True, rounded_to=math.inf)
            if not (comparison.met or comparison.agrees):
                return False
            if (own := outer_totals.odds_against_chance(figures, sums)) > 1:
                odds[figures.text] = own
            if len(odds) > 1 and math.prod(odds.values()) >= outer_totals.ODDS:
                return True
        return False
