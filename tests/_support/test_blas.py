"""These tests cover each BLAS that is loaded. `tools/port blas` runs them with more of those."""

import os
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.sparse.linalg
from support import run_python
from threadpoolctl import ThreadpoolController, threadpool_limits

import vsm
from vsm._native import topk
from vsm._support import parallel
from vsm._support.parallel import Context

BLAS = ThreadpoolController().select(user_api="blas")
VALUES = np.random.default_rng(0).random((300, 200))


def limits():
    return {library.num_threads for library in BLAS.lib_controllers}


@pytest.fixture(autouse=True)
def _four_threads_and_no_thread_in_control():
    limiter = threadpool_limits(4, "blas")
    with BLAS.select(user_api=[]).limit():
        pass
    try:
        if limits() != {4}:
            pytest.skip("needs a BLAS whose threads can be set to four")
        yield
    finally:
        with BLAS.select(user_api=[]).limit():
            limiter.restore_original_limits()


@contextmanager
def call_on_another_thread(count):
    """Start a call, and provide a function that ends it and returns the limits that it last saw."""
    started, ending = threading.Event(), threading.Event()

    def call():
        before = parallel._blas_limits(per_thread=True)
        with parallel.blas_threads(count):
            started.set()
            assert ending.wait(60)
            seen = limits()
        assert parallel._blas_limits(per_thread=True) == before
        return seen

    # The thread outlives its call, as those of a server do.
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(call)
        assert started.wait(60)
        try:
            yield lambda: ending.set() or future.result()
        finally:
            ending.set()


@pytest.mark.parametrize(("users", "n_jobs"), [(1, 3), (2, 3), (3, 2), (3, 1)])
@pytest.mark.parametrize("solver", ["lapack", "arpack", "propack"])
def test_svd_uses_the_lower_of_the_users_limit_and_n_jobs(monkeypatch, solver, users, n_jobs):
    module, name = (np.linalg, "svd") if solver == "lapack" else (scipy.sparse.linalg, "svds")
    seen, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: seen.append(limits()) or real(*a, **k))
    with threadpool_limits(users):
        vsm.svd(VALUES[:40, :30], 1, solver=solver, n_jobs=n_jobs)
        assert limits() == {users}
    assert seen[0] == {min(users, n_jobs)}
    assert limits() == {4}


def test_the_threads_of_a_call_have_its_limit():
    before = set(threading.enumerate())
    with parallel.blas_threads(1):
        assert list(Context(3).map(lambda _: limits(), range(6))) == [{1}] * 6
        assert parallel.interruptible(limits) == {1}
    assert limits() == {4}
    assert set(threading.enumerate()) <= before  # threadpoolctl may register a dummy for each


@pytest.mark.parametrize("counts", [(1, 1), (1, 2), (2, 1), (3, 9)], ids=str)
@pytest.mark.parametrize("last", [0, 1])
def test_overlapping_calls_keep_a_limit_until_the_last_restores_it(counts, last):
    with call_on_another_thread(counts[0]) as first, call_on_another_thread(counts[1]) as second:
        ends = [first, second]
        assert max(ends[1 - last]()) <= counts[1 - last]
        assert max(ends[last]()) <= counts[last]
        assert limits() == {4}
        with threadpool_limits(3):  # Neither thread has stayed in control.
            assert limits() == {3}


def test_many_svds_at_once_leave_the_limit_as_it_was():
    def job(number):
        solver = ["krylov", "lapack"][number % 2]
        return vsm.svd(VALUES[:60, :40], 1, solver=solver, n_jobs=1 + number % 3).s[0]

    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(job, range(24)))
        assert limits() == {4}
    np.testing.assert_allclose(found, np.linalg.norm(VALUES[:60, :40], 2), 1e-3)


def test_an_interrupted_search_restores_the_limit_while_its_traceback_is_kept(monkeypatch):
    class Interrupted:
        def finish(self):
            assert limits() == {1}
            raise KeyboardInterrupt

    monkeypatch.setattr(topk, "Heaps", lambda *arguments: Interrupted())
    monkeypatch.setattr(topk, "search_estimates", lambda *arguments: None)
    with pytest.raises(KeyboardInterrupt) as kept:
        vsm.nearest(VALUES, k=2, n_jobs=1)
    assert limits() == {4}, kept


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_a_call_gets_the_users_limit():
    with call_on_another_thread(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about forking a process that has threads
        if not (child := os.fork()):
            os._exit(limits() != {4})
    assert os.waitpid(child, 0)[1] == 0


def test_scipys_blas_is_loaded_only_by_its_solvers_and_is_then_limited():
    code = """
import sys, numpy, threadpoolctl, vsm
from vsm.decomposition import solvers
values = numpy.random.default_rng(0).random((40, 30))
vsm.svd(values, 1, solver="krylov")
print("scipy.linalg" in sys.modules)
solve = solvers.solve_with_scipy
def watched(*arguments):
    factors = solve(*arguments)
    found = threadpoolctl.ThreadpoolController().select(user_api="blas").info()
    print(max(library["num_threads"] for library in found))
    return factors
solvers.solve_with_scipy = watched
vsm.svd(values, 1, solver="arpack", n_jobs=1)
"""
    loaded_by_scipy_sparse = run_python(
        "import sys, scipy.sparse; print('scipy.linalg' in sys.modules)"
    )
    assert run_python(code) == [*loaded_by_scipy_sparse, "1"]
