"""Real servers on 127.0.0.1, for the tests and the benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import urllib.parse
import urllib.request
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "testkey",
    "AWS_SECRET_ACCESS_KEY": "testsecret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",  # Nothing may reach a real S3.
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "NO_PROXY": "127.0.0.1",
    "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",  # Its other ways include the metadata address.
    "GOOGLE_APPLICATION_CREDENTIALS": "/nonexistent/google.json",  # So do Google's, unless this is set.
    "NO_GCE_CHECK": "true",
}


def go_offline():
    for name in [name for name in os.environ if name.startswith(("AWS_", "PG", "AZURE_", "GOOGLE_", "SSH_AUTH_"))]:
        del os.environ[name]
    os.environ.update(OFFLINE)


def program(name):
    """Its path, or None. `.ci/install` puts programs in `.tools`, and Debian keeps PostgreSQL's off the PATH."""
    folders = [REPOSITORY / ".tools/minio/bin", os.environ["PATH"], *Path("/usr/lib/postgresql").glob("*/bin")]
    folders += ["/usr/sbin", REPOSITORY / ".tools/azurite/node_modules/.bin"]
    return shutil.which(name, path=os.pathsep.join(map(str, folders)))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(ready, seconds=60):
    """Errors of the network count as not ready."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := ready():
                return found
        time.sleep(0.02)
    raise TimeoutError(ready)


@contextmanager
def running(command, **options):
    process = subprocess.Popen(command, **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options)
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


@contextmanager
def minio(folder):
    """Yields its URL."""
    address = f"127.0.0.1:{free_port()}"
    settings = {"ROOT_USER": "testkey", "ROOT_PASSWORD": "testsecret", "UPDATE": "off", "BROWSER": "off"}
    environment = os.environ | {f"MINIO_{name}": value for name, value in settings.items()}
    command = [program("minio"), "server", "--quiet", "--address", address, "--certs-dir", folder / "certs"]
    with running([*command, folder / "data"], env=environment):
        wait_until(lambda: urllib.request.urlopen(f"http://{address}/minio/health/cluster").close() is None)
        yield f"http://{address}"


@contextmanager
def postgres():
    """Yields its URL, whose password is `hunter2`. PostgreSQL refuses to run as root."""
    user, port = {"user": "nobody"} if os.geteuid() == 0 else {}, free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text("hunter2")
        if user:
            shutil.chown(folder, **user)
        tools = Path(program("initdb")).resolve().parent
        make = [tools / "initdb", "-D", "data", "-U", "test", "--pwfile=password", "-A", "md5", "-E", "UTF8", "-N"]
        subprocess.run([*make, "--locale=C"], cwd=folder, check=True, stdout=subprocess.DEVNULL, **user)
        start = [tools / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with running(start, cwd=folder, **user) as server:
            wait_until(lambda: not subprocess.call([tools / "pg_isready", "-qh", "127.0.0.1", "-p", str(port)]))
            try:
                yield f"postgresql://test:hunter2@127.0.0.1:{port}/postgres"
            finally:
                server.send_signal(signal.SIGQUIT)
                server.wait()


@contextmanager
def pgbouncer(url, pool_size):
    """A pooler in transaction mode, in front of this database. Yields its URL."""
    server, port = urllib.parse.urlsplit(url), free_port()
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "users").write_text(f'"{server.username}" "{server.password}"\n')
        Path(folder, "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = md5\nauth_file = users\npool_mode = transaction\ndefault_pool_size = {pool_size}\n"
        )
        if user:
            shutil.chown(folder, **user)
        with running([program("pgbouncer"), "pool.ini"], cwd=folder, **user):
            wait_until(lambda: is_listening(port))
            yield url.replace(f":{server.port}/", f":{port}/")


@contextmanager
def mariadb():
    """Yields its port. The user `test` has the password `hunter2`, and every right."""
    port, common = free_port(), ["--no-defaults", "--user=root", "--innodb-log-file-size=16M"]
    with tempfile.TemporaryDirectory() as folder:
        common.append(f"--datadir={folder}/data")
        subprocess.run([program("mariadb-install-db"), *common, "--skip-test-db"], check=True, capture_output=True)
        Path(folder, "users.sql").write_text("grant all on *.* to test@'127.0.0.1' identified by 'hunter2';\n")
        network = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket", "--skip-name-resolve"]
        with running([program("mariadbd"), *common, *network, f"--init-file={folder}/users.sql"]):
            wait_until(lambda: is_greeting(port))
            yield port


def is_greeting(port):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        return connection.recv(1)


def is_listening(port):
    return socket.create_connection(("127.0.0.1", port)).close() is None


class Bucket:
    def __init__(self, endpoint, versioned=False, name=None):
        import boto3

        self.endpoint, self.name = endpoint, name or f"b{uuid.uuid4().hex[:12]}"
        self.s3 = boto3.client("s3", endpoint_url=endpoint)
        with suppress(self.s3.exceptions.BucketAlreadyOwnedByYou):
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
