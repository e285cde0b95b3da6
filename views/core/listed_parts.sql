-- The paths that a listing showed to be parts of a batch. They may not have been copied yet.
{% from "macros.sql" import batch_at, file_id, is_in_group, own_path, supplier_of, timing_of with context %}
with entries as (
    {% if suppliers %}
    -- By place, because Spark would pair each item of one list with each of the other.
    select received_at, timing, supplier as recorded, list_extract(paths, place) as file, list_extract(source_keys, place) as source_key
    from (
        select *, unnest(generate_series(1, array_length(paths))) as place from {{ ref("ledger") }} where kind = 'batch'
    ) as places
    {% else %}
    select received_at, timing, unnest(paths) as file from {{ ref("ledger") }} where kind = 'batch'
    {% endif %}
),

of_suppliers as (
    select received_at, timing, file, {{ supplier_of("recorded", "source_key") }} as supplier from entries
),

parts as (
    select {{ batch_at("received_at") }} as batch, supplier, file, {{ own_path() }} as path
    from of_suppliers
    where {{ is_in_group("supplier") }} and timing = {{ timing_of("supplier") }}
)

select batch, file, path, {{ file_id() }} as file_id from parts
