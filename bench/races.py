"""What Loadstone is timed against, and how it should compare."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from bench.greenplum import greenplum
from bench.orders import BAD_EVERY, COLUMNS, Orders
from bench.race import SCHEMA, Contender, Race
from bench.track import BUCKET, Track
from bench.transformation import tutorial
from bench.undo import undo

_PEERS = Path(__file__).parent / "peers"
# The extension is built for one version of DuckDB, so `make bench` gives the two an environment of their own.
_DUCKDB_PYTHON = Path(sys.prefix) / "peers" / "bin" / "python"
_PGLOADER_ROWS = 500_000
_OBJECTS, _OBJECT_ROWS = 2000, 2500
_SHEET_ROWS = 300_000
_FEW_ROWS = 500_000
_LIMIT = ("--error-limit", "1%")


class _NewTableRace(Race):
    def lay_table(self, url: str) -> None:
        super().lay_table(url)
        with psycopg.connect(url) as connection:
            connection.execute("DROP TABLE orders")


def insert(track: Track) -> Race:
    rows, clean = track.rows, track.csv(Orders(track.rows))
    race = _against_duckdb(track, Race(f"Insert {rows:,} rows of CSV", [], charted_as="CSV"), clean)
    race.contenders.append(_copy(track, rows))
    if not track.is_greenplum:
        race.contenders.append(Contender("The floor: `\\copy` of a file in binary form", _binary_copy(track), rows))
    return race


def create(track: Track) -> Race:
    race = _NewTableRace(f"Create a table from {track.rows:,} rows of CSV", [], charted_as="CSV to a new table")
    return _against_duckdb(track, race, track.csv(Orders(track.rows)), "--create")


def parquet(track: Track) -> Race:
    race = Race(f"Insert {track.rows:,} rows of Parquet", [], charted_as="Parquet")
    return _against_duckdb(track, race, _converted(track, track.rows, "parquet"))


def json_lines(track: Track) -> Race:
    race = Race(f"Insert {track.rows:,} rows of JSON Lines", [], charted_as="JSON Lines")
    return _against_duckdb(track, race, _converted(track, track.rows, "jsonl"))


def replace_all(track: Track) -> Race:
    title = f"Replace {track.rows:,} rows, under a primary key"
    race = Race(title, [], has_key=True, fill=_filling(track), charted_as="Replace", rounds=2)
    return _against_duckdb(track, race, track.csv(Orders(track.rows)), "--mode", "replace", target=0.7)


def few_rows(track: Track) -> Race:
    race = plain(replace(track, rows=min(track.rows, _FEW_ROWS)))
    race.contenders[1].target = 0.8
    return race


def many_rows(track: Track) -> Race:
    """For its peak memory."""
    rows = 10 * track.rows
    own = Contender("Loadstone", track.loadstone(track.csv(Orders(rows))), rows)
    return Race(f"Insert {rows:,} rows", [own], rounds=4)


def plain(track: Track) -> Race:
    """The clean insert alone, for trying many sizes."""
    rows = track.rows
    own = Contender("Loadstone", track.loadstone(track.csv(Orders(rows))), rows)
    return Race(f"Insert {rows:,} rows", [_copy(track, rows), own])


def checks(track: Track) -> Race:
    rows, clean = track.rows, track.csv(Orders(track.rows))
    three = "--check", "id > 0", "--check", "customer_id >= 0", "--check", "ordered_at > '1990-01-01'"
    spoiled = track.loadstone(track.csv(Orders(rows, has_misfits=True)), *_LIMIT)
    contenders = [
        Contender("Loadstone", track.loadstone(clean), rows),
        Contender("with `--lineage`", track.loadstone(clean, "--lineage"), rows, 1.15),
        Contender("with three of `--check`", track.loadstone(clean, *three), rows, 1.1),
        Contender("with 1 row in 1,000 bad", spoiled, rows - rows // BAD_EVERY),
    ]
    return Race(f"Insert {rows:,} rows, with more to do", contenders)


def spellings(track: Track) -> Race:
    rows, european = track.rows, track.csv(Orders(track.rows, is_european=True))
    race = plain(track)
    race.contenders.append(Contender("with semicolons, decimal commas, the day first", track.loadstone(european), rows))
    return race


def workbook(track: Track) -> Race:
    rows = min(track.rows, _SHEET_ROWS)
    race = Race(f"Insert {rows:,} rows of an .xlsx file", [])
    path = _converted(track, rows, "xlsx")
    race.contenders += [
        Contender(
            "calamine, only reading it", [str(_DUCKDB_PYTHON), str(_PEERS / "calamine_read.py"), str(path)], None
        ),
        Contender("Loadstone", track.loadstone(path), rows, 1.5),
    ]
    return race


def pgloader(track: Track) -> Race:
    race = plain(replace(track, rows=min(track.rows, _PGLOADER_ROWS)))
    rows = race.contenders[0].rows
    if not shutil.which("pgloader"):
        race.absent.append("pgloader, which is not on PATH. Debian's package is called pgloader.")
        return race
    to = {"host": "localhost", "port": 5432, "password": ""} | conninfo_to_dict(track.url)
    host = f"unix:{to['host']}" if to["host"].startswith("/") else to["host"]
    script = track.folder / "orders.load"
    script.touch(0o600)
    script.write_text(
        f"""LOAD CSV FROM '{track.csv(Orders(rows))}'
        INTO postgresql://{to["user"]}:{quote(to["password"])}@{host}:{to["port"]}/{to["dbname"]}
        TARGET TABLE {SCHEMA}.orders
        WITH skip header = 1, fields optionally enclosed by '"', fields escaped by double-quote,
             fields terminated by ',';"""
    )
    command = ["pgloader", "--quiet", "--root-dir", str(track.folder / "pgloader"), str(script)]
    race.contenders.append(Contender("pgloader", command, rows))
    return race


def unique_key(track: Track) -> Race:
    rows = track.rows
    repeats = track.loadstone(track.csv(Orders(rows, has_repeats=True)), *_LIMIT)
    contenders = [
        Contender("Loadstone, clean", track.loadstone(track.csv(Orders(rows))), rows),
        Contender("Loadstone, 1 row in 1,000 repeats a key", repeats, rows - rows // BAD_EVERY, 2),
        _copy(track, rows),
    ]
    return Race(f"Insert {rows:,} rows into a table with a primary key", contenders, has_key=True)


def merge_unchanged(track: Track) -> Race:
    return _merge(track, "an unchanged snapshot", Orders(track.rows), 0.5)


def merge_changed(track: Track) -> Race:
    """Of half as many rows as the other races have, since each takes three times as long."""
    track = replace(track, rows=track.rows // 2, is_shuffled=True)
    incoming = Orders(track.rows, track.rows // 2 + 1, seed=1)
    race = _merge(track, "half new, half changed, ids in no order", incoming, 0.85)
    race.charted_as, race.rounds, own = "Merge", 2, race.contenders[1]
    # Every row passes both, so that all leave the same table.
    for label, options in [
        ("with `--update-when`, against the plain merge", ["--update-when", "ext.quantity + into_table.quantity > 0"]),
        ("with `--order-by`, against the plain merge", ["--order-by", "id"]),
    ]:
        race.contenders.append(Contender(label, own.command + options, own.rows, 1.2, own))
    return race


def s3_gzip(track: Track) -> Race:
    clean = track.csv(Orders(track.rows))

    def pack(path: Path) -> None:
        with path.open("wb") as packed:
            subprocess.run(["gzip", "-c", clean], stdout=packed, check=True)

    where = {"Bucket": BUCKET, "Key": "orders.csv.gz"}
    track.s3.put_object(**where, Body=track.file(f"{clean.name}.gz", pack).read_bytes())
    download = ["curl", "--silent", "--fail", track.s3.generate_presigned_url("get_object", where, 86_400)]
    pipe = f"{shlex.join(download)} | gunzip | " + shlex.join(track.psql("\\copy orders FROM pstdin CSV HEADER"))
    contenders = [
        Contender("curl, gunzip and `\\copy` in one pipe", ["sh", "-c", pipe], track.rows),
        Contender("Loadstone", track.loadstone(f"s3://{BUCKET}/{where['Key']}"), track.rows, 0.7),
    ]
    return Race(f"Insert {track.rows:,} rows from one gzip file in S3", contenders)


def s3_objects(track: Track) -> Race:
    each = max(1, min(_OBJECT_ROWS, track.rows // 800))
    for number in range(_OBJECTS):
        content = b"".join(Orders(each, number * each + 1).pieces())
        track.s3.put_object(Bucket=BUCKET, Key=f"parts/{number:04}.csv", Body=content)
    download = [sys.executable, str(_PEERS / "download.py"), BUCKET, "parts/"]
    contenders = [
        Contender("Only downloading them, eight at once", download, None),
        Contender("Loadstone", track.loadstone(f"s3://{BUCKET}/parts/"), each * _OBJECTS, 1.5),
    ]
    return Race(f"Insert {_OBJECTS:,} S3 objects of {each:,} rows each", contenders, rounds=4)


def start_up(track: Track) -> Race:
    contenders = [
        Contender("Loadstone, loading 10 rows", track.loadstone(track.csv(Orders(10))), 10),
        Contender("`loadstone --help`", [sys.executable, "-m", "loadstone", "--help"], None),
    ]
    return Race("Start-up", contenders, rounds=21)


def _by_name(*races: Callable[[Track], Race]) -> dict[str, Callable[[Track], Race]]:
    return {race.__name__.replace("_", "-"): race for race in races}


USUAL_RACES = _by_name(
    *(insert, create, parquet, json_lines, few_rows, start_up, checks, merge_changed, replace_all),
    *(workbook, undo, tutorial, s3_objects, many_rows),
)
RACES = USUAL_RACES | _by_name(spellings, unique_key, merge_unchanged, s3_gzip, pgloader, greenplum, plain)


def _against_duckdb(track: Track, race: Race, path: Path, *options: str, target: float = 1) -> Race:
    """Its script takes the same options as Loadstone."""
    if track.is_greenplum:
        race.absent.append("DuckDB, which needs PostgreSQL.")
        race.contenders.append(Contender("Loadstone", track.loadstone(path, *options), track.rows))
        return race
    command = [str(_DUCKDB_PYTHON), str(_PEERS / "duckdb_load.py"), str(path), track.url, SCHEMA, *options]
    race.contenders += [
        Contender("DuckDB's postgres extension", command, track.rows),
        Contender("Loadstone", track.loadstone(path, *options), track.rows, target),
    ]
    return race


def _filling(track: Track) -> Callable[[], object]:
    command = _copy(track, track.rows).command if track.is_greenplum else _binary_copy(track)
    return lambda: subprocess.run(command, check=True)


def _copy(track: Track, rows: int) -> Contender:
    return Contender("`psql \\copy`", track.psql(f"\\copy orders FROM '{track.csv(Orders(rows))}' CSV HEADER"), rows)


def _converted(track: Track, rows: int, format: str) -> Path:
    csv = track.csv(Orders(rows))
    command = [_DUCKDB_PYTHON, _PEERS / "convert.py", csv]
    return track.file(f"{csv.stem}.{format}", lambda path: subprocess.run([*command, path, format], check=True))


def _binary_copy(track: Track) -> list[str]:
    def convert(path: Path) -> None:
        Race("", []).lay_table(track.url)
        subprocess.run(_copy(track, track.rows).command, check=True)
        subprocess.run(track.psql(f"\\copy orders TO '{path}' BINARY"), check=True)

    path = track.file(f"{track.csv(Orders(track.rows)).stem}.binary", convert)
    return track.psql(f"\\copy orders FROM '{path}' BINARY")


def _merge(track: Track, what: str, incoming: Orders, target: float) -> Race:
    path, rows = track.csv(incoming), incoming.first_id + incoming.rows - 1
    others = [name for name in COLUMNS if name != "id"]
    if track.is_greenplum:
        label = "`\\copy` to a temporary table, `UPDATE` and `INSERT`"
        changes = f"""UPDATE orders SET {", ".join(f"{name} = incoming.{name}" for name in others)}
            FROM incoming WHERE incoming.id = orders.id;
            INSERT INTO orders SELECT * FROM incoming WHERE NOT EXISTS (SELECT 1 FROM orders WHERE id = incoming.id)"""
    else:
        label = "`\\copy` and `ON CONFLICT DO UPDATE`"
        changes = "INSERT INTO orders SELECT * FROM incoming ON CONFLICT (id) DO UPDATE SET "
        changes += ", ".join(f"{name} = excluded.{name}" for name in others)
    upsert = track.psql(
        "CREATE TEMP TABLE incoming (LIKE orders)", f"\\copy incoming FROM '{path}' CSV HEADER", changes
    )
    contenders = [
        Contender(label, upsert, rows),
        Contender("Loadstone", track.loadstone(path, "--mode", "merge"), rows, target),
    ]
    return Race(f"Merge {track.rows:,} rows into as many: {what}", contenders, has_key=True, fill=_filling(track))
