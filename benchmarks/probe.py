"""Prints, as JSON, the seconds that each feature takes in Python and in the Slicer logic.

`race` runs it as a script with each version's library, so it uses only what all of them document.
Usage: probe.py MODEL SCAN [LANDMARKS]
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial

import slicer

import FourierSSMLib
from Testing.slicer_harness import application, user

REPEATS = 2


def seconds_of(job: Callable[[], object]) -> float:
    """The quickest of a few runs: the first also pays for imports."""

    def once() -> float:
        began = time.perf_counter()
        job()
        return time.perf_counter() - began

    return min(once() for _ in range(REPEATS))


def in_python(path: str, scan: str, clicks: str | None) -> dict[str, Callable[[], object]]:
    model = FourierSSMLib.load(path)
    result = model.segment(scan, clicks)
    jobs = {
        "load": partial(FourierSSMLib.load, path),
        "segment": lambda: model.segment(scan).measures,
        "correct": lambda: result.corrected(result.points[:1] + 0.5).measures,
    }
    if clicks:
        jobs["segment with clicks"] = lambda: model.segment(scan, clicks).measures
        jobs["snake"] = lambda: model.segment(scan, clicks, search="snake").measures
    if clicks and "nmi" in model.describe()["Searches"]:
        jobs["nmi"] = lambda: model.segment(scan, clicks, search="nmi").measures
    return jobs


def in_slicer(path: str, scan: str) -> dict[str, Callable[[], object]]:
    application.start()
    from FourierSSM import FourierSSMLogic

    logic, volume = FourierSSMLogic(), slicer.modules.volumes.logic().AddArchetypeVolume(scan, "scan", 0)
    node = logic.segment(path, volume)

    def correct() -> None:
        logic.corrections(node).AddControlPoint(user.beside_surface(logic.surfaces(node)[0], 1.0).tolist())
        logic.correct(node)

    return {
        "correct": correct,
        "segment": partial(logic.segment, path, volume),
        "showShape": partial(logic.showShape, path, [1.0]),
    }


def main(path: str, scan: str, clicks: str | None = None) -> None:
    seconds = {f"Python: {name}": seconds_of(job) for name, job in in_python(path, scan, clicks).items()}
    seconds |= {f"Slicer logic: {name}": seconds_of(job) for name, job in in_slicer(path, scan).items()}
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
