import pytest


def test_a_small_run_clears_its_floors(small_run):
    result = small_run("default_method")
    assert (result("default_method", "table").ours[["iris", "penguins"]] > 0.85).all()
    assert (result("default_method_planted").ours > 0.6).all()
    words = result("default_method_words")
    assert (words.ours > words.StepMix - 0.05).all()
    assert abs(result("default_method_confidence_pooled", "tables")["too sure by"]["suite"]) < 0.1


def test_the_stored_clusters_clear_their_floors(stored):
    assert stored("default_method_complete", "tables").low["all"] > 0
    ours = stored("default_method", "table").ours
    assert ours["penguins"] > 0.96 and ours["olive"] > 0.92
    planted, words = stored("default_method_planted"), stored("default_method_words")
    assert (planted.ours > planted["best peer"] - 0.1).all()
    assert (words.ours > words.StepMix - 0.05).all()


def test_the_stored_confidence_is_true_and_its_table_adds_up(stored):
    lines = stored("default_method_confidence")
    assert list(lines.claimed - lines["true"]) == pytest.approx(list(lines["too sure by"]), abs=1e-5)
    pooled = stored("default_method_confidence_pooled", "tables").loc[["suite", "surveys"]]
    assert (pooled["too sure by"].abs() <= 0.03).all()
    assert (pooled["nine in ten at most"] <= [0.1, 0.12]).all()
