"""A scratch project, driven through the public API or as a real process."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from botocore.exceptions import ClientError

from appendload import Project
from appendload.config import Column, Config, DatabaseTable, Feed, Location, Publication, Reading
from appendload.config.control import Control
from appendload.config.decrypt import Decrypt
from appendload.config.expect import Expect
from appendload.config.hold import Hold
from appendload.config.keep import Keep
from appendload.config.outputs import Aggregate, Alerts, Api
from appendload.config.reading import Unpivot
from appendload.ledger import Ledger

REPOSITORY = Path(__file__).parents[2]
HAS_OLD_DUCKDB = any(REPOSITORY.glob(f".tools/duckdb1/_duckdb.{sys.implementation.cache_tag}*"))  # For this Python.
PAST = ("f_as_of('2026-01-02')", "f_changes('2026-01-01', '2026-01-31')")
# Each table of the config, by its name in `surface.txt`.
SETTINGS = {
    kind.__name__: kind
    for kind in (Config, Location, Feed, Column, Reading, Expect, Keep, Control, Decrypt, Publication, Aggregate, Api)
}
SETTINGS |= {"Table": DatabaseTable, "Alerts": Alerts, "Hold": Hold, "Unpivot": Unpivot}
BY_NAME = 'key = ["id"]\nreceived_at = "%Y%m%d"\n'


def day(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(number - 1)


def ids(*numbers):
    """A file with these ids."""
    return "id,v\n" + "".join(f"{number},x\n" for number in numbers)


def s3_error(status, code, operation="GetObject"):
    return ClientError({"Error": {"Code": code}, "ResponseMetadata": {"HTTPStatusCode": status}}, operation)


class Site:
    """One feed, `f`, that reads the folder `in/`."""

    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.lake = self.root / "lake"

    def feed(self, rule='key = ["id"]', columns='id = "int"\nv = "string"', source='"in/**"', lake='"lake"', more=""):
        text = f"lake = {lake}\n[feeds.f]\nsource = {source}\n{rule}\n[feeds.f.columns]\n{columns}\n{more}\n"
        self.write("appendload.toml", text)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def put(self, name, content, on=1):
        """Deliver a file, modified on that day of January 2026."""
        stamp = day(on).timestamp()
        os.utime(self.write(f"in/{name}", content), (stamp, stamp))

    @property
    def project(self):
        return Project(self.root)

    def adopt(self):
        """Makes the config the lake's, though the lake may have moved past it."""
        self.project.config(adopt=True)

    def run(self, code=0, **options):
        report = self.project.run(**options)
        assert report.exit_code == code, report
        return report

    def error(self):
        """Run, and return the message of the one delivery that fails."""
        [failed] = self.run(code=1).failed
        return failed.error

    def rows(self, query="select id, v from f order by id", **options):
        table = self.project.sql(query, **options)
        return list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    def views(self, names=("f", "f_versions", "f_history", "f_rejects", "deliveries", *PAST)):
        """The rows of each, in no order."""
        with self.project.connect() as db:
            return {name: Counter(db.execute(f"from {name}").fetchall()) for name in names}

    def findings(self, **options):
        return [finding["check_name"] for finding in self.project.check(**options)]

    def statuses(self):
        return self.rows("select file, status from deliveries order by modified_at, file")

    def entries(self, kind):
        """Those whose names have this kind, as they are stored."""
        named = Ledger(self.project._lake, "f").named_entries()
        return [entry for name, entry in sorted(named.items()) if name.split(".")[1].startswith(kind)]

    def change_entries(self, change, feed="f"):
        """Make it as if `change(entry)` had been written in place of each entry. None leaves one out."""
        log = Ledger(self.project._lake, feed).log
        for number in range(1, log.number + 1):
            changed = {name: change(entry) for name, entry in log.read(number).items()}
            log.replace(number, {name: entry for name, entry in changed.items() if entry})
        shutil.rmtree(self.lake / feed / "cache", ignore_errors=True)

    def stored(self):
        """The facts: everything but the recorded config, and what is worked out from the rest."""
        files = (path.relative_to(self.lake) for path in self.lake.rglob("*") if path.is_file())
        derived = {"cache", "_config", "views.duckdb"}
        return {path: (self.lake / path).read_bytes() for path in files if derived.isdisjoint(path.parts)}

    def start(self, *arguments, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, "-m", "appendload", *arguments], cwd=self.root, text=True, **(pipes | options)
        )

    def call(self, *arguments, code=0, typed="", **options):
        """Run the command, check its exit code, and return its standard output and standard error."""
        process = self.start(*arguments, **options)
        out, err = process.communicate(typed, timeout=120)
        assert process.returncode == code and "Traceback" not in err, f"exit {process.returncode}\n{out}{err}"
        return out, err
