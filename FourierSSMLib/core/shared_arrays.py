"""Pickles that leave their large arrays in one file, which every process maps instead of holding a copy."""

import io
import mmap
import os
import pickle
import sys
import weakref
from functools import cache
from typing import IO, Any

import numpy as np

LEAST_BYTES = 2**15
"""A smaller array is quicker to copy."""
ALIGNMENT = 64


class SharedArrays:
    """Only the process that made the file adds to it. An array must not change once it has been pickled."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._starts: dict[int, int] = {}

    @staticmethod
    @cache  # Windows deletes a temporary file when any process closes it
    def opened(name: int | str) -> "SharedArrays":
        """From the `name` of another process's `TemporaryFile`, which is an inherited descriptor except on Windows."""
        if sys.platform == "win32":
            name = os.open(name, os.O_RDONLY | os.O_TEMPORARY)
        return SharedArrays(os.fdopen(int(name), "rb"))

    def dumps(self, value: object) -> bytes:
        class Pickler(pickle.Pickler):
            persistent_id = self._place_of

        Pickler(pickled := io.BytesIO()).dump(value)
        self._file.flush()
        return pickled.getvalue()

    def loads(self, pickled: bytes) -> Any:
        mapped = cache(lambda: np.frombuffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8))

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, place: tuple) -> np.ndarray:
                shape, dtype, offset, strides = place
                return np.ndarray(shape, dtype, mapped(), offset, strides)

        return Unpickler(io.BytesIO(pickled)).load()

    def _place_of(self, array: object) -> tuple | None:
        """A view is stored as part of the array that it looks into, so that overlapping ones cost nothing more."""
        if type(array) is not np.ndarray or array.nbytes < LEAST_BYTES or array.dtype.hasobject:
            return None
        whole = array.base if isinstance(array.base, np.ndarray) else array
        if isinstance(getattr(whole.base, "obj", None), mmap.mmap):
            start = 0
        elif (whole.flags.owndata or whole.flags.forc) and self._file.writable():
            start = self._start_of(whole)
        else:
            return None
        return array.shape, array.dtype.str, start + array.ctypes.data - whole.ctypes.data, array.strides

    def _start_of(self, whole: np.ndarray) -> int:
        if id(whole) not in self._starts:
            end = self._file.seek(0, os.SEEK_END)  # on Windows, mapping a file rewinds it
            start = end + self._file.write(bytes(-end % ALIGNMENT))
            self._file.write(whole.ravel("K").data)
            self._starts[id(whole)] = start
            weakref.finalize(whole, self._starts.pop, id(whole))
        return self._starts[id(whole)]
