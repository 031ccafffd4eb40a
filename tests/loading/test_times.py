"""No time changes silently on its way into a timestamp or timestamptz column."""

import psycopg
import pytest

from loadstone.database.time_zone import SessionZone

BERLIN = ("--time-zone", "Europe/Berlin")
WAYS = [(), ("--mode", "merge", "--match", "id"), ("--map", "at=coalesce(at, at)")]


@pytest.fixture(params=["arrow", "server"])
def reader(request, monkeypatch):
    """Whether this machine has zone data must make no difference."""
    if request.param == "server":
        monkeypatch.setattr(SessionZone, "_arrow_agrees", False)


def csv(*values):
    return "id,at\n" + "".join(f'{id},"{value}"\n' for id, value in enumerate(values))


def stored(db, expression="at"):
    return [text for (text,) in db(f"SELECT ({expression})::text FROM t ORDER BY id")]


def with_server_zone(db, zone):
    return "--db", psycopg.conninfo.make_conninfo(db.url, options=f"-c search_path={db.schema} -c TimeZone={zone}")


def test_offsets_are_converted_to_the_jobs_zone(db, cli, reader):
    db("CREATE TABLE t (id int, at timestamp)")
    expected = {
        "2024-01-01T10:00+05:00": "2024-01-01 06:00:00",
        "2024-01-01T10:00Z": "2024-01-01 11:00:00",
        "2024-07-01 10:00:00.5-0330": "2024-07-01 15:30:00.5",
        "2024-03-31 02:30:00+01": "2024-03-31 03:30:00",
        "2050-07-01 10:00:00Z": "2050-07-01 12:00:00",
        "Mon, 01 Jan 2024 10:00:00 +0500": "2024-01-01 06:00:00",
        "2024-01-01 10:00 America/New_York": "2024-01-01 16:00:00",
        "2024-03-31 02:30": "2024-03-31 02:30:00",
        "Jan 5 2024 10:00 PM": "2024-01-05 22:00:00",
        "infinity": "infinity",
        "": None,
    }
    assert cli.predicted_load(csv(*expected, "2024-02-30 10:00Z"), *BERLIN, "--error-limit", 1).lines == [13]
    assert stored(db) == list(expected.values())


@pytest.mark.parametrize("type", ["time", "timestamp", "timestamptz"])
@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin"])
def test_a_mapping_may_give_no_time(db, cli, type, zone):
    db(f"CREATE TABLE t (id int, at {type}, ends {type})")
    cli.load(csv("never"), *with_server_zone(db, zone), "--map", "at=nullif(at::text, 'never')", "--map", "ends=NULL")
    assert db("SELECT at, ends FROM t") == [(None, None)]


def test_a_text_that_a_mapping_makes_is_converted_too(db, cli):
    db("CREATE TABLE t (id int, at timestamp)")
    cli.load(csv("at 2024-01-01T10:00+05:00", "at 2024-03-31 02:30"), *BERLIN, "--map", "at=substr(at, 4)")
    assert stored(db) == ["2024-01-01 06:00:00", "2024-03-31 02:30:00"]


@pytest.mark.parametrize("options", [(), ("--dry-run",), WAYS[1]])
def test_with_no_zone_an_offset_that_a_mapping_makes_stops_the_load(db, cli, options):
    db("CREATE TABLE t (id int, at timestamp)")
    options = (*with_server_zone(db, "Europe/Berlin"), "--map", "at=substr(at, 4)", "--error-limit", 5, *options)
    harmless = ["at 2024-01-01 10:00+01", "at 2024-10-27 02:30+02", "at 2024-03-31 02:30", "at noon"]
    error = cli.load(csv(*harmless, "at 2024-01-01T10:00+05:00"), *options).error
    assert 'for at gives "2024-01-01T10:00+05:00", whose offset is not that of the server\'s zone, Europe/B' in error
    assert ("--time-zone NAME" in error, db.count()) == (True, 0)
    assert cli.load(csv(*harmless), *options).counts == {"inserted": 3, "rejected": 1}


