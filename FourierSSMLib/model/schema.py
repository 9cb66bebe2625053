"""What a model file and a shape file hold. Every keyword below is a key in the file.

Classes may be renamed or moved freely; a renamed attribute keeps its key, as in `key=("attribute", KIND)`. To add,
drop or redefine a key, also add a step to `migrations`.
"""

from dataclasses import dataclass

from ..core.cases import Structure
from ..core.settings import Settings
from ..files.archive import Archive
from ..files.schema import (
    ARRAY,
    COMPACT_ARRAY,
    FLAG,
    NUMBER,
    NUMBER_OR_TEXT,
    TEXT,
    WHOLE,
    many,
    named,
    optional,
    or_else,
    record,
)
from ..geometry.pose import Pose
from ..search.learned.boundary import BoundaryStage
from ..search.learned.close_up import CloseUp
from ..search.learned.encoding import Codes, Encoding, GreyMapping, Likeness
from ..search.learned.end_slices import EndClassifier
from ..search.learned.locator import Locator, Overview
from ..search.learned.network import Network
from ..search.learned.patches import Patch
from ..search.learned.region import RegionClassifier
from ..search.learned.search import LearnedSearch, Viewpoint
from ..search.learned.voxels import VoxelClassifier, Window
from ..search.nmi_profiles import MeanProfiles
from ..search.quality.calibration import Calibration
from ..search.quality.trials import Trials
from ..search.quality.usual import UsualLook
from ..shapes.space import ShapeSpace
from ..shapes.template import Shape, Template
from .lineage import Lineage
from .migrations import MODEL_MIGRATIONS, SHAPE_MIGRATIONS
from .trained import TrainedModel

NUMBERS, ARRAYS = many(NUMBER), many(ARRAY)
POSE = record(Pose, axes=ARRAY, origin=ARRAY)

SETTINGS = record(
    Settings,
    anatomy=TEXT,
    correspondence=TEXT,
    descriptors=optional(WHOLE),
    slices=optional(WHOLE),
    slice_spacing=optional(NUMBER),
    enlarge=TEXT,
    modes=optional(NUMBER_OR_TEXT),
    seed=WHOLE,
    effort=NUMBER,
)
TEMPLATE = record(
    Template,
    structures=many(record(Structure, name=TEXT, value=WHOLE, colour=NUMBERS, sources=many(NUMBER_OR_TEXT))),
    encloses=many(many(WHOLE)),
    faces=ARRAY,
    owner=ARRAY,
    cut_cap=ARRAY,
    contours=ARRAY,
    descriptors=WHOLE,
    cut_lengths=NUMBERS,
    separate_slices=FLAG,
    bodies=many(WHOLE),
)
SHAPE_SPACE = record(ShapeSpace, mean=ARRAY, modes=COMPACT_ARRAY, variances=ARRAY)

