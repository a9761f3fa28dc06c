from hypothesis import given
from hypothesis import strategies as st

from vsm.distributed.cluster import groups


def test_items_stay_at_home_if_the_workers_have_equal_shares():
    found = groups([5, 5, 5, 5], ["b", "a", "a", "b"], ["a", "b"], 100)
    assert found == [("a", [1, 2]), ("b", [0, 3])]


def test_a_worker_with_too_much_gives_up_only_its_surplus():
    found = groups([5] * 6, ["a"] * 5 + ["b"], ["a", "b"], 100)
    assert found == [("a", [0, 1, 2]), ("b", [3, 4, 5])]


@given(st.lists(st.tuples(st.integers(0, 50), st.sampled_from(["a", "b", "gone"])), min_size=1))
def test_each_item_is_in_one_group_of_bounded_size(items):
    sizes, homes = zip(*items, strict=True)
    found = groups(sizes, homes, ["a", "a", "b"], 40)
    assert sorted(item for _, group in found for item in group) == list(range(len(items)))
    assert max(sum(sizes[item] for item in group) for _, group in found) <= 40 + max(sizes)
