"""A project with one target of any kind, named `out`."""

import json
import re
import shutil

import duckdb

from support.open_tables import Warehouse
from support.site import Site

DATABASES = ["duckdb", "postgres"]
KINDS = [*DATABASES, "iceberg", "delta"]


class Database:
    """Call it with SQL, as another user of the database would."""

    def __init__(self, request, site, kind):
        self._file = site.root / "mart.duckdb"
        self._server = request.getfixturevalue("pg") if kind == "postgres" else None
        self.url = "${SHOP_URL}" if self._server else f"duckdb:///{self._file}"

    def __call__(self, sql):
        if self._server:
            cursor = self._server.execute(sql)
            return cursor.description and cursor.fetchall()
        with duckdb.connect(self._file) as db:
            return db.execute(sql).fetchall()

    def columns(self):
        found = "from information_schema.columns where table_name = 'items' order by ordinal_position"
        return {column: kind.lower() for column, kind in self(f"select column_name, data_type {found}")}


class Publisher:
    def __init__(self, site, kind, database):
        self.site, self.kind, self.database = site, kind, database
        self._reader = Warehouse(site, kind)
        self.place = f'database = "{database.url}"\ntable = "items"' if database else f'{kind} = "{site.root}/out"'

    @classmethod
    def of(cls, request, site):
        publisher = cls(
            site, request.param, Database(request, site, request.param) if request.param in DATABASES else None
        )
        publisher.configure()
        return publisher

    def configure(self, settings='from = "f"', **feed):
        self.site.feed(**feed, more=f"[publish.out]\n{self.place}\n{settings}")

    def edit(self, old, new):
        path = self.site.root / "appendload.toml"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def another(self, *copied):
        """A project in another folder, with the same config and target, and copies of these folders."""
        other = Publisher(self.site, self.kind, self.database)
        other.site = Site(self.site.root / f"other{len(list(self.site.root.glob('other*')))}")
        shutil.copy(self.site.root / "appendload.toml", other.site.root)
        for folder in copied:
            shutil.copytree(self.site.root / folder, other.site.root / folder)
        return other

    def load(self, on, *rows, header="id,v"):
        self.site.put(f"{on}.csv", "\n".join([header, *rows]) + "\n", on=on)
        self.site.run()

    def publish(self, code=0, **options):
        [result] = self.site.project.publish(**options)
        assert result["exit_code"] == code, result
        return result

    def rows(self):
        return sorted(self.database("select * from items") if self.database else self._reader.rows().elements())

    def refusal(self):
        before, error = self.rows(), self.publish(2)["error"]
        assert self.rows() == before
        return error

    def make_as_release_2(self):
        """It recorded nothing in a database, and only the lake's path in an open table."""
        shutil.rmtree(self.site.lake / "_config")
        if self.database:
            self.database("comment on table items is null")
            return
        for path in self._reader.folder.rglob("*.json"):
            if path.parent.name == "_appendload":
                state = json.loads(path.read_text())
                del state["owner"]
                path.write_text(json.dumps(state))
            else:
                path.write_text(re.sub(r'("appendload.lake": ?)"\w+"', r'\1"../lake"', path.read_text()))
