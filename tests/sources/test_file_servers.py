"""What is special to SFTP and FTP: logins, host keys, connections, and files that are still being written."""

import asyncio
import os
import socket
import subprocess
import tempfile
import threading
from types import SimpleNamespace

import asyncssh
import pytest
from conftest import needs
from support import places
from support.faults import faulty_project
from support.places import SECRET
from support.servers import running, wait_until
from support.site import BY_NAME, ids

from appendload import Project, UsageError
from appendload.sources.download import Download
from appendload.sources.files import FileSource
from appendload.store import Denied

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pauses")]


@pytest.fixture(autouse=True)
def _no_keys_of_this_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PLACE_SECRET", SECRET)


@pytest.fixture
def sftp(tmp_path_factory):
    needs("sshd")
    with places.sftp(tmp_path_factory.mktemp("sftp")) as place:
        yield place


@pytest.fixture(params=["sftp", "ftp"])
def server(request, tmp_path_factory):
    if request.param == "sftp":
        yield request.getfixturevalue("sftp")
        return
    with places.ftp(tmp_path_factory.mktemp("ftp")) as place:
        yield place


def logins(server):
    text = server.log.read_text()
    return text.count("Accepted publickey") + text.count("logged in.")


def test_an_unknown_host_is_refused_and_the_command_that_is_shown_adds_it(site, sftp):
    sftp.put("a.csv", ids(1))
    site.feed(source=sftp.at("*.csv", known_hosts="hosts"))
    [error] = site.run(code=3).errors
    assert "not in known_hosts" in error and sftp.fingerprint in error and logins(sftp) == 0
    subprocess.run(error.partition("add it: ")[2], shell=True, check=True)
    site.run()
    assert site.rows() == [(1, "x")]


@pytest.mark.parametrize("kind", ["ssh-ed25519", "ecdsa-sha2-nistp256"])
def test_a_host_with_another_key_is_refused(site, sftp, kind):
    other = asyncssh.generate_private_key(kind).export_public_key().decode()
    site.write("hosts", f"not a line\n[127.0.0.1]:{sftp.port} {other}")
    site.feed(source=sftp.at("*.csv", known_hosts="hosts"))
    assert "posing" in site.run(code=3).errors[0] and logins(sftp) == 0


def test_a_key_with_a_passphrase_and_a_path_from_home(site, sftp):
    sftp.put("out/a.csv", ids(1))
    sftp.url = sftp.url.replace(str(sftp.root), "/~")
    site.write("locked", sftp.key.export_private_key("pkcs8-pem", SECRET))
    site.feed(source=sftp.at("out/*.csv", key_file="locked"))
    with pytest.raises(UsageError, match="passphrase"):
        site.run()
    site.feed(source=sftp.at("out/*.csv", key_file="locked", passphrase="${PLACE_SECRET}"))
    site.run()
    assert site.rows() == [(1, "x")]


def test_the_agent(site, sftp, monkeypatch):
    sftp.put("a.csv", ids(1))
    key = sftp.access.pop("key_file")
    site.feed(source=sftp.at("*.csv"))
    assert "login was refused" in site.run(code=3).errors[0]
    with tempfile.TemporaryDirectory() as folder, running(["ssh-agent", "-D", "-a", address := f"{folder}/agent"]):
        monkeypatch.setenv("SSH_AUTH_SOCK", address)
        wait_until(lambda: not subprocess.call(["ssh-add", "-q", key], stderr=subprocess.DEVNULL))
        site.run()
    assert site.rows() == [(1, "x")]


def test_a_password(site):
    """OpenSSH would need an account on this machine, so the server is asyncssh's."""

    class Server(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, user, password):
            return (user, password) == ("me@example.org", SECRET)

    async def listen():
        def files(channel):
            return asyncssh.SFTPServer(channel, chroot=bytes(site.root / "in"))

        return await asyncssh.listen("127.0.0.1", 0, server_factory=Server, server_host_keys=[host], sftp_factory=files)

    site.put("a.csv", ids(1))
    host, loop = asyncssh.generate_private_key("ssh-ed25519"), asyncio.new_event_loop()
    port = (listener := loop.run_until_complete(listen())).get_port()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    site.write("home/.ssh/known_hosts", f"[127.0.0.1]:{port} {host.export_public_key().decode()}")
    site.feed(source=places.table(url=f"sftp://me%40example.org@127.0.0.1:{port}/", password="${PLACE_SECRET}"))
    site.run()
    loop.call_soon_threadsafe(listener.close)
    loop.call_soon_threadsafe(loop.stop)
    assert site.rows() == [(1, "x")]


