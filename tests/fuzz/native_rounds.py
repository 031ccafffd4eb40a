"""Feeds a build of the extension with damaged input, and compares what it accepts with Python's own parsers.

It is a program of its own, since a sanitizer must be loaded before Python starts.
"""

import csv
import ctypes
import datetime
import importlib.util
import json
import operator
import random
import re
import struct
import sys
from array import array
from contextlib import suppress
from fractions import Fraction
from itertools import accumulate, pairwise

spec = importlib.util.spec_from_file_location("_native", sys.argv[1])
native = importlib.util.module_from_spec(spec)
spec.loader.exec_module(native)

TYPES = ["int2", "int4", "int8", "float4", "float8", "numeric", "bool", "date", "timestamp", "timestamptz", "uuid"]
TYPES += ["text", "jsonb"]
VALUES = ["", "-32768", "9223372036854775807", "-0.000", ".5", "1.5e-7", "1e+300", "9" * 99, "true", "off", "t"]
VALUES += ["2024-02-29", "0001-01-01 00:00:00", "9999-12-31T23:59:59.999999-14:59", "2000-01-01 12:00:00Z", "é😀" * 9]
VALUES += ["0a1b2c3d-0000-4fff-8ABC-123456789012", 'a "b", \\ c\n', "\\u00e9"]
DAMAGE = [*'0159-+.eE:T Z"\\,{}[]u\0\t', "", "", "\\ud83d", "\\ude00", "null"]
START = datetime.datetime(2000, 1, 1, tzinfo=datetime.UTC)


def exact(data):
    """With no spare byte after it, in which a read past the end could hide."""
    return (ctypes.c_char * len(data)).from_buffer_copy(data)


def damaged(text, chance):
    for _ in range(chance.choice([0, 0, 1, 2])):
        at = chance.randint(0, len(text))
        text = text[:at] + chance.choice(DAMAGE) + text[at + chance.choice([0, 1, 1, 99]) :]
    return text


def any_number(chance):
    """Many lie on or beside the midpoint of two floats."""
    if chance.random() < 0.5:
        digits = str(chance.getrandbits(chance.randint(1, 70))).zfill(chance.randint(1, 24))
        at = chance.randint(0, len(digits))
        return f"{digits[:at]}.{digits[at:]}"
    bits, places = chance.choice([24, 53]), chance.randint(0, 4)
    return f"{((chance.getrandbits(bits) | 1 << bits) | 1) * 5**places + chance.randint(-1, 1)}e-{places}"


