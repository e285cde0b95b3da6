-- Deliveries that have the rows of another file beside which they would count, and so may be meant to replace it.
{% from "holds/hold_macros.sql" import is_habit, shared_keys, vouched_by with context %}
with files as (
    -- With a key, files clash within a batch, or if one is named like a resend of the other. Without, any rows count twice.
    select *, {{ "batch" if keyed or may_be_covered else "''" }} as family from {{ ref("standing_files") }}
    {% if keyed and not by_snapshots %}
    union all
    select *, regexp_replace(path, {{ resend_mark | literal }}, '\1') from standing_files
    {% endif %}
),

related as (
    select * from files qualify min(file_id) over (partition by supplier, family) <> max(file_id) over (partition by supplier, family)
),

agreeing as (
    select supplier, family, delivery, earlier, count(*) as buckets
    from (
        select supplier, family, delivery, lag(delivery) over (partition by supplier, family, bucket order by position) as earlier
        from (select supplier, family, delivery, position, unnest(sketch) as bucket from related)
    )
    where earlier is not null
    group by supplier, family, delivery, earlier
    having count(*) >= 3
),

pairs as (
    select own.delivery, other.delivery as original, least({{ shared_keys("own", "other", "buckets") }}, own.rows, other.rows) as shared
    from agreeing
    join standing_files as own on own.delivery = agreeing.delivery
    join standing_files as other on other.delivery = agreeing.earlier
    where own.file_id <> other.file_id
        -- A few buckets can agree by chance.
        and (buckets >= 7 or buckets * 2 >= least(array_length(own.sketch), array_length(other.sketch)))
        and {{ shared_keys("own", "other", "buckets") }} * 100 >= least(own.rows, other.rows) * {{ hold.overlap }}
        {% if keyed %}
        -- With just the same keys, replacing and mixing come to the same.
        and own.keys_hash <> other.keys_hash
        {% endif %}
    {% if not keyed %}
    union all
    select delivery, lag(delivery) over (partition by supplier, family, sha256 order by position) as original, rows
    from related
    where rows >= 3
    qualify original is not null
    {% endif %}
),

judged as (
    select
        own.delivery, own.supplier, own.position, arg_max(original, (shared, original)) as original, least(sum(shared), max(own.rows)) as shared,
        min({{ vouched_by("own", "resend") }}) as vouched_by
    from pairs
    join standing_files as own on own.delivery = pairs.delivery
    group by own.delivery, own.supplier, own.position
)

select delivery, original, shared
from judged
qualify vouched_by is null and not {{ is_habit("vouched_by", "(partition by supplier order by position)") }}
