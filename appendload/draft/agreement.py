"""Tells the samples that agree from those that do not, which must not shape the draft."""

import re
from collections.abc import Iterator

import pyarrow.compute as pc

from appendload.draft.columns import SampledColumn, match_columns
from appendload.draft.sample import Sample
from appendload.draft.types import few_of
from appendload.text import counted, shown, some

_NUMBER, _DATE = r"^[-+]?[0-9][0-9.,]*$", r"^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}"


def lacks_header(sample: Sample) -> bool:
    """Whether what was taken for the header is a record: each column of figures is headed by one more of them."""
    figures = []
    for header, texts in sample.texts.items():
        first = texts.drop_null()[:50]
        for shape in (_DATE, _NUMBER):
            if len(first) and pc.all(pc.match_substring_regex(first, shape)).as_py():
                if not re.match(shape, header):
                    return False
                figures.append(header)
                break
    are_years = all(re.fullmatch("(19|20)[0-9]{2}", header) for header in figures)
    are_counted = len(figures) > 2 and figures in ([str(n + start) for n in range(len(figures))] for start in (0, 1))
    return not are_years and not are_counted and bool({"delimiter", "sheet"} & sample.notes.detected.keys())


def _odd_headers(samples: list[Sample], columns: list[SampledColumn]) -> Iterator[tuple[Sample, str]]:
    """Columns come and go over time. A fault is one file that lacks what those around it have, or most of it."""
    usual = [column for column in columns if 2 * len(column.headers) > len(samples)]
    widest = max(samples, key=lambda sample: (len(sample.texts) > 1, sample.rows))
    usual = usual or [column for column in columns if samples.index(widest) in column.headers]
    for number, sample in enumerate(samples):
        lacking = [column for column in usual if number not in column.headers]
        shared = len(usual) - len(lacking)
        alone = [column for column in lacking if len(column.headers) == len(samples) - 1]
        is_foreign = 2 * shared < len(usual) and (2 * shared < len(sample.texts) or len(alone) == len(lacking))
        is_json = "json" in str(sample.notes.detected.get("format"))  # A record may leave out its null fields.
        if is_foreign or (alone and 0 < number < len(samples) - 1 and len(samples) > 3 and not is_json):
            yield sample, f"it lacks {some(column.name for column in lacking)}, which the others have"


def _odd_rows(samples: list[Sample], columns: list[SampledColumn]) -> Iterator[tuple[Sample, str]]:
    for sample in samples:
        if sample.bad_rows > few_of(sample.rows + sample.bad_rows):
            yield sample, f"{counted(sample.bad_rows, 'row')} cannot be read"
    for column in columns:
        for sample, faults in column.inferred.faults.items():
            if len(faults) > few_of(sample.rows):
                kind, first = column.inferred.type, shown(faults[0].value)
                yield sample, f"{len(faults):,} of its {column.name} values, such as {first}, do not fit {kind}"


def agreeing(samples: list[Sample]) -> tuple[list[SampledColumn], dict[str, str]]:
    """The columns of the samples that agree; and, by file, why each of the others does not."""
    odd = {sample: "it has no header" for sample in samples if lacks_header(sample)}
    odd = odd if len(odd) < len(samples) else {}
    kept = [sample for sample in samples if sample not in odd]
    columns = match_columns(kept)
    for find in (_odd_headers, _odd_rows):
        if 0 < len(found := dict(find(kept, columns))) < len(kept):
            odd |= found
            kept = [sample for sample in kept if sample not in odd]
            columns = match_columns(kept)
    return columns, {sample.file: reason for sample, reason in odd.items()}
