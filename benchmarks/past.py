"""Questions about the past, and `F` without Python, against one Parquet file of the same result."""

from datetime import timedelta
from functools import partial

import duckdb

import appendload as api
from benchmarks import workload
from benchmarks.measuring import appendload, medians, table

_TOTALS = "select store_id, sum(units), sum(revenue) from {} group by store_id order by store_id"


def _answer(db, query):
    return db.execute(query).fetchall()


def _against_flat(bench, db, relation):
    flat = bench.folder / "flat.parquet"
    db.execute(f"copy (from {relation}) to '{flat}' (compression zstd)")
    works = [partial(_answer, db, _TOTALS.format(one)) for one in (relation, f"'{flat}'")]
    assert works[0]() == works[1]()
    ours, theirs = medians(works, bench.rounds)
    return f"{ours * 1000:,.0f} ms, {ours / theirs:.1f}x"


def past(bench):
    inbox, rows = bench.folder / "past", []
    for number in range(60):
        workload.write_day(inbox, number, pairs=8000)
    for mode in ("upsert", "window"):
        project = bench.project(f"past-{mode}", mode, inbox)
        appendload(project, "run", "--no-compact")
        cost = appendload(project, "compact")
        appendload(project, "views", "--out", project / "live.duckdb")
        with (
            api.connect(project) as db,
            duckdb.connect(project / "lake/sales/views.duckdb", read_only=True) as stored,
            duckdb.connect(project / "live.duckdb", read_only=True) as live,
        ):
            asked = [(db, "sales_as_of('2026-02-15')"), (db, "sales_history"), (stored, "sales"), (live, "sales")]
            ratios = [_against_flat(bench, *one) for one in asked]
        rows.append([mode, *ratios, f"{cost.seconds:.1f} s, {cost.peak_mb:,.0f} MB"])
    table(
        "The past, after `compact`",
        ["Mode", "`F_as_of(t)`", "`F_history`", "`views.duckdb`", "Live view file", "`compact`"],
        rows,
    )


def after_a_load(bench):
    inbox, rows = bench.empty("growing"), []
    for mode in ("upsert", "window"):
        for number in range(bench.files * 2 // 3):
            workload.write_day(inbox, number, pairs=8000)
        appendload(project := bench.project(f"past-{mode}", mode, inbox), "run", "--no-compact")
        appendload(project, "compact")
        newest = workload.write_day(inbox, bench.files * 2 // 3, pairs=8000)
        appendload(project, "run")
        with api.connect(project) as db, duckdb.connect(project / "lake/sales/views.duckdb", read_only=True) as stored:
            rows.append([mode, _against_flat(bench, db, "sales_history"), _against_flat(bench, stored, "sales")])
        newest.unlink()
    table("One load after `compact`", ["Mode", "`F_history`", "`F` in `views.duckdb`"], rows)


def one_key(bench):
    for number in range(400):
        rows = f"select n as id, (n + {number}) // 50 as price, 'item ' || n as name from range(20000) as numbers(n)"
        workload.write(bench.folder / f"snapshots/{workload.FIRST_DAY + timedelta(number):%Y%m%d}.csv", rows)
    feed = f'[feeds.f]\nsource = "{bench.folder}/snapshots/*.csv"\nreceived_at = "%Y%m%d"\nkey = ["id"]\n'
    columns = 'columns = { id = "int", price = "int", name = "string" }'
    project, query = bench.configured("one-key", f'{feed}mode = "snapshot"\n{columns}'), "from f_history where id = 77"
    rows = []
    for command in ("run", "compact"):
        appendload(project, command)
        with api.connect(project) as db:
            assert len(_answer(db, query)) == 9
            [taken] = medians([partial(_answer, db, query)], bench.rounds)
        rows.append([f"`{command}`", f"{taken:.3f}", f"{appendload(project, 'sql', query).peak_mb:.0f}"])
    table("One key's history in 400 snapshots of 20,000 rows", ["After", "Seconds", "Peak MB of `sql`"], rows)


def timestamp_window(bench):
    rows = []
    for files in (100, 400):
        for number in range(files):
            day = workload.FIRST_DAY + timedelta(number)
            readings = f"select timestamp '{day}' - to_seconds(60 * n) as seen, n from range(4320) as numbers(n)"
            workload.write(bench.folder / f"readings-{files}/{day:%Y%m%d}.csv", readings)
        feed = f'[feeds.f]\nsource = "{bench.folder}/readings-{files}/*.csv"\nreceived_at = "%Y%m%d"\nkey = ["seen"]\n'
        rule = 'mode = "window"\nwindow = "seen"\ncolumns = { seen = "timestamp", n = "int" }'
        appendload(project := bench.configured(f"window-{files}", feed + rule), "run", "--no-compact")
        with api.connect(project) as db:
            work = partial(_answer, db, "select count(*), max(n) from f")
            assert work() == [((files + 2) * 1440, 4319)]
            [taken] = medians([work], bench.rounds)
        rows.append([files, f"{taken:.2f}", f"{taken / files / 4320 * 1e6:.2f}"])
    table("A window on a timestamp, with no checkpoint", ["Files", "Seconds", "Seconds per million rows"], rows)
