import pytest

from loadstone.runtime.errors import LoadstoneError
from tests.support.limits import read_under_cap
from tests.support.reading import read_table

COMMAS = b"," * 30_000_000


@pytest.mark.parametrize(
    ("make", "outcome"),
    [
        (lambda: b"a" + COMMAS + b"\n1,2\n", "line 1: it has over 20,000 fields, the limit"),
        (lambda: b"a,b\n1,2\n3" + COMMAS + b"4\n5,6\n", "2 rows"),
        (lambda: b'a,b\n1,"' + COMMAS + b'"\n5,6\n', "2 rows"),
        (lambda: b",".join(b"c%d" % number for number in range(100_000)) + b"\n", "over 20,000 fields"),
    ],
    ids=["header", "row", "quoted", "100,000 columns"],
)
def test_a_line_of_very_many_fields_takes_little_memory(make, outcome):
    assert outcome in read_under_cap(make(), "wide.csv")


@pytest.mark.parametrize(
    ("count", "message"),
    [(8000, "has 8,000 columns for the table, and a table can have at most 1,600"), (100_000, "over 20,000 fields")],
)
def test_a_new_table_of_too_many_columns_is_refused_before_its_rows_are_read(db, cli, count, message):
    header = ",".join(f"c{number}" for number in range(count))
    assert message in cli.load(f"{header}\n{','.join('1' * count)}\n", "--create").error


def test_a_wrong_encoding_is_one_error_and_a_few_damaged_rows_are_rejects():
    with pytest.raises(LoadstoneError, match=r"line 3: the file is not utf-8.* 2,B\\xe4r\n  encoding: NAME"):
        read_table(b"id,name\n1,Ada\n" + b"2,B\xe4r\n" * 100)
    assert len(read_table(b"id,name\n" + "1,Bär\n".encode() * 100 + b"2,B\xc3\n" * 30).rejects) == 30
