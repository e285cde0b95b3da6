-- For a view file, it takes the place of `winners`. A checkpoint that has every load needs no ranking.
-- Otherwise `new_winners` ranks its rows together with those of the other loads.
{% from "macros.sql" import live_checkpoint_rows with context %}
{{ live_checkpoint_rows("has_every_load") }}
union all
select * from {{ ref("new_winners") }}
