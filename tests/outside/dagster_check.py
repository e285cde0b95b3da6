"""Runs the example's scheduled job on Dagster: `make dagster-test`."""

import os
import sys
from pathlib import Path

from scheduled_project import scheduled_project

with scheduled_project(sys.argv[1]) as folder:
    Path(folder, "dagster.yaml").write_text("telemetry:\n  enabled: false\n")
    os.environ.update(DAGSTER_HOME=folder, DAGSTER_DISABLE_TELEMETRY="1")
    sys.path.insert(0, str(Path(__file__).parents[2] / "examples" / "dagster"))
    from appendload_assets import daily, defs

    quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
    run = defs.resolve_job_def(daily.job_name).execute_in_process(quiet)
    checks = {one.asset_key.to_user_string(): one.passed for one in run.get_asset_check_evaluations()}
    assert checks == {"good": True, "bad": False, "down": True}, checks
    assert [run.retry_attempts_for_node(feed) for feed in ("good", "bad", "down")] == [0, 0, 1]
print("The job did as it should:", checks)
