import numpy as np
import pytest
import scipy.linalg
import scipy.sparse

import vsm


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1), ("f8", 1), ("f8", 1e200)])
def test_the_rotation_is_scipys_on_the_shared_labels(dtype, scale):
    a, b = np.random.default_rng(0).standard_normal((2, 12, 4)).astype(dtype)
    source = vsm.Vectors(b * scale, list("abcdefghijkl"))
    aligned = source.align(vsm.Vectors(a * scale, list("xyzlkjihgfed")))
    rotation, _ = scipy.linalg.orthogonal_procrustes(b[3:], a[:2:-1])
    assert (aligned.labels, aligned.values.dtype) == (source.labels, dtype)
    np.testing.assert_allclose(aligned.values / scale, b @ rotation, atol=1e-5)


def test_too_few_shared_labels_are_refused():
    with pytest.raises(ValueError, match="1 shared labels do not fix a rotation in 2 dimensions"):
        vsm.Vectors(np.eye(2), ["a", "b"]).align(vsm.Vectors(np.eye(2), ["a", "c"]))


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (vsm.Vectors(np.eye(2), ["x", "y"]), "no label in common"),
        (vsm.Vectors(np.ones((2, 3)), ["a", "b"]), "2 dimensions cannot be rotated onto ones of 3"),
        (vsm.Vectors(scipy.sparse.csr_array(np.eye(2)), ["a", "b"]), "needs dense vectors"),
    ],
)
def test_vectors_that_cannot_be_aligned_are_refused(other, message):
    with pytest.raises(ValueError, match=message):
        vsm.Vectors(np.eye(2), ["a", "b"]).align(other)
