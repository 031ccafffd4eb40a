"""Times a load of three rows in the service, in pairs with another version of Loadstone."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path

import httpx
import psycopg

from bench.service import served
from loadstone.service import playground
from loadstone.service.home import Home
from loadstone.service.installation import open_installation

_ROWS = 3
_RUNS = count()


def seconds_for_run(api: httpx.Client, folder: Path) -> float:
    """From its being queued to its end, by the store's clock, so that asking about it adds nothing."""
    number = next(_RUNS)
    (folder / "in.csv").write_text("id\n" + "".join(f"{number * _ROWS + row}\n" for row in range(_ROWS)))
    run = f"/runs/{api.post('/jobs/tiny/runs', json={'reload': 'always'}).json()['id']}"
    while not (seen := api.get(run).json())["finished_at"]:
        time.sleep(0.1)
    if seen["status"] != "succeeded" or seen["counts"]["inserted"] != _ROWS:
        sys.exit(f"The run did not load its rows: {seen}")
    return (datetime.fromisoformat(seen["finished_at"]) - datetime.fromisoformat(seen["created_at"])).total_seconds()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, required=True, help="the src folder of the other version")
    parser.add_argument("--pairs", type=int, default=20)
    given = parser.parse_args()
    with ExitStack() as resources:
        homes = [Path(resources.enter_context(tempfile.TemporaryDirectory())) for _ in range(2)]
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        apis = [resources.enter_context(served(*each)) for each in zip(homes, (None, given.against), strict=True)]
        with open_installation(Home(homes[0]), None) as installation:
            address, password = playground.reset_database(installation)
        # Another version would refuse the settings that it lacks.
        stated = address.model_dump(exclude_defaults=True) | {"kind": address.kind}
        connection = {"name": "play", "address": stated, "password": password}
        runners: dict[str, Callable[[], float]] = {}
        for name, api in zip(("this", "other"), apis, strict=True):
            with psycopg.connect(address.url({"password": password}), autocommit=True) as target:
                target.execute(f"CREATE SCHEMA {name}; CREATE TABLE {name}.t (id int)")
            api.post("/connections", json=connection).raise_for_status()
            document = {"name": "tiny", "source": str(folder / "in.csv"), "database": "play", "target": f"{name}.t"}
            api.post("/jobs", json={"document": document}).raise_for_status()
            runners[name] = partial(seconds_for_run, api, folder)
        first, *pairs = ({name: run() for name, run in runners.items()} for _ in range(given.pairs + 1))
    print("| version | first run ms | median ms | slowest ms |\n|---|--:|--:|--:|")
    for name in runners:
        times = [1000 * pair[name] for pair in pairs]
        print(f"| {name} | {1000 * first[name]:.0f} | {statistics.median(times):.0f} | {max(times):.0f} |")
    print(f"\nMedian ratio of the pairs: {statistics.median(pair['this'] / pair['other'] for pair in pairs):.2f}")


if __name__ == "__main__":
    main()
