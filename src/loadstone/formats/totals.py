"""Recognizing a row of totals, and checking it against the rows above it."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from loadstone.formats import amounts, numbers
from loadstone.formats.batch import Batch
from loadstone.formats.rows import NO_VALUE, Row
from loadstone.runtime import _native
from loadstone.runtime.arrays import Bytes, Mask, buffers_of, bytes_of, matches
from loadstone.runtime.frozen import frozen

_WORDS = "totals?|totaal|totale|totalt|sum|summe|gesamt|gesamtsumme|gesamtergebnis|insgesamt|suma|somme|итого|合计|合計"
_WORDS += "|小计|小計"
_SUB = "sub[- ]?|sous[- ]|zwischen|tussen"
_KINDS = "grand|overall|net|gross|final|combined|report|page"
_LABEL = rf"^[\s*]*(?i:(({_KINDS}) |{_SUB})?({_WORDS})( general| général| geral)?)[\s*:]*$"
_IN_LABEL = re.compile(rf"(?i)\b({_SUB})?({_WORDS})\b")
# No company or product has such a name.
_SURE_LABEL = re.compile(rf"(?i)(({_SUB}|grand )({_WORDS})|小计|小計)")
# `Total amount`, `Total (EUR)` and `Monthly total` are phrases. `Total Oil` and `Colgate Total` may be names.
_PHRASE = re.compile(rf"(?i:(({_KINDS}) )?({_WORDS})) [a-z(]|[A-Z]\w* totals?:?$")
# A value that stands for all the others of its column.
_RESULT = "(Result|Ergebnis|Résultat)"
_ALL = f"^(All|ALL|{_RESULT})$"
# `All persons`, or a name such as `All Saints`.
ALL_OF = r"^(All|ALL|Alle)( [^ ]+){1,4}$"
CATEGORY = f"{_LABEL}|{_ALL}|{ALL_OF}"
# `Subtotal`, `Total North`, and `North Total` as a spreadsheet's Subtotal command writes it.
SUBTOTAL = rf"(?i:^[\s*]*({_SUB})?({_WORDS})(\s|[*:]|$)|\s({_SUB})?(total|summe)[\s*:]*$)|{_ALL}|\s{_RESULT}$"
# One of these is in nearly every such label, and they are far quicker to look for.
_SUBTOTAL_PARTS = (b"otal", b"umme")
_LABEL_PARTS = "tota sum gesamt somme sult ergebnis того ТОГО 合 小".encode().split()
# Nobody adds up a column with such a name.
# Most of a table's bytes, which need not be searched. Commas stay, to keep words apart.
_NO_LETTERS = b"0123456789.:-"
_ID = re.compile(r"(?i:(^|[\W_])(id|code|key|rank|year|zip))$|[a-z]I[Dd]$")
_YEAR = re.compile(r"(19|20)\d\d")
_FEW_BYTES = 8192
STARS = r"^ *(\*{1,9})( |$)"
# With fewer rows above it, a row can equal their sum by chance.
ROWS_AGAINST_CHANCE = 5
_WHOLE_PART = re.compile(r" ?[$€£]?([1-9]\d{0,2}(?:[,. ]\d{3}){1,5}|\d{1,18})(?:[.,]\d{1,15})? ?", re.ASCII)
# As a report names them.
ROUNDED = "a total that agrees with the rows, allowing for their rounding"
AGREEING, UNCHECKED = "a total that agrees with the rows", "a total that bad rows keep from being checked"
# A double keeps about 16 digits.
PRECISION = 1e-14


class Label(Enum):
    # `Total`, and nothing else but numbers.
    PLAIN = "plain"
    # `Total payments` or `Total Oil Ltd`, which may be a name like any other.
    PARTIAL = "partial"
    NONE = "none"


def label_of(row: Row) -> Label | None:
    """None if the row cannot be a total."""
    if (0 in row.texts and not _IN_LABEL.search(row.text)) or not row.value_positions - row.date_positions:
        return None
    words = [row.texts[at] for at in sorted(row.word_positions)]
    if not words:
        return None if row.date_positions or 0 in row.texts else Label.NONE
    is_first = min(row.word_positions) == min(row.texts)
    if len(words) == 1 and is_first and re.match(_LABEL, words[0]):
        return Label.PLAIN
    return Label.PARTIAL if len(words) <= 2 and any(map(_IN_LABEL.search, words)) else None


def without_row_number(row: Row, above: Iterable[Row]) -> Row:
    """A first column that counts the rows is no sum, although 3 follows 1 and 2."""
    number, *earlier = (each.cells[0].strip() for each in (row, *islice(above, 2)))
    are_numbers = all(re.fullmatch(r"[0-9]{1,18}", text) for text in (number, *earlier))
    counts_on = are_numbers and [int(number) - int(text) for text in earlier] == [1, 2]
    return replace(row, cells=["", *row.cells[1:]]) if counts_on else row


def stars_of(row: Row) -> int:
    """SAP marks a subtotal with `*` in the first column, and each higher level with one more."""
    match = re.match(STARS, row.cells[0])
    return len(match[1]) if match and row.value_positions - row.date_positions else 0


def exceeds(row: Row, above: list[Row]) -> bool:
    """A quick test for a subtotal: it has as much as the two rows above it together, in some column."""
    positions = sorted(row.value_positions - row.date_positions - {0}) if len(above) > 1 else []
    columns = ([_digits(each.texts.get(at, "")) for each in (row, *above)] for at in positions)
    # Small numbers are sums by chance, as 3 is in a column that counts.
    return any(own >= 10 and 0 < first + second <= own for own, first, second in columns)


def _digits(cell: str) -> int:
    """The whole part of a positive number, or else 0."""
    match = _WHOLE_PART.fullmatch(cell)
    return int(re.sub(r"\D", "", match[1])) if match else 0


def subtotal_labels(values: pa.Array) -> Mask:
    return matches(values, SUBTOTAL) if _has_subtotal_part(bytes_of(values)) else np.zeros(len(values), np.bool_)


def _has_subtotal_part(data: Bytes) -> bool:
    if len(data) < _FEW_BYTES:
        return any(map(data.tobytes().lower().__contains__, _SUBTOTAL_PARTS))
    if data.max() < ord("A"):
        return False
    lower, parts = data | 0x20, np.frombuffer(b"".join(_SUBTOTAL_PARTS), np.uint32)
    # Four bytes at a time, from each of the four alignments.
    words = (lower[start : len(data) - (len(data) - start) % 4].view(np.uint32) for start in range(4))
    return any((each == part).any() for each in words for part in parts)


def may_hold_label(data: bytes) -> bool:
    """A quick test for the text of a few rows, which any `SUBTOTAL` or `ALL_OF` passes."""
    letters = data.translate(None, _NO_LETTERS)
    return b"All" in letters or b"ALL" in letters or any(map(letters.lower().__contains__, _LABEL_PARTS))


def find_label(row: Row, pattern: str) -> int | None:
    return next((at for at in sorted(row.word_positions) if re.search(pattern, row.texts[at])), None)


def is_named_subtotal(row: Row, label_position: int, above: Sequence[Row], below: Sequence[Row]) -> bool:
    """Whether its label alone shows it, as `Subtotal` does, and `North Total` beside the rows of North.

    `above` and `below` are the two nearest rows on each side.
    """
    label = row.texts[label_position].strip("*: ")
    if _SURE_LABEL.fullmatch(label):
        return True
    if any(each.texts.get(label_position) == row.texts[label_position] for each in (*above[:1], *below[:1])):
        return False
    name = _IN_LABEL.sub("", label, count=1).strip("-: ").removeprefix("for ")
    for group in filter(None, (above, below)):
        has_gaps = group[0].filled > row.filled
        # `Total France` may be a company, beside others whose country is France.
        is_anywhere = has_gaps or (label.startswith(name) and label != name)
        own = [each.texts.values() if is_anywhere else [each.texts.get(label_position)] for each in group]
        members = sum(name in texts for texts in own) if name in own[0] else 0
        if members + has_gaps > 1 or (has_gaps and _SURE_LABEL.search(label)):
            return True
    return False


def figure_positions(row: Row, names: Sequence[str], *others: Row) -> list[int]:
    """Its numbers that may be amounts. Keys come before its first word, are named as keys, or are a leading year."""
    first_word = min(row.word_positions, default=len(names))
    own = [at for at in sorted(row.value_positions - row.date_positions) if at > first_word]
    own = [at for at in own if not _ID.search(names[at])]
    is_year = len(own) > 1 and all(_YEAR.fullmatch(each.texts.get(own[0], "")) for each in (row, *others))
    return own[1:] if is_year else own


def figures_beside(row: Row, label_position: int, names: Sequence[str]) -> Row:
    """The row with only the numbers that may be sums. Those before its label are keys, if others follow it."""
    own = {at for at in row.value_positions - row.date_positions if not _ID.search(names[at])}
    own = {at for at in own if at > label_position} or own
    return replace(row, cells=[cell if at in own else "" for at, cell in enumerate(row.cells)])


@dataclass
class ColumnSum:
    """The numbers of one column, as one decimal mark reads them."""

    sum: float = 0
    magnitude: float = 0
    # How many of the values are not zero.
    parts: int = 0
    least: float = np.inf
    most: float = -np.inf
    # How many are numbers only with the other decimal mark.
    misfits: int = 0
    # In thousandths, the largest number of which the first values are all multiples.
    step: int = 0
    last: float = np.nan
    # Whether any value is neither a number nor a mark for a missing one.
    has_others: bool = False
    # How many rows it covers, with or without a number.
    rows: int = 0

    def add(self, other: "ColumnSum") -> None:
        self.sum += other.sum
        self.magnitude += other.magnitude
        self.parts += other.parts
        self.least, self.most = min(self.least, other.least), max(self.most, other.most)
        self.misfits += other.misfits
        self.step = math.gcd(self.step, other.step)
        self.last = self.last if math.isnan(other.last) else other.last
        self.has_others |= other.has_others
        self.rows += other.rows

    @property
    def unit(self) -> float:
        return max(self.step, 1) / 1000

    def is_easily_met(self, rows: int) -> bool:
        """Whether an ordinary row may well have the sum: it is small, is one of the values, or counts on from two."""
        is_small = abs(self.sum) < 10 and self.sum.is_integer()
        counts_on = rows == 2 and self.last == self.most == 2 * self.least
        return is_small or counts_on or self.sum == self.most

    def rounding_error(self, rows: int, largest_step: float) -> float:
        """How far the sum of rounded values may be off: over three standard deviations, but at most 1%."""
        return float(min(min(self.step / 1000, largest_step) * rows**0.5, self.magnitude / 100))


@dataclass
class Sums:
    """What some consecutive rows add up to."""

    rows: int = 0
    rejects: int = 0
    # By position and decimal mark.
    columns: dict[tuple[int, str], ColumnSum] = field(default_factory=dict)
    # The line of the first row that is itself labelled as a total.
    subtotal_line: int | None = None


@frozen
class Comparison:
    # How many of the row's numbers are sums, zeros aside.
    agreeing: int
    # The position and the true sum of a number that is no sum, count or average.
    differing: tuple[int, float] | None
    # False if bad rows leave the true sum unknown.
    is_reliable: bool = True
    # How many of its numbers are above every value of their column.
    exceeding: int = 0
    # How many of the agreeing sums an ordinary row may well have.
    easily_met: int = 0
    # The columns whose sums it has.
    met: Sequence[ColumnSum] = ()
    # Whether it agrees, and has a 0 for a column whose gains and losses cancel out.
    is_balanced: bool = False

    @property
    def agrees(self) -> bool:
        return self.differing is None


class RunningSums:
    """Adds up a table's columns as far as it is asked to, in one pass however many totals the table has."""

    def __init__(self, batches: Iterator[Batch], header_lines: list[int]) -> None:
        """`header_lines` are left out. The list is in order, and may grow."""
        self._batches, self._batch, self._header_lines = batches, next(batches, None), header_lines
        self._line = 0
        self.overall, self.section = Sums(), Sums()
        # Longer sections, for totals of totals. The caller starts each.
        self.outer: list[Sums] = []

    def add_up_to(self, line: int, positions: set[int], label_position: int | None) -> None:
        while (batch := self._batch) is not None:
            self._add(batch, line, positions, label_position)
            rejects = {reject.line for reject in batch.rejects if self._line <= reject.line < line}
            count = len(rejects.difference(_between(self._header_lines, self._line, line))) if rejects else 0
            for sums in (self.overall, self.section, *self.outer):
                sums.rejects += count
            if max([*batch.origin.lines[-1:], *(reject.line for reject in batch.rejects)], default=0) >= line:
                break
            self._batch = next(self._batches, None)
        self._line = line

    def add_held(self, batches: Iterable[Batch], line: int, positions: set[int]) -> None:
        """For sums that follow a pass over the table, and so read no batches of their own. Rejects are not counted."""
        if line > self._line:
            for batch in batches:
                self._add(batch, line, positions, None)
            self._line = line

    def start_section(self, line: int) -> None:
        """Leaves out what lies before the line and has not been added yet: a footer, and a repeated header."""
        self._line, self.section = line, Sums()

    def _add(self, batch: Batch, line: int, positions: set[int], label_position: int | None) -> None:
        runs = runs_between(batch, self._line, line, self._header_lines)
        columns, added = list(batch.columns.values()), Sums(sum(run.stop - run.start for run in runs))
        for run in runs:
            for at in positions:
                for mark, each in add_up(columns[at][run]).items() if at < len(columns) else ():
                    added.columns.setdefault((at, mark), ColumnSum()).add(each)
            if label_position is not None and (is_subtotal := matches(columns[label_position][run], _LABEL)).any():
                added.subtotal_line = added.subtotal_line or int(batch.origin.lines[run][is_subtotal.argmax()])
        for sums in (self.overall, self.section, *self.outer):
            sums.rows += added.rows
            sums.subtotal_line = sums.subtotal_line or added.subtotal_line
            for key, each in added.columns.items():
                sums.columns.setdefault(key, ColumnSum()).add(each)


