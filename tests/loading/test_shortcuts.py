"""The fast paths must give the same results as the general ones."""

import random
import threading

import pytest

from loadstone.runtime.threads import mapped_ahead
from loadstone.tables.writer.duplicate_keys import DuplicateKeyCheck
from loadstone.tables.writer.strategies.single_merge import SingleMerge
from tests.support.loadstone import write


def csv(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n"


def spied(monkeypatch, owner, name):
    """What each call of a method has returned."""
    results, method = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: results.append(method(*given)) or results[-1])
    return results


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("second_key", ["", "UNIQUE"])
def test_of_rows_with_one_key_the_first_good_one_wins(postgres, cli, small_blocks, monkeypatch, seed, second_key):
    postgres(f"CREATE TABLE t (id int PRIMARY KEY, code text {second_key}, n int CHECK (n > 0), place serial)")
    chance, found = random.Random(seed), spied(monkeypatch, DuplicateKeyCheck, "duplicates")
    rows = [
        (f"{chance.randrange(4000):0{chance.randint(1, 5)}}", f"c{chance.randrange(150_000)}", n)
        for n in chance.choices([1, "x"], [50, 1], k=700) + chance.choices([1, "x", 0], [500, 10, 1], k=800)
    ]
    kept, codes, bad_lines = {}, set(), []
    for line, (id, code, n) in enumerate(rows, 2):
        if n != 1 or int(id) in kept or (second_key and code in codes):
            bad_lines.append(line)
        else:
            kept[int(id)] = code
            codes.add(code)
    assert cli.load(csv("id,code,n", rows), "--error-limit", "50%").counts["inserted"] == len(kept)
    assert postgres("SELECT id, code FROM t ORDER BY place") == list(kept.items())
    assert [line for (line,) in postgres("SELECT line FROM _loadstone_rejects ORDER BY 1")] == bad_lines
    assert any(found)


def test_a_duplicate_row_says_whether_its_key_was_stored_or_read_earlier(db, cli):
    db("CREATE TABLE t (a int, b text, UNIQUE (a, b)); INSERT INTO t VALUES (1, 'x')")
    result = cli.predicted_load("a,b\n1,x\n1,y\n1,y\n1,\n1,\n", "--error-limit", 2)
    assert [reason.partition("Key ")[2] for reason in result.reasons] == [
        "(a, b)=(1, x) already exists",
        "(a, b)=(1, y) is in an earlier row",
    ]


def test_a_key_whose_index_cannot_look_it_up_is_not_checked_ahead(postgres, cli, monkeypatch):
    postgres('CREATE TABLE t (s text COLLATE "POSIX"); CREATE UNIQUE INDEX ON t (s COLLATE "C")')
    found = spied(monkeypatch, DuplicateKeyCheck, "duplicates")
    assert cli.load("s\na\na\n", "--error-limit", 1).counts == {"inserted": 1, "rejected": 1}
    assert found == [[]]


SHUFFLED = random.Random(0).sample(range(1, 900), 899)


@pytest.mark.parametrize(
    ("ids", "options"),
    [
        (range(1, 900), []),
        ([*range(1, 600), *range(300, 900)], []),
        ([*range(1, 900), ""], []),
        (SHUFFLED, []),
        ([*SHUFFLED, f"0{SHUFFLED[0]}"], []),
        (SHUFFLED, ["--update-when", "ext.op <> into_table.id % 3"]),
        (SHUFFLED * 2, ["--order-by", "s,n"]),
        (SHUFFLED, ["--delete-when", "ext.op = 1 AND into_table.s IS DISTINCT FROM '0'", "--order-by", "s"]),
        (SHUFFLED, ["--delete-when", "op = 2", "--update-when", "1 / (ext.id - 10) < 9"]),
    ],
)
def test_one_merge_statement_counts_and_numbers_rows_as_the_plain_way_does(
    postgres, cli, small_blocks, monkeypatch, ids, options
):
    if postgres.connection.info.server_version < 150004:
        pytest.skip("the server has no MERGE to rely on")
    rows = [(id, line % 2, f"1.{'0' * (line % 3)}", line % 5) for line, id in enumerate(ids)]
    applied, outcomes = spied(monkeypatch, SingleMerge, "_apply"), []
    merged = spied(monkeypatch, SingleMerge, "_merge")
    for table in "tu":
        postgres(f"CREATE TABLE {table} (id int PRIMARY KEY, s text, n numeric, place serial)")
        postgres(f"INSERT INTO {table} SELECT id, (id % 3)::text, 1.0 FROM generate_series(2, 700, 2) id")
        result = cli.predicted_load(
            csv("id,s,n,op", rows), "--mode", "merge", "--error-limit", 1, *options, table=table
        )
        stored = postgres(f"SELECT id, s, n::text FROM {table} ORDER BY place")
        outcomes.append((result.counts, result.lines, stored))
        monkeypatch.setattr(SingleMerge, "supports", lambda *_: False)
    assert outcomes[0] == outcomes[1]
    assert (len(applied), len(merged)) == (1, "1 /" not in str(options))


@pytest.mark.parametrize("condition", ["Total() < 3", "(SELECT sum(n) FROM t) < 3"])
def test_a_merges_condition_sees_the_table_as_it_was(postgres, cli, condition):
    postgres("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 1)")
    postgres("CREATE FUNCTION total() RETURNS bigint LANGUAGE sql AS 'SELECT sum(n) FROM t'")
    assert cli.load("id,n\n1,5\n2,5\n", "--mode", "merge", "--update-when", condition).counts == {"updated": 2}


def test_a_key_that_rises_within_each_batch_may_still_repeat(db, cli):
    db("CREATE TABLE t (id int PRIMARY KEY, s text); INSERT INTO t VALUES (2, 'stored')")
    write("in/a.csv", "id,s\n" + "".join(f"{id},{'x' * 600_000}\n" for id in (1, 2)))
    write("in/b.csv", "id,s\n2,stored\n")
    assert cli.load_from("in", "--mode", "merge").counts == {"inserted": 1, "unchanged": 1, "superseded": 1}


@pytest.mark.parametrize("mode", ["insert", "merge"])
def test_small_objects_keep_their_own_order_spellings_and_rejects(db, cli, bucket, mode):
    db("CREATE TABLE t (id int PRIMARY KEY, price numeric CHECK (price > 0))")
    for number in range(40):
        first, second = 2 * number, 2 * number + 1
        good = f"id,price\n{first},1.5\n{second},{-1 if number == 17 else 1.5}\n"
        other = f"price;id\n1,5;{first}\n{'x' if number == 30 else '1,5'};{second}\n"
        bucket.put(f"in/{number:02}.csv", (good if number % 3 else other).encode())
    bucket.put("in/20-empty.csv", b"")
    result = cli.load_from(bucket.url("in/"), "--mode", mode, "--error-limit", 2)
    assert [(each["file"][-6:], each["line"], each["text"]) for each in result.json["rejects"]] == [
        ("17.csv", 3, "35,-1"),
        ("30.csv", 3, "x;61"),
    ]
    assert db("SELECT price::text, count(*) FROM t GROUP BY 1") == [("1.5", 78)]
    assert db.count("_loadstone_receipts") == 41


def test_work_done_ahead_comes_in_order_and_so_does_its_error():
    later_is_done = threading.Event()

    def work(number):
        if number == 0:
            later_is_done.wait()
        later_is_done.set()
        return 6 // (2 - number)

    results = mapped_ahead(work, range(100), threads=3)
    assert [next(results), next(results)] == [3, 6]
    with pytest.raises(ZeroDivisionError):
        next(results)
