"""Keeping every version of a key."""

import pytest

HISTORY = ("--mode", "history")
TABLE = "CREATE TABLE t (id int, city text, phone text, valid_from date, valid_to date, PRIMARY KEY (id, valid_from))"


def versions(db):
    days = "extract(day FROM valid_from)::int, extract(day FROM valid_to)::int"
    return db(f"SELECT id, city, phone, {days} FROM t ORDER BY id, valid_from")


def snapshot(cli, day, rows, *options):
    return cli.predicted_load(f"id,city,phone\n{rows}", *HISTORY, "--as-of", f"2024-01-0{day}", "--again", *options)


def test_a_change_adds_a_version_and_the_same_snapshot_changes_nothing(db, cli):
    db(TABLE)
    snapshot(cli, 1, "1,Oslo,a\n2,Rome,b\n")
    assert snapshot(cli, 2, "1,Bern,a\n2,Rome,b\n3,Riga,c\n").counts == {"updated": 1, "unchanged": 1, "inserted": 1}
    assert snapshot(cli, 3, "1,Bern,a\n2,Rome,b\n3,Riga,c\n").counts == {"unchanged": 3}
    assert versions(db) == [
        (1, "Oslo", "a", 1, 2),
        (1, "Bern", "a", 2, None),
        (2, "Rome", "b", 1, None),
        (3, "Riga", "c", 2, None),
    ]


def test_a_missing_key_is_closed_and_can_come_back(db, cli):
    db(TABLE)
    snapshot(cli, 1, "1,Oslo,a\n2,Rome,b\n")
    assert snapshot(cli, 2, "1,Oslo,a\n", "--delete-missing").json["removed"] == 1
    assert snapshot(cli, 3, "1,Oslo,a\n", "--delete-missing").json["removed"] == 0
    snapshot(cli, 4, "2,Rome,b\n")
    assert snapshot(cli, 5, "1,,\n", "--delete-when", "ext.city IS NULL").counts == {"deleted": 1}
    assert versions(db) == [(1, "Oslo", "a", 1, 5), (2, "Rome", "b", 1, 2), (2, "Rome", "b", 4, None)]


def test_other_columns_than_the_tracked_change_in_place(db, cli):
    db(TABLE)
    snapshot(cli, 1, "1,Oslo,a\n2,Rome,b\n")
    assert snapshot(cli, 2, "1,Oslo,x\n2,Bern,y\n", "--track-columns", "city").counts == {"updated": 2}
    assert versions(db) == [(1, "Oslo", "x", 1, None), (2, "Rome", "b", 1, 2), (2, "Bern", "y", 2, None)]


def test_a_snapshot_for_the_same_time_corrects_it_and_an_earlier_one_is_refused(db, cli):
    db(TABLE)
    snapshot(cli, 2, "1,Olso,a\n2,Rome,b\n")
    snapshot(cli, 2, "1,Oslo,a\n", "--delete-missing")
    assert versions(db) == [(1, "Oslo", "a", 2, None)]
    assert "goes up to 2024-01-02" in cli.load("id,city,phone\n1,,\n", *HISTORY, "--as-of", "2024-01-01").error


def test_it_makes_its_table_and_takes_the_time_of_the_load(db, cli):
    options = *HISTORY, "--create", "--match", "id", "--valid-from", "since", "--valid-to", "until"
    assert cli.load("id,city\n1,Oslo\n", *options, "--dry-run").counts == {"inserted": 1}
    for city in ("Oslo", "Bern"):
        assert cli.load(f"id,city\n1,{city}\n", *options).json["notes"][1:] == []
    (first, second) = db("SELECT city, since, until FROM t ORDER BY since")
    assert (first[0], second[0], second[1], second[2]) == ("Oslo", "Bern", first[2], None)


def test_a_new_version_gets_a_new_surrogate_key_and_a_bad_one_leaves_the_old_open(postgres, cli):
    postgres("""CREATE TABLE t (sk serial PRIMARY KEY, id int, city text CHECK (city <> 'bad'), phone text,
                                valid_from date NOT NULL, valid_to date);
                CREATE UNIQUE INDEX ON t (id) WHERE valid_to IS NULL;
                INSERT INTO t (id, city, phone, valid_from)
                VALUES (1, 'Oslo', 'a', '2024-01-01'), (2, 'Rome', 'b', '2024-01-01')""")
    assert "--match" in cli.load("id,city\n1,Bern\n", *HISTORY).error
    options = *HISTORY, "--match", "id", "--as-of", "2024-01-02", "--error-limit", 1
    assert cli.predicted_load("id,city\n1,Bern\n2,bad\n", *options).counts == {"updated": 1, "rejected": 1}
    assert versions(postgres) == [(1, "Oslo", "a", 1, 2), (1, "Bern", "a", 2, None), (2, "Rome", "b", 1, None)]


