"""`TypingTool`: keep the segments that some rows have already, and place the others with few questions."""

import json
import warnings
from collections.abc import Hashable, Iterable
from dataclasses import asdict
from functools import cached_property
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from afa_lib.acquisition.prices import align_prices, amount
from afa_lib.beyond.buying import typing_model
from afa_lib.beyond.buying.interview import Interview
from afa_lib.beyond.buying.typing_buyer import TypingBuyer
from afa_lib.beyond.buying.typing_questions import Question, points_of
from afa_lib.beyond.new_rows import FittedRows, NewRowsWarning
from afa_lib.companion.writing import write_atomically
from afa_lib.preprocessing import (
    GAP_MARKS,
    Encoder,
    as_table,
    checked_columns,
    checked_input,
    has_column_names,
)

FORMAT = 1  # of the stored file
MOST_SEGMENTS = 30
LEAST_LABELLED = 20  # rows
SMALLEST_SEGMENT = 3  # rows; fewer are more likely a slip, and their mean would give their answers away
NO_SEGMENT = GAP_MARKS | {"unknown", "not known", "none", "unassigned", "unclassified", "tbd", "pending"}
DEFAULT_WORTH = 200  # answers, so that one is bought if it adds half a point to the chance of being right
STRENGTHS = (1e-4, 1e-3, 0.01, 0.1, 1)  # of the rule, as scikit-learn's C
NEARLY_ALL = 0.9  # of the rows; a question that fewer were asked may shift by the choice of whom to ask


