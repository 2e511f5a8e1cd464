import pytest

pytest.importorskip("econml")
NAME = "learning_from_experiments"


def test_the_stored_logs_clear_their_floors(stored):
    rates = stored(f"{NAME}_rates", "event").rate
    assert rates.filter(like="holds the").min() >= 0.9
    assert rates.filter(regex="no effect.*(proven|evidence=2)").max() <= 0.05
    assert stored(f"{NAME}_gains", "tables", "method").low["all", "evidence=1"] > 0
    leads = stored(f"{NAME}_leads", "tables", "setting", "rival").loc["all"]
    assert (leads.high["evidence=0"] > 0).all() and (leads.lead["untested"] > 0).all()
    assert stored(f"{NAME}_hillstrom", "case", "method").low["two actions", "evidence=0"] > 0


def test_a_small_run_clears_its_floors(small_run):
    rates = small_run(NAME)(f"{NAME}_rates", "event").rate
    assert rates["holds the gain"] >= 0.75 and rates["no effect, yet segmented at evidence=2"] <= 0.2
