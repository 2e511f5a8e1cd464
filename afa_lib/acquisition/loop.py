"""Algorithm 1 of Vu et al., on plain arrays: cluster, score, ask, be told, repeat."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from afa_lib.acquisition.policies import Policy, checked_gains
from afa_lib.acquisition.prices import fits, round_money
from afa_lib.acquisition.state import Cells, State

TIE_DIGITS = 9

Cluster = Callable[[np.ndarray], tuple[np.ndarray, Any]]


class Batch(NamedTuple):
    """Cells to buy, best first. A row's fee is part of the cost of its first cell."""

    rows: np.ndarray
    columns: np.ndarray
    costs: np.ndarray
    scores: np.ndarray
    n_negligible: int = 0  # candidates left out for their low gain


class Loop:
    """Keeps the known cells, the clustering and the total cost. It takes over `known` and fills it in.

    `cluster(known)` returns the table as the policy should see it, and the fitted model.
    """

    def __init__(
        self,
        known: np.ndarray,
        policy: Policy,
        cluster: Cluster,
        *,
        costs: ArrayLike = 1.0,
        row_fee: float = 0.0,
        budget: float = np.inf,
        initial_cost: float = 0.0,
        categorical: np.ndarray | None = None,
        n_bins: int | None = None,
        seed: int = 0,
    ) -> None:
        self.known = known
        self.policy = policy
        self.cluster = cluster
        self._prices = np.asarray(costs, dtype=float)
        self.costs = np.broadcast_to(self._prices, known.shape)
        self.row_fee = row_fee
        self.budget = budget
        self._paid = float(initial_cost)
        self.categorical = np.zeros(known.shape[1], dtype=bool) if categorical is None else categorical
        self.n_bins = n_bins
        self.seed = seed
        self.on_offer = np.isnan(known) & np.isfinite(self.costs)
        self._some_are_free = not row_fee and not np.all(costs)
        self.total_budget = budget - initial_cost
        self.n_bought = 0
        self.round = 1
        self._refit()

    @property
    def spent(self) -> float:
        return min(round_money(self._paid), self.budget) if self.covers(0) else round_money(self._paid)

    @property
    def left(self) -> float:
        return max(round_money(self.budget - self._paid, self.budget), 0.0)

    def covers(self, cost: Any) -> Any:
        """Whether the rest of the budget pays for this cost, or for each of an array."""
        return fits(self._paid + cost, self.budget)

    def state(self, batch_size: int = 1) -> State:
        for_sale = self.on_offer.copy()
        if self.budget < np.inf:
            for_sale &= self.covers(self._prices + self.row_fee)
        return State(
            self.X,
            self.model,
            self.categorical,
            for_sale,
            self.costs,
            self.row_fee,
            batch_size,
            self.left,
            self.n_bins,
            self.round,
            self.total_budget,
        )

    def ask(self, n: int, until_spent: bool = False) -> Batch:
        """The best `n` cells that fit the budget together. Changes nothing, so asking again repeats it.

        With `until_spent`, `n` only sets the number of candidates, and the batch ends with the money.
        """
        state = self.state(n)
        if not state.for_sale.any():
            return Batch(np.empty(0, dtype=int), np.empty(0, dtype=int), np.empty(0), np.empty(0))
        rng = np.random.default_rng([self.seed, self.n_bought])
        rows, columns = self._candidates(state, rng)
        gains = checked_gains(self.policy.gains(state, Cells(rows, columns), rng), rows, columns)
        prices = self.costs[rows, columns]
        wanted = (gains > self.policy.negligible) | (prices + self.row_fee == 0)
        rows, columns, gains, prices = (array[wanted] for array in (rows, columns, gains, prices))
        order, scores = self._rank(rows, gains, prices, rng)
        chosen, costs = self._within_budget(order, rows, prices, len(order) if until_spent else n)
        return Batch(rows[chosen], columns[chosen], costs, scores[chosen], len(wanted) - len(rows))

    def tell(self, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
        """Pay for distinct missing cells, record their values and cluster again: all of that, or nothing."""
        if not (np.isnan(self.known[rows, columns]) & np.isfinite(self.costs[rows, columns])).all():
            raise ValueError("Only missing cells that are for sale can be told.")
        cost = self.costs[rows, columns].sum() + self.row_fee * len(set(rows.tolist()))
        if not self.covers(cost):
            raise ValueError(
                f"These values cost {cost:.10g}, but only {self.left:.10g} of the budget is left."
            )
        self.known[rows, columns] = values
        try:
            self._refit()
        except BaseException:
            self.known[rows, columns] = np.nan
            raise
        self.withdraw(rows, columns)
        self._paid += float(cost)
        self.n_bought += len(rows)
        self.round += 1

    def withdraw(self, rows: np.ndarray, columns: np.ndarray) -> None:
        """Never ask for these cells again."""
        self.on_offer[rows, columns] = False

    @contextmanager
    def limited_to(self, total: float) -> Iterator[None]:
        """Within this block, the budget is at most `total`."""
        budget = self.budget
        self.budget = min(self.budget, total)
        try:
            yield
        finally:
            self.budget = budget

    def _refit(self) -> None:
        known = self.known.view()
        known.flags.writeable = False
        self.X, self.model = self.cluster(known)

    def _candidates(self, state: State, rng: np.random.Generator) -> Cells:
        alpha = self.policy.alpha
        n = state.batch_size
        rows, columns = self.policy.sample(state, None if alpha is None else max(n, round(alpha * n)), rng)
        if not state.for_sale[rows, columns].all():
            raise ValueError("A policy may only sample cells that are for sale.")
        if self.policy.per_price and self._some_are_free:
            # Free cells rank first, so they cannot be left to the luck of the sample.
            free = rng.permutation(np.flatnonzero(state.for_sale & (self.costs == 0)))[:n]
            width = self.known.shape[1]
            rows, columns = np.divmod(np.union1d(rows * width + columns, free), width)
        return Cells(rows, columns)

    def _rank(
        self, rows: np.ndarray, gains: np.ndarray, prices: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Order and scores. Gains are rounded first, so that ties fall to chance and not to the last bit."""
        if scale := np.abs(gains).max(initial=0):
            gains = np.round(gains / scale, TIE_DIGITS) * scale
        scores = gains
        if self.policy.per_price:
            scores = np.divide(gains, prices, out=np.full(len(gains), np.inf), where=prices > 0)
        order = np.lexsort((rng.random(len(gains)), np.where(scores == np.inf, -gains, 0), -scores))
        if self.policy.per_price and self.row_fee:
            # A row's best cells share its fee, so they stand or fall together, at their joint rate.
            cells = pd.DataFrame({"row": rows, "gain": gains, "price": prices}).iloc[order]
            running = cells.groupby("row").cumsum()
            rate = running.gain / (running.price + self.row_fee)
            scores = np.minimum(scores, rate.groupby(cells.row).transform("max").sort_index().to_numpy())
            order = order[np.lexsort((pd.factorize(cells.row)[0], -scores[order]))]
        return order, scores

    def _within_budget(
        self, order: np.ndarray, rows: np.ndarray, prices: np.ndarray, n: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Go down the ranking, passing over what no longer fits."""
        if self.budget == np.inf and not self.row_fee:
            return order[:n], prices[order[:n]]
        chosen: dict[int, float] = {}
        contacted = set()
        total = 0.0
        cheapest = float(prices.min(initial=np.inf))
        for cell in order:
            if len(chosen) == n or not self.covers(total + cheapest):
                break
            cost = float(prices[cell]) + self.row_fee * (rows[cell] not in contacted)
            if self.covers(total + cost):
                chosen[cell] = cost
                total = total + cost
                contacted.add(rows[cell])
        return np.array(list(chosen), dtype=int), np.array(list(chosen.values()))
