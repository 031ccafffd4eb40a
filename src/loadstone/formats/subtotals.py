"""Finding the subtotals among a table's rows, which would count their amounts twice if they loaded."""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loadstone.formats import outer_totals, totals
from loadstone.formats.batch import Batch
from loadstone.formats.group_totals import MAX_KEYS, find_sum_of_each_group
from loadstone.formats.row_window import RowWindow, without
from loadstone.formats.rows import Row
from loadstone.formats.table_scan import END, TableScan
from loadstone.formats.totals import RunningSums, Sums
from loadstone.formats.unlabelled_totals import LABEL_COLUMNS, LAST_ROWS, SEARCHED_ROWS, UnlabelledSearch, later_labels
from loadstone.runtime.arrays import Mask, bytes_of, mask_of, matches

# A table in which this many labelled rows are no sums has a category or a customer called Total.
_MAX_SUSPECTS = 20
_MAX_MISSES = 2
_MAX_COPIED_BYTES = 1 << 20
_FIRST_ROWS = 100


class SubtotalSearch:
    """Give `find` each batch in order, while the window holds it. Only a labelled row makes it read the table again."""

    def __init__(self, scan: TableScan) -> None:
        self._scan, self._window = scan, scan.window
        self._rows_seen = 0
        self._totals = _LabelledRows(scan, scan.window, totals.SUBTOTAL)
        # It is a search of its own, so that `All Saints` does not cut a subtotal's group in two.
        self._categories = _LabelledRows(scan, scan.window, totals.ALL_OF)
        self._disagreeing_at_end: Row | None = None
        self._unlabelled = UnlabelledSearch(scan)
        # Apart from that one, since an ordinary empty cell ends a search.
        self._later_gaps: UnlabelledSearch | None = None

    def find(self, batch: Batch) -> Row | None:
        is_first = not self._rows_seen and len(batch)
        self._note_first_labels(batch)
        has_more = self._rows_seen > _FIRST_ROWS and not self._totals.has_seen_enough
        masks = [totals.subtotal_labels(each) for each in islice(batch.columns.values(), LABEL_COLUMNS) if has_more]
        row = self._totals.find(batch, masks) or self._categories.find(batch) or self._unlabelled.find(batch)
        if is_first and any(values.null_count for values in islice(batch.columns.values(), LABEL_COLUMNS, MAX_KEYS)):
            names, first = self._scan.layout.columns, next(self._window.starting_at(int(batch.origin.lines[0])))
            later = later_labels(first, names)
            self._later_gaps = UnlabelledSearch(self._scan, [names[at] for at in later]) if later else None
        row = row or (self._later_gaps.find(batch) if self._later_gaps else None)
        return row or (find_sum_of_each_group(self._scan) if is_first else None)

    def find_at_end(self) -> Row | None:
        """Once the window holds the table's last rows."""
        return self._find_by_last_labels() or self._unlabelled.find_at_end(self._scan.layout.columns)

    def find_above_last_group(self) -> Row | None:
        """Once `find` has had every batch."""
        return self._totals.find_above_last_group() or self._categories.find_above_last_group() or self.disagreeing

    @property
    def disagreeing(self) -> Row | None:
        """The first row so far that only its label shows to be a subtotal. It may yet have the sum of rows below it."""
        return self._totals.disagreeing or self._disagreeing_at_end

    def _note_first_labels(self, batch: Batch) -> None:
        """A category comes early or ends the table, so only those rows are searched in every column for every label."""
        left, self._rows_seen = _FIRST_ROWS - self._rows_seen, self._rows_seen + len(batch)
        for at, values in _columns_that_may_hold_label(batch, slice(left)) if left > 0 else ():
            for search in (self._totals, self._categories):
                if matches(values, search.pattern).any():
                    search.positions.add(at)

    def _find_by_last_labels(self) -> Row | None:
        """Reads the table again, to search the columns in which one of its last rows has a label."""
        if (count := self._window.count_before(END)) <= _MAX_SUSPECTS:
            return None
        columns, left = list[tuple[int, pa.Array]](), _FIRST_ROWS
        for batch in reversed(self._window.batches):
            if left > 0 and len(batch := without(batch, list(self._window.passed.values()))):
                columns += _columns_that_may_hold_label(batch, slice(max(0, len(batch) - left), None))
                left -= len(batch)
        for pattern in (totals.SUBTOTAL, totals.ALL_OF) if count > _FIRST_ROWS else ():
            positions = {at for at, values in columns if matches(values, pattern).any()}
            if positions and (found := self._search_again(pattern, positions)):
                return found
        # Many names such as `Total Wine` end a search before it has come this far.
        for row in islice(self._window.before(END), LAST_ROWS if columns else 0):
            at = totals.find_label(row, totals.SUBTOTAL) if row.value_positions - row.date_positions else None
            if at is not None and row.line not in self._window.passed and _is_named_subtotal(row, at, self._window):
                return row
        return None

    def _search_again(self, pattern: str, positions: set[int]) -> Row | None:
        window = RowWindow(self._scan.layout)
        search, found = _LabelledRows(self._scan, window, pattern), None
        search.positions = positions
        for batch in _held_in(window, self._scan.read_again()):
            if (found := search.find(batch)) or search.has_seen_enough:
                break
        found = found or search.find_above_last_group()
        self._disagreeing_at_end = self._disagreeing_at_end or search.disagreeing
        return found


