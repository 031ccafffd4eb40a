"""Pentaho's Getting Started tutorial, as the vendor ships it and as a user has finished it."""

import shutil
from pathlib import Path

from tests.support.loadstone import SHARED, needs_shared

TUTORIAL = SHARED / "pdi-tutorial"
pytestmark = needs_shared


def check_figures(result, db):
    assert result.counts == {"inserted": 2823}
    steps = {each["name"].rpartition(" > ")[2].lower(): each for each in result.json["steps"]}
    assert (steps["read sales data"]["rows_out"], steps["read postal codes"]["rows_out"]) == (2823, 21379)
    (filtering,) = [each for name, each in steps.items() if name.startswith("filter")]
    assert sorted(filtering["sent"].values()) == [76, 2747]
    assert (db.count("sales_data"), len(db.types("sales_data"))) == (2823, 25)
    resolved = (
        "SELECT city, postalcode::text, count(*) FROM sales_data WHERE postalcode::text IN ('94177', "
        "'90174') GROUP BY 1, 2"
    )
    assert sorted(db(resolved)) == [("Los Angeles", "90174", 14), ("San Francisco", "94177", 62)]
    figures = (
        "SELECT count(postalcode), count(DISTINCT country), sum((country = 'USA')::int), "
        "sum(sales::numeric)::text FROM sales_data"
    )
    assert db(figures) == [(2823, 19, 1004, "10032628.85")]
    assert dict(db("SELECT dealsize, count(*) FROM sales_data GROUP BY 1")) == {
        "Small": 1282,
        "Medium": 1384,
        "Large": 157,
    }
    assert db.value("SELECT count(*) FROM sales_data WHERE state = 'Québec' AND territory = 'NA'") > 0


def test_the_vendors_transformation_runs_unedited_twice(cli, db):
    file = TUTORIAL / "Getting Started Transformation.ktr"
    assert "--encoding" in cli.run_file(file, "--create").error
    for _ in range(2):
        check_figures(cli.run_file(file, "--encoding", "cp850", "--create"), db)


def test_a_users_job_gives_the_same_and_a_missing_file_empties_nothing(cli, db):
    shutil.copytree(TUTORIAL / "files", "files")
    for file in (TUTORIAL / "finished").iterdir():
        text = file.read_text().replace("data-integration/samples/transformations/", "")
        Path(file.name).write_text(text.replace("/home/demo/Downloads", str(Path.cwd())))
    for _ in range(2):
        check_figures(cli.run_file("Sample Job.kjb", "--encoding", "cp850", "--create"), db)
    Path("files/sales_data.csv").unlink()
    assert "there is no file" in cli.run_file("Sample Job.kjb").error
    assert "No file matches" in cli.run_file("Getting Started.ktr", "--encoding", "cp850").error
    assert db.count("sales_data") == 2823
