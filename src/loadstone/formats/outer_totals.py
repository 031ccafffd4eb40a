"""A first or last row such as `England` or `All regions`, which only its sums show to be a total."""

import math
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from loadstone.formats import amounts, numbers, totals
from loadstone.formats.batch import Batch
from loadstone.formats.rows import NO_VALUE, Row
from loadstone.formats.table_scan import TableScan
from loadstone.formats.totals import ROWS_AGAINST_CHANCE, ColumnSum, Comparison, RunningSums, Sums
from loadstone.runtime.arrays import holds_any

_NEAREST_ROWS, _TYPICAL_VALUES = 64, 8
# A hyphen, a bracket, and the last byte of a minus sign.
_NEGATIVE_BYTES = b"-(\x92"
_NO_VALUE, _WORD_OR_DATE = re.compile(NO_VALUE), re.compile(r"[^\W\d]|\d[-/:]\d|\d\.\d+\.\d{4}")
_BARE = re.compile(r"-?\d+(\.\d\d?|\.\d{4,})?", re.ASCII)
_ALL = re.compile(
    r"(?i)^(all|alle|overall|combined|tous|toutes|tod[oa]s|tutt[ei])\b|\stotals?$|^(result|ergebnis|résultat)$"
)
# The odds against chance at which the load asks. Random tables, even of a few rows, seldom reach them.
ODDS = 200
_SMALLEST_SUM, _SMALLEST_SURE_SUM = 10, 100

# By decimal mark.
_ByMark = dict[str, ColumnSum]
# Some rows of the window: the columns of each batch, and a run of its rows.
_Runs = list[tuple[list[pa.Array], slice]]


class SumsAbove:
    """Adds up the rows above a line in one pass, however many pages ask. The lines must come in order.

    If it `follows` the scan, it reads only the window, and must be asked for each batch before that is released.
    """

    def __init__(self, scan: TableScan, follows: bool = False) -> None:
        self._scan, self._page_start, self._follows = scan, scan.table_start, follows
        self._running = RunningSums(iter(()) if follows else scan.read_again(), scan.passed_lines)
        self._running.outer = [Sums()]

    def at(self, line: int, positions: set[int], label_position: int | None = None) -> list[Sums]:
        """The sums of its page, of the pages since the last total, and of all pages."""
        running = self._running
        if self._page_start < self._scan.page_start < line:
            self._page_start = self._scan.page_start
            self._add_up_to(self._page_start + 1, positions, label_position)
            running.outer = [Sums()]
        self._add_up_to(line, positions, label_position)
        return [running.section] if self._scan.is_first_page else [*running.outer, running.section, running.overall]

    def start_after(self, total: Row) -> None:
        self._running.start_section(total.line + 1)

    def _add_up_to(self, line: int, positions: set[int], label_position: int | None) -> None:
        if self._follows:
            self._running.add_held(self._scan.window.batches, line, positions)
        else:
            self._running.add_up_to(line, positions, label_position)