def runs_between(batch: Batch, start: int, end: int, left_out: list[int]) -> list[slice]:
    """The batch's rows from the line `start` to before `end`, in runs between the lines that are `left_out`."""
    lines = batch.origin.lines
    if not len(lines) or (start := max(start, int(lines[0]))) >= (end := min(end, int(lines[-1]) + 1)):
        return []
    gaps = (bound for line in _between(left_out, start, end) for bound in (line, line + 1))
    bounds = lines.searchsorted([start, *gaps, end]).tolist()
    return [slice(first, last) for first, last in zip(bounds[::2], bounds[1::2], strict=True) if first < last]


def _between(lines: list[int], start: int, end: int) -> list[int]:
    return lines[bisect_left(lines, start) : bisect_left(lines, end)]


def add_up(values: pa.Array) -> dict[str, ColumnSum]:
    """By decimal mark."""
    (point, comma), unread = _add_up_compiled(values)
    if unread is not None:
        # Currency codes and full-width digits are rare enough to be read more slowly.
        (more_point, more_comma), unread = _add_up_compiled(amounts.plain(unread))
        point.add(more_point)
        comma.add(more_comma)
    if comma.misfits and not point.misfits:
        # Or the whole numbers among decimals would have a sum of their own.
        comma = ColumnSum(misfits=comma.misfits)
    has_others = unread is not None and not matches(unread, f"^{NO_VALUE}$").all()
    for each in (point, comma):
        each.has_others, each.rows = has_others or bool(each.misfits), len(values)
    return {numbers.POINT: point, numbers.COMMA: comma}


