"""The memory that a command may use, and how many threads fit into it."""

import os
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from appendload.parallel import cores

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}
_FOR_A_THREAD = 250_000_000  # With less, DuckDB spills without end or fails, and a file's batches may not fit.


def budget(memory_limit: str | None) -> int:
    """DuckDB's share, in bytes. Half of what the process may use is left to Python, Arrow and the allocators."""
    return _of_process(memory_limit) // 2


def _of_process(memory_limit: str | None) -> int:
    if not memory_limit:
        return min(_limits())
    [(number, unit, is_binary)] = re.findall(r"([0-9.]+)\s*([kmgt]?)(i?)b", memory_limit.lower())
    return int(float(number) * (1024 if is_binary else 1000) ** _UNITS[unit])


def threads_within(memory_limit: str | None, wanted: int | None = None) -> int:
    return max(1, min(wanted or cores(), budget(memory_limit) // _FOR_A_THREAD))


def _limits() -> Iterator[int]:
    yield os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for kind, place in ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield max(limit - _reserved(place), _FOR_A_THREAD)
    yield from container_limits(Path("/"))


def _reserved(place: int) -> int:
    """`ulimit` counts addresses, and Arrow reserves far more of those than it uses."""
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[place]) * os.sysconf("SC_PAGE_SIZE")
    return 0


def container_limits(root: Path) -> Iterator[int]:
    """Those of this process's control groups, of either version, and of the groups above them."""
    groups = [Path()]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers:
                own = Path(path.lstrip("/"))
                groups += [own, *own.parents]
    for group in dict.fromkeys(groups):
        for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # "max" is no limit.
                yield int((root / "sys/fs/cgroup" / file).read_text())
