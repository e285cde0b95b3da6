"""A small project with made-up sales: daily files that overlap, one late, and one broken and then corrected."""

import os
import random
import shutil
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

from appendload.errors import UsageError
from appendload.store.folder import disk_errors

_STORES = ("Bristol", "Leeds", "York")
_PENCE = {"SKU-101": 250, "SKU-102": 1199, "SKU-205": 475, "SKU-310": 3200}
_FILES, _RESTATED_DAYS, _LATE, _BROKEN = 14, 4, 9, 14
_ONE_KEY = "where store = 'Leeds' and sku = 'SKU-101' and day = '2026-03-08'"

QUESTIONS = (
    (
        "One record was sent four times, in any order:",
        f"select units, revenue, _file from sales_versions {_ONE_KEY} order by _received_at",
    ),
    ("The view has only its latest version:", f"select units, revenue, _file from sales {_ONE_KEY}"),
    (
        "So totals count each sale once:",
        "select store, sum(units) as units, sum(revenue) as revenue from sales group by store order by store",
    ),
)
NEXT = (
    "appendload status",
    'appendload sql "select file, status, rows from deliveries order by received_at"',
    'appendload sql "from sales_rejects"',
    "appendload check",
    "appendload serve",
)


def _send(folder: Path, number: int, days_late: int = 0, broken: bool = False) -> None:
    """A day's sales creep up for a few days, as the tills catch up."""
    sent = date(2026, 3, 1) + timedelta(number - 1)
    lines = ["Store,SKU,Day,Units,Net Revenue"]
    for age in range(_RESTATED_DAYS, 0, -1):
        for store in _STORES:
            for sku, pence in _PENCE.items():
                draw = random.Random(f"{store}{sku}{sent - timedelta(age)}")
                units = draw.randint(5, 40) + sum(draw.choice((0, 0, 1, 3)) for _ in range(age - 1))
                written = -units if broken and len(lines) == 17 else units
                lines.append(f"{store},{sku},{sent - timedelta(age)},{written},{units * pence / 100:.2f}")
    path = folder / "supplier" / f"sales_{sent:%Y%m%d}.csv"
    path.write_text("\n".join(lines) + "\n")
    stamp = datetime.combine(sent + timedelta(days_late), time(5, 30), UTC).timestamp()
    os.utime(path, (stamp, stamp))


def deliver(folder: Path) -> Iterator[str]:
    """Write the project. Each step plays the supplier, and then yields what happened."""
    with disk_errors(folder):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UsageError(f"{folder} is not empty. Name a new folder for the demo.")
        shutil.copytree(Path(__file__).parent / "project", folder, dirs_exist_ok=True)
        (folder / "supplier").mkdir()
    for number in range(1, _FILES + 1):
        if number != _LATE:
            _send(folder, number, broken=number == _BROKEN)
    yield "A supplier sends a file a day, each restating the last four days. One is missing, and one is broken."
    _send(folder, _LATE, days_late=6)
    _send(folder, _BROKEN, days_late=1)
    yield "The missing file turns up late, and the broken one is corrected in place."
