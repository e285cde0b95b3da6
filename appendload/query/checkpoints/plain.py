"""The plain rule over every loaded delivery. It takes only `spans` from a checkpoint."""

import duckdb

from appendload.errors import raise_if_out_of_memory
from appendload.ledger import Delivery
from appendload.query.checkpoints.find import best_manifest
from appendload.query.group import Group, once_per_group
from appendload.rule import Steps, literal
from appendload.rule.engine import parquet_file

_MOST_FETCHED_TO_BIND = 64


@once_per_group
def plain_rule(group: Group) -> Steps:
    """Steps that are bound to all rows that count, with `spans` and `coverage` stored in tables."""
    rule, steps = group.feed.rule, group.steps.bind(loaded_rows=group.rows_of(group.loaded))
    if rule.has_spans:
        steps = steps.bind(spans=spans(group))
    most_fetched = _MOST_FETCHED_TO_BIND if group.scans.fetches_early else 0
    too_much_to_fetch = not group.ledger.lake.store.root and len(_without_stored_spans(group)) > most_fetched
    if not rule.covers or too_much_to_fetch:
        return steps
    try:
        for step in ("spans", "judged_claims", "coverage") if rule.has_spans else ("coverage",):
            group.db.execute(f"create or replace table {group.table(step)} as {steps.select(step)}")
            steps = steps.bind(**{step: f"select * from {group.table(step)}"})
    except duckdb.Error as error:  # The same error then comes to those who query these rows, and to nobody else.
        raise_if_out_of_memory(error)
        return steps.given(rows_unreadable=True)
    return steps


def spans(group: Group) -> str:
    """The step `spans`, reading the rows of only those loads that the checkpoint does not know."""
    unknown, manifest = _without_stored_spans(group), best_manifest(group)
    steps = group.steps.bind(loaded_rows=group.rows_of(unknown))
    if "removed_rows" in steps.bound:
        steps = steps.bind(removed_rows=group.removed_rows_of(unknown))
    if not (manifest and manifest.spans):
        return steps.select("spans")
    outdated = ", ".join(map(literal, ["", *(load.delivery for load in unknown)]))
    stored = parquet_file(group.open_cached(manifest.spans))
    return f"({steps.select('spans')})\nunion all\nselect * from {stored} where _delivery not in ({outdated})"


def _without_stored_spans(group: Group) -> list[Delivery]:
    if not group.feed.rule.has_spans:
        return []
    manifest = best_manifest(group)
    stored = {*manifest.loads, *manifest.also_spanned} if manifest else set()
    return [load for load in group.loaded if load.data not in stored]
