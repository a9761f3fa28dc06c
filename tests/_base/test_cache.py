import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from vsm._base.cache import Cache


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
