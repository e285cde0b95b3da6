"""Reads the start of a file as text columns, with no columns declared."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import ValidationError

from appendload.config import Contract, Reading, plain_name
from appendload.draft.sample import SAMPLE_ROWS, Sample
from appendload.formats import Cells, Headers, members
from appendload.formats.cells import trimmed
from appendload.formats.faults import BadFile, Fault, Notes
from appendload.formats.file_reader import FileReader
from appendload.formats.rows.table_reader import PAD
from appendload.refusal import Fix
from appendload.text import counted, shown, some

_MEMBERS = 40
_TRAILER_LINES = 30
# Signs or odd letters within words, and words with no plain letter, are how other encodings look in cp1252.
_NOT_WESTERN = re.compile(r"[\0\ufffd¹¾¶¼½¯¥¿ðþýÐÞÝ]\w|\w[\0\ufffd¹¾¶¼¯¥£¿³ðþýÐÞÝ]|[^\0-\x7f]{3}|Ã[^\0-\x7f]")
_BY_POSITION = "read by position: give init --read header=false, and --read skip=REGEX for the header line"


class NoRows(BadFile):
    """The file has a header and nothing else, which is no fault."""


def _headers(reader: FileReader, sample: Sample) -> list[str]:
    """The headers that a column can be declared for: those that occur once, even if blank."""
    headers = [header.strip() for header in reader.guess_headers()]
    if not any(headers):
        raise BadFile("it has no header.", code="empty")
    if not reader.file.settings.header:
        return [f"column_{place}" for place in range(1, len(headers) + 1)]
    while not headers[-1]:
        headers.pop()
    counts = Counter(headers)
    for header, count in counts.items():
        if count > 1:
            what = f"the header {shown(header)}" if header else "a blank header"
            sample.left_out.append(f"{counted(count, 'column')} with {what}. To have them, {_BY_POSITION}")
    if 1 not in counts.values():
        raise BadFile(
            "each of its headers is there more than once.",
            code="ambiguous_column",
            fixes=[Fix("read.header", False, "if it has no header")],
        )
    return [header for header in headers if counts[header] == 1]


def _batches(reader: FileReader, headers: list[str], sample: Sample, notes: Notes, **read: str) -> list[Cells]:
    columns = {f"c{place}": {"type": "string", "aliases": [header]} for place, header in enumerate(headers)}
    settings = {"columns": columns, "extra_columns": "ignore", "read": sample.read | read}
    found: list[Cells] = []
    for cells in reader.read(Headers(Contract.model_validate(settings), by_alias_only=True), notes):
        if sum(len(earlier.lines) for earlier in found) >= SAMPLE_ROWS:
            sample.truncated = True
            break
        found.append(cells)
    return found


def _faults(batches: list[Cells]) -> dict[int, Fault]:
    """The fault of each row that cannot be read, by its place among all the rows."""
    found, start = {}, 0
    for cells in batches:
        for fault in cells.with_hints(cells.faults):
            found[start + fault.place] = fault
        start += len(cells.lines)
    return found


def _fill(sample: Sample, headers: list[str], batches: list[Cells]) -> None:
    for place, header in enumerate(headers):
        absent = (pa.nulls(len(cells.lines), pa.string()) for cells in batches)
        parts = [cells.values.get(f"c{place}", nulls) for cells, nulls in zip(batches, absent, strict=True)]
        marks = (cells.native.get(f"c{place}") for cells in batches)
        try:
            texts = trimmed(pa.concat_arrays([part.cast(pa.string()) for part in parts]))
        except pa.ArrowException:
            sample.left_out.append(f"{shown(header)}, which holds lists, records or bytes")
            continue
        if header or texts.null_count < len(texts):
            sample.texts[header] = texts
            sample.native[header] = pa.concat_arrays(
                [
                    pa.repeat(part.type != pa.string(), len(part)) if own is None else own
                    for part, own in zip(parts, marks, strict=True)
                ]
            )
    if not sample.texts:
        raise BadFile("all its columns are lists or records.")


def _read_table(reader: FileReader, sample: Sample) -> BadFile | None:
    """Fills the sample from one plain file. Returns why its first bad row is bad."""
    headers = _headers(reader, sample)
    batches = _batches(reader, headers, sample, sample.notes)
    if not batches:
        raise NoRows("it has no rows.")
    faults, layout = _faults(batches), sample.notes.layout
    lines = pa.concat_arrays([cells.lines for cells in batches]).to_pylist()
    # A short last row is how a file looks that was cut off.
    short = {place for place, fault in faults.items() if PAD in fault.fixes and place < len(lines) - 1}
    padded = _batches(reader, headers, sample, Notes(), short_rows="pad", footer="") if short else []
    if "short_rows" not in sample.read and [line for cells in padded for line in cells.lines.to_pylist()] == lines:
        batches = padded
    else:
        short = set()
    _fill(sample, headers, batches)
    first = layout.footer[0] if layout.footer else sample.notes.detected.get("footer_line")
    if first and reader.format.is_text and "delimiter" in sample.notes.detected:
        sample.trailer = _lines_from(reader.file.path, first)
    bad = set(faults) - short
    sample.short_rows, sample.bad_rows, sample.is_cut = len(short), len(bad), bad == {len(lines) - 1}
    sample.drop_rows(bad)
    if not bad:
        return None
    fault = faults[min(bad)]
    return BadFile(f"{fault.column or 'the row'} {fault.reason}.", lines[min(bad)], "bad_rows", fault.fixes)


def _lines_from(path: Path, first: int) -> list[str]:
    with path.open(encoding="utf-8-sig") as file:
        lines = islice(file, first - 1, first - 1 + _TRAILER_LINES)
        return [line.rstrip("\r\n")[:1000] for line in lines if line.strip()]


def _joined(parts: list[Sample]) -> Sample:
    """The members of one archive as one sample."""
    whole, *others = parts
    for part in others:
        own = {plain_name(header): header for header in part.texts}
        for header in whole.texts:
            found = own.get(plain_name(header))
            texts = pa.nulls(part.rows, pa.string()) if found is None else part.texts[found]
            marks = pa.repeat(False, part.rows) if found is None else part.native[found]
            whole.texts[header] = pa.concat_arrays([whole.texts[header], texts])
            whole.native[header] = pa.concat_arrays([whole.native[header], marks])
        whole.short_rows += part.short_rows
        whole.bad_rows += part.bad_rows
        whole.notes.layout.skips += part.notes.layout.skips
        whole.truncated |= part.truncated
    return whole


def _read_file(file: str, path: Path, scratch: Path, read: dict[str, Any]) -> tuple[Sample, BadFile | None]:
    parts: list[Sample] = []
    reason = None
    for member in islice(members(path, file, Reading.model_validate(read), scratch, Notes()), _MEMBERS):
        if sum(part.rows for part in parts) >= SAMPLE_ROWS:
            parts[0].truncated = True
            break
        part = Sample(file, path, read=read)
        with suppress(NoRows):
            reason = _read_table(member.open(part.notes), part) or reason
            parts.append(part)
    if not parts:
        raise NoRows("it has no rows.")
    return _joined(parts), reason


def _advised(refusal: BadFile, path: Path, read: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The `read` settings that a refusal offers a value for, the likeliest first. A pattern joins the one before."""
    if refusal.code == "encoding" and "encoding" not in read and _is_western(path):
        yield {"encoding": ["utf-8", "cp1252"]}
    for setting, value, _ in refusal.fixes if refusal.code != "stated_figure" else ():  # Rows may be missing.
        table, _, name = setting.partition(".")
        if table != "read" or not value or name in ("short_rows", "widths", "multiline", "format"):
            continue
        if name not in read:
            yield {name: value}
        elif name in ("skip", "footer") and read[name]:
            yield {name: any_of([read[name], value])}


