"""Times loads into a Greenplum whose hosts are network namespaces of this machine, joined by links of limited speed.

It needs Linux and root. It sets up a cluster with Greenplum's installed programs, and removes it afterwards. The
machine's own network is not touched.
"""

import argparse
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from bench import manual

_SUBNET = "10.77.0"
_SETTINGS = "listen_addresses='*'\nfsync=off\noptimizer=off\nlog_statement=none\nmax_prepared_transactions=50\n"


def _run(*command: object, input: str | None = None) -> None:
    done = subprocess.run([*map(str, command)], input=input, capture_output=True, text=True, check=False, cwd="/")
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed: {(done.stdout + done.stderr)[-2000:]}")


class Host:
    """A namespace with one link to the switch, which carries the given rate in each direction."""

    def __init__(self, resources: ExitStack, switch: str, number: int, megabits: int) -> None:
        name, port = _namespace(resources, str(number)), f"port{number}"
        self.address, self.enter = f"{_SUBNET}.{number}", ["ip", "netns", "exec", name]
        _run("ip", "-n", switch, "link", "add", port, "type", "veth", "peer", "name", "eth0", "netns", name)
        _run("ip", "-n", switch, "link", "set", port, "master", "switch", "up")
        _run("ip", "-n", name, "address", "add", f"{self.address}/24", "dev", "eth0")
        for device in ("lo", "eth0"):
            _run("ip", "-n", name, "link", "set", device, "up")
        limit = ["root", "tbf", "rate", f"{megabits}mbit", "burst", "256kb", "latency", "50ms"]
        for namespace, device in ((switch, port), (name, "eth0")):
            _run("tc", "-n", namespace, "qdisc", "add", "dev", device, *limit)


def _namespace(resources: ExitStack, suffix: str) -> str:
    name = f"loadstone-{os.getpid()}-{suffix}"
    _run("ip", "netns", "add", name)
    resources.callback(_run, "ip", "netns", "delete", name)
    return name


def _start_cluster(resources: ExitStack, home: Path, user: str, hosts: list[Host]) -> str:
    """The first host is the coordinator. Returns its URL."""
    folder = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="loadstone-cluster-")))
    shutil.chown(folder, user)
    programs, data = home / "bin", [folder / str(number) for number in range(len(hosts))]
    as_user = ["runuser", "-u", user, "--", "env", f"LD_LIBRARY_PATH={home / 'lib'}"]
    _run(*as_user, programs / "initdb", "-D", data[0], "-E", "UTF8", "--locale=C", "--shared_buffers=128MB", "-N")
    for each in data[1:]:
        _run("cp", "-a", data[0], each)
    rows = []
    for number, (host, each) in enumerate(zip(hosts, data, strict=True)):
        own = f"port={7000 + number}\ngp_contentid={number - 1}\nmax_connections={100 if number else 30}\n"
        _append(each / "postgresql.conf", f"{_SETTINGS}{own}unix_socket_directories='{each}'\n")
        _append(each / "internal.auto.conf", f"gp_dbid={number + 1}\n")
        _append(each / "pg_hba.conf", f"host all all {_SUBNET}.0/24 trust\n")
        place = f"{7000 + number}, '{host.address}', '{host.address}', '{each}'"
        rows.append(f"({number + 1}, {number - 1}, 'p', 'p', 'n', 'u', {place})")
    columns = "dbid, content, role, preferred_role, mode, status, port, hostname, address, datadir"
    register = f"INSERT INTO gp_segment_configuration ({columns}) VALUES {', '.join(rows)};\n"
    single = [programs / "postgres", "--single", "-O", "-c", "gp_session_role=utility", "-D", data[0], "postgres"]
    _run(*as_user, *single, input=register)
    for host, each in reversed(list(zip(hosts, data, strict=True))):
        control = [*host.enter, *as_user, "PGHOST=127.0.0.1", programs / "pg_ctl", "-w", "-D", each]
        _run(*control, "-l", each / "start.log", *["-o", "-E"] * (host is hosts[0]), "start")
        resources.callback(_run, *control, "-m", "immediate", "stop")
    return f"postgresql://{user}@{hosts[0].address}:7000/postgres"


def _append(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options, such as --rows, go to bench.run.")
    parser.add_argument("greenplum", type=Path, help="the folder of Greenplum 6's installation, with bin and lib")
    parser.add_argument("--user", default="gpadmin", help="the account that runs the servers")
    parser.add_argument("--segments", type=int, nargs="+", default=[2, 4], help="one cluster for each count")
    parser.add_argument("--megabits", type=int, default=100, help="a second, on the link of each of Greenplum's hosts")
    parser.add_argument("--own-megabits", type=int, default=1000, help="a second, on the link of the loading host")
    parser.add_argument("--write", action="store_true", help="put the results in docs/speed.md")
    given, others = parser.parse_known_args()
    home = given.greenplum.resolve()
    if (
        os.geteuid()
        or not (home / "bin/gpfdist").exists()
        or given.user not in [each.pw_name for each in pwd.getpwall()]
    ):
        parser.error(f"it needs root, {home}/bin/gpfdist, and the account {given.user}")
    for count in given.segments:
        with ExitStack() as resources:
            switch = _namespace(resources, "switch")
            _run("ip", "-n", switch, "link", "add", "switch", "up", "type", "bridge")
            loader = Host(resources, switch, 1, given.own_megabits)
            hosts = [Host(resources, switch, 2 + number, given.megabits) for number in range(1 + count)]
            url = _start_cluster(resources, home, given.user, hosts)
            print(f"## {count} segments at {given.megabits} Mbit/s, the loader at {given.own_megabits}\n", flush=True)
            race = [sys.executable, "-m", "bench.run", "greenplum", "--db", url, "--own-address", loader.address]
            # Last on the path, so that psql stays PostgreSQL's.
            path = f"PATH={os.environ['PATH']}:{home / 'bin'}"
            command = [*loader.enter, "env", path, *race, *others]
            report = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
            print(report, flush=True)
            if given.write:
                table = report[report.index("Insert") :].strip()
                caption = f"{count} segments, each host's link at {given.megabits} Mbit/s."
                manual.write_table(f"greenplum-{count}-segments", f"{caption} {table}\n")


if __name__ == "__main__":
    main()
