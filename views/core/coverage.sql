-- What each complete batch covers: all rows, or a range of the window column; per scope value if there is a scope.
-- A covered row that an earlier delivery sent has been left out on purpose, so it is deleted.
{% from "macros.sql" import has_shrunk, same_scope with context %}
with claims as (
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
        {% if window_span %}
        -- A back-dated row must not stretch the range.
        max(spans._greatest){{ window_span }} as _after,
        {% endif %}
        {% endif %}
        batches.is_snapshot as _snapshot
    from {{ ref("complete_batches") }} as batches
    {% if scope or window %}
    join {{ ref("statuses") }} on statuses.batch = batches.batch and statuses.status = 'loaded'
    {{ "join" if scope else "left join" }} {{ ref("spans") }} on spans._delivery = statuses.delivery
    group by batches.batch, batches.supplier, batches.position, batches.received_at, batches.is_snapshot{{ ", " if scope }}{{ scope | names("spans") }}
    {% endif %}
)

select * from claims as coverage
where true
{% if max_window %}
    -- One mistyped date must not cover years.
    and (_snapshot or _batch in (select _batch from claims group by _batch having max(_greatest) <= min(_least){{ max_window }}))
{% endif %}
{% if hold_shrink and scope %}
    -- Without a scope, `batches` holds back the whole snapshot.
    and not exists (
        select 1 from {{ ref("snapshot_sizes") }} as sizes
        where sizes._batch = coverage._batch and {{ same_scope("sizes") }} and {{ has_shrunk(hold_shrink) }}
    )
{% endif %}
