"""Finding the subtotals among a table's rows, which would count their amounts twice if they loaded."""

import math
import re
from bisect import insort
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loadstone.formats import outer_totals, totals
from loadstone.formats.batch import Batch
from loadstone.formats.row_window import RowWindow, without
from loadstone.formats.rows import Row
from loadstone.formats.table_scan import END, TableScan
from loadstone.formats.totals import Comparison, RunningSums, Sums
from loadstone.runtime.arrays import Mask, Positions, as_indices, bytes_of, holds_any, mask_of, matches, present

# A table in which this many labelled rows are no sums has a category or a customer called Total.
_MAX_SUSPECTS = 20
_MAX_MISSES = 2
_LABEL_COLUMNS = 3
_MAX_COPIED_BYTES = 1 << 20
_MAX_LEVELS = 9
_GROUPED_ROWS, _MAX_GROUPS, _MAX_KEYS, _MAX_FIGURES = 10_000, 10, 12, 3
_FIRST_ROWS, _SEARCHED_ROWS, _LAST_ROWS = 100, 500, 3
# As SAP BW and spreadsheets in German and French label a subtotal.
_RESULT = re.compile(r"(\*|Result|Ergebnis|Résultat) *$")
_RESULT_PARTS = (b"*", b"sult", b"Ergebnis")


class SubtotalSearch:
    """Give `find` each batch in order, while the window holds it. Only a labelled row makes it read the table again."""

    def __init__(self, scan: TableScan) -> None:
        self._scan, self._window = scan, scan.window
        self._rows_seen = 0
        self._totals = _LabelledRows(scan, scan.window, totals.SUBTOTAL)
        # It is a search of its own, so that `All Saints` does not cut a subtotal's group in two.
        self._categories = _LabelledRows(scan, scan.window, totals.ALL_OF)
        self._disagreeing_at_end: Row | None = None
        self._unlabelled = _UnlabelledSearch(scan)
        # Apart from that one, since an ordinary empty cell ends a search.
        self._later_gaps: _UnlabelledSearch | None = None

    def find(self, batch: Batch) -> Row | None:
        is_first = not self._rows_seen and len(batch)
        self._note_first_labels(batch)
        has_more = self._rows_seen > _FIRST_ROWS and not self._totals.has_seen_enough
        masks = [totals.subtotal_labels(each) for each in islice(batch.columns.values(), _LABEL_COLUMNS) if has_more]
        row = self._totals.find(batch, masks) or self._categories.find(batch) or self._unlabelled.find(batch)
        if is_first and any(values.null_count for values in islice(batch.columns.values(), _LABEL_COLUMNS, _MAX_KEYS)):
            names, first = self._scan.layout.columns, next(self._window.starting_at(int(batch.origin.lines[0])))
            later = _later_labels(first, names)
            self._later_gaps = _UnlabelledSearch(self._scan, [names[at] for at in later]) if later else None
        row = row or (self._later_gaps.find(batch) if self._later_gaps else None)
        return row or (_find_sum_of_each_group(self._scan) if is_first else None)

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
        for row in islice(self._window.before(END), _LAST_ROWS if columns else 0):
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
        if len(batch) > _SEARCHED_ROWS and any(len(columns[at].unique()) == len(batch) for at in keys):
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


def _find_sum_of_each_group(scan: TableScan) -> Row | None:
    """A row with any name, such as `England`, that is the sum of the other areas in one year after another."""
    rows = list(islice((row for row in scan.window.starting_at(0) if row.line not in scan.window.passed), 2))
    if len(rows) < 2 or not len(rows[0].cells) == len(rows[1].cells) == len(scan.layout.columns):
        return None
    are_shared = [one == other for one, other in zip(rows[0].cells[:_MAX_KEYS], rows[1].cells, strict=False)]
    figures = totals.figure_positions(rows[0], scan.layout.columns, rows[1]) if any(are_shared) else []
    # A sorted table's outer keys stay the same, while its inner ones change.
    if not figures or figures[0] > _MAX_KEYS or not any(are_shared[: figures[0]]):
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


class _UnlabelledSearch:
    """For subtotals with an empty cell, a star or `Result` as their label.

    A table has one after each group, so only the first two such rows near its start are tested, and those that end it.
    """

    def __init__(self, scan: TableScan, columns: list[str] | None = None) -> None:
        self._window, self._read, self._header_lines = scan.window, scan.read, scan.passed_lines
        self._rows_left = _SEARCHED_ROWS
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
        last = list(islice(self._window.before(END), _LAST_ROWS + 2))
        for index, row in enumerate(last[:_LAST_ROWS]):
            gaps = [at for at in range(min(len(names), _LABEL_COLUMNS)) if _is_no_label(row.texts.get(at, ""))]
            gaps = [at for at in gaps if all(at in each.texts for each in last[index + 1 : index + 2])]
            for above in last[index + 1 : index + 2]:
                if row.filled < above.filled:
                    gaps += [at for at in _later_labels(above, names) if at not in row.texts]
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
            first = islice(batch.columns.items(), _LABEL_COLUMNS)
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


