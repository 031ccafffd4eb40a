"""Random series of loads, held against a model of each mode that removes rows."""

import random

import pytest

ROUNDS = 6


def random_input(generator):
    """Rows of (key, value). x is bad for its type, 9 breaks a constraint, and -1 fails the job's check."""
    values = [1, 2, 3, 1, 2, 3, "x", 9, -1]
    return [(generator.randint(1, 6), generator.choice(values)) for _ in range(generator.randint(2, 8))]


def good(rows):
    return [(key, value) for key, value in rows if value in (1, 2, 3)]


def load(cli, rows, *options):
    content = "k,v\n" + "".join(f"{key},{value}\n" for key, value in rows)
    return cli.predicted_load(content, "--check", "v > 0", "--error-limit", "100%", *options).json["removed"]


@pytest.fixture
def generator(db):
    db("CREATE TABLE t (k int, v int CHECK (v < 9), valid_from date, valid_to date)")
    return random.Random(18)


def test_replacing_by_a_column(db, cli, generator):
    model = []
    for rows in (random_input(generator) for _ in range(ROUNDS)):
        kept = [row for row in model if row[0] not in dict(rows)]
        assert load(cli, rows, "--mode", "replace", "--replace-by", "k", "--allow-empty") == len(model) - len(kept)
        model = kept + good(rows)
        assert db("SELECT k, v FROM t ORDER BY k, v") == sorted(model)


@pytest.mark.parametrize("mode", ["merge", "history"])
def test_a_series_of_snapshots(db, cli, generator, mode):
    states = [{}]
    for day in range(1, ROUNDS + 1):
        rows = random_input(generator)
        kept = {key: value for key, value in states[-1].items() if key in dict(rows)}
        options = "--mode", mode, "--match", "k", "--delete-missing", "--max-missing", "100%"
        as_of = ["--as-of", f"2024-01-0{day}"] * (mode == "history")
        assert load(cli, rows, *options, *as_of) == len(states[-1]) - len(kept)
        states.append(kept | dict(good(rows)))
        assert db("SELECT k, v FROM t WHERE valid_to IS NULL ORDER BY k") == sorted(states[-1].items())
    for day, state in enumerate(states if mode == "history" else []):
        then = f"date '2023-12-31' + {day}"
        found = db(f"SELECT k, v FROM t WHERE valid_from <= {then} AND coalesce(valid_to > {then}, true) ORDER BY k")
        assert found == sorted(state.items())
