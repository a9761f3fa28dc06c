import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import zipf_documents

import vsm
from vsm import reference
from vsm.search import best

WORDS = [f"{stem}{i}{end}" for i, stem in enumerate(["r", "naï", "猫"] * 30) for end in ("", "ing")]
DOCUMENTS = [[WORDS[word] for word in row] for row in zipf_documents(150, 14, len(WORDS), 0)]
QUERIES = [
    [WORDS[word] for word in row] for row in zipf_documents(12, 7, len(WORDS), 1) if len(row)
]


def build(documents, **options):
    return vsm.Index.build(vsm.Corpus.from_tokens(documents), ranking="best", **options)


def all_scores(index, query):
    hits = dict(index.search(query, len(index)))
    return np.array([hits.get(name, 0) for name in index.names])


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-300)


def by_definition(documents, query, dim, k1, b):
    """Follow docs/formulas.md with dense arrays, for words that have no other spellings."""
    n, lengths = len(documents), np.array([len(document) for document in documents])
    words = sorted(set().union(*documents))
    counts = np.array([[row[word] for word in words] for row in map(Counter, documents)])
    asked, df = np.array([query.count(word) for word in words]), (counts > 0).sum(axis=0)
    idf = np.log(1 + (n - df + 0.5) / (df + 0.5))
    w = idf * np.sqrt((counts.sum(axis=0) + 1) / (df + 0.5))
    half = k1 * (1 - b + b * lengths / lengths.mean())
    x, q = counts / half[:, None], w * asked

    rows, k = unit(x / (x + 1) * w), min(2 * dim, np.count_nonzero(lengths) // 5)
    _, s, vt = np.linalg.svd(rows, full_matrices=False)
    axes = vt[:k].T * np.sqrt(1 - np.arange(k) / k)
    energy, vectors = (s[:k] ** 2).sum() / np.count_nonzero(lengths), unit(rows @ axes)

    first = x / (x + 1) @ q
    pool = [d for d in np.argsort(-first, kind="stable")[:100] if first[d]]
    x, vectors = x[pool], vectors[pool]
    similarity = np.maximum(vectors @ vectors.T, 0) ** 2
    near = similarity * (similarity >= np.sort(similarity)[:, -11:][:, :1] - 1e-12)
    expanded = x + near @ x / near.sum(axis=1, keepdims=True)
    placed, terms = np.zeros_like(x), {word: word for word in query if word in words}
    for row, d in zip(placed, pool, strict=True):
        for word in terms:
            close, early = reference.placement(documents[d], word, terms, dict.fromkeys(terms, 1))
            row[words.index(word)] = close / (close + half[d]) + early
    room = lengths[pool] / (lengths[pool] + 16)
    scores = (expanded / (expanded + 1) @ q + 0.5 * room * (placed @ q)) / first[pool[:2][-1]]
    doubt = first[pool[:10][-1]] / first[pool[0]]
    latent = min(energy, 0.5) * np.maximum(vectors @ (unit(q) @ axes), 0)
    scores += 4 * doubt * latent * np.sqrt(2 / (1 + lengths.mean() / lengths[pool]))
    trust = np.exp(8 * scores)
    scores += 2 * doubt * similarity @ trust / trust.sum()
    literal = (x / (x + 1) + 0.5 * placed) @ (idf * asked)
    scores += scores.max() * (np.isclose(literal, literal.max()) & x[:, asked > 0].all(axis=1))
    everything = first * 2 ** np.floor(np.log2(scores.min() / first[pool[-1]] / 2))
    everything[pool] = scores
    return everything


@pytest.mark.parametrize(("dim", "k1", "b"), [(100, 1.5, 0.75), (4, 0.9, 0.4)])
def test_the_scores_follow_the_formulas(dim, k1, b):
    letters = {word: chr(0x100 + i) for i, word in enumerate(WORDS)}
    documents = [[letters[word] for word in document] for document in DOCUMENTS]
    index = build(documents, dim=dim, k1=k1, b=b)
    for query in [*QUERIES[:5], DOCUMENTS[3] + DOCUMENTS[4], WORDS[:1]]:
        query = [letters[word] for word in query]
        expected = by_definition(documents, query, dim, k1, b)
        assert_allclose(all_scores(index, query), expected, atol=2e-3)


def test_a_word_matches_its_other_forms_without_a_stemmer():
    texts = ["Parlament", "Kirschkuchen", "des Parlaments", "Daten"]
    assert [n for n, _ in vsm.Index.build(texts, ranking="best").search("parlament")] == [0, 2]


@pytest.mark.parametrize("language", [None, "english"])
@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("regulaton", 0),
        ("protiens", 0),
        ("http response", 1),
        ("parse_http_response", 1),
        ("user name", 2),
        ("getUserName", 2),
        ("openZipFile", 3),
        ("open_zip_file", 3),
    ],
)
def test_misspelt_words_and_the_parts_of_names_match(language, query, name):
    texts = ["regulation of proteins", "parseHttpResponse", "get_user_name", "open a zip file"]
    index = vsm.Index.build(texts, ranking="best", language=language)
    found, score = index.search(query)[0]
    assert found == name
    assert sum(dict(index.explain(query, name)).values()) == pytest.approx(score)


