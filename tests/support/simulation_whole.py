"""The simulation with everything at once: it adds a person who accepts findings, a publisher, and a move and rename.

`python -m support.simulation_whole 0 100` runs those seeds, and prints which faults fired.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

from deltalake import DeltaTable

from appendload import DataError, UsageError
from support.faults import faulty_project
from support.histories import random_file
from support.model_driver import moved_and_renamed
from support.simulation import main
from support.simulation_forgetting import PERSON, ForgettingSimulation
from support.stored_bytes import holding

TARGET = '[publish.out]\nfrom = "f"\ndelta = "warehouse"\npartition_by = "g"\n'
COLUMNS = ["id", "g", "w", "n", "v"]


class WholeSimulation(ForgettingSimulation):
    def __init__(self, seed, folder):
        super().__init__(seed, folder)
        self.site.write("appendload.toml", (self.site.root / "appendload.toml").read_text() + TARGET)

    def acceptor(self):
        """A finding may have gone, or its rows may have been replaced, before it is accepted."""
        project = faulty_project(self.site, self.around)
        with suppress(UsageError, DataError):
            for finding in project.check()[:2]:
                project.accept("f", finding["id"], reason="It is true")

    def send(self, name=None):
        """Where a loss is held, a third of the new files are cut short."""
        folder = self.draw.choice("aaab")
        rule, earlier = self.rule_of(folder), list(self.sent.values())
        if name or not rule.hold_shrink or self.draw.random() > 1 / 3:
            return super().send(name)
        file = random_file(self.draw, rule, folder, earlier)
        self.put_newer(replace(file, rows=file.rows[:1]))

    def publisher(self):
        [done] = faulty_project(self.site, self.around).publish(allow_empty=True)
        self.fired["published"] += not done["exit_code"]

    def actors(self):
        return super().actors() | {
            "acceptor": self.actor(self.acceptor, 2, 60),
            "publisher": self.actor(self.publisher, 2, 50),
        }

    def check_end(self):
        self.fired["ended with a hold"] += bool(held := self.site.project.run(workers=1).held)
        for hold in held[: self.draw.randint(0, 2)]:
            with suppress(UsageError, DataError):  # The one before has settled it, or it needs expired rows.
                self.site.project.accept("f", hold["id"], reason="It is true")
        super().check_end()
        self.fired.update(
            f"{entry['kind']} entries" for kind in ("accept", "release") for entry in self.site.entries(kind)
        )
        [done] = self.site.project.publish(allow_empty=True)
        assert not done["exit_code"] or self.fired["ended with the finding"], done
        if not done["exit_code"]:
            published = DeltaTable(self.site.root / "warehouse").to_pyarrow_table().select(COLUMNS).to_pylist()
            rows = self.site.rows(f"select {', '.join(COLUMNS)} from f")
            assert Counter(tuple(row.values()) for row in published) == Counter(rows)
            assert holding(self.site.root / "warehouse", str(PERSON)) == []
        with moved_and_renamed(self.site).project._session() as session, session.ready_for("from f") as db:
            self.site.lake = self.site.root / "moved/lake"
            self.compare(session, db)


if __name__ == "__main__":
    main(WholeSimulation)
