import json
import logging
import os
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
import pytest
from hypothesis import HealthCheck, settings
from support.servers import Bucket, free_port, go_offline, mariadb, minio, postgres, program
from support.site import Site

from appendload.store import retrying

go_offline()

# A test that asks for a server, by a fixture or a parameter, is slow without saying so.
_SERVERS = {"minio", "minio_url", "moto", "moto_url", "postgres", "postgresql", "postgres_url", "mariadb_port"}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        asked_for = {*item.fixturenames, *re.findall(r"\w+", item.name.partition("[")[2])}
        if asked_for & _SERVERS:
            item.add_marker(pytest.mark.slow)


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


def needs(name):
    """CI must have every program. Elsewhere, the tests that need a missing one are skipped."""
    if not program(name):
        (pytest.fail if os.environ.get("APPENDLOAD_CI") else pytest.skip)(f"{name} is missing; .ci/install gets it")


@pytest.fixture(scope="session")
def minio_url(tmp_path_factory):
    needs("minio")
    with minio(tmp_path_factory.mktemp("minio")) as url:
        yield url


@pytest.fixture(scope="session")
def postgres_url():
    needs("initdb")
    with postgres() as url:
        yield url


@pytest.fixture(scope="session")
def mariadb_port():
    needs("mariadb-install-db")
    with mariadb() as port:
        yield port


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between retries, which are not waited for."""
    monkeypatch.setattr(retrying, "_pause", (taken := []).append)
    return taken


@pytest.fixture
def pg(postgres_url, monkeypatch):
    """A connection to an empty database, whose URL is in `$SHOP_URL`."""
    with psycopg.connect(postgres_url, autocommit=True) as server:
        server.execute(f"create database {(name := f'd{uuid.uuid4().hex}')}")
    monkeypatch.setenv("SHOP_URL", url := f"{postgres_url.rpartition('/')[0]}/{name}")
    with psycopg.connect(url, autocommit=True) as connection:
        yield connection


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


@pytest.fixture
def hook(monkeypatch):
    """A web server at `$HOOK` that takes alerts and heartbeats."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.beats += 1
            self.answer(200)

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.meanwhile()
            server.posts += [body] * (server.code == 200)
            self.answer(server.code)

        def answer(self, code):
            self.send_response(code, self.path)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(server.says)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.beats, server.code, server.meanwhile = [], 0, 200, lambda: None
        server.says = b""
        server.told = lambda: [[(one["state"], one["check_name"]) for one in post["findings"]] for post in server.posts]
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()
