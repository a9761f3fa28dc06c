"""The truncated singular value decomposition."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from vsm._support import checks, parallel, stored
from vsm._support.archive import Reader, Writer
from vsm._support.arrays import check_fits, frozen
from vsm._support.budget import Size
from vsm._support.labels import Labels
from vsm._support.parallel import Context, thread_count
from vsm._support.types import Array, FilePath, Floats, Json, Splitter
from vsm.decomposition.operators import StoredMatrix, as_operator
from vsm.decomposition.solvers import Factors, decompose
from vsm.matrix import Provenance, Table, Traced, as_table
from vsm.vectors.labelled import Vectors, dense_vectors

_FIRST_GUESS = 64  # how many components are computed first when `energy` decides their number


class SVD(Traced):
    """The leading components of A = U S Vᵀ. Make one with `svd`.

    Examples
    --------
    >>> d = svd([[3, 0], [0, 4], [0, 0]])
    >>> d.s.tolist(), d.energy.tolist()
    ([4.0, 3.0], [0.64, 1.0])
    """

    _kind = "svd"
    _u: Array
    _s: Array
    _v: Array
    _energy: Floats
    _rows: Labels
    _columns: Labels

    def __init__(self, *arguments: object, **options: object) -> None:
        raise TypeError("use vsm.svd(matrix, k)")

    @property
    def u(self) -> Array:
        """The left singular vectors, as columns.

        `svd` makes each one's entry of largest magnitude positive. `T` keeps the same signs.
        """
        return self._u.view()

    @property
    def s(self) -> Array:
        """The singular values, in descending order."""
        return self._s.view()

    @property
    def vt(self) -> Array:
        """The right singular vectors, as rows."""
        return self._v.T

    @property
    def energy(self) -> Floats:
        """The cumulative share of the whole matrix's squared Frobenius norm."""
        return self._energy.view()

    @property
    def rows(self) -> Labels:
        """The labels of the matrix's rows."""
        return self._rows

    @property
    def columns(self) -> Labels:
        """The labels of the matrix's columns."""
        return self._columns

    @property
    def T(self) -> "SVD":
        """The decomposition of the transpose. Its `vectors` gives a vector for each column."""
        factors, provenance = Factors(self._v, self._s, self._u), self._provenance.transposed()
        return _labelled(factors, self._energy, (self._columns, self._rows), provenance)

    def vectors(self, power: float = 1.0, *, drop: int = 0) -> Vectors:
        """Return the rows' vectors, U · S^power, without the first `drop` components.

        A power of 1 keeps the rows' dot products, and 0 gives U itself.

        Examples
        --------
        >>> svd([[3, 0], [0, 4]]).vectors().values.tolist()
        [[0.0, 3.0], [4.0, 0.0]]
        """
        power = checks.real("power", power, 0, 4)
        drop = checks.integer("drop", drop, 0, len(self._s) - 1)
        values = self._u[:, drop:] * self._s[drop:] ** self._s.dtype.type(power)
        return dense_vectors(values, self._rows, replace(self._provenance, power=power, drop=drop))

    def project(self, *, rows: Any = None, columns: Any = None) -> Array:
        """Fold in new rows, as rows · V, or new columns, as columnsᵀ · U.

        The result has one row for each, in the space of ``vectors()`` or ``T.vectors()``.
        Labelled input is aligned by label, and labels that the decomposed matrix lacks are ignored.
        Input that is known to be weighted differently from that matrix is a ValueError. So are
        new documents whose idf is their own: weight them with the training set's `statistics`.

        Examples
        --------
        >>> svd([[3, 0], [0, 4]]).project(rows=[[3, 0]]).tolist()
        [[0.0, 3.0]]
        """
        if (rows is None) == (columns is None):
            raise ValueError("pass either rows or columns")
        if rows is not None:
            table = as_table(rows, "rows", vector=True)
            values, axes = table.aligned(self._columns, "each row"), self._v
        else:
            table = as_table(columns, "columns", vector=True)
            by_row = table if table.is_vector else table.transposed()
            values, axes = by_row.aligned(self._rows, "each column"), self._u
        self._check_weights(table, "rows" if columns is None else "columns")
        with parallel.blas_threads(thread_count(None)):
            projected: Array = values @ axes
        return projected[0] if table.is_vector else projected

    def _check_weights(self, table: Table, axis: str) -> None:
        def values_of(provenance: Provenance, is_integer: bool) -> str | None:
            are_counts = provenance.counts or provenance.blocks or is_integer
            return provenance.derived or ("raw counts" if are_counts else None)

        ours = values_of(self._provenance, False)
        theirs = values_of(table.provenance, table.values.dtype.kind != "f")
        if ours and theirs and ours != theirs:
            raise ValueError(
                f"this SVD was computed from {ours}, but it is asked to project {theirs}; "
                "weight the new rows or columns in the same way as the decomposed matrix"
            )
        own_idf, trained = table.provenance.own_idf, self._provenance.own_idf
        if ours and own_idf and table.provenance.words != axis:
            # Without a record of the training idf, only its number of documents can be compared.
            n_documents = len(self._rows if axis == "rows" else self._columns)
            if own_idf != (trained or [n_documents, *own_idf[1:]]):
                raise ValueError(
                    "these documents were weighted with their own idf, and the decomposed ones "
                    "with another; weight them with statistics=vsm.Statistics.of(training_counts)"
                )

    def __repr__(self) -> str:
        return (
            f"<SVD: {len(self._s):,} components of {len(self._rows):,} × {len(self._columns):,}, "
            f"{self._energy[-1]:.1%} of the energy>"
        )

    def _write(self, file: Writer) -> Json:
        for name in "u", "s", "v", "energy":
            file.array(name, getattr(self, f"_{name}"))
        return {**stored.write_axes(file, self._rows, self._columns), "settings": self._record()}

    def _read(self, file: Reader, fields: Json, tokenizer: Splitter | None) -> None:
        self._provenance = Provenance.from_settings(fields["settings"])
        k = checks.integer("the number of components", file.shape("u")[-1], 1)
        self._u, self._v = (stored.read_floats(file, name, [None, k]) for name in ("u", "v"))
        self._s, self._energy = (stored.read_floats(file, name, [k]) for name in ("s", "energy"))
        self._rows, self._columns = stored.read_axes(file, fields, len(self._u), len(self._v))