def _add_up_compiled(values: pa.Array) -> tuple[list[ColumnSum], pa.Array | None]:
    """Also the values that it could not read, if any."""
    sums, unread = _native.add_up(buffers_of(values), len(values))
    return [ColumnSum(*each) for each in sums], values.filter(np.frombuffer(unread, np.bool_)) if unread else None


def compare(row: Row, sums: Sums, is_aligned: bool, rounded_to: float = 0) -> Comparison:
    """In a row that is not `aligned` with the columns, a number may be the sum of any of them.

    The rows may have been rounded to steps of up to `rounded_to`.
    """
    by_mark = compare_by_mark(row, sums, is_aligned, rounded_to)
    return max(by_mark, key=lambda each: (each.agrees, each.is_reliable, each.agreeing))


def compare_by_mark(row: Row, sums: Sums, is_aligned: bool, rounded_to: float) -> list[Comparison]:
    return [_compare(row, sums, is_aligned, mark, rounded_to) for mark in numbers.MARKS]


def is_off_by_last_digit(row: Row, comparison: Comparison, sums: Sums) -> bool:
    """Whether only rounding can explain the difference: other sums are exact, so no row like these is missing."""
    is_complete = comparison.agreeing > 1 and sums.rows >= ROWS_AGAINST_CHANCE
    return is_complete and compare(row, sums, is_aligned=True, rounded_to=1).agrees