class TypingTool:
    """Learns segments from the rows that have one, the *panel*, and places other rows with few questions.

    Parameters
    ----------
    table : the answers of all rows, with gaps. A column's name is its question, and an ordered
        `pandas.Categorical` is a scale in words.
    segments : each row's segment, or a gap for a row to place; or the name of the column that holds that.
    categorical : columns of numbers that stand for categories.
    real_segments : names that are segments, though they look like a gap or a slip.
    random_state : seeds the buyer's choice among rows that tie.

    Attributes
    ----------
    names : the segments' names.
    table, segments : as given, with the segments' column taken out of the table. A loaded tool has neither.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> flowers, species = load_iris(return_X_y=True, as_frame=True)
    >>> tool = TypingTool(flowers, species.map({0: "setosa", 1: "versicolor", 2: "virginica"}))
    >>> interview = tool.interview(sure=0.9)
    >>> interview.question
    'petal length (cm)'
    >>> interview.answer(1.4)
    >>> interview.question, interview.segment
    (None, 'setosa')
    """

    def __init__(
        self,
        table: Any,
        segments: Any,
        *,
        categorical: Iterable[Hashable] = (),
        real_segments: Iterable[Hashable] = (),
        random_state: int | None = None,
    ) -> None:
        self.table, self.segments = _table_and_segments(table, segments)
        self._numbers, self.names = pd.factorize(self.segments.dropna())
        if not 2 <= len(self.names) <= MOST_SEGMENTS:
            raise ValueError(f"segments holds {len(self.names):,} name(s); it needs 2 to {MOST_SEGMENTS}.")
        if len(self._numbers) < LEAST_LABELLED:
            raise ValueError(f"Only {len(self._numbers)} rows have a segment; {LEAST_LABELLED} are needed.")
        refuse_doubtful_names(self.segments, real_segments)
        self._random_state = random_state
        self.encoder = Encoder(self.table, categorical)
        panel = self.table[self.segments.notna()]
        self._fitted_rows = FittedRows.of(panel, self.encoder.levels)
        self._codes = self.encoder.encode(panel)
        self._fit()

    def _fit(self) -> None:
        """Cross-validation picks the rule's strength, and whether skewed numbers count by their logarithm."""
        trials = []
        for logarithms in False, True:
            questions = [
                Question.of(column, codes, self.encoder, logarithms)
                for column, codes in zip(self.table, self._codes.T, strict=True)
            ]
            if any(question.knee for question in questions) == logarithms:
                points = typing_model.completed(points_of(self._codes, questions))
                for strength in STRENGTHS:
                    loss = typing_model.held_out_loss(points, self._numbers, strength)
                    trials.append((loss, questions, points, strength))
        _, self.questions, points, strength = min(trials, key=itemgetter(0))
        credits = block_diag(*map(Question.credits, self.questions))
        self.prior = typing_model.fit(points, self._numbers, credits, strength)

    @cached_property
    def table(self) -> pd.DataFrame:
        raise AttributeError("A loaded tool has no table. Pass rows to `place`, or use `interview`.")

    def buyer(
        self,
        *,
        costs: Any = 1.0,
        row_fee: float = 0.0,
        budget: float | None = None,
        rounds: int | None = None,
        worth: float | None = None,
    ) -> TypingBuyer:
        """A buyer of the answers that place the rows without a segment. Pass its `table_` to `place`.

        The parameters are those of `DecisionAcquisition`. `worth` is what one more row in its right segment
        is worth; by default, 200 times the mean price of an answer with the row's fee.
        """
        wanted = self.table.isna().to_numpy() & self.segments.isna().to_numpy()[:, None]
        prices = np.where(wanted, align_prices(costs, self.table.index, self.table.columns, wanted), np.inf)
        if worth is None:
            for_sale = prices[np.isfinite(prices)]
            worth = DEFAULT_WORTH * (for_sale.sum() / max(len(for_sale), 1) + amount(row_fee, "row_fee") or 1)
        return TypingBuyer(
            self,
            amount(worth, "worth"),
            rounds,
            costs=prices,
            row_fee=row_fee,
            budget=budget,
            random_state=self._random_state,
        )

    def place(self, table: Any = None) -> pd.DataFrame:
        """Each row's `segment`, and its `confidence`: the chance that this is right, or 1 for a given one.

        `table` holds any people's answers, with gaps; by default, it is the first table. A `NewRowsWarning`
        says how they differ from the panel.
        """
        chances, remarks = self.chances(table)
        if remarks:
            warnings.warn(" ".join(remarks), NewRowsWarning, stacklevel=2)
        return pd.DataFrame({"segment": chances.idxmax(axis=1), "confidence": chances.max(axis=1)})

    def chances(self, table: Any = None) -> tuple[pd.DataFrame, list[str]]:
        """Each row's chance of each segment, and the sentences that `place` warns with."""
        table = self.table if table is None else table
        table = as_table(table) if has_column_names(table) else self.encoder.align(table)
        codes = self.encoder.encode(table.reindex(columns=self.encoder.columns))
        given = self._given(table.index, codes)
        chances = pd.DataFrame(np.eye(len(self.names))[given], table.index, self.names)
        to_place = given < 0
        if not to_place.any():
            return chances, []
        points, remarks = self._readable(table[to_place], codes[to_place])
        chances[to_place] = typing_model.chances_under_their_shares(self.prior, points)
        # Chance leaves a segment empty once in a hundred times if five of the rows are due to it.
        due = self.prior.chances() * np.isfinite(points).any(axis=1).sum() >= 5
        for name in self.names[due].difference(chances[to_place].idxmax(axis=1), sort=False):
            remarks.append(f"None of the {len(points):,} rows to place is put in {name!r}.")
        return chances, remarks

    def _given(self, index: pd.Index, codes: np.ndarray) -> np.ndarray:
        """The number of each panel row's segment, and -1 for other rows. A label alone proves no identity."""
        given = np.full(len(index), -1)
        if hasattr(self, "table") and index.equals(self.table.index):
            labelled = self.segments.notna().to_numpy()
            same = (codes[labelled] == self._codes) | np.isnan(self._codes)
            given[labelled] = np.where(same.all(axis=1), self._numbers, -1)
        return given

    def _readable(self, rows: pd.DataFrame, codes: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """The rows' points, with gaps for what cannot be read as the panel's answers; and remarks on that."""
        remarks = []
        for change in self._fitted_rows.compare(rows):
            if not change.recognised:
                remarks.append(f"{change} It is not used.")
                codes[:, self.encoder.columns.get_loc(change.column)] = np.nan
            elif rows[change.column].notna().mean() > NEARLY_ALL:
                remarks.append(str(change))
        for question, answers in zip(self.questions, codes.T, strict=True):
            if n_off := question.is_off_scale(answers).sum():
                remarks.append(f"{n_off:,} answer(s) to {question.column!r} are off its scale, and not used.")
        return points_of(codes, self.questions), remarks

    def interview(self, sure: float = 0.8, most: int | None = None) -> Interview:
        """One person's questions, until the confidence is `sure`, or `most` have been asked."""
        return Interview(self, sure, most)

    def as_json(self) -> str:
        """The text that `save` writes."""
        if self.prior.log_weights.min() < np.log(SMALLEST_SEGMENT - 0.5):
            raise ValueError(
                f"The segment {self.names[self.prior.log_weights.argmin()]!r} has under {SMALLEST_SEGMENT} "
                "rows, so a file to hand over would give their answers away."
            )
        stored = {
            "format": FORMAT,
            "segments": self.names,
            "questions": list(map(asdict, self.questions)),
            "prior": self.prior._asdict(),
            "fitted_rows": asdict(self._fitted_rows),
        }
        return json.dumps(
            stored, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
        )

    def as_html(self, sure: float = 0.8, most: int | None = None) -> str:
        """The text that `to_html` writes."""
        interview = self.interview(sure, most)
        data = f'{{"sure": {interview.sure}, "most": {interview.most}, "tool": {self.as_json()}}}'
        page, script = (
            Path(__file__).with_name(name).read_text("utf-8")
            for name in ("typing_page.html", "typing_page.js")
        )
        # With no "<" in it, no text of the user's can end the element that holds the data.
        return page.replace("SCRIPT", script).replace("DATA", data.replace("<", "\\u003c"))

    def save(self, path: str | Path) -> None:
        """Write the tool as JSON. The file holds the questions and the model, and nobody's answers."""
        write_atomically(Path(path), self.as_json().encode())

    def to_html(self, path: str | Path, sure: float = 0.8, most: int | None = None) -> None:
        """Write a page that holds an `interview` with these limits, and needs no network."""
        write_atomically(Path(path), self.as_html(sure, most).encode())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """A saved tool. It can `place`, `interview` and write its page."""
        tool = cls.__new__(cls)
        try:
            stored = json.loads(Path(path).read_bytes())
            if stored["format"] > FORMAT:
                raise ValueError("a later release wrote it, so upgrade afa_lib")
            tool.names = pd.Index(stored["segments"], object)
            tool.questions = [Question(**question) for question in stored["questions"]]
            tool.prior = typing_model.Belief(
                **{name: np.array(part) for name, part in stored["prior"].items()}
            )
            tool._fitted_rows = FittedRows.from_dict(stored["fitted_rows"])
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} cannot be read as a typing tool: {error}.") from None
        tool.encoder = Encoder(pd.DataFrame(0, [0], [question.column for question in tool.questions]))
        tool.encoder.orders = {one.column: one.options for one in tool.questions if one.kind != "number"}
        return tool


