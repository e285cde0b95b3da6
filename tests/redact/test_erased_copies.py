"""In every format, a raw copy loses the person and keeps every other record, column and row number."""

import bz2
import csv
import gzip
import json
import lzma
import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest
from support.faults import faulty_project
from support.file_writers import (
    as_attributes,
    as_avro,
    as_csv,
    as_elements,
    as_fixed_width,
    as_html_table,
    as_json_lines,
    as_lines,
    as_orc,
    as_parquet,
    as_tar,
    as_xls,
    as_xlsx,
    as_zip,
    records,
)
from support.people import ANN, HERS, PEOPLE, erase
from support.stored_bytes import has_any, holding

pytestmark = pytest.mark.slow

OTHERS = "select _file, _row, id, email, n from f_versions where id <> 1 order by all"
CONTROL = "control = { rows = '^TRL,([0-9]+)', sums = { n = '^TRL,[0-9]+,([0-9]+)' } }"


def rows_of(number):
    """She has the first, a middle or the last row, and in every fourth file only under her earlier address."""
    rows = [[number * 10 + at, f"zoë{at}@example.org", 10 + at * at, f"555-02{at}"] for at in (2, 3, 4)]
    rows.insert((1, 0, 3)[number % 3], [1, "before@example.org" if number % 4 == 3 else ANN, 7, "555-0101"])
    return [["id", "email", "n", "phone"], *rows]


def with_notes(rows):
    return [[*rows[0], "note"], *([*row, f'"dear"\r\n\n{row[3]},\nbye'] for row in rows[1:])]


def with_total(rows):
    return [*rows, ["Total", "", sum(row[2] for row in rows[1:]), ""]]


def with_trailer(rows):
    return [*rows, ["TRL", len(rows) - 1, sum(row[2] for row in rows[1:])]]


def halves(rows):
    return rows[:3], [rows[0], *rows[3:]]


def by_team(rows):
    return {"sent_by": ANN, "teams": [{"name": "t", "people": records(half)} for half in halves(rows)]}


