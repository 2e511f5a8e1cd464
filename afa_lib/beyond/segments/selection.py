"""Choosing among rules and prototypes, by what they earn on held-out rows."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from afa_lib.beyond.segments.advantages import advantages
from afa_lib.beyond.segments.evidence import standard_error
from afa_lib.beyond.segments.partition import Partition, screened
from afa_lib.beyond.segments.prototypes import Prototypes, fit_prototypes, imitate
from afa_lib.beyond.segments.regressions import Regressions
from afa_lib.beyond.segments.rules import Rules, fit_rules
from afa_lib.beyond.segments.target_encoding import target_encoded
from afa_lib.beyond.segments.training import TrainingRows
from afa_lib.utility.payoffs import earned

SIMPLICITY = 0.5  # standard errors by which a candidate must beat a simpler one
MOST_SMOOTHED = 10_000  # rows to fit to smoothed payoffs, in which there is no noise left to average out


class Candidate(NamedTuple):
    """One way to divide the rows."""

    fits: Sequence[Any]  # a partition for the rows outside each fold, and last one for all rows
    actions: np.ndarray  # each row's, under the fit that did not see it


class SeenRows(NamedTuple):
    """The rows that one fit may see, and the payoffs that it is fitted to."""

    codes: np.ndarray
    points: np.ndarray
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

    fits = []
    actions = np.empty(len(training.codes), int)
    for fold, (fitted, held) in enumerate(training.folds):
        candidate = chosen_by(fitted)
        fits.append(candidate.fits[fold])
        actions[held] = candidate.actions[held]
    return Candidate([*fits, chosen_by(slice(None)).fits[-1]], actions)


def cross_validated(fits: Sequence[Partition], training: TrainingRows) -> Candidate:
    actions = np.empty(len(training.codes), int)
    for fit, (_, held) in zip(fits, training.folds, strict=False):
        actions[held] = fit.actions[fit.assign(training.codes[held], training.points[held])]
    return Candidate(fits, actions)


def one_action(training: TrainingRows) -> Candidate:
    """A single segment, with the best action for all rows."""
    action = training.payoff.sum(axis=0).argmax(keepdims=True)
    everyone = Rules([], np.zeros((1, 0), int), action, training.coordinates)
    return cross_validated([everyone] * (len(training.folds) + 1), training)


def drawn_segments(
    training: TrainingRows,
    regressions: Sequence[Regressions],
    method: str,
    k: int,
    one_to_one: bool,
    rng: np.random.Generator,
) -> Candidate:
    """The best candidate of this method."""
    coordinates = training.coordinates
    samples, judged = _samples(training, regressions, rng)
    # A leaf of the smoothing forest has √n rows, so a segment of that size may be one leaf's luck.
    least_rows = round(2 * len(samples[-1].codes) ** 0.5) if training.from_log else 1
    options = k, one_to_one, least_rows

    def best(candidates: Sequence[Candidate]) -> Candidate:
        return simplest_good(candidates, [earned(judged, actions) for _, actions in candidates], training)

    trees = (fit_rules(codes, coordinates, payoff, *options, training.seed) for codes, _, payoff in samples)
    by_size = [cross_validated(fits, training) for fits in zip(*trees, strict=True)]
    rules = best(by_size)
    if method == "rules":
        return rules

    descents = (
        _prototypes(sample, tree, coordinates.wide, options)
        for sample, tree in zip(samples, by_size[-1].fits, strict=True)
    )
    by_start = [cross_validated(fits, training) for fits in zip(*descents, strict=True)]
    merits = [_soft_payoffs(fits, judged, training) for fits, _ in by_start]
    prototypes = simplest_good(by_start, merits, training)
    if method == "prototypes":
        return prototypes

    parts = zip(prototypes.fits, rules.fits, samples, strict=True)
    behind_rule = [screened(inner, tree.conditions, coordinates, *sample) for inner, tree, sample in parts]
    return best([rules, prototypes, cross_validated(behind_rule, training)])


def _samples(
    training: TrainingRows, regressions: Sequence[Regressions], rng: np.random.Generator
) -> tuple[list[SeenRows], np.ndarray]:
    """A sample for each fold and one of all rows, and the payoffs by which candidates are compared.

    A log's payoffs are mostly noise, and would choose almost at random. So there, candidates are fitted to
    the estimates of each fold's `regressions`, and are compared by the mean of those.
    """
    drawn = np.ones(len(training.codes), bool)
    payoffs = [training.payoff] * (len(regressions) + 1)
    if training.from_log:
        drawn = rng.permutation(len(drawn)) < MOST_SMOOTHED
        mean = training.payoff.mean(axis=0)
        payoffs = [mean + models.estimates(training.points).mean(axis=0) for models in regressions]
        payoffs.append(np.mean(payoffs, axis=0))
    seen = [*(fitted & drawn for fitted, _ in training.folds), drawn]
    samples = [
        SeenRows(training.codes[rows], training.points[rows], payoff[rows])
        for rows, payoff in zip(seen, payoffs, strict=True)
    ]
    return samples, payoffs[-1]


def _prototypes(sample: SeenRows, tree: Rules, wide: list[np.ndarray], options: Any) -> Iterator[Prototypes]:
    encoding, encoded = target_encoded(sample.points, advantages(sample.payoff), wide)
    leaves = imitate(encoded, tree.assign(sample.codes, sample.points), tree.actions)
    for fit in fit_prototypes(encoded, sample.payoff, leaves, *options):
        yield fit._replace(slopes=encoding.on_all_coordinates(fit.slopes))


def _soft_payoffs(fits: Sequence[Prototypes], payoff: np.ndarray, training: TrainingRows) -> np.ndarray:
    """Each row's held-out payoff under soft memberships, which is a steadier judge than under sharp ones."""
    paid = np.empty(len(payoff))
    for fit, (_, held) in zip(fits, training.folds, strict=False):
        shares = fit.memberships(3 * fit.scores(training.points[held]))
        paid[held] = (shares * payoff[held][:, fit.actions]).sum(axis=1)
    return paid
