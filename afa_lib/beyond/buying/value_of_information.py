"""What a row's missing values are worth to a decision, and in which order to buy them.

The *value of information* of a set S of values is E[max over a of Q(a | row, S)] − max over a of Q(a | row),
where Q is the expected payoff. Valuing whole sets finds the values that are worthless alone.
"""

from typing import NamedTuple, Self

import numpy as np

from afa_lib.acquisition.prices import fits
from afa_lib.beyond.segments.assignment import Assignment
from afa_lib.beyond.segments.imputation import Completions

OPENINGS = 2  # columns that are valued alone, to choose the first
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
        self.worth = worth
        self.column_weights = np.sqrt(np.bincount(self.coordinates.columns, self.partition.weights() ** 2))
        # Rules that place the gaps themselves take no hint from a column that they do not test.
        self.telling = self.partition.weights() > 0 if assignment.rules_decide_gaps else self.imputer.telling
        # Segments × the actions that a row can get.
        self.payoffs = (self.imputer.regression.table - charges)[:, np.isfinite(charges)]

    def points(self, codes: np.ndarray) -> np.ndarray:
        """A value, once bought, is no gap. So nothing is counted on what being a gap may tell."""
        points = self.coordinates.points(codes)
        points[:, self.coordinates.of_gaps] = self.coordinates.no_gap
        return points

    def ceilings(self, codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Each row's value of perfect information, which no set of its values can exceed."""
        ceilings = np.zeros(len(points))
        for rows, weights, terms in self.imputer.by_donor(points):
            ceilings[rows] = self._value(weights, self.imputer.regression.memberships(terms))
        return ceilings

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
            return Offer(columns, self._gain(completions, columns), cost(columns))

        openings = [offer([column]) for column in selection.ranking()[:OPENINGS]]
        # Where no column pays alone, the ranking is the better guide.
        offers = sorted(openings, key=lambda opening: -max(opening.profit, 0))[:1]
        columns = offers[0].columns if offers else []
        while columns and (ranking := selection.add(columns[-1]).ranking()):
            columns = [*columns, ranking[0]]
            if ceiling - cost(columns) <= max(0, *(smaller.profit for smaller in offers)):
                break
            if len(ranking) == 1 or len(columns) >= int(GROWTH * len(offers[-1].columns)):
                offers.append(offer(columns))
        return offers

    def _selection(self, completions: Completions, prices: np.ndarray) -> "ForwardSelection":
        """What is to be explained are the terms that part the segments which the row may be in."""
        regression = self.imputer.regression
        gaps, completed, weights, covariance = completions
        chances = weights @ regression.memberships(regression.terms(completed))
        with_terms = covariance @ self.partition.deciding_slopes(
            regression.factor * self.partition.slopes.T[gaps], chances
        )
        telling = self.telling[gaps]
        columns = self.coordinates.columns[gaps][telling]
        return ForwardSelection(covariance[np.ix_(telling, telling)], with_terms[telling], columns, prices)

    def _gain(self, completions: Completions, columns: list[int]) -> float:
        """One donor supplies the answers for these columns, and a second one the gaps that stay open."""
        still_open = completions.gaps & (self.coordinates.columns != np.array(columns)[:, None]).all(axis=0)
        weights, terms = self.imputer.filled(completions.points, still_open)
        memberships = (weights[:, None] @ self.imputer.regression.memberships(terms))[:, 0]
        return float(self._value(completions.weights, memberships))

    def _value(self, weights: np.ndarray, memberships: np.ndarray) -> np.ndarray:
        """Of knowing the right donor: E[max] − max E, which is the least expected regret of an action."""
        payoffs = memberships @ self.payoffs
        regrets = payoffs.max(axis=-1, keepdims=True) - payoffs
        return self.worth * (weights[..., None, :] @ regrets).min(axis=-1)[..., 0]


class ForwardSelection:
    """Ranks columns by the variance of some terms that they explain for their price, beyond those added.

    Parameters
    ----------
    covariance, with_terms : the coordinates' covariances with each other, and with the terms.
    columns : the column of each coordinate.
    prices : per column; infinite for one that is not to be ranked.
    """

    def __init__(
        self, covariance: np.ndarray, with_terms: np.ndarray, columns: np.ndarray, prices: np.ndarray
    ) -> None:
        self.covariance = covariance
        self.with_terms = with_terms
        self.belongs = np.arange(len(prices))[:, None] == columns  # columns × coordinates
        self.prices = np.maximum(prices, 1e-100)  # so that free columns have an order too

    def ranking(self) -> list[int]:
        """The columns that would explain more, best first."""
        variances = np.maximum(self.covariance.diagonal(), 1e-9)
        explained = self.belongs @ ((self.with_terms**2).sum(axis=1) / variances)
        rates = explained.round(9) / self.prices
        return np.argsort(-rates, kind="stable")[: np.count_nonzero(rates)].tolist()

    def add(self, column: int) -> Self:
        """Take out of the covariances all that this column explains."""
        coordinates = self.belongs[column]
        links = self.covariance[coordinates]
        with_terms = self.with_terms[coordinates]
        slopes = np.linalg.solve(links[:, coordinates], links).T
        self.with_terms = self.with_terms - slopes @ with_terms
        self.covariance = self.covariance - slopes @ links
        self.prices[column] = np.inf
        return self
