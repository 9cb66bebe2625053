"""Reading users' files and writing ours."""

import locale
import sys

# On Windows, ITK opens a path with letters beyond ASCII only under this locale. Slicer sets it for itself, too.
if sys.platform == "win32":
    locale.setlocale(locale.LC_CTYPE, ".UTF-8")
