"""Reading one file for a load or a transformation: its batches, and the facts for its receipt."""

import json
import uuid
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from loadstone.database.catalog import Table
from loadstone.formats.batch import Batch, Layout, Reader
from loadstone.formats.filled_cells import FilledCells
from loadstone.formats.passed_over import PassedOverLines
from loadstone.formats.value_formats import FormatHistory, Need, StorageOf, ValueNormalizer
from loadstone.loading.document import Source
from loadstone.loading.reload import Decision, repeats_error
from loadstone.loading.row_hashes import ENOUGH_ROWS, RowHashes, RowSample, hashes_of
from loadstone.loading.samples import RowsHash, Sampler
from loadstone.loading.shared_rows import RunSearch, shared_line
from loadstone.loading.survey import SampledSurvey
from loadstone.runtime.wording import listed
from loadstone.tables.audit.receipts import ROW_SAMPLE, ROWS_SHA256, Receipt
from loadstone.tables.report import FileReport, FileStatus
from loadstone.tables.target import Target
from loadstone.tables.writer.source_types import SourceColumns

if TYPE_CHECKING:
    from loadstone.formats.currencies import AmountStorage
    from loadstone.formats.infer import UsualType

_MAX_LATE_COLUMNS = 100


def source_columns(source: Source, layout: Layout, path: str, sample: Callable[[], Batch | None]) -> SourceColumns:
    added = {name: type for name, type in [(source.file_column, "text"), (source.metadata_column, "json")] if name}
    declared = {name: type for name, type in source.columns.items() if type and name in layout.columns}
    first_rows = cache(sample)

    def usual(name: str) -> "UsualType":
        from loadstone.formats.infer import UsualType, usual_type

        batch = first_rows()
        return usual_type(batch, name, source) if batch else UsualType()

    return SourceColumns([*layout.columns, *added], path, usual, declared | added, list(added))


def amount_storage(table: Table, target: Target, source: Source, is_new_table: bool = False) -> StorageOf:
    @cache
    def storage_of(name: str, columns: tuple[str, ...]) -> "AmountStorage":
        from loadstone.loading.amount_storage import storage_in

        return storage_in(table, target, source, is_new_table, name, columns)

    return storage_of


def with_file_name(batch: Batch, source: Source) -> Batch:
    path = batch.origin.file
    values = [(source.file_column, path), (source.metadata_column, json.dumps({"filename": path}))]
    return replace(
        batch, columns=batch.columns | {name: pa.repeat(value, len(batch)) for name, value in values if name}
    )


