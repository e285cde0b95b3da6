"""Follows each column through the samples, across changes of header."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from statistics import mean
from typing import Any

from appendload.config import plain_name
from appendload.draft.sample import Sample
from appendload.draft.types import Typed, infer

_COMPARED_ROWS = 2000


@dataclass(eq=False)
class Found:
    samples: list[Sample]
    headers: dict[int, str] = field(default_factory=dict)  # By the sample's number.
    name: str = ""

    @cached_property
    def typed(self) -> Typed:
        return infer([(self.samples[number], header) for number, header in self.headers.items()])

    @property
    def spellings(self) -> list[str]:
        """One header for each way of writing it, the commonest first."""
        counts = Counter(reversed(self.headers.values())).most_common()
        return list({plain_name(header): header for header, _ in counts}.values())

    @property
    def examples(self) -> list[tuple[Sample, str]]:
        """Its last few files with their headers. One alone could be the file that has it wrong."""
        return [(self.samples[number], header) for number, header in self.headers.items()][-3:]

    @property
    def everywhere(self) -> bool:
        return len(self.headers) == len(self.samples)


def _by_first_column(sample: Sample, header: str) -> dict[Any, Any]:
    head = Sample(sample.file, sample.path, notes=sample.notes)
    first = next(iter(sample.texts))
    for name in (first, header):
        head.texts[name], head.native[name] = sample.texts[name][:_COMPARED_ROWS], sample.native[name][:_COMPARED_ROWS]
    keys, values = (infer([(head, name)]).values[0].to_pylist() for name in (first, header))
    return {key: value for key, value in zip(keys, values, strict=True) if value is not None}


def _likeness(old: Sample, old_header: str, new: Sample, new_header: str) -> float:
    """Mostly whether the same rows have the same values; a little, the place and the name."""
    before, after = _by_first_column(old, old_header), _by_first_column(new, new_header)
    if not before or not after or type(next(iter(before.values()))) is not type(next(iter(after.values()))):
        return 0
    agreeing = sum(after.get(key) == value for key, value in before.items()) / min(len(before), len(after))
    values, others = set(before.values()), set(after.values())
    same_place = list(old.texts).index(old_header) == list(new.texts).index(new_header)
    words = ("".join(sorted(re.split(r"[\W_]+", header.lower()))) for header in (old_header, new_header))
    alike = SequenceMatcher(None, *words).ratio()  # type: ignore[call-overload]
    return float(agreeing + len(values & others) / len(values | others) / 2 + same_place * 0.35 + alike * 0.2)


def follow(samples: list[Sample]) -> list[Found]:
    """The samples come oldest first."""
    columns: list[Found] = []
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
            (mean(_likeness(*earlier, sample, header) for earlier in column.examples), header, column)
            for header in new[:40]
            for column in gone[:40]
            if not any(header in other.texts and column.spellings[0] in other.texts for other in samples)
        ]
        for likeness, header, column in sorted(pairs, key=lambda pair: -pair[0]):
            if likeness >= 0.5 and header in new and number not in column.headers:
                column.headers[number] = header
                new.remove(header)
        columns += [Found(samples, {number: header}) for header in new]
    _name(columns)
    return columns


def snake_case(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", text)).replace("%", " pct")
    return re.sub(r"[\W_]+", "_", spaced.lower()).strip("_")


def _name(columns: list[Found]) -> None:
    taken: set[str] = set()
    for column in columns:
        name = snake_case(column.spellings[0]) or "column"
        while plain_name(name) in taken:
            name += "_2"
        taken.add(plain_name(name))
        column.name = name
