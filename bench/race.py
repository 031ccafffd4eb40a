"""Timing whole processes in turn, and checking that each has left the same rows."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import psycopg

from bench import orders

SCHEMA = "loadstone_bench"
_PROCESSOR_TIMES = Path("/proc/stat")
_TRIES, _QUIET_LOOKS, _LOOK_SECONDS = 3, 40, 0.4
# Of the rows that are good in every file.
_CHECKSUM = f"""SELECT count(*), sum(CASE WHEN id % {orders.BAD_EVERY} <> 0 THEN hashtext(o::text)::bigint END)
                FROM orders o"""
# A child starts out with its parent's peak memory, so a small process stands between the two.
_MEASURE = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {usage.ru_maxrss}")
sys.exit(bool(status))"""


@dataclass
class Contender:
    label: str
    command: list[str]
    # How many the table must then hold. None for one that loads nothing.
    rows: int | None
    # The most that its time should be, as a share of the first contender's.
    target: float | None = None
    seconds: list[float] = field(default_factory=list)
    peak_megabytes: float = 0

    def run(self) -> None:
        with tempfile.NamedTemporaryFile() as figures:
            command = [sys.executable, "-I", "-S", "-c", _MEASURE, figures.name, *self.command]
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
            if done.returncode:
                sys.exit(f"{self.label} failed: {done.stdout[-4000:]}")
            seconds, peak = map(float, figures.read().split())
        self.seconds.append(seconds)
        megabytes = peak / (1e6 if sys.platform == "darwin" else 976.5625)
        self.peak_megabytes = max(self.peak_megabytes, megabytes)

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclass
class Race:
    """The first contender is the one that the others are held against."""

    title: str
    contenders: list[Contender]
    has_key: bool = False
    # Puts into the new table what it holds before each run.
    fill: Callable[[], object] = lambda: None
    absent: list[str] = field(default_factory=list)
    disturbed: int = 0

    def run(self, url: str, rounds: int) -> None:
        checksums = set()
        for round in range(rounds):
            for contender in self.contenders:
                self._time(url, contender)
                if round == 0 and contender.rows is not None:
                    checksums.add(_checksum(url, contender))
        if len(checksums) > 1:
            sys.exit(f"{self.title}: they did not all load the same values.")

    def _time(self, url: str, contender: Contender) -> None:
        """Again, a few times, if something else turns out to be using the machine."""
        for tries_left in reversed(range(_TRIES)):
            self.lay_table(url)
            was_quiet = any(_is_quiet() for _ in range(_QUIET_LOOKS))
            contender.run()
            if was_quiet and _is_quiet():
                return
            if tries_left:
                contender.seconds.pop()
        self.disturbed += 1

    def lay_table(self, url: str) -> None:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"DROP SCHEMA IF EXISTS {SCHEMA} CASCADE; CREATE SCHEMA {SCHEMA}")
            connection.execute(f"CREATE TABLE orders ({orders.DEFINITION})")
            is_filled = self.fill()
            if self.has_key:
                connection.execute("ALTER TABLE orders ADD PRIMARY KEY (id)")
            if is_filled:
                connection.execute("VACUUM ANALYZE orders")
            connection.execute("CHECKPOINT")

    def report(self) -> str:
        lines = [
            f"### {self.title}\n",
            "| method | seconds | range | ratio | range | target | peak MB |",
            "|---|--:|--:|--:|--:|--:|--:|",
        ]
        for each in self.contenders:
            ratios = [own / first for own, first in zip(each.seconds, self.contenders[0].seconds, strict=True)]
            is_met = each.target and statistics.median(ratios) <= each.target
            cells = [
                each.label,
                _with_range(each.seconds),
                " | " if each is self.contenders[0] else _with_range(ratios),
                f"{each.target:g}{'' if is_met else ', missed'}" if each.target else "",
                f"{each.peak_megabytes:.0f}",
            ]
            lines.append(f"| {' | '.join(cells)} |")
        if self.disturbed:
            lines.append(f"\nThe machine was busy with other work during {self.disturbed} of these runs.")
        return "\n".join([*lines, *(f"\nNot timed: {why}" for why in self.absent), ""])


def _is_quiet() -> bool:
    """Whether under half a core is in use, or it cannot be told."""

    def busy_seconds() -> float:
        user, nice, system = map(int, _PROCESSOR_TIMES.read_text().split()[1:4])
        return (user + nice + system) / os.sysconf("SC_CLK_TCK")

    if not _PROCESSOR_TIMES.exists():
        return True
    before = busy_seconds()
    time.sleep(_LOOK_SECONDS)
    return busy_seconds() - before < _LOOK_SECONDS / 2


def _with_range(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} | {min(values):.2f} to {max(values):.2f}"


def _checksum(url: str, contender: Contender) -> int:
    with psycopg.connect(url) as connection:
        ((count, checksum),) = connection.execute(_CHECKSUM)
    if count != contender.rows:
        sys.exit(f"{contender.label} left {count:,} rows, not {contender.rows:,}.")
    return int(checksum)
