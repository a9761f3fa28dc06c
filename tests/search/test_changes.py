"""An index that is changed answers as one that was built from the same documents."""

import os
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from hypothesis import settings, stateful
from hypothesis import strategies as st
from support import run_python, zipf_documents

import vsm
from vsm.search import segments

# "c" may occur more often than an entry of the postings can say.
WORDS = ["a", "a", "b", "c", "c " * 254, "é", "abcde", "abcdf"]
texts = st.lists(st.sampled_from(WORDS), max_size=5).map(" ".join)
batches = st.lists(st.tuples(texts, st.sampled_from(["x", "y", None])), max_size=9)
QUERIES = ["a", "b c c", "é abcde a", "abcdf b unknown"]


class Changes(stateful.RuleBasedStateMachine):
    def __init__(self, path):
        super().__init__()
        self.path, self.kept, self.numbers = path, {}, count()

    @stateful.initialize(
        ranking=st.sampled_from(["bm25", "tfidf", "best"]), kind=st.sampled_from([int, str])
    )
    def start_empty(self, ranking, kind):
        self.options, self.kind = {"ranking": ranking, "store_text": True}, kind
        self.index = vsm.Index.build([], **self.options)

    def existing(self, picks):
        names = list(self.kept)
        return list(dict.fromkeys(names[pick % len(names)] for pick in picks if names))

    @stateful.rule(batch=batches, picks=st.lists(st.integers(0, 99), max_size=3))
    def add(self, batch, picks):
        names = self.existing(picks)[: len(batch)]
        replace = bool(names)
        names += [self.kind(next(self.numbers)) for _ in batch[len(names) :]]
        metadata = {"tag": [tag for _, tag in batch]}
        given = names if replace or self.kind is str else None
        self.index.add([text for text, _ in batch], given, metadata=metadata, replace=replace)
        for name, document in zip(names, batch, strict=True):
            self.kept.pop(name, None)
            self.kept[name] = document

    @stateful.rule(picks=st.lists(st.integers(0, 99), min_size=1, max_size=4))
    def remove(self, picks):
        self.index.remove(names := self.existing(picks))
        for name in names:
            del self.kept[name]
            assert name not in self.index

    @stateful.rule(how=st.sampled_from(["read", "map", "pickle"]))
    def reopen(self, how):
        if how == "pickle":
            self.index = pickle.loads(pickle.dumps(self.index))
        else:
            self.index.save(path := self.path / f"{next(self.files)}.vsm")
            self.index = vsm.load(path, mmap=how == "map")

    files = count()

    @stateful.invariant()
    def equals_a_new_index(self):
        index, kept = self.index, self.kept
        fresh = vsm.Index.build(
            [text for text, _ in kept.values()], names=list(kept), **self.options
        )
        whole = fresh.search_many(QUERIES, 99, n_jobs=1)
        assert index.search_many(QUERIES, 2) == [hits[:2] for hits in whole]
        tagged = [[hit for hit in hits if kept[hit[0]][1] == "x"] for hits in whole]
        assert index.search_many(QUERIES, 99, where={"tag": "x"}) == tagged
        assert (len(index), index.names) == (len(kept), list(kept))
        if kept:
            assert list(zip(map(index.text, kept), index.metadata["tag"], strict=True)) == list(
                kept.values()
            )
            name = list(kept)[len(kept) // 2]
            assert index.similar(name) == fresh.similar(name)
            assert index.explain("a b c", name) == fresh.explain("a b c", name)


def test_any_changes_give_the_hits_and_scores_of_a_new_index(small_segments, tune, tmp_path):
    tune(GRAIN=1000)
    scaled = settings(max_examples=settings().max_examples // 2, stateful_step_count=14)
    stateful.run_state_machine_as_test(lambda: Changes(tmp_path), settings=scaled)


TEXTS = [" ".join(f"w{word}" for word in words) for words in zipf_documents(3000, 30, 300)]


@pytest.mark.parametrize("ranking", ["bm25", "tfidf"])
@pytest.mark.parametrize("padding", [0, 4, 40, 4000])
def test_block_bounds_hold_when_the_mean_length_moves(ranking, padding):
    index, extra = vsm.Index.build(TEXTS, ranking=ranking), ["pad " * padding] * 50
    index.add(extra)
    index.remove(gone := range(0, 3000, 9))
    kept = {name: text for name, text in enumerate(TEXTS + extra) if name not in gone}
    fresh = vsm.Index.build(kept.values(), names=list(kept), ranking=ranking)
    queries = [text[:size] for text in TEXTS[:150] for size in (3, 12)]
    assert index.search_many(queries, 40) == fresh.search_many(queries, 40)


def test_small_changes_leave_a_large_segment_alone_and_few_segments_after_it(tune):
    tune(SMALL_SEGMENT=0)
    index = vsm.Index.build(TEXTS)
    (large,) = (part.segment for part in index._snapshot.documents.parts)
    for i in range(200):
        index.add([TEXTS[i]], [i], replace=True)
        parts = index._snapshot.documents.parts
        assert parts[0].segment is large
        assert len(parts) <= 12
    index.remove(range(200, 800))
    assert index._snapshot.documents.parts[0].segment.size == 2200


def test_an_empty_index_answers_and_can_be_saved(tmp_path):
    vsm.Index.build([]).save(tmp_path / "empty.vsm")
    index = vsm.load(tmp_path / "empty.vsm")
    assert (len(index), index.names, dict(index.metadata), index.duplicates()) == (0, [], {}, [])
    assert index.search("pie") == index.search("pie", where={"year": 1}) == []
    index.add(["", "pie"])
    assert [name for name, _ in index.search("pie")] == [1]
    with pytest.raises(ValueError, match=r"already read.*pass \[\]"):
        vsm.Index.build(iter([]))


def state_of(index):
    return list(index.names), index.search("pie", where={"year": slice(0, None)})


def test_an_add_that_is_interrupted_at_any_line_happens_completely_or_not_at_all():
    def build():
        return vsm.Index.build(["cherry pie", "plum pie"], metadata={"year": [1, 2]})

    def add(index, n_lines):
        lines = count()

        def trace(frame, event, argument):
            if event == "line" and next(lines) == n_lines:
                raise KeyboardInterrupt
            return trace if "search" in frame.f_code.co_filename else None

        previous = sys.gettrace()
        sys.settrace(trace)
        try:
            index.add(["apple pie", "pie"], [1, 7], metadata={"year": [3, 4]}, replace=True)
        finally:
            sys.settrace(previous)

    add(changed := build(), -1)
    index, before = build(), state_of(build())
    for n_lines in count():
        try:
            add(index, n_lines)
        except KeyboardInterrupt:
            if state_of(index) == before:
                continue
        break
    assert n_lines > 100
    assert state_of(index) == state_of(changed)
    index.add(["more"])
    assert index.names[-1] == 8


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"names": [1]}, ValueError, "named 1.*replace=True"),
        ({"replace": True}, ValueError, "needs the names"),
        ({"names": [1, 5], "replace": True}, ValueError, "2 labels for 1 document"),
        ({"names": ["1"], "replace": True}, TypeError, "like 0"),
        ({"metadata": {"year": [1, 2]}}, ValueError, "2 values for 1 document"),
        (
            {"names": [1], "metadata": {"year": ["new"]}, "replace": True},
            ValueError,
            "year.*numbers.*'new'",
        ),
        ({"metadata": {}}, ValueError, "too large to keep exactly"),
    ],
)
def test_a_refused_add_changes_nothing(arguments, error, message, tune):
    tune(SMALL_SEGMENT=0)  # the refusal must not be left to a later merge
    index = vsm.Index.build(["cherry pie " * 9, "plum pie"], metadata={"year": [1, 2**60]})
    before = state_of(index)
    with pytest.raises(error, match=message):
        index.add(["pie"], **arguments)
    assert state_of(index) == before
    index.add(["more"], metadata={"year": [3]})
    assert index.names == [0, 1, 2]


