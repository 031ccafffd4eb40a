"""A subtotal stops the read wherever its label and its group stand, and a row that only has such a label is data."""

from itertools import permutations, product
from operator import itemgetter

import pytest

from loadstone.runtime.errors import LoadstoneError
from tests.support.reading import read_table

NORTH, SOUTH = ["2020,North,1234", "2021,North,1111"], ["2020,South,3411", "2021,South,1222"]
TOTALS = ["2020,Total,4645", "2021,Total,2333"]
any_block_size = pytest.mark.parametrize("size", [7, 1 << 20])


def table(*groups, header="year,region,sales"):
    return "\n".join([header, *(row for group in groups for row in group)]) + "\n"


BELOW, ABOVE = table(*zip(NORTH, SOUTH, TOTALS, strict=True)), table(*zip(TOTALS, NORTH, SOUTH, strict=True))


@any_block_size
@pytest.mark.parametrize(
    ("text", "line"),
    [
        (BELOW, 4),
        (ABOVE, 2),
        (table(NORTH, SOUTH, TOTALS), 6),
        (table(TOTALS, NORTH, SOUTH), 2),
        *((BELOW.replace("Total", label), 4) for label in ("All", "Insgesamt", "合计", "UK Total", "Total UK")),
        (BELOW.replace("\n2", "\nUK,A,EUR,2").replace("year", "country,code,unit,year"), 4),
        (table(["2019,North,70"], BELOW.splitlines()[1:4], ["2021,North,9"]), 5),
        (table(["2019,North,70"], ABOVE.splitlines()[1:4], ["2021,North,9"]), 3),
        (BELOW.replace("1234", "-1234").replace("4645", "2177"), 4),
        ("year,sex,n\n2020,M,5\n2020,F,6\n2020,Total,11\n2021,M,1\n2021,F,1\n", 4),
        ("year,sex,n\n2020,Male,5\n2020,Total,5\n2021,Male,6\n2021,Total,6\n", 3),
        ("id,sex,n\n7,M,50\n8,F,61\n9,Total,111\n10,M,1\n", 4),
        ("item,amount\nx,7\nNorth Total,4645\na,1234\nb,3411\n", 3),
        *((f"item,amount\na,1234\nb,3411\n{label},4645\nc,7\nd,9\n", 4) for label in ("Result", "")),
        ("item,amount\nx,5\n,4\na,1234\nb,3411\nResult,4654\nc,7\nd,9\n", 6),
        ("item,amount\na,50\nb,50\nResult,100\nc,7\nd,9\n", 4),
        ("item,amount\na,1234\nb,-3411\nResult,-2177\nc,7\nd,9\n", 4),
    ],
    ids=lambda value: "" if isinstance(value, str) else value,
)
def test_a_row_with_the_sum_of_its_group_stops_the_read(size, text, line):
    with pytest.raises(LoadstoneError, match=f"line {line}: .* is a subtotal") as caught:
        read_table(text, size)
    assert read_table(text, size, footer=caught.value.fixes[0].value).rows == text.splitlines()[1:]


@any_block_size
@pytest.mark.parametrize(
    "text",
    [
        BELOW.replace("4645", "4000").replace("2333", "900"),
        ABOVE.replace("4645", "4000").replace("2333", "900"),
        "id,name,sales\n1,Shell,10\n2,BP,5\n3,Total,7\n4,Eni,9\n",
        "item,amount\na,10\nb,5\nTotal,7\nEni,4\n",
        "name,n\n" + "BP,4\nEni,5\nTotal,2\n" * 2 + "BP,4\nEni,5\nTotal,9\nBP,1\n",
        "rank,name\n1,Shell\n2,BP\n3,Total\n4,Eni\n",
        "year,name,price\n2020,BP,5\n2020,Total,5\n2021,BP,6\n2021,Total,7\n",
        "item,amount\na,1234\nb,3411\nResult,4000\nc,7\nd,9\n",
        "item,amount\na,50\nb,50\n,100\nc,7\nd,9\n",
    ],
    ids=range(9),
)
def test_a_row_that_is_no_such_sum_is_data(size, text):
    assert read_table(text, size).rows == text.splitlines()[1:]


def long_groups(label, is_heading=False, header="company,year,ledger,region,amount"):
    groups = []
    for region, base in (("North", 1000), ("South", 2000), ("East", 3000)):
        rows = [f"Acme,2026,GL,{region},{base + n}" for n in range(600)]
        total = f"Acme,2026,GL,{label.format(region)},{600 * base + 179_700}"
        groups.append([total, *rows] if is_heading else [*rows, total])
    return table(*groups, header=header)


