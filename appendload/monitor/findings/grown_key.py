"""The key has a column that older files lack, so a record counts once with a null there and once with its value."""

from appendload.ledger import Delivery
from appendload.monitor.findings.kinds import CheckContext, RowFinding
from appendload.monitor.harm import Harm
from appendload.query import shortcut
from appendload.query.older_contracts import missing_columns, stored_columns
from appendload.rule import union_of
from appendload.rule.engine import text_list

_SQL = """
{% set others = key | reject("eq", column) | list %}
with current_rows as ({{ current }}),

twice as (
    select older._delivery
    from current_rows as older
    semi join (select * from current_rows where {{ column | name }} is not null) as newer on true
        {% for part in others %}
        and newer.{{ part | name }} is not distinct from older.{{ part | name }}
        {% endfor %}
    where older._delivery in (select unnest({{ lacking }}))
)

select
    supplier,
    {{ column | literal }} as subject,
    concat(
        min(file), if(count(distinct file) > 1, concat(' and ', count(distinct file) - 1, ' more lack'), ' lacks'),
        {{ (" the key column " ~ column ~ ", so ") | literal }},
        count(*), if(count(*) = 1, ' record counts', ' records count'),
        ' twice: with a null there, and with the value that a later file has. ',
        'Give the column a value for those files, with an expr or an alias, and reprocess; or retract them.'
    ) as message,
    {{ ("appendload reprocess " ~ feed) | literal }} as command,
    (
        select list(delivery) from loaded_deliveries as every_load
        where every_load.supplier is not distinct from loads.supplier
    ) as deliveries
from twice
join {{ ref("loaded_deliveries") }} as loads on loads.delivery = twice._delivery
group by supplier
"""


def _lacking(context: CheckContext) -> dict[str, list[Delivery]]:
    """For each key column, the loads that have no values of it."""
    group = context.group
    contracts = {delivery.contract for delivery in group.loaded if delivery.contract}
    undeclared = {
        contract: missing_columns(group.feed, stored_columns(group.ledger, group.feed, contract))
        for contract in contracts
    }
    found: dict[str, list[Delivery]] = {}
    for delivery in group.loaded:
        detected = group.detected[delivery.delivery]
        members = detected.get("members", {}).values() or [detected]
        absent = {column for member in members for column in member.get("absent_columns", ())}
        for column in (absent | undeclared[str(delivery.contract)]).intersection(group.feed.key):
            found.setdefault(column, []).append(delivery)
    return found


def _query(context: CheckContext) -> str | None:
    group = context.group
    queries = [
        group.steps.query(
            _SQL,
            column=column,
            lacking=text_list([delivery.delivery for delivery in loads]),
            current=shortcut(group).select("current"),
        )
        for column, loads in sorted(_lacking(context).items())
        if len(loads) < len(group.loaded)
    ]
    return union_of(queries) if queries else None


FINDING = RowFinding("key", _query, Harm.WRONG, None, in_runs=True)
