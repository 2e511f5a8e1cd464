def test_a_small_run_clears_its_floors(small_run):
    result = small_run("default_method")
    assert (result("default_method", "table").ours[["iris", "penguins"]] > 0.85).all()
    assert (result("default_method_planted").ours[:2] > 0.9).all()
    idle, words = result("default_method_idle"), result("default_method_words")
    assert (idle["complete: ours"] > 0.6).all() and (idle["done: ours"] > 0.6).all()
    assert (words.ours > words.StepMix - 0.05).all()


def test_the_stored_suite_clears_its_floors(stored):
    assert stored("default_method_complete", "tables").low["all"] > 0
    ours = stored("default_method", "table").ours
    assert ours.mean() > 0.32 and ours["penguins"] > 0.96 and ours["olive"] > 0.92
    planted, idle, words = (stored(f"default_method_{part}") for part in ("planted", "idle", "words"))
    assert (planted.ours > planted["best peer"] - 0.1).all()
    assert (idle["complete: ours"] > idle["complete: k-means"] - 0.1).all()
    assert (words.ours > words.StepMix - 0.05).all()
    confidence = stored("default_method_confidence", "gaps", "tables")["nine in ten at most"]
    assert confidence["block, fresh fit", "all"] <= 0.1
    ratings = stored("default_method_ratings", "ratings").loc[["as given", "shuffled", "centred"]]
    assert (ratings["sign of clusters"] < 0).all() and (ratings["smallest cluster"] >= 20).all()
