"""The tests of a group's values, in SQL, agree with plain loops."""

import random

import pyarrow as pa
import pytest

from sascsv.queries.disclosure.groups import Rule
from sascsv.queries.engine.database import connect


def holders(rows, value=None):
    return {who for who, own in rows if own is not None and value in (None, own)}


def is_lopsided(rows):
    values = {value for _, value in rows} - {None}
    for value in values:
        others = holders([row for row in rows if row[1] != value])
        is_common = value == 0 or 2 * len(holders(rows, value)) >= len(holders(rows))
        if is_common and 0 < len(others) < 5:
            return True
    return False


def has_rare_third(rows):
    sizes = [len(holders(rows, value)) for value in {value for _, value in rows} - {None}]
    return len(sizes) == 3 and min(sizes) < 5


@pytest.mark.parametrize("person", ["who", None])
@pytest.mark.parametrize(
    ("name", "plainly"), [("lopsided", is_lopsided), ("has_rare_third", has_rare_third)]
)
def test_random_groups(person, name, plainly):
    draw, groups = random.Random(0), []
    while len(groups) < 400:
        weights, size = [draw.random() ** 4 for _ in range(5)], draw.randrange(5, 40)
        values = draw.choices([None, 0, 1, 2, 3], weights, k=size)
        rows = [(draw.randrange(15) if person else n, value) for n, value in enumerate(values)]
        if len(holders(rows)) >= 5:  # fewer are hidden anyway
            groups.append(rows)
    table = [{"__group": n, "who": who, "x": x} for n, rows in enumerate(groups) for who, x in rows]
    with connect(1, 200) as connection:
        connection.register("rows", pa.Table.from_pylist(table))
        found = connection.execute(getattr(Rule(5, person), name)("rows", "x")).fetchall()
    expected = [(n,) for n, rows in enumerate(groups) if plainly(rows)]
    assert sorted(found) == expected
    assert 40 < len(expected) < 360


def test_a_large_group_need_not_fit_in_memory():
    rows = "(SELECT 0 AS __group, range % 100000 AS who, range / 7 AS x FROM range(2000000))"
    rule = Rule(11, "who")
    with connect(1, 100) as connection:
        for test in (rule.about_few, rule.has_rare_third):
            assert connection.execute(test(rows, "x")).fetchall() == []
