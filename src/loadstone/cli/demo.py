"""`loadstone demo`: a load with a few bad rows, on a PostgreSQL that lasts as long as the command."""

import contextlib
import csv
import datetime
import os
import random
import shlex
import tempfile
from pathlib import Path

from loadstone.cli.terminal import paint, say

_TABLE = """CREATE TABLE sales (
    order_id integer PRIMARY KEY,
    sold_on  date NOT NULL,
    product  text NOT NULL,
    quantity integer CHECK (quantity > 0),
    amount   numeric(10, 2)
)"""
_PRODUCTS = {"Compass": 24.5, "Lantern": 39.9, "Rope, 30 m": 18.0, 'Tent peg, 9"': 1.25, "Água bottle": 12.0}
_ROWS = 50_000
# By row: the field to spoil, and its new text.
_FAULTS = {1_200: (4, "n/a"), 7_500: (1, "2026-02-30"), 21_000: (3, "-2"), 33_333: (0, "17")}
_STEPS = [
    ("Load it, allowing up to ten bad rows.", "load sales.csv --table sales --error-limit 10"),
    ("Run the same command again: a file loads once.", "load sales.csv --table sales --error-limit 10"),
    ("The receipt was committed with the rows.", "receipts --table sales"),
    ("So were the rejects.", "rejects --table sales"),
    ("Mend one, and replay it.", "rejects replay --table sales --set 1=1200,2026-01-09,Compass,2,49.00"),
]


def demo() -> int:
    """Load a sample file into a private PostgreSQL, and show its receipt and rejects."""
    import psycopg

    from loadstone.cli.main import invoke
    from loadstone.database.private import throwaway_server

    say("Starting a private PostgreSQL, and writing a sales file with four bad rows.")
    with throwaway_server() as url, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        with psycopg.connect(url) as connection:
            connection.execute(_TABLE)
        _write_sales(Path("sales.csv"))
        # As a user would have it, so that the commands below need no --db.
        for name in [name for name in os.environ if name.startswith("PG")]:
            del os.environ[name]
        for key, value in psycopg.conninfo.conninfo_to_dict(url).items():
            os.environ["PGDATABASE" if key == "dbname" else f"PG{key.upper()}"] = str(value)
        for purpose, command in _STEPS:
            say(f"\n{paint(f'# {purpose}', 'dim')}\n{paint(f'$ loadstone {command}', 'bold')}")
            if code := invoke(shlex.split(command)):
                return code
    say("\nThe private server is gone. Try a file of your own: loadstone load FILE --db URL --table NAME --create")
    return 0


def _write_sales(path: Path) -> None:
    chance = random.Random(1)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["Order ID", "Sold on", "Product", "Quantity", "Amount"])
        for number in range(1, _ROWS + 1):
            product, quantity = chance.choice(list(_PRODUCTS)), chance.randint(1, 9)
            day = datetime.date(2026, 1, 1) + datetime.timedelta(days=number * 364 // _ROWS)
            row = [number, day, product, quantity, f"{quantity * _PRODUCTS[product]:.2f}"]
            if number in _FAULTS:
                field, text = _FAULTS[number]
                row[field] = text
            writer.writerow(row)
