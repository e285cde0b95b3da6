"""Timing, and what the sections share."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cached_property
from typing import NamedTuple

from benchmarks import workload
from tests.support.servers import REPOSITORY, minio

# The kernel's figure for a child starts at its parent's peak, so the child reads its own.
_REPORTING_PEAK = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0], file=sys.stderr))
del sys.argv[0]
runpy.run_module(sys.argv[0], run_name="__main__")
"""


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    cpu_seconds: float


def process(*arguments):
    """The cost of `python -m ARGUMENTS`, from start to exit."""
    os.sync()
    with tempfile.TemporaryFile() as output:
        started, cpu_before = time.perf_counter(), sum(os.times()[2:4])
        command = [sys.executable, "-c", _REPORTING_PEAK, *map(str, arguments)]
        code = subprocess.call(command, cwd=REPOSITORY, stdout=subprocess.DEVNULL, stderr=output)
        seconds = time.perf_counter() - started
        output.seek(0)
        said = output.read().decode()
    assert code == 0, said[-3000:]
    return Cost(seconds, int(said.split()[-1]) / 1000, sum(os.times()[2:4]) - cpu_before)


def appendload(project, *arguments):
    return process("appendload", "--config", project, *arguments)


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def medians(works, rounds):
    """Each work's median time. They take turns, so that a noisy moment hits all alike."""
    taken = [[seconds(work) for work in works] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*taken, strict=True)]


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n", *("| " + " | ".join(map(str, line)) + " |" for line in lines), sep="\n", flush=True)


class Bench(ExitStack):
    """A work folder, with the workload and servers made when first needed."""

    def __init__(self, folder, files, rounds):
        super().__init__()
        self.folder, self.files, self.rounds = folder, files, rounds
        self.figures = {}
        os.environ["APPENDLOAD_CACHE_DIR"] = str(self.empty("cache"))

    def empty(self, name):
        shutil.rmtree(self.folder / name, ignore_errors=True)
        return self.folder / name

    @cached_property
    def inbox(self):
        for number in range(self.files):
            workload.write_day(self.folder / f"inbox-{self.files}", number)
        return self.folder / f"inbox-{self.files}"

    def deliver_one_more(self, project):
        """Load the day after the inbox's last, and do not compact."""
        config, later = project / "appendload.toml", self.folder / f"later-{self.files}"
        workload.write_day(later, self.files)
        config.write_text(config.read_text().replace(str(self.inbox), str(later)))
        return appendload(project, "run", "--no-compact")

    def project(self, name, mode="upsert", inbox=None, **where):
        return workload.configure(self.empty(name), **{"source": f'"{inbox or self.inbox}/*.csv"'} | where, mode=mode)

    def configured(self, name, config):
        """An empty project with this config."""
        self.empty(name).mkdir(parents=True)
        (self.folder / name / "appendload.toml").write_text(config)
        return self.folder / name

    @cached_property
    def minio(self):
        return self.enter_context(minio(self.empty("minio")))
