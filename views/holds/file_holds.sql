-- Every hold that has to be known before versions replace each other.
{% from "holds/hold_macros.sql" import no_holds, vouched_by with context %}
{% if hold.is_off %}
{{ no_holds() }}
{% else %}
with doubts as (
    select null::varchar as delivery, null::varchar as hold, null::varchar as against, null::double as figure where false
    {% if hold.overlap != "off" and may_overlap %}
    union all
    select delivery, 'resend', original, shared from {{ ref("resends") }}
    {% endif %}
    {% if when_removed == "keep" and hold.rewrites != "off" and may_have_gone %}
    -- A batch was written again without a part that still counts.
    union all
    select later.delivery, 'rewrite', gone.delivery, gone.rows
    from {{ ref("removals") }}
    join {{ ref("standing_files") }} as gone on gone.delivery = removals.delivery
    join standing_files as later on later.batch = gone.batch and later.modified_at >= removals.rewritten_at
    where cause = 'dropped' and is_certain and gone.rows >= {{ hold.min_rows }} and {{ vouched_by("later", "rewrite") }} is null
    {% endif %}
),

-- The new versions of the batch's other parts wait too, since they were written to go with it.
spread as (
    select sibling.delivery, doubts.hold, doubts.delivery as since, against, figure
    from doubts
    join {{ ref("standing_files") }} as own on own.delivery = doubts.delivery
    join standing_files as other on other.delivery = doubts.against
    join standing_files as sibling on sibling.batch = own.batch
    where sibling.delivery = own.delivery
        or other.batch = own.batch and sibling.version > 1 and sibling.modified_at > other.modified_at and sibling.is_judged
    qualify row_number() over (partition by sibling.delivery order by doubts.hold desc, sibling.delivery = own.delivery desc, own.position, against) = 1
)

select * from {{ ref("version_holds") }}
union all
select delivery, hold, since, against, figure, false from spread
{% endif %}
