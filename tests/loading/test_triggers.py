"""Rows that a trigger drops are counted as filtered, by every strategy."""

import pytest

ROWS = "id,n\n" + "".join(f"{id},1\n" for id in range(1000))


def drop_every_tenth(db, events, table="t", row="NEW"):
    db(f"""CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
               IF {row}.id % 10 = 0 THEN RETURN NULL; END IF;
               IF {row}.n < 0 THEN RAISE 'negative'; END IF;
               RETURN {row}; END $$;
           CREATE TRIGGER skip_tenths BEFORE {events} ON {table} FOR EACH ROW EXECUTE PROCEDURE skip()""")


@pytest.mark.parametrize("bad_row", ["", "1001,-1\n"])
@pytest.mark.parametrize("options", [(), ("--map", "n=n + 0"), ("--mode", "replace"), ("--mode", "merge")])
def test_dropped_inserts(postgres, cli, small_blocks, options, bad_row):
    postgres("CREATE TABLE t (id int PRIMARY KEY, n int)")
    drop_every_tenth(postgres, "INSERT")
    result = cli.load(ROWS + bad_row, "--error-limit", 1, *options)
    assert result.counts == {"inserted": 900, "filtered": 100} | ({"rejected": 1} if bad_row else {})
    assert postgres.count() == 900
    assert "The trigger skip_tenths dropped 100 rows, counted as filtered." in result.json["notes"][0]


@pytest.mark.parametrize(("key", "copies"), [("PRIMARY KEY", 1), ("", 2)])
@pytest.mark.parametrize(
    ("event", "row", "count", "options"),
    [
        ("UPDATE", "NEW", "updated", ("--mode", "update")),
        ("DELETE", "OLD", "deleted", ("--mode", "merge", "--delete-when", "true")),
    ],
)
def test_dropped_updates_and_deletes(postgres, cli, key, copies, event, row, count, options):
    postgres(f"CREATE TABLE t (id int {key}, n int)")
    postgres(f"INSERT INTO t SELECT id, 0 FROM generate_series(0, 999) id, generate_series(1, {copies})")
    drop_every_tenth(postgres, event, row=row)
    assert cli.load(ROWS, "--match", "id", *options).counts == {count: 900, "filtered": 100}
    assert postgres.value("SELECT count(*) FROM t WHERE n = 0") == 100 * copies


def test_the_note_counts_only_what_the_trigger_dropped(postgres, cli):
    postgres("CREATE TABLE t (id int, n int) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF t DEFAULT")
    drop_every_tenth(postgres, "INSERT", "part")
    result = cli.load(ROWS, "--where", "id < 500")
    assert result.counts == {"inserted": 450, "filtered": 550}
    assert "skip_tenths dropped 50 rows" in result.json["notes"][0]


def test_a_replace_fails_if_a_trigger_drops_every_row_but_not_if_it_routes_them_to_a_child(postgres, cli):
    postgres("""CREATE TABLE t (id int); CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (9);
        CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN INSERT INTO child SELECT NEW.id WHERE NEW.id > 0; RETURN NULL; END';
        CREATE TRIGGER route BEFORE INSERT ON t FOR EACH ROW EXECUTE PROCEDURE route()""")
    assert "--allow-empty" in cli.load("id\n0\n", "--mode", "replace").error
    assert cli.load("id\n1\n", "--mode", "replace").counts == {"filtered": 1}
    assert postgres.rows() == [(1,)]


def test_what_a_trigger_raises_is_logged_once_and_not_without_end(postgres, cli):
    postgres("""CREATE TABLE t (id int, n int);
        CREATE FUNCTION warn() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE WARNING 'odd pair %.', NEW.id / 2; RETURN NEW; END $$;
        CREATE TRIGGER warn BEFORE INSERT ON t FOR EACH ROW EXECUTE PROCEDURE warn()""")
    log = cli.load(ROWS).err
    assert (log.count("odd pair 0."), log.count("odd pair")) == (1, 100)
    assert log.count("The rest are not logged.") == 1
