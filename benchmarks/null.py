"""False positives and the intervals' coverage in made-up studies with no effect: `python -m benchmarks.null`."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from FourierSSMLib.core.cases import Case
from FourierSSMLib.workflows.statistics.design import Design
from FourierSSMLib.workflows.statistics.permutation import LEVEL, corrected_p, effects_of, overall_test

POINTS = 40
MODES = 12
SHUFFLES = 99
"""A permutation test keeps its level with any count for which 5 % is a whole rank."""
_FIELDS = np.cos(np.outer(np.arange(MODES), np.linspace(0, np.pi, POINTS))) / np.arange(1, MODES + 1)[:, None]


@dataclass(frozen=True)
class Study:
    design: Design
    data: np.ndarray
    """(n, POINTS)"""


def shapes(count: int, random: np.random.Generator) -> np.ndarray:
    """Like displacements: a few smooth modes, the first of them size, and a little noise."""
    return random.normal(size=(count, MODES)) @ _FIELDS + 0.2 * random.normal(size=(count, POINTS))


def design_of(by: Sequence, subjects: Sequence | None = None, **adjust: Sequence) -> Design:
    cases = [
        Case(f"c{n}", subject=f"s{subject:03}", covariates={k: str(v[n]) for k, v in ({"by": by} | adjust).items()})
        for n, subject in enumerate(range(len(by)) if subjects is None else subjects)
    ]
    return Design.of(cases, "by", list(adjust))


def groups(sizes: Sequence[int], spreads: Sequence[float], random: np.random.Generator) -> Study:
    data = shapes(sum(sizes), random) * np.repeat(spreads, sizes)[:, None]
    return Study(design_of(np.repeat(list("abc")[: len(sizes)], sizes)), data)


def confounded(sizes: Sequence[int], spreads: Sequence[float], random: np.random.Generator) -> Study:
    """The second group is 1.5 SD older, and age and sex both change the shape."""
    second = np.repeat([0, 1], sizes)
    age, sex = random.normal(50 + 15 * second, 10), random.permutation(len(second)) % 2
    data = groups(sizes, spreads, random).data + np.outer(age / 5, _FIELDS[0]) + np.outer(sex, _FIELDS[1])
    return Study(design_of(second, age=age, sex=sex), data)


def trend(random: np.random.Generator) -> Study:
    """The scatter doubles along the range."""
    dose = random.uniform(1, 2, 30)
    return Study(design_of(dose), shapes(30, random) * dose[:, None])


def visits(count: int, random: np.random.Generator, adjusted: bool = False) -> Study:
    """Later visits scatter more. If `adjusted`, weight rises with the visits and changes the shape."""
    subjects, visit = np.divmod(np.arange(15 * count), count)
    data = 3 * shapes(15, random)[subjects] + shapes(len(visit), random) * (1 + visit[:, None])
    weight = random.normal(70 + 3 * visit, 3)
    design = design_of([f"visit {n}" for n in visit], subjects, **({"weight": weight} if adjusted else {}))
    return Study(design, data + adjusted * np.outer(weight / 2, _FIELDS[0]))


def both_sides(random: np.random.Generator) -> Study:
    """Two in three subjects give two nearly equal rows, and age is a confounder."""
    subjects = np.repeat(np.arange(30), 1 + (np.arange(30) % 3 > 0))
    second = subjects >= 12
    age = random.normal(50, 10, 30)[subjects] + 10 * second
    data = shapes(30, random)[subjects] + 0.3 * shapes(len(subjects), random) + np.outer(age / 5, _FIELDS[0])
    return Study(design_of(second, subjects, age=age), data)


def short_scans(random: np.random.Generator) -> Study:
    """A quarter of the scans miss some or all of the last 40 % of the points."""
    study = groups((12, 24), (2, 1), random)
    ends = np.where(random.random(36) < 0.25, random.choice([24, 30, 36], 36), POINTS)
    return Study(study.design, np.where(np.arange(POINTS) < ends[:, None], study.data, np.nan))


STUDIES: dict[str, Callable[[np.random.Generator], Study]] = {
    "5 against 40, SDs 3 to 1": partial(groups, (5, 40), (3, 1)),
    "5 against 40, SDs 1 to 3": partial(groups, (5, 40), (1, 3)),
    "12 against 18, SDs 3 to 1": partial(groups, (12, 18), (3, 1)),
    "20 against 20, adjusted for two confounders": partial(confounded, (20, 20), (1, 1)),
    "8 against 32, SDs 3 to 1, adjusted likewise": partial(confounded, (8, 32), (3, 1)),
    "Three groups of 6, 12 and 24, SDs 3, 2 and 1": partial(groups, (6, 12, 24), (3, 2, 1)),
    "Three groups of 6, 12 and 24, SDs 1, 2 and 3": partial(groups, (6, 12, 24), (1, 2, 3)),
    "A trend in 30, with growing scatter": trend,
    "15 pairs": partial(visits, 2),
    "15 pairs, adjusted for a confounder": partial(visits, 2, adjusted=True),
    "15 subjects at three visits": partial(visits, 3),
    "30 subjects, most with both sides, adjusted": both_sides,
    "12 against 24, SDs 2 to 1, some scans short": short_scans,
}


def rates(make: Callable[[np.random.Generator], Study], runs: int, count: int = SHUFFLES) -> np.ndarray:
    """The shares of false positives overall, anywhere on the map and in a lone measure; and of intervals that cover."""
    random, found = np.random.default_rng(0), []
    for _ in range(runs):
        study = make(random)
        design, data, shuffles = study.design, study.data, study.design.shuffles(count, random)
        overall = overall_test(design, data, np.ones(POINTS), shuffles).p
        tests = overall, corrected_p(design, data, shuffles), corrected_p(design, data[:, :1], shuffles)
        low, high = effects_of(design, data).interval
        found.append([*(p.min() <= LEVEL for p in tests), np.mean((low <= 0) & (high >= 0))])
    return np.mean(found, 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    print("| Design | Overall | Anywhere on the map | One measure | Intervals that cover |\n|---|---|---|---|---|")
    for name, make in STUDIES.items():
        print(f"| {name} |", *(f"{100 * share:.1f} % |" for share in rates(make, runs)), flush=True)


if __name__ == "__main__":
    main()
