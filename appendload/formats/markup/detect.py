"""Tells XML and HTML from other text by their first bytes, and finds the encoding that they declare."""

import codecs
import re
from pathlib import Path

from appendload.formats.faults import BadFile
from appendload.refusal import Fix
from appendload.text import shown

_PROLOGUE = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|<\?[^>]*>|<!--.*?-->)*+", re.DOTALL)
_NAME = rb"[A-Za-z_\x80-\xff][-\w.:\x80-\xff]*+"
_PAGE = re.compile(rb"<!doctype\s+html|<(html|head)(\s|>(?![,;|]))|<(meta|link|script|style)\s+[-\w]+=", re.I)
_FRAGMENT = re.compile(rb"<(table|body|div|span|center|form|font|style|title|h[1-6]|[pb]|br)[\s/>]", re.I)
_ROW = re.compile(rb"<tr(\s[^<>]*)?>\s*<t[dh][\s>]|<thead[\s>]", re.I)
_FIRST_CELL = re.compile(rb"<[^<>]*>([^<>\n]*</\w+>)?[,;|]")
_XML_ENCODING = re.compile(rb"\s*<\?xml\s[^>]*?encoding\s*=\s*[\"']([-\w.:]+)")
_META_CHARSET = re.compile(rb"<meta\s[^<>]*?charset\s*=\s*[\"']?([-\w.:]+)", re.I)


def _after_prologue(start: bytes) -> bytes:
    return _PROLOGUE.sub(b"", start, count=1) if b"<" in start[:1000] else b""


def looks_like_html(start: bytes, name: str) -> bool:
    """A bare `<table>` is HTML only if it has HTML's rows and cells: XML may use that name too."""
    body = _after_prologue(start)
    return bool(_PAGE.match(body) or (_FRAGMENT.match(body) and not _FIRST_CELL.match(body) and _ROW.search(body)))


def looks_like_xml(start: bytes, name: str) -> bool:
    """A bracket is not enough: a CSV header can be `<DATE>,<OPEN>`, with commas or tabs."""
    if re.match(rb"(\xef\xbb\xbf)?\s*<\?xml\s", start):
        return True
    body = _after_prologue(start)
    if re.match(rb"<!DOCTYPE\s|<%b\s*/>\s*$|<(%b)>[^<]*</\1>\s*$" % (_NAME, _NAME), body):
        return True
    if _FIRST_CELL.match(body):
        return False
    if re.match(rb"<%b\s+%b\s*=\s*[\"']" % (_NAME, _NAME), body):
        return True
    if not re.match(rb"<%b\s*>\s*<" % _NAME, body):
        return False
    opened = re.findall(rb"<(%b)" % _NAME, body)[:200]
    return any(b"</%b>" % tag in body for tag in opened) or bool(re.match(rb"(<[^<>]*>\s*)*?<[^<>]*(/>|=)", body))


def declared_encoding(path: Path) -> tuple[str, ...]:
    """The encodings to try for XML or HTML that names its own. Empty for any other file."""
    with path.open("rb") as file:
        start = file.read(4096)
    is_html = looks_like_html(start, "")
    found = _XML_ENCODING.match(start) or (_META_CHARSET.search(start) if is_html else None)
    if not found:
        return ()
    name = found[1].decode()
    try:
        written = "<?xml".encode(name)
    except (LookupError, UnicodeError):
        if is_html or name.lower() == "unicode":
            return ()
        raise BadFile(
            f"it declares the encoding {shown(name)}, which is unknown.", code="encoding", fixes=[Fix("read.encoding")]
        ) from None
    if written != b"<?xml":  # Some programs declare UTF-16 whatever they write.
        return ()
    name = codecs.lookup(name).name
    if is_html and name == "utf-8":
        return ()
    return ("cp1252", "iso8859-1") if is_html and name in ("iso8859-1", "ascii") else (name,)
