"""Matches up the columns of the samples, even where a header was renamed."""

import re
from collections import Counter
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from statistics import mean
from typing import Any

from appendload.config import plain_name
from appendload.draft.meaning import LIKE_AN_ID, snake_case
from appendload.draft.sample import Sample
from appendload.draft.types import InferredType, infer_type

_COMPARED_ROWS = 2000


@dataclass(eq=False)
class SampledColumn:
    """One column, with its header in each sample that has it."""

    samples: list[Sample]
    headers: dict[int, str] = field(default_factory=dict)  # By the sample's number.
    name: str = ""
    is_strict: bool = False
    """Whether its type must fit every cell."""

    @cached_property
    def inferred(self) -> InferredType:
        return infer_type([(self.samples[number], header) for number, header in self.headers.items()], self.is_strict)

    @property
    def is_like_an_id(self) -> bool:
        return bool(LIKE_AN_ID.search(self.name))

    @property
    def spellings(self) -> list[str]:
        """One header for each way of writing it, the commonest first."""
        counts = Counter(reversed(self.headers.values())).most_common()
        return list({plain_name(header): header for header, _ in counts}.values())

    @property
    def examples(self) -> list[tuple[Sample, str]]:
        """The last three samples that have the column, with its header. A single sample could be a faulty one."""
        return [(self.samples[number], header) for number, header in self.headers.items()][-3:]

    @property
    def in_every_sample(self) -> bool:
        return len(self.headers) == len(self.samples)


@lru_cache(maxsize=256)
def _by_first_column(sample: Sample, header: str) -> dict[Any, Any]:
    """The column's first values, keyed by the value in the sample's first column."""
    head = Sample(sample.file, sample.path, notes=sample.notes, read=sample.read)
    first = next(iter(sample.texts))
    for name in (first, header):
        head.texts[name], head.native[name] = sample.texts[name][:_COMPARED_ROWS], sample.native[name][:_COMPARED_ROWS]
    keys, values = (infer_type([(head, name)], strict=True).values[0].to_pylist() for name in (first, header))
    return {key: value for key, value in zip(keys, values, strict=True) if value is not None}


def _similarity(old: Sample, old_header: str, new: Sample, new_header: str) -> float:
    """Scores whether two headers are one column: mostly by their values, and a little by position and name."""
    before, after = _by_first_column(old, old_header), _by_first_column(new, new_header)
    if not before or not after or type(next(iter(before.values()))) is not type(next(iter(after.values()))):
        return 0
    agreeing = sum(after.get(key) == value for key, value in before.items()) / min(len(before), len(after))
    values, others = set(before.values()), set(after.values())
    same_place = list(old.texts).index(old_header) == list(new.texts).index(new_header)
    words = ("".join(sorted(re.split(r"[\W_]+", header.lower()))) for header in (old_header, new_header))
    alike = SequenceMatcher(None, *words).ratio()  # type: ignore[call-overload]
    shared = len(values & others) / len(values | others)
    short, long = sorted(map(snake_case, (old_header, new_header)), key=len)
    if len(short) > 2 and long.startswith(short) and "_" not in long:  # Lat and Latitude.
        alike = 2.5
    return float(agreeing + shared / 2 + (0.35 if same_place else 0) + alike * 0.2)


def match_columns(samples: list[Sample]) -> list[SampledColumn]:
    """The columns of all the samples, which must come oldest first.

    A new header is taken for a renamed column if it is similar to one that has gone, and no sample has both.
    """
    columns: list[SampledColumn] = []
    for number, sample in enumerate(samples):
        known = {plain_name(header): column for column in columns for header in column.headers.values()}
        new = []
        for header in sample.texts:
            column = known.get(plain_name(header))
            if column and number not in column.headers:
                column.headers[number] = header
            else:
                new.append(header)
        gone = [column for column in columns if number not in column.headers]
        pairs = [
            (mean(_similarity(*earlier, sample, header) for earlier in column.examples), header, column)
            for header in new[:40]
            for column in gone[:40]
            if not any(header in other.texts and column.spellings[0] in other.texts for other in samples)
        ]
        for similarity, header, column in sorted(pairs, key=lambda pair: -pair[0]):
            if similarity >= 0.5 and header in new and number not in column.headers:
                column.headers[number] = header
                new.remove(header)
        columns += [SampledColumn(samples, {number: header}) for header in new]
    _by_first_column.cache_clear()
    assign_names({column: column.spellings[0] for column in columns})
    return columns


def assign_names(headers: dict[SampledColumn, str]) -> None:
    """Names each column after the given header."""
    taken: set[str] = set()
    for column, header in headers.items():
        name = snake_case(header) or ("column" if header else "unnamed")
        while plain_name(name) in taken:
            name += "_2"
        taken.add(plain_name(name))
        column.name = name
