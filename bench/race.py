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
_TRIES, _QUIET_LOOKS, _LOOK_SECONDS = 2, 20, 0.2
# Of the rows that are good in every file. A table that a contender has created may have wider types.
_TYPED = ", ".join(f"{name}::{type.removesuffix(' NOT NULL')}" for name, type in orders.COLUMNS.items())
_CHECKSUM = f"SELECT sum(hashtext(ROW({_TYPED})::text)::bigint) FROM orders WHERE id % {orders.BAD_EVERY} <> 0"
# A child starts out with its parent's peak memory, so a small process stands between the two.
_MEASURE = """import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{time.perf_counter() - start} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}")
sys.exit(bool(status))"""


@dataclass
class Contender:
    label: str
    command: list[str]
    # How many the table must then hold. None for one that loads nothing.
    rows: int | None
    # The most that its time should be, as a share of its peer's.
    target: float | None = None
    # The one that it is held against, if that is not the race's first.
    peer: "Contender | None" = None
    # A command that runs before each timed one.
    preparation: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    # Of its own process, without the server's.
    own_processor_seconds: list[float] = field(default_factory=list)
    peak_megabytes: float = 0
    output: str = ""

    def run(self) -> None:
        with tempfile.NamedTemporaryFile() as figures:
            command = [sys.executable, "-I", "-S", "-c", _MEASURE, figures.name, *self.command]
            done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
            if done.returncode:
                sys.exit(f"{self.label} failed: {done.stdout[-4000:]}")
            seconds, used, peak = map(float, figures.read().split())
        self.seconds.append(seconds)
        self.own_processor_seconds.append(used)
        self.output = done.stdout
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
    # What the chart calls it. With a name, the chart shows its first two contenders.
    charted_as: str = ""
    # The slow races have fewer, so that all of them take about ten minutes.
    rounds: int = 3

    def add_baseline(self, source: Path) -> None:
        """Time Loadstone's first command with the code of an earlier version too."""
        own = next((each for each in self.contenders if each.label.startswith("Loadstone")), None)
        if own:
            command = ["env", f"PYTHONPATH={source}", *own.command]
            earlier = Contender("Loadstone, the last release", command, own.rows)
            self.contenders.insert(self.contenders.index(own) + 1, earlier)

    def run(self, url: str, rounds: int | None, waits: bool = True) -> None:
        checksums = set()
        is_compared = sum(each.rows is not None for each in self.contenders) > 1
        for round in range(rounds or self.rounds):
            for contender in self.contenders:
                self._time(url, contender, waits)
                if round == 0 and contender.rows is not None:
                    with psycopg.connect(url) as connection:
                        if (count := self.count(connection)) != contender.rows:
                            sys.exit(f"{contender.label} left {count:,} rows, not {contender.rows:,}.")
                        checksums.add(is_compared and self.checksum(connection))
        if len(checksums) > 1:
            sys.exit(f"{self.title}: they did not all load the same values.")

    def count(self, connection: psycopg.Connection) -> int:
        return connection.execute("SELECT count(*) FROM orders").fetchone()[0]

    def checksum(self, connection: psycopg.Connection) -> object:
        return connection.execute(_CHECKSUM).fetchone()

    def _time(self, url: str, contender: Contender, waits: bool) -> None:
        """Again, a few times, if something else turns out to be using the machine."""
        for tries_left in reversed(range(_TRIES)):
            self.lay_table(url)
            if contender.preparation:
                subprocess.run(contender.preparation, check=True, capture_output=True)
            was_quiet = not waits or any(_is_quiet() for _ in range(_QUIET_LOOKS))
            contender.run()
            if not waits or (was_quiet and _is_quiet()):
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

    def ratios(self, contender: Contender) -> list[float]:
        peer = contender.peer or self.contenders[0]
        return [own / other for own, other in zip(contender.seconds, peer.seconds, strict=True)]

    def report(self) -> str:
        lines = [
            f"| {self.title} | seconds | ratio | target | processor seconds | peak MB |",
            "|---|--:|--:|--:|--:|--:|",
        ]
        for each in self.contenders:
            ratios = self.ratios(each)
            is_met = each.target and round(statistics.median(ratios), 2) <= each.target
            cells = [
                each.label,
                _with_range(each.seconds),
                "" if each is self.contenders[0] else _with_range(ratios),
                f"{each.target:g}{'' if is_met else ', **missed**'}" if each.target else "",
                f"{statistics.median(each.own_processor_seconds):.2f}" if each.own_processor_seconds else "",
                f"{each.peak_megabytes:.0f}" if each.peak_megabytes else "",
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
    spread = f" ({min(values):.2f} to {max(values):.2f})" if len(values) > 1 else ""
    return f"{statistics.median(values):.2f}{spread}"
