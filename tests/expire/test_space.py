"""`expire` works on a disk that has no room for its own records."""

import json
import threading

import pytest
from support.expiry import AT, RULE, expire
from support.faults import Crash, faulty_project

from appendload.store.base import Full

_BLOCK = 4096


class FullDisk:
    """Has room only for what is deleted from now on."""

    def __init__(self, folder):
        self._folder, self._lock, self.refusals = folder, threading.Lock(), 0
        self._capacity = self._used()

    def _used(self):
        return sum(max(path.stat().st_size, _BLOCK) for path in self._folder.glob("[!.]*/**/*") if path.is_file())

    def __call__(self, name, arguments, call):
        with self._lock:
            if name in ("create", "upload"):
                size = len(arguments[1]) if name == "create" else arguments[1].stat().st_size
                if size and self._used() + max(size, _BLOCK) > self._capacity:
                    self.refusals += 1
                    raise Full("No space left on device.")
            return call()


@pytest.fixture
def without_keep(site):
    site.feed()
    for on in (2, 3, 4):
        site.put(f"{on}.csv", "id,v\n" + "".join(f"{n},{'x' * 50}{on}\n" for n in range(1000)), on=on)
    site.run()
    return site


def test_a_full_disk_is_freed_under_a_new_config_and_an_old_format(without_keep):
    site, rows = without_keep, without_keep.rows()
    site.write("lake/appendload.json", '{"format": 1}')
    site.feed(RULE)
    [done] = faulty_project(site, disk := FullDisk(site.lake)).expire(at=AT)
    assert disk.refusals and (done["error"], done["raw_copies"], done["rows"]) == (None, 3, 2000)
    assert json.loads((site.lake / "appendload.json").read_text())["format"] > 1
    assert site.rows() == rows and site.project.verify(deep=True)["ok"]


def test_the_next_run_records_what_a_killed_one_removed(without_keep):
    site, disk = without_keep, FullDisk(without_keep.lake)
    site.feed(RULE)

    def dies_after_deleting_a_copy(name, arguments, call):
        result = disk(name, arguments, call)
        if name == "delete" and "/raw/" in arguments[0]:
            raise Crash
        return result

    with pytest.raises(Crash):
        faulty_project(site, dies_after_deleting_a_copy).expire(at=AT)
    assert expire(site)["raw_copies"] == 3 and site.project.verify(deep=True)["ok"]


def test_rows_stay_if_no_room_can_be_made(without_keep):
    site, before = without_keep, without_keep.stored()
    site.feed('key = ["id"]\nkeep = { history = "5d" }')
    [done] = faulty_project(site, FullDisk(site.lake)).expire(at=AT)
    assert done["exit_code"] == 3 and site.stored() == before
