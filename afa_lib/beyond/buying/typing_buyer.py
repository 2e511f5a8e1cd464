"""`TypingBuyer`: a `DecisionAcquisition` whose decision is a row's segment, under the typing tool's model."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from afa_lib.acquisition.policies import Policy
from afa_lib.beyond.buying.buyer import Buyer
from afa_lib.beyond.buying.decision_buyer import DecisionAcquisition
from afa_lib.beyond.buying.decision_policy import Planner
from afa_lib.beyond.buying.typing_questions import points_of
from afa_lib.beyond.buying.value_of_information import Offer

if TYPE_CHECKING:
    from afa_lib.beyond.buying.typing_tool import TypingTool


class TypingBuyer(DecisionAcquisition):
    """Made by `TypingTool.buyer`. It values answers for its own `Planner`, as a `Valuer` does."""

    column_weights = 1.0

    def __init__(self, tool: "TypingTool", worth: float, rounds: int | None, **terms: Any) -> None:
        self._tool = tool
        self._worth = worth
        self._planner = Planner(self, rounds)  # type: ignore[arg-type]
        policy = Policy(self._planner.gains, self._planner.sample, alpha=1)
        Buyer.__init__(self, tool.table, tool.encoder, policy, **terms)

    @property
    def labels_(self) -> pd.Series:
        """Each row's segment, given all that is known of it now."""
        return self._tool.place(self.table_)["segment"]

    decisions_ = labels_

    def _cluster(self, known: np.ndarray) -> tuple[np.ndarray, Any]:
        return known, None

    def points(self, codes: np.ndarray) -> np.ndarray:
        return points_of(codes, self._tool.questions)

    def ceilings(self, codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The worth of all of each row's doubt."""
        chances, _ = self._tool.prior.chances_and_weights(points)
        return self._worth * (1 - np.vecdot(chances, chances))

    def offers(
        self, codes: np.ndarray, point: np.ndarray, ceiling: float, prices: np.ndarray, fees: np.ndarray
    ) -> list[Offer]:
        """Ever larger sets of one row's questions, for as long as one more earns its price."""
        offers = [Offer([], 0.0, 0.0)]
        for question, gain in self._tool.prior.given(point).best_questions(prices):
            if self._worth * gain <= prices[question]:
                break
            columns = [*offers[-1].columns, question]
            cost = prices[columns].sum() + fees[len(columns)]
            offers.append(Offer(columns, offers[-1].gain + self._worth * gain, cost))
        return offers[1:]
