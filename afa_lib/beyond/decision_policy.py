"""The policy of `DecisionAcquisition`: for each row, find the set of values that pays best, and start on it.

The gain of a set S is E[max over a of Q(a | row, S)] − max over a of Q(a | row), where Q is the expected
payoff. Trying sets, and not only single values, finds those that are worthless alone.
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from afa_lib.acquisition.prices import fits
from afa_lib.acquisition.state import Cells, State
from afa_lib.beyond.segments.assignment import Assignment
from afa_lib.beyond.segments.imputation import Completions

SINGLES = 6  # columns tried alone, of those that reveal most for their price
PAIRED = 4  # columns tried in all pairs, of those that weigh most for their price
GROWTH = 1.5  # from the size of one larger set to the next


class Step(NamedTuple):
    """What to ask of one row now."""

    columns: np.ndarray
    gain: float
    cost: float  # with the row's fee
    reserve: float  # the cost of the whole set that it starts on
    rate: float  # gain per cost, with the rest of that set


NOTHING = Step(np.empty(0, dtype=int), 0.0, 0.0, 0.0, 0.0)


class Planner:
    """Supplies a `Policy`'s two functions. A row is planned again only when it or its prices change."""

    def __init__(self, assignment: Assignment, most: np.ndarray) -> None:
        if assignment.imputer is None:
            raise ValueError("The model was fitted to a function of a cluster. Fit it to a payoff per row.")
        self.coordinates, self.imputer = assignment.coordinates, assignment.imputer
        self.handicaps = np.where(most > 0, -assignment.shadow_prices, -np.inf)
        self.rules: Any = assignment.partition if assignment.rules_decide_gaps else None
        self.actions = assignment.actions
        self._steps: dict[bytes, Step] = {}
        self._fees = np.empty(0)  # by the size of a set

    def sample(self, state: State, size: int | None, rng: np.random.Generator) -> Cells:
        """Whole steps by gain per cost, as far as the batch and the budget go.

        Money is kept back for what may follow a step, or a large batch would spend it all on first values.
        """
        # The loop asks for free values itself. They may settle a row, so its other values wait for them.
        free = state.for_sale & (state.costs + state.row_fee == 0)
        rows = rng.permutation(np.flatnonzero(state.for_sale.any(axis=1) & ~free.any(axis=1)))
        wanted = [(row, step) for row, step in zip(rows, self._plan(state, rows), strict=True) if step.gain]
        wanted.sort(key=lambda item: -item[1].rate)
        cells: list[tuple[int, int]] = []
        reserved, room = 0.0, state.batch_size - free.sum()
        for row, step in wanted:
            # Only a step that no batch could hold is cut.
            has_room = len(cells) + min(len(step.columns), state.batch_size) <= room
            if has_room and fits(reserved + step.reserve, state.budget_left):
                cells += [(row, column) for column in step.columns]
                reserved += step.reserve
        return Cells(*np.array(cells[:size], dtype=int).reshape(-1, 2).T)

    def gains(self, state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
        """A step's gain is shared among its cells by price, so that they rank together."""
        gains = np.zeros(len(cells.rows))
        for place, (row, column, step) in enumerate(zip(*cells, self._plan(state, cells.rows), strict=True)):
            if column in step.columns:
                total = state.costs[row, step.columns].sum()
                gains[place] = step.gain * (
                    state.costs[row, column] / total if total else 1 / len(step.columns)
                )
        return gains

    def _plan(self, state: State, rows: np.ndarray) -> list[Step]:
        points = self.coordinates.points(state.X[rows])
        prices = np.where(state.for_sale[rows], state.costs[rows], np.inf)
        # A set that is larger than a batch takes several rounds, and each has its fee.
        fees = state.row_fee * np.ceil(np.arange(prices.shape[1] + 1) / state.batch_size)
        everything = np.where(state.for_sale[rows], prices, 0).sum(axis=1) + fees[-1]
        purses = np.minimum(everything, state.budget_left)
        keys = [situation.tobytes() for situation in np.column_stack([state.X[rows], prices, purses])]
        if not np.array_equal(fees, self._fees):
            self._steps, self._fees = {}, fees
        fresh = np.array(list({key: i for i, key in enumerate(keys) if key not in self._steps}.values()), int)
        # A value, once bought, is no gap, so the plan counts nothing on what being a gap may tell.
        points[:, self.coordinates.of_gaps] = self.coordinates.no_gap
        for chunk, completions in self.imputer.completions(points[fresh]):
            chunk = fresh[chunk]
            steps = self._steps_for(completions, state.X[rows[chunk]], prices[chunk], purses[chunk])
            self._steps.update({keys[i]: step for i, step in zip(chunk, steps, strict=True)})
        return [self._steps[key] for key in keys]

    def _steps_for(
        self, completions: Completions, codes: np.ndarray, prices: np.ndarray, purses: np.ndarray
    ) -> list[Step]:
        fee = self._fees[1]
        handicaps, columns = self.handicaps, self.coordinates.columns[completions.coordinates]
        # Nothing gains more than knowing everything, which rules out most rows and sets unseen.
        now = None if self.rules is None else self.actions[self.rules.assign(codes, codes)]
        ceilings = _gain(completions.weights, completions.payoffs + handicaps, now)
        sets = _promising_sets(
            completions, columns, np.where(fits(prices + fee, ceilings[:, None]), prices, np.inf)
        )
        costs = np.where(sets, prices, 0).sum(axis=2) + self._fees[sets.sum(axis=2)]
        gains = np.zeros(costs.shape)
        for place, chosen in enumerate(sets):
            repeated = (sets[:place] == chosen).all(axis=2).any(axis=0)
            rows = np.flatnonzero(chosen.any(axis=1) & fits(costs[place], ceilings) & ~repeated)
            if len(rows) and now is not None:
                gains[place, rows] = self._gain_under_rules(
                    completions, rows, codes[rows], chosen[rows], now[rows]
                )
            elif len(rows):
                revealed = (np.take_along_axis(chosen, columns, axis=1) & completions.real)[rows]
                gains[place, rows] = _gain(
                    completions.weights[rows], completions.after(rows, revealed) + handicaps
                )
        return [
            _first_step(sets[:, row], gains[:, row], costs[:, row], fee, purses[row])
            for row in range(len(prices))
        ]

    def _gain_under_rules(
        self,
        completions: Completions,
        rows: np.ndarray,
        codes: np.ndarray,
        chosen: np.ndarray,
        now: np.ndarray,
    ) -> np.ndarray:
        """Where the rules decide gaps too, a value counts only through the conditions that test it."""
        revealed = chosen[:, [condition.column for condition in self.rules.conditions]]
        held = np.where(
            revealed[:, None], completions.terms[rows, :, :-1] > 0, self.rules.held(codes)[:, None]
        )
        payoffs = completions.payoffs[rows] + np.nan_to_num(self.handicaps, neginf=0)
        after = self.actions[self.rules.leaves(held)]
        after = np.where(np.isfinite(self.handicaps[after]), after, now[:, None])
        rises = (
            np.take_along_axis(payoffs, after[..., None], axis=2)[..., 0] - payoffs[range(len(rows)), :, now]
        )
        return (completions.weights[rows] * rises).sum(axis=1)


def _gain(weights: np.ndarray, payoffs: np.ndarray, now: np.ndarray | None = None) -> np.ndarray:
    """Per row, what choosing for each donor apart earns over one action for all: `now`, or the best."""
    if now is None:
        now = np.einsum("rd,rda->ra", weights + 1e-300, payoffs).argmax(axis=1)
    regrets = payoffs.max(axis=2) - payoffs[np.arange(len(now)), :, now]
    return (weights * np.nan_to_num(regrets, posinf=0)).sum(axis=1)


def _promising_sets(completions: Completions, columns: np.ndarray, prices: np.ndarray) -> np.ndarray:
    """Sets × rows × columns, as masks: a few single columns, a few pairs, and ever larger sets."""
    ranks = []
    for per_gap in completions.promise():
        promise = np.zeros(prices.shape)
        np.add.at(promise, (np.arange(len(prices))[:, None], columns), per_gap)
        worth = np.where(prices < np.inf, promise / np.maximum(prices, 1e-12), 0)
        rank = np.argsort(-worth, axis=1, kind="stable").argsort(axis=1)
        ranks.append(np.where(worth > 0, rank, np.inf))
    by_revealed, by_weight = ranks
    sets = [by_revealed == place for place in range(SINGLES)]
    sets += [np.isin(by_weight, places) for size in (1, 2) for places in combinations(range(PAIRED), size)]
    size = 2
    while size < np.isfinite(by_weight).sum(axis=1).max():
        size = int(size * GROWTH)
        sets.append(by_weight < size)
    return np.array(sets)


def _first_step(sets: np.ndarray, gains: np.ndarray, costs: np.ndarray, fee: float, purse: float) -> Step:
    """The smallest part of the best set that pays by itself: its answer may make the rest needless."""
    profits = np.where(fits(costs, purse), gains - costs, 0)
    best = profits.argmax()
    if profits[best] <= 0:
        return NOTHING
    parts = np.flatnonzero((profits > 0) & (sets <= sets[best]).all(axis=1))
    # The rest is taken to be needed half the time, and coming back for it costs a second fee.
    parts = parts[(costs[best] - costs[parts] >= fee) | (parts == best)]
    first = min(parts, key=lambda part: (sets[part].sum(), -profits[part]))
    # Whatever the purse, or the last money would start new rows and not finish those it was kept for.
    whole = np.where((sets >= sets[first]).all(axis=1), gains - costs, 0).argmax()
    rate = (gains[first] + gains[whole]) / (costs[first] + costs[whole])
    return Step(np.flatnonzero(sets[first]), gains[first], costs[first], costs[best], rate)
