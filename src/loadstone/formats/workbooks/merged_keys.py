"""Whether a merged whole number is a key or a period, which nobody adds up, by its column's name and its digits."""

import re

import pyarrow as pa

from loadstone.runtime.arrays import Mask, matches
from loadstone.runtime.names import snake_case

_AMOUNT_WORD = (
    r"(^|_)(amount|amt|total|sum|price|cost|fee|value|budget|sale|revenue|salary|balance|quantity|qty|count|hour|weight"
    r"|rent|income|wage|spend|headcount|population|betrag|summe|preis|menge|kosten|umsatz|anzahl|montant|importe)s?"
)
# As in total number, cost per year and sales by id.
_AMOUNT_PHRASE = rf"(^|_)(total|per|this|last|prior|previous|current|next|pro)_|{_AMOUNT_WORD}_by_"
# A plural before the last word makes the number a count, as in guests number and visits month.
_COUNT = r"[a-z]{2}[^sui_](?<!serie)s_[a-z]+$"
# The words that say which year or month is meant. Any other may be an amount for that period.
_WHICH_PERIOD = (
    r"(^|(^|_)(fiscal|financial|calendar|iso|tax|school|academic|model|birth|start|end|due|order|invoice|delivery|ship"
    r"|release|report|reporting|billing|posting|accounting|period|year|created|hire|cohort|fy)_)"
)
_ANY, _YEAR = r"\d+", r"(19|20)\d\d"
# For the last word of a name, the numbers that it can mean. An amount may be given for each of these things.
_CODES = {
    "sku": _ANY,
    "zip|plz|(post|zip)code": r"\d{3,9}",
    "(tele)?phone": r"\d{5,}",
    "barcode|isbn|ean|upc|gtin": r"\d{6,}",
}
_PERIODS = {
    "year|jahr": rf"{_YEAR}|[1-9]\d?",
    "quarter": rf"({_YEAR}0?)?[1-4]",
    "month|monat": rf"({_YEAR})?(0?[1-9]|1[0-2])",
    "week": rf"({_YEAR})?(0?[1-9]|[1-4]\d|5[0-3])",
}
# Few amounts happen to be one of these.
_UNROUND_YEAR = r"(19|20)(\d[1-9]|[1-46-9]0)"


def has_amount_word(name: str) -> bool:
    return bool(re.search(rf"{_AMOUNT_WORD}(_|$)|{_AMOUNT_PHRASE}", snake_case(name)))


def are_keys(name: str, texts: pa.Array) -> Mask:
    # Some exports pad their amounts with zeros.
    padded = "0" if re.search(f"{_AMOUNT_WORD}$", snake_case(name)) else r"0\d*"
    return matches(texts, f"^({'|'.join(filter(None, [padded, _key_digits(name)]))})$")


def _key_digits(name: str) -> str | None:
    """A pattern for the numbers that are keys in a column of this name."""
    words = snake_case(re.sub("#$", " no", name))
    if re.search(_AMOUNT_PHRASE, words):
        return None
    if re.search(r"(^|_)(id|key|code)$", words):
        return _ANY
    if re.search(rf"{_COUNT}|{_AMOUNT_WORD}_[a-z]+$", words):
        return None
    if re.search(r"(^|_)(no|nr|ref)$|_num(ber)?$|nummer$", words):
        return _ANY
    if has_amount_word(name):
        return None
    for last, digits in _CODES.items():
        if re.search(f"(^|_)({last})$", words):
            return digits
    for last, digits in _PERIODS.items():
        if re.search(f"{_WHICH_PERIOD}({last})$", words):
            return digits
    return _UNROUND_YEAR if re.search("_(year|jahr)$", words) else None
