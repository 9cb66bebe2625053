"""One or four labelled subjects, with the rest of the training table as unlabelled scans. No clicks."""

import argparse
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from unittest.mock import patch

import numpy as np

from FourierSSMLib import InputError, Model, build, load, suggest
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.geometry.volume import dice
from FourierSSMLib.model.learner import Learner

from .common import output_folder
from .datasets import EXPERIMENTS, Experiment, model_folder

SEEDS = (0, 1, 2)
FROM_ONE, FROM_FOUR = ("left-atrium", "hippocampus", "heart", "abdomen"), ("left-atrium", "hippocampus")
FOREIGN = "heart"


def processor_seconds() -> float:
    """With those of the workers that have ended."""
    return sum(os.times()[:4])


def subject_of(case: Case) -> str:
    return case.subject if case.phase else case.id


def unlabelled(case: Case) -> Case:
    return replace(case, segmentation=None, landmarks=None, side=None)


@dataclass(frozen=True)
class Draw:
    """A seeded order in which a training table's subjects get their labels."""

    experiment: Experiment
    seed: int

    def first(self, count: int) -> list[str]:
        subjects = list(dict.fromkeys(map(subject_of, self.experiment.training)))
        return np.random.default_rng(self.seed).permutation(subjects)[:count].tolist()

    def rows(self, labelled: Sequence[str]) -> list[Case]:
        return [case if subject_of(case) in labelled else unlabelled(case) for case in self.experiment.training]

    def labelled_rows(self, count: int) -> list[Case]:
        return [case for case in self.rows(self.first(count)) if case.segmentation]

    def model(self, title: str, rows: Sequence[Case], earlier: Model | None = None, tried: bool = False) -> Model:
        """With a pool the trials come after training and change no label, so they can be left out."""
        path = model_folder() / f"{self.experiment.name}-{title}-{self.seed}.fssm"
        if not path.exists():
            began = processor_seconds()
            with nullcontext() if tried else patch.object(Learner, "rehearsal", return_value=None):
                build(rows, structures=self.experiment.values, earlier=earlier).save(path)
            print(f"  built {path.stem} in {processor_seconds() - began:.0f} processor seconds", flush=True)
        return load(path)

    def one(self) -> Model:
        return self.model("one", self.rows(self.first(1)), tried=True)

    def four(self) -> Model:
        return self.model("four", self.rows(self.first(4)), tried=True)

    def four_alone(self) -> Model:
        return self.model("four-alone", self.labelled_rows(4), tried=True)

    def four_with_foreign(self) -> Model:
        """Every fifth scan of the pool shows another anatomy."""
        rows, others = self.rows(self.first(4)), EXPERIMENTS[FOREIGN].training
        for number in [number for number, case in enumerate(rows) if not case.segmentation][2::5]:
            rows[number] = unlabelled(others[number + self.seed])
        return self.model("four-foreign", rows)

    def three_random(self) -> Model:
        return self.model("random", self.rows(self.first(4)), self.one())

    def three_suggested(self) -> Model:
        named = [one.id for one in suggest(self.one(), self.rows(self.first(1)), output_folder("suggested"))]
        return self.model("suggested", self.rows([*self.first(1), *named]), self.one())

    def second_added(self) -> Model:
        return self.model("second", self.rows(self.first(2)), self.one(), tried=True)

    def two(self) -> Model:
        return self.model("two", self.rows(self.first(2)), tried=True)

    def fifth_added(self) -> Model:
        return self.model("fifth", self.rows(self.first(5)), self.four(), tried=True)

    def five(self) -> Model:
        return self.model("five", self.rows(self.first(5)), tried=True)

    def five_alone(self) -> Model:
        return self.model("five-alone", self.labelled_rows(5), tried=True)


@cache
def truth_of(path) -> np.ndarray:
    return read_scan(path).voxels


def tested(model: Model, experiment: Experiment) -> np.ndarray:
    """(cases, 2, structures): the true and the expected Dice. A refusal scores and expects nothing."""
    rows = np.zeros((len(experiment.cases), 2, len(experiment.values)))
    for row, case in zip(rows, experiment.cases, strict=True):
        try:
            result = model.segment(case.images[0])
        except InputError:
            continue
        for number, value in enumerate(experiment.values.values()):
            row[0, number] = dice(result.indexed.voxels == number + 1, truth_of(case.segmentation) == value)
        row[1] = list(result.expected_dice.values())
    return rows


KINDS = ("one", "four", "four_alone", "four_with_foreign", "three_random", "three_suggested")
FURTHER = ("second_added", "two", "fifth_added", "five", "five_alone")


def report(kind: str, name: str, seeds: Sequence[int]) -> None:
    experiment, means, errors = EXPERIMENTS[name], [], []
    for seed in seeds:
        model = getattr(Draw(experiment, seed), kind)()
        true, expected = tested(model, experiment).swapaxes(0, 1)
        means.append(true.mean())
        errors.append(abs(true - expected).mean())
        said = np.mean([*model.expected_dice.values()] or np.nan)
        print(
            f"  seed {seed}: Dice {means[-1]:.4f} {true.mean(0).round(3)}, expected {expected.mean():.3f} "
            f"(off by {errors[-1]:.3f}); the model says {said:.3f}; {model.model_labelled_count} model-labelled",
            flush=True,
        )
    print(f"{name} {kind}: mean {np.mean(means):.4f}, worst {min(means):.4f}; expected off by {np.mean(errors):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS, help=f"any of {', '.join(KINDS + FURTHER)}")
    parser.add_argument("--only", choices=FROM_ONE)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    arguments = parser.parse_args()
    for kind in arguments.kinds:
        for name in [arguments.only] if arguments.only else FROM_ONE if kind == "one" else FROM_FOUR:
            report(kind, name, arguments.seeds)


if __name__ == "__main__":
    main()
