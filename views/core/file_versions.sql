-- One row per delivery: which version of its file it is, its position in delivery order, and whether it could count.
with facts as (
    {% if when_removed == "withdraw" %}
    select delivery_facts.*, cause is not null as withdrawn, coalesce(cause = 'dropped', false) as dropped
    from {{ ref("delivery_facts") }}
    left join {{ ref("removals") }} on removals.delivery = delivery_facts.delivery and removals.is_certain
    {% else %}
    select *, false as withdrawn, false as dropped from {{ ref("delivery_facts") }}
    {% endif %}
),

versions as (
    select
        *,
        row_number() over version_order as version,
        {% if revision %}
        -- Within a batch, a higher revision ranks after a lower one, even if it was written before.
        max(modified_at) over (partition by file_id, batch order by revision, modified_at) as ranks_from,
        {% else %}
        modified_at as ranks_from,
        {% endif %}
        coalesce(sha256 = lag(sha256) over (
            partition by file_id, withdrawn order by revision, modified_at, path, sequence, delivery
        ), false) as repeat,
        has_load and not retracted and not repeat and not withdrawn as usable
    from facts
    window version_order as (partition by file_id order by revision, modified_at, path, sequence, delivery)
)

select *, row_number() over (order by arrival nulls first, ranks_from, file_id, version) as position
from versions
