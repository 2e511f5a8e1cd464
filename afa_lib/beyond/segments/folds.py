"""Folds for cross-validation in which no row is judged by a model that has seen a copy of it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import GroupKFold

COMMON = 5  # rows; the least expected count at which a chi-squared table, too, trusts a cell
MANY = 10  # groups; fewer cannot be cross-validated. It is also the factor that counts as far apart


def assign_folds(
    groups: np.ndarray, n_folds: int, rng: np.random.Generator, strata: np.ndarray | None = None
) -> np.ndarray:
    """Each row's fold, from 0. The rows of a group share one.

    Parameters
    ----------
    groups : a number per row, from `independent_groups`.
    n_folds : how many folds to make; there are fewer if there are fewer groups.
    rng : shuffles the groups.
    strata : a number per row, such as its action, that each fold should get its part of.
    """
    _, first, groups = np.unique(groups, return_index=True, return_inverse=True)
    folds = np.zeros(len(groups), dtype=int)
    if len(first) > 1:
        # GroupKFold deals out equally large groups in turn, so numbering them by stratum stratifies them.
        stratum = np.zeros(len(first), int) if strata is None else pd.factorize(np.asarray(strata)[first])[0]
        order = np.lexsort((rng.random(len(first)), stratum, np.bincount(stratum)[stratum]))
        numbers = order.argsort()[groups]
        for fold, (_, held) in enumerate(GroupKFold(min(n_folds, len(first))).split(folds, groups=numbers)):
            folds[held] = fold
    return folds


def independent_groups(features: Any, outcomes: Any = None, owners: Any = None) -> np.ndarray:
    """A number per row, from 0, which copies of a row share, and so do the rows of one owner.

    Rows with equal features count as copies, except in a coarse table, where different people look alike.
    Five or more equal rows are different people if their outcomes differ, if independent columns would give
    about so many, or if they are over a tenth of the table. Even there, if every row with its outcome occurs
    a multiple of m times, the table is taken to be m copies of a smaller one.

    Parameters
    ----------
    features : rows × columns, as an array or a DataFrame; gaps equal each other.
    outcomes : what is to be learnt, such as the payoffs; one or several columns.
    owners : a label per row, such as the customer. A row without a label has an owner of its own.
    """
    table = pd.DataFrame(features)
    n_rows = len(table)
    by_features = _row_numbers(table)
    by_all = by_features if outcomes is None else _row_numbers(by_features, outcomes)
    n_alike = np.bincount(by_features)[by_features]
    n_copies = np.bincount(by_all)

    values = (pd.factorize(column, use_na_sentinel=False)[0] for _, column in table.items())
    by_chance = n_rows * np.prod([np.bincount(value)[value] / n_rows for value in values], axis=0)
    # Chance explains a count if it would give at least a tenth of it.
    explained = by_chance >= np.maximum(COMMON, n_alike / MANY)
    outcomes_differ = n_copies[by_all] < n_alike
    are_people = (n_alike >= COMMON) & (explained | outcomes_differ | (n_alike > n_rows / MANY))

    # A common factor shows copies only among many distinct rows, if the outcomes tell some look-alikes apart.
    n_table_copies = np.gcd.reduce(n_copies) if len(n_copies) >= max(MANY, by_features.max() + 2) else 1
    person = pd.Series(by_all).groupby(by_all).cumcount() // n_table_copies
    groups = np.where(are_people, n_rows + _row_numbers(by_all, person), by_features)
    groups = pd.factorize(groups)[0]
    return groups if owners is None else joined(groups, owners)


def numbered_owners(owners: Any, n_rows: int) -> np.ndarray:
    """A number per row, from 0, for its label. A row without one gets a number of its own."""
    if np.shape(owners) != (n_rows,):
        raise ValueError(f"groups has shape {np.shape(owners)}; give one label for each of {n_rows} rows.")
    labels = pd.factorize(pd.Series(list(owners), dtype=object))[0]
    return pd.factorize(np.where(labels < 0, n_rows + np.arange(n_rows), labels))[0]


def joined(groups: np.ndarray, owners: Any) -> np.ndarray:
    """Rows are in one group if they share a group or an owner.

    Chance matches between owners can chain most of the table into one group, which could not be split. Then
    only the owners count, and rows that look alike may be parted.
    """
    n_rows = len(groups)
    labels = numbered_owners(owners, n_rows)
    links = sparse.coo_array((np.ones(n_rows), (groups, n_rows + labels)), shape=(2 * n_rows, 2 * n_rows))
    merged = pd.factorize(connected_components(links, directed=False)[1][groups])[0]
    return merged if np.bincount(merged).max() <= max(n_rows / 2, np.bincount(labels).max()) else labels


def _row_numbers(*tables: Any) -> np.ndarray:
    """Rows that are equal in all these tables get equal numbers, in the order of their first appearance."""
    table = pd.DataFrame(np.column_stack(tables))
    return table.groupby(list(table), sort=False, dropna=False).ngroup().to_numpy()
