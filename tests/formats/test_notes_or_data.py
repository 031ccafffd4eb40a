"""A row that may be data is never passed over as a footer without a question."""

import pytest

from loadstone.runtime.errors import LoadstoneError
from tests.support.reading import read_table

FIRMS = "company,revenue\nAcme,50\nBolt,50\n"
TASKS = "name,city\nAnn,Rome\nBo,Oslo\n"
LONG_NAME = "The Procter and Gamble Manufacturing Co.,\n"
any_block_size = pytest.mark.parametrize("size", [7, 1 << 20])


def answers(text, size=1 << 20):
    """The rows that each offered answer loads."""
    with pytest.raises(LoadstoneError, match="may be a") as caught:
        read_table(text, size)
    return [read_table(text, size, footer=fix.value).rows for fix in caught.value.fixes]


@any_block_size
@pytest.mark.parametrize(
    ("table", "doubtful", "footer"),
    [
        (FIRMS, LONG_NAME, ""),
        (FIRMS, LONG_NAME + "Cole,\nMax,7\n", ""),
        (FIRMS, LONG_NAME, "Source: ERP,\nAsk Ann,\n"),
        (FIRMS, LONG_NAME, "Total,100\n"),
        (FIRMS, LONG_NAME, "(3 rows)\n"),
        (FIRMS + "\nCole,7\nDyer,8\n", "\nProcter and Gamble,\n", ""),
        (FIRMS, "\nCole,\n", "Source: ERP,\n"),
        (FIRMS, "*Old Auto Parts,\n", ""),
        (FIRMS, "NB Power,\n", ""),
        (FIRMS, "Copyright Agency,\n", ""),
        (FIRMS, "[Old] Cole Ltd,\n", ""),
        (TASKS, "* call the bank,\n", ""),
        (TASKS, "Source: a memoir,\n", ""),
        ("item,owner,qty,price\na,Ann,1,2\nb,Bo,5,7\n", "Note: call back,Cy,,\n", ""),
        ("ticker,price\nABC,5\nXYZ,7\n", "END,\n", ""),
        ("item,qty,note\nBooks,5,old\nTapes,7,\n", "Records,2,\n", ""),
        (FIRMS, ",100\n", ""),
        (FIRMS, ",100\n", "Source: ERP,\n"),
        ("company,won,lost\nAcme,50,5\nBolt,50,5\n", ",100,10\n", ""),
        ("company,won,lost\nAcme,50,5\nBolt,50,5\n", "Total Oil,100,10\n", ""),
    ],
)
def test_it_asks_about_last_rows_that_fit_the_columns(size, table, doubtful, footer):
    assert answers(table + doubtful + footer, size) == [
        [line for line in text.splitlines()[1:] if line] for text in (table, table + doubtful)
    ]


def test_a_last_row_may_be_worded_like_the_title():
    without, every = answers("Store 1,\n\nstore,sales\nStore 2,5\nStore 3,8\nStore 4,\n")
    assert every == [*without, "Store 4,"]


@pytest.mark.parametrize(
    ("table", "footer"),
    [
        (FIRMS, "Source: ERP,\n"),
        (FIRMS, "* Excludes returns,\n"),
        (FIRMS, "[1] Excludes returns,\n"),
        (FIRMS, "Copyright 2024 Acme,\n"),
        (FIRMS, "Generated on 2024-01-31,\n"),
        (FIRMS, "END,\n"),
        (FIRMS, "\n,100\n"),
        (FIRMS, "Total,100\nAll figures are still provisional,\n"),
        (FIRMS, ",\nAll figures are still provisional,\n"),
        (FIRMS, "\nDeals,\nCopyright (c) 2000-2024 Acme,\n"),
        (TASKS, "\nSource: ERP,\n"),
        (TASKS, "Source: ERP\n"),
        ("id,name\n1,Ann\n2,Bo\n", "All figures are still provisional,\n"),
        ("company,revenue\nAcme,1234\nBolt,3411\n", ",4645\n"),
    ],
)
def test_a_plain_footer_needs_no_question(table, footer):
    assert read_table(table + footer).rows == table.splitlines()[1:]


@any_block_size
def test_an_answer_covers_other_pages_only_if_they_end_with_the_same_line(size):
    rows, name = FIRMS.splitlines()[1:], LONG_NAME.strip()
    assert answers((FIRMS + LONG_NAME) * 2, size) == [rows * 2, [*rows, name] * 2]
    assert answers(FIRMS + LONG_NAME + FIRMS, size) == [[*rows, name, *rows]]
    with pytest.raises(LoadstoneError, match="line 4: "):
        read_table(FIRMS + LONG_NAME + FIRMS + "Source: ERP,\n", size, footer=1)


def test_a_starred_name_is_not_dropped_for_one_small_sum():
    text = FIRMS + "* Cole,100\nDyer,7\n"
    with pytest.raises(LoadstoneError, match="line 4: "):
        read_table(text)
    assert read_table(text, footer=0).rows == text.splitlines()[1:]
