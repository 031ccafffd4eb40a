"""`first_release` holds a backup that the first release wrote, unzipped, and its throwaway key."""

import shutil
from pathlib import Path

from tests.support.service import Caller, Server

RELEASE = Path(__file__).with_name("first_release")


def test_the_first_releases_store_opens_whole_and_its_job_runs(home, s3_endpoint, target, cli):
    backup = shutil.make_archive("backup", "zip", RELEASE / "backup")
    assert cli("restore", backup, "--home", home, "--key-file", RELEASE / "key").code == 0
    with Server(home, s3_endpoint) as server:
        ann = Caller(server, "ann").sign_in()
        job = ann.get("/jobs/stock")
        assert (job["kind"], job["version"], job["status"]) == ("load", 2, "finished")
        run = ann.get(f"/runs/{job['latest_run']['id']}")
        assert (run["counts"]["inserted"], run["report"]["rejects"][0]["line"]) == (2, 4)
        assert ann.get(f"/runs/{run['id']}/log")[-1]["text"] == "Succeeded: 3 read = 2 inserted + 1 rejected."
        assert "error_limit" not in ann.get("/jobs/stock/document", version=1)
        with server.store() as store:
            assert store.execute("SELECT value FROM settings WHERE name = 'days to keep logs'").fetchone() == ("0",)

        ann.connect(target, "here")
        document = ann.get("/jobs/stock/document") | {"database": "here"}
        document["target"][0]["table"] = target.table
        ann.post("/jobs", document=document, edits="stock")
        assert ann.ended(ann.post("/jobs/stock/runs"))["counts"] == run["counts"]
