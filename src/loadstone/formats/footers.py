"""Recognizing what stands below a table: a count of its rows, an end marker, notes, or another table."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from loadstone.formats.first_row import fits_columns
from loadstone.formats.rows import Row, is_common_name, value_columns
from loadstone.formats.titles import with_period_names
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.names import loose
from loadstone.runtime.wording import counted

_NUMBER = r"(\d{1,3}(?:[,. ]\d{3})+|\d{1,15})"
_ROWS = r"(?:rows?|row\(s\)|records?|record\(s\)|lines?|zeilen?|lignes?|filas?)"
# As psql, sqlcmd, SQL*Plus and mysql write it.
_COUNT_FIRST = re.compile(
    rf"(?i)\({_NUMBER} {_ROWS}(?: affected)?\)|{_NUMBER} {_ROWS} (?:selected|exported|returned|in set.*)\.?"
)
_COUNT_LAST = re.compile(
    rf"(?i)[#*\s]*(?:(?:total |number of )?{_ROWS}(?: count)?|count|trailer|trl|eof|end of \w+)[\s:=]*{_NUMBER}[*\s]*"
    rf"|(?:total:? )?{_NUMBER} {_ROWS}\.?"
)
_END = re.compile(r"(?i:[\W_]*end[ _]of[ _](file|report|data|export|list)[\W_]*|[-*=#<\[]+ ?(end|eof)\W*)|\x1a|```")
_RULE = re.compile(r"[-=_*]{3}")
_NOTE = re.compile(
    r"(?i)(?:(?:data )?sources?|(?:foot)?notes?(?: \d+)?|quelle|stand|disclaimer|legend|key|contact|run date) ?:"
    r"|(?:foot)?notes?$|n\.?b\.?[ :]|©|\(c\) |copyright |page \d+(?: of \d+)?$"
    r"|(?:report |file )?(?:generated|exported|printed|created|downloaded|extracted|(?:last )?updated)"
    r"(?::| (?:on|at|by|from|\d))"
    r"|(?:[*†#]+|\(\w\)|\[\w+\]) ?\w+ \w"
)
# The starts of notes that names have too, as in `NB Power`, `*Old stock` or `(a) Salaries`.
_NOTE_OR_NAME = re.compile(r"(?i)nb |copyright (?!\d|©|\(c\))|\*\w|[(\[][a-z]|notes?$")
_COPYRIGHT = ("Copyright", "©")
_BALANCE = re.compile(r"(?i)((opening|beginning|closing|ending|final) balance|(anfangs|end|schluss)saldo|kontostand)\b")
_STATISTIC = re.compile(r"(?i)(average|avg|mean|median|min(imum)?|max(imum)?|count):?")
_ROUNDING = re.compile(r"(?i)\b(round(ed|ing)|may not (sum|add)|gerundet|rundung|arrondi)")
_LONGEST_MARKER = 200
AGREEING_COUNT = "a count that agrees with the rows"
REMOVE_OR_SPLIT = "If it is no data, remove it, or split the file at each header."
EVERY_ROW_FIX = Fix("footer", "the file has no footer, and every row is data", "0")
SUBTOTALS_FIX = Fix("footer", "read every row, subtotals and totals included", "0")


class FooterError(LoadstoneError):
    """What follows a table's rows disagrees with them, or is another table."""


def count_fixes(stated: Iterable[int], rows: int, other_lines: int) -> list[Fix]:
    """A count may include the file's other lines. The file cannot show that, as it is the same when rows are lost."""
    offsets = sorted(number - rows for number in stated if 0 < number - rows <= other_lines)
    return [
        Fix("count_offset", f"the count always includes {counted(each, 'other line')}, such as its own", str(each))
        for each in offsets[:1]
    ]


def is_rule(row: Row) -> bool:
    return not row.text.strip("-=_*+| ") and bool(_RULE.search(row.text))


def underlines(row: Row, names: Sequence[str]) -> bool:
    """As sqlcmd does, with a dash for each character of each name."""
    return row.cells == ["-" * len(name) for name in names] and len(set(row.cells)) > 1


def has_balance_label(row: Row) -> bool:
    return bool(_BALANCE.match(row.text))


def mentions_rounding(row: Row) -> bool:
    return not row.value_positions and bool(_ROUNDING.search(row.text))


