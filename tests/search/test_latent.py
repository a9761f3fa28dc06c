import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import zipf_documents

import vsm
from vsm._support.labels import Labels
from vsm.search import latent

RANKINGS = ["lsa", "hybrid", "best"]
TEXTS = [
    " ".join(f"w{word + 1}" for word in row) for row in zipf_documents(120, 12, 90, 0) if len(row)
]
QUERIES = ["w3 w20", "w1 w7 w7 w40", "nothing", "w12"]


def all_scores(index, query):
    hits = dict(index.search(query, len(index)))
    return np.array([hits.get(name, 0) for name in index.names])


def lsa_by_definition(fitted, texts, query, dim):
    """Return the cosines after projecting on the SVD of the "ltc" weights of other texts."""
    words = sorted({word for text in fitted for word in text.split()})

    def counts(texts):
        return np.array([[text.split().count(word) for word in words] for text in texts])

    def unit(rows):
        return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)

    def weights(texts):
        idf, tf = np.log10(len(fitted) / (counts(fitted) > 0).sum(axis=0)), counts(texts)
        return unit((tf > 0) * (1 + np.log10(np.maximum(tf, 1))) * idf)

    axes = np.linalg.svd(weights(fitted))[2][:dim].T
    return unit(weights(texts) @ axes) @ unit(weights([query]) @ axes)[0]


@pytest.mark.parametrize("ranking", ["lsa", "hybrid"])
def test_folding_in_projects_on_the_old_svd_and_keeps_bm25_current(ranking):
    index = vsm.Index.build(TEXTS[:60], ranking=ranking, dim=8)
    index.add([*TEXTS[60:80], "novel w3"], refit=False)
    index.remove(range(5), refit=False)
    texts, query = [*TEXTS[5:80], "novel w3"], "w3 w20 novel"
    expected = lsa_by_definition(TEXTS[:60], texts, query, 8)
    if ranking == "hybrid":
        words = all_scores(vsm.Index.build(texts), query)
        expected = 0.7 * expected + 0.3 * words / words.max()
    assert_allclose(all_scores(index, query), np.maximum(expected, 0), atol=1e-4)


@pytest.mark.parametrize("ranking", RANKINGS)
def test_only_folding_in_spares_the_svd(ranking, monkeypatch):
    index, fresh = (vsm.Index.build(t, ranking=ranking, dim=8) for t in (TEXTS[:60], TEXTS))
    expected = fresh.search_many(QUERIES)
    with monkeypatch.context() as patch:
        patch.setattr(latent, "decompose", None)
        index.add(TEXTS[60:], refit=False)
        assert index.search_many(QUERIES) != expected
    index.refit()
    assert index.search_many(QUERIES) == expected
    index.add(["w3"], refit=False)
    index.remove([len(TEXTS)])
    assert index.search_many(QUERIES) == expected


@pytest.mark.parametrize("ranking", RANKINGS)
def test_a_folded_copy_scores_like_its_original(ranking):
    index = vsm.Index.build(TEXTS[:60], ranking=ranking, dim=8)
    index.add(TEXTS[:9], refit=False)
    for query in QUERIES:
        scores = all_scores(index, query)
        assert_allclose(scores[60:], scores[:9], atol=1e-5)


@pytest.mark.parametrize("ranking", ["hybrid", "best"])
def test_a_folded_document_is_found_by_a_new_word_until_it_is_removed(ranking):
    index = vsm.Index.build(TEXTS, ranking=ranking, dim=8)
    index.add(["zebra"], [500], refit=False)
    ((name, score),) = index.search("zebra")
    assert (name, index.explain("zebra", 500)) == (500, [("zebra", pytest.approx(score))])
    index.refit()
    index.remove([500], refit=False)
    assert index.search("zebra") == []


@pytest.mark.parametrize("ranking", RANKINGS)
def test_an_index_without_an_svd_gets_one_even_when_folding_in(ranking):
    index = vsm.Index.build(["cherry pie", "big data"], ranking=ranking)
    index.remove([0, 1], refit=False)
    assert index.search("pie") == []
    index.add(["plum jam", "red fox"], refit=False)
    assert [name for name, _ in index.search("fox")] == [3]


@pytest.mark.parametrize("ranking", RANKINGS)
@settings(max_examples=5)
@given(st.lists(st.integers(-9, 9), min_size=1, max_size=8))
def test_many_folds_equal_one_and_survive_saving(tmp_path_factory, ranking, changes):
    index, once = (vsm.Index.build(TEXTS[:30], ranking=ranking, dim=5) for _ in range(2))
    size = 30
    for change in changes:
        if change > 0:
            index.add(TEXTS[size : size + change], refit=False)
            size += change
        else:
            index.remove(list(index.names)[1::2][:-change], refit=False)
    once.add(TEXTS[30:size], refit=False)
    once.remove([name for name in range(size) if name not in index], refit=False)
    path = tmp_path_factory.mktemp("folded") / "index.vsm"
    index.save(path)

    def results(index):
        even, last = set(range(0, size, 2)), index.names[-1]
        return index.search_many(QUERIES, 4), index.search("w1 w2", where=even), index.similar(last)

    for other in (once, vsm.load(path, mmap=True), pickle.loads(pickle.dumps(index))):
        assert results(other) == results(index)


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model._replace(axes=model.axes[:-1]),
        lambda model: model._replace(axes=model.axes[:, :-1].copy()),
        lambda model: model._replace(weights=model.weights * np.nan),
        lambda model: model._replace(words=Labels(range(len(model.words)))),
        lambda model: model._replace(energy=2),
    ],
)
def test_a_damaged_space_is_refused(tmp_path, monkeypatch, damage):
    index, sound = vsm.Index.build(TEXTS, ranking="lsa", dim=5), latent.Latent.stored_space
    model, points = sound(index._snapshot.ranking)
    monkeypatch.setattr(latent.Latent, "stored_space", lambda _: latent.Fit(damage(model), points))
    index.save(tmp_path / "index.vsm")
    with pytest.raises(ValueError, match=r"index\.vsm.*(space|energy)"):
        vsm.load(tmp_path / "index.vsm")
