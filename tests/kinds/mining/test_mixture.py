from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats
from sklearn.mixture import GaussianMixture
from support.commands import read_dicts

from sascsv.core.errors import SasCsvError


def fitted(study, data, **settings):
    study.add("a", {name: np.asarray(values).tolist() for name, values in data.items()})
    return study.query(kind="mixture", from_="a", response="Y", **{"starts": 4} | settings)


def numbers(rows, field="estimate"):
    """A line for each component, in the order share, intercept, covariates, sigma."""
    return np.array([float(row[field]) for row in rows]).reshape(int(rows[0]["components"]), -1)


def report():
    return Path("results/report.html").read_text()


def two_humps(rows, seed=7):
    random = np.random.default_rng(seed)
    high = random.random(rows) < 0.3
    return random.normal(np.where(high, 1004, 1000), np.where(high, 0.7, 1.2))


def test_normal_agrees_with_scikit_learn(study):
    y = two_humps(1500)
    rows = fitted(study, {"Y": y}, components=[1, 2, 3])
    other = GaussianMixture(2, tol=1e-13, reg_covar=0, max_iter=5000, random_state=0).fit(
        y[:, None]
    )
    expected = np.c_[other.weights_, other.means_, np.sqrt(other.covariances_.ravel())]
    assert numbers(rows) == pytest.approx(expected[other.means_.ravel().argsort()], abs=1e-4)
    assert float(rows[0]["bic"]) == pytest.approx(other.bic(y[:, None]), abs=1e-5)
    candidates = {
        r["components"]: float(r["bic"]) for r in read_dicts("results/queries/q.models.csv")
    }
    assert (list(candidates), min(candidates, key=candidates.get)) == (["1", "2", "3"], "2")


def distribution(family, values, x, size):
    eta = values[..., 1] + values[..., 2] * x
    if family == "normal":
        return stats.norm(eta, values[..., 3])
    if family == "poisson":
        return stats.poisson(size * np.exp(eta))
    return stats.binom(size, special.expit(eta))


@pytest.mark.parametrize(
    ("family", "planted", "settings"),
    [
        ("normal", [[0.4, 5, -2, 1], [0.6, -5, 2, 2]], {}),
        ("poisson", [[0.7, -2, 0.3], [0.3, 1, -0.2]], {"exposure": "SIZE"}),
        ("binomial", [[0.5, -3, 0.5], [0.5, 2, -0.3]], {"trials": "SIZE"}),
    ],
)
def test_planted_regressions_and_their_errors(study, family, planted, settings):
    random, planted, count = np.random.default_rng(8), np.array(planted), 11_000
    x, size = random.normal(3, 1.5, count), random.integers(5, 13, count)
    own = planted[(random.random(count) > planted[0, 0]).astype(int)]
    y = distribution(family, own, x, size).rvs(random_state=random)
    data = {"Y": y, "X": x, "SIZE": size}
    rows = fitted(study, data, family=family, covariates=["X"], components=[1, 2], **settings)
    found, errors = numbers(rows), numbers(rows, "std_error")
    assert (np.abs(found - planted) < 4 * errors).all()
    assert rows[0]["converged"] == "1"

    def log_likelihood(shift):
        values = found + shift.reshape(found.shape)
        values[0, 0] = 1 - values[1, 0]
        each = distribution(family, values[:, None], x, size)
        density = each.pdf(y) if family == "normal" else each.pmf(y)
        return np.log(values[:, 0] @ density).sum()

    assert float(rows[0]["log_likelihood"]) == pytest.approx(log_likelihood(0 * found), rel=1e-11)
    # In units of the reported errors, the slope must be 0 and the variances 1.
    step = 0.02
    steps = np.diag(errors.ravel() * step)[1:]

    def slope(at, along):
        return (log_likelihood(at + along) - log_likelihood(at - along)) / (2 * step)

    assert [slope(0, a) for a in steps] == pytest.approx([0] * len(steps), abs=1e-3)
    hessian = [[(slope(a, b) - slope(-a, b)) / (2 * step) for b in steps] for a in steps]
    assert np.linalg.inv(hessian).diagonal() == pytest.approx(-1, abs=2e-3)


def test_membership_keeps_every_row_in_order(study):
    y = two_humps(300)
    data = {"component": range(301), "Y": [None, *y]}
    first, *rows = fitted(study, data, components=[1, 2], membership=True)
    assert [row["component"] for row in [first, *rows]] == list(map(str, range(301)))
    assert first["component_2"] == first["probability"] == ""
    model = [row for row in read_dicts("results/queries/q.models.csv") if row["components"] == "2"]
    joint = np.array([share * stats.norm.pdf(y, *shape) for share, *shape in numbers(model)])
    assert [float(row["probability_2"]) for row in rows] == pytest.approx(joint[1] / joint.sum(0))
    assert [int(row["component_2"]) for row in rows] == (joint.argmax(0) + 1).tolist()
    assert "Rows that lack Y are left out" in report()


def test_says_when_it_does_not_converge(study):
    rows = fitted(study, {"Y": two_humps(300)}, components=2, max_iterations=1)
    assert {(row["converged"], row["std_error"]) for row in rows} == {("0", "")}
    assert "chosen fit with 2 components did not converge" in report()
    assert "DID NOT CONVERGE" in Path("results/queries/q.svg").read_text()


def test_a_spike_is_no_normal_component(study):
    rows = fitted(study, {"Y": [*two_humps(200), *[0] * 100]}, components=[1, 2])
    assert rows[0]["components"] == "1"
    assert "shrank onto one value" in report()


def test_excess_zeros_make_a_poisson_component(study):
    y = [*np.random.default_rng(9).poisson(9, 600), *[0] * 400]
    rows = fitted(study, {"Y": y}, family="poisson", components=[1, 2, 3])
    (zeros, never), (_, log_rate) = numbers(rows)
    assert [zeros, np.exp(never), np.exp(log_rate)] == pytest.approx([0.4, 0, 9], 0.03, 1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"family": "binomial"}, "needs trials"),
        ({"family": "binomial", "trials": 3}, "Y sometimes exceeds the trials"),
        ({"family": "poisson", "response": "HALF"}, "HALF is not always a count"),
        ({"covariates": ["X", "HALF"]}, "HALF is constant, or follows"),
        ({"suppress_below": 11}, "a mixture cannot take suppress_below"),
    ],
)
def test_faults(study, settings, message):
    study.add("a", {"Y": [i % 5 for i in range(20)], "X": range(20), "HALF": np.arange(20) / 2})
    with pytest.raises(SasCsvError, match=message):
        study.query(kind="mixture", from_="a", **{"response": "Y"} | settings)
