import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from vsm._native import products
from vsm._support import arrays, tuning
from vsm._support.arrays import aligned_zeros
from vsm._support.parallel import Context
from vsm.decomposition.lanczos import Basis
from vsm.decomposition.operators import panel_width

DTYPES = [np.float32, np.float64]


def small_integers(shape, dtype, random):
    """Return an aligned array whose sums of products are exact."""
    array = aligned_zeros(shape, dtype)
    array[:] = random.integers(-4, 5, shape)
    return array


@pytest.mark.usefixtures("every_vector_path")
@given(st.sampled_from(DTYPES), st.integers(1, 4), st.integers(0, 40), st.integers(1, 1100))
def test_panel_kernels_equal_numpy(dtype, n_panels, start, n_rows):
    random, width, level = np.random.default_rng(n_rows), panel_width(dtype), tuning.VECTOR_LEVEL
    rows, n_out = slice(start, start + n_rows), (n_panels + 1) // 2
    stack = small_integers((n_panels, rows.stop + 3, width), dtype, random)
    panel = small_integers(stack.shape[1:], dtype, random)
    factor = small_integers((n_out, n_panels * width, width), dtype, random)
    matrix = np.hstack(stack)
    assert_array_equal(products.inner(stack, panel, rows, level), matrix[rows].T @ panel[rows])

    expected = panel.copy()
    expected[rows] += matrix[rows] @ factor[0]
    products.update(stack, factor[0], rows, level, panel)
    assert_array_equal(panel, expected)

    matrix[rows, : n_out * width] = matrix[rows] @ np.hstack(factor)
    products.rotate(stack, factor, rows, level)
    assert_array_equal(np.hstack(stack), matrix)


@pytest.mark.parametrize("dtype", DTYPES)
def test_panels_of_any_rank_extend_the_basis_and_are_rebuilt_from_it(n_jobs, dtype):
    random, width, eps = np.random.default_rng(0), panel_width(dtype), np.finfo(dtype).eps
    basis, full = Basis(300, 6, dtype, 0, Context(n_jobs)), random.normal(size=(300, width))
    for panel in (
        full,
        full @ random.normal(size=(width, width)),
        np.zeros((300, width)),
        np.outer(random.normal(size=300), np.ones(width)),
        full + 1e-4 * random.normal(size=(300, width)),
        random.normal(size=(300, width)) * np.logspace(0, -12, width),
    ):
        basis.panels[basis.size] = panel
        coefficients = basis.append(max(basis.size - 1, 0))
        vectors = np.hstack(basis.panels[: basis.size])
        assert_allclose(vectors.T @ vectors, np.eye(vectors.shape[1]), atol=100 * eps)
        assert_allclose(vectors @ coefficients, panel, atol=100 * eps * np.abs(panel).max() + 1e-15)


def test_the_vectors_take_their_memory_from_the_basis(monkeypatch):
    def truncating(*arguments):
        # NumPy 2.6 traces an array that shrinks in place as if both sizes were held at once.
        panels = arrays.truncated(*arguments)
        tracemalloc.reset_peak()
        return panels

    monkeypatch.setattr("vsm.decomposition.lanczos.truncated", truncating)
    random, k = np.random.default_rng(0), 40
    panels = small_integers((8, 20_000, panel_width(np.float32)), np.float32, random)
    coefficients = small_integers((len(panels) * panels.shape[2], k), np.float64, random)
    tracemalloc.start()
    try:
        basis = Basis(panels.shape[1], len(panels), np.float32, 0, Context(1))
        basis.panels[:] = panels
        vectors = basis.vectors(coefficients)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert_array_equal(vectors, np.hstack(panels) @ coefficients)
    assert peak < panels.nbytes + vectors.nbytes / 2