@pytest.mark.parametrize("size", [4000, 1 << 20])
@pytest.mark.parametrize(
    ("text", "line"),
    [
        *((long_groups(label), 602) for label in ("{} Total", "Gesamt", "Result", "{} Result")),
        (long_groups("{} Total", is_heading=True), 2),
        (long_groups("{} Total") + "Source: ERP\nNote: a draft\nNote: in euros\n", 602),
        (long_groups("{} Total") + "Acme,2026,GL,Grand Total,4139100\n", 602),
    ],
    ids=range(7),
)
def test_a_label_at_either_end_shows_which_column_to_search_throughout(size, text, line):
    assert answers(text, size, f"line {line}: .* is a subtotal") == ["0"]


def test_a_first_row_that_the_job_calls_data_is_no_subtotal():
    assert len(read_table(table(ABOVE.splitlines()[1:4]), skip_after_header=0).rows) == 3


def test_a_last_row_with_too_many_fields_is_a_reject_and_no_subtotal():
    assert list(read_table("id,n\n1,10\n2,20\n3,30\n4,40\n5,10,x\n6,90,\n7,1\n", header=True).rejects) == [6, 7]


def answers(text, size=1 << 20, match=None):
    with pytest.raises(LoadstoneError, match=match) as caught:
        read_table(text, size)
    return [fix.value for fix in caught.value.fixes]


@pytest.mark.parametrize("size", [300, 1 << 20])
@pytest.mark.parametrize("label", ["Total", "Total persons"])
def test_no_footer_is_offered_that_holds_only_some_of_the_closing_totals(size, label):
    groups = (
        [f"{sex},{1900 + n},{base + n}" for n in range(123)] for sex, base in (("F", 70), ("M", 80), (label, 400))
    )
    assert answers(table(*groups, header="sex,year,n"), size) == ["0"]


@pytest.mark.parametrize(
    "rows", ["a,,10\nb,,5\nSubtotal,,15\nc,,1\n", "a,x,10\nb,y,5\n,Total,15\nc,z,1\n"], ids=range(2)
)
def test_no_footer_is_offered_that_would_let_a_subtotal_load(rows):
    assert answers(f"item,kind,amount\n{rows}Total,,16\n", match="line 4: .* subtotal|lines 4 and 6 are both") == ["0"]


def test_no_footer_is_offered_that_holds_only_some_of_the_notes():
    text = "item,amount\n" + "a,10\n" * 30 + "Note: these figures are not final\n" * 1100
    assert answers(text) == [None, "0"]


def regions(label, north=5645, south=4517):
    rows = ["North,a,1234", "North,b,3411", f"{label.format('North')},{north}", "South,a,2210", "South,b,1307"]
    return table(rows, [f"{label.format('South')},{south}"], header="region,item,amount")


@any_block_size
@pytest.mark.parametrize(
    ("text", "line"),
    [
        *((regions(label), 4) for label in ("{} Total,", "Total {},", ",{} Total", "{},Subtotal", "Subtotal {},")),
        *((regions(f"{label},") + "East,a,12\n", 4) for label in ("Subtotal", "Zwischensumme", "Sous-total", "小计")),
        (regions("{} Total,", south=3517), 4),
        (regions("{} Total,", north=12) + "East,a,12\n", 4),
        ("region,item,amount\nNorth,a,5\nNorth Total,,7\nSouth,a,1\n", 3),
        ("region,item,amount\nx,a,5\nNorth Total,,8\nNorth,a,3\nNorth,b,4\n", 3),
        ("item,amount\na,10\nb,5\nGrand total,25\nc,1\n", 4),
    ],
    ids=lambda value: "" if isinstance(value, str) else value,
)
def test_a_subtotal_that_disagrees_stops_the_read(size, text, line):
    assert answers(text, size, f"line {line}: .* Rows may be missing") == ["0"]
    assert read_table(text, size, footer=0).rows == text.splitlines()[1:]


def test_a_subtotal_stops_the_read_after_many_customers_called_total():
    rows = [f"North,Total Wine,{n}" for n in range(100, 130)]
    assert answers(table(rows, ["North,Subtotal,5"], header="region,shop,n"), match="line 32: ") == ["0"]


@any_block_size
@pytest.mark.parametrize(
    "rows",
    [
        "Shell,a,12\nShell,b,34\nTotal,,99\nBP,a,5",
        "Wine,a,12\nWine,b,34\nTotal Wine & More,,99\nAldi,a,5",
        "Appendectomy,a,12\nBiopsy,b,34\nSubtotal gastrectomy,c,99\nSuture,a,5",
        "Albumin,g,12\nBilirubin,g,34\nBilirubin Total,g,99\nCalcium,g,5",
        "Cases,a,12\nCases,b,34\nCases Total,a,17\nCases Total,b,99",
        "BP,France,12\nEni,France,34\nTotal France,France,99\nEsso,France,5",
    ],
    ids=range(6),
)
def test_a_name_with_the_word_total_is_data(size, rows):
    assert read_table(f"name,kind,amount\n{rows}\n", size).rows == rows.splitlines()


