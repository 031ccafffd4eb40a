import gzip
from contextlib import ExitStack
from decimal import Decimal
from urllib.parse import urlsplit

import pytest
from moto.s3.models import s3_backends

from loadstone.files import listing
from loadstone.files.s3 import Place
from loadstone.files.source import ChangedError
from tests.support.loadstone import SHARED, needs_shared
from tests.support.proxy import proxy

KEYS = ["in/a b.csv", "in/a b.csv.bak", "in/sub/c.csv", "inbox/d.csv", "in/_SUCCESS", "in/sub/", "in/e.csv.part"]
LARGE = b"id\n" + b"".join(b"%d\n" % number for number in range(500_000))


def found(place):
    return sorted(file.path.split("/", 3)[3] for file in listing.find(place, None, ExitStack()))


def through(bucket, **rules):
    url = urlsplit(bucket.endpoint)
    return proxy((url.hostname, url.port), **rules)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("s3://my.bucket/in/a b.csv", Place(None, "my.bucket", "in/a b.csv")),
        ("s3://s3.eu-west-1.amazonaws.com/b/in/", Place("s3.eu-west-1.amazonaws.com", "b", "in/", "eu-west-1")),
        ("s3://s3-eu-west-1.amazonaws.com/b/in", Place("s3-eu-west-1.amazonaws.com", "b", "in", "eu-west-1")),
        ("s3://s3.amazonaws.com/b", Place("s3.amazonaws.com", "b", "")),
        ("s3://store.example.test:9000/b/x region=r1", Place("store.example.test:9000", "b", "x", "r1")),
    ],
)
def test_both_forms_of_place(url, expected):
    assert Place.parse(url) == expected


@pytest.mark.parametrize(
    ("key", "plain", "greenplum"),
    [
        ("in/a b.csv", KEYS[:1], KEYS[:1]),
        ("in/", KEYS[:3], KEYS[:3]),
        ("in*/*.csv", [KEYS[0], KEYS[3]], [KEYS[0], KEYS[3]]),
        ("in", [], KEYS[:4]),
        ("in/a", [], KEYS[:2]),
    ],
)
def test_what_a_key_stands_for(bucket, key, plain, greenplum):
    for each in KEYS:
        bucket.put(each, b"x")
    assert found(bucket.url(key)) == plain
    # AWS_ENDPOINT_URL beats the place's own endpoint.
    assert found(f"s3://127.0.0.1:9/{bucket.name}/{key}") == greenplum


def test_listings_are_paged(bucket):
    for number in range(1100):
        s3_backends["123456789012"]["aws"].put_object(bucket.name, f"in/{number}.csv", b"x")
    assert len(found(bucket.url("in/"))) == len(found(bucket.url("in/*.csv"))) == 1100


def test_keys_and_an_endpoint_from_a_connection(db, cli, bucket, monkeypatch):
    db("CREATE TABLE t (id int)")
    url = bucket.put("in.csv.gz", gzip.compress(LARGE))
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert "No AWS keys were found" in cli.load_from(url).error
    connection = bucket.endpoint.replace("http://", "s3://key:se%2Fcret@") + "?tls=false"
    assert cli.load_from(url, "--source-connection", connection).counts == {"inserted": 500_000}


def test_messages(db, cli, bucket, monkeypatch):
    db("CREATE TABLE t (id int)")
    assert cli.load_from("s3://no-such/in.csv").error == "There is no bucket no-such. Check its name and the endpoint."
    assert "No file matches" in cli.load_from(bucket.url("in.csv")).error
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    monkeypatch.setattr("loadstone.files.s3._TRIES", 1)
    assert "Check the endpoint and the network" in cli.load_from(bucket.url("in.csv")).error


def test_an_object_that_is_replaced_while_it_is_read_fails(bucket):
    (file,) = listing.find(bucket.put("in.csv", LARGE), None, ExitStack())
    chunks = file.chunks()
    next(chunks)
    bucket.put("in.csv", LARGE[::-1])
    with pytest.raises(ChangedError):
        list(chunks)


def test_a_busy_answer_and_a_body_that_ends_short_are_retried(bucket, monkeypatch):
    url, faults = bucket.put("in.csv", LARGE), []

    def spoil(link, piece):
        if link.request.startswith(b"GET") and not faults:
            faults.append("busy")
            link.client.sendall(b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            return link.cut()
        if b"\n400000\n" in piece and "short" not in faults:
            faults.append("short")
            return link.cut()
        return piece

    with through(bucket, downward=spoil) as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        (file,) = listing.find(url, None, ExitStack())
        assert b"".join(file.chunks()) == LARGE
    assert faults == ["busy", "short"]


def test_inspect_reads_only_the_head_and_a_skip_reads_next_to_nothing(db, cli, bucket, monkeypatch):
    url, sizes = bucket.put("in.csv", b"id,s\n" + (b"1," + b"x" * 1000 + b"\n") * 30_000), []
    cli.load_from(url, "--create")
    with through(bucket, downward=lambda link, piece: sizes.append(len(piece)) or piece) as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        assert cli("inspect", url, "--json").json["columns"][0]["type"] == "bigint"
        assert cli.load_from(url).statuses == {"in.csv": "skipped"}
    assert sum(sizes) < 3 << 20


@needs_shared
def test_pentahos_sales_data(db, cli, bucket):
    content = (SHARED / "pdi-tutorial/files/sales_data.csv").read_bytes()
    types = {"ordernumber": "int", "sales": "numeric(10, 2)", "orderdate": "timestamp", "priceeach": "float8"}
    names = content.splitlines()[0].decode().replace('"', "").lower().split(",")
    db(f"CREATE TABLE t ({', '.join(name + ' ' + types.get(name, 'varchar(50)') for name in names)})")
    url = bucket.put("sales data.csv", content)
    assert cli.load_from(url, "--encoding", "cp850").counts == {"inserted": 2823}
    assert "skipped, because the same content was loaded" in cli.load_from(url, "--encoding", "cp850").err
    assert db("SELECT count(*), sum(sales) FROM t") == [(2823, Decimal("10032628.85"))]
