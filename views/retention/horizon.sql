-- One row: the moment before which history has expired, or null.
select max(horizon) as horizon from {{ ref("ledger") }}
