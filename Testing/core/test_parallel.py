import threading

import pytest

from FourierSSMLib.core import parallel
from FourierSSMLib.core.parallel import in_threads, on_spare_cores


def threads_used(_=None):
    return set(on_spare_cores(lambda _: threading.get_ident(), range(8))) - {threading.get_ident()}


def test_small_jobs_keep_their_order_and_take_other_cores_only_if_those_are_free(monkeypatch):
    monkeypatch.setattr(parallel, "core_count", lambda: 4)
    assert on_spare_cores(str, range(50)) == list(map(str, range(50)))
    assert threads_used() and not any(in_threads(threads_used, range(4)))


@pytest.mark.parametrize("cores", [1, 4])
def test_items_that_are_made_ahead_come_in_order_and_so_does_their_error(monkeypatch, cores):
    def items():
        yield from range(5)
        raise KeyError

    monkeypatch.setattr(parallel, "core_count", lambda: cores)
    seen = []
    with pytest.raises(KeyError):
        seen.extend(parallel.one_ahead(items()))
    assert seen == [0, 1, 2, 3, 4]
