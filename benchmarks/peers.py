"""Other ways to load the workload, each as a whole process: `python -m benchmarks.peers NAME INBOX OUT`."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

KEY = ["store_id", "sku", "sale_date"]
TYPES = {"store_id": pa.int64(), "sku": pa.string(), "sale_date": pa.date32(), "units": pa.int64()}
TYPES |= {"revenue": pa.decimal128(12, 2), "returns": pa.int64(), "channel": pa.string(), "note": pa.string()}
MATCH = " and ".join(f"t.{column} = s.{column}" for column in KEY)


def read(path, threads=True):
    options = pyarrow.csv.ConvertOptions(column_types=TYPES, strings_can_be_null=True)
    return pyarrow.csv.read_csv(path, pyarrow.csv.ReadOptions(use_threads=threads), convert_options=options)


def bare(files, out):
    def convert(path):
        pq.write_table(read(path, threads=False), out / f"{path.stem}.parquet", compression="zstd")

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(convert, files))


def polars(files, out):
    import polars as pl

    types = pl.from_arrow(pa.schema(TYPES).empty_table()).schema
    for path in files:
        pl.read_csv(path, schema=types).write_parquet(out / f"{path.stem}.parquet", compression="zstd")


def delta(files, out):
    """Partitioned by date, with the partitions named in the predicate so that the others are not read."""
    from deltalake import DeltaTable, write_deltalake

    write_deltalake(out, read(files[0]), partition_by=["sale_date"])
    table = DeltaTable(out)
    for rows in map(read, files[1:]):
        days = ", ".join(f"'{day}'" for day in rows["sale_date"].unique())
        merge = table.merge(rows, f"t.sale_date in ({days}) and {MATCH}", source_alias="s", target_alias="t")
        merge.when_matched_update_all().when_not_matched_insert_all().execute()


def duckdb_merge(files, out):
    """By way of a staging table, and updating only rows that differ: without that test it is several times slower."""
    import duckdb

    values = ", ".join(f"{column} = s.{column}" for column in TYPES if column not in KEY)
    differs = " or ".join(f"t.{column} is distinct from s.{column}" for column in TYPES if column not in KEY)
    with duckdb.connect(out / "sales.duckdb", config={"autoinstall_known_extensions": False}) as db:
        for rows in map(read, files):
            db.register("arrived", rows)
            db.execute("create or replace temp table s as from arrived order by sale_date")
            db.execute("create table if not exists sales as from s limit 0")
            db.execute(
                f"merge into sales t using s on {MATCH} when matched and ({differs}) then update set {values} "
                f"when not matched then insert"
            )


def dlt_merge(files, out):
    """From Arrow tables, with one run per file: its merge keeps an arbitrary one of a key's rows within a run."""
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    import dlt

    target = dlt.destinations.duckdb(str(out / "sales.duckdb"))
    pipeline = dlt.pipeline("load", pipelines_dir=str(out / "dlt"), destination=target, dataset_name="data")
    for rows in map(read, files):
        pipeline.run(rows, table_name="sales", write_disposition="merge", primary_key=KEY)


def current_rows(name, out, db):
    """SQL for what a peer has made of the files."""
    if name in ("bare", "polars"):
        newest = f"row_number() over (partition by {', '.join(KEY)} order by filename desc) = 1"
        return f"from read_parquet('{out}/*.parquet', filename = true) qualify {newest}"
    if name == "delta":
        from deltalake import DeltaTable

        return f"from read_parquet({DeltaTable(out).file_uris()}, hive_partitioning = true)"
    db.execute(f"attach '{out}/sales.duckdb' as {name} (read_only)")
    return f"from {name}.{'data' if name == 'dlt_merge' else 'main'}.sales"


if __name__ == "__main__":
    name, inbox, out = sys.argv[1:]
    Path(out).mkdir(parents=True)
    globals()[name](sorted(Path(inbox).glob("*.csv")), Path(out))
