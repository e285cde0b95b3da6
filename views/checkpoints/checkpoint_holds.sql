-- A checkpoint holds while all its loads are candidates, and the batches that covered its rows are as they were.
-- `checkpoint_loads` and `checkpoint_covers` are what its manifest lists.
select
    not exists (
        select data from {{ ref("checkpoint_loads") }}
        except select data from {{ ref("candidates") }}
    )
    and not exists (
        select batch, loads_hash from {{ ref("checkpoint_covers") }}
        except select batch, loads_hash from {{ ref("candidate_covers") }}
    ) as holds
