"""Segments as the leaves of a small tree, whose tests are in the user's own units.

scikit-learn's trees split where the payoffs differ most, which need not be where the best action changes. So
a few trees are grown too large, each is cut back to the subtree that earns most, and then each cut is moved
to where it earns most, given the rest of the tree.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from afa_lib.beyond.segments.advantages import advantages, segment_actions
from afa_lib.beyond.segments.coordinates import LEAST_CATEGORY, Coordinates
from afa_lib.utility.payoffs import earned

OVERGROWTH = 3  # leaves grown for each leaf kept
LEAST_LEAF = 3  # rows


class Condition(NamedTuple):
    """A test of one column. A gap always fails it, as NULL does in SQL."""

    column: int
    operator: str  # "<=", ">", "in" or "known"
    operand: Any = ()  # a number, or codes of categories

    def holds(self, codes: np.ndarray) -> np.ndarray:
        values = codes[:, self.column]
        if self.operator == "in":
            return np.isin(values, self.operand)
        if self.operator == "known":
            return ~np.isnan(values)
        return values <= self.operand if self.operator == "<=" else values > self.operand

    def passes(self, levels: list[Any]) -> np.ndarray:
        """Which of its column's categories it holds for."""
        return self._replace(column=0).holds(np.arange(len(levels))[:, None])


class Rules:
    """A `Partition` that is a tree. It has a term for each condition, which is positive where that holds.

    The conditions are listed from the root down. Row s of `paths` says what segment s needs of each of them:
    1 that it holds, −1 that it fails, and 0 nothing.
    """

    def __init__(
        self, conditions: list[Condition], paths: np.ndarray, actions: np.ndarray, coordinates: Coordinates
    ) -> None:
        self.conditions = conditions
        self.paths = paths
        self.actions = actions
        self.slopes = np.zeros((len(conditions), len(coordinates.columns)))
        self.intercepts = np.zeros(len(conditions))
        for place, condition in enumerate(conditions):
            self.slopes[place], self.intercepts[place] = coordinates.linear_form(*condition)

    def assign(self, codes: np.ndarray, points: np.ndarray) -> np.ndarray:
        held = np.array([condition.holds(codes) for condition in self.conditions], bool)
        return self.leaves(held.reshape(len(self.conditions), len(codes)).T)

    def leaves(self, held: np.ndarray) -> np.ndarray:
        """The segment that follows from which conditions hold (the last axis)."""
        return (np.where(held, 1.0, -1.0) @ self.paths.T - np.abs(self.paths).sum(axis=1)).argmax(axis=-1)

    def scores(self, points: np.ndarray) -> np.ndarray:
        """Rows × segments: 0 inside a segment, and outside it less the further a row misses its tests."""
        terms = points @ self.slopes.T + self.intercepts
        return np.minimum(terms[:, None] * self.paths, 0).sum(axis=2)

    def weights(self) -> np.ndarray:
        return np.abs(self.slopes).sum(axis=0)

    def memberships(self, terms: np.ndarray) -> np.ndarray:
        return np.eye(len(self.actions))[self.leaves(terms > 0)]

    def deciding_slopes(self, slopes: np.ndarray, chances: np.ndarray) -> np.ndarray:
        return slopes * np.sqrt((chances @ (self.paths > 0)) * (chances @ (self.paths < 0)))

    def needed_gaps(self, codes: np.ndarray, with_gaps: np.ndarray) -> np.ndarray:
        tested = self.paths[self.assign(codes, with_gaps)] != 0
        return (tested & (np.isnan(with_gaps) @ (self.slopes != 0).T)).any(axis=1)


class Split(NamedTuple):
    """A node over ranked features. Each child is another split, or a leaf, which is just its action."""

    feature: int
    cut: float  # the highest rank that goes low
    gaps_go_low: bool
    low: "Split | int"
    high: "Split | int"

    def goes_low(self, ranks: np.ndarray) -> np.ndarray:
        values = ranks[:, self.feature]
        return ~(values > self.cut) if self.gaps_go_low else values <= self.cut


Tree = Split | int


class Feature(NamedTuple):
    """A column that trees can cut: numbers, or categories in some order."""

    column: int
    levels: np.ndarray  # the sorted numbers, or each category's rank (NaN for a rare one)
    categorical: bool

    def ranks(self, codes: np.ndarray) -> np.ndarray:
        values = codes[:, self.column]
        known = np.nan_to_num(values)
        ranks = self.levels[known.astype(int)] if self.categorical else np.searchsorted(self.levels, known)
        return np.where(np.isnan(values), np.nan, ranks)


