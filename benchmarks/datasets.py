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
    subjects: slice | None = None
    """Train on only these cases of the table; a subject's phases count as one."""

    @property
    def table(self) -> Path:
        return data_folder() / self.test

    @property
    def cases(self) -> list[Case]:
        return read_cases(self.table)

    @property
    def specs(self) -> list[str]:
        return [f"{name}={value}" for name, value in self.values.items()]

    @property
    def training(self) -> list[Case]:
        cases = read_cases(data_folder() / self.train)
        units = [case.subject if case.phase else case.id for case in cases]
        kept = list(dict.fromkeys(units))[self.subjects or slice(None)]
        return [case for case, unit in zip(cases, units, strict=True) if unit in kept]

    @property
    def build_options(self) -> dict:
        return {"structures": self.values, **self.options}

    @property
    def is_left_out_in_turn(self) -> bool:
        return self.train == self.test

    def model_path(self, left_out: Case | None = None) -> Path:
        return model_folder() / f"{self.name}{'-without-' + left_out.id if left_out else ''}.fssm"

    def model_file(self, left_out: Case | None = None) -> Path:
        """Built if it is not there."""
        path = self.model_path(left_out)
        if not path.exists():
            began = time.perf_counter()
            cases = [case for case in self.training if case != left_out]
            build(cases, **self.build_options).save(path)
            print(f"Built {path.stem} from {len(cases)} cases in {time.perf_counter() - began:.0f} s", flush=True)
        return path

    def models(self) -> dict[str, Model]:
        """For each test case's id, a model that has not seen it."""
        if self.is_left_out_in_turn:
            return {case.id: load(self.model_file(case)) for case in self.cases}
        return dict.fromkeys((case.id for case in self.cases), load(self.model_file()))


_HIPPOCAMPUS = {"anterior": 1, "posterior": 2}
_ABDOMEN = {"liver": 1, "right_kidney": 2, "left_kidney": 3, "spleen": 4}
_NECK = {"mandible": 1, "brainstem": 2, "right_parotid": 3, "left_parotid": 4}
_SHAPES_ONLY = {"anatomy": "distal-femur", "structures": {"femur": 1}}
EXPERIMENTS = {
    experiment.name: experiment
    for experiment in (
        Experiment("knee-mri", "knee-mri/cases.csv", "knee-mri/cases.csv", {"femur": 2}),
        Experiment("knee-mri-tibia", "knee-mri/cases.csv", "knee-mri/cases.csv", {"femur": 2, "tibia": 1}),
        Experiment("femur-ct", "femur-surfaces/cases.csv", "femur-ct/cases.csv", {"femur": 1}, _SHAPES_ONLY),
        Experiment("femur-whole", "femur-surfaces/cases.csv", "femur-ct/whole.csv", {"femur": 1}, {"anatomy": "femur"}),
        Experiment("heart", "heart/train.csv", "heart/test.csv", {"rv": 1, "myocardium": 2, "lv": 3}),
        Experiment("hippocampus", "hippocampus/train.csv", "hippocampus/test.csv", _HIPPOCAMPUS),
        Experiment("hippocampus-large", "hippocampus/train-large.csv", "hippocampus/test.csv", _HIPPOCAMPUS),
        Experiment("abdomen", "abdomen/train.csv", "abdomen/test.csv", _ABDOMEN),
        Experiment("head-neck", "head-neck/train.csv", "head-neck/test.csv", _NECK),
        Experiment("left-atrium", "left-atrium/train.csv", "left-atrium/test.csv", {"atrium": 1}),
    )
}
EXPERIMENTS |= {
    name + suffix: replace(EXPERIMENTS[name], name=name + suffix, subjects=slice(0, 5 * step, step), options=options)
    for name, step in {"heart": 5, "hippocampus": 5, "abdomen": 2, "head-neck": 4, "left-atrium": 3}.items()
    for suffix, options in (("-5", {}), ("-5-plain", {"enlarge": "none"}))
}
EXPERIMENTS |= {
    f"{name}-{structure}": replace(EXPERIMENTS[name], name=f"{name}-{structure}", values={structure: value})
    for name in ("abdomen", "head-neck")
    for structure, value in EXPERIMENTS[name].values.items()
}
