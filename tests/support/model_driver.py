"""Takes a real project through the steps of a history."""

import shutil

import duckdb

from appendload import UsageError, times
from support.model_answers import assert_current_matches
from support.model_config import config_for
from support.site import Site, day


def view_file(site):
    """A connection that knows the lake only by its view file."""
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    return db.execute(f"set TimeZone = 'UTC'; {site.project.views()}")


def moved_and_renamed(site):
    """The same lake in another place, after its feed has been called `g` and then `f` again."""
    moved = Site(site.root / "moved")
    shutil.move(site.lake, moved.lake)
    config = (site.root / "appendload.toml").read_text()
    as_g = config.replace("[feeds.f]\n", '[feeds.f]\nformerly = ["f"]\n').replace("[feeds.f", "[feeds.g")
    moved.write("appendload.toml", as_g)
    moved.project.compact()
    moved.write("appendload.toml", config.replace("[feeds.f]\n", '[feeds.f]\nformerly = ["g"]\n'))
    moved.adopt()
    return moved


class Driver:
    """Does to a real project what is done to the model."""

    def __init__(self, site, model):
        self.site, self.model = site, model

    def __call__(self, step, subject):
        site = self.site
        if step == "rule":
            site.write("appendload.toml", config_for(self.model))
            site.adopt()
        elif step == "put":
            site.put(subject.name, subject.text, subject.modified)
        elif step == "remove":
            (site.root / "in" / subject).unlink()
        elif step in ("run", "extract", "load", "reprocess"):
            options = subject | ({"all": True} if step == "reprocess" else {})
            try:
                report = getattr(site.project, step)(workers=2, **options)
                assert not report.errors and not report.bugs
            except UsageError as error:  # The file may have gone before it was copied.
                assert "matches --only" in str(error)
        elif step == "compact":
            db = site.project.connect()
            assert_current_matches(db, self.model)  # An older checkpoint, and what came since.
            assert_current_matches(db, self.model, as_of=3)
            site.project.compact()
        elif step == "restore":
            site.project.restore("f", self.id_of(subject.file))
        else:
            site.project.retract("f", self.id_of(subject.file), reason="wrong", replaced=step == "replace")

    def id_of(self, file):
        wanted = f"in/{file.name}", times.iso(day(file.modified)), len(file.text)
        copies = self.site.entries("delivery")
        return next(one["delivery"] for one in copies if (one["source_key"], one["modified_at"], one["size"]) == wanted)