TEXT = {
    "plain.csv": as_csv,
    "bom.csv": lambda rows: as_csv(rows, "\r\n").encode("utf-8-sig"),
    "no_last_end.csv": lambda rows: as_csv(rows).rstrip(),
    "cr.csv": lambda rows: as_csv(rows, "\r"),
    "utf16.tsv": lambda rows: as_csv(rows, "\r\n", delimiter="\t").encode("utf-16"),
    "utf16be.csv": lambda rows: ("\ufeff" + as_csv(rows)).encode("utf-16-be"),
    "cp1252.csv": lambda rows: as_csv(rows, delimiter=";").encode("cp1252"),
    "sep.csv": lambda rows: "sep=|\n" + as_csv(rows, delimiter="|"),
    "quoted_lines.csv": lambda rows: as_csv(with_notes(rows), quoting=csv.QUOTE_ALL),
    "apostrophes.csv": lambda rows: as_csv(rows, quotechar="'", quoting=csv.QUOTE_ALL),
    "long_delimiter.txt": lambda rows: as_lines(rows, "|~|"),
    "spaces.txt": lambda rows: as_lines(rows, " "),
    "title.csv": lambda rows: f"Report for {ANN}\n\n" + as_csv(rows),
    "total.csv": lambda rows: as_csv(with_total(rows)),
    "count.csv": lambda rows: as_csv(rows) + "\n(4 rows affected)\n",
    "blank_rows.csv": lambda rows: as_csv(rows, ",\n\n"),
}
DOCUMENTS = {
    "lines.jsonl": as_json_lines,
    "escaped.jsonl": lambda rows: as_json_lines(rows).replace("@", "\\u0040"),
    "array.json": lambda rows: json.dumps(records(rows)),
    "wrapped.json": lambda rows: json.dumps({"asked_by": ANN, "data": {"people": records(rows)}}, indent=1),
    "utf16.json": lambda rows: json.dumps(records(rows), ensure_ascii=False).encode("utf-16"),
    "elements.xml": lambda rows: f"<!-- {ANN} -->\n<rows>\n{as_elements(rows)}</rows>",
    "attributes.xml": lambda rows: f"<rows>{as_attributes(rows)}</rows>".replace("@", "&#64;"),
    "latin.xml": lambda rows: f'<?xml version="1.0" encoding="latin-1"?><a>{as_elements(rows)}</a>'.encode("latin-1"),
    "page.html": lambda rows: f'<html><body><a href="mailto:{ANN}">Ask</a>{as_html_table(rows)}</body></html>',
    "page.xls": lambda rows: f"<html>{as_html_table(with_total(rows))}</html>",
}
BINARY = {
    "strings.xlsx": lambda rows: as_xlsx(people=with_notes(rows)),
    "sheets.xlsx": lambda rows: as_xlsx(notes=[["Call", ANN, "555-0101"]], people=[["Title"], [], *with_total(rows)]),
    "old.xls": lambda rows: as_xls(people=rows, notes=[["Call"], [ANN]]),
    "groups.parquet": lambda rows: as_parquet(rows, row_group_size=1, compression="gzip"),
    "dictionaries.parquet": lambda rows: as_parquet(rows, dictionaries=True),
    "metadata.parquet": lambda rows: as_parquet(rows, metadata={"owner": ANN}),
    "plain.orc": as_orc,
    "packed.orc": lambda rows: as_orc(rows, compression="zlib", dictionary_key_size_threshold=1),
    "plain.avro": lambda rows: as_avro(rows, metadata={"owner": ANN}),
    "packed.avro": lambda rows: as_avro(rows, codec="deflate"),
}
CONTAINERS = {
    "a.csv.gz": lambda rows: gzip.compress(as_csv(rows).encode(), mtime=0),
    "a.jsonl.bz2": lambda rows: bz2.compress(as_json_lines(rows).encode()),
    "a.parquet.xz": lambda rows: lzma.compress(as_parquet(rows)),
    "a.csv.zst": lambda rows: pa.compress(as_csv(rows).encode(), "zstd", asbytes=True),
    "two.zip": lambda rows: as_zip({"a.csv": as_csv(halves(rows)[0]), "b/c.xlsx": as_xlsx(s=halves(rows)[1])}, ANN),
    "readme.zip": lambda rows: as_zip({"README.txt": f"Hello\nAsk {ANN}\n", f"{ANN}.csv": as_csv(rows)}),
    "two.tar": lambda rows: as_tar({"a.avro": as_avro(halves(rows)[0]), "b.csv": as_csv(halves(rows)[1])}),
    "a.tar.gz": lambda rows: as_tar({"./a.json": json.dumps(records(rows)), ".old.csv": as_csv(rows[:1])}, "w:gz"),
    "nested.zip": lambda rows: as_zip({"in.tar": as_tar({"a.csv.gz": gzip.compress(as_csv(rows).encode())})}),
}
CASES = {
    "text": ('read.encoding = ["utf-8", "cp1252"]', TEXT),
    "documents": ("", DOCUMENTS),
    "binary": ("", BINARY),
    "containers": ("", CONTAINERS),
    "control totals": (
        CONTROL,
        {
            "a.csv": lambda rows: as_csv(with_trailer(rows)),
            "a.xlsx": lambda rows: as_xlsx(people=with_trailer(rows)),
            "a.html": lambda rows: f"<html>{as_html_table(with_trailer(rows))}</html>",
            "a.zip": lambda rows: as_zip(
                {f"{at}.csv": as_csv(with_trailer(one)) for at, one in enumerate(halves(rows))}
            ),
        },
    ),
    "footer and skip": (
        "read = { footer = '^END', skip = '^#', escape = '\\', quote = '', encoding = 'cp037' }",
        {
            "a.txt": lambda rows: (
                as_csv(rows).replace("555-0101", "a\\\n555-0101") + f"# {ANN}\nEND {ANN}\nx\n"
            ).encode("cp037")
        },
    ),
    "fixed width": ("read = { widths = [4, 18, 2, 8] }", {"a.txt": lambda rows: as_fixed_width(rows, [4, 18, 2, 8])}),
    "every sheet": (
        'read = { sheet = "*" }',
        {
            "a.xlsx": lambda rows: as_xlsx(one=halves(rows)[0], two=halves(rows)[1]),
            "goes_on.xlsx": lambda rows: as_xlsx(one=rows[:2], two=rows[2:]),
            "goes_on.xls": lambda rows: as_xls(one=rows[:4], two=rows[4:]),
            "a.html": lambda rows: f"<html>{''.join(map(as_html_table, halves(rows)))}</html>",
        },
    ),
    "nested records": (
        'read = { records = "teams.people" }',
        {
            "a.json": lambda rows: json.dumps(by_team(rows)),
            "a.jsonl": lambda rows: json.dumps(by_team(rows)) + "\n",
            "a.xml": lambda rows: f'<a by="{ANN}"><teams><people>{as_elements(rows)}</people></teams></a>',
        },
    ),
}


