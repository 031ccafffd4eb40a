"""Random loads in every mode, undone in reverse, leave the table as it was each time."""

import random

import pytest

from tests.support.loadstone import write

DESIGNS = {
    "primary key": "id int PRIMARY KEY, day int, v text, n numeric",
    "no key": "id int, day int, v text, n numeric",
    "history": "id int, day int, v text, n numeric, valid_from date, valid_to date",
}
MERGE = ["--mode", "merge", "--match", "id"]
MODES = [
    [],
    ["--map", "v=upper(v)"],
    ["--commit", "file", *MERGE],
    MERGE,
    [*MERGE, "--delete-when", "ext.day = 1"],
    [*MERGE, "--delete-missing", "--max-missing", "100%", "--combine-files"],
    [*MERGE, "--order-by", "day", "--update-columns", "v,day"],
    ["--mode", "update", "--match", "id", "--update-when", "into_table.day <> 2"],
    ["--mode", "replace"],
    ["--mode", "replace", "--replace-by", "day", "--combine-files"],
    ["--mode", "replace", "--replace-where", "day > 1", "--combine-files"],
]
HISTORY = [
    [],
    ["--track-columns", "v"],
    ["--delete-missing", "--max-missing", "100%", "--combine-files"],
    ["--delete-when", "ext.day = 1"],
]


def some_rows(chance):
    columns = chance.choice([["id", "day", "v", "n"], ["id", "day", "v", "n"], ["day", "v", "id"]])
    choices = {"id": range(1, 9), "day": (1, 2, 3), "v": ("a", '""', "", '"(,\\"""'), "n": ("1.0", "1.00", "", "x")}
    rows = [[str(chance.choice(choices[name])) for name in columns] for _ in range(chance.randint(2, 6))]
    return "".join(",".join(row) + "\n" for row in [columns, *rows])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("design", DESIGNS)
def test_loads_undone_in_reverse_leave_the_table_as_it_was(db, cli, design, seed):
    chance = random.Random(f"{design} {seed}")
    db(f"CREATE TABLE t ({DESIGNS[design]}, _loadstone_receipt bigint, _loadstone_line bigint)")
    db("INSERT INTO t (id, day, v) VALUES (1, 1, 'old'), (2, 2, 'old')")
    db("UPDATE t SET valid_from = '2020-01-01'" if design == "history" else "SELECT 1")
    states = []

    def state():
        return sorted(db("SELECT t::text FROM t"))

    def undo_last():
        run, before = states.pop()
        result = cli.on_table("undo", "--run", run)
        assert result.code == 0, result.err
        assert state() == before

    modes = [["--mode", "history", "--match", "id", *each] for each in HISTORY * 2] if design == "history" else MODES
    for number, options in enumerate(chance.sample(modes, len(modes))):
        for part in range(chance.randint(1, 2)):
            write(f"{number}/{part}.csv", some_rows(chance))
        time = ["--as-of", f"2024-01-{1 + number // 2:02}"] * (design == "history")
        before = state()
        result = cli.load_from(
            f"{number}/", *options, *time, "--error-limit", "100%", "--allow-missing", "n", "--allow-empty"
        )
        assert result.code == 0, result.err
        states.append((result.json["run"], before))
        if chance.random() < 0.2:
            undo_last()
    while states:
        undo_last()
