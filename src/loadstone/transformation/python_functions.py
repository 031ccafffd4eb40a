"""The built-in functions that SQL cannot express. They run in Python, row by row, and so are slower than the others."""

import hashlib
import html
import html.entities
import json
import re
import struct
import zlib
from collections.abc import Callable, Iterator
from decimal import Context, Decimal
from functools import reduce
from typing import Any
from urllib.parse import quote_plus

from loadstone.formats.properties import read_properties
from loadstone.transformation.json_paths import values_at

_MULTIPLIER, _INCREMENT, _BITS = 0x5DEECE66D, 11, 48
_SOUNDS = dict(zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "0123012-02245501262301-202", strict=True))
_ENTITIES = {code: f"&{name};" for code, name in html.entities.codepoint2name.items()}


def _random_bits(seed: int, draw: int, bits: int) -> int:
    """What java.util.Random gives at that draw, counted from 1, worked out without the draws before it."""
    power = pow(_MULTIPLIER, draw, (_MULTIPLIER - 1) << _BITS)
    state = power * (seed ^ _MULTIPLIER) + _INCREMENT * ((power - 1) // (_MULTIPLIER - 1))
    return (state % (1 << _BITS)) >> (_BITS - bits)


def _signed(number: int, bits: int) -> int:
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def _seeded_integer(seed: int, draw: int) -> int:
    return _signed(_random_bits(seed, draw, 32), 32)


def _seeded_double(seed: int, draw: int) -> float:
    return ((_random_bits(seed, draw, 26) << 27) + _random_bits(seed, draw + 1, 27)) / (1 << 53)


def random_doubles(seed: int) -> Iterator[float]:
    """What java.util.Random's nextDouble gives, call after call."""
    state = seed ^ _MULTIPLIER
    while True:
        first = (state * _MULTIPLIER + _INCREMENT) % (1 << _BITS)
        state = (first * _MULTIPLIER + _INCREMENT) % (1 << _BITS)
        yield ((first >> _BITS - 26 << 27) + (state >> _BITS - 27)) / (1 << 53)


def _seeded_text(seed: int, draw: int) -> str:
    number = abs(_signed((_seeded_integer(seed, draw) << 32) + _seeded_integer(seed, draw + 1), 64))
    return "".join("0123456789abcdefghijklmnopqrstuv"[number >> shift & 31] for shift in range(60, -1, -5)).lstrip("0")


def _rounded(one: str, other: str, divides: bool) -> str:
    """To the significant digits of the longer operand, and a product to the larger of their scales as well."""
    a, b = Decimal(one), Decimal(other)
    context = Context(prec=max(len(each.as_tuple().digits) for each in (a, b)))
    result = context.divide(a, b) if divides else context.multiply(a, b)
    if result == result.to_integral_value():
        return str(int(result))
    scale = max(-int(each.as_tuple().exponent) for each in (a, b))
    return f"{result:f}" if divides else f"{result:.{max(scale, 0)}f}"


def _text_hash(text: str) -> int:
    """Java's, of the text's UTF-16 units."""
    units = (unit for (unit,) in struct.iter_unpack("<H", text.encode("utf-16-le")))
    return reduce(lambda code, unit: _signed(code * 31 + unit, 32), units, 0)


def _soundex(text: str) -> str:
    letters = [letter for letter in text.upper() if letter.isalpha()]
    code, last = "".join(letters[:1]), _SOUNDS[letters[0]] if letters else ""
    # H and W do not part two letters of one sound, and a vowel does.
    for sound in (_SOUNDS[letter] for letter in letters[1:] if _SOUNDS[letter] != "-"):
        code, last = code + sound * (sound not in ("0", last)), sound
    return code and code[:4].ljust(4, "0")


def _edit_distance(one: str, other: str) -> int:
    """In characters, where DuckDB's levenshtein counts bytes."""
    previous = list(range(len(other) + 1))
    for row, letter in enumerate(one, 1):
        current = [row]
        for index, each in enumerate(other):
            current.append(min(previous[index + 1] + 1, current[-1] + 1, previous[index] + (letter != each)))
        previous = current
    return previous[-1]


def _jaro(one: str, other: str, prefix_weight: float) -> float:
    """As Apache Commons has it, which counts the whole of a shared start."""
    short, long = (other, one) if len(one) > len(other) else (one, other)
    reach, taken, matched = max(len(long) // 2 - 1, 0), set[int](), []
    for index, letter in enumerate(short):
        near = range(max(index - reach, 0), min(index + reach + 1, len(long)))
        if (place := next((each for each in near if each not in taken and long[each] == letter), None)) is not None:
            taken.add(place)
            matched.append(letter)
    if not (count := len(matched)):
        return 0.0
    swaps = sum(letter != long[place] for letter, place in zip(matched, sorted(taken), strict=True)) // 2
    score = (count / len(one) + count / len(other) + (count - swaps) / count) / 3
    shared = next((index for index, letter in enumerate(short) if letter != long[index]), len(short))
    return score if score < 0.7 else score + min(prefix_weight, 1 / len(long)) * shared * (1 - score)


def _pretty_json(text: str) -> str:
    """As Java's Jackson lays it out: a line for each member of an object, and arrays on one line."""
    json.loads(text)
    pieces, brackets = [], list[str]()
    for token in re.findall(r""""(?:\\.|[^"\\])*"|\{\s*\}|\[\s*\]|[][{}:,]|[^][{}:,\s]+""", text):
        closed = brackets.pop() if token in ("}", "]") else ""
        brackets += [token] * (token in ("{", "["))
        gap = "\n" + "  " * brackets.count("{") if (closed or "".join(brackets[-1:])) == "{" else " "
        spaced = {"{": "{" + gap, "[": "[ ", ",": "," + gap, ":": " : ", "}": gap + "}", "]": " ]"}
        pieces.append(spaced.get(token) or (f"{token[0]} {token[-1]}" if token[0] in "{[" else token))
    return "".join(pieces)


def _replace_tokens(text: str, start: str, end: str, names: list[str], values: list[str | None]) -> str:
    known = {name: value or "" for name, value in zip(names, values, strict=True)}
    return re.sub(f"(?s){re.escape(start)}(.*?){re.escape(end)}", lambda found: known.get(found[1], found[0]), text)


def _split_quoted(text: str, separator: str, quote: str, escape: str) -> list[str]:
    """A separator does not count between quotes, which are kept, or after the escape, which is dropped."""
    parts: list[list[str]] = []
    is_open = is_escaped = False
    for piece in text.split(separator):
        if not (is_open or is_escaped):
            parts.append([])
        is_open ^= bool(quote and piece.count(quote) % 2)
        is_escaped = bool(escape) and piece.endswith(escape)
        parts[-1].append(piece.removesuffix(escape) if is_escaped else piece)
    return [separator.join(pieces) for pieces in parts]


def _replace_all(text: str, pattern: str, replacement: str, options: str) -> str:
    """Unlike regexp_replace, it also finds an empty match just after another match."""
    flags = re.ASCII | (re.IGNORECASE if "i" in options else 0)
    return re.sub(
        pattern, re.sub(r"\\(\d)|\\\\", lambda m: rf"\g<{m[1]}>" if m[1] else m[0], replacement), text, flags=flags
    )


# Each with the types of its arguments and of its result. A NULL argument gives NULL.
FUNCTIONS: dict[str, tuple[Callable[..., Any], list[Any], str]] = {
    "crc32": (lambda text: zlib.crc32(text.encode()), ["VARCHAR"], "BIGINT"),
    "adler32": (lambda text: zlib.adler32(text.encode()), ["VARCHAR"], "BIGINT"),
    "sha384": (lambda text: hashlib.sha384(text.encode()).hexdigest(), ["VARCHAR"], "VARCHAR"),
    "sha512": (lambda text: hashlib.sha512(text.encode()).hexdigest(), ["VARCHAR"], "VARCHAR"),
    "escape_html": (lambda text: text.translate(_ENTITIES), ["VARCHAR"], "VARCHAR"),
    "unescape_html": (lambda text: html.unescape(text), ["VARCHAR"], "VARCHAR"),
    "form_encode": (lambda text: quote_plus(text, "*").replace("~", "%7E"), ["VARCHAR"], "VARCHAR"),
    "parse_properties": (
        lambda text: [list(each) for each in read_properties(text).items()],
        ["VARCHAR"],
        "VARCHAR[][]",
    ),
    "edit_distance": (_edit_distance, ["VARCHAR"] * 2, "BIGINT"),
    "jaro_score": (lambda one, other: _jaro(one, other, 0), ["VARCHAR"] * 2, "DOUBLE"),
    "jaro_winkler_score": (lambda one, other: _jaro(one, other, 0.1), ["VARCHAR"] * 2, "DOUBLE"),
    "json_path": (values_at, ["VARCHAR", "VARCHAR", "BOOLEAN"], "VARCHAR[]"),
    "pretty_json": (_pretty_json, ["VARCHAR"], "VARCHAR"),
    "replace_tokens": (_replace_tokens, [*["VARCHAR"] * 3, *["VARCHAR[]"] * 2], "VARCHAR"),
    "java_text_hash": (_text_hash, ["VARCHAR"], "BIGINT"),
    "java_integer_hash": (lambda number: _signed(number ^ number >> 32, 32), ["BIGINT"], "BIGINT"),
    "rounded_multiply": (lambda one, other: _rounded(one, other, False), ["VARCHAR"] * 2, "VARCHAR"),
    "rounded_divide": (lambda one, other: _rounded(one, other, True), ["VARCHAR"] * 2, "VARCHAR"),
    "soundex": (_soundex, ["VARCHAR"], "VARCHAR"),
    "java_replace_all": (_replace_all, ["VARCHAR"] * 4, "VARCHAR"),
    "split_quoted": (_split_quoted, ["VARCHAR"] * 4, "VARCHAR[]"),
    "seeded_integer": (_seeded_integer, ["BIGINT"] * 2, "BIGINT"),
    "seeded_double": (_seeded_double, ["BIGINT"] * 2, "DOUBLE"),
    "seeded_text": (_seeded_text, ["BIGINT"] * 2, "VARCHAR"),
}
