-- What each complete batch covers: all rows, or a range of the window column; per scope value if there is a scope.
-- A covered row that an earlier delivery sent has been left out on purpose, so it is deleted.
{% if max_window %}
with claimed as (
{% endif %}
select
    batches.batch as _batch,
    batches.position as _position,
    batches.received_at as _received_at,
    batches.whole as _whole,
    {% if scope or window %}
    {% for column in scope %}
    spans.{{ column | name }},
    {% endfor %}
    min(spans._least) as _least,
    max(spans._greatest) as _greatest
from batches
join statuses on statuses.batch = batches.batch and statuses.status = 'loaded'
{{ "join" if scope else "left join" }} spans on spans._delivery = statuses.delivery
    {% else %}
from batches
    {% endif %}
where batches.held_back is null{{ "" if window else " and batches.whole" }}
{% if scope or window %}
group by batches.batch, batches.position, batches.received_at, batches.whole{{ ", " if scope }}{{ scope | names("spans") }}
{% endif %}
{% if max_window %}
),

measured as (
    select *, max(_greatest) over (partition by _batch) as _last, min(_least) over (partition by _batch) as _first
    from claimed
)

-- One mistyped date must not cover years.
select _batch, _position, _received_at, _whole, {{ scope | names ~ ", " if scope }}_least, _greatest
from measured
where _whole or _last <= _first{{ max_window }}
{% endif %}
