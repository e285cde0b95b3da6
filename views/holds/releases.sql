-- The deliveries that a person has accepted, each for one kind of hold. `finding` tells one acceptance from another.
select delivery, hold, finding from {{ ref("ledger") }} where kind = 'release'
