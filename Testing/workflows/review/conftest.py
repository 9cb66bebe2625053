import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
import SimpleITK as sitk

from FourierSSMLib import Model, segment_cases
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.search.quality.review import Review


@pytest.fixture(scope="session")
def knee_result(knees, knee_model):
    knee = read_cases(knees)[-1]
    return knee_model.segment(knee.images[0], knee.landmarks)


class Search:
    """Stands in for the search: each scan gets the next of `reviews`, or else the last, and the same labels."""

    def __init__(self, result):
        self.result, self.reviews, self.calls = result, [Review(("weak boundaries",), {"femur": 0.7})], 0

    def __call__(self, frames, *_, **__):
        self.calls += len(frames)
        return [self.answer(self.reviews.pop(0) if self.reviews[1:] else self.reviews[0]) for _ in frames]

    def answer(self, review):
        answer = replace(self.result, assessment=review)
        # Measuring is most of what is left to do, and the verdict is to be only the one given.
        vars(answer).update(measurements=replace(self.result.measurements, doubts={}))
        return answer

    def change_labels(self):
        voxels = self.result.indexed.voxels.copy()
        voxels[voxels.any((1, 2)).argmax()] = 0
        self.result = replace(self.result, indexed=self.result.indexed.with_voxels(voxels))


@pytest.fixture
def search(knee_result, monkeypatch):
    monkeypatch.setattr(Model, "segment_cine", stand_in := Search(knee_result))
    return stand_in


@pytest.fixture
def case(knees, tmp_path):
    knee = read_cases(knees)[-1]
    return replace(knee, id="a", subject="a", images=(Path(shutil.copy(knee.images[0], tmp_path)),), landmarks=None)


@pytest.fixture
def cine(case, tmp_path):
    sitk.WriteImage(sitk.JoinSeries([sitk.ReadImage(case.images[0])] * 3), tmp_path / "cine.nii")
    return replace(case, images=(tmp_path / "cine.nii",))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(knee_model_file, search, out):
    with ThreadPoolExecutor(1) as pool:
        yield lambda *cases, folder=out, **options: segment_cases(
            knee_model_file, cases, folder, executor=pool, **options
        )
