"""Progress, the library's notes, and results, as the terminal shows them."""

import io
import json
import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from ..core.progress import Progress, silent

PROGRESS_STYLES = ("bars", "json", "none")
SMALLEST_WITH_TWO_DECIMALS = 0.1
"""Below it they would lose too much, and a mouse's bone would have no volume."""


class _Terminal(logging.Handler):
    """Standard error, shared by the notes and by one bar for the step in hand."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        line = f"{'warning' if record.levelno >= logging.WARNING else 'note'}: {record.getMessage()}"
        (print if self._bar is None else self._bar.write)(line, file=sys.stderr)

    def draw(self, step: str, done: int, total: int) -> None:
        from tqdm import tqdm

        if self._bar is None or (self._bar.desc, self._bar.total) != (step, total) or done < self._bar.n:
            self.end_bar()
            self._bar = tqdm(desc=step, total=total, leave=False, bar_format="{l_bar}{bar}| {n}/{total} [{remaining}]")
        self._bar.update(done - self._bar.n)
        if done >= total:
            self.end_bar()

    def end_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def _print_json(step: str, done: int, total: int) -> None:
    print(json.dumps({"step": step, "done": int(done), "total": int(total)}), flush=True)


@contextmanager
def reporting(style: str) -> Iterator[Progress]:
    """Show the library's notes within the block, and give it progress in one of `PROGRESS_STYLES`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the console's code page lacks must not fail a job that has already succeeded.
        sys.stdout.reconfigure(errors="backslashreplace")
    terminal, log = _Terminal(), logging.getLogger("FourierSSMLib")
    usual_level = log.level
    log.addHandler(terminal)
    log.setLevel(logging.INFO)
    try:
        if style == "bars" and sys.stderr.isatty() and find_spec("tqdm"):
            yield terminal.draw
        else:
            yield _print_json if style == "json" else silent
    finally:
        terminal.end_bar()
        log.removeHandler(terminal)
        log.setLevel(usual_level)


def print_fields(fields: Mapping[str, object]) -> None:
    """Names and values in two columns, leaving out the empty ones."""
    shown = {name: value for name, value in fields.items() if value not in (None, "")}
    width = max(map(len, shown), default=0)
    for name, value in shown.items():
        if isinstance(value, float):
            value = f"{value:.3g}" if 0 < abs(value) < SMALLEST_WITH_TWO_DECIMALS else f"{value:.2f}"
        print(f"{name:<{width}}  {value}")
