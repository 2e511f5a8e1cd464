import numpy as np


def test_every_job_finishes(small_run, stored):
    """No time is tested: only that no job was given up."""
    assert small_run("waits")("waits", "job").index.tolist() == ["help", "ask"]
    assert np.isfinite(stored("waits").now).all() and len(stored("waits")) > 10
