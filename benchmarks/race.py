"""This version, version 0.1, multi-atlas registration and a U-Net, side by side: accuracy, time and memory.

Nobody gets clicks or a side but the atlases, which need them to start from. Run it on an idle machine.
"""

import argparse
import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from FourierSSMLib.core.cases import Case

from . import cohort, cores
from .common import output_folder, score, table, tool
from .costs import CHECKOUT, Cost, checkout_of, run, warm_up
from .datasets import EXPERIMENTS, Experiment

RELEASED = "132d2c3"
SETS = ("heart", "hippocampus", "knee-mri", "abdomen", "head-neck", "left-atrium", "femur-ct")
PARTS = ("features", "atlas", "unet", "cores", "growth")
SMALLEST_BATCH = 28
"""A shorter table is gone round again, lest start-up be much of what is timed."""
UNET_OPTIONS = {
    "heart": "--spacing 10 1.7 1.7 --patch 8 80 80 --seconds 480",
    "hippocampus": "--patch 32 48 32",
    "knee-mri": "--spacing 4.4 1.2 1.2 --patch 16 80 80",
    "abdomen": "--spacing 7.7 2.5 2.5 --patch 16 80 80",
    "head-neck": "--patch 32 48 48",
    "left-atrium": "--spacing 1.6 1.6 1.6 --patch 40 56 56",
}


