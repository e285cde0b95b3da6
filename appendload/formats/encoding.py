"""Turns text in any encoding into a UTF-8 file."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from appendload.formats.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.parallel import stop_if_asked

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Letters and punctuation in UTF-8. Real cp1252 text all but never has these pairs.
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5\xd0\xd1][\x80-\xbf]|[\xe1-\xef][\x80-\xbf]{2}|\xf0\x9f[\x80-\xbf]{2}")
# Some programs write an empty string as one NUL. Any NUL that is not between marks or spaces is a sign of binary data.
_STRAY_NUL = re.compile(rb"\0(?:(?<=[^%s]\0)|(?=[^%s]))" % ((rb"\s\x01\x1f!-/:-@\[-`{-~",) * 2))


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            stop_if_asked()
            yield block


def _utf16_without_bom(start: bytes) -> str | None:
    if not _STRAY_NUL.search(start):
        return None
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) // 8 and min(even, odd) <= max(even, odd) // 8:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _evident_encoding(start: bytes) -> str | None:
    """The encoding that a file's first bytes show, if they show one."""
    for bom, name in _BOMS.items():
        if start.startswith(bom):
            return name
    return "utf-8" if start.startswith(codecs.BOM_UTF8) else _utf16_without_bom(start)


def _decode(path: Path, encoding: str, target: Path) -> int | None:
    """Writes the text to `target` as UTF-8, or only checks it if it is UTF-8 already.

    Returns the offset of the first bad byte, or None if there is none.
    """
    decoder, offset, previous = codecs.getincrementaldecoder(encoding)(), 0, b""
    with target.open("wb") as out:
        try:
            for block in _blocks(path):
                if encoding != "utf-8":
                    block_as_utf8 = decoder.decode(block).encode()
                    out.write(block_as_utf8)
                else:
                    block_as_utf8 = block
                    if not block.isascii() or decoder.getstate()[0]:
                        decoder.decode(block)
                has_nul = b"\0" in block_as_utf8 or previous == b"\0"
                if has_nul and (stray := _STRAY_NUL.search(previous + block_as_utf8)):
                    return offset + (stray.start() - len(previous) if encoding == "utf-8" else max(block.find(0), 0))
                previous = block_as_utf8[-1:] or previous
                offset += len(block)
            out.write(decoder.decode(b"", True).encode())
        except UnicodeError as error:
            return offset + getattr(error, "start", 0)
    return None


def _line_at(path: Path, offset: int) -> int:
    line = 1
    for block in _blocks(path):
        line += block.count(b"\n", 0, max(offset, 0))
        offset -= len(block)
        if offset <= 0:
            break
    return line


def _is_nul(path: Path, offset: int) -> bool:
    with path.open("rb") as file:
        file.seek(max(offset, 0))
        return file.read(1) == b"\0"


def as_utf8(path: Path, declared: tuple[str, ...], target: Path, notes: Notes) -> Path:
    """The path of the same text in UTF-8. A byte-order mark outranks the declared encodings."""
    with path.open("rb") as file:
        start = file.read(4096)
    evident = _evident_encoding(start)
    if evident:
        candidates = [evident]
    elif declared:
        candidates = [name.removesuffix("-sig") for name in declared]
    else:
        candidates = ["utf-8", "cp1252"]

    offset = 0
    for encoding in candidates:
        guessed = encoding == "cp1252" and not declared
        if guessed and any(map(_UTF8_LETTER.search, _blocks(path))):
            raise BadFile(
                f"it is UTF-8 in places, but not here, so it is damaged or mixes encodings. {ASK_SUPPLIER}, "
                "or set read.encoding.",
                _line_at(path, offset),
            )
        if (bad := _decode(path, encoding, target)) is None:
            if guessed:
                notes.warn("it is not valid UTF-8, so it was read as cp1252. Set read.encoding if that is wrong.")
            notes.detected["encoding"] = encoding
            return path if encoding == "utf-8" else target
        offset = bad
        if encoding == "utf-8" and not declared and _is_nul(path, offset):
            raise BadFile(
                f"it is not text, or is damaged: byte {offset + 1:,} is NUL. "
                f"Set read.encoding or read.format. Otherwise, {ASK_SUPPLIER.lower()}.",
                _line_at(path, offset),
            )
    raise BadFile(
        f"it is not text in {' or '.join(candidates)}: byte {offset + 1:,} is NUL or invalid. "
        f"Set read.encoding or read.format. Otherwise, {ASK_SUPPLIER.lower()}.",
        _line_at(path, offset),
    )