def test_feeds_share_a_few_connections(site, server):
    for number in range(30):
        server.put(f"{number}.csv", ids(number))
    source = server.at("*.csv", connections=["2"])
    site.feed(source=source, more="".join(f'[feeds.{name}]\nsource = {source}\ncolumns.id = "int"\n' for name in "ghi"))
    assert len(site.run(workers=8).outcomes) == 120 and 1 <= logins(server) <= 2


def test_a_server_that_allows_fewer_connections(site, tmp_path):
    with places.ftp(tmp_path / "ftp", False, "--connections=2") as server:
        for number in range(30):
            server.put(f"{number}.csv", ids(number))
        site.feed(source=server.at("*.csv", connections=["8"]))
        site.run(workers=8)
    assert len(site.rows()) == 30


def cut_connections_to(port):
    """This process's own."""
    for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
        try:
            with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as one:
                if one.getpeername() == ("127.0.0.1", port):
                    one.shutdown(socket.SHUT_RDWR)
        except OSError:
            continue


def test_a_connection_that_breaks_during_a_copy_is_made_again(site, server, monkeypatch):
    server.put("a.csv", ids(*range(1_000_000)))
    real, cuts = Download.write, [server.port]
    monkeypatch.setattr(Download, "write", lambda *given: (real(*given), cuts and cut_connections_to(cuts.pop())))
    site.feed(source=server.at("*.csv"))
    site.run()
    assert site.rows("select count(*) from f") == [(1_000_000,)] and logins(server) == 2


def test_a_file_that_is_still_being_written_waits_and_is_no_removal(site, server):
    server.put("a.csv", ids(1))
    server.put("b.csv", ids(2))
    site.feed(source=server.at("*.csv"))
    site.run()
    server.put("a.csv", "id,v\n1,ha", age=5)
    assert "(settle): a.csv" in site.run().warnings[0] and site.entries("seen") == []
    server.put("a.csv", "id,v\n1,half\n", age=200)
    site.feed('key = ["id"]\nsettle = "5m"', source=server.at("*.csv"))
    assert site.run().outcomes == []
    site.feed(source=server.at("*.csv"))
    site.adopt()
    site.run()
    assert site.rows() == [(1, "half"), (2, "x")]


def test_the_parts_of_a_batch_wait_for_each_other_in_any_source(site):
    folder = places.Folder(site.root / "in")
    folder.put("20260101.csv", ids(1, 2))
    folder.put("20260102_1.csv", ids(1))
    folder.put("20260102_2.csv", ids(2), age=-30)  # Its clock is ahead.
    site.feed(BY_NAME + 'mode = "snapshot"\nsettle = "1m"')
    assert [one.file for one in site.run().outcomes] == ["20260101.csv"]
    folder.put("20260102_2.csv", ids(2), age=-90 * 86400)  # Waiting for this would never end.
    assert len(site.run().outcomes) == 2


def test_links_and_names_that_are_not_utf8(site, sftp):
    sftp.put("store/a.csv", ids(1))
    sftp.put(os.fsdecode(b"out/caf\xe9.csv"), ids(2))
    for name, target in (("latest.csv", "../store/a.csv"), ("nowhere.csv", "gone"), ("loop", ".")):
        (sftp.root / "out" / name).symlink_to(target)
    site.feed(source=sftp.at("out/**/*.csv"))
    site.run()
    assert site.rows("select _file from f_versions order by id") == [("latest.csv",), ("caf\\xe9.csv",)]


def test_ftps_does_not_fall_back_to_plain_text(site, tmp_path):
    with places.ftp(tmp_path / "ftp") as server:
        site.feed(source=server.at("*.csv").replace("ftp://", "ftps://"))
        site.run(code=3)
        assert logins(server) == 0


@pytest.fixture(params=["sftp", "ftp"])
def once(request, tmp_path_factory, monkeypatch):
    """A server that allows one download of each file."""
    if request.param == "ftp":
        with places.ftp(tmp_path_factory.mktemp("ftp"), False, "--once") as place:
            yield place
        return
    place, real = request.getfixturevalue("sftp"), Download.write

    def write(download, block):
        for path in place.root.glob("*.csv"):
            path.unlink()
        real(download, block)

    monkeypatch.setattr(Download, "write", write)
    yield place


