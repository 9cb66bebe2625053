"""From each released version of our files to the next.

A step knows only trees, and spells out the values that its version's code had built in. It must use nothing from the
rest of the library, which is free to change.
"""

from itertools import product
from typing import Any

import numpy as np

Tree = Any


def _without_class_names(tree: Tree) -> Tree:
    """Version 1 wrapped each record in the name of its class, and each dictionary in "items"."""
    if isinstance(tree, list):
        return list(map(_without_class_names, tree))
    if isinstance(tree, dict) and "items" in tree:
        return [[name, _without_class_names(part)] for name, part in tree["items"].items()]
    if isinstance(tree, dict):
        return {key: _without_class_names(part) for key, part in tree["fields"].items()}
    return tree


def _model_2(tree: Tree) -> Tree:
    model = _without_class_names(tree)
    template, learned = model["template"], model["learned"]
    model["pca"], template["cut_cap"] = model.pop("plain"), template.pop("lid")
    template["separate_slices"] = learned["viewpoint"].pop("shifted_slices")
    grey = {"tissue_bytes": [32, 176], "contrast_floor": 0.05, "summary_gains": [4, 8], "summary_offset": 2}
    grey |= {"softness": None, "variation": 1}
    template["bodies"], learned["close_ups"] = [], []
    learned["locator"]["grid_orientations"] = learned["end_classifier"] = None
    learned["viewpoint"]["encoding"] = {
        "grey": grey | {"percentiles": [3, 97]},
        "codes": {
            "frequencies": [2, 4],
            "structure_gain": 2,
            "depth_gain": 2,
            "depth_scale": 2,
            "click_gains": [1, 3, 2, 2],
            "click_scale": 4,
            "label_unit": 128,
            "largest_radius": None,
        },
        "tissue_shells": [0.4, 0.7, 0.9, 1.0, 1.1, 1.25],
        "tissue_stride": 5,
        "levels": [0.5, 1.5, 4.0],
        "most_voxels": 6e6,
        "most_upsampling": 3,
        "upright_cosine": 0.98,
        "least_tilt": 0,
        "end_cosine": 0.95,
        "band": 2.5,
        "first_step": None,
        "sure_enough": None,
        "label_window": 3,
        "vote_blur": 0.5,
        "second_reach": 4,
        "squares_grids": False,
        "stops_at_caps": False,
        "opinion_share": 0,
        "generosity": 0,
        "widest_runs": 1,
        "oddness_weight": 0,
        "hounsfield_tissue": None,
    }
    for stage in learned["stages"]:
        stage["steps"] = np.linspace(-1, 1, 12)
    for part in (*learned["stages"], learned["first_pass"]["window"], learned["second_pass"]["window"]):
        part["patch"]["likeness"] = None
    pattern = [
        *product(np.linspace(-1.5, 1.5, 5), repeat=3),
        *product(np.linspace(-1.15, 1.15, 4), np.linspace(-1.15, 1.15, 4), [0]),
        *product([-0.4, 0.4], repeat=3),
        *product([-3, 0, 3], [-3, 0, 3], [-2.5, 0, 2.5]),
    ]
    learned["locator"]["overview"] = {
        "grey": grey | {"percentiles": [1, 99]},
        "pattern": np.array(pattern, float),
        "samples_per_cell": 6,
        "voxels_per_cell": 3.5,
        "most_upsampling": 2,
        "tissue_stride": 7,
        "close_margin": None,
    }
    usual, outside = model["calibration"]["usual"], np.ones(len(template["structures"]))
    learned["locator"]["usual_score"], learned["second_opinion"] = max(usual["recognised"], 1e-6), None
    model["calibration"] = {
        "look": {
            "contrasts": usual["profile"],
            "outside": usual["outside"] * outside,
            "glare": usual["glare"],
            "sharpness": None,
        },
        "trials": None,
        "untried_error_scale": model["calibration"]["error_per_deviation"],
        "untried_offset": 0,
        "unlabelled_dice": None,
        "recognition_gain": 1,
    }
    model["model_labelled_count"], model["lineage"] = 0, None
    return model


MODEL_MIGRATIONS = (_model_2,)
SHAPE_MIGRATIONS = (_without_class_names,)