@pytest.mark.parametrize("query", ["piont", "pount", "pont", "daxta", "мсот", "мист"])
def test_one_slip_matches_a_word_that_shares_no_fragment(query):
    index = vsm.Index.build(["floating point", "big data", "мост"], ranking="best")
    assert [name for name, _ in index.search(query)] == ["pdм".index(query[0])]


def test_a_word_has_the_weight_of_its_closest_spelling():
    index = build([["parliament"], *[["parliaments"]] * 3])
    # BM25's idf for 1 of 4 documents, times the burstiness of a word that occurs once.
    expected = np.log(1 + 3.5 / 1.5) * np.sqrt(2 / 1.5)
    assert_allclose(index._snapshot.ranking._terms({"parliament": 1}).weights, [expected])


def test_one_slip_stands_for_its_corrections_alone():
    index = vsm.Index.build(["point paint pointer", "big data"], ranking="best")
    # A word of three letters is left alone.
    assert index._snapshot.ranking.spellings({"pxint": 4, "bgi": 1}) == {"paint": 3, "point": 3}
    assert index._snapshot.ranking.spellings({"pointr": 4}) == {"point": 3, "pointer": 3}
    assert index._snapshot.ranking.spellings({"poinnt": 4}) == {"point": 3}


def test_a_corrected_word_also_stands_for_the_compounds_that_contain_it():
    index = vsm.Index.build(["point checkpoints", "big data"], ranking="best")
    # The query accounts for 4 of the compound's 11 letters.
    spelled = index._snapshot.ranking.spellings({"poin": 4})
    assert spelled == pytest.approx({"point": 3, "checkpoints": 3 * (4 / 11) ** 2})


@pytest.mark.parametrize(
    ("language", "typed", "right", "other"),
    [
        ("english", "tpying", "typing", "copying"),
        ("english", "loggign", "logging", "login"),
        ("english", "warnigns", "warnings", "assigning"),
        ("german", "Zeitugnen", "Zeitungen", "Zeit"),
        ("russian", "язкые", "языке", "мост"),
    ],
)
def test_a_slip_is_corrected_before_stemming(language, typed, right, other):
    index = vsm.Index.build([other, right], ranking="best", language=language, store_text=True)
    for each in (index, pickle.loads(pickle.dumps(index))):
        assert [name for name, _ in each.search(typed)] == [1]
        assert each.snippet(typed, 1).marked() == f"*{right}*"


def test_a_search_leaves_no_trace_in_a_saved_index():
    index = vsm.Index.build(["typing"], ranking="best", language="english")
    before = pickle.dumps(index)
    assert index.search("tpyed")
    assert pickle.dumps(index) == before


def test_a_word_of_four_letters_matches_a_long_compound_and_one_of_three_does_not():
    index = build([["haus", "eis"], ["krankenhausverwaltung", "eisenbahnstrecke"]])
    # The word accounts for 4 of the compound's 21 letters.
    expected = {"haus": 1, "krankenhausverwaltung": (4 / 21) ** 2 / 2, "eis": 1}
    assert index._snapshot.ranking.spellings({"haus": 1, "eis": 1}) == pytest.approx(expected)