def is_beyond_chance(row: Row, comparison: Comparison, sums: Sums) -> bool:
    """Whether a row with no plain label is shown to be a total by its agreeing."""
    if not comparison.agrees or not comparison.agreeing or sums.rows < 2 or sums.subtotal_line:
        return False
    has_gaps = row.filled < len(row.cells)
    return has_total_label(row) or has_gaps or comparison.agreeing > 1 or sums.rows >= ROWS_AGAINST_CHANCE


def has_total_label(row: Row) -> bool:
    """As `Total` and `Total for May` are, and a name such as `Total Oil` is not."""
    return any(re.match(_LABEL, text) or _PHRASE.match(text) for text in row.texts.values())


def may_be_chance(row: Row, comparison: Comparison, sums: Sums, names: Sequence[str]) -> bool:
    """Whether a row whose numbers agree may yet be data, as `Total,3,Paris` is after the ids 1 and 2."""
    if len(row.cells) != len(names) or not comparison.agrees:
        return False
    if all(_ID.search(names[at]) for at in row.value_positions):
        return True
    words = [row.texts[at] for at in row.word_positions]
    is_phrase = len(words) == 1 and _PHRASE.match(words[0]) and row.filled < len(row.cells)
    telling = comparison.agreeing - comparison.easily_met
    if is_phrase or label_of(row) is Label.PLAIN:
        # Beside `Total`, a date or a number that is no sum is what an ordinary row would have.
        is_full = row.filled == len(row.cells) and len(row.value_positions) > comparison.agreeing > 0
        return is_full and not telling
    # A total leaves the other columns of text empty.
    return not telling or (len(words) > 1 and telling < 2 and sums.rows < ROWS_AGAINST_CHANCE)


