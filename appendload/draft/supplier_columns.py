"""Matches up the columns of different suppliers, who share no rows and may share no headers."""

import re
from collections import Counter
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import plain_name
from appendload.config.column import NUMBER_KINDS, TIME_KINDS
from appendload.draft.columns import SampledColumn, assign_names
from appendload.draft.fetch import SampledFiles

_COMPARED_COLUMNS, _COMPARED_VALUES = 40, 2000
_ENGLISH = re.compile(r"(^|_)(id|date|day|time|amount|price|units|quantity|qty|total|value|store|city|customer)($|_)")


@dataclass(eq=False)
class _Profile:
    """What is compared of one supplier's column."""

    column: SampledColumn
    place: int

    @cached_property
    def headers(self) -> set[str]:
        return set(map(plain_name, self.column.spellings))

    @cached_property
    def kind(self) -> str:
        kind = self.column.inferred.type.partition("(")[0]
        return "decimal" if kind == "float" else kind

    @property
    def family(self) -> str:
        return "number" if self.kind in NUMBER_KINDS else "time" if self.kind in TIME_KINDS else self.kind

    @cached_property
    def values(self) -> set[object]:
        distinct = pc.unique(pa.chunked_array(self.column.inferred.values).drop_null())
        return set(distinct[:_COMPARED_VALUES].to_pylist())


@dataclass
class ReportKind:
    """Suppliers who send the same report. Each item of `_columns` has one column's profile for those that have it."""

    suppliers: list[SampledFiles] = field(default_factory=list)
    _columns: list[dict[SampledFiles, _Profile]] = field(default_factory=list)

    def add(self, supplier: SampledFiles, profiles: list[_Profile], is_vouched_for: bool) -> bool:
        """Adds the supplier, unless too few of its columns match."""
        places = self._by_header(profiles)
        is_subset = len(places) >= max(min(len(profiles), self._width), 3)
        matched = len(places)
        for profile, (place, is_sure) in self._by_likeness(profiles, places).items():
            places[profile] = place
            matched += is_sure or is_vouched_for
        if self.suppliers and not is_subset and matched < 0.6 * (len(profiles) + self._width) / 2:
            return False
        self.suppliers.append(supplier)
        for profile in profiles:
            if profile in places:
                self._columns[places[profile]][supplier] = profile
            else:
                self._columns.append({supplier: profile})
        return True

    @property
    def _width(self) -> int:
        """How many columns the first supplier has."""
        return sum(self.suppliers[0] in column for column in self._columns)

    def _by_header(self, profiles: list[_Profile]) -> dict[_Profile, int]:
        known = {
            header: at
            for at, column in enumerate(self._columns)
            for profile in column.values()
            for header in profile.headers
        }
        places: dict[_Profile, int] = {}
        for profile in profiles:
            if free := {known[header] for header in profile.headers if header in known} - set(places.values()):
                places[profile] = min(free)
        return places

    def _by_likeness(self, profiles: list[_Profile], places: dict[_Profile, int]) -> dict[_Profile, tuple[int, bool]]:
        """The likeliest place for each column that has none, and whether that rests on more than its position."""
        new = [profile for profile in profiles if profile not in places][:_COMPARED_COLUMNS]
        firsts = (next(iter(column.values())) for column in self._columns)
        free = [(at, first) for at, first in enumerate(firsts) if at not in places.values()][:_COMPARED_COLUMNS]
        kinds = Counter(profile.kind for profile in new) + Counter(first.kind for _, first in free)
        pairs = []
        for profile in new:
            for at, first in (pair for pair in free if pair[1].family == profile.family):
                shared = len(profile.values & first.values) / max(len(profile.values | first.values), 1)
                alike = SequenceMatcher(None, profile.column.name, first.column.name).ratio()
                alike = alike if alike >= 0.6 else 0
                same_kind = profile.kind == first.kind
                is_only_choice = same_kind and kinds[profile.kind] == 2
                score = shared + alike + 0.2 * same_kind + 0.5 * (profile.place == first.place) + 0.4 * is_only_choice
                # Any two reports have text columns, so those need a like name or shared values.
                is_sure = alike > 0 or (shared >= 0.2 if profile.kind == "string" else same_kind)
                pairs.append((score, profile, at, is_sure))
        found: dict[_Profile, tuple[int, bool]] = {}
        for score, profile, at, is_sure in sorted(pairs, key=lambda pair: -pair[0]):
            if score >= 0.5 and profile not in found and all(at != taken for taken, _ in found.values()):
                found[profile] = at, is_sure
        return found

    def columns(self) -> dict[SampledColumn, dict[SampledFiles, SampledColumn]]:
        """Each of the feed's columns, over all the samples, and the same column in each supplier that has it."""
        samples = [sample for supplier in self.suppliers for sample in supplier.samples]
        numbers = {id(sample): number for number, sample in enumerate(samples)}
        found = {}
        for profiles in self._columns:
            own = {supplier: profile.column for supplier, profile in profiles.items()}
            headers = {
                numbers[id(column.samples[at])]: text for column in own.values() for at, text in column.headers.items()
            }
            # What all of one supplier's files have is no mistake.
            is_strict = len({profile.family for profile in profiles.values() if profile.values}) > 1
            found[SampledColumn(samples, headers, is_strict=is_strict)] = own
        assign_names({column: next(iter(own.values())).spellings[0] for column, own in found.items()})
        return found


def find_reports(suppliers: list[SampledFiles], is_vouched_for: bool) -> list[ReportKind]:
    """Groups sampled suppliers by the report that they send, the largest group first.

    `is_vouched_for` says that the user wrote `{supplier}`, so position is enough to match a text column.
    """
    profiles = {
        sampled: [_Profile(column, place) for place, column in enumerate(sampled.columns)] for sampled in suppliers
    }
    names = {sampled: frozenset(profile.column.name for profile in own) for sampled, own in profiles.items()}
    counts = Counter(names.values())

    def preference(sampled: SampledFiles) -> tuple[int, int, int]:
        """A report's first supplier names its columns. The search for a key goes by English names."""
        return counts[names[sampled]], sum(bool(_ENGLISH.search(name)) for name in names[sampled]), len(sampled.files)

    reports: list[ReportKind] = []
    for sampled in sorted(suppliers, key=preference, reverse=True):
        if not any(report.add(sampled, profiles[sampled], is_vouched_for) for report in reports):
            reports.append(ReportKind())
            reports[-1].add(sampled, profiles[sampled], is_vouched_for)
    return sorted(
        reports, key=lambda report: (-len(report.suppliers), -sum(len(own.files) for own in report.suppliers))
    )
