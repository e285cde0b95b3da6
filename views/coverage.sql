-- What each complete batch covers: all rows, or a range of the window column; per scope value if there is a scope.
-- A covered row that an earlier delivery sent has been left out on purpose, so it is deleted.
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
-- One mistyped date must not cover years.
qualify batches.whole
    or max(max(spans._greatest)) over (partition by batches.batch)
    <= min(min(spans._least)) over (partition by batches.batch){{ max_window }}
{% endif %}
