-- For a view file: each checkpoint's manifest that is not damaged.
select
    filename as manifest,
    unnest(json_transform(decode(content), '{"loads": ["varchar"], "winners": "varchar", "rows": "bigint"}'))
from read_blob({{ manifest_glob | literal }})
where ends_with(filename, left(sha256(content), 16) || '.json')