def _columns_that_may_hold_label(batch: Batch, rows: slice) -> list[tuple[int, pa.Array]]:
    """Those rows of each, with its position."""
    records = batch.origin.records
    if not (pa.types.is_struct(records.type) or _may_hold_label(records[rows])):
        return []
    return [(at, values[rows]) for at, values in enumerate(batch.columns.values()) if _may_hold_label(values[rows])]


def _is_named_subtotal(row: Row, label_position: int, window: RowWindow) -> bool:
    above, below = (list(islice(rows, 2)) for rows in (window.before(row.line), window.starting_at(row.line + 1)))
    return totals.is_named_subtotal(row, label_position, above, below)


def _held_in(window: RowWindow, batches: Iterator[Batch]) -> Iterator[Batch]:
    """Each batch, while the window holds it and the two rows below it."""
    for batch in batches:
        window.append(batch)
        while window.records_after_first_batch > 1:
            yield window.batches[0]
            window.release()
    while window.batches:
        yield window.batches[0]
        window.release()


class _LabelledRows:
    """Compares each labelled row, in order, with the rows as far as the labelled rows above and below it."""

    def __init__(self, scan: TableScan, window: RowWindow, pattern: str) -> None:
        self._scan, self._window, self.pattern = scan, window, pattern
        # The columns that are searched for the pattern.
        self.positions = set[int]()
        self._sums: RunningSums | None = None
        self._suspects = 0
        # How many labelled rows are not the sum of the rows above them.
        self._misses = 0
        # A row that equals the only row above it. One is chance, and two are not.
        self._doubtful: Row | None = None
        # The last labelled row and its figures, until the rows below it have been added up.
        self._heading: tuple[Row, Row] | None = None
        self._may_head_rest = self._has_tried_category = False
        self.disagreeing: Row | None = None

    @property
    def has_seen_enough(self) -> bool:
        return self._suspects >= _MAX_SUSPECTS

    def find_above_last_group(self) -> Row | None:
        if not (self._heading and self._may_head_rest) or self.has_seen_enough:
            return None
        row, figures = self._heading
        return self._found(row) if self._is_sum(figures, self._group_before(END, figures)) else None

    def _found(self, heading: Row) -> Row:
        self.disagreeing = None if self.disagreeing is heading else self.disagreeing
        return heading

    def find(self, batch: Batch, known: Sequence[Mask] = ()) -> Row | None:
        """`known` are the labelled rows of other columns."""
        if self.has_seen_enough or not (known or self.positions):
            return None
        masks = [*known, *(matches(list(batch.columns.values())[at], self.pattern) for at in self.positions)]
        for line in batch.origin.lines[reduce(np.logical_or, masks)][: _MAX_SUSPECTS - self._suspects].tolist():
            self._suspects += 1
            row, *below = islice(self._window.starting_at(line), 3)
            at = totals.find_label(row, self.pattern) if len(row.cells) == len(batch.columns) else None
            if at is None or not (figures := totals.figures_beside(row, at, self._scan.layout.columns)).value_positions:
                continue
            group = self._group_before(line, figures)
            if self._heading and self._is_sum(self._heading[1], group):
                return self._found(self._heading[0])
            is_stated = self._scan.options.skip_after_header == 0 and not self._window.count_before(line)
            if line in self._window.passed or line in self._scan.passed_lines or is_stated:
                self._heading = None
                continue
            self._heading, self._may_head_rest = (row, figures), totals.exceeds(figures, below)
            if self._is_sum(figures, group) and below:
                return self._doubtful or row
            if self._is_sum_of_category(row, figures, at, batch):
                return self._doubtful or row
            # A label with no group is left to become a reject, if it stands in a column of numbers.
            is_reject = not group.rows and bool(below) and at in below[0].value_positions
            if not is_reject and _is_named_subtotal(row, at, self._window):
                if totals.compare(figures, group, is_aligned=True).agrees:
                    return self._doubtful or row
                self.disagreeing, self._may_head_rest = self.disagreeing or row, True
            elif not self._has_sums(figures, group):
                self._misses += 1
            elif self._doubtful:
                return self._doubtful
            else:
                self._doubtful = row
        return None

    def _group_before(self, line: int, figures: Row) -> Sums:
        """The rows since the last labelled one."""
        self._sums = self._sums or RunningSums(self._scan.read(), self._scan.passed_lines)
        positions = figures.value_positions.union(self._heading[1].value_positions if self._heading else ())
        self._sums.add_up_to(line, set(positions), None)
        group = self._sums.section
        self._sums.start_section(line + 1)
        return group

    def _is_sum_of_category(self, row: Row, figures: Row, label_position: int, batch: Batch) -> bool:
        """Whether `2020,Total,11` has the sum of the other rows of 2020, wherever they are. One row is tried."""
        keys = sorted(row.texts.keys() - figures.texts.keys() - {label_position})
        if self._has_tried_category or not keys or not re.match(totals.CATEGORY, row.texts[label_position]):
            return False
        self._has_tried_category = True
        columns = list(batch.columns.values())
        # A key of the table makes no groups, which spares a large file its second read.
        if len(batch) > SEARCHED_ROWS and any(len(columns[at].unique()) == len(batch) for at in keys):
            return False
        sums = RunningSums(self._rows_like(row, keys, label_position), self._scan.passed_lines)
        sums.add_up_to(END, set(figures.value_positions), None)
        return self._is_sum(figures, sums.section)

    def _rows_like(self, row: Row, keys: list[int], label_position: int) -> Iterator[Batch]:
        for batch in self._scan.read():
            columns = list(batch.columns.values())
            batch = batch.only(np.logical_and.reduce([mask_of(pc.equal(columns[at], row.cells[at])) for at in keys]))
            yield batch.only(~matches(list(batch.columns.values())[label_position], self.pattern))

    def _is_sum(self, figures: Row, group: Sums) -> bool:
        return group.rows > 1 and (self._has_sums(figures, group) or outer_totals.is_likely(figures, group))

    def _has_sums(self, figures: Row, group: Sums) -> bool:
        """With a label, any exact sum is evidence, until other rows have shown that the label may be a name."""
        comparison = totals.compare(figures, group, is_aligned=True)
        has_sums = comparison.is_balanced or (comparison.agrees and comparison.agreeing > 0)
        return self._misses < _MAX_MISSES and has_sums


def _may_hold_label(values: pa.Array) -> bool:
    """The quick test copies the text, so a very long one is left to the patterns."""
    return len(data := bytes_of(values)) > _MAX_COPIED_BYTES or totals.may_hold_label(data.tobytes())
