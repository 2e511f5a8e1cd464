"""`TypingTool`: keep the segments that some rows have already, and place the others with few questions."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.isotonic import IsotonicRegression
from sklearn.utils import check_random_state

from afa_lib.acquisition.prices import align_prices, amount
from afa_lib.beyond.buying.decision_buyer import DecisionAcquisition
from afa_lib.beyond.segments.estimator import UtilityClustering
from afa_lib.preprocessing import as_table, checked_input

MOST_SEGMENTS = 30
LEAST_LABELLED = 20  # rows; on fewer, no confidence can be measured
FOLDS = 3
LEAST_TRIALS = 3000  # hidden rows behind the confidence; a small panel is hidden several times over
DEFAULT_WORTH = 200  # answers, so that one is bought if it adds half a point to the chance of being right


class TypingTool:
    """Learns given segments from the rows that have one, as a `UtilityClustering` that earns 1 for each hit.

    Parameters
    ----------
    table : the answers of all rows, with gaps.
    segments : each row's segment, or a gap for a row to place; or the name of the column that holds that.
    categorical : columns of numbers that stand for categories.
    random_state : seeds the fits, and the hiding of labelled rows.

    Attributes
    ----------
    table, segments : as given, with the segments' column taken out of the table.
    names : the segments' names.
    model : the fitted `UtilityClustering`, with an action for each name.
    """

    def __init__(
        self,
        table: Any,
        segments: Any,
        *,
        categorical: Iterable[Hashable] = (),
        random_state: int | None = None,
    ) -> None:
        self.table, self.segments = _table_and_segments(table, segments)
        self._numbers, self.names = pd.factorize(self.segments)
        self._labelled = self._numbers >= 0
        if not 2 <= len(self.names) <= MOST_SEGMENTS:
            raise ValueError(f"segments holds {len(self.names):,} name(s); it needs 2 to {MOST_SEGMENTS}.")
        if self._labelled.sum() < max(LEAST_LABELLED, 2 * len(self.names)):
            raise ValueError(
                f"Only {self._labelled.sum()} rows have a segment. Learning {len(self.names)} segments needs "
                f"at least {max(LEAST_LABELLED, 2 * len(self.names))}."
            )
        self._categorical = [categorical] if isinstance(categorical, str) else list(categorical)
        self._seed = int(check_random_state(random_state).randint(2**31))
        self.model = self._fit(np.flatnonzero(self._labelled))

    def buyer(
        self,
        *,
        costs: Any = 1.0,
        row_fee: float = 0.0,
        budget: float | None = None,
        rounds: int | None = None,
        worth: float | None = None,
    ) -> DecisionAcquisition:
        """A buyer of the answers that place the rows without a segment. Pass its `table_` to `place`.

        The parameters are those of `DecisionAcquisition`. `worth` is what one more row in its right segment
        is worth; by default, 200 times the mean price of an answer with the row's fee.
        """
        wanted = self.table.isna().to_numpy() & ~self._labelled[:, None]
        prices = np.where(wanted, align_prices(costs, self.table.index, self.table.columns, wanted), np.inf)
        if worth is None:
            for_sale = prices[np.isfinite(prices)]
            worth = DEFAULT_WORTH * (for_sale.sum() / max(len(for_sale), 1) + amount(row_fee, "row_fee"))
        return DecisionAcquisition(
            self.model,
            self.table,
            costs=prices,
            row_fee=row_fee,
            budget=budget,
            worth=worth,
            rounds=rounds,
            random_state=self._seed,
        )

    def place(self, table: Any = None) -> pd.DataFrame:
        """Each row's `segment`, and its `confidence`: the chance that this is right, or 1 for a given one.

        `table` is the first table with further answers in it. The confidence is measured: labelled rows get
        the gaps of rows to place, and are placed by fits that did not see them. A row's confidence is the
        share that was right among those of which the model was as sure.
        """
        table = self.table if table is None else as_table(table)
        if not table.index.equals(self.table.index):
            raise ValueError("The table must have the rows that the tool was made with, in their order.")
        numbers, confidence = self._numbers.copy(), np.ones(len(table))
        if not self._labelled.all():
            others = self.model.encoder_.encode(table[~self._labelled])
            numbers[~self._labelled], claims = _best_guesses(self.model, others)
            confidence[~self._labelled] = self._calibration(np.isnan(others)).predict(claims)
        return pd.DataFrame({"segment": self.names[numbers], "confidence": confidence}, table.index)

    def _fit(self, rows: np.ndarray) -> UtilityClustering:
        # The segments are given, so they need no proof. A weak fit shows in the confidence.
        model = UtilityClustering(
            len(self.names), categorical=self._categorical, evidence=0, random_state=self._seed
        )
        # Under their bare names, the segments 1 to 5 could be taken for the answers on a scale of five.
        actions = [f"segment {name!r}" for name in self.names]
        hits = pd.DataFrame(np.eye(len(actions))[self._numbers[rows]], self.table.index[rows], actions)
        return model.fit(self.table.iloc[rows], hits)

    @cached_property
    def _folds(self) -> list[tuple[np.ndarray, UtilityClustering]]:
        """Labelled rows, each lot with a model fitted to the rest."""
        rows = np.random.default_rng(self._seed).permutation(np.flatnonzero(self._labelled))
        rows = rows[np.argsort(self._numbers[rows], kind="stable")]
        lots = [rows[fold::FOLDS] for fold in range(FOLDS)]
        return [(held, self._fit(np.setdiff1d(rows, held))) for held in lots]

    def _calibration(self, gaps: np.ndarray) -> IsotonicRegression:
        """From how sure the model is to how often it is right, on labelled rows with some of these `gaps`."""
        rng, repeats = np.random.default_rng(self._seed), -(-LEAST_TRIALS // self._labelled.sum())
        # One more row, surely placed and wrong, keeps a few lucky ones from making anything certain.
        claims, right, weights = [np.inf], [False], [repeats]
        for held, model in self._folds:
            codes = np.repeat(model.encoder_.encode(self.table.iloc[held]), repeats, axis=0)
            codes[gaps[rng.integers(len(gaps), size=len(codes))]] = np.nan
            guesses, sureness = _best_guesses(model, codes)
            claims.extend(sureness)
            right.extend(guesses == np.repeat(self._numbers[held], repeats))
            weights.extend([1] * len(codes))
        claims[0] = max(claims[1:])
        return IsotonicRegression(out_of_bounds="clip").fit(claims, right, weights)


def _best_guesses(model: UtilityClustering, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's likeliest segment, and a number that rises with the model's chance for it."""
    fitted = model.assignment_
    assert fitted.imputer is not None
    points = fitted.coordinates.points(codes)
    # A labelled row's gap may tell its segment. Here a gap is a question that nobody has asked yet.
    points[np.isnan(codes)[:, fitted.coordinates.columns]] = np.nan
    expected = fitted.imputer.expected(points).round(9)
    return expected.argmax(axis=1), expected.max(axis=1)


def _table_and_segments(table: Any, segments: Any) -> tuple[pd.DataFrame, pd.Series]:
    table, segments = as_table(table), checked_input(segments)
    if pd.api.types.is_scalar(segments):
        if segments not in table.columns:
            raise ValueError(f"segments names {segments!r}, which is not a column of the table.")
        table, segments = table.drop(columns=segments), table[segments]
    elif isinstance(segments, pd.Series):
        if len(strangers := segments.index.difference(table.index)):
            raise ValueError(f"There is a segment for {strangers[0]!r}, which is not a row of the table.")
        segments = segments.astype(object).reindex(table.index)
    elif len(segments) != len(table):
        raise ValueError(f"segments has {len(segments):,} entries, but the table has {len(table):,} rows.")
    # Gaps turn the segment 1 into 1.0.
    segments = pd.Series(list(segments), table.index).convert_dtypes().astype(object)
    return table.copy(), segments.mask(segments.astype(str).str.strip() == "", pd.NA)
