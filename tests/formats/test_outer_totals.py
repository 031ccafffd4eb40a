"""A first or last row that may be a total never loads without a question, and sums by chance raise none."""

import gzip
import random

import openpyxl
import pytest

from loadstone.runtime.errors import LoadstoneError
from tests.support.reading import Pieces, read_table

SALES = ["North,1200", "South,3400", "East,560"]
COSTS = ["North,1200,300", "South,3400,410", "East,560,220", "West,780,150"]
any_block_size = pytest.mark.parametrize("size", [7, 1 << 20])
either_end = pytest.mark.parametrize("is_first", [True, False], ids=["first", "last"])


def table(rows, row, is_first):
    header = ",".join(["region", "sales", "cost", "share"][: row.count(",") + 1])
    return "\n".join([header, *([row, *rows] if is_first else [*rows, row])]) + "\n"


def question(text, size=1 << 20, **options):
    with pytest.raises(LoadstoneError) as caught:
        read_table(text, size, **options)
    return str(caught.value)


@any_block_size
@either_end
@pytest.mark.parametrize(
    ("rows", "row"),
    [
        (COSTS, "All regions,5940,1080"),
        (COSTS, "England,5940,270"),
        (COSTS, "England,5940,2000"),
        ([*SALES, "West,780", "Mid,910"], "England,6850"),
        (SALES, "England,5160"),
        (SALES, "UK Total,5160"),
        (SALES, "Total,9000"),
        (SALES, "Total for May,9000"),
        (["North,1234", "South,3411"], "England,4645"),
        (["North,50", "South,50"], "All,100"),
        (["North,1200", "South,-345", "East,560"], "England,1415"),
        (["North,$0.25", "South,$0.61", "East,$0.47"], "England,$1.33"),
        (["North,1200.4", "South,3400.3", "East,560.2"], "England,5161.0"),
        ([f"E{n},{row}" for n, row in enumerate(SALES)], "E9,England,5160"),
        ([f"2024,{row}" for row in SALES], "2024,England,5160"),
        ([f"R{n},{n}" for n in range(300)], "England,44850"),
    ],
    ids=lambda each: each if isinstance(each, str) else len(each),
)
def test_it_asks_about_a_row_that_may_be_a_total(size, is_first, rows, row):
    text, key = table(rows, row, is_first), "skip_after_header" if is_first else "footer"
    error = question(text, size)
    assert all(part in error for part in (f"line {2 if is_first else len(rows) + 2}:", f"{key}: 1", f"{key}: 0"))
    assert read_table(text, size, **{key: 1}).rows == rows
    assert read_table(text, size, **{key: 0}).rows == read_table(text, size, footer=0).rows == text.splitlines()[1:]


@either_end
@pytest.mark.parametrize(
    "values",
    [
        (1, 2, 3),
        (50, 50, 100),
        (250, 750, 1000),
        (10, 20, 30, 60),
        (1, 1, 1, 1, 1, 5),
        (0, 0, 1234, 0, 1234),
        (*[0] * 150, 1, 2, 3),
        (1234, -500, -734, 0),
        tuple(2**n for n in range(14)),
    ],
    ids=lambda values: str(values[-5:]),
)
def test_a_sum_by_chance_is_data(is_first, values):
    *rows, row = (f"R{n},{value},{value * 12}" for n, value in enumerate(values))
    if len(values) < 6:
        assert len(read_table(table(rows, row, is_first)).rows) == len(values)
    *rows, row = (f"R{n},{value}" for n, value in enumerate(values))
    assert len(read_table(table(rows, row, is_first)).rows) == len(values)


def test_random_tables_hardly_ever_raise_a_question():
    chance, stops = random.Random(1), 0
    for _ in range(300):
        most, step = chance.choice([5, 20, 100, 1000]), chance.choice([1, 10, 50])
        *rows, row = (f"R{n},{step * chance.randint(1, most)}" for n in range(chance.randint(3, 8)))
        try:
            read_table(table(rows, row, False))
        except LoadstoneError:
            stops += 1
    assert stops <= 1


