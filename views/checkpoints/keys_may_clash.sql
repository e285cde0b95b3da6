-- Whether a key can have two rows among the new loads, neither of them covered. If not, they need no ranking.
-- Without `use_coverage`, no row is taken to be covered.
{% from "macros.sql" import contract_of, reaches with context %}
{% set key_decides_cover = (scope + ((window,) if window else ())) | reject("in", key) | list == [] %}
with loads as (
    select * from {{ ref("new_loads") }} where rows > 0
),

later_loads as (
    select * from loads qualify position > min(position) over (partition by supplier)
)

select
    {% if not keyed %}
    false
    {% elif order_by or duplicate_keys != "fail" %}
    -- One file can have a key twice.
    exists (select 1 from loads)
    {% else %}
    -- An older contract may have let one file have a key twice.
    exists (select 1 from loads where contract <> {{ contract_of("supplier") }})
    or exists (
        select 1 from later_loads
        {% if use_coverage and key_decides_cover and not window_is_nullable %}
        -- An older row with one of a load's keys has the same scope and window values as the load's own row.
        -- So it is covered, if the load begins a batch whose coverage reaches all of the load's rows.
        {% if scope or window %}
        join (
            select spans.*, loads.supplier as _supplier from {{ ref("spans") }} join loads on loads.delivery = spans._delivery
        ) as spans on spans._delivery = later_loads.delivery
        {% elif suppliers %}
        join (select delivery, supplier as _supplier from loads) as spans on spans.delivery = later_loads.delivery
        {% endif %}
        where not exists (
            select 1 from {{ ref("coverage") }}
            where coverage._position = later_loads.position
                and {{ reaches("spans", "spans._least") }}
                and {{ reaches("spans", "spans._greatest") }}
        )
        {% endif %}
    )
    {% endif %}
    as may_clash
