"""Values of every common PostgreSQL type come back as they were: table to table, and through each file format."""

import datetime
import json
import random
import struct
import uuid
from decimal import Decimal
from pathlib import Path

import pytest
from pyarrow import parquet

from tests.support.graphs import step, transformation

ROWS = 40
_PIECES = ["a", "Zoë", " ", ",", '"', "'", "\\", "{", "}", "NULL", "\n", "\r\n", "\t", "😀", "007", "=1", "[", "\\N"]


def _text(chance):
    return "x" + "".join(chance.choices(_PIECES, k=chance.randrange(6)))


def _number(chance, digits=20, scale=12):
    return f"{Decimal(chance.randrange(-(10**digits), 10**digits)).scaleb(-chance.randrange(scale + 1)):f}"


def _moment(chance):
    return datetime.datetime.min + datetime.timedelta(microseconds=chance.randrange(3 * 10**17))


def _array(of):
    def element(chance):
        return "NULL" if chance.random() < 0.2 else '"' + of(chance).replace("\\", "\\\\").replace('"', '\\"') + '"'

    return lambda chance: "{" + ",".join(element(chance) for _ in range(chance.randrange(4))) + "}"


def _bits(format):
    return lambda chance: repr(struct.unpack(format, chance.randbytes(struct.calcsize(format)))[0])


def _integer(bits):
    return lambda chance: str(chance.randrange(-(2**bits), 2**bits))


def _json(chance):
    return json.dumps({"z": _text(chance), "a": [chance.random(), None, True]})


# Each type, with a source of random values and the values at its edges.
TYPES = {
    "smallint": (_integer(15), ["-32768"]),
    "integer": (_integer(31), ["0"]),
    "bigint": (_integer(63), ["-9223372036854775808", "9223372036854775807"]),
    "numeric": (_number, ["1.5", "0.125", "1.10", "0", "0.00"]),
    "numeric(60, 10)": (lambda chance: _number(chance, 45, 10), ["NaN"]),
    "numeric(12, 2)": (lambda chance: _number(chance, 9, 2), ["-0.01"]),
    "numeric(3, 3)": (lambda chance: f"0.{chance.randrange(1000):03}", ["-0.5"]),
    "real": (_bits("f"), ["0.1", "NaN"]),
    "double precision": (_bits("d"), ["0.1", "0.30000000000000004", "Infinity", "-Infinity", "NaN", "1e22"]),
    "money": (lambda chance: _number(chance, 9, 2), []),
    "boolean": (lambda chance: chance.choice("tf"), []),
    "text": (_text, ["", " ", "NULL", "007"]),
    "character varying(40)": (_text, []),
    "character(40)": (_text, []),
    "bytea": (lambda chance: "\\x" + chance.randbytes(chance.randrange(9)).hex(), []),
    "uuid": (lambda chance: str(uuid.UUID(int=chance.getrandbits(128))), []),
    "date": (lambda chance: str(_moment(chance).date()), ["infinity", "-infinity", "0044-03-15 BC"]),
    "time": (lambda chance: str(_moment(chance).time()), ["24:00:00"]),
    "timetz": (lambda chance: f"{_moment(chance).time()}+05:30", []),
    "timestamp": (
        lambda chance: str(_moment(chance)),
        ["infinity", "0044-03-15 10:00 BC", "2026-01-01 10:00:00.000001"],
    ),
    "timestamptz": (lambda chance: f"{_moment(chance)}-03:30", ["-infinity", "0044-03-15 10:00+00 BC"]),
    "interval": (lambda chance: f"{chance.randrange(-30, 30)} mons -3 days {_moment(chance).time()}", ["0"]),
    "json": (_json, ['{"a": 1,  "a": 2}']),
    "jsonb": (_json, ["[]", '{"n": 1234567890123456789.10}']),
    "inet": (lambda chance: f"10.0.0.{chance.randrange(256)}/8", ["::1"]),
    "cidr": (lambda chance: f"10.{chance.randrange(256)}.0.0/16", []),
    "macaddr": (lambda chance: chance.randbytes(6).hex(":"), []),
    "bit varying": (lambda chance: f"{chance.getrandbits(9):09b}", []),
    "point": (lambda chance: f"({chance.random()},1)", []),
    "int4range": (lambda chance: f"[{chance.randrange(9)},10)", ["empty"]),
    "tsvector": (lambda chance: f"a:{chance.randrange(1, 9)} b", []),
    "integer[]": (_array(_integer(31)), []),
    "bigint[]": (_array(_integer(63)), ["{{1,2},{3,4}}", "[0:1]={1,2}"]),
    "numeric[]": (_array(_number), ["{1.10,NaN}"]),
    "double precision[]": (_array(_bits("d")), ["{Infinity}"]),
    "boolean[]": (_array(lambda chance: chance.choice("tf")), []),
    "text[]": (_array(_text), ['{"",NULL,"NULL"}']),
    "date[]": (_array(lambda chance: str(_moment(chance).date())), []),
    "jsonb[]": (_array(_json), []),
}
# What a format can hold of a type. A Parquet column has one scale. A cell has 15 digits, no scale and no empty text.
NARROWER = {
    # An empty element is NULL.
    "xml": {"text": (_text, [" ", "NULL", "007"])},
    "parquet": {"numeric": (lambda chance: f"{chance.randrange(10**20)}.{chance.randrange(1000):03}", ["1.100"])},
    "xlsx": {
        "text": (_text, ["NULL", "007", "_x000D_", "\x01"]),
        "numeric": (lambda chance: _number(chance) + "1", ["1.5", "0.125"]),
        "double precision": (lambda chance: f"{chance.random():.15g}", ["NaN", "Infinity"]),
    },
}
NARROWER["xls"] = NARROWER["xlsx"]
# With --create, a type that DuckDB works in comes back as the widest of its family.
WIDENED = ("smallint", "integer", "numeric(", "real", "character")


