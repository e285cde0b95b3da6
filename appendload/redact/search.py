"""Looks for distinctive values in text and in bytes, through encodings and escapes."""

import html
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from appendload.formats.archive.unpack import is_packed
from appendload.formats.pgp_start import is_pgp
from appendload.redact.matcher import Matcher, salted, words_of

_WORD = re.compile(r"\w(?:[\w@.+-]*\w)?")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|_x([0-9a-fA-F]{4})_|%(40)|\\[ntrbf]|\\(.)")
_TAG = re.compile(r"<!\[CDATA\[|\]\]>|<[^<>]*>")
_OVERLAP = 4096


def unescaped(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        code = found[1] or found[2] or found[3]
        return chr(int(code, 16)) if code else found[4] or " "

    if "\\" in text or "_x" in text or "%40" in text:
        text = _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return html.unescape(text)


def occurrences(text: str, matcher: Matcher) -> int:
    """How often distinctive values stand in the text, as it is written."""
    if (
        not matcher.phrases
        or not matcher.may_mention(pa.array([text.encode(errors="replace")], pa.string()))[0].as_py()
    ):
        return 0
    words = words_of(text)
    is_phrase = lru_cache(100_000)(lambda phrase: salted(matcher.salt, phrase) in matcher.phrases)
    return sum(
        is_phrase(" ".join(words[start : start + length]))
        for length in matcher.phrase_lengths
        for start in range(len(words) - length + 1)
    )


def has_value(text: str, matcher: Matcher) -> bool:
    """Whether a distinctive value stands in the text, even if it is escaped or has markup within it."""
    readings = {text, unescaped(text), unescaped(_TAG.sub("", text))}
    if len(text) < 500:
        return any(map(matcher.is_in, readings))
    return any(occurrences(reading, matcher) for reading in readings)


def name_has_value(name: str, matcher: Matcher) -> bool:
    """In a name such as export_ann@example.org.csv, the value is not a word of its own."""
    starts = [0, *(found.end() for found in re.finditer("[_-]", name))][:12]
    ends = [len(name), *(found.start() for found in re.finditer("[_.-]", name))][:16]
    parts = {name[start:end] for start in starts for end in ends} | {re.sub("[_.-]", " ", name)}
    return any(has_value(part, matcher) for part in parts)


def redacted(text: str, matcher: Matcher) -> str:
    """The text with an x for each character of a distinctive value, so that fixed widths still fit."""
    words = list(_WORD.finditer(text))
    for length in matcher.phrase_lengths:
        for start in range(len(words) - length + 1):
            run = words[start : start + length]
            if salted(matcher.salt, " ".join(word[0].lower() for word in run)) in matcher.phrases:
                for word in run:
                    text = text[: word.start()] + "x" * len(word[0]) + text[word.end() :]
    return text


def file_blocks(path: Path, size: int = 1 << 20) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, size), b"")


def bytes_have_value(blocks: Iterable[bytes], matcher: Matcher) -> bool:
    """For bytes in an unknown encoding or format."""
    tail = b""
    for block in blocks if matcher.phrases else ():
        block, tail = tail + block, block[-_OVERLAP:]
        texts = {block.decode(errors="replace"), block.decode("cp1252", "replace")}
        if is_binary := b"\0" in block:
            texts |= {block[at:].decode(name, "replace") for at in (0, 1) for name in ("utf-16-le", "utf-16-be")}
            texts.add(block.replace(b"\0", b"").decode("latin-1"))
        if any(has_value(text, matcher) for text in texts):
            return True
        # In binary formats, the bytes around a text may happen to be letters.
        lowered = [text.lower() for text in texts] if is_binary and matcher.phrase_texts else []
        if any(phrase in text for text in lowered for phrase in matcher.phrase_texts or ()):
            return True
    return False


def may_be_in(data: bytes | pa.Buffer, matcher: Matcher) -> bool:
    """`Matcher.may_mention` for one long text."""
    buffer = pa.py_buffer(data)
    offsets = pa.array([0, buffer.size], pa.int64()).buffers()[1]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, buffer])
    return bool(pc.any(matcher.may_mention(whole)).as_py())


def may_mention(raw: Path, matcher: Matcher, scratch: Path) -> bool:
    """False only if no distinctive value can stand anywhere in the file. It is sure only of plain text."""
    if not matcher.phrases:
        return False
    if not matcher.phrase_texts:
        return True
    # Looking for one byte is many times faster than any pattern, and case does not change these.
    marks = {frozenset(re.sub("[^0-9@.+_-]", "", phrase).encode()) for phrase in matcher.phrase_texts}
    tail = b""
    for block in file_blocks(raw):
        if not tail and (is_packed(block[:512]) or re.match(rb"(\xef\xbb\xbf)?\s*<|PAR1|ORC|Obj\x01", block)):
            return True
        if not tail and is_pgp(block):
            return True
        if not tail and not block.isascii() and b"\n" not in block and b"\r" not in block:  # Such as EBCDIC.
            return True
        block, tail = tail + block, block[-_OVERLAP:]
        if any(sign in block for sign in (b"\0", b"\\", b"\x1b")):
            return True
        if any(block.find(sign[:1]) >= 0 and sign in block for sign in (b"&#", b"%40", b"+A", b"_x0")):
            return True
        if b"&" in block and re.search(rb"&\w+;", block):
            return True
        present = {mark for mark in frozenset().union(*marks) if mark in block}
        if any(mark <= present for mark in marks) and may_be_in(block, matcher):
            return True
    return False
