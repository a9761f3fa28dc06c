"""Building an index under a memory budget."""

import os
import tracemalloc

import pytest
from support import zipf_documents

import vsm
from vsm._support import budget as costs
from vsm._support.arrays import is_mapped

TEXTS = [" ".join(f"w{word}" for word in words) for words in zipf_documents(300, 30, 200)]
TEXTS[7] = "w1 " * 400


@pytest.mark.parametrize("from_corpus", [False, True])
@pytest.mark.parametrize("named", [False, True])
def test_a_budget_changes_no_byte_of_the_saved_index(
    from_corpus, named, tune, monkeypatch, tmp_path
):
    tune(GRAIN=64)
    monkeypatch.setattr(
        costs, "room_for_tokens", lambda budget, *_: 12_000 if budget.limited else 1e18
    )
    options = {"metadata": {"n": range(300)}, "store_text": not from_corpus}
    options["names"] = [f"n{i}" for i in range(300)] if named else None
    source = vsm.Corpus.from_texts(TEXTS) if from_corpus else TEXTS
    plain = vsm.Index.build(source, **options)
    source = source if from_corpus else iter(source)
    limited = vsm.Index.build(source, memory="1GB", scratch=tmp_path, **options)
    assert is_mapped(limited._snapshot.documents.parts[0].segment.arrays.entries)
    assert os.listdir(tmp_path) == []
    for name, index in {"plain": plain, "limited": limited}.items():
        index.remove(index.names[::3])
        index.save(tmp_path / name)
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "limited").read_bytes()


def test_a_vocabulary_larger_than_the_budget_is_indexed_within_it():
    lines = (f"the {' '.join(map(str, range(i, i + 100)))}" for i in range(0, 600_000, 100))
    tracemalloc.start()
    try:
        index = vsm.Index.build(lines, memory="50MB")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [name for name, _ in index.search("12345 599999")] == [123, 5999]
    assert peak < 50e6


@pytest.mark.parametrize(
    ("texts", "options", "error", "message"),
    [
        (["a"], {"memory": "1MB"}, ValueError, r"too small for an Index; \d+MB would do"),
        (["a"], {"memory": "1GB", "ranking": "lsa"}, ValueError, "SVD in memory"),
        (["a" * 2_000_000, "b", None], {"memory": "50MB"}, TypeError, "position 2"),
    ],
)
def test_a_refusal_names_its_cause(texts, options, error, message):
    with pytest.raises(error, match=message):
        vsm.Index.build(texts, **options)
