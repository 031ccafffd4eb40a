"""Faults that meet a load which is run as a command."""

import os
import signal
import subprocess
import threading

from drills import moments
from drills.cargo import BrokenPromiseError
from drills.moments import Moment
from drills.round import Round
from tests.support.proxy import Link

# In these scripts $1 is a size in KiB. The disk is in a mount namespace of the load's own, and is gone with it.
_UNSHARE = ["unshare", "--mount", *["--map-root-user"] * bool(os.geteuid())]
_MOUNT = """export TMPDIR="$TMPDIR/small" && mkdir "$TMPDIR" &&
    mount -t tmpfs -o "size=$1k" small "$TMPDIR" && shift && exec "$@" """
_LIMIT_FILES = 'ulimit -f "$(($1 * 2))" && shift && exec "$@"'


def kill_load(round: Round) -> None:
    _signal(round, signal.SIGKILL)


def stop_load(round: Round) -> None:
    _signal(round, signal.SIGTERM)


def cut_mid_copy(round: Round) -> None:
    _with_retries_or_not(round, Moment.random(round.chance, (moments.MID_COPY,), Link.cut))


def cut_at_commit(round: Round) -> None:
    _with_retries_or_not(round, Moment.random(round.chance, moments.AT_COMMIT, Link.cut))


def restart_target(round: Round) -> None:
    crashes = round.chance.random() < 0.5
    round.story.append("a crash" if crashes else "a shutdown")
    moment = Moment.random(round.chance, moments.ALL, lambda _: round.ground.target.restart(crashes))
    moment.holds_load = round.chance.random() < 0.5
    _with_retries_or_not(round, moment)


def fill_scratch_disk(round: Round) -> None:
    # A merge keeps its rows' text on the scratch disk.
    round.change_cargo(mode="merge", file_count=1, commits_each_file=False)
    can_mount = not subprocess.run(["env", *_UNSHARE, "true"], capture_output=True, check=False).returncode
    kilobytes = round.chance.choice([4, round.chance.randint(8, 4000), round.chance.randint(8, 4000)])
    round.story.append(f"{'a disk' if can_mount else 'files'} of {kilobytes} KiB")
    shell = [*_UNSHARE, "sh", "-c", _MOUNT] if can_mount else ["sh", "-c", _LIMIT_FILES]
    report = round.load(wrapper=[*shell, "sh", str(kilobytes)])
    round.judge(report)
    if report["error"] and "scratch folder" not in report["error"]:
        raise BrokenPromiseError("the message does not name the scratch folder")


def _signal(round: Round, number: int) -> None:
    # Some come a little late, and so meet the load between two statements, or after its last.
    signaller = threading.Timer(round.chance.choice([0, 0.005]) * round.chance.random(), _send, [round, number])
    round.judge(round.load(Moment.random(round.chance, moments.ALL, lambda _: signaller.start())))


def _send(round: Round, number: int) -> None:
    round.process.send_signal(number)


def _with_retries_or_not(round: Round, moment: Moment) -> None:
    retries = round.chance.choice([0, 3])
    round.story.append(f"{retries} retries")
    round.judge(round.load(moment, retries=retries))


FAULTS = [kill_load, stop_load, cut_mid_copy, cut_at_commit, restart_target, fill_scratch_disk]
