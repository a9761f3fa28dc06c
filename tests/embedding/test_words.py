import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.preprocessing import normalize
from support import dense, zipf_documents

import vsm

PLAIN = {"spelling": 0, "power": 0.5}
TEXTS = [" ".join(f"w{i + 1}" for i in ids) for ids in zipf_documents(300, 40, 60)]


def test_it_is_the_documented_formula(tune):
    tune(SMALL_CORPUS=0)
    corpus = vsm.Corpus.from_texts(TEXTS, min_count=5)
    counts = [
        vsm.word_word(corpus, 10, decay="linear", close_gaps=True, subsample=0.03, seed=3),
        vsm.word_word(corpus, 2, decay="harmonic", direction="left"),
        vsm.word_word(corpus, 2, decay="harmonic", direction="right"),
    ]
    wide, left, right = (dense(vsm.ppmi(block, alpha=0.75)) for block in counts)
    rows = corpus.vocabulary.counts[:, None] ** 0.1 * np.hstack([wide, left / 2, right / 2])
    u, s, _ = np.linalg.svd(rows, full_matrices=False)
    expected = u[:, 1:9] * s[1:9] ** 0.5
    options = {"subsample": 0.03, "seed": 3, "narrow_window": 2, "narrow_weight": 0.5}
    vectors = vsm.embed(TEXTS, 8, tol=1e-4, **options, **PLAIN)
    assert (vectors.labels, vectors.values.dtype) == (corpus.vocabulary, np.float32)
    assert_allclose(vsm.cosine(vectors, vectors), vsm.cosine(expected, expected), atol=1e-3)


@pytest.mark.parametrize("memory", [None, "200MB"])
@pytest.mark.parametrize("is_sorted", [True, False])
def test_rare_words_are_projected_on_the_axes_of_the_core(tune, is_sorted, memory):
    tune(SMALL_CORPUS=0, CORE_DIMENSIONS=1, GRAIN=64)
    texts = [" ".join(f"w{i + 1}" for i in ids) for ids in zipf_documents(400, 40, 400)]
    corpus = vsm.Corpus.from_texts(texts, min_count=2)
    commonest = list(corpus.vocabulary)
    if not is_sorted:
        corpus = vsm.Corpus.from_texts(texts, vocabulary=sorted(commonest))
    assert (corpus.counts >= 70).sum() < 80 < len(commonest) / 2  # so the core has 20 × 4 words

    def block(n_contexts, *window, **options):
        weights = vsm.ppmi(vsm.word_word(corpus, *window, **options), alpha=0.75)
        return dense(weights.select(columns=commonest[:n_contexts]))

    wide = block(160, 10, decay="linear", close_gaps=True, subsample=0.03)
    sides = [block(80, 1, direction=side) for side in ("left", "right")]
    rows = corpus.counts[:, None] ** 0.1 * np.hstack([wide, *sides])
    core = rows[[corpus.vocabulary.index(word) for word in commonest[:80]]]
    _, s, vt = np.linalg.svd(core, full_matrices=False)
    expected = rows @ vt[1:5].T / s[1:5] ** 0.5
    vectors = vsm.embed(corpus, 4, subsample=0.03, min_count=2, tol=1e-5, memory=memory, **PLAIN)
    assert vectors.labels == corpus.vocabulary
    assert_allclose(vsm.cosine(vectors, vectors), vsm.cosine(expected, expected), atol=2e-3)
    lengths = np.linalg.norm(vectors.values, axis=1) / np.linalg.norm(expected, axis=1)
    assert_allclose(lengths, lengths[0], rtol=2e-3)


def test_words_of_one_topic_and_one_role_are_nearest():
    random = np.random.default_rng(0)
    texts = [
        " ".join(f"{role}{topic}{random.integers(6)}" for role in "abc" * 5)
        for topic in random.integers(0, 8, 2000)
    ]
    vectors = vsm.embed(texts, 24)
    for word in vectors:
        assert {other[:2] for other, _ in vectors.most_similar(word, topn=5)} == {word[:2]}


def test_a_small_corpus_uses_the_expected_counts_of_subsampling():
    corpus = vsm.Corpus.from_texts(TEXTS, min_count=1)
    counts = corpus.vocabulary.counts
    chances = np.minimum(np.sqrt(0.03 / (counts / counts.sum())), 1)
    stays = chances @ counts / counts.sum()
    between = [scipy.stats.binom.pmf(range(3), trials, stays) for trials in range(12)]
    decay = [weight for weight in np.dot(between, [1, 2 / 3, 1 / 3]) if weight >= 0.05]
    pairs = dense(vsm.word_word(corpus, len(decay), decay=decay)) * np.outer(chances, chances)
    expected = vsm.svd(vsm.ppmi(pairs, alpha=0.75), 9).vectors(0.5, drop=1)
    options = {"window": 3, "subsample": 0.03, "narrow_weight": 0, "emphasis": 0, "min_count": 1}
    found = vsm.embed(corpus, 8, **options, **PLAIN)
    assert len(decay) > 3
    assert_allclose(
        vsm.cosine(found, found), vsm.cosine(expected.values, expected.values), atol=0.02
    )


def test_nine_of_ten_neighbours_survive_a_new_seed_on_a_small_corpus():
    texts = [" ".join(f"w{i}" for i in ids) for ids in zipf_documents(1500, 60, 1500)]
    models = [vsm.embed(texts, 30, seed=seed) for seed in (0, 1)]
    kept = [
        len(set.intersection(*({other for other, _ in m.most_similar(word)} for m in models)))
        for word in models[0].labels[::10]
    ]
    assert np.mean(kept) >= 9


