import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import vsm
from vsm._support.parallel import Cache


def test_threads_that_ask_at_once_share_one_value():
    cache, builds, another_build = Cache(), [], threading.Event()

    def build():
        builds.append(object())
        if len(builds) > 1:
            another_build.set()
        another_build.wait(0.05)  # gives the other threads time to arrive
        return builds[-1]

    with ThreadPoolExecutor(4) as pool:
        values = list(pool.map(lambda _: cache.get("key", build), range(4)))
    assert values == builds * 4


def test_a_failed_build_is_tried_again():
    cache = Cache()
    with pytest.raises(ZeroDivisionError):
        cache.get("key", lambda: 1 / 0)
    assert cache.get("key", lambda: cache.get("other", lambda: 2)) == 2


def test_no_module_uses_the_class_wide_lock_of_cached_property():
    """Before Python 3.12, a child that is forked while that lock is held would wait for ever."""
    sources = Path(vsm.__file__).parent.rglob("*.py")
    assert not [path for path in sources if "@cached_property" in path.read_text("utf-8")]
