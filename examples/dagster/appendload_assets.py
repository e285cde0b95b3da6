"""An asset for each feed, made daily by `appendload sync FEED`. Its findings show as a check of the asset.

Install appendload in its own environment, so that its dependencies cannot conflict with Dagster's. Set
APPENDLOAD_COMMAND to the path of the `appendload` command, and APPENDLOAD_CONFIG to the path of the config. Then:

    dagster dev -f appendload_assets.py
"""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import dagster as dg

CONFIG = Path(os.environ["APPENDLOAD_CONFIG"])
RETRY_SECONDS = int(os.environ.get("APPENDLOAD_RETRY_SECONDS", 300))


def asset_of(feed: str) -> dg.AssetsDefinition:
    @dg.asset(
        name=feed.replace("-", "_"),
        check_specs=[dg.AssetCheckSpec("findings", asset=feed.replace("-", "_"))],
        retry_policy=dg.RetryPolicy(max_retries=3, delay=RETRY_SECONDS),
    )
    def sync(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        command = [os.environ.get("APPENDLOAD_COMMAND", "appendload"), "--config", CONFIG, "sync", feed, "--json"]
        done = subprocess.run(command, capture_output=True, text=True)
        context.log.info(done.stderr + done.stdout)
        if done.returncode not in (0, 1):  # Only an outage or a kill is worth another try.
            raise dg.Failure(done.stderr, allow_retries=done.returncode not in (2, 4))
        result = json.loads(done.stdout)
        said = {"findings": [finding["message"] for finding in result["findings"]]}
        return dg.MaterializeResult(
            metadata={"rows": sum(outcome["rows"] or 0 for outcome in result["run"]["outcomes"])},
            check_results=[dg.AssetCheckResult(passed=done.returncode == 0, metadata=said)],
        )

    return sync


assets = [asset_of(feed) for feed in tomllib.loads(CONFIG.read_text(encoding="utf-8-sig"))["feeds"]]
daily = dg.ScheduleDefinition(name="appendload_daily", cron_schedule="0 7 * * *", target=assets)
defs = dg.Definitions(assets=assets, schedules=[daily])
