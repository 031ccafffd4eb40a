"""Looking in the table for the rows of overlapping files, where a key or the job's SQL may have kept them single."""

from itertools import groupby

from loadstone.loading.overlaps import Overlap
from loadstone.loading.own_sql import updated_columns
from loadstone.tables.destination import Destination
from loadstone.tables.target import Target
from loadstone.tables.writer.doubled_rows import DoubledRows


def check_not_doubled(destination: Destination, target: Target, overlaps: list[Overlap], after: str | None) -> None:
    """Asks about the first file whose rows are doubled. Call it once the job's SQL `after` has run."""
    destination.refresh()
    if not destination.table:
        raise overlaps[0].question()
    for _, group in groupby(overlaps, lambda overlap: frozenset(overlap.read.layout.columns)):
        alike = list(group)
        rows = DoubledRows(destination.session, destination.table, target, alike[0].read.columns)
        for overlap in alike:
            rows.add(overlap.read.sampled_batches())
        if not (found := rows.first_file(updated_columns(after or ""))):
            continue
        overlap, line = alike[found[0]], found[1]
        if line:
            raise overlap.question(f"overlaps an earlier file, and the row of its line {line:,} would be there twice")
        raise overlap.question(
            f"{overlap.words}. Those rows may be there twice, since the load cannot find its own rows in {destination}"
        )
