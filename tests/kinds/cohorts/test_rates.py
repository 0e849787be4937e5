"""`rates`, against a plain loop and SciPy's chi-squared distribution."""

import random
from datetime import date, timedelta

import pytest
from scipy.stats import chi2
from support import bands

from sascsv import SasCsvError

DATES = dict.fromkeys(["START", "EVENT", "END", "DEATH"], "DATE9")
RATES = {"kind": "rates", "from_": "a", "start": "START", "event": "EVENT"}
RATES |= {"censor": ["END", "DEATH"], "config": {"person": "ID"}}


def add(study, rows):
    """Each row is an id, an arm, and the four dates as days from 2015-01-01."""
    ids, arms, *days = zip(*rows, strict=True)
    dates = [[None if n is None else date(2015, 1, 1) + timedelta(n) for n in own] for own in days]
    study.add("a", {"ID": ids, "ARM": arms} | dict(zip(DATES, dates, strict=True)), formats=DATES)


def random_rows(rng, count):
    def later(start):
        return rng.choice([None, start + rng.randrange(12)])

    starts = [rng.randrange(50) for _ in range(count)]
    return [
        (n, rng.choice("AB"), s, later(s), s + rng.randrange(12), later(s))
        for n, s in enumerate(starts)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_random_people(study, seed):
    rows = random_rows(random.Random(seed), 80)
    rows += [(1, "A", 60, 70, 70, None), (80, "A", 5, 5, 9, 5), (81, "C", 0, 9, 8, None)]
    add(study, rows)
    lines = study.query(**RATES, by="ARM", per=100)
    assert [line["ARM"] for line in lines] == list("ABC")
    for line in lines:
        own, events, days = [row for row in rows if row[1] == line["ARM"]], 0, 0
        for _, _, start, event, *ends in own:
            censored = min(end for end in ends if end is not None)
            counts = event is not None and event <= censored
            events, days = events + counts, days + (event if counts else censored) - start + 1
        years = days / 365.25
        limits = (
            chi2.ppf(0.025, 2 * events) / 2 if events else 0,
            chi2.ppf(0.975, 2 * events + 2) / 2,
        )
        expected = [len({row[0] for row in own}), events, years]
        expected += [100 * count / years for count in (events, *limits)]
        assert list(map(float, list(line.values())[1:])) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("days", "cause"),
    [
        ((0, None, None, None), "follow-up has no end"),
        ((5, 4, 9, None), "is before START"),
        ((None, 4, 9, None), "have no START"),
        ((0, None, 2_916_000, None), "placeholder"),
    ],
)
def test_impossible_follow_up_is_refused(study, days, cause):
    add(study, [(1, "A", 0, 1, 2, 3), (2, "A", *days)])
    with pytest.raises(SasCsvError, match=cause):
        study.query(**RATES)


def test_no_rows(study):
    add(study, [(1, "A", 0, 1, 2, 3)])
    [line] = study.query(**RATES, where="ID = 2", formats=["csv", "docx", "html", "tex", "xlsx"])
    assert (line["people"], line["events"], line["rate"]) == ("0", "0", "")


@pytest.mark.parametrize(("policy", "events"), [("bands", 25), ("exact", 23)])
def test_few_events_give_no_rate(study, policy, events):
    sizes = {"A": (200, 23), "B": (200, 4), "C": (6, 0)}
    rows = [
        (arm, 0, n if n < ill else None, 300, None)
        for arm, (size, ill) in sizes.items()
        for n in range(size)
    ]
    add(study, [(person, *row) for person, row in enumerate(rows)])
    config = {"person": "ID", "disclosure": policy}
    a, b = study.query(**RATES | {"config": config}, by="ARM", suppress_below=11)
    count, years, rate = bands.numbers(a, "events", "person_years", "rate")
    assert (count, rate) == (events, pytest.approx(1000 * events / years))
    assert b["events"] == b["rate"] == b["lower"] == b["upper"] == ""
