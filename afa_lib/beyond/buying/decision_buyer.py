"""`DecisionAcquisition`: buy the values that are expected to earn more than they cost."""

from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from afa_lib.acquisition.loop import Batch
from afa_lib.acquisition.policies import Policy
from afa_lib.acquisition.prices import align_prices, amount
from afa_lib.beyond.buying.buyer import Buyer
from afa_lib.beyond.buying.decision_policy import Planner
from afa_lib.beyond.buying.value_of_information import Valuer
from afa_lib.beyond.segments.allocation import prices_and_plans
from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.beyond.segments.limits import Resources
from afa_lib.preprocessing import Encoder, as_table


class DecisionAcquisition(Buyer):
    """Asks for the gaps of `new` that may change what a fitted `UtilityClustering` decides.

    A cell's `score` is the gain expected of it per unit of price, so it exceeds 1; cells that only pay
    together are asked for together, at one score.

    Parameters
    ----------
    costs, row_fee, budget : as for `Acquisition`.
    worth : the money that one unit of payoff is worth.
    rounds : the most rounds of answers. Each batch then takes an equal part of the money that is left, and
        may ask a row for several values. By default a row is asked only for what it needs next.

    Examples
    --------
    >>> table = pd.DataFrame({"age": range(20, 80)})
    >>> payoff = pd.DataFrame({"call": table.age - 49.5, "wait": 0})
    >>> model = UtilityClustering(2, method="rules", random_state=0).fit(table, payoff)
    >>> DecisionAcquisition(model, pd.DataFrame({"age": [30, None]}), costs=1).ask(2).row.tolist()
    [1]
    """

    def __init__(
        self,
        model: UtilityClustering,
        new: Any,
        *,
        costs: Any = 1.0,
        row_fee: float = 0.0,
        budget: float | None = None,
        worth: float = 1.0,
        rounds: int | None = None,
        random_state: int | None = None,
    ) -> None:
        if not isinstance(model, UtilityClustering):
            raise ValueError(f"model must be a fitted UtilityClustering; got a {type(model).__name__}.")
        check_is_fitted(model, "labels_")
        self.model_ = deepcopy(model)
        self._n_known = [len(model.encoder_.categories.get(name, ())) for name in model.encoder_.columns]
        self._resources = model.resources(len(as_table(new)))
        charges = _charges(model, self._resources, model.encoder_.encode(new))
        valuer = Valuer(self.model_.assignment_, charges, amount(worth, "worth"))
        self._planner = Planner(valuer, rounds)
        super().__init__(
            new,
            _encoder_for(model, new),
            Policy(self._planner.gains, self._planner.sample, alpha=1),
            costs=_prices_for(model, new, costs),
            row_fee=row_fee,
            budget=budget,
            random_state=random_state,
        )

    @property
    def labels_(self) -> Any:
        """Each row's segment, given all that is known of it now."""
        return self._per_row(self._segments(), "segment")

    @property
    def decisions_(self) -> Any:
        """Each row's action: the same as `model.decide(table_)`."""
        return self._per_row(self.model_.actions_[self._segments()], "action")

    def ask(self, n: int = 1) -> pd.DataFrame:
        """Up to `n` cells that should pay, best first. An empty batch means that nothing more does."""
        wanted = super().ask(n)
        rows_together = np.argsort(pd.factorize(wanted["row"])[0], kind="stable")
        return wanted.iloc[rows_together].reset_index(drop=True)

    def tell(self, answers: pd.DataFrame) -> Self:
        """Record answers and pay for them, as for `Acquisition`. If any is new, that uses up a round."""
        before = self._loop.n_bought
        super().tell(answers)
        if self._planner.rounds_left and self._loop.n_bought > before:
            self._planner.rounds_left -= 1
        return self

    def _segments(self) -> np.ndarray:
        return self.model_.assignment_.labels(self._loop.X, self._resources)

    def _cluster(self, known: np.ndarray) -> tuple[np.ndarray, Any]:
        """The model stays as it is. A category that it has never seen tells it no more than a gap."""
        unseen = self._encoder.categorical & (known >= self._n_known)
        return np.where(unseen, np.nan, known), self.model_

    def _is_untyped(self, column: int, codes: dict[tuple[int, int], float]) -> bool:
        return False  # the model knows every column's type, even where `new` is empty

    def _explain(self, batch: Batch, n: int) -> str:
        if len(batch.rows) == n or not self._loop.on_offer.any():
            return super()._explain(batch, n)
        if self._planner.rounds_left == 0:
            return "All the rounds are used."
        if len(batch.rows):
            more = "" if self._planner.rounds_left == 1 else " Their answers may make others pay."
            return f"Only {len(batch.rows):,} cell(s) are wanted in this round.{more}"
        within = " that the budget covers" if self._loop.budget < np.inf else ""
        cut = self._loop.row_fee and n < self._loop.on_offer.sum(axis=1).max()
        advice = " A larger batch would let more of a row's values share its fee." if cut else ""
        return f"No further value{within} is expected to earn more than its price.{advice}"


def _charges(model: UtilityClustering, resources: Resources, new: np.ndarray) -> np.ndarray:
    """What giving a row each action takes from the other rows; infinite if no row can get it.

    The price of a scarce action rises as gaps are filled. It is taken halfway between that among the `new`
    rows as they are, and that among rows which are as well known as the fitted ones.
    """
    assignment = model.assignment_
    possible = [action for action in np.unique(assignment.actions) if resources.suffice_for([action])]
    charges = np.full(len(model.all_actions_), np.inf)
    charges[possible] = 0
    for codes in (new, model.sample_codes_) if model.rationed_ else ():
        expected = assignment.expected(codes)[:, possible]
        unit = np.ptp(expected) or 1
        usage, available = resources.scaled(len(codes) / len(new))
        prices, _ = prices_and_plans(expected / unit, usage[:, possible], available)
        charges[possible] += unit * prices @ usage[:, possible] / 2
    return charges


def _prices_for(model: UtilityClustering, new: Any, costs: Any) -> np.ndarray:
    """Prices are given for the columns of `new`, which may be more than the model's, or in another order."""
    table = as_table(new)
    columns = model.encoder_.columns if model.matches_by_label(new) else table.columns
    gaps = table.isna().to_numpy() & table.columns.isin(columns)
    prices = np.broadcast_to(align_prices(costs, table.index, table.columns, gaps), table.shape)
    return prices[:, table.columns.get_indexer(columns)]


def _encoder_for(model: UtilityClustering, new: Any) -> Encoder:
    """The model's encoder, under the column labels of `new` and with its further categories."""
    table = model.encoder_.align(new)
    encoder = deepcopy(model.encoder_)
    for name, categories in encoder.categories.items():
        categories += [value for value in table[name].dropna().unique().tolist() if value not in categories]
    if not model.matches_by_label(new):
        encoder.columns = as_table(new).columns
        renamed = dict(zip(table.columns, encoder.columns, strict=True))
        encoder.set_categories({renamed[name]: values for name, values in encoder.categories.items()})
    return encoder
