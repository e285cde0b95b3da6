"""Times written as counts, with a zone's abbreviation, or with too many digits."""

import io
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.reading import convert, error, rows

from appendload.config import Column
from appendload.formats import limits

START = datetime(1970, 1, 1)
UNITS = {"epoch_days": 86_400_000_000, "epoch_s": 1_000_000, "epoch_ms": 1_000, "epoch_us": 1}


def text(*cells):
    return "id\tv\n" + "".join(f"{number}\t{cell}\n" for number, cell in enumerate(cells))


def parquet(values, **options):
    out = io.BytesIO()
    pq.write_table(pa.table({"id": range(len(values)), "v": values}), out, **options)
    return out.getvalue()


def int96(values):
    return parquet(values, use_deprecated_int96_timestamps=True, store_schema=False)


def workbook(cells, from_1904=False):
    book, out = openpyxl.Workbook(), io.BytesIO()
    if from_1904:
        book.epoch = datetime(1904, 1, 1)
    for row in [("id", "v"), *enumerate(cells)]:
        book.active.append(row)
    book.save(out)
    return out.getvalue()


def jsonl(cells):
    return "".join(f'{{"id": {number}, "v": {cell}}}\n' for number, cell in enumerate(cells))


def columns(kind, **settings):
    return {"id": "int", "v": {"type": kind, **settings}}


def values(content, declared, **settings):
    return [value for _, value in rows(content, declared, **settings)]


