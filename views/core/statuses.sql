-- One row per delivery: its status, the load that serves it, and its position in delivery order.
-- A delivery that has a `hold` and is loaded counts, and only its deletes are held.
{% set about_holds = ["hold", "hold_since", "hold_against", "hold_usual", "hold_has_ended"] %}
select
    own.delivery, supplier, file, path, file_id, source_key, modified_at, sha256, raw, batch, parts, spared_keys,
    load_id, last_load, last_retraction, replaced, was_dropped, received_at, position, is_judged,
    corrected, stale, needs_load, contract, data, stored_rows, spans, expired, rows, rejects, rejected_rows, error, warnings,
    {% for column in about_holds %}
    coalesce(own.{{ column }}, of_batch.{{ column }}) as {{ column }},
    {% endfor %}
    case when not of_batch.holds_only_deletes then 'held' else status end as status
from {{ ref("file_statuses") }} as own
left join {{ ref("batch_holds") }} as of_batch on of_batch.delivery = own.delivery
