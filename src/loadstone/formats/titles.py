"""Telling a table's header from the titles and export details above it."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise, takewhile

from loadstone.formats.rows import Row, is_common_name, usual_width, value_columns

# A header lies among this many rows, blank ones and leading comments aside.
_MAX_TITLE_ROWS = 30
_MAX_CHOICES = 3
_DATA_ROWS = 5
_YEAR = re.compile(r"(19|20)\d\d")


def header_after_titles(rows: list[Row], known: set[str]) -> tuple[int, list[Row]]:
    """The header's index, and later rows that may just as well be the header.

    Rows above it are passed over only if known names prove it, or if they can be nothing but titles.
    """
    if rows[0].is_mostly_named(known):
        return 0, []
    if comments := _leading_comments(rows):
        index, alternatives = header_after_titles(rows[comments:], known)
        return comments + index, alternatives
    by_name = _most_known(rows, known)
    index = _likeliest(rows) if by_name is None else by_name
    above, header, below = rows[:index], rows[index], rows[index + 1 : index + 1 + _DATA_ROWS]
    shapes = {row.shape for row in above if row.value_positions and not row.is_sentence}
    if any(data.shape in shapes for data in below[:1]):
        # Data stands above it. If a header stands above that, the rest is a second table.
        return 0, [header] if rows[0].value_positions else []
    if by_name is not None:
        return index, []
    if not above:
        return 0, _after_details(rows)
    if len(above) > 1 and _is_names(above[0], 2) and 0 in above[1].value_positions & above[-1].value_positions:
        # The rows above it have no labels, so they are a first table and no export details.
        return 0, []
    is_table = len(above) > 2 and above[0].filled == above[1].filled == above[2].filled > 1
    if is_table and all(map(is_common_name, above[0].texts.values())):
        return 0, []
    if _are_titles(above, header) and _stands_out(above[-1], header, below):
        return index, []
    return 0, _choices(rows, index)


def with_period_names(rows: list[Row]) -> list[Row]:
    """Marks the first row whose years, dates or times name the columns of figures below, as in `Country,2019,2020`."""
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        below = rows[index + 1 : index + 1 + _DATA_ROWS]
        if row.value_positions and (_names_periods(row, below) or _numbers_columns(row, below)):
            return [*rows[:index], replace(row, names_periods=True), *rows[index + 1 :]]
        if len(row.value_positions) > 1:
            break
    return rows


def _names_periods(row: Row, below: list[Row]) -> bool:
    def periods(row: Row) -> frozenset[int]:
        return row.date_positions | {at for at in row.value_positions if _YEAR.fullmatch(row.texts[at])}

    positions = sorted(row.value_positions)
    if len(positions) < 2 or periods(row) != row.value_positions:
        return False
    if not row.date_positions:
        steps = [int(row.texts[right]) - int(row.texts[left]) for left, right in pairwise(positions)]
        if not all(abs(step) <= 10 for step in steps) or not any(steps):
            return False
    figures = sum(len((data.value_positions - periods(data)) & row.value_positions) for data in below)
    return figures > 4 * sum(len(periods(data) & row.value_positions) for data in below)


def _numbers_columns(row: Row, below: list[Row]) -> bool:
    """Whether its numbers count the columns, as ages and hours do in `area,all ages,0,1,2,3`."""

    def counts(each: Row) -> bool:
        texts = [each.texts.get(at, "").removesuffix("+") for at in sorted(row.value_positions)]
        return all(map(str.isdecimal, texts)) and all(int(left) + 1 == int(right) for left, right in pairwise(texts))

    if (
        len(row.value_positions) < 3
        or not row.word_positions
        or not below
        or not counts(row)
        or any(map(counts, below))
    ):
        return False
    return bool(row.word_positions & value_columns(below)) or any(map(is_common_name, row.texts.values()))


def is_detail(row: Row, header: Row) -> bool:
    """A label and its value above a wide table, as in `Month,May,,,,`, name no groups of columns."""
    return list(row.texts) == [0, 1] and header.filled >= 6


def _leading_comments(rows: list[Row]) -> int:
    """How many rows start with #, unless the last of them is the header."""
    count = len(list(takewhile(lambda row: row.cells[0].startswith("#"), rows)))
    if not 0 < count < len(rows) or rows[count].value_positions:
        return 0
    return count if rows[count - 1].filled != rows[count].filled and rows[0].text.startswith(("# ", "##")) else 0


def _most_known(rows: list[Row], known: set[str]) -> int | None:
    scores = [row.matches(known) for row in rows[:_MAX_TITLE_ROWS]]
    # A title may be one word that is also a column's name.
    index = max(range(len(scores)), key=lambda index: (scores[index], -index if scores[index] > 1 else 0))
    if scores[index] > 1 or (scores[index] == rows[index].filled == usual_width(rows) == 1):
        return index
    return 0 if scores[0] and rows[0].filled > 1 else None


