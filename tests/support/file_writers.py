"""Writes the same rows in each format and container that we read. The first row is the header."""

import csv
import io
import json
import tarfile
import zipfile
from html import escape

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import xlwt
from pyarrow import orc


def written(write):
    write(out := io.BytesIO())
    return out.getvalue()


def records(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def as_csv(rows, lineterminator="\n", **dialect):
    csv.writer(out := io.StringIO(), lineterminator=lineterminator, **dialect).writerows(rows)
    return out.getvalue()


def as_lines(rows, delimiter):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def as_fixed_width(rows, widths):
    return as_lines([[str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows], "")


def as_json_lines(rows):
    return "".join(json.dumps(record) + "\n" for record in records(rows))


def as_elements(rows):
    fields = ("".join(f"<{name}>{escape(str(one))}</{name}>" for name, one in row.items()) for row in records(rows))
    return "".join(f"<row>{one}</row>\n" for one in fields)


def as_attributes(rows):
    fields = (" ".join(f'{name}="{escape(str(one))}"' for name, one in row.items()) for row in records(rows))
    return "".join(f"<row {one}/>" for one in fields)


def as_html_table(rows):
    cells = ("".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in rows)
    return "<table>" + "".join(f"<tr>{one}</tr>\n" for one in cells) + "</table>"


def as_xlsx(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


def as_xls(**sheets):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for line, row in enumerate(rows):
            for place, value in enumerate(row):
                sheet.write(line, place, value)
    return written(book.save)


def as_parquet(rows, dictionaries=False, metadata=None, **options):
    table = pa.Table.from_pylist(records(rows), metadata=metadata)
    if dictionaries:
        table = pa.table({name: table[name].dictionary_encode() for name in table.column_names})
    return written(lambda out: pq.write_table(table, out, **options))


def as_orc(rows, **options):
    return written(lambda out: orc.write_table(pa.Table.from_pylist(records(rows)), out, **options))


def as_avro(rows, **options):
    fields = [{"name": name, "type": ["null", "long", "string"]} for name in rows[0]]
    schema = {"type": "record", "name": "row", "fields": fields}
    return written(lambda out: fastavro.writer(out, schema, records(rows), **options))


def as_zip(members, comment=""):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = comment.encode()
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def as_tar(members, mode="w"):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode=mode) as archive:
        for name, content in members.items():
            data, member = content.encode() if isinstance(content, str) else content, tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return out.getvalue()
