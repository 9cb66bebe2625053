"""The packages that Slicer does not bundle. Segmenting needs none of them."""

from FourierSSMLib.core.errors import InputError

REQUIREMENTS = (
    "matplotlib>=3.9",
    "nibabel>=5.3",
    "openpyxl>=3.1",
    "scikit-image>=0.24",
    "scikit-learn>=1.7",
    "threadpoolctl>=3.1",
    "tqdm>=4.66",
)


def ensureInstalled() -> None:
    """Install what is missing, after Slicer has asked the user. Does nothing once they are there."""
    import slicer.packaging

    try:
        slicer.packaging.pip_ensure(list(REQUIREMENTS), requester="FourierSSM")
    except RuntimeError as error:
        raise InputError(f"This needs the Python packages {', '.join(REQUIREMENTS)}: {error}") from error
