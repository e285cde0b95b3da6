"""The real rclone, on its own WebDAV server."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import needs
from support.servers import free_port, is_listening, running, wait_until
from support.site import REPOSITORY, ids

from appendload import UsageError
from appendload.sources import rclone

pytestmark = pytest.mark.slow


@pytest.fixture
def drive(site, monkeypatch):
    """The remote `drive` has the site's own folder."""
    needs("rclone")
    port = free_port()
    config = site.write("rclone.conf", f"[drive]\ntype = webdav\nurl = http://127.0.0.1:{port}/\n")
    for name, value in {"CONFIG": config, "RETRIES": 1, "LOW_LEVEL_RETRIES": 1}.items():
        monkeypatch.setenv(f"RCLONE_{name}", str(value))
    with running(
        ["rclone", "serve", "webdav", site.root, "--addr", f"127.0.0.1:{port}", "--dir-cache-time=0"]
    ) as server:
        wait_until(lambda: is_listening(port))
        yield server


def test_names_stay_names_and_a_correction_replaces(site, drive):
    site.feed('key = ["id"]\nexclude = ["old.csv"]', source='"rclone:drive:in/{supplier}/*.csv"')
    names = ["--dry-run.csv", "$(touch made) [1] {a,b}*.csv", "Köln: it's 50%.csv"]
    for number, name in enumerate([*names, "old.csv", "deeper/a.csv"]):
        site.put(f"north/{name}", ids(number))
    site.run()
    assert site.rows("select _file from f order by id") == [(f"north/{name}",) for name in names]
    assert site.run().outcomes == [] and not (site.root / "made").exists()
    site.put("north/--dry-run.csv", "id,v\n0,y\n", on=2)
    site.run()
    assert site.rows() == [(0, "y"), (1, "x"), (2, "x")]
    assert site.project.validate("f", "rclone:drive:in/north/old.csv")["rows"] == 1


def test_a_folder_or_a_server_that_has_gone_is_an_outage(site, drive):
    site.put("a.csv", ids(1, 2, 3))
    site.call("init", "rclone:drive:in/*.csv", "--feed", "f")
    site.run()
    shutil.rmtree(site.root / "in")
    assert "has gone" in site.run(code=3).errors[0]
    drive.kill()
    assert "rclone says" in site.run(code=3).errors[0] and len(site.rows()) == 3


@pytest.mark.parametrize("oddity", ["twice", "no size", "rewritten"])
def test_what_google_drive_lists(site, drive, monkeypatch, oddity):
    real = rclone._rclone

    def odd(url, verb, *options, paths):
        if verb == "copyto" and oddity == "rewritten":
            site.put("a.csv", ids(1, 2), on=2)
        said = real(url, verb, *options, paths=paths)
        if "--recursive" in options and oddity == "twice":
            return json.dumps(json.loads(said) * 2)
        return (
            said.replace(b'"Size":9', b'"Size":-1').replace(b'"Size": 9', b'"Size": -1')
            if oddity == "no size"
            else said
        )

    monkeypatch.setattr(rclone, "_rclone", odd)
    site.feed(source='"rclone:drive:in/*.csv"')
    site.put("a.csv", ids(1))
    report = site.run(code=3 if oddity == "twice" else 0)
    assert site.rows() == ([(1, "x")] if oddity == "no size" else [])
    assert oddity != "twice" or "several files have that name" in report.errors[0]


def test_a_file_server_is_waited_for_and_its_only_download_is_kept(site, monkeypatch):
    needs("rclone")
    port, password = free_port(), subprocess.check_output(["rclone", "obscure", "pw"], text=True)
    remote = f"[old]\ntype = ftp\nhost = 127.0.0.1\nport = {port}\nuser = loader\npass = {password}"
    monkeypatch.setenv("RCLONE_CONFIG", str(site.write("rclone.conf", remote)))
    site.feed(source='"rclone:old:*.csv"')
    site.put("a.csv", ids(1))
    site.write("in/half.csv", "id,v\n2,hal")
    server = REPOSITORY / "tests/support/ftp_server.py"
    with running([sys.executable, server, site.root / "in", str(port), "pw", "--once"]):
        wait_until(lambda: is_listening(port))
        assert "may still be being written" in site.run().warnings[0]
    assert site.rows() == [(1, "x")] and not (site.root / "in/a.csv").exists()


def test_a_name_that_rclone_cannot_copy_fails_the_run(site, monkeypatch):
    needs("rclone")
    monkeypatch.setenv("RCLONE_CONFIG", str(site.write("rclone.conf", "[here]\ntype = local")))
    site.feed(source=f'"rclone:here:{site.root}/in/*.csv"')
    site.put(os.fsdecode(b"K\xf6ln.csv"), ids(1))
    assert "not UTF-8" in site.run(code=3).errors[0]


@pytest.mark.parametrize("url", ["rclone::webdav,pass=secret:in", "rclone:--config=x:in", "rclone:in"])
def test_only_a_configured_remote_is_taken(site, url):
    site.feed(source=f'"{url}"')
    with pytest.raises(UsageError, match="rclone:REMOTE:path") as refusal:
        site.run()
    assert "secret" not in str(refusal.value)
