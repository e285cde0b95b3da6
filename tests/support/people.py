"""A feed of people, of whom Ann asks to be erased."""

import gzip

import duckdb

PEOPLE = 'id = "int"\nemail = "string"\nn = "int"'
ANN = "ann@example.org"
HERS = (ANN, "before@example.org", "555-0101")


def people(*lines):
    return "id,email,n\n" + "".join(f"{line}\n" for line in lines)


def erase(site, values=None, **options):
    return site.project.erase("f", values or {"email": ANN}, reason="request 12", **options)


def ids_in(site, view="f"):
    return [number for (number,) in site.rows(f"select id from {view} order by id")]


def in_view_file(script, query="select id from f order by id"):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as db:
        return [number for (number,) in db.execute(f"{script}; {query}").fetchall()]


def everywhere(site, **settings):
    """She is in good rows, a reject, a failed file, a repeat, a pending file, a checkpoint and a table."""
    site.feed('key = ["id"]\nmax_bad_rows = 1', PEOPLE, more="[tables.everyone]", **settings)
    site.write("views/everyone.sql", "select id, email from f")
    first = "id,email,n,phone\n1,before@example.org,1,555-0101\n2,bo@example.org,1,555-0202\n"
    site.put("a.csv", first, on=1)
    site.put("b.csv.gz", gzip.compress(people(f"1,{ANN},2", "3,cy@example.org,2").encode()), on=2)
    site.put("c.csv", people(f"1,{ANN},bad", "4,di@example.org,3"), on=3)
    site.put("d.csv", people(f"{ANN},1,1", f"{ANN.upper()},1,1"), on=4)
    site.run(code=1)
    site.put("a.csv", first, on=5)
    site.put("e.csv", people(f"1,{ANN},5", "5,ed@example.org,5"), on=5)
    site.project.extract()
    site.project.compact()
    site.project.materialize()
