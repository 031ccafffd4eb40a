"""The benchmark's table, and files for it. The same arguments give the same bytes."""

import csv
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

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
TABLE = f"CREATE TABLE orders ({', '.join(f'{name} {type}' for name, type in COLUMNS.items())})"

_STATUSES = ("new", "paid", "shipped", "delivered", "returned")
_COUNTRIES = ("BR", "CA", "DE", "FR", "GB", "IN", "JP", "US")
# Empty ones, and one each with a comma, quotes, accents and a line break.
_NOTES = ("", "", "ring the bell", "after six, or on Sunday", 'say "many thanks"', "für Chloé", "dock 2\nrear door")
_SPOILERS = (("ship_date", "2024-04-31"), ("unit_price", "1e99"), ("gift", "maybe"), ("quantity", "some"))


def write(path: Path, rows: int, bad_every: int = 0, european: bool = False) -> Path:
    """A European file has semicolons, decimal commas and the day first."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, delimiter=";" if european else ",", lineterminator="\n")
        writer.writeheader()
        for order in _orders(rows, european):
            if bad_every and int(order["id"]) % bad_every == 0:
                order.update([_SPOILERS[int(order["id"]) // bad_every % len(_SPOILERS)]])
            writer.writerow(order)
    return path


def _orders(rows: int, european: bool) -> Iterator[dict[str, str]]:
    chance, new_year = random.Random(2024), datetime(2024, 1, 1)
    day, mark = ("%d.%m.%Y", ",") if european else ("%Y-%m-%d", ".")
    for number in range(1, rows + 1):
        ordered, customer = new_year + timedelta(days=365 * chance.random()), chance.randint(1, 499_999)
        values = (
            number,
            customer,
            ordered.strftime(f"{day} %H:%M:%S"),
            (ordered + timedelta(days=3)).strftime(day),
            chance.choice(_STATUSES),
            chance.randint(1, 49),
            f"{chance.uniform(1, 999.99):.2f}".replace(".", mark),
            str(round(chance.uniform(0, 0.25), 4)).replace(".", mark),
            chance.choice("tf"),
            chance.choice(_COUNTRIES),
            f"user{customer}@example.com",
            chance.choice(_NOTES),
        )
        yield dict(zip(COLUMNS, map(str, values), strict=True))
