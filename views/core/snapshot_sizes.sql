-- Each snapshot's rows, and those of the snapshot before it; per scope value if there is a scope.
-- A snapshot that lacks a part has no known size, and is passed over.
{% set by = (["_supplier"] if suppliers else []) + scope | list %}
with sizes as (
    select
        batches.batch as _batch,
        batches.position as _position,
        {% if suppliers %}
        batches.supplier as _supplier,
        {% endif %}
        {% if scope %}
        {{ scope | names("spans") }},
        sum(spans._rows) as _rows
        {% else %}
        batches.rows as _rows
        {% endif %}
    from {{ ref("batch_totals") }} as batches
    {% if scope %}
    join {{ ref("statuses") }} on statuses.batch = batches.batch and statuses.status = 'loaded'
    join {{ ref("spans") }} on spans._delivery = statuses.delivery
    {% endif %}
    where batches.is_snapshot and batches.has_all_parts
    {% if scope %}
    group by batches.batch, batches.position, batches.supplier, {{ scope | names("spans") }}
    {% endif %}
)

select *, lag(_rows) over ({{ "partition by " ~ by | names if by }} order by _position) as _rows_before
from sizes