GREY_MAPPING = record(
    GreyMapping,
    percentiles=NUMBERS,
    tissue_bytes=many(WHOLE),
    contrast_floor=NUMBER,
    summary_gains=NUMBERS,
    summary_offset=NUMBER,
    softness=optional(NUMBER),
    variation=NUMBER,
)
CODES = record(
    Codes,
    frequencies=NUMBERS,
    structure_gain=NUMBER,
    depth_gain=NUMBER,
    depth_scale=NUMBER,
    click_gains=NUMBERS,
    click_scale=NUMBER,
    label_unit=NUMBER,
    largest_radius=optional(NUMBER),
)
ENCODING = record(
    Encoding,
    grey=GREY_MAPPING,
    codes=CODES,
    tissue_shells=NUMBERS,
    tissue_stride=WHOLE,
    levels=NUMBERS,
    most_voxels=NUMBER,
    most_upsampling=NUMBER,
    upright_cosine=NUMBER,
    least_tilt=or_else(NUMBER, 1e-6),
    end_cosine=NUMBER,
    band=NUMBER,
    first_step=or_else(optional(NUMBER), 1.6),
    sure_enough=or_else(optional(NUMBER), 0.95),
    label_window=WHOLE,
    vote_blur=NUMBER,
    second_reach=NUMBER,
    squares_grids=FLAG,
    stops_at_caps=FLAG,
    opinion_share=NUMBER,
    generosity=NUMBER,
    widest_runs=WHOLE,
    oddness_weight=NUMBER,
    hounsfield_tissue=optional(NUMBERS),
)
OVERVIEW = record(
    Overview,
    grey=GREY_MAPPING,
    pattern=ARRAY,
    samples_per_cell=NUMBER,
    voxels_per_cell=NUMBER,
    most_upsampling=NUMBER,
    tissue_stride=WHOLE,
    close_margin=optional(NUMBER),
)
NETWORK = record(Network, weights=ARRAYS, biases=ARRAYS, exclusive=FLAG)
LIKENESS = record(Likeness, middle=WHOLE, width=NUMBER, black=NUMBER, gain=NUMBER)
PATCH = record(Patch, offsets=ARRAYS, likeness=optional(LIKENESS))
WINDOW = record(Window, resolution=NUMBER, patch=PATCH, cross=ARRAY)
VOXEL_PASS = record(VoxelClassifier, window=WINDOW, network=NETWORK)
LEARNED = record(
    LearnedSearch,
    viewpoint=record(Viewpoint, resolution=NUMBER, margin=NUMBER, encoding=ENCODING, trims=FLAG),
    stages=many(record(BoundaryStage, reach=NUMBER, steps=ARRAY, patch=PATCH, network=NETWORK)),
    first_pass=VOXEL_PASS,
    second_pass=VOXEL_PASS,
    locator=record(
        Locator,
        cell=NUMBER,
        parts=ARRAY,
        network=NETWORK,
        orientations=ARRAY,
        grid_orientations=optional(ARRAY),
        overview=OVERVIEW,
        usual_score=NUMBER,
    ),
    second_opinion=optional(record(RegionClassifier, patch=PATCH, network=NETWORK)),
    close_ups=many(record(CloseUp, structures=many(WHOLE), window=WINDOW)),
    end_classifier=optional(
        record(EndClassifier, patch=PATCH, places=ARRAY, ties=ARRAY, tapers=ARRAY, network=NETWORK)
    ),
    simulated=FLAG,
)
CALIBRATION = record(
    Calibration,
    look=record(UsualLook, contrasts=ARRAY, outside=ARRAY, glare=NUMBER, sharpness=optional(ARRAY)),
    trials=optional(record(Trials, dice=ARRAY, metrics=named(ARRAY), error_ratios=ARRAY)),
    untried_error_scale=NUMBER,
    untried_offset=NUMBER,
    unlabelled_dice=optional(ARRAY),
    recognition_gain=NUMBER,
)
MODEL = record(
    TrainedModel,
    settings=SETTINGS,
    template=TEMPLATE,
    pca=SHAPE_SPACE,
    space=SHAPE_SPACE,
    landmarks=named(ARRAY),
    coverage=ARRAY,
    case_count=WHOLE,
    image_count=WHOLE,
    sided=FLAG,
    learned=LEARNED,
    calibration=CALIBRATION,
    profiles=optional(record(MeanProfiles, index=ARRAY, step=NUMBER, views=ARRAYS)),
    model_labelled_count=WHOLE,
    lineage=optional(record(Lineage, labelled=many(TEXT), scans=many(TEXT), anchor=POSE, founders=WHOLE)),
)


@dataclass(frozen=True)
class FittedShape:
    model: str
    """The fingerprint of the model whose points these are."""
    shape: Shape


SHAPE = record(Shape, points=ARRAY, seen=ARRAY, pose=POSE)

MODEL_FILE = Archive[TrainedModel]("model", MODEL, MODEL_MIGRATIONS)
SHAPE_FILE = Archive[FittedShape]("shape file", record(FittedShape, model=TEXT, shape=SHAPE), SHAPE_MIGRATIONS)
