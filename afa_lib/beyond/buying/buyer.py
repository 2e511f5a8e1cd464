"""Ask and tell on a labelled table, with the guarantees that money needs."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from copy import deepcopy
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from afa_lib.acquisition.loop import Batch, Loop
from afa_lib.acquisition.policies import Policy
from afa_lib.acquisition.prices import align_prices, amount
from afa_lib.preprocessing import GAP_MARKS, Encoder, as_table, checked_input, has_column_names

UNAVAILABLE = "unavailable"  # the answer for a cell that cannot be had
NOT_YET = {"tbd", "tba", "tbc", "todo", "pending", "waiting", "later"}  # as good as a blank


def is_pending(value: Any) -> bool:
    """Whether an answer is blank, or a word for "not yet"."""
    return pd.isna(value) or str(value).strip().casefold() in GAP_MARKS | NOT_YET


class Buyer:
    """What every kind of acquisition shares. A subclass clusters the known cells, in `_cluster`."""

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
        self._labelled = has_column_names(table)
        known = encoder.encode(table)
        self._rows = as_table(table).index.copy()
        self._encoder = deepcopy(encoder)
        self._seed = int(check_random_state(random_state).randint(2**31))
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

        A blank value or "n/a" is still pending, and "unavailable" is never asked for again; both are free.
        If any answer is refused, none is recorded.
        """
        before = deepcopy(self._encoder.categories)
        try:
            codes = self._read(checked_input(answers), self._encoder)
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
        *,
        up_to: float = np.inf,
    ) -> Self:
        """Ask, look up and tell, round after round, until nothing more is wanted.

        Parameters
        ----------
        look_up : takes a row and a column, and returns the cell's value. If it raises, the answers
            fetched so far are recorded first. A blank answer stays pending, and this call asks no more
            for that cell.
        batch_size : the cells asked for in one round.
        until : takes this buyer, and returns True to stop before the next round.
        up_to : stop before `spent_` would pass this sum.
        """
        pending: list[tuple[np.ndarray, np.ndarray]] = []
        try:
            while until is None or not until(self):
                with self._loop.limited_to(up_to):
                    wanted = self.ask(batch_size)
                if wanted.empty:
                    break
                self._fetch(wanted, look_up)
                rows, columns = self._positions(wanted)
                blank = self._loop.on_offer[rows, columns]
                pending.append((rows[blank], columns[blank]))
                self._loop.withdraw(*pending[-1])
        finally:
            for cells in pending:
                self._loop.on_offer[cells] = np.isnan(self._loop.known[cells])
        if n_pending := sum(len(rows) for rows, _ in pending):
            self.status_ = f"{n_pending:,} cell(s) got no answer and are still pending."
        return self

    def _fetch(self, wanted: pd.DataFrame, look_up: Callable[[Hashable, Hashable], Any]) -> None:
        """One round. A look-up may have cost real money, so no good answer is dropped for a bad one."""
        values: list[Any] = []
        good: list[int] = []
        try:
            for row, column in zip(wanted["row"], wanted["column"], strict=True):
                values.append(look_up(row, column))
        finally:
            answers = wanted[: len(values)].assign(value=pd.Series(values, dtype=object))
            try:
                self.tell(answers)
            except ValueError as refusal:
                for line in answers.index:
                    with suppress(ValueError):
                        self._read(answers.loc[[*good, line]], deepcopy(self._encoder))
                        good.append(line)
                self.tell(answers.loc[good])
                raise ValueError(f"{refusal} The {len(good):,} good answer(s) were recorded.") from None

    def _positions(self, cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        rows = _positions(self._rows, cells["row"], "row")
        return rows, _positions(self._encoder.columns, cells["column"], "column")

    def _explain(self, batch: Batch, n: int) -> str:
        if len(batch.rows) == n:
            return f"Here are the best {n:,} cell(s)."
        loop = self._loop
        remaining = loop.on_offer.copy()
        remaining[batch.rows, batch.columns] = False
        if not remaining.any():
            return "No further gap is for sale."
        cheapest = loop.costs.min(where=remaining, initial=np.inf) + loop.row_fee
        if not loop.covers(batch.costs.sum() + cheapest):
            return "The budget covers no further cell."
        if batch.n_negligible:
            return (
                f"{batch.n_negligible:,} cell(s) were left out: their expected gain is negligible, "
                "so the money for them stays unspent."
            )
        return "The policy proposes no further cell in this round."

    def _read(self, answers: pd.DataFrame, encoder: Encoder) -> dict[tuple[int, int], float]:
        """The code of each newly answered cell; NaN for one that is unavailable."""
        if not isinstance(answers, pd.DataFrame) or not {"row", "column", "value"} <= set(answers.columns):
            raise ValueError(
                "Answers need the columns row, column and value: tell(wanted.assign(value=...))."
            )
        codes: dict[tuple[int, int], float] = {}
        cells = zip(*self._positions(answers), strict=True)
        lines = answers[["row", "column", "value"]].astype(object).itertuples(index=False)
        for cell, (row, column, value) in zip(cells, lines, strict=True):
            place = f"Row {row!r}, column {column!r}"
            if not pd.api.types.is_scalar(value):
                raise ValueError(f"{place} needs one value; got {value!r}.")
            categories = encoder.levels.get(column, [])
            if isinstance(value, str) and value not in categories:
                value = value.strip()
            if pd.isna(value) or value not in categories:  # a category may be called "pending"
                if str(value).casefold() == UNAVAILABLE:
                    codes.setdefault(cell, np.nan)
                    continue
                if is_pending(value):
                    continue
            is_word = isinstance(value, str | bool)
            if is_word and column not in encoder.categories and self._is_untyped(cell[1], codes):
                encoder.admit_text(column, value)
            code = encoder.code(column, value, place)
            known = self._loop.known[cell]
            earlier = np.fmin(known, codes.get(cell, np.nan))  # whichever of the two there is
            if not np.isnan(earlier) and earlier != code:
                raise ValueError(f"{place} already has another value than {value!r}.")
            if np.isnan(known):
                if np.isinf(self._loop.costs[cell]):
                    raise ValueError(f"{place} is not for sale: its price is infinite.")
                codes[cell] = code
        return codes

    def _is_untyped(self, column: int, codes: dict[tuple[int, int], float]) -> bool:
        """An empty column takes its type from the first answer."""
        if not np.isnan(self._loop.known[:, column]).all():
            return False
        return all(np.isnan(code) for cell, code in codes.items() if cell[1] == column)


def _positions(labels: pd.Index, wanted: pd.Series, kind: str) -> np.ndarray:
    positions = labels.to_flat_index().get_indexer(pd.Index(wanted, tupleize_cols=False))
    if (positions < 0).any():
        raise ValueError(f"The table has no {kind} {wanted[positions < 0].tolist()[0]!r}.")
    return positions
