"""A question of the typing tool: the answers that it takes, and their coordinates in the model."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from afa_lib.preprocessing import LONGEST_SCALE, Encoder

SKEWED = 1  # the skewness from which a column's logarithm is tried


@dataclass
class Question:
    """One column. An answer's *code* is the `Encoder`'s: the number itself, or the place of its words."""

    column: Any
    kind: str  # "category", "scale" (words in an order) or "number"
    options: list[Any]  # the answers to choose from, whose codes count up from `low`; or none, for any number
    low: float
    high: float
    knee: float = 0.0  # if it is set, numbers beyond it count by their logarithm
    centre: Any = 0.0  # the panel's mean of each coordinate
    spread: float = 1.0

    @classmethod
    def of(cls, column: Any, codes: np.ndarray, encoder: Encoder, logarithms: bool) -> Self:
        """From the panel's codes. With `logarithms`, skewed numbers are straightened."""
        numbers = pd.Series(codes).dropna()
        low, high = numbers.agg(["min", "max"]).fillna(0)
        if options := encoder.levels.get(column):
            kind = "scale" if column in encoder.orders else "category"
            question = cls(column, kind, options.copy(), 0, len(options) - 1)
        elif (numbers % 1 == 0).all() and high - low < LONGEST_SCALE:
            question = cls(column, "number", list(range(int(low), int(high) + 1)), low, high)
        else:
            # A newcomer may lie beyond the panel by as much as it spans. Rounded, no limit is an answer.
            span = high - low or 1
            digits = 1 - int(np.log10(span) // 1)
            lowest = low - span if low < 0 else max(low - span, 0)
            question = cls(column, "number", [], round(lowest, digits), round(high + span, digits))
            if logarithms and numbers.skew() > SKEWED:
                question.knee = float(f"{numbers[numbers != 0].abs().quantile(0.1):.1g}")
        points = pd.DataFrame(question.points(codes))
        question.centre = points.mean().fillna(0).tolist()
        if question.kind != "category" and low < high:
            question.spread = points[0].std()
        return question

    def is_off_scale(self, codes: Any) -> Any:
        return (codes < self.low) | (codes > self.high)

    def points(self, codes: Any) -> np.ndarray:
        """Answers × coordinates. An answer that is off the scale is a gap."""
        points = np.where(self.is_off_scale(codes), np.nan, codes)[..., None]
        if self.kind == "category":
            points = np.where(np.isnan(points), np.nan, points == np.arange(len(self.options)))
        elif self.knee:
            points = np.arcsinh(points / self.knee)
        return (points - self.centre) / self.spread

    def credits(self) -> Any:
        """The weights that make a sum over the coordinates count each part of the answer once."""
        return np.subtract(1, self.centre) if self.kind == "category" else 1.0


def points_of(codes: np.ndarray, questions: list[Question]) -> np.ndarray:
    return np.hstack(list(map(Question.points, questions, codes.T)))
