"""What a row's missing values are worth to a decision, and in which order to buy them.

The *value of information* of a set S of values is E[max over a of Q(a | row, S)] − max over a of Q(a | row),
where Q is the expected payoff. Valuing whole sets finds the values that are worthless alone.
"""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from afa_lib.acquisition.prices import fits
from afa_lib.beyond.segments.assignment import Assignment
from afa_lib.beyond.segments.imputation import Completions
from afa_lib.beyond.segments.rules import Rules

OPENINGS = 4  # columns that are valued alone, to choose the first
# A gain from a hundred donors is off by a tenth or two, so the best of several is often just the luckiest.
# Another opening must beat forward selection's own by this factor.
# Without it, typing a survey's rows took a tenth more questions.
CLEARLY_BETTER = 1.3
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

    Columns to open a row's sets with are compared by their profit; with `by_rate`, by their gain per cost.
    """

    def __init__(self, assignment: Assignment, capacities: np.ndarray, worth: float, by_rate: bool) -> None:
        if assignment.imputer is None:
            raise ValueError("The model was fitted to a function of a cluster. Fit it to a payoff per row.")
        self.coordinates, self.imputer, self.worth = assignment.coordinates, assignment.imputer, worth
        self._merit = attrgetter("rate" if by_rate else "profit")
        self.partition, self.actions = assignment.partition, assignment.actions
        self.column_weights = np.sqrt(np.bincount(self.coordinates.columns, self.partition.weights() ** 2))
        self.shadow_prices = np.where(capacities > 0, assignment.shadow_prices, np.inf)
        self.rules, self.telling = None, self.imputer.telling
        if assignment.rules_decide_gaps and isinstance(self.partition, Rules):
            # Then a value counts only through the conditions that test it.
            self.rules, self.telling = self.partition, self.partition.weights() > 0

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
                payoffs = payoffs - np.nan_to_num(self.shadow_prices, posinf=0)
                now = self.actions[self.rules.leaves(self.rules.held(codes[rows]))]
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

        def cost(columns: list[int]) -> float:
            return prices[columns].sum() + fees[len(columns)]

        def offer(columns: list[int]) -> Offer:
            return Offer(columns, self._gain(codes, completions, columns), cost(columns))

        openings = [offer([column]) for column in selection.ranking()[:OPENINGS]]
        if not openings:
            return []
        offers = [self._opening(openings)]
        columns = offers[0].columns
        selection.add(columns[0])
        while ranking := selection.ranking():
            columns = [*columns, ranking[0]]
            if ceiling - cost(columns) <= max(0, *(smaller.profit for smaller in offers)):
                break
            if len(ranking) == 1 or len(columns) >= int(GROWTH * len(offers[-1].columns)):
                offers.append(offer(columns))
            selection.add(ranking[0])
        return offers

    def _opening(self, openings: list[Offer]) -> Offer:
        """The first of these single columns, unless another pays and is clearly better."""
        paying = [opening for opening in openings if opening.profit > 0]
        best = max(paying, key=self._merit, default=openings[0])
        if openings[0].profit > 0 and self._merit(best) <= CLEARLY_BETTER * self._merit(openings[0]):
            return openings[0]
        return best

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
        return (payoffs - self.shadow_prices)[..., np.isfinite(self.shadow_prices)]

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
        now = self.actions[rules.leaves(held)]
        after = self.actions[rules.leaves(np.where(answered, terms[:, :-1] > 0, held))]
        after[np.isinf(self.shadow_prices[after])] = now
        payoffs = self.imputer.regression.predict(terms) - np.nan_to_num(self.shadow_prices, posinf=0)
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
