"""Unpacks compressed files and archives, going by their first bytes."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from appendload.config import Reading
from appendload.formats import limits
from appendload.formats.archive import archives, member_choice
from appendload.formats.archive.archives import UNPACK_ERRORS, Packed, damaged
from appendload.formats.faults import ASK_SUPPLIER, BadFile, Notes
from appendload.formats.pgp_start import is_pgp
from appendload.parallel import stop_if_asked
from appendload.refusal import Fix
from appendload.text import shown, some

CODECS: dict[str, tuple[bytes, Callable[[Path], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", lambda path: pa.input_stream(path, compression="zstd")),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
}
Files = Iterator[tuple[str, Path]]


def codec_of(start: bytes) -> str | None:
    return next((kind for kind, (magic, _) in CODECS.items() if re.match(magic, start)), None)


def is_packed(start: bytes) -> bool:
    """Whether a file that starts so is compressed, a tar or a zip."""
    return bool(codec_of(start)) or archives.looks_like_tar(start) or start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


class Unpacker:
    """Unpacks into `scratch`, within a size limit. A member's own path is only a label, and is never written to."""

    def __init__(self, size: int, read: Reading, scratch: Path, notes: Notes) -> None:
        default = max(limits.UNPACKED_FLOOR, size * limits.UNPACKED_RATIO)
        self._limit = self._bytes_left = read.max_unpacked_mb << 20 if read.max_unpacked_mb else default
        self._glob, self._scratch, self._notes = read.member, scratch, notes
        self._left_out: list[str] = []
        self.several: list[str] = []
        """The members that are read from the archive, if it has more than one."""

    def count_unpacked(self, size: int) -> None:
        self.check_unpacked(size)
        self._bytes_left -= size

    def check_unpacked(self, size: int) -> None:
        if size > self._bytes_left:
            raise BadFile(
                f"it unpacks to more than {self._limit >> 20:,} MB, which is the limit for a file of its size.",
                code="limit",
                fixes=[Fix("read.max_unpacked_mb", when="if that is right")],
            )

    def files(self, path: Path) -> Files:
        """Each plain file inside, with its member name. A path is good only until the next is asked for."""
        found = False
        for file in self._files(path, "", 0, self._glob):
            found = True
            yield file
        if not found:
            raise BadFile(
                f"no member matches read.member = {shown(self._glob)}. "
                f"It has: {some(self._left_out, 30) or 'nothing'}.",
                code="member",
                fixes=[Fix("read.member", when="to one of those")],
            )

    def _files(self, path: Path, name: str, depth: int, glob: str | None) -> Files:
        """`glob` is `read.member`, until a member on the way in has matched it."""
        with path.open("rb") as file:
            start = file.read(512)
        if not is_packed(start):
            if not (glob and name):
                _refuse_pgp(start, name, depth)
                yield name, path
        elif depth > limits.NESTED_ARCHIVES:
            raise BadFile(
                f"it has archives nested more than {limits.NESTED_ARCHIVES} deep, which is the limit. {ASK_SUPPLIER}.",
                code="limit",
            )
        elif kind := codec_of(start):
            self._notes.detected["compression"] = kind
            inner = self._copy(archives.blocks_of(lambda: CODECS[kind][1](path)), f"{kind} data", depth)
            yield from self._files(inner, name, depth + 1, glob)
        elif archives.looks_like_tar(start):
            self._notes.detected["archive"] = "tar"
            self._bytes_left += path.stat().st_size if depth else 0  # Its members are counted instead.
            with archives.tar_members(path) as members:
                yield from self._members(members, "tar", name, depth, glob)
        else:
            yield from self._zipped(path, name, depth, glob)

    def _zipped(self, path: Path, name: str, depth: int, glob: str | None) -> Files:
        try:
            archive = zipfile.ZipFile(path)
        except UNPACK_ERRORS as error:
            raise damaged("zip or xlsx file", error) from None
        with archive:
            listed = archive.infolist()
            archives.check_member_count(len(listed))
            members, size = archives.zip_members(archive), sum(member.file_size for member in listed)
            is_workbook = "[Content_Types].xml" in archive.namelist()
            if is_workbook or not glob:
                self.count_unpacked(size)  # No member gives more than it declares.
                self._bytes_left += 0 if is_workbook else size  # Members are counted as they are unpacked instead.
            if is_workbook:
                needs_repacking = any(member.compress_type == archives.DEFLATE64 for member in listed)
                yield name, self._repack(members, depth) if needs_repacking else path
                return
            self._notes.detected["compression"] = "zip"
            yield from self._members(members, "zip", name, depth, glob)

    def _members(self, members: list[Packed], kind: str, name: str, depth: int, glob: str | None) -> Files:
        def label(member: Packed) -> str:
            return f"{name}/{member.name}" if name else member.name

        picked = [member for member in members if not glob or member_choice.matches(label(member), glob)]
        chosen = member_choice.to_read(picked, picked=bool(glob))
        if not chosen and not glob:
            only = some(member.name[:200] for member in members) or "nothing"
            raise BadFile(
                f"the {kind} has no data member, only: {only}.",
                code="member",
                fixes=[Fix("read.member", when="if one of those is the data")],
            )
        is_chosen = set(chosen)
        if skipped := [member for member in picked if member not in is_chosen]:
            self._notes.detected["skipped_members"] = [member.name[:200] for member in skipped[:100]]
        headers = {member_choice.first_line(member) for member in chosen[:20]} - {b""} if skipped and not glob else ()
        if unread := [
            shown(label(member), 200) for member in skipped if headers and member_choice.first_line(member) in headers
        ]:
            raise BadFile(
                f"{some(unread, 20)} would be passed over for its name, but has the same header as the data.",
                code="member",
                fixes=[Fix("read.member", when="to the members to read")],
            )
        if len(chosen) > 1:
            self.several = [label(member)[:200] for member in chosen]
        for member in members:
            if member not in is_chosen:
                self._left_out += [label(member)[:200] + ("" if member.is_file else " (a link)")]
                if not (glob and member.is_file and member_choice.is_archive(member.name)):
                    continue
            inner = self._copy(member.blocks(), f"{kind} member {shown(label(member))}", depth)
            yield from self._files(inner, label(member)[:200], depth + 1, None if member in is_chosen else glob)

    def _repack(self, members: list[Packed], depth: int) -> Path:
        """The same workbook in a zip that any library can read."""
        target = self._scratch / f"unpacked{depth}"
        with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for member in members:
                with archive.open(member.name, "w", force_zip64=True) as out:
                    out.writelines(_checked(member.blocks(), "xlsx file"))
        return target

    def _copy(self, blocks: Iterator[bytes], what: str, depth: int) -> Path:
        target = self._scratch / f"unpacked{depth}"
        with target.open("wb") as out:
            for block in _checked(blocks, what):
                self.count_unpacked(len(block))
                out.write(block)
        return target


def _refuse_pgp(start: bytes, name: str, depth: int) -> None:
    if is_pgp(start) and depth:
        raise BadFile(
            f"{f'its member {shown(name)}' if name else 'what it holds'} is a PGP message, and decrypt opens only a "
            "whole file. Ask the supplier to pack first, and encrypt last.",
            code="encrypted",
        )
    if is_pgp(start):
        raise BadFile(
            "it is encrypted or signed with PGP.", code="encrypted", fixes=[Fix("decrypt.key_file", when="to open it")]
        )


def _checked(blocks: Iterator[bytes], what: str) -> Iterator[bytes]:
    """Blames the file for errors in reading it. A full disk is no fault of the file, so writes stay outside."""
    try:
        for block in blocks:
            stop_if_asked()
            yield block
    except UNPACK_ERRORS as error:
        raise damaged(what, error) from None