@dataclass(frozen=True)
class Race:
    """One data set. Where there is only one table, its first case is held out."""

    experiment: Experiment
    checkouts: Mapping[str, Path]
    """The released version's, then this one's."""
    folder: Path

    @cached_property
    def unseen(self) -> list[Case]:
        return self.experiment.cases[: 1 if self.experiment.is_left_out_in_turn else None]

    @cached_property
    def training(self) -> Path:
        return self.table("train", [case for case in self.experiment.training if case not in self.unseen])

    def table(self, name: str, cases: Sequence[Case]) -> Path:
        return table(cases, self.folder, name)

    def model(self, version: str) -> Path:
        return self.folder / f"{version}.fssm"

    def dice(self, results: str, cases: Sequence[Case]) -> str:
        figures = score(self.table("scored", cases), self.folder / results, *self.experiment.specs)
        each = [found["dice"] for found in figures.values()]
        return f"Dice {np.mean(each):.4f} {np.round(each, 3)} on {len(cases)}"

    def each(self, title: str, *words: object) -> dict[str, Cost]:
        """A command in both versions, where {model} and {out} stand for each one's own."""
        costs = {}
        for version, checkout in self.checkouts.items():
            own = {"model": self.model(version), "out": self.folder / version}
            costs[version] = run(*(str(word).format(**own) for word in words), checkout=checkout)
        old, new = costs.values()
        print(f"  {title:34} {old} | {new} | {old.seconds / new.seconds:.2f} times as fast", flush=True)
        return costs

    def build(self) -> None:
        structures = self.experiment.build_options["structures"]
        words = [word for name, value in structures.items() for word in ("--structure", f"{name}={value}")]
        words += ["--anatomy", anatomy] if (anatomy := self.experiment.options.get("anatomy")) else []
        self.each("build", "build", self.training, *words, "-o", "{model}")
        left_out = self.unseen[0] if self.experiment.is_left_out_in_turn else None
        shutil.copy(self.model("this"), self.experiment.model_path(left_out))

    def batch(self) -> float:
        """This version's seconds a case, with start-up, reading, writing and pictures."""
        cases = [replace(case, landmarks=None, side=None) for case in self.experiment.cases]
        rows = cohort.gone_round(cases, max(len(cases), SMALLEST_BATCH))
        costs = self.each(f"a batch of {len(rows)}", "segment", "{model}", self.table("batch", rows), "-o", "{out}")
        for version, cost in costs.items():
            print(f"    {version:8} {cost.seconds / len(rows):.3f} s a case, {self.dice(version, self.unseen)}")
        return costs["this"].seconds / len(rows)

    def cold_starts(self) -> None:
        """On a few scans, since locating takes longer on some."""
        scans = [case.images[0] for case in self.experiment.cases[:: len(self.experiment.cases) // 3][:3]]
        for number, scan in enumerate(scans):
            output = f"{{out}}-{number}.seg.nrrd"
            old, _ = self.each("one scan from a cold start", "segment", "{model}", scan, "-o", output).values()
            if "femur" in self.experiment.values:
                cost = run("segment", "starter:knee", scan, "-o", self.folder / f"starter-{number}.seg.nrrd")
                print(f"    starter:knee, with three bones: {cost} | {old.seconds / cost.seconds:.2f} times as fast")

    def features(self) -> None:
        case = self.unseen[0]
        for search in ("learned", "snake") if case.landmarks else ():
            words = "--landmarks", case.landmarks, "--search", search, "-o", f"{{out}}-{search}.seg.nrrd"
            self.each(f"{search}, with clicks", "segment", "{model}", case.images[0], *words)
        self.each("info", "info", "{model}")
        self.each("sample", "sample", "{model}", "-o", "{out}-samples")
        self.each("analyze", "analyze", "{model}", self.table("some", self.experiment.cases[:10]), "-o", "{out}-report")
        seconds, probe = [], (Path(__file__).with_name("probe.py"),)
        for version, checkout in self.checkouts.items():
            files = filter(None, (self.model(version), case.images[0], case.landmarks))
            lines = run(*files, program=probe, checkout=checkout).output.splitlines()
            seconds.append(json.loads(next(line for line in lines if line.startswith('{"'))))
        old, new = seconds
        for name in new:
            print(f"  {name:34} {old[name]:.3f} s | {new[name]:.3f} s | {old[name] / new[name]:.2f} times as fast")

    def atlas(self, limit: int, ours: float) -> None:
        """The peer's time leaves out its start-up and reading."""
        cases = self.experiment.cases if self.experiment.is_left_out_in_turn else self.unseen
        words = self.training, self.table("test", cases), self.folder / "atlas", "--limit", limit
        cost = run(*words, program=(tool("multi_atlas.py"),))
        lines = [line.split() for line in cost.output.splitlines() if " atlases " in line]
        seconds = np.mean([float(line[-2]) for line in lines[1:]])  # the first also loads ITK
        raced = [case for case in self.unseen if case.id in {line[0] for line in lines}]
        print(f"  multi-atlas: {seconds:.1f} s a case, {seconds / ours:.0f} times ours; {cost.megabytes:,.0f} MB")
        print(f"    {self.dice('atlas', raced)}, where ours is {self.dice('this', raced)}", flush=True)

    def unet(self) -> None:
        words = self.training, self.table("test", self.unseen), self.folder / "unet", "--labels"
        options = UNET_OPTIONS[self.experiment.name].split()
        cost = run(*words, *self.experiment.values.values(), *options, program=(tool("unet.py"),))
        print(f"  U-Net: {cost} in all, {cost.output.splitlines()[-1]}; {self.dice('unet', self.unseen)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS, help=f"any of {', '.join(SETS)}")
    parser.add_argument("--skip", nargs="+", choices=PARTS, default=())
    parser.add_argument("--limit", type=int, default=3, help="cases that the atlases segment, at least 2")
    arguments = parser.parse_args()
    checkouts, parts = {RELEASED: checkout_of(RELEASED), "this": CHECKOUT}, set(PARTS) - set(arguments.skip)
    for checkout in checkouts.values():
        warm_up(checkout)
    for name in arguments.sets:
        race = Race(EXPERIMENTS[name], checkouts, output_folder(f"race-{name}"))
        print(f"{name}: {RELEASED} | this version. Files are in {race.folder}", flush=True)
        race.build()
        seconds = race.batch()
        race.cold_starts()
        if "features" in parts:
            race.features()
        has_scans = name in UNET_OPTIONS
        if "atlas" in parts and has_scans:
            race.atlas(max(2, arguments.limit), seconds)
        if "unet" in parts and has_scans:
            race.unet()
    if "cores" in parts:
        cores.report(EXPERIMENTS[arguments.sets[0]])
    for part in cohort.PARTS.values() if "growth" in parts else ():
        part(1, output_folder("cohort"))


if __name__ == "__main__":
    main()
