import logging
import os
import uuid

import pytest
from hypothesis import HealthCheck, settings
from site_ import Site, free_port

for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testkey",
    AWS_SECRET_ACCESS_KEY="testsecret",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ENDPOINT_URL="http://127.0.0.1:9",  # Nothing may reach a real S3.
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    NO_PROXY="127.0.0.1",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("APPENDLOAD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="session")
def moto_url():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    yield f"http://127.0.0.1:{port}"
    server.stop()


class Bucket:
    def __init__(self, endpoint, versioned=False):
        import boto3

        self.endpoint, self.name = endpoint, f"b{uuid.uuid4().hex[:12]}"
        self.s3 = boto3.client("s3", endpoint_url=endpoint)
        self.s3.create_bucket(Bucket=self.name)
        if versioned:
            self.s3.put_bucket_versioning(Bucket=self.name, VersioningConfiguration={"Status": "Enabled"})

    def at(self, path, more=""):
        """A location in TOML."""
        return f'{{ url = "s3://{self.name}/{path}", endpoint_url = "{self.endpoint}"{more} }}'

    def put(self, key, body, **options):
        self.s3.put_object(Bucket=self.name, Key=key, Body=body, **options)

    def get(self, key):
        return self.s3.get_object(Bucket=self.name, Key=key)["Body"].read()

    def listing(self, prefix=""):
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]


@pytest.fixture
def bucket(moto_url):
    """Makes buckets on moto's server."""
    return lambda versioned=False: Bucket(moto_url, versioned)


@pytest.fixture
def requests(monkeypatch):
    """Each S3 call that this process makes, as (operation, parameters). `hook` may raise in its place."""
    from botocore.client import BaseClient

    class Calls(list):
        hook = None

    calls, real = Calls(), BaseClient._make_api_call

    def counted(client, operation, parameters):
        calls.append((operation, parameters))
        if calls.hook:
            calls.hook(operation, parameters)
        return real(client, operation, parameters)

    monkeypatch.setattr(BaseClient, "_make_api_call", counted)
    return calls
