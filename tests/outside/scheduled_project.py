"""A project for a scheduler to run, with a good feed, a bad one, and one that is down at first."""

import os
import sqlite3
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

FILES = {
    "appendload.toml": """
        [feeds]
        good = { source = "good.csv", columns = { id = "int" } }
        bad = { source = "bad.csv", columns = { id = "int" } }
        down = { source = { database = "sqlite:///shop.db", table = "t" }, columns = { id = "int" } }
        [tables.total]""",
    "good.csv": "id\n1\n",
    "bad.csv": "id\nx\n",
    "views/total.sql": "select sum(id) from (select id from good union all select id from down)",
}


@contextmanager
def scheduled_project(appendload):
    """Yields its folder. Afterwards, the table must have the rows of both feeds that can load."""
    with tempfile.TemporaryDirectory() as folder:
        command = (
            f'#!/bin/sh\n"{appendload}" "$@"; code=$?\n[ $code = 3 ] && mv "{folder}/later.db" "{folder}/shop.db"\n'
        )
        for name, text in (FILES | {"command": command + "exit $code\n"}).items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        Path(folder, "command").chmod(0o700)
        sqlite3.connect(Path(folder, "later.db")).executescript("create table t as select 10 as id")
        os.environ.update(
            APPENDLOAD_COMMAND=f"{folder}/command",
            APPENDLOAD_CONFIG=f"{folder}/appendload.toml",
            APPENDLOAD_RETRY_SECONDS="0",
        )
        yield folder
        total = subprocess.check_output([appendload, "-c", folder, "sql", "from total"], text=True)
        assert total.split()[-1] == "11", total