def _is_western(path: Path) -> bool:
    """Whether the file reads as Western European text in cp1252, which is then worth showing to a person."""
    with path.open(encoding="cp1252", errors="replace") as file:
        return not _NOT_WESTERN.search(file.read(1 << 22))


def any_of(patterns: Iterable[str]) -> str:
    return "|".join(dict.fromkeys(patterns))


def list_columns(sample: Sample) -> list[str]:
    """The headers of the JSON fields that hold arrays of objects."""
    if sample.notes.detected.get("format") not in ("json", "jsonl"):
        return []
    firsts = {header: texts.drop_null()[:20].to_pylist() for header, texts in sample.texts.items()}
    return [header for header, texts in firsts.items() if any(text.startswith('[{"') for text in texts)]


def _with_parents(sample: Sample, scratch: Path) -> Sample:
    """Records carry their parents' fields only if `read.records` is set. The document's own fields are just named."""
    records = sample.notes.detected.get("records")
    if not records or "records" in sample.read:
        return sample
    try:
        fuller, _ = _read_file(sample.file, sample.path, scratch, sample.read | {"records": records})
    except (BadFile, ValidationError):
        return sample
    added = [header for header in fuller.texts if header not in sample.texts]
    if fuller.rows != sample.rows or not added:
        return sample
    if "." in records and any(header.startswith(records.split(".")[0] + ".") for header in added):
        fuller.notes.warnings += [text for text in sample.notes.warnings if text not in fuller.notes.warnings]
        return fuller
    advice = f"To have such fields in each row, give init --read records={shown(records)}"
    sample.left_out.append(f"{some(map(shown, added), 8)}, from outside the records. {advice}")
    return sample


def take_sample(file: str, path: Path, scratch: Path, read: dict[str, Any], tries: int = 8) -> Sample:
    """Reads about `SAMPLE_ROWS` rows of the file at `path`. Raises `BadFile` if none can be read.

    If the reader asks for a setting, and fewer rows are bad with it, the sample has it too.
    """
    sample: Sample | None = None
    try:
        sample, failure = _read_file(file, path, scratch, read)
    except BadFile as error:
        failure = error
    advice = list(_advised(failure, path, read)) if failure else []
    if sample and sample.rows == 1 and "records" not in sample.notes.detected and len(list_columns(sample)) == 1:
        advice.append({"records": list_columns(sample)[0]})  # One document around the records.
    for setting in advice if tries else ():
        if read | setting != read:
            with suppress(BadFile, ValidationError):
                other = take_sample(file, path, scratch, read | setting, tries - 1)
                if not sample or other.bad_rows < sample.bad_rows or "records" in setting:
                    other.asked |= dict.fromkeys(setting, failure.problem if failure else "")
                    return other
    if not sample or not sample.rows:
        raise failure or NoRows("it has no rows.")
    return _with_parents(sample, scratch)