def fill(db, seed, with_edges, types=TYPES):
    chance, names = random.Random(seed), [f"c{index}" for index in range(len(types))]
    columns = ", ".join(f"{name} {type}" for name, type in zip(names, types, strict=True))
    db(f"CREATE TABLE source (id int, {columns}); CREATE TABLE target (LIKE source)")
    values = [
        [*edges * with_edges, None, *(make(chance) for _ in range(ROWS))][:ROWS] for make, edges in types.values()
    ]
    with db.connection.cursor().copy("COPY source FROM STDIN") as copy:
        for row in zip(range(ROWS), *values, strict=True):
            copy.write_row(row)
    return dict(zip(names, types, strict=True))


def differences(db, columns):
    """By type, the first value that has changed."""
    texts = ", ".join(f"{name}::text" for name in columns)
    before, after = (db(f"SELECT {texts} FROM {table} ORDER BY id") for table in ("source", "target"))
    cells = [each for pair in zip(before, after, strict=True) for each in zip(columns.values(), *pair, strict=True)]
    return {type: (one, other) for type, one, other in reversed(cells) if one != other}


def run(cli, *steps):
    result = cli.graph(transformation(*steps))
    assert result.code == 0, result.err


READ, WRITE = step("Read", "table_input", table="source"), step("Write", "table_output", table="target")


def test_table_to_table(cli, db):
    columns = fill(db, 1, with_edges=True)
    run(cli, READ, step("Some", "filter", condition="id >= 0"), step("Sort", "sort", by=["id"]), WRITE)
    assert differences(db, columns) == {}


def test_table_to_table_in_a_load(cli, db):
    columns = fill(db, 4, with_edges=True)
    assert cli.load_from(db.url, "--from-table", "source", table="target").counts == {"inserted": ROWS}
    assert differences(db, columns) == {}


@pytest.mark.parametrize(
    ("format", "seed"),
    [("xml", 1), ("xls", 1), ("tsv", 1), ("csv", 1), ("jsonl", 1), ("parquet", 1), ("parquet", 2), ("xlsx", 1)],
)
def test_through_a_file(cli, db, format, seed):
    types = TYPES | NARROWER.get(format, {})
    columns = fill(db, seed, with_edges=seed == 1, types=types)
    run(cli, READ, step("Out", "file_output", path=f"rows.{format}"))
    loaded = cli.load_from(f"rows.{format}", table="target")
    assert (loaded.code, differences(db, columns) if not loaded.code else loaded.err) == (0, {})
    db("TRUNCATE target")
    run(cli, step("Read", "file_input", path=f"rows.{format}"), WRITE | {"mode": "replace"})
    assert differences(db, columns) == {}


def test_a_new_table_gets_the_types_that_no_step_has_changed(cli, db):
    columns = fill(db, 3, with_edges=True)
    db("DROP TABLE target")
    inet = next(name for name, type in columns.items() if type == "inet")
    shout = step("Shout", "compute", columns=[{"name": "loud", "expression": f"upper({inet})"}])
    query = step("Query", "sql", query=f"SELECT *, {inet} AS again FROM input")
    run(cli, READ, shout, step("Sort", "sort", by=["id"]), query, WRITE | {"create": True})
    types = "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = %s::regclass"
    before, after = (dict(db(types, table)) for table in ("source", "target"))
    kept = [name for name, type in columns.items() if type.endswith("[]") or not type.startswith(WIDENED)]
    assert [after[name] for name in kept] == [before[name] for name in kept]
    assert (after["loud"], after["again"]) == ("text", "inet")
    assert differences(db, {name: columns[name] for name in kept}) == {}


def test_arrays_and_bytes_are_native_in_json_lines_and_parquet(cli):
    values = r"""'{1,NULL}'::int[] a, '{"x,y","\"q\""}'::text[] b, '{{t},{f}}'::bool[] c, '\x00ff'::bytea d"""
    outputs = [step(kind, "file_output", path=f"out.{kind}") for kind in ("jsonl", "parquet")]
    run(cli, step("Read", "table_input", query=f"SELECT {values}"), *outputs)
    lists = {"a": [1, None], "b": ["x,y", '"q"'], "c": [[True], [False]]}
    assert json.loads(Path("out.jsonl").read_text()) == lists | {"d": "\\x00ff"}
    assert parquet.read_table("out.parquet").to_pylist() == [lists | {"d": b"\0\xff"}]


def test_a_name_that_promises_another_format_is_refused(cli):
    rows = step("In", "fixed_rows", columns=["a", "b"], rows=[["1", "2"]])
    for name in ("r.ods", "r.csv.zip"):
        result = cli.graph(transformation(rows, step("Out", "file_output", path=name)))
        assert "file cannot be written" in result.json["error"]
        assert not Path(name).exists()
    run(cli, rows, step("Out", "file_output", path="r.tsv"))
    assert Path("r.tsv").read_text() == "a\tb\n1\t2\n"
