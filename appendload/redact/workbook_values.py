"""Writes the values of a workbook as a new xlsx, which has no shared strings, formulas, comments or caches."""

import math
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from appendload.formats.workbook.cell_values import UnusableCell, ZeroPaddedInt
from appendload.formats.workbook.workbooks import Sheet

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _letters(place: int) -> str:
    return (_letters(place // 26 - 1) if place >= 26 else "") + chr(ord("A") + place % 26)


def _cell(value: Any, at: str, paddings: list[int]) -> str:
    if isinstance(value, UnusableCell):
        if value.shows == "=":
            return f'<c r="{at}"><f>NA()</f></c>'
        if value.shows.startswith("#"):
            return f'<c r="{at}" t="e"><v>{escape(value.shows)}</v></c>'
        return f'<c r="{at}" t="inlineStr"><is><t>{escape(value.shows)}</t></is></c>'
    if isinstance(value, bool):
        return f'<c r="{at}" t="b"><v>{value:d}</v></c>'
    if isinstance(value, ZeroPaddedInt):
        paddings += [] if value.digits in paddings else [value.digits]
        return f'<c r="{at}" s="{paddings.index(value.digits) + 1}"><v>{value:d}</v></c>'
    if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return f'<c r="{at}"><v>{value!r}</v></c>'
    if isinstance(value, date | time):
        return f'<c r="{at}" t="d"><v>{value.isoformat()}</v></c>'
    if isinstance(value, timedelta) and value >= timedelta():
        return f'<c r="{at}" t="d"><v>PT{value.total_seconds():.3f}S</v></c>'
    return f'<c r="{at}" t="inlineStr"><is><t xml:space="preserve">{escape(_escaped(str(value)))}</t></is></c>'


def _styles(paddings: list[int]) -> str:
    formats = "".join(f'<numFmt numFmtId="{164 + at}" formatCode="{"0" * size}"/>' for at, size in enumerate(paddings))
    cells = "".join(f'<xf numFmtId="{164 + at}" applyNumberFormat="1"/>' for at in range(len(paddings)))
    return (
        f"<styleSheet {_MAIN}><numFmts>{formats}</numFmts><fonts><font/></fonts><fills><fill><patternFill/></fill>"
        "</fills><borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>"
        f'<cellXfs><xf numFmtId="0"/>{cells}</cellXfs></styleSheet>'
    )


def _relations(targets: Iterable[tuple[str, str]]) -> str:
    listed = (
        f'<Relationship Id="r{at}" Type="{_RELATIONS}/{kind}" Target="{to}"/>' for at, (kind, to) in enumerate(targets)
    )
    return f'<Relationships xmlns="{_PACKAGE}/relationships">{"".join(listed)}</Relationships>'


def write_workbook(
    sheets: Sequence[Sheet], names: Sequence[str], edit: Callable[[Sheet, int, list[Any]], list[Any]], target: Path
) -> Path:
    """`edit` gets each row with its sheet and its line, and returns the values to write."""
    paddings: list[int] = []
    parts = [f"worksheets/sheet{at}.xml" for at in range(1, len(sheets) + 1)]
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for sheet, part in zip(sheets, parts, strict=True):
            with archive.open(f"xl/{part}", "w", force_zip64=True) as out:
                out.write(f"<worksheet {_MAIN}><sheetData>".encode())
                for line, row in enumerate(sheet.rows(), 1):
                    filled = ((at, value) for at, value in enumerate(edit(sheet, line, row)) if value not in (None, ""))
                    if cells := "".join(_cell(value, f"{_letters(at)}{line}", paddings) for at, value in filled):
                        out.write(f'<row r="{line}">{cells}</row>'.encode())
                out.write(b"</sheetData></worksheet>")
        listed = "".join(
            f'<sheet name={quoteattr(_escaped(name))} sheetId="{at + 1}" r:id="r{at}" '
            f'state="{"visible" if sheet.visible else "hidden"}"/>'
            for at, (sheet, name) in enumerate(zip(sheets, names, strict=True))
        )
        kinds = {"workbook.xml": "sheet.main", "styles.xml": "styles"} | dict.fromkeys(parts, "worksheet")
        types = "".join(
            f'<Override PartName="/xl/{to}" ContentType="{_TYPE}.{kind}+xml"/>' for to, kind in kinds.items()
        )
        others = {
            "[Content_Types].xml": f'<Types xmlns="{_PACKAGE}/content-types"><Default Extension="rels" '
            f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{types}</Types>',
            "_rels/.rels": _relations([("officeDocument", "xl/workbook.xml")]),
            "xl/_rels/workbook.xml.rels": _relations(
                [*(("worksheet", part) for part in parts), ("styles", "styles.xml")]
            ),
            "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><workbookPr '
            f'date1904="{any(sheet.counts_from_1904 for sheet in sheets):d}"/><sheets>{listed}</sheets></workbook>',
            "xl/styles.xml": _styles(paddings),
        }
        for name, text in others.items():
            with archive.open(name, "w") as out:
                out.write(text.encode())
    return target
