"""The stretches of delimited text in which a delimiter or a line end is only data."""

import re
from dataclasses import dataclass, field

import numpy as np

from loadstone.formats.dialect import Dialect
from loadstone.runtime.arrays import NOWHERE, Bytes, Mask, Positions

_LINE_END = re.compile(rb"[\r\n]|\Z")
_REST_OF_NEXT_LINE = re.compile(rb"(?:\r\n|\r|\n)([^\r\n]*)")
UNCLOSED = "a quote opens here and is never closed"
TEXT_AFTER_QUOTE = "text follows a closing quote. A quote inside a quoted field must be doubled"


@dataclass(frozen=True)
class Spans:
    # The first and the last byte of each.
    firsts: Positions = field(default_factory=lambda: NOWHERE)
    lasts: Positions = field(default_factory=lambda: NOWHERE)
    # What is wrong with the quote at a position.
    faults: dict[int, str] = field(default_factory=dict)
    # Where a field begins whose end has not been read yet.
    unfinished: int | None = None
    # Whether every quote is at the edge of a field, and nothing is escaped.
    plain: bool = True

    def outside(self, positions: Positions) -> Mask:
        if not len(self.firsts):
            return np.ones(len(positions), np.bool_)
        latest = np.searchsorted(self.firsts, positions, "right") - 1
        return np.asarray((latest < 0) | (positions > self.lasts[latest]))


def find_spans(data: bytes, end: int, dialect: Dialect, is_last: bool, width: int) -> Spans:
    """Look at data[:end], which starts at a record's start and stops at a line end or the end of the file."""
    view = np.frombuffer(data, np.uint8, end)
    has_escapes = bool(dialect.escape) and dialect.escape.encode() in data
    if not dialect.quote:
        return _escaped_bytes(view, ord(dialect.escape)) if has_escapes else Spans()
    if dialect.quote.encode() not in data:
        return Spans()
    if not has_escapes and not dialect.newline and (spans := _paired_quotes(view, dialect, is_last)):
        return spans
    return _QuoteWalk(data, end, dialect, width).spans(is_last)


def _escaped_bytes(view: Bytes, escape: int) -> Spans:
    escapes = np.flatnonzero(view == escape)
    # In a run of escapes, every second one is itself escaped.
    order = np.arange(len(escapes))
    run_starts = np.maximum.accumulate(np.where(np.diff(escapes, prepend=-2) > 1, order, 0))
    active = escapes[(order - run_starts) % 2 == 0]
    return Spans(active, active + 1, plain=False)


def _paired_quotes(view: Bytes, dialect: Dialect, is_last: bool) -> Spans | None:
    """Quotes taken two by two, which is right only if each then stands at the edge of a field."""
    quotes = np.flatnonzero(view == ord(dialect.quote))
    firsts, lasts = quotes[0::2], quotes[1::2]
    is_open = len(firsts) > len(lasts)
    if len(dialect.delimiter.encode()) > 1 or (is_open and is_last):
        return None
    is_edge = np.zeros(256, np.bool_)
    is_edge[list(f"{dialect.delimiter}{dialect.quote}\r\n".encode())] = True
    # Clipping makes a quote at either end of the data its own neighbour, and so at an edge.
    if not is_edge[view.take(firsts - 1, mode="clip")].all() or not is_edge[view.take(lasts + 1, mode="clip")].all():
        return None
    return Spans(firsts, np.append(lasts, len(view))) if is_open else Spans(firsts, lasts)


class _QuoteWalk:
    """The exact route: from quote to quote, knowing at each whether it opens a field."""

    def __init__(self, data: bytes, end: int, dialect: Dialect, width: int) -> None:
        self._data, self._end, self._width, self._trim = data, end, width, dialect.trim
        self._quote, self._delimiter = dialect.quote.encode(), dialect.delimiter.encode()
        self._edges = (self._delimiter, b"\n", b"\r", (dialect.newline or "\n").encode())
        quote, escape = re.escape(self._quote), re.escape(dialect.escape.encode())
        ordinary = b"[^%s%s]*" % (quote, escape)
        special = b"%s[%s%s]?" % (escape, quote, escape) if escape else quote * 2
        self._body = re.compile(b"%s(?:%s%s)*" % (ordinary, special, ordinary))
        edges = [*self._edges, self._edges[-1].replace(b"\n", b"\r\n")]
        self._field_end = re.compile(b"%s(?:%s|\\Z)" % (b" *" * dialect.trim, b"|".join(map(re.escape, edges))))

    def spans(self, is_last: bool) -> Spans:
        firsts, lasts, faults = [], [], {}
        position, unfinished = 0, None
        while (first := self._data.find(self._quote, position, self._end)) >= 0:
            position = first + 1
            if not self._starts_field(first):
                continue
            last = self._match_end(self._body, position)
            if last == self._end and not is_last:
                unfinished = first
                break
            if last == self._end or not self._field_end.match(self._data, last + 1, self._end):
                faults[first], last = self._diagnose(first, last)
            firsts.append(first)
            lasts.append(last)
            position = last + 1
        return Spans(np.array(firsts, np.int64), np.array(lasts, np.int64), faults, unfinished, plain=False)

    def _starts_field(self, position: int) -> bool:
        while self._trim and position and self._data[position - 1] == ord(" "):
            position -= 1
        return position == 0 or self._data.endswith(self._edges, 0, position)

    def _diagnose(self, first: int, last: int) -> tuple[str, int]:
        """The fault, and the end of its damage. A quote left open costs its own line and spares those after it."""
        line_break = _LINE_END.search(self._data, first, last)
        line_end = line_break.start() if line_break else last
        if last < self._end and line_end == last:
            return TEXT_AFTER_QUOTE, last
        next_line = _REST_OF_NEXT_LINE.match(self._data, line_end, self._end)
        next_is_record = next_line and next_line[1].count(self._delimiter) == self._width - 1
        if last == self._end or self._starts_field(last) or next_is_record:
            return UNCLOSED, line_end - 1
        return TEXT_AFTER_QUOTE, last

    def _match_end(self, pattern: re.Pattern[bytes], position: int) -> int:
        match = pattern.match(self._data, position, self._end)
        return match.end() if match else position
