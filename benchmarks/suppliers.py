"""What many suppliers cost, and what the findings add to a run."""

import re
import statistics
import subprocess
import sys
from datetime import timedelta
from functools import partial

import appendload as api
from benchmarks import workload
from benchmarks.measuring import appendload, medians, seconds, table

_SUPPLIERS, _DAYS, _ROWS = 200, 3, 2_000


def _write_inbox(folder):
    """Each supplier has stores of its own, so that the files make a sound feed without suppliers too."""
    for supplier in range(_SUPPLIERS):
        (folder / f"s{supplier}").mkdir(parents=True)
        for number in range(_DAYS):
            day = workload.FIRST_DAY + timedelta(number)
            rows = (f"{supplier},SKU-{n:05},{workload.FIRST_DAY},{number},1.50,0,web,\n" for n in range(_ROWS))
            header = "store_id,sku,sale_date,units,revenue,returns,channel,note\n"
            (folder / f"s{supplier}/sales_{day:%Y%m%d}.csv").write_text(header + "".join(rows))
    return folder


def suppliers(bench):
    inbox, rows = _write_inbox(bench.empty("suppliers-inbox")), []
    own = "".join(f'[feeds.sales.suppliers.s{n}]\ncolumns.note = {{ aliases = ["n{n}"] }}\n' for n in range(_SUPPLIERS))
    for label, folder, more in (
        ("One feed without suppliers", "*", ""),
        (f"{_SUPPLIERS} suppliers", "{supplier}", ""),
        (f"{_SUPPLIERS} suppliers, each with its own aliases", "{supplier}", own),
    ):
        project = bench.project("suppliers", source=f'"{inbox}/{folder}/*.csv"')
        with (project / "appendload.toml").open("a") as config:
            config.write(more)
        first = seconds(partial(appendload, project, "run"))
        assert api.Project(project).sql("select count(*) as n from sales")["n"][0].as_py() == _SUPPLIERS * _ROWS
        commands = (["run"], ["sql", "select sum(units) from sales"], ["check"])
        others = medians([partial(appendload, project, *command) for command in commands], bench.rounds)
        rows.append([label, *(f"{one:.2f}" for one in (first, *others))])
    header = ["Seconds for", "first `run`", "idle `run`", "`sql`", "`check`"]
    table(f"{_SUPPLIERS * _DAYS} files of {_ROWS:,} rows", header, rows)


def _share_of_findings(project):
    """The run logs how long they took."""
    command, said = [sys.executable, "-m", "appendload", "--config", project, "--debug", "run"], []
    whole = seconds(lambda: said.append(subprocess.run(command, capture_output=True, text=True, check=True).stderr))
    taken = float(re.search(r"looked for findings in ([0-9.]+) s", said[0])[1])
    return taken, taken / (whole - taken)


def findings(bench):
    rows, later = [], bench.folder / f"later-{bench.files}"
    workload.write_day(later, bench.files)
    for mode in (*workload.RULES, "no key"):
        shares = []
        for _ in range(bench.rounds):
            project = bench.project("findings", mode.replace("no key", "upsert"))
            config = project / "appendload.toml"
            if mode == "no key":
                config.write_text(re.sub("(?m)^key = .*", "", config.read_text()))
            first = _share_of_findings(project)
            config.write_text(config.read_text().replace(str(bench.inbox), str(later)))
            shares.append((*first, *_share_of_findings(project)))
        first_time, first_share, next_time, next_share = map(statistics.median, zip(*shares, strict=True))
        rows.append([mode, f"{first_time:.2f} s, {first_share:.1%}", f"{next_time:.2f} s, {next_share:.1%}"])
    table("What the findings add to a run", ["Mode", f"{bench.files} files", "One more file"], rows)
