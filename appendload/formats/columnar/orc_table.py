"""Reads ORC. A nested field's header is its dotted path, and a record's number is its line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from appendload.formats.cells import Cells, as_array, trimmed
from appendload.formats.columnar.batch_size import gathered
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.formats.file_format import Format, PlainFile
from appendload.formats.header import Headers

_BATCH_ROWS = 256  # ORC does not say how long its longest text is.


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyarrow import orc

    try:
        with pa.OSFile(str(path)) as source:
            yield orc.ORCFile(source)
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if "out of range for nanosecond" in str(error):
            raise BadFile(
                "the ORC has a timestamp outside the years 1678 to 2261, which is the limit. "
                "Leave that column out, or ask the supplier for it as a date or as text.",
                code="limit",
            ) from None
        raise BadFile(f"the ORC is cut off or damaged ({str(error)[:150].strip()}). {ASK_SUPPLIER}.") from None


def _flat(table: pa.Table) -> pa.Table:
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def _sources(schema: pa.Schema) -> list[tuple[str, str]]:
    """Each header, with the top-level field that holds it."""
    return [(name, field.name) for field in schema for name in _flat(pa.schema([field]).empty_table()).column_names]


def orc_headers(file: PlainFile) -> list[str]:
    with _opened(file.path) as orc:
        return [name for name, _ in _sources(orc.schema)]


def _as_cells(values: pa.Array) -> pa.Array:
    if values.type != pa.string():
        return values
    values.validate(full=True)
    return trimmed(values)


def orc_tables(path: Path, columns: list[str] | None) -> Iterator[pa.Table]:
    """The rows, a block at a time. `ORCFile` would decode a whole stripe, which can be gigabytes."""
    from pyarrow import dataset, fs

    fragment = dataset.OrcFileFormat().make_fragment(str(path.absolute()), fs.LocalFileSystem())
    yield from gathered(
        fragment.to_batches(
            columns=columns, batch_size=_BATCH_ROWS, batch_readahead=0, fragment_readahead=0, use_threads=False
        )
    )


def read_orc(file: PlainFile, headers: Headers, notes: Notes) -> Iterator[Cells]:
    notes.detected["format"] = "orc"
    with _opened(file.path) as orc:
        sources = _sources(orc.schema)
        places = headers.match([name for name, _ in sources], notes)
        needed = {sources[place][1] for place in places.values()}
        # Arrow takes a dot in a name for a step into a struct.
        columns = None if headers.wants_undeclared or any("." in name for name in needed) else sorted(needed)
        read = size = 0
        for table in map(_flat, orc_tables(file.path, columns)):
            size += table.nbytes
            file.check_unpacked(size)
            values = {name: _as_cells(as_array(table.column(sources[place][0]))) for name, place in places.items()}
            yield Cells(values, pa.arange(read + 1, read + len(table) + 1), source=table)
            read += len(table)
        if read != orc.nrows:
            raise BadFile(f"the ORC is damaged: it has {read:,} rows, but says {orc.nrows:,}. {ASK_SUPPLIER}.")


def _looks_like_orc(start: bytes, name: str) -> bool:
    """A CSV header can start with ORC too, as ORCID does. It goes on as text."""
    if not re.match(rb"ORC[^A-Za-z]|ORC.[\x00-\x1f]", start, re.DOTALL):
        return False
    return len(set(re.findall(rb"[\x00-\x08\x0e-\x1f]", start[:200]))) > 2


ORC = Format(names=("orc",), is_text=False, recognise=_looks_like_orc, read=read_orc, guess_headers=orc_headers)
