-- What is held or passed over for its date, its place, or the version that it would replace. None has two reasons.
{% from "holds/hold_macros.sql" import no_holds with context %}
{{ no_holds() }}
{% if may_have_same_bytes %}
union all
select delivery, 'copy', delivery, original, null, true from {{ ref("copies_of_files") }}
{% endif %}
{% if may_be_ahead and hold.ahead != "off" %}
union all
select delivery, 'ahead', delivery, null, usual_days, false from {{ ref("dated_ahead") }}
{% if may_have_same_bytes %}
where delivery not in (select delivery from copies_of_files)
{% endif %}
{% endif %}
{% if may_fall and may_have_versions %}
union all
select delivery, 'cut', hold_since, hold_against, hold_usual, hold_has_ended from {{ ref("cut_corrections") }}
{% if may_have_same_bytes and hold.old_files != "off" %}
union all
select delivery, 'old', delivery, first_delivery, undone, false from {{ ref("old_versions") }}
{% endif %}
{% endif %}
