from dataclasses import fields, is_dataclass, replace
from pathlib import Path

import numpy as np
import pytest

from FourierSSMLib import load
from FourierSSMLib.cli import main
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.geometry.pose import Pose
from FourierSSMLib.model.checking import check_model, check_shape
from FourierSSMLib.shapes.template import Shape

HEART = Path(__file__).parents[1] / "formats" / "1" / "heart"


@pytest.fixture(scope="module")
def model():
    return load(HEART / "model.fssm")


def changed(value, place, change):
    """A copy with `change` applied at `place`, which lists fields, keys and indices."""
    if not place:
        return change(value)
    step, *rest = place
    if is_dataclass(value):
        return replace(value, **{step: changed(getattr(value, step), rest, change)})
    part = changed(value[step], rest, change)
    return value | {step: part} if isinstance(value, dict) else (*value[:step], part, *value[step + 1 :])


def leaves(value, place=()):
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict | tuple):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(part, (*place, step))
    else:
        yield place, value


def with_last(number):
    def change(value):
        value = np.array(value)
        value.flat[-1] = number
        return value if value.ndim else value.item()

    return change


def test_no_number_of_a_model_may_be_infinite_and_only_its_profiles_nan(model):
    places = [place for place, leaf in leaves(model) if np.asarray(leaf).dtype.kind == "f" and np.size(leaf)]
    assert len(places) > 50
    for place in places:
        for number in [np.inf] if place[:2] == ("profiles", "views") else [np.inf, np.nan]:
            with pytest.raises(InputError, match=rf"{place[0]}.* NaN or infinity|effort"):
                check_model(changed(model, place, with_last(number)))


def test_every_array_must_keep_its_dimensions(model):
    for place, leaf in leaves(model):
        if isinstance(leaf, np.ndarray) and place[0] != "calibration":
            for change in (lambda array: array[None], lambda array: np.array(array.sum()), lambda a: a.astype("S1")):
                with pytest.raises(InputError, match="is damaged"):
                    check_model(changed(model, place, change))


@pytest.mark.parametrize(
    "place, change, cause",
    [
        (("space", "variances"), with_last(np.nan), "space.variances holds NaN"),
        (("pca", "variances"), with_last(-1), "pca.variances must be above zero"),
        (("space", "variances"), lambda old: old[1:], "space.modes has the shape"),
        (("space", "mean"), np.zeros_like, "without a surface"),
        (("template", "faces"), with_last(10**6), "template.faces holds an index outside"),
        (("template", "faces"), with_last(-1), "template.faces holds an index outside"),
        (("template", "faces"), with_last(0), "joins two structures"),
        (("template", "faces"), lambda old: old + 0.5, "wrong type"),
        (("template", "faces"), lambda old: old[:0], "faces is empty"),
        (("template", "faces"), np.zeros_like, "without a surface"),
        (("template", "encloses"), lambda old: ((7,), *old[1:]), "encloses"),
        (("template", "structures", 0, "colour"), lambda old: old[1:], "colour has 2 values"),
        (("coverage",), lambda old: old[1:], "coverage has the shape"),
        (("learned", "stages", 0, "network", "weights", 1), lambda old: old[1:], "weights has the shape"),
        (("learned", "locator", "cell"), lambda _: 0.0, "cell must be above zero"),
        (("settings", "anatomy"), lambda _: "wing", "does not know its anatomy"),
    ],
)
def test_a_model_that_makes_no_sense_is_refused_by_name(model, tmp_path, capsys, place, change, cause):
    changed(model, place, change).save(path := tmp_path / "odd.fssm")
    assert main(["segment", path, HEART / "scan.nrrd", "-o", tmp_path / "out.seg.nrrd"]) == 1
    message = capsys.readouterr().err
    assert message.startswith(f"error: {path}: ") and cause in message


def test_a_shape_must_be_finite_rigidly_placed_and_of_the_models_points(model):
    shape = Shape(model.pca.mean, ~model.template.cut_cap, Pose.identity())
    check_shape(shape, model.template, "a.shape.npz")
    for odd in (
        changed(shape, ["points"], with_last(np.nan)),
        changed(shape, ["pose", "axes"], with_last(2)),
        replace(shape, seen=shape.seen[1:]),
        replace(shape, points=shape.points[1:], seen=shape.seen[1:]),
    ):
        with pytest.raises(InputError, match=r"a\.shape\.npz: is damaged"):
            check_shape(odd, model.template, "a.shape.npz")
