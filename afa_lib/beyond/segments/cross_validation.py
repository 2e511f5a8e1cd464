"""Choosing among rules, prototypes and one action for all, by what they earn on held-out rows."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from afa_lib.beyond.segments.partition import Partition, screened
from afa_lib.beyond.segments.prototypes import Prototypes, fit_prototypes
from afa_lib.beyond.segments.relevance import relevance
from afa_lib.beyond.segments.rules import Rules, fit_rules
from afa_lib.beyond.segments.stakes import Shape, advantages
from afa_lib.beyond.segments.target_encoding import target_encoded
from afa_lib.beyond.segments.training import Training
from afa_lib.utility.payoffs import earned

SIMPLICITY = 0.5  # standard errors by which a candidate must beat a simpler one
MOST_SMOOTHED = 10_000  # rows to fit to smoothed payoffs, in which there is no noise left to average out


class Candidate(NamedTuple):
    """One way to fit a partition."""

    fit: Callable[[], Partition]  # to all rows
    fold_fits: Sequence[Any]  # to the rows outside each fold
    chosen: np.ndarray  # each row's action under the fit that did not see it


class Sample(NamedTuple):
    """The rows that one fit may see, and the payoffs that it is fitted to."""

    rows: np.ndarray
    payoff: np.ndarray


def select(
    training: Training,
    payoff: np.ndarray,
    shape: Shape,
    method: str,
    rng: np.random.Generator,
    smoothed: Sequence[np.ndarray] = (),
) -> tuple[Candidate, float]:
    """The best candidate, and the standard errors by which it beats one action for all on held-out rows.

    A log's payoffs are mostly noise. For them, `smoothed` holds estimates for each fold, made without its
    rows, and last for all rows. Candidates are fitted to the former and compared by the latter, since the
    payoffs of a log of a usual size would choose almost at random. The payoffs only supply the evidence.
    """
    single = payoff.sum(axis=0).argmax()
    if shape.n_segments == 1 or not training.folds or (payoff[:, single] == payoff.max(axis=1)).all():
        return one_action(training, payoff), 0.0
    trust = np.ones((len(payoff), 1)) if method == "rules" else _trust(training, payoff)
    seen = [*(~held for held in training.folds), np.ones(len(payoff), bool)]
    if smoothed:
        drawn = rng.permutation(len(payoff)) < MOST_SMOOTHED
        seen = [rows & drawn for rows in seen]
    targets = smoothed or [payoff] * len(seen)
    judged = trust * _above_worst(targets[-1])
    plain = [Sample(rows, _above_worst(target[rows])) for rows, target in zip(seen, targets, strict=True)]
    trusted = [Sample(rows, trust[rows] * target) for rows, target in plain]

    def lead(one: Candidate, other: Candidate, errors: float) -> float:
        return _at_least(earned(judged, one.chosen) - earned(judged, other.chosen), training.groups, errors)

    if method == "prototypes":
        winner = _prototypes(training, trusted, judged, shape, rng)
    else:
        winner = rules = _rules(training, plain, targets[-1], shape)
        if method == "auto":
            winner = _prototypes(training, trusted, judged, shape, rng)
            behind_rule = _screened(training, trusted, winner, rules)
            if lead(behind_rule, winner, SIMPLICITY) > 0:
                winner = behind_rule
            if lead(rules, winner, SIMPLICITY) >= 0:
                winner = rules
    weighted = trust * _above_worst(payoff)
    gains = earned(weighted, winner.chosen) - weighted[:, weighted.sum(axis=0).argmax()]
    return winner, standard_errors(gains, training.groups)


def one_action(training: Training, payoff: np.ndarray) -> Candidate:
    """A single segment, with the best action for all rows."""
    single = payoff.sum(axis=0).argmax()
    everyone = Rules([], np.zeros((1, 0), int), np.array([single]), training.coordinates)
    return Candidate(lambda: everyone, [], np.full(len(payoff), single))


def standard_errors(gains: np.ndarray, groups: np.ndarray) -> float:
    """How far the mean gain lies above zero, if only whole groups are independent.

    With few groups the standard error is itself unsure, so Student's t is turned into the normal score that
    is as rare.
    """
    sizes = np.bincount(groups)
    errors = np.bincount(groups, gains) - sizes * gains.mean()
    if len(sizes) < 2 or not gains.any():
        return 0.0
    with np.errstate(divide="ignore"):
        score = gains.sum() / np.sqrt(errors @ errors * len(sizes) / (len(sizes) - 1))
    rarity = stats.t.sf(abs(score), len(sizes) - 1)
    return float(np.sign(score) * stats.norm.isf(max(rarity, 1e-300)))


def _rules(training: Training, samples: list[Sample], judged: np.ndarray, shape: Shape) -> Candidate:
    """The fewest rules that earn about as much as the best number of them."""

    def fits(sample: Sample) -> list[Rules]:
        return fit_rules(
            training.codes[sample.rows], training.coordinates, sample.payoff, shape, training.seed
        )

    by_size = list(zip(*map(fits, samples[:-1]), strict=True))
    chosen = [_out_of_fold(training, fold_fits) for fold_fits in by_size]
    payoffs = [earned(judged, actions) for actions in chosen]
    best = max(payoffs, key=np.sum)
    size = [_at_least(best - own, training.groups, SIMPLICITY) <= 0 for own in payoffs].index(True)
    return Candidate(lambda: fits(samples[-1])[size], by_size[size], chosen[size])


def _prototypes(
    training: Training,
    samples: list[Sample],
    judged: np.ndarray,
    shape: Shape,
    rng: np.random.Generator,
) -> Candidate:
    """The best of the four fits by its payoff under soft memberships, which is the steadier judge."""

    def fits(sample: Sample) -> Iterator[Prototypes]:
        points, wide = training.points[sample.rows], training.coordinates.wide
        encoding, encoded = target_encoded(points, advantages(sample.payoff), wide)
        for fit in fit_prototypes(encoded, sample.payoff, shape, rng):
            yield Prototypes(*encoding.on_all_coordinates(fit.slopes, fit.intercepts), fit.actions)

    by_start = list(zip(*map(fits, samples[:-1]), strict=True))
    soft = np.empty((len(by_start), len(judged)))
    for fold, held in enumerate(training.folds):
        points = training.points[held]
        for own, fold_fits in zip(soft, by_start, strict=True):
            own[held] = fold_fits[fold].soft_payoff(points, judged[held], sharpness=3)
    best = int(np.argmax([_at_least(own - soft[0], training.groups, SIMPLICITY) for own in soft]))
    chosen = _out_of_fold(training, by_start[best])
    return Candidate(lambda: next(islice(fits(samples[-1]), best, None)), by_start[best], chosen)


def _screened(
    training: Training, samples: list[Sample], prototypes: Candidate, rules: Candidate
) -> Candidate:
    def joined(inner: Any, tree: Any, sample: Sample) -> Partition:
        own = training.codes[sample.rows], training.points[sample.rows], sample.payoff
        return screened(inner, tree.conditions, training.coordinates, *own)

    fold_fits = list(map(joined, prototypes.fold_fits, rules.fold_fits, samples))
    chosen = _out_of_fold(training, fold_fits)
    return Candidate(lambda: joined(prototypes.fit(), rules.fit(), samples[-1]), fold_fits, chosen)


def _out_of_fold(training: Training, fold_fits: Sequence[Partition]) -> np.ndarray:
    chosen = np.empty(len(training.codes), int)
    for held, fit in zip(training.folds, fold_fits, strict=True):
        chosen[held] = fit.actions[fit.assign(training.codes[held], training.points[held])]
    return chosen


def _above_worst(payoff: np.ndarray) -> np.ndarray:
    return payoff - payoff.min(axis=1, keepdims=True)


def _trust(training: Training, payoff: np.ndarray) -> np.ndarray:
    """A weight per row: one whose telling values were filled in says little about where a boundary lies."""
    if not training.gaps.any():
        return np.ones((len(payoff), 1))
    relevant = relevance(training.points, payoff)
    return ((1 - training.gaps @ relevant / relevant.sum()) ** 2 + 0.02)[:, None]


def _at_least(differences: np.ndarray, groups: np.ndarray, errors: float) -> float:
    """The mean difference per group, less so many standard errors."""
    totals = np.bincount(groups, differences)
    return totals.mean() - errors * totals.std() / np.sqrt(len(totals))