@pytest.mark.parametrize("spelling", UNITS)
@pytest.mark.parametrize("seed", range(2))
def test_counts_since_1970_are_exact_in_every_format(spelling, seed):
    rng, unit = random.Random(seed), UNITS[spelling]
    least, greatest = ((end - START) // timedelta(microseconds=unit) for end in (datetime.min, datetime.max))
    counts = [least, greatest, 0, -1, *(rng.randint(least, greatest) // 10 ** rng.randrange(6) for _ in range(60))]
    want = [START + timedelta(microseconds=count * unit) for count in counts]
    declared = columns("timestamp", formats=[spelling])
    for content in (text(*counts), jsonl(counts), parquet(counts)):
        assert values(content, declared) == want
    small = {count: moment for count, moment in zip(counts, want, strict=True) if abs(count) < 2**53}
    assert values(workbook(small), declared) == list(small.values())
    result = convert(text(*counts, least - 1, greatest + 1, 10**30), declared, max_bad_rows=3)
    assert [value for _, value in result.values] == want
    assert all("outside the years" in reason for _, reason in result.reasons)


@pytest.mark.parametrize("seed", range(2))
def test_fractions_of_a_second_are_exact_and_in_utc(seed):
    rng = random.Random(seed)
    counts = [rng.randint(-(10**16), 10**17) for _ in range(100)]
    cells = [Decimal(count).scaleb(-6) for count in counts]
    want = [START.replace(tzinfo=UTC) + timedelta(microseconds=count) for count in counts]
    for content in (text(*cells), jsonl(cells)):
        assert values(content, columns("timestamptz", formats=["epoch_s"]), timezone="Asia/Tokyo") == want


@pytest.mark.parametrize("seed", range(2))
def test_serial_numbers_give_the_time_that_excel_shows(seed):
    rng = random.Random(seed)
    want = [datetime(1900, 3, 1) + timedelta(milliseconds=rng.randrange(6 * 10**12)) for _ in range(100)]
    serials = [(moment - datetime(1899, 12, 30)) / timedelta(days=1) for moment in want]
    for content in (text(*serials), jsonl(serials), parquet(serials), workbook(serials)):
        assert values(content, columns("timestamp", formats=["excel"])) == want


def test_excels_calendars():
    declared = columns("date", formats=["excel"])
    result = convert(text(1, 59, 60, 61, 46023, 0, -1, 46023.5, 20260101), declared, max_bad_rows=5)
    days = [date(1900, 1, 1), date(1900, 2, 28), date(1900, 3, 1), date(2026, 1, 1)]
    assert [value for _, value in result.values] == days
    assert values(text(61, 46023), declared) == days[2:]
    assert values(workbook([46023 - 1462, days[3], "2026-01-01"], from_1904=True), declared) == [days[3]] * 3
    local = values(text("46023,5"), columns("timestamptz", formats=["excel"]), timezone="Europe/Berlin")
    assert local == [datetime(2026, 1, 1, 11, tzinfo=UTC)]


@pytest.mark.parametrize(
    "settings",
    [
        {"type": "string", "truncate": True},
        {"type": "date", "truncate": True},
        {"type": "int", "formats": ["epoch_s"]},
        {"type": "date", "formats": ["epoch"]},
        {"type": "timestamp", "formats": ["epoch_s", "epoch_ms"]},
    ],
)
def test_settings_that_make_no_sense_are_refused(settings):
    with pytest.raises(ValueError, match=r"truncate|epoch_s|formats"):
        Column.model_validate(settings)


@pytest.mark.parametrize(
    ("content", "formats"),
    [
        (text("1969-12-31T23:59:59.9999999"), []),
        (text("31 Dec 1969 11:59:59,999999999 PM"), []),
        (text("1969-12-31-23.59.59.999999999"), ["%Y-%m-%d-%H.%M.%S.%f"]),
        (text("1969-12-31T23:59:59.9999999"), ["%d/%m/%y"]),
        (text("-0.0000001"), ["epoch_s"]),
        (parquet(pa.array([-1], pa.timestamp("ns"))), []),
        (int96(pa.array([-1], pa.timestamp("ns"))), []),
    ],
    ids=range(7),
)
def test_digits_past_the_microsecond_need_truncate(content, formats):
    assert "truncate = true" in error(content, columns("timestamp", formats=formats))
    want = [datetime(1969, 12, 31, 23, 59, 59, 999999)]
    assert values(content, columns("timestamp", formats=formats, truncate=True)) == want


def test_abbreviations_of_the_feeds_zone_settle_the_repeated_hour():
    cells = text(
        "2026-11-01 01:30 PDT", "Nov 1, 2026 1:30 AM PST", "Sun Nov 01 01:30:00 PST 2026", "2026-11-01 2:30 PT"
    )
    found = values(cells, columns("timestamptz"), timezone="America/Los_Angeles")
    assert [moment.hour for moment in found] == [8, 9, 9, 10]
    declared = columns("timestamptz", formats=["%d.%m.%y %H:%M"])
    found = values(text("25.10.26 02:30 CEST", "25.10.26 02:30 CET"), declared, timezone="Europe/Berlin")
    assert [moment.hour for moment in found] == [0, 1]


@pytest.mark.parametrize(
    ("cell", "kind", "cause"),
    [
        ("2026-01-05 10:00 EST", "timestamptz", "not an abbreviation of the feed's timezone"),
        ("2026-07-05 10:00 PST", "timestamptz", "is on PDT"),
        ("2026-11-01 01:30 PT", "timestamptz", "happens twice"),
        ("2026-01-05 10:00 PST", "timestamp", "declare the column timestamptz"),
    ],
)
def test_abbreviation_that_does_not_fit_is_refused_with_the_cause(cell, kind, cause):
    assert cause in error(text(cell), columns(kind), timezone="America/Los_Angeles")


@pytest.mark.parametrize("block", [40, 1 << 20])
def test_int96_keeps_far_years_and_is_in_utc(block, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", block)
    moments = [datetime.min, datetime.max, None, datetime(2026, 3, 8, 2, 30, 0, 1), datetime(1500, 1, 1, 0, 0, 0, 999)]
    zone = {"timezone": "America/New_York"}
    assert values(int96(moments), columns("timestamp"), **zone) == moments
    assert values(int96(moments), columns("timestamptz"), **zone) == [
        one and one.replace(tzinfo=UTC) for one in moments
    ]
    assert values(int96(moments), columns("string"))[1] == "9999-12-31 23:59:59.999999000"
    nested = int96([{"at": moment, "n": 1} for moment in moments])
    assert values(nested, columns("timestamp", aliases=["v.at"])) == moments
    result = convert(int96(pa.array([1000, 1001], pa.timestamp("ns"))), columns("timestamptz"), max_bad_rows=1, **zone)
    assert result.values == [(0, datetime(1970, 1, 1, 0, 0, 0, 1, UTC))]
    assert "outside the years" in error(int96(pa.array([10**15], pa.timestamp("ms"))), columns("timestamp"))


def test_parquet_whose_footer_says_no_rows():
    whole = parquet(list(range(37)), row_group_size=20)
    before, _, after = whole.rpartition(b"\x16\x4a\x19")  # The footer's count of 37 rows.
    assert pq.read_metadata(io.BytesIO(zero := before + b"\x16\x00\x19" + after)).num_rows == 0
    assert values(zero, columns("int")) == list(range(37))
    assert "damaged" in error(before + b"\x16\x48\x19" + after, columns("int"))