@pytest.mark.parametrize("options", WAYS[:2])
@pytest.mark.parametrize("value", ["2024-01-01T10:00+05:00", "2024-01-01 10:00:00-05", "2024-01-01 10:00 EST"])
def test_with_no_zone_an_offset_that_is_not_the_servers_stops_the_load(db, cli, options, value):
    db("CREATE TABLE t (id int, at timestamp)")
    error = cli.load(csv("2024-01-01 10:00:00", value), *options).error
    assert f'line 3, column at: "{value}" has an offset that is not that of the server\'s zone, UTC' in error
    assert ("--time-zone NAME" in error, db.count()) == (True, 0)


def test_the_servers_own_offset_needs_no_question_and_nor_does_a_filtered_row(db, cli, reader):
    db("CREATE TABLE t (id int, at timestamp)")
    content = csv("2024-01-01 10:00+01", "2024-07-01 10:00+02", "2024-07-01 10:00+01")
    assert "line 4" in cli.load(content, *with_server_zone(db, "Europe/Berlin")).error
    assert cli.load(content, *with_server_zone(db, "Europe/Berlin"), "--where", "id < 2").code == 0
    assert stored(db) == ["2024-01-01 10:00:00", "2024-07-01 10:00:00"]


def test_a_cast_of_ones_own_keeps_the_time_as_written(db, cli):
    db("CREATE TABLE t (id int, at timestamp)")
    cli.load(csv("2024-01-01T10:00+05:00"), "--columns", "id,at text", "--map", "at=at::timestamp")
    assert stored(db) == ["2024-01-01 10:00:00"]


@pytest.mark.parametrize("options", WAYS)
def test_a_skipped_time_is_a_reject_and_repeated_ones_are_counted(db, cli, reader, options):
    db("CREATE TABLE t (id int, at timestamptz)")
    skipped = ["2024-03-31 02:30", "2024-3-31 2:00:00", "Mar 31 2024 2:30 AM", "2050-03-27 02:30:00"]
    repeated = ["2024-10-27 02:00:00", "Oct 27 2024 2:59 AM"]
    plain = ["2024-03-31 03:00", "2024-03-31 02:30+01", "2024-10-27 03:00", "2024-10-27 02:30 CEST", "9999-12-31 00:00"]
    result = cli.predicted_load(csv(*skipped, *repeated, *plain), *BERLIN, "--error-limit", 4, *options)
    assert result.lines == [2, 3, 4, 5]
    assert result.reasons[0] == '"2024-03-31 02:30" does not exist in Europe/Berlin, whose clocks skip that time'
    (note,) = result.json["notes"]
    assert note.startswith("at has 2 times in the hour that Europe/Berlin repeats")
    assert note.endswith("line 6.")
    assert stored(db, "at AT TIME ZONE 'UTC'")[:2] == ["2024-10-27 01:00:00", "2024-10-27 01:59:00"]


def test_the_servers_zone_skips_times_too_in_any_batch(db, cli, small_blocks):
    db("CREATE TABLE t (id int, at timestamptz)")
    values = [f"2024-03-10 {minute // 60:02}:{minute % 60:02}:00" for minute in range(600)]
    result = cli.load(csv(*values), *with_server_zone(db, "America/New_York"), "--error-limit", 60)
    assert result.counts == {"inserted": 540, "rejected": 60}
    assert db.value("SELECT count(DISTINCT at) FROM t") == 540


@pytest.mark.parametrize("mapping", ["day || ' ' || hour", "day::date + hour::time"])
def test_a_skipped_time_that_a_mapping_puts_together_is_a_reject(db, cli, mapping):
    db("CREATE TABLE t (id int, at timestamptz)")
    content = "id,day,hour\n1,2024-03-31,02:30\n2,2024-03-31,03:30\n3,2024-10-27,02:30\n4,,\n"
    result = cli.predicted_load(content, *BERLIN, "--map", f"at={mapping}", "--error-limit", 1)
    assert result.lines == [2]
    assert "does not exist in Europe/Berlin" in result.reasons[0]
    assert stored(db, "at AT TIME ZONE 'UTC'") == ["2024-03-31 01:30:00", "2024-10-27 01:30:00", None]


