"""Runs the example DAG on Airflow, with a good feed, a bad one, and one that is down at first: `make airflow-test`."""

import os
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "airflow"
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
    "command": f'#!/bin/sh\n"{sys.argv[1]}" "$@"; code=$?\n'
    '[ $code = 3 ] && mv "$2/later.db" "$2/shop.db"\nexit $code\n',
}

with tempfile.TemporaryDirectory() as folder:
    for name, text in FILES.items():
        Path(folder, name).parent.mkdir(exist_ok=True)
        Path(folder, name).write_text(text)
    Path(folder, "command").chmod(0o700)
    sqlite3.connect(Path(folder, "later.db")).executescript("create table t as select 10 as id")
    os.environ.update(
        AIRFLOW_HOME=f"{folder}/airflow",
        AIRFLOW__CORE__DAGS_FOLDER=str(EXAMPLE),
        AIRFLOW__CORE__LOAD_EXAMPLES="false",
        AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR",
        SCARF_ANALYTICS="false",
        APPENDLOAD_COMMAND=f"{folder}/command",
        APPENDLOAD_CONFIG=folder,
        APPENDLOAD_RETRY_SECONDS="0",
    )
    subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True, stdout=subprocess.DEVNULL)
    sys.path.insert(0, str(EXAMPLE))
    from appendload_daily import daily

    run = daily.test()
    states = {(one.task_id, one.map_index): (one.state, one.try_number) for one in run.get_task_instances()}
    assert [states["run", feed] for feed in range(3)] == [("success", 1), ("failed", 1), ("success", 2)], states
    assert (states["materialize", -1], states["check", -1], run.state) == (("success", 1), ("failed", 1), "failed"), (
        states
    )
    total = subprocess.check_output([sys.argv[1], "-c", folder, "sql", "from total"], text=True)
    assert total.split()[-1] == "11", total
    print("The DAG did as it should:", states)
