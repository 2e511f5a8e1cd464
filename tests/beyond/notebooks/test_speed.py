def test_speed_is_not_bought_with_quality(small_run, stored):
    """No time is tested: only that our clusters are as good as the peers' that we outrun."""
    for results in small_run("speed"), stored:
        quality = results("speed_quality", "measure", "peer")
        objective, ari = quality.loc["k-means objective per row"], quality.loc["mixture's ARI"]
        assert (objective.ours <= 1.02 * objective.theirs).all()
        assert (ari.ours >= ari.theirs - 0.02).all() and (ari.ours > 0.4).all()
