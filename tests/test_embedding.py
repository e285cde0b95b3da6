"""What a program that embeds appendload can count on: a log, honest errors, and no leaks."""

import logging
import os
from pathlib import Path

import pytest

from appendload import StoreError
from appendload.serve.lake_views import LakeViews

BUG = """
from appendload.load import Pipeline
Pipeline.run = lambda *arguments: [][0]
"""


@pytest.fixture
def loaded(site):
    site.feed(more='[api]\nrelations = ["f"]')
    site.put("a.csv", "id,v\n1,a\n")
    site.run()
    return site


def threads_and_files():
    return len([*Path("/proc/self/task").iterdir(), *Path("/proc/self/fd").iterdir()])


def test_a_run_logs_what_it_does(site, caplog):
    site.feed()
    site.put("good.csv", "id,v\n1,a\n")
    site.put("bad.csv", "id,v\nx,a\n")
    with caplog.at_level(logging.INFO, "appendload"):
        site.run(code=1)
    logged = [(record.levelname, record.getMessage()) for record in caplog.records]
    assert any(level == "INFO" and "good.csv: loaded" in text for level, text in logged)
    assert any(level == "ERROR" and "bad.csv line 2" in text for level, text in logged)


@pytest.mark.slow
def test_a_bug_is_called_ours_and_debug_shows_its_traceback(site):
    site.feed()
    site.put("a.csv", "id,v\n1,a\n")
    environment = os.environ | {"PYTHONPATH": str(site.write("bug/sitecustomize.py", BUG).parent)}
    for command in (["run"], ["validate", "f", "in/a.csv"]):
        assert "a bug in appendload" in site.call(*command, code=4, env=environment)[1]
    for command in (["--debug", "run"], ["validate", "f", "in/a.csv", "--debug"]):
        process = site.start(*command, env=environment)
        assert "sitecustomize.py" in process.communicate()[1] and process.returncode == 4


def test_running_out_of_memory_names_the_setting(loaded):
    config = loaded.root / "appendload.toml"
    config.write_text('memory_limit = "30MB"\n' + config.read_text())
    with pytest.raises(StoreError, match=r"ran out of memory.*memory_limit"):
        loaded.rows("select list(repeat(range::varchar, 50)) from range(5000000), f")


def test_an_empty_list_means_every_feed(site):
    site.feed()
    site.put("a.csv", "id,v\n1,a\n")
    assert len(site.project.run([]).outcomes) == 1


def test_queries_leave_no_thread_or_file_behind(loaded):
    project = loaded.project
    project.sql("from f")
    before = threads_and_files()
    results = [project.sql("from f") for _ in range(12)]
    assert threads_and_files() <= before and results[-1].num_rows == 1


@pytest.mark.slow
def test_the_server_closes_views_that_newer_ones_replace(loaded, monkeypatch):
    monkeypatch.setattr("appendload.serve.lake_views.FRESH_SECONDS", 0)
    project, counts = loaded.project, []
    served = LakeViews(project._config, project._lake)
    for number in range(8):
        project.restore("f", "a.csv") if number % 2 else project.retract("f", "a.csv", reason="a new entry")
        served.refresh()
        with served.now() as views:
            assert views.session.db.execute("select count(*) from f").fetchall() == [(number % 2,)]
        counts.append(threads_and_files())
    assert counts[-1] <= counts[1]
