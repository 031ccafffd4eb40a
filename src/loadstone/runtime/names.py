"""Column names as people write them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

# PostgreSQL cuts longer identifiers short.
NAME_BYTES = 63


@lru_cache(4096)
def loose(name: str) -> str:
    """What is left of a name when case, spaces and punctuation are ignored."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(character for character in folded if _is_wordy(character)) or name


def snake_case(name: str) -> str:
    name = unicodedata.normalize("NFKC", name)
    name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name).lower()
    return "_".join("".join(character if _is_wordy(character) else " " for character in name).split())


def clipped(name: str, size: int = NAME_BYTES) -> str:
    return name.encode()[:size].decode(errors="ignore")


def made_unique(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Number each repeat, without taking a name that another column has of its own."""
    names = list(names)
    own, used, unique = set(names), set(taken), []
    numbers: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in used or (candidate != name and candidate in own):
            numbers[name] = numbers.get(name, 1) + 1
            suffix = f"_{numbers[name]}"
            candidate = clipped(name, NAME_BYTES - len(suffix)) + suffix
        used.add(candidate)
        unique.append(candidate)
    return unique


class NameIndex:
    """Finds a name by its exact spelling, else by its loose one."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_loose: dict[str, list[str]] = {}
        for name in names:
            self._by_loose.setdefault(loose(name), []).append(name)

    def candidates(self, name: str) -> list[str]:
        alike = self._by_loose.get(loose(name), [])
        if name in alike:
            return [name]
        return [other for other in alike if other.casefold() == name.casefold()] or alike

    def find(self, name: str) -> str | None:
        candidates = self.candidates(name)
        return candidates[0] if len(candidates) == 1 else None


def _is_wordy(character: str) -> bool:
    # Combining marks count: many scripts write their vowels with them.
    return unicodedata.category(character)[0] in "LNM"
