import gzip
import inspect
import os
from pathlib import Path

import dask.bag
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_same, dense, zipf_documents

import vsm
from vsm import distributed
from vsm._io import documents as _readers
from vsm.cli import main
from vsm.distributed import _cluster, counts

TEXTS = [" ".join(f"W{i + 1}" for i in ids) for ids in zipf_documents(200, 50, 300)]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(autouse=True)
def _several_blocks_of_rows(tune):
    tune(BLOCK_CELLS=2000)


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


def test_vectors_equal_the_local_ones(client):
    found, expected = distributed.embed(bag(3), 8), vsm.embed(TEXTS, 8)
    assert (found.labels, found.settings) == (expected.labels, expected.settings)
    assert_array_equal(found.values, expected.values)


def test_no_task_holds_every_partial_result(client, monkeypatch):
    widths, task = [], _cluster._task

    def watched(function, *arguments):
        if function is _cluster._add_rows:
            widths.append(len(arguments))
        return task(function, *arguments)

    monkeypatch.setattr(_cluster, "_task", watched)
    distributed.word_word(bag(9))
    assert 1 < max(widths) < 9


@pytest.mark.parametrize("stage", ["_checked", "_count_windows", "_add_rows"])
def test_a_worker_may_die_at_any_stage(client, monkeypatch, tmp_path, stage):
    function, mark = getattr(_cluster, stage), tmp_path / "died"

    def fatal_once(*arguments):
        try:
            mark.touch(exist_ok=False)
        except FileExistsError:
            return function(*arguments)
        os._exit(1)

    task = _cluster._task
    monkeypatch.setattr(
        _cluster, "_task", lambda f, *a: task(fatal_once if f is function else f, *a)
    )
    assert_same(distributed.word_word(bag(6)), vsm.word_word(vsm.Corpus.from_texts(TEXTS)))
    assert mark.exists()
    client.wait_for_workers(2)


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
    assert Path("there").read_bytes() == Path("here").read_bytes()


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


@pytest.mark.parametrize("name", ["term_document", "word_word", "embed"])
def test_the_options_and_their_defaults_are_the_local_ones(name):
    def defaults(*functions):
        parameters = [p for f in functions for p in inspect.signature(f).parameters.values()]
        return {p.name: p.default for p in parameters if p.default is not p.empty}

    on_cluster = defaults(counts._spread, getattr(counts, name))
    assert on_cluster == defaults(vsm.Corpus.from_texts, getattr(vsm, name)) | {"client": None}
