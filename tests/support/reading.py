"""Takes bytes through the load's pipeline, with no lake."""

import csv
import io
import tempfile
from functools import cache
from json import dumps, loads
from pathlib import Path

import openpyxl
import pyarrow.parquet as pq

from appendload.config import Contract, Reading
from appendload.formats import members
from appendload.formats.faults import Notes
from appendload.load import Lineage, Pipeline
from support.site import day

ID_AND_TEXT = {"id": "int", "v": "string"}


@cache
def _pipeline(settings):
    return Pipeline(Contract.model_validate(loads(settings)), Path())


def convert(content, columns=ID_AND_TEXT, name="a.csv", **settings):
    """The result, with its rows as `values` and its rejects as `reasons`."""
    pipeline = _pipeline(dumps({"columns": columns, **settings}))
    with tempfile.TemporaryDirectory() as folder:
        raw = Path(folder, "raw")
        raw.write_bytes(content.encode() if isinstance(content, str) else content)
        result = pipeline.convert(raw, Lineage("d", name, day(1)), Path(folder))
        data = pq.read_table(result.data).to_pylist() if result.data else []
        result.values, result.lines = [tuple(row[name] for name in columns) for row in data], [r["_line"] for r in data]
        rejects = pq.read_table(result.rejects).to_pylist() if result.rejects else []
        result.reasons = [(row["_line"], row["reason"]) for row in rejects]
    return result


def workbook_of(text):
    """CSV as a sheet, with its plain numbers as numbers."""
    book, out = openpyxl.Workbook(), io.BytesIO()
    for cells in csv.reader(io.StringIO(text)):
        book.active.append([float(cell) if cell.replace(".", "").isdigit() else cell or None for cell in cells])
    book.save(out)
    return out.getvalue()


def guessed(tmp_path, text, **read):
    (tmp_path / "raw").write_text(text)
    return next(members(tmp_path / "raw", "a", Reading(**read), tmp_path, Notes())).open(Notes()).guess_headers()


def rows(*arguments, **settings):
    result = convert(*arguments, **settings)
    assert result.error is None, result.error
    return result.values


def error(*arguments, **settings):
    result = convert(*arguments, **settings)
    assert result.error and result.data is None, result.values
    return result.error
