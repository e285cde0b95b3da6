"""Splits an Avro file into its header and its unpacked blocks.

fastavro can do this too, but it unpacks a block of any size, and takes a file that ends inside a count for whole.
"""

import bz2
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import IO

import pyarrow as pa

from appendload.formats import limits
from appendload.formats.faults import BadFile
from appendload.text import shown

MAGIC = b"Obj\x01"
_MARK_BYTES = 16


def _check_size(size: int) -> int:
    if size > limits.AVRO_BLOCK_BYTES:
        raise BadFile(
            f"the Avro has a block of more than {limits.AVRO_BLOCK_BYTES >> 20} MB, which is the limit, or is damaged. "
            "Ask the supplier for a file with smaller blocks.",
            code="limit",
        )
    return size


def _take(file: IO[bytes], size: int) -> bytes:
    if size < 0 or len(data := file.read(_check_size(size))) < size:
        raise EOFError("it ends too soon")
    return data


def _unsigned(file: IO[bytes]) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = _take(file, 1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number
    raise ValueError("a number is too long")


def _long(file: IO[bytes]) -> int:
    number = _unsigned(file)
    return (number >> 1) ^ -(number & 1)


def _snappy(data: bytes, most: int) -> bytes:
    size = _check_size(_unsigned(io.BytesIO(data)))
    plain: bytes = pa.decompress(data[:-4], size, "snappy", asbytes=True)
    if zlib.crc32(plain) != int.from_bytes(data[-4:]):
        raise ValueError("a checksum is wrong")
    return plain


def _zstandard(data: bytes, most: int) -> bytes:
    parts: list[bytes] = []
    with pa.input_stream(pa.py_buffer(data), compression="zstd") as stream:
        while most > 0 and (part := stream.read(1 << 17)):
            parts.append(part)
            most -= len(part)
    return b"".join(parts)


_CODECS: dict[str, Callable[[bytes, int], bytes]] = {
    "null": lambda data, most: data,
    "deflate": lambda data, most: zlib.decompressobj(-15).decompress(data, most),
    "bzip2": lambda data, most: bz2.BZ2Decompressor().decompress(data, most),
    "xz": lambda data, most: lzma.LZMADecompressor().decompress(data, most),
    "snappy": _snappy,
    "zstandard": _zstandard,
}


def header(file: IO[bytes]) -> dict[str, bytes]:
    """Reads the file's metadata. Like `blocks`, it raises ordinary errors if the file is damaged."""
    _take(file, len(MAGIC))
    found = {}
    while count := _long(file):
        if count < 0:
            _long(file)
        for _ in range(abs(count)):
            name = _take(file, _long(file)).decode()
            found[name] = _take(file, _long(file))
            _check_size(file.tell())
    return found


def blocks(file: io.BufferedReader, codec: str) -> Iterator[tuple[int, bytes]]:
    """The number of records and the bytes of each block that follows the header."""
    if codec not in _CODECS:
        raise BadFile(
            f"the Avro codec {shown(codec)} cannot be read. Ask the supplier for {', '.join(_CODECS)}.", code="format"
        )
    mark = _take(file, _MARK_BYTES)
    while file.peek(1):
        count, packed = _long(file), _take(file, _long(file))
        if _take(file, _MARK_BYTES) != mark:
            raise ValueError("a block does not end as it should")
        plain = _CODECS[codec](packed, limits.AVRO_BLOCK_BYTES + 1)
        if not 0 <= count <= _check_size(len(plain)):
            raise ValueError("a block's count is wrong")
        yield count, plain
