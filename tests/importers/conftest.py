"""Running one of PDI's steps on a few rows."""

import pytest

from tests.support.pdi import ROWS, ktr


@pytest.fixture
def after(cli):
    """The columns and rows that leave a step, or only one column of them."""

    def rows(type, source=ROWS, only=None, side=None, options=(), **tags):
        steps = [*filter(None, [source, side]), {"name": "S", "type": type, **tags}]
        file = ktr(*steps, hops=[(each["name"], "S") for each in steps[:-1]])
        (converted,) = cli("convert", file, "--json").json["files"]
        assert converted["runnable"], converted["problems"]
        names, *found = cli.previewed(file, "S", *options)
        return [row[names.split().index(only)] for row in found] if only else [names, *found]

    return rows


@pytest.fixture
def run(cli):
    return lambda type, source=ROWS, **tags: cli.run_file(
        ktr(*filter(None, [source, {"name": "S", "type": type, **tags}]))
    )
