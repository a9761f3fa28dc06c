"""HashingVectorizer."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer as TheirHashingVectorizer

from vsm._base.types import Sparse
from vsm._native import hashing
from vsm._runtime.context import Context
from vsm.counting import terms
from vsm.sklearn import _analysis, _host
from vsm.sklearn._transformers import weigh

_DTYPES = np.float64, np.float32, np.int64, np.int32


class HashingVectorizer(_host.DropIn, TheirHashingVectorizer, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """scikit-learn's HashingVectorizer, with the same parameters and results, on all cores.

    With h the signed 32-bit MurmurHash3 of a term's UTF-8, the term adds the sign of h to column
    ``abs(h) % n_features``. By default each row is then scaled to length 1. Nothing is kept between
    calls, so a stream of any length can be transformed batch by batch.

    Examples
    --------
    >>> HashingVectorizer(n_features=4, norm=None).transform(["pie, pie"]).toarray().tolist()
    [[0.0, 0.0, -2.0, 0.0]]
    """

    def transform(self, X: Iterable[Any]) -> Sparse:
        """Return the hashed counts, with a row for each document."""
        if cause := self._unusual_setting():
            _host.log_python(self, cause)
            return super().transform(X)
        if isinstance(X, str) or self.ngram_range[0] > self.ngram_range[1]:
            return super().transform(X)  # which raises
        scaled = self.norm is not None and np.dtype(self.dtype).kind != "f"
        width, alternating = int(self.n_features), bool(self.alternate_sign)
        columns = terms.ColumnSpec(width, np.float64 if scaled else self.dtype, alternating)

        found = _analysis.read(self, X, hashing=True)
        if isinstance(found, _analysis.Many):
            rows = terms.count_hashed(*found, columns, Context.of())
        elif len(found.offsets) == 1:
            return super().transform([])  # which raises
        else:
            keys = hashing.word_keys(*terms.as_utf8(found.terms), width, alternating)
            rows = terms.count_few(keys, found.offsets, columns)
        if self.binary:
            rows.values.fill(1)
        result = _host.matrix(rows, width)
        if self.norm is not None:
            weigh(
                terms.CsrArrays(result.data, result.indices, result.indptr), None, False, self.norm
            )
        return result

    def _unusual_setting(self) -> str | None:
        """Name a setting whose result, or error, only scikit-learn's own code can give."""
        if not isinstance(self.n_features, (int, np.integer)) or not 0 < self.n_features < 2**31:
            return f"n_features={self.n_features!r}"
        if np.dtype(self.dtype) not in _DTYPES:
            return f"dtype={self.dtype!r}"
        if self.norm not in ("l2", "l1", None):
            return f"norm={self.norm!r}"
        return "its own _get_hasher" if _host.overridden(self, ("_get_hasher",)) else None
