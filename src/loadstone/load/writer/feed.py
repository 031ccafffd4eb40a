"""Sending batches to one table with COPY, and sorting out the values that do not fit their types."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import psycopg
import pyarrow as pa
from psycopg.sql import SQL, Identifier

from loadstone.database import faults
from loadstone.database.casts import Cast, caster_for, server_must_judge
from loadstone.database.catalog import Column
from loadstone.database.compose import names, q
from loadstone.database.copy_rows import CopyRows, binary_rows, text_rows
from loadstone.database.judge import Judge
from loadstone.database.session import Session
from loadstone.formats.batch import Batch, Reject
from loadstone.load.writer.halving import ROW_NAME, halve
from loadstone.runtime.arrays import Mask, lengths_of, nulled, present
from loadstone.runtime.errors import LoadstoneError

# With more than this share of a batch in doubt, the values are more likely unusual than bad.
_FEW_DOUBTS = 0.05


@dataclass(frozen=True)
class Input:
    source: str
    column: Column
    # What a reject calls the column, if its own name is a made-up one.
    label: str | None = None


@dataclass
class Parcel:
    """A batch, and which of its rows are still on their way."""

    batch: Batch
    numbers: range
    kept: Mask
    sink: Callable[[Reject], None]

    def reject(self, index: int, column: str | None, reason: str) -> None:
        if self.kept[index]:
            self.kept[index] = False
            self.sink(self.batch.origin.reject(index, column, reason))

    def __len__(self) -> int:
        return int(np.count_nonzero(self.kept))


@dataclass
class Encoded:
    texts: list[pa.Array]
    rows: CopyRows
    # For each column, the values that no cast is sure of. None if no cast has looked.
    doubts: list[Mask] | None


class Feed:
    def __init__(self, session: Session, table: Identifier, inputs: list[Input], numbered: bool) -> None:
        self._session, self._table, self._inputs, self._numbered = session, table, inputs, numbered
        self._casters = [caster_for(each.column.type) for each in inputs]
        self._can_be_binary = session.server.takes_binary and all(self._casters)
        judges = {each.column.type: Judge(session, each.column.type) for each in inputs}
        self._judges = [judges[each.column.type] for each in inputs]
        # Set while batches keep holding bad values that only a failed COPY would show: asking first is then cheaper.
        self._is_wary = False
        self.counts_truly = True

    def encode(self, parcel: Parcel) -> Encoded:
        """Touches no connection, so it can run ahead on a thread."""
        texts = [self._text(parcel.batch, each) for each in self._inputs]
        if not self._can_be_binary:
            return Encoded(texts, self._as_text(texts, parcel), self._doubts(texts) if self._is_wary else None)
        casts = [caster(text) for caster, text in zip(self._casters, texts, strict=True) if caster]
        doubts = [present(text) & ~cast.sure for text, cast in zip(texts, casts, strict=True)]
        if sum(map(np.count_nonzero, doubts)) > _FEW_DOUBTS * len(parcel.numbers):
            return Encoded(texts, self._as_text(texts, parcel), doubts)
        if self._numbered:
            numbers = np.arange(parcel.numbers.start, parcel.numbers.stop).astype(">i8")
            casts.insert(0, Cast(numbers, np.ones(len(numbers), np.bool_)))
        return Encoded(texts, binary_rows(casts), doubts)

    def offer(self, parcel: Parcel, encoded: Encoded) -> psycopg.Error | None:
        """Write all the rows whose values fit their types, or none and return the error."""
        has_asked_all = self._is_wary
        if has_asked_all:
            self._is_wary = self._reject_misfits(parcel, encoded, ask_all=True)
        elif encoded.rows.format == "binary":
            self._reject_misfits(parcel, encoded, ask_all=False)
        if encoded.rows.format == "binary" and any((doubt & parcel.kept).any() for doubt in encoded.doubts or ()):
            # An unusual spelling that the server takes: it must read that itself.
            encoded.rows = self._as_text(encoded.texts, parcel)
        error = self._try_copy(encoded.rows, parcel.kept)
        if error and not has_asked_all and self._reject_misfits(parcel, encoded, ask_all=True):
            self._is_wary = True
            error = self._try_copy(encoded.rows, parcel.kept)
        if error and not faults.is_row_fault(error):
            raise error
        return error

    def deliver(self, parcel: Parcel, encoded: Encoded) -> None:
        """Write every row that the table takes."""

        def copy(part: range) -> None:
            kept = np.zeros(len(parcel.kept), np.bool_)
            kept[part.start : part.stop] = parcel.kept[part.start : part.stop]
            self._copy(encoded.rows, kept)

        if self.offer(parcel, encoded):
            for fault in halve(self._session, range(len(parcel.kept)), copy):
                parcel.reject(*fault)

    def _text(self, batch: Batch, input: Input) -> pa.Array:
        type = input.column.type
        text = batch.respelled.get((input.source, type.kind), batch.columns[input.source])
        return text if type.is_text else nulled(text, (lengths_of(text) == 0) & present(text))

    def _as_text(self, texts: list[pa.Array], parcel: Parcel) -> CopyRows:
        if self._numbered:
            texts = [pa.array(np.arange(parcel.numbers.start, parcel.numbers.stop)).cast(pa.string()), *texts]
        return text_rows(texts)

    def _doubts(self, texts: list[pa.Array]) -> list[Mask]:
        pairs = zip(self._casters, texts, strict=True)
        return [present(text) & ~caster(text).sure if caster else present(text) for caster, text in pairs]

    def _reject_misfits(self, parcel: Parcel, encoded: Encoded, ask_all: bool) -> bool:
        before = len(parcel)
        doubts = encoded.doubts or self._doubts(encoded.texts)
        for input, judge, text, doubt in zip(self._inputs, self._judges, encoded.texts, doubts, strict=True):
            suspect = present(text) if ask_all and server_must_judge(input.column.type) else doubt
            if len(indexes := np.flatnonzero(suspect & parcel.kept)):
                for at, reason in judge.objections(text.take(indexes)).items():
                    parcel.reject(int(indexes[at]), input.label or input.column.name, reason)
        return len(parcel) < before

    def _try_copy(self, rows: CopyRows, kept: Mask) -> psycopg.Error | None:
        try:
            with self._session.savepoint():
                self._copy(rows, kept)
        except psycopg.Error as error:
            if not faults.may_be_value_fault(error) and not faults.is_row_fault(error):
                raise
            return error
        return None

    def _copy(self, rows: CopyRows, kept: Mask) -> None:
        if not (sent := np.count_nonzero(kept)):
            return
        columns = names([ROW_NAME] * self._numbered + [each.column.name for each in self._inputs])
        statement = q("COPY {} ({}) FROM STDIN (FORMAT {})", self._table, columns, SQL(rows.format))
        stored = self._session.copy(statement, rows.stream(kept))
        if self.counts_truly and stored != sent:
            raise LoadstoneError(f"{sent:,} rows were sent, but the database counted {stored:,}. Please report this.")
