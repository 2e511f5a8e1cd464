import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

from afa_lib.utility.estimator import UtilityClustering
from afa_lib.utility.forecast import Belief


@pytest.fixture(scope="module")
def forecast():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)) @ (np.eye(4) + 0.3)
    payoff = np.eye(3)[X[:, :3].argmax(axis=1)] * np.exp(X[:, 3:] / 2)
    fitted = UtilityClustering(4, random_state=0).fit(X, payoff).segmentation_.forecast
    assert fitted.slopes[:, -1].any()  # the stakes vary, so every term is in play
    return fitted


def literal(forecast, row):
    """The weights and completions of one row, by the textbook formulas for a normal distribution."""
    known, covariance = ~np.isnan(row), np.linalg.inv(forecast.precision)
    among_known = covariance[np.ix_(known, known)]
    densities = [multivariate_normal(mean[known], among_known).logpdf(row[known]) for mean in forecast.means]
    weights = softmax((forecast.log_sizes + densities)[forecast.lender_segments])
    shifts = (row[known] - forecast.lenders[:, known]) @ np.linalg.solve(among_known, covariance[known])
    return weights, forecast.lenders + shifts


def literal_payoffs(forecast, row):
    weights, completions = literal(forecast, row)
    return weights @ forecast.payoffs(completions @ forecast.slopes + forecast.intercepts)


ROWS = np.array([[0.2, np.nan, np.nan, np.nan], [np.nan, -0.4, 0.1, np.nan], [0.3, 0.5, np.nan, 1.0]])


def test_expected_payoffs_equal_the_literal_formula(forecast):
    np.testing.assert_allclose(forecast.expected(ROWS), [literal_payoffs(forecast, row) for row in ROWS])


def test_payoffs_after_a_purchase_equal_those_of_the_row_with_that_value(forecast):
    belief = Belief(forecast, ROWS)
    after = belief.after(np.arange(3), np.array([[True, False, False]] * 3))
    for row, column, payoffs in zip(ROWS, belief.coordinates[:, 0], after, strict=True):
        for lender, completion in list(enumerate(literal(forecast, row)[1]))[::9]:
            told = np.where(np.arange(4) == column, completion, row)
            np.testing.assert_allclose(payoffs[lender], literal_payoffs(forecast, told), atol=1e-8)
