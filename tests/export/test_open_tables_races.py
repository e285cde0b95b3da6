"""Racing and killed publishers, outages, random histories and catalogs."""

import json
import random
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import boto3
import pytest
from support.faults import WRITES, Crash
from support.open_tables import COLUMNS, Warehouse
from support.servers import Bucket
from support.stored_bytes import holding

from appendload.export.targets.open_table import steps
from appendload.store import Transient, retrying
from appendload.store.folder import FolderStore

pytestmark = pytest.mark.slow
KEEP_NONE = 'partition_by = "day"\nkeep_snapshots = "0s"'


@pytest.fixture(params=["iceberg", "delta"])
def out(site, request):
    warehouse = Warehouse(site, request.param)
    warehouse.configure(KEEP_NONE)
    warehouse.load(1, "1,2026-01-01,a", "2,2026-01-02,b")
    return warehouse


@pytest.fixture(params=["folder", "minio"])
def anywhere(out, request):
    if request.param == "minio":
        out.bucket = Bucket(request.getfixturevalue("minio_url"))
        out.configure(KEEP_NONE)
    return out


@pytest.fixture
def on_write(out, monkeypatch):
    """`on_write.hook(key, call)` stands in for each write to the table's folder."""

    class Hooks:
        hook = None

    def patch(real):
        def write(store, key, *arguments, **options):
            def call():
                return real(store, key, *arguments, **options)

            return Hooks.hook(key, call) if Hooks.hook and store.root == out.folder else call()

        return write

    for name in WRITES:
        monkeypatch.setattr(FolderStore, name, patch(getattr(FolderStore, name)))
    monkeypatch.setattr(retrying, "FIRST_PAUSE", 0)
    return Hooks


def is_commit(key):
    return key.endswith(".json") and not key.startswith("_appendload")


def test_random_history(anywhere):
    out, luck, loaded = anywhere, random.Random(15), []
    for on in range(2, 16):
        more = on > 8
        columns = COLUMNS + '\ngone = "bool"' + '\nn = "int"' * more
        out.configure(KEEP_NONE, columns=columns, rule='key = ["id"]\ndeleted_when = "gone"')
        if loaded and luck.random() < 0.3:
            out.site.project.retract("f", f"{loaded.pop(luck.randrange(len(loaded)))}.csv", reason="wrong")
        days = ["2026-01-01", "2026-01-02", "2026-02-01", ""]
        rows = [f"{n},{luck.choice(days)},{on},{luck.random() < 0.2}" + ",7" * more for n in luck.sample(range(9), 3)]
        loaded.append(when := on * 7 % 29 + 1)  # Some files are late.
        out.load(when, *rows, header="id,day,v,gone" + ",n" * more)
        out.check()


def test_racing_processes_end_with_the_newest_rows(anywhere):
    out, racers = anywhere, []
    for on in range(2, 5):
        out.load(on, f"{on % 2 + 1},2026-01-0{on},{on}")
        racers.append(out.site.start("publish"))
    for racer in racers:
        _, errors = racer.communicate(timeout=120)
        assert racer.returncode == 0, errors
    assert sorted(out.rows()) == out.site.rows("select id, day, v from f order by id")
    assert not out.publish()["committed"]


@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.parametrize("pause_at", ["data", "commit", "pointer"])
def test_slow_publisher_never_brings_back_older_rows(out, on_write, monkeypatch, pause_at, passes):
    """After two passes, the version that the slow one wants has been cleared and is free again."""
    monkeypatch.setattr(steps, "_has_ledger_grown", lambda request: False)  # The commit alone must be enough.
    out.publish()
    out.load(2, "1,2026-01-01,old")

    def overtake(key, call):
        is_pointer = key.endswith(("hint.text", "_last_checkpoint"))
        if {"data": key.startswith("data/"), "commit": is_commit(key), "pointer": is_pointer}[pause_at]:
            on_write.hook = None
            for on in range(3, 3 + passes):
                out.load(on, f"1,2026-01-01,new{on}", f"2,2026-01-02,new{on}")
                out.publish()
        return call()

    on_write.hook = overtake
    out.publish()
    assert not on_write.hook and {v for _, _, v in out.rows()} == {f"new{2 + passes}"}


def test_racer_that_finds_nothing_to_do_is_not_undone_and_spares_files_in_flight(out, on_write):
    out.publish()
    before = out.rows()
    out.load(2, "1,2026-01-01,wrong")

    def retract(key, call):
        if is_commit(key):
            on_write.hook, in_flight = None, out.stored()
            out.site.project.retract("f", "2.csv", reason="wrong")
            assert not out.publish()["committed"] and out.stored() == in_flight
        return call()

    on_write.hook = retract
    out.publish()
    assert not on_write.hook and out.rows() == before


