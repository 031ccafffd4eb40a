"""What each release stored opens whole.

A folder in `releases` has a backup that the release wrote, unzipped, and the throwaway key and token that go with it.
`job_keys_1.tsv` has every key and choice of the first format of job files.
"""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from loadstone.importers.library import FileLibrary
from loadstone.jobs.document import job_from
from loadstone.loading.document import Load
from loadstone.service import store
from loadstone.service.home import Home
from loadstone.service.store import Store
from loadstone.transformation.document import Transformation
from loadstone.transformation.steps import PALETTE as TRANSFORMATION_STEPS
from loadstone.workflow.document import Workflow
from loadstone.workflow.steps import PALETTE as WORKFLOW_STEPS
from tests.support.database import wait_until
from tests.support.service import Caller, Server

RELEASES = Path(__file__).with_name("releases")
RELEASED_MIGRATIONS = ["cf4a83d03dd61f4a", "a2702fdacd087069"]


def restore(cli, release, home):
    backup = shutil.make_archive("backup", "zip", RELEASES / release / "backup")
    assert cli("restore", backup, "--home", home, "--key-file", RELEASES / release / "key").code == 0


def fill_as_released(db, release):
    """A store as the release left it. Gives each table's rows."""
    backup = RELEASES / release / "backup"
    manifest = json.loads((backup / "loadstone-backup.json").read_text())
    store.migrate(db, up_to=manifest["migration"])
    for table in manifest["tables"]:
        with db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            copy.write((backup / "tables" / table).read_bytes())
    return {table: db.execute(f"TABLE {table}").fetchall() for table in manifest["tables"]}


@pytest.fixture
def empty_store(home):
    Home(home).make()
    with Home(home).private_store() as url:
        opened = Store(url)
        with opened.transaction() as db:
            yield db
        opened.close()


def test_no_released_migration_has_changed():
    hashes = [hashlib.sha256(script.encode()).hexdigest()[:16] for script in store.migrations()]
    assert hashes[: len(RELEASED_MIGRATIONS)] == RELEASED_MIGRATIONS


def test_a_store_that_is_upgraded_in_place_keeps_every_value(empty_store):
    for release in ("store_1", "store_2"):
        before = fill_as_released(empty_store, release)
        store.migrate(empty_store)
        for table, rows in before.items():
            now = empty_store.execute(f"TABLE {table}").fetchall()
            assert [row for row in rows if not any(each | row == each for each in now)] == []
        empty_store.rollback()


def test_a_run_that_a_release_left_in_doubt_is_not_taken_over(empty_store):
    fill_as_released(empty_store, "store_2")
    empty_store.execute("UPDATE runs SET status = 'running', finished_at = NULL WHERE kind = 'workflow'")
    store.migrate(empty_store)
    (run,) = empty_store.execute("SELECT * FROM runs WHERE kind = 'workflow'").fetchall()
    assert (run["status"], "cut off" in run["error"], bool(run["checkpoint"])) == ("failed", True, True)


def test_nor_is_a_load_without_receipts(empty_store):
    fill_as_released(empty_store, "store_2")
    empty_store.execute("""UPDATE job_versions SET document = document::jsonb || '{"receipts": false}'""")
    last = "SELECT id FROM runs WHERE kind = 'load' AND job_key IS NOT NULL AND attempt > 0 LIMIT 1"
    empty_store.execute(f"UPDATE runs SET status = 'running', finished_at = NULL WHERE id = ({last})")
    store.migrate(empty_store)
    failed = empty_store.execute("SELECT status FROM runs WHERE error LIKE '%keeps no receipts%'").fetchall()
    assert failed == [{"status": "failed"}]


def test_the_first_releases_backup_opens_and_its_job_runs(home, s3_endpoint, target, cli):
    restore(cli, "store_1", home)
    with Server(home, s3_endpoint) as server:
        ann = Caller(server, "ann").sign_in()
        job = ann.get("/jobs/stock")
        assert (job["kind"], job["version"], job["status"]) == ("load", 2, "finished")
        run = ann.get(f"/runs/{job['latest_run']['id']}")
        assert (run["counts"]["inserted"], run["report"]["rejects"][0]["line"]) == (2, 4)
        assert ann.get(f"/runs/{run['id']}/log")[-1]["text"] == "Succeeded: 3 read = 2 inserted + 1 rejected."
        assert "error_limit" not in ann.get("/jobs/stock/document", version=1)
        with server.store() as db:
            assert db.execute("SELECT value FROM settings WHERE name = 'days to keep logs'").fetchone() == ("0",)

        ann.connect(target, "here")
        document = ann.get("/jobs/stock/document") | {"database": "here"}
        document["target"][0]["table"] = target.table
        ann.post("/jobs", document=document, edits="stock")
        assert ann.ended(ann.post("/jobs/stock/runs"))["counts"] == run["counts"]


