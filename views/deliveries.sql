-- One feed's part of the view `deliveries`.
{% set covering = (by_snapshots or by_windows) and not rows_unreadable %}
{% if covering %}
with reach as (
    select
        _batch,
        {% if window %}
        case when bool_or(_whole) then 'every row'
            else {{ (window ~ " from ") | literal }} || min(_least) || ' to ' || max(_greatest) end
        {% else %}
        'every row'
        {% endif %}
        {% if scope %}
        || ', for ' || count(*) || {{ (" of the values of " ~ scope | join(", ")) | literal }}
        {% endif %}
        as wording
    from coverage
    group by _batch
)
{% endif %}
select
    {{ feed | literal }} as feed, delivery, file, statuses.received_at, modified_at, status, stale,
    {% if covering %}
    case
        when status <> 'loaded' then 'nothing: not loaded'
        {% if not window %}
        when not batches.whole then 'nothing: not a snapshot'
        {% endif %}
        when batches.held_back is not null then 'nothing: ' || batches.held_back
        {% if max_window %}
        when reach._batch is null and rows > 0 then 'nothing: wider than max_window'
        {% endif %}
        else coalesce(reach.wording, 'nothing: it has no values to cover')
    end as covers,
    {% else %}
    {{ "'unknown: rows cannot be read'" if rows_unreadable else "'nothing: mode is upsert'" }} as covers,
    {% endif %}
    rows, rejected_rows, error, warnings, sha256
from statuses
{% if covering %}
left join batches on batches.batch = statuses.batch
left join reach on reach._batch = statuses.batch
{% endif %}
