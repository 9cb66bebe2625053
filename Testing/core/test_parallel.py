import threading

from FourierSSMLib.core import parallel
from FourierSSMLib.core.parallel import in_threads, on_spare_cores


def threads_used(_=None):
    return set(on_spare_cores(lambda _: threading.get_ident(), range(8))) - {threading.get_ident()}


def test_small_jobs_keep_their_order_and_take_other_cores_only_if_those_are_free(monkeypatch):
    monkeypatch.setattr(parallel, "core_count", lambda: 4)
    assert on_spare_cores(str, range(50)) == list(map(str, range(50)))
    assert threads_used() and not any(in_threads(threads_used, range(4)))
