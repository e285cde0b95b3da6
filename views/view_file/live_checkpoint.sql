-- For a view file: the checkpoint with the most loads among those that can be used, or no row.
-- What its batches covered is not relied on, so it is enough that its manifest is not spoilt.
with best as materialized (
    select loads, rows, parse_filename(winners) as file_name
    from {{ ref("live_manifests") }}
    where len(loads) > 0 and manifest not in (select manifest from {{ ref("spoilt_manifests") }})
    order by len(loads) desc, winners
    limit 1
),

-- The scan that `live_winners` makes comes after this one, so what this one finds, that one finds too.
sound as materialized (
    select min(filename) as object
    from read_blob({{ winners_glob | literal }})
    join best on parse_filename(filename) = file_name
    having bool_and(ends_with(filename, left(sha256(content), 16) || '.parquet'))
)

select loads, object, len(loads) = (select count(*) from {{ ref("candidates") }}) as has_every_load
from best, sound
where rows = (
    select count(*)
    from read_parquet({{ winners_glob | literal }}, filename = '_object', explicit_cardinality = 10000000)
    where _object in (select object from sound)
)
