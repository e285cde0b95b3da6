-- What a checkpoint stores: every winner, since a covered one or a tombstone can still outrank a late file's row.
{% if by_snapshots or by_windows %}
select winners.* exclude (_position), survivors._row is null as _covered
from winners
left join survivors on survivors._delivery = winners._delivery and survivors._row = winners._row
{% else %}
select * exclude (_position), false as _covered from winners
{% endif %}
