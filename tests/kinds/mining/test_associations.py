import random
from collections import defaultdict
from itertools import permutations

import pytest

from sascsv.core.errors import SasCsvError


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


def test_protected_rules_follow_from_four_rounded_counts(study):
    counts = {("A", "B"): 22, ("A", ""): 19, ("B", ""): 31, ("C", "D"): 20, ("C", ""): 3}
    counts |= {("D", ""): 12, ("E", "F"): 4}
    claims = [pair for pair, count in counts.items() for _ in range(count)]
    first, second = zip(*claims, strict=True)
    study.add("a", {"ID": list(range(len(claims))), "DX1": first, "DX2": second})
    # The exact support is 22 / 111, and the rounded counts are 25, 15, 35 and 35.
    found = rules(study, suppress_below=11, min_support=0.22, config={"person": "ID"})
    assert list(found) == [("A", "B"), ("B", "A")]
    expected = [25, 25 / 110, 25 / 40, 25 * 110 / (40 * 60)]
    assert list(map(float, found["A", "B"].values())) == pytest.approx(expected)
    assert rules(study, suppress_below=11, config={"person": "ID"}) == found


def test_visits_are_protected_by_their_people(study):
    claims = [(i, *pair) for i in range(200) for pair in ("AB", "AX", "BX", "CX", "DX")]
    claims += [(999, "C", "D")] * 60
    columns = dict(zip(["ID", "DX1", "DX2"], zip(*claims, strict=True), strict=True))
    study.add("a", columns | {"VISIT": list(range(len(claims)))})
    found = rules(study, by="VISIT", suppress_below=11, config={"person": "ID"})
    assert ("C", "D") not in found
    assert found["A", "B"]["baskets"] == "224"  # in a band of 64, for the one with 60 visits


def test_a_basket_is_needed(study):
    study.add("a", {"DX1": ["A"]})
    with pytest.raises(SasCsvError, match="make a basket"):
        rules(study)
