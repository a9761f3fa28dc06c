import gc
import os
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run_python

from vsm._support.parallel import Context, OrderedArray


@given(
    st.permutations(range(8)), st.lists(st.sampled_from([0, 1, 5, 70_000]), min_size=8, max_size=8)
)
def test_results_are_joined_in_the_order_of_their_numbers_however_they_arrive(order, sizes):
    array = OrderedArray(np.int32, 100_000)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda i: array.put(i, np.full(sizes[i], i, np.int32)), order))
    np.testing.assert_array_equal(array.finish(), np.repeat(np.arange(8), sizes))


def test_the_earliest_tasks_error_is_raised_and_keeps_no_task_alive():
    later_has_failed = threading.Event()

    def fail(task):
        if task[0] == 0:
            assert later_has_failed.wait(60)
        if task[0] == 2:  # the same thread has just finished task 1
            later_has_failed.set()
        raise ValueError(f"task {task[0]}")

    tasks = [np.array([number]) for number in range(4)]
    references = list(map(weakref.ref, tasks))
    gc.disable()
    try:
        with pytest.raises(ValueError, match="task 0"):
            Context(2).run(fail, tasks)
        del tasks
        deadline = time.monotonic() + 30  # without the GIL, a thread frees its objects as it ends
        while any(reference() is not None for reference in references):
            assert time.monotonic() < deadline, "a reference cycle holds a task"
            time.sleep(0.001)
    finally:
        gc.enable()


def test_a_thread_is_started_only_when_the_others_are_busy():
    room = threading.Semaphore(2)

    def two_at_a_time():
        for task in range(40):
            assert room.acquire(timeout=60)
            time.sleep(0.002)
            yield task

    def work(_):
        room.release()
        return threading.get_ident()

    assert len(set(Context(40).map(work, two_at_a_time()))) < 20
    everyone = threading.Barrier(5, timeout=60)
    assert sorted(Context(5).map(lambda _: everyone.wait(), range(5))) == [0, 1, 2, 3, 4]


# A fault in what follows leaves threads that never end, so each test has a process of its own.

# Python runs a signal's handler when a function begins, or a native call returns. This raises
# KeyboardInterrupt at the first such step of a call, then at the second, and so on to the last.
AT_EVERY_STEP = """
import _thread, gc, inspect, itertools, sys, time
from vsm._support.parallel import Context, interruptible

running = []
def work(task):
    running.append(task)
    time.sleep(0.001)
    running.remove(task)

def interrupt(frame, event, _):
    global steps_left
    is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR
    if event == "c_return" or (event == "call" and not is_generator):
        steps_left -= 1
        if not steps_left:
            raise KeyboardInterrupt

gc.collect()
for step in itertools.count(1):
    steps_left = step
    try:
        sys.setprofile(interrupt)
        {call}
        sys.setprofile(None)
        break
    except KeyboardInterrupt:
        assert {may_run_on} or not running, f"a task runs on after step {{step}}"
    deadline = time.monotonic() + 30
    while _thread._count():
        assert time.monotonic() < deadline, f"a thread is left after step {{step}}"
        time.sleep(0.001)
assert steps_left > 0, f"the interrupt was lost at step {{step}}"
print(step)
"""


@pytest.mark.parametrize(
    ("call", "may_run_on"),
    [("Context(2).run(work, range(9))", False), ("interruptible(lambda: work(step))", True)],
)
def test_ctrl_c_at_any_step_is_raised_and_leaves_no_thread(call, may_run_on):
    [steps] = run_python(AT_EVERY_STEP.format(call=call, may_run_on=may_run_on))
    assert int(steps) > 10


UNFINISHED = """
import os, signal, sys, threading, time
from vsm._support.parallel import Context

begun, may_finish = threading.Event(), threading.Event()
def work(task):
    if task == 1:
        begun.set()
        may_finish.wait()
        time.sleep(0.3)
        print("finished")

results = Context(2).map(work, range(2))
next(results)
begun.wait()
"""


def test_the_process_waits_at_exit_for_a_task_that_has_begun():
    assert run_python(UNFINISHED + "may_finish.set()") == ["finished"]


@pytest.mark.parametrize(
    "late_call",
    [
        "atexit.register(attempt, range(4))",
        "attempt_when_freed = Finalized()",
        "thread.start(); begun.wait(); atexit.register(lambda: resume.set() or thread.join())",
    ],
)
def test_threads_are_refused_and_not_waited_for_once_python_is_exiting(late_call):
    code = f"""
import atexit, os, threading
from vsm._support import parallel

def attempt(tasks, run=parallel.Context(2).run, write=os.write):
    try:
        run(abs, tasks)
    except RuntimeError as error:
        write(1, str(error).encode())

class Finalized:
    def __del__(self, attempt=attempt):
        attempt(range(4))

def tasks_with_a_pause():
    yield from range(3)
    begun.set()
    resume.wait()
    yield 3

begun, resume = threading.Event(), threading.Event()
thread = threading.Thread(target=attempt, args=[tasks_with_a_pause()], daemon=True)
{late_call}
atexit.register(parallel._close_pools)  # so that it runs before the handlers above
"""
    assert " ".join(run_python(code)) == "vsm cannot use threads while Python is exiting"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_not_wait_for_its_parents_threads():
    fork = """
if os.fork() == 0:
    signal.alarm(30)
    sys.exit()
print(os.wait()[1])
may_finish.set()
"""
    assert run_python(UNFINISHED + fork) == ["0", "finished"]


def test_a_pool_may_be_collected_on_one_of_its_own_threads():
    code = """
import threading
from vsm._support.parallel import Context

begun, dropped, collected = (threading.Event() for _ in range(3))
def work(task):
    if task == 1:
        begun.set()
        dropped.wait()
        garbage.clear()
        collected.set()

garbage = [Context(2).map(work, range(2))]
next(garbage[0])
begun.wait()
dropped.set()
print(collected.wait(30))
"""
    assert run_python(code) == ["True"]
