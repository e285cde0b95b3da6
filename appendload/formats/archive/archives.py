"""Lists and opens the members of zip and tar archives. A member's path is only a label, and no link is followed."""

import copy
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from appendload.errors import extra
from appendload.formats import limits
from appendload.formats.faults import ASK_SUPPLIER, BadFile

DEFLATE64 = 9
UNPACK_ERRORS = (
    EOFError,
    OSError,
    ValueError,
    RuntimeError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
    OverflowError,
)


@dataclass(frozen=True)
class Packed:
    """A member of an archive."""

    name: str
    blocks: Callable[[], Iterator[bytes]]
    is_file: bool = True
    """False for a link or a device, which has no content of its own."""


def damaged(kind: str, error: Exception) -> BadFile:
    if isinstance(error, RuntimeError):
        return BadFile(
            f"the {kind} is encrypted, or packed in a way that cannot be read. {ASK_SUPPLIER}.", code="encrypted"
        )
    return BadFile(f"the {kind} is cut off or damaged ({str(error)[:100] or type(error).__name__}). {ASK_SUPPLIER}.")


def check_member_count(count: int) -> None:
    if count > limits.ARCHIVE_MEMBERS:
        raise BadFile(
            f"it has more than {limits.ARCHIVE_MEMBERS:,} members, which is the limit. {ASK_SUPPLIER}.", code="limit"
        )


def blocks_of(opener: Callable[[], IO[bytes] | None]) -> Iterator[bytes]:
    with opener() or io.BytesIO() as source:
        while block := source.read(1 << 20):
            yield block


def _deflate64_blocks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """`zipfile` cannot inflate Deflate64, so it is asked for the packed bytes as if they were stored."""
    with extra("deflate64"):
        import inflate64

    stored = copy.copy(member)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
    del stored.CRC
    inflater, size, checksum = inflate64.Inflater(), 0, 0
    with archive.open(stored) as source:
        while size <= member.file_size and (packed := source.read(1024)):  # One byte can become 30,000.
            block = inflater.inflate(packed)
            size, checksum = size + len(block), zlib.crc32(block, checksum)
            yield block
    if (size, checksum) != (member.file_size, member.CRC):
        raise zipfile.BadZipFile("its size or checksum is wrong")


def zip_members(archive: zipfile.ZipFile) -> list[Packed]:
    return [
        Packed(
            member.filename,
            partial(_deflate64_blocks, archive, member)
            if member.compress_type == DEFLATE64
            else partial(blocks_of, partial(archive.open, member)),
        )
        for member in archive.infolist()
        if not member.filename.endswith("/")
    ]


def looks_like_tar(start: bytes) -> bool:
    """Old tars have no magic number, so this goes by the first header's checksum."""
    if b"\0" not in start[: tarfile.BLOCKSIZE]:
        return False
    try:
        tarfile.TarInfo.frombuf(start[: tarfile.BLOCKSIZE], "utf-8", "replace")
    except tarfile.TarError:
        return start[257:263] in (b"ustar\0", b"ustar ")
    return True


class _SmallReads(io.BufferedReader):
    """`tarfile` reads an extended header whole, whatever size it claims."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or not 0 <= size <= 1 << 20:
            raise tarfile.ReadError("a header is too long")
        return super().read(size)


def _listed(archive: tarfile.TarFile, file: IO[bytes]) -> list[Packed]:
    members = []
    for count, member in enumerate(archive, 1):
        check_member_count(count)
        if not member.isdir():
            blocks = partial(blocks_of, partial(archive.extractfile, member))
            members.append(Packed(member.name[:1000].removeprefix("./"), blocks, member.isreg()))
        member.name, member.linkname, member.pax_headers = "", "", {}  # Each can be a megabyte long.
    # `tarfile` takes a missing or broken header for the end of the archive. The true end is marked with zeros.
    file.seek(archive.offset)
    if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise tarfile.ReadError("its end mark is missing")
    while block := file.read(1 << 20):
        if block.strip(b"\0"):
            raise tarfile.ReadError("there is more after its end mark")
    return members


@contextmanager
def tar_members(path: Path) -> Iterator[list[Packed]]:
    """The members of a tar that is not compressed. Raises `BadFile` unless the tar is whole."""
    with _SmallReads(io.FileIO(path)) as file:
        try:
            members = _listed(tarfile.TarFile(fileobj=file, encoding="utf-8", errors="replace"), file)
        except (*UNPACK_ERRORS, IndexError) as error:
            raise damaged("tar", error) from None
        yield members
