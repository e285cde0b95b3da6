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
from appendload.load.read.formats import Table

ROWS = 200_000


@dataclass
class Sample:
    file: str
    path: Path
    texts: dict[str, pa.Array] = field(default_factory=dict)  # By header.
    native: dict[str, pa.Array] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)
    cut: bool = False
    short_rows: bool = False
    bad_rows: int = 0
    footer: str | None = None

    @property
    def rows(self) -> int:
        return len(next(iter(self.texts.values())))


def _batches(table: Table, headers: list[str], short_rows: str, sample: Sample) -> list[Cells]:
    columns = {f"c{place}": {"type": "string", "aliases": [header]} for place, header in enumerate(headers)}
    settings = {"columns": columns, "extra_columns": "ignore", "read": {"short_rows": short_rows}}
    found: list[Cells] = []
    for cells in table.read(Headers(Contract.model_validate(settings), by_alias_only=True), sample.notes):
        if sum(len(earlier.lines) for earlier in found) >= ROWS:
            sample.cut = True
            break
        found.append(cells)
    return found


def _remarks(columns: list[pa.Array]) -> int:
    """How many last rows have words in the first column and nothing else."""
    count = 0
    for place in reversed(range(len(columns[0]))) if len(columns) > 2 else ():
        if any(column[place].is_valid for column in columns[1:]) or not re.search(
            r"[^\W\d]{4}", str(columns[0][place])
        ):
            break
        count += 1
    return count if count < len(columns[0]) else 0


def take_sample(file: str, path: Path, scratch: Path) -> Sample:
    sample = Sample(file, path)
    table = next(members(path, file, Reading(), scratch, sample.notes)).open(sample.notes)
    headers = [header.strip() for header in table.headers() if header.strip()]
    if not headers:
        raise BadFile("it has no header.")
    batches = _batches(table, list(dict.fromkeys(headers)), "reject", sample)
    if any("short_rows" in fault.reason for cells in batches for fault in cells.faults):
        sample.short_rows, batches = True, _batches(table, headers, "pad", sample)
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
        real = [pa.repeat(part.type != pa.string(), len(part)) if marks is None else marks for part, marks in parts]
        sample.texts[header] = trimmed(pa.concat_arrays([part.cast(pa.string()) for part, _ in parts])).filter(good)
        sample.native[header] = pa.concat_arrays(real).filter(good)
    if not sample.cut and (count := _remarks(list(sample.texts.values()))):
        sample.footer = next(iter(sample.texts.values()))[-count].as_py()
        for columns in (sample.texts, sample.native):
            columns.update({header: values[:-count] for header, values in columns.items()})
    return sample
