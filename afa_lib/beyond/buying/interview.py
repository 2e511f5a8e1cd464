"""`Interview`: one person's way through the typing tool's questions. The page's script repeats it."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from afa_lib.acquisition.prices import amount

if TYPE_CHECKING:
    from afa_lib.beyond.buying.typing_tool import TypingTool


class Interview:
    """Made by `TypingTool.interview`.

    Attributes
    ----------
    question : the column to ask for next, or None when the interview is over.
    segment, confidence : the likeliest segment so far, and the chance that it is right.
    answers : those given so far, by column; None for a question that was skipped.
    """

    def __init__(self, tool: "TypingTool", sure: float, most: int | None) -> None:
        if amount(sure, "sure") > 1:
            raise ValueError(f"sure is a chance from 0 to 1, such as 0.8; got {sure!r}.")
        self.sure = sure
        self.most = len(tool.questions) if most is None else amount(most, "most")
        self.answers: dict[Hashable, Any] = {}
        self._tool = tool
        self._point = np.full(tool.prior.credits.shape[1], np.nan)
        self._prices = np.ones(len(tool.questions))  # infinite for a question that has been asked
        self._move_on()

    def answer(self, value: Any) -> None:
        """Take the answer to `question`; None skips it. One that is off the scale changes nothing."""
        if self.question is None:
            raise ValueError("The interview is over, so there is no question to answer.")
        if not pd.isna(value):
            question = self._tool.questions[self._next]
            code = self._tool.encoder.code(self.question, value, repr(self.question))
            if question.is_off_scale(code) or (question.options and code % 1):
                scale = question.options or f"{question.low:g} to {question.high:g}"
                raise ValueError(f"{value!r} is off the scale of {self.question!r}, which is {scale}.")
            self._point[self._tool.prior.credits[self._next] > 0] = question.points(code)
        self.answers[self.question] = value
        self._prices[self._next] = np.inf
        self._move_on()

    def _move_on(self) -> None:
        belief = self._tool.prior.given(self._point)
        chances = belief.chances()
        self.segment = self._tool.names[chances.argmax()]
        self.confidence = float(chances.max())
        self._next, gain = next(belief.best_questions(self._prices), (0, 0))
        goes_on = gain and self.confidence < self.sure and len(self.answers) < self.most
        self.question = self._tool.questions[self._next].column if goes_on else None