@any_block_size
def test_an_answer_about_one_end_leaves_the_other_checked(size):
    text = table(SALES, "Total,5160", True)
    assert read_table(text + "Checked,12\n", size, footer=1).rows == SALES
    assert "add up to 5160" in question(text + "Total,9000\n", size, skip_after_header=1)
    assert read_table(text + "Total,5160\n", size, skip_after_header=1).rows == SALES


@any_block_size
def test_a_note_does_not_hide_the_total_above_it(size):
    assert "footer: 2" in question(table(SALES, "England,5160", False) + "Source: ERP\n", size)


def test_a_first_total_may_be_rounded_as_a_last_one_may():
    rows = [f"A{n},{n},{n + 1},{n + 3}" for n in (101, 112, 123, 134, 145, 156)]
    assert read_table(table(rows, "Total,771,777,790", True)).rows == rows


@any_block_size
@pytest.mark.parametrize("sniff", [True, False])
def test_stated_rows_below_the_header_are_left_out(size, sniff):
    rows = [f"R{n},{n}" for n in range(200)]
    found = read_table(table(rows, "R,1", False), size, skip_after_header=90, header=True, sniff=sniff)
    assert (found.rows, len(found.passed_over)) == ([*rows[90:], "R,1"], 90)


ENGLAND, WALES = ["a,1234", "b,3411"], ["c,1234", "d,2767"]


def joined(*pages):
    return "".join(f"{line}\n" for page in pages for line in ["name,amount", *page])


@any_block_size
@either_end
def test_it_asks_about_the_totals_of_each_page(size, is_first):
    pages = [(ENGLAND, "England,4645"), (WALES, "Wales,4001")]
    text = joined(*([row, *rows] if is_first else [*rows, row] for rows, row in pages))
    key = "skip_after_header" if is_first else "footer"
    assert all(part in question(text, size) for part in ("England", f"{key}: 1", f"{key}: 0"))
    assert read_table(text, size, **{key: 1}).rows == ENGLAND + WALES
    assert len(read_table(text, size, **{key: 0}).rows) == 6


@any_block_size
def test_it_offers_no_setting_that_would_skip_the_data_of_another_page(size):
    error = question(joined(ENGLAND, ["Wales,4001", *WALES]), size)
    assert "Wales" in error
    assert "skip_after_header: 1" not in error
    error = question(joined([*ENGLAND, "England,4645"], WALES), size)
    assert "England" in error
    assert "footer: 1" not in error
    assert "England" in question(joined([*ENGLAND, "England,4645"], [*WALES, "Checked,7"]), size, footer=1)


@any_block_size
def test_a_total_may_be_that_of_its_page_or_of_all_pages(size):
    rows = ENGLAND + WALES
    text = joined(["Total,4645", *ENGLAND], ["Total,4001", *WALES])
    assert read_table(text, size).rows == read_table(text, size, skip_after_header=1).rows == rows
    assert read_table(joined(["Total,8646", *ENGLAND], WALES), size).rows == rows
    assert read_table(joined(["Total,4645", *ENGLAND], [*WALES, "Total,4001"]), size).rows == rows
    assert read_table(joined([*ENGLAND, "Total,4645"], [*WALES, "Total,9"]), size, footer=1).rows == rows
    assert "add up to 4001" in question(text.replace("4001", "5000"), size)
    assert "UK" in question(joined(["UK,8646", *ENGLAND], WALES), size)
    assert "UK" in question(joined(ENGLAND, [*WALES, "UK,8646"]), size)


@either_end
def test_more_pages_need_no_more_reads(is_first, monkeypatch):
    reads, read = [], Pieces.chunks
    monkeypatch.setattr(Pieces, "chunks", lambda self: reads.append(1) or read(self))
    page, counts = ["Total,4645", *ENGLAND] if is_first else [*ENGLAND, "England,4645"], []
    for pages in (40, 80):
        reads.clear()
        assert read_table(joined(*[page] * pages), 200, footer=None if is_first else 1).rows == ENGLAND * pages
        counts.append(len(reads))
    assert counts[0] == counts[1]


