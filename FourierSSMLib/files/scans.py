"""Scans in any of the usual formats."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..geometry.volume import Volume
from .inputs import existing_file, reading
from .output import atomic


def read_frames(source: str | Path | sitk.Image | Volume, series: str | None = None) -> list[Volume]:
    if isinstance(source, Volume):
        return [source]
    if not isinstance(source, sitk.Image):
        path = Path(source)
        with reading(path, "a scan", RuntimeError):
            files = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else existing_file(path)
            source = sitk.ReadImage(files)
    images = [source] if source.GetDimension() == 3 else [source[:, :, :, t] for t in range(source.GetSize()[3])]
    return [v.with_voxels(np.nan_to_num(v.voxels, copy=False)) for v in map(Volume.from_image, images)]


def read_scan(source: str | Path | sitk.Image | Volume, series: str | None = None) -> Volume:
    return read_frames(source, series)[0]


def write_scan(path: str | Path, scan: Volume) -> None:
    with atomic(path) as temporary:
        sitk.WriteImage(scan.to_image(), temporary, True, 1)
