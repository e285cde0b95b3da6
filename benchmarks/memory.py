"""Peak memory on inputs that are small on disk, or wide."""

import pyarrow as pa
import pyarrow.parquet as pq

import appendload as api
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
