"""Finding the format of each column's dates or numbers, and rewriting them as the server reads them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loadstone.formats import amounts, date_formats, dates, numbers
from loadstone.formats.amounts import Amounts
from loadstone.formats.batch import TEXT_CELLS, Batch, Layout
from loadstone.formats.evidence import Evidence, Normalized
from loadstone.formats.options import ReadOptions, by_column
from loadstone.formats.text import arrays_from_json
from loadstone.runtime.arrays import matches
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.frozen import frozen
from loadstone.runtime.names import loose

if TYPE_CHECKING:
    from loadstone.formats.currencies import AmountStorage

# A source column, and the kind of type that it is read as.
Need = tuple[str, str]
# For each key of a currency, the latest file that had it, and that file's currency.
Currencies = dict[str, tuple[str, str]]
# How a column's amounts are stored, given its name and the names of all the source's columns.
StorageOf = Callable[[str, tuple[str, ...]], "AmountStorage"]

_UNITS_JOINED_BY = " and "
_PERCENT_AS = {"number": "12", "fraction": "0.12"}
_DOTTED_DATE, _FIRST_ROWS = r"^\s*\d\d?\.\d\d?\.(19|20)\d\d\b", 100
_DATE_FORMAT_FIX = Fix("date_format", "say how dates are written, such as DD/MM/YY", None, "FORMAT")


class FormatHistory:
    """The date and number formats that other files had when they were loaded into this table, newest first."""

    def __init__(self, earlier: Iterable[tuple[str, dict[str, str]]], storage_of: StorageOf | None = None) -> None:
        self._earlier, self.storage_of = list(earlier), storage_of
        # Only of files whose rows are still in the table, so it does not start with all the `earlier` ones.
        self.currencies: Currencies = {}

    def add(self, path: str, formats: dict[str, str]) -> None:
        if formats:
            self._earlier.insert(0, (path, formats))
            self.currencies |= currencies_of([(path, formats)])

    def recall(self, path: str, key: str) -> str | None:
        """From the latest file whose name differs only in its digits; else from the folder's files, if they agree."""
        shape = _shape(path)
        known = [(_shape(other), formats[key]) for other, formats in self._earlier if key in formats]
        if alike := [value_format for other, value_format in known if other == shape]:
            return alike[0]
        nearby = {value_format for other, value_format in known if other.rpartition("/")[0] == shape.rpartition("/")[0]}
        return nearby.pop() if len(nearby) == 1 else None


def currencies_of(files: Iterable[tuple[str, dict[str, str]]]) -> Currencies:
    """From the path and the formats of each file, newest first."""
    found: Currencies = {}
    for path, formats in files:
        for key in (key for key in formats if key.startswith("currency ")):
            found.setdefault(key, (path, formats[key]))
    return found


@frozen
class _Ambiguity:
    """A value that two formats would read differently."""

    need: Need
    # Its file, line, column and text.
    place: str

    def question(self, why: str = "nothing else in the column settles it") -> LoadstoneError:
        if self.need[1] == "date":
            return LoadstoneError(
                f"{self.place} is ambiguous: the day or the month may come first, and {why}.",
                Fix("date_format", "the day comes first", "DD/MM/YYYY"),
                Fix("date_format", "the month comes first", "MM/DD/YYYY"),
            )
        return LoadstoneError(
            f"{self.place} is ambiguous: its mark may be for decimals or for thousands, and {why}.",
            Fix("decimal", "the decimal mark is a point", "."),
            Fix("decimal", "the decimal mark is a comma", ","),
        )


