"""Payoffs from simulated logs, in which what every action earns is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from afa_lib import Log, payoff_from_log
from afa_lib.beyond.segments.experiments import logs
from afa_lib.beyond.segments.experiments.logs import LogNotice
from afa_lib.beyond.segments.experiments.propensities import refuse_impossible_actions
from afa_lib.companion.datasets import load

pytestmark = pytest.mark.filterwarnings("error::afa_lib.beyond.segments.experiments.logs.LogNotice")


def experiment(n=1500, seed=0, chance=lambda table: 0.5):
    """A mail adds x to the reward, so it adds nothing on average. `chance` is that of being mailed."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 2)), [f"c{i}" for i in range(n)], ["x", "wealth"])
    table["town"] = rng.choice(["north", "south", "west"], n)
    mailed = rng.random(n) < chance(table)
    reward = 3 * table["wealth"] + mailed * table["x"] + rng.normal(size=n)
    return table.assign(arm=np.where(mailed, "mail", "none"), sales=reward)


def by_wealth(table):
    return 0.1 + 0.8 * expit(2 * table["wealth"])


def effect(payoff):
    return payoff["mail"] - payoff["none"]


def test_the_scores_are_the_formula_with_a_model_that_never_saw_the_row(monkeypatch):
    class Known:
        def __init__(self, **settings):
            pass

        def fit(self, design, reward):
            self.seen = set(design[:, 0])

        def predict(self, design):
            assert not self.seen & set(design[:, 0])
            return np.sign(design[:, 0]) * design[:, -2]

    monkeypatch.setattr(logs, "ExtraTreesRegressor", Known)
    table = experiment(200, chance=lambda table: 0.3)
    table["x"] -= table["x"].mean()
    table["sales"] -= table["sales"].mean()
    table["sales"] /= table["sales"].abs().max()
    payoff = payoff_from_log(table, "arm", "sales", {"mail": 0.3, "none": 0.7}, {"mail": 0.25})
    for name, row in table.iterrows():
        mail = np.sign(row.x) + (row.arm == "mail") * (row.sales - np.sign(row.x)) / 0.3 - 0.25
        assert payoff.loc[name].tolist() == pytest.approx([mail, (row.arm == "none") * row.sales / 0.7])


def test_means_are_right_and_far_steadier_than_by_weighting_alone():
    table = experiment(4000)
    gained = effect(payoff_from_log(table, "arm", "sales"))
    assert np.polyfit(table["x"], gained, 1) == pytest.approx([1, 0], abs=0.1)
    assert gained.std() < 0.5 * (2 * table["sales"] * np.where(table["arm"] == "mail", 1, -1)).std()


def test_three_actions_with_unequal_shares_costs_and_one_ruled_out():
    rng = np.random.default_rng(0)
    X, arm = rng.normal(size=(3000, 2)), rng.choice(3, 3000, p=[0.6, 0.3, 0.1])
    reward = arm + rng.normal(0, 0.5, 3000)
    assert payoff_from_log(X, arm, reward, costs={2: 3}).mean().tolist() == pytest.approx(
        [0, 1, -1], abs=0.07
    )
    without = payoff_from_log(X, arm, reward, costs={1: np.inf})
    assert without.mean().to_dict() == pytest.approx({0: 0, 2: 2}, abs=0.07)


def test_actions_that_depend_on_a_feature_are_corrected_for_and_the_assumption_is_said():
    table = experiment(4000, chance=by_wealth)
    assert table.groupby("arm")["sales"].mean().diff().abs().max() > 2
    with pytest.warns(LogNotice, match="depend on 'wealth'. .*right only if"):
        assert effect(payoff_from_log(table, "arm", "sales")).mean() == pytest.approx(0, abs=0.2)
    table["p"] = np.where(table["arm"] == "mail", by_wealth(table), 1 - by_wealth(table))
    given = Log(table, "arm", "sales", "p")
    assert effect(given.payoff()).mean() == pytest.approx(0, abs=0.2)
    assert given.not_features == ["arm", "sales", "p"]


def test_a_dependence_that_no_single_column_shows_is_found():
    table = experiment(3000, chance=lambda table: np.where(table["x"] * table["wealth"] > 0, 0.8, 0.2))
    log = Log(table, "arm", "sales")
    assert "a combination of columns" in log.assumption
    assert (log.propensity > 0.5).mean() == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("seed", range(6))
def test_a_randomised_log_gets_the_shares_even_in_copies_and_with_rare_categories(seed):
    table = experiment(300, seed, lambda table: 0.15)
    table.iloc[:12, 2], table.iloc[12:20, 0] = "east", np.nan
    log = Log(pd.concat([table] * (1 + seed % 3), ignore_index=True), "arm", "sales")
    assert log.notes == [] and log.propensity.equals(log.action.map(log.action.value_counts(normalize=True)))


def test_actions_drawn_per_customer_are_random_once_the_groups_are_known():
    table = experiment(60).reset_index(names="customer")
    visits = pd.concat([table] * 30, ignore_index=True).assign(hour=np.random.default_rng(0).random(1800))
    log = Log(visits, "arm", "sales", groups="customer")
    assert log.notes == [] and "customer" not in log.features and log.groups.max() == 59


