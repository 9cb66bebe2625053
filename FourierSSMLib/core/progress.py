"""How long jobs say where they are."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Progress = Callable[[str, int, int], None]
"""Called with the step's name, the number of items done and their total."""

T = TypeVar("T")


def silent(step: str, done: int, total: int) -> None:
    """The default: report nothing."""


def counted(items: Iterable[T], step: str, total: int, progress: Progress) -> Iterator[T]:
    """Pass `items` through, reporting each as it arrives."""
    progress(step, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(step, done, total)


def titled(progress: Progress, title: str) -> Progress:
    """For a part of a job that has steps of its own."""
    return lambda step, done, total: progress(f"{title}: {step[:1].lower()}{step[1:]}", done, total)
