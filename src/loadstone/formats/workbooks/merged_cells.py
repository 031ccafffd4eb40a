"""Giving the value of a cell that is merged over several rows to each of them, unless it may be an amount."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from loadstone.formats import amounts, numbers
from loadstone.formats.workbooks import merged_keys
from loadstone.formats.workbooks.cells import Cells
from loadstone.formats.workbooks.workbook import MAX_COLUMNS, MAX_MERGED_RANGES, Kind, Merge, WorkbookError
from loadstone.runtime.arrays import Mask, Positions, matches
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.frozen import frozen

_NUMBER = "|".join(numbers.PATTERNS.values())
# Longer texts are no numbers, and are not copied to find that out.
_LONGEST_AMOUNT = 64


@frozen
class MergedColumn:
    name: str
    # As the job's `fill_merged` has it. None asks at a number that may be an amount.
    fill: str | None
    # Whether it loads as it is into a column of text.
    loads_as_text: bool = False


class MergedRanges:
    """A range that spans rows gives its value to each of them that is not blank, in its first column.

    Its other columns stay empty, since an amount in two columns would be counted twice. The same holds for an amount in
    two rows, but a price may well be meant for each, so the job has to say.
    """

    def __init__(self, merges: Iterable[Merge], columns: dict[int, MergedColumn], path: str) -> None:
        """`columns` are by their position in the sheet."""
        self._by_position, self._path = columns, path
        tall = (each for each in merges if each[2] > each[0])
        found = np.fromiter(islice(tall, MAX_MERGED_RANGES + 1), "3i8")
        if len(found) > MAX_MERGED_RANGES:
            raise WorkbookError(f"it has over {MAX_MERGED_RANGES:,} merged ranges, the limit")
        # Sorted by column and then by row, and with no range twice.
        self._columns, self._tops, self._bottoms = np.unique(found[:, [1, 0, 2]], axis=0).T
        if ((self._columns[1:] == self._columns[:-1]) & (self._tops[1:] <= self._bottoms[:-1])).any():
            raise ValueError("two merged ranges overlap")

    def fill(self, pieces: Iterable[Cells]) -> Iterator[tuple[Cells, dict[str, int]]]:
        """Each piece, with the number of cells that were filled in each column.

        Only ranges whose first cell is among the pieces count, so that a merged header does not become data.
        """
        is_wanted = np.isin(self._columns, [at for at, each in self._by_position.items() if each.fill != "none"])
        # The first cells of the ranges that go on past the latest piece.
        carried: Cells | None = None
        for cells in pieces:
            lines = cells.lines
            near = np.flatnonzero(is_wanted & (self._tops <= lines[-1]) & (self._bottoms >= lines[0]))
            if not len(near):
                yield cells, {}
                continue
            known = cells.joined(carried) if carried else cells
            _, ranges, firsts = np.intersect1d(
                _key(self._tops[near], self._columns[near]), _key(known.rows, known.columns), return_indices=True
            )
            tops, bottoms = self._tops[near[ranges]], self._bottoms[near[ranges]]
            starts, ends = lines.searchsorted(tops, "right"), lines.searchsorted(bottoms, "right")
            counts = ends - starts
            rows = lines[np.repeat(ends - np.cumsum(counts), counts) + np.arange(counts.sum())]
            carried = known.only(firsts[bottoms > lines[-1]])
            used = counts > 0
            is_filled = np.repeat(~self._loaded_once(known.only(firsts[used]), bottoms[used]), counts[used])
            originals = np.repeat(firsts, counts)
            # A cell under a range may hold a value that nobody sees.
            shown = np.flatnonzero(~np.isin(_key(cells.rows, cells.columns), _key(rows, known.columns[originals])))
            filled = known.only(np.concatenate([shown, originals[is_filled]]))
            filled = replace(filled, rows=np.concatenate([cells.rows[shown], rows[is_filled]]))
            positions, totals = np.unique(known.columns[originals[is_filled]], return_counts=True)
            by_name = {self._by_position[at].name: int(total) for at, total in zip(positions, totals, strict=True)}
            if len(filled.rows):
                yield filled.only(np.argsort(filled.rows, kind="stable")), by_name

    def _loaded_once(self, firsts: Cells, bottoms: Positions) -> Mask:
        """Which of these first cells of ranges stay in their own row. Raises if the job does not say."""
        is_once = np.zeros(len(bottoms), np.bool_)
        for position in np.unique(firsts.columns).tolist():
            if (column := self._by_position[position]).fill == "all":
                continue
            own = np.flatnonzero((firsts.columns == position) & (firsts.sizes <= _LONGEST_AMOUNT))
            own = own[_may_be_amounts(firsts, own, column)]
            if len(own) and not column.fill:
                raise LoadstoneError(
                    f'{self._path}, line {firsts.rows[own[0]]}, column {column.name}: "{firsts.texts(own[:1])[0]}" is '
                    f"merged down to line {bottoms[own[0]]}. If it is an amount for those rows together, giving it to "
                    "each would count it more than once.",
                    Fix("fill_merged", "load a merged amount once, in its first row", "labels"),
                    Fix("fill_merged", "give it to each of its rows, as a price or a key", f"{column.name}=all"),
                )
            is_once[own] = True
        return is_once


def _may_be_amounts(cells: Cells, indexes: Positions, column: MergedColumn) -> Mask:
    texts, kinds = cells.texts(indexes), cells.kinds[indexes]
    is_number = np.isin(kinds, (Kind.NUMBER, Kind.TEXT)) & matches(amounts.plain(texts), _NUMBER)
    is_key = merged_keys.are_keys(column.name, texts)
    # Many exports store amounts as text, so that alone shows no key.
    if column.loads_as_text and not merged_keys.has_amount_word(column.name):
        is_key = is_key | ((kinds == Kind.TEXT) & matches(texts, r"^\d+$"))
    return np.asarray((is_number & ~is_key) | (kinds == Kind.DURATION))


def _key(rows: Positions, columns: Positions) -> Positions:
    return rows * MAX_COLUMNS + columns
