-- One row per batch: whether it is a full snapshot, and why it may delete nothing.
select
    batch_totals.*,
    {{ "true" if window else "is_snapshot" }} as would_cover,
    case
        when not has_all_parts then missing_part
        when file_with_spared_keys is not null then file_with_spared_keys || ' lost rows of other keys to an erasure'
        {% if not cover_despite_rejects %}
        when file_with_rejects is not null then file_with_rejects || ' has rejected rows'
        {% endif %}
        {% if min_rows != 0 %}
        when rows = 0 then 'it has no rows'
        {% endif %}
        when has_held_deletes then 'its deletes are held'
    end as why_incomplete
from {{ ref("batch_totals") }}
