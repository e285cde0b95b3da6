"""The simulation with `erase` and `expire` among its actors, any of which may be killed at a write.

`python tests/support/simulation_forgetting.py 0 100` runs those seeds, and prints which faults fired.
"""

import threading
from dataclasses import replace
from unittest.mock import patch

from appendload import DataError
from appendload.ledger import Ledger
from appendload.query.expired_needs import expired_needs
from support.faults import WRITES, Crash, faulty_project
from support.model_answers import assert_current_matches, assert_statuses_match
from support.model_config import config_for
from support.simulation import Simulation, main
from support.site import day
from support.stored_bytes import holding

PERSON = 777000111  # Takes the place of id 1, so that a search of the bytes can find it.


def _in_turn(work, items, workers):
    return map(work, items)


class ForgettingSimulation(Simulation):
    def __init__(self, seed, folder):
        super().__init__(seed, folder)
        self.rate, self.dead = self.rate / 3, set()
        self.config.keep = {"history": "1d"} | self.draw.choice([{}, {"raw": "1d"}])
        self.site.write("appendload.toml", config_for(self.config))

    def put(self, file):
        super().put(replace(file, rows=tuple(row._replace(id=PERSON) if row.id == 1 else row for row in file.rows)))

    def around(self, operation, arguments, call):
        actor = threading.current_thread().name
        if actor in self.dead:
            raise Crash
        result = super().around(operation, arguments, call)
        if operation in WRITES and self.draw.random() < 0.03:
            self.fired[f"{actor.split()[0]} killed"] += 1
            self.dead.add(actor)
            raise Crash
        return result

    def actor(self, act, times, idle=0):
        def mortal():
            try:
                act()
            except Crash:
                self.trace.append("killed")
            finally:
                self.dead.discard(threading.current_thread().name)

        return super().actor(mortal, times, idle)

    def erase(self, project):
        project.erase("f", {"id": PERSON}, reason="asked", allow_large=True)

    def eraser(self):
        self.erase(faulty_project(self.site, self.around))

    def expirer(self):
        [done] = faulty_project(self.site, self.around).expire(at=day(self.draw.randint(3, 8)))
        self.trace.append(done["exit_code"])
        assert done["exit_code"] in (0, 3), done

    def actors(self):
        """The lake starts with some history, or there would seldom be anything to forget."""
        for _ in range(3):
            self.send()
        self.site.project.run(workers=1)
        self.send()
        forgetters = {"eraser": self.actor(self.eraser, 1, 60), "expirer": self.actor(self.expirer, 2, 40)}
        return super().actors() | forgetters

    def run(self):
        with (
            patch("appendload.erase.sweep.each", _in_turn),
            patch("appendload.store.removal.each", _in_turn),
            patch("appendload.expire.expire.each", _in_turn),
            patch("appendload.expire.space.each", _in_turn),
        ):
            return super().run()

    def check_copy(self, key, file):
        """A reader's ledger may name a copy that has gone since. `verify` looks for them all at the end."""
        if key and (path := self.site.lake / key).exists() and all(row.id != PERSON for row in file.rows):
            assert path.read_text() == file.text

    def compare(self, session, db, where="true"):
        views = session.feed("f")
        model = self.model_of(views.entries)
        for supplier in model.suppliers.values():
            supplier.erased.add(PERSON)
        model.in_doubt = {need.supplier for need in expired_needs(views)}
        assert_current_matches(db, model, where=where)
        return model

    def reader(self):
        """Nobody else's rows change at any moment. A query may fail because an object has been replaced."""
        before = len(self.site.entries("rewrite")), len(self.site.entries("swept"))
        try:
            with faulty_project(self.site, self.around)._session() as session, session.ready_for("from f") as db:
                self.compare(session, db, where=f"id is distinct from {PERSON}")
        except DataError:
            assert before != (len(self.site.entries("rewrite")), len(self.site.entries("swept")))
            self.fired["query overtaken"] += 1

    def check_end(self):
        """Once the erasure is recorded, a plain run must finish it."""
        if not self.site.entries("erase"):
            self.erase(self.site.project)
        project = self.site.project
        assert not project.run(workers=1).errors
        assert holding(self.site.lake, str(PERSON)) == []
        self.assert_nothing_is_left(self.model_of(Ledger(project._lake, "f").entries()))
        with project._session() as session, session.ready_for("from f, deliveries") as db:
            model = self.compare(session, db)
            self.fired["ended with the finding"] += bool(model.in_doubt)
            model.in_doubt = set()
            assert_statuses_match(db, model)
        report = project.verify(deep=True)
        assert report["ok"], report
        self.fired.update(f"rewritten by {entry['cause']}" for entry in self.site.entries("rewrite"))


if __name__ == "__main__":
    main(ForgettingSimulation)
