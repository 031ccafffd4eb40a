"""A table whose types came from a sample must be the one that a survey of the whole file gives."""

import json
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from loadstone.formats import infer
from loadstone.formats.batch import Batch, Origin
from loadstone.formats.options import ReadOptions
from loadstone.loading import survey
from tests.support.loadstone import write

VALUES = ["7", "-12", "0", "007", "1.50", "1.500", "1,5", "1e3", "9" * 19, "$5", "(12)", "n/a", "total", "", None]
VALUES += ["t", "f", "true", "FALSE", "2024-01-31", "2024-02-30", "2024-01-31 10:00:00", "2024-01-31T10:00:00+01:00"]
TYPES = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0"


def test_the_quick_proof_changes_no_guess(monkeypatch):
    def guess(seed):
        chance, guesser = random.Random(seed), infer.TypeGuesser(ReadOptions())
        usual = chance.sample(VALUES, chance.randint(1, 2))
        for _ in range(4):
            values = pa.array(chance.choices(usual if chance.random() < 0.7 else VALUES, k=2), pa.string())
            numbers = chance.choice([None, None, None, frozenset(), frozenset("v")])
            guesser.see(Batch({"v": values}, Origin("in", np.arange(2), values), numbers=numbers))
        return guesser.type_of("v"), guesser.remarks()

    quick = list(map(guess, range(300)))
    monkeypatch.setattr(infer._ColumnGuess, "_is_confirmed_by", lambda self, *_: not self._candidates)
    assert quick == list(map(guess, range(300)))


@pytest.mark.parametrize(
    ("usual", "last", "type", "options"),
    [
        ("7", "8", "bigint", []),
        ("7", "1.25", "numeric", []),
        ("7", "007", "text", ["--lineage"]),
        ("7", "n/a", "text", ["--mode", "merge", "--match", "id"]),
        ("", "2024-01-31", "date", []),
        ("2024-01-31", "2024-01-31 10:00:00", "timestamp without time zone", []),
        # As dates these would be a question, and as numbers the filter would be an error.
        ("01/02/2024", "soon", "text", []),
        ("7", "x", "text", ["--map", "w=upper(v)"]),
    ],
)
@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_late_value_gives_the_same_table_and_report(
    db, cli, small_blocks, monkeypatch, usual, last, type, options, format
):
    rows = list(enumerate([usual] * 600 + [last]))
    lines = ["id,v", *(f"{id},{value}" for id, value in rows)]
    if format == "jsonl":
        lines = [json.dumps({"id": id, "v": int(value) if value in ("7", "8") else value}) for id, value in rows]
    lines.insert(100, "1,2,3")
    path, outcomes = write(f"in.{format}", "\n".join([*lines, ""])), []
    for least in (0, 1 << 30):
        monkeypatch.setattr(survey, "MIN_SAMPLED_BYTES", least)
        result = cli.load_from(path, "--create", "--error-limit", 1, "--rejects", f"rejects{least}.csv", *options)
        stored = db("SELECT id, v::text FROM t ORDER BY 1")
        outcomes.append((db(TYPES), stored, result.counts, result.reasons, result.json["notes"]))
        assert db("SELECT count(*) FROM _loadstone_rejects") == [(1,)]
        assert len(Path(f"rejects{least}.csv").read_text().splitlines()) == 2
        db(f"DROP SCHEMA {db.schema} CASCADE; CREATE SCHEMA {db.schema}")
    assert outcomes[0] == outcomes[1]
    assert format == "jsonl" or outcomes[0][0][1] == (type,)


def test_a_file_that_agrees_with_its_sample_is_read_once(db, cli, small_blocks, monkeypatch):
    monkeypatch.setattr(survey, "MIN_SAMPLED_BYTES", 0)
    monkeypatch.delattr(survey.Survey, "read")
    assert cli.load("id,v\n" + "1,2.50\n" * 2000, "--create").counts == {"inserted": 2000}
