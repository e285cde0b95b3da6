"""A store that goes wrong when it is told to."""

from appendload import Project
from appendload.store import Lake, lake_of
from appendload.store.folder import FolderStore
from appendload.store.retrying import Retrying

WRITES = ("create", "upload", "delete")


class Crash(BaseException):
    """The process is gone. No `except Exception` sees it."""


class Wrapped:
    """Passes each operation to `around(name, arguments, call)`."""

    def __init__(self, store, around):
        self._store, self._around = store, around
        self.url, self.root = store.url, store.root

    def __getattr__(self, name):
        real = getattr(self._store, name)
        return lambda *arguments, **options: self._around(name, arguments, lambda: real(*arguments, **options))


def faulty(store, around):
    """With the product's own retries, and no waiting."""
    return Retrying(Wrapped(store, around), sleep=lambda seconds: None)


def faulty_project(site, around):
    project = Project(site.root)
    project._lake = Lake(faulty(FolderStore(site.lake), around), lake_of(project._config)._former_names)
    return project


class CrashAt:
    """Dies just before write N if `moment` is 2N, and just after it if that is 2N + 1."""

    def __init__(self, moment=None):
        self.moment, self.passed, self.fired = moment, 0, False

    def __call__(self, name, arguments, call):
        if name not in WRITES:
            return call()
        self._tick()
        result = call()
        self._tick()
        return result

    def _tick(self):
        self.fired |= self.passed == self.moment
        self.passed += 1
        if self.fired:
            raise Crash
