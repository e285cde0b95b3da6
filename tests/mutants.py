"""Breaks one clause of `views/` at a time, in a copy, and checks that the model test fails: `make mutants`.

`python tests/mutants.py STEP...` tries only the mutants of those steps. `MUTANT_WORKERS=1` tries one at a time.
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
    ("copies", '{{ is_in_group("supplier") }}', "true"),
    ("delivery_facts", "arg_max(kind, number)", "arg_min(kind, number)"),
    ("delivery_facts", "arg_max(coalesce(replaced, false), number)", "bool_or(coalesce(replaced, false))"),
    ("delivery_facts", "outcome.rows = 0 and", "false and"),
    ("delivery_facts", '"0" * 30', '""'),
    ("listed_parts", "kind = 'batch'", "false"),
    ("removals", "order by number desc", "order by number"),
    ("removals", "facts.is_clean and ", ""),
    ("removals", " and not facts.retracted", ""),
    ("removals", "earlier.has_load and ", ""),
    ("removals", " and not earlier.retracted", ""),
    ("removals", " and not earlier.rolled_back", ""),
    ("removals", " and earlier.modified_at <= gone.modified_at", ""),
    ("removals", "    where not rolled_back\n", ""),
    ("removals", "later.modified_at > gone.beside_until", "later.modified_at >= gone.beside_until"),
    ("removals", "(parts.removed and parts.beside_until < began_at)", "parts.removed"),
    ("removals", "coalesce(no_old_part_stayed, false)", "began_at is not null"),
    ("removals", " and parts.first_modified_at < began_at", ""),
    ("removals", "parts.last_clean_at >= began_at", "parts.last_clean_at is not null"),
    ("removals", " and parts.batch not in (select batch from uncopied)", ""),
    ("removals", "parts.restated or ", ""),
    ("file_versions", "lag(sha256)", "first_value(sha256)"),
    ("file_versions", "partition by file_id, withdrawn", "partition by file_id"),
    ("file_versions", "modified_at, path, sequence, delivery", "modified_at, path, delivery"),
    ("file_versions", "modified_at, path, sequence, delivery", "modified_at, sequence, delivery"),
    ("file_versions", "order by revision, modified_at, path", "order by modified_at, path"),
    ("file_versions", "has_load and not retracted and not repeat", "has_load and not repeat"),
    ("file_versions", "has_load and not retracted and not repeat", "has_load and not retracted"),
    ("file_versions", " and not withdrawn as usable", " as usable"),
    ("file_versions", " and removals.is_certain", ""),
    ("file_statuses", "dropped and not retracted", "dropped"),
    ("file_statuses", "when has_failure and not has_load", "when false"),
    ("file_statuses", "counts and rows > 0 and is_clean", "counts and is_clean"),
    ("file_statuses", "counts and rows > 0 and is_clean", "counts and rows > 0"),
    ("file_statuses", "over (partition by file_id, batch)", "over (partition by file_id)"),
    ("file_statuses", "when arrival > min(arrival)", "when false and arrival > min(arrival)"),
    ("file_statuses", "filter (counts and rows > 0) over", "filter (counts) over"),
    ("file_versions", "partition by file_id, batch order by revision", "partition by file_id order by revision"),
    ("file_versions", "arrival nulls first, ranks_from, file_id", "arrival nulls first, modified_at, file_id"),
    ("file_versions", "arrival nulls first, ranks_from, file_id", "ranks_from, file_id"),
    ("file_versions", "arrival nulls first, ranks_from, file_id", "arrival, file_id"),
    ("file_versions", "ranks_from, file_id, version", "ranks_from, version"),
    ("loaded_deliveries", "status = 'loaded'", "status in ('loaded', 'superseded')"),
    ("loaded_deliveries", "received_at <=", "received_at <"),
    ("ranked_rows", "desc nulls last", "desc nulls first"),
    ("ranked_rows", "{{ arrival }} desc", "-_position desc, _row desc"),
    ("ranked_rows", "{{ arrival }} desc", "_position desc, _row"),
    ("newest_versions", "max(position)", "min(position)"),
    ("newest_versions", "group by file_id", "group by file"),
    ("batch_totals", "bool_and(members", "bool_or(members"),
    ("batch_totals", "when bool_or(outcomes.position is null and is_replaced is not true)", "when false"),
    ("batch_totals", "replaced or was_dropped", "replaced"),
    ("batch_totals", "replaced or was_dropped", "was_dropped"),
    ("batch_totals", "min(outcomes.position)", "max(outcomes.position)"),
    ("cut_snapshots", " and has_all_parts", ""),
    ("cut_snapshots", "where is_snapshot and ", "where "),
    ("falls", "base.step = starts.step - 1", "base.step = 1"),
    ("claims", "sum(spans._rows)", "max(spans._rows)"),
    ("batches", "when file_with_rejects is not null", "when false"),
    ("complete_batches", "would_cover and ", ""),
    ("claims", " and statuses.status = 'loaded'", ""),
    ("claims", "min(spans._least) as", "max(spans._least) as"),
    ("claims", "max(spans._greatest) as", "min(spans._greatest) as"),
    ("coverage", "and (_snapshot or", "and (true or"),
    ("coverage", "and (_snapshot or", "and ("),
    ("coverage", "<= min(_least)", "< min(_least)"),
    ("coverage", "_greatest{{ window_span }}", "_least{{ window_span }}"),
    ("coverage", "where _hold_since is null", "where true"),
    ("macros", '" > coverage._after"', '" >= coverage._after"'),
    ("falls", ") * 100 > ", ") * 100 >= "),
    ("macros", "coverage._supplier = {{ rows }}._supplier and ", ""),
    ("macros", """{{ "supplier || '/' || " if suppliers }}epoch_us""", "epoch_us"),
    ("macros", "_position > {{ rows }}", "_position >= {{ rows }}"),
    ("macros", "coverage.{{ column | name }} is not distinct from", "coverage.{{ column | name }} ="),
    ("macros", "{{ left }}.{{ column | name }} is not distinct from", "{{ left }}.{{ column | name }} ="),
    ("macros", ") is not true", ") = false"),
    ("macros", "coverage._snapshot or ", ""),
    ("macros", "between coverage._least and coverage._greatest", ">= coverage._least"),
    ("current_rows", "_received_at <= {{ as_of }}", "_received_at is not null"),
    ("winner_intervals", "qualify _rank = min(_rank)", "qualify _rank >= min(_rank)"),
    ("winner_intervals", "partition by file_id order by position", "order by position"),
    ("winner_intervals", "partition by file_id order by position", "partition by file order by position"),
    ("winner_intervals", '(("_supplier",) if suppliers else ())', "()"),
    ("winner_intervals", "covers._position > past_winners", "covers._position >= past_winners"),
    ("history", "_to > _from", "_to >= _from"),
    ("history", "lag(_to) over timeline is not distinct from _from", "lag(_to) over timeline is not null"),
    ("history", "over timeline is not distinct from {{", "over timeline = {{"),
    ("history", "{{ is_alive() }}", "true"),
    ("changes", "}} is distinct from", "}} <>"),
    ("versions", "('loaded', 'superseded', 'held')", "('loaded')"),
]
CHECKPOINT_MUTANTS = [
    ("candidates", "position >= coalesce(", "position > coalesce("),
    ("candidates", """{{ same_supplier("last_snapshot.supplier", "loads.supplier") }}""", "true"),
    ("candidates", " where covers_every_row", ""),
    ("candidates", "{% if not keyed %}", "{% if false %}"),
    ("candidate_covers", "min(position) as", "max(position) as"),
    ("spoilt_manifests", "position is null or ", ""),
    ("checkpoint_is_valid", "    and not exists", "    and true or not exists"),
    ("checkpoint_rows", "{% if in_order %}", "{% if true %}"),
    ("since_checkpoint", "max(position) as", "min(position) as"),
    ("since_checkpoint", "where batch not in", "where batch in"),
    ("kept_winners", "{{ value }} < {{", "{{ value }} <= {{"),
    ("kept_winners", " or {{ value }} is null", ""),
    ("kept_winners", '"not _covered and "', '""'),
    ("not_restated", '"not _covered" if', '"true" if'),
    ("not_restated", 'else "is not distinct from"', 'else "="'),
    ("restated_winners", "semi join", "anti join"),
    ("stored_winners", "_received_at <=", "_received_at <"),
    ("stored_winners", "_ended_at >", "_ended_at >="),
    ("rows_since_intervals", " or _replaced_at is null", ""),
    ("next_intervals", "least(_replaced_at, _covered_at)", "_replaced_at"),
    ("rows_to_rank", "{% if rank_checkpoint %}", "{% if false %}"),
    ("next_checkpoint", "current_rows._row is null as", "false as"),
    ("keys_may_clash", '{% elif order_by or duplicate_keys != "fail" %}', "{% elif order_by %}"),
    ("keys_may_clash", '{% elif order_by or duplicate_keys != "fail" %}', '{% elif duplicate_keys != "fail" %}'),
    ("keys_may_clash", 'contract <> {{ contract_of("supplier") }}', "false"),
    ("keys_may_clash", "select 1 from later_loads", "select 1 from (from later_loads where false) as later_loads"),
    ("keys_may_clash", " and key_decides_cover", ""),
]
RARE_MUTANTS = [
    ("batches", "when rows = 0", "when false"),
    ("removals", "coalesce(parts.clean_rows, 0) > 0", "true"),
    ("batch_totals", " filter (outcomes.position is not null or is_replaced is not true)", ""),
    ("batch_totals", " and not bool_or(status in ('failed', 'pending'))", ""),
    ("removals", "parts.modified_at < began_at or ", "parts.modified_at < began_at or parts.removed or "),
    ("removals", "(new_parts_loaded or bool_or", "(new_parts_loaded or false and bool_or"),
    ("removals", "order by began_at desc nulls last", "order by began_at"),
    ("macros", "when starts_with(file, supplier || '/')", "when false"),
    ("copies", '"ledger.supplier is null" if', '"false" if'),
    ("listed_parts", '{{ timing_of("supplier") }}', "{{ timing | literal }}"),
    ("removals", " and compared.number = gone.number", ""),
    ("file_versions", "coalesce(cause = 'dropped', false)", "cause is not null"),
    ("batch_totals", "{% if revision %}", "{% if false %}"),
    ("candidate_covers", "{% if revision and snapshots_regex %}", "{% if false %}"),
    ("spoilt_manifests", "or position <", "or false and position <"),
]
# Each with the name of the tests that should catch it.
MUTANTS = [
    *((*one, "plain_sql") for one in RULE_MUTANTS),
    *((*one, "shortcut") for one in CHECKPOINT_MUTANTS),
    *((*one, "rare_histories") for one in RARE_MUTANTS),
]
TESTS = ["tests/rule/test_model.py", "tests/rule/test_one_rule.py", "tests/rule/test_rare_histories.py"]


def run_tests(folder, test):
    command = [sys.executable, "-m", "pytest", "-xq", *TESTS, "-k", test]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, env=os.environ | {"MODEL_SCALE": "10"})


def survives(mutant):
    step, old, new, test = mutant
    with tempfile.TemporaryDirectory() as folder:
        for part in ("appendload", "views", "tests"):
            shutil.copytree(REPOSITORY / part, Path(folder, part))
        [path] = Path(folder, "views").rglob(f"{step}.sql")
        assert old in path.read_text(), mutant
        path.write_text(path.read_text().replace(old, new))
        done = run_tests(folder, test)
    # A mutant that is not even valid SQL proves nothing.
    caught = done.returncode == 1 and "AssertionError" in done.stdout
    print("caught  " if caught else "SURVIVED", step, old, new, sep=" | ", flush=True)
    return not caught


if __name__ == "__main__":
    for test in dict.fromkeys(mutant[3] for mutant in MUTANTS):
        assert run_tests(REPOSITORY, test).returncode == 0, f"The tests named {test} fail with no mutant."
    with ThreadPoolExecutor(int(os.environ.get("MUTANT_WORKERS", os.cpu_count()))) as pool:
        chosen = [mutant for mutant in MUTANTS if mutant[0] in sys.argv[1:] or len(sys.argv) == 1]
        survivors = sum(pool.map(survives, chosen))
    print(f"{len(chosen) - survivors} of {len(chosen)} caught")
    sys.exit(bool(survivors))
