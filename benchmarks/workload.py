"""The reference workload: daily CSV files that each restate 14 days for 10,000 store and SKU pairs."""

from datetime import date, timedelta

import duckdb

FIRST_DAY = date(2026, 1, 1)
CONFIG = """\
lake = {lake}

[feeds.sales]
source = {source}
received_at = "sales_%Y%m%d"
key = ["store_id", "sku", "sale_date"]
{rule}

[feeds.sales.columns]
store_id = "int"
sku = {{ type = "string", pattern = "SKU-[0-9]{{5}}" }}
sale_date = "date"
units = {{ type = "int", min = 0, nullable = false }}
revenue = {{ type = "decimal(12,2)", min = 0 }}
returns = "int"
channel = {{ type = "string", isin = ["web", "store"] }}
note = "string"
"""
RULES = {"upsert": "", "window": 'mode = "window"\nwindow = "sale_date"', "snapshot": 'mode = "snapshot"'}


def write_day(folder, number, pairs=10_000, days=14):
    """Rows come in no order, and their figures differ in each file, so no loader gains from either."""
    day = FIRST_DAY + timedelta(number)
    path = folder / f"sales_{day:%Y%m%d}.csv"
    if path.exists():
        return path
    folder.mkdir(parents=True, exist_ok=True)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        db.execute(f"""
            set enable_progress_bar = false;
            copy (
                select
                    pair // 100 + 1 as store_id, printf('SKU-%05d', pair % 100) as sku,
                    date '{day}' - back::int as sale_date, luck % 40 as units,
                    (luck // 40 % 50000 / 100)::decimal(12, 2) as revenue, luck // 7 % 3 as returns,
                    if(luck // 11 % 3 = 0, 'web', 'store') as channel,
                    case luck // 13 % 10 when 0 then 'late, "rechecked"' when 1 then 'promotion'
                        when 2 then 'restated by the store' when 3 then 'end of line' end as note
                from (
                    select n // {days} as pair, n % {days} as back, hash(n * 100000 + {number}) as luck
                    from range({pairs * days}) as numbers(n)
                )
                {"order by luck" if pairs <= 100_000 else ""}
            ) to '{path}'""")
    return path


def write(path, query, options=""):
    """Unless the file is there from an earlier run."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
            db.execute(f"set enable_progress_bar = false; copy ({query}) to '{path}' {options}")
    return path


def write_small(folder, files):
    """Files of 100 rows, a day apart, in which half the keys were also in the file before."""
    folder.mkdir(parents=True)
    for number in range(files):
        day = FIRST_DAY + timedelta(number)
        rows = (f"{n // 2},SKU-00001,{day - timedelta(n % 2)},{number},{n}.50,0,web,\n" for n in range(100))
        header = "store_id,sku,sale_date,units,revenue,returns,channel,note\n"
        (folder / f"sales_{day:%Y%m%d}.csv").write_text(header + "".join(rows))
    return folder


def configure(folder, source, lake='"lake"', mode="upsert"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "appendload.toml").write_text(CONFIG.format(lake=lake, source=source, rule=RULES[mode]))
    return folder
