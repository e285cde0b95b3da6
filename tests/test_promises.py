"""Programs and lakes from a release keep working in every later one."""

import dataclasses
import gzip
import inspect
import json
import shutil
import typing

import duckdb
import pytest
import typer.main
from support.site import REPOSITORY, SETTINGS, Site

import appendload
from appendload import results
from appendload.cli import app
from appendload.project import RunOptions
from appendload.serve.server import make_app
from appendload.tabular import plain

VIEWS = ["f", "f_as_of('2026-01-02')", "f_changes('2026-01-01', '2026-01-09')", "deliveries", "findings"]
VIEWS += [f"f_{suffix}" for suffix in ("versions", "history", "rejects", "restatements")]


def is_a_result(kind):
    return typing.is_typeddict(kind) and kind is not results.Detected


def surface(site):
    yield from (f"python {name}" for name in appendload.__all__)
    methods = [(name, getattr(appendload.Project, name)) for name in vars(appendload.Project) if name[0] != "_"]
    for name, call in [*methods, ("Project", appendload.Project), ("appendload.connect", appendload.connect)]:
        for place, one in enumerate(inspect.signature(call).parameters.values()):
            if one.kind is one.VAR_KEYWORD:
                yield from (f"python {name}(* {option})" for option in RunOptions.__annotations__)
                continue
            default = "" if one.default is one.empty else f"={one.default!r}"
            yield f"python {name}({'*' if one.kind is one.KEYWORD_ONLY else place} {one.name}{default})"
    for kind in (appendload.Outcome, appendload.Report):
        yield from (f"python {kind.__name__}.{field.name}" for field in dataclasses.fields(kind))
    for name, kind in vars(results).items():
        yield from (f"result {name}.{key}" for key in (kind.__annotations__ if is_a_result(kind) else ()))
    for name, command in typer.main.get_command(app).commands.items():
        yield from (f"command {name} {flag}" for one in command.params for flag in (*one.opts, *one.secondary_opts))
    for label, table in SETTINGS.items():
        yield from (f"config {label}.{name}" for name in table.setting_names())
    site.feed(more='[api]\nrelations = ["f"]')
    project = site.project
    db = project.connect()
    for view in VIEWS:
        columns = enumerate(db.execute(f"describe from {view}").fetchall())
        yield from (f"view {view.partition('(')[0]} {place} {column[0]} {column[1]}" for place, column in columns)
    routes = make_app(project._config, project._lake, None).routes
    yield from (f"route {route.path.replace('{view}', 'f')}" for route in routes)


def test_the_public_surface_is_as_pinned(site):
    pinned, found = set((REPOSITORY / "tests/surface.txt").read_text().splitlines()), set(surface(site))
    assert not pinned - found, "A released name is gone or changed."
    assert not found - pinned, "If these are meant to be kept for good, add them to tests/surface.txt."


def answers(site, queries):
    with site.project.connect() as db:
        found = {query: db.execute(f"{query} order by all").to_arrow_table() for query in queries}
        # Format 3 has given F_versions one more column.
        tables = {query: table.drop_columns({"_held"} & {*table.column_names}) for query, table in found.items()}
        return {query: plain(db.from_arrow(table).fetchall()) for query, table in tables.items()}


def test_a_lake_in_format_1_opens_whole_and_takes_new_loads(tmp_path):
    site = Site(shutil.copytree(REPOSITORY / "tests/lakes/v1", tmp_path / "v1"))
    expected = json.loads((site.root / "answers.json").read_text())
    assert answers(site, expected) == expected
    assert site.project.verify(deep=True, rebuild=True)["ok"]
    assert site.project.status("orders")["feeds"][0]["mark"] == 3
    shutil.rmtree(site.lake / "f/cache")
    assert answers(site, expected) == expected
    site.put("20260109.csv", "id,v\n1,new\n")
    site.run(feeds="f", only="20260109.csv")
    assert site.rows() == [(1, "new")]


@pytest.mark.slow
def test_a_lake_with_every_mode_gives_the_same_answers_and_its_old_view_file_fails_aloud(tmp_path):
    site = Site(shutil.copytree(REPOSITORY / "tests/lakes/v1-every-mode", tmp_path / "v1"))
    expected = json.loads((site.root / "answers.json").read_text())
    assert answers(site, expected) == expected
    assert site.project.verify(deep=True, rebuild=True)["ok"]
    assert [feed["stale"] for feed in site.project.status()["feeds"]] == [2, 0, 0, 0, 0]
    assert site.project.compact() and answers(site, expected) == expected

    site.put("windows/20260108.csv", "id,day,v\n4,2026-01-06,9\n")
    site.run(feeds="windows")
    script = gzip.decompress((site.root / "view_file.sql.gz").read_bytes()).decode()
    assert len(site.rows("from windows")) == 4
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db, pytest.raises(duckdb.Error):
        db.execute(script.replace("PROJECT/", f"{site.root}/") + "; from windows").fetchall()


def test_a_lake_in_format_2_opens_whole_and_keeps_its_erasure_and_its_horizon(tmp_path):
    site = Site(shutil.copytree(REPOSITORY / "tests/lakes/v2", tmp_path / "v2"))
    expected = json.loads((site.root / "answers.json").read_text())
    assert answers(site, expected) == expected
    assert site.project.verify(deep=True, rebuild=True)["ok"]
    with pytest.raises(appendload.AppendloadError, match="expired"):
        site.rows("from f_as_of('2026-01-01')")
    site.put("a/20260109.csv", "id,email,n\n20,p8@example.org,20\n21,new@example.org,21\n")
    site.run()
    assert site.rows("select id from f where id >= 20") == [(21,)]


def test_a_lake_in_format_3_opens_whole_with_its_rename_its_erasure_and_its_holds(tmp_path):
    site = Site(shutil.copytree(REPOSITORY / "tests/lakes/v3", tmp_path / "v3"))
    expected = json.loads((site.root / "answers.json").read_text())
    assert answers(site, expected) == expected
    assert site.project.verify(deep=True, rebuild=True)["ok"]
    shutil.rmtree(site.lake / "old/cache")
    assert answers(site, expected) == expected
    site.put("b/20260108.csv", "id,email,n\n" + "".join(f"{id},p{id}@example.org,8\n" for id in range(100)), on=8)
    site.run()
    assert site.rows("select count(*), min(n) from f where _supplier = 'b'") == [(99, 8)]


def test_a_file_that_loaded_on_a_guess_keeps_its_rows_and_names_its_setting(tmp_path):
    site = Site(shutil.copytree(REPOSITORY / "tests/lakes/v2-doubtful", tmp_path / "v2"))
    before = site.rows("select id, v from people order by id")
    assert before[0] == (1, "Zoë") and "read.encoding" in site.call("verify", "--rebuild", code=1)[0]
    assert site.project.erase("people", {"id": 2}, reason="asked", allow_large=True)["finished"]
    site.project.reprocess("people", all=True)
    assert site.rows("select id, v from people order by id") == [before[0], before[2]]
