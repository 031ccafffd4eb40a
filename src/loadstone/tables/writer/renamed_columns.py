"""Finding the source column that may be meant for a table column which nothing fills."""

import re
from collections import defaultdict
from difflib import SequenceMatcher
from functools import lru_cache

from loadstone.database.catalog import Column, Table
from loadstone.formats.common_names import NAMES
from loadstone.runtime.names import snake_case

# A column of the table, and a source column.
Renamed = tuple[str, str]

# As the server prints a default: a literal with its casts, such as 0, 'new'::text, (0)::numeric or ARRAY[]::text[].
_CAST = r'::[\w ."]+(\([\d, ]+\))?[a-z ]*(\[\])*'
_LITERAL = r"E?'([^']|'')*'|-?\d[\d.e+-]*|true|false|NULL|ARRAY\[[^(]*?\]"
_CONSTANT = re.compile(rf"\(*({_LITERAL})(\)|{_CAST})*")
_FILLER_WORDS = frozenset(("at", "on", "is", "has"))
_SHORT_FORMS = {"no": "number", "nr": "number", "dept": "department"}
# Applications keep such columns for themselves, and tables often end with one.
_BOOKKEEPING = re.compile(r"(^|_)(status|state|stage|source|version|active|enabled|deleted|archived|processed)$")
_NEAR_SPELLING, _LONGEST_ABBREVIATION = 0.8, 0.7


def by_name(unfilled: list[Column], surplus: list[str]) -> Renamed | None:
    by_initial = defaultdict[str, list[str]](list)
    for source in surplus:
        for initial in {word[0] for word in _words(source)}:
            by_initial[initial].append(source)
    # The closest likeness first. A computed default, such as now(), is rarely meant to be loaded.
    for column in unfilled:
        initial = "".join(_words(column.name))[:1]
        for source in by_initial[initial]:
            if _are_spellings(column.name, source):
                return column.name, source
    columns = (column.name for column in unfilled if not column.has_default or _has_constant_default(column))
    return next(((name, source) for name in columns for source in surplus if _overlap(name, source)), None)


def by_position(
    table: Table, unfilled: list[Column], sources: list[str], surplus: str, pairs: dict[str, str], adds_columns: bool
) -> Renamed | None:
    """The only column with a constant default, if the only `surplus` one stands between the same paired columns."""
    candidates = [column.name for column in unfilled if _has_constant_default(column)]
    if len(candidates) != 1:
        return None
    name, paired = candidates[0], set(pairs.values())
    in_table = [pairs.get(each.name, surplus) for each in table.columns if each.name in pairs or each.name == name]
    in_source = [each for each in sources if each in paired or each == surplus]
    # New columns usually come last.
    if in_source[-1] == surplus and (adds_columns or _BOOKKEEPING.search(snake_case(name))):
        return None
    return (name, surplus) if _neighbours(in_table, surplus) == _neighbours(in_source, surplus) else None


def _has_constant_default(column: Column) -> bool:
    return bool(_CONSTANT.fullmatch(column.default or ""))


def _neighbours(names: list[str], name: str) -> list[str]:
    at = names.index(name)
    return ["", *names, ""][at : at + 3]


@lru_cache(4096)
def _words(name: str) -> tuple[str, ...]:
    words = re.findall(r"\d+|[^\d_]+", snake_case(name))
    return tuple(_SHORT_FORMS.get(word, word) for word in words if word not in _FILLER_WORDS) or tuple(words)


def _are_spellings(one: str, other: str) -> bool:
    """Whether they are the same words, abbreviated, misspelt or run together."""
    few, many = sorted((_words(one), _words(other)), key=len)
    if len(few) == len(many):
        return bool(few) and all(map(_are_alike, few, many))
    joined = "".join(few)
    is_acronym = len(many) > 2 and joined == "".join(word[0] for word in many)
    return is_acronym or _are_near(joined, "".join(many))


def _overlap(one: str, other: str) -> bool:
    """Whether one has all the words of the other."""
    few, many = sorted((_words(one), _words(other)), key=lambda words: (len(words), len("".join(words))))
    if len(few) == len(many) == 1:
        # As in qty and orderqty.
        rests = {many[0].removeprefix(few[0]), many[0].removesuffix(few[0])} - {many[0]}
        return len(few[0]) > 2 and not NAMES.isdisjoint(rests)
    return bool(few) and all(any(_are_alike(word, each) for each in many) for word in few)


def _are_alike(one: str, other: str) -> bool:
    if one == other or one[0] != other[0] or one.isdigit():
        return one == other
    short, long = sorted((one, other), key=len)
    if long.startswith(short) and long[len(short) :] in ("s", "es", "d", "ed"):
        return True
    if len(short) > _LONGEST_ABBREVIATION * len(long):
        return _are_near(short, long)
    # The start of the word, as in desc, or its consonants, as in qty.
    letters = iter(long)
    is_skeleton = re.fullmatch(".[b-df-hj-np-tv-z]+", short) and all(letter in letters for letter in short)
    return bool(is_skeleton) or (len(short) > 2 and long.startswith(short))


def _are_near(one: str, other: str) -> bool:
    if one[:1] != other[:1] or abs(len(one) - len(other)) > 1 or re.findall(r"\d+", one) != re.findall(r"\d+", other):
        return False
    return SequenceMatcher(None, one, other).ratio() >= _NEAR_SPELLING
