import errno
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files import locking
from FourierSSMLib.files.locking import locked

HOLDER = """
import sys
from FourierSSMLib.files.locking import locked
with locked(sys.argv[1]):
    print(flush=True)
    sys.stdin.read()
"""


def test_a_second_comer_is_refused_until_the_holder_is_killed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], cwd=Path(__file__).parents[2], **pipes) as holder:
        assert holder.stdout.readline()
        for _ in range(2):  # being refused must not free the folder
            with pytest.raises(InputError, match="in use by another") as refusal, locked(tmp_path):
                pass
        assert str(refusal.value).startswith(f"{tmp_path}: ")
        holder.kill()
    assert list(tmp_path.iterdir())
    with locked(tmp_path):
        pass
    assert not list(tmp_path.iterdir())


def test_a_failed_run_frees_the_folder_and_leaves_no_new_one(tmp_path):
    for _ in range(2):
        with pytest.raises(KeyError), locked(tmp_path / "new" / "results"):
            raise KeyError
    assert not list(tmp_path.iterdir())


def test_racing_threads_never_hold_a_folder_together(tmp_path):
    def enter(_):
        try:
            with locked(tmp_path):
                (tmp_path / "inside").mkdir()  # raises if another is inside too
                (tmp_path / "inside").rmdir()
        except InputError:
            return False
        return True

    with ThreadPoolExecutor(4) as threads:
        assert any(list(threads.map(enter, range(1000))))


def test_a_drive_without_locks_can_still_be_used(tmp_path, monkeypatch, caplog):
    def unsupported(_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(locking, "_lock", unsupported)
    with locked(tmp_path):
        assert "no locks" in caplog.text