def test_a_misspelt_word_stands_for_the_words_that_the_documents_have_now():
    index = vsm.Index.build(["cherry pie", "big data"], ranking="best", store_text=True)
    index.add(["striped zebras"], refit=False)
    assert [name for name, _ in index.search("zebrs")] == [2]
    # This is two slips away. The two words have 5 letters in common, and 7 + 6 in all.
    spelled = index._snapshot.ranking.spellings({"zebrxxs": 2, "pie": 1, "xxxx": 1})
    assert spelled == pytest.approx({"zebras": 2 * (10 / 13) ** 2, "pie": 1})
    index.remove([2], refit=False)
    assert index.search("zebrs") == []


FILLER = [f"w{i}" for i in range(20)]


def first_hits(documents, query, **options):
    """Return the first hit by "bm25" and by "best"."""
    indexes = (vsm.Index.build(documents, ranking=r, **options) for r in ("bm25", "best"))
    return [index.search(query)[0][0] for index in indexes]


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        (["new", *FILLER, "york"], [*FILLER[:3], "new", "york", *FILLER[3:]]),
        ([*FILLER, "new", "york"], ["new", "york", *FILLER]),
    ],
)
@pytest.mark.parametrize("query", ["new york", "new york hotels"])
def test_the_same_words_count_for_more_together_or_at_the_start(worse, better, query):
    plain, scores = (
        all_scores(vsm.Index.build([" ".join(worse), " ".join(better), "hotels"], ranking=r), query)
        for r in ("bm25", "best")
    )
    assert plain[0] == plain[1]
    assert scores[0] < scores[1]


def test_a_page_is_found_by_its_title_among_those_that_repeat_its_words():
    pages = {
        "text": [" ".join(FILLER) + " plum jam" * 2, " ".join(FILLER)],
        "title": ["Toast", "Plum jam"],
    }
    assert first_hits(pages, "plum jam", weights={"title": 1.5}) == [0, 1]


def test_characters_and_their_pairs_keep_their_order():
    filler = "一二三四五六七八九十"
    assert first_hits([f"{filler}。北京", f"北京。{filler}"], "北京") == [0, 1]


def test_the_heaviest_field_comes_first_and_the_scale_of_the_weights_changes_no_place():
    pages = {"text": ["c a", "b"], "title": ["a b", None], "note": ["d", "a"]}
    index = vsm.Index.build(pages, weights={"title": 2.5, "note": 1}, ranking="best")
    index.add({"note": ["d"], "title": ["a b"], "text": ["c a"]})
    (part,) = index._snapshot.documents.parts
    found = ["".join("abcd"[i] for i in part.segment.sequence(d)) for d in range(3)]
    assert found == ["abcad", "ba", "abcad"]
    # In the second document, whose length is 2 against a mean of 6, the two words are adjacent.
    ranking, half = index._snapshot.ranking, 1.5 * (0.25 + 0.75 * 2 / 6)
    placed = ranking._placement(ranking._terms({"a": 1, "b": 1}), np.array([1]))
    assert_allclose(placed, [[1 / (1 + half) + 8 / 9, 1 / (1 + half) + 1]])


def test_a_corpus_keeps_the_places_of_the_words_that_it_has_pruned():
    corpus = vsm.Corpus.from_texts(["a rare b", "a b", "a b"], min_count=2)
    (part,) = vsm.Index.build(corpus, ranking="best")._snapshot.documents.parts
    assert part.segment.sequence(0).tolist() == [0, -1, 1]


def test_the_memory_of_a_query_grows_with_its_length_and_not_with_the_square():
    words = list(map(str, range(5000)))
    index = build([words, words[::2], ["x"]])
    tracemalloc.start()
    hits, peak = index.search(words), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [name for name, _ in hits] == [0, 1]
    assert peak < len(words) ** 2


