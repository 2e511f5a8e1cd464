"""Ask and tell on a labelled table, with the guarantees that money needs."""

from collections.abc import Callable, Hashable
from copy import deepcopy
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from afa_lib.acquisition.loop import Batch, Loop
from afa_lib.acquisition.prices import align_prices, amount
from afa_lib.acquisition.state import Policy
from afa_lib.data.answers import UNAVAILABLE
from afa_lib.data.encoding import Encoder, as_table


class Buyer:
    """What every kind of acquisition shares. A subclass says how to cluster the known cells."""

    def __init__(
        self,
        table: Any,
        encoder: Encoder,
        policy: Policy,
        *,
        costs: Any,
        row_fee: float,
        budget: float | None,
        initial_cost: float = 0.0,
        random_state: int | None = None,
    ) -> None:
        self._labelled = isinstance(table, pd.DataFrame)
        table = as_table(table)
        self._rows, self._encoder = table.index.copy(), deepcopy(encoder)
        self._seed = int(check_random_state(random_state).randint(2**31))
        known = encoder.encode(table)
        limit = np.inf if budget is None else amount(budget, "budget", finite=False)
        if amount(initial_cost, "initial_cost") > limit:
            raise ValueError(f"initial_cost={initial_cost} is more than budget={budget}.")
        self.status_ = "Nothing has been asked for yet."
        self._loop = Loop(
            known,
            policy,
            self._cluster,
            costs=align_prices(costs, self._rows, encoder.columns, np.isnan(known)),
            row_fee=amount(row_fee, "row_fee"),
            budget=limit,
            initial_cost=initial_cost,
            categorical=self._encoder.categorical,
            seed=self._seed,
        )

    def _cluster(self, known: np.ndarray) -> tuple[np.ndarray, Any]:
        """The table as the policy should see it, and the fitted model."""
        raise NotImplementedError

    @property
    def spent_(self) -> float:
        return self._loop.spent

    @property
    def table_(self) -> Any:
        """A copy of the table, with all that has been bought."""
        table = self._encoder.decode(self._loop.known, self._rows)
        return table if self._labelled else table.to_numpy()

    def _per_row(self, values: np.ndarray, name: str) -> Any:
        return pd.Series(values, self._rows, name=name, copy=True) if self._labelled else np.array(values)

    def ask(self, n: int = 1) -> pd.DataFrame:
        """Up to `n` cells to buy, best first. Asking is free; `status_` says why a batch is short."""
        if not isinstance(n, Integral) or n < 1:
            raise ValueError(f"Ask for a whole number of cells, 1 or more; got {n!r}.")
        batch = self._loop.ask(int(n))
        self.status_ = self._explain(batch, int(n))
        rows = self._rows[batch.rows].to_flat_index()
        columns = self._encoder.columns[batch.columns].to_flat_index()
        return pd.DataFrame({"row": rows, "column": columns, "cost": batch.costs, "score": batch.scores})

    def tell(self, answers: pd.DataFrame) -> Self:
        """Record one round of answers, given as the columns row, column and value, and pay for them.

        A blank value is still pending, and "unavailable" is never asked for again; both are free.
        If any answer is refused, none is recorded.
        """
        before = deepcopy(self._encoder.categories)
        try:
            codes = self._read(answers)
            rows, columns = np.array(list(codes), dtype=int).reshape(-1, 2).T
            values = np.array(list(codes.values()))
            bought = ~np.isnan(values)
            if bought.any():
                self._loop.tell(rows[bought], columns[bought], values[bought])
        except BaseException:
            self._encoder.set_categories(before)
            raise
        self._loop.withdraw(rows, columns)
        return self

    def run(
        self,
        look_up: Callable[[Hashable, Hashable], Any],
        batch_size: int = 1,
        until: Callable[[Self], bool] | None = None,
    ) -> Self:
        """Buy from `look_up(row, column)` until `until(self)` holds or a round brings nothing."""
        while until is None or not until(self):
            wanted, on_offer = self.ask(batch_size), self._loop.on_offer.sum()
            values = [look_up(*cell) for cell in zip(wanted["row"], wanted["column"], strict=True)]
            self.tell(wanted.assign(value=pd.Series(values, dtype=object)))
            if self._loop.on_offer.sum() == on_offer:
                break
        return self

    def _explain(self, batch: Batch, n: int) -> str:
        if len(batch.rows) == n:
            return f"Here are the best {n:,} cell(s)."
        loop, remaining = self._loop, self._loop.on_offer.copy()
        remaining[batch.rows, batch.columns] = False
        if not remaining.any():
            return "No further gap is for sale."
        cheapest = loop.costs.min(where=remaining, initial=np.inf) + loop.row_fee
        if round(loop.spent + batch.costs.sum() + cheapest, loop.money_digits) > loop.budget:
            return "The budget covers no further cell."
        if batch.n_negligible:
            return (
                f"{batch.n_negligible:,} cell(s) were left out: their expected gain is negligible, "
                "so the money for them stays unspent."
            )
        return "The policy proposes no further cell in this round."

    def _read(self, answers: pd.DataFrame) -> dict[tuple[int, int], float]:
        """The code of each newly answered cell; NaN for one that is unavailable."""
        if not isinstance(answers, pd.DataFrame) or not {"row", "column", "value"} <= set(answers.columns):
            raise ValueError(
                "Answers need the columns row, column and value: tell(wanted.assign(value=...))."
            )
        codes: dict[tuple[int, int], float] = {}
        lines = answers[["row", "column", "value"]].astype(object).itertuples(index=False)
        rows = _positions(self._rows, answers["row"], "row")
        columns = _positions(self._encoder.columns, answers["column"], "column")
        known = self._loop.known
        for cell, (row, column, value) in zip(zip(rows, columns, strict=True), lines, strict=True):
            value = (
                value.strip() if isinstance(value, str) and value not in self._known_text(column) else value
            )
            if not pd.api.types.is_scalar(value):
                raise ValueError(
                    f"The answer for row {row!r}, column {column!r} is not one value: {value!r}."
                )
            if pd.isna(value) or value == "":
                continue
            place = f"Row {row!r}, column {column!r}"
            if str(value).casefold() == UNAVAILABLE and value not in self._known_text(column):
                codes.setdefault(cell, np.nan)
                continue
            if isinstance(value, str | bool) and self._is_untyped(cell[1], codes):
                self._encoder.admit_text(column, value)
            code = self._encoder.code(column, value, place)
            earlier = codes.get(cell, np.nan) if np.isnan(known[cell]) else known[cell]
            if not np.isnan(earlier) and earlier != code:
                raise ValueError(f"{place} already has another value than {value!r}. Nothing was recorded.")
            if np.isinf(self._loop.costs[cell]) and np.isnan(known[cell]):
                raise ValueError(f"{place} is not for sale: its price is infinite.")
            if np.isnan(known[cell]):
                codes[cell] = code
        return codes

    def _known_text(self, column: Hashable) -> list[Any]:
        return self._encoder.categories.get(column, [])

    def _is_untyped(self, column: int, codes: dict[tuple[int, int], float]) -> bool:
        """An empty column takes its type from the first answer."""
        if self._encoder.categorical[column] or not np.isnan(self._loop.known[:, column]).all():
            return False
        return all(np.isnan(code) for cell, code in codes.items() if cell[1] == column)


def _positions(labels: pd.Index, wanted: pd.Series, kind: str) -> list[int]:
    positions = labels.to_flat_index().get_indexer(pd.Index(wanted, tupleize_cols=False))
    if (positions < 0).any():
        raise ValueError(f"The table has no {kind} {wanted[positions < 0].tolist()[0]!r}.")
    return positions.tolist()
