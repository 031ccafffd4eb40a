"""Working out from a file's head what the job leaves open about its dialect.

Each candidate is tried with the reader that will load the file, and judged by the table's own column names.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice, takewhile

from loadstone.formats.batch import Hints
from loadstone.formats.dialect import Dialect
from loadstone.formats.fields import Fields
from loadstone.formats.header import SAMPLE_ROWS, Header, is_data, locate, needs_sample
from loadstone.formats.options import ReadOptions
from loadstone.formats.records import Block, cut_block
from loadstone.formats.rows import Row, usual_width
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.frozen import frozen

_DELIMITERS = (",", ";", "\t", "|")
_DECIMAL_COMMA = re.compile(r"\s*[-+]?[\d. ]*\d,\d+\s*|[^,]*")
# A line that is drawn across a table: -----, |-----|, +--+--+ or | :-- | --: |.
BOX_LINE = r"^[-=+|: ]*[-=]{3}[-=+|: ]*\r?$"
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_QUOTED_NUMBER = re.compile(rb'"-?[1-9][\d.,]*"')
_BOX_BYTES, _QUOTED_ROWS = 8192, 20
_EXCEL_ROWS = 16


@frozen
class FileHead:
    """The first bytes of a file, as UTF-8, and the line on which they start."""

    data: bytes
    is_whole_file: bool
    line: int


class DialectTrial:
    """The head of a file, read in one candidate dialect. The trial with the highest `score` decides the dialect."""

    def __init__(self, head: FileHead, dialect: Dialect, options: ReadOptions, hints: Hints) -> None:
        self.dialect = dialect
        self._given = head, options, hints
        self.block: Block = cut_block(head.data, dialect, 0, head.line, head.is_whole_file)
        self._known = hints.loose_names
        self._fields = Fields(self.block, dialect)
        self.found: Header | None = None
        # The other rows are looked at only if a question needs them, which matters when files are many and small.
        self.first_rows = list(islice(filter(self._is_no_comment, self._sample()), 2))
        if self.first_rows and (options.sniff or options.header_rows if options.header is None else options.header):
            is_first = not needs_sample(self.first_rows[0], options, hints)
            self.found = locate(self.first_rows if is_first else self._sampled, options, hints)
            may_lack_header = not is_first and options.header is None and not options.header_rows
            if may_lack_header and is_data(self.found, self._sampled, hints):
                self.found = None
        self.header = self.found.row if self.found else None
        self.alternative = next(iter(self.found.alternatives), None) if self.found else None
        self.width = len(self.header.cells) if self.header else usual_width(self.rows)
        self._expected_widths = [len(options.columns)] if options.columns else [len(names) for names in hints.positions]

    def but(self, **changes: object) -> "DialectTrial":
        head, options, hints = self._given
        return DialectTrial(head, replace(self.dialect, **changes), options, hints)  # type: ignore[arg-type]

    def _sample(self) -> Iterator[Row]:
        after_blank = False
        for index in range(len(self.block)):
            row = Row(int(self.block.lines[index]), self._fields.row(index), after_blank)
            if not (after_blank := not row.filled or (self.dialect.boxed and bool(re.match(BOX_LINE, row.text)))):
                yield row

    def _is_no_comment(self, row: Row) -> bool:
        return not (self.dialect.comment and row.cells[0].startswith(self.dialect.comment))

    @cached_property
    def _sampled(self) -> list[Row]:
        comments = list(takewhile(lambda row: row.cells[0].startswith(self.dialect.comment or "#"), self._sample()))
        return comments + list(islice(self._sample(), len(comments), len(comments) + SAMPLE_ROWS))

    @cached_property
    def rows(self) -> list[Row]:
        last_line = self.found.last_line if self.found else 0
        return [row for row in self._sampled if row.line > last_line and self._is_no_comment(row)]

    @property
    def has_wider_rows(self) -> bool:
        return bool((self._fields.counts > self.width).any())

    @property
    def fewest_fields_in_excel_blocks(self) -> int | None:
        """Excel saves 16 rows at a time, and may leave off the last fields if they are empty in all of those."""
        counts = self._fields.counts
        if len(counts) < _EXCEL_ROWS + 3 or counts.min() >= self.width or (counts[:_EXCEL_ROWS] != self.width).any():
            return None
        blocks = [counts[start : start + _EXCEL_ROWS] for start in range(_EXCEL_ROWS, len(counts), _EXCEL_ROWS)]
        if any(block.min() != block.max() for block in blocks):
            return None
        # One or two short rows may be damaged ones.
        return min((int(block[0]) for block in blocks if len(block) > 2 and 1 < block[0] < self.width), default=None)

    @cached_property
    def consistency(self) -> float:
        """The share of rows that have the right number of fields."""
        widths = [max(min(len(row.cells), self.width), _filled_width(row)) for row in self.rows]
        return widths.count(self.width) / len(widths) if widths else 1.0

    @cached_property
    def score(self) -> tuple[int, bool, float]:
        expected = self.header.matches(self._known) if self.header else self.width in self._expected_widths
        # If its header is in doubt, it is judged by the better of the two, so that the question gets asked.
        if self.alternative and not expected and len(self.block.spans.errors) < 2:
            widths = [len(row.cells) for row in self.rows if row.line >= self.alternative.line]
            return expected, widths[0] > 1, 1.0 if widths.count(widths[0]) * 2 > len(widths) else 0.0
        return expected, self.width > 1, self.consistency

    @property
    def is_one_too_wide(self) -> bool:
        return self.width - 1 in self._expected_widths and self.width not in self._expected_widths

    @property
    def all_rows(self) -> list[Row]:
        return [*self.found.rows, *self.rows] if self.found else self.rows

    @property
    def first_row(self) -> Row:
        return self.found.rows[0] if self.found else self.first_rows[0]

    @property
    def has_several_rows(self) -> bool:
        return len(self.first_rows if self.first_rows[:1] == [self.header] else self.all_rows) > 1

    @property
    def commas_are_decimal(self) -> bool:
        return all(_DECIMAL_COMMA.fullmatch(cell) for row in self.rows for cell in row.cells)


def sniff(head: FileHead, options: ReadOptions, hints: Hints, path: str) -> DialectTrial:
    is_text = options.format == "text"
    quote = options.quote if options.quote is not None else "" if is_text else '"'
    escape = options.escape if options.escape is not None else "\\" if is_text else ""
    stated = Dialect(
        delimiter=options.delimiter or ("\t" if is_text else ","),
        quote=quote,
        escape="" if escape == quote else escape,
        null=options.null if options.null is not None else "\\N" if is_text else "",
        newline=options.newline,
        trim=bool(options.trim),
        comment=options.comment or "",
        quotes_all=options.quoted_empty == "null",
        quotes_anywhere=options.quotes_anywhere,
    )
    if options.sniff and not is_text and options.delimiter in (None, "|") and _is_boxed(head.data):
        boxed = replace(stated, delimiter="|", quote=options.quote or "", trim=options.trim is not False, boxed=True)
        return _with_trailing_delimiter(DialectTrial(head, boxed, options, hints))
    trial = DialectTrial(head, stated, options, hints)
    if not options.sniff or is_text:
        return trial
    others = [] if options.delimiter else [other for other in _DELIMITERS[1:] if other.encode() in head.data]
    trials = [trial, *(trial.but(delimiter=other) for other in others if other not in (quote, escape))]
    trial = _best_delimiter([_with_quoting(each, head, options) for each in trials], options, path)
    # The search for one byte is many times quicker than that for two.
    may_have_formulas = b"=" in head.data and b'="' in head.data
    if options.quote is None and may_have_formulas and any(map(_has_text_formula, trial.all_rows)):
        trial = trial.but(text_formulas=True)
    if not options.quoted_empty and options.null is None and trial.dialect.quote == '"' and _quotes_all(trial):
        trial.dialect = replace(trial.dialect, quotes_all=True)
    if not options.fill_missing_fields and (fewest := trial.fewest_fields_in_excel_blocks):
        trial.dialect = replace(trial.dialect, fewest_fields=fewest)
    return _with_trailing_delimiter(trial)


def _is_boxed(data: bytes) -> bool:
    if b"\n|" not in data[:_BOX_BYTES]:
        return False
    lines = data[:_BOX_BYTES].decode(errors="replace").splitlines()
    rows = [line.rstrip() for line in lines if not re.match(BOX_LINE, line)]
    barred = [line for line in rows if line.count("|") > 2]
    # The last may be cut short.
    are_closed = all(line[0] == "|" for line in barred) and all(line[-1] == "|" for line in barred[:-1])
    return len(rows) < len(lines) and bool(barred) and are_closed


def _has_text_formula(row: Row) -> bool:
    return any(re.fullmatch(r'="\d[^"]*"', cell) for cell in row.cells)


def _quotes_all(trial: DialectTrial) -> bool:
    """Whether the header and the first rows have no unquoted field. PostgreSQL's FORCE_QUOTE leaves the header bare."""
    block, dialect = trial.block, trial.dialect
    if not trial.header or dialect.escape or block.spans.are_none:
        return False
    first = int(block.lines.searchsorted(trial.header.line))
    record = re.compile(f"{_QUOTED}(?:{re.escape(dialect.delimiter)}{_QUOTED})*".encode())
    indexes = range(first, min(len(block), first + _QUOTED_ROWS))
    spans = [(block.offsets[at], block.ends[at]) for at in indexes if block.offsets[at] < block.ends[at]]
    return all(record.fullmatch(block.data, *span) for span in spans) and bool(
        _QUOTED_NUMBER.search(block.data, spans[0][1], spans[-1][1])
    )


