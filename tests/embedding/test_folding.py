import pickle
from functools import cache

import numpy as np
import pytest

import vsm
from vsm.folding import _ridge

N_WORDS, DIM = 120, 6
WORDS = [f"w{i}" for i in range(N_WORDS)]


@cache
def language():
    """Return unit vectors, and texts whose words are close after a rotation of the middle one's.

    So averaging a word's contexts points the wrong way, and a fitted map can undo that.
    """
    random = np.random.default_rng(0)
    values = random.standard_normal((N_WORDS, DIM))
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    odds = np.exp(6 * values @ -values.T)
    texts = {}
    for word, row in zip(WORDS, odds / odds.sum(axis=1, keepdims=True), strict=True):
        texts[word] = [f"{a} {word} {b}" for a, b in random.choice(WORDS, (40, 2), p=row)]
    return vsm.Vectors(3 * values, WORDS), texts


def fitted(known=WORDS, **options):
    vectors, texts = language()
    corpus = vsm.Corpus.from_texts(text for word in known for text in texts[word])
    return vsm.Folding(vsm.Vectors(vectors[known], known), corpus, window=1, **options)


def test_words_left_out_of_the_fit_are_inferred_where_averaging_fails():
    (vectors, texts), folding = language(), fitted(WORDS[20:])
    for word in WORDS[:20]:
        inferred = folding.infer(texts[word], word)
        assert vsm.cosine(inferred, vectors[word]) > 0.9
        assert np.linalg.norm(inferred) == pytest.approx(3)
        assert vsm.cosine(vectors[" ".join(texts[word]).split()[::3]].mean(0), vectors[word]) < 0


def test_only_the_contexts_count_and_not_the_words_own_vector():
    folding = pickle.loads(pickle.dumps(fitted()))
    expected = folding.infer(["w1 new w2"], "new")
    np.testing.assert_allclose(folding.infer(iter(["w9 W1 W0, w2 w8", "w5"]), "W0"), expected)
    np.testing.assert_allclose(folding.infer(["w0 w0 w2"], "w0"), folding.infer(["x w2"], "x"))
    assert not np.allclose(folding.infer(["w2 new w1"], "new"), expected)


def test_threads_change_nothing(monkeypatch):
    monkeypatch.setattr(vsm.folding, "_BLOCK", 16)
    a, b = (fitted(n_jobs=n).infer(["w1 x w2"], "x") for n in (1, 7))
    np.testing.assert_array_equal(a, b)


def test_vectors_from_a_file_may_have_other_words_than_the_corpus(tmp_path):
    vectors, texts = language()
    vsm.Vectors(vectors[[*WORDS[::-1], "w1"]], [*WORDS[::-1], "Extra"]).export(tmp_path / "v.txt")
    lists = [text.split() for word in WORDS for text in texts[word]] + [["unknown", "w1"]]
    folding = vsm.Folding(
        vsm.Vectors.read(tmp_path / "v.txt"), vsm.Corpus.from_tokens(lists), window=1
    )
    inferred = folding.infer([["Extra", "x", "Extra"]], "x")
    assert inferred.dtype == np.float32
    assert vsm.cosine(inferred, -vectors["w1"]) > 0.5


def test_the_penalty_is_the_one_that_cross_validation_prefers():
    random = np.random.default_rng(0)
    x = random.standard_normal((30, 20))
    y = x @ random.standard_normal((20, 3)) + 3 * random.standard_normal((30, 3))

    def solved(penalty):
        inverse = np.linalg.inv(x.T @ x + penalty * np.eye(20)) @ x.T
        return np.square(y - x @ inverse @ y).sum() / (30 - np.trace(x @ inverse)) ** 2, inverse @ y

    _, best = min(map(solved, np.square(x).sum() / 20 * np.logspace(-3, 1, 17)))
    np.testing.assert_allclose(_ridge(x.T @ x, x.T @ y, np.square(y).sum(), 30), best)


@pytest.mark.parametrize(
    ("texts", "error", "message"),
    [
        (["w1 w2"], ValueError, "'x' is in none of the texts"),
        (["y x z"], ValueError, "no word within 1 tokens of 'x' has a vector"),
        ("w1 x", TypeError, "texts"),
        ([], ValueError, "no documents"),
    ],
)
def test_bad_texts_are_named(texts, error, message):
    with pytest.raises(error, match=message):
        fitted().infer(texts, "x")


def test_bad_vectors_and_corpora_are_named():
    vectors, corpus = language()[0], vsm.Corpus.from_texts(["a b"])
    for arguments, message in [
        ((vectors, corpus), r"no word of the corpus has a vector: the corpus has \['a', 'b'\]"),
        ((vectors, vsm.Corpus.from_texts(["w1", "w2"])), "nothing to fit"),
        ((vectors, vsm.Corpus.from_ids([[0, 1]])), "only ids"),
        ((vsm.Vectors(vsm.word_word(corpus)), corpus), "needs dense vectors"),
    ]:
        with pytest.raises(ValueError, match=message):
            vsm.Folding(*arguments)


def test_a_word_that_is_in_the_texts_is_not_called_absent():
    vectors, texts = language()
    tokenizer = vsm.Tokenizer(stop_words=["the"], stemmer=lambda word: word.removesuffix("s"))
    folding = vsm.Folding(vectors, vsm.Corpus.from_texts(texts["w1"], tokenizer=tokenizer))
    text = ["w1 the new glass w2"]
    # "glas" is the stem, and stemming it again would give "gla".
    np.testing.assert_array_equal(folding.infer(text, "glas"), folding.infer(text, "Glass"))
    with pytest.raises(ValueError, match="'the' is never counted"):
        folding.infer(text, "the")
    with pytest.raises(ValueError, match="'new glass' is not one token but 2"):
        folding.infer(text, "new glass")


def test_a_pickle_has_only_the_words_that_have_vectors():
    texts = ["sweet cherry pie", "sweet plum pie", "big data sets"]
    corpus = vsm.Corpus.from_texts([*texts, "zebra pie"])
    data = pickle.dumps(vsm.Folding(vsm.embed(texts, min_count=1), corpus))
    assert b"cherry" in data
    assert b"zebra" not in data
