"""A daily DAG: one `appendload sync FEED` for each feed.

It needs the SDK of Airflow 3.2 or later.

Install appendload in its own environment, so that its dependencies cannot conflict with Airflow's. Set
APPENDLOAD_COMMAND to the path of the `appendload` command, and APPENDLOAD_CONFIG to the path of the config.
"""

import json
import os
import subprocess
from datetime import UTC, datetime, timedelta

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowFailException

RETRY_SECONDS = int(os.environ.get("APPENDLOAD_RETRY_SECONDS", 300))


def appendload(*arguments: str) -> str:
    command = [os.environ.get("APPENDLOAD_COMMAND", "appendload"), "--config", os.environ["APPENDLOAD_CONFIG"]]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True)
    print(done.stderr, done.stdout, sep="")
    if done.returncode in (1, 2, 4):  # Bad data, a wrong config or a bug: trying again would not help.
        raise AirflowFailException(done.stdout or done.stderr)
    done.check_returncode()  # An outage, or a kill: Airflow retries.
    return done.stdout


@dag(
    schedule="0 7 * * *",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,  # Each run does all that is outstanding.
    default_args={"retries": 3, "retry_delay": timedelta(seconds=RETRY_SECONDS)},
)
def appendload_daily() -> None:
    @task
    def feeds() -> list[str]:
        return [feed["feed"] for feed in json.loads(appendload("status", "--json"))["feeds"]]

    @task(map_index_template="{{ task.op_kwargs['feed'] }}")
    def sync(feed: str) -> None:
        appendload("sync", feed, "--log-format", "json")

    sync.expand(feed=feeds())


daily = appendload_daily()
