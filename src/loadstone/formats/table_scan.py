"""What is known of a table partway through one pass over its batches."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice

from loadstone.formats import footers, pages
from loadstone.formats.batch import Batch, Layout
from loadstone.formats.footers import TableShape
from loadstone.formats.header import Header
from loadstone.formats.options import ReadOptions
from loadstone.formats.row_window import RowWindow, record_lines
from loadstone.formats.rows import Row

SAMPLE_ROWS = 20
# A line after the last of any table.
END = sys.maxsize


class TableScan:
    """The state that the searches for rows that are not data share. `read` starts at the first row each time."""

    def __init__(
        self, read: Callable[[], Iterator[Batch]], layout: Layout, options: ReadOptions, header: Header | None
    ) -> None:
        self._read, self.layout, self.options = read, layout, options
        self.header_rows, self.titles = (header.rows, header.titles) if header else ((), ())
        self.finds_footer = options.sniff and options.footer is None
        self.window = RowWindow(layout)
        self.path, self.has_read_all = "", False
        # The first rows, kept once the window is to release them.
        self.sample: list[Row] | None = None
        # Those that no sum includes, in order.
        self.passed_lines: list[int] = []
        # How many rows came before the latest repeated header.
        self.earlier_rows = 0
        # The last line of the first header, and of the latest one.
        self.table_start = pages.last_line_of(header.rows[-1], layout) if header else options.skip or 0
        self.page_start = self.table_start

    def read(self) -> Iterator[Batch]:
        """Less the lines that the job skips below each header."""
        if not (count := self.options.skip_after_header):
            return self._read()
        header_rows = self.header_rows if self.options.sniff else ()
        return pages.without_first_lines(self._read(), count, self.table_start, self.layout, header_rows)

    @property
    def is_first_page(self) -> bool:
        return self.page_start == self.table_start

    @cached_property
    def repeated_header_lines(self) -> list[int]:
        """Those of the whole table, which is read for them."""
        batches = self.read_again() if self.header_rows else ()
        return [line for batch in batches for line in pages.repeated_lines(batch, self.layout, self.header_rows)]

    @cached_property
    def footer_line(self) -> int:
        """Where the footer that the job states begins. Until the window holds it, the table is read for it."""
        length = self.options.footer or 0
        lines = deque[int](maxlen=length)
        for batch in () if not length else self.window.batches if self.has_read_all else self.read():
            lines.extend(record_lines(batch)[-length:].tolist())
        return lines[0] if lines else END

    def first_rows(self) -> list[Row]:
        if self.sample is not None:
            return self.sample
        rows = (row for row in islice(self.window.starting_at(0), SAMPLE_ROWS) if not footers.is_rule(row))
        return [row for row in rows if row.filled and row.line not in self.window.passed]

    @property
    def is_all_held(self) -> bool:
        return self.has_read_all and not self.window.released

    def read_again(self) -> Iterator[Batch]:
        return iter(self.window.batches) if self.is_all_held else self.read()

    def shape_above(self, line: int) -> TableShape:
        return TableShape([row for row in self.first_rows() if row.line < line], self.layout.columns)
