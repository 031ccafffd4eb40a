"""A file that repeats the rows of another, although its bytes differ.

It was corrected, sorted or saved again, or has grown, or it is the next of an export whose periods overlap.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

from loadstone.files.content import Fingerprint
from loadstone.loading.reading import FileRead
from loadstone.loading.reload import when_loaded
from loadstone.loading.row_hashes import ENOUGH_ROWS, RowSample
from loadstone.loading.shared_rows import share_in_place, shared_line
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.frozen import frozen
from loadstone.tables.audit.receipts import ROW_SAMPLE, Receipt, ReceiptStore
from loadstone.tables.related_tables import RelatedReceipt

# The latest receipts that a run's files are compared with: at least this many, and two for each file.
_FEWEST_RECEIPTS, _MAX_RECEIPTS = 30, 4000
# Of the files that share rows with a new one.
_MAX_COMPARED = 3
# In so short a file, each corrected row is a large share.
_FEW_ROWS = 16
_MAX_INDEXED_ROWS = 200_000
# Of the new files' hashes, for which all the table's receipts are searched.
_MAX_SEARCHED = 20_000


@frozen
class _Original:
    path: str
    described: str
    fingerprint: Fingerprint
    samples: list[str]
    rows: int
    # A receipt may have none.
    row_sample: RowSample | None
    # Whether it was loaded into another table that shares rows with this one.
    is_related: bool = False


@frozen
class Overlap:
    read: FileRead
    # What it repeats, after the file's name.
    words: str

    def question(self, finding: str = "") -> LoadstoneError:
        return LoadstoneError(
            f"{self.read.content.path} {finding or f'{self.words}, so those rows would be there twice'}. Choose one:",
            Fix("mode", "update the stored rows and add the others, by a key", "merge"),
            Fix("same_content", "load it all the same", "load"),
        )


def first_samples(read: FileRead) -> list[str]:
    """The second counts too, as the first may be of a corrected reject."""
    return read.samples[:2]


def check_overlaps(reads: list[FileRead], receipts: list[Receipt]) -> None:
    """Each read is finished and has samples. Only files that start with the same row are compared."""
    # By first row. Keeping only the latest spares files that all start alike a comparison with each other.
    latest: dict[str, _Original] = {}
    for each in receipts:
        before = Fingerprint(each.content_length or 0, each.content_sha256 or "")
        sample = RowSample.from_json(each.details[ROW_SAMPLE]) if ROW_SAMPLE in each.details else None
        is_related = isinstance(each, RelatedReceipt)
        original = _Original(each.file, _described(each), before, each.samples, each.rows_read, sample, is_related)
        latest.setdefault(each.samples[0], original)
    for read in sorted(reads, key=lambda read: read.rows):
        path, samples = read.content.path, read.samples
        other = next((latest[sample] for sample in first_samples(read) if sample in latest), None)
        if other and (other.path != path or other.is_related) and _repeats(read, other):
            file = other.path.removesuffix(f"#{read.layout.sheet}")
            advice = "load it into that table" if other.is_related else f"save it as {file}"
            raise LoadstoneError(
                f"{path} repeats the rows of {other.described}, so they would be there twice. "
                f"If it is a newer version, {advice}, or use merge mode.",
                Fix("same_content", "load it all the same", "load"),
            )
        latest[samples[0]] = _Original(
            path, path, read.content.fingerprint(), samples, read.rows, read.row_hashes.sample
        )


def _repeats(read: FileRead, other: _Original) -> bool:
    if read.rows == other.rows:
        if read.rows > _FEW_ROWS and read.row_hashes.kept and other.row_sample:
            return share_in_place(read.row_hashes.kept, other.row_sample) > 3 / 4
        return 2 * len(set(read.samples).intersection(other.samples)) > len(other.samples)
    has_grown = read.rows > other.rows and read.content.continues(other.fingerprint)
    read.content.release()
    return has_grown


def receipts_sharing_rows(store: ReceiptStore, reads: list[FileRead]) -> list[Receipt]:
    """Those with a sampled row that one of these files has too. The earliest comes first."""
    if not store.has_receipts:
        return []
    new = [each.row_hashes.kept for each in reads if each.row_hashes.kept]
    most = min(max(2 * len(new), _FEWEST_RECEIPTS), _MAX_RECEIPTS)
    stored = store.row_samples(most, [hash for each in new for hash in each.search_hashes(_MAX_SEARCHED // len(new))])
    if not stored:
        return []
    samples = [RowSample.from_json(each).hashes for each in stored.values()]
    own, others = np.sort(np.concatenate([each.hashes for each in new])), np.concatenate(samples)
    is_shared = own.take(own.searchsorted(others), mode="clip") == others
    numbers = set(np.repeat(list(stored), list(map(len, samples)))[is_shared].tolist())
    return store.numbered(numbers) if numbers else []


def find_overlaps(reads: list[FileRead], receipts: list[Receipt]) -> Iterator[Overlap]:
    """Each file under a new name that repeats an earlier file's rows."""
    earlier = _EarlierFiles()
    for each in receipts:
        earlier.add(_described(each), RowSample.from_json(each.details[ROW_SAMPLE]))
    for read in reads:
        new = None if read.decision.earlier else read.row_hashes.kept
        if new and (words := earlier.repeated_by(new, len(read.layout.columns))):
            yield Overlap(read, words)
        if len(reads) > 1 and (own := read.row_hashes.sample):
            earlier.add(read.content.path, own)


class _EarlierFiles:
    def __init__(self) -> None:
        self._files: list[tuple[str, RowSample]] = []
        # For a row's hash, the latest of the files that has it.
        self._by_row: dict[int, int] = {}
        self._by_digest: dict[str, str] = {}
        self._has_equal_rows_by_chance = False

    def add(self, described: str, sample: RowSample) -> None:
        if len(self._by_row) > _MAX_INDEXED_ROWS:
            self._by_row = dict(islice(self._by_row.items(), _MAX_INDEXED_ROWS // 2, None))
        self._by_row |= dict.fromkeys(sample.hashes.tolist(), len(self._files))
        self._by_digest[sample.digest] = described
        self._files.append((described, sample))

    def repeated_by(self, new: RowSample, columns: int) -> str | None:
        """Which file the new one repeats, in words."""
        if same := self._by_digest.get(new.digest):
            return f"has the same rows as {same}"
        shared = self._by_row.keys() & new.hashes.tolist() if self._by_row else ()
        fewest = ENOUGH_ROWS if self._has_equal_rows_by_chance or columns == 1 else 2
        for number, count in Counter(self._by_row[each] for each in shared).most_common(_MAX_COMPARED):
            described, sample = self._files[number]
            if count >= fewest and (line := shared_line(new, sample, fewest)):
                return f"overlaps {described}: its line {line:,} is one of several rows that both have"
        self._has_equal_rows_by_chance |= bool(shared)
        return None


def _described(receipt: Receipt) -> str:
    return f"{receipt.file}, which was loaded {when_loaded(receipt)}"
