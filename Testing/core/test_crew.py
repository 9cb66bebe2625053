import errno
import os
import tempfile
from functools import partial

import numpy as np
import pytest

from FourierSSMLib.core import crew, parallel
from FourierSSMLib.core.crew import crew_on_call, in_crew, seeded_in_crew
from FourierSSMLib.core.progress import silent
from FourierSSMLib.core.shared_arrays import SharedArrays


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    for module in (crew, parallel):
        monkeypatch.setattr(module, "core_count", lambda: 2)


def random_view(array, random):
    ranges = [slice(random.integers(3), -random.integers(1, 3), random.integers(1, 3)) for _ in array.shape]
    return np.flip(array[tuple(ranges)], random.integers(3)).transpose(random.permutation(3))


@pytest.mark.parametrize("seed", range(5))
def test_any_view_comes_back_equal_and_its_array_is_stored_once(seed):
    random = np.random.default_rng(seed)
    whole = random.random((50, 60, 40)).transpose(random.permutation(3)).astype(random.choice(["f8", ">f8"]))
    views = [whole, *(random_view(whole, random) for _ in range(6)), np.broadcast_to(whole[0], (9, *whole.shape[1:]))]
    with tempfile.TemporaryFile() as file:
        arrays = SharedArrays(file)
        pickled = arrays.dumps(views)
        again = arrays.loads(arrays.dumps(arrays.loads(pickled)))
        assert file.seek(0, os.SEEK_END) == whole.nbytes and len(pickled) < 1000
        assert all(np.array_equal(one, other) for one, other in zip(views, again, strict=True))


def test_a_new_array_neither_overwrites_an_earlier_one_nor_is_taken_for_it():
    with tempfile.TemporaryFile() as file:
        arrays = SharedArrays(file)
        mapped = [arrays.loads(arrays.dumps(np.full(10_001, number))) for number in range(5)]
        assert [set(one.tolist()) for one in mapped] == [{number} for number in range(5)]


def test_processes_give_what_threads_give_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    large = np.arange(100_000.0)
    jobs = [partial(np.copy, large[::-2]), partial(np.flip, large), partial(np.sum, large[5:]), os.getpid]
    draws = [np.random.Generator.random] * 30
    with crew_on_call():
        *arrays, worker = in_crew(jobs, "", silent)
        assert in_crew([partial(np.sum, 2 * large)] * 3, "", silent) == [2 * large.sum()] * 3
        drawn = seeded_in_crew(draws, np.random.default_rng(0), "", silent)
    assert worker != os.getpid()
    assert all(np.array_equal(one, job()) for one, job in zip(arrays, jobs, strict=False))
    assert drawn == seeded_in_crew(draws, np.random.default_rng(0), "", silent) and len(set(drawn)) == 30
    del arrays
    assert not list(tmp_path.iterdir())


def test_a_full_disk_only_makes_it_slower(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(SharedArrays, "_start_of", refuse)
    with crew_on_call():
        assert in_crew([partial(np.sum, np.ones(50_000)), os.getpid], "", silent) == [50_000, os.getpid()]


def test_items_made_ahead_come_in_order_and_their_errors_too():
    assert list(parallel.one_ahead(iter(range(5)))) == list(range(5))
    with pytest.raises(ValueError, match="'x'"):
        list(parallel.one_ahead(map(int, "12x")))
