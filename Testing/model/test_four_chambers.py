"""Lötjönen's own case, on synthetic hearts: five structures, and a short-axis and a long-axis scan."""

import numpy as np

from FourierSSMLib import build, load
from FourierSSMLib.cli import main
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.segmentations import read_reference
from FourierSSMLib.synthetic.heart import write_hearts


def test_a_model_of_four_chambers_segments_a_new_heart_from_both_scans(tmp_path):
    *training, new = read_cases(write_hearts(tmp_path, 6))
    model_file, table, results = tmp_path / "heart.fssm", tmp_path / "new.csv", tmp_path / "results"
    build(training, effort=0.05).save(model_file)
    model = load(model_file)
    assert model.template.encloses[4] == (0, 1, 2, 3)
    assert [len(kinds) for kinds in model.profiles.views] == [1, 1]

    write_cases(table, [new])
    assert main(["segment", str(model_file), str(table), "--search", "nmi", "-o", str(results)]) == 0
    truth = read_reference(new.segmentation, model.structures).labels
    found = read_reference(results / f"{new.id}.seg.nrrd", model.structures).labels.resampled(truth)
    for value, least in enumerate((0.92, 0.85, 0.85, 0.85, 0.75), 1):
        ours, theirs = found.voxels == value, truth.voxels == value
        assert 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum()) > least

    both = model.segment(new.images[0], new.landmarks, search="nmi", other_images=new.images[1:])
    alone = model.segment(new.images[0], new.landmarks, search="nmi")
    assert not np.allclose(both.shape.points, alone.shape.points, atol=0.05)
