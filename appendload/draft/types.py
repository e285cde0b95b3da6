"""Finds the narrowest type that the loader itself would read a column as."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract
from appendload.draft.meaning import LIKE_A_LABEL, LIKE_A_QUANTITY, LIKE_A_TIME, LIKE_AN_ID, LIKE_MONEY, snake_case
from appendload.draft.number_types import FINEST, WIDEST, epoch_format, number_type
from appendload.draft.sample import Sample
from appendload.draft.time_formats import short_year_formats
from appendload.formats import Cells
from appendload.formats.cells import NULL_TEXT
from appendload.formats.faults import BadFile, Fault, Notes
from appendload.load.values import BatchConverter
from appendload.load.values.column import NULLS
from appendload.text import shown

Found = list[tuple[Sample, str]]  # Each sample that has a column, with its header there.

_LIKE_A_CODE = r"^(0[0-9]+|\+[0-9 ]{7,}|[0-9]{19,}|[0-9]+[eE][0-9]+)$"
_LETTERS_THEN_DIGITS = r"^[A-Za-z]+[0-9]+$"
_LIKE_NULL = r"(?i)^([.?*_–—-]{1,3}|unknown|missing|not available|tbd|k\.a\.|n\.v\.)$"
_COMPACT_DATE = "^(19|2[01])[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])$"
_FIRST_ROWS = 50


@dataclass
class InferredType:
    type: str
    values: list[pa.Array]
    """One array per sample."""
    nulls: set[str] = field(default_factory=set)
    unsettled: str | None = None
    """The `read` setting that some file needs, as it has only values that can be read in two ways."""
    evidence: set[str] = field(default_factory=set)
    settings: dict[str, Any] = field(default_factory=dict)
    """The column's `formats` and `truncate`."""
    faults: dict[Sample, list[Fault]] = field(default_factory=dict)
    """The cells that do not convert. They are null in `values`."""
    doubt: str = ""


