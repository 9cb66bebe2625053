"""Where Wine falls short of Windows."""

import ctypes
import os

ON_WINE = os.name == "nt" and hasattr(ctypes.cdll.ntdll, "wine_get_version")


def do_without_what_wine_lacks():
    if ON_WINE:
        import _winapi

        vars(_winapi).pop("CopyFile2", None)  # Wine 8 aborts in it, and shutil has another way