@any_block_size
def test_the_row_below_the_skipped_ones_is_checked(size):
    assert read_table(joined([",EUR", "Total,4645", *ENGLAND]), size, skip_after_header=1).rows == ENGLAND
    text = joined([",EUR", "England,4645", *ENGLAND])
    assert all(part in question(text, size, skip_after_header=1) for part in ("skip_after_header: 2", "footer: 0"))
    assert read_table(text, size, skip_after_header=2).rows == ENGLAND
    assert read_table(text, size, skip_after_header=1, footer=0).rows == ["England,4645", *ENGLAND]


@any_block_size
@pytest.mark.parametrize("empty", [",", ""])
def test_an_empty_row_below_the_header_counts(size, empty):
    assert read_table(joined([empty, *ENGLAND]), size, skip_after_header=1).rows == ENGLAND
    assert "skip_after_header: 2" in question(joined([empty, "England,4645", *ENGLAND]), size)


@any_block_size
def test_skipped_lines_are_counted_from_the_end_of_the_header(size):
    text = 'name,"net\namount"\nx,1\na,1234\nb,3411\n'
    assert read_table(text * 2, size, skip_after_header=1).rows == ENGLAND * 2


@any_block_size
@pytest.mark.parametrize("row", ["England,4645", "Total,9000"])
def test_both_answers_leave_out_the_note_below_a_total(size, row):
    text = joined([*ENGLAND, row, "Source: ONS"])
    error = question(text, size)
    assert "footer: 2" in error
    assert "footer: 1" in error
    assert "footer: 0" not in error
    assert read_table(text, size, footer=1).rows == [*ENGLAND, row]


@either_end
def test_it_asks_about_a_net_total_of_many_rows(is_first):
    values = [(1000 + 37 * n) * (-1) ** n for n in range(41)]
    rows = [f"R{n},{value}" for n, value in enumerate(values)]
    assert "may be a total" in question(table(rows, f"England,{sum(values)}", is_first))
    assert len(read_table(table(rows, "England,1500", is_first)).rows) == 42