class FileRead:
    """Reads one file once, as its `Decision` says, and gathers what its receipt and its report need."""

    def __init__(self, decision: Decision, reader: Reader, source: Source, survey: SampledSurvey | None = None) -> None:
        self.decision, self.content, self.layout = decision, decision.content, reader.layout
        self._reader, self._source, self._survey = reader, source, survey
        earlier = decision.earlier
        # Comparing costs time, and matters only to ask, or to close the rejects of a file that has been corrected.
        is_compared = earlier and not decision.after_line and (decision.must_be_new or earlier.rows_rejected)
        self.sampler = Sampler(earlier.samples if earlier and is_compared else [])
        self.row_hashes = RowHashes()
        sample = earlier.details.get(ROW_SAMPLE) if earlier and decision.must_be_new else None
        self._earlier_sample = RowSample.from_json(sample) if sample else None
        self._run_search = RunSearch(self._earlier_sample) if self._earlier_sample else None
        self._rows_hash = RowsHash() if self.layout.traits.has_sheets else None
        self.rows = self.last_line = 0
        self._passed_over, self._filled_cells = PassedOverLines(), FilledCells()
        self.is_finished = False
        self._late_columns: set[str] = set()
        self._normalizer: ValueNormalizer | None = None
        self._used: Container[str] | None = None

    @property
    def columns(self) -> SourceColumns:
        return source_columns(self._source, self.layout, self.content.path, lambda: next(self._reader.batches(), None))

    @property
    def value_formats(self) -> dict[str, str]:
        return self._normalizer.settled if self._normalizer else {}

    @property
    def samples(self) -> list[str]:
        """A version with no rows must not make the next one's rows look new."""
        earlier = self.decision.earlier
        return earlier.samples if earlier and not self.last_line else self.sampler.samples

    @property
    def replaces_earlier(self) -> bool:
        """Whether this is the file of the earlier receipt, loaded whole again, corrected or not."""
        earlier = self.decision.earlier
        if not earlier or self.decision.after_line:
            return False
        is_same = earlier.content_sha256 == self.content.fingerprint().sha256
        if not earlier.samples:
            # No row of it was good, so only its length is left to know it by.
            return is_same or self.rows == earlier.rows_read
        return is_same or 2 * len(self.sampler.repeated) >= len(earlier.samples)

    def batches(
        self,
        needs: Iterable[Need],
        history: FormatHistory,
        later: Callable[[], Iterator[Batch]],
        see: Callable[[Batch], None] = lambda batch: None,
        used: Container[str] | None = None,
    ) -> Iterator[Batch]:
        """`see` is given every batch of the file, with the rows that an earlier load has taken.

        Rows are compared with other files' by the `used` columns, or else by all.
        """
        path, self._used = self.content.path, used
        self._normalizer = normalizer = ValueNormalizer(
            needs,
            self._source,
            self.layout,
            lambda key: history.recall(path, key),
            self._reader.batches,
            later,
            history.storage_of,
            history.currencies,
        )
        batches = self._reader.batches()
        for batch in self._survey.confirming(self.layout, batches) if self._survey else batches:
            self.sampler.see(batch)
            if self._rows_hash:
                self._rows_hash.see(batch)
            self._late_columns |= batch.late_columns if len(self._late_columns) < _MAX_LATE_COLUMNS else set()
            if self.decision.must_be_new and self.sampler.repeated:
                raise repeats_error(self.decision, min(self.sampler.repeated.values()))
            self.last_line = max(
                [self.last_line, *batch.origin.lines[-1:].tolist(), *(each.line for each in batch.rejects)]
            )
            # Before the earlier rows are dropped, since they too show the file's date and number formats.
            names = self._hashed_names(batch)
            batch = normalizer.apply(with_file_name(batch, self._source))
            if len(batch) and not self._source.database:
                self._hash_rows(batch, names)
            see(batch)
            if line := self.decision.after_line:
                rejects = [reject for reject in batch.rejects if reject.line > line]
                batch = replace(batch.only(batch.origin.lines > line), rejects=rejects)
            self.rows += len(batch) + len(batch.rejects)
            self._passed_over.see(batch)
            self._filled_cells.see(batch)
            yield batch
        self.finish()
        new, earlier = self.row_hashes.kept, self._earlier_sample
        if new and earlier and (repeated := shared_line(new, earlier, ENOUGH_ROWS)):
            raise repeats_error(self.decision, repeated)
        history.add(path, normalizer.settled)

    def sampled_batches(self) -> Iterator[Batch]:
        """Reads the finished file again, for each row that is equal to one in its sample."""
        assert self._normalizer
        assert self.row_hashes.kept
        for as_read in filter(len, self._reader.batches()):
            if batch := self._normalizer.apply(with_file_name(as_read, self._source)):
                yield batch.only(np.isin(hashes_of(batch, self._hashed_names(as_read)), self.row_hashes.kept.hashes))
        self.content.release()

    def _hashed_names(self, batch: Batch) -> list[str]:
        return [name for name in batch.columns if self._used is None or name in self._used]

    def _hash_rows(self, batch: Batch, names: list[str]) -> None:
        hashes = hashes_of(batch, names)
        self.row_hashes.see(hashes, batch.origin.lines)
        if self._run_search and (line := self._run_search.repeated_line(hashes, batch.origin.lines)):
            raise repeats_error(self.decision, line)

    def discard(self, line: int) -> None:
        """A reject is not in the table, so it does no harm to see it again."""
        self.sampler.discard(line)
        self.row_hashes.discard(line)

    def finish(self) -> None:
        self.row_hashes.finish()
        self.content.fingerprint()
        self.content.release()
        self.is_finished = True

    def count_lines(self) -> int | None:
        """At least as many as it has rows. None for a format that has no lines."""
        if not self.layout.traits.has_lines:
            return None
        return 1 + sum(each.count(b"\n") + each.count(b"\r") - each.count(b"\r\n") for each in self.content.chunks())

    def receipt(self, run: uuid.UUID, mode: str, job: dict[str, Any]) -> Receipt:
        file, fingerprint, earlier = self.content.file, self.content.fingerprint(), self.decision.earlier
        sample = self.row_hashes.sample
        return Receipt(
            run=run,
            file=self.content.path,
            mode=mode,
            job=job,
            layout=self.layout.as_json(),
            rows_read=self.rows,
            rows_rejected=0,
            size=file.size,
            version=file.version,
            content_length=fingerprint.length,
            content_sha256=fingerprint.sha256,
            last_line=self.last_line,
            samples=self.samples,
            spellings=self.value_formats,
            row_hashes=sample.search_hashes() if sample else [],
            details=file.receipt_details
            | ({ROWS_SHA256: self._rows_hash.digest} if self._rows_hash else {})
            | ({ROW_SAMPLE: sample.as_json()} if sample else {})
            | ({"continues": earlier.number} if earlier and self.decision.after_line else {}),
        )

    def report(self, rejected: int) -> FileReport:
        return FileReport(
            self.content.path, FileStatus.LOADED, self.decision.reason, self.rows, rejected, self.describe()
        )

    def describe(self) -> list[str]:
        facts = ["rows of a database"] if self._source.database else self.layout.describe()
        facts += self._normalizer.describe() if self._normalizer else []
        if self._late_columns:
            facts.append(f"{listed(sorted(self._late_columns))} not loaded, as the table has no such column")
        return facts + self._filled_cells.describe() + self._passed_over.describe()
