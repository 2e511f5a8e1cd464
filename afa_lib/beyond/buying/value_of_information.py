"""What a row's missing values are worth to a decision, and in which order to buy them.

The *value of information* of a set S of values is E[max over a of Q(a | row, S)] − max over a of Q(a | row),
where Q is the expected payoff. Valuing whole sets finds the values that are worthless alone.
"""

from typing import NamedTuple, cast

import numpy as np

from afa_lib.acquisition.prices import fits
from afa_lib.beyond.segments.assignment import Assignment
from afa_lib.beyond.segments.imputation import Completions
from afa_lib.beyond.segments.rules import Rules

GROWTH = 1.25  # from the size of one set that is valued to that of the next, rounded down


class Offer(NamedTuple):
    """A set of one row's columns."""

    columns: list[int]
    gain: float  # its value of information
    cost: float  # with the row's fee

    @property
    def profit(self) -> float:
        return self.gain - self.cost

    @property
    def rate(self) -> float:
        return self.gain / self.cost if self.cost else np.inf

    def beyond(self, part: "Offer") -> "Offer":
        """What this set adds to its first few columns."""
        return Offer(self.columns[len(part.columns) :], self.gain - part.gain, self.cost - part.cost)


class Valuer:
    """Values gaps under fitted segments, in money: a unit of payoff is `worth` so much.

    It goes by the regression on the drawn segments, which is quick enough to average over a hundred donors.
    Under scores, those are the best segments that the scores beat. `charges` is what each action is charged
    for being scarce, and is infinite for one that no row can get.
    """

    def __init__(self, assignment: Assignment, charges: np.ndarray, worth: float) -> None:
        self.coordinates = assignment.coordinates
        self.imputer = assignment.checked_table().imputer
        self.partition = self.imputer.regression.partition
        self.charges = charges
        self.worth = worth
        self.column_weights = np.sqrt(np.bincount(self.coordinates.columns, self.partition.weights() ** 2))
        self.rules = None
        self.telling = self.imputer.telling
        if assignment.rules_decide_gaps and assignment.partition is self.partition:
            # Then a value counts only through the conditions that test it.
            self.rules = cast(Rules, self.partition)
            self.telling = self.partition.weights() > 0

    def points(self, codes: np.ndarray) -> np.ndarray:
        """A value, once bought, is no gap. So nothing is counted on what being a gap may tell."""
        points = self.coordinates.points(codes)
        points[:, self.coordinates.of_gaps] = self.coordinates.no_gap
        return points

    def ceilings(self, codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Each row's value of perfect information, which no set of its values can exceed."""
        ceilings = np.zeros(len(points))
        for rows, weights, terms in self.imputer.by_donor(points):
            payoffs = self.imputer.regression.predict(terms)
            if self.rules is None:
                ceilings[rows] = value_of_information(weights, self._charged(payoffs))
            else:
                payoffs = payoffs - np.nan_to_num(self.charges, posinf=0)
                now = self.partition.actions[self.rules.leaves(self.rules.held(codes[rows]))]
                regrets = payoffs.max(axis=2) - payoffs[np.arange(len(rows)), :, now]
                ceilings[rows] = (weights * regrets).sum(axis=1)
        return self.worth * ceilings

    def offers(
        self, codes: np.ndarray, point: np.ndarray, ceiling: float, prices: np.ndarray, fees: np.ndarray
    ) -> list[Offer]:
        """Ever larger sets of one row's columns, each holding the one before, as far as they might pay.

        `prices` is infinite for a column that is not for sale, and `fees[n]` is the row's fee for n values.
        """
        completions = self.imputer.completions(point)
        prices = np.where(fits(prices + fees[1], ceiling), prices, np.inf)

        selection = self._selection(completions, prices)

        offers: list[Offer] = []
        columns: list[int] = []
        while ranking := selection.ranking():
            columns = [*columns, ranking[0]]
            cost = prices[columns].sum() + fees[len(columns)]
            if ceiling - cost <= max([0, *(smaller.profit for smaller in offers)]):
                break
            if not offers or len(ranking) == 1 or len(columns) >= int(GROWTH * len(offers[-1].columns)):
                offers.append(Offer(columns, self._gain(codes, completions, columns), cost))
            selection.add(ranking[0])
        return offers

    def _selection(self, completions: Completions, prices: np.ndarray) -> "ForwardSelection":
        """What is to be explained are the terms that part the segments which the row may be in."""
        regression, gaps = self.imputer.regression, completions.gaps
        terms = regression.terms(completions.points)[:, :-1]
        chances = completions.weights @ self.partition.memberships(terms)
        slopes = self.partition.deciding_slopes(regression.slopes[None, gaps, :-1], chances[None])[0]
        with_terms = completions.covariance @ slopes
        telling = self.telling[gaps]
        covariance = completions.covariance[np.ix_(telling, telling)]
        return ForwardSelection(
            covariance, with_terms[telling], self.coordinates.columns[gaps][telling], prices
        )

    def _charged(self, payoffs: np.ndarray) -> np.ndarray:
        """The payoffs of the actions that a row can get, less what their limits charge."""
        return (payoffs - self.charges)[..., np.isfinite(self.charges)]

    def _gain(self, codes: np.ndarray, completions: Completions, columns: list[int]) -> float:
        bought = np.zeros(len(codes), bool)
        bought[columns] = True
        if self.rules is not None:
            return self.worth * self._gain_under_rules(self.rules, codes, completions, bought)
        remaining = completions.gaps & ~bought[self.coordinates.columns]
        payoffs = self.imputer.expected_with(completions.points, remaining)
        return self.worth * float(value_of_information(completions.weights, self._charged(payoffs)))

    def _gain_under_rules(
        self, rules: Rules, codes: np.ndarray, completions: Completions, bought: np.ndarray
    ) -> float:
        terms, held = self.imputer.regression.terms(completions.points), rules.held(codes[None])[0]
        answered = bought[[condition.column for condition in rules.conditions]]
        now = self.partition.actions[rules.leaves(held)]
        after = self.partition.actions[rules.leaves(np.where(answered, terms[:, :-1] > 0, held))]
        after[np.isinf(self.charges[after])] = now
        payoffs = self.imputer.regression.predict(terms) - np.nan_to_num(self.charges, posinf=0)
        return float(completions.weights @ (payoffs[np.arange(len(after)), after] - payoffs[:, now]))


def value_of_information(weights: np.ndarray, payoffs: np.ndarray) -> np.ndarray:
    """E[max] − max E of payoffs (outcomes × actions), which is the least expected regret of an action."""
    regrets = payoffs.max(axis=-1, keepdims=True) - payoffs
    return (weights[..., None, :] @ regrets).min(axis=-1)[..., 0]


class ForwardSelection:
    """Ranks columns by how much of some terms they explain for their price, beyond the columns added before.

    Near a boundary, the value of information grows with the standard deviation that is explained, and not
    with the variance. So a column about an unexplained term beats one more about the largest.

    Parameters
    ----------
    covariance, with_terms : the coordinates' covariances with each other, and with the terms.
    columns : the column of each coordinate.
    prices : per column; infinite for one that is not to be ranked.
    """

    def __init__(
        self, covariance: np.ndarray, with_terms: np.ndarray, columns: np.ndarray, prices: np.ndarray
    ) -> None:
        self.covariance, self.with_terms = covariance, with_terms
        self.belongs = np.arange(len(prices))[:, None] == columns  # columns × coordinates
        self.prices = np.maximum(prices, 1e-100)  # so that free columns have an order too
        self.explained = np.zeros(with_terms.shape[1])  # variance, per term

    def ranking(self) -> list[int]:
        """The columns that would explain more, best first."""
        variances = np.maximum(self.covariance.diagonal(), 1e-9)
        more = self.belongs @ (self.with_terms**2 / variances[:, None])
        rises = (np.sqrt(self.explained + more) - np.sqrt(self.explained)).sum(axis=1)
        rates = rises.round(9) / self.prices
        return np.argsort(-rates, kind="stable")[: np.count_nonzero(rates)].tolist()

    def add(self, column: int) -> None:
        """Take out of the covariances all that this column explains."""
        own = self.belongs[column]
        links, with_terms = self.covariance[own], self.with_terms[own]
        inverse = np.linalg.inv(links[:, own])
        self.explained += (with_terms * (inverse @ with_terms)).sum(axis=0)
        slopes = links.T @ inverse
        self.with_terms = self.with_terms - slopes @ with_terms
        self.covariance = self.covariance - slopes @ links
        self.prices[column] = np.inf
