import numpy as np
import pytest
from scipy.optimize import check_grad, minimize

from afa_lib.beyond.segments import prototypes
from afa_lib.beyond.segments.prototypes import Prototypes, Stage, descend, imitate


@pytest.mark.parametrize(
    "stage", [Stage(1.0, 0.0, False, 5), Stage(0.4, 0.5, True, 5), Stage(0.4, 1.0, True, 5)]
)
def test_the_gradient_equals_finite_differences(stage, monkeypatch):
    errors = []

    def checked(loss, first, **options):
        errors.append(check_grad(lambda flat: loss(flat)[0], lambda flat: loss(flat)[1], first))
        return minimize(loss, first, **options)

    monkeypatch.setattr(prototypes, "minimize", checked)
    monkeypatch.setattr(prototypes, "_snapped", lambda numbers, grid=None: numbers)
    rng = np.random.default_rng(0)
    start = Prototypes(rng.normal(size=(4, 3)), rng.normal(size=4), np.array([0, 1, 1, 2]))
    descend(start, rng.normal(size=(40, 3)), rng.normal(size=(40, 3)), stage)
    assert errors[0] < 1e-4


def test_imitation_recovers_nearest_centres():
    rng = np.random.default_rng(0)
    points, centres = rng.normal(size=(500, 3)), rng.normal(size=(4, 3))
    labels = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
    assert (imitate(points, labels, np.arange(4)).scores(points).argmax(axis=1) == labels).mean() > 0.98


def test_the_order_of_summation_changes_no_bit():
    rng = np.random.default_rng(0)
    points, payoff, order = rng.normal(size=(400, 5)), rng.normal(size=(400, 3)), rng.permutation(400)
    start = Prototypes(rng.normal(size=(4, 5)), np.zeros(4), np.array([0, 1, 1, 2]))
    one, other = (
        descend(start, points[rows], payoff[rows], Stage(0.4, 1.0, True, 60)) for rows in (slice(None), order)
    )
    assert (one.slopes == other.slopes).all()