def _with_quoting(trial: DialectTrial, head: FileHead, options: ReadOptions) -> DialectTrial:
    if options.trim is None and trial.width > 1 and _is_spaced(trial):
        trial = trial.but(trim=True)
    if options.quote is None and b"'" in head.data and trial.block.spans.are_none:
        # An apostrophe is data, unless it encloses every name, or every field, or corrects the count of fields.
        enclosed = [re.fullmatch(r"'.*'", cell) for row in trial.all_rows[:1] for cell in row.cells]
        other = trial.but(quote="'")
        fixes_widths = other.consistency == 1 > trial.consistency and not other.block.spans.are_none
        if not other.block.spans.errors and ((enclosed and all(enclosed)) or fixes_widths):
            trial = other
    if options.escape is None and trial.block.spans.errors and b"\\" + trial.dialect.quote.encode() in head.data:
        other = trial.but(escape="\\")
        trial = trial if other.block.spans.errors else other
    return trial


def _is_spaced(trial: DialectTrial) -> bool:
    """Whether a space follows every delimiter of the first row, and most of the others'."""
    first = trial.first_row
    if first.cells[1:2] == [""] or not all(cell.startswith(" ") for cell in first.cells[1:] if cell):
        return False
    cells = [cell for row in trial.all_rows for cell in row.cells[1:] if cell]
    start = int(trial.block.offsets[trial.block.lines.searchsorted(first.line)])
    # In the cells, a space inside quotes looks like one outside them.
    is_outside = trial.block.data.count(f"{trial.dialect.delimiter} ".encode(), start) >= len(cells) * 0.8
    return is_outside and sum(cell.startswith(" ") for cell in cells) >= len(cells) * 0.8


