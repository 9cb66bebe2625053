"""`evaluate`: every labelled scan is segmented by a model that never saw its subject."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.cases import Case
from ...core.errors import InputError
from ...core.progress import Progress, silent, titled
from ...core.settings import Settings
from ...files.cases import read_cases
from ...files.output import scratch_folder
from ...files.provenance import Provenance, refuse_replacing
from ...files.scans import read_scan
from ...files.structures import Wanted
from ...model.building import train
from ...model.labelled import read_training_set
from ...model.model import Model
from ...model.result import read_shape
from ...shapes.enlargement import check_enlargement
from ...shapes.training_set import LabelledCase, TrainingSet
from ..batch.cohort import check_cohort_outputs, segment_cases
from ..batch.outputs import files_of, output_for, picture_file, shape_file
from ..batch.rows import expected_dice_in
from .folds import Fold, cross_validation, smaller_trainings, training_size
from .overlap import MISSED, structure_scores
from .report import Evaluation, Row, check_outputs, plot, staging
from .scores import summarise

FOLDS = 5
OUTPUTS = ("summary.csv", "scores.csv", "learning_curve.csv", "learning_curve.png", "verdict.txt")


def evaluate(
    cases: str | Path | Sequence[Case],
    folder: str | Path,
    anatomy: str | None = None,
    structures: Wanted | None = None,
    *,
    folds: int | None = None,
    learning_curve: bool = True,
    search: str | None = None,
    final_pass: bool = True,
    overwrite: bool = False,
    executor: Executor | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Evaluation:
    """Cross-validate by subject. `folder` gets what `segment_cases` writes, the scores and the learning curve.

    `options` are `build`'s. Each fold is built from nothing: its template, frames and searches are its own.
    If there are unlabelled scans, each fold is also built without them, to show what they add.
    """
    settings, rows, folder = Settings(anatomy, **options), read_cases(cases), Path(folder)
    check_enlargement(settings.enlarge, settings.modes)
    check_outputs(folder, OUTPUTS, cases, rows, overwrite)
    training, random = read_training_set(rows, structures, anatomy, progress), np.random.default_rng(settings.seed)
    subjects = training.subjects
    splits = cross_validation(subjects, FOLDS if folds is None else folds, random)
    smaller = smaller_trainings(subjects, training_size(splits), random) if learning_curve else []
    _check_segmentable(training)
    check_cohort_outputs(cases, training.structures, folder, overwrite)
    if not overwrite:
        _refuse_users_results(training, folder)

    run = _Run(training, settings, {"search": search, "final_pass": final_pass, "executor": executor}, progress)
    scores = run.scores(splits, folder, overwrite)
    steps = {training_size(splits): scores}
    for split in smaller:
        with scratch_folder(folder) as scratch:
            steps[training_size(split)] = run.scores(split, scratch)
    unaided: list[Row] = []
    if training.unlabelled:
        with scratch_folder(folder) as scratch:
            unaided = replace(run, training=replace(training, unlabelled=())).scores(splits, scratch)
    voxel = float(np.median([labelled.scans[0].voxel_volume ** (1 / 3) for labelled in training.cases]))
    evaluation = summarise(steps, voxel, learning_curve, unaided)
    with staging(folder, OUTPUTS, overwrite) as staged:
        evaluation.save(staged)
        if learning_curve:
            across, panels = ("subjects", "Subjects trained on"), {"dice": "Dice", "mean_mm": "Mean distance (mm)"}
            plot(staged / "learning_curve.png", evaluation.tables["learning_curve"], "structure", across, panels)
    return evaluation


def _check_segmentable(training: TrainingSet) -> None:
    without = [labelled.case.id for labelled in training.cases if not labelled.scans]
    if without:
        raise InputError(f"{', '.join(without[:5])}: no image to segment; --shapes evaluates labels alone")


def _refuse_users_results(training: TrainingSet, folder: Path) -> None:
    """A batch would keep them, and they would be scored as the model's."""
    for labelled in training.cases:
        output = output_for(folder, labelled.case.id)
        refuse_replacing(
            output, *(file.name for file in (*files_of(output, training.structures), picture_file(output)))
        )
        if output.exists() and Provenance.of(output).own_clicks:
            raise InputError(f"{output}: was made with your own clicks, so it is kept; move it, or give --overwrite")


@dataclass(frozen=True)
class _Run:
    training: TrainingSet
    settings: Settings
    options: dict[str, Any]
    """`segment_cases`'s."""
    progress: Progress

    def scores(self, folds: Sequence[Fold], folder: Path, overwrite: bool = False) -> list[Row]:
        """Train each fold, segment every case into `folder`, and give one row for each case and structure."""
        cases, models, numbers = self.training.cases, {}, {}
        for number, fold in enumerate(folds, 1):
            model = self._trained(fold, f"Fold {number}/{len(folds)} with {fold.subjects} subjects")
            for row in fold.test:
                models[cases[row].case.id], numbers[cases[row].case.id] = model, number
        # Only the table's own rows go on: the landmarks that training found from a case's labels stay behind.
        rows = [labelled.case for labelled in cases]
        results = segment_cases(models, rows, folder, overwrite=overwrite, progress=self.progress, **self.options)
        if all(result["status"] == "failed" for result in results):
            raise InputError(f"no case could be segmented; {results[0]['id']}: {results[0]['reason']}")
        return [
            {"id": case.id, "subject": case.subject or case.id, "fold": numbers[case.id], "status": result["status"]}
            | scores
            for labelled, case, result in zip(cases, rows, results, strict=True)
            for scores in _case_scores(labelled, models[case.id], folder, result)
        ]

    def _trained(self, fold: Fold, name: str) -> Model:
        return train(self.training.blind_to(fold.test).only(fold.train), self.settings, titled(self.progress, name))


def _case_scores(labelled: LabelledCase, model: Model, folder: Path, result: Row) -> list[Row]:
    lacking = labelled.lacking(len(model.structures))  # it may only have been left undrawn
    path, expected = output_for(folder, labelled.case.id), expected_dice_in(result)
    shape = None if result["status"] == "failed" else read_shape(shape_file(path), model)
    if shape is None:
        scores = [MISSED] * len(model.structures)
    else:
        scores = structure_scores(read_scan(path), labelled.reference, model.template, shape)
    return [
        {"structure": structure.name, "expected_dice": expected.get(structure.name)} | row
        for number, (structure, row) in enumerate(zip(model.structures, scores, strict=True))
        if number not in lacking
    ]
