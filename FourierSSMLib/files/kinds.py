"""Kinds of file by name and by content, so that a sound file of the wrong kind is never called damaged."""

import re
from pathlib import Path

UNREAD_KINDS = {
    "a Philips PAR/REC scan": (".par", ".rec"),
    "a MINC image": (".mnc", ".mnc2", ".mnc.gz"),
    "a GIPL image": (".gipl", ".gipl.gz"),
    "a Scanco micro-CT image": (".aim", ".isq"),
    "an MRC image": (".mrc",),
    "an AFNI image": (".head", ".brik", ".brik.gz"),
    "an ECAT image": (".v",),
    "an Amira file": (".am",),
    "an MRtrix image": (".mif", ".mif.gz"),
    "a VTK XML image": (".vti",),
    "a TIFF picture or stack": (".tif", ".tiff"),
    "a NumPy array": (".npy", ".npz"),
    "a MATLAB file": (".mat",),
    "an HDF5 file": (".h5", ".hdf5"),
    "a Slicer scene": (".mrb", ".mrml"),
    "a Mimics project": (".mcs",),
    "a compressed NRRD or MetaImage file, to be unpacked first": (".nrrd.gz", ".mha.gz"),
    "an archive, to be unpacked first": (".7z", ".rar", ".tar", ".tar.gz", ".tgz", ".bz2", ".xz", ".zst", ".dcm.gz"),
    "a picture": (".png", ".jpg", ".jpeg", ".bmp", ".gif"),
    "a video": (".avi", ".mp4", ".mov"),
    "a PDF document": (".pdf",),
    "a spreadsheet": (".xlsx", ".xls", ".ods"),
    "a table": (".csv", ".tsv"),
    "a text file": (".txt",),
    "a FourierSSM model": (".fssm",),
    "a CAD model": (".step", ".stp", ".iges", ".igs"),
    "a 3MF model": (".3mf",),
    "a glTF scene": (".glb", ".gltf"),
    "an X3D scene": (".x3d",),
    "an OFF surface": (".off",),
    "a GIFTI surface": (".gii",),
    "a finite-element mesh": (".inp", ".msh"),
    "a Slicer segmentation of closed surfaces": (".seg.vtm",),
}
SIGNATURES = {
    "a NRRD file": (rb"NRRD000", (".nrrd", ".nhdr")),
    "a NIfTI file": (rb".{344}n[+i]1\0|.{4}n[+i]2\0", (".nii", ".nii.gz", ".hdr", ".hdr.gz")),
    "a MetaImage file": (rb"ObjectType *=", (".mha", ".mhd")),
    "a DICOM file": (rb".{128}DICM", (".dcm", ".ima")),
    "a legacy VTK file": (rb"# vtk DataFile", (".vtk",)),
    "a VTK XML surface": (rb'.{0,99}<VTKFile type="PolyData"', (".vtp",)),
    "a VTK XML grid": (rb'.{0,99}<VTKFile type="UnstructuredGrid"', (".vtu",)),
    "a PLY surface": (rb"ply\r?\n", (".ply",)),
    "a VRML 1 scene": (rb"#VRML V1", ()),
    "a VRML scene": (rb"#VRML", (".wrl", ".vrml")),
    "an Interfile header": (rb"!INTERFILE", ()),
    "an ENVI header": (rb"ENVI\s", ()),
    "a zip archive": (rb"PK\x03\x04", (".zip", ".xlsx", ".fssm", ".npz")),
    "a gzip archive": (rb"\x1f\x8b\x08", (".gz", ".mgz", ".mgh", ".nii")),
    "a 7-Zip or RAR archive": (rb"7z\xbc\xaf|Rar!", ()),
    "a picture": (rb"\x89PNG|\xff\xd8\xff|GIF8|II\*\0|MM\0\*", ()),
    "a PDF document": (rb"%PDF", ()),
    "an HDF5 file": (rb"\x89HDF", ()),
    "a NumPy array": (rb"\x93NUMPY", ()),
    "a web page": (rb"\s*<(?i:!doctype html|html)", ()),
    "a Git LFS pointer, whose file has not been downloaded": (rb"version https://git-lfs", ()),
}
"""How a file of each kind starts, and the names under which it is read as that."""


def kind_by_name(path: Path) -> str:
    """What a file is, if its name gives a kind that is read neither as a scan nor as a surface."""
    return next((kind for kind, suffixes in UNREAD_KINDS.items() if path.name.lower().endswith(suffixes)), "")


def kind_by_content(path: Path, start: bytes) -> str:
    """What a file that begins with `start` is, if that is not what its name says."""
    for kind, (signature, suffixes) in SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return "" if path.name.lower().endswith(suffixes) else kind
    return ""
