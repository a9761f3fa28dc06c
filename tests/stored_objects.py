"""One small object of each kind that can be saved. Run this file to add missing fixtures.

A fixture of a released format version is never written again.
"""

from pathlib import Path

import vsm
from vsm import _archive

FIXTURES = Path(__file__).parent / "fixtures"
TEXTS = ["The cats sat on café mats", "", "Cats and 猫 sat", "A cat"]


def build():
    tokenizer = vsm.Tokenizer(stop_words=["the", "a"], stemmer=None)
    corpus = vsm.Corpus.from_texts(
        TEXTS, names=["one", "two", "three", "four"], tokenizer=tokenizer
    )
    documents, words = vsm.term_document(corpus), vsm.word_word(corpus, 2, decay="linear")
    stems = vsm.Corpus.from_texts(TEXTS, tokenizer=vsm.Tokenizer(stemmer="english"))
    decomposition = vsm.svd(vsm.Matrix([[0, 3], [4, 0], [0, 0]], [10, 20, 30]))
    return {
        "corpus": corpus,
        "statistics": vsm.Statistics.of(documents),
        "term-document": documents,
        "word-word": words,
        "weights": vsm.ppmi(vsm.word_word(stems, 1, dtype="float32"), alpha=0.75),
        "id-corpus": vsm.Corpus.from_ids([[2, 0], [1]], names=[7, 3]),
        "array-svd": vsm.svd([[0, 3], [4, 0]]),
        "slice": words.select(["sat", "cats"]),
        "svd": decomposition,
        "dense-vectors": decomposition.vectors(),
        "sparse-vectors": vsm.Vectors(documents),
        "index": vsm.Index.build(TEXTS, tokenizer=tokenizer, store_text=True),
        "hybrid-index": vsm.Index.build(corpus, ranking="hybrid", dim=2),
    }


if __name__ == "__main__":
    folder = FIXTURES / f"v{_archive.VERSION}"
    folder.mkdir(exist_ok=True)
    for name, stored in build().items():
        if not (folder / f"{name}.vsm").exists():
            stored.save(folder / f"{name}.vsm")
