"""Breaks one clause of `views/` at a time, in a copy, and checks that the model test fails: `make mutants`.

`python tests/mutants.py STEP...` tries only the mutants of those steps.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

REPOSITORY = Path(__file__).parent.parent
RULE_MUTANTS = [
    ("statuses", "arg_max(kind, number)", "arg_min(kind, number)"),
    ("statuses", "lag(sha256)", "first_value(sha256)"),
    ("statuses", "order by modified_at, sequence, delivery", "order by modified_at, delivery"),
    ("statuses", "has_load and not retracted and not repeat", "has_load and not repeat"),
    ("statuses", "has_load and not retracted and not repeat", "has_load and not retracted"),
    ("statuses", "when has_failure and not has_load", "when false"),
    ("statuses", "usable and rows > 0 and bad_rows = 0", "usable and bad_rows = 0"),
    ("statuses", "usable and rows > 0 and bad_rows = 0", "usable and rows > 0"),
    ("statuses", "partition by file, batch", "partition by file"),
    ("statuses", "arrival nulls first, modified_at, file", "modified_at, file"),
    ("statuses", "arrival nulls first, modified_at, file", "arrival, file"),
    ("statuses", "modified_at, file, sequence", "modified_at, sequence"),
    ("statuses", "outcome.rows = 0 and", "false and"),
    ("loaded_deliveries", "status = 'loaded'", "status in ('loaded', 'superseded')"),
    ("loaded_deliveries", "received_at <=", "received_at <"),
    ("ranked_rows", "desc nulls last", "desc nulls first"),
    ("ranked_rows", "{{ arrival }} desc", "-_position desc, _row desc"),
    ("ranked_rows", "{{ arrival }} desc", "_position desc, _row"),
    ("newest_versions", "max(position)", "min(position)"),
    ("batches", "kind = 'batch'", "false"),
    ("batches", "bool_and", "bool_or"),
    ("batches", "when count(loaded.file) < count(*)", "when false"),
    ("batches", "sum(loaded.rejected_rows) > 0", "false"),
    ("batches", "sum(loaded.rows) = 0", "false"),
    ("batches", "min(loaded.position)", "max(loaded.position)"),
    ("complete_batches", "would_cover and ", ""),
    ("coverage", " and statuses.status = 'loaded'", ""),
    ("coverage", "min(spans._least) as", "max(spans._least) as"),
    ("coverage", "max(spans._greatest) as", "min(spans._greatest) as"),
    ("coverage", "where _snapshot or", "where true or"),
    ("coverage", "where _snapshot or", "where"),
    ("coverage", "<= min(_least)", "< min(_least)"),
    ("macros", "_position > {{ rows }}", "_position >= {{ rows }}"),
    ("macros", "coverage.{{ column | name }} is not distinct from", "coverage.{{ column | name }} ="),
    ("macros", "{{ left }}.{{ column | name }} is not distinct from", "{{ left }}.{{ column | name }} ="),
    ("macros", ") is not true", ") = false"),
    ("macros", "coverage._snapshot or ", ""),
    ("macros", "between coverage._least and coverage._greatest", ">= coverage._least"),
    ("current_rows", "_received_at <= {{ as_of }}", "_received_at is not null"),
    ("winner_intervals", "qualify _rank = min(_rank)", "qualify _rank >= min(_rank)"),
    ("winner_intervals", "partition by file order by position", "order by position"),
    ("winner_intervals", "_covers_at nulls first", "_covers_at nulls last"),
    ("winner_intervals", "min(_covers_at)", "max(_covers_at)"),
    ("history", "_to > _from", "_to >= _from"),
    ("history", "lag(_to) over timeline is not distinct from _from", "lag(_to) over timeline is not null"),
    ("history", "over timeline is not distinct from {{", "over timeline = {{"),
    ("history", "{{ is_alive() }}", "true"),
    ("changes", "}} is distinct from", "}} <>"),
    ("versions", "('loaded', 'superseded')", "('loaded')"),
]
CHECKPOINT_MUTANTS = [
    ("candidates", "position >= (", "position > ("),
    ("candidates", " where covers_every_row", ""),
    ("candidates", "{% if not keyed %}", "{% if false %}"),
    ("candidate_covers", "select min(position)", "select max(position)"),
    ("checkpoint_holds", "except select data from", "except select data from checkpoint_loads except select data from"),
    ("checkpoint_holds", "    and not exists", "    and true or not exists"),
    ("checkpoint_rows", "{% if in_order %}", "{% if true %}"),
    ("since_checkpoint", "select max(position) from", "select min(position) from"),
    ("since_checkpoint", "where batch not in", "where batch in"),
    ("kept_winners", "{{ value }} < {{", "{{ value }} <= {{"),
    ("kept_winners", " or {{ value }} is null", ""),
    ("kept_winners", '"not _covered and "', '""'),
    ("not_restated", '"not _covered" if', '"true" if'),
    ("not_restated", 'else "is not distinct from"', 'else "="'),
    ("restated_winners", "semi join", "anti join"),
    ("rows_to_rank", "{% if rank_checkpoint %}", "{% if false %}"),
    ("next_checkpoint", "current_rows._row is null as", "false as"),
    ("keys_may_clash", '{% elif order_by or duplicate_keys != "fail" %}', "{% elif order_by %}"),
    ("keys_may_clash", '{% elif order_by or duplicate_keys != "fail" %}', '{% elif duplicate_keys != "fail" %}'),
    ("keys_may_clash", "contract <> {{ contract | literal }}", "false"),
    ("keys_may_clash", "select 1 from later_loads", "select 1 from (from later_loads where false) as later_loads"),
    ("keys_may_clash", " and key_decides_cover", ""),
]
MUTANTS = [(*one, "plain_sql") for one in RULE_MUTANTS] + [(*one, "shortcut") for one in CHECKPOINT_MUTANTS]


def survives(mutant):
    step, old, new, test = mutant
    with tempfile.TemporaryDirectory() as folder:
        for part in ("appendload", "views", "tests"):
            shutil.copytree(REPOSITORY / part, Path(folder, part))
        [path] = Path(folder, "views").rglob(f"{step}.sql")
        assert old in path.read_text(), mutant
        path.write_text(path.read_text().replace(old, new))
        command = [sys.executable, "-m", "pytest", "-xq", "tests/test_model.py", "tests/test_one_rule.py", "-k", test]
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, env=os.environ | {"MODEL_SCALE": "10"}
        )
    # A mutant that is not even valid SQL proves nothing.
    caught = done.returncode == 1 and "AssertionError" in done.stdout
    print("caught  " if caught else "SURVIVED", step, old, new, sep=" | ", flush=True)
    return not caught


if __name__ == "__main__":
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        chosen = [mutant for mutant in MUTANTS if mutant[0] in sys.argv[1:] or len(sys.argv) == 1]
        survivors = sum(pool.map(survives, chosen))
    print(f"{len(chosen) - survivors} of {len(chosen)} caught")
    sys.exit(bool(survivors))
