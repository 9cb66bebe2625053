"""Draw new, synthetic shapes from the PCA model. Their points correspond, and lie in the model's frame."""

import argparse
from pathlib import Path

from ..core.errors import InputError
from ..core.progress import Progress, counted
from ..core.settings import MESH_FORMATS
from .options import count, whole_number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL")
    add("-o", "--output", type=Path, required=True, metavar="DIR")
    add("-n", "--count", type=count, default=10, metavar="N", help="how many (default: %(default)s)")
    add("--format", choices=MESH_FORMATS, default="vtp", help="default: %(default)s")
    add("--seed", type=whole_number, default=0, metavar="N", help="default: %(default)s")
    add("--overwrite", action="store_true", help="replace files in DIR that you made or edited")


def run(arguments: argparse.Namespace, progress: Progress) -> int:
    import numpy as np

    from ..files.output import scratch_folder
    from ..files.provenance import publish
    from ..files.tables import write_table
    from ..files.writable import check_writable
    from ..model.model import load
    from ..workflows.export import write_shape

    check_writable(arguments.output, folder=True)
    model, random, rows = load(arguments.model), np.random.default_rng(arguments.seed), []
    if not model.pca.rank:
        raise InputError(f"{arguments.model}: was learned from one shape, so it has no variation to draw from")
    with scratch_folder(arguments.output) as staged:
        for number in counted(range(1, arguments.count + 1), "Sampling", arguments.count, progress):
            points, name = model.pca.sample(random), f"sample{number:03}.{arguments.format}"
            write_shape(staged / name, model.template, points)
            scores = model.pca.coefficients(points) / np.sqrt(model.pca.variances)
            rows.append({"file": name} | {f"mode_{mode}_sd": round(score, 4) for mode, score in enumerate(scores, 1)})
        write_table(staged / "samples.csv", rows)
        publish(staged, arguments.output / "samples.csv", arguments.overwrite)
    print(f"Wrote {arguments.count} synthetic shapes to {arguments.output}")
    return 0
