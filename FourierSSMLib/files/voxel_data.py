"""The bytes that hold an image's voxels. ITK and VTK take a header's word for their number, and check no checksum."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from .inputs import first_bytes

CHUNK_BYTES = 2**20
GZIP_START = b"\x1f\x8b"
BEST_DEFLATE_RATIO = 1032
STREAM_FAULTS = (EOFError, gzip.BadGzipFile, zlib.error)


@dataclass(frozen=True)
class VoxelData:
    file: Path
    start: int = 0
    """Where in the file the voxels, or the compressed stream, begin."""
    compressed: bool = False

    @classmethod
    def whole(cls, file: Path) -> "VoxelData":
        """All of a file, which may be gzipped whatever its name."""
        return cls(file, 0, first_bytes(file).startswith(GZIP_START))

    def check_room(self, path: Path, needed: int) -> None:
        """Refuse the header `path` if this cannot hold the bytes that it promises. Nothing is read."""
        if not self.file.is_file():
            raise InputError(f"{path}: its voxels are in {self.file.name}, which is missing")
        if (self.file.stat().st_size - self.start) * (BEST_DEFLATE_RATIO if self.compressed else 1) < needed:
            raise InputError(f"{self.file}: is cut short or damaged: too small for {needed:,} bytes of voxels")

    def chunks(self) -> Iterator[bytes]:
        """Unpacked. Raises one of `STREAM_FAULTS` if a stream ends early or fails its checksum."""
        with self.file.open("rb") as file:
            file.seek(self.start)
            if not self.compressed:
                yield from iter(lambda: file.read(CHUNK_BYTES), b"")
            elif file.peek(2).startswith(GZIP_START):
                with gzip.open(file) as stream:
                    yield from iter(lambda: stream.read(CHUNK_BYTES), b"")
            else:
                inflater = zlib.decompressobj()
                while not inflater.eof:
                    packed = inflater.unconsumed_tail or file.read(CHUNK_BYTES)
                    if not (chunk := inflater.decompress(packed, CHUNK_BYTES)) and not packed:
                        raise EOFError("the stream ends early")
                    yield chunk

    def size(self) -> int:
        """In bytes, unpacked and checked."""
        return sum(map(len, self.chunks())) if self.compressed else self.file.stat().st_size - self.start

    def read(self, count: int) -> bytearray:
        """The first `count` bytes, once all are checked. Memory grows only as they arrive."""
        content = bytearray()
        for chunk in self.chunks():
            content += chunk[: count - len(content)]
        if len(content) < count:
            raise EOFError("fewer voxels than the header promises")
        return content

    def holds(self, voxels: np.ndarray) -> bool:
        """Whether this is whole, given the voxels that were read from it. Their checksum spares unpacking."""
        if self.compressed:
            content = np.ascontiguousarray(voxels).data
            with self.file.open("rb") as file:
                file.seek(max(self.file.stat().st_size - 8, 0))
                end = file.read()
            gzip_end = zlib.crc32(content).to_bytes(4, "little") + (voxels.nbytes % 2**32).to_bytes(4, "little")
            if end == gzip_end or end[4:] == zlib.adler32(content).to_bytes(4, "big"):
                return True
        return self.size() >= voxels.nbytes


def rescaled(voxels: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    if not slope or not np.isfinite([slope, intercept]).all() or (slope, intercept) == (1, 0):
        return voxels
    # CT is often stored with an offset. As floats it would take twice the memory.
    whole = slope == 1 and float(intercept).is_integer() and voxels.dtype.kind in "iu"
    if whole and np.abs(intercept + np.array([0, voxels.min(), voxels.max()])).max() < 2**15:
        return np.add(voxels, int(intercept), dtype=np.int16, casting="unsafe")
    scaled = np.multiply(voxels, slope, dtype=np.float32)
    scaled += intercept
    return scaled
