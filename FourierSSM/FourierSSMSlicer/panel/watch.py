"""Observing a node that may be swapped for another."""

from collections.abc import Callable, Sequence

import vtk


class Watch:
    def __init__(self, events: Sequence[int], action: Callable[[], None]) -> None:
        self._events, self._action = events, action
        self._subject: vtk.vtkObject | None = None
        self._tags: list[int] = []

    def follow(self, subject: vtk.vtkObject | None) -> None:
        if subject is self._subject:
            return
        if self._subject is not None:
            for tag in self._tags:
                self._subject.RemoveObserver(tag)
        self._subject = subject
        if subject is not None:
            self._tags = [subject.AddObserver(event, lambda _caller, _event: self._action()) for event in self._events]
