"""How a log's actions were handed out: each row's propensity, which is its chance of the action that it got.

Throughout, `points` are the standardised features with a coordinate per category, `columns` names each
coordinate's column, and `got` is rows × actions on offer, true where the row got the action.
"""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from afa_lib.beyond.segments.evidence import standard_error
from afa_lib.beyond.segments.experiments.protocol import CHANCE
from afa_lib.beyond.segments.folds import assign_folds
from afa_lib.utility.payoffs import earned

LEAST_PROPENSITY = 0.01  # of an estimate, so that no row counts for more than a hundred
ROWS_PER_TREE = 10_000
MOST_TRIED = 12  # coordinates at a split, so that columns of many categories do not make a forest slow


def forest_settings(n_rows: int, seed: int) -> dict[str, Any]:
    """A small forest whose leaves grow with the log, since one row says little."""
    drawn = min(n_rows, ROWS_PER_TREE)
    sample = {"bootstrap": True, "max_samples": drawn} if drawn < n_rows else {}
    leaf = max(3, round(drawn**0.5 / 4))
    tree = {"min_samples_leaf": leaf, "max_features": MOST_TRIED}
    return {"n_estimators": 30, "random_state": seed, **tree, **sample}


def propensities(
    points: np.ndarray,
    columns: pd.Index,
    action: pd.Series,
    got: pd.DataFrame,
    strata: np.ndarray,
    groups: np.ndarray,
    seed: int,
) -> tuple[pd.Series, str]:
    """The actions' shares in each row's stratum or, if they depend on the features, a model's estimates.

    A stratum is a period of one block. With the latter comes a sentence on what must be assumed.
    """
    taken = pd.factorize(action)[0]
    by_stratum = pd.crosstab(strata, taken, normalize="index").to_numpy()[strata]
    shares = earned(by_stratum, taken)
    uneven = unbalanced_columns(points, columns, got.to_numpy() / shares[:, None], groups)
    if strata.any():
        points = np.hstack([points, np.log(np.maximum(by_stratum, LEAST_PROPENSITY))])
    estimates = _estimated(points, taken, groups, seed)
    # The model also finds what no single column shows.
    if not uneven and _z_scores(np.log(estimates / shares), groups) < _rarely_passed(1, groups):
        return pd.Series(shares, action.index), ""
    cause = ", ".join(map(repr, uneven)) or "a combination of columns"
    return pd.Series(estimates, action.index), (
        f"The actions were not handed out evenly: they depend on {cause}. A model has estimated each row's "
        "chance of its action. The gain is right only if the table holds everything that swayed both the "
        "choice of action and the reward, and nothing that was recorded after the action. The log cannot "
        "show that. If the actions were drawn at random, such a column came later: leave it out."
    )


def unbalanced_columns(
    points: np.ndarray, columns: pd.Index, weights: np.ndarray, groups: np.ndarray
) -> list[Hashable]:
    """The columns in which some action's rows, under `weights`, differ from all rows by more than chance.

    `weights` is rows × actions: one over the propensity where the row got the action, and 0 elsewhere.
    """
    excess = weights - weights.mean(axis=0)
    largest = []
    for values in points.T:
        ranks = pd.Series(values).rank(pct=True).fillna(0.5)
        terms = np.column_stack([ranks, (ranks - 0.5) ** 2, np.isnan(values)])
        terms = np.round(terms - terms.mean(axis=0), 12)
        # A rare category may lack an action by luck, and its own rows would then show too little variance.
        floors = np.outer((terms**2).mean(axis=0), excess.var(axis=0)).ravel()
        products = (terms[:, :, None] * excess[:, None, :]).reshape(len(terms), -1)
        largest.append(np.abs(_z_scores(products, groups, floors)).max())
    n_tests = 3 * max(1, points.shape[1]) * weights.shape[1]
    return columns[np.array(largest, float) > _rarely_passed(n_tests, groups)].unique().tolist()


def refuse_impossible_actions(
    table: pd.DataFrame, points: np.ndarray, columns: pd.Index, got: pd.DataFrame, groups: np.ndarray
) -> None:
    """Look, with a small tree, for a kind of row that never got an action, and name both.

    The thin end of a gradual preference is let through: the kind must hold a twentieth of the groups, or
    enough to put the action's chance below 1% (the rule of three), and too many to have missed it by luck.
    """
    found = []
    fewest = min((groups.max() + 1) / 20, 3 / LEAST_PROPENSITY)
    for action, given in got.items():
        tree = DecisionTreeClassifier(criterion="entropy", max_depth=3, random_state=0).fit(points, given)
        leaves = tree.apply(points)
        sizes = pd.Series(groups).groupby(leaves).nunique().drop(np.unique(leaves[given]))
        if sizes.max() >= fewest:
            rows = leaves == sizes.idxmax()
            splits = tree.tree_.feature[tree.decision_path(points[rows][:1]).indices[:-1]]
            # Luck, at a third of the action's usual chance, with some ten cuts per coordinate to pick from.
            if (1 - given.mean() / 3) ** sizes.max() * (10 * points.shape[1]) ** len(splits) < CHANCE:
                found.append((columns[splits].unique(), rows, action))
    if found:
        names, rows, action = min(found, key=lambda finding: len(finding[0]))
        kind = " and ".join(_values_of(table[name][rows]) for name in names)
        raise ValueError(
            f"None of the {rows.sum():,} rows with {kind} got the action {action!r}, so the log cannot say "
            "what it would earn on them. Leave those rows out, or give the action the cost inf to rule it "
            "out. If such a column records the action, or was filled in after it, leave the column out. "
            "If it names units that were drawn as a whole, such as stores, name it in `groups`."
        )


