"""Slicer's real MRML and logic libraries, with strict stand-ins for its application and its own Qt widgets.

Qt is PySide6, presented as PythonQt presents it. A stand-in has only the members that the module uses, each as
Slicer 5.12's or CTK's headers declare it, so that a misspelt or invented call fails here as it would there.
"""

import os

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")