def test_a_mapped_time_with_an_offset_is_never_a_skipped_one(db, cli):
    db("CREATE TABLE t (id int, at timestamptz)")
    cli.load(csv("at 2024-03-31 02:30+01:00", "at 2024-07-01 10:00Z"), *BERLIN, "--map", "at=substr(at, 4)")
    assert stored(db, "at AT TIME ZONE 'UTC'") == ["2024-03-31 01:30:00", "2024-07-01 10:00:00"]


@pytest.mark.parametrize("options", [(), ("--map", "at=trim(at)")])
def test_a_time_of_day_does_not_lose_its_offset(db, cli, options):
    db("CREATE TABLE t (id int, at time)")
    result = cli.predicted_load(csv("10:00+05:00", "10:00Z", "11:00", "9:00 PM -03"), "--error-limit", 2, *options)
    assert (result.lines, stored(db)) == ([2, 5], ["10:00:00", "11:00:00"])


TO_MOMENT = ["at=at::timestamptz", "at=to_timestamp(at, 'YYYY-MM-DD HH24:MI')"]
AS_TEXT = ("--columns", "id,at text")


@pytest.mark.parametrize("mapping", [*TO_MOMENT, "at=to_timestamp(at, 'YYYY-MM-DD HH24:MI')::timestamp"])
@pytest.mark.parametrize("is_stated", [False, True])
def test_a_clock_time_that_a_mapping_takes_through_timestamptz_stays_as_written(db, cli, mapping, is_stated):
    db("CREATE TABLE t (id int, at timestamp)")
    values = ["2024-03-31 02:30", "2024-03-31 03:30", "2024-10-27 02:30", "2024-07-01 10:00"]
    zone = BERLIN if is_stated else with_server_zone(db, "Europe/Berlin")
    cli.predicted_load(csv(*values) + "9,\n", *zone, *AS_TEXT, "--map", mapping)
    assert stored(db) == [*(f"{each}:00" for each in values), None]


@pytest.mark.parametrize("mapping", TO_MOMENT)
def test_a_skipped_time_is_a_reject_when_the_mapping_makes_the_timestamptz(db, cli, mapping):
    db("CREATE TABLE t (id int, at timestamptz)")
    content = csv("2024-03-31 02:30", "2024-03-31 03:30")
    result = cli.predicted_load(content, *BERLIN, *AS_TEXT, "--map", mapping, "--error-limit", 1)
    assert result.reasons == ['"2024-03-31 02:30:00" does not exist in Europe/Berlin, whose clocks skip that time']
    assert stored(db, "at AT TIME ZONE 'UTC'") == ["2024-03-31 01:30:00"]


@pytest.mark.parametrize(
    ("value", "mapping"),
    [
        ("2024-03-31T06:30+05:00", "at::timestamptz"),
        ("1711848600", "to_timestamp(at::float8)"),
        ("1711848600", "to_timestamp(at::float8) + (to_timestamp('1', 'DD') - to_timestamp('1', 'DD'))"),
        ("1711848600", "to_timestamp(at::float8) - '1 day'::interval * strpos(at, 'x')"),
        ("1711848600", "(SELECT to_timestamp(at::float8))"),
    ],
)
def test_a_moment_that_a_mapping_makes_needs_a_zone_for_a_timestamp_column(db, cli, value, mapping):
    db("CREATE TABLE t (id int, at timestamp, loaded timestamp)")
    options = (*AS_TEXT, "--map", f"at={mapping}", "--map", "loaded=now()", "--error-limit", 5)
    error = cli.load(csv(value), *options).error
    assert ("The mapping for at gives" in error, "--time-zone NAME" in error, db.count()) == (True, True, 0)
    cli.load(csv(value), *options, *BERLIN)
    assert stored(db) == ["2024-03-31 03:30:00"]


def test_the_time_of_the_load_needs_no_zone(db, cli):
    db("CREATE TABLE t (id int, loaded timestamp)")
    assert cli.load("id\n1\n", "--map", "loaded=now()").counts == {"inserted": 1}
