"""Searches every byte of a lake, inside whatever packs or encodes it."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc


def unpacked(data):
    yield data
    if data[:4] == b"PAR1":
        yield str(pq.read_table(io.BytesIO(data)).to_pylist()).encode()
    elif data[:3] == b"ORC":
        yield str(orc.read_table(io.BytesIO(data)).to_pylist()).encode()
    elif data[:4] == b"PK\x03\x04":
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            for name in archive.namelist():
                yield from unpacked(archive.read(name))
    elif data[:4] == b"Obj\x01":
        yield str(list(fastavro.reader(io.BytesIO(data)))).encode()
    elif data[257:262] == b"ustar":
        with tarfile.open(fileobj=io.BytesIO(data)) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                yield from unpacked(archive.extractfile(member).read())
    elif data[:4] == b"\x28\xb5\x2f\xfd":
        yield from unpacked(pa.input_stream(pa.py_buffer(data), "zstd").read())
    else:
        for magic, codec in ((b"\x1f\x8b", gzip), (b"BZh", bz2), (b"\xfd7zXZ", lzma)):
            if data.startswith(magic):
                yield from unpacked(codec.decompress(data))


def has_any(data, texts):
    escaped = {text.lower().replace("@", at) for text in texts for at in ("@", "\\u0040", "&#64;")}
    spellings = [text.encode(encoding).lower() for text in escaped for encoding in ("utf-8", "utf-16-le", "cp037")]
    return any(spelling in inner.lower() for inner in unpacked(data) for spelling in spellings)


def holding(folder, *texts):
    """The files below the folder that have one of the texts."""
    return [path for path in sorted(folder.rglob("*")) if path.is_file() and has_any(path.read_bytes(), texts)]