@pytest.mark.parametrize("limit", [0, 10**9], ids=["sampled", "expected"])
def test_texts_and_their_corpus_give_the_same_at_any_thread_count(limit, tune, pools):
    tune(GRAIN=256, SMALL_CORPUS=limit, CORE_DIMENSIONS=1)
    expected = vsm.embed(iter(TEXTS), 1, min_count=30, n_jobs=1)
    assert set(pools) <= {1}
    found = vsm.embed(vsm.Corpus.from_texts(TEXTS), 1, min_count=30, n_jobs=7)
    assert 7 in pools
    assert (found.labels, found.settings) == (expected.labels, expected.settings)
    assert_array_equal(found.values, expected.values)


def test_counts_are_pruned_and_embedded():
    counts = vsm.word_word(vsm.Corpus.from_texts(TEXTS))
    vectors = vsm.embed(counts, 8, min_count=30, emphasis=0, tol=1e-4, **PLAIN)
    expected = vsm.svd(vsm.ppmi(counts.prune(30), alpha=0.75), 9).vectors(0.5, drop=1)
    assert vectors.labels == expected.labels
    assert_allclose(vectors.values, expected.values, atol=1e-3)
    assert vsm.embed(counts.T.select(columns=counts.columns[:4]), 8).values.shape[1] == 3


@pytest.mark.parametrize("strength", [1, 0.3])
def test_words_borrow_by_the_documented_formula(strength):
    random = np.random.default_rng(0)
    stems = ["".join(random.choice(list("abcdefgh"), random.integers(3, 9))) for _ in range(25)]
    words = [stem + ending for stem in stems for ending in ("", "ing", "ed")]
    texts = [" ".join(random.choice(words, 30)) for _ in range(100)]
    plain = vsm.embed(texts, 6, spelling=0)
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4))
    alike = cosine_similarity(vectorizer.fit_transform(plain.labels))
    np.fill_diagonal(alike, 0)
    is_clear = np.diff(np.sort(alike)[:, -11:-9]).ravel() > 1e-9  # no tie for the tenth place
    is_clear |= (alike > 0).sum(axis=1) <= 10
    alike[alike < np.sort(alike)[:, [-10]]] = 0
    sums = alike * cosine_similarity(plain.values).clip(0) @ normalize(plain.values)
    lengths = np.linalg.norm(plain.values, axis=1) / (np.linalg.norm(sums, axis=1) + 0.5)
    expected = plain.values + strength * lengths[:, None] * sums
    assert is_clear.sum() > 50
    found = vsm.embed(texts, 6, spelling=strength).values
    assert_allclose(found[is_clear], expected[is_clear], atol=1e-5)


def test_a_rare_form_joins_its_stem_and_a_word_that_only_looks_alike_does_not():
    random = np.random.default_rng(0)
    topics = {"walking": "a", "walked": "a", "stable": "b", "table": "c", "other": "d"}
    texts = [
        " ".join([*(f"{topic}{i}" for i in random.integers(40, size=4)), word])
        for word, topic in topics.items()
        for _ in range(5 if word == "walked" else 300)
    ]
    before, after = (vsm.embed(texts, 30, spelling=spelling) for spelling in (0, 1))
    assert after.similarity("walked", "walking") > before.similarity("walked", "walking") + 0.05
    assert after.similarity("table", "stable") < before.similarity("table", "stable") + 0.03


@pytest.mark.parametrize(("limit", "window"), [(10**7, 10), (3000, 7), (1, 5)])
def test_the_default_window_narrows_as_the_text_grows(monkeypatch, limit, window):
    monkeypatch.setattr(vsm.embedding, "_WIDEST_UP_TO", limit)
    assert vsm.embed(["a b c"] * 2000, 2).settings["embed"]["window"] == window


def test_a_small_vocabulary_gives_fewer_dimensions():
    assert vsm.embed(["a b c"] * 5).values.shape == (3, 2)


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ("a b", {}, TypeError, "not one str"),
        (["a b"], {}, ValueError, "min_count=5 removes every word"),
        (["a", "b"] * 5, {}, ValueError, "nothing to embed"),
        (TEXTS, {"dim": 0}, ValueError, "dim must be at least 1"),
        (TEXTS, {"window": 10**9}, ValueError, "window must be at most"),
        (vsm.Corpus.from_texts(TEXTS), {"tokenizer": str.split}, ValueError, "is tokenized"),
        (vsm.term_document(vsm.Corpus.from_texts(TEXTS)), {}, ValueError, "word-word counts"),
        (vsm.ppmi(np.eye(2)), {}, ValueError, "not weights"),
    ],
)
def test_bad_input(source, options, error, message):
    with pytest.raises(error, match=message):
        vsm.embed(source, **options)


def test_counts_may_be_a_plain_array():
    counts = vsm.word_word(vsm.Corpus.from_texts(TEXTS)).values
    expected = vsm.embed(vsm.Matrix(counts), 5).values
    assert_array_equal(vsm.embed(counts, 5).values, expected)
    assert_array_equal(vsm.embed(counts.toarray(), 5).values, expected)


def test_a_text_with_none_of_the_words_has_nothing_to_embed():
    with pytest.raises(ValueError, match="nothing to embed"):
        vsm.embed(vsm.Corpus.from_texts(["x"], vocabulary=["a"]), min_count=0)