def test_kill_before_any_write_leaves_a_whole_table(out, on_write):
    out.publish()
    for point in count():
        before, writes = out.rows(), count()
        out.load(point + 2, f"1,2026-01-01,{point}")

        def die(key, call, point=point, writes=writes):
            if next(writes) >= point:
                raise Crash
            return call()

        on_write.hook, survived = die, False
        with suppress(Crash):
            survived = out.publish()
        on_write.hook, left = None, out.rows()
        out.check()
        assert left in (before, out.rows()) and len(out.stored("data/")) == 2
        if survived:
            break
    assert point > 5


def test_outage_is_exit_3_and_a_lost_reply_is_no_race(out, on_write):
    def fail(key, call):
        raise Transient("The store is down.")

    def lose_reply(key, call):
        done = call()
        if is_commit(key):
            on_write.hook = None
            raise Transient("No reply.")
        return done

    on_write.hook = fail
    assert "down" in out.refusal(3)
    on_write.hook = lose_reply
    assert out.check()["committed"] and not on_write.hook


def test_glue_follows_the_table_and_keeps_other_tables(site, bucket, moto_url):
    out, glue = Warehouse(site, "iceberg", bucket()), boto3.client("glue", endpoint_url=moto_url)
    database = out.bucket.name
    catalog = f'catalog = {{ type = "glue", table = "{database}.NAME", "glue.endpoint" = "{moto_url}" }}'
    out.configure(catalog.replace("NAME", "t"))
    out.load(1, "1,2026-01-01,a")
    assert "EntityNotFoundException" in out.refusal(3)
    glue.create_database(DatabaseInput={"Name": database})
    for on in (2, 3):
        out.load(on, f"1,2026-01-01,{on}")
        version = out.publish()["version"]
        table = glue.get_table(DatabaseName=database, Name="t")["Table"]
        assert table["Parameters"]["metadata_location"] == f"s3://{database}/out/metadata/v{version}.metadata.json"
    assert [column["Name"] for column in table["StorageDescriptor"]["Columns"]] == ["id", "day", "v"]
    glue.create_table(DatabaseName=database, TableInput={"Name": "theirs"})
    out.configure(catalog.replace("NAME", "theirs"))
    assert "another table" in out.refusal()


class RestCatalog(BaseHTTPRequestHandler):
    """It holds one table."""

    def answer(self):
        server, status, body = self.server, 200, {"defaults": {}, "overrides": {}}
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.headers["Authorization"] != "Bearer hunter2":
            status = 403
        elif self.command == "DELETE":
            server.location = None
        elif sent and server.location and not (server.refusal is None and sent["overwrite"]):
            status = server.refusal if sent["overwrite"] else 409
        elif "/config" not in self.path:
            server.location = sent.get("metadata-location", server.location)
            status = 200 if server.location else 404
            if server.location:
                metadata = json.loads(Path(server.location.removeprefix("file://")).read_text())
                body = {"metadata-location": server.location, "metadata": metadata}
        if status != 200:
            body = {"error": {"message": self.headers["Authorization"], "type": "Refused", "code": status}}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *arguments):
        pass


@pytest.mark.parametrize("refusal", [None, 406, 409])
def test_rest_catalog_follows_the_table_and_its_token_is_never_shown(site, monkeypatch, refusal):
    out = Warehouse(site, "iceberg")
    with ThreadingHTTPServer(("127.0.0.1", 0), RestCatalog) as server:
        server.location, server.refusal = None, refusal
        threading.Thread(target=server.serve_forever, daemon=True).start()
        uri = f"http://127.0.0.1:{server.server_port}"
        out.configure(f'{KEEP_NONE}\ncatalog = {{ type = "rest", uri = "{uri}", table = "a.t", token = "${{TOKEN}}" }}')
        monkeypatch.setenv("TOKEN", "hunter2")
        for on in (1, 2):
            out.load(on, f"1,2026-01-01,{on}")
            version = out.check()["version"]
            assert server.location == f"file://{out.folder}/metadata/v{version}.metadata.json"
        monkeypatch.setenv("TOKEN", "hunter3")
        assert "hunter" not in "".join(site.call("--debug", "publish", code=3))

        out.load(3, "1,2026-01-01,ann@example.org", "2,2026-01-01,bo")
        out.publish(3)
        site.project.erase("f", {"v": "ann@example.org"}, reason="asked", allow_large=True)
        out.publish(3)
        assert holding(out.folder, "ann@example.org") == []
        monkeypatch.setenv("TOKEN", "hunter2")
        version = out.check()["version"]
        assert server.location.endswith(f"/v{version}.metadata.json")
        server.shutdown()
