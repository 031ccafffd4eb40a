import pytest

from tests.support.loadstone import write


@pytest.fixture
def load(db, cli):
    db("CREATE TABLE t (sku int, qty int)")

    def run(name, content, rename="{Artikel-Nr: sku}"):
        source = f"{{path: {write(name, content)}, rename: {rename}}}"
        return cli("run", write("job.yaml", f"source: {source}\ntarget: t\nerror_limit: 1"), "--db", db.url, "--json")

    return run


def test_a_renamed_column_is_found_by_name_below_a_title_or_in_another_place(db, load):
    load("a.csv", "Stock report\n\nArtikel-Nr,qty\n1,10\n")
    load("b.csv", "Artikel-Nr,qty\n2,20\n")
    load("c.csv", "qty,artikel nr\n30,3\n")
    load("d.csv", "qty,sku\n40,4\n")
    assert db.rows() == [(1, 10), (2, 20), (3, 30), (4, 40)]


def test_a_missing_or_doubled_name_stops_the_load(load):
    assert "renames the column Artikel-Nr, which is not among the file's" in load("a.csv", "nr,qty\n1,2\n").error
    assert "renames a column to sku, which the file has too" in load("a.csv", "Artikel-Nr,sku\n1,2\n").error


@pytest.mark.parametrize(
    ("name", "content", "corrected"),
    [("a.csv", "sku,qty\nx,1\n", "5,1"), ("a.jsonl", '{"sku": "x", "qty": 1}\n', '{"sku": 5, "qty": 1}')],
)
def test_a_replay_renames_as_the_load_did(db, cli, load, name, content, corrected):
    assert load(name, content, "{sku: qty, qty: sku}").counts == {"rejected": 1}
    cli.on_table("rejects", "replay", "--set", f"1={corrected}")
    assert db.rows() == [(1, 5)]
