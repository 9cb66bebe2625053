"""One scan, stored in the many ways that users store scans."""

import gzip
import struct

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.workflows.evaluation.overlap import agreement

QFORM_CODE, SFORM_CODE, PIXDIM, SLOPE, UNITS, SFORM = 252, 254, 80, 112, 123, 280


def assert_same(found, expected):
    np.testing.assert_array_equal(found.voxels, expected.voxels)
    np.testing.assert_allclose(found.affine, expected.affine, atol=1e-3)


def reoriented(volume, order, flips):
    turned = volume.reoriented(order, flips)
    return turned.with_voxels(np.ascontiguousarray(turned.voxels))


def motion(rotation_degrees, shift):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(rotation_degrees, degrees=True).as_matrix(), shift
    return matrix


def save(path, volume):
    """By SimpleITK alone, so that our reader is not tested against our writer."""
    sitk.WriteImage(volume.to_image(), path)
    return path


def patch_nifti(path, *fields):
    """Each field is an offset, a struct format and its values."""
    zipped = path.suffix == ".gz"
    content = bytearray(gzip.decompress(path.read_bytes()) if zipped else path.read_bytes())
    for offset, layout, *values in fields:
        struct.pack_into(layout, content, offset, *values)
    path.write_bytes(gzip.compress(content, 1) if zipped else content)
    return path


def sform_of(affine):
    return SFORM, "12f", *(np.array([[-1], [-1], [1]]) * affine[:3, [2, 1, 0, 3]]).ravel()


def save_dicom(folder, volume, number=1, description="", skip=(), prefix="", **tags):
    """A file per slice of the first axis, under names that do not give away the order."""
    folder.mkdir(parents=True, exist_ok=True)
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    axes = volume.affine[:3, :3] / volume.spacing
    for index, name in enumerate(np.random.default_rng(0).permutation(len(volume.voxels))):
        if index in skip:
            continue
        image = sitk.GetImageFromArray(volume.voxels[index])
        image.SetSpacing(volume.spacing[:0:-1].tolist())
        header = {
            "0008|0060": "CT",
            "0008|103e": description,
            "0020|000d": "1.2.3",
            "0020|000e": f"1.2.3.{number}",
            "0020|0011": str(number),
            "0020|0032": "\\".join(f"{value:.4f}" for value in volume.to_world(np.array([index, 0, 0]))),
            "0020|0037": "\\".join(f"{value:.7f}" for value in (*axes[:, 2], *axes[:, 1])),
        } | {key[1:].replace("_", "|"): value for key, value in tags.items()}
        for key, value in header.items():
            image.SetMetaData(key, value)
        writer.SetFileName(str(folder / f"{prefix}{number}-{name}.dcm"))
        writer.Execute(image)
    return folder


def equivalent_forms(scan):
    """Name -> a function that stores `scan` in a folder and returns its path. None of them moves a voxel."""
    values = scan.voxels.astype(np.float32)
    holed = np.where(np.random.default_rng(0).random(values.shape) < 0.002, np.nan, values)
    whole = scan.with_voxels(scan.voxels.astype(np.int16))
    across = int(scan.spacing.argmax())
    sliced = reoriented(whole, (across, *(axis for axis in range(3) if axis != across)), (0, 0, 0))
    skewed, unit = scan.affine.copy(), scan.affine.copy()
    skewed[:3, 0] += 5e-4 * scan.spacing[0] / scan.spacing[1] * scan.affine[:3, 1]
    unit[:3, :3] /= scan.spacing

    def plain(name, volume):
        return lambda folder: save(folder / name, volume)

    def sform_only(affine):
        return lambda folder: patch_nifti(save(folder / "scan.nii", scan), (QFORM_CODE, "h", 0), sform_of(affine))

    return {
        "NIfTI": plain("scan.nii.gz", scan),
        "MetaImage": plain("scan.mhd", scan),
        "DICOM": lambda folder: save_dicom(folder / "dicom", sliced),
        "axis order": plain("scan.nrrd", reoriented(scan, (2, 0, 1), (0, 0, 0))),
        "flips": plain("scan.nrrd", reoriented(scan, (0, 1, 2), (1, 1, 1))),
        "axis order and flips": plain("scan.nii", reoriented(scan, (1, 0, 2), (0, 1, 1))),
        "skewed sform": sform_only(skewed),
        "unit sform": sform_only(unit),
        "64-bit integers": plain("scan.nrrd", scan.with_voxels(scan.voxels.astype(np.int64))),
        "dim floats": plain("scan.nrrd", scan.with_voxels(values * 1e-5)),
        "bright doubles": plain("scan.nii", scan.with_voxels(values.astype(float) * 3000 + 500)),
        "NaN voxels": plain("scan.nii", scan.with_voxels(holed)),
    }


def agreements(model, scan, landmarks, folder):
    """Form -> the worst structure's Dice between the result for that form and for the scan as it is."""
    clean = model.segment(scan, landmarks).indexed

    def dice(labels):
        ours, theirs = clean.voxels, labels.resampled(clean).voxels
        return min(agreement(theirs == n, ours == n, clean)["dice"] for n in np.unique(ours)[1:])

    found = {}
    for name, store in equivalent_forms(scan).items():
        (folder / name).mkdir()
        found[name] = dice(model.segment(store(folder / name), landmarks).indexed)
    turn = motion([12, -9, 15], [40, -70, 25])
    clicks = landmarks and {name: turn[:3, :3] @ point + turn[:3, 3] for name, point in landmarks.items()}
    oblique = save(folder / "oblique.nii.gz", Volume(scan.voxels, turn @ scan.affine))
    return found | {"oblique header": dice(scan.with_voxels(model.segment(oblique, clicks).indexed.voxels))}
