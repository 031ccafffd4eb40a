"""A file that repeats the rows of another, although its bytes differ: it was corrected, saved again or has grown."""

from dataclasses import dataclass

from loadstone.files.content import Fingerprint
from loadstone.loading.reading import FileRead
from loadstone.loading.reload import when_loaded
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.tables.audit.receipts import Receipt
from loadstone.tables.related_tables import RelatedReceipt


@dataclass(frozen=True)
class _Original:
    path: str
    described: str
    fingerprint: Fingerprint
    samples: list[str]
    rows: int
    # Whether it was loaded into another table that shares rows with this one.
    is_related: bool = False


def first_samples(read: FileRead) -> list[str]:
    """The second counts too, as the first may be of a corrected reject."""
    return read.samples[:2]


def check_overlaps(reads: list[FileRead], receipts: list[Receipt]) -> None:
    """Each read is finished and has samples. Only files that start with the same row are compared."""
    # By first row. Keeping only the latest spares files that all start alike a comparison with each other.
    latest: dict[str, _Original] = {}
    for each in receipts:
        before = Fingerprint(each.content_length or 0, each.content_sha256 or "")
        described = f"{each.file}, which was loaded {when_loaded(each)}"
        original = _Original(
            each.file, described, before, each.samples, each.rows_read, isinstance(each, RelatedReceipt)
        )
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
        latest[samples[0]] = _Original(path, path, read.content.fingerprint(), samples, read.rows)


def _repeats(read: FileRead, other: _Original) -> bool:
    if read.rows == other.rows:
        return 2 * len(set(read.samples).intersection(other.samples)) > len(other.samples)
    has_grown = read.rows > other.rows and read.content.continues(other.fingerprint)
    read.content.release()
    return has_grown
