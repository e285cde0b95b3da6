-- One feed's part of the view `deliveries`.
{% set covering = may_be_covered and not rows_unreadable %}
{% if covering %}
with covered as (
    select
        _batch,
        {% if window %}
        case when bool_or(_snapshot) then 'every row'
            {% if window_span %}
            when min(_after) >= min(_least) then {{ (window ~ " after ") | literal }} || min(_after) || ' up to ' || max(_greatest)
            {% endif %}
            else {{ (window ~ " from ") | literal }} || min(_least) || ' to ' || max(_greatest) end
        {% else %}
        'every row'
        {% endif %}
        {% if scope %}
        || ', for ' || count(*) || {{ (" of the values of " ~ scope | join(", ")) | literal }}
        {% endif %}
        as description
    from {{ ref("coverage") }}
    group by _batch
)
{% endif %}
select
    {{ feed | literal }} as feed, delivery, file, statuses.received_at, modified_at, status, stale,
    {% if covering %}
    case
        when status <> 'loaded' then 'nothing: not loaded'
        when not batches.would_cover then 'nothing: not a snapshot'
        when batches.why_incomplete is not null then 'nothing: ' || batches.why_incomplete
        {% if scope or window %}
        when covered._batch is null and statuses.batch in (select _batch from {{ ref("judged_claims") }} where _hold_since is not null)
            then 'nothing: its deletes are held'
        {% endif %}
        {% if max_window %}
        when covered._batch is null and statuses.rows > 0 then 'nothing: wider than max_window'
        {% endif %}
        else coalesce(covered.description, 'nothing: it has no values to cover')
    end as covers,
    {% else %}
    {{ "'unknown: rows cannot be read'" if rows_unreadable else "'nothing: mode is upsert'" }} as covers,
    {% endif %}
    statuses.rows, rejected_rows, error, warnings, sha256{{ ", statuses.supplier as _supplier" if with_supplier_column }}
from {{ ref("statuses") }}
{% if covering %}
left join {{ ref("batches") }} on batches.batch = statuses.batch
left join covered on covered._batch = statuses.batch
{% endif %}
