"""Columns of many categories as a few coordinates: what their categories add to the target.

A coordinate per category would make every fit slow, and spread it thin. The encoding is linear, so slopes on
the few coordinates are also slopes on the many. It is learnt anew in each fit, from that fit's rows alone.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

MANY_CATEGORIES = 20


class TargetEncoding(NamedTuple):
    wide: np.ndarray  # a mask of the coordinates that are replaced. The others come first
    slopes: np.ndarray  # wide coordinates × new ones

    def __call__(self, points: np.ndarray) -> np.ndarray:
        effects = np.nan_to_num(points[:, self.wide]) @ self.slopes
        return np.hstack([points.compress(~self.wide, axis=1), effects.round(8)])

    def on_all_coordinates(self, slopes: np.ndarray) -> np.ndarray:
        """Slopes on the encoded coordinates (a line for each term), as slopes on the original ones."""
        on_kept, on_new = np.split(slopes, [np.count_nonzero(~self.wide)], axis=1)
        widened = np.empty((len(slopes), len(self.wide)))
        widened[:, ~self.wide] = on_kept
        widened[:, self.wide] = on_new @ self.slopes.T
        return widened


def wide_columns(columns: np.ndarray) -> list[np.ndarray]:
    """The coordinates of each column with `MANY_CATEGORIES`. `columns` has each coordinate's column."""
    return [
        np.flatnonzero(columns == column) for column in np.flatnonzero(np.bincount(columns) > MANY_CATEGORIES)
    ]


def target_encoded(
    points: np.ndarray, target: np.ndarray, wide: list[np.ndarray]
) -> tuple[TargetEncoding, np.ndarray]:
    """The encoding for other rows, and these rows encoded, each by effects that were estimated without it."""
    replaced = np.zeros(points.shape[1], bool)
    if not wide:
        return TargetEncoding(replaced, np.empty((0, 0))), points
    replaced[np.concatenate(wide)] = True
    known = np.nan_to_num(points)
    others = np.column_stack([known[:, ~replaced], np.ones(len(known))])
    left = target - others @ np.linalg.lstsq(others, target)[0]
    encoded = [points[:, ~replaced]]
    slopes = []
    for places in wide:
        members = known[:, places]
        # A category of the mean size keeps four fifths of its effect, and a smaller one less.
        ridge = Ridge(np.square(members).sum(axis=0).mean() / 4, fit_intercept=False)
        effects = cross_val_predict(ridge, members, left, cv=KFold(shuffle=True, random_state=0))
        unit = effects.std() or 1.0
        encoded.append(np.round(effects / unit, 8))
        slopes.append(ridge.fit(members, left).coef_.T.reshape(len(places), -1) / unit)
    return TargetEncoding(replaced, block_diag(*slopes)), np.column_stack(encoded)
