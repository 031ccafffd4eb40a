"""Times Pentaho's tutorial transformation beside `psql \\copy`, and measures a large sort and join."""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import psycopg

from bench.race import Contender
from loadstone.database.private import throwaway_server
from loadstone.database.programs import programs

TUTORIAL = Path(__file__).resolve().parents[2] / "shared/data/pdi-tutorial"
KTR = "Getting Started Transformation.ktr"


def timed(*command: object) -> tuple[float, float]:
    """Its seconds and its peak memory in MB."""
    once = Contender(str(command[0]), list(map(str, command)), None)
    once.run()
    return once.median, once.peak_megabytes


def run(job: Path, url: str, *options: str) -> tuple[float, float]:
    return timed(sys.executable, "-m", "loadstone", "run", job, "--db", url, "--create", *options)


def tutorial(folder: Path, url: str, rows: int, rounds: int) -> None:
    shutil.copytree(TUTORIAL, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    header, *lines = (TUTORIAL / "files/sales_data.csv").read_bytes().splitlines(keepends=True)
    sales = folder / "files/sales_data.csv"
    with sales.open("wb") as file:
        file.write(header)
        file.writelines(lines[index % len(lines)] for index in range(rows))
    # The same table with the file's own columns. psql has no code page 850, and any one-byte encoding costs the same.
    copy = f"\\copy copied FROM '{sales}' (FORMAT csv, HEADER, ENCODING 'LATIN1')"
    pairs = []
    with psycopg.connect(url, autocommit=True) as db:
        for _ in range(rounds):
            db.execute("DROP TABLE IF EXISTS sales_data, copied")
            db.execute("CHECKPOINT")
            ours, memory = run(folder / KTR, url, "--encoding", "cp850")
            db.execute("CREATE TABLE copied (LIKE sales_data); ALTER TABLE copied DROP dealsize")
            db.execute("CHECKPOINT")
            pairs.append((ours, timed(programs() / "psql", url, "-v", "ON_ERROR_STOP=1", "-c", copy)[0]))
            sums = [
                db.execute(f"SELECT count(*), sum(sales::numeric) FROM {name}").fetchone()
                for name in ("sales_data", "copied")
            ]
            assert sums[0] == sums[1], sums
        db.execute("DROP TABLE sales_data, copied")
    ratios = [ours / theirs for ours, theirs in pairs]
    ours, theirs = (statistics.median(each) for each in zip(*pairs, strict=True))
    print(f"Tutorial, {rows:,} rows: {ours:.2f} s and {memory:,.0f} MB, against {theirs:.2f} s for \\copy.")
    print(f"  Ratio {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f} in {rounds} rounds.")


def sort_and_join(folder: Path, url: str, rows: int) -> None:
    """Two files of that many rows each, in different orders, joined on their key and sorted by another column."""
    import duckdb

    for name, factor in [("left", 7), ("right", 11)]:
        values = f"(range * {factor}) % {rows} AS id, md5((range * {factor})::text) AS {name}_text"
        values += f", range % 9973 / 100 AS {name}_amount"
        duckdb.execute(f"COPY (SELECT {values} FROM range({rows})) TO '{folder}/{name}.csv'")
    inputs = [
        {"name": name, "type": "file_input", "path": f"{folder}/{name}.csv"}
        | {"columns": {"id": "bigint", f"{name}_text": "text", f"{name}_amount": "numeric(8, 2)"}}
        for name in ("left", "right")
    ]
    steps = [
        {"name": "join", "type": "join", "step": "right", "keys": ["id"]},
        {"name": "sort", "type": "sort", "by": ["right_text"]},
        {"name": "write", "type": "table_output", "table": "joined"},
    ]
    hops = ["left -> join", "right -> join", "join -> sort", "sort -> write"]
    (folder / "job.yaml").write_text(json.dumps({"kind": "transformation", "steps": inputs + steps, "hops": hops}))
    seconds, memory = run(folder / "job.yaml", url)
    with psycopg.connect(url, autocommit=True) as db:
        assert db.execute("SELECT count(*) FROM joined WHERE id = id_1").fetchone() == (rows,)
        db.execute("DROP TABLE joined")
    print(f"Join of two files of {rows:,} rows, then a sort: {seconds:.1f} s, and {memory:,.0f} MB at the peak.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="For the tutorial. 0 leaves it out.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--join-rows", type=int, default=20_000_000, help="0 leaves the join out.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, throwaway_server() as url:
        if options.rows and not TUTORIAL.is_dir():
            print("The tutorial is left out: it needs Pentaho's sample in ../shared/data/pdi-tutorial.")
        elif options.rows:
            tutorial(Path(folder), url, options.rows, options.rounds)
        if options.join_rows:
            sort_and_join(Path(folder), url, options.join_rows)


if __name__ == "__main__":
    main()