def test_without_placement_bm25s_first_hit_stays_first_if_it_has_every_word(monkeypatch):
    monkeypatch.setattr(best.Best, "recipe", best.Mixture(placement=0))
    index, plain = build(DOCUMENTS), vsm.Index.build(vsm.Corpus.from_tokens(DOCUMENTS))
    n_checked = 0
    for query in filter(None, (document[:3] for document in DOCUMENTS)):
        (name, score), *others = plain.search(query, 2)
        if set(query) <= set(DOCUMENTS[name]) and all(other < score for _, other in others):
            assert index.search(query)[0][0] == name
            n_checked += 1
    assert n_checked > 50


def test_bm25s_first_hit_does_not_stay_first_if_it_lacks_a_misspelt_word():
    index = build([["cherry"], ["cherry", "zebras"], ["big", "data"]])
    assert [name for name, _ in index.search(["cherry", "zebrs"])] == [1, 0]


def test_equal_documents_tie_and_the_earlier_wins():
    index = build(DOCUMENTS[:30] * 3)
    for query in QUERIES:
        scores = all_scores(index, query).reshape(3, -1)
        assert (scores == scores[0]).all()
    assert [name for name, _ in build([["a", "b"]] * 150).search(["a"], 150)] == list(range(150))


def test_neither_the_threads_nor_a_filter_change_a_score(tune):
    tune(GRAIN=64)
    whole = build(DOCUMENTS, n_jobs=1).search_many(QUERIES, 150, n_jobs=1)
    index, odd = build(DOCUMENTS, n_jobs=7), set(range(1, 150, 2))
    assert index.search_many(QUERIES, 150, n_jobs=7) == whole
    expected = [[hit for hit in hits if hit[0] in odd][:9] for hits in whole]
    assert index.search_many(QUERIES, 9, where=odd) == expected
    assert index.search_many(QUERIES, 9, where=range(1, 150, 2)) == expected
    assert index.similar(7, 20) == [hit for hit in index.search(DOCUMENTS[7], 21) if hit[0] != 7]


@pytest.mark.parametrize("limited", [False, True])
def test_shares_add_up_far_down_the_ranking_and_past_the_limits(monkeypatch, limited):
    if limited:
        for name, limit in {"FITTED_DOCUMENTS": 40, "FITTED_WORDS": 30, "SPELLED_WORDS": 2}.items():
            monkeypatch.setattr(best, f"_{name}", limit)
    index, query = build(DOCUMENTS), DOCUMENTS[3] + DOCUMENTS[4] + WORDS[:3] + WORDS[-20:]
    hits = index.search(query, 150)
    assert len(hits) > 110
    for name, score in hits[::9]:
        shares = dict(index.explain(query, name))
        assert shares.keys() <= set(query)
        assert sum(shares.values()) == pytest.approx(score, abs=1e-9)


@pytest.mark.parametrize("k1", [0, 1.5])
@pytest.mark.parametrize(
    "documents",
    [
        [["x"]],
        [["x"], []],
        [["x", ""], ["\0"]],
        [["x" * 5000, "x"], ["\ud800"]],
        [["y"], ["x"]] * 9,
    ],
)
def test_tiny_and_odd_collections(documents, k1):
    index = build(documents, k1=k1, b=1)
    for word in {word for document in documents for word in document}:
        name, score = index.search([word])[0]
        assert word in documents[name]
        assert index.explain([word], name) == [(word, pytest.approx(score))]


def test_sequences_skip_the_words_that_a_selection_lacks():
    corpus = vsm.Corpus.from_texts(["a b c", "c b"]).select([1])
    (part,) = vsm.Index.build(corpus, ranking="best")._snapshot.documents.parts
    assert part.segment.sequence(0).tolist() == [1, 0]


def test_a_fractional_weight_of_a_field_without_words_changes_no_score():
    texts = [" ".join(document) for document in DOCUMENTS]
    plain = vsm.Index.build(texts, ranking="best")
    halves = vsm.Index.build({"text": texts, "x": [""] * 150}, weights={"x": 0.5}, ranking="best")
    # The SVD's weights of words take the doubled counts as they are, so they are shared here.
    halves._snapshot.ranking._given = plain._snapshot.ranking.fitted()
    assert_allclose(all_scores(halves, QUERIES[0]), all_scores(plain, QUERIES[0]))
