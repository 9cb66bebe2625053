"""The packages that Slicer does not bundle. Segmenting needs none of them."""

from subprocess import CalledProcessError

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


def ensureInstalled(evenWhileTesting: bool = False) -> None:
    """Install what is missing, after Slicer has asked the user. Does nothing once they are there."""
    import slicer.packaging

    needed = f"This needs the Python packages {', '.join(REQUIREMENTS)}"
    try:
        slicer.packaging.pip_ensure(list(REQUIREMENTS), requester="FourierSSM", skip_in_testing=not evenWhileTesting)
    except RuntimeError as error:
        raise InputError(f"{needed}: {error}") from error
    except CalledProcessError as error:
        raise InputError(
            f"{needed}, and they could not be installed. Check the network, and that you may write in Slicer's folder."
        ) from error
