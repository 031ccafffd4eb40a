"""Lines of reports in any order: each is accounted for once, whatever the block size, or the file is refused."""

import random
from decimal import Decimal

import pyarrow as pa

from loadstone.formats import amounts, numbers
from loadstone.runtime.errors import LoadstoneError
from tests.support.fuzzing import ROUNDS
from tests.support.reading import read_table

HEADER = "item,qty,amount"
LINES = [
    *(HEADER, "item,Sales,", ",qty,amount", "region,city", "a,b,c,d", "2019,2020,2021", "Sales, by region", "Report"),
    *("Total,{qty},{amount}", "Total,,9", ",{qty},", "Total for May,,{amount}", "Total,{qty}", "Total", "Average,1,2"),
    *("({rows} rows)", "(7 rows)", "***END OF FILE***", "Source: ERP", "----,---,---", "# note", "", ",,", ".,.,."),
    *("|item|qty|amount|", "|a|2|0.25|", "|*||{amount}|", "|", '="007",=""', "All,{qty}00,{qty}00", "Month:,May"),
    *("*,{qty},{amount}", "** All,,{amount}", "Result,{qty},", "{rows}", "name,code,type", "x,y"),
    *("Copyright 2024", "Figures are rounded", '"a","2",""'),
    *("x,n/a,$5", "y,(3),12%", "z,1e999,1.2.3", "Total,1e999,-", 'q,"1', "Total,\N{ARABIC-INDIC DIGIT THREE},1"),
]
OPTIONS = [{}, {}, {}, {"footer": 2}, {"comment": "#"}, {"header_rows": 2}, {"header": False}, {"skip": 1}]


def report(chance):
    lines, rows = [*chance.choices(LINES, k=chance.choice([0, 0, 2])), HEADER], 0
    for _ in range(chance.randint(1, 3)):
        rows += (count := chance.choice([0, 1, 3, 60]))
        lines += ["a,2,0.25"] * count
        others = chance.choices(LINES, k=chance.randint(0, 3))
        lines += [line.format(rows=rows, qty=2 * rows, amount=rows / 4) for line in others]
    return lines


def test_no_line_is_lost_and_blocks_make_no_difference():
    def outcome(text, size, known, options):
        try:
            return read_table(text, size, known, **options)
        except LoadstoneError as error:
            return error.message

    for seed in range(ROUNDS):
        chance = random.Random(seed)
        lines, options, known = report(chance), chance.choice(OPTIONS), chance.choice([[], HEADER.split(",")])
        text = "\n".join(lines) + "\n"
        found, in_pieces = (outcome(text, size, known, options) for size in (1 << 20, chance.randint(30, 600)))
        # A file with two faults may be refused for either.
        if isinstance(found, str) or isinstance(in_pieces, str):
            assert type(found) is type(in_pieces), (seed, found, in_pieces)
            continue
        assert found == in_pieces, seed
        plain = {number for number, line in enumerate(lines, 1) if line == "a,2,0.25"}
        if options in ({}, {"comment": "#"}) and len(found.names) == 3:
            assert found.rows.count("a,2,0.25") == len(plain), seed


def test_an_amount_keeps_its_digits_and_its_sign():
    forms = {"${}": 1, "{} €": 1, "USD {}": 1, "-£{}": -1, "({})": -1, "$({})": -1, "{}-": -1, "{}%": 1, "-{} %": -1}
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        value = Decimal(chance.randint(1, 10 ** chance.randint(1, 25))).scaleb(-chance.randint(0, 6))
        form, sign = chance.choice(list(forms.items()))
        written = pa.array([form.format(f"{value:,f}"), None])
        plain = numbers.normalize(amounts.plain(written), numbers.POINT, whole=False)[0]
        fraction, null = amounts.as_fractions(plain, written).to_pylist()
        assert (Decimal(fraction), null) == (sign * value / (100 if "%" in form else 1), None), seed
