"""Finding the sheet that has the table, where a job names none and the first is a cover."""

import re
from collections.abc import Callable

from loadstone.formats.header import SAMPLE_ROWS
from loadstone.formats.rows import Row, is_common_name
from loadstone.formats.workbooks.workbook import Sheet
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.wording import listed

# Each is opened, which in some types of workbook means reading all those before it.
_MAX_SHEETS = 30
_OFFERED_SHEETS = 3
_COVER_NAME = re.compile(
    r"(?i)\b(read ?me|cover|contents|index|info(rmation)?|about|notes|instructions|meta ?data|intro(duction)?|title"
    r"|deckblatt|inhalt|hinweise|sommaire)\b"
)


def sheet_with_table(visible: list[Sheet], rows_of: Callable[[Sheet], list[Row]], known: set[str], path: str) -> Sheet:
    """The first, unless it cannot be meant and exactly one other can. `known` are the names of the table's columns."""
    first, rows = visible[0], rows_of(visible[0])
    is_cover = _is_cover(first, rows)
    # A cover may have a word, such as Date, that is also a column's name.
    is_meant = any(row.matches(known) > (is_cover and row.filled > 1) for row in rows) if known else not is_cover
    if is_meant or len(visible) > _MAX_SHEETS:
        return first
    others = [sheet for sheet in visible[1:] if _has_table(sheet, rows_of(sheet), known)]
    if len(others) > 1:
        raise LoadstoneError(
            f"{path}: the first sheet, {first.name}, does not hold the table. "
            f"Several others may: {listed(sheet.name for sheet in others)}.",
            *(Fix("sheet", f"read {sheet.name}", sheet.name) for sheet in others[:_OFFERED_SHEETS]),
        )
    return others[0] if others else first


def _has_table(sheet: Sheet, rows: list[Row], known: set[str]) -> bool:
    if known:
        return any(row.matches(known) * 2 > min(row.filled, len(known)) > (len(known) > 1) for row in rows)
    return len(rows) > 1 and not _is_cover(sheet, rows)


def _is_cover(sheet: Sheet, rows: list[Row]) -> bool:
    """It has only a few lines of text, and labels with their values. A list in one column is a table."""
    if not rows:
        return True
    is_list = all(row.filled == 1 for row in rows) and is_common_name(rows[0].text)
    has_two_columns = rows[0].filled == rows[-1].filled == 2 and not _is_labelled(rows[0])
    if is_list or has_two_columns or len(rows) >= SAMPLE_ROWS or any(row.filled > 2 for row in rows):
        return False
    if _COVER_NAME.search(sheet.name):
        return True
    if not all(row.filled == 1 or _is_labelled(row) for row in rows):
        return False
    return len(rows) == 1 or (" " in rows[0].text and sum(len(row.text.split()) > 2 for row in rows) * 2 >= len(rows))


def _is_labelled(row: Row) -> bool:
    return row.texts[min(row.texts)].endswith(":") and not row.text.endswith(":")