def few_of(count: int) -> int:
    """How many of a file's cells can be bad before the file as a whole is at fault."""
    return max(count // 20, 1)


def _read_as(
    column: dict[str, Any], sample: Sample, header: str, read: dict[str, Any], rows: int
) -> tuple[pa.Array, list[Fault], str]:
    """The values, those that do not convert, and the convention that they show."""
    contract = Contract.model_validate({"columns": {"c": column}, "read": read})
    texts = sample.texts[header][:rows]
    cells = Cells({"c": texts}, pa.arange(0, len(texts)), native={"c": sample.native[header][:rows]})
    converter = BatchConverter(contract, list, Notes())
    columns, faults = converter.convert(cells)
    return columns["c"], faults, next(iter(converter.readers["c"].convention.evidence), "")


def _try_type(column: dict[str, Any], found: Found, nulls: set[str], rows: int, strict: bool) -> InferredType | None:
    """Converts the first `rows` of each sample. None if too many values do not convert, or any if `strict`."""
    kind = column["type"]
    inferred = InferredType(kind, [], nulls, settings={name: item for name, item in column.items() if name != "type"})
    setting, choices = ("decimal", ".,") if re.match("decimal|float", kind) else ("date_order", ("dmy", "mdy"))
    unfit = 0
    for sample, header in found:
        read = {"nulls": list(nulls), setting: sample.read.get(setting)}
        try:
            values, faults, convention = _read_as(column, sample, header, read, rows)
            if convention:
                inferred.evidence.add(convention)
        except BadFile:
            inferred.unsettled = setting
            own = [sample.conventions[setting]] if setting in sample.conventions else []
            in_turn = dict.fromkeys([*own, *inferred.evidence, *choices])
            attempts = (_read_as(column, sample, header, read | {setting: choice}, rows) for choice in in_turn)
            values, faults, _ = min(attempts, key=lambda attempt: len(attempt[1]))
        if faults:
            inferred.faults[sample] = faults
            unfit += len(faults) > few_of(len(values)) * (1 if rows > _FIRST_ROWS else 5)
            if strict or 2 * unfit >= len(found):
                return None
        inferred.values.append(values)
    return inferred


def _fitting(column: dict[str, Any], found: Found, nulls: set[str], strict: bool) -> InferredType | None:
    # A few rows rule out most types quickly.
    return _try_type(column, found, nulls, _FIRST_ROWS, strict) and _try_type(column, found, nulls, 10**9, strict)


def _share(texts: pa.Array, regex: str) -> float:
    return float(pc.mean(pc.match_substring_regex(texts, regex).cast(pa.int8())).as_py())


def _candidates(texts: pa.Array, name: str, formats: list[str]) -> list[dict[str, Any]]:
    """The columns to try, the narrowest first."""
    words = set(pc.utf8_lower(texts[:9]).to_pylist())
    if len(texts) <= 9 and (words <= {"true", "false"} or words <= {"yes", "no"} or words in ({"y", "n"}, {"t", "f"})):
        return [{"type": "bool"}]
    if len(texts) == 3 and (words > {"true", "false"} or words > {"yes", "no"}):
        return [{"type": "bool"}]
    if not _share(texts, "[0-9]"):
        return []
    if _share(texts, _COMPACT_DATE) >= (0.5 if LIKE_A_TIME.search(name) else 1) and not (
        LIKE_AN_ID.search(name) or LIKE_MONEY.match(name)
    ):
        return [{"type": "date"}]
    own: dict[str, Any] = {"formats": formats} if formats else {}
    times = [{"type": kind, **own} for kind in ("date", "timestamp", "timestamptz")]
    if _share(texts, r":[0-9]{2}[.,][0-9]{7}"):
        times = [{**column, "truncate": True} for column in times[1:]]
    elif _share(texts, r":[0-9.]{2,} ?(Z|UTC|[+-][0-9:]+)$"):  # Midnight in some zone is not a day.
        times = times[2:]
    return [*({"type": kind} for kind in (WIDEST, FINEST, "float")), *times]


def _has_few_faults(inferred: InferredType, name: str) -> bool:
    """Whether the cells that do not convert are mistakes, rather than a sign that the column is text."""
    bad = [fault.value or "" for faults in inferred.faults.values() for fault in faults]
    if LIKE_AN_ID.search(name) and any(re.search("[0-9]", text) for text in bad):
        return False  # Codes such as 12A come among plain numbers.
    good = sum(len(values) - values.null_count for values in inferred.values)
    files_with = Counter(text for faults in inferred.faults.values() for text in {fault.value for fault in faults})
    if max(files_with.values()) > 2:
        return False  # What the supplier sends again and again is no slip.
    return good >= 3 * len(bad) - 1 or (good >= 3 and 2 * len(inferred.faults) < len(inferred.values))


def _finished(inferred: InferredType, texts: pa.Array, name: str) -> InferredType:
    if inferred.type not in (WIDEST, FINEST):
        return inferred
    bad = pa.array([fault.value for faults in inferred.faults.values() for fault in faults], pa.string())
    values = pa.chunked_array(inferred.values)
    inferred.type = number_type(values, texts.filter(pc.invert(pc.is_in(texts, bad))), name)
    if epoch := epoch_format(values, name):
        kind = {"epoch_days": "date", "excel": "date" if inferred.type == "int" else "timestamp"}.get(
            epoch, "timestamptz"
        )
        inferred.doubt = (
            f'These numbers could be times. If they are, write {{ type = "{kind}", formats = ["{epoch}"] }}.'
        )
    return inferred


def _why_text(found: Found, texts: pa.Array, candidates: list[dict[str, Any]], nulls: set[str]) -> str:
    """A doubt, if most of the values have another type, or nearly."""
    sample, some = found[0][0], texts[:: len(texts) // 200 + 1]
    mixed = replace(sample, texts={"": some}, native={"": pa.repeat(False, len(some))})
    nearly = ""
    for column in candidates:
        reads = (
            {"nulls": list(nulls), "decimal": mark, "date_order": order} for mark, order in ((".", "mdy"), (",", "dmy"))
        )
        faults = min((_read_as(column, mixed, "", read, len(some))[1] for read in reads), key=len)
        if 2 * len(faults) <= len(some):
            kind = "numbers" if column["type"] in (WIDEST, FINEST, "float") else "dates or times"
            odd = f"values such as {shown(faults[0].value)}" if faults else "some values"
            return f"Many of its values are {kind}, but it is text because of {odd}. Those are not checked."
        # The loader has a reason of its own for a value that it nearly reads, such as 2.50 DR.
        near = [fault for fault in faults if fault.is_near_miss]
        if 2 * len(near) > len(some):
            nearly = f"It is text, since {shown(near[0].value)} {near[0].reason}."
    return nearly


def infer_type(found: Found, strict: bool = False) -> InferredType:
    """The narrowest type that fits a column. Unless `strict`, a few cells, or a few whole files, need not fit."""
    given = found[0][0].read
    name = snake_case(found[-1][1])
    as_text = InferredType("string", [sample.texts[header] for sample, header in found])
    texts = pc.unique(pa.chunked_array(as_text.values).drop_null())
    texts = texts.filter(pc.invert(pc.is_in(pc.utf8_lower(texts), pa.array(sorted(NULLS)))))
    is_null = pc.or_(
        pc.match_substring_regex(texts, _LIKE_NULL), pc.is_in(texts, pa.array(given.get("nulls", []), pa.string()))
    )
    nulls, texts = set(texts.filter(is_null).to_pylist()), texts.filter(pc.invert(is_null))
    if not len(texts) or _share(texts, _LETTERS_THEN_DIGITS) > 0.5:
        return as_text
    if _share(texts, _LIKE_A_CODE) and not (LIKE_MONEY.match(name) or LIKE_A_QUANTITY.search(name)):
        return as_text
    if LIKE_A_LABEL.search(name) or (LIKE_AN_ID.search(name) and _share(texts, "^[0-9]{12,}$") == 1):
        return as_text  # The next one may start with a zero or a letter.
    formats = short_year_formats(texts, given.get("date_order"))
    if len(formats) > 1:
        choices = " or ".join(str(choice).replace("'", '"') for choice in formats)
        as_text.doubt = (
            f"It is text, as day and month could be in either order. For a date or time, set formats = {choices}, "
            "or give init --read date_order=dmy or mdy."
        )
        return as_text
    candidates = _candidates(texts, name, formats[0] if formats else [])
    has_codes = bool(_share(texts, _LETTERS_THEN_DIGITS))  # The loader would read EUR5 as 5.
    for column in () if has_codes else candidates:
        if inferred := _fitting(column, found, nulls, strict=True):
            return _finished(inferred, texts, name)
    if strict:
        return as_text
    nearly = (_fitting(column, found, nulls, strict=False) for column in candidates)
    fits = [inferred for inferred in nearly if inferred and inferred.faults and _has_few_faults(inferred, name)]
    if fits:
        return _finished(min(fits, key=lambda inferred: sum(map(len, inferred.faults.values()))), texts, name)
    as_text.doubt = _why_text(found, texts, candidates, nulls)
    return as_text


def with_nulls(inferred: InferredType, nulls: list[str]) -> None:
    """Makes these spellings null in a text column."""
    inferred.settings["nulls"] = nulls
    inferred.values = [pc.if_else(pc.is_in(texts, pa.array(nulls)), NULL_TEXT, texts) for texts in inferred.values]
