"""Looking in the table for the rows of overlapping files, where a key or the job's SQL may have kept them single."""

from itertools import groupby

from loadstone.loading.overlaps import Overlap
from loadstone.tables.destination import Destination
from loadstone.tables.target import Target
from loadstone.tables.writer.doubled_rows import DoubledRows


def check_not_doubled(destination: Destination, target: Target, overlaps: list[Overlap]) -> None:
    """Raises the question of the first file whose rows are doubled. Call it after all the job's SQL."""
    destination.refresh()
    if not destination.table:
        raise overlaps[0].question
    for _, group in groupby(overlaps, lambda overlap: frozenset(overlap.read.layout.columns)):
        alike = list(group)
        rows = DoubledRows(destination.session, destination.table, target, alike[0].read.columns)
        for overlap in alike:
            rows.add(overlap.read.sampled_batches())
        if (index := rows.first_file()) is not None:
            raise alike[index].question
