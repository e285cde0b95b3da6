"""Suggests the time pattern, the key and the mode."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate, combinations, islice, pairwise
from statistics import median

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config.column import TIME_KINDS
from appendload.config.patterns import time_in_path
from appendload.draft.columns import SampledColumn
from appendload.draft.meaning import LIKE_A_README
from appendload.draft.revisions import find_revision
from appendload.draft.sample import Sample, all_but

_DAYS = ["%Y%m%d", "%Y-%m-%d", "%Y_%m_%d", "%Y.%m.%d", "%Y/%m/%d", "year=%Y/month=%m/day=%d"]
_CLOCKS = [
    gap + colon.join(parts) + zone
    for parts in (("%H", "%M", "%S"), ("%H", "%M"))
    for gap in ("T", "_", "-", " ", "")
    for colon in ("", ":", "-")
    for zone in ("Z", "")
]
_PATTERNS = [
    *(day + clock for day in _DAYS[:3] for clock in _CLOCKS),
    *_DAYS,
    *(f"{first}{gap}{second}{gap}%Y" for first, second in (("%d", "%m"), ("%m", "%d")) for gap in ("-", ".", "_", "")),
    *("%Y-%m", "%Y_%m", "%Y/%m", "%Y%m"),
]


def time_pattern(files: list[str]) -> str | None:
    """The first pattern that nearly all the names have."""
    data = [file for file in files if not LIKE_A_README.search(file)] or files
    some = data[:: max(len(data) // 200, 1)]

    def times_by(pattern: str) -> list[datetime]:
        found = (time_in_path(pattern, file, UTC) for file in some)
        return [moment for moment in found if moment and 1970 <= moment.year <= 2100]

    def fit(pattern: str) -> tuple[int, timedelta]:
        """With day and month swapped, fewer names are dates, or the files lie months apart."""
        found = times_by(pattern)
        return len(found), min(found) - max(found) if found else timedelta()

    for pattern in _PATTERNS:
        if len(times_by(pattern)) >= 0.9 * len(some):
            swapped = pattern.translate(str.maketrans("dm", "md"))
            return max(pattern, swapped, key=fit) if pattern.startswith("%d") else pattern
    return None


@dataclass
class SuggestedRule:
    key: list[str] = field(default_factory=list)
    mode: str = "upsert"
    window: str | None = None
    scope: list[str] = field(default_factory=list)
    day_of: str | None = None
    """A timestamp column whose date must become a column of its own."""
    key_doubt: str = ""
    mode_doubt: str = ""


def _tables(columns: list[SampledColumn]) -> list[pa.Table]:
    """These columns of each sample, without the rows that would be rejected."""
    tables = []
    for at, sample in enumerate(columns[0].samples):
        bad = {fault.place for column in columns for fault in column.inferred.faults.get(sample, ())}
        tables.append(
            pa.table({column.name: column.inferred.values[at] for column in columns}).filter(all_but(bad, sample.rows))
        )
    return tables


def _distinct_keys(table: pa.Table, key: list[str]) -> pa.Table:
    return table.select(key).group_by(key).aggregate([])


def _unique_key(columns: list[SampledColumn], tables: list[pa.Table]) -> list[str]:
    """The likeliest set of up to four columns that is unique in every table. Empty if none is found."""

    def key_cost(column: SampledColumn) -> int:
        """Lower for a likelier key. Other ints may be amounts, which are often unique by chance."""
        if column.is_like_an_id or column.inferred.type == "date":
            return 0
        return 5 if column.inferred.type == "int" else 1

    def has_blanks(column: SampledColumn) -> bool:
        return any(table[column.name].null_count for table in tables)

    # In an unpivoted table, the period is part of any key, and the value of none.
    unpivot = columns[0].samples[-1].read.get("unpivot", {}) if columns else {}
    period = {column for column in columns if unpivot.get("names") in column.spellings}
    usable = [column for column in columns if unpivot.get("values") not in column.spellings]
    usable = sorted(usable, key=lambda column: (column not in period, has_blanks(column), key_cost(column)))[:12]
    choices = (choice for size in range(1, 5) for choice in combinations(usable, size) if period <= set(choice))
    largest_first = sorted(tables, key=len, reverse=True)
    costs = {column: key_cost(column) * 2 + 1 + 8 * has_blanks(column) for column in usable}
    choices = (choice for choice in choices if not all(map(has_blanks, choice)))
    for choice in islice(sorted(choices, key=lambda choice: sum(map(costs.__getitem__, choice))), 300):
        key = [column.name for column in columns if column in choice]
        if all(len(_distinct_keys(table, key)) == len(table) for table in largest_first):
            return key
    return []


def _suggest_key(found: list[SampledColumn]) -> tuple[SuggestedRule, list[SampledColumn], list[pa.Table]]:
    """A rule with just a key; the columns that a rule could use; and those columns of each sample."""
    columns = [
        column for column in found if column.in_every_sample and not re.match("float|decimal", column.inferred.type)
    ]
    tables = _tables(columns) if columns else []
    rule = SuggestedRule(_unique_key(columns, tables))
    # A file that has some rows twice is at fault, and should not cost the feed its key.
    clean = (
        [] if rule.key else [table for table in tables if len(_distinct_keys(table, table.column_names)) == len(table)]
    )
    if len(tables) > len(clean) > len(tables) / 2 and (key := _unique_key(columns, clean)):
        doubt = "This is unique in most sampled files. The others repeat some rows, and fail."
        return SuggestedRule(key, key_doubt=doubt), columns, tables
    if not rule.key:
        rule.key_doubt = "No set of columns is unique in every file. Without a key, every row of every file is kept."
        return rule, columns, tables
    rule.key_doubt = "This is unique in every sampled file, but only you can say that it is what identifies a record."
    return rule, columns, tables


def _with_mode(keyed: SuggestedRule, columns: list[SampledColumn], tables: list[pa.Table]) -> SuggestedRule:
    rule = replace(keyed)
    if not rule.key:
        return rule
    if len(tables) < 2:
        rule.mode_doubt = 'One file cannot show the mode. If each file is the whole table, use "snapshot".'
        return rule
    _add_scope(rule, columns, tables)
    if not rule.scope:
        _choose_mode(rule, [column.name for column in columns if column.inferred.type in TIME_KINDS], tables)
    return rule


def suggest_rule(found: list[SampledColumn]) -> SuggestedRule:
    """Suggests a key and a mode from the samples, with the doubts that the user should check."""
    keyed, columns, tables = _suggest_key(found)
    return _with_mode(keyed, columns, _without_replaced(found[0].samples, tables))


def _without_replaced(samples: list[Sample], tables: list[pa.Table]) -> list[pa.Table]:
    """A resend overlaps its original whatever the mode is."""
    _, resent = find_revision([sample.file for sample in samples])
    replaced = {file for versions in resent for file in versions[:-1]}
    return [table for sample, table in zip(samples, tables, strict=False) if sample.file not in replaced]


def suggest_supplier_rules(found: list[SampledColumn], counts: list[int]) -> tuple[SuggestedRule, list[SuggestedRule]]:
    """The feed's key, and a mode for each supplier from its own samples alone.

    The samples come supplier by supplier, and `counts` says how many each has.
    """
    feed, columns, tables = _suggest_key(found)
    spans = pairwise([0, *accumulate(counts)])
    own_tables = [_without_replaced(found[0].samples[start:end], tables[start:end]) for start, end in spans]
    rules = [_with_mode(feed, columns, own) for own in own_tables]
    # A scope joins the key, which all suppliers share. So at least half of those that could show one must agree.
    scopes = Counter(rule.scope[0] for rule in rules if rule.scope).most_common(1)
    if scopes and 2 * scopes[0][1] >= sum(count > 1 for count in counts):
        scoped = next(rule for rule in rules if rule.scope == [scopes[0][0]])
        feed = SuggestedRule(scoped.key, day_of=scoped.day_of, key_doubt=scoped.key_doubt)
    for at, rule in enumerate(rules):
        if rule.key != feed.key:
            doubt = f"Its files alone suggest the key {', '.join(rule.key)}, but suppliers share the feed's."
            rules[at] = replace(feed, mode_doubt=doubt if counts[at] > 1 else rule.mode_doubt)
    return feed, rules


def _add_scope(rule: SuggestedRule, columns: list[SampledColumn], tables: list[pa.Table]) -> None:
    """Makes a column the scope if it has one value per file, such as a day or region, and differs between files."""
    for column in columns:
        per_file = [pc.unique(table[column.name]).to_pylist() for table in tables]
        if column.name in rule.key or any(len(values) != 1 for values in per_file):
            continue
        values = [values[0] for values in per_file]
        days = values
        if column.inferred.type.startswith("time") and all(values):
            days = [value.date() for value in values]
        if len(set(values)) == 1 or None in values:
            continue
        rule.key_doubt = (
            f"{column.name} has one value per file. If it says what the file is about (a day, a region), it belongs in "
            "the key, as here. If it only says when the file was made, take it out of key and scope."
        )
        name = column.name
        if days != values and len(set(days)) < len(set(values)):
            rule.day_of, name = column.name, f"{column.name}_day"
        rule.key, rule.scope, rule.mode = [name, *rule.key], [name], "snapshot"
        rule.mode_doubt = (
            f'This takes each file for all there is for its {name}. If it is not, use "upsert" and no scope.'
        )
        return


def _choose_mode(rule: SuggestedRule, time_columns: list[str], tables: list[pa.Table]) -> None:
    """Chooses the mode from how many keys each file keeps from the one before."""
    keys = [_distinct_keys(table, rule.key) for table in tables]
    kept = [len(old.join(new, rule.key, join_type="left semi")) / max(len(old), 1) for old, new in pairwise(keys)]
    overlap = f"A file typically has {median(kept):.0%} of the keys of the one before"
    for name in time_columns:
        ranges = [tuple(pc.min_max(table[name]).as_py().values()) for table in tables if table[name].null_count == 0]
        sliding = sum(old[0] < new[0] <= old[1] <= new[1] for old, new in pairwise(ranges) if None not in old + new)
        if sliding >= 0.6 * len(kept) and median(kept) >= 0.3:
            rule.mode, rule.window = "window", name
            rule.mode_doubt = f'{overlap}, in a moving range of {name}. If a missing key is not a delete, use "upsert".'
            return
    if (median(kept) >= 0.8 and min(kept) < 1) or _stay_until_they_leave(keys):
        rule.mode = "snapshot"
        rule.mode_doubt = f'{overlap}, and some leave. If a missing key is not a delete, use "upsert".'
    else:
        rule.mode_doubt = f'{overlap}. If a missing key means that it was deleted, use "snapshot".'


def _stay_until_they_leave(keys: list[pa.Table]) -> bool:
    """As in a list of open cases. In files of changes, a key that has been missing comes back."""
    files: defaultdict[tuple[object, ...], list[int]] = defaultdict(list)
    for number, table in enumerate(keys):
        for key in zip(*(column.to_pylist() for column in table.columns), strict=True):
            files[key].append(number)
    again = [numbers for numbers in files.values() if len(numbers) > 1]
    returns = sum(numbers[-1] - numbers[0] >= len(numbers) for numbers in again)
    have_left = any(numbers[-1] < len(keys) - 1 for numbers in again)
    return have_left and any(len(numbers) > 2 for numbers in again) and 20 * returns < len(again)
