"""Passing over the footer of a table, and checking its totals and counts against the rows."""

import re
from bisect import insort
from itertools import islice, takewhile

import numpy as np

from loadstone.formats import footers, outer_totals, totals
from loadstone.formats.footers import EVERY_ROW_FIX, REMOVE_OR_SPLIT, SUBTOTALS_FIX, FooterError, TableShape
from loadstone.formats.outer_totals import QuickSums, SumsAbove
from loadstone.formats.rows import Row
from loadstone.formats.table_scan import END, TableScan
from loadstone.formats.totals import Comparison, Label, RunningSums, Sums
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.wording import counted

# A longer footer must be stated.
MAX_FOOTER_ROWS = 50
_MAX_NOTES = 1000


class FooterSearch:
    """Finds a footer among the rows in the scan's window. Only a row that may be a total makes it read them again."""

    def __init__(self, scan: TableScan, quick: QuickSums) -> None:
        self._scan, self._window, self._quick = scan, scan.window, quick
        self._sums: RunningSums | None = None
        self._page_sums: SumsAbove | None = None
        self._named_sums: SumsAbove | None = None
        # The first row that may be a total and ends a page other than the last.
        self._doubtful: Row | None = None
        # By their text, the rows that may be notes or data, and end such a page.
        self._doubtful_notes: dict[str, Row] = {}

    def forget_sums(self) -> None:
        """Call it before a search for a footer above one that has been checked, since the sums only go forward."""
        self._sums = self._page_sums = None

    def pass_named_total(self, end: int) -> None:
        """A page's last row such as `England` or `All areas`, which only its sums show to be a total."""
        scan, window = self._scan, self._window
        row = next((row for row in window.before(end) if row.line not in window.passed), None)
        if not row or row.line <= scan.page_start or not (sums := self._sums_met_by(row)):
            return
        if not outer_totals.is_sure(row, totals.compare(row, sums, is_aligned=True), sums):
            if end == END and not self._doubtful:
                raise self._chance_error(row, window.count_from(row.line))
            if end == END:
                raise self._pages_error(window.count_from(row.line))
            # Only the last page shows which answers can be offered, or whether the job's footer is one.
            self._doubtful = self._doubtful or row
        window.pass_over(row, totals.AGREEING)
        insort(scan.passed_lines, row.line)

    def check_earlier_pages(self) -> None:
        """A stated footer that starts with a total says that such rows are totals on the other pages too.

        It says the same of a note that it repeats.
        """
        if self._doubtful_notes:
            stated = {row.text for row in islice(self._window.before(END), self._scan.options.footer or 0)}
            if note := next((row for text, row in self._doubtful_notes.items() if text not in stated), None):
                raise FooterError(f"{self._may_be_note(note)} {REMOVE_OR_SPLIT}", EVERY_ROW_FIX)
        if not self._doubtful:
            return
        length = self._scan.options.footer
        if not length:
            passed = [
                row for row in islice(self._window.before(END), MAX_FOOTER_ROWS) if row.line > self._scan.page_start
            ]
            total = next((row for row in passed if row.line in self._window.passed and totals.label_of(row)), None)
            raise self._pages_error(self._window.count_from(total.line) if total else 0)
        first = next(self._window.starting_at(self._scan.footer_line))
        if first.line <= self._scan.page_start or not (totals.label_of(first) or self._sums_met_by(first)):
            raise self._pages_error(0)

    def _sums_met_by(self, row: Row) -> Sums | None:
        """The sums above the row of which it is, or is likely to be, the total."""
        scan = self._scan
        if len(row.cells) != len(scan.layout.columns) or not self._quick.may_end_page(row):
            return None
        self._named_sums = self._named_sums or SumsAbove(scan)
        for sums in self._named_sums.at(row.line, set(row.value_positions), min(row.word_positions, default=None)):
            comparison = totals.compare(row, sums, is_aligned=True)
            if outer_totals.is_sure(row, comparison, sums) or outer_totals.is_likely(row, sums):
                self._named_sums.start_after(row)
                self._quick.start_after(row)
                return sums
        return None

    def _pages_error(self, length: int) -> FooterError:
        """`length` is that of the last page's footer, if it starts with a total."""
        assert self._doubtful
        message = self.may_be_total(self._doubtful, "above")
        if not length:
            return FooterError(f"{message} {REMOVE_OR_SPLIT}", EVERY_ROW_FIX)
        skip = f"skip the last {counted(length, 'row')}, and such totals at the end of the other pages"
        return FooterError(message, Fix("footer", skip, str(length)), EVERY_ROW_FIX)

    def _chance_error(self, row: Row, length: int) -> FooterError:
        return FooterError(self.may_be_total(row, "above"), *self._footer_fixes(length, row.line + 1))

    def may_be_total(self, row: Row, side: str) -> str:
        return (
            f'{self._scan.path}, line {row.line:,}: "{row.shown}" may be a total, or a row that has the sum of the '
            f"rows {side} it by chance."
        )

    def offer_for_rejects(self) -> None:
        """Rejects that end the file with one text each may be a footer that was not recognized."""
        window, lines = self._window, set[int]()
        tail = list(islice(window.before(END), MAX_FOOTER_ROWS))
        for row in takewhile(
            lambda row: not row.value_positions and len(row.cells) < len(self._scan.layout.columns), tail
        ):
            if row.filled > 1 and not row.is_sentence:
                break
            lines.add(row.line)
        fix = Fix("footer", f"skip the last {counted(len(lines), 'row')} as a footer", str(len(lines)))
        window.offer(lines, fix)

    def check_length(self) -> None:
        """Notes that are too many to be passed over must not load as rows."""
        rows = islice(self._window.before(END), _MAX_NOTES)
        tail = list(takewhile(lambda row: row.filled == 1 or row.is_sentence, rows))
        if len(tail) <= MAX_FOOTER_ROWS or len(self._scan.layout.columns) < 2:
            return
        shape = self._scan.shape_above(tail[-1].line)
        if first := next((row for row in reversed(tail[MAX_FOOTER_ROWS:]) if shape.starts_notes(row)), None):
            length = self._window.count_from(first.line)
            if length >= min(_MAX_NOTES, self._window.count_from(0)):
                raise FooterError(
                    f"{self._scan.path}: it may end with {counted(length, 'line')} of notes, or more.",
                    Fix("footer", "skip the last N rows without a check", placeholder="N"),
                    EVERY_ROW_FIX,
                )
            raise FooterError(
                f'{self._scan.path}, line {first.line:,}: "{first.shown}" may start '
                f"{counted(length, 'line')} of notes.",
                *self._footer_fixes(length),
            )

    def pass_before(self, end: int) -> int:
        """Passes over the totals, counts and notes that stand just before the line `end`, and says how many."""
        window, width = self._window, len(self._scan.layout.columns)

        def may_be_footer(row: Row) -> bool:
            return row.line not in window.passed and (bool(totals.label_of(row)) or footers.may_be_footer(row, width))

        tail = list(takewhile(may_be_footer, islice(window.before(end), MAX_FOOTER_ROWS)))[::-1]
        for index, first in enumerate(tail):
            if not self._may_start_footer(first):
                continue
            shape, rest = self._scan.shape_above(first.line), tail[index + 1 :]
            if all(self._may_continue_footer(row, shape) for row in rest):
                length = len(tail) - index
                what = self._as_first_of_footer(first, shape, length)
                if what := what or ("a note" if shape.is_report_name(first, rest) else None):
                    is_next_title = end != END and self._is_title(first)
                    if not (totals.label_of(first) or is_next_title) and shape.may_be_data(first, rest):
                        self._doubt_note(first, rest, shape, end)
                    kinds = [what, *(self._as_marker(row, shape, first.line, length) for row in rest)]
                    for row, kind in zip(tail[index:], kinds, strict=True):
                        window.pass_over(row, kind or ("a summary" if _is_summary(row) else "a note"))
                        insort(self._scan.passed_lines, row.line)
                    if self._sums:
                        self._sums.start_section(end + 1)
                    return length
        return 0

    def _doubt_note(self, row: Row, rest: list[Row], shape: TableShape, end: int) -> None:
        above = self._window.passed.get(next(self._window.before(row.line), row).line)
        if above and above.what == totals.AGREEING:
            return
        if end != END:
            # Only the last page shows which answers can be offered.
            self._doubtful_notes.setdefault(row.text, row)
            return
        sure = (each for each in rest if totals.label_of(each) or not shape.fits(each) or shape.is_plain_footer(each))
        fixes = self._footer_fixes(len(rest) + 1, next((each.line for each in sure), END))
        raise FooterError(self._may_be_note(row), *fixes)

    def _may_be_note(self, row: Row) -> str:
        return f'{self._scan.path}, line {row.line:,}: "{row.shown}" may be a note, or a row with missing values.'

    def _may_start_footer(self, row: Row) -> bool:
        """Spares the last rows of a narrow table a closer look."""
        is_full = row.filled == len(row.cells) == len(self._scan.layout.columns)
        return bool(row.filled) and not (is_full and row.value_positions == row.texts.keys())

    def _may_continue_footer(self, row: Row, shape: TableShape) -> bool:
        is_marker = footers.is_end_marker(row) or footers.is_rule(row) or shape.stated_count(row) is not None
        return is_marker or self._is_title(row) or _is_summary(row) or shape.may_be_note(row)

    def _is_title(self, row: Row) -> bool:
        """A page's number may be part of it, if that is its only cell."""
        text = _without_digits(row.text) if row.filled == 1 and row.word_positions else None
        return any(row.text == title.text or text == _without_digits(title.text) for title in self._scan.titles)

    def _as_first_of_footer(self, row: Row, shape: TableShape, length: int) -> str | None:
        """What the row is, if it is no data. The footer that it would start has `length` rows."""
        if marker := self._as_marker(row, shape, row.line, length):
            return marker
        if label := totals.label_of(row):
            return self._as_total(row, label, shape, length)
        return "a note" if shape.starts_notes(row) else None

    def _as_marker(self, row: Row, shape: TableShape, table_end: int, length: int) -> str | None:
        if (stated := shape.stated_count(row)) is not None:
            count = self._window.count_before(table_end)
            own = count - self._scan.earlier_rows
            if stated - self._scan.options.count_offset not in (count, own):
                problem = f'"{row.shown}" disagrees with the {counted(own, "row")} above it'
                other_lines = len(self._scan.titles) + max(1, len(self._scan.header_rows)) + length
                raise self.disagreement(row, problem, length, *footers.count_fixes([stated], own, other_lines))
            return footers.AGREEING_COUNT
        if footers.is_end_marker(row) or (footers.is_rule(row) and shape.width > 1):
            return "an end marker"
        if row.line > table_end and totals.label_of(row) is Label.PLAIN:
            return self._as_total(row, Label.PLAIN, shape, length, table_end)
        return "a title" if shape.width > 1 and self._is_title(row) else None

    def _as_total(self, row: Row, label: Label, shape: TableShape, length: int, table_end: int = 0) -> str | None:
        is_aligned = len(row.cells) == shape.width
        if label is Label.NONE and not (is_aligned and shape.always_filled - row.texts.keys()):
            return None
        self._sums = self._sums or RunningSums(self._scan.read_again(), self._scan.passed_lines)
        label_position = min(row.word_positions) if is_aligned and row.word_positions else None
        self._sums.add_up_to(table_end or row.line, shape.number_columns | row.value_positions, label_position)
        sums = self._sums.section
        stated = totals.without_row_number(row, self._window.before(row.line))
        comparison = totals.compare(stated, sums, is_aligned)
        if not comparison.agrees and (overall := totals.compare(stated, self._sums.overall, is_aligned)).agrees:
            sums, comparison = self._sums.overall, overall
        if not comparison.agrees and self._scan.table_start < self._scan.page_start < row.line:
            self._page_sums = self._page_sums or SumsAbove(self._scan)
            page = self._page_sums.at(
                table_end or row.line, shape.number_columns | row.value_positions, label_position
            )[0]
            if (own := totals.compare(stated, page, is_aligned)).agrees:
                sums, comparison = page, own
        is_total = comparison.agrees if label is Label.PLAIN else totals.is_beyond_chance(row, comparison, sums)
        is_total |= comparison.is_balanced and (label is Label.NONE or totals.has_total_label(row))
        if is_total and totals.may_be_chance(stated, comparison, sums, self._scan.layout.columns):
            raise self._chance_error(row, length)
        if label is not Label.PLAIN:
            if is_total:
                is_like_data = is_aligned and shape.follows_rows(row) and not totals.has_total_label(row)
                if is_like_data and not outer_totals.is_likely(stated, sums):
                    raise self._chance_error(row, length)
                return totals.AGREEING
            has_gaps = bool(shape.always_filled - row.texts.keys())
            if label is Label.NONE or not is_aligned or not totals.is_like_total(stated, sums, has_gaps):
                return None
        if sums.subtotal_line:
            raise FooterError(
                f"{self._scan.path}: lines {sums.subtotal_line:,} and {row.line:,} are both labelled as totals, so "
                "amounts would be counted twice. Remove the subtotals, or leave them out with a filter.",
                SUBTOTALS_FIX,
            )
        if not comparison.differing:
            return totals.AGREEING
        if self.is_rounded(row, comparison, sums):
            return totals.ROUNDED
        if not comparison.is_reliable:
            return totals.UNCHECKED
        raise self.disagreement(row, self.wrong_total(row, comparison), length)

    def is_rounded(self, row: Row, comparison: Comparison, sums: Sums) -> bool:
        """Whether rounding explains why the total differs."""
        is_aligned = len(row.cells) == len(self._scan.layout.columns)
        if self._mentions_rounding(row) and totals.compare(row, sums, is_aligned, rounded_to=np.inf).agrees:
            return True
        return is_aligned and totals.is_off_by_last_digit(row, comparison, sums)

    def wrong_total(self, row: Row, comparison: Comparison, side: str = "above") -> str:
        assert comparison.differing
        is_aligned = len(row.cells) == len(self._scan.layout.columns)
        position, true_sum = comparison.differing
        column = f" for {self._scan.layout.columns[position]}" if is_aligned else ""
        found = f"the rows {side} it add up to {round(true_sum, 6):.15g}" if is_aligned else "no column adds up to that"
        return f"the total{column} is {row.texts[position]}, but {found}"

    def _mentions_rounding(self, total: Row) -> bool:
        notes = islice(self._window.starting_at(total.line + 1), MAX_FOOTER_ROWS)
        return any(map(footers.mentions_rounding, [*self._scan.titles, *notes]))

    def disagreement(self, row: Row, problem: str, length: int, *fixes: Fix) -> LoadstoneError:
        message = f"{self._scan.path}, line {row.line:,}: {problem}. Rows may be missing, so check what wrote the file."
        return FooterError(message, *fixes, *self._footer_fixes(length, row.line + 1 if totals.label_of(row) else END))

    def _footer_fixes(self, length: int, sure_line: int = END) -> list[Fix]:
        """Even if the footer's first rows are data, those from `sure_line` on are not."""
        if not (self._scan.has_read_all and length):
            return [EVERY_ROW_FIX]
        first, *above = islice(self._window.before(END), length - 1, length + 1)
        if above and totals.label_of(first) and _words(first) and _words(first) == _words(above[0]):
            # The footer would hold only some of a category's rows.
            return [SUBTOTALS_FIX]
        unchecked = Fix("footer", f"skip the last {counted(length, 'row')} without a check", str(length))
        if below := self._window.count_from(sure_line):
            return [unchecked, Fix("footer", f"it is data, so skip only the last {counted(below, 'row')}", str(below))]
        return [unchecked, EVERY_ROW_FIX]


def _without_digits(text: str) -> list[str]:
    return re.sub(r"\d+", "0", text).split()


def _words(row: Row) -> list[str]:
    return [row.texts[at] for at in sorted(row.word_positions)]


def _is_summary(row: Row) -> bool:
    return footers.is_statistic(row) or totals.label_of(row) is Label.PLAIN
