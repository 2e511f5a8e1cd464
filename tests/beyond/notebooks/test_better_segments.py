import pytest

pytest.importorskip("econml")


def test_the_stored_suite_clears_its_floors(stored):
    shares = stored("better_segments", "kind", "table")
    assert len(shares) == 35
    assert shares.loc["watched", "auto"].mean() > 0.675
    assert shares.loc["named later", "auto"].mean() > 0.32
    leads = stored("better_segments_leads", "tables", "method")
    assert (leads.loc["all"].loc[["k-means", "weight search", "PolicyTree"], "low"] > 0).all()
    assert leads.at[("did not shape the design", "k-means"), "low"] > 0
    assert (leads.loc["did not shape the design"].loc[["logistic", "boosting"], "high"] > 0).all()
    assert stored("better_segments_thyroid")["auto"].min() > 0.97
    assert stored("better_segments_scaled", "method").at["boosting", "our lead"] > -0.015
    budget = stored("better_segments_budget").mean()
    assert budget["action_budget"] > 0.95 * budget["boosting, allocated"]
    noise = stored("better_segments_noise", "reported").loc["gain_"]
    assert noise["part that keeps segments"] <= 1 / 6 and noise["mean"] < 0.01


def test_a_small_run_clears_its_floors(small_run):
    results = small_run("better_segments")
    shares = results("better_segments", "table")
    assert shares.loc[["wine", "penguins"], "auto"].min() > 0.9
    assert shares["auto"].mean() > shares["k-means"].mean() + 0.05
    thyroid = results("better_segments_thyroid")
    assert (thyroid["auto"] > 0.96).all() and (thyroid["auto"] > thyroid["weight search"] + 0.05).all()
    budget = results("better_segments_budget").mean()
    assert budget["action_budget"] > 0.95 * budget["boosting, allocated"]
    assert results("better_segments_shapes")["auto"].min() > 0.97
