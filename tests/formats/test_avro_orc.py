"""Avro and ORC."""

import io
import random
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import fastavro
import pyarrow as pa
import pytest
from pyarrow import orc
from support.reading import convert, error, rows

from appendload.errors import UsageError
from appendload.formats import limits

COLUMNS = {"id": "int", "v": "string", "day": "date", "at": "timestamptz", "pay": "decimal(10,2)", "x": "float"}
TYPES = {
    "id": "long",
    "v": ["null", "string"],
    "day": {"type": "int", "logicalType": "date"},
    "at": ["null", {"type": "long", "logicalType": "timestamp-micros"}],
    "pay": {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2},
    "x": "double",
}


def record(name, **types):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in types.items()]}


def avro(records, codec="null", **types):
    fastavro.writer(out := io.BytesIO(), record("row", **types), records, codec=codec, sync_interval=200)
    return out.getvalue()


def as_orc(table, **options):
    orc.write_table(table, out := io.BytesIO(), **options)
    return out.getvalue()


def random_records(rng):
    return [
        {
            "id": rng.randrange(-(2**63), 2**63),
            "v": rng.choice([None, "é", "1,5"]),
            "day": date.fromordinal(rng.randint(1, date.max.toordinal())),
            "at": datetime(1970, 1, 2, tzinfo=UTC) + timedelta(microseconds=rng.randrange(2**52)),
            "pay": Decimal(rng.randrange(-(10**9), 10**9)) / 100,
            "x": rng.choice([1.5, 1e-7, rng.random()]),
        }
        for _ in range(rng.randint(1, 30))
    ]


@pytest.mark.parametrize("seed", range(12))
def test_random_files_give_their_rows_and_fail_when_cut(seed):
    rng = random.Random(seed)
    records = random_records(rng)
    codec = ["null", "deflate", "bzip2", "xz", "snappy", "zstandard"][seed % 6]
    compression = ["uncompressed", "zlib", "snappy", "zstd"][seed % 4]
    whole_avro = avro(records, codec, **TYPES)
    for content in (whole_avro, as_orc(pa.Table.from_pylist(records).cast(ARROW), compression=compression)):
        result = convert(content, COLUMNS)
        assert result.values == [tuple(one.values()) for one in records], result.error
        assert result.lines == list(range(1, len(records) + 1))
        cut = content[: rng.randrange(1, len(content))]
        assert cut.endswith(whole_avro[-16:]) or error(cut, COLUMNS)  # An Avro file may end after any block.
        spoilt = bytearray(content)
        spoilt[rng.randrange(len(content))] ^= 0xFF
        convert(bytes(spoilt), COLUMNS)  # It may load or fail, but does not raise.


ARROW = pa.schema(
    zip(
        COLUMNS,
        [pa.int64(), pa.string(), pa.date32(), pa.timestamp("us", "UTC"), pa.decimal128(10, 2), pa.float64()],
        strict=True,
    )
)


def test_avro_nanoseconds_floats_and_far_times():
    nanos, millis = ({"type": "long", "logicalType": kind} for kind in ("local-timestamp-nanos", "timestamp-millis"))
    records = [{"t": 10**9 + 1000, "f": 0.1, "m": 0}, {"t": 0, "f": 0, "m": 2**63 - 1}]
    content = avro(records, t=nanos, f="float", m=millis)
    result = convert(content, {"t": "timestamp", "f": "decimal(5,2)", "m": "timestamptz"}, max_bad_rows=1)
    assert result.values == [(datetime(1970, 1, 1, 0, 0, 1, 1), Decimal("0.1"), datetime(1970, 1, 1, tzinfo=UTC))]
    assert result.reasons[0][0] == 2


def test_nested_fields_and_records():
    columns = {"id": "int", "to_city": "string"}
    records = [{"id": 1, "to": {"city": "a"}}, {"id": 2, "to": None}]
    for content in (
        avro(records, id="int", to=["null", record("to", city="string")]),
        as_orc(pa.Table.from_pylist(records)),
    ):
        assert rows(content, columns) == [(1, "a"), (2, None)]
    lines = {"type": "array", "items": record("line", v="string")}
    content = avro([{"lines": [{"v": "a"}, {"v": "b"}], "id": 1}], lines=lines, id="int")
    assert rows(content, read={"records": "lines"}) == [(1, "a"), (1, "b")]


def test_limits(monkeypatch):
    content = avro([{"id": 1, "v": "a" * (2 << 20)}], "deflate", id="int", v="string")
    assert "max_unpacked_mb" in error(content, read={"max_unpacked_mb": 1})
    monkeypatch.setattr(limits, "AVRO_BLOCK_BYTES", 1 << 20)
    assert "limit" in error(content)
    assert "holds itself" in error(avro([], id="int", v=["null", "row"]))
    far = as_orc(pa.table({"id": [1], "v": [datetime(9999, 12, 31)]}))
    assert "2261" in error(far) and rows(far, {"id": "int"}) == [(1,)]


def test_missing_extra_is_named(monkeypatch):
    content = avro([], id="int")
    monkeypatch.setitem(sys.modules, "fastavro", None)
    with pytest.raises(UsageError, match=r"\[avro\]"):
        convert(content)
