import pandas as pd


def test_the_page_shows_the_stored_baselines_and_our_policy_clears_its_floors(small_run, stored):
    fresh = small_run("better_acquisition")
    for suffix in "", "_agreement", "_power", "_parts", "_tables":
        name = f"better_acquisition{suffix}"
        pd.testing.assert_frame_equal(fresh(name), stored(name))
    leads = stored("better_acquisition_leads", "clusterer", "rival").loc["mixture"]
    assert leads.low["random"] > 0 and leads.low["eu"] > 0
    assert not (leads.high < 0).any()
