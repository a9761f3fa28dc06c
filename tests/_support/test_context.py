import dataclasses
import threading

import pytest

import vsm
from vsm._support import tuning
from vsm._support.parallel import Context


def test_tasks_run_at_the_same_time_and_their_results_come_in_order():
    meeting = threading.Barrier(3, timeout=30)

    def work(task):
        meeting.wait()
        return task * task

    assert list(Context(3).map(work, range(9))) == [task * task for task in range(9)]


def test_a_small_budget_lowers_the_threads_of_a_copy():
    context = Context.of(8, memory="1GB")
    assert context.threads == 8
    assert 1 <= context.for_vocabulary(2_000_000, 20_000_000).threads < 8
    assert context.threads == 8
    with pytest.raises(dataclasses.FrozenInstanceError):
        context.threads = 1


@pytest.mark.parametrize("ranking", ["bm25", "tfidf", "lsa", "hybrid"])
def test_one_job_starts_no_threads_when_an_index_applies_its_changes(ranking, tune, pools):
    tune(GRAIN=8)
    index = vsm.Index.build([f"pie w{i} w{i % 7}" for i in range(60)], ranking=ranking, dim=3)
    for search in (
        lambda: index.search_many(["w1", "w2"], n_jobs=1),
        lambda: index.duplicates(n_jobs=1),
    ):
        index.add(["w1 w2 plum pie"] * 20)
        index.remove([len(index) // 2])
        pools.clear()
        assert search()
        assert max(pools, default=1) == 1


def test_override_restores_the_values_and_refuses_unknown_names():
    before = tuning.GRAIN
    with tuning.override(GRAIN=3):
        assert tuning.GRAIN == 3
    assert before == tuning.GRAIN
    with pytest.raises(KeyError), tuning.override(GRIAN=3):
        pass
