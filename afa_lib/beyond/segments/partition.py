"""What prototypes and rules have in common, and the two joined: prototypes behind a screening rule.

A *partition* is segments with an action each. A row's segment depends on a few linear *terms* of its
coordinates. Rows come as `codes` (the encoded columns), `with_gaps` (their coordinates) or `points` (the
coordinates, with the gaps filled in). Every partition has:

- `actions`: per segment, a position among the actions;
- `slopes` (terms × coordinates) and `intercepts`;
- `assign`: each row's segment;
- `needed_gaps`: which rows lack a value that their segment depends on;
- `scores`: rows × segments, the higher the nearer;
- `weights`: how strongly each coordinate tells the segments apart;
- `memberships`: how far a row with some terms (the last axis) belongs to each segment, adding up to 1;
- `deciding_slopes`: gaps × terms, scaled by how far they part the segments that one row may be in.
"""

from itertools import product

import numpy as np

from afa_lib.beyond.segments.coordinates import Coordinates
from afa_lib.beyond.segments.prototypes import Prototypes
from afa_lib.beyond.segments.rules import Condition, Rules
from afa_lib.utility.payoffs import earned


class Screened:
    """A `Partition` in which one condition sends some rows straight to a segment, and prototypes do the rest.

    Prototypes blur a sharp threshold on one column, because their other slopes tilt it. The screen does not.
    It is a tree with two leaves, of which the first is screened out; its term comes last.
    """

    def __init__(self, prototypes: Prototypes, screen: Rules, segment: int) -> None:
        self.prototypes = prototypes
        self.screen = screen
        self.segment = segment
        self.actions = prototypes.actions
        self.slopes = np.vstack([prototypes.slopes, screen.slopes])
        self.intercepts = np.append(prototypes.intercepts, screen.intercepts)

    def assign(self, codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        passed = self.screen.assign(codes, points)
        return np.where(passed, self.prototypes.assign(codes, points), self.segment)

    def needed_gaps(self, codes: np.ndarray, with_gaps: np.ndarray) -> np.ndarray:
        passed = self.screen.assign(codes, with_gaps) == 1
        behind_screen = passed & self.prototypes.needed_gaps(codes, with_gaps)
        return self.screen.needed_gaps(codes, with_gaps) | behind_screen

    def scores(self, points: np.ndarray) -> np.ndarray:
        return self.prototypes.scores(points)

    def weights(self) -> np.ndarray:
        return self.prototypes.weights() + self.screen.weights()

    def memberships(self, terms: np.ndarray) -> np.ndarray:
        screened_out = np.eye(len(self.actions))[self.segment]
        return np.where(
            terms[..., -1:] * self.screen.paths[1] > 0,
            self.prototypes.memberships(terms[..., :-1]),
            screened_out,
        )

    def deciding_slopes(self, slopes: np.ndarray, chances: np.ndarray) -> np.ndarray:
        inner = self.prototypes.deciding_slopes(slopes[..., :-1], chances)
        return np.concatenate([inner, slopes[..., -1:]], axis=-1)


Partition = Rules | Prototypes | Screened


def screened(
    prototypes: Prototypes,
    conditions: list[Condition],
    coordinates: Coordinates,
    codes: np.ndarray,
    points: np.ndarray,
    payoff: np.ndarray,
) -> Partition:
    """The prototypes behind the one of these conditions that adds most to their payoff, if any adds to it."""
    labels = prototypes.assign(codes, points)
    changes = payoff - earned(payoff, prototypes.actions[labels])[:, None]
    best: Partition = prototypes
    most = 1e-9 * np.abs(payoff).max()
    for condition, need in product(conditions, (1, -1)):
        out = condition.holds(codes) == (need > 0)
        segment = np.bincount(labels[out], minlength=1).argmax()
        gain = changes[out, prototypes.actions[segment]].sum()
        if gain > most:
            screen = Rules([condition], np.array([[need], [-need]]), np.empty(0), coordinates)
            best = Screened(prototypes, screen, int(segment))
            most = gain
    return best
