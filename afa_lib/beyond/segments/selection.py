"""Choosing among rules and prototypes, by what they earn on held-out rows."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from afa_lib.beyond.segments.advantages import above_worst, advantages
from afa_lib.beyond.segments.evidence import standard_error
from afa_lib.beyond.segments.partition import Partition, screened
from afa_lib.beyond.segments.prototypes import Prototypes, fit_prototypes
from afa_lib.beyond.segments.regressions import Regressions
from afa_lib.beyond.segments.relevance import relevance
from afa_lib.beyond.segments.rules import Rules, fit_rules
from afa_lib.beyond.segments.target_encoding import target_encoded
from afa_lib.beyond.segments.training import TrainingRows
from afa_lib.utility.payoffs import earned

SIMPLICITY = 0.5  # standard errors by which a candidate must beat a simpler one
MOST_SMOOTHED = 10_000  # rows to fit to smoothed payoffs, in which there is no noise left to average out


class Candidate(NamedTuple):
    """One way to divide the rows."""

    fit: Callable[[], Any]  # to all rows
    fold_fits: Sequence[Any]  # to the rows outside each fold
    actions: np.ndarray  # each row's, under the fit that did not see it


class Sample(NamedTuple):
    """The rows that one fit may see, and the payoffs that it is fitted to."""

    rows: np.ndarray
    payoff: np.ndarray


def simplest_good(candidates: Sequence[Candidate], merits: Any, training: TrainingRows) -> Candidate:
    """The first candidate whose `merits` (candidates × rows) are about as high as the best one's.

    The best of several candidates looks better than it is. So the choice is cross-validated too: each fold
    gets the actions of the candidate that the other folds would choose.
    """

    def chosen_by(rows: Any) -> Candidate:
        of_rows = np.transpose(merits)[rows]
        shortfalls = of_rows[:, [of_rows.sum(axis=0).argmax()]] - of_rows
        good = shortfalls.mean(axis=0) <= SIMPLICITY * standard_error(shortfalls, training.groups[rows])
        return candidates[good.argmax()]

    fold_fits = []
    actions = np.empty(len(training.codes), int)
    for fold, (fitted, held) in enumerate(training.folds):
        candidate = chosen_by(fitted)
        fold_fits.append(candidate.fold_fits[fold])
        actions[held] = candidate.actions[held]
    return Candidate(chosen_by(slice(None)).fit, fold_fits, actions)


def one_action(training: TrainingRows) -> Candidate:
    """A single segment, with the best action for all rows."""
    action = training.payoff.sum(axis=0).argmax()
    everyone = Rules([], np.zeros((1, 0), int), np.array([action]), training.coordinates)
    return Candidate(lambda: everyone, [everyone] * len(training.folds), np.full(len(training.codes), action))


class Selection:
    """Fits rules and prototypes to each fold's other rows, and chooses among them.

    A log's payoffs are mostly noise, and would choose almost at random. So there, candidates are fitted to
    the estimates of each fold's `regressions`, and are compared by the mean of those.
    """

    def __init__(
        self,
        training: TrainingRows,
        regressions: Sequence[Regressions],
        n_segments: int,
        one_to_one: bool,
        rng: np.random.Generator,
    ) -> None:
        self.training = training
        self.rng = rng
        n_rows = len(training.codes)
        seen = [*(fitted for fitted, _ in training.folds), np.ones(n_rows, bool)]
        payoffs = [training.payoff] * len(seen)
        least_rows = 1
        if training.from_log:
            mean = training.payoff.mean(axis=0)
            payoffs = [mean + models.estimates(training.points).mean(axis=0) for models in regressions]
            payoffs.append(np.mean(payoffs, axis=0))
            drawn = rng.permutation(n_rows) < MOST_SMOOTHED
            seen = [rows & drawn for rows in seen]
            # A leaf of the smoothing forest has √n rows, so a segment of that size may be one leaf's luck.
            least_rows = round(2 * drawn.sum() ** 0.5)
        self.options = n_segments, one_to_one, least_rows
        self.payoff = payoffs[-1]
        self.samples = [Sample(rows, payoff[rows]) for rows, payoff in zip(seen, payoffs, strict=True)]

    def winners(self, method: str) -> tuple[Candidate, dict[str, np.ndarray]]:
        """The best candidate of this method, and the held-out actions of each method that it tried."""
        if method == "rules":
            rules = self._rules()
            return rules, {"rules": rules.actions}

        # A row whose telling values were filled in says little about where a boundary lies.
        trust = self.training.known_share(relevance(self.training.points, self.training.payoff)) ** 2 + 0.02
        samples = [Sample(rows, trust[rows, None] * above_worst(payoff)) for rows, payoff in self.samples]
        judged = trust[:, None] * above_worst(self.payoff)
        prototypes = self._prototypes(samples, judged)
        if method == "prototypes":
            return prototypes, {"prototypes": prototypes.actions}

        rules = self._rules()
        candidates = [rules, prototypes, self._screened(samples, prototypes, rules)]
        return self._best(candidates, judged), {"prototypes": prototypes.actions, "rules": rules.actions}

    def _rules(self) -> Candidate:
        """The fewest rules that earn about as much as the best number of them."""
        codes, coordinates = self.training.codes, self.training.coordinates

        def fits(sample: Sample) -> Iterator[Rules]:
            return fit_rules(
                codes[sample.rows], coordinates, sample.payoff, *self.options, self.training.seed
            )

        return self._best(self._candidates(fits, self.samples), self.payoff)

    def _prototypes(self, samples: list[Sample], judged: np.ndarray) -> Candidate:
        """The best of four fits by its payoff under soft memberships, which is the steadier judge."""
        points, wide = self.training.points, self.training.coordinates.wide

        def fits(sample: Sample) -> Iterator[Prototypes]:
            encoding, encoded = target_encoded(points[sample.rows], advantages(sample.payoff), wide)
            for fit in fit_prototypes(encoded, sample.payoff, *self.options, self.rng):
                yield Prototypes(*encoding.on_all_coordinates(fit.slopes, fit.intercepts), fit.actions)

        candidates = self._candidates(fits, samples)
        merits = np.empty((len(candidates), len(points)))
        for merit, candidate in zip(merits, candidates, strict=True):
            for fit, (_, held) in zip(candidate.fold_fits, self.training.folds, strict=True):
                merit[held] = fit.soft_payoff(points[held], judged[held], sharpness=3)
        return simplest_good(candidates, merits, self.training)

    def _screened(self, samples: list[Sample], prototypes: Candidate, rules: Candidate) -> Candidate:
        def joined(inner: Prototypes, tree: Rules, sample: Sample) -> Partition:
            codes, points = self.training.codes[sample.rows], self.training.points[sample.rows]
            return screened(inner, tree.conditions, self.training.coordinates, codes, points, sample.payoff)

        fold_fits = list(map(joined, prototypes.fold_fits, rules.fold_fits, samples))
        return self._candidate(lambda: joined(prototypes.fit(), rules.fit(), samples[-1]), fold_fits)

    def _candidates(self, fits: Callable[[Sample], Iterator[Any]], samples: list[Sample]) -> list[Candidate]:
        """One for each of the `fits` that a sample gives. Only a winner is ever fitted to all rows."""

        def fit_to_all(place: int) -> Partition:
            return next(islice(fits(samples[-1]), place, None))

        by_place = enumerate(zip(*map(fits, samples[:-1]), strict=True))
        return [self._candidate(partial(fit_to_all, place), fold_fits) for place, fold_fits in by_place]

    def _candidate(self, fit_to_all: Callable[[], Partition], fold_fits: Sequence[Partition]) -> Candidate:
        actions = np.empty(len(self.payoff), int)
        for fit, (_, held) in zip(fold_fits, self.training.folds, strict=True):
            actions[held] = fit.actions[fit.assign(self.training.codes[held], self.training.points[held])]
        return Candidate(fit_to_all, fold_fits, actions)

    def _best(self, candidates: list[Candidate], payoff: np.ndarray) -> Candidate:
        merits = [earned(payoff, candidate.actions) for candidate in candidates]
        return simplest_good(candidates, merits, self.training)
