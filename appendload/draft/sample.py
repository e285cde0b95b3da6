"""Reads the start of a file as text columns, with no columns declared."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from appendload.config import Contract, Reading
from appendload.load.faults import BadFile, Notes
from appendload.load.read import Cells, Headers, members
from appendload.load.read.cells import trimmed
from appendload.load.read.formats import FileReader

SAMPLE_ROWS = 200_000


@dataclass
class Sample:
    file: str
    path: Path
    texts: dict[str, pa.Array] = field(default_factory=dict)  # By header.
    native: dict[str, pa.Array] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)
    truncated: bool = False
    short_rows: bool = False
    bad_rows: int = 0
    footer: str | None = None
    conventions: dict[str, str] = field(default_factory=dict)
    """The `date_order` and `decimal` that its supplier's files show."""

    @property
    def rows(self) -> int:
        return len(next(iter(self.texts.values())))


def _batches(reader: FileReader, headers: list[str], short_rows: str, sample: Sample) -> list[Cells]:
    columns = {f"c{place}": {"type": "string", "aliases": [header]} for place, header in enumerate(headers)}
    settings = {"columns": columns, "extra_columns": "ignore", "read": {"short_rows": short_rows}}
    found: list[Cells] = []
    for cells in reader.read(Headers(Contract.model_validate(settings), by_alias_only=True), sample.notes):
        if sum(len(earlier.lines) for earlier in found) >= SAMPLE_ROWS:
            sample.truncated = True
            break
        found.append(cells)
    return found


def _count_footer_rows(columns: list[pa.Array]) -> int:
    """How many last rows have words in the first column and nothing else."""
    if len(columns) <= 2:
        return 0
    count = 0
    for place in reversed(range(len(columns[0]))):
        if any(column[place].is_valid for column in columns[1:]):
            break
        if not re.search(r"[^\W\d]{4}", str(columns[0][place])):
            break
        count += 1
    return count if count < len(columns[0]) else 0


def take_sample(file: str, path: Path, scratch: Path) -> Sample:
    """Reads about `SAMPLE_ROWS` rows of the file at `path`. Raises `BadFile` if it has no header or no rows."""
    sample = Sample(file, path)
    reader = next(members(path, file, Reading(), scratch, sample.notes)).open(sample.notes)
    headers = [header.strip() for header in reader.guess_headers() if header.strip()]
    if not headers:
        raise BadFile("it has no header.")
    batches = _batches(reader, list(dict.fromkeys(headers)), "reject", sample)
    if any("short_rows" in fault.reason for cells in batches for fault in cells.faults):
        sample.short_rows, batches = True, _batches(reader, headers, "pad", sample)
    if not batches:
        raise BadFile("it has no rows.")
    broken = [[fault.place for fault in cells.faults] for cells in batches]
    sample.bad_rows = sum(len(set(places)) for places in broken)
    good = pa.concat_arrays(
        [
            pc.invert(pc.is_in(pa.arange(0, len(cells.lines)), pa.array(places, pa.int64())))
            for cells, places in zip(batches, broken, strict=True)
        ]
    )
    for place, header in enumerate(headers):
        parts = [(cells.values[f"c{place}"], cells.native.get(f"c{place}")) for cells in batches]
        if pa.types.is_nested(parts[0][0].type):
            continue
        is_native = [
            pa.repeat(part.type != pa.string(), len(part)) if marks is None else marks for part, marks in parts
        ]
        sample.texts[header] = trimmed(pa.concat_arrays([part.cast(pa.string()) for part, _ in parts])).filter(good)
        sample.native[header] = pa.concat_arrays(is_native).filter(good)
    if not sample.texts:
        raise BadFile("all its columns are lists or records.")
    if not sample.truncated and (count := _count_footer_rows(list(sample.texts.values()))):
        sample.footer = next(iter(sample.texts.values()))[-count].as_py()
        for columns in (sample.texts, sample.native):
            columns.update({header: values[:-count] for header, values in columns.items()})
    return sample
