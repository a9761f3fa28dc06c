"""300 components of a float32 PPMI matrix: against SciPy's and scikit-learn's solvers."""

from functools import partial

import numpy as np
from scipy.sparse.linalg import svds

import vsm
from bench import core, corpora
from bench.harness import Work, measure, race

K, TOL = 300, 1e-3


def weights(text, dtype=np.float32):
    return vsm.ppmi(vsm.word_word(core.read(text), core.WINDOW, dtype=dtype))


def ours(tol, text):
    matrix = weights(text)
    return Work(lambda: vsm.svd(matrix, K, tol=tol), lambda d: d.s)


def scipys(solver, tol, text):
    values = weights(text).values.copy()
    return Work(
        lambda: svds(values, K, tol=tol, solver=solver, random_state=0),
        lambda f: np.sort(f[1])[::-1],
    )


def randomized(text):
    from sklearn.utils.extmath import randomized_svd

    values = weights(text).values.copy()
    return Work(lambda: randomized_svd(values, K, random_state=0), lambda factors: factors[1])


def run(options):
    text = options.text or corpora.standard("all")
    exact = measure(scipys, "propack", 0, text)

    def agree(_, values):
        error = float(np.abs(values / exact.summary - 1).max())
        return f"error {error:.1e}" + ", not within 0.1%" * (error > TOL)

    # Each solver also gets a looser tolerance, near the edge of 0.1% on all.txt.
    contenders = {
        "vsm": partial(ours, TOL),
        "vsm, `tol=0.03`": partial(ours, 0.03),
        "ARPACK": partial(scipys, "arpack", 0),
        "ARPACK, `tol=0.1`": partial(scipys, "arpack", 0.1),
        "PROPACK": exact,
        "PROPACK, `tol=0.06`": partial(scipys, "propack", 0.06),
        "scikit-learn, randomized": randomized,
    }
    rows = race(f"SVD, k = {K}", contenders, text, agree=agree)
    if "not" in rows[0]["Result"]:
        raise AssertionError(f"vsm's singular values have {rows[0]['Result']}")
    yield "svd", rows
