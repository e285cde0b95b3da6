"""Unpacks everything in a file, whether a load reads it or not, and packs it again."""

import re
import tarfile
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from appendload.config import Reading
from appendload.formats import limits
from appendload.formats.archive import archives
from appendload.formats.archive.archives import UNPACK_ERRORS, Packed
from appendload.formats.archive.unpack import CODECS, Unpacker, codec_of, is_packed
from appendload.formats.faults import BadFile, Notes
from appendload.formats.pgp_start import is_pgp
from appendload.parallel import stop_if_asked
from appendload.redact.erased_copy import Identity, add_file
from appendload.redact.matcher import Matcher
from appendload.redact.search import bytes_have_value, file_blocks, name_has_value

warnings.filterwarnings("ignore", "Duplicate name", module="zipfile")  # An archive keeps both members.


@dataclass
class Unpacked:
    """A plain file, or an archive with its `members`."""

    name: str
    """Its name in the archive that will hold it."""
    path: Path
    identity: Identity = ("", 0)
    new_identity: Identity = ("", 0)
    members: list["Unpacked"] | None = None


@dataclass
class Contents:
    matcher: Matcher
    read: Reading
    scratch: Path
    files: list[Unpacked] = field(default_factory=list)
    has_value: bool = False
    """Whether a name, a comment or another note of a container has a distinctive value."""
    is_damaged: bool = False
    """Then `files` has what could be salvaged."""

    def unpack(self, path: Path) -> Unpacked:
        self._limit = Unpacker(path.stat().st_size, self.read, self.scratch, Notes())
        self._copies = 0
        self._met: Counter[tuple[bool, str]] = Counter()
        return self._unpack(path, "", "", "", 0)

    def _identity(self, label: str, is_new: bool) -> Identity:
        self._met[is_new, label] += 1
        return label, self._met[is_new, label] - 1

    def _unpack(self, path: Path, name: str, label: str, new_label: str, depth: int) -> Unpacked:
        with path.open("rb") as file:
            start = file.read(1 << 16)
        if is_packed(start[:512]):
            try:
                if depth > limits.NESTED_ARCHIVES:
                    raise BadFile("it is nested too deep")
                if kind := codec_of(start):
                    self._note_gzip_header(start)
                    inner = self._copy(_small_blocks(kind, path))
                    return self._unpack(inner, name, label, new_label, depth + 1)
                if (members := self._members(path, start, label, new_label, depth)) is not None:
                    return Unpacked(name, path, members=members)
            except (BadFile, *UNPACK_ERRORS) as error:
                _raise_if_ours(error)
                self.is_damaged = True
        self.is_damaged |= is_pgp(start)
        self.files.append(Unpacked(name, path, self._identity(label, False), self._identity(new_label, True)))
        return self.files[-1]

    def _members(self, path: Path, start: bytes, label: str, new_label: str, depth: int) -> list[Unpacked] | None:
        """None for a workbook."""
        if archives.looks_like_tar(start[:512]):
            with archives.tar_members(path) as members, tarfile.open(path, "r:") as tar:
                for member in tar:
                    self._note(member.name, member.linkname, member.uname, member.gname, *member.pax_headers.values())
                return self._each(members, label, new_label, depth)
        with zipfile.ZipFile(path) as archive:
            archives.check_member_count(len(archive.infolist()))
            if "[Content_Types].xml" in archive.namelist():
                self._limit.count_unpacked(sum(member.file_size for member in archive.infolist()))
                return None
            self._note(
                archive.comment, *(note for member in archive.infolist() for note in (member.filename, member.comment))
            )
            self.has_value |= bytes_have_value(
                [b"\0".join(member.extra for member in archive.infolist())], self.matcher
            )
            return self._each(archives.zip_members(archive), label, new_label, depth)

    def _each(self, members: list[Packed], label: str, new_label: str, depth: int) -> list[Unpacked]:
        found = []
        for number, member in enumerate((member for member in members if member.is_file), 1):
            name = "/".join(self._clean_name(part, number) for part in member.name.split("/"))
            labels = (f"{outer}/{own}" if outer else own for outer, own in ((label, member.name), (new_label, name)))
            old, new = (label[:200] for label in labels)
            found.append(self._unpack(self._copy(member.blocks()), name, old, new, depth + 1))
        return found

    def _clean_name(self, name: str, number: int) -> str:
        """It keeps what decides whether a member is read: a leading dot, and the extension."""
        if not name_has_value(name, self.matcher):
            return name
        extension = re.search(r"(\.[A-Za-z0-9]{1,7})?(\.(gz|bz2|xz|zst))?$", name)
        return f"{'.' if name.startswith('.') else ''}erased-{number}{extension[0] if extension else ''}"

    def _note(self, *notes: str | bytes) -> None:
        for note in filter(None, notes if self.matcher.phrases else ()):
            text = note if isinstance(note, str) else note.decode(errors="replace")
            self.has_value |= any(name_has_value(part, self.matcher) for part in text.split("/"))

    def _note_gzip_header(self, start: bytes) -> None:
        if not start.startswith(b"\x1f\x8b") or len(start) < 12:
            return
        flags, rest = start[3], start[10:]
        if flags & 4:
            size = 2 + int.from_bytes(rest[:2], "little")
            self.has_value |= bytes_have_value([rest[:size]], self.matcher)
            rest = rest[size:]
        for note in rest.split(b"\0")[: (flags & 24).bit_count()]:
            self._note(note, note.decode("latin-1"))

    def _copy(self, blocks: Iterator[bytes]) -> Path:
        self._copies += 1
        with (target := self.scratch / f"part{self._copies}").open("wb") as out:
            try:
                for block in blocks:
                    stop_if_asked()
                    self._limit.check_unpacked(out.tell() + len(block))
                    out.write(block)
            except (BadFile, *UNPACK_ERRORS) as error:
                _raise_if_ours(error)
                self.is_damaged = True
        with target.open("rb") as file:
            if not is_packed(file.read(512)):  # Else its members are counted.
                self._limit.count_unpacked(target.stat().st_size)
        return target

    def salvage_has_value(self) -> bool:
        return self.has_value or any(salvage_has_value(file.path, self.matcher) for file in self.files)


