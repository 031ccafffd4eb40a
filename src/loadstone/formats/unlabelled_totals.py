"""Finding a subtotal that has an empty cell, a star or `Result` in place of a name."""

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from loadstone.formats import outer_totals, totals
from loadstone.formats.batch import Batch
from loadstone.formats.rows import Row
from loadstone.formats.table_scan import END, TableScan
from loadstone.formats.totals import RunningSums
from loadstone.runtime.arrays import Mask, bytes_of, matches, present

LABEL_COLUMNS, SEARCHED_ROWS, LAST_ROWS = 3, 500, 3
# As SAP BW and spreadsheets in German and French label a subtotal.
_RESULT = re.compile(r"(\*|Result|Ergebnis|Résultat) *$")
_RESULT_PARTS = (b"*", b"sult", b"Ergebnis")


class UnlabelledSearch:
    """For subtotals with an empty cell, a star or `Result` as their label.

    A table has one after each group, so only the first two such rows near its start are tested, and those that end it.
    """

    def __init__(self, scan: TableScan, columns: list[str] | None = None) -> None:
        self._window, self._read, self._header_lines = scan.window, scan.read, scan.passed_lines
        self._rows_left = SEARCHED_ROWS
        # The columns in which the table's first row has a value.
        self._filled = columns
        self._sums: RunningSums | None = None
        # A row whose one sum may be chance.
        self._doubtful: Row | None = None

    def find(self, batch: Batch) -> Row | None:
        for line in self._suspects(batch) if self._rows_left > 0 and len(batch) else ():
            row, *below = islice(self._window.starting_at(line), 2)
            evidence = self._evidence(row) if self._doubtful or (below and line not in self._window.passed) else 0
            if evidence > 1 or (evidence and self._doubtful):
                return self._doubtful or row
            if not evidence:
                self._rows_left = 0
                break
            self._doubtful = row
        return None

    def find_at_end(self, names: Sequence[str]) -> Row | None:
        """The last group's subtotal. The first group may have been too long for `find`."""
        last = list(islice(self._window.before(END), LAST_ROWS + 2))
        for index, row in enumerate(last[:LAST_ROWS]):
            gaps = [at for at in range(min(len(names), LABEL_COLUMNS)) if _is_no_label(row.texts.get(at, ""))]
            gaps = [at for at in gaps if all(at in each.texts for each in last[index + 1 : index + 2])]
            for above in last[index + 1 : index + 2]:
                if row.filled < above.filled:
                    gaps += [at for at in later_labels(above, names) if at not in row.texts]
            if gaps and totals.exceeds(row, last[index + 1 : index + 3]) and self._ends_later_group(row, gaps[0]):
                return row
        return None

    def _ends_later_group(self, row: Row, label_position: int) -> bool:
        start = 0
        for batch in self._read():
            if (mask := _lacks_label(list(batch.columns.values())[label_position])) is not None:
                start = int(batch.origin.lines[mask & (batch.origin.lines < row.line)].max(initial=start))
        if not start:
            return False
        sums = RunningSums(self._read(), self._header_lines)
        sums.start_section(start + 1)
        sums.add_up_to(row.line, set(row.value_positions), None)
        return outer_totals.is_likely(row, sums.section)

    def _suspects(self, batch: Batch) -> list[int]:
        if self._filled is None:
            first = islice(batch.columns.items(), LABEL_COLUMNS)
            self._filled = [name for name, values in first if not values.null_count or values[0].is_valid]
        left, self._rows_left = self._rows_left, self._rows_left - len(batch)
        columns = (batch.columns[name][:left] if len(batch) > left else batch.columns[name] for name in self._filled)
        masks = [mask for values in columns if (mask := _lacks_label(values)) is not None]
        return batch.origin.lines[:left][np.logical_or.reduce(masks)].tolist() if masks else []

    def _evidence(self, row: Row) -> int:
        """2 if it is likely to be its group's total, and 1 if it has the sums but they may be chance."""
        if not self._doubtful and not totals.exceeds(row, list(islice(self._window.before(row.line), 2))):
            return 0
        self._sums = self._sums or RunningSums(self._read(), self._header_lines)
        self._sums.add_up_to(row.line, set(row.value_positions), None)
        group = self._sums.section
        self._sums.start_section(row.line + 1)
        if outer_totals.is_likely(row, group):
            return 2
        comparison = totals.compare(row, group, is_aligned=True)
        return int(comparison.agrees and comparison.agreeing > 0 and group.rows > 1)


def later_labels(row: Row, names: Sequence[str]) -> list[int]:
    """Where it has words between the first columns and its amounts."""
    figures = totals.figure_positions(row, names) if len(row.cells) == len(names) else []
    return [at for at in range(LABEL_COLUMNS, min(figures, default=0)) if at in row.word_positions]


def _is_no_label(text: str) -> bool:
    return not text or bool(_RESULT.search(text))


def _lacks_label(values: pa.Array) -> Mask | None:
    if any(map(bytes_of(values).tobytes().__contains__, _RESULT_PARTS)):
        return ~present(values) | matches(values, _RESULT.pattern)
    return ~present(values) if values.null_count else None
