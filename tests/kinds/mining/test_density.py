from pathlib import Path

import numpy as np
import pytest
from scipy import stats


def curve(rows):
    return np.array([[float(row["value"]), float(row["density"])] for row in rows]).T


def exact(data, bandwidth, x):
    return stats.gaussian_kde(data, bandwidth / np.std(data, ddof=1))(x)


def test_groups_agree_with_scipy(study):
    random = np.random.default_rng(3)
    groups = {"1": random.normal(0, 1, 700), "": random.gamma(2, 3, 400), ".R": random.random(90)}
    keys = [{"1": 1, "": None}.get(key, key) for key, data in groups.items() for _ in data]
    study.add("a", {"G": [*keys, 1], "X": [*np.concatenate(list(groups.values())), None]})
    rows = study.query(kind="density", from_="a", column="X", by=["G"])
    for key, data in groups.items():
        own = [row for row in rows if row["G"] == key]
        low, high = np.percentile(data, [25, 75], method="averaged_inverted_cdf")
        bandwidth = 0.9 * min(data.std(ddof=1), (high - low) / 1.34) * len(data) ** -0.2
        assert float(own[0]["bandwidth"]) == pytest.approx(bandwidth, rel=1e-12)
        assert (len(own), int(own[0]["rows"])) == (512, len(data))
        x, y = curve(own)
        assert y == pytest.approx(exact(data, bandwidth, x), abs=1e-4 * y.max())


def test_log_scale_with_a_given_range_and_bandwidth(study):
    data = np.random.default_rng(4).lognormal(4, 2, 500)
    study.add("a", {"X": [*data, 0, -1]})
    settings = {"log": True, "range": [1, 1000], "points": 31, "bandwidth": 0.2}
    x, y = curve(study.query(kind="density", from_="a", column="X", **settings))
    assert x == pytest.approx(np.logspace(0, 3, 31))
    assert y == pytest.approx(exact(np.log10(data), 0.2, np.log10(x)), rel=1e-4)
    assert "rows are left out unless X" in Path("results/report.html").read_text()


def test_a_constant_has_a_curve(study):
    study.add("a", {"X": [7] * 5})
    x, y = curve(study.query(kind="density", from_="a", column="X"))
    assert x[y.argmax()] == pytest.approx(7, abs=0.1)
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.01)


def test_what_rests_on_few_people_leaves_no_trace(study):
    common = np.random.default_rng(5).uniform(0, 10, 400).tolist()
    outputs = []
    for far, rare in [(500, "SECRET"), (-80, "OTHER")]:
        columns = {"ID": [*range(404), *[999] * 30], "G": ["a"] * 400 + [rare] * 4 + ["a"] * 30}
        study.add(f"a{far}", columns | {"X": common + [5] * 4 + [far] * 30})
        settings = {"by": ["G"], "bandwidth": 1, "suppress_below": 11, "config": {"person": "ID"}}
        rows = study.query(kind="density", from_=f"a{far}", column="X", **settings)
        outputs.append((rows, Path("results/queries/q.svg").read_bytes()))
    assert outputs[0] == outputs[1]
    bins, sizes = np.unique(np.floor(common) + 0.5, return_counts=True)
    rounded = np.repeat(bins, (sizes + 9) // 10 * 10 - 5)
    assert {(row["G"], row["rows"]) for row in rows} == {("a", str(len(rounded)))}
    x, y = curve(rows)
    assert y == pytest.approx(exact(rounded, 1, x), abs=1e-12)


def test_a_protected_curve_takes_its_bandwidth_from_rounded_figures(study):
    data = np.random.default_rng(5).normal(50, 8, 5003)
    study.add("a", {"X": data.tolist()})
    found = [
        study.query(kind="density", from_="a", column="X", suppress_below=11, where=where)
        for where in (None, f"X <> {float(data[0])!r}")
    ]
    assert found[0][0]["bandwidth"] == found[1][0]["bandwidth"] == "1.3"
    x, y = curve(found[0])
    assert y == pytest.approx(stats.norm(50, 8).pdf(x), abs=0.004)
