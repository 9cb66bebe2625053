"""The public data sets as experiments: what trains, what is tested, and how the scorer names the structures."""

import os
import time
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from FourierSSMLib import Model, build, load
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import read_cases

from .common import data_folder, output_folder


@cache
def model_folder() -> Path:
    """Set FOURIERSSM_MODELS to keep the models between benchmarks; empty it when the code changes."""
    return Path(os.environ.get("FOURIERSSM_MODELS") or output_folder("models"))


@dataclass(frozen=True)
class Experiment:
    name: str
    train: str
    test: str
    """If it is the training table too, each case is left out in turn."""
    values: dict[str, int]
    """Each structure's value in the test table's labels."""
    options: dict = field(default_factory=dict)
    every: int = 1
    """Train on only every nth case; a subject's phases count as one."""

    @property
    def table(self) -> Path:
        return data_folder() / self.test

    @property
    def cases(self) -> list[Case]:
        return read_cases(self.table)

    @property
    def specs(self) -> list[str]:
        return [f"{name}={value}" for name, value in self.values.items()]

    def model_file(self, left_out: Case | None = None) -> Path:
        path = model_folder() / f"{self.name}{'-without-' + left_out.id if left_out else ''}.fssm"
        if not path.exists():
            began = time.perf_counter()
            cases = [case for case in read_cases(data_folder() / self.train) if case != left_out]
            units = [case.subject if case.phase else case.id for case in cases]
            kept = list(dict.fromkeys(units))[:: self.every]
            cases = [case for case, unit in zip(cases, units, strict=True) if unit in kept]
            build(cases, **{"structures": self.values, **self.options}).save(path)
            print(f"Built {path.stem} from {len(cases)} cases in {time.perf_counter() - began:.0f} s", flush=True)
        return path

    def models(self) -> dict[str, Model]:
        """For each test case's id, a model that has not seen it."""
        if self.train == self.test:
            return {case.id: load(self.model_file(case)) for case in self.cases}
        return dict.fromkeys((case.id for case in self.cases), load(self.model_file()))


_HIPPOCAMPUS = {"anterior": 1, "posterior": 2}
_SHAPES_ONLY = {"anatomy": "distal-femur", "structures": {"femur": 1}}
EXPERIMENTS = {
    experiment.name: experiment
    for experiment in (
        Experiment("knee-mri", "knee-mri/cases.csv", "knee-mri/cases.csv", {"femur": 2}),
        Experiment("knee-mri-tibia", "knee-mri/cases.csv", "knee-mri/cases.csv", {"femur": 2, "tibia": 1}),
        Experiment("femur-ct", "femur-surfaces/cases.csv", "femur-ct/cases.csv", {"femur": 1}, _SHAPES_ONLY),
        Experiment("heart", "heart/train.csv", "heart/test.csv", {"rv": 1, "myocardium": 2, "lv": 3}),
        Experiment("hippocampus", "hippocampus/train.csv", "hippocampus/test.csv", _HIPPOCAMPUS),
        Experiment("hippocampus-large", "hippocampus/train-large.csv", "hippocampus/test.csv", _HIPPOCAMPUS),
    )
}
EXPERIMENTS |= {
    name + suffix: replace(EXPERIMENTS[name], name=name + suffix, every=5, options=options)
    for name in ("heart", "hippocampus")
    for suffix, options in (("-5", {}), ("-5-plain", {"enlarge": "none"}))
}
