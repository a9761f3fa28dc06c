import numpy as np
import scipy.stats

from vsm.linguistics.significance import q_values


def test_q_values_are_scipys():
    p_values = (np.random.default_rng(0).random(500) ** 3).round(3)  # with ties and zeros
    np.testing.assert_allclose(q_values(p_values), scipy.stats.false_discovery_control(p_values))