@pytest.mark.parametrize("first", ["run", "validate", "init", "a run whose lake fails"])
def test_a_file_that_can_be_read_only_once_reaches_the_lake_whoever_reads_it(site, once, first):
    once.put("a.csv", ids(1))
    site.feed(source=once.at("*.csv"))
    if first == "validate":
        with pytest.warns(UserWarning, match="no longer offers"):
            assert site.project.validate("f", once.url + "a.csv")["valid"]
    elif first == "init":
        with pytest.warns(UserWarning, match="no longer offers"):
            Project.init(once.url + "*.csv", config=site.root / "other.toml", access=once.access)
    elif first != "run":

        def no_raw_copies(name, arguments, call):
            if name == "upload" and "/raw/" in arguments[0]:
                raise Denied("No.")
            return call()

        assert faulty_project(site, no_raw_copies).run().exit_code == 3
    site.run()
    assert site.rows() == [(1, "x")] and not list(once.root.iterdir())
    assert not list(site.root.glob(".appendload/kept-*/[0-9a-f]*"))
    assert site.run().outcomes == []


def test_the_only_copy_of_a_file_is_kept_and_not_loaded_if_it_is_not_the_size_that_was_listed(site, once, monkeypatch):
    once.put("a.csv", ids(1, 2))
    monkeypatch.setattr(FileSource, "_wait_for_clock_tick", lambda *_: once.put("a.csv", ids(1)))
    site.feed(source=once.at("*.csv"))
    assert "9 bytes in place of 13" in site.error() and site.rows() == []
    assert (site.lake / site.entries("delivery")[0]["raw"]).read_text() == ids(1)


def test_an_old_ftp_server_may_refuse_what_the_source_does_not_match(site, tmp_path):
    with places.ftp(tmp_path / "ftp", False, "--old") as server:
        server.put("a.csv", ids(1))
        (server.root / "secret.txt").symlink_to(site.write("outside", "x"))
        site.feed(source=server.at("**/*.csv"))
        site.run()
        (server.root / "secret.csv").symlink_to(site.write("outside", "x"))
        assert "secret.csv" in site.run(code=3).errors[0] and site.rows() == [(1, "x")]


def test_an_sftp_server_may_refuse_a_link_that_the_source_does_not_match(site, sftp, monkeypatch):
    def stat(client, path):
        if "secret" in path:
            raise asyncssh.SFTPPermissionDenied("Permission denied")
        return real(client, path)

    real = asyncssh.SFTPClient.stat
    monkeypatch.setattr(asyncssh.SFTPClient, "stat", stat)
    sftp.put("a.csv", ids(1))
    (sftp.root / "secret.txt").symlink_to("a.csv")
    site.feed(source=sftp.at("*.csv"))
    site.run()
    (sftp.root / "secret.csv").symlink_to("a.csv")
    assert "secret.csv" in site.run(code=3).errors[0] and site.rows() == [(1, "x")]


def test_a_file_that_is_written_again_within_its_second_is_copied_as_it_ends_up(site, server, monkeypatch):
    server.put("a.csv", "id,v\n1,old\n", age=0)
    written = (server.root / "a.csv").stat().st_mtime

    def meanwhile(seconds):
        assert seconds > 1
        (server.root / "a.csv").write_text("id,v\n1,new\n")
        os.utime(server.root / "a.csv", (written, written))

    monkeypatch.setattr("appendload.sources.files.time", SimpleNamespace(sleep=meanwhile, monotonic=lambda: 0))
    site.feed('key = ["id"]\nsettle = "0s"', source=server.at("*.csv"))
    site.run()
    assert site.rows() == [(1, "new")]


def test_a_file_that_can_be_read_only_once_reaches_each_feed_that_reads_it(site, once, monkeypatch):
    once.put("a.csv", ids(1))
    others = [
        f'[feeds.{name}]\nsource = {once.at(glob)}\nexclude = ["{exclude}"]\ncolumns = {{ id = "int", v = "string" }}\n'
        for name, glob, exclude in [("second", "${NAME}.csv", "b*"), ("other", "b*.csv", "c*"), ("rest", "*", "a*")]
    ]
    site.feed(source=once.at("*.csv"), more="".join(others))
    site.run(feeds="f")
    site.run(feeds="f")
    monkeypatch.setenv("NAME", "a")
    site.run(feeds="second")
    assert site.rows() == site.rows("select id, v from second") == [(1, "x")]
    assert not list(site.root.glob(".appendload/kept-*/[0-9a-f]*"))
