"""Keeping amounts in two currencies out of one column of numbers, unless something stored with them tells them apart.

A file's formats hold each of its currencies under a key, which is made of the column and of what is stored with the
amount. Two currencies under one key cannot be told apart.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import field

from loadstone.formats.batch import Batch
from loadstone.runtime.errors import Fix, LoadstoneError
from loadstone.runtime.frozen import frozen
from loadstone.runtime.names import loose, snake_case

_CURRENCY_NAME = re.compile(
    r"(^|_)(currency|ccy|curr?|w(ä|ae?)hrung|devise|moneda|moeda|[vw]aluta)_?(code|iso|id|key|name|symbol)?$"
)
# As in amount in local currency.
_AMOUNT_NAME = re.compile(r"(^|_)in_|(^|_)(amount|price|total|value)_\w+_curr(ency)?$")


@frozen
class AmountStorage:
    """Where a source column's amounts are stored, and what is stored with them that may show their currency."""

    column: str
    # Source columns, such as one for the currency or the file's name.
    sources: list[str]
    # The settings that compute the amount or name its currency.
    settings: list[str] = field(default_factory=list)
    # False if the column's type is decided already.
    may_be_text: bool = True

    @classmethod
    def among(cls, name: str, columns: Iterable[str]) -> "AmountStorage":
        """For columns that all pass on as they are."""
        return cls(name, list(filter(is_currency_name, columns)))

    def key(self, batch: Batch, index: int) -> str:
        values = sorted(filter(None, (batch.columns[name][index].as_py() for name in self.sources)))
        digest = hashlib.sha256(repr((self.settings, values)).encode()).hexdigest()[:12]
        return f"currency {loose(self.column)} {digest}"

    def question(self, place: str, name: str, unit: str, earlier: str, allowed: list[str]) -> LoadstoneError:
        """`earlier` is a clause that names the other currency."""
        declared = f'"{name}"' if " " in name else name
        return LoadstoneError(
            f"{place} is in {unit}, but {earlier}, and a column of numbers cannot tell them apart. "
            "Check the export, or give the currency a column of its own.",
            *[Fix("columns", "read the column as text", None, f"'{declared} text'")] * self.may_be_text,
            Fix("mixed_currencies", "load the numbers as they are", ",".join([*allowed, name.replace(",", " ")])),
        )


def is_currency_name(name: str) -> bool:
    words = snake_case(name)
    return bool(_CURRENCY_NAME.search(words)) and not _AMOUNT_NAME.search(words)