class ValueNormalizer:
    """Rewrites the dates, numbers and arrays of one file's batches in the form that the server reads.

    Each column has one format. It is the one that the job states, or else the one that the column's values show, or
    else the one that `recall` remembers or `later_batches` show, or the decimal mark of the other columns. If none of
    these decides, `apply` raises and asks. Only 1.234 is taken at face value, if nothing speaks for thousands. A value
    that contradicts its column's format becomes a reject.
    """

    def __init__(
        self,
        needs: Iterable[Need],
        options: ReadOptions,
        layout: Layout,
        recall: Callable[[str], str | None],
        own_batches: Callable[[], Iterator[Batch]],
        later_batches: Callable[[], Iterator[Batch]],
        storage_of: StorageOf | None = None,
        earlier_currencies: Currencies | None = None,
    ) -> None:
        self._storage_of, self._earlier_currencies = storage_of, earlier_currencies or {}
        self._mixed_currencies = options.mixed_currencies
        self._needs = [need for need in dict.fromkeys(needs) if need[1] in ("date", "number", "whole", "array")]
        self._sniffs, self._recall = options.sniff, recall
        self._own_batches, self._later_batches = own_batches, later_batches
        self._delimiter = layout.dialect and layout.dialect.delimiter
        # Commas between the fields speak for decimal points, but these layouts are used in every country.
        self._fits_either_mark = self._delimiter in ("\t", "|") or layout.format == "fixed"
        formats = {
            name: date_formats.parse(text) for name, text in by_column(options.date_format, layout.columns).items()
        }
        self._stated = {"date": formats, "number": by_column(options.decimal, layout.columns)}
        self._percent = by_column(options.percent, layout.columns)
        # What the data or a receipt has settled, by key.
        self.settled: dict[str, str] = {}
        # For a format that the column's own values did not show: "files" or "columns".
        self._taken_from: dict[str, str] = {}
        # Where 1.234 was taken at face value, for want of any sign of decimal commas, with the first such value.
        self._assumed: dict[str, _Ambiguity] = {}
        self._point_use = defaultdict[str, numbers.PointUse](numbers.PointUse)

    def apply(self, batch: Batch) -> Batch:
        if not len(batch):
            return batch
        written = batch.columns
        needs = [need for need in self._needs if not self._is_plain(need, batch)]
        whole, batch = batch, _without_true_numbers(batch, needs)
        if plain := self._plain_amounts(needs, batch):
            batch = replace(batch, columns=batch.columns | plain)
        open_needs = [
            need for need in needs if self._sniffs and need[1] != "array" and not self._known_format(need, batch)
        ]
        seen = {need: _evidence(need, batch.columns[need[0]]) for need in open_needs}
        for need, evidence in seen.items():
            if evidence.winner:
                self._settle(need, evidence.winner)
        for need in self._needs:
            if self._sniffs and need[1] != "array" and not self._known_format(need, batch):
                self._settle_if_unclear(need, seen.get(need, Evidence()), batch)
        normalized, rejects, kept = dict(batch.normalized), list(batch.rejects), np.ones(len(batch), np.bool_)
        for need in needs:
            if result := self._normalize(need, batch):
                is_fraction = _is_number(need) and self._percent.get(need[0]) == "fraction"
                normalized[need] = amounts.as_fractions(result[0], written[need[0]]) if is_fraction else result[0]
                if _is_number(need) and (need[0], TEXT_CELLS) in normalized:
                    normalized[need] = pc.coalesce(normalized[need], written[need[0]])
                fix = _DATE_FORMAT_FIX if need[1] == "date" else None
                rejects += [
                    batch.origin.reject(index, need[0], why, fix) for index, why in result[1].items() if kept[index]
                ]
                kept[list(result[1])] = False
        return replace(whole, normalized=normalized, rejects=rejects).only(kept)

    def describe(self) -> list[str]:
        columns: dict[str, list[str]] = {}
        for need in self._needs:
            value_format, others = self.settled.get(_key(need)), self._taken_from.get(_key(need))
            if value_format and (others or value_format != numbers.POINT):
                fact = (dates.DESCRIPTIONS | numbers.DESCRIPTIONS)[value_format]
                columns.setdefault(f"{fact}, as in other {others}," if others else fact, []).append(need[0])
            elif self._has_stayed_open(_key(need)):
                columns.setdefault("a decimal point assumed, not thousands,", []).append(need[0])
            unit = self.settled.get(_unit_key(need[0])) if _is_number(need) else None
            if unit and unit != amounts.PERCENT:
                columns.setdefault(f"amounts in {unit}", []).append(need[0])
            elif unit and need[0] in self._percent:
                columns.setdefault(f"12% read as {_PERCENT_AS[self._percent[need[0]]]}", []).append(need[0])
        return [f"{fact} in {', '.join(dict.fromkeys(names))}" for fact, names in columns.items()]

    @property
    def _marks(self) -> set[str]:
        return {value_format for key, value_format in self.settled.items() if key.startswith("number")}

    def _has_stayed_open(self, key: str) -> bool:
        if key not in self._assumed or self._point_use[key].rules_out_thousands:
            return False
        return numbers.POINT not in (*self._marks, self._recall(key))

    def _plain_amounts(self, needs: list[Need], batch: Batch) -> dict[str, pa.Array]:
        """The columns of numbers that have currencies, percent signs or brackets, without those."""
        plain = {}
        for name in dict.fromkeys(need[0] for need in needs if _is_number(need)):
            if (self._sniffs or name in self._percent) and (found := Amounts.among(batch.columns[name])):
                for unit, index in found.units.items():
                    self._check_unit(name, unit, batch, index)
                plain[name] = found.plain
        return plain

    def _check_unit(self, name: str, unit: str, batch: Batch, index: int) -> None:
        seen = self.settled.get(_unit_key(name))
        if unit not in (units := seen.split(_UNITS_JOINED_BY) if seen else []):
            self._check_currency(name, unit, batch, index)
            self.settled[_unit_key(name)] = _UNITS_JOINED_BY.join([*units, unit])
        if unit == amounts.PERCENT and name not in self._percent:
            raise LoadstoneError(
                f"{_place(batch, name, index)} is ambiguous: a percentage may be stored as a number or as a fraction.",
                *(Fix("percent", f"12% is {meant}", value) for value, meant in _PERCENT_AS.items()),
            )

    def _check_currency(self, name: str, unit: str, batch: Batch, index: int) -> None:
        """For the file's first value in this currency."""
        from loadstone.formats.currencies import AmountStorage

        storage = (self._storage_of or AmountStorage.among)(name, tuple(batch.columns))
        key = storage.key(batch, index)
        if own := self.settled.get(key):
            other, earlier = own, f"earlier values are in {own}"
        else:
            path, other = self._earlier_currencies.get(key, ("", unit))
            earlier = f"the earlier file {path} had {other}"
        if other != unit and {"*", loose(name)}.isdisjoint(map(loose, self._mixed_currencies)):
            raise storage.question(_place(batch, name, index), name, unit, earlier, self._mixed_currencies)
        # A filter may have dropped the rows of either, so a later file must not pass as having the same.
        self.settled[key] = unit if own in (None, unit) else f"{own}{_UNITS_JOINED_BY}{unit}"

    def _is_plain(self, need: Need, batch: Batch) -> bool:
        name, kind = need
        if _is_number(need):
            return numbers.are_digits(batch.columns[name])
        if kind != "date" or (not self._sniffs and name not in self._stated["date"]):
            return False
        is_typed = name in batch.types and pa.types.is_temporal(batch.types[name])
        is_typed |= batch.sql_types.get(name, "").startswith(("date", "timestamp"))
        return is_typed or (
            not self._stated["date"].get(name, "").startswith("%Y-") and dates.are_iso(batch.columns[name])
        )

    def _known_format(self, need: Need, batch: Batch) -> str | None:
        name, family = need[0], _family(need)
        if family == "number" and name in (batch.numbers or ()):
            return numbers.POINT
        return self._stated[family].get(name) or self.settled.get(_key(need))

    def _normalize(self, need: Need, batch: Batch) -> Normalized | None:
        name, kind = need
        values = batch.columns[name]
        if kind == "array":
            return (arrays_from_json(values), {}) if self._sniffs else None
        value_format = self._known_format(need, batch)
        if not value_format and not self._sniffs and not (_is_number(need) and name in self._percent):
            return None
        if kind == "date":
            return dates.normalize(values, value_format or date_formats.DAY_FIRST)
        return numbers.normalize(values, value_format or numbers.POINT, whole=kind == "whole")

    def _settle(self, need: Need, value_format: str) -> None:
        if value_format == numbers.COMMA and _key(need) in self._assumed:
            raise self._assumed[_key(need)].question("only much later rows show that it is for thousands")
        self.settled[_key(need)] = value_format

    def _settle_if_unclear(self, need: Need, evidence: Evidence, batch: Batch) -> None:
        if need[1] == "number":
            (use := self._point_use[_key(need)]).see(batch.columns[need[0]])
            if use.has_bare_thousands:
                self.settled[_size_key(need[0])] = "thousands"
        if evidence.unclear is not None:
            ambiguity = _Ambiguity(need, _place(batch, need[0], evidence.unclear))
            if evidence.votes:
                raise ambiguity.question("the column holds both formats")
            self._settle_from_elsewhere(need, ambiguity, batch)
        elif need[1] == "number" and _key(need) in self._assumed:
            # This batch may speak against what was assumed of an earlier one.
            self._settle_from_elsewhere(need, self._assumed[_key(need)], batch)

    def _settle_from_elsewhere(self, need: Need, ambiguity: _Ambiguity, batch: Batch) -> None:
        key, values = _key(need), batch.columns[need[0]]
        recalled, marks = self._recall(key), self._marks
        expects_commas = numbers.COMMA in (*marks, recalled) or (self._delimiter == ";" and numbers.POINT not in marks)
        # A spreadsheet would have made a number of 1.500 if it had taken the point for decimals.
        is_text_cell = (need[0], TEXT_CELLS) in batch.normalized
        if is_text_cell and not marks and _has_text_with_decimal_commas(batch):
            marks, expects_commas = {numbers.COMMA}, True
        is_suspect = is_text_cell or expects_commas or self._point_use[key].suggests_thousands
        if not (is_suspect or numbers.POINT in (*marks, recalled) or self._point_use[key].rules_out_thousands):
            is_suspect = self._fits_either_mark or self._hints_at_thousands(need[0], batch)
        if need[1] == "number" and not is_suspect and not numbers.has_commas(values):
            self._assumed.setdefault(key, ambiguity)
        elif found := _first_winner(need, self._own_batches(), ambiguity):
            self._settle(need, found)
        elif not expects_commas and self.settled.get(_unit_key(need[0])) in ("$", "£") and numbers.has_commas(values):
            # Nobody means a fraction of a cent by $1,250.
            self._settle(need, numbers.POINT)
        elif found := recalled or _first_winner(need, self._later_batches(), ambiguity):
            self._settle(need, found)
            self._taken_from[key] = "files"
        elif _is_number(need) and len(marks) == 1:
            # One program wrote all the columns.
            self._settle(need, marks.pop())
            self._taken_from[key] = "columns"
        elif _is_number(need) and not marks and (found := self._mark_by_thousands(batch, expects_commas)):
            self._settle(need, found)
            if not numbers.mark_by_thousands(values):
                self._taken_from[key] = "columns"
        else:
            raise ambiguity.question()

    def _hints_at_thousands(self, name: str, batch: Batch) -> bool:
        """A spreadsheet in a country of decimal commas may save a file with commas between its fields too."""
        return (
            self.settled.get(_unit_key(name)) in ("€", "EUR")
            or self._recall(_size_key(name)) is not None
            or numbers.are_round(batch.columns[name])
            or any(matches(values[:_FIRST_ROWS], _DOTTED_DATE).any() for values in batch.columns.values())
        )

    def _mark_by_thousands(self, batch: Batch, expects_commas: bool) -> str | None:
        names = {need[0] for need in self._needs if _is_number(need)}.difference(batch.numbers or ())
        found = {numbers.mark_by_thousands(batch.columns[name]) for name in names} - {None}
        expected = numbers.COMMA if expects_commas else numbers.POINT
        return expected if found == {expected} else None


