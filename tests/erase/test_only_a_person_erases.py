"""Nothing that a supplier sends removes what is stored."""

import shlex

import pytest
from support.people import ANN, PEOPLE, erase, ids_in, people
from support.stored_bytes import holding


@pytest.fixture
def erased(site):
    site.feed('key = ["id"]', PEOPLE)
    site.put("a.csv", people(f"1,{ANN},1", *(f"{n},p{n}@example.org,1" for n in range(2, 30))))
    site.run()
    erase(site)
    return site


@pytest.mark.parametrize("last", ["40,new@example.org,2", "broken"])
def test_an_erased_value_that_is_filled_down_erases_nobody_else(erased, last):
    erased.put("b.csv", people(f"2,{ANN},2", f"3,{ANN},2", last), on=2)
    erased.project.sync()
    assert erased.rows("select id, n from f where id < 4 order by id") == [(2, 1), (3, 1)]
    assert not holding(erased.lake, ANN)
    erased.put("c.csv", people("2,p2@example.org,3"), on=3)
    erased.project.run()
    assert erased.rows("select n from f where id = 2") == [(3,)]


@pytest.mark.slow
def test_the_finding_gives_the_command_that_erases_those_keys(erased):
    erased.put("b.csv", people(f"2,{ANN},2"), on=2)
    erased.project.sync()
    [finding] = [found for found in erased.project.check() if found["check_name"] == "erased_value"]
    erased.call(*shlex.split(finding["command"])[1:])
    assert ids_in(erased, "f_versions") == list(range(3, 30)) and "erased_value" not in erased.findings()


@pytest.mark.slow
def test_someone_who_comes_back_is_let_into_later_files_only(erased):
    erased.put("b.csv", people(f"1,{ANN},2"), on=2)
    erased.run()
    erased.project.lift_erasure("f", {"email": ANN}, reason="she came back")
    erased.put("c.csv", people(f"1,{ANN},3"), on=3)
    erased.project.sync()
    assert erased.rows("select n from f_versions where id = 1") == [(3,)]
    assert erased.project.verify(deep=True, rebuild=True)["ok"]
