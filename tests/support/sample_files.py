"""One small table in every format."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import date
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import xlwt

COLUMNS = {"id": "int", "day": "date", "price": "decimal(10,2)"}
HEADER, ROWS = list(COLUMNS), [(1, date(2026, 3, 4), Decimal("0.30")), (2, date(2026, 5, 6), Decimal("1.50"))]
CSV = b"id,day,price\n1,2026-03-04,0.3\n2,2026-05-06,1.5\n"
RECORDS = ['{"id": 1, "day": "2026-03-04", "price": 0.30}', '{"price": 1.500, "day": "2026-05-06", "id": 2}']
CELLS = [["Prices"], [], HEADER, [1, date(2026, 3, 4), 0.1 + 0.2], [2.0, date(2026, 5, 6), 1.5]]


def saved(write):
    write(out := io.BytesIO())
    return out.getvalue()


def zipped(**members):
    def write(out):
        with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return saved(write)


def xlsx(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, cells in sheets.items():
        sheet = book.create_sheet(name)
        for row in cells:
            sheet.append(row)
    return saved(book.save)


def xls(cells):
    book = xlwt.Workbook()
    sheet = book.add_sheet("one")
    for line, row in enumerate(cells):
        for place, value in enumerate(row):
            sheet.write(line, place, value, xlwt.easyxf(num_format_str="D/M/YY" if type(value) is date else "General"))
    return saved(book.save)


def parquet(table):
    return saved(lambda out: pq.write_table(table, out))


FILES = {
    "jsonl": "\n".join(RECORDS).encode(),
    "json": f"[{','.join(RECORDS)}]".encode(),
    "document": f'{{"tags": [1], "page": {{"items": [{",".join(RECORDS)}]}}}}'.encode(),
    "parquet": parquet(pa.table(list(map(list, zip(*ROWS, strict=True))), HEADER)),
    "xlsx": xlsx(notes=[["Read me"]], data=CELLS),
    "xls": xls(CELLS),
    "gzip": gzip.compress(CSV),
    "bz2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zstd": pa.compress(CSV, "zstd", asbytes=True),
    "zip": zipped(**{"a.csv": CSV[:30], "README.txt": "Hello", "b/c.json.gz": gzip.compress(RECORDS[1].encode())}),
}
