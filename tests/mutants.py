"""Breaks one clause of `views/` at a time, in a copy, and checks that the model test fails: `make mutants`."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPOSITORY = Path(__file__).parent.parent
MUTANTS = [
    ("statuses", "arg_max(kind, number)", "arg_min(kind, number)"),
    ("statuses", "lag(sha256)", "first_value(sha256)"),
    ("statuses", "order by modified_at, sequence, delivery", "order by modified_at, delivery"),
    ("statuses", "has_load and not retracted and not repeat", "has_load and not repeat"),
    ("statuses", "has_load and not retracted and not repeat", "has_load and not retracted"),
    ("statuses", "when has_failure and not has_load", "when false"),
    ("statuses", "stands and rows > 0 and bad_rows = 0", "stands and bad_rows = 0"),
    ("statuses", "stands and rows > 0 and bad_rows = 0", "stands and rows > 0"),
    ("statuses", "partition by file, batch", "partition by file"),
    ("statuses", "arrival nulls first, modified_at, file", "modified_at, file"),
    ("statuses", "arrival nulls first, modified_at, file", "arrival, file"),
    ("statuses", "modified_at, file, sequence", "modified_at, sequence"),
    ("standing", "status = 'loaded'", "status in ('loaded', 'superseded')"),
    ("standing", "received_at <=", "received_at <"),
    ("ranked", "desc nulls last", "desc nulls first"),
    ("ranked", "{{ arrival }} desc", "-_position desc, _row desc"),
    ("ranked", "{{ arrival }} desc", "_position desc, _row"),
    ("winners", "max(position)", "min(position)"),
    ("batches", "kind = 'batch'", "false"),
    ("batches", "bool_and", "bool_or"),
    ("batches", "when count(loaded.file) < count(*)", "when false"),
    ("batches", "sum(loaded.rejected_rows) > 0", "false"),
    ("batches", "sum(loaded.rows) = 0", "false"),
    ("batches", "min(loaded.position)", "max(loaded.position)"),
    ("coverage", " and statuses.status = 'loaded'", ""),
    ("coverage", "min(spans._least) as", "max(spans._least) as"),
    ("coverage", "max(spans._greatest) as", "min(spans._greatest) as"),
    ("coverage", " and batches.whole", ""),
    ("coverage", "where _whole or", "where true or"),
    ("coverage", "where _whole or", "where"),
    ("coverage", "_last <= _first", "_last < _first"),
    ("survivors", "_position > winners", "_position >= winners"),
    ("survivors", "is not distinct from", "="),
    ("survivors", "_received_at <= {{ as_of }}", "_received_at is not null"),
    ("survivors", ") is not true", ") = false"),
    ("survivors", "coverage._whole or ", ""),
    ("survivors", "between coverage._least and coverage._greatest", ">= coverage._least"),
    ("reigns", "qualify _rank = min(_rank)", "qualify _rank >= min(_rank)"),
    ("reigns", "partition by file order by position", "order by position"),
    ("reigns", "_covers_at nulls first", "_covers_at nulls last"),
    ("reigns", "min(_covers_at)", "max(_covers_at)"),
    ("reigns", "is not distinct from", "="),
    ("history", "_to > _from", "_to >= _from"),
    ("history", "lag(_to) over timeline is not distinct from _from", "lag(_to) over timeline is not null"),
    ("history", "over timeline is not distinct from {{", "over timeline = {{"),
    ("history", ") is not true", ") is null or true"),
    ("changes", "is not distinct from", "="),
    ("changes", "}} is distinct from", "}} <>"),
    ("versions", "('loaded', 'superseded')", "('loaded')"),
]


def survives(mutant):
    step, old, new = mutant
    with tempfile.TemporaryDirectory() as folder:
        for part in ("appendload", "views", "tests"):
            shutil.copytree(REPOSITORY / part, Path(folder, part))
        path = Path(folder, "views", f"{step}.sql")
        assert old in path.read_text(), mutant
        path.write_text(path.read_text().replace(old, new))
        command = [sys.executable, "-m", "pytest", "-xq", "tests/test_model.py", "-k", "the_sql"]
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, env=os.environ | {"MODEL_SCALE": "3"}
        )
    # A mutant that is not even valid SQL proves nothing.
    caught = done.returncode == 1 and "AssertionError" in done.stdout
    print("caught  " if caught else "SURVIVED", *mutant, sep=" | ", flush=True)
    return not caught


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        survivors = sum(pool.map(survives, MUTANTS))
    print(f"{len(MUTANTS) - survivors} of {len(MUTANTS)} caught")
    sys.exit(bool(survivors))
