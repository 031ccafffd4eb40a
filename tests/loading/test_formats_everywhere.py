"""Each format and wrapping through each way of reading files, with rejects, receipts and replay."""

import io
import json
import tarfile
from pathlib import Path

import pytest

from tests.support.avro import as_avro
from tests.support.graphs import step, transformation
from tests.support.loadstone import write
from tests.support.workbooks import saved, workbook

# The second row is too large for the table, until that is altered.
ROWS = [{"id": 1, "name": "Bär"}, {"id": 300_000, "name": "Bo"}]
CSV = "id,name\n1,Bär\n300000,Bo\n"
XML = '<a><n>2</n><r id="1"><name>Bär</name></r><r id="300000"><name>Bo</name></r></a>'
FIXED = "HDR20240131\n     1Bär\n300000Bo \nTRL00002\n"
AVRO = as_avro({"id": "long", "name": "string"}, ROWS)


def tarred(name, content):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as archive:
        entry = tarfile.TarInfo(name)
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue()


FILES = {
    "report.csv": (f"Stock in May\n\n{CSV}(2 rows)\n", {}),
    "in.json": (json.dumps({"data": {"items": ROWS}}), {"records": "data.items"}),
    "in.xml": (XML, {"records": "r"}),
    "in.avro": (AVRO, {}),
    "in.txt": (FIXED, {"widths": "id:6,name:3"}),
    "in.xlsx": (saved(workbook(may=[["id", "name"], *(list(row.values()) for row in ROWS)])), {"sheet": "may"}),
    "csv.tar.gz": (tarred("a.csv", CSV.encode()), {}),
    "avro.tar.gz": (tarred("a.avro", AVRO), {}),
    "fixed.tar.gz": (tarred("a.txt", FIXED.encode()), {"widths": "id:6,name:3"}),
}
each_file = pytest.mark.parametrize("name", FILES)


@pytest.fixture(autouse=True)
def _table(db, name):
    db("CREATE TABLE t (id smallint, name text)")
    write(name, FILES[name][0])


def flags(name):
    return [part for key, value in FILES[name][1].items() for part in (f"--{key}", value)]


@each_file
def test_inspect_and_a_load_with_its_receipt_and_a_replay(db, cli, name):
    assert cli("inspect", name, *flags(name), "--json").json["rows"] == [["1", "Bär"], ["300000", "Bo"]]
    assert cli.load_from(name, *flags(name), "--error-limit", "1").counts == {"inserted": 1, "rejected": 1}
    assert cli.load_from(name, *flags(name)).counts == {}
    db("ALTER TABLE t ALTER id TYPE int")
    assert cli.on_table("rejects", "replay").counts == {"inserted": 1}
    assert db.rows() == [(1, "Bär"), (300_000, "Bo")]


@each_file
def test_a_reject_is_exported_corrected_and_replayed(db, cli, name):
    cli.load_from(name, *flags(name), "--error-limit", "1")
    assert cli.on_table("rejects", "export", "fix.txt").code == 0
    Path("fix.txt").write_text(Path("fix.txt").read_text().replace("300000", "     3"))
    assert cli.on_table("rejects", "replay", "fix.txt").counts == {"inserted": 1}
    assert db.rows() == [(1, "Bär"), (3, "Bo")]


@each_file
def test_file_input_with_its_receipt_and_a_replay(db, cli, name):
    read = step("In", "file_input", path=name, **FILES[name][1])
    job = transformation(read, step("Out", "table_output", table="t")) | {"error_limit": 1, "reload": "changed"}
    for _ in range(2):
        result = cli.graph(job)
        assert (result.code, db.rows()) == (0, [(1, "Bär")]), result.err
    db("ALTER TABLE t ALTER id TYPE int")
    assert cli.on_table("rejects", "replay").counts == {"inserted": 1}
    assert db.rows() == [(1, "Bär"), (300_000, "Bo")]
