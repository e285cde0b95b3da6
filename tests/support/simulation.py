"""Loaders, a compactor, a reader and a supplier take turns over a faulty store. A seed replays its run.

`python tests/support/simulation.py 0 1000` runs those seeds, and prints which faults fired.
"""

import errno
import math
import random
import re
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import pytest
from botocore.exceptions import IncompleteReadError, ReadTimeoutError

from appendload import StoreError, UsageError
from appendload.ledger import Ledger
from appendload.store.folder import FolderStore, disk_errors
from appendload.store.s3_client import s3_errors
from support.faults import WRITES, faulty, faulty_project
from support.histories import random_file, random_own_rules, random_part, random_rewrite, random_rule, themed_rule
from support.model import ALL_FOLDERS, BY_SUPPLIER, Delivery, Model, Recorded, folder_of
from support.model_answers import assert_current_matches, assert_loads_match
from support.model_config import config_for
from support.model_driver import moved_and_renamed
from support.model_removals import Gone, compare_keys, notice_removals
from support.site import Site, s3_error

ERRORS = {
    "500": lambda: s3_error(500, "InternalError"),
    "503": lambda: s3_error(503, "SlowDown"),
    "409": lambda: s3_error(409, "ConditionalRequestConflict"),
    "time-out": lambda: ReadTimeoutError(endpoint_url="store"),
    "write landed but failed": lambda: ReadTimeoutError(endpoint_url="store"),
    "short read": lambda: IncompleteReadError(actual_bytes=1, expected_bytes=2),
    "full disk": lambda: OSError(errno.ENOSPC, "No space left on device"),
}
FAULTS = {*ERRORS, "outage", "overwritten mid-copy", "deleted mid-copy", "pruned", "written again", "put back"}
FAULTS |= {"outdated config"}


def _day_of(time):
    return time and int(time[8:10])


class Turns:
    """Threads of which just one runs at a time. At each pause, the seed chooses the next."""

    def __init__(self, draw):
        self._draw, self._waiting, self._errors = draw, {}, []

    def pause(self):
        if mine := self._waiting.get(threading.current_thread().name):
            self._pass_on()
            mine.acquire()

    def _pass_on(self):
        if self._waiting:
            self._waiting[self._draw.choice(sorted(self._waiting))].release()

    def run(self, actors):
        def live(name):
            self._waiting[name].acquire()
            try:
                actors[name]()
            except BaseException as error:
                self._errors.append(error)
            del self._waiting[name]
            self._pass_on()

        self._waiting = {name: threading.Semaphore(0) for name in actors}
        threads = [threading.Thread(target=live, args=[name], name=name, daemon=True) for name in actors]
        for thread in threads:
            thread.start()
        self._pass_on()
        for thread in threads:
            thread.join()
        if self._errors:
            raise self._errors[0]