def is_end_marker(row: Row) -> bool:
    is_word = row.text in ("END", "EOF") and len(row.cells) > 1
    return is_word or (len(row.text) < _LONGEST_MARKER and bool(_END.fullmatch(row.text)))


def may_be_footer(row: Row, width: int) -> bool:
    """A quick test, which nearly every row of data fails."""
    if row.filled <= 2 or len(row.cells) != width:
        return True
    return row.is_sentence or row.filled * 2 <= width or is_rule(row) or is_statistic(row)


def is_statistic(row: Row) -> bool:
    return len(row.word_positions) == 1 and bool(_STATISTIC.fullmatch(row.texts[min(row.word_positions)]))


def _has_years(row: Row) -> bool:
    return all(at in row.date_positions or re.fullmatch(r"(19|20)\d\d", row.texts[at]) for at in row.value_positions)


def _common_names(row: Row) -> int:
    return sum(map(is_common_name, row.texts.values()))


def _column_word_positions(row: Row) -> set[int]:
    from loadstone.formats.column_words import has_column_word

    return {at for at in row.word_positions if has_column_word(row.texts[at])}


class TableShape:
    """Judges a row by how it differs from a table's first rows."""

    def __init__(self, first_rows: Sequence[Row], names: Sequence[str]) -> None:
        self._rows, self._names, self.width = first_rows, names, len(names)

    @cached_property
    def value_columns(self) -> set[int]:
        return value_columns(self._rows)

    @cached_property
    def number_columns(self) -> set[int]:
        return self.value_columns - {at for row in self._rows for at in row.date_positions}

    @cached_property
    def always_filled(self) -> set[int]:
        return {at for at in range(self.width) if self._rows and all(at in row.texts for row in self._rows)}

    def is_set_apart(self, row: Row) -> bool:
        """A blank line means nothing in a table that is full of them."""
        return row.after_blank and sum(each.after_blank for each in self._rows) * 3 <= len(self._rows)

    def stated_count(self, row: Row) -> int | None:
        if len(row.text) > _LONGEST_MARKER:
            return None
        match = _COUNT_FIRST.fullmatch(row.text)
        # In a table of two columns, `rows,5` is data.
        is_like_data = row.filled == len(row.cells) == self.width and 0 not in self.value_columns
        if not match and (not is_like_data or row.text.startswith(("TRAILER", "TRL", "EOF")) or ":" in row.text):
            match = _COUNT_LAST.fullmatch(row.text)
        return int(re.sub(r"\D", "", match[1] or match[2])) if match else None

    def starts_notes(self, row: Row) -> bool:
        """It must not be a row that was cut short, nor the rest of a value with a line break in it."""
        if not self._rows or not self.may_be_note(row):
            return False
        if self._is_marked_note(row):
            return True
        if (row.filled > 1 and not row.is_sentence) or min(row.texts) > min(self._rows[0].texts, default=0):
            return False
        words, under_values = row.text.split(), min(row.texts) in self.value_columns
        has_other_delimiters = any(len(re.findall(rf"{mark}\S", row.text)) == self.width - 1 for mark in (";", r"\|"))
        if has_other_delimiters or "\t" in row.text or (under_values and words[0][0].isdigit()):
            return False
        if self.is_set_apart(row) or (row.after_blank and self._is_long_text(row)):
            return len(words) >= 3 or under_values or row.text.endswith(":")
        is_unlike_column = len(words) >= 3 and (under_values or len(words) > max(3, 2 * self._most_words))
        return is_unlike_column and (len(row.cells) == self.width or self.width - 1 in self.value_columns)

    def is_report_name(self, row: Row, notes: Sequence[Row]) -> bool:
        """Salesforce's footer starts with the report's name, and only its later lines show what it is."""
        is_alone = row.filled == 1 and self.is_set_apart(row) and self.may_be_note(row)
        return bool(self._rows) and is_alone and any(map(self._is_marked_note, notes[:2]))

    def fits(self, row: Row) -> bool:
        """Whether it would load as a row: it has every field, and no words where the table has numbers or dates."""
        return bool(self._rows) and len(row.cells) == self.width and not row.word_positions & self.value_columns

    def follows_rows(self, row: Row) -> bool:
        """Whether no blank line is above it, or only one such as the table has among its rows."""
        has_blank_lines = any(each.after_blank for each in self._rows[1:])
        return not row.after_blank or (has_blank_lines and not self._is_long_text(row))

    def is_plain_footer(self, row: Row) -> bool:
        """Whether its words alone show that it is no data."""
        if self.stated_count(row) is not None:
            return not (row.filled == 2 and row.cells[0].strip().lower() in ("records", "lines", "rows", "count"))
        if is_end_marker(row) or is_rule(row):
            return not (row.text.isalpha() and all(each.cells[0].isupper() for each in self._rows))
        if not self._is_marked_note(row) or _NOTE_OR_NAME.match(row.text):
            return False
        # In a table of words, it lacks no number that would tell it from a row.
        is_one_text = row.filled == 1 or row.is_sentence or row.cells[0].endswith(":")
        return row.after_blank or (is_one_text and bool(self.value_columns))

    def may_be_data(self, row: Row, below: Sequence[Row]) -> bool:
        """Whether a row that seems to start a footer may as well be one of the table's, with values missing."""
        if not self.fits(row) or self.is_plain_footer(row):
            return False
        if self.follows_rows(row):
            return True
        is_name = self.is_report_name(row, below) and not self.starts_notes(row)
        return is_name and not any(each.text.startswith(_COPYRIGHT) for each in below)

    def may_be_note(self, row: Row) -> bool:
        """Whether it can be one more line of a footer that has begun."""
        if self.width < 2 or not row.word_positions:
            return False
        if self._is_marked_note(row):
            return True
        if sum(each.filled == 1 for each in self._rows) * 4 > len(self._rows):
            return self._is_long_text(row)
        is_misshapen = len(row.cells) != self.width
        if row.is_sentence and not any(each.is_sentence for each in self._rows):
            return 0 in row.word_positions and (is_misshapen or not row.value_positions & self.value_columns)
        return row.filled == 1 or (not row.value_positions and row.filled == 2 and (is_misshapen or self.width > 4))

    def starts_table(self, row: Row, titles: Sequence[Row], below: Sequence[Row]) -> bool:
        """Whether the row may be the header of another table, to which the rows `below` belong.

        `titles` are the rows of one cell that stand just above it.
        """
        is_set_apart = any(map(self.is_set_apart, [row, *titles]))
        if self._has_unlike_header(row, is_set_apart, below):
            return True
        if is_set_apart and with_period_names([row, *below])[0].names_periods:
            return not any(each.shape == row.shape and _has_years(each) for each in self._rows)
        if row.value_positions or not self._rows or row.is_sentence:
            return False
        from loadstone.formats.column_words import has_two_sure_names, reads_as_names

        # A long file has many rows, so one that follows no break needs more evidence than a first row does.
        others = [*below, *self._rows]
        if (is_set_apart or titles or has_two_sure_names(row, others)) and reads_as_names(row, others):
            return True
        # Among words nothing else can show a header, so a break is enough. In one column, a blank line is a NULL.
        if (
            not (is_set_apart or titles)
            or self.value_columns
            or row.filled < 2
            or not below
            or fits_columns(row, self._rows)
        ):
            return False
        return (is_set_apart and not below[0].after_blank) or any(self._is_title(each, row) for each in titles)

    def _is_title(self, row: Row, following: Row) -> bool:
        """It must not be a row whose other values are missing."""
        if len(self.always_filled) < self.width or following.filled < len(following.cells) or 0 not in row.texts:
            return False
        if fits_columns(row, self._rows):
            return False
        is_unlike = len(row.text.split()) > self._most_words + 1 or row.text.endswith(":")
        is_worded = bool(_column_word_positions(following) - self._column_word_positions)
        return is_unlike or is_worded or len(row.cells) > 2

    @cached_property
    def _column_word_positions(self) -> set[int]:
        return {at for row in self._rows for at in _column_word_positions(row)}

    def _has_unlike_header(self, row: Row, is_set_apart: bool, below: Sequence[Row]) -> bool:
        """Whether the row, or the rows below it, differ from the table as another table does."""
        if row.filled < 2:
            return False
        names = {loose(text) for text in row.texts.values()}
        # Many different words where the table has numbers are names, whatever else the row holds.
        if below and is_set_apart and len({row.texts[at] for at in row.word_positions & self.value_columns}) > 3:
            return True
        # An x stands for a missing value, unless it is one name among others.
        words = len(row.word_positions) + ("x" in names)
        if not self._rows or not below or row.value_positions or not 2 <= words == len(names):
            return False
        if len(row.cells) != self.width:
            if len(below[0].cells) != len(row.cells) or row.is_sentence:
                return False
            has_values = len(below) > 1 and all(each.value_positions for each in below)
            # Bad rows of one width may follow each other, but they would have the table's numbers.
            is_unlike = all(len(each.cells) == len(row.cells) for each in below) and bool(self.value_columns)
            is_unlike = is_unlike and not any(each.value_positions & self.value_columns for each in below)
            return is_set_apart or has_values or is_unlike or self._is_like_header(row, below)
        seen = {at for each in self._rows for at in each.value_positions}
        has_new_values = all((each.value_positions - seen) & self.always_filled for each in below)
        is_over_values = bool(row.word_positions & self.value_columns)
        shares_name = not names.isdisjoint(map(loose, self._names))
        if is_set_apart:
            return is_over_values or shares_name or (has_new_values and not seen) or self._is_like_header(row, below)
        has_name = any(loose(text) == loose(self._names[at]) and len(text) > 1 for at, text in row.texts.items())
        has_other_shape = has_new_values and len(below) > 1
        if is_over_values:
            is_worded = self._has_column_words(row, below) or self._has_header_case(row)
            return has_name or has_other_shape or is_worded or self._ends_values(row, below)
        if not seen and self._has_header_case(row) and _column_word_positions(row):
            return True
        is_named = _common_names(row) == self.width or (has_other_shape and not seen and _common_names(row) > 0)
        return is_named and len(self._rows) > 1 and not any(map(_common_names, [*self._rows, *below]))

    def _ends_values(self, row: Row, below: Sequence[Row]) -> bool:
        """Whether from this row on, several columns of numbers have words, and no mark such as `absent` recurs."""
        rows = [row, *below]
        if len(rows) < 3 or len(self.value_columns) < 2 or row.filled < self.width:
            return False
        words = {each.texts[at] for each in rows for at in each.word_positions & self.value_columns}
        return len(words) == len(rows) * len(self.value_columns) and not re.search(r"\d", row.text)

    def _has_column_words(self, row: Row, below: Sequence[Row]) -> bool:
        """Whether most of its words, and those where the table has numbers, are such as name columns."""
        own, over_values = _column_word_positions(row), row.word_positions & self.value_columns
        is_named = len(own) * 2 > row.filled and len(own & over_values) * 2 > len(self.value_columns)
        return is_named and not any(len(_column_word_positions(each)) >= len(own) for each in [*self._rows, *below])

    def _has_header_case(self, row: Row) -> bool:
        """Whether it is in lower or upper case as the header is, and none of the table's rows of words is."""
        above = [each for each in self._rows if each.word_positions]
        return len(above) > 1 and any(
            all(map(has_case, [*self._names, *row.cells])) and not any(has_case(each.text) for each in above)
            for has_case in (str.islower, str.isupper)
        )

    def _is_like_header(self, row: Row, below: Sequence[Row]) -> bool:
        """Among rows of words, whether it is worded as a header is, or has the header's case, and they do not."""
        others = [*self._rows, *below]
        if row.filled < len(row.cells):
            return False
        if _common_names(row) * 2 > row.filled and not any(_common_names(each) * 2 >= self.width for each in others):
            return True
        return any(
            all(map(has_case, [*self._names, *row.cells])) and not any(has_case(each.text) for each in others)
            for has_case in (str.islower, str.isupper)
        )

    @cached_property
    def _most_words(self) -> int:
        return max((len(row.cells[0].split()) for row in self._rows), default=0)

    def _is_long_text(self, row: Row) -> bool:
        return row.filled == 1 and len(row.text.split()) > self._most_words + 5

    def _is_marked_note(self, row: Row) -> bool:
        # A statement's balance, where its bookings have their date.
        if has_balance_label(row) and min(row.texts) in self.value_columns:
            return True
        if not _NOTE.match(row.text) or any(_NOTE.match(each.text) for each in self._rows):
            return False
        if min(row.texts) > min((min(each.texts, default=0) for each in self._rows), default=0):
            return False
        if len(row.cells) != self.width or row.filled == 1:
            return True
        return (row.is_sentence or row.filled * 2 <= self.width) and (
            0 in self.value_columns or row.is_sentence or not row.value_positions & self.value_columns
        )
