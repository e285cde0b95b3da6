"""A whole run: the runner's work, and what comes before and after it."""

from appendload.config import Config
from appendload.report import Report
from appendload.run.job import Job
from appendload.run.runner import Runner
from appendload.store import Lake
from appendload.sync import known_lakes
from appendload.sync.finish_run import finish_run
from appendload.sync.writing import StoredViews


def run(config: Config, lake: Lake, feeds: list[str], job: Job) -> Report:
    runner = Runner(config, lake, job)
    if job.dry_run:
        return runner.dry_run(feeds)
    config.refuse_if_from_lake("change the lake")
    if was_lost := known_lakes.has_gone(config, lake):
        lake.start_again()
    views = StoredViews(config, lake)
    plans = runner.run(feeds)
    ledgers = {plan.name: plan.ledger for plan in plans}
    for plan in plans:
        with runner.alone(plan.name):
            if finish_run(runner, plan, job):
                del ledgers[plan.name]
    for feed in views.feeds_to_renew(ledgers):
        with runner.alone(feed):
            views.renew(feed, ledgers.get(feed))
    if plans and lake.exists():
        known_lakes.remember(config, lake)
        if was_lost:
            runner.report.warnings.append(known_lakes.started_again(lake))
    return runner.close()
