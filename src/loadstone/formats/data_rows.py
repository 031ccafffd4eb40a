"""Leaving out the rows of a table that are not data: comments, repeated headers, totals and footers.

It works on batches, so delimited text, fixed widths and workbooks all follow the same rules.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from loadstone.formats import footers, pages
from loadstone.formats.batch import Batch, Layout, PassedOver
from loadstone.formats.footer_search import MAX_FOOTER_ROWS, FooterSearch
from loadstone.formats.footers import EVERY_ROW_FIX, SUBTOTALS_FIX, FooterError
from loadstone.formats.header import Header
from loadstone.formats.leading_rows import LeadingRows
from loadstone.formats.options import ReadOptions
from loadstone.formats.outer_totals import QuickSums
from loadstone.formats.row_window import without
from loadstone.formats.rows import Row
from loadstone.formats.second_tables import check_one_table
from loadstone.formats.starred_totals import StarredTotals
from loadstone.formats.subtotals import SubtotalSearch
from loadstone.formats.suspect_lines import lines_with_names, starts_with_digit
from loadstone.formats.table_scan import END, SAMPLE_ROWS, TableScan
from loadstone.runtime.arrays import mask_of
from loadstone.runtime.names import loose


def data_rows(
    read: Callable[[], Iterator[Batch]], layout: Layout, options: ReadOptions, header: Header | None
) -> Iterator[Batch]:
    """The batches of one table, with what is not data moved to their `passed_over`.

    It raises if a total or a count disagrees with the rows, or if another table follows. `read` starts at the table's
    first row each time. It is called a second time only to check a row that may be a total.
    """
    if not layout.columns or not (options.sniff or options.footer or options.comment or options.skip_after_header):
        return read()

    def wanted() -> Iterator[Batch]:
        comment = options.comment
        return (_without_comments(batch, comment) for batch in read()) if comment else read()

    return _Table(TableScan(wanted, layout, options, header)).batches()


class _Table:
    """One pass over a table. A batch is held back until enough rows follow it to show that it holds no footer."""

    def __init__(self, scan: TableScan) -> None:
        self._scan, self._window = scan, scan.window
        self._has_numbers_as_names = any(text[0].isdigit() for row in scan.header_rows for text in row.texts.values())
        # For each batch in the window.
        self._are_plain = deque[bool]()
        self._last_line, self._had_only_rows = 0, True
        # The line of a header, until the row under it has been read.
        self._header_line: int | None = 0
        self._quick = QuickSums(scan)
        self._footer = FooterSearch(scan, self._quick)
        self._leading = LeadingRows(scan, self._footer, self._quick)
        self._subtotals = SubtotalSearch(scan)
        self._starred = StarredTotals(scan.window, scan.read, scan.passed_lines)

    def batches(self) -> Iterator[Batch]:
        scan, window, source = self._scan, self._window, self._scan.read()
        above = [PassedOver(row.line, self._kind_of_title(row), row.shown) for row in scan.titles]
        for batch in source:
            scan.path = batch.origin.file
            window.append(replace(batch, passed_over=[*above, *batch.passed_over]) if above else batch)
            above, is_plain = [], self._is_plain(batch)
            self._are_plain.append(is_plain)
            if scan.options.sniff and scan.options.footer != 0:
                self._quick.see(batch)
            if scan.options.sniff and scan.header_rows:
                if self._header_line is not None and not is_plain:
                    self._pass_rule(self._header_line)
                if not is_plain:
                    self._pass_repeated_headers(batch)
            self._header_line = None if is_plain else self._header_line
            if scan.options.sniff and scan.options.footer != 0:
                self._starred.see(batch, bool(scan.layout.dialect and scan.layout.dialect.boxed))
            while window.records_after_first_batch >= max(scan.options.footer or 0, MAX_FOOTER_ROWS):
                self._leading.pass_before_release()
                self._leading.pass_opening_balance()
                self._quick.add_before_release()
                scan.sample = scan.first_rows()
                yield self._release(source)
        scan.has_read_all = True
        self._leading.pass_first_row(END)
        self._leading.pass_opening_balance()
        if scan.finds_footer:
            self._footer.check_length()
            try:
                self._footer.pass_before(END)
            except FooterError as error:
                self._check_above_footer(error, source)
                raise
            self._footer.pass_named_total(END)
            if window.batches and window.batches[-1].rejects:
                self._footer.offer_for_rejects()
        self._footer.check_earlier_pages()
        for row in islice(window.before(END), scan.options.footer or 0):
            window.pass_over(row, "the footer")
        self._leading.end_table()
        self._check_starred(END)
        last_subtotal = self._subtotals.find_at_end() if scan.finds_footer else None
        while window.batches:
            scan.sample = scan.first_rows() if len(window.batches) > 1 else scan.sample
            batch = self._release(source)
            # An earlier subtotal is the better one to name.
            if not window.batches:
                subtotal = self._subtotals.find_above_last_group() or last_subtotal
                if subtotal and subtotal.line not in scan.passed_lines:
                    raise self._subtotal_error(subtotal)
            yield batch

    def _check_above_footer(self, error: FooterError, rest: Iterator[Batch]) -> None:
        """A second table is the cause to name, and so are subtotals, which the footer on offer would let load."""
        offered = max((int(fix.value or 0) for fix in error.fixes if fix.key == "footer"), default=0)
        for batch in self._window.batches:
            check_one_table(self._scan, self._footer, batch, rest)
        row = next(filter(None, map(self._subtotals.find, self._window.batches)), None) or self._subtotals.find_at_end()
        if (row := row or self._subtotals.disagreeing) and self._window.count_from(row.line) > offered:
            raise self._subtotal_error(row) from None

    def _is_plain(self, batch: Batch) -> bool:
        """A quick proof that it holds no header: it has no gaps, and one column starts with a digit in every row."""
        lines, previous_line = batch.origin.lines, self._last_line
        self._last_line = int(lines[-1]) if len(lines) else previous_line
        follows_only_rows = self._had_only_rows
        self._had_only_rows = bool(len(lines)) and not (batch.rejects or batch.blank_lines or batch.passed_over)
        if batch.rejects or not len(lines) or self._has_numbers_as_names:
            return False
        # In delimited text, a value with a line break skips a line and leaves no gap.
        is_unbroken = self._scan.layout.dialect is not None and self._had_only_rows and follows_only_rows
        if not is_unbroken and lines[-1] - (previous_line or lines[0] - 1) != len(lines):
            return False
        probe = next((values for values in batch.columns.values() if starts_with_digit(values[:1])[0]), None)
        return probe is not None and bool(starts_with_digit(probe).all())

    def _kind_of_title(self, row: Row) -> str:
        return "a comment" if row.cells[0].startswith(self._scan.options.comment or "#") else "a title"

    def _release(self, rest: Iterator[Batch]) -> Batch:
        if self._starred.unexplained and not self._scan.has_read_all:
            self._check_starred(int(self._window.batches[0].origin.lines.max(initial=0)))
        if not self._are_plain.popleft() and self._scan.finds_footer:
            check_one_table(self._scan, self._footer, self._window.batches[0], rest)
        if (
            self._scan.finds_footer
            and not self._has_only_words()
            and (row := self._subtotals.find(self._window.batches[0]))
        ):
            raise self._subtotal_error(row)
        return self._window.release()

    def _has_only_words(self) -> bool:
        """Whether the first rows of a long table show that it has no column to add up."""
        rows = self._scan.sample or []
        return len(rows) == SAMPLE_ROWS and all(
            len(row.word_positions) == len(self._scan.layout.columns) for row in rows
        )

    def _check_starred(self, last_line: int) -> None:
        for row, comparison in self._starred.unexplained:
            if row.line <= last_line and row.line not in self._window.passed:
                if comparison.agrees:
                    raise self._subtotal_error(row)
                is_last = self._scan.has_read_all and self._window.count_from(row.line) == 1
                raise self._footer.disagreement(row, self._footer.wrong_total(row, comparison), int(is_last))

    def _subtotal_error(self, row: Row) -> FooterError:
        if (wrong := self._subtotals.disagreeing) and wrong.line <= row.line:
            return FooterError(
                f'{self._scan.path}, line {wrong.line:,}: "{wrong.shown}" is labelled as a subtotal, but is not the '
                "sum of its group. Rows may be missing, so check what wrote the file.",
                SUBTOTALS_FIX,
            )
        return FooterError(
            f'{self._scan.path}, line {row.line:,}: "{row.shown}" is a subtotal of other rows, so amounts '
            "would be counted twice. Remove the subtotals, or read every row and leave the totals out with a filter.",
            SUBTOTALS_FIX,
        )

    def _pass_rule(self, header_line: int) -> None:
        """As psql draws one under its header."""
        row = next(self._window.starting_at(header_line + 1), None)
        self._header_line = None if row else header_line
        if row and (footers.is_rule(row) or footers.underlines(row, self._scan.layout.columns)):
            self._window.pass_over(row, "a line under the header")
            self._scan.passed_lines.append(row.line)

    def _end_page(self, line: int) -> None:
        self._leading.pass_first_row(line)
        if self._scan.options.footer != 0 and line <= self._scan.footer_line:
            self._footer.pass_before(line)
            self._footer.pass_named_total(line)
        self._leading.end_page(line)

    def _pass_repeated_headers(self, batch: Batch) -> None:
        window = self._window
        for line in sorted({line for names in self._scan.header_rows for line in lines_with_names(batch, names)}):
            row = next(window.starting_at(line))
            own = {at: loose(text) for at, text in row.texts.items()}
            for names in self._scan.header_rows:
                wanted = {at: loose(text) for at, text in names.texts.items()}
                # In a single column of words, the column's name may well be one of them.
                is_word = len(self._scan.layout.columns) == 1 and not self._scan.shape_above(line).value_columns
                if pages.repeats(row, names) and not is_word:
                    if names is self._scan.header_rows[0]:
                        self._end_page(line)
                    self._leading.start_page(pages.last_line_of(row, self._scan.layout))
                    window.pass_over(row, "a repeated header")
                    self._scan.passed_lines.append(line)
                    self._pass_rule(line)
                    self._scan.earlier_rows = window.count_before(line)
                elif self._scan.finds_footer and own != wanted and sorted(own.values()) == sorted(wanted.values()):
                    raise FooterError(
                        f"{self._scan.path}, line {line:,}: the header comes again, with its columns in another order: "
                        f"{row.shown}. Split the file there, and load both parts.",
                        EVERY_ROW_FIX,
                    )


def _without_comments(batch: Batch, start: str) -> Batch:
    records = batch.origin.records
    is_cells = pa.types.is_struct(records.type)
    lines = batch.origin.lines[mask_of(pc.starts_with(records.field(0) if is_cells else records, start))].tolist()
    first_name = next(iter(batch.columns))
    marked = (f'{{"{first_name}": "{start}' if is_cells else start).encode()
    lines += [reject.line for reject in batch.rejects if reject.record.startswith(marked)]
    return without(batch, [PassedOver(line, "a comment") for line in sorted(lines)])
