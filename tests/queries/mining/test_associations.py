import random
from collections import defaultdict
from itertools import permutations

import pytest

from sascsv.errors import SasCsvError


def rules(study, **settings):
    rows = study.query(kind="associations", from_="a", columns=["DX?"], **settings)
    return {(row.pop("antecedent"), row.pop("consequent")): row for row in rows}


@pytest.mark.parametrize("prefix", [None, 2])
def test_rules_agree_with_plain_loops(study, prefix):
    rng = random.Random(6)
    codes = ["E11", "E119", "I10", "N18", "N183", "Z00", "", "", "", ""]
    claims = [(rng.choice([None, *range(200)]), *rng.choices(codes, k=2)) for _ in range(500)]
    study.add("a", dict(zip(["ID", "DX1", "DX2"], zip(*claims, strict=True), strict=True)))
    baskets = defaultdict(set)
    for person, *own in claims:
        if person is not None:
            baskets[person] |= {code[:prefix] for code in own if code}

    def share(*wanted):
        return sum(basket.issuperset(wanted) for basket in baskets.values()) / len(baskets)

    expected = {
        (a, b): [both * len(baskets), both, both / share(a), both / share(a) / share(b)]
        for a, b in permutations(set().union(*baskets.values()), 2)
        if (both := share(a, b)) >= 0.17 and both / share(a) >= 0.431
    }
    found = rules(study, by=["ID"], prefix=prefix, min_support=0.17, min_confidence=0.431)
    assert found
    assert set(found) == set(expected)
    for pair, row in found.items():
        assert list(map(float, row.values())) == pytest.approx(expected[pair])
    lifts = [float(row["lift"]) for row in found.values()]
    assert lifts == sorted(lifts, reverse=True)


def test_no_cell_of_a_rules_table_is_small(study):
    counts = {("A", "B"): 20, ("A", ""): 15, ("C", "D"): 20, ("C", ""): 3, ("E", "F"): 4}
    claims = [pair for pair, count in counts.items() for _ in range(count)]
    first, second = zip(*claims, strict=True)
    study.add("a", {"ID": list(range(len(claims))), "DX1": first, "DX2": second})
    found = rules(study, suppress_below=11, config={"person": "ID"})
    assert set(found) == {("A", "B"), ("B", "A")}


def test_visits_are_suppressed_by_their_people(study):
    claims = [(i, "A", "B") for i in range(20)] + [(99, "C", "D")] * 20
    claims += [(i, "E", "F") for i in range(20)] + [(99, "E", "")] * 20
    columns = dict(zip(["ID", "DX1", "DX2"], zip(*claims, strict=True), strict=True))
    study.add("a", columns | {"VISIT": list(range(80))})
    study.add("b", {"ID": list(range(100, 130)), "VISIT": list(range(100, 130))})
    rows = study.query(
        kind="associations",
        from_=["a", "b"],
        columns=["DX?"],
        by=["VISIT"],
        suppress_below=11,
        config={"person": "ID"},
    )
    assert [row["antecedent"] for row in rows] == ["A", "B"]


def test_a_basket_is_needed(study):
    study.add("a", {"DX1": ["A"]})
    with pytest.raises(SasCsvError, match="make a basket"):
        rules(study)
