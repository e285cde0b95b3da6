"""In a feed without a key, the same rows count twice because they came under two names."""

from appendload.ledger import Delivery
from appendload.monitor.findings.kinds import Look, RowFinding
from appendload.query import candidates, plain_rule

_BEFORE_IN_A_RUN = 3  # A run compares its files with this many before them, and with any that has the same bytes.
_SAMPLE_ROWS = 2_000

_SQL = """
{% from "macros.sql" import explain_command, retract_command with context %}
with files as (
    select * from {{ ref("statuses") }} where status = 'loaded'
),

-- A row that a file has twice is of a kind that repeats by itself, so it says nothing.
once_in_a_file as (
    select identity, _delivery
    from (select hash({{ compared | names }}) as identity, _delivery from {{ ref("current_rows") }})
    where identity % {{ one_in }} = 0
    group by all
    having count(*) = 1
),

repeated as (
    select earlier, later, count(*) * {{ one_in }} as rows
    from (
        select position as later, lag(position) over (partition by identity, supplier order by position) as earlier
        from once_in_a_file join files on files.delivery = _delivery
    )
    where earlier is not null
    group by earlier, later
),

same_bytes as (
    select position as later, lag(position) over (partition by sha256, supplier order by position) as earlier, rows
    from files
    where delivery in (select _delivery from current_rows)
    qualify earlier is not null
),

pairs as (
    select later, earlier, rows, true as is_copy from same_bytes
    union all
    select later, earlier, rows, false from repeated where later not in (select later from same_bytes)
)

select
    later.supplier,
    earlier.delivery || later.delivery as subject,
    concat(
        later.file,
        if(is_copy, ' has the same bytes as ', ' repeats rows of '), earlier.file, ', so ',
        if(is_copy, '', '{{ "about " if one_in > 1 }}'),
        least(pairs.rows, later.rows), ' of its ', later.rows, ' rows count twice. ',
        if(is_copy, 'Retract it, or set key.', 'Set key; or revision, if it replaces that file.')
    ) as message,
    if(
        is_copy,
        {{ retract_command("later.delivery", "It was sent twice", replaced=true) }},
        {{ explain_command("later.delivery") }}
    ) as command,
    [earlier.delivery, later.delivery] as deliveries
from pairs
join files as earlier on earlier.position = pairs.earlier
join files as later on later.position = pairs.later
where is_copy or pairs.rows >= greatest(3, least(earlier.rows, later.rows) * if(pairs.rows < 10, 0.5, 0.2))
qualify row_number() over (partition by pairs.later order by pairs.rows desc, pairs.earlier desc) = 1
order by pairs.later
"""


def _near_those_wanted(look: Look, candidates: list[Delivery]) -> list[Delivery]:
    wanted = {(one.supplier, one.sha256) for one in candidates if look.wants(one)}
    found, still_to_take = [], dict[str | None, int]()
    for one in reversed(candidates):
        if look.wants(one):
            still_to_take[one.supplier] = _BEFORE_IN_A_RUN + 1
        if still_to_take.get(one.supplier, 0) > 0 or (one.supplier, one.sha256) in wanted:
            found.append(one)
        still_to_take[one.supplier] = still_to_take.get(one.supplier, 0) - 1
    return found


def _query(look: Look) -> str | None:
    views = look.views
    if views.feed.key or len(views.loaded) < 2:
        return None
    files = _near_those_wanted(look, [one for one in candidates(views) if one.rows])
    if len(files) == len({one.supplier for one in files}):
        return None
    # A column that is worked out may depend on the file's name or time.
    compared = [column for column, declared in views.feed.columns.items() if not declared.expr] or [*views.feed.columns]
    one_in = max(min(one.rows or 0 for one in files) // _SAMPLE_ROWS, 1)
    return plain_rule(views).bind(loaded_rows=views.rows_of(files)).query(_SQL, one_in=one_in, compared=compared)


FINDING = RowFinding("twin", _query, in_runs=True)