@pytest.mark.parametrize(
    ("columns", "content", "message"),
    [
        ("id int", "id\n1\n", "ADD COLUMN valid_from timestamptz, ADD COLUMN valid_to timestamptz"),
        ("id int PRIMARY KEY, valid_from date, valid_to date", "id\n1\n", "cannot hold two versions"),
        ("id int, valid_from date, valid_to date", "id,valid_to\n1,\n", "--ignore valid_to"),
    ],
)
def test_a_table_or_file_that_does_not_suit_is_refused(db, cli, columns, content, message):
    db(f"CREATE TABLE t ({columns})")
    assert message in cli.load(content, *HISTORY, "--match", "id").error


def test_a_new_version_keeps_the_values_that_the_input_lacks(db, cli):
    db("""CREATE DOMAIN grade AS int DEFAULT 1;
          CREATE TABLE t (key serial, id int, city text, phone text, valid_from date, valid_to date,
                          tier text DEFAULT 'basic', grade grade, tags text[] DEFAULT ARRAY[lower('A')],
                          note varchar(9) DEFAULT 'now()', credit numeric(5, 2) DEFAULT -1,
                          is_active boolean DEFAULT true, is_current boolean DEFAULT true,
                          facts text DEFAULT concat('a', 1),
                          added timestamptz DEFAULT now(), day date DEFAULT CURRENT_DATE,
                          token text DEFAULT md5(random()::text), author text DEFAULT CURRENT_USER,
                          PRIMARY KEY (id, valid_from))""")
    snapshot(cli, 1, "1,Oslo,a\n")
    db("""UPDATE t SET tier = 'gold', grade = 3, tags = '{b}', note = NULL, credit = 7, is_active = false,
                       added = '2000-01-01', day = '2000-01-01', token = 'old', facts = 'b', author = 'old'""")
    assert snapshot(cli, 2, "1,Bern,a\n2,Rome,b\n").counts == {"updated": 1, "inserted": 1}
    assert db("SELECT tier, grade, tags, note, credit, is_active, is_current FROM t ORDER BY key") == [
        ("gold", 3, ["b"], None, 7, False, False),
        ("gold", 3, ["b"], None, 7, False, True),
        ("basic", 1, ["a"], "now()", -1, True, True),
    ]
    assert db("SELECT key FROM t WHERE added < '2001-01-01' OR day < '2001-01-01' OR 'old' IN (token, author)") == [
        (1,)
    ]
    assert db("SELECT facts FROM t ORDER BY key") == [("b",), ("b",), ("a1",)]


def test_a_flag_that_is_cleared_in_closed_versions_is_set_in_the_new_one(postgres, cli):
    postgres(f"""{TABLE}; ALTER TABLE t ADD is_current boolean DEFAULT true;
        CREATE UNIQUE INDEX ON t (id) WHERE is_current;
        CREATE FUNCTION flag() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN new.is_current := new.valid_to IS NULL; RETURN new; END';
        CREATE TRIGGER flag BEFORE UPDATE ON t FOR EACH ROW EXECUTE PROCEDURE flag()""")
    for day, city in enumerate(["Oslo", "Bern", "Rome"], 1):
        snapshot(cli, day, f"1,{city},a\n")
    assert postgres("SELECT is_current FROM t ORDER BY valid_from") == [(False,), (False,), (True,)]


def test_a_version_that_is_closed_at_once_stays_if_rows_may_refer_to_it(postgres, cli):
    postgres(f"{TABLE}; ALTER TABLE t ADD key serial UNIQUE")
    postgres("CREATE TABLE fact (key int REFERENCES t (key) ON DELETE CASCADE)")
    snapshot(cli, 1, "1,Oslo,a\n2,Rome,b\n")
    postgres("INSERT INTO fact VALUES (2)")
    snapshot(cli, 1, "1,Oslo,a\n", "--delete-missing")
    assert versions(postgres) == [(1, "Oslo", "a", 1, None), (2, "Rome", "b", 1, 1)]
    assert postgres("SELECT * FROM fact") == [(2,)]


def test_a_key_with_two_current_versions_stops_the_load(db, cli):
    db(f"{TABLE}; INSERT INTO t VALUES (1, 'Oslo', 'a', '2020-01-01'), (1, 'Rome', 'a', '2021-01-01')")
    assert "has 2 current versions of the key 1" in cli.load("id,city,phone\n1,Bern,a\n", *HISTORY).error
