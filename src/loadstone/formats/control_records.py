"""The header record and the trailer record of a fixed-width file, which are laid out unlike its rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from loadstone.formats.batch import Batch, PassedOver
from loadstone.formats.footers import EVERY_ROW_FIX, FooterError, count_fixes
from loadstone.formats.header import HeaderUnclearError
from loadstone.formats.row_window import without
from loadstone.runtime.errors import Fix
from loadstone.runtime.wording import counted, shortened

_HEADER = re.compile(r"HDR|HEADER")
_TRAILER = re.compile(r"(TRL|TLR|TRAILER|EOF)(?![A-Za-z])")
_FEWEST_ROWS_FOR_A_PATTERN = 3
_COMPARED_CHARACTERS = 1000
# A longer number may be a count with a sum right behind it.
_LONGEST_COUNT = 12


class ControlRecords:
    """Passes over a first or last line whose label says that it is one, and asks about one that only looks like it."""

    def __init__(self, first_lines: list[str], path: str, count_offset: int) -> None:
        self._path, self._count_offset = path, count_offset
        # Neither the first nor the last is sure to be a row.
        self._rows = [text[:_COMPARED_CHARACTERS] for text in first_lines[1:-1]]

    def is_header(self, line: int, text: str) -> bool:
        if self._has_label(text, _HEADER, "H"):
            return True
        if self._has_other_type(text):
            raise HeaderUnclearError(
                f"{self._path}, line {line:,} is laid out unlike the lines below it: {_shown(text)}.",
                Fix("skip", "it is a header record, so skip it", str(line)),
                Fix("skip", "it is a row", str(line - 1)),
            )
        return False

    def without_trailer(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """It raises if the trailer has numbers, and none is the number of rows."""
        last: Batch | None = None
        count = 0
        for batch in batches:
            count += len(batch) + len(batch.rejects)
            if last is not None and not len(batch) and not batch.rejects:
                last = replace(last, blank_lines=last.blank_lines + batch.blank_lines)
                continue
            if last is not None:
                yield last
            last = batch
        if last is not None:
            yield self._checked(last, count - 1) if count else last

    def _checked(self, batch: Batch, count: int) -> Batch:
        last_row = [batch.origin.reject(len(batch) - 1, None, "")] if len(batch) else []
        record = max([*last_row, *batch.rejects], key=lambda each: each.line)
        text, place = record.text.rstrip("\x1a"), f"{self._path}, line {record.line:,}"
        fixes = Fix("footer", "skip the last line without a check", "1"), EVERY_ROW_FIX
        if not self._has_label(text, _TRAILER, "T"):
            if self._has_other_type(text):
                raise FooterError(f"{place} may be a trailer record, as it is unlike the rows: {_shown(text)}.", *fixes)
            return batch
        numbers = re.findall(r"[0-9]+", text[:_COMPARED_CHARACTERS])
        stated = {int(each[:end]) for each in numbers for end in _count_lengths(len(each))}
        if numbers and count + self._count_offset not in stated:
            raise FooterError(
                f'{place}: no number in the trailer record "{_shown(text)}" agrees with the {counted(count, "row")} '
                "above it. Rows may be missing, so check what wrote the file.",
                *count_fixes(stated, count, record.line - count),
                *fixes,
            )
        what = "a trailer record" + " that agrees with the rows" * bool(numbers)
        return without(batch, [PassedOver(record.line, what, _shown(text))])

    def _has_label(self, text: str, label: re.Pattern[str], letter: str) -> bool:
        """The letters H and T count where the rows start with D, for detail."""
        if label.match(text):
            return not any(map(label.match, self._rows))
        is_typed = bool(self._rows) and all(re.match(r"D(?![a-z])", row) for row in self._rows)
        return is_typed and bool(re.match(rf"{letter}(?![a-z])", text))

    def _has_other_type(self, text: str) -> bool:
        """Whether the rows all start alike and it does not, and it lacks many of the digits that they all have."""
        if len(self._rows) < _FEWEST_ROWS_FOR_A_PATTERN:
            return False
        columns = list(zip(*self._rows, strict=False))
        digits = [at for at, column in enumerate(columns) if "".join(column).isdigit()]
        others = [at for at in digits if not text[at : at + 1].isdigit()]
        is_other_code = any(
            len(set(column)) == 1 and column[0] != mark for column, mark in zip(columns[:2], text, strict=False)
        )
        return is_other_code and 3 * len(others) > len(digits)


def _count_lengths(digits: int) -> Iterable[int]:
    return range(5, _LONGEST_COUNT + 1) if digits > _LONGEST_COUNT else [digits]


def _shown(text: str) -> str:
    return shortened(" ".join(text.split()), 60)
