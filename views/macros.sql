{# Conditions that more than one step needs. #}

{# Whether a path is that of a full snapshot. #}
{% macro is_snapshot(file) -%}
{% if snapshots_regex %}regexp_full_match({{ file }}, {{ snapshots_regex | literal }}){% else %}{{ by_snapshots | lower }}{% endif %}
{%- endmacro %}

{# Whether a row of `coverage` is for the supplier and the scope values that `rows` has. #}
{% macro same_scope(rows) -%}
{% if suppliers %}coverage._supplier = {{ rows }}._supplier and {% endif %}
{% for column in scope %}coverage.{{ column | name }} is not distinct from {{ rows }}.{{ column | name }} and {% endfor %}true
{%- endmacro %}

{# Whether a window value lies within a row of `coverage`. A null never does. #}
{% macro in_window(value) -%}
{{ value }} between coverage._least and coverage._greatest{{ " and " ~ value ~ " > coverage._after" if window_span }}
{%- endmacro %}

{# Whether the row in `rows` lies within what a row of `coverage` speaks for. #}
{% macro reaches(rows, value=none) -%}
{{ same_scope(rows) }}
{%- if window %} and ({{ "coverage._snapshot or " if by_snapshots }}{{ in_window(value or rows ~ "." ~ window | name) }}){% endif %}
{%- endmacro %}

{# Whether a row of `coverage` covers the row in `rows`: it reaches that row, and came later. #}
{% macro covers(rows) -%}
coverage._position > {{ rows }}._position and {{ reaches(rows) }}
{%- endmacro %}

{# Whether two rows have the same key. #}
{% macro same_key(left, right) -%}
{% for column in key %}{{ " and " if not loop.first }}{{ left }}.{{ column | name }} is not distinct from {{ right }}.{{ column | name }}{% endfor %}
{%- endmacro %}

{# Whether a row is not a tombstone. The line breaks end any comment in the user's SQL. #}
{% macro is_alive() -%}
{% if deleted_when %}(
{{ deleted_when }}
) is not true{% else %}true{% endif %}
{%- endmacro %}

{# The supplier of a ledger entry. One that was written before the feed had suppliers has only its path to go by. #}
{% macro supplier_of(recorded, source_key) -%}
{% set named %}
coalesce(
    {{ recorded }},
    {% for supplier, regex in source_regexes %}
    case when regexp_full_match({{ source_key }}, {{ regex | literal }}) then
        {{ supplier | literal if supplier else "regexp_extract(" ~ source_key ~ ", " ~ ("^" ~ regex ~ "$") | literal ~ ", 1)" }} end,
    {% endfor %}
    {{ default_supplier | literal }}
)
{%- endset %}
{% if not suppliers %}null::varchar
{%- elif renamed %}case {% for old, new in renamed.items() %}when {{ named }} = {{ old | literal }} then {{ new | literal }} {% endfor %}else {{ named }} end
{%- else %}{{ named }}{% endif %}
{%- endmacro %}

{# Suppliers with another rule have these steps to themselves. #}
{% macro is_in_group(supplier) -%}
{% if members %}{{ supplier }} in ({{ members | map("literal") | join(", ") }})
{%- elif non_members %}{{ supplier }} not in ({{ non_members | map("literal") | join(", ") }})
{%- else %}true{% endif %}
{%- endmacro %}

{# A setting in which the suppliers of one group may differ. #}
{% macro setting_for(supplier, usual, own) -%}
{% if own %}(case {{ supplier }} {% for name, value in own.items() %}when {{ name | literal }} then {{ value | literal }} {% endfor %}else {{ usual | literal }} end)
{%- else %}{{ usual | literal }}{% endif %}
{%- endmacro %}

{% macro contract_of(supplier) -%}
{{ setting_for(supplier, contract, own_contracts) }}
{%- endmacro %}

{% macro timing_of(supplier) -%}
{{ setting_for(supplier, timing, own_timings) }}
{%- endmacro %}

{# Whether two values name one supplier. #}
{% macro same_supplier(left, right) -%}
{{ left ~ " = " ~ right if suppliers else "true" }}
{%- endmacro %}

{# The batch of the files whose paths have this time. Two suppliers never share one. #}
{% macro batch_at(time) -%}
{{ "supplier || '/' || " if suppliers }}epoch_us({{ time }})::varchar
{%- endmacro %}

{# A path that no other supplier has, and that stays the same when a feed gains suppliers or one is renamed. #}
{% macro own_path() -%}
{% if suppliers %}
case
    when starts_with(file, supplier || '/') then file
    {% for old, new in renamed.items() %}
    when supplier = {{ new | literal }} and starts_with(file, {{ (old ~ "/") | literal }}) then supplier || substr(file, {{ old | length + 1 }})
    {% endfor %}
    else supplier || '/' || file
end
{%- else %}file{% endif %}
{%- endmacro %}

{# Deliveries that share this are versions of one file. #}
{% macro file_id() -%}
{% if revision == "modified" %}batch
{%- elif revision %}{{ "supplier || '/' || " if suppliers }}regexp_replace({{ "substr(path, length(supplier) + 2)" if suppliers else "path" }}, {{ revision | literal }}, '')
{%- else %}path{% endif %}
{%- endmacro %}

{# A value of the window column as a number. Times are in hours. #}
{% macro window_place(value) -%}
{% if window_is_time %}(epoch_us({{ value }}::timestamptz) // 3600000000){% else %}{{ value }}::double{% endif %}
{%- endmacro %}

{# The scope values of the row in `rows`, as the end of a sentence. #}
{% macro scope_values(rows) -%}
concat(''{% for column in scope %}, {{ ((" for " if loop.first else " and ") ~ column ~ " ") | literal }}, {{ rows }}.{{ column | name }}{% endfor %})
{%- endmacro %}

{# For findings: the command to run next on a delivery. #}
{% macro retract_command(delivery, reason, replaced=false) -%}
concat({{ ("appendload retract " ~ feed ~ " ") | literal }}, {{ delivery }}, {{ ((" --replaced" if replaced else "") ~ " --reason '" ~ reason ~ "'") | literal }})
{%- endmacro %}

{% macro explain_command(delivery) -%}
concat({{ ("appendload explain " ~ feed ~ " --file ") | literal }}, {{ delivery }})
{%- endmacro %}

{# Names a load, whatever has replaced its data since: the CONTRACT-HASH at the end of the key that it was written with. #}
{% macro load_id(load="") -%}
coalesce({{ load }}load_id, left(right({{ load }}data, 37), 29))
{%- endmacro %}

{# The first half of a union. It has no rows, and raises if the answer needs what has expired.
   Each column depends on the error, so that no filter can fold it away. #}
{% macro refusal(wanted, more={}) -%}
{% if may_have_expired %}
select {% for column in wanted %}{{ ", " if not loop.first }}fault::{{ more.get(column) or type_of[column] }} as {{ column | name }}{% endfor %}

from (
    select case
        when fault is not null then error(fault)
        {% if as_of %}
        when {{ as_of }} < horizon
            then error(concat({{ ("The history of " ~ feed ~ " before ") | literal }}, horizon, ' has expired. Ask for that time or a later one.'))
        {% endif %}
    end::varchar as fault
    from {{ ref("expiry") }}
) as refused
where fault is not null
union all
{% endif %}
{%- endmacro %}

{# For a view file: the rows of `live_checkpoint`, if it meets the condition.
   Left to itself, DuckDB would judge their number by the glob's first file, which is empty. #}
{% macro live_checkpoint_rows(condition) -%}
select {{ row[:-1] | names("stored") }}, loaded_deliveries.position as _position
from read_parquet({{ winners_glob | literal }}, filename = '_object', hive_partitioning = false, explicit_cardinality = 10000000) as stored
join {{ ref("loaded_deliveries") }} on loaded_deliveries.delivery = stored._delivery
where _object in (select object from {{ ref("live_checkpoint") }} where {{ condition }})
{%- endmacro %}
