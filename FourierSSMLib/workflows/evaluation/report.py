"""What an evaluation hands back, and how it is written."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.cases import Case
from ...files.output import atomic, refuse_overwriting, scratch_folder, write_text
from ...files.provenance import Provenance, publish, refuse_replacing
from ...files.tables import write_table
from ...files.writable import check_writable

Row = dict[str, Any]

SUMMARY = "summary.csv"


@dataclass(frozen=True)
class Evaluation:
    tables: dict[str, list[Row]]
    """By the name of their file, without .csv."""
    verdict: str
    """Whether the model is good enough and whether more labels would help, in plain words."""

    @property
    def summary(self) -> list[Row]:
        return self.tables["summary"]

    def __str__(self) -> str:
        return f"{as_text(self.summary)}\n\n{self.verdict}"

    def save(self, folder: Path) -> None:
        for name, rows in self.tables.items():
            write_table(folder / f"{name}.csv", [{key: rounded(value) for key, value in row.items()} for row in rows])
        write_text(folder / "verdict.txt", self.verdict + "\n")


def as_text(rows: Sequence[Row]) -> str:
    """A table in aligned columns."""
    columns = [[key, *("-" if (cell := rounded(row[key])) is None else str(cell) for row in rows)] for key in rows[0]]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))


def rounded(value: Any) -> Any:
    """Four significant digits; NaN becomes an empty cell."""
    if not isinstance(value, float):
        return value
    return float(f"{value:.4g}") if math.isfinite(value) else None


def check_outputs(
    folder: Path, names: Sequence[str], source: str | Path | Sequence[Case], cases: Sequence[Case], overwrite: bool
) -> None:
    """Refuse, before the long work, a folder that cannot be used or in which a user's file would be overwritten."""
    inputs = [path for case in cases for path in case.files]
    refuse_overwriting([folder / name for name in names], [*inputs, source if isinstance(source, str | Path) else None])
    check_writable(folder, folder=True)
    if not overwrite:
        refuse_replacing(folder / SUMMARY, *names)


@contextmanager
def staging(folder: Path, names: Sequence[str], overwrite: bool) -> Iterator[Path]:
    """A folder for some of the files `names`. Once all are written, they take the place of the last run's."""
    with scratch_folder(folder) as staged:
        yield staged
        of_the_other_kind = Provenance.of(folder / SUMMARY).written.keys() - names
        publish(staged, folder / SUMMARY, overwrite, keeping=of_the_other_kind)


def plot(path: Path, rows: Sequence[Row], line: str, across: tuple[str, str], panels: Mapping[str, str]) -> None:
    """One panel for each column in `panels`, which gives its axis label, and one line for each value of `line`.

    `across` is the horizontal column and its label. It is spaced by ratios, so that its start can be read too.
    """
    from matplotlib.figure import Figure

    figure = Figure((4.6 * len(panels) + 1.8, 4), layout="constrained")
    names, steps = list(dict.fromkeys(row[line] for row in rows)), sorted({row[across[0]] for row in rows})
    ticks = steps if len(steps) < 6 else [tick for tick in (1, 2, 5, 10, 20, 50, 100, 250, 500) if tick <= steps[-1]]
    for axes, (column, label) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for name in names:
            own = [row for row in rows if row[line] == name]
            axes.plot([row[across[0]] for row in own], [row[column] for row in own], ".-")
        axes.lines[0].set_zorder(3)  # standard PCA comes first, and other techniques share its start
        axes.set(xscale="log", xlabel=across[1], ylabel=label)
        axes.set_xticks(ticks, [f"{tick:.3g}" for tick in ticks])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    legend = figure.legend(axes.lines, names, loc="outside right upper", frameon=False)
    for text in legend.texts:
        text.set_parse_math(False)
    with atomic(path) as temporary:
        figure.savefig(temporary, dpi=100)