def refuse_doubtful_names(segments: pd.Series, real_segments: Iterable[Hashable]) -> None:
    """Stop at a name that looks like a gap, is very rare, or is another spelling of a commoner one."""
    real = [real_segments] if isinstance(real_segments, str) else list(real_segments)
    counts = segments.value_counts()
    spellings = counts.index.astype(str).str.strip().str.casefold()
    doubtful = spellings.isin(NO_SEGMENT) | spellings.str.removesuffix("s").duplicated()
    doubtful = counts[(doubtful | (counts < SMALLEST_SEGMENT)) & ~counts.index.isin(real)]
    if len(doubtful):
        name = doubtful.index[0]
        raise ValueError(
            f"Is {name!r} a segment? It looks like a gap or a slip, as in row {segments.eq(name).idxmax()}. "
            f"The names and their numbers of rows are {counts.to_dict()}. Correct such cells, or leave them "
            "blank to have those rows placed. If the name is meant, give it in `real_segments`."
        )


def _table_and_segments(table: Any, segments: Any) -> tuple[pd.DataFrame, pd.Series]:
    table = as_table(table).copy()
    segments = checked_input(segments)
    if pd.api.types.is_scalar(segments):
        segments = table.pop(*checked_columns(segments, table, "segments"))
    elif isinstance(segments, pd.Series):
        if len(strangers := segments.index.difference(table.index)):
            raise ValueError(f"There is a segment for {strangers[0]!r}, which is not a row of the table.")
        segments = segments.astype(object).reindex(table.index)
    elif len(segments) != len(table):
        raise ValueError(f"segments has {len(segments):,} entries, but the table has {len(table):,} rows.")
    # Gaps turn the segment 1 into 1.0.
    segments = pd.Series(list(segments), table.index).convert_dtypes().astype(object)
    return table, segments.mask(segments.astype(str).str.strip() == "", pd.NA)
