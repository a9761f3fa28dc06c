"""Generated input, and conversions between vsm's objects and those of vsm.reference."""

import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
from hypothesis import strategies as st

import vsm

N_WORDS = 6
TRICKY = (
    "aAbZ19_ \n\t\0'’.$-=éÉßİıΣσςǅ\u212a\u0301\u0338\u093f\u094dह我\uf900\U00020000😀"
    "\u200c\u200d\u00ad\u200b\ufeff\ufe0f\ud800\u1100\u1161\u11a8\u037e\u2adc\u00a0\x02\x7f"
)
texts = st.one_of(
    st.text(st.sampled_from(TRICKY), max_size=25),
    st.text(st.characters(), max_size=25),
    st.text(st.sampled_from("abcAB1_ '.é"), min_size=40, max_size=200),
)
id_documents = st.lists(st.lists(st.integers(-1, N_WORDS - 1), max_size=25), min_size=1, max_size=8)


@st.composite
def arrays(draw, values=(0, 0, 0, 1, 1, 2, 3, 40, 5000), most=7):
    shape = draw(st.integers(1, most)), draw(st.integers(1, most))
    cells = st.lists(
        st.sampled_from(values), min_size=shape[0] * shape[1], max_size=shape[0] * shape[1]
    )
    return np.reshape(draw(cells), shape)


def run_python(code, **environment):
    """Return the words that a program prints in a new process."""
    command = [sys.executable, "-c", code]
    result = subprocess.run(
        command, capture_output=True, text=True, timeout=120, env=os.environ | environment
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def corpus_of(documents, n_words=N_WORDS):
    rows = [np.array(document, np.int64) for document in documents]
    return vsm.Corpus.from_ids(rows, vocabulary=range(n_words))


def documents_of(corpus):
    return [corpus.ids[start:stop].tolist() for start, stop in pairwise(corpus.offsets)]


def words_of(corpus):
    return [[corpus.vocabulary[i] for i in document] for document in documents_of(corpus)]


def both_ways(tokenizer, text):
    """Return a text's tokens with spaces between them. A call and a Corpus must give the same."""
    tokens = tokenizer(text)
    assert words_of(vsm.Corpus.from_texts([text, "end"], tokenizer=tokenizer))[0] == tokens
    return " ".join(tokens)


def zipf_documents(n_documents, length, n_words, seed=0):
    random = np.random.default_rng(seed)
    sizes = random.integers(0, length, n_documents)
    return [((n_words + 1) ** random.random(size)).astype(int) - 2 for size in sizes]


def as_dicts(array):
    return {i: {j: x for j, x in enumerate(row) if x} for i, row in enumerate(array.tolist())}


def as_array(dicts, shape):
    array = np.zeros(shape)
    for i, row in dicts.items():
        array[i, list(row)] = list(row.values())
    return array


def dense(matrix):
    """Return a Matrix's values, which must be canonical, as a NumPy array."""
    values = matrix.values
    fresh = type(values)((values.data, values.indices, values.indptr), shape=values.shape)
    assert fresh.has_canonical_format
    assert values.indices.dtype == values.indptr.dtype
    return values.toarray()


def assert_same(a, b):
    assert (a.rows, a.columns) == (b.rows, b.columns)
    assert a.values.dtype == b.values.dtype
    np.testing.assert_array_equal(dense(a), dense(b))
