"""The constraints that PostgreSQL 18 added."""

import sys
from pathlib import Path

import pytest

from loadstone.database.private import throwaway_server
from loadstone.database.programs import programs
from loadstone.runtime.errors import LoadstoneError


@pytest.fixture(scope="module")
def server_url():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(sys.prefix, "postgres18"))
        try:
            folder = programs("18")
        except LoadstoneError:
            pytest.skip("PostgreSQL 18 is not installed: make postgres18")
        patch.setattr("loadstone.database.private.programs", lambda major: folder)
        with throwaway_server(fsync="off") as url:
            yield url


def test_a_constraint_that_is_not_enforced_rejects_nothing(db, cli):
    db("""CREATE TABLE parent (id int PRIMARY KEY);
          CREATE TABLE t (id int PRIMARY KEY CHECK (id < 9), n int CHECK (n > 0) NOT ENFORCED,
                          parent int REFERENCES parent NOT ENFORCED);
          CREATE TABLE child (t int REFERENCES t NOT ENFORCED); INSERT INTO child VALUES (1)""")
    content = "id,n,parent\n1,-1,5\n9,1,\n"
    assert cli.predicted_load(content, "--mode", "replace", "--error-limit", 1).lines == [3]
    assert db.rows() == [(1, -1, 5)]


def test_a_period_is_covered_and_not_equalled(db, cli):
    db("""CREATE TABLE parent (id int4range, during int4range, PRIMARY KEY (id, during WITHOUT OVERLAPS));
          INSERT INTO parent VALUES ('[1,2)', '[0,10)');
          CREATE TABLE t (id int4range, during int4range, PRIMARY KEY (id, during WITHOUT OVERLAPS),
                          CONSTRAINT covered FOREIGN KEY (id, PERIOD during) REFERENCES parent)""")
    content = "id,during\n" + "".join(f'"[1,2)","{during}"\n' for during in ("[1,3)", "[2,4)", "[5,20)", "[3,5)"))
    dry = cli.load(content, "--dry-run")
    assert dry.counts == {"inserted": 4}
    assert dry.json["unpredicted"] == ["the exclusion constraint t_pkey", "the foreign key covered"]
    assert cli.load(content, "--error-limit", 2).lines == [3, 4]
