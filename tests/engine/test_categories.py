"""`cut`, `levels`, and computed columns that replace others."""

from datetime import date

import pytest

from sascsv import SasCsvError


def computed(study, **compute):
    return study.query(kind="filter", from_="a", compute=compute)


def test_a_value_on_a_cut_is_in_the_category_above(study):
    days = [date(2015, 9, 30), *[date(2015, 10, 1)] * 4, None]
    study.add("a", {"AGE": [44.99, 45, 64, 65, None, ".R"], "D": days}, formats={"D": "DATE9"})
    era = {"cut": "D", "at": "2015-10-01", "labels": ["ICD-9", "ICD-10"]}
    rows = computed(study, G={"cut": "AGE", "at": [45, 65]}, E=era)
    assert [row["G"] for row in rows] == ["<45", "45 to <65", "45 to <65", "65+", "", ""]
    assert [row["E"] for row in rows] == ["ICD-9", *["ICD-10"] * 4, ""]


def test_every_table_lists_levels_in_their_order(study):
    study.add("a", {"ID": [1, 2, 3, 4], "SEX": [1, 2, None, 9]})
    levels = {"SEX": {"sql": "SEX", "levels": {2: "Women", 9: "It's unknown", 1: "Men"}}}
    queries = {
        "b": {"kind": "filter", "from": "a", "compute": levels},
        "c": {"kind": "sql", "sql": "SELECT SEX AS level, ID FROM b"},
        "u": {"kind": "unique", "from": "c", "columns": "level"},
        "s": {"kind": "summary", "from": "c", "by": "level"},
        "d": {"kind": "describe", "from": "c", "counts": "level"},
    }
    study.run(queries=queries)
    for name in "usd":
        assert [row["level"] for row in study.result(name)] == ["Women", "It's unknown", "Men", ""]


def test_a_replaced_column_keeps_its_place_and_the_order_of_the_rows(study):
    study.add("a", {"A": [2, 1, ".R"], "B": [5, 6, 7]})
    rows = computed(study, C="A + 1", a="A * 10", D="a + C")
    assert [list(row.items()) for row in rows[:1]] == [
        [("a", "20"), ("B", "5"), ("C", "3"), ("D", "23")]
    ]
    rows = study.query(kind="summary", from_="a", by="B", compute={"B": "-B"})
    assert [row["B"] for row in rows] == ["-5", "-6", "-7"]


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ({"sql": "A", "levels": {1: "one"}}, "a value that `levels` does not list"),
        ({"sql": "A", "levels": {"x": "one"}}, "not a number"),
        ({"cut": "A", "at": [5, 5]}, "must rise"),
        ({"cut": "A", "at": [5], "labels": ["low"]}, "2 categories"),
        ({"cut": "T", "at": [5]}, "needs numbers or dates"),
    ],
)
def test_mistakes(study, column, cause):
    study.add("a", {"A": [1, 7654321], "T": ["x", "y"]})
    with pytest.raises(SasCsvError, match=cause) as error:
        computed(study, G=column)
    assert "7654321" not in str(error.value)
