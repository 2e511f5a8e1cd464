from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from afa_lib import pairwise_f1
from afa_lib.clustering.metrics import agreement, matching_numbers


@pytest.mark.parametrize("seed", range(5))
def test_scores_equal_their_definitions(seed):
    rng = np.random.default_rng(seed)
    classes, labelings = rng.choice(list("abc"), 40), rng.integers(0, 4, (3, 40))
    labelings[2] = 0
    scores = agreement(classes, labelings)
    for line, labels in enumerate(labelings):
        pairs = [(classes[i] == classes[j], labels[i] == labels[j]) for i, j in combinations(range(40), 2)]
        precision = np.mean([same_class for same_class, same_cluster in pairs if same_cluster])
        recall = np.mean([same_cluster for same_class, same_cluster in pairs if same_class])
        f = 2 * precision * recall / (precision + recall)
        assert (pairwise_f1(classes, labels), scores["F"][line]) == pytest.approx((f, f))
        assert scores["ARI"][line] == pytest.approx(adjusted_rand_score(classes, labels), abs=1e-12)
        assert scores["NMI"][line] == pytest.approx(normalized_mutual_info_score(classes, labels), abs=1e-12)


def test_matching_numbers_undo_a_renumbering():
    previous, labels = np.array([0, 0, 1, 1, 2, -1]), np.array([2, 2, 0, 0, 1, 1])
    assert matching_numbers(labels, previous, 3)[labels].tolist() == [0, 0, 1, 1, 2, 2]