def fit_rules(
    codes: np.ndarray,
    coordinates: Coordinates,
    payoff: np.ndarray,
    k: int,
    one_to_one: bool,
    least_rows: int,
    seed: int,
) -> Iterator[Rules]:
    """The best rules found with at most 2, 3, … `k` segments, each of `least_rows` or more."""
    least = max(least_rows, LEAST_LEAF)
    advantage = advantages(payoff)
    advantage = np.round(advantage / (np.abs(advantage).max() or 1), 9)  # the same in any unit of money
    features = list(_features(codes, coordinates.categorical, advantage))
    ranks = np.column_stack([feature.ranks(codes) for feature in features]).astype(np.float32)
    subtrees = [
        _pruned(tree, ranks, advantage, k, least) for tree in _grown(ranks, advantage, k, least, seed)
    ]
    for size in range(2, k + 1):
        tree = max((by_size[size - 1] for by_size in subtrees), key=lambda option: option[0])[1]
        for _ in range(2):
            tree = _refined(tree, ranks, advantage, least)
        tree = _pruned(tree, ranks, advantage, size, least)[-1][1]
        rules = Rules(*_written(tree, features, codes, ranks, advantage), np.empty(0), coordinates)
        rules.actions = segment_actions(rules.assign(codes, ranks), len(rules.paths), payoff, one_to_one)
        yield rules


def _features(codes: np.ndarray, categorical: np.ndarray, advantage: np.ndarray) -> Iterator[Feature]:
    """Categories are ranked by each action's mean advantage, so that one cut parts two sets of them."""
    for column, values in enumerate(codes.T):
        known = ~np.isnan(values)
        if not categorical[column] or not known.any():
            yield Feature(column, np.unique(values[known]), False)
            continue
        counts = np.bincount(values[known].astype(int))
        one_order = min(len(counts), advantage.shape[1]) <= 2  # the others would be the same, or its reverse
        for action in advantage.T[:1] if one_order else advantage.T:
            means = np.bincount(values[known].astype(int), action[known]) / np.maximum(counts, 1)
            order = means.argsort(kind="stable").argsort()
            yield Feature(column, np.where(counts >= LEAST_CATEGORY, order, np.nan), True)


def _grown(ranks: np.ndarray, advantage: np.ndarray, k: int, least: int, seed: int) -> Iterator[Tree]:
    """A regression tree of the payoffs, and a tree of the best action in which rows count by their stakes.

    Such greedy trees come late to a column that only says which other column matters. If a feature
    interacts with others, a third tree begins with it.
    """
    options = {"max_leaf_nodes": OVERGROWTH * k, "min_samples_leaf": least, "random_state": seed}

    def regression_tree(rows: Any) -> Tree:
        return _copied(DecisionTreeRegressor(**options).fit(ranks[rows], advantage[rows]).tree_, 0)

    yield regression_tree(slice(None))
    if advantage.any():
        classifier = DecisionTreeClassifier(criterion="entropy", **options)
        yield _copied(classifier.fit(ranks, advantage.argmax(axis=1), np.ptp(advantage, axis=1)).tree_, 0)

    centred = np.nan_to_num(ranks - np.nansum(ranks, axis=0) / np.isfinite(ranks).sum(axis=0).clip(1))
    interaction = _interaction(np.sign(centred), advantage)
    if interaction.any():
        feature = int(interaction.argmax())
        low = centred[:, feature] < 0
        yield Split(feature, ranks[low, feature].max(), False, regression_tree(low), regression_tree(~low))


def _interaction(signs: np.ndarray, advantage: np.ndarray) -> np.ndarray:
    """How much each feature's products with the others explain, beyond straight lines and beyond luck."""
    left = advantage - Ridge().fit(signs, advantage).predict(signs)
    signal: Any = sum(((signs.T * action) @ signs) ** 2 for action in left.T)
    # The best of width² pairs reaches about 4 ln(width) times its variance by luck.
    luck = (4 * np.log(signs.shape[1] + 1) + 2) * (left**2).sum()
    np.fill_diagonal(signal, 0)
    return np.maximum(signal - luck, 0).sum(axis=1)


def _copied(tree: Any, node: int) -> Tree:
    if tree.children_left[node] < 0:
        return 0
    children = (_copied(tree, side[node]) for side in (tree.children_left, tree.children_right))
    return Split(tree.feature[node], tree.threshold[node], bool(tree.missing_go_to_left[node]), *children)


def _decided(tree: Tree, ranks: np.ndarray) -> np.ndarray:
    if not isinstance(tree, Split):
        return np.full(len(ranks), tree)
    return np.where(tree.goes_low(ranks), _decided(tree.low, ranks), _decided(tree.high, ranks))


def _pruned(
    tree: Tree, ranks: np.ndarray, payoff: np.ndarray, k: int, least: int
) -> list[tuple[float, Tree]]:
    """The payoff and the best subtree with at most 1, 2, … `k` leaves, by dynamic programming."""
    totals = payoff.sum(axis=0)
    best: list[tuple[float, Tree]] = [(totals.max(), int(totals.argmax()))]
    if not isinstance(tree, Split) or k == 1:
        return best * k
    low = tree.goes_low(ranks)
    if min(low.sum(), (~low).sum()) < least:  # a cut above has moved, and left this side too few rows
        return _pruned(tree.low if low.mean() > 0.5 else tree.high, ranks, payoff, k, least)
    lows = _pruned(tree.low, ranks[low], payoff[low], k - 1, least)
    highs = _pruned(tree.high, ranks[~low], payoff[~low], k - 1, least)
    for size in range(2, k + 1):
        pairs = zip(lows[: size - 1], highs[size - 2 :: -1], strict=True)
        left, right = max(pairs, key=lambda pair: pair[0][0] + pair[1][0])
        better = left[0] + right[0] > best[-1][0] + 1e-7
        best.append((left[0] + right[0], tree._replace(low=left[1], high=right[1])) if better else best[-1])
    return best