class QuickSums:
    """Rules out nearly every row as a total, with no second read. Give `see` each batch as it enters the window.

    In a column with no negative numbers, a few rows soon add up to more than an ordinary row has. Any other column is
    added up as the batches pass, from the time that it shows a negative number. Its earlier rows can only add to that.
    """

    def __init__(self, scan: TableScan) -> None:
        self._scan, self._sums = scan, SumsAbove(scan, follows=True)
        # A column of words or dates is taken out of both, and then rules nothing out.
        self._unsigned, self._signed = set(range(len(scan.layout.columns))), set[int]()
        self._has_seen_rows = False

    def see(self, batch: Batch) -> None:
        columns = list(batch.columns.values())
        if not self._has_seen_rows:
            self._unsigned = {at for at in self._unsigned if not _starts_with_text(columns[at])}
            self._has_seen_rows = bool(len(batch))
        for at in [at for at in self._unsigned if holds_any(columns[at], _NEGATIVE_BYTES)]:
            self._unsigned.remove(at)
            # It may have started with missing values.
            if not _starts_with_text(_without_missing(columns[at])):
                self._signed.add(at)

    def add_before_release(self) -> None:
        if len(lines := self._scan.window.batches[0].origin.lines):
            self._sums.at(int(lines[-1]) + 1, self._signed)

    def start_after(self, total: Row) -> None:
        self._sums.start_after(total)

    def may_end_page(self, row: Row) -> bool:
        """Whether it may be a total of rows above it. The rows must come in order."""
        scan, spans = self._scan, self._sums.at(row.line, self._signed)
        held = self._held(scan.page_start + 1, row.line)
        # An ordinary row is most like its neighbours.
        nearest = [(columns, slice(max(run.start, run.stop - _NEAREST_ROWS), run.stop)) for columns, run in held[-1:]]
        return any(
            any(_may_be_sum(stated, _column(sums, at), sums.rows) for sums in spans)
            if at in self._signed
            else self._may_be_unsigned_sum(stated, at, [nearest, held], spans[-1].rows)
            for at, stated in _figures(row).items()
        )

    def may_start_page(self, row: Row, end: int, has_more: bool) -> bool:
        """Whether it may be the total of the window's rows from it to the line `end`, and of others if it `has_more`.

        Only a large number can be told for a net total before those others are read, so ask `may_be_net` after them.
        """
        held = self._held(row.line + 1, end)
        nearest = [(columns, slice(run.start, min(run.stop, run.start + _NEAREST_ROWS))) for columns, run in held[:1]]
        rows = sum(run.stop - run.start for _, run in held) + has_more
        for at, stated in _figures(row).items():
            if at not in self._signed:
                may_be = self._may_be_unsigned_sum(stated, at, [nearest, held], rows)
            elif has_more:
                may_be = all(_is_outsize(stated, _add_up(part, at)) for part in (nearest, held))
            else:
                may_be = _may_be_sum(stated, _add_up(held, at), rows)
            if may_be:
                return True
        return False

    def may_be_net(self, row: Row, end: int, of_all_pages: bool) -> bool:
        """Whether a first row may be the total of the gains and losses below it, once the window has reached `end`."""
        sums = self._sums.at(end, self._signed)[-1 if of_all_pages else 0]
        figures = _figures(row).items() if self._signed else ()
        return any(_may_be_sum(each, _column(sums, at), sums.rows, True) for at, each in figures if at in self._signed)

    def _may_be_unsigned_sum(self, stated: dict[str, float], at: int, parts: list[_Runs], rows: int) -> bool:
        return at not in self._unsigned or all(_may_be_sum(stated, _add_up(part, at), rows) for part in parts)

    def _held(self, start: int, end: int) -> _Runs:
        scan = self._scan
        runs = ((batch, totals.runs_between(batch, start, end, scan.passed_lines)) for batch in scan.window.batches)
        return [(list(batch.columns.values()), run) for batch, own in runs for run in own]


def _starts_with_text(values: pa.Array) -> bool:
    if len(values) and _BARE.fullmatch(values[0].as_py() or ""):
        return False
    texts = [text for text in values[:_TYPICAL_VALUES].to_pylist() if text and not _NO_VALUE.fullmatch(text)]
    return bool(texts) and all(map(_WORD_OR_DATE.search, texts))


def _without_missing(values: pa.Array) -> pa.Array:
    if not _NO_VALUE.fullmatch(values[0].as_py() or ""):
        return values
    return values.filter(pc.invert(pc.match_substring_regex(values, f"^{NO_VALUE}$")))


def _figures(row: Row) -> dict[int, dict[str, float]]:
    """By position, each number other than 0, with each decimal mark that can read it."""
    return {at: own for at in _figure_positions(row) if (own := _readings(row.texts[at]))}


def _readings(text: str) -> dict[str, float]:
    # Most numbers are bare, and those need no array.
    if bare := _BARE.fullmatch(text):
        return dict.fromkeys([numbers.POINT] if bare[1] else numbers.MARKS, float(text)) if float(text) else {}
    return {mark: each.sum for mark, each in totals.add_up(pa.array([text], pa.string())).items() if each.parts}


def _add_up(runs: _Runs, at: int) -> _ByMark:
    sums, *others = [totals.add_up(columns[at][run]) for columns, run in runs] or [_column(Sums(), at)]
    for other in others:
        for mark, each in other.items():
            sums[mark].add(each)
    return sums