def is_like_total(row: Row, sums: Sums, has_gaps: bool) -> bool:
    """Whether a row labelled `Total ...` is too large to be an ordinary one. `has_gaps` where the others have none."""
    label = row.texts[min(row.word_positions)]
    if len(row.word_positions) > 1 or not (_IN_LABEL.match(label) or _PHRASE.match(label)):
        return False
    enough = 1 if has_gaps or _PHRASE.match(label) else 3
    return sums.rows >= 2 and compare(row, sums, is_aligned=True).exceeding >= enough


def _compare(row: Row, sums: Sums, is_aligned: bool, mark: str, rounded_to: float) -> Comparison:
    positions = [at for at in sorted(row.value_positions - row.date_positions) if amounts.PERCENT not in row.texts[at]]
    texts = numbers.normalize(amounts.plain(pa.array([row.texts[at] for at in positions], pa.string())), mark, False)[0]
    agreeing, exceeding, unexplained, explained = list[ColumnSum](), 0, list[int](), list[int]()
    is_balanced = False
    for at, text, stated in zip(positions, texts.to_pylist(), _floats(texts), strict=True):
        columns = [each for key, each in sums.columns.items() if key[1] == mark and (key[0] == at or not is_aligned)]
        exceeding += any(stated > each.most > 0 for each in columns)
        # A total may be rounded to fewer decimals than the rows have.
        rounding = 0.5 * 10 ** -len(text.partition(".")[2])
        rounding += max((each.rounding_error(sums.rows, rounded_to) for each in columns), default=0)
        if met := [each for each in columns if abs(each.sum - stated) <= rounding + PRECISION * each.magnitude]:
            agreeing += met[:1] if stated else []
            is_balanced |= not stated and met[0].least < 0 < met[0].most
        elif stated == sums.rows + sums.rejects or any(each.least <= stated <= each.most for each in columns):
            explained.append(at)
        else:
            unexplained.append(at)
    # A count or an average may stand beside sums, but proves nothing alone.
    differing = unexplained or ([] if agreeing else explained)
    if not differing:
        easily_met = sum(each.is_easily_met(sums.rows) for each in agreeing)
        return Comparison(len(agreeing), None, easily_met=easily_met, met=agreeing, is_balanced=is_balanced)
    column = sums.columns.get((differing[0], mark), ColumnSum())
    is_reliable = not (column.has_others or sums.rejects)
    return Comparison(len(agreeing), (differing[0], column.sum), is_reliable, exceeding, met=agreeing)


def _floats(texts: pa.Array) -> NDArray[np.float64]:
    """NaN for what is no number."""
    texts = pc.ascii_trim_whitespace(texts)
    is_number = matches(texts, r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$")
    floats = np.full(len(texts), np.nan)
    floats[is_number] = texts.filter(pa.array(is_number)).cast(pa.float64()).to_numpy()
    return floats
