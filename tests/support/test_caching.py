"""A cached property that is being worked out for one object holds up no other."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from abduce.support.caching import cached_property


def test_two_objects_are_worked_out_at_once_and_each_only_once():
    both = Barrier(2, timeout=10)

    class Slow:
        @cached_property
        def place(self):
            return both.wait()

    pair = [Slow(), Slow()]
    with ThreadPoolExecutor(2) as pool:
        places = list(pool.map(lambda each: each.place, pair))
    assert sorted(places) == [0, 1]
    assert [each.place for each in pair] == places