@pytest.mark.parametrize(
    ("chance", "message"),
    [
        (lambda table: 0.5 * (table["town"] != "west"), "rows with 'town' 'west' got the action 'mail'"),
        (lambda table: np.where(table["x"] > 1, 1, 0.5), r"'x' from (1\.|0\.9).* got the action 'none'"),
        (lambda table: table["wealth"] > 0, r"'wealth' from -3.* got the action 'mail'"),
    ],
)
def test_an_action_that_some_rows_could_never_get_is_refused_by_name(chance, message):
    with pytest.raises(ValueError, match=message):
        payoff_from_log(experiment(chance=chance), "arm", "sales")


def test_a_gradual_preference_is_not_taken_for_an_impossible_action():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(1000, 4)))
        got = pd.DataFrame({"mail": rng.random(1000) < 0.05 + 0.7 * table[0].rank(pct=True)})
        refuse_impossible_actions(table, table.to_numpy(), table.columns, got, np.arange(1000))
    with pytest.raises(ValueError, match="got the action 'mail'"):
        refuse_impossible_actions(
            table, table.to_numpy(), table.columns, got.mul(table[1] < 1, axis=0), np.arange(1000)
        )


def test_propensities_that_do_not_fit_the_log_are_refused():
    table = experiment(chance=lambda table: 0.2)
    for propensity, message in {
        0.2: "do not fit the log.*'none' stand for.*not that of being treated",
        1.0: "could never get the action 'mail'",
        0.0: "above 0, and at most 1",
        20.0: "above 0, and at most 1",
    }.items():
        with pytest.raises(ValueError, match=message):
            payoff_from_log(table, "arm", "sales", propensity)
    with pytest.raises(ValueError, match="differ in 'wealth' by more than the propensities explain"):
        payoff_from_log(experiment(chance=by_wealth), "arm", "sales", {"mail": 0.5, "none": 0.5})


def test_names_values_and_shuffled_series_give_the_same_payoffs():
    table = experiment(200)
    named = payoff_from_log(table, "arm", "sales")
    shuffled = table.sample(frac=1, random_state=0)
    for features in table, table.drop(columns=["arm", "sales"]):
        assert payoff_from_log(features, shuffled["arm"], shuffled["sales"]).equals(named)
        assert payoff_from_log(features, table["arm"].tolist(), table["sales"].to_numpy()).equals(named)
    unlabelled = table[["x", "wealth", "town"]].to_numpy()
    assert payoff_from_log(unlabelled, table["arm"], table["sales"]).set_axis(table.index).equals(named)
    with pytest.warns(LogNotice, match="Left out of the features: 'sales'"):
        in_cents = payoff_from_log(table, table["arm"].str.upper(), 100 * table["sales"].to_numpy())
    assert in_cents.to_numpy() == pytest.approx(100 * named.to_numpy())


@pytest.mark.parametrize("reward", ["visit", "conversion", "spend"])
def test_hillstroms_other_outcomes_are_left_out(reward):
    table, arm = load("hillstrom")
    log = Log(table[:5000], arm[:5000], reward)
    assert sorted(log.not_features) == ["conversion", "spend", "visit"] and not log.assumption


def test_a_column_that_looks_like_an_outcome_can_be_kept_and_a_good_feature_is():
    table = experiment(600).assign(active=lambda table: table["x"] > 0)
    table["sales"] = table["active"] * (table["wealth"] > 0)
    assert "active" not in Log(table, "arm", "sales").features
    assert "active" in Log(table, "arm", "sales", known_before="active").features
    assert "active" in Log(table, "arm", (table["sales"] * (table["arm"] == "mail")).rename(None)).features


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action": "Arm"}, "action names 'Arm', which is not a column"),
        ({"reward": "arm"}, "cannot be the reward as well"),
        ({"reward": "town"}, "The reward of row 'c0' is '.*'; give a finite number"),
        ({"reward": [np.nan] + [1] * 99}, "Row 'c0' has no reward"),
        ({"action": [None] + ["a"] * 99}, "Row 'c0' has no action"),
        ({"action": ["a"] * 100}, "two actions or more"),
        ({"action": ["mial"] + ["mail", "none", "none"] * 33}, "Only 1 of the rows got the action 'mial'"),
        ({"action": ["a", "b"]}, "one value for each of the 100 rows"),
        ({"reward": pd.Series(range(100))}, "reward has no row 'c0'"),
        ({"costs": {"call": 1}}, "costs names 'call', but the actions"),
        ({"costs": {"mail": "1"}}, "The cost of 'mail'"),
        ({"costs": 3}, "action: cost"),
        ({"propensity": {"mail": 0.5}}, "has no propensity"),
        ({"groups": [1, 2] * 50}, "only 2 independent groups"),
        ({"time": ["3/4/2025"] * 100}, "time holds '3/4/2025'; give numbers, dates"),
        ({"known_before": ["age"]}, "known_before names 'age'"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        payoff_from_log(experiment(100), **{"action": "arm", "reward": "sales"} | changes)
