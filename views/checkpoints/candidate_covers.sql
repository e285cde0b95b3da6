-- The complete batches that came after some candidate, and so may cover its rows.
-- What a batch covers depends only on its loads and the settings, so a hash of its loads identifies that.
{% from "macros.sql" import same_supplier with context %}
{% if may_be_covered %}
with hashed as (
    select
        batch,
        left(sha256(to_json(list(data order by position))::varchar), 12)
        {% if revision and snapshots_regex %}
        -- A revision that has not loaded can stop its batch from being a snapshot.
        || (batch in (select batch from {{ ref("batches") }} where is_snapshot))::varchar
        {% endif %}
        as loads_hash
    from {{ ref("loaded_deliveries") }}
    group by batch
),

accepted as (
    select batch from {{ ref("loaded_deliveries") }} where delivery in (select delivery from {{ ref("releases") }})
),

identified as (
    {% if scope or window %}
    -- Here it also depends on the batches before it, and on which of them a person has accepted.
    select
        batches.batch,
        bit_xor(hash(loads_hash, batches.batch in (select batch from accepted))) over (partition by supplier order by position)::varchar
            as loads_hash
    from {{ ref("complete_batches") }} as batches
    join hashed on hashed.batch = batches.batch
    {% else %}
    select * from hashed
    {% endif %}
)

select batches.batch, batches.supplier, batches.position, identified.loads_hash
from {{ ref("complete_batches") }} as batches
join identified on identified.batch = batches.batch
join (select supplier, min(position) as position from {{ ref("candidates") }} group by supplier) as first_candidate
    on {{ same_supplier("first_candidate.supplier", "batches.supplier") }} and batches.position > first_candidate.position
{% else %}
select null::varchar as batch, null::varchar as supplier, null::bigint as position, null::varchar as loads_hash where false
{% endif %}