def _later_labels(row: Row, names: Sequence[str]) -> list[int]:
    """Where it has words between the first columns and its amounts."""
    figures = totals.figure_positions(row, names) if len(row.cells) == len(names) else []
    return [at for at in range(_LABEL_COLUMNS, min(figures, default=0)) if at in row.word_positions]


def _is_no_label(text: str) -> bool:
    return not text or bool(_RESULT.search(text))


def _lacks_label(values: pa.Array) -> Mask | None:
    if any(map(bytes_of(values).tobytes().__contains__, _RESULT_PARTS)):
        return ~present(values) | matches(values, _RESULT.pattern)
    return ~present(values) if values.null_count else None


class StarredTotals:
    """Passes over the subtotals and totals of a list from SAP. Give `see` each batch as it enters the window.

    Other files mark ordinary rows with a star, so outside a box a starred row is a total only if the file shows it.
    """

    def __init__(self, window: RowWindow, read: Callable[[], Iterator[Batch]], passed_lines: list[int]) -> None:
        self._window, self._read, self._passed_lines = window, read, passed_lines
        self._sums: RunningSums | None = None
        self._positions = set[int]()
        self._has_totals = False
        self._sums_left = 0
        # The starred rows that were left as data.
        self._others: list[tuple[Row, Comparison]] = []

    @property
    def unexplained(self) -> list[tuple[Row, Comparison]]:
        """The first starred rows that were not passed over, if stars mean totals in this table."""
        return self._others if self._has_totals else []

    def see(self, batch: Batch, is_boxed: bool) -> None:
        first = next(iter(batch.columns.values()))
        if len(self._others) >= _MAX_SUSPECTS or not holds_any(first, b"*"):
            return
        for line in batch.origin.lines[matches(first, totals.STARS)].tolist():
            row = next(self._window.starting_at(line))
            if (level := totals.stars_of(row)) and len(self._others) < _MAX_SUSPECTS:
                self._check(row, level, is_boxed)

    def _check(self, row: Row, level: int, is_boxed: bool) -> None:
        if not self._sums:
            self._sums = RunningSums(self._read(), self._passed_lines)
            self._sums.outer = [Sums() for _ in range(_MAX_LEVELS)]
        above = next(self._window.before(row.line), row)
        self._positions |= row.value_positions | (above.value_positions - above.date_positions)
        self._sums.add_up_to(row.line, self._positions, None)
        group = self._sums.outer[level - 1]
        comparison = totals.compare(row, group, is_aligned=True)
        if not comparison.agrees and (overall := totals.compare(row, self._sums.overall, is_aligned=True)).agrees:
            comparison, group = overall, self._sums.overall
        self._sums.start_section(row.line + 1)
        self._sums.outer[:level] = [Sums() for _ in range(level)]
        has_gaps = bool(above.texts.keys() - row.texts.keys())
        is_plain = is_boxed and not row.word_positions
        # A column that has nothing but stars may only mark rows, and there one sum can be chance.
        evidence = comparison.agreeing + (0 in above.texts) if comparison.agreeing and group.rows > 1 else 0
        is_beyond_chance = evidence > 1 or (comparison.agreeing and has_gaps)
        # A full row with a name is data but for its sums, so those must be good enough to drop it on.
        may_be_data = bool(row.word_positions) and not has_gaps and not outer_totals.is_likely(row, group)
        if comparison.agrees and (self._has_totals or is_plain or (is_beyond_chance and not may_be_data)):
            self._pass_over(row, totals.AGREEING)
        elif not comparison.is_reliable and (self._has_totals or is_plain):
            self._pass_over(row, totals.UNCHECKED)
        else:
            self._others.append((row, comparison))
            self._sums_left += bool(evidence and comparison.agrees)
            self._has_totals |= self._sums_left > 1 or bool(comparison.agrees and is_beyond_chance)
            self._has_totals |= is_plain and (has_gaps or bool(comparison.exceeding))

    def _pass_over(self, row: Row, what: str) -> None:
        self._has_totals = True
        self._window.pass_over(row, what)
        insort(self._passed_lines, row.line)
