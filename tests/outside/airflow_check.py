"""Runs the example DAG on Airflow: `make airflow-test`."""

import os
import subprocess
import sys
from pathlib import Path

from scheduled_project import scheduled_project

EXAMPLE = Path(__file__).parents[2] / "examples" / "airflow"

with scheduled_project(sys.argv[1]) as folder:
    os.environ.update(
        AIRFLOW_HOME=f"{folder}/airflow",
        AIRFLOW__CORE__DAGS_FOLDER=str(EXAMPLE),
        AIRFLOW__CORE__LOAD_EXAMPLES="false",
        AIRFLOW__LOGGING__LOGGING_LEVEL="ERROR",
        SCARF_ANALYTICS="false",
    )
    subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True, stdout=subprocess.DEVNULL)
    sys.path.insert(0, str(EXAMPLE))
    from appendload_daily import daily

    run = daily.test()
    states = {(one.task_id, one.map_index): (one.state, one.try_number) for one in run.get_task_instances()}
    assert [states["sync", feed] for feed in range(3)] == [("success", 1), ("failed", 1), ("success", 2)], states
    assert run.state == "failed"
print("The DAG did as it should:", states)
