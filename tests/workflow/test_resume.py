"""The second time: a run that is resumed, or started again, after it has failed or been killed."""

import hashlib
import json
import os
import zipfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from loadstone.files.disk import Disk
from loadstone.files.sftp import SftpServer
from loadstone.graph.scope import Launch
from loadstone.importers.library import FileLibrary
from loadstone.jobs.checkpoint_file import CheckpointFile
from loadstone.runtime.context import RunContext
from loadstone.runtime.errors import LoadstoneError
from loadstone.runtime.long_lists import CheckpointWriter, LongList, with_lists
from loadstone.workflow.document import Workflow
from loadstone.workflow.engine import run_workflow
from loadstone.workflow.steps.files import FindFiles
from tests.support.database import wait_until
from tests.support.graphs import saved, step, transformation, workflow
from tests.support.loadstone import is_alive, start, write


def rows_of(*values):
    rows = step("Rows", "fixed_rows", columns=["n"], rows=[[value] for value in values])
    job = saved("rows.yaml", transformation(rows, step("Out", "to_workflow")))
    return step("List", "transformation", job=job)


def for_each(*steps):
    job = saved("each.yaml", workflow(*steps, parameters={"ROW": None}))
    return step("Each", "workflow", job=job, for_each_row=True, parameters_from_row={"ROW": "n"})


def test_a_killed_run_resumes_at_its_row_of_many(cli):
    count = step("Note", "log", message="row ${ROW}.")
    is_due = step("Due", "compare", variable="ROW", to="203")
    kill = step("Kill", "shell", command="test -e killed || { touch killed; kill -9 $PPID; }")
    hops = ["Start -> Note", "Note -> Due", "Due -> Kill", {"from": "Due", "to": "End", "when": "failure"}]
    each = for_each()
    saved("each.yaml", workflow(count, is_due, kill, step("End", "success"), hops=hops, parameters={"ROW": None}))
    job = workflow(rows_of(*range(1, 502)), each)
    assert start("run", saved("job.yaml", job), "--allow-commands").communicate()[1].count("row ") == 203
    resumed = cli.graph(job, "--allow-commands", "--resume")
    assert [int(line.split()[-1][:-1]) for line in resumed.err.splitlines() if " row " in line] == [*range(204, 502)]
    assert (resumed.code, list(Path(".local/state/loadstone").iterdir())) == (0, [])


def test_the_checkpoints_of_a_call_for_each_row_grow_in_step_with_the_rows():
    def bytes_saved(count):
        for number in range(count):
            write(f"in{count}/{number:04}.csv", "")
        find = step("Find", "find_files", path=f"in{count}")
        job = workflow(rows_of(*range(1000, 1000 + count)), find, for_each(step("Nothing", "dummy")))
        sizes = []
        library = FileLibrary(False, print)
        context = RunContext(library=library, checkpoint=lambda update: sizes.append(len(json.dumps(update))))
        assert not run_workflow(Workflow(**job), context, Launch(os.getcwd())).error  # noqa: PTH109
        assert len(sizes) > count
        return sum(sizes)

    assert bytes_saved(400) < 4.2 * bytes_saved(100)


def test_a_long_list_is_saved_once_and_dropped_when_no_checkpoint_needs_it():
    updates, items = [], list(range(100))
    writer = CheckpointWriter(updates.append, ["stale"])
    writer.write({"a": LongList(items)})
    before = LongList(items)
    items.append(100)
    writer.write({"a": before, "b": [LongList(items)]})
    writer.write({"a": LongList([1])})
    (name,) = updates[0]["added"]
    assert [update["dropped"] for update in updates] == [["stale"], [], [name]]
    assert updates[1]["added"] == {name: {"start": 100, "items": [100]}}
    whole = with_lists(updates[1]["state"], lambda name: items)
    assert (whole["a"], whole["b"]) == (items[:100], [items])


def test_the_files_of_the_rows_before_a_failure_are_still_result_files_after_a_resume(cli, db):
    db("CREATE TABLE t (id int)")
    write("in/a.csv", "id\n1\n"), write("in/b.csv", "id\nx\n")
    load = step("Load", "load", source="in/${N}.csv", target="t", for_each_row=True, parameters_from_row={"N": "n"})
    job = workflow(rows_of("a", "b"), load, step("Move", "move", to="done"))
    assert cli.graph(job).error.startswith("Load: Row 2 of 2:")
    write("in/b.csv", "id\n2\n")
    assert cli.graph(job, "--resume").counts == {"inserted": 1}
    assert (db.rows(), sorted(os.listdir("done"))) == ([(1,), (2,)], ["a.csv", "b.csv"])  # noqa: PTH208


def test_a_load_that_is_set_out_in_its_step_gets_the_rows_values(cli, db):
    db("CREATE TABLE t (id int, day text, who text)")
    for name in ("mon", "it's", "default"):
        write(f"{name}.csv", "id\n1\n")
    target = {"table": "t", "mapping": {"day": "'${DAY}'", "who": "'${WHO}'"}}
    values = {"parameters_from_row": {"DAY": "n"}, "parameters": {"WHO": "ann"}}
    load = step("Load", "load", source="${DAY}.csv", target=target, for_each_row=True, **values)
    assert cli.graph(workflow(rows_of("mon", "it's"), load, parameters={"DAY": "default", "WHO": "bob"})).code == 0
    assert db.rows() == [(1, "it's", "ann"), (1, "mon", "ann")]


