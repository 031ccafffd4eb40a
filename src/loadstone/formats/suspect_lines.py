"""Searching whole columns for the few lines that may be a header, so that only those are examined one by one."""

from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loadstone.formats.batch import Batch
from loadstone.formats.row_window import RowWindow
from loadstone.formats.rows import Row, common_names_among
from loadstone.runtime.arrays import Mask, bytes_of, mask_of, offsets_of

# How many rows of each kind in a batch are examined one by one, to see whether another table starts there.
_MAX_SUSPECTS = 20
_SEARCHED_ROWS = 500


def lines_with_names(batch: Batch, names: Row) -> list[int]:
    """The lines that may repeat a row of the header. The first cell is no guide, as it may have a byte-order mark."""
    columns = list(batch.columns.values())
    positions = [at for at in names.texts if at < len(columns)]
    if not positions:
        return []
    texts = [*names.texts.values(), *(names.cells[at] for at in positions)]
    texts += [case(text) for text in texts for case in (str.lower, str.upper, str.title)]
    is_suspect = np.ones(len(batch), np.bool_)
    for at in positions[:-3:-1] if len(positions) > 2 else positions[-1:]:
        is_suspect &= mask_of(pc.is_in(columns[at], pa.array(texts, pa.string())))
        if not is_suspect.any():
            break
    name = names.texts[positions[-1]].encode()
    return [*batch.origin.lines[is_suspect].tolist(), *(each.line for each in batch.rejects if name in each.record)]


def lines_unlike(batch: Batch, first: Row, window: RowWindow) -> list[int]:
    """A few lines at which another table may start: rejects, rows after gaps, and rows with words for values."""
    lines, columns = batch.origin.lines, list(batch.columns.values())
    suspects = [reject.line for reject in batch.rejects[:_MAX_SUSPECTS]]
    positions = [at for at in sorted(first.value_positions) if at < len(columns)]
    is_suspect = np.ones(len(lines), np.bool_)
    for at in positions:
        is_suspect &= ~starts_with_digit(columns[at])
        if not is_suspect.any():
            break
    if positions:
        suspects += lines[is_suspect][:_MAX_SUSPECTS].tolist()
    if not positions and window.released < _SEARCHED_ROWS:
        # Only the start of a table of words is searched, so that a large one costs no more.
        texts = columns[0][: _SEARCHED_ROWS - window.released].to_pylist()
        suspects += [int(lines[at]) for at in _like_names(texts, next(iter(batch.columns)), first)[:_MAX_SUSPECTS]]
    # A gap is a blank line, and a title may follow it. So the row after the next is a suspect too.
    gaps = np.flatnonzero(np.diff(lines) > 1) + 1
    start = int(lines[0]) if len(lines) else 0
    edge = [*islice(window.before(start), 1), *islice(window.starting_at(start), 1)]
    at_edge = np.arange(2 if any(row.after_blank for row in edge) else 0)
    after_gaps = np.concatenate([at_edge, gaps, gaps + 1])
    after_gaps = np.sort(after_gaps[after_gaps < len(lines)])
    for indexes in (after_gaps, after_gaps[is_suspect[after_gaps]]):
        suspects += lines[indexes[:_MAX_SUSPECTS]].tolist()
    return sorted({line for line in suspects if line > first.line})


def _like_names(texts: list[str | None], name: str, first: Row) -> list[int]:
    """The indexes of common names, and of texts that have the case of the column's name, unlike its first value."""
    has_case = next((each for each in (str.islower, str.isupper) if each(name) and not each(first.cells[0])), None)
    return common_names_among(texts) + [
        at for at, text in enumerate(texts if has_case else ()) if text and has_case and has_case(text)
    ]


def starts_with_digit(values: pa.Array) -> Mask:
    data, offsets = bytes_of(values), offsets_of(values)
    if not len(data):
        return np.zeros(len(values), np.bool_)
    return np.asarray((data.take(offsets[:-1], mode="clip") - ord("0") < 10) & (offsets[1:] > offsets[:-1]))
