"""The ways into Greenplum: through the coordinator, and read by the segments from gpfdist or from Loadstone."""

import os
import resource
import shutil
import statistics
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

import psycopg

from bench.orders import DEFINITION, Orders
from bench.race import Contender, Race
from bench.track import Track, free_port, wait_for_port

# Of the coordinator's processor time, the share that may remain when the segments read the rows.
_COORDINATOR_TARGET = 0.1


class Postmasters:
    """The processor time of some servers' ended sessions, which Linux adds to that of their parent."""

    def __init__(self, folders: list[str]) -> None:
        self._pids = [int(Path(each, "postmaster.pid").read_text().split()[0]) for each in folders]

    def seconds(self) -> float:
        return sum(int(ticks) for pid in self._pids for ticks in _stat(pid)[13:15]) / os.sysconf("SC_CLK_TCK")


@dataclass
class MeteredContender(Contender):
    servers: list[Postmasters] = field(default_factory=list)
    # For each run: its own processor time, and then that of each of the servers.
    processor_seconds: list[list[float]] = field(default_factory=list)

    def run(self) -> None:
        before = self._used()
        super().run()
        self.processor_seconds.append([end - start for start, end in zip(before, self._used(), strict=True)])

    @property
    def processor_medians(self) -> list[float]:
        return [statistics.median(each) for each in zip(*self.processor_seconds, strict=True)]

    def _used(self) -> list[float]:
        # For the sessions that have just been closed to end.
        time.sleep(0.3)
        own = resource.getrusage(resource.RUSAGE_CHILDREN)
        return [own.ru_utime + own.ru_stime, *(each.seconds() for each in self.servers)]


class GreenplumRace(Race):
    """Its first two contenders go through the coordinator, and its last is Loadstone's way past it."""

    def report(self) -> str:
        lines = [
            f"{self.title}:\n",
            "| method | seconds | ratio | target | processor seconds: client | coordinator | segments | peak MB |",
            "|---|--:|--:|--:|--:|--:|--:|--:|",
        ]
        for each in self.contenders:
            ratios = (
                [own / peer for own, peer in zip(each.seconds, each.peer.seconds, strict=True)] if each.peer else []
            )
            target = f"{each.target:g}{', missed' * (statistics.median(ratios) > each.target)}" if ratios else ""
            used = [f"{seconds:.2f}" for seconds in each.processor_medians]
            cells = [each.label, _with_range(each.seconds), _with_range(ratios), target, *[*used, "", ""][:3]]
            lines.append(f"| {' | '.join(cells)} | {each.peak_megabytes:.0f} |")
        through, past = (self.contenders[index].processor_medians for index in (1, -1)) if self.contenders else ([], [])
        if len(through) > 1 and through[1]:
            share = past[1] / through[1]
            lines.append(
                f"\nThrough the segments, the coordinator needs {share:.2f} of its processor time "
                f"(target {_COORDINATOR_TARGET:g}{', missed' * (share > _COORDINATOR_TARGET)})."
            )
        if self.disturbed:
            lines.append(f"\nThe machine was busy with other work during {self.disturbed} of these runs.")
        return "\n".join([*lines, *(f"\nNot timed: {why}" for why in self.absent), ""])


def greenplum(track: Track) -> Race:
    race = GreenplumRace(f"Insert {track.rows:,} rows into Greenplum", [])
    if not track.is_greenplum:
        race.absent.append("Greenplum. Name one with --db.")
        return race
    path, servers = track.csv(Orders(track.rows)), _servers(track.url)
    if not servers:
        race.absent.append("the servers' processor time, which needs their data folders on this machine.")

    def add(label: str, command: list[str], peer: Contender | None = None, target: float | None = None) -> Contender:
        race.contenders.append(MeteredContender(label, command, track.rows, target, peer=peer, servers=servers))
        return race.contenders[-1]

    copy = add("`psql \\copy`", track.psql(f"\\copy orders FROM '{path}' CSV HEADER"))
    add("Loadstone, through the coordinator", track.loadstone(path, "--serve-at", "off"), copy, 1.15)
    if program := shutil.which("gpfdist"):
        create = f"""CREATE EXTERNAL TEMP TABLE incoming ({DEFINITION.replace(" NOT NULL", "")})
            LOCATION ('gpfdist://{_start_gpfdist(track, program)}/{path.name}') FORMAT 'csv' (HEADER)"""
        peer = add("gpfdist, already running", track.psql(create, "INSERT INTO orders SELECT * FROM incoming"))
    else:
        race.absent.append("gpfdist, which is not on PATH.")
        peer = None
    served = track.loadstone(path, "--serve-at", track.own_address, "--serve-unencrypted")
    add("Loadstone, through the segments", served, peer, 1.1)
    return race


def _servers(url: str) -> list[Postmasters]:
    """The coordinator and the segments, if they run on this machine and their folders can be read."""
    with psycopg.connect(url) as connection:
        query = "SELECT datadir FROM gp_segment_configuration WHERE role = 'p' ORDER BY content"
        coordinator, *segments = [folder for (folder,) in connection.execute(query)]
    try:
        return [Postmasters([coordinator]), Postmasters(segments)]
    except OSError:
        return []


def _start_gpfdist(track: Track, program: str) -> str:
    port = free_port()
    command = [program, "-d", str(track.folder), "-p", str(port), "-b", track.own_address]
    server = track.resources.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    track.resources.callback(server.terminate)
    wait_for_port(server, (track.own_address, port))
    return f"{track.own_address}:{port}"


def _stat(pid: int) -> list[str]:
    """The fields of a process's status that follow its name. Empty if there is no such process."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def _with_range(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})" if values else ""