def _best_delimiter(trials: list[DialectTrial], options: ReadOptions, path: str) -> DialectTrial:
    if len(trials) == 1 and trials[0].width > 1:
        return trials[0]
    score = max(trial.score for trial in trials)
    best = [trial for trial in trials if trial.score == score]
    if best[0].width <= 1 and not best[0].alternative:
        # One column. Its commas, if it has any, are decimal ones or else mark bad rows.
        if options.delimiter or trials[0].consistency == 1:
            return trials[0]
        whole = trials[0].but(delimiter=";")
        return whole if whole.width == 1 and whole.commas_are_decimal else trials[0]
    if len(best) > 1 and best[0].dialect.delimiter == "," and best[1].rows and best[1].commas_are_decimal:
        best = best[1:]
    widest = [trial for trial in best if trial.width == max(each.width for each in best)]
    if len(widest) > 1:
        first, second = marks = [trial.dialect.delimiter.replace("\t", "tab") for trial in widest[:2]]
        raise LoadstoneError(
            f"{path} reads equally well with '{first}' and '{second}' between fields.",
            *(Fix("delimiter", f"split the fields at '{mark}'", mark) for mark in marks),
        )
    return widest[0]


def _with_trailing_delimiter(trial: DialectTrial) -> DialectTrial:
    """Leaves out the last columns if they have neither a name nor a value."""
    width = trial.width
    if trial.header and width > 1 and not trial.header.cells[-1].strip():
        trial.width = max(_filled_width(row) for row in [trial.header, *trial.rows] if len(row.cells) <= width)
        if trial.width == width:
            return trial
    elif trial.header:
        rows = [row for row in trial.rows if row.filled > 1 or width < 3] if trial.has_wider_rows else []
        wider = [row for row in rows if len(row.cells) > width]
        # Text in the extra field of a few rows makes rejects of those alone.
        if len(wider) <= len(rows) * 0.6 or sum(_filled_width(row) <= width for row in wider) * 2 < len(wider):
            return trial
    elif trial.is_one_too_wide and all(_filled_width(row) < width for row in trial.rows if len(row.cells) == width):
        trial.width -= 1
    else:
        return trial
    trial.dialect = replace(trial.dialect, trailing_delimiter=True)
    return trial


def _filled_width(row: Row) -> int:
    return max(row.texts, default=-1) + 1
