"""One action for each row, with the largest total value that the resources allow.

Throughout, `values` is rows × actions and of about size 1, `usage` is resources × actions, and `available`
has an amount for each resource. Some action uses nothing.

This is a knapsack problem with several choices per row. A price on each resource settles nearly all rows:
they take their best action at those prices. A solver is left with the few that the prices leave in doubt.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from afa_lib.utility.payoffs import earned

CLOSEST_CALLS = 20  # rows that are solved exactly, to make the best use of the last places and money


def allocate(values: np.ndarray, usage: np.ndarray, available: np.ndarray) -> np.ndarray:
    """Each row's action: the best choice for a small table, and else within a few rows' gain of it."""
    prices, plans = prices_and_plans(values, usage, available)
    shares = np.eye(values.shape[1])[plans[0]]
    disputed = np.ptp(plans, axis=0) > 0
    if disputed.any():
        shares[disputed] = _best_shares(disputed, shares, values, usage, available, whole=False)

    in_order = np.sort(values - prices @ usage, axis=1)
    margins = in_order[:, -1] - in_order[:, -2]
    in_doubt = shares.max(axis=1) < 1
    in_doubt[np.argsort(margins, kind="stable")[:CLOSEST_CALLS]] = True
    shares[in_doubt] = _best_shares(in_doubt, shares, values, usage, available, whole=True)
    return shares.argmax(axis=1)


def prices_and_plans(
    values: np.ndarray, usage: np.ndarray, available: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What one more unit of each resource would earn, and the plans that are best at those prices.

    A plan has an action for each row, and some mixture of these plans fits the resources. They are found by
    Dantzig and Wolfe's method: the best mixture of the plans so far gives prices, and the prices a new plan.
    """
    plan = np.full(len(values), usage.any(axis=0).argmin())
    plans = []
    totals = []
    uses = []
    while True:
        plans.append(plan.astype(np.int16))
        totals.append(earned(values, plan).sum())
        uses.append(usage @ np.bincount(plan, minlength=values.shape[1]))
        mixture = linprog(np.negative(totals), np.transpose(uses), available, [np.ones(len(plans))], [1])
        prices = -mixture.ineqlin.marginals
        charged = values - prices @ usage
        plan = charged.argmax(axis=1)
        if charged.max(axis=1).sum() <= np.max(totals - uses @ prices) + 1e-6:
            return prices, np.array(plans)[mixture.x > 0]


def _best_shares(
    rows: np.ndarray,
    shares: np.ndarray,
    values: np.ndarray,
    usage: np.ndarray,
    available: np.ndarray,
    whole: bool,
) -> np.ndarray:
    """Each action's best share in each of these `rows`, if the others keep their `shares`."""
    n_rows, n_actions = values[rows].shape
    found = linprog(
        -values[rows].ravel(),
        A_ub=np.tile(usage, n_rows),
        b_ub=available - usage @ shares[~rows].sum(axis=0),
        A_eq=sparse.kron(sparse.eye(n_rows), np.ones(n_actions)),
        b_eq=np.ones(n_rows),
        integrality=int(whole),
    )
    return found.x.reshape(n_rows, n_actions).round(9)
