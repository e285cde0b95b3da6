"""Turns text into a UTF-8 file, by its byte-order mark or by `read.encoding`. Nothing is guessed."""

import codecs
from pathlib import Path

from appendload.formats.faults import BadFile, Notes
from appendload.parallel import stop_if_asked
from appendload.refusal import Fix

_BOMS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def _decode(path: Path, encoding: str, target: Path) -> None:
    """Writes the text to `target` as UTF-8, or only checks it if it is UTF-8 already."""
    decoder = codecs.getincrementaldecoder(encoding)()
    with path.open("rb") as file, target.open("wb") as out:
        while block := file.read(1 << 20):
            stop_if_asked()
            text = decoder.decode(block)
            if encoding != "utf-8":
                out.write(text.encode())
        out.write(decoder.decode(b"", True).encode())


def _first_bad_line(path: Path, encoding: str) -> int | None:
    with path.open(encoding=encoding, errors="replace") as file:
        return next((number for number, line in enumerate(file, 1) if "\ufffd" in line), None)


def as_utf8(path: Path, declared: tuple[str, ...], target: Path, notes: Notes) -> Path:
    """The path of the same text in UTF-8. A byte-order mark outranks the declared encodings."""
    with path.open("rb") as file:
        start = file.read(4096)
    marked = [name for mark, name in _BOMS.items() if start.startswith(mark)][:1]
    encodings = marked or [name.removesuffix("-sig") for name in declared] or ["utf-8"]
    for encoding in encodings:
        try:
            # NULs are valid in most encodings, but so many are binary data, or UTF-16 without its mark.
            if start.decode(encoding, "ignore").count("\0") * 3 <= len(start):
                _decode(path, encoding, target)
                notes.detected["encoding"] = encoding
                return path if encoding == "utf-8" else target
        except UnicodeError:
            continue
    fix = Fix("read.encoding", when='to what the supplier uses, as in ["utf-8", "cp1252"], unless the file is damaged')
    line = None if encodings[0] in ("utf-16", "utf-32") else _first_bad_line(path, encodings[0])
    raise BadFile(f"it is not text in {' or '.join(encodings)}.", line, "encoding", [fix])