def test_the_second_releases_backup_and_database_open_and_its_work_goes_on(home, postgres, bucket, target, cli):
    release, db, role = RELEASES / "store_2", postgres, target.address["user"]
    db(f"ALTER ROLE {role} SET search_path = {db.schema}; SET ROLE {role}")
    db((release / "target.sql").read_text().replace("{schema}", db.schema) + "RESET ROLE")
    bucket.name = "released"
    bucket.client.create_bucket(Bucket=bucket.name)
    bucket.put("stock.csv", "id\n1\n2\nx\n"), bucket.put("sales/mon.csv", "id\n1\n")
    bucket.put("sales/tue.csv", "id\n2\n")
    restore(cli, "store_2", home)
    with Server(home, bucket.endpoint) as server:
        ann = Caller(server, "ann")
        ann.http.headers["Authorization"] = f"Bearer {(release / 'token').read_text().strip()}"
        runs = {job["name"]: ann.get(f"/jobs/{job['id']}/runs") for job in ann.get("/jobs")["jobs"]}
        assert {name: [ann.get(f"/runs/{run['id']}")["status"] for run in each] for name, each in runs.items()} == {
            "stock": ["succeeded"],
            "sales": ["succeeded"],
            "total": [],
            "nightly": ["failed"],
        }
        for name in runs:
            written = FileLibrary(False, print).open(str(release / "jobs" / f"{name}.yaml"), "", {}, {}).job
            assert written.as_data() == job_from(ann.get(f"/jobs/{name}/document")).as_data()
        assert [upload["name"] for upload in ann.get("/uploads")] == ["notes.csv"]
        assert [notice["webhook"] for notice in ann.get("/jobs/total/notices")] == ["127.0.0.1"]
        assert ann.get("/jobs/nightly/schedule")["time_zone"] == "Europe/Berlin"

        (connection,) = ann.get("/connections")
        moved = {"name": "warehouse", "address": target.address, "password": target.password}
        ann.call("PUT", f"/connections/{connection['id']}", moved)
        assert ann.ended(ann.post("/jobs/stock/runs"))["report"]["files"][0]["status"] == "skipped"

        db("CREATE TABLE not_yet (); GRANT ALL ON not_yet TO PUBLIC")
        assert ann.ended(ann.post(f"/runs/{runs['nightly'][0]['id']}/resume"))["status"] == "succeeded"
        assert (db.rows("marks"), db.rows("totals")) == ([("First sun",), ("Last sun",)], [(2,)])

        # The job loads always, so only the watch's own record keeps Monday's file from loading again.
        ann.call("PUT", "/jobs/sales/schedule", {"watch_seconds": 1})
        wait_until(lambda: db.count("sales") > 1)
        assert db.rows("sales") == [(1,), (2,)]


def test_nobody_gains_or_loses_a_right_by_an_upgrade(home, s3_endpoint, cli):
    restore(cli, "store_2", home)
    with Server(home, s3_endpoint) as server:
        root, ann, bob = (Caller(server, name).sign_in() for name in ("root", "ann", "bob"))

        def rights(caller):
            return {
                "is admin": caller.send("GET", "/users").is_success,
                "jobs": [job["owner"] for job in caller.get("/jobs")["jobs"]],
                "edits": caller.send("PUT", "/jobs/stock/placement", {"runs_on": None}).is_success,
                "connections": [(each["name"], each["may_change"]) for each in caller.get("/connections")],
                "folders": [(each["path"], each["user"], each["is_writable"]) for each in caller.get("/folders")],
                "uploads": [each["name"] for each in caller.get("/uploads")],
                # A browser's session has not become an API token, nor the other way round.
                "tokens": [(each["name"], each["expires_at"], each["role"]) for each in caller.get("/tokens")],
                "projects": caller.get("/projects"),
            }

        nothing = {key: [] for key in rights(root)} | {"is admin": False, "edits": False}
        folder = {"folders": [("/srv", "bob", True)]}
        anns = {"jobs": ["ann"] * 4, "edits": True, "connections": [("warehouse", True)]}
        her_own = {"uploads": ["notes.csv"], "tokens": [("cron", None, None)]}
        assert rights(bob) == nothing | folder
        assert rights(root) == nothing | folder | anns | {"is admin": True}
        assert rights(ann) == nothing | folder | anns | her_own | {"is admin": True}
        assert Caller(server).get("/session")["sign_on"] is None
        assert "Only an Admin" in bob.refusal("POST", "/projects", name="finance")

        root.call("PATCH", "/users/ann", {"is_admin": False})
        root.post("/projects", name="finance")
        root.post("/projects/finance/members", name="bob", role="owner")
        assert rights(ann) == nothing | anns | her_own
        assert rights(bob) | {"projects": []} == nothing | folder


def keys_of(schema, definitions, path=""):
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    found = {f"{path}={value}" for value in schema.get("enum", ())}
    for name, each in schema.get("properties", {}).items():
        found |= {(key := f"{path}.{name}".lstrip(".")), *keys_of(each, definitions, key)}
    for each in [*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")]:
        found |= keys_of(each, definitions, path) if isinstance(each, dict) else set()
    return found


def test_a_job_file_may_still_have_every_released_key_and_choice():
    models = {"load": Load, "workflow": Workflow, "transformation": Transformation}
    for kind, palette in [("workflow", WORKFLOW_STEPS), ("transformation", TRANSFORMATION_STEPS)]:
        models |= {f"{kind}/{type}": model for type, model in palette.types.items()}
    lost = {}
    for name, *keys in (line.split("\t") for line in (RELEASES / "job_keys_1.tsv").read_text().splitlines()):
        schema = models[name].model_json_schema()
        lost[name] = set(keys) - keys_of(schema, schema.get("$defs", {}))
    assert {name: keys for name, keys in lost.items() if keys} == {}
