-- What each complete batch covers. A covered row that an earlier delivery sent has been left out on purpose, so it is deleted.
{% if scope or window %}
select
    _batch, _position, _received_at, {{ (supplier_column + scope | list + ["_least", "_greatest"]) | names }},
    {% if window_span %}
    -- A back-dated row must not stretch the range.
    _greatest{{ window_span }} as _after,
    {% endif %}
    _snapshot
from {{ ref("judged_claims") }}
where _hold_since is null
{% if max_window %}
    -- Each file has passed max_window by itself. Its parts together must not cover years either.
    and (_snapshot or _batch in (select _batch from {{ ref("claims") }} group by _batch having max(_greatest) <= min(_least){{ max_window }}))
{% endif %}
{% else %}
select * from {{ ref("claims") }}
{% endif %}
