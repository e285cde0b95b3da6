"""A Trino server on 127.0.0.1, with the catalogs `iceberg` and `delta`. `make trino-test` installs it."""

import json
import os
import urllib.request
from contextlib import contextmanager

from support.servers import OFFLINE, REPOSITORY, free_port, running, wait_until

INSTALLED = REPOSITORY / ".tools/trino"


class Trino:
    def __init__(self, url):
        self.url = url

    def get(self, request):
        with urllib.request.urlopen(request, timeout=120) as answer:
            return json.load(answer)

    def run(self, sql):
        """Returns the types of the columns, and the rows as Trino's JSON has them."""
        headers = {"X-Trino-User": "test", "X-Trino-Time-Zone": "UTC"}
        headers["X-Trino-Client-Capabilities"] = "PARAMETRIC_DATETIME"  # Or times are rounded to milliseconds.
        request, rows, types = urllib.request.Request(f"{self.url}/v1/statement", sql.encode(), headers), [], {}
        while request:
            page = self.get(request)
            if "error" in page:
                raise RuntimeError(f"{page['error']['message']}\n{sql}")
            rows += map(tuple, page.get("data", []))
            types |= {column["name"]: column["type"] for column in page.get("columns", [])}
            request = page.get("nextUri") and urllib.request.Request(page["nextUri"], headers=headers)
        return types, rows


def _settings(folder, port, s3_url):
    storage = {
        "hive.metastore.catalog.dir": f"file://{folder}/metastore",
        "hive.s3.endpoint": s3_url,
        "hive.s3.path-style-access": "true",
        "hive.s3.aws-access-key": OFFLINE["AWS_ACCESS_KEY_ID"],
        "hive.s3.aws-secret-key": OFFLINE["AWS_SECRET_ACCESS_KEY"],
    }
    return {
        "config": {
            "coordinator": "true",
            "node.environment": "test",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "http-server.http.port": port,
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://127.0.0.1:{port}",
            "plugin.dir": folder / "plugin",
        },
        "catalog/iceberg": storage
        | {
            "connector.name": "iceberg",
            "iceberg.catalog.type": "TESTING_FILE_METASTORE",
            "iceberg.register-table-procedure.enabled": "true",
        },
        "catalog/delta": storage
        | {"connector.name": "delta_lake", "hive.metastore": "file", "delta.register-table-procedure.enabled": "true"},
    }


@contextmanager
def trino(folder, s3_url):
    port, home = free_port(), INSTALLED / "opt/trino-server"
    for made in ("etc/catalog", "plugin"):
        (folder / made).mkdir(parents=True)
    for plugin in ("iceberg", "delta-lake"):  # Loading all of them takes much longer.
        (folder / "plugin" / plugin).symlink_to(home / "plugin" / plugin)
    for file, settings in _settings(folder, port, s3_url).items():
        (folder / f"etc/{file}.properties").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
    options = ["-Xmx2G", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true", "-Dfile.encoding=UTF-8"]
    command = [INSTALLED / "bin/java", *options, "-Dconfig=etc/config.properties", "-cp", f"{home}/lib/*"]
    server, environment = Trino(f"http://127.0.0.1:{port}"), os.environ | OFFLINE | {"LC_ALL": "C.UTF-8"}
    with (
        (folder / "log").open("w") as log,
        running([*command, "io.trino.server.TrinoServer"], cwd=folder, env=environment, stdout=log, stderr=log) as java,
    ):
        wait_until(lambda: java.poll() is not None or not server.get(f"{server.url}/v1/info")["starting"], 300)
        assert java.poll() is None, (folder / "log").read_text()[-5000:]
        yield server
