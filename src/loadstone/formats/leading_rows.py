"""Passing over a first row that is not data: a count of the rows, their total, or an opening balance."""

import math
from bisect import bisect_right, insort
from collections.abc import Iterator
from itertools import islice, takewhile

from loadstone.formats import footers, outer_totals, totals
from loadstone.formats.first_row import is_row_count
from loadstone.formats.footer_search import FooterSearch
from loadstone.formats.footers import EVERY_ROW_FIX, REMOVE_OR_SPLIT, FooterError
from loadstone.formats.outer_totals import QuickSums
from loadstone.formats.rows import Row, value_columns
from loadstone.formats.table_scan import END, TableScan
from loadstone.formats.totals import Label, RunningSums, Sums
from loadstone.runtime.errors import Fix
from loadstone.runtime.frozen import frozen
from loadstone.runtime.wording import counted


@frozen
class _FirstRow:
    row: Row
    # How many lines below its header it and the next row are.
    depth: int
    next_depth: int


class LeadingRows:
    """Looks at each page's first row while the scan's window holds it, and again where a net total would end.

    Call `end_page` once each page's footer is passed over, and `end_table` after the last.
    """

    def __init__(self, scan: TableScan, footer: FooterSearch, quick: QuickSums) -> None:
        self._scan, self._window, self._footer, self._quick = scan, scan.window, footer, quick
        # A first line that says how many rows follow.
        self._leading_count: Row | None = None
        self._is_page_checked = False
        # The page's first row and the table's, while each counts as data and may yet turn out to be a net total.
        self._of_page: _FirstRow | None = None
        self._of_table: _FirstRow | None = None
        # How many lines can be skipped below every header so far with no loss of data.
        self._skippable = END
        # The depth of the first row that may be a total, and what to say of it. The last page decides the answers.
        self._doubt: tuple[int, str] | None = None
        # It reads ahead of the scan, once for all pages.
        self._sums: RunningSums | None = None

    def start_page(self, header_line: int) -> None:
        self._scan.page_start, self._is_page_checked = header_line, False

    def pass_before_release(self) -> None:
        """Checks the page's first row, if the batch that is about to leave the window may hold it."""
        if self._window.batches[0].origin.lines.max(initial=0) > self._scan.page_start or self._scan.is_first_page:
            self.pass_first_row(END)

    def pass_first_row(self, end: int) -> None:
        """Once for each page. `end` is the line of the next header, or END if the window holds none."""
        if self._is_page_checked:
            return
        self._is_page_checked = True
        has_reject = not self._scan.header_rows and any(batch.rejects for batch in self._window.batches)
        rows = list(islice(self._window.starting_at(0), 3)) if has_reject and self._scan.options.sniff else []
        if is_row_count(rows) and len(self._scan.layout.columns) > 1:
            self._leading_count = rows[0]
            self._pass_over(rows[0], footers.AGREEING_COUNT)
        else:
            self._pass_leading_total(end)

    def end_page(self, end: int) -> None:
        if not (first := self._of_page):
            return
        self._of_page, end = None, min(end, self._scan.footer_line)
        may_be_net = self._quick.may_be_net(first.row, end, of_all_pages=False)
        if may_be_net and self._doubt_if_net(first, self._page_sums(first.row, end)):
            return
        self._skippable = min(self._skippable, first.depth - 1)
        self._of_table = first if self._scan.is_first_page else self._of_table

    def end_table(self) -> None:
        scan = self._scan
        self.end_page(END)
        first = None if scan.is_first_page else self._of_table
        if first and self._quick.may_be_net(first.row, scan.footer_line, of_all_pages=True):
            self._doubt_if_net(first, self._table_sums(first.row))
        if self._doubt:
            raise self._question(*self._doubt)
        if (row := self._leading_count) and int(row.text) != (count := self._window.count_before(END)):
            raise FooterError(
                f"{self._scan.path}, line {row.line:,}: {row.text} is alone on its line, but is not the number of rows "
                f"below it, which is {count:,}. Rows may be missing, so check what wrote the file.",
                Fix("skip", "skip that line without a check", str(row.line)),
            )

    def _pass_leading_total(self, end: int) -> None:
        """Statistical tables often have their total first."""
        scan, options = self._scan, self._scan.options
        if not options.sniff or options.footer == 0 or options.skip_after_header == 0:
            return
        last = min(end, scan.footer_line) if scan.has_read_all or end != END else end
        rows: Iterator[Row] = takewhile(lambda row: row.line < last, self._window.starting_at(scan.page_start + 1))
        rows = (row for row in rows if row.line not in self._window.passed)
        row, second = next(rows, None), next(rows, None)
        if not row:
            return
        first = _FirstRow(row, row.line - scan.page_start, (second or row).line - scan.page_start)
        if second and len(row.cells) == len(scan.layout.columns):
            has_more = scan.is_first_page if end != END else not scan.has_read_all
            is_labelled = totals.label_of(row) in (Label.PLAIN, Label.PARTIAL)
            if options.footer and last == END:
                # The later batches may hold some of the footer.
                last = int(self._window.batches[0].origin.lines.max(initial=0)) + 1
            if is_labelled or self._quick.may_start_page(row, last, has_more):
                self._check_total(first, second)
            elif has_more:
                self._of_page = first
                return
        data_depth = first.next_depth if row.line in self._window.passed else first.depth
        self._skippable = min(self._skippable, data_depth - 1)

    def _doubt_if_net(self, first: _FirstRow, sums: Sums) -> bool:
        """Whether it may be their total. It may have left the window, so even a sure one cannot be passed over."""
        row = first.row
        if not (outer_totals.is_sure(row, totals.compare(row, sums, True), sums) or outer_totals.is_likely(row, sums)):
            return False
        self._doubt = self._doubt or (first.depth, self._footer.may_be_total(row, "below"))
        self._skippable = min(self._skippable, first.next_depth - 1)
        return True

    def _check_total(self, first: _FirstRow, second: Row) -> None:
        row = first.row
        scan, label = self._scan, totals.label_of(row)
        if row.line >= scan.footer_line:
            return
        sums = self._sums_below(row)
        comparison = totals.compare(row, sums, is_aligned=True)
        is_plain = label is Label.PLAIN
        is_zero_total = comparison.is_balanced and totals.has_total_label(row)
        is_total = is_plain and totals.is_beyond_chance(row, comparison, sums)
        is_total = is_total or outer_totals.is_sure(row, comparison, sums)
        if is_total and not totals.may_be_chance(row, comparison, sums, scan.layout.columns):
            self._pass_over(row, totals.AGREEING)
        elif is_plain and not comparison.agrees and self._footer.is_rounded(row, comparison, sums):
            self._pass_over(row, totals.ROUNDED)
        elif not is_plain and (is_zero_total or outer_totals.is_likely(row, sums)):
            self._ask(first, self._footer.may_be_total(row, "below"))
        elif is_plain or (label is Label.PARTIAL and totals.is_like_total(row, sums, row.filled < second.filled)):
            if comparison.agrees:
                self._ask(first, self._footer.may_be_total(row, "below"))
            else:
                wrong = f"{scan.path}, line {row.line:,}: {self._footer.wrong_total(row, comparison, 'below')}"
                self._ask(first, f"{wrong}. Rows may be missing, so check what wrote the file.")

    def _ask(self, first: _FirstRow, message: str) -> None:
        """At once if no page follows."""
        self._doubt = self._doubt or (first.depth, message)
        self._skippable = min(self._skippable, first.next_depth - 1)
        if first.row.line > max(self._scan.repeated_header_lines[-1:], default=0):
            raise self._question(*self._doubt)
        self._pass_over(first.row, totals.AGREEING)

    def _sums_below(self, row: Row) -> Sums:
        """Those of its page, or of all pages if the table's first row fits those better."""
        scan, headers = self._scan, self._scan.repeated_header_lines
        later = bisect_right(headers, row.line)
        end = min([scan.footer_line, *headers[later : later + 1]])
        page = self._page_sums(row, end)
        if not scan.is_first_page or end == scan.footer_line or totals.compare(row, page, is_aligned=True).agrees:
            return page
        overall = self._table_sums(row)
        return overall if totals.compare(row, overall, is_aligned=True, rounded_to=math.inf).met else page

    def _page_sums(self, row: Row, end: int) -> Sums:
        self._sums = self._sums or RunningSums(self._scan.read_again(), self._scan.passed_lines)
        return _add_below(self._sums, row, end)

    def _table_sums(self, row: Row) -> Sums:
        scan = self._scan
        left_out = sorted({*scan.passed_lines, *scan.repeated_header_lines})
        return _add_below(RunningSums(scan.read_again(), left_out), row, scan.footer_line)

    def _pass_over(self, row: Row, what: str) -> None:
        self._window.pass_over(row, what)
        insort(self._scan.passed_lines, row.line)

    def _question(self, count: int, message: str) -> FooterError:
        scan = self._scan
        # With lines to skip already, 0 would load those too.
        as_data = (
            EVERY_ROW_FIX if scan.options.skip_after_header else Fix("skip_after_header", "the first row is data", "0")
        )
        if count > self._skippable:
            return FooterError(f"{message} {REMOVE_OR_SPLIT}", as_data)
        header = "the header" if scan.is_first_page else "each header"
        skip = Fix("skip_after_header", f"skip {counted(count, 'line')} below {header} without a check", str(count))
        return FooterError(message, skip, as_data)

    def pass_opening_balance(self) -> None:
        first = (
            next(self._window.starting_at(0), None) if self._scan.finds_footer and self._scan.sample is None else None
        )
        if first and footers.has_balance_label(first):
            bookings = [row for row in self._scan.first_rows() if not footers.has_balance_label(row)]
            if min(first.texts) in value_columns(bookings):
                self._window.pass_over(first, "a balance")


def _add_below(sums: RunningSums, row: Row, end: int) -> Sums:
    sums.start_section(row.line + 1)
    sums.add_up_to(end, set(row.value_positions), min(row.word_positions, default=None))
    return sums.section
