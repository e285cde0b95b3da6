"""Works out the statuses of many feeds in one query, since a query costs more than a small feed's entries do.

The SQL keeps suppliers wholly apart. So feeds with the same rule go through it as if they were the suppliers of one.
"""

import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence

import duckdb

from appendload.config import Feed
from appendload.ledger.entry_table import as_table
from appendload.ledger.idle_holds import possible_holds
from appendload.ledger.statuses import keep_entries, ledger_steps, table_name
from appendload.rule import Steps, literal

Entries = Sequence[Mapping[str, object]]
_AS_IF_ALONE = """
select * replace (
    {% for column in ("delivery", "path", "file_id", "batch", "hold_since", "hold_against") %}
    substr({{ column }}, length(supplier) + 2) as {{ column }},
    {% endfor %}
    row_number() over (partition by supplier order by position) as position,
    null::varchar as supplier
), supplier as _feed
from {{ ref("statuses") }}"""


def _can_share(feed: Feed, entries: Entries) -> bool:
    is_plain = not (feed.has_suppliers or feed.rule.revision or feed.source.is_database)
    return is_plain and feed.rule.when_removed == "keep" and not any(entry.get("horizon") for entry in entries)


def bind_together(
    db: duckdb.DuckDBPyConnection, feeds: Mapping[str, tuple[Feed, Entries]], schema: str
) -> dict[str, list[Steps]]:
    """What `bind_ledger` would give, for those of the feeds that can share a query."""
    alike: dict[str, list[Steps]] = defaultdict(list)
    for name, (feed, entries) in feeds.items():
        if _can_share(feed, entries):
            steps = Steps.of(name, feed)
            alike[steps.bind(ledger="").given(contract="").select("statuses")].append(steps)
    return {
        bound.feed_name: [bound]
        for members in alike.values()
        if len(members) > 1
        for bound in _together(db, members, [feeds[steps.feed_name][1] for steps in members], schema)
    }


def _together(db: duckdb.DuckDBPyConnection, members: list[Steps], entries: list[Entries], schema: str) -> list[Steps]:
    unique = uuid.uuid4().hex[:12]  # No supplier's path starts with it.
    tags = [f"{unique}-{number}" for number in range(len(members))]
    ledger, statuses = (table_name(schema, unique, step) for step in ("ledger", "statuses"))
    tagged = [{**entry, "supplier": tag} for tag, own in zip(tags, entries, strict=True) for entry in own]
    keep_entries(db, ledger, as_table(tagged))
    contracts = {tag: steps.values["contract"] for tag, steps in zip(tags, members, strict=True)}
    as_one = members[0].given(**possible_holds(members[0], tagged), suppliers=True, own_contracts=contracts)
    as_one = as_one.bind(ledger=f"select * replace (supplier || '/' || delivery as delivery) from {ledger}")
    db.execute(f"create table {statuses} as {as_one.query(_AS_IF_ALONE)}")

    bound = []
    for tag, member, own in zip(tags, members, entries, strict=True):
        steps = member.given(**possible_holds(member, own)).bind(
            ledger=f"select * from {ledger} where supplier = {literal(tag)}",
            statuses=f"select * exclude (_feed) from {statuses} where _feed = {literal(tag)}",
        )
        for step in ledger_steps(steps.feed)[1:]:
            table = table_name(schema, steps.label, step)
            db.execute(f"create or replace table {table} as {steps.select(step)}")
            steps = steps.bind(**{step: f"select * from {table}"})
        bound.append(steps)
    return bound
