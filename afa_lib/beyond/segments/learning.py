"""From fitted rows to a decision: draw segments, set scores against them, and test the winner."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from afa_lib.beyond.segments.advantages import useful_actions
from afa_lib.beyond.segments.assignment import Assignment
from afa_lib.beyond.segments.evidence import evidence_of, gain_over_best
from afa_lib.beyond.segments.expected_payoffs import fit_expected_payoffs
from afa_lib.beyond.segments.limits import Resources
from afa_lib.beyond.segments.regressions import Regressions
from afa_lib.beyond.segments.selection import Candidate, drawn_segments, one_action, simplest_good
from afa_lib.beyond.segments.training import TrainingRows
from afa_lib.companion.intervals import Estimate
from afa_lib.utility.payoffs import earned


@dataclass
class CrossValidation:
    """What the fits that did not see a row made of it. Actions are positions, and come before any limit."""

    training: TrainingRows
    resources: Resources
    n_segments: int
    expected: np.ndarray  # rows × actions: the expected payoffs
    actions: np.ndarray  # under the best segments
    evidence: float = 0.0  # the standard errors by which those beat one action for all
    segmented: bool = False  # whether they were kept

    @property
    def decided(self) -> np.ndarray:
        return self.actions if self.segmented else one_action(self.training).actions

    @property
    def proven(self) -> bool:
        """Whether the 95% interval of the decision's gain lies above zero."""
        return bool(self.gain(self.decided).low > 0)

    def rationed(self, wanted: np.ndarray, resources: Resources | None = None) -> np.ndarray:
        """These actions, within the fitted rows' resources or within others."""
        resources = resources or self.resources
        offered = resources.offered(np.unique(wanted), self.expected, self.n_segments)
        return resources.rationed(wanted, self.expected, offered)

    def gain(self, wanted: np.ndarray) -> Estimate:
        """What these actions earn per row once `rationed`, over the best action that all rows may get."""
        payoff = self.training.payoff
        singles = payoff[:, self.resources.open_to_all(len(payoff))]
        return gain_over_best(singles, earned(payoff, self.rationed(wanted)), self.training.groups)


def fold_regressions(training: TrainingRows) -> Sequence[Regressions]:
    folds = enumerate(training.folds, training.seed)
    return [Regressions(training, fitted, seed) for seed, (fitted, _) in folds]


def learn(
    training: TrainingRows,
    bounds: np.ndarray,
    resources: Resources,
    method: str,
    n_segments: int,
    one_to_one: bool,
    least_evidence: float,
    rng: np.random.Generator,
) -> tuple[Assignment, CrossValidation]:
    """The segments that cross-validate best, if they clear `least_evidence`; or else one action for all.

    Segments are drawn and tested without regard to the `resources`, since those of a later call are shared
    among other rows. They only bear on whether scores are better than the drawn segments.
    """
    payoff = training.payoff
    regressions = fold_regressions(training)
    winner = single = one_action(training)
    has_room = (earned(payoff, single.actions) < payoff.max(axis=1)).any()
    is_divisible = has_room and n_segments > 1 and len(training.folds) > 1
    if is_divisible:
        winner = drawn_segments(training, regressions, method, n_segments, one_to_one, rng)
    table, expected = fit_expected_payoffs(training, regressions, winner.fits, bounds, rng)
    tested = CrossValidation(training, resources, n_segments, expected, winner.actions)

    if is_divisible and method in ("auto", "scores"):
        useful = useful_actions(expected, n_segments)
        no_partitions = [None] * len(winner.fits)
        scores = Candidate(no_partitions, useful[expected[:, useful].argmax(axis=1)])
        candidates = [winner, scores] if method == "auto" else [scores]
        merits = [earned(payoff, tested.rationed(actions)) for _, actions in candidates]
        winner = simplest_good(candidates, merits, training)
    partition = winner.fits[-1]
    actions = partition.actions if partition else np.unique(scores.actions)

    tested.actions = winner.actions
    tested.evidence = evidence_of(winner.actions, payoff, training.groups)
    tested.segmented = tested.evidence > least_evidence and len(set(actions)) > 1
    if not tested.segmented:
        partition = single.fits[-1]
        actions = partition.actions
    offered = resources.offered(actions, expected, n_segments)
    return Assignment(training.coordinates, partition, offered, table, method == "rules"), tested
