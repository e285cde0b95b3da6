"""A small project with made-up sales from two suppliers: files that overlap, and one each late, broken and resent."""

import os
import random
import shutil
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

from appendload.errors import UsageError
from appendload.store.folder import disk_errors

_STORES = {"north": ("Leeds", "York"), "south": ("Bristol",)}
_PENCE = {"SKU-101": 250, "SKU-102": 1199, "SKU-205": 475, "SKU-310": 3200}
_FILES, _RESTATED_DAYS, _LATE, _BROKEN, _RESENT = 14, 4, 9, 14, 13
_FIRST_DAY = datetime.now(UTC).date() - timedelta(_FILES + 1)  # So that the feed has not fallen silent.
_ONE_KEY = f"where store = 'Leeds' and sku = 'SKU-101' and day = '{_FIRST_DAY + timedelta(7)}'"

FIRST = "Two suppliers send a file a day, each in its own way, and each restating four days. One file is broken."
THEN = "A missing file turns up late, the broken one is corrected in place, and one is sent again under a new name."
MENDING = "The resend is held, and comes with the command that settles it:"
QUESTIONS = (
    (
        "One record was sent four times, in any order:",
        f"select units, revenue, _file from sales_versions {_ONE_KEY} order by _received_at",
    ),
    ("The view has only its latest version:", f"select units, revenue, _file from sales {_ONE_KEY}"),
    (
        "So totals count each sale once:",
        "select _supplier, store, sum(units) as units, sum(revenue) as revenue from sales group by all order by all",
    ),
)
NEXT = (
    "appendload status",
    'appendload sql "select file, status, rows from deliveries order by received_at"',
    'appendload sql "from sales_rejects"',
    "appendload serve",
)


def _send(folder: Path, supplier: str, number: int, days_late: int = 0, broken: bool = False, suffix: str = "") -> None:
    """A day's sales creep up for a few days, as the tills catch up."""
    sent, is_north = _FIRST_DAY + timedelta(number - 1), supplier == "north"
    lines = ["Store,SKU,Day,Units,Net Revenue" if is_north else "Shop;SKU;Day;Units;Revenue"]
    for age in range(_RESTATED_DAYS, 0, -1):
        for store, (sku, pence) in ((store, pair) for store in _STORES[supplier] for pair in _PENCE.items()):
            day = sent - timedelta(age)
            draw = random.Random(f"{store}{sku}{number - age}")
            units = draw.randint(5, 40) + sum(draw.choice((0, 0, 1, 3)) for _ in range(age - 1))
            if suffix and len(lines) == 1:  # The resend corrects its first row, and lacks its last.
                units -= 1
            written, revenue = -units if broken and len(lines) == 17 else units, f"{units * pence / 100:.2f}"
            if is_north:
                lines.append(f"{store},{sku},{day},{written},{revenue}")
            else:
                lines.append(f"{store};{sku};{day:%d.%m.%Y};{written};{revenue.replace('.', ',')}")
    if suffix:
        lines.pop()
    path = folder / "inbox" / supplier / f"sales_{sent:%Y%m%d}{suffix}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    stamp = datetime.combine(sent + timedelta(days_late), time(5, 30), UTC).timestamp()
    os.utime(path, (stamp, stamp))


def begin(folder: Path) -> None:
    """Write the project, and the files that `FIRST` tells of."""
    with disk_errors(folder):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UsageError(f"{folder} is not empty. Name a new folder for the demo.")
        shutil.copytree(Path(__file__).parent / "project", folder, dirs_exist_ok=True)
    for number in range(1, _FILES + 1):
        _send(folder, "south", number)
        if number != _LATE:
            _send(folder, "north", number, broken=number == _BROKEN)


def go_on(folder: Path) -> None:
    """Write the files that `THEN` tells of."""
    _send(folder, "north", _LATE, days_late=6)
    _send(folder, "north", _BROKEN, days_late=1)
    _send(folder, "south", _RESENT, days_late=2, suffix="_v2")