def _column(sums: Sums, at: int) -> _ByMark:
    return {mark: sums.columns.get((at, mark)) or ColumnSum() for mark in numbers.MARKS}


def _fitting_marks(column: _ByMark) -> list[str]:
    fewest = min(each.misfits for each in column.values())
    return [mark for mark, each in column.items() if each.misfits == fewest]


def _may_be_sum(stated: dict[str, float], column: _ByMark, rows: int, is_included: bool = False) -> bool:
    """Of so many rows, of which those that the column's sums do not cover are not negative.

    If the stated number `is_included`, it is one of those rows.
    """
    for mark, number in stated.items():
        own = column[mark]
        found = own.sum - number * is_included
        if own.rows < rows:
            if mark in _fitting_marks(column) and found <= number + 0.5 + own.magnitude / 100:
                return True
        else:
            # A sum that is no larger than its rounding is no evidence.
            rounding = own.rounding_error(rows, math.inf)
            if abs(found - number) <= 0.5 + own.magnitude * totals.PRECISION + rounding * (abs(found) > 2 * rounding):
                return True
    return False


def _is_outsize(stated: dict[str, float], column: _ByMark) -> bool:
    marks = stated.keys() & _fitting_marks(column)
    return any(abs(stated[mark]) > 2 * max(-column[mark].least, column[mark].most) for mark in marks)


def is_sure(row: Row, comparison: Comparison, sums: Sums) -> bool:
    """Whether it can be left out with no question: two large sums of many rows agree, and nothing differs."""
    large = [each for each in comparison.met if each.sum >= _SMALLEST_SURE_SUM and each.parts >= ROWS_AGAINST_CHANCE]
    return len(large) > 1 and 0 in row.word_positions and totals.is_beyond_chance(row, comparison, sums)


def is_likely(row: Row, sums: Sums) -> bool:
    """Whether its label or the odds speak against chance. Its other numbers may be averages, keys or mistakes."""
    return odds_against_chance(row, sums) >= ODDS


def odds_against_chance(row: Row, sums: Sums) -> float:
    exact, rounded = (
        [each for each in _met(row, sums, rounded_to) if each.parts > 1 and each.sum not in (each.least, each.most)]
        for rounded_to in (0, math.inf)
    )
    if exact and any(_ALL.search(row.texts[at]) for at in row.word_positions):
        return math.inf
    # Each number in a series that doubles is about the sum of those before it.
    rounded = [each for each in rounded if each not in exact and abs(each.sum - 2 * each.most) > each.unit]
    if all(each.magnitude < _SMALLEST_SUM and each.unit >= 1 for each in [*exact, *rounded]):
        return 0
    # A column that is a multiple of another, as a price is of a quantity, adds no evidence.
    choices = {round(abs(each.sum) / each.unit) for each in exact}
    if len(choices) > 1 and totals.label_of(row) is totals.Label.NONE:
        return math.inf
    choices |= {round(abs(each.sum) / (each.unit + 2 * each.rounding_error(sums.rows, math.inf))) for each in rounded}
    # The more rows there are, the less often one is as large as all the others together, unless they cancel out.
    parts = max((each.parts for each in exact if abs(each.sum) > each.magnitude / 2), default=1)
    odds = math.prod(filter(None, choices)) * math.factorial(min(parts, ROWS_AGAINST_CHANCE + 1))
    # Each number that is no sum was another chance to match, unless all rows share it, as they may a year.
    varied = {at for (at, _), each in sums.columns.items() if each.least < each.most}
    others = len(varied.intersection(_figure_positions(row))) - len(exact) - len(rounded)
    return odds / (1 + max(others, 0)) ** 2


def _met(row: Row, sums: Sums, rounded_to: float) -> Sequence[totals.ColumnSum]:
    return max((each.met for each in totals.compare_by_mark(row, sums, True, rounded_to)), key=len)


def _figure_positions(row: Row) -> list[int]:
    return [at for at in sorted(row.value_positions - row.date_positions) if amounts.PERCENT not in row.texts[at]]