@any_block_size
@pytest.mark.parametrize(
    ("text", "line"),
    [
        (BELOW.replace("Total", "All persons"), 4),
        (ABOVE.replace("Total", "All areas"), 2),
        (table(NORTH, SOUTH, TOTALS).replace("Total", "All other local areas"), 6),
        ("item,amount\na,50\nb,50\nAll items,100\nc,7\nd,9\n", 4),
        (long_groups("All areas"), 602),
        (table([f"All Saints,{n}" for n in range(30)], ["Total,435", "a,1"], header="school,n"), 32),
    ],
    ids=range(6),
)
def test_all_and_some_words_is_a_label_whose_sums_are_checked(size, text, line):
    assert answers(text, max(size, len(text) // 20), f"line {line}: .* is a subtotal") == ["0"]


def test_all_saints_is_data():
    assert len(read_table(BELOW.replace("Total", "All Saints").replace("4645", "4000").replace("2333", "9")).rows) == 6


ENGLAND = [row.replace("Total", "England") for row in TOTALS]


@any_block_size
@pytest.mark.parametrize(
    ("text", "line"),
    [
        (BELOW.replace("Total", "England"), 4),
        (ABOVE.replace("Total", "Both sexes"), 2),
        (table(*zip(NORTH, ENGLAND, SOUTH, strict=True)), 3),
        (table(NORTH, ENGLAND, SOUTH), 4),
        (BELOW.replace("Total", "England").replace("1234", "-1234").replace("4645", "2177"), 4),
        (BELOW.replace("Total", "England").replace("4645", "4646"), 4),
        (BELOW.replace("Total", "").replace("\n2", "\nUK,A,EUR,2").replace("year", "country,code,unit,year"), 4),
        ("year,code,area,n\n2020,E1,N,5\n2020,E2,S,6\n2020,E0,UK,11\n2021,E1,N,7\n2021,E2,S,8\n2021,E0,UK,15\n", 4),
        ("area,when,n\nN,2020,51\nS,2020,62\nUK,2020,113\nN,2021,71\nS,2021,82\nUK,2021,153\n", 4),
        ("year,area,a,b\n2020,N,2000,1\n2020,S,62,1\n2020,UK,2062,1\n2021,N,71,1\n2021,S,82,1\n2021,UK,153,1\n", 4),
        (table(["2019,North,0", "2019,South,7", "2019,England,7"], *zip(NORTH, SOUTH, ENGLAND, strict=True)), 4),
    ],
    ids=range(11),
)
def test_a_name_that_has_the_sum_of_each_group_stops_the_read(size, text, line):
    assert answers(text, size, f"line {line}: .* is a subtotal") == ["0"]
    assert read_table(text, size, footer=0).rows == text.splitlines()[1:]


@pytest.mark.parametrize("order", list(permutations(range(3))), ids=str)
def test_such_a_name_is_found_however_the_table_is_sorted(order):
    rows = []
    for year, (sex, more) in product(range(2000, 2003), (("F", 0), ("M", 17))):
        counts = {f"Area {n}": n * n + year + more for n in range(400)}
        rows += [(str(year), area, sex, str(n)) for area, n in {**counts, "England": sum(counts.values())}.items()]
    rows.sort(key=itemgetter(*order))
    assert answers(table(map(",".join, rows), header="year,area,sex,n"), match="England.* is a subtotal") == ["0"]


@pytest.mark.parametrize(
    "text",
    [
        BELOW.replace("Total", "East").replace("2333", "900"),
        "year,name,n\n2020,A,1\n2020,B,2\n2020,C,3\n2021,A,2\n2021,B,2\n2021,C,4\n",
        table(*([f"{year},A,25", f"{year},B,25", f"{year},C,50"] for year in range(2010, 2020))),
    ],
    ids=["once", "small", "constant"],
)
def test_a_name_that_has_such_a_sum_by_chance_is_data(text):
    assert read_table(text).rows == text.splitlines()[1:]


@pytest.mark.parametrize("size", [4000, 1 << 20])
@pytest.mark.parametrize(
    "text",
    [
        long_groups(""),
        table(
            ["A,x,y,North,1234", "A,x,y,North,3411", "A,x,y,,4645", "A,x,y,South,7"], header="firm,unit,book,region,n"
        ),
    ],
    ids=["long", "short"],
)
def test_an_empty_label_is_found_in_any_column_before_the_amounts(size, text):
    assert answers(text, size, "is a subtotal") == ["0"]


def test_any_label_is_found_above_a_few_closing_rows():
    text = table(["a,3"] * 600, ["Sum,1800"], ["b,2"] * 10, header="account,amount")
    assert answers(text, 1000, "line 602: .* is a subtotal") == ["0"]
