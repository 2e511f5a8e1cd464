import numpy as np
import pandas as pd
import pytest

from afa_lib.companion import plots
from afa_lib.companion.curves import at_equal_cost, draw_curves, increases, versus


def made_up(**policies):
    """Two equal runs of each policy, from its totals spent and its scores."""
    return pd.concat(
        pd.DataFrame({"dataset": "t", "policy": name, "run": run, "spent": spent, "F": f, "ARI": f}).assign(
            phase=range(len(f)), bought=range(len(f))
        )
        for name, (spent, f) in policies.items()
        for run in range(2)
    )


def test_a_run_is_read_off_at_the_last_phase_that_it_had_paid_for():
    runs = made_up(random=([10, 14, 22], [0.1, 0.2, 0.3]), eu=([10, 10, 13, 22], [0.1, 0.4, 0.5, 0.6]))
    sums, found = at_equal_cost(runs, n_steps=4)
    assert sums.tolist() == [0, 3, 6, 9, 12]
    assert found["random"][0].tolist() == [0.1, 0.1, 0.2, 0.2, 0.3]
    assert found["eu"][0].tolist() == [0.1, 0.5, 0.5, 0.5, 0.6]


def test_a_policy_that_is_behind_by_cells_and_ahead_by_money_is_ahead():
    dear, cheap = ([0, 90, 100], [0.4, 0.7, 0.8]), ([0, 10, 100], [0.4, 0.6, 0.8])
    runs = made_up(random=dear, eu=dear, thrifty=cheap)
    # Of the 60 sums, 48 find it at 0.6 against 0.4, and 6 at 0.6 against 0.7.
    assert increases(runs).ours.tolist() == pytest.approx([0, (48 * 50 - 6 * 100 / 7) / 60])
    assert versus(runs)["against eu"].tolist() == ["ahead"]
    [ax] = plots.panels()[1]
    assert draw_curves(ax, runs, ["thrifty"]).cost.max() == 100 and "Spent" in ax.get_xlabel()


def test_at_equal_prices_the_phases_stay_as_they_are():
    runs = made_up(random=([5, 7, 8], [0.4, 0.5, 0.8]), eu=([5, 7, 8], [0.4, 0.6, 0.8]))
    sums, found = at_equal_cost(runs)
    assert sums.tolist() == [0, 2, 3] and np.array_equal(found["eu"], [[0.4, 0.6, 0.8]] * 2)
