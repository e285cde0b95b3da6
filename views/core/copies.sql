-- The deliveries as they were copied, each with its supplier.
{% from "macros.sql" import is_in_group, supplier_of with context %}
select *
from (
    select
        delivery, file, source_key, modified_at, received_at, timing, sequence, sha256, raw, stream, low, high,
        {{ supplier_of("ledger.supplier", "source_key") }} as supplier,
        {{ "ledger.supplier is null" if suppliers else "false" }} as is_from_before_suppliers
    from {{ ref("ledger") }}
    where kind = 'delivery'
) as all_copies
where {{ is_in_group("supplier") }}
