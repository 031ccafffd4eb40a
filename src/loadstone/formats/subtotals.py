"""Finding the subtotals among a table's rows, which would count their amounts twice if they loaded."""

from bisect import insort
from collections.abc import Callable, Iterator
from itertools import islice

from loadstone.formats import totals
from loadstone.formats.batch import Batch
from loadstone.formats.row_window import RowWindow
from loadstone.formats.rows import Row
from loadstone.formats.totals import Comparison, RunningSums, Sums
from loadstone.runtime.arrays import holds_any, matches

# A table in which this many labelled rows are no sums has a category or a customer called Total.
_MAX_SUSPECTS = 20
_LABEL_COLUMNS = 3
_MAX_LEVELS = 9


class SubtotalSearch:
    """Give `find` each batch in order, while the window holds it. Only a labelled row makes it `read` the table."""

    def __init__(self, window: RowWindow, read: Callable[[], Iterator[Batch]], header_lines: list[int]) -> None:
        self._window, self._read, self._header_lines = window, read, header_lines
        self._sums: RunningSums | None = None
        self._suspects = 0
        # A row that equals the only row above it. One is chance, and two are not.
        self._doubtful: Row | None = None

    def find(self, batch: Batch) -> Row | None:
        if self._suspects >= _MAX_SUSPECTS:
            return None
        columns = islice(batch.columns.values(), _LABEL_COLUMNS)
        labelled = {int(line) for each in columns for line in batch.origin.lines[totals.subtotal_labels(each)]}
        for line in sorted(labelled)[:_MAX_SUSPECTS]:
            row, *below = islice(self._window.starting_at(line), 2)
            self._suspects += 1
            if not totals.may_be_subtotal(row):
                continue
            self._sums = self._sums or RunningSums(self._read(), self._header_lines)
            self._sums.add_up_to(line, set(row.value_positions), None)
            group = self._sums.section
            self._sums.start_section(line + 1)
            comparison = totals.compare(row, group, is_aligned=True)
            if line in self._window.passed or not (comparison.agrees and comparison.agreeing):
                continue
            if self._doubtful or (below and group.rows > 1):
                return self._doubtful or row
            self._doubtful = row
        return None


class StarredTotals:
    """Passes over the subtotals and totals of a list from SAP. Give `see` each batch as it enters the window.

    Other files mark ordinary rows with a star, so outside a box a starred row is a total only if the file shows it.
    """

    def __init__(self, window: RowWindow, read: Callable[[], Iterator[Batch]], passed_lines: list[int]) -> None:
        self._window, self._read, self._passed_lines = window, read, passed_lines
        self._sums: RunningSums | None = None
        self._positions = set[int]()
        self._has_totals = False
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
        is_beyond_chance = comparison.agreeing and (has_gaps or (group.rows > 1 and comparison.agreeing > 1))
        if comparison.agrees and (self._has_totals or is_plain or is_beyond_chance):
            self._pass_over(row, totals.AGREEING)
        elif not comparison.is_reliable and (self._has_totals or is_plain):
            self._pass_over(row, totals.UNCHECKED)
        else:
            self._others.append((row, comparison))
            self._has_totals |= is_plain and (has_gaps or bool(comparison.exceeding))

    def _pass_over(self, row: Row, what: str) -> None:
        self._has_totals = True
        self._window.pass_over(row, what)
        insort(self._passed_lines, row.line)
