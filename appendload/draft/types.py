"""Finds the narrowest type that the loader itself would read a column as."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract
from appendload.draft.sample import Sample
from appendload.load.faults import BadFile, Notes
from appendload.load.read import Cells
from appendload.load.values import BatchConverter
from appendload.load.values.column import NULLS

_WIDEST_DECIMAL = "decimal(38,18)"
_LIKE_A_CODE = r"^(0[0-9]+|\+[0-9 ]{7,}|[0-9]{19,}|[0-9]+[eE][0-9]+|[A-Za-z]+[0-9]+)$"
_ONLY_PUNCTUATION = r"^[.?*_–—-]{1,3}$"


@dataclass
class InferredType:
    type: str
    values: list[pa.Array]
    """One array per sample."""
    nulls: set[str] = field(default_factory=set)
    unsettled: str | None = None
    """The `read` setting that some file needs, as it has only values that can be read in two ways."""
    evidence: set[str] = field(default_factory=set)


def _read_as(kind: str, sample: Sample, header: str, read: dict[str, object], rows: int) -> tuple[pa.Array | None, str]:
    """The values, or None if any does not convert; and the convention that they show."""
    contract = Contract.model_validate({"columns": {"c": kind}, "read": read})
    texts = sample.texts[header][:rows]
    cells = Cells({"c": texts}, pa.arange(0, len(texts)), native={"c": sample.native[header][:rows]})
    converter = BatchConverter(contract, list, Notes(detected=dict(sample.notes.detected)))
    columns, faults = converter.convert(cells)
    return None if faults else columns["c"], next(iter(converter.readers["c"].convention.evidence), "")


def _try_type(kind: str, found: list[tuple[Sample, str]], nulls: set[str], rows: int) -> InferredType | None:
    """Converts the first `rows` of each sample to `kind`. None if any value does not convert."""
    inferred = InferredType(kind, [], nulls)
    setting, choices = ("decimal", ".,") if kind in (_WIDEST_DECIMAL, "float") else ("date_order", ("dmy", "mdy"))
    for sample, header in found:
        try:
            values, convention = _read_as(kind, sample, header, {"nulls": list(nulls)}, rows)
            if convention:
                inferred.evidence.add(convention)
        except BadFile:
            inferred.unsettled = setting
            own = [sample.conventions[setting]] if setting in sample.conventions else []
            read = ({"nulls": list(nulls), setting: choice} for choice in [*own, *inferred.evidence, *choices])
            attempts = (_read_as(kind, sample, header, one, rows)[0] for one in read)
            values = next((values for values in attempts if values is not None), None)
        if values is None:
            return None
        inferred.values.append(values)
    return inferred


def _narrowed(inferred: InferredType, texts: pa.Array) -> InferredType:
    """From the widest decimal to an int, a decimal with the places that are in use, or a float."""
    values = pa.chunked_array(inferred.values)
    scale = next(places for places in range(19) if pc.all(pc.equal(pc.round(values, places), values)).as_py())
    if scale < 2 and pc.any(pc.match_substring_regex(texts, "[.,][0-9]{2}$")).as_py():
        scale = 2
    digits = len(str(int(pc.max(pc.abs(values)).as_py())))
    if scale == 0 and digits <= 18:
        inferred.type = "int"
    else:
        inferred.type = "float" if scale > 6 else f"decimal({18 if digits + scale <= 16 else 38},{scale})"
    return inferred


def infer_type(found: list[tuple[Sample, str]]) -> InferredType:
    """The narrowest type that fits a column. `found` pairs each sample that has the column with its header there."""
    as_text = InferredType("string", [sample.texts[header] for sample, header in found])
    texts = pc.unique(pa.chunked_array(as_text.values).drop_null())
    texts = texts.filter(pc.invert(pc.is_in(pc.utf8_lower(texts), pa.array(sorted(NULLS)))))
    is_punctuation = pc.match_substring_regex(texts, _ONLY_PUNCTUATION)
    nulls, texts = set(texts.filter(is_punctuation).to_pylist()), texts.filter(pc.invert(is_punctuation))
    if not len(texts) or pc.any(pc.match_substring_regex(texts, _LIKE_A_CODE)).as_py():
        return as_text
    words = set(pc.utf8_lower(texts[:9]).to_pylist())
    is_bool = words <= {"true", "false"} or words <= {"yes", "no"} or words in ({"y", "n"}, {"t", "f"})
    for kind in ["bool"] if is_bool else [_WIDEST_DECIMAL, "float", "date", "timestamp", "timestamptz"]:
        if not _try_type(kind, found, nulls, rows=50):  # A few rows rule out most types quickly.
            continue
        inferred = _try_type(kind, found, nulls, rows=10**9)
        if inferred:
            return _narrowed(inferred, texts) if kind == _WIDEST_DECIMAL else inferred
    return as_text
