"""`read.records` through arrays, where each record carries its parents' fields."""

import json
import random

import pytest
from support.reading import convert, error, guessed, rows

COLUMNS = {"day": "string", "order_id": {"type": "int", "aliases": ["orders.id"]}, "sku": "string"}
READ = {"records": "orders.lines"}


def as_xml(name, value):
    if isinstance(value, list):
        return "".join(as_xml(name, one) for one in value)
    inner = "".join(as_xml(*field) for field in value.items()) if isinstance(value, dict) else value
    return f"<{name}>{inner}</{name}>"


@pytest.mark.parametrize("seed", range(12))
def test_random_documents_in_any_order_of_fields(seed):
    rng = random.Random(seed)

    def shuffled(**fields):
        return dict(rng.sample(list(fields.items()), len(fields)))

    def order(key):
        lines = [shuffled(sku=f"s{rng.random()}", id=0) for _ in range(rng.randint(0 if key else 1, 3))]
        return shuffled(id=key, lines=lines, tags=[{"t": 1}, {"t": 2}])

    days = [shuffled(day=f"d{day}", orders=[order(key) for key in range(rng.randint(1, 4))]) for day in range(3)]
    expected = [(d["day"], o["id"], line["sku"]) for d in days for o in d["orders"] for line in o["lines"]]
    for text in (json.dumps(days), "\n".join(map(json.dumps, days))):
        assert rows(text, COLUMNS, read=READ) == expected
    for text in (json.dumps(days[0], indent=1), as_xml("report", days[0])):
        assert rows(text, COLUMNS, read=READ) == [row for row in expected if row[0] == "d0"]


def test_parents_fields_are_no_undeclared_columns_and_do_not_fill_gaps():
    text = '{"v": "page", "next": 2, "data": [{"id": 1}, {"id": 2, "v": "b"}]}'
    assert rows(text, read={"records": "data"}, extra_columns="fail") == [(1, None), (2, "b")]


def test_bare_array_is_still_the_records():
    assert rows('[{"id": 1, "v": "a"}]', read={"records": "data"}) == [(1, "a")]
    assert rows('{"id": 1, "v": "a"}\n', read={"records": "data", "format": "jsonl"}) == [(1, "a")]


def test_lone_object_is_a_record_and_a_number_is_a_bad_row():
    text = '{"day": "d", "orders": [{"id": 1, "lines": {"sku": "a"}},\n{"id": 2, "lines": 5}, {"id": 3}]}'
    result = convert(text, COLUMNS, read=READ, max_bad_rows=1)
    assert (result.values, result.reasons[0][0]) == ([("d", 1, "a")], 2)


def test_wrong_path_names_the_arrays():
    assert "orders.items" in error('{"orders": [{"items": [{"sku": "a"}]}]}', COLUMNS, read=READ)
    assert "data.items" in error('{"data": {"items": []}}', read={"records": "data"})
    assert "read.records" in error('{"data": null}', read={"records": "data"})
    assert rows('{"orders": []}', COLUMNS, read=READ) == []


def test_xml_path_may_leave_out_wrappers(tmp_path):
    text = '<r><orders><order id="7"><lines><line sku="a"/><line sku="b"/></lines></order></orders><day>d</day></r>'
    assert rows(text, COLUMNS, read=READ) == [("d", 7, "a"), ("d", 7, "b")]
    assert guessed(tmp_path, text, **READ) == ["day", "orders.id", "sku"]
    assert guessed(tmp_path, text, records="orders.order.lines.line") == ["day", "orders.order.id", "sku"]
