import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

from afa_lib.beyond.segments.imputation import DonorImputer
from afa_lib.beyond.segments.partition import Screened
from afa_lib.beyond.segments.prototypes import Prototypes
from afa_lib.beyond.segments.rules import Condition, Rules
from afa_lib.beyond.segments.segment_regression import fit_segment_regression
from afa_lib.beyond.segments.training import TrainingRows


@pytest.fixture(scope="module", params=["prototypes", "rules", "screened"])
def imputer(request):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)) @ (np.eye(4) + 0.3) + 3 * np.eye(4)[rng.integers(3, size=400)]
    payoff = np.eye(3)[X[:, :3].argmax(axis=1)] * np.exp(X[:, 3:] / 2)
    training = TrainingRows(X, np.zeros(4, bool), payoff, None, False, rng)
    prototypes, tests = (
        Prototypes(np.eye(3, 4), np.zeros(3), np.arange(3)),
        [Condition(0, ">", 1.5), Condition(1, "<=", 1.5)],
    )
    partition = {
        "prototypes": prototypes,
        "rules": Rules(tests, np.array([[1, 0], [-1, -1], [-1, 1]]), np.arange(3), training.coordinates),
        "screened": Screened(
            prototypes, Rules(tests[:1], np.array([[1], [-1]]), np.zeros(2), training.coordinates), 0
        ),
    }[request.param]
    return DonorImputer(fit_segment_regression([partition] * 4, training)[0], training, rng)


def literal(imputer, row):
    """One row's completions, by the textbook formula for a normal distribution."""
    known, covariance = ~np.isnan(row), np.linalg.inv(imputer.precision)
    slopes = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known])
    return imputer.donors + (row[known] - imputer.donors[:, known]) @ slopes


def literal_payoffs(imputer, row):
    known = ~np.isnan(row)
    covariance = np.linalg.inv(imputer.precision)[np.ix_(known, known)]
    densities = [multivariate_normal(mean[known], covariance).logpdf(row[known]) for mean in imputer.means]
    weights = softmax(np.repeat(imputer.log_sizes + densities, imputer.donors_per_segment))
    return weights @ imputer.regression.predict(imputer.regression.terms(literal(imputer, row)))


ROWS = np.array([[0.2, np.nan, np.nan, np.nan], [np.nan, np.nan, 0.1, np.nan], [0.3, 0.5, np.nan, 1.0]])


def test_expected_payoffs_equal_the_literal_formula(imputer):
    np.testing.assert_allclose(imputer.expected(ROWS), [literal_payoffs(imputer, row) for row in ROWS])


def test_a_rows_completions_equal_the_literal_formula(imputer):
    for row in ROWS:
        np.testing.assert_allclose(imputer.completions(row).points, literal(imputer, row), atol=1e-8)


def test_a_row_gets_the_same_among_many_others(imputer):
    rng = np.random.default_rng(0)
    points = np.where(rng.random((1200, 4)) < 0.4, np.nan, rng.normal(size=(1200, 4)))
    alone = [imputer.expected(points[[row]])[0] for row in range(0, 1200, 50)]
    np.testing.assert_allclose(imputer.expected(points)[::50], alone)
