"""Times whole processes, in turn, and checks that each has loaded the same rows."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import psycopg

from bench import orders
from loadstone.database.private import programs, throwaway_server

_BAD_EVERY = 1000
_SCHEMA = "loadstone_bench"
# Of the rows that are good in every file.
_CHECKSUM = f"SELECT sum(hashtext(o::text)::bigint) FROM orders o WHERE id % {_BAD_EVERY} <> 0"


@dataclass
class Contender:
    label: str
    command: list[str]
    rows: int
    seconds: list[float] = field(default_factory=list)
    peak_megabytes: float = 0

    def run(self, url: str) -> None:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("TRUNCATE orders")
            connection.execute("CHECKPOINT")
        with tempfile.TemporaryFile() as output:
            start = time.perf_counter()
            process = subprocess.Popen(self.command, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            self.seconds.append(time.perf_counter() - start)
            if status:
                sys.exit(f"{self.label} failed: {os.pread(output.fileno(), 4000, 0).decode()}")
        self.peak_megabytes = max(
            self.peak_megabytes, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 976.5625)
        )

    def checksum(self, url: str) -> int:
        with psycopg.connect(url) as connection:
            ((count, checksum),) = connection.execute(f"SELECT (SELECT count(*) FROM orders), ({_CHECKSUM})")
        if count != self.rows:
            sys.exit(f"{self.label} loaded {count:,} rows, not {self.rows:,}.")
        return int(checksum)


def contenders(folder: Path, url: str, rows: int, clean_only: bool) -> list[Contender]:
    def loadstone(path: Path, *options: str) -> list[str]:
        return [sys.executable, "-m", "loadstone", "load", str(path), "--db", url, "--table", "orders", *options]

    def file(name: str, bad_every: int = 0, european: bool = False) -> Path:
        path = folder / f"{name}-{rows}.csv"
        return path if path.exists() else orders.write(folder / "unfinished", rows, bad_every, european).rename(path)

    copy = [str(programs() / "psql"), "-X", url, "-c", f"\\copy orders FROM '{file('clean')}' CSV HEADER"]
    found = [Contender("psql \\copy", copy, rows), Contender("loadstone", loadstone(file("clean")), rows)]
    if not clean_only:
        spoiled = loadstone(file("spoiled", bad_every=_BAD_EVERY), "--error-limit", "1%")
        found.append(Contender("loadstone, 1 row in 1,000 bad", spoiled, rows - rows // _BAD_EVERY))
        found.append(Contender("loadstone, European spelling", loadstone(file("european", european=True)), rows))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--db", help=f"a superuser's URL; the schema {_SCHEMA} is made and dropped. Default: a private server"
    )
    parser.add_argument("--files", type=Path, help="a folder in which to keep the generated files for next time")
    parser.add_argument("--clean-only", action="store_true", help="time only the clean file")
    given = parser.parse_args()
    with ExitStack() as resources:
        url = given.db or resources.enter_context(throwaway_server())
        url = psycopg.conninfo.make_conninfo(url, options=f"-c search_path={_SCHEMA}")
        folder = given.files or Path(resources.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        entrants, checksums = contenders(folder, url, given.rows, given.clean_only), set()
        with psycopg.connect(url) as connection:
            connection.execute(f"DROP SCHEMA IF EXISTS {_SCHEMA} CASCADE; CREATE SCHEMA {_SCHEMA}; {orders.TABLE}")
        for round in range(given.runs):
            for contender in entrants:
                contender.run(url)
                if round == 0:
                    checksums.add(contender.checksum(url))
        with psycopg.connect(url) as connection:
            version = connection.execute("SELECT split_part(version(), ' on ', 1)").fetchone()
            connection.execute(f"DROP SCHEMA {_SCHEMA} CASCADE")
    if len(checksums) > 1:
        sys.exit("They did not all load the same values.")
    print(f"{given.rows:,} rows, {os.cpu_count()} cores, median of {given.runs} runs, {version and version[0]}\n")
    report(entrants)


def report(entrants: list[Contender]) -> None:
    print("| method | seconds | range | of `\\copy` | peak MB |\n|---|--:|--:|--:|--:|")
    for each in entrants:
        ratio = statistics.median(own / peer for own, peer in zip(each.seconds, entrants[0].seconds, strict=True))
        spread = f"{min(each.seconds):.2f} to {max(each.seconds):.2f}"
        # A child starts out with its parent's peak, which hides that of a small one.
        peak = f"{each.peak_megabytes:.0f}" if each is not entrants[0] else ""
        print(f"| {each.label} | {statistics.median(each.seconds):.2f} | {spread} | {ratio:.2f} | {peak} |")


if __name__ == "__main__":
    main()
