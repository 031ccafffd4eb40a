import logging
import uuid

import botocore.session
import pytest
from moto.server import ThreadedMotoServer


class Bucket:
    def __init__(self, endpoint):
        self.endpoint, self.name = endpoint, f"bucket-{uuid.uuid4().hex[:12]}"
        self.client = botocore.session.get_session().create_client("s3", "us-east-1", endpoint_url=endpoint)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return self.url(key)

    def url(self, key=""):
        return f"s3://{self.name}/{key}"


@pytest.fixture(scope="session")
def s3_endpoint():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    bucket = Bucket(s3_endpoint)
    bucket.client.create_bucket(Bucket=bucket.name)
    return bucket
