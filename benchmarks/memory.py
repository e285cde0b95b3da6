"""Peak memory on inputs that are small on disk, or wide."""

import pyarrow as pa
import pyarrow.parquet as pq

import appendload as api
from benchmarks import workload
from benchmarks.measuring import appendload, table
from benchmarks.workload import write


def _repeated_text(folder):
    folder.mkdir()
    texts = pa.DictionaryArray.from_arrays(pa.repeat(0, 100_000), ["x" * 20_000])
    pq.write_table(pa.table({"id": pa.arange(0, 100_000), "v": texts}), folder / "a.parquet", store_schema=False)
    return {"v": "string"}


def _two_files(folder, rows, values):
    for number in range(2):
        columns = ", ".join(f"{value} as {name}" for name, value in values.items())
        write(folder / f"{number}.parquet", f"select n + {number * rows // 2} as id, {columns} from range({rows}) t(n)")


def _wide(folder):
    _two_files(folder, 150_000, values := {f"c{n}": f"(hash(n + {n}) % 100000)::int" for n in range(300)})
    return dict.fromkeys(values, "int")


def _long_text(folder):
    _two_files(folder, 60_000, {"v": "repeat(md5(n::varchar), 300)"})
    return {"v": "string"}


def memory(bench):
    cases = {
        "Parquet of 0.6 MB, with 2 GB of repeated text": _repeated_text,
        "300 columns, 225,000 keys": _wide,
        "Text of 10 kB, 90,000 keys": _long_text,
    }
    rows = []
    for what, make in cases.items():
        types = make(inbox := bench.empty("inputs"))
        columns = "\n".join(f'{name} = "{kind}"' for name, kind in types.items())
        config = f'[feeds.f]\nsource = "{inbox}/*"\nkey = ["id"]\n[feeds.f.columns]\nid = "int"\n{columns}'
        found = [what]
        for limit in ('memory_limit = "1GB"\n', ""):
            cost = appendload(project := bench.configured("bounded", limit + config), "run")
            is_compacted = any(project.glob("lake/f/cache/winners*"))
            assert api.Project(project).status()["feeds"][0]["loaded"]
            found.append(f"{cost.seconds:.0f} s, {cost.peak_mb:,.0f} MB" + ", compacted" * is_compacted)
        rows.append(found)
    table("A whole run", ["Input", '`memory_limit = "1GB"`', "Default"], rows)


def limit(bench):
    path = workload.write_day(bench.empty("big"), 0, pairs=1_430_000)
    config = bench.project("limited", inbox=path.parent) / "appendload.toml"
    config.write_text(f'memory_limit = "500MB"\n{config.read_text()}')
    costs = {f'`sync` of a CSV of {path.stat().st_size / 1e9:.1f} GB, within "500MB"': appendload(config, "sync")}
    write(bench.empty("big") / "a.parquet", "select n as id, repeat(md5(n::varchar), 320) as v from range(120000) t(n)")
    feed = f'[feeds.f]\nsource = "{path.parent}/*"\nkey = ["id"]\ncolumns = {{ id = "int", v = "string" }}\n'
    project = bench.configured("limited", f'{feed}[publish.t]\nfrom = "f"\niceberg = "out"')
    costs["`sync` of 120,000 texts of 10 kB to Iceberg"] = appendload(project, "sync")
    table(
        "Memory",
        ["What", "Seconds", "Peak MB"],
        [[what, *(f"{figure:,.0f}" for figure in cost[:2])] for what, cost in costs.items()],
    )