def test_an_empty_value_does_not_widen_a_loads_path(cli, db):
    db("CREATE TABLE t (id int)")
    write("in/a.csv", "id\n1\n")
    load = step("Load", "load", source="in/${DAY}", target="t", parameters_from_row={"DAY": "n"})
    assert "DAY is empty" in cli.graph(workflow(rows_of(None), load)).error
    assert db.count() == 0


@pytest.fixture
def fetching(cli, db, sftp):
    """Get, Load and Move, whose first run has failed on a bad row."""
    db("CREATE TABLE t (id int)")
    write(sftp.root / "out/a.csv", "id\n1\nx\n")

    def fail(reader, **settings):
        get = step("Get", "get", path="/out/*.csv", connection="partner", to="in", **settings)
        job = workflow(get, reader, step("Move", "move", to="done"), parameters={"WHO": "ann"})

        def run(*options):
            return cli.graph(job, "--connection", f"partner={sftp.connection}", *options)

        assert "1 bad row" in run().error
        write("in/a.csv", "id\n1\n22\n")
        return run

    return fail


def reader_of(kind):
    if kind == "load":
        return step("Load", "load", target="t")
    rows = transformation(step("In", "file_input", columns={"id": "integer"}), step("Out", "table_output", table="t"))
    return step("Load", "transformation", job=saved("rows.yaml", rows))


@pytest.mark.parametrize("kind", ["load", "transformation"])
def test_resume_takes_the_corrected_file(fetching, db, kind):
    assert fetching(reader_of(kind))("--resume").counts == {"inserted": 2}
    assert (db.rows(), Path("done/a.csv").read_text()) == ([(1,), (22,)], "id\n1\n22\n")


@pytest.mark.parametrize("settings", [{}, {"delete_source": True}, {"if_exists": "replace"}], ids=str)
@pytest.mark.parametrize("has_new_file", [False, True])
def test_a_new_run_loads_the_corrected_file(fetching, db, sftp, settings, has_new_file):
    run = fetching(reader_of("load"), **settings)
    if has_new_file:
        write(sftp.root / "out/b.csv", "id\n3\n")
    assert run().counts == {"inserted": 2 + has_new_file}
    assert (db.rows()[-1], list(Path("in").iterdir())) == ((22,), [])


def test_a_run_with_other_parameters_leaves_the_unloaded_file_and_says_so(fetching, db, sftp):
    run = fetching(reader_of("load"), delete_source=True)
    write(sftp.root / "out/b.csv", "id\n3\n")
    assert "in/a.csv and failed. This run has not loaded it." in run("-p", "WHO=bob").err
    assert db.rows() == [(3,)]


@pytest.fixture
def killed_after(monkeypatch):
    """Once a method has been called that often, the run fails and its checkpoint stays as it was."""

    @contextmanager
    def killing(owner, name, times):
        real, calls = getattr(owner, name), count(1)

        def method(*arguments):
            result = real(*arguments)
            if next(calls) == times:
                patch.setattr(CheckpointFile, "write", lambda self, update: None)
                raise LoadstoneError("Killed.")
            return result

        with monkeypatch.context() as patch:
            patch.setattr(owner, name, method)
            yield

    return killing


@pytest.mark.parametrize("options", [["--resume"], []])
@pytest.mark.parametrize("is_remote", [False, True])
def test_files_that_were_moved_before_a_kill_are_still_loaded(cli, db, sftp, killed_after, options, is_remote):
    db("CREATE TABLE t (id int)")
    for number in (1, 2, 3):
        write(sftp.root / f"out/{number}.csv", f"id\n{number}\n")
    source = {"path": "/out/", "connection": sftp.connection} if is_remote else {"path": "sftp/out/"}
    job = workflow(step("Move", "move", to="in", **source), step("Load", "load", target="t"))
    with killed_after(*(SftpServer, "delete") if is_remote else (Disk, "rename"), times=2):
        assert "Killed" in cli.graph(job).error
    result = cli.graph(job, *options)
    assert (result.counts, "has not loaded" in result.err) == ({"inserted": 3}, False)


GATE = step("Gate", "find_files", path="open", result_files="keep")
FETCH, LOAD = step("Fetch", "move", path="out/", to="in"), step("Load", "load", target="t", reload="always")


