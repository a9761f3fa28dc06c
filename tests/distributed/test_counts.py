import gzip
import textwrap
from pathlib import Path
from unittest import mock

import dask.bag
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_same, dense, zipf_documents

import vsm
from vsm import distributed
from vsm.cli import main
from vsm.distributed import cluster
from vsm.text import files as _readers

TEXTS = [" ".join(f"W{i + 1}" for i in ids) for ids in zipf_documents(200, 50, 300)]


def bag(n_partitions):
    return dask.bag.from_sequence(TEXTS, npartitions=n_partitions)


@pytest.mark.parametrize("n_partitions", [1, 2, 7])
@pytest.mark.parametrize(
    ("reading", "counting"),
    [
        ({}, {}),
        ({"min_count": 4}, {"decay": "harmonic", "close_gaps": True, "subsample": 0.01}),
        ({"max_words": 20}, {"direction": "left", "dtype": np.float32, "targets": ["w3", "w1"]}),
        ({"vocabulary": ["w2", "absent", "w0"]}, {"decay": "linear", "contexts": ["w0"]}),
        ({"tokenizer": str.split}, {"memory": "200MB"}),
        ({"tokenizer": vsm.Tokenizer(stop_words=["w2"], phrases=["w0 w1", "w0 w0 w3"])}, {}),
    ],
)
def test_window_counts_equal_the_local_ones(client, n_partitions, reading, counting):
    expected = vsm.word_word(vsm.Corpus.from_texts(TEXTS, **reading), 3, **counting)
    found = distributed.word_word(bag(n_partitions), 3, **reading, **counting)
    assert_same(found, expected)
    assert found.settings == expected.settings
    assert_array_equal(found.rows.counts, expected.rows.counts)
    assert_array_equal(found.column_totals, expected.column_totals)


def test_any_weights_agree_but_for_rounding(client):
    expected = vsm.word_word(vsm.Corpus.from_texts(TEXTS), 2, decay=[0.7, 0.1])
    assert_allclose(
        dense(distributed.word_word(bag(5), 2, decay=[0.7, 0.1])), dense(expected), 1e-12
    )


def test_partitions_may_be_empty_or_hold_no_word(client):
    parts = [[], ["", "?"], TEXTS[:9], [], TEXTS[9:30]]
    texts, names = [text for part in parts for text in part], range(100, 132)
    spread, corpus = (
        dask.bag.from_delayed(list(map(dask.delayed, parts))),
        vsm.Corpus.from_texts(texts, names=names),
    )
    assert_same(distributed.term_document(spread, names=names), vsm.term_document(corpus))
    assert_same(distributed.word_word(spread, client=client), vsm.word_word(corpus))
    assert distributed.vocabulary(spread) == corpus.vocabulary


@pytest.mark.parametrize("counting", [{}, {"decay": "linear"}, {"subsample": 0.01}])
def test_each_group_may_use_the_symmetry(tune, counting):
    expected = vsm.word_word(vsm.Corpus.from_texts(TEXTS), 3, **counting)
    tune(GRAIN=256, FREQUENT_WORDS=40)
    assert_same(distributed.word_word(bag(5), 3, client="sync", **counting), expected)


def test_groups_with_narrow_sums_are_added_in_a_wide_type():
    # Each of the three groups reaches 2e9, which fits in 32 bits. Their sum does not.
    with mock.patch.object(cluster.Cluster, "memory", return_value=1):
        texts = dask.bag.from_sequence(["a b"] * 3, npartitions=3)
        assert distributed.word_word(texts, 1, decay=[2e9], client="sync")["a", "b"] == 6e9


def test_a_thread_counts_all_its_partitions_at_once(client, calls):
    distributed.word_word(bag(9))
    assert [name for name, _ in calls].count("_count_group") == 2


def test_with_little_memory_no_task_holds_every_partial_result(client, calls):
    with mock.patch.object(cluster.Cluster, "memory", return_value=30_000):
        found = distributed.word_word(bag(9))
    assert_same(found, vsm.word_word(vsm.Corpus.from_texts(TEXTS)))
    assert [name for name, _ in calls].count("_count_group") == bag(9).npartitions
    assert 1 < max(n_arguments for name, n_arguments in calls if name == "add_rows") < 9


@pytest.mark.parametrize("stage", ["_checked", "_count_group", "add_rows"])
def test_a_worker_may_die_at_any_stage(client, kill, stage):
    kill(stage)
    assert_same(distributed.word_word(bag(6)), vsm.word_word(vsm.Corpus.from_texts(TEXTS)))


