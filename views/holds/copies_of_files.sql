-- Deliveries that are another one's bytes in a second place: in the same batch, or moved to another folder.
-- That settles it, so they are repeats and need nobody.
with files as (
    select
        *,
        case when timing = 'modified' then split_part(path, '/', -1) else batch end as same_as,
        delivery in (select delivery from {{ ref("ledger") }} where kind = 'removed') as has_gone
    from {{ ref("file_versions") }}
    where usable and rows >= 6
)

select copy.delivery, min(original.delivery) as original
from files as copy
join files as original on original.sha256 = copy.sha256 and original.supplier is not distinct from copy.supplier
    and original.position < copy.position and original.file_id <> copy.file_id
    and original.same_as = copy.same_as
where copy.is_judged and (original.batch = copy.batch or original.has_gone)
group by copy.delivery
