"""Many suppliers' histories in one real lake. They go in step, so that each command serves them all."""

from appendload.ledger import Ledger, deliveries, retractions
from support.histories import History
from support.model import BY_SUPPLIER


class _Member(History):
    """It only sends and removes files."""

    def offered(self):
        return list(self.model.sender(f"{self.folders[0]}/").offered.values())

    def do(self, command, only=None):
        pass


class Crowd(History):
    def __init__(self, draw, model, driver, size):
        super().__init__(draw, model, driver, [])
        self.members = [_Member(draw, model, driver, [f"s{number}"]) for number in range(size)]
        self.configure(model.rule, BY_SUPPLIER)

    def configure(self, rule, source):
        self.model.configure(rule, {}, source)
        self.act("rule", None)

    def advance(self):
        for member in self.members:
            for _ in range(self.draw.choice([0, 1, 1, 1, 2])):
                member.number += 1
                member.send(member.number)
            if member.offered():
                member.take_away()
        self.do(self.draw.choice(["run"] * 5 + ["extract"]))
        self.retract_some()
        if self.draw.random() < 0.3:
            self.act("compact", None)

    def retract_some(self):
        """Straight into the ledger, as by a `retract` that raced `expire`. What it would refuse must be a finding."""
        project = self.act.site.project
        ledger = Ledger(project._lake, "f")
        known = {one.delivery: one for one in deliveries(ledger, project._config.feed("f"))}
        for supplier in self.model.suppliers.values():
            if supplier.deliveries and self.draw.random() < 0.1:
                one = self.draw.choice([one for one in supplier.deliveries if one.retracted] * 4 + supplier.deliveries)
                way = "restore" if one.retracted else self.draw.choice(["retract", "replace"])
                one.retractions.append(way)
                found = known[self.act.id_of(one.file)]
                retractions.set_retracted(ledger, found, one.retracted, "wrong", way == "replace")
