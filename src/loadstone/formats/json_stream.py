"""Finding the records in a JSON document of any size, while only a few blocks of it are in memory."""

import re
from collections.abc import Callable, Iterator

import msgspec
import numpy as np

from loadstone.formats import records
from loadstone.formats.batch import PassedOver
from loadstone.runtime.arrays import Bytes, Positions
from loadstone.runtime.errors import LoadstoneError

# Of the objects and lists around the records. Inside a record the JSON parser's own limit holds.
MAX_DEPTH = 100
_FIRST_WINDOW = 1024
_SPACE = re.compile(rb"[ \t\r\n]*")
_SCALAR = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[-+.\w]+(?=[^-+.\w])', re.DOTALL)
_ASIDE = re.compile(rb"//[^\r\n]*|```\w*|/\*.*?\*/", re.DOTALL)
_LONGEST_ASIDE, _MAX_ASIDES = 64 << 10, 1000
# A tab is to a parser what a line end is: space between values, and a fault inside a string.
_AS_ONE_LINE = bytes.maketrans(b"\r\n", b"\t\t")
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_IS_MARK = np.zeros(256, np.bool_)
_IS_MARK[list(b'[]{},"')] = True

Path = tuple[str, ...]


class JsonStream:
    """A cursor in one JSON document, or in several that follow each other.

    It checks the structure around the records, and raises if that is broken. A record is only delimited, so that one
    which is not valid can become a reject.
    """

    def __init__(self, chunks: Iterator[bytes], path: str) -> None:
        self._chunks, self._path = chunks, path
        self._data, self._at, self._earlier_lines = b"", 0, 0
        self._has_ended = False
        # Whether any document had something at the path that `records_at` was given.
        self.has_path = False
        # The comments and code fences around the documents.
        self.passed_over: list[PassedOver] = []

    @property
    def is_at_end(self) -> bool:
        return not self._peek_document()

    @property
    def is_at_object(self) -> bool:
        return self._peek_document() == b"{"

    def records_at(self, path: Path) -> Iterator[bytes]:
        """Each item of the lists at the path, or the object that is there, as one line."""
        while self._peek_document():
            yield from map(_one_line, self._records(path, 0))

    def outline(self, see: Callable[[Path, bytes | None], None], path: Path = ()) -> None:
        """Shows each value of the next object that is no object itself: its path and, for a list, its first item."""
        for key in self._keys(len(path)):
            if self._peek() == b"{":
                self.outline(see, (*path, key))
            elif self._peek() == b"[":
                items = self._items()
                see((*path, key), next(items, b"").strip())
                for _ in items:
                    pass
            else:
                self._scalar()
                see((*path, key), None)

    def _records(self, path: Path, depth: int) -> Iterator[bytes]:
        mark = self._peek()
        self.has_path |= not path
        if mark == b"[" and not path:
            yield from self._items()
        elif mark == b"[":
            for _ in self._members(b"]", depth):
                yield from self._records(path, depth + 1)
        elif mark != b"{":
            if (value := self._scalar()) != b"null" and not path:
                yield value
        elif not path:
            yield b"{" + b",".join(self._items(records.MAX_RECORD_BYTES)) + b"}"
        else:
            for key in self._keys(depth):
                # A key may itself hold a dot.
                steps = tuple(key.split("."))
                if path[: len(steps)] == steps:
                    yield from self._records(path[len(steps) :], depth + 1)
                else:
                    self._skip()

    def _members(self, closer: bytes, depth: int) -> Iterator[None]:
        """Stops before each member of the list or object that starts here, for the caller to read it."""
        if depth > MAX_DEPTH:
            raise self._error(f"it is nested over {MAX_DEPTH} deep, the limit")
        self._at += 1
        is_first = True
        while self._peek() != closer:
            if not is_first:
                self._expect(b",")
            is_first = False
            yield
        self._at += 1

    def _keys(self, depth: int) -> Iterator[str]:
        for _ in self._members(b"}", depth):
            try:
                key = msgspec.json.decode(self._scalar(), type=str)
            except (msgspec.DecodeError, UnicodeError):
                raise self._error("a key is not a valid string") from None
            self._expect(b":")
            yield key

    def _items(self, most_bytes: int | None = None) -> Iterator[bytes]:
        """The text between the commas of the list or object that starts here."""
        closer = b"]" if self._peek() == b"[" else b"}"
        self._at += 1
        size, total, is_first = _FIRST_WINDOW, 0, True
        while True:
            window = self._window(size)
            marks, kinds, depths = _structure(window)
            closes = np.flatnonzero(depths < 0)[:1]
            is_cut = (kinds == ord(",")) & (depths == 0)
            cuts = (
                marks[is_cut] if not len(closes) else np.append(marks[: closes[0]][is_cut[: closes[0]]], marks[closes])
            )
            start = 0
            for end in cuts.tolist():
                if (item := window[start:end]).strip() or not (is_first and len(closes) and len(cuts) == 1):
                    yield item
                start, is_first = end + 1, False
            self._at, total = self._at + start, total + start
            if most_bytes and total > most_bytes:
                raise self._too_large()
            if len(closes):
                self._at -= 1
                return self._expect(closer)
            size = self._next_size(size, window, is_stuck=not start)

    def _skip(self) -> None:
        if self._peek() not in (b"[", b"{"):
            self._scalar()
            return
        size, depth = _FIRST_WINDOW, 0
        while True:
            window = self._window(size)
            marks, _, depths = _structure(window)
            if len(closes := np.flatnonzero(depths + depth == 0)):
                self._at += int(marks[closes[0]]) + 1
                return
            if len(marks):
                self._at, depth = self._at + int(marks[-1]) + 1, depth + int(depths[-1])
            size = self._next_size(size, window, is_stuck=not len(marks))

    def _next_size(self, size: int, window: bytes, is_stuck: bool) -> int:
        """Windows start small, so that many small lists cost no more than their size."""
        if len(window) < size:
            raise self._error("it ends inside a list or an object")
        if is_stuck and size > records.MAX_RECORD_BYTES:
            raise self._too_large()
        return min(4 * size, records.MAX_RECORD_BYTES + 1 if is_stuck else max(records.BLOCK_BYTES // 4, _FIRST_WINDOW))

    def _scalar(self) -> bytes:
        size, mark = _FIRST_WINDOW, self._peek()
        while not (match := _SCALAR.match(self._data, self._at)):
            if mark and not re.match(rb'[-"\w]', mark):
                raise self._error(f"{mark.decode('latin1')!r} is where a value should be")
            if self._has_ended:
                raise self._error("it ends before the value is complete")
            if size > 4 * records.MAX_RECORD_BYTES:
                raise self._too_large()
            self._fill(size := 4 * size)
        self._at = match.end()
        return match[0]

    def _expect(self, mark: bytes) -> None:
        if (found := self._peek()) != mark:
            raise self._error(f"{mark.decode()!r} is missing" if found else "it ends inside a list or an object")
        self._at += 1

    def _peek(self) -> bytes:
        """The next byte that is no space, or nothing at the end."""
        while True:
            self._at = _SPACE.match(self._data, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._data) or self._has_ended:
                return self._data[self._at : self._at + 1]
            self._fill(1)

    def _peek_document(self) -> bytes:
        while (mark := self._peek()) in (b"/", b"`") and len(self.passed_over) < _MAX_ASIDES:
            self._fill(_LONGEST_ASIDE + 1)
            aside = _ASIDE.match(self._data, self._at, self._at + _LONGEST_ASIDE + 1)
            if not aside or len(aside[0]) > _LONGEST_ASIDE:
                break
            self.passed_over.append(PassedOver(self._line, "a comment" if mark == b"/" else "a code fence"))
            self._at = aside.end()
        return mark

    def _window(self, size: int) -> bytes:
        self._fill(size)
        return self._data[self._at : self._at + size]

    def _fill(self, size: int) -> None:
        held = len(self._data) - self._at
        if held >= size or self._has_ended:
            return
        self._earlier_lines += self._data.count(b"\n", 0, self._at)
        pieces = [self._data[self._at :]]
        while held < size and not self._has_ended:
            chunk = next(self._chunks, None)
            # The space ends a number that is the last thing in the file.
            pieces.append(b" " if chunk is None else chunk)
            held, self._has_ended = held + len(pieces[-1]), chunk is None
        self._data, self._at = b"".join(pieces), 0

    @property
    def _line(self) -> int:
        return self._earlier_lines + self._data.count(b"\n", 0, self._at) + 1

    def _error(self, reason: str) -> LoadstoneError:
        return LoadstoneError(
            f"{self._path}, line {self._line:,}: the file is not valid JSON, as {reason}. Fix it, or get a fresh copy."
        )

    def _too_large(self) -> LoadstoneError:
        return LoadstoneError(
            f"{self._path}, line {self._line:,}: a record or a value is above 64 MiB, the limit. "
            "Name the list that holds the records, or look there for a quote that is never closed."
        )


def _structure(data: bytes) -> tuple[Positions, Bytes, Positions]:
    """Each bracket and comma outside strings: where it is, which it is, and the depth after it."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"..").replace(b'\\"', b"..")
    marks = np.flatnonzero(np.frombuffer(data.translate(_IS_MARK.tobytes()), np.bool_))
    kinds = np.frombuffer(data, np.uint8).take(marks)
    is_quote = kinds == ord('"')
    is_outside = ~(np.logical_xor.accumulate(is_quote) | is_quote)
    kinds = kinds[is_outside]
    return marks[is_outside], kinds, np.cumsum(_STEPS.take(kinds), dtype=np.int32)


def _one_line(record: bytes) -> bytes:
    try:
        return msgspec.json.format(record, indent=0)
    except (msgspec.DecodeError, RecursionError):
        return record.strip().translate(_AS_ONE_LINE)
