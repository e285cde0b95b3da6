-- The candidates that the checkpoint lacks.
select * from {{ ref("candidates") }}
where data not in (select data from {{ ref("checkpoint_loads") }})
