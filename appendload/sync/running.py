"""A whole run: the runner's work, and what comes before and after it."""

from appendload.config import Config
from appendload.ledger import Ledgers
from appendload.report import Report
from appendload.run.job import Job
from appendload.run.runner import Runner
from appendload.store import Lake
from appendload.sync import known_lakes
from appendload.sync.finish_run import finish_run
from appendload.sync.writing import StoredViews


def run(config: Config, lake: Lake, feeds: list[str], job: Job) -> Report:
    if job.dry_run:
        return Runner(config, lake, job).dry_run(feeds)
    config.refuse_if_from_lake("change the lake")
    if was_lost := known_lakes.has_gone(config, lake):
        lake.start_again()
    lake.read_config_again()
    report = run_in_known_lake(config, lake, feeds, job, Ledgers(lake))
    if was_lost and lake.exists():
        report.warnings.append(known_lakes.started_again(lake))
    return report


def run_in_known_lake(config: Config, lake: Lake, feeds: list[str], job: Job, ledgers: Ledgers) -> Report:
    """The lake's config has just been read. Afterwards `ledgers` has those of the feeds, as the run left them."""
    runner, views = Runner(config, lake, job), StoredViews(config, lake, ledgers)
    plans = {plan.name: plan for plan in runner.run(feeds)}
    in_doubt = set(plans)
    for plan in plans.values():
        with runner.alone(plan.name):
            ledger, has_fresh_view_file = finish_run(runner, plan, job)
            ledgers.keep(ledger)
            if has_fresh_view_file:
                in_doubt.remove(plan.name)
    for feed in views.feeds_to_renew(in_doubt):
        with runner.alone(feed):
            has_grown = feed in plans and plans[feed].ledger.number != ledgers.known(feed).number
            views.renew(feed, is_out_of_date=has_grown)
    if plans and lake.exists():
        known_lakes.remember(config, lake)
    return runner.close()