def ledger(count=400):
    """Gains and losses that nearly cancel out, so that their sum is smaller than most of them."""
    chance = random.Random(count)
    cents = [chance.randint(-900_000, 900_000) for _ in range(count)]
    cents[count // 2] -= sum(cents) + 41237
    return cents


GAINS = [100_000 + 37 * n for n in range(200)]
NETS = {
    "mixed": ledger(),
    "one loss in the middle": [*GAINS, -2 * sum(GAINS) + 41237, *GAINS],
    "zeros at both ends": [*[0] * 200, 12345, 28892, *[0] * 200],
}
AMOUNT_FORMATS = {
    "plain": lambda cents: f"{cents / 100:.2f}",
    "whole": str,
    "accounting": lambda cents: f'"(${-cents / 100:,.2f})"' if cents < 0 else f'"${cents / 100:,.2f}"',
    "german": lambda cents: f'"{abs(cents) / 100:_.2f}{"-" * (cents < 0)}"'.replace(".", ",").replace("_", "."),
}
large_or_small = pytest.mark.parametrize("size", [600, 1 << 20])


def named(values, write=str):
    return [f"R{n},{write(value)}" for n, value in enumerate(values)]


@large_or_small
@either_end
@pytest.mark.parametrize("write", AMOUNT_FORMATS.values(), ids=AMOUNT_FORMATS)
@pytest.mark.parametrize("values", NETS.values(), ids=NETS)
def test_it_asks_about_a_net_total_whatever_the_size(size, is_first, write, values):
    rows, key = named(values, write), "skip_after_header" if is_first else "footer"
    text = "\n".join(["region,sales", *([f"England,{write(sum(values))}", *rows][:: 1 if is_first else -1])]) + "\n"
    assert all(part in question(text, size) for part in ("England", "may be a total", f"{key}: 1"))
    assert len(read_table(text, size, **{key: 1}).rows) == len(rows)
    assert len(read_table(text.replace(f"England,{write(sum(values))}", "Wales,77"), size).rows) == len(rows) + 1


@large_or_small
@either_end
@pytest.mark.parametrize("page", [0, 1, 2, "all"])
def test_it_asks_about_a_net_total_on_any_page(size, is_first, page):
    pages = [named(ledger(count)) for count in (150, 200, 250)]
    own = pages[(0 if is_first else 2) if page == "all" else page]
    own.insert(0 if is_first else len(own), f"England,{-41237 * (3 if page == 'all' else 1)}")
    assert "England" in question(joined(*pages), size)


@large_or_small
def test_a_stated_footer_is_no_part_of_a_first_net_total(size):
    assert "England" in question(joined(["England,-41237", *named(ledger()), "Checked,500"]), size, footer=1)


@large_or_small
@either_end
@pytest.mark.parametrize("above", ["", "pending", "n/a"])
def test_a_net_total_is_found_in_a_column_whose_numbers_start_late(size, is_first, above):
    rows = [*(f"S{n},{above}" for n in range(150)), *named(ledger())]
    assert "England" in question(table(rows, "England,-41237", is_first), size, header=True)


@large_or_small
@either_end
def test_two_net_sums_need_no_question(size, is_first):
    chance = random.Random(2)
    pairs = [(chance.randint(-800, 999), chance.randint(-800, 999)) for _ in range(400)]
    rows = [f"R{n},{one},{other}" for n, (one, other) in enumerate(pairs)]
    total = "England,{},{}".format(*map(sum, zip(*pairs, strict=True)))
    assert read_table(table(rows, total, is_first), size).rows == rows


@pytest.mark.parametrize(
    "values",
    [
        ledger(),
        [each * sign for each in range(3, 203) for sign in (1, -1)],
        [*GAINS, -500, *GAINS],
        range(-900, 700, 7),
    ],
    ids=["mixed", "balanced", "late refund", "ascending"],
)
def test_an_ordinary_signed_column_needs_no_second_read(values, monkeypatch):
    reads, read = [], Pieces.chunks
    monkeypatch.setattr(Pieces, "chunks", lambda self: reads.append(1) or read(self))
    read_table(joined(named(values)), 600, footer=0)
    unchecked = len(reads)
    assert len(read_table(joined(named(values)), 600).rows) == len(values)
    assert len(reads) == 2 * unchecked


@large_or_small
@either_end
def test_a_sum_is_found_in_any_column_of_a_wide_table(size, is_first):
    rows = [f"R{n},{'0,' * 40}{value}" for n, value in enumerate(GAINS)]
    total, header = f"England,{'0,' * 40}{sum(GAINS)}", ",".join(["name", *(f"v{n}" for n in range(41))])
    assert "England" in question("\n".join([header, *([total, *rows] if is_first else [*rows, total])]), size)


@any_block_size
@pytest.mark.parametrize("total", ["England,4645", "Total,9000"])
@pytest.mark.parametrize("last", [WALES, ["c,1234"]])
def test_it_offers_no_skip_that_would_lose_the_first_row_of_a_later_page(size, total, last):
    error = question(joined([total, *ENGLAND], ["Wales,4001", *WALES], last), size)
    assert all(part in error for part in ("line 2:", "split the file", "skip_after_header: 0"))
    assert "skip_after_header: 1" not in error


@any_block_size
def test_it_offers_no_skip_that_would_reach_past_the_total_of_another_page(size):
    for pages in ([["", "England,4645", *ENGLAND], ["Total,4001", *WALES]][::step] for step in (1, -1)):
        assert "skip_after_header: 2" not in question(joined(*pages), size)


@large_or_small
def test_it_offers_to_skip_net_totals_that_start_every_page(size):
    text = joined(*(["England,-41237", *named(ledger(count))] for count in (150, 200)))
    assert all(part in question(text, size) for part in ("line 2:", "each header", "skip_after_header: 1"))
    assert len(read_table(text, size, skip_after_header=1).rows) == 350


@either_end
@pytest.mark.parametrize("kind", ["fixed widths", "workbook", "gzip"])
def test_it_asks_about_a_net_total_in_a_large_file_of_any_kind(db, cli, small_blocks, monkeypatch, kind, is_first):
    text = table(named(ledger()), "England,-41237", is_first)
    rows = [line.split(",") for line in text.splitlines()]
    if kind == "fixed widths":
        lines = "".join(f"{name:8}{amount:>12}\n" for name, amount in rows)
        result = cli.load(lines, "--create", "--widths", "region:8,sales:12", name="in.dat")
    elif kind == "workbook":
        monkeypatch.setattr("loadstone.formats.workbooks.reader._CELLS_IN_BATCH", 100)
        book = openpyxl.Workbook()
        for row in [rows[0], *([name, int(amount)] for name, amount in rows[1:])]:
            book.active.append(row)
        book.save("in.xlsx")
        result = cli.load_from("in.xlsx", "--create")
    else:
        result = cli.load(gzip.compress(text.encode()), "--create", name="in.csv.gz")
    assert result.code
    assert '"England, -41237" may be a total' in result.err


@pytest.mark.parametrize("size", [600, 1200, 1 << 20])
def test_a_stated_footer_does_not_hide_a_first_total(size):
    total = sum(GAINS)
    assert "England" in question(joined([f"England,{total}", *named(GAINS), f"Total,{total}"]), size, footer=1)


def test_a_subtotal_with_no_label_is_found_in_any_column_of_a_wide_table():
    zeros, header = "0," * 20, ",".join(["name", *(f"v{n}" for n in range(21))])
    group = [*(f"R{n},{zeros}{value}" for n, value in enumerate(GAINS[:6])), f",{zeros}{sum(GAINS[:6])}"]
    assert "is a subtotal" in question("\n".join([header, *group, *group, f"Z,{zeros}5"]))


@either_end
@pytest.mark.parametrize("label", ["Net total", "Gross Total", "Overall total", "FINAL TOTAL", "Quarterly total"])
def test_a_total_with_a_word_before_it_must_agree_with_the_rows(is_first, label):
    assert "add up to 5160" in question(table(SALES, f"{label},9000", is_first))


def test_a_name_that_ends_with_total_may_have_the_largest_value():
    assert len(read_table(table(SALES, "Colgate Total,9000", False)).rows) == 4


BALANCED = "account,memo,amount\nCash,a,120.50\nSales,b,-100.25\nTax,c,-20.25\n"


@any_block_size
@pytest.mark.parametrize("label", ["Total", "Net total", "Total for May"])
def test_a_total_of_zero_ends_a_balanced_ledger(size, label):
    assert read_table(f"{BALANCED}{label},,0.00\n", size).rows == BALANCED.splitlines()[1:]


@pytest.mark.parametrize(
    "text",
    [
        BALANCED + ",,0.00\n",
        BALANCED + "Total for May,d,0.00\n",
        BALANCED.replace("amount\n", "amount\nTotal for May,,0.00\n"),
        BALANCED + "Total,,0.00\nCash,d,5\nSales,e,-5\n",
    ],
    ids=range(4),
)
def test_any_other_total_of_zero_stops_the_read(text):
    question(text)
    assert read_table(text, footer=0).rows == text.splitlines()[1:]


@pytest.mark.parametrize("text", [BALANCED + "Fees,,0.00\n", "item,memo,n\na,x,0\nb,,0\nTotal loss,,0\n"], ids=range(2))
def test_a_zero_is_data_with_no_label_of_a_total_or_nothing_to_cancel_out(text):
    assert read_table(text).rows == text.splitlines()[1:]