def deliver(site, writers, folder, first):
    for number, (name, write) in enumerate(writers.items(), first):
        site.put(f"{folder}/{name}", write(rows_of(number)), on=number)


@pytest.mark.parametrize("case", CASES)
def test_a_raw_copy_loses_her_and_nothing_else(site, case):
    settings, writers = CASES[case]
    site.feed(f'key = ["id"]\n{settings}', PEOPLE)
    deliver(site, writers, "first", 1)
    site.run()
    others = site.rows(OTHERS)
    assert len(others) == 3 * len(writers) and len(holding(site.lake / "f/raw", *HERS)) == len(writers)

    assert erase(site)["unreadable"] == []
    assert holding(site.lake, *HERS) == [] and site.rows(OTHERS) == others
    assert site.project.verify(deep=True, rebuild=True)["ok"]

    def watch(name, arguments, call):
        assert name != "upload" or not has_any(arguments[1].read_bytes(), HERS), arguments[0]
        return call()

    deliver(site, writers, "resent", 101)
    assert faulty_project(site, watch).run().exit_code == 0
    both = site.rows(OTHERS)
    assert both[: len(others)] == others and len(both) == 2 * len(others)

    # A second erasure starts from the erased copies, and a column that was never declared is still there.
    assert erase(site, {"email": "zoë3@example.org"}, allow_large=True)["unreadable"] == []
    site.feed(f'key = ["id"]\n{settings}', PEOPLE + '\nphone = "string"')
    assert site.project.reprocess(all=True).exit_code == 0
    assert site.rows(OTHERS) == [row for row in both if row[2] % 10 != 3]
    assert site.rows("select distinct id % 10, phone from f_versions order by 1") == [(2, "555-022"), (4, "555-024")]
    assert holding(site.lake, *HERS, "555-023") == []


def test_an_extraction_loses_her_and_keeps_its_other_columns(site):
    source = '{ database = "sqlite:///shop.db", table = "t" }'
    with closing(sqlite3.connect(site.root / "shop.db")) as db, db:
        db.execute("create table t (id integer, email text, n integer, phone text)")
        db.executemany("insert into t values (?, ?, ?, ?)", rows_of(1)[1:])
    site.feed(columns=PEOPLE, source=source)
    site.run()
    others = site.rows(OTHERS)
    assert erase(site)["finished"] and site.project.verify(deep=True, rebuild=True)["ok"]
    site.feed(columns=PEOPLE + '\nphone = "string"', source=source)
    assert site.project.reprocess(all=True).exit_code == 0
    assert site.rows(OTHERS) == others and site.rows("select count(phone) from f_versions") == [(3,)]
    site.run()
    assert holding(site.lake, *HERS) == []
