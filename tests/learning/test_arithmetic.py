"""The parts written here in numpy, against slow or well-known versions."""

import numpy as np
import pytest

from calibration.learning.network import Network, gradients
from calibration.learning.pairs import Pair
from calibration.learning.tf_idf import BUCKETS, TfIdf, _counts, _tf_idf
from tests.learning.small_world import safety_rows


@pytest.mark.parametrize("shapes", [[(4, 6), 6, (6, 3), 3], [(6, 6), 6, (6, 3), 3, (2, 2, 3), 6]])
def test_gradients_match_finite_differences(shapes):
    random = np.random.default_rng(0)
    network = Network(*(random.standard_normal(shape) for shape in shapes))
    features, targets = random.standard_normal((6, 4)), np.eye(3)[random.integers(3, size=6)] * random.random((6, 1))

    def loss():
        return -(targets * np.log(network.probabilities(features))).sum() / 6

    for part, slope in zip(network, gradients(network, features, targets, np.ones((2, 6, 6))), strict=True):
        for at in np.ndindex(part.shape):
            before = loss()
            part[at] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(slope[at], abs=1e-4)


def test_tf_idf_matches_scikit_learn_on_each_block(models):
    from sklearn.feature_extraction.text import TfidfTransformer

    pairs = [Pair(**row) for row in safety_rows()]
    fitted = TfIdf.fit(pairs, np.arange(len(pairs)) % 2, np.ones(len(pairs)))
    ours = _tf_idf(_counts(pairs), fitted.terms, fitted.rarity).toarray()
    for block in range(3):
        own = fitted.terms // BUCKETS == block
        theirs = TfidfTransformer().fit_transform(_counts(pairs)[:, fitted.terms[own]]).toarray()
        np.testing.assert_allclose(ours[:, own], theirs, atol=1e-5)
