-- For a view file: the checkpoint with the most loads among those that can be used, or no row.
-- What its batches covered is not relied on. So it is enough that its loads are candidates, in the order that they had.
with manifests as (
    select unnest(json_transform(decode(content), '{"loads": ["varchar"], "winners": "varchar", "rows": "bigint"}'))
    from read_blob({{ manifest_glob | literal }})
    where ends_with(filename, left(sha256(content), 16) || '.json')
),

best as materialized (
    select loads, rows, parse_filename(winners) as file_name
    from manifests
    where loads = (select list(data order by position) from {{ ref("candidates") }} where list_contains(loads, data))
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
