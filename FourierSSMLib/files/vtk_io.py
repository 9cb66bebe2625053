"""VTK's readers and writers print their errors and carry on. These raise them instead."""

from collections.abc import Callable
from typing import Any


def checked(algorithm: Any, step: Callable[[], Any]) -> None:
    """Run one of `algorithm`'s own methods, and raise RuntimeError if it complains."""
    errors: list[str] = []
    for talker in (algorithm, algorithm.GetExecutive()):
        talker.AddObserver("ErrorEvent", lambda _, event: errors.append(event))
        talker.AddObserver("WarningEvent", lambda *_: None)
    if hasattr(algorithm, "SetParserErrorObserver"):
        algorithm.SetParserErrorObserver(algorithm.GetCommand(algorithm.AddObserver("ErrorEvent", lambda *_: None)))
    step()
    if errors or algorithm.GetErrorCode():
        raise RuntimeError(f"{algorithm.GetClassName()} failed")
