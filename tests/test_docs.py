import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from markdown.extensions.toc import slugify

from loadstone.importers.pdi.job import ENTRIES
from loadstone.importers.pdi.transformation import STEPS
from loadstone.loading.document import Load
from loadstone.runtime import documents, yamltree
from loadstone.transformation.steps import PALETTE as ROW_STEPS
from loadstone.workflow.steps import PALETTE as WORKFLOW_STEPS
from tests.support.loadstone import write
from tests.support.transcripts import example_in

ROOT = Path(__file__).parents[1]


def keys_of(model):
    return [field.alias or name for name, field in model.model_fields.items()]


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "scripts/reference.py"))


def test_the_reference_is_up_to_date(reference):
    stale = [page.name for page, text in reference["pages"]().items() if page.read_text() != text]
    assert stale == [], "Run `make docs`."


def test_every_key_of_a_job_has_help(reference):
    models = [model for model, _ in reference["SECTIONS"].values()]
    assert [(model, name) for model in models for name, key in model.model_fields.items() if not key.description] == []


def test_the_manuals_job_is_valid():
    tree = yamltree.parse(example_in("jobs"), "")
    assert documents.from_yaml(Load, tree, "", {}, {}).source.path == ["s3://drop/stock/*.csv"]


def test_the_manuals_workflow_is_valid(cli):
    connections = ["--connection", "partner=sftp://127.0.0.1:1", "--connection", "post=smtp://127.0.0.1:1"]
    assert cli.run_file(write("sunday.yaml", example_in("workflows")), "--dry-run", *connections).code == 0


def test_the_manuals_transformation_runs(cli, db):
    write("orders.csv", "country,status,amount\nDE,paid,1.50\nDE,open,7\nDE,paid,2\n")
    assert cli.run_file(write("totals.yaml", example_in("transformations")), "--create").code == 0
    assert db("SELECT country, total::text FROM totals") == [("DE", "3.50")]
    assert Path("unpaid.xlsx").exists()


@pytest.mark.parametrize("palette", [WORKFLOW_STEPS, ROW_STEPS], ids=["workflow", "transformation"])
def test_the_steps_command_shows_every_setting(cli, palette):
    for type, model in palette.types.items():
        shown = cli("steps", type).out
        assert [key for key in keys_of(model) if f"\n  {key} " not in shown] == []


def test_every_imported_type_is_in_the_manual():
    words = set(re.findall(r"\w+", (ROOT / "docs/pentaho.md").read_text().lower()))
    assert [name for name in [*ENTRIES, *STEPS] if name.lower() not in words] == []


def test_the_site_builds_with_search_and_no_broken_link(tmp_path):
    """The build is strict: a link to a missing page or heading fails it, and so does a page outside the menu."""
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path / "site"]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr
    assert "reference/job-keys/#target" in (tmp_path / "site/search/search_index.json").read_text()


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md", "CHANGELOG.md", "examples/README.md"])
def test_links_outside_the_site_lead_somewhere(name):
    page = ROOT / name
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert anchor in [slugify(title, "-") for title in re.findall(r"(?m)^#+ (.*)", target.read_text())]


def test_the_first_page_lists_every_topic():
    first = (ROOT / "docs/index.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"({page.name})" not in first] == ["index.md"]