def _refined(tree: Tree, ranks: np.ndarray, payoff: np.ndarray, least: int) -> Tree:
    """Move each cut, from the root down, to where it earns most. A leaf may change its action with it."""
    if not isinstance(tree, Split):
        return int(payoff.sum(axis=0).argmax())
    values = ranks[:, tree.feature]
    cuts, places = np.unique(np.nan_to_num(values, nan=np.inf), return_inverse=True)
    n_known = np.isfinite(cuts).sum()

    def by_side(amounts: np.ndarray) -> np.ndarray:
        """Sides × where the gaps go × cuts × columns of `amounts`: the sums over each side's rows."""
        sums = np.column_stack([np.bincount(places, amount) for amount in amounts.T])
        low = sums[:n_known].cumsum(axis=0)
        low = np.stack([low, low + sums[n_known:].sum(axis=0)])
        return np.stack([low, sums.sum(axis=0) - low])

    totals = 0.0
    for side, child in enumerate((tree.low, tree.high)):
        options = earned(payoff, _decided(child, ranks))[:, None] if isinstance(child, Split) else payoff
        totals += by_side(options)[side].max(axis=2)
    allowed = by_side(np.ones((len(values), 1))).min(axis=(0, 3)) >= least
    if allowed.any():
        gaps_go_low, tied = np.nonzero(
            allowed & (totals >= np.max(totals, where=allowed, initial=-np.inf) - 1e-7)
        )
        nearest = np.abs(cuts[tied] + 0.5 - min(tree.cut, len(ranks) + cuts[tied].max())).argmin()
        tree = tree._replace(cut=cuts[tied[nearest]], gaps_go_low=bool(gaps_go_low[nearest]))
    low = tree.goes_low(ranks)
    return tree._replace(
        low=_refined(tree.low, ranks[low], payoff[low], least),
        high=_refined(tree.high, ranks[~low], payoff[~low], least),
    )


def _written(
    tree: Tree, features: list[Feature], codes: np.ndarray, ranks: np.ndarray, payoff: np.ndarray
) -> tuple[list[Condition], np.ndarray]:
    """The conditions and paths of `Rules`: this node's, and then those of its two sides."""
    if not isinstance(tree, Split):
        return [], np.zeros((1, 0), int)
    low = tree.goes_low(ranks)
    condition, gaps_go_low = _condition(tree, features[tree.feature], codes, ranks, payoff)
    lows, low_paths = _written(tree.low, features, codes[low], ranks[low], payoff[low])
    highs, high_paths = _written(tree.high, features, codes[~low], ranks[~low], payoff[~low])
    needs = np.repeat([-1, 1] if gaps_go_low else [1, -1], [len(low_paths), len(high_paths)])
    return [condition, *lows, *highs], np.column_stack([needs, block_diag(low_paths, high_paths)])


def _condition(
    split: Split, feature: Feature, codes: np.ndarray, ranks: np.ndarray, payoff: np.ndarray
) -> tuple[Condition, bool]:
    """The test that the split's gaps fail, and whether they go low."""
    low = split.goes_low(ranks)
    known = ~np.isnan(ranks[:, split.feature])
    gaps_go_low = split.gaps_go_low
    if np.count_nonzero(~known) < LEAST_LEAF:
        # With too few gaps to learn from, they go to the side that would serve all these rows better.
        if_low, if_high = (earned(payoff, _decided(side, ranks)).sum() for side in (split.low, split.high))
        gaps_go_low = if_low >= if_high
    if feature.categorical:
        passing = feature.levels > split.cut if gaps_go_low else feature.levels <= split.cut
        return Condition(feature.column, "in", tuple(np.flatnonzero(passing).tolist())), gaps_go_low
    below = codes[known & low, feature.column]
    above = codes[known & ~low, feature.column]
    if not (below.size and above.size):
        return Condition(feature.column, "known"), split.gaps_go_low
    cut = _round_cut(below.max(), above.min())
    return Condition(feature.column, ">" if gaps_go_low else "<=", cut), gaps_go_low


def _round_cut(low: float, high: float) -> float:
    """The number with the fewest digits in the middle half of the space between two values."""
    if high - low == 1 and low.is_integer():
        return float(low)
    middle = low / 2 + high / 2
    for cut in (0.0, *(float(f"{middle:.{digits}g}") for digits in range(1, 17))):
        if abs(cut - middle) <= high / 4 - low / 4 and low <= cut < high:
            return cut
    return float(low)