class Simulation:
    def __init__(self, seed, folder):
        self.draw, self.site = random.Random(seed), Site(folder)
        self.turns = Turns(self.draw)
        self.rate = self.draw.choice([0.03, 0.1, 0.25])
        self.fired, self.trace, self.down = Counter(), [], Counter()
        self.sent, self.offered = {}, {}
        self.config = Model(rule := themed_rule(self.draw, seed // 2) if seed % 2 else random_rule(self.draw))
        if self.draw.random() < 0.4:
            self.config.configure(rule, random_own_rules(self.draw, self.config, rule), BY_SUPPLIER)
        self.site.write("appendload.toml", config_for(self.config))
        self.old_host = self._host_with_an_older_config() if seed % 3 == 0 else None

    def _host_with_an_older_config(self):
        """Its config came first, and differs in a column."""
        host, current = Site(self.site.root / "old host"), config_for(self.config)
        older = current.replace('columns.n = "int"', 'columns.n = "float"')
        host.write("appendload.toml", older.replace('lake = "lake"', 'lake = "../lake"'))
        host.lake = self.site.lake
        for site in (host, self.site):
            (site.root / "in").mkdir()
            site.project._lake.prepare()
            site.adopt()
        return host

    def outdated(self):
        def never_writing(operation, arguments, call):
            assert operation not in WRITES or arguments[0] == "appendload.json", arguments  # It is there already.
            return self.around(operation, arguments, call)

        with pytest.raises(UsageError, match="moved past"):
            getattr(faulty_project(self.old_host, never_writing), self.draw.choice(["run", "expire", "compact"]))()
        self.fired["outdated config"] += 1

    def rule_of(self, folder):
        return self.config.own_rules.get(folder, self.config.rule)

    def put(self, file):
        self.sent[file.name, file.modified] = self.offered[file.name] = file
        self.site.put(file.name, file.text, file.modified)

    def put_newer(self, file):
        last = max((modified for other, modified in self.sent if other == file.name), default=0)
        self.put(replace(file, modified=max(file.modified, last + 1)))

    def remove(self, name):
        if self.offered.pop(name, None):
            (self.site.root / "in" / name).unlink()

    def send(self, name=None):
        folder = folder_of(name) if name else self.draw.choice("aaab")
        file = random_file(self.draw, self.rule_of(folder), folder, list(self.sent.values()))
        self.put_newer(replace(file, name=name or file.name))
        if not name and self.draw.random() < 0.3:
            self.put_newer(random_part(self.draw, self.rule_of(folder), file))

    def supplier(self):
        """Loaders may look at any moment of a rewrite."""
        draw, offered, sent = self.draw, list(self.offered.values()), list(self.sent.values())
        way = draw.choice(["send", "send", "pruned", "written again", "written again", "put back"])
        earlier = [file for file in sent if file not in offered]
        if way == "send" or not (earlier if way == "put back" else offered):
            return self.send()
        self.fired[way] += 1
        if way == "pruned":
            return self.remove(draw.choice(offered).name)
        if way == "put back":
            return self.put(draw.choice(earlier))
        file = draw.choice(offered)
        dropped, new = random_rewrite(draw, self.rule_of(folder_of(file.name)), file, offered, sent)
        steps = [(self.remove, name) for name in dropped] + [(self.put_newer, part) for part in new]
        for step, subject in draw.sample(steps, len(steps)):
            step(subject)
            self.turns.pause()

    def around(self, operation, arguments, call):
        self.turns.pause()
        actor, draw = threading.current_thread().name, self.draw
        fitting = (
            ["409", "409", "write landed but failed", "write landed but failed"]
            if operation in WRITES
            else ["short read"]
        )
        fault = draw.choice(["500", "503", "time-out", *fitting]) if draw.random() < self.rate else None
        if fault and draw.random() < 0.2:
            fault = "full disk" if operation in (*WRITES, "download") else "outage"
        if self.down[actor] or fault == "outage":
            self.fired["outage"] += fault == "outage"
            self.down[actor], fault = (self.down[actor] or 7) - 1, "503"
        subject = getattr(arguments[0], "key", arguments[0]) if arguments else ""
        without_hashes_of_times = re.sub(r"(cache/[a-z]+).*|\.\w+(\.copy)$", r"\1\2", subject)
        self.trace.append((actor, operation, without_hashes_of_times, fault))
        if not fault:
            return call()
        self.fired[fault] += 1
        if fault == "write landed but failed":
            call()
        if operation == "download":
            arguments[1].write_bytes(b"id,g,w,n,v\n1,half")
        with disk_errors(subject), s3_errors(subject, "access"):
            raise ERRORS[fault]()

    def around_supplier(self, operation, arguments, call):
        """The supplier acts after the first block of a file has been read."""

        def meddle():
            if (name := arguments[0].key) not in self.offered or next(blocks, True) or self.draw.random() > 0.15:
                return
            if self.draw.random() < 0.6:
                self.fired["overwritten mid-copy"] += 1
                return self.send(name)
            self.fired["deleted mid-copy"] += 1
            self.remove(name)

        def copy():
            with patch("appendload.store.folder.stop_if_asked", meddle):
                return call()

        blocks = iter([False])
        return self.around(operation, arguments, copy if operation == "download" else call)

    def check_copy(self, key, file):
        assert (self.site.lake / key).read_text() == file.text

    def model_of(self, entries):
        """What the views must be for these entries. Each copy must be a file that the supplier really sent."""
        model = Model(self.config.rule)
        model.configure(self.config.rule, self.config.own_rules, self.config.source)
        for copied in (entry for entry in entries if entry["kind"] == "delivery"):
            file = self.sent[copied["file"], _day_of(copied["modified_at"])]
            self.check_copy(copied["raw"], file)
            one = Delivery(file, 0, Recorded(file.name, copied.get("supplier")), has_raw_copy=bool(copied["raw"]))
            about = [entry for entry in entries if entry.get("delivery") == copied["delivery"]]
            one.outcome = max({entry["kind"] for entry in about} & {"failure", "load"}, default=None)
            for entry in sorted(about, key=lambda entry: entry.get("number", 0)):
                if entry["kind"] == "removed":
                    one.sightings.append(Gone(entry["rolled_back"], _day_of(entry.get("beside_until"))))
                elif entry["kind"] == "returned":
                    one.sightings.append(None)
                elif entry["kind"] == "release":
                    one.is_released |= entry["hold"] == "cut"
                elif entry["kind"] == "restated":
                    one.restated_at.add(entry["number"])
            model.sender(file.name).deliveries.append(one)
        for name in (path for entry in entries for path in entry.get("paths", ())):
            model.sender(name).listed[name] = model.record(name)
        return model

    def assert_nothing_is_left(self, model):
        """The model works out each outcome for itself, and finds nothing more to copy, load or record."""
        assert set(self.offered.values()) <= {one.file for one in model.deliveries}
        for name, file in self.offered.items():
            model.sender(name).offered[name] = file
        for supplier in model.suppliers.values():
            recorded = [(one.gone, one.restated) for one in supplier.deliveries]
            notice_removals(supplier)
            compare_keys(supplier)
            assert recorded == [(one.gone, one.restated) for one in supplier.deliveries]
            for one, status in supplier.statuses().items():
                expected = "failure" if supplier.rule.refuses(one.file) else "load"
                is_unread = not one.outcome and status in ("repeat", "withdrawn")
                assert one.outcome == expected or is_unread or (one.outcome == "failure" and not one.has_raw_copy), one

    def loader(self):
        report = faulty_project(self.site, self.around).run(workers=1)
        assert not report.bugs, report

    def compactor(self):
        faulty_project(self.site, self.around).compact()

    def reader(self):
        with faulty_project(self.site, self.around)._session() as session, session.ready_for("from f") as db:
            assert_current_matches(db, self.model_of(session.feed("f").entries))

    def actor(self, act, times, idle=0):
        def live():
            for _ in range(times):
                for _ in range(self.draw.randint(idle // 3, idle)):
                    self.turns.pause()
                try:
                    act()
                except StoreError:
                    self.trace.append("gave up")

        return live

    def actors(self):
        actors = {f"loader {n}": self.actor(self.loader, 1 + (n == 0), 30 * bool(n)) for n in range(3)}
        actors |= {"compactor": self.actor(self.compactor, 2, 35), "reader": self.actor(self.reader, 2, 45)}
        if self.old_host:
            actors["old host"] = self.actor(self.outdated, 2, 40)
        return actors | {"supplier": self.actor(self.supplier, 4, 25)}

    def run(self):
        for _ in range(3):
            self.send()
        actors = self.actors()
        inbox = faulty(FolderStore(self.site.root / "in"), self.around_supplier)
        with (
            patch("appendload.sources.folder.open_store", lambda *_: inbox),
            patch("appendload.run.feed_plan.in_background", nullcontext),
            patch("appendload.run.feed_plan.each", lambda work, items, _: map(work, items)),
            patch("appendload.ledger.waiting.LONGEST_WAIT", math.inf),
        ):
            self.turns.run(actors)
        self.check_end()
        return self

    def check_end(self):
        if self.config.source == ALL_FOLDERS and self.draw.random() < 0.3:
            self.config.configure(self.config.rule, {}, BY_SUPPLIER)
            self.site.write("appendload.toml", config_for(self.config))
        project = self.site.project
        assert not project.run(workers=1).errors
        model = self.model_of(Ledger(project._lake, "f").entries())
        self.assert_nothing_is_left(model)
        with project._session() as session, session.ready_for("from f, f_versions, deliveries") as db:
            assert_loads_match(db, model)
        assert project.verify()["ok"]
        if self.old_host:
            with moved_and_renamed(self.site).project.connect() as db:
                assert_loads_match(db, model)


def simulate(seed, kind=Simulation):
    """Returns the faults that fired, and the trace."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            done = kind(seed, folder).run()
        except Exception as error:
            raise AssertionError(f"seed {seed} failed") from error
    return done.fired, done.trace


def main(kind):
    seeds, fired, steps = range(*map(int, sys.argv[1:])), Counter(), 0
    with ProcessPoolExecutor() as pool:
        for faults, trace in pool.map(partial(simulate, kind=kind), seeds):
            fired, steps = fired + faults, steps + len(trace)
    print(f"{len(seeds):,} seeds passed, with {steps:,} store operations. Faults: {dict(fired.most_common())}")


if __name__ == "__main__":
    main(Simulation)
