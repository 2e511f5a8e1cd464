"""Columns of many categories as a few coordinates: what each category adds to the target.

A coordinate per category would make every fit slow, and spread it thin. The encoding is linear, so slopes on
the few coordinates are also slopes on the many. It is learnt anew in each fit, from that fit's rows alone.
"""

from typing import NamedTuple

import numpy as np

MANY_CATEGORIES = 20
N_FOLDS = 5


class WideColumn(NamedTuple):
    """Its coordinates. Times `spread` plus `mean`, they are 1 for a row's category and 0 for the others."""

    places: np.ndarray
    mean: np.ndarray | float = 0.0
    spread: np.ndarray | float = 1.0


class TargetEncoding(NamedTuple):
    kept: np.ndarray  # the coordinates that stay as they are, and come first
    slopes: np.ndarray  # all coordinates × the new ones
    intercepts: np.ndarray

    def __call__(self, points: np.ndarray) -> np.ndarray:
        if not len(self.intercepts):
            return points
        scores = np.round(np.nan_to_num(points) @ self.slopes + self.intercepts, 8)
        return np.hstack([points[:, self.kept], scores])

    def on_all_coordinates(self, slopes: np.ndarray, intercepts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Linear functions of the encoded coordinates (a line each), as functions of the original ones."""
        own, new = np.split(slopes, [len(self.kept)], axis=1)
        widened = new @ self.slopes.T
        widened[:, self.kept] += own
        return widened, intercepts + new @ self.intercepts


def target_encoded(
    points: np.ndarray, target: np.ndarray, wide: list[WideColumn]
) -> tuple[TargetEncoding, np.ndarray]:
    """The encoding for other rows, and these rows encoded, each by effects that were estimated without it."""
    n_rows, width = points.shape
    kept = np.setdiff1d(np.arange(width), [place for column in wide for place in column.places]).astype(int)
    if not wide:
        return TargetEncoding(kept, np.zeros((width, 0)), np.zeros(0)), points

    others = np.column_stack([np.nan_to_num(points[:, kept]), np.ones(n_rows)])
    left = target - others @ np.linalg.solve(others.T @ others + np.eye(len(kept) + 1), others.T @ target)
    fold_of_row = np.arange(n_rows) % N_FOLDS
    slopes, intercepts, encoded = [], [], [points[:, kept]]
    for places, mean, spread in wide:
        members = np.clip(np.nan_to_num(points[:, places]) * spread + mean, 0, 1)
        counts = np.array([members[fold_of_row == fold].sum(axis=0) for fold in range(N_FOLDS)])[..., None]
        sums = np.array(
            [members[fold_of_row == fold].T @ left[fold_of_row == fold] for fold in range(N_FOLDS)]
        )
        all_sums, all_counts = sums.sum(axis=0), counts.sum(axis=0)
        # Empirical Bayes: the less the categories differ beyond chance, the more their means shrink.
        noise = left.var() or 1.0
        between = (all_sums**2 / all_counts.clip(1)).sum(axis=0).mean() - len(places) * noise
        prior_rows = np.clip(noise * n_rows / max(between, 1e-9 * noise), 1, n_rows)

        scores = np.empty(left.shape)
        for fold in range(N_FOLDS):
            effects = (all_sums - sums[fold]) / (all_counts - counts[fold] + prior_rows)
            scores[fold_of_row == fold] = members[fold_of_row == fold] @ effects
        left = left - scores
        unit = scores.std() or 1.0
        effects = all_sums / (all_counts + prior_rows) / unit
        encoded.append(np.round(scores / unit, 8))
        slopes.append(np.zeros((width, target.shape[1])))
        slopes[-1][places] = (effects.T * spread).T
        intercepts.append((effects.T * mean).sum(axis=1))
    return TargetEncoding(kept, np.hstack(slopes), np.concatenate(intercepts)), np.hstack(encoded)
