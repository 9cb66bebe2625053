"""VTK's readers and writers print their errors and carry on. These raise them instead."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from threading import Lock
from typing import Any

from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

_WINDOW_LOCK = Lock()


def checked(algorithm: Any, step: Callable[[], Any]) -> None:
    """Run one of `algorithm`'s own methods, and raise RuntimeError if it complains."""
    complaints: list[str] = []

    def note(_: Any, event: str) -> None:
        complaints.append(event)

    for talker in (algorithm, algorithm.GetExecutive()):
        observer = talker.GetCommand(talker.AddObserver("ErrorEvent", note))
        talker.AddObserver("WarningEvent", lambda *_: None)
    if algorithm.IsA("vtkXMLReader"):
        algorithm.SetParserErrorObserver(observer)
    # The legacy reader tells only the output window that its file ended early.
    with _window_warnings(note) if algorithm.IsA("vtkDataReader") else nullcontext():
        step()
    if complaints or algorithm.GetErrorCode():
        raise RuntimeError(f"{algorithm.GetClassName()} failed")


@contextmanager
def _window_warnings(note: Callable[[Any, str], None]) -> Iterator[None]:
    """They go to a window of our own, since on Windows VTK's would open on the desktop."""
    with _WINDOW_LOCK:
        usual, ours = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
        ours.AddObserver("WarningEvent", note)
        vtkOutputWindow.SetInstance(ours)
        try:
            yield
        finally:
            vtkOutputWindow.SetInstance(usual)
