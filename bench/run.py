"""Times Loadstone beside other ways of loading the same rows."""

import argparse
import compileall
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psycopg

from bench import chart, manual
from bench.race import SCHEMA
from bench.races import RACES, USUAL_RACES
from bench.track import Track, free_port
from loadstone.database.private import throwaway_server


def _private_server(resources: ExitStack) -> str:
    """Reached by TCP, as most servers are. A Unix socket's small buffer would nearly double DuckDB's time."""
    address = {"host": "127.0.0.1", "port": str(free_port())}
    url = resources.enter_context(throwaway_server(listen_addresses=address["host"], port=address["port"]))
    return psycopg.conninfo.make_conninfo(url, **address)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", metavar="RACE", help=f"{', '.join(RACES)}. Default: up to many-rows")
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, help="of each method. Default: 3, or fewer in the slow races")
    parser.add_argument("--db", help=f"a superuser's URL; the schema {SCHEMA} is made and dropped. Default: private")
    parser.add_argument("--files", type=Path, help="a folder in which to keep the generated files for next time")
    parser.add_argument("--shuffled", action="store_true", help="put the ids in no order, where otherwise they rise")
    parser.add_argument("--own-address", default="127.0.0.1", help="at which Greenplum's segments reach this machine")
    parser.add_argument(
        "--baseline", type=Path, help="the src folder of the last release, to time that as well on PostgreSQL"
    )
    parser.add_argument("--write", action="store_true", help="put the results in docs/speed.md, and draw the chart")
    parser.add_argument("--busy", action="store_true", help="do not wait for the machine to be quiet")
    parser.add_argument("--prepare", action="store_true", help="only generate the files, for a later run")
    given = parser.parse_args()
    if unknown := set(given.races) - set(RACES):
        parser.error(f"there is no race {unknown.pop()}")
    if given.baseline:
        compileall.compile_dir(given.baseline, quiet=1)
    with ExitStack() as resources:
        url = given.db or _private_server(resources)
        url = psycopg.conninfo.make_conninfo(url, options=f"-c search_path={SCHEMA}")
        folder = given.files or Path(resources.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        track = Track(url, folder.resolve(), given.rows, resources, given.shuffled, given.own_address)
        connection = resources.enter_context(psycopg.connect(url, autocommit=True))
        resources.callback(connection.execute, f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE")
        ((version,),) = connection.execute("SELECT split_part(version(), ' on ', 1)")
        print(f"{version}, {os.cpu_count()} cores\n")
        finished = []
        for name in given.races or USUAL_RACES:
            start, race = time.monotonic(), RACES[name](track)
            if given.prepare:
                continue
            if given.baseline and not track.is_greenplum:
                race.add_baseline(given.baseline)
            race.run(url, given.runs, waits=not given.busy)
            finished.append(race)
            print(f"{name}, in {time.monotonic() - start:.0f} s\n\n{race.report()}", flush=True)
            if given.write:
                manual.write_table(name, race.report())
            if given.write and race.charted_as and not given.races:
                server = " ".join(version.split()[:2])
                manual.CHART.write_text(chart.draw(finished, f"{server}, {os.cpu_count()} cores"))


if __name__ == "__main__":
    main()
