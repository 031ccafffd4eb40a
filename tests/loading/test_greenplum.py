import pytest

SHAPES = {
    "heap": "DISTRIBUTED BY (id)",
    "by another column": "DISTRIBUTED BY (v)",
    "random": "DISTRIBUTED RANDOMLY",
    "replicated": "DISTRIBUTED REPLICATED",
    "append-optimized": "WITH (appendonly=true) DISTRIBUTED BY (id)",
    "columnar": "WITH (appendonly=true, orientation=column, compresstype=zlib) DISTRIBUTED BY (id)",
    "partitioned": "WITH (appendonly=true) DISTRIBUTED BY (id) PARTITION BY RANGE (id) (START (0) END (9) EVERY (3))",
}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_every_mode_on_every_kind_of_table(greenplum, cli, shape):
    greenplum(f"CREATE TABLE t (id int, v int CHECK (v >= 0)) {shape}")

    def load(rows, *options):
        return cli.predicted_load("id,v\nbad,1\n8,-1\n" + rows, *options, "--again", "--error-limit", 2).counts

    assert load("1,1\n2,2\n") == {"inserted": 2, "rejected": 2}
    assert load("1,1\n2,2\n3,3\n", "--mode", "replace") == {"inserted": 3, "rejected": 2}
    assert load("1,10\n", "--mode", "update", "--match", "id") == {"updated": 1, "unmatched": 1, "rejected": 1}
    merged = load("1,10\n2,0\n3,4\n3,30\n5,5\n", "--mode", "merge", "--match", "id", "--delete-when", "ext.v = 0")
    assert merged == {"inserted": 1, "updated": 1, "deleted": 1, "unchanged": 1, "superseded": 1, "rejected": 2}
    assert greenplum.rows() == [(1, 10), (3, 30), (5, 5)]


@pytest.mark.parametrize(
    ("options", "distribution"),
    [
        ([], "DISTRIBUTED RANDOMLY"),
        (["--match", "id"], "DISTRIBUTED BY (id)"),
        (["--distributed-by", "V"], "DISTRIBUTED BY (v)"),
    ],
)
def test_a_new_table_takes_a_distribution_key(greenplum, cli, options, distribution):
    cli.load("id,v\n1,a\n", "--create", *options)
    assert greenplum.value("SELECT pg_get_table_distributedby('t'::regclass)") == distribution


def test_the_books_are_heap_tables_whatever_the_sites_default(greenplum, cli):
    greenplum("CREATE TABLE t (id int)")
    url = greenplum.url.replace("-c TimeZone", "-c gp_default_storage_options=appendonly=true -c TimeZone")
    assert cli.load("id\n1\n", "--db", url, "--mode", "merge", "--match", "id").counts == {"inserted": 1}
    assert greenplum("SELECT 1 FROM pg_appendonly WHERE relid = '_loadstone_receipts'::regclass") == []


def test_an_update_that_would_change_its_partition_costs_no_other_row(greenplum, cli):
    greenplum("CREATE TABLE t (id int, v int) DISTRIBUTED BY (id) PARTITION BY RANGE (v) (START (0) END (9) EVERY (3))")
    greenplum("INSERT INTO t VALUES (1, 1), (2, 1)")
    assert cli.load("id,v\n1,2\n2,8\n", "--mode", "merge", "--match", "id", "--error-limit", 1).code == 0
    assert greenplum.rows()[0] == (1, 2)


@pytest.mark.parametrize(("mode", "counted"), [("on_no_stats", 3000), ("on_change", 3000), ("none", 0)])
def test_automatic_statistics_are_of_the_whole_load(greenplum, cli, small_blocks, mode, counted):
    greenplum("CREATE TABLE t (id int)")
    settings = f"-c gp_autostats_mode={mode} -c gp_autostats_on_change_threshold=2999 -c TimeZone"
    cli.load("id\n" + "1234\n" * 3000, "--db", greenplum.url.replace("-c TimeZone", settings))
    assert greenplum.value("SELECT reltuples FROM pg_class WHERE oid = 't'::regclass") == counted
