-- What each complete batch would cover: all rows, or a range of the window column; per scope value if there is a scope.
select
    batches.batch as _batch,
    batches.position as _position,
    batches.received_at as _received_at,
    {% if suppliers %}
    batches.supplier as _supplier,
    {% endif %}
    {% if scope or window %}
    {% for column in scope %}
    spans.{{ column | name }},
    {% endfor %}
    min(spans._least) as _least,
    max(spans._greatest) as _greatest,
    {% if window_is_measured %}
    min(spans._body_least) as _body_least,
    max(spans._body_greatest) as _body_greatest,
    {% endif %}
    sum(spans._rows) as _rows,
    min(statuses.delivery) as _delivery,
    bool_or(statuses.is_judged) as _is_judged,
    {% endif %}
    batches.is_snapshot as _snapshot
from {{ ref("complete_batches") }} as batches
{% if scope or window %}
join {{ ref("statuses") }} on statuses.batch = batches.batch and statuses.status = 'loaded'
{{ "join" if scope else "left join" }} {{ ref("spans") }} on spans._delivery = statuses.delivery
group by batches.batch, batches.supplier, batches.position, batches.received_at, batches.is_snapshot{{ ", " if scope }}{{ scope | names("spans") }}
{% endif %}
