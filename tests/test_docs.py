import re
from pathlib import Path

import pytest

from loadstone.load.document import Load, Source, Target
from loadstone.runtime import documents, yamltree

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_every_key_of_a_job_is_in_the_manual():
    page = (ROOT / "docs/jobs.md").read_text()
    assert [key for model in (Load, Source, Target) for key in model.model_fields if f"`{key}`" not in page] == []


def test_the_manuals_job_is_valid():
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/jobs.md").read_text(), re.DOTALL)[1]
    assert documents.from_yaml(Load, yamltree.parse(text, ""), "", {}, {}).source.path == ["s3://drop/stock/*.csv"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            assert anchor in [
                title.lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", target.read_text())
            ]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []
