"""Prints a digest of each kernel's result on fixed input, to compare one platform with another.

Logarithms come from each platform's C library, and the SVD from its BLAS, so those are rounded.
Some platforms lack scikit-learn, so the kernels behind `vsm.sklearn` are called directly.
"""

import hashlib
import random

import numpy as np

import vsm
from vsm._native import hashing, intern, terms
from vsm._support.parallel import Context
from vsm.decomposition.operators import Transposed, as_operator, times
from vsm.text import ngrams


def show(name: str, *arrays: np.ndarray) -> None:
    """Print one digest."""
    print(name, hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16])


draw = random.Random(0)
words = ["".join(draw.choices("abcdeÉß'猫İ", k=draw.randint(1, 15))) for _ in range(3000)]
frequencies = [1 / rank for rank in range(1, len(words) + 1)]
texts = [" ".join(draw.choices(words, frequencies, k=draw.randint(0, 90))) for _ in range(4000)]

corpus = vsm.Corpus.from_texts(texts, min_count=2)
show("ids", corpus.ids, corpus.offsets)
documents = vsm.term_document(corpus)
windows = vsm.word_word(corpus, 3, decay=[0.7, 0.2, 0.1], subsample=1e-3, close_gaps=True)
for name, values in {"documents": documents.values, "windows": windows.values}.items():
    show(name, values.indptr, values.indices, values.data)
characters = vsm.Corpus.from_tokens(list(text) for text in texts[:500])
spellings = intern.pack(list(characters.vocabulary))
form = ngrams.Form(shortest=1, longest=3, spaced=False, keep_short=False)
every_id = np.arange(len(characters.vocabulary), dtype=np.int32)
symbols = ngrams.Symbols(characters.ids.copy(), characters.offsets.copy(), spellings, every_id)
grams = ngrams.of(symbols, form, Context.of(), in_order=True)
show("n-grams", *terms.count_rows(grams.ids, grams.offsets, grams.numbers, grams.n_terms, False))
width = 1 << 20
keys = hashing.ngram_keys(characters.ids, characters.offsets, spellings, form, width, True)
word_keys = hashing.word_keys(*grams.spell(np.arange(grams.n_terms)), width, True)
show("hashing", word_keys, *terms.count_rows(*keys, None, width, True))
show("tokens", vsm.Corpus.from_tokens(text.split() for text in texts).ids)
joining = vsm.Tokenizer(phrases=vsm.phrases(corpus, min_count=2, threshold=0.3))
show("phrases", vsm.Corpus.from_texts(texts, tokenizer=joining).ids)
index = vsm.Index.build(texts[:3000])
index.add(texts[3000:])
hits = [hit for found in index.search_many(texts[:200]) for hit in found]
show("search", np.array(hits, np.float32))
for weights in (vsm.tfidf(documents), vsm.bm25(documents), vsm.ppmi(windows)):
    show(weights.settings["weighting"]["scheme"], weights.values.data.astype(np.float32))
panel = np.random.default_rng(0).random((windows.shape[1], 40))
operator = as_operator(windows.values, Context.of())
show("product", times(operator, times(Transposed(operator), panel)))
for name, rows in {"sparse top-k": windows, "dense top-k": panel}.items():
    show(name, *(array for found in vsm.nearest(rows, metric="dot") for array in found))
print("svd", *(f"{value:.5g}" for value in vsm.svd(windows, 4, solver="krylov", tol=1e-8).s))
