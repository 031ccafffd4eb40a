"""A row that fails one of the job's checks is a reject."""

import pytest

from tests.support.loadstone import write

CHECKS = ("--check", "n >= 0", "--check", "100 / (n - 5) < id")


@pytest.fixture(autouse=True)
def table(db):
    db("CREATE TABLE t (id int PRIMARY KEY, n int)")


@pytest.mark.parametrize(
    "options",
    [(), ("--mode", "merge"), ("--mode", "replace"), ("--map", "n=n + 0"), ("--check", "(SELECT ext.id > 0)")],
)
def test_the_rule_is_the_reason_and_null_passes(db, cli, options):
    result = cli.predicted_load("id,n\n1,1\n2,-1\n3,\n4,6\n5,5\n", *CHECKS, "--error-limit", 3, *options)
    assert [(each["line"], each["column"], each["reason"]) for each in result.json["rejects"]] == [
        (3, "n", "it fails the check n >= 0"),
        (5, None, "it fails the check 100 / (n - 5) < id"),
        (6, None, "a check cannot be computed: division by zero"),
    ]
    assert db.rows() == [(1, 1), (3, None)]


def test_every_batch_is_checked(db, cli, small_blocks):
    content = "id,n\n" + "".join(f"{id},{-1 if id % 700 == 0 else 1}\n" for id in range(1, 3000))
    assert cli.load(content, "--check", "n > 0", "--error-limit", 4).lines == [701, 1401, 2101, 2801]


def test_it_sees_mapped_values_and_other_source_columns_and_a_failing_row_supersedes_nothing(db, cli):
    write("in.csv", "id,n,most\n1,2,30\n1,4,30\n")
    target = "{table: t, mode: merge, mapping: {n: n * 10}, check: 'n <= most + ${SLACK}'}"
    result = cli.run(f"source: in.csv\ntarget: {target}\nerror_limit: 1\n", "-p", "SLACK=1")
    assert (result.lines, result.json["notes"], db.rows()) == ([3], [], [(1, 20)])


def test_a_rule_that_the_database_refuses_stops_the_load(db, cli):
    assert "refuses the check (m > 0)" in cli.load("id,n\n1,1\n", "--check", "m > 0").error
    assert "cannot use an aggregate" in cli.load("id,n\n1,1\n", "--check", "sum(n) > 0").error
