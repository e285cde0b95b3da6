"""The README's examples run, and the reference leaves nothing out."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main
from support.site import REPOSITORY, SETTINGS

from appendload.cli import app

PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/*.md")), REPOSITORY / "views/README.md"]
COMMANDS = typer.main.get_command(app).commands


def run_examples(page, folder):
    """A block under a bold file name is written to that file. `console` and `python` blocks are run."""
    ran = 0
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for name, kind, body in re.findall(r"(?:\*\*`(\S+)`\*\*\n+)?```(\w+)\n(.*?)```", page.read_text(), re.S):
        if name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(body)
        elif kind == "python":
            subprocess.run([sys.executable, "-c", body], cwd=folder, check=True)
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", body, re.M) if kind == "console" else ():
            done = subprocess.run(command, shell=True, cwd=folder, env=environment, text=True, capture_output=True)
            assert (done.returncode, done.stdout) == (0, shown), done.stderr
            ran += 1
    return ran


@pytest.mark.parametrize("page", [page for page in PAGES if "```console" in page.read_text()], ids=lambda p: p.name)
def test_examples_print_what_the_page_shows(page, tmp_path):
    assert run_examples(page, tmp_path) >= 2


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_is_in_the_reference(name):
    reference = (REPOSITORY / "docs/commands.md").read_text()
    assert re.search(rf"`{name}[ `]", reference)
    for option in (option for parameter in COMMANDS[name].params for option in parameter.opts if option[0] == "-"):
        assert re.search(rf"[` \[]{option}\b", reference), option


@pytest.mark.parametrize("table", SETTINGS)
def test_every_setting_is_in_the_reference(table):
    pages = ("sources", "s3") if table == "Location" else ("config",)
    reference = "".join((REPOSITORY / f"docs/{page}.md").read_text() for page in pages)
    for name in SETTINGS[table].setting_names():
        assert re.search(rf"`\[?{name}[`.\]]", reference), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text()):
        headings = re.findall("^#+ (.*)", (page.parent / (target or page.name)).read_text(), re.M)
        assert heading in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], target
