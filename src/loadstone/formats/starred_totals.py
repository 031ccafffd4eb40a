"""The subtotals and totals that a list from SAP marks with stars."""

from bisect import insort
from collections.abc import Callable, Iterator

from loadstone.formats import outer_totals, totals
from loadstone.formats.batch import Batch
from loadstone.formats.row_window import RowWindow
from loadstone.formats.rows import Row
from loadstone.formats.totals import Comparison, RunningSums, Sums
from loadstone.runtime.arrays import holds_any, matches

# A table in which this many starred rows are no sums marks ordinary rows so.
_MAX_SUSPECTS = 20
_MAX_LEVELS = 9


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