@pytest.mark.parametrize("way", ["fails", "killed", "called", "unpacked"])
def test_a_new_run_loads_the_files_that_a_run_fetched_and_never_came_to_load(cli, db, killed_after, way):
    db("CREATE TABLE t (id int)")

    def arrive(number):
        Path("out").mkdir(exist_ok=True)
        if way != "unpacked":
            return write(f"out/{number}.csv", f"id\n{number}\n")
        with zipfile.ZipFile(f"out/{number}.zip", "w") as archive:
            return archive.writestr(f"{number}.csv", f"id\n{number}\n")

    steps = [FETCH, *[step("Unzip", "unzip", to="plain", delete_source=True)] * (way == "unpacked"), GATE]
    steps = [step("Call", "workflow", job=saved("inner.yaml", workflow(*steps)))] if way == "called" else steps
    job = workflow(*steps, LOAD)
    arrive(1)
    if way == "killed":
        write("open", "")
        with killed_after(FindFiles, "run", times=1):
            assert "Killed" in cli.graph(job).error
    else:
        assert "Gate" in cli.graph(job).error
    write("open", ""), arrive(2)
    result = cli.graph(job)
    assert (db.rows(), "has not loaded" in result.err) == ([(1,), (2,)], False)


@pytest.mark.parametrize("between", [[], [step("Copy", "copy", to="work")]])
def test_a_run_that_fails_after_its_load_leaves_no_file_for_the_next(cli, db, between):
    db("CREATE TABLE t (id int)")
    job = workflow(FETCH, *between, LOAD, GATE)
    for number in (1, 2):
        write(f"out/{number}.csv", f"id\n{number}\n")
        assert "Gate" in cli.graph(job).error
    assert db.rows() == [(1,), (2,)]


@pytest.fixture
def unzipping(db):
    db("CREATE TABLE t (id int)")
    Path("in").mkdir()
    for number in (1, 2):
        with zipfile.ZipFile(f"in/{number}.zip", "w") as archive:
            archive.writestr(f"{number}.csv", f"id\n{number}\n")
    return workflow(step("Unzip", "unzip", path="in/", to="out", delete_source=True), step("Load", "load", target="t"))


def test_the_files_of_an_archive_that_was_deleted_before_a_kill_are_still_loaded(cli, unzipping, killed_after):
    with killed_after(Disk, "delete", times=1):
        assert "Killed" in cli.graph(unzipping).error
    assert (cli.graph(unzipping, "--resume").counts, list(Path("in").iterdir())) == ({"inserted": 2}, [])


def test_a_damaged_archive_loses_no_files_of_the_one_before_it(cli, unzipping):
    write("in/3.zip", b"PK\x03\x04 and no more")
    assert "3.zip" in cli.graph(unzipping).error
    Path("in/3.zip").unlink()
    assert cli.graph(unzipping).counts == {"inserted": 2}


def test_a_zip_is_not_replaced_by_one_of_the_files_that_a_kill_left(cli, killed_after):
    write("in/a", "a"), write("in/b", "b")
    job = workflow(step("Zip", "zip", path="in/", to="all.zip", delete_source=True, if_exists="replace"))
    with killed_after(Disk, "delete", times=1):
        assert "Killed" in cli.graph(job).error
    assert cli.graph(job, "--resume").code == 0
    assert (zipfile.ZipFile("all.zip").namelist(), list(Path("in").iterdir())) == (["a", "b"], [])


def test_a_checkpoint_of_the_second_release_resumes(cli):
    """As `loadstone run` wrote it, inside a called workflow at the second of three rows."""

    def pending(name, rows, progress=None):
        result = {"files": [{"path": "/a.csv", "connection": None, "stamp": "0"}], "rows": rows}
        flags = {"was_going": False, "follows_error": False, "refused": None}
        return {"step": name, "id": "0" * 32, "result": result, "progress": progress, **flags}

    def checkpoint(failed, **variables):
        return {"variables": variables, "waiting": [], "errors": ["It failed."], "failed": [failed], "broken_joins": []}

    rows = {"columns": {"n": "text"}, "values": [["a"], ["b"], ["c"]]}
    inner = checkpoint(pending("Second", rows | {"values": [["b"]]}), ROW="b")
    name = hashlib.sha256(os.fsencode(Path("job.yaml").resolve())).hexdigest()[:24]
    write(
        f".local/state/loadstone/{name}.json", json.dumps(checkpoint(pending("Each", rows, {"row": 1, "inner": inner})))
    )
    each = for_each(step("First", "log", message="said 1${ROW}"), step("Second", "log", message="said 2${ROW}"))
    result = cli.graph(workflow(rows_of("unused"), each), "--resume")
    assert (result.code, [line[-2:] for line in result.err.splitlines() if "said" in line]) == (0, ["2b", "1c", "2c"])


@pytest.mark.parametrize("kind", ["shell", "load"])
def test_a_command_ends_with_its_killed_run(db, kind):
    db("CREATE TABLE t (id int)")
    command = "trap '' TERM HUP; sleep 600 & echo $$ $! > pids.part; mv pids.part pids; wait"
    job = (
        workflow(step("Sh", "shell", command=command))
        if kind == "shell"
        else {"source": {"command": command}, "target": "t"}
    )
    with start("run", saved("job.yaml", job), "--allow-commands", "--db", db.url) as process:
        wait_until(Path("pids").exists)
        process.kill()
    wait_until(lambda: not any(map(is_alive, Path("pids").read_text().split())))
