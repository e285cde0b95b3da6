-- A checkpoint is valid while its manifest is not spoilt, and the batches that covered its rows are as they were.
select
    not exists (select 1 from {{ ref("spoilt_manifests") }})
    and not exists (
        select batch, loads_hash from {{ ref("checkpoint_covers") }}
        except select batch, loads_hash from {{ ref("candidate_covers") }}
    ) as is_valid