def _likeliest(rows: list[Row]) -> int:
    # By filled cells, since a spreadsheet pads every row to the widest.
    width = Counter(row.filled for row in reversed(rows)).most_common(1)[0][0]
    head = list(enumerate(rows[:_MAX_TITLE_ROWS]))
    is_double_spaced = all(row.after_blank for row in rows[1:])
    for index, row in [] if is_double_spaced else head[1:]:
        below = [later.value_positions for later in rows[index + 1 : index + 1 + _DATA_ROWS]]
        if row.after_blank and _is_names(row, width) and below and frozenset.intersection(*below):
            # A short first page has had the same header.
            return next(earliest for earliest, other in head if other.cells == row.cells)
    index = next((index for index, row in head if row.filled * 2 > width), 0)
    # What is as wide as that may still be a title with commas in it, or one of a few titles above very few rows.
    for later, row in head[index + 1 :]:
        if not _may_be_title(rows[later - 1], row, rows[later + 1 :]):
            break
        if _is_names(row, max(width, 2)) and not row.is_sentence:
            index = later
            break
    if rows[index].value_positions:
        return next((later for later, row in head[index:] if _heads_values(row, rows[later + 1 :], width)), 0)
    # Details that are spread over a row have gaps, and a blank line sets the header off from them.
    for following in rows[index + 1 : index + 2]:
        is_same_width = len(following.cells) == len(rows[index].cells)
        if following.after_blank and is_same_width and _is_names(following, rows[index].filled + 2):
            return index + 1
    # A row of group names has gaps, and the true names follow it.
    if index + 2 < len(rows):
        groups, names, data = rows[index : index + 3]
        if groups.filled < names.filled and not names.value_positions and data.value_positions:
            return index + 1
    return index


def _is_names(row: Row, width: int) -> bool:
    return row.filled >= width and not row.value_positions


def _heads_values(row: Row, below: list[Row], width: int) -> bool:
    return _is_names(row, max(width, 2)) and bool(row.word_positions & value_columns(below[:_DATA_ROWS]))


def _may_be_title(row: Row, following: Row, below: list[Row]) -> bool:
    if row.filled == 1:
        # Unless the table has only one column.
        return sum(len(data.cells) == 1 for data in below) <= max(1, len(below) // 2)
    if row.is_sentence and not any(data.is_sentence for data in below[-_DATA_ROWS:]):
        return True
    is_too_wide = bool(below) and row.filled > usual_width(below)
    return is_too_wide and (following.after_blank or len(following.cells) == usual_width(below))


def _are_titles(above: list[Row], header: Row) -> bool:
    def is_title(row: Row) -> bool:
        is_narrow = row.filled < header.filled and row.filled <= max(2, header.filled // 2)
        is_too_wide = row.filled > len(header.cells) and (header.after_blank or " " in "".join(row.texts.values()))
        is_setting = row.filled == 2 and row.value_positions == {1} and header.after_blank
        is_labelled = row.cells[0].endswith(":") and not row.text.endswith(":") and header.after_blank
        return is_narrow or is_setting or is_too_wide or is_labelled or (row.is_sentence and not header.is_sentence)

    # Export details have a label in each row. A small table has names above its values.
    has_table = any(
        _is_names(names, 2) and len(data.cells) == len(names.cells) and _is_data(data, later)
        for names, data, later in zip(above, above[1:], [*above[2:], header], strict=False)
    )
    return all(map(is_title, above)) and not has_table


def _is_data(row: Row, following: Row) -> bool:
    is_like_next = row.shape == following.shape and bool(row.value_positions - row.date_positions)
    return row.filled > 1 and (0 in row.value_positions or is_like_next)


def _stands_out(title: Row, header: Row, below: list[Row]) -> bool:
    """Whether the header cannot be a row of data under the last title, nor share its names with that."""
    if header.after_blank:
        return True
    is_cut_up = title.is_sentence and not header.is_sentence
    if title.filled > 1 and len(title.cells) == len(header.cells) and not (is_cut_up or is_detail(title, header)):
        return False
    is_phrase = title.filled == 1 and header.filled > (2 if " " in title.text else 3) and not header.is_sentence
    is_too_wide = is_cut_up and len(title.cells) > len(header.cells)
    return is_phrase or is_too_wide or any(data.value_positions for data in below)


def _choices(rows: list[Row], likeliest: int) -> list[Row]:
    """The likeliest row, and the fullest of the other rows of names that stand above the first numbers."""
    names = [
        row
        for index, row in enumerate(rows[1:_MAX_TITLE_ROWS], 1)
        if index != likeliest and _heads_values(row, rows[index + 1 :], rows[likeliest].filled)
    ]
    return [rows[likeliest], *sorted(names, key=lambda row: -row.filled)[: _MAX_CHOICES - 1]]


def _after_details(rows: list[Row]) -> list[Row]:
    """In a table of two columns, pairs such as `Source,ERP` above the header are as wide as the data."""
    words = list(takewhile(lambda row: row.filled == 2 and not row.value_positions, rows[:_MAX_TITLE_ROWS]))
    below = [row.value_positions for row in rows[len(words) :]]
    if len(words) < 3 or all(map(is_common_name, words[0].texts.values())):
        return []
    if len(below) < 2 or not (positions := frozenset.intersection(*below)):
        return []
    # A word that comes twice, such as n/a, is data.
    cells = [row.cells[position] for row in words for position in positions if position < len(row.cells)]
    return words[-1:] if len(set(cells)) == len(cells) else []