def _without_true_numbers(batch: Batch, needs: list[Need]) -> Batch:
    """A workbook's numbers say nothing about the decimal mark of the texts among them."""
    keys = {(need[0], TEXT_CELLS) for need in needs if _is_number(need)}
    if not (texts := {key[0]: batch.normalized[key] for key in keys & batch.normalized.keys()}):
        return batch
    return replace(batch, columns=batch.columns | texts, numbers=frozenset(batch.numbers or ()).difference(texts))


def _has_text_with_decimal_commas(batch: Batch) -> bool:
    texts = (values.drop_null() for name, values in batch.columns.items() if name not in (batch.numbers or ()))
    return any(
        matches(values, numbers.PATTERNS[numbers.COMMA]).all() and numbers.evidence(values).winner == numbers.COMMA
        for values in texts
    )


def _family(need: Need) -> str:
    return "date" if need[1] == "date" else "number"


def _is_number(need: Need) -> bool:
    return need[1] in ("number", "whole")


def _unit_key(name: str) -> str:
    return f"unit {loose(name)}"


def _size_key(name: str) -> str:
    return f"size {loose(name)}"


def _key(need: Need) -> str:
    return f"{_family(need)} {loose(need[0])}"


def _place(batch: Batch, name: str, index: int) -> str:
    return f'{batch.origin.file}, line {batch.origin.lines[index]}, column {name}: "{batch.columns[name][index]}"'


def _shape(path: str) -> str:
    return re.sub(r"\d+", "0", path)


def _evidence(need: Need, values: pa.Array) -> Evidence:
    return dates.evidence(values) if need[1] == "date" else numbers.evidence(values)


def _first_winner(need: Need, batches: Iterator[Batch], ambiguity: _Ambiguity) -> str | None:
    for batch in batches:
        batch = _without_true_numbers(batch, [need])
        if (values := batch.columns.get(need[0])) is None or need[0] in (batch.numbers or ()):
            continue
        if (evidence := _evidence(need, amounts.plain(values) if _is_number(need) else values)).votes:
            if not evidence.winner:
                raise ambiguity.question()
            return evidence.winner
    return None