def test_readers_do_not_wait_for_a_writer(monkeypatch):
    index = vsm.Index.build(["cherry pie"], names=["a"], store_text=True)
    merging, resume, merged = threading.Event(), threading.Event(), segments.merged

    def slow(*arguments):
        merging.set()
        assert resume.wait(60)
        return merged(*arguments)

    monkeypatch.setattr(segments, "merged", slow)
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(index.add, ["plum pie", "tea"], ["b", "c"])
        assert merging.wait(60)
        seen = len(index), "b" in index, index.text("a"), len(index.search("pie"))
        resume.set()
        writer.result()
    assert seen == (1, False, "cherry pie", 1)
    assert len(index.search("pie")) == 2


def test_writers_in_several_threads_lose_nothing():
    index = vsm.Index.build([])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: index.add([f"pie w{i}"]), range(100)))
    assert sorted(index.search(f"w{i}")[0][0] for i in range(100)) == list(range(100))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_a_search_and_a_change_can_do_both():
    code = """
import os, signal, threading, vsm
from vsm.search import lexical, segments
index = vsm.Index.build(["cherry pie", "big data"], ranking="tfidf")
index.add(["plum pie"])
inside, parent = threading.Barrier(3), os.getpid()
def stopping(function):
    def stopped(*arguments):
        if os.getpid() == parent:
            inside.wait()
            threading.Event().wait()
        return function(*arguments)
    return stopped
lexical.TfIdf._measure = stopping(lexical.TfIdf._measure)
segments.balanced = stopping(segments.balanced)
threading.Thread(target=index.search, args=["pie"], daemon=True).start()
threading.Thread(target=index.add, args=[["lost pie"]], daemon=True).start()
inside.wait()
if os.fork() == 0:
    signal.alarm(60)
    before = len(index.search("pie"))
    index.add(["apple pie"])
    os._exit(10 * before + len(index.search("pie")))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run_python(code) == ["23"]


def test_names_beyond_64_bits_survive_merges(small_segments):
    index = vsm.Index.build(["pie"], names=[2**70])
    for _ in range(9):
        index.add(["pie"], [len(index)])
    assert [name for name, _ in index.search("pie", 3)] == [2**70, 1, 2]


@pytest.mark.usefixtures("small_segments")
def test_a_replaced_document_keeps_the_metadata_that_is_not_given():
    metadata = {"year": range(2000, 2020), "kind": list("abcdefghijklmnopqrst")}
    index = vsm.Index.build(["pie"] * 20, metadata=metadata)
    index.remove([1])
    index.add(["jam"] * 4, [17, 50, 2, 9], replace=True)
    assert index.metadata["kind"][-4:].tolist() == ["r", None, "c", "j"]
    index.add(["tart"], [2], metadata={"kind": [None]}, replace=True)
    assert (index.metadata["kind"][-1], index.metadata["year"][-1]) == (None, 2002)
