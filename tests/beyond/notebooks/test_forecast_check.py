def test_the_band_holds_and_the_forecast_is_not_biased(small_run, stored):
    small = small_run("forecast_check")("forecast_check")
    assert (small.expected - small.outcome).abs().mean() < 0.06 and (small.outcome > small.before).any()
    whole = stored("forecast_check_tables", "tables").loc["all"]
    assert whole["band held"] > 0.85 and whole["band's width"] < 0.22
    assert abs(whole["forecast less outcome"]) < 0.02
    assert whole["rise in rows in place"] > 0.05
