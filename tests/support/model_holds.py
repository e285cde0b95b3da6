"""Suppliers who know the truth, and now and then send something else. It shares no code with the product.

Each day a supplier makes up its true table and a true file for it. A slip is a file that a careful person would doubt.
The right answer on any day is the table of the last true file, so no threshold is restated here.
"""

from dataclasses import dataclass, field
from datetime import date, timedelta

FIRST_DAY = date(2026, 1, 1)
RULES = {
    "snapshot": 'key = ["id"]\nmode = "snapshot"',
    "scoped": 'key = ["id"]\nmode = "snapshot"\nscope = ["g"]',
    "window": 'key = ["id", "day"]\nmode = "window"\nwindow = "day"',
    "upsert": 'key = ["id"]',
    "events": "",
}
COLUMNS = 'id = "int"\ng = "string"\nday = "date"\nv = "int"'
SLIPS = {
    "snapshot": ["cut", "cut", "other report", "cut correction", "resend", "stale copy", "wrong year"],
    "scoped": ["small scope cut", "cut correction"],
    "window": ["back-dated row", "cut", "cut correction"],
    "upsert": ["cut correction", "resend", "stale copy", "wrong year"],
    "events": ["sent twice", "sent twice in part", "cut correction"],
}


@dataclass(frozen=True)
class Sent:
    name: str
    on: float
    """The day of January on which it was written."""
    rows: tuple
    slip: str | None = None

    @property
    def text(self):
        return "id,g,day,v\n" + "".join(",".join(map(str, row)) + "\n" for row in self.rows)


@dataclass
class Supplier:
    """`truth` has the table that is right at the end of each day."""

    kind: str
    draw: object
    sent: list = field(default_factory=list)
    truth: dict = field(default_factory=dict)

    def __post_init__(self):
        self.size, self.table, self.true_files = self.draw.choice([100, 200, 600]), set(), []
        self.ids = list(range(self.size))

    def live(self, days, slips=0.35):
        """The first three days are true, so that there is a past to go by."""
        for on in range(1, days + 1):
            slip = self.draw.choice(SLIPS[self.kind]) if on > 3 and self.draw.random() < slips else None
            if slip not in ("cut", "other report", "stale copy", "wrong year", "small scope cut"):
                self._send_true_file(on, slip)
            if slip and slip != "back-dated row":
                self.sent.append(self._slip(on, slip))
            self.truth[on] = set(self.table)
        return self

    def _name(self, on, suffix=""):
        return f"{FIRST_DAY + timedelta(on - 1):%Y%m%d}{suffix}.csv"

    def _send_true_file(self, on, slip):
        draw = self.draw
        if self.kind == "window":
            span = [FIRST_DAY + timedelta(on - age) for age in range(1, 11)]
            rows = [(n, "a", day, on) for day in span for n in range(self.size // 10) if draw.random() > 0.02]
            self.table = {row for row in self.table if row[2] not in span}
            if slip == "back-dated row" and (
                old := sorted(row for row in self.table if row[2] < span[-1] - timedelta(1))
            ):
                rows.append((*old[0][:3], on))
                self.table.remove(old[0])
        elif self.kind == "events":
            rows = [(on * 1000 + n, "a", FIRST_DAY, 0) for n in range(draw.randint(self.size, self.size * 3 // 2))]
        else:
            self.ids = [n for n in self.ids if draw.random() > 0.02] + [on * 1000 + n for n in range(self.size // 50)]
            rows = [(n, "big", FIRST_DAY, on) for n in self.ids]
            if self.kind == "scoped":
                rows += [(-n, "small", FIRST_DAY, on) for n in range(1, 41)]
            self.table = {row for row in self.table if self.kind == "upsert" and row[0] not in self.ids}
        self.table |= set(rows)
        self.true_files.append(Sent(self._name(on), on, tuple(rows)))
        self.sent.append(self.true_files[-1])

    def _slip(self, on, slip):
        """What only holds deletes lets its rows count, so those are the last true file's."""
        last = self.true_files[-1].rows
        few = tuple(self.draw.sample(last, int(len(last) * self.draw.choice([0.1, 0.3, 0.5]))))
        changed = tuple((*row[:3], -on) for row in last)
        name, rows = {
            "cut": (self._name(on), few),
            "small scope cut": (self._name(on), last[:-35]),
            "other report": (self._name(on), tuple((n + 10**6 * on, *rest) for n, *rest in last)),
            "cut correction": (self._name(on), few),
            "resend": (self._name(on, " new"), changed[5:]),
            "stale copy": (self._name(on), self.true_files[-3].rows),
            "wrong year": (self._name(on).replace("2026", "2062"), changed),
            "sent twice": (self._name(on, " (1)"), last[::-1]),
            "sent twice in part": (self._name(on, "_b"), last[len(last) // 2 :]),
        }[slip]
        return Sent(name, on + 0.5, rows, slip)


def ordinary(draw):
    """Habits that must need nobody: each with its kind, and the rows that it sends on a day."""

    def listed(ids, on):
        return [(n, "a", FIRST_DAY, on) for n in ids]

    def churning(size, share):
        ids = list(range(size))

        def rows(on):
            ids[:] = [n for n in ids if draw.random() > share] + [on * 10**4 + n for n in range(round(size * share))]
            return listed(ids, on)

        return rows

    def outages(usual):
        ids = []

        def rows(on):
            ids[:] = [n for n in ids if draw.random() < 0.2]
            ids.extend(on * 10**4 + n for n in range(1 + int(usual * draw.lognormvariate(0, 0.6))))
            return listed(ids, on)

        return rows

    def window(width, weekend):
        def rows(on):
            span = [FIRST_DAY + timedelta(on - age) for age in range(1, width + 1)]
            cells = ((n, day) for day in span for n in range(weekend if day.weekday() > 4 else 40))
            return [(n, "a", day, on) for n, day in cells if draw.random() > 0.03]

        return rows

    def month_to_date(on):
        today = FIRST_DAY + timedelta(on - 1)
        return [(n, "a", today.replace(day=day), on) for day in range(1, today.day + 1) for n in range(10)]

    def regions(on):
        sizes = {"big": 400, "middle": 90, "small": 25}
        ids = ((n * 3 + at, g) for at, (g, size) in enumerate(sizes.items()) for n in range(size))
        return [(n, g, FIRST_DAY, on) for n, g in ids if draw.random() > 0.05]

    return {
        "steady": ("snapshot", churning(500, 0.01)),
        "a tenth changes": ("snapshot", churning(300, 0.1)),
        "a fifth changes": ("snapshot", churning(300, 0.2)),
        "a third changes": ("snapshot", churning(300, 0.33)),
        "growth": ("snapshot", lambda on: listed(range(20 * on), on)),
        "slow decline": ("snapshot", lambda on: listed(range(int(800 * 0.93**on) + 1), on)),
        "tiny": ("snapshot", lambda on: listed(range(draw.randint(2, 15)), on)),
        "few outages": ("snapshot", outages(30)),
        "many outages": ("snapshot", outages(200)),
        "regions": ("scoped", regions),
        "two weeks": ("window", window(14, 40)),
        "a week with quiet weekends": ("window", window(7, 4)),
        "three days with quiet weekends": ("window", window(3, 4)),
        "no weekends": ("window", window(7, 0)),
        "month to date": ("window", month_to_date),
        "changes": ("upsert", lambda on: listed(draw.sample(range(1000), draw.choice([3, 30, 300])), on)),
        "events": ("events", lambda on: listed(range(on * 1000, on * 1000 + draw.choice([5, 50, 300])), 0)),
    }