def strings(built):
    validity, offsets, data = built
    pairs = enumerate(pairwise(array("i", offsets)))
    return [data[a:b].decode() if not validity or validity[n // 8] >> n % 8 & 1 else None for n, (a, b) in pairs]


def records(lines):
    bounds = list(accumulate((len(line.encode()) for line in lines), initial=0))
    return exact("".join(lines).encode()), array("q", bounds[:-1]), array("q", bounds[1:])


def check_value(type, text, value):
    if type.startswith("int"):
        assert int.from_bytes(value, signed=True) == int(text)
    elif type == "float8":
        assert value == struct.pack(">d", float(text))
    elif type == "float4" and Fraction(text):
        bits = int.from_bytes(value)
        errors = [abs(Fraction(*struct.unpack(">f", (bits + n).to_bytes(4))) - Fraction(text)) for n in (0, -1, 1)]
        assert errors[0] < min(errors[1:]) or (errors[0] == min(errors[1:]) and bits % 2 == 0)
    elif type == "numeric":
        count, weight, sign, scale, *groups = struct.unpack(f">{len(value) // 2}h", value)
        size = sum(group * Fraction(10_000) ** (weight - place) for place, group in enumerate(groups))
        assert (count, -size if sign else size, scale) == (len(groups), Fraction(text), len(text.partition(".")[2]))
    elif type in ("date", "timestamp", "timestamptz"):
        moment, unit = datetime.datetime.fromisoformat(text), "days" if type == "date" else "microseconds"
        since = datetime.timedelta(**{unit: int.from_bytes(value, signed=True)})
        assert since == moment.replace(tzinfo=moment.tzinfo or datetime.UTC) - START
    elif type == "text":
        assert value == text.encode()


def encoding(chance):
    texts = [damaged(chance.choice([*VALUES, *[any_number(chance)] * 8]), chance) for _ in range(chance.randint(1, 9))]
    data, starts, ends = records(texts)
    column = None, 0, array("i", [*starts, ends[-1]]), data
    native.shapes_of(column, len(texts))
    for type in TYPES:
        field = column, type, chance.choice([-1, -1, 0, 5]), 2
        out, offsets, (unverified,) = native.encode_rows([field], len(texts))
        for row, (start, end) in enumerate(pairwise(array("q", offsets))):
            if not (unverified and unverified[row]):
                check_value(type, texts[row], out[start + 6 : end])
                yield 1


def writing_text(chance):
    rows = chance.randint(1, 8)
    texts = [damaged(chance.choice([*VALUES, "\r\t\\" * 50, "x" * 300]), chance) for _ in range(rows)]
    numbers = chance.choices([0, -1, 10, 2**63 - 1, -(2**63), chance.getrandbits(40)], k=rows)
    data, starts, ends = records(texts)
    valid = chance.choice([255, chance.getrandbits(8)])
    column = None if valid == 255 else bytes([valid]), 0, array("i", [*starts, ends[-1]]), data
    out, offsets = native.text_rows([(None, 0, None, array("q", numbers)), column], rows)
    escapes = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
    for row, (start, end) in enumerate(pairwise(array("q", offsets))):
        text = texts[row].translate(escapes) if valid >> row & 1 else "\\N"
        assert out[start:end].decode() == f"{numbers[row]}\t{text}\n"
        yield 1


def cutting_records(chance):
    fields = ['"a"', '""', '"b,\r\n""c"', "x" * 70, "y", "", "é¢#!"]
    text = "".join(chance.choice(fields) + chance.choice(",,\n\r") for _ in range(chance.randint(0, 40)))
    data, is_last = damaged(text, chance).encode(), chance.random() < 0.5
    ends = re.finditer(rb"\r\n|\n|\r" + rb"(?!\Z)" * (not is_last), data)
    assert list(array("q", native.line_ends(exact(data), is_last))) == [at for end in ends for at in end.span()]
    inside = list(accumulate((byte == ord('"') for byte in data), operator.xor))
    beside = [(b",%s," % data)[at + 2 * (not inside[at])] for at, byte in enumerate(data) if byte == ord('"')]
    bits = native.pair_quotes(exact(data), ord('"'), ord(","), is_last)
    assert (bits is not None) == (set(beside) <= set(b',"\r\n') and not (is_last and len(beside) % 2))
    if bits:
        assert [bits[at // 8] >> at % 8 & 1 for at in range(len(data))] == inside
        yield 1


def splitting_csv(chance):
    def quoted(text):
        return '"' + text.replace('"', '""') + '"' if set(text) & set('",\n') or chance.random() < 0.3 else text

    lines = [damaged(",".join(map(quoted, chance.choices(VALUES, k=3))), chance) for _ in range(2)]
    if columns := native.split_csv(*records(lines), 3, ord(","), ord('"'), b"t"):
        for line, row in zip(lines, zip(*map(strings, columns), strict=True), strict=True):
            with suppress(csv.Error):
                assert ["t" if each is None else each for each in row] == next(csv.reader([line]))
                yield 1


def splitting_json(chance):
    def line():
        keys = chance.sample("abc", chance.randint(1, 3))
        record = {key: chance.choice([*VALUES, None, True, False, 0, -1.5, 1e30]) for key in keys}
        return damaged(json.dumps(record, ensure_ascii=chance.random() < 0.5), chance)

    lines = [line(), line()]
    if columns := native.split_json(*records(lines), [b"a", b"b", b"c"]):
        parsed = [json.loads(each, parse_int=str, parse_float=str) for each in lines]
        for key, (raw, text, _) in zip("abc", columns, strict=True):
            wanted = [each.get(key) for each in parsed]
            assert [json.loads(each or "null", parse_int=str, parse_float=str) for each in strings(raw)] == wanted
            assert strings(text or raw) == [json.dumps(each) if each in (True, False) else each for each in wanted]
            yield 1


def hashing(chance):
    def hashes(texts):
        data, starts, ends = records(texts)
        return array("Q", native.hash_rows([((None, 0, array("i", [*starts, ends[-1]]), data), 1)], len(texts)))

    texts = [damaged(chance.choice(VALUES), chance) for _ in range(6)]
    assert hashes(texts) == hashes(texts[::-1])[::-1]
    assert len(set(hashes([f"{number}{texts[0]}" for number in range(1, 7)]))) == 6
    yield 1


def adding_up(chance):
    def sums(texts):
        data, starts, ends = records(texts)
        return native.add_up((None, 0, array("i", [*starts, ends[-1]]), data), len(texts))

    cents = [chance.randint(-(10**9), 10**9) // 10 ** chance.randint(0, 8) for _ in range(6)]
    sign, spacer = (
        chance.choice(["-{}", "({})", "€ {}-", "\N{MINUS SIGN}£{}"]),
        chance.choice(["", " ", "\u202f", None]),
    )
    for index, (mark, other) in enumerate([".,", ",."]):
        marks = str.maketrans({".": mark, ",": other if spacer is None else spacer})
        texts = [(sign if each < 0 else "{}").format(f"{abs(each) / 100:,.2f}".translate(marks)) for each in cents]
        found, unread = sums(texts)
        assert not unread
        assert (round(100 * found[index][0]), found[1 - index][5]) == (sum(cents), len(cents))
        for text in [*texts, *VALUES]:
            sums([damaged(text, chance)])
        yield 1


def wrong_arguments(chance):
    def numbers(code):
        return array(code, chance.choices([-1, 0, 0, 1, 20, 21, 2**31 - 1], k=chance.randint(0, 3)))

    data, rows = exact(b"1," * 10), chance.randint(-1, 3)
    column = chance.choice([None, b"", b"\5"]), chance.randint(-1, 8), chance.choice([None, numbers("i")]), data
    calls = [
        lambda: native.encode_rows([(column, chance.choice([*TYPES, "other"]), rows, rows)], rows),
        lambda: native.text_rows([column], rows),
        lambda: native.shapes_of(column, rows),
        lambda: native.add_up(column, rows),
        lambda: native.hash_rows([(column, rows)], rows),
        lambda: native.split_csv(data, numbers("q"), numbers("q"), rows, ord(","), -1, b""),
        lambda: native.split_json(data, numbers("q"), numbers("q"), [b""] * rows),
    ]
    for call in calls:
        try:
            call()
        except ValueError:
            yield 1


rounds = int(sys.argv[2])
checks = [encoding, writing_text, cutting_records, splitting_csv, splitting_json, hashing, adding_up, wrong_arguments]
for check in checks:
    compared = 0
    for seed in range(rounds):
        try:
            compared += sum(check(random.Random(seed)))
        except (AssertionError, ValueError) as error:
            raise AssertionError(f"{check.__name__}, seed {seed}") from error
    assert compared > rounds / 4, f"{check.__name__} compared only {compared}"
