"""The benchmark's table, and files for it. The same arguments give the same bytes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loadstone.runtime.arrays import bytes_of

COLUMNS = {
    "id": "bigint NOT NULL",
    "customer_id": "integer",
    "ordered_at": "timestamp",
    "ship_date": "date",
    "status": "text",
    "quantity": "smallint",
    "unit_price": "numeric(10, 2)",
    "discount": "double precision",
    "gift": "boolean",
    "country": "varchar(2)",
    "email": "text",
    "note": "text",
}
DEFINITION = ", ".join(f"{name} {type}" for name, type in COLUMNS.items())
BAD_EVERY = 1000

_STATUSES = ("new", "paid", "shipped", "delivered", "returned")
_COUNTRIES = ("BR", "CA", "DE", "FR", "GB", "IN", "JP", "US")
# Empty ones, and one each with a comma, quotes, accents and a line break.
_NOTES = ("", "", "ring the bell", '"after six, or on Sunday"', '"say ""many thanks"""', "für Chloé", '"dock 2\nrear"')
_SPOILERS = (("ship_date", "2024-04-31"), ("unit_price", "1e99"), ("gift", "maybe"), ("quantity", "some"))
_ROWS_AT_ONCE = 100_000
_LARGE_PRIME = 2_654_435_761


@dataclass(frozen=True)
class Orders:
    rows: int
    first_id: int = 1
    # Another seed gives the same ids other values.
    seed: int = 0
    # Every BAD_EVERY-th row has a value that does not fit its type, or the id of a row that came before.
    has_misfits: bool = False
    has_repeats: bool = False
    # Semicolons, decimal commas and the day first.
    is_european: bool = False
    is_shuffled: bool = False

    def write(self, path: Path) -> Path:
        with path.open("wb") as file:
            file.writelines(self.pieces())
        return path

    def pieces(self) -> Iterator[bytes]:
        delimiter, end = ";" if self.is_european else ",", self.first_id + self.rows
        yield f"{delimiter.join(COLUMNS)}\n".encode()
        for start in range(self.first_id, end, _ROWS_AT_ONCE):
            columns = self._columns(np.arange(start, min(start + _ROWS_AT_ONCE, end)))
            yield bytes_of(_joined(pc.binary_join_element_wise(*columns.values(), delimiter), "\n")).tobytes()

    def _columns(self, ids: np.ndarray) -> dict[str, pa.Array]:
        chance, count = np.random.default_rng([self.seed, ids[0]]), len(ids)
        is_bad = ids % BAD_EVERY == 0

        def one_of(choices: tuple[str, ...]) -> pa.Array:
            return pa.array(choices).take(chance.integers(len(choices), size=count))

        customers = _text(chance.integers(1, 500_000, count))
        ordered = np.datetime64("2024-01-01T00:00:00") + chance.integers(365 * 86_400, size=count)
        cents = chance.integers(100, 100_000, count)
        # Some repeat a row close by, and some one far back.
        earlier = np.where(ids % (2 * BAD_EVERY), ids - 1, ids // 2 + 1)
        keys = np.where(is_bad & self.has_repeats, earlier, ids)
        if self.is_shuffled:
            # By whole steps of BAD_EVERY, so that an id still tells whether its row is a bad one.
            steps, offsets = np.divmod(keys - self.first_id, BAD_EVERY)
            steps = (steps + offsets * offsets) * _LARGE_PRIME % -(-self.rows // BAD_EVERY)
            keys = steps * BAD_EVERY + offsets + self.first_id
        values = (
            _text(keys),
            customers,
            _text(ordered),
            _text(ordered.astype("datetime64[D]") + 3),
            one_of(_STATUSES),
            _text(chance.integers(1, 50, count)),
            _joined(_text(cents // 100), ".", pc.utf8_lpad(_text(cents % 100), 2, "0")),
            _text(chance.integers(2500, size=count) / 10_000),
            one_of(("t", "f")),
            one_of(_COUNTRIES),
            _joined("user", customers, "@example.com"),
            one_of(_NOTES),
        )
        columns = dict(zip(COLUMNS, values, strict=True))
        for number, (name, value) in enumerate(_SPOILERS if self.has_misfits else ()):
            columns[name] = pc.if_else(is_bad & (ids // BAD_EVERY % len(_SPOILERS) == number), value, columns[name])
        if self.is_european:
            for name in ("ordered_at", "ship_date"):
                columns[name] = pc.replace_substring_regex(columns[name], r"^(\d+)-(\d+)-(\d+)", r"\3.\2.\1")
            for name in ("unit_price", "discount"):
                columns[name] = pc.replace_substring(columns[name], ".", ",")
        return columns


def _text(values: np.ndarray) -> pa.Array:
    return pa.array(values).cast(pa.string())


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
