"""A few window values of a recent file lie far beyond its others, and stretch the range that it covers."""

from appendload.config.column import NUMBER_KINDS, TIME_KINDS
from appendload.monitor.findings.kinds import CheckContext, RowFinding
from appendload.monitor.harm import Harm

_SQL = """
{% from "macros.sql" import retract_command with context %}
with counted as (
    select _delivery, {{ window | name }} as value, count(*) as rows
    from {{ ref("loaded_rows") }}
    where {{ window | name }} is not null
    group by all
),

gaps as (
    -- Times are measured in days.
    select
        _delivery, value,
        {{ "epoch(value) / 86400" if window_is_time else "value::double" }} as place,
        lag(value) over rising as value_before,
        place - lag(place) over rising as gap,
        lag(place) over rising - first_value(place) over rising + 1 as width_before,
        row_number() over rising - 1 as values_before,
        sum(rows) over rising - rows as rows_before,
        sum(rows) over (partition by _delivery) - rows_before as rows_beyond
    from counted
    window rising as (partition by _delivery order by value)
)

select
    supplier,
    delivery || ' window' as subject,
    concat(
        file, ' has ', rows_beyond, if(rows_beyond = 1, ' row', ' rows'),
        {{ (" with " ~ window ~ " ") | literal }}, value,
        if(rows_beyond = 1, '', ' or more'), ', and its other ', rows_before, ' end at ', value_before,
        '. If that is mistyped, retract the file and ask for a correction; max_window refuses such files.'
    ) as message,
    {{ retract_command("delivery", "It has a mistyped value") }} as command,
    [delivery] as deliveries
from gaps
join {{ ref("loaded_deliveries") }} on delivery = _delivery
where rows_beyond <= greatest(1, rows_before / 10)
    {% if window_is_time %}
    and gap > if(values_before > 1, 7, if(place > epoch(received_at) / 86400 + 1, 31, 364))
    and gap > width_before * if(place > epoch(received_at) / 86400 + 1, 3, 10)
    {% else %}
    and values_before > 1 and gap > width_before * 10
    {% endif %}
qualify row_number() over (partition by delivery order by gap desc) = 1
order by position
"""


def _query(context: CheckContext) -> str | None:
    group, window = context.group, context.group.feed.rule.window
    if not window or group.feed.columns[window].kind not in NUMBER_KINDS + TIME_KINDS:
        return None
    files = [
        delivery for delivery in context.recent() if delivery.rows and not delivery.expired and context.wants(delivery)
    ]
    return group.steps.bind(loaded_rows=group.rows_of(files)).query(_SQL) if files else None


FINDING = RowFinding("future", _query, Harm.WRONG, "a date lies far ahead", in_runs=True)
