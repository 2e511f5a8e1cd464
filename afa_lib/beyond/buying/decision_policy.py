"""The policy of `DecisionAcquisition`: which rows get which of their values in the next batch."""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from afa_lib.acquisition.prices import fits
from afa_lib.acquisition.state import Cells, State
from afa_lib.beyond.buying.value_of_information import Offer, Valuer

# Valuing a row's sets is slow. So a batch is chosen from a shortlist of the most promising rows, as Vu et al.
# choose theirs from a sample: this many rows for each of its cells, and never fewer than the least.
SHORTLIST = 10
LEAST_SHORTLIST = 500


class Step(NamedTuple):
    """Values of one row that are asked for together."""

    columns: list[int]
    gain: float
    cost: float
    reserve: float  # the money to set aside: its cost, and that of what should follow it in later batches
    rate: float  # gain per cost, by which steps are ranked


class Planner:
    """Supplies a `Policy`'s two functions. A row is valued again only when it or its prices change.

    With `rounds_left`, a batch takes its part of the money, and gives a row as many values as earn their
    place in it. Without, there is always another round, so a row gets no more than it needs next.
    """

    def __init__(self, valuer: Valuer, rounds_left: int | None) -> None:
        if rounds_left is not None and (not isinstance(rounds_left, Integral) or rounds_left < 1):
            raise ValueError(f"rounds must be a whole number, 1 or more; got {rounds_left!r}.")
        self.valuer = valuer
        self.rounds_left = rounds_left
        self._ceilings: dict[bytes, float] = {}
        self._offers: dict[bytes, list[Offer]] = {}
        self._gains: dict[tuple[int, int], float] = {}  # of the cells in the last sample

    def sample(self, state: State, size: int | None, rng: np.random.Generator) -> Cells:
        """Whole steps by gain per cost, as far as the batch and the money go."""
        self._gains = {}
        if self.rounds_left == 0:
            return Cells(np.empty(0, int), np.empty(0, int))
        # The loop asks for free values itself. They may settle a row, so its other values wait for them.
        free = state.for_sale & (state.costs + state.row_fee == 0)
        rows = rng.permutation(np.flatnonzero(state.for_sale.any(axis=1) & ~free.any(axis=1)))
        steps = sorted(self._shortlist(state, rows), key=lambda entry: -entry[1].rate)

        allowance = np.inf
        if self.rounds_left:
            allowance = min(state.budget_left, sum(step.cost for _, step in steps)) / self.rounds_left
        room = state.batch_size - free.sum()
        reserved = 0.0
        passed_over = set()
        for row, step in steps:
            if fits(allowance, reserved):
                break
            # Only a step that no batch could hold is cut.
            has_room = len(self._gains) + min(len(step.columns), state.batch_size) <= room
            if row in passed_over or not has_room or not fits(reserved + step.reserve, state.budget_left):
                passed_over.add(row)  # its later steps build on this one
                continue
            reserved += step.reserve
            # The gain is shared by price, so that a step's cells rank together.
            prices = state.costs[row, step.columns]
            shares = prices / prices.sum() if prices.any() else np.full(len(prices), 1 / len(prices))
            for column, share in zip(step.columns, shares, strict=True):
                self._gains[row, column] = share * step.gain
        return Cells(*np.array(list(self._gains)[:size], dtype=int).reshape(-1, 2).T)

    def gains(self, state: State, cells: Cells, rng: np.random.Generator) -> np.ndarray:
        return np.array([self._gains.get(cell, 0.0) for cell in zip(*cells, strict=True)])

    def _shortlist(self, state: State, rows: np.ndarray) -> list[tuple[int, Step]]:
        """The steps that pay, for the most promising of these rows."""
        codes = state.X[rows]
        points = self.valuer.points(codes)
        prices = np.where(state.for_sale[rows], state.costs[rows], np.inf)
        # A set that is larger than a batch takes several rounds, and each has its fee.
        fees = state.row_fee * np.ceil(np.arange(prices.shape[1] + 1) / state.batch_size)

        keys = [situation.tobytes() + fees.tobytes() for situation in np.hstack([codes, prices])]
        self._offers = {key: self._offers[key] for key in keys if key in self._offers}
        ceilings = self._ceilings_of(keys, codes, points)

        steps: list[tuple[int, Step]] = []
        places_left = max(LEAST_SHORTLIST, SHORTLIST * state.batch_size)
        for place in self._most_promising(codes, ceilings, prices + state.row_fee):
            if not places_left:
                break
            if keys[place] not in self._offers:
                row = codes[place], points[place], ceilings[place], prices[place]
                self._offers[keys[place]] = self.valuer.offers(*row, fees)
            offers = self._offers[keys[place]]
            if self.rounds_left:
                of_row = _all_steps(offers, state.budget_left)
            else:
                of_row = _next_step(offers, state.budget_left, state.row_fee)
            if of_row:
                steps += [(rows[place], step) for step in of_row]
                places_left -= 1
        return steps

    def _ceilings_of(self, keys: list[bytes], codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The most that each row's values can be worth. Only those of changed rows are computed."""
        unseen = {key: place for place, key in enumerate(keys) if key not in self._ceilings}
        places = list(unseen.values())
        self._ceilings.update(zip(unseen, self.valuer.ceilings(codes[places], points[places]), strict=True))
        self._ceilings = {key: self._ceilings[key] for key in keys}
        return np.array([self._ceilings[key] for key in keys])

    def _most_promising(self, codes: np.ndarray, ceilings: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """The rows that may pay, by a guess at their best rate: the ceiling, shared among the gaps."""
        weights = np.isnan(codes) * self.valuer.column_weights
        shares = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
        rates = np.round(ceilings * (shares / costs).max(axis=1), 9)
        may_pay = np.flatnonzero(ceilings > costs.min(axis=1))
        return may_pay[np.argsort(-rates[may_pay], kind="stable")]


def _next_step(offers: list[Offer], budget: float, fee: float) -> list[Step]:
    """The smallest part of the best offer that pays by itself: its answer may make the rest needless."""
    paying = [offer for offer in offers if offer.profit > 0]
    affordable = [offer for offer in paying if fits(offer.cost, budget)]
    if not affordable:
        return []
    best = max(affordable, key=lambda offer: offer.profit)
    # The rest is taken to be needed half the time, and coming back for it costs a second fee.
    first = next(offer for offer in affordable if offer is best or best.cost - offer.cost >= fee)
    # The rate ignores the budget, or the last money would start new rows and leave others half done.
    whole = max(paying, key=lambda offer: offer.profit)
    rate = (first.gain + whole.gain) / (first.cost + whole.cost)
    return [Step(first.columns, first.gain, first.cost, best.cost, rate)]


def _all_steps(offers: list[Offer], budget: float) -> list[Step]:
    """The steps from offer to offer along their upper concave hull, so each at a lower rate than the last."""
    steps: list[Step] = []
    affordable = [offer for offer in offers if fits(offer.cost, budget)]
    reached = Offer([], 0.0, 0.0)
    while better := [offer for offer in affordable if offer.profit > reached.profit]:
        additions = [offer.beyond(reached) for offer in better]
        best = int(np.argmax([addition.rate for addition in additions]))
        step = additions[best]
        steps.append(Step(step.columns, step.gain, step.cost, reserve=step.cost, rate=step.rate))
        reached = better[best]
        affordable = better[best + 1 :]
    return steps
