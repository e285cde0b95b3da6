"""The places where a supplier may keep files, each a real server on 127.0.0.1, behind one interface."""

import base64
import getpass
import hashlib
import os
import ssl
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import asyncssh
import trustme

from support.servers import free_port, is_greeting, is_listening, program, running, wait_until

SECRET = "hunter2-sesame"
AZURE_KEY = base64.b64encode(b"a dummy key for Azurite").decode()


def table(**settings):
    """In TOML. A value that is not text is TOML already, in a list."""
    return "{ " + ", ".join(f"{k} = {v[0] if isinstance(v, list) else repr(v)}" for k, v in settings.items()) + " }"


class Place:
    """`url` is that of its top folder, and `access` has the settings that reach it."""

    can_list = True

    def at(self, path, **more):
        return table(url=self.url + path, **self.access | more)


class Folder(Place):
    def __init__(self, root):
        self.root, self._clock = root, time.time() - 86400
        root.mkdir(parents=True, exist_ok=True)

    def put(self, name, content, age=None):
        """Each file is a minute newer than the last."""
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        self._clock += 60
        os.utime(path, (stamp := self._clock if age is None else time.time() - age, stamp))

    def remove(self, name):
        (self.root / name).unlink()


def certificates(folder):
    """The files of an authority, and of a server on 127.0.0.1 that it vouches for."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    return str(folder / "ca.pem"), str(folder / "server.pem")


@contextmanager
def sftp(folder):
    """OpenSSH. `log` has a line for each login."""
    place = Folder(folder / "files")
    place.port, place.log = free_port(), folder / "sshd.log"
    host, place.key = (asyncssh.generate_private_key("ssh-ed25519") for _ in range(2))
    for name, key in (("host", host), ("id", place.key)):
        key.write_private_key(folder / name)
        (folder / name).chmod(0o600)
    place.key.write_public_key(folder / "allowed")
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{place.port} {host.export_public_key().decode()}")
    (folder / "sshd.conf").write_text(
        f"ListenAddress 127.0.0.1:{place.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/allowed\n"
        f"StrictModes no\nPidFile none\nSubsystem sftp internal-sftp -d {place.root}\n"
        f"ForceCommand internal-sftp -d {place.root}\n"
        f"UsePAM {'yes' if os.geteuid() == 0 else 'no'}\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    place.url, place.fingerprint = (
        f"sftp://{getpass.getuser()}@127.0.0.1:{place.port}{place.root}/",
        host.get_fingerprint(),
    )
    place.access = {"key_file": str(folder / "id"), "known_hosts": str(folder / "known_hosts")}
    with running([program("sshd"), "-D", "-f", folder / "sshd.conf", "-E", place.log]):
        wait_until(lambda: is_greeting(place.port))
        yield place


@contextmanager
def ftp(folder, tls=False, *options):
    """`ftp_server.py` says what the options are."""
    place = Folder(folder / "files")
    place.port, place.log, place.access = free_port(), folder / "ftp.log", {"password": "${PLACE_SECRET}"}
    place.url = f"ftp{'s' * tls}://loader@127.0.0.1:{place.port}/"
    if tls:
        place.access["ca_file"], certificate = certificates(folder)
        options = (*options, f"--certificate={certificate}")
    command = [sys.executable, Path(__file__).with_name("ftp_server.py"), place.root, str(place.port), SECRET, *options]
    with place.log.open("w") as log, running(command, stderr=log):
        wait_until(lambda: is_greeting(place.port))
        yield place


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        status, headers, body = self.server.place.answer(self)
        self.server.place.requests.append((self.command, self.path, dict(self.headers), status))
        self.send_response_only(status)
        headers = {"Date": formatdate(usegmt=True), "Content-Length": len(body)} | headers
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")
        self.close_connection = headers["Content-Length"] != len(body)

    do_HEAD = do_GET

    def log_message(self, *words):
        pass


class Web(Folder):
    """Replace `answer`, which gives a status, headers and a body, to have it misbehave."""

    can_list = False

    def answer(self, request):
        if request.headers["X-Key"] != SECRET:
            return 401, {}, b""
        if not (path := self.root / unquote(request.path.partition("?")[0][1:])).is_file():
            return 404, {}, b"<html>No such page</html>"
        body = path.read_bytes()
        headers = {
            "ETag": f'"{hashlib.sha1(body).hexdigest()}"',
            "Last-Modified": formatdate(path.stat().st_mtime, usegmt=True),
        }
        return (304, headers, b"") if request.headers["If-None-Match"] == headers["ETag"] else (200, headers, body)


@contextmanager
def web(folder, tls=False):
    place, server = Web(folder / "files"), ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.place, place.requests, place.port = place, [], server.server_port
    place.url, place.access = (
        f"http{'s' * tls}://127.0.0.1:{place.port}/",
        {"headers": ['{ X-Key = "${PLACE_SECRET}" }']},
    )
    if tls:
        place.access["ca_file"], certificate = certificates(folder)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate)
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    try:
        yield place
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def azurite():
    """Yields its port."""
    port, environment = free_port(), os.environ | {"AZURITE_ACCOUNTS": f"supplier:{AZURE_KEY}"}
    options = ["--inMemoryPersistence", "--skipApiVersionCheck", "--disableTelemetry", "--silent"]
    with running([program("azurite-blob"), "--blobHost=127.0.0.1", f"--blobPort={port}", *options], env=environment):
        wait_until(lambda: is_listening(port))
        yield port


class Azure(Place):
    def __init__(self, port):
        from azure.storage.blob import ContainerClient

        name, endpoint = f"c{uuid.uuid4().hex}", f"http://127.0.0.1:{port}/supplier"
        self.port, self.url, self.access = port, f"az://{name}/", {"account": "supplier", "endpoint_url": endpoint}
        self.container = ContainerClient(endpoint, name, {"account_name": "supplier", "account_key": AZURE_KEY})
        self.container.create_container()

    def put(self, name, content):
        self.container.upload_blob(name, content, overwrite=True)

    def remove(self, name):
        self.container.delete_blob(name)


@contextmanager
def google_emulator(folder):
    """Yields its port."""
    port = free_port()
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", "--host=127.0.0.1", f"--port={port}"]
    with running([*command, "--no-store-on-disk"], cwd=folder):
        wait_until(lambda: is_listening(port))
        yield port


class Google(Place):
    def __init__(self, port):
        from google.auth.credentials import AnonymousCredentials
        from google.cloud.storage import Client

        name, endpoint = f"b{uuid.uuid4().hex}", f"http://127.0.0.1:{port}"
        self.port, self.url, self.access = port, f"gs://{name}/", {"endpoint_url": endpoint, "anonymous": ["true"]}
        self.bucket = Client("test", AnonymousCredentials(), client_options={"api_endpoint": endpoint}).create_bucket(
            name
        )

    def put(self, name, content):
        self.bucket.blob(name).upload_from_string(content)

    def remove(self, name):
        self.bucket.blob(name).delete()