def svd(
    matrix: Any,
    k: int | None = None,
    *,
    energy: float | None = None,
    solver: str = "auto",
    tol: float = 1e-3,
    seed: int = 0,
    memory: Size = None,
    scratch: FilePath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> SVD:
    """Return the k largest components of A = U S Vᵀ, the best approximation of that rank.

    Parameters
    ----------
    matrix : Matrix, or a SciPy sparse or NumPy array
        The result is float32 if the matrix is float32, and otherwise float64.
    k : int, optional
        How many components, at most the smaller side; by default, all.
    energy : float, optional
        Keep the fewest components whose Σ s² reaches this share of Σ A², but at most `k`.
    solver : {"auto", "krylov", "lapack", "arpack", "propack"}
        "auto" uses dense LAPACK for a tiny matrix, and otherwise a block Krylov solver. The last
        two are SciPy's. If their result fails a check, the call warns and uses "krylov".
    tol : float
        The relative error allowed in each singular value. It is an error if it is not reached.
        Errors at the level of float64 rounding in the largest value are always allowed.
    seed : int
        Seeds the random start.
    memory, scratch
        As in `Corpus.from_texts`. The matrix is read in place. The budget must hold the result,
        and about 2.5 × k more vectors, each with the length of the shorter side.
    n_jobs : int, optional
        The number of threads; by default, all cores.
    progress : bool
        Show a progress bar on standard error.

    Examples
    --------
    >>> svd([[3, 0, 0], [0, 4, 0], [0, 0, 1]], energy=0.9)
    <SVD: 2 components of 3 × 3, 96.2% of the energy>
    """
    table = as_table(matrix, "matrix")
    energy = None if energy is None else checks.positive("energy", energy, 1)
    context = Context.of(n_jobs, progress, memory, scratch)
    operator = as_operator(table.values, context)
    limit = min(operator.shape) if k is None else min(checks.integer("k", k, 1), *operator.shape)
    shape = sum(operator.shape), 1 if energy else limit
    check_fits("the result", shape, operator.dtype, "lower k")
    solve = partial(decompose, operator, context=context, solver=solver, tol=tol, seed=seed)
    if energy is None:
        factors = solve(limit)
    else:
        # LAPACK computes every component, however few it is asked for.
        first = limit if solver == "lapack" else min(_FIRST_GUESS, limit)
        factors = _with_energy(solve, operator, energy, first, limit)
    shares = _shares(operator, factors.s)
    return _labelled(factors, shares, (table.rows, table.columns), table.provenance)


def _labelled(factors: Factors, energy: Floats, axes: Sequence[Labels], source: Provenance) -> SVD:
    """Make an SVD of the factors of a matrix with these rows and columns."""
    result = SVD.__new__(SVD)
    result._u, result._s, result._v, result._energy = map(frozen, (*factors, energy))
    (result._rows, result._columns), result._provenance = axes, source
    return result


def _shares(matrix: StoredMatrix, s: Array) -> Floats:
    """Return the share of the matrix's energy that the first 1, 2, … components hold."""
    if not matrix.energy:
        return np.ones(len(s))
    squares = np.square(s.astype(np.float64) * matrix.scale)
    return np.asarray(np.minimum(np.cumsum(squares) / matrix.energy, 1))


def _with_energy(
    solve: Callable[[int], Factors], matrix: StoredMatrix, energy: float, k: int, limit: int
) -> Factors:
    """Solve for k components and then for more, until they hold this share of the energy."""
    target = energy - (1e-6 if matrix.dtype == np.float32 else 1e-12)  # allows for rounding
    while True:
        factors = solve(k)
        shares = _shares(matrix, factors.s)
        if shares[-1] >= target or k == limit:
            u, s, v = factors.first(int(np.searchsorted(shares, target)) + 1)
            return Factors(np.ascontiguousarray(u), s, np.ascontiguousarray(v))
        # No later component holds more than the last one, so at least this many are missing.
        last = (float(factors.s[-1]) * matrix.scale) ** 2 / matrix.energy
        missing = min((target - shares[-1]) / max(last, 1e-300), limit)
        k = max(2 * k, k + math.ceil(1.5 * missing))
        # From about a quarter of the components on, computing all of them costs little more.
        k = limit if 4 * k >= min(matrix.shape) else min(k, limit)