def _raise_if_ours(error: Exception) -> None:
    """A full disk is no fault of the file."""
    if isinstance(error, OSError) and error.errno in (5, 28, 122):
        raise error


def _small_blocks(kind: str, path: Path) -> Iterator[bytes]:
    """`read1` gives what there is before the place where a file is cut off."""
    with CODECS[kind][1](path) as source:
        while block := source.read(1 << 14) if kind == "zstd" else source.read1(1 << 20):
            yield block


def salvage_has_value(path: Path, matcher: Matcher) -> bool:
    return bytes_have_value(file_blocks(path), matcher) or bytes_have_value(_inflated(path), matcher)


def _inflated(path: Path) -> Iterator[bytes]:
    """The start of each member of a zip, found without the zip's directory, which a cut one lacks."""
    with path.open("rb") as file:
        data = file.read(64 << 20) if file.peek(4).startswith(b"PK\x03\x04") else b""
    for found in islice(re.finditer(rb"PK\x03\x04.{4}\x08\0.{16}(..)(..)", data, re.DOTALL), 100):
        start = found.end() + sum(int.from_bytes(size, "little") for size in found.groups())
        with suppress(zlib.error):
            yield zlib.decompressobj(-15).decompress(memoryview(data)[start:], 16 << 20)


def pack(unpacked: Unpacked, replaced: Mapping[Identity, Path], scratch: Path) -> Path:
    """The file again. Each archive becomes a zip, and nothing is compressed, since the erased copy as a whole is."""
    if unpacked.members is None:
        return replaced.get(unpacked.identity, unpacked.path)
    paths = [pack(member, replaced, scratch) for member in unpacked.members]
    target = scratch / f"packed{len(list(scratch.glob('packed*')))}"
    with zipfile.ZipFile(target, "w") as archive:
        for member, path in zip(unpacked.members, paths, strict=True):
            add_file(archive, member.name, path)
    return target
