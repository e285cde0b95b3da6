"""A key part is text that stands for "no value", so unrelated records may replace each other."""

from appendload.monitor.findings.kinds import CheckContext, RowFinding
from appendload.monitor.harm import Harm
from appendload.query import shortcut

# Not NA, NAN or NONE: those are real codes of a country, an airport and more.
_NO_VALUE = [
    *("NULL", "Null", "null", "(null)", "<null>", "\\N"),
    *("N/A", "n/a", "#N/A", "<NA>", "None", "NaN", "nan", "undefined", "(blank)"),
]

_SQL = """
{% from "macros.sql" import explain_command with context %}
{% set no_value = "(" ~ no_value | map("literal") | join(", ") ~ ")" %}
with suspect as (
    select
        _delivery,
        unnest([{{ texts | map("literal") | join(", ") }}]) as column_name,
        unnest([{{ texts | names }}]) as value
    from ({{ rows }})
    where {% for column in texts %}{{ " or " if not loop.first }}{{ column | name }} in {{ no_value }}{% endfor %}

)

select
    supplier,
    column_name || '=' || value as subject,
    concat(
        'the key column ', column_name, ' is the text "', value, '" in ', count(*), if(count(*) = 1, ' row', ' rows'),
        ', such as in ', arg_max(file, position), '. Records that lack a value there replace each other. ',
        'If it means null, add it to the column''s nulls and reprocess.'
    ) as message,
    {{ explain_command("arg_max(delivery, position)") }} as command,
    list(distinct delivery) as deliveries
from suspect
join {{ ref("loaded_deliveries") }} on delivery = _delivery
where value in {{ no_value }}
group by supplier, column_name, value
order by all
"""


def _query(context: CheckContext) -> str | None:
    group = context.group
    texts = [column for column in group.feed.key if group.feed.columns[column].kind == "string"]
    if not texts or not (loads := [delivery for delivery in group.loaded if delivery.rows and context.wants(delivery)]):
        return None
    rows = shortcut(group).select("current") if context.only is None else group.rows_of(loads)
    return group.steps.query(_SQL, texts=texts, no_value=_NO_VALUE, rows=rows)


FINDING = RowFinding("key", _query, Harm.WRONG, "the key may not identify a record", in_runs=True)
