"""300 components of a float32 PPMI matrix, against the solvers of SciPy, scikit-learn and R."""

from functools import partial

import numpy as np
from scipy.sparse.linalg import eigsh, svds

import vsm
from bench import core, corpora, floors
from bench.cache import prepared
from bench.checks import SVD_TOLERANCE, singular_value_error
from bench.harness import Peer
from bench.process import Work

K = 300
STEP = f"SVD, k = {K}"
GEMM_SIDE = 3000


def weights(text):
    return vsm.ppmi(vsm.word_word(core.read(text), core.WINDOW, dtype=np.float32))


def array(text):
    return weights(text).values.copy()


def ours(text):
    matrix = weights(text)
    return Work(lambda: vsm.svd(matrix, K, tol=SVD_TOLERANCE), lambda found: found.s)


def descending(values):
    return np.sort(np.abs(values))[::-1]


def scipys(solver, tol, text):
    values = prepared(array, text)
    return Work(
        lambda: svds(values, K, tol=tol, solver=solver, random_state=0),
        lambda factors: descending(factors[1]),
    )


def symmetric(tol, basis, text):
    """Use the eigenvalues of the symmetric matrix, whose magnitudes are its singular values."""
    values = prepared(array, text)
    start = np.random.default_rng(0).standard_normal(values.shape[0], np.float32)
    return Work(
        lambda: eigsh(values, K, tol=tol, ncv=min(basis, len(start)), v0=start),
        lambda factors: descending(factors[0]),
    )


def randomized(text):
    from sklearn.utils.extmath import randomized_svd

    values = prepared(array, text)
    return Work(lambda: randomized_svd(values, K, random_state=0), lambda factors: factors[1])


def in_r(solver, tol, basis, text):
    """Start R and send it the matrix. Only the time from a request to its answer is measured."""
    values = prepared(array, text)
    integers = np.concatenate([values.shape[:1], values.indptr, values.indices], dtype=np.int32)
    data = integers.tobytes() + values.data.astype(float).tobytes()
    r, ask = core.start_r("svd.R", data, solver, K, tol, basis)

    def summary(answer):
        return descending(np.array(answer.split(), float))

    return Work(lambda: ask(b"."), summary, pid=r.pid, close=r.communicate)


def floor(runner, text):
    """Count the arithmetic of a basis of 2 K vectors, and divide it by the rate of GEMM."""
    values, m = prepared(array, text), 2 * K
    n = values.shape[0]
    products, orthogonalising, combining = 2 * values.nnz * m, 2 * n * m * m, 2 * n * m * K
    operations = products + orthogonalising + combining
    rate = floors.rate(runner, floors.multiplying, GEMM_SIDE)
    row = {"Step": STEP, "GFLOP": operations / 1e9, "GEMM, GFLOP/s": rate / 1e9}
    return row | floors.beside_vsm(runner, STEP, operations / rate)


def run(runner):
    text = runner.text or corpora.standard("all")
    arpack = Peer(partial(scipys, "arpack", 0))

    def agree(ours, theirs):
        return singular_value_error(runner.result_of(arpack, text), ours, theirs)

    # The default tolerances ask for far more than 0.1%, so the tuned solvers get looser ones. There
    # is little room above these: on all.txt, Lanczos residuals of 0.017 still leave errors of 4%.
    contenders = {
        "vsm": ours,
        "SciPy's `svds`, ARPACK": arpack,
        "SciPy's `svds`, PROPACK": Peer(partial(scipys, "propack", 0)),
        "SciPy's `eigsh`, tuned": Peer(partial(symmetric, 0.005, 700)),
        "irlba, tuned": Peer(partial(in_r, "irlba", 0.0005, 450), "r-irlba"),
        "RSpectra, tuned": Peer(partial(in_r, "RSpectra", 0.005, 700), "r-RSpectra"),
        "scikit-learn, randomized": Peer(randomized, "scikit-learn"),
    }
    yield "svd", runner.compare(STEP, contenders, text, agree=agree)
    if runner.ours and runner.wants("floors"):
        yield "svd-floor", [floor(runner, text)]