def test_documents_are_grouped_by_their_metadata(client):
    parts = [TEXTS[:2], [], TEXTS[2:9], [""], TEXTS[9:11]]
    texts, metadata = [text for part in parts for text in part], {"genre": list("aacbcbzbcdab")}
    spread = dask.bag.from_delayed(list(map(dask.delayed, parts)))
    expected = vsm.term_document(vsm.Corpus.from_texts(texts, metadata=metadata), by="genre")
    assert_same(distributed.term_document(spread, by="genre", metadata=metadata), expected)
    with pytest.raises(ValueError, match="2 keys for 12 documents"):
        distributed.term_document(spread, by=[1, 2])


def test_a_word_that_the_tokenizer_never_gives_is_named():
    with pytest.raises(ValueError, match="of the"):
        distributed.vocabulary(bag(2), vocabulary=["w1", "of the"], client="sync")


def test_tables_are_read_on_the_workers(client, in_scratch_folder):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    table = pandas.DataFrame({"id": [f"d{i}" for i in range(len(TEXTS))], "text": TEXTS})
    table[:90].to_parquet("a.parquet")
    table[90:].to_csv("b.csv", index=False)
    files, options = ["a.parquet", "b.csv"], {"column": "text", "name_column": "id"}
    found = distributed.term_document(_readers.Files(files, **options))
    assert_same(found, vsm.term_document(vsm.Corpus.from_texts(TEXTS, names=table["id"])))


def test_phrases_are_joined_on_the_workers(client):
    tokenizer = vsm.Tokenizer(phrases=[("w0", "w1")], stop_words=["w2"])
    expected = vsm.word_word(vsm.Corpus.from_texts(TEXTS, tokenizer=tokenizer), subsample=0.01)
    assert "w0_w1" in expected.rows
    assert_same(distributed.word_word(bag(3), tokenizer=tokenizer, subsample=0.01), expected)


@pytest.mark.parametrize(
    "command",
    ["count", "count --matrix term-document --document file", "embed --dim 5 --stop-words english"],
)
def test_the_command_line_uses_a_running_cluster(client, in_scratch_folder, tune, command):
    tune(PART_BYTES=3000)
    Path("texts").mkdir()
    Path("texts/a.txt").write_bytes(("\ufeff" + "\r\n".join(TEXTS)).encode())
    Path("texts/b.txt.gz").write_bytes(gzip.compress("\n".join(TEXTS).encode()))
    for name in "cde":
        Path(f"texts/{name}.txt").write_text(TEXTS[1] * (name != "d"))
    assert not main([*command.split(), "texts", "-o", "here"])
    assert not main(
        [*command.split(), "texts", "-o", "there", "--scheduler", client.scheduler.address]
    )
    if command.startswith("count"):
        assert Path("there").read_bytes() == Path("here").read_bytes()
    else:
        found, expected = vsm.load("there"), vsm.load("here")
        assert (found.labels, found.settings) == (expected.labels, expected.settings)
        assert_allclose(found.values, expected.values, atol=1e-3)


def test_workers_cut_the_same_sentences(client, in_scratch_folder, tune):
    pytest.importorskip("sentencex")
    tune(PART_BYTES=300)
    Path("lines.txt").write_text("It was dark. We all left\n" * 50)
    Path("wrapped.txt").write_text(textwrap.fill("It was dark. We all left. " * 50, 60))
    files = _readers.Files(["lines.txt", "wrapped.txt"], document="sentence")
    expected = vsm.word_word(vsm.Corpus.from_texts(["it was dark", "we all left"] * 100))
    assert_same(distributed.word_word(files, client=client), expected)


def test_a_bad_byte_has_its_line_in_the_whole_file(client, in_scratch_folder, tune):
    tune(PART_BYTES=100)
    Path("text.txt").write_bytes(b"some words\n" * 50 + b"caf\xe9\n")
    with pytest.raises(ValueError, match="line 51"):
        distributed.vocabulary(_readers.Files("text.txt"), client=client)


@pytest.mark.parametrize(
    ("texts", "options", "error", "message"),
    [
        (TEXTS, {}, TypeError, "Dask bag"),
        (dask.bag.from_sequence(["a", None], npartitions=2), {}, TypeError, "partition 1"),
        (bag(2), {"windows": 3}, TypeError, "no option 'windows'"),
        (bag(2), {"min_count": 10**6}, ValueError, "removes every word"),
        (bag(2).filter(str.isspace), {}, ValueError, "no documents"),
    ],
)
def test_bad_input(client, texts, options, error, message):
    with pytest.raises(error, match=message):
        distributed.word_word(texts, **options)
