"""Whether two files' samples have more rows in common than chance would give them, as it does to readings or logs."""

import math
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from loadstone.loading.row_hashes import ENOUGH_ROWS, Hashes, RowSample

_MOST_CHANCE = 1e-4


def shared_line(new: RowSample, earlier: RowSample, fewest: int) -> int | None:
    """The line of a row that the new file repeats, or None if they do not overlap.

    A run takes `fewest` equal rows where each file also has rows of its own, and otherwise `ENOUGH_ROWS`.
    """
    index = _start_of_run(new, earlier, fewest)
    if index is not None:
        return int(new.rows["line"][new.rows["index"].searchsorted(index)])
    if new.digest == earlier.digest or _share_many(new, earlier):
        return int(new.rows["line"][np.isin(new.hashes, earlier.hashes).argmax()])
    return None


def share_in_place(new: RowSample, earlier: RowSample) -> float:
    """Of the earlier file's sampled rows, those that the new one has at the same place."""
    own, others = (set(each.rows[["hash", "index"]].tolist()) for each in (new, earlier))
    return len(own & others) / len(others)


def _share_many(new: RowSample, earlier: RowSample) -> bool:
    """In any order. How often rows are alike within each file shows how often they are by chance."""
    limit = np.uint64(min(new.limit, earlier.limit))
    one, other = (each.hashes[each.hashes < limit].tolist() for each in (new, earlier))
    wholes = [each.hashes[each.hashes < np.uint64(each.limit)].tolist() for each in (new, earlier)]
    across, within = len(set(one) & set(other)), sum(len(each) - len(set(each)) for each in wholes)
    if across < ENOUGH_ROWS:
        return False
    if not within and 2 * across > min(len(one), len(other)):
        return True
    # By chance, any two rows are as likely to be alike as any other two. This is Chernoff's bound on the binomial.
    pairs_across = new.count * earlier.count * int(limit)
    pairs_within = sum(math.comb(each.count, 2) * each.limit for each in (new, earlier))
    expected, seen = pairs_across / (pairs_across + pairs_within), across / (across + within)
    log_chance = across * math.log(expected / seen) + (within and within * math.log((1 - expected) / (1 - seen)))
    return seen > expected and log_chance < math.log(_MOST_CHANCE)


def _start_of_run(new: RowSample, earlier: RowSample, fewest: int) -> int | None:
    """The index of the first of some rows that follow each other in both files, if they reach an end of each."""
    own, others = _distinctive(new), _distinctive(earlier)
    shifts = Counter(row - own[each] for each, row in others.items() if each in own)
    if not shifts:
        return None
    ((shift, _),) = shifts.most_common(1)
    by_row = {row: each for each, row in own.items()}
    compared = [(row - shift, by_row[row - shift] == each) for each, row in others.items() if row - shift in by_row]
    starts_later, ends_sooner = shift > 0, earlier.count - shift > new.count
    is_staggered = starts_later != ends_sooner and shift != 0 and earlier.count - shift != new.count
    # An export may have updated some of the rows that it repeats.
    runs = [compared] * all(is_equal for _, is_equal in compared)
    runs += [[each for each in compared if each[0] < new.end_rows]] * starts_later
    runs += [[each for each in reversed(compared) if each[0] >= new.count - new.end_rows]] * ends_sooner
    for run in runs:
        equal = [row for row, is_equal in run if is_equal]
        if len(equal) >= max(fewest if is_staggered else ENOUGH_ROWS, 0.75 * len(run)) and run[0][1]:
            return min(equal)
    return None


class RunSearch:
    """Looks through every row of a changed file for a run of its earlier version's rows, wherever that lies."""

    def __init__(self, earlier: RowSample) -> None:
        self._earlier = _distinctive(earlier)
        self._hashes = np.fromiter(self._earlier, np.uint64)
        self._count = 0
        # For each distance that a sampled row has moved, its line.
        self._lines: dict[int, int] = {}

    def repeated_line(self, hashes: Hashes, lines: NDArray[np.signedinteger]) -> int | None:
        """Of the first of two sampled rows that are as far apart as they were."""
        start, self._count = self._count, self._count + len(hashes)
        for index in np.flatnonzero(np.isin(hashes, self._hashes)).tolist():
            # Only a row's first place counts, so that a row which comes again and again is no run.
            if (row := self._earlier.pop(int(hashes[index]), None)) is not None:
                if line := self._lines.get(row - start - index):
                    return line
                self._lines[row - start - index] = int(lines[index])
        return None


def _distinctive(sample: RowSample) -> dict[int, int]:
    """By its hash, the index of each row that is like no other. Nothing if the file's rows are often alike."""
    hashes = sample.hashes.tolist()
    counts = Counter(hashes)
    unique = {each: row for each, row in zip(hashes, sample.rows["index"].tolist(), strict=True) if counts[each] == 1}
    return unique if 4 * len(unique) >= 3 * len(hashes) else {}
