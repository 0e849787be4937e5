import numpy as np
import pytest
from scipy import stats

from sascsv.core.errors import SasCsvError


def matrix(study, **settings):
    rows = study.query(kind="correlate", from_="a", **settings)
    return {(row["column"], row["other"]): row for row in rows}


def test_each_pair_uses_the_rows_that_it_shares(study):
    random = np.random.default_rng(2)
    data = random.normal(size=(4, 4)) @ random.normal(size=(4, 9000)) + [[0], [1e9], [5], [0]]
    data[1:][random.random((3, 9000)) < 0.3] = np.nan
    columns = dict(zip("ABCD", data, strict=True))
    study.add("a", {n: [None if np.isnan(v) else v for v in x] for n, x in columns.items()})
    found = matrix(study)
    assert len(found) == 16
    for (one, other), row in found.items():
        both = ~np.isnan(columns[one] + columns[other])
        expected = stats.pearsonr(columns[one][both], columns[other][both]).statistic
        assert float(row["r"]) == pytest.approx(expected, abs=1e-11)
        assert int(row["rows"]) == both.sum()


def test_shared_rows_far_from_the_rest_or_constant(study):
    far, y = [1e12 + 1, 1e12 + 2, 1e12 + 4], [3, 1, 2]
    study.add(
        "a", {"X": [0] * 9 + far, "Y": [None] * 9 + y, "FLAT": [5] * 9 + [0.1] * 3, "ONE": [1] * 12}
    )
    found = matrix(study)
    assert float(found["X", "Y"]["r"]) == pytest.approx(np.corrcoef([1, 2, 4], y)[0, 1], abs=1e-14)
    assert [found[pair]["r"] for pair in [("FLAT", "Y"), ("ONE", "X"), ("ONE", "ONE")]] == [""] * 3


def test_suppression(study):
    study.add(
        "a",
        {
            "ID": [*range(230), *[999] * 20],
            "X": list(range(250)),
            "GAPS": [None] * 3 + [i % 7 for i in range(247)],
            "ONE_PERSON": [None] * 230 + list(range(20)),
            "RARE": [1] * 3 + [0] * 247,
        },
    )
    found = matrix(study, suppress_below=11, config={"person": "ID"})
    assert ("ID", "X") not in found
    assert found["X", "GAPS"]["r"]
    assert found["X", "GAPS"]["rows"] == found["X", "X"]["rows"] == "240"
    assert found["X", "ONE_PERSON"]["r"] == found["X", "ONE_PERSON"]["rows"] == ""
    assert found["X", "RARE"]["r"] == ""


def test_one_column_is_refused(study):
    study.add("a", {"X": [1], "T": ["a"]})
    with pytest.raises(SasCsvError, match="takes 2 to"):
        matrix(study)


def test_protected_correlations_are_close_on_the_rows_that_each_pair_shares(study):
    random = np.random.default_rng(2)
    x, noise = random.normal(size=(2, 5000))
    columns = {"X": 50 + 10 * x, "Y": 300 - 20 * x + 30 * noise, "FLAG": 1.0 * (x + noise > 1)}
    high = [value if own > 0 else None for value, own in zip(x + noise / 2, x, strict=True)]
    study.add("a", {name: values.tolist() for name, values in columns.items()} | {"HIGH": high})
    exact = matrix(study)
    for pair, row in matrix(study, suppress_below=11).items():
        assert float(row["r"]) == pytest.approx(float(exact[pair]["r"]), abs=0.02), pair
        assert row["rows"] == str((int(exact[pair]["rows"]) + 9) // 10 * 10 - 5)


def test_protection_takes_at_most_fifty_columns(study):
    study.add("a", {f"X{n}": [n] for n in range(51)})
    with pytest.raises(SasCsvError, match="2 to 50 columns of numbers under suppress_below"):
        matrix(study, suppress_below=11)