def _values_of(column: pd.Series) -> str:
    known = column.dropna()
    spec = {"M": "%Y-%m-%d", "f": "g", "i": "g"}.get(known.dtype.kind, "")
    values = [format(value, spec) if spec else repr(value) for value in known.unique().tolist()]
    if spec and len(values) > 2:
        values = [f"from {known.min():{spec}} to {known.max():{spec}}"]
    if column.hasnans:
        values.append("empty")
    return f"{column.name!r} " + " or ".join(values)


def check_propensities(
    points: np.ndarray,
    columns: pd.Index,
    action: pd.Series,
    got: pd.DataFrame,
    given: pd.Series,
    groups: np.ndarray,
) -> None:
    """Raise unless the `given` propensities fit the log."""
    meaning = "A propensity is the chance of the action that the row really got"
    if len(wrong := given[(given <= 0) | (given > 1)]):
        row, value = next(iter(wrong.items()))
        raise ValueError(f"Row {row!r} has the propensity {value:g}. {meaning}: above 0, and at most 1.")
    if len(sure := action[given == 1]):
        row, taken = next(iter(sure.items()))
        other = next(name for name in got.columns.tolist() if name != taken)
        raise ValueError(
            f"Row {row!r} has the propensity 1, so it could never get the action {other!r}, and the log "
            f"cannot say what that would earn on it. Leave such rows out; there are {len(sure):,}."
        )
    # Each row stands for 1 / propensity rows, so every action's rows must add up to the whole log.
    weights = got.to_numpy() / given.to_numpy()[:, None]
    z_scores = np.abs(_z_scores(weights - 1, groups, 1 / got.mean().to_numpy() - 1))
    if z_scores.max() > _rarely_passed(len(z_scores), groups):
        worst = z_scores.argmax()
        raise ValueError(
            f"The propensities do not fit the log: by them, those that got {got.columns.tolist()[worst]!r} "
            f"stand for {weights[:, worst].sum():,.0f} rows, but the log has {len(weights):,}. {meaning}, "
            "not that of being treated. If rows were taken out of the log, give no propensity."
        )
    if uneven := unbalanced_columns(points, columns, weights, groups):
        raise ValueError(
            f"The actions differ in {', '.join(map(repr, uneven))} by more than the propensities explain. If "
            "such a column was filled in after the action, leave it out. Otherwise the propensities are "
            "wrong: give none, and they will be estimated."
        )


def _estimated(points: np.ndarray, taken: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """Cross-fitted propensities: the blend of a logistic regression and a forest that predicts best."""
    folds = assign_folds(groups, 3, np.random.default_rng(seed), taken)

    def chances_by(model: Any) -> np.ndarray:
        chances = cross_val_predict(model, points, taken, cv=PredefinedSplit(folds), method="predict_proba")
        return earned(chances, taken)

    imputer = SimpleImputer(add_indicator=True, keep_empty_features=True)
    smooth = chances_by(make_pipeline(imputer, LogisticRegression(max_iter=1000)))
    stepped = chances_by(ExtraTreesClassifier(**forest_settings((folds > 0).sum(), seed)))
    blends = np.maximum(np.linspace(stepped, smooth, 5), LEAST_PROPENSITY)
    best = blends[np.log(blends).sum(axis=1).argmax()]
    return best.round(6)  # processors differ in the last bits


def _z_scores(terms: np.ndarray, groups: np.ndarray, least_variance: Any = 0.0) -> np.ndarray:
    """Each column's mean in standard errors, if a row's variance is no less than `least_variance`."""
    error = np.maximum(standard_error(terms, groups), np.sqrt(least_variance / len(terms)))
    return terms.mean(axis=0) / np.where(error > 0, error, 1)


def _rarely_passed(n_tests: int, groups: np.ndarray) -> float:
    """The size that the largest of so many `_z_scores` reaches only by `CHANCE`."""
    return stats.t.isf(CHANCE / 2 / n_tests, max(groups.max(), 1))
