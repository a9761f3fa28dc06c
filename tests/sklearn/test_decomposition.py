import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import decomposition as theirs

from vsm.sklearn import TruncatedSVD


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize("shape", [(500, 350), (350, 500)])
def test_unsorted_and_repeated_indices_give_scikit_learns_result(shape, mapped, tune, tmp_path):
    tune(GRAIN=2048)
    random = np.random.default_rng(0)
    indices = random.integers(shape[1], size=20 * shape[0], dtype=np.int32)
    data = 1e6 * random.random(len(indices))
    if mapped:
        np.save(tmp_path / "data.npy", data)
        data = np.load(tmp_path / "data.npy", mmap_mode="r")
    X = scipy.sparse.csr_matrix((data, indices, 20 * np.arange(shape[0] + 1)), shape)
    before, ours = X.indices.copy(), TruncatedSVD(5, algorithm="arpack")
    rows = ours.fit_transform(X)
    assert_array_equal(X.indices, before)
    assert X.indices.flags.writeable
    assert X.indptr.flags.writeable

    expected = theirs.TruncatedSVD(5, algorithm="arpack", random_state=0).fit(X.toarray())
    assert_allclose(ours.singular_values_, expected.singular_values_, rtol=1e-10)
    assert_allclose(ours.components_, expected.components_, atol=1e-4)
    assert_allclose(rows, X @ ours.components_.T, atol=1e-6)
    assert_allclose(ours.explained_variance_, rows.var(axis=0), rtol=1e-10)


def test_an_index_out_of_range_is_an_error():
    X = scipy.sparse.csr_matrix(np.eye(3))
    X.indices[1] = 7
    with pytest.raises(ValueError, match="out of range"):
        TruncatedSVD(1).fit(X)
