-- A checkpoint is valid while all its loads are candidates, and the batches that covered its rows are as they were.
-- `checkpoint_loads` and `checkpoint_covers` are what its manifest lists.
select
    not exists (
        select data from {{ ref("checkpoint_loads") }}
        except select data from {{ ref("candidates") }}
    )
    {% if revision %}
    -- A lower revision that comes late moves a higher one behind other parts of its batch.
    and not exists (
        select data, place from checkpoint_loads
        except
        select data, row_number() over (order by position) - 1 from candidates
        where data in (select data from checkpoint_loads)
    )
    {% endif %}
    and not exists (
        select batch, loads_hash from {{ ref("checkpoint_covers") }}
        except select batch, loads_hash from {{ ref("candidate_covers") }}
    ) as is_valid
