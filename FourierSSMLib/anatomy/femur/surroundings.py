"""The leg round a femur, for simulated scans.

The numbers draw a right leg of usual size, in millimetres: x is medial, y posterior and z up the shaft. Each rod is
its start, its end, its radii there, and how its section is stretched.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ...geometry.mesh import unit
from ...geometry.pose import Pose
from ...geometry.spheres import fitted_sphere
from ...shapes.template import Template
from ..surroundings import Rod, Surroundings
from ..views import X, Z
from .bones import femur_index

rod, ball = Rod.of, Rod.ball

# From between the condyles
THIGH = Surroundings(
    skin=(rod((2, 6, 12), (10, 14, 170), (50, 70)),),
    muscles=(
        rod((33, -8, 52), (24, -8, 170), (16, 24), (1, 1.3, 1)),  # vastus medialis
        rod((-31, -8, 68), (-29, -5, 170), (8, 21), (1, 1.7, 1)),  # vastus lateralis
        rod((-2, -30, 95), (0, -27, 170), (5, 15), (2, 1, 1)),  # vastus intermedius
        rod((-34, 25, 20), (-20, 32, 170), (10, 22), (1, 1.3, 1)),  # biceps
        rod((17, 42, 58), (18, 38, 170), (16, 25)),  # semimembranosus
        rod((43, 32, -5), (52, 22, 170), (6, 10), (1, 1.7, 1)),  # sartorius
        rod((13, 24, 30), (9, 44, -5), (7, 16), (1.3, 1, 1)),  # the heads of the gastrocnemius
        rod((-20, 22, 28), (-20, 37, -5), (5, 11), (1.4, 1, 1)),
        rod((-3, 31, -30), (8, 17, 130), 4.5),  # popliteal vessels
        ball((0, 8, -3), 7, (1, 2, 1.3)),  # what fills the notch
    ),
    tendons=(
        rod((-7, 12, 6), (0, -10, -18), 4),  # cruciates
        rod((5, 0, -4), (1, 17, -8), 3.5, (1.5, 1, 1)),
        rod((1, 17, -8), (-3, 23, -27), 3.5, (1.5, 1, 1)),
        rod((41, 2, 8), (31, 0, -45), 1.3, (1, 8, 1)),  # collaterals
        rod((-39, 5, 6), (-45, 18, -38), 2, (1, 2, 1)),
        rod((-46, -12, -20), (-48, -5, 100), 1.2, (1, 10, 1)),  # iliotibial tract
    ),
    joints=(
        rod((22, -14, -5), (22, 22, -1), 15, (1, 1, 1.8)),
        rod((-22, -18, -5), (-22, 22, -1), 15, (1, 1, 1.8)),
        rod((-3, -18, -8), (-4, -32, 20), 12, (2.1, 1, 1)),
    ),
    shafts=(rod((0, -8, 125), (0, -8, 200), 105),),
    regions=(ball((0, 0, -5), 80),),
)

# From the middle of the patella
PATELLA_SEAT, PATELLA_SPREAD = np.array([-3.0, -40, 21]), (2, 1, 5)
PATELLA = Surroundings(bones=(ball((0, 0, 0), 9.5, (2.2, 1, 2)),))
EXTENSORS = Surroundings(
    skin=(rod((0, 18, -12), (0, 18, 22), 31),),
    tendons=(ball((0, -5, 0), 6, (4, 1, 4.2)),),
    joints=(ball((0, 9, 2), 8, (2.6, 1, 2)),),
)
PATELLA_APEX, PATELLA_BASE = np.array([0.0, -4, -16]), np.array([0.0, -3, 16])

# From the middle of the tibia's plateau, with z up its shaft
PLATEAU = np.array([-3.0, 1, -23])
CALF = Surroundings(
    skin=(rod((0, 16, 0), (0, 28, -130), (46, 52)),),
    muscles=(
        rod((11, 44, 10), (20, 48, -130), (16, 26), (1.3, 1, 1)),  # gastrocnemius
        rod((-16, 40, 10), (-16, 52, -130), (13, 20), (1.3, 1, 1)),
        rod((-6, 24, -24), (0, 18, -130), (11, 20), (2.2, 1, 1)),  # popliteus and soleus
        rod((-28, -2, -42), (-27, -2, -130), (10, 16), (1, 1.4, 1)),  # tibialis anterior
    ),
    tendons=(ball((20, 1, 3), 5, (3.6, 5, 1)), ball((-20, 2, 3), 5, (3.6, 4.2, 1))),  # menisci
    bones=(rod((-31, 20, -27), (-29, 20, -55), (11, 6)), rod((-29, 20, -55), (-26, 20, -300), 6)),  # fibula
    shafts=(rod((0, 0, -115), (0, 0, -300), 100),),
)
TIBIA = Surroundings(
    bones=(
        rod((-13, 0, -8), (13, 0, -8), 10, (2.3, 2.5, 1)),
        ball((0, 2, 0), 7, (1.2, 1.5, 1)),
        rod((0, -1, -18), (0, -3, -55), (19, 13), (1.4, 1.2, 1)),
        rod((0, -3, -50), (0, -3, -300), (16, 11)),
    )
)
TUBEROSITY, QUADRICEPS = np.array([-4.0, -25, -30]), np.array([0.0, -38, 120])
"""Where the patella's tendons end: the first from the plateau, and the second from between the condyles."""
PATELLAR_TENDON, QUADRICEPS_TENDON = (2.4, (5.5, 1, 1)), ((4.2, 2.5), (4, 1, 1))

# From the centre of the femoral head
HIP = Surroundings(
    skin=(rod((-12, 5, -230), (-8, 12, -40), (76, 92)), rod((85, 15, 10), (85, 5, 250), 112, (1.6, 1, 1))),
    muscles=(
        rod((-32, 0, -240), (-25, 0, -70), (50, 52)),  # quadriceps
        rod((0, 25, -230), (35, 10, -80), (32, 42)),  # adductors
        rod((-25, 45, -30), (0, 45, 80), (32, 40), (1.4, 1, 1)),  # glutei
        rod((-5, -28, -30), (20, -20, 120), 20),  # iliopsoas
        ball((85, 0, 30), 50),  # the pelvic organs
    ),
    bones=(
        ball((8, 3, 9), 28),  # socket
        rod((4, 4, 28), (12, 20, 65), (15, 8), (1.2, 1.8, 1)),  # ilium
        rod((12, 20, 65), (-22, 15, 125), (6, 4), (1, 9, 1)),
        rod((16, 24, 0), (20, 36, -58), (14, 12)),  # ischium
        rod((20, 36, -58), (72, -18, -50), (9, 6)),
        rod((18, -16, 2), (76, -32, -26), (12, 8)),  # pubis
        rod((50, 55, 85), (100, 60, 70), 20),  # sacrum
    ),
    joints=(ball((4, 0, 6), 30),),
    shafts=(rod((-42, 5, -95), (-42, 5, -230), 85), ball((45, 10, 70), 105)),
    regions=(ball((-15, 0, -20), 105),),
)
NECK_OFFSET = 42.0
HEAD_DIRECTION, HEAD_CAP, HEAD_RADIUS = unit(np.array([1, -0.1, 0.8])), 14.0, 23.0
"""The head is the sphere through the points that lie within so many millimetres of the farthest in that direction."""

CONDYLES_HEIGHT, CONDYLES_SPAN, CONDYLES_FOOT = 40.0, np.array([77.0, 59]), np.array([1.0, -2, -18])
"""Of the box round the drawn leg's condyles: its height, its width and depth, and the middle of its floor."""
SHIN_BELOW, PLATEAU_THICKNESS, PATELLA_AHEAD = 25.0, 16.0, -36.0
"""Modelled points that lie so far below the femur are a tibia's, and those beyond that y a patella's."""
SHIN_TURN_DEGREES = (-8, 2, -8), (25, 12, 8)
"""The least and most about each axis, where no tibia is modelled: flexion, valgus and rotation."""
PELVIS_TURN = 0.12
"""Radians about each axis, as a standard deviation."""


def round_knee(template: Template, points: np.ndarray, random: np.random.Generator) -> Surroundings:
    """With a tibia and a patella, unless the shape has its own."""
    is_femur = template.owner == femur_index(template.structures)
    tip = points[is_femur, 2].min()
    condyles = points[is_femur & (points[:, 2] < tip + CONDYLES_HEIGHT), :2]
    size = float(np.mean(np.ptp(condyles, axis=0) / CONDYLES_SPAN))
    knee = Pose(np.eye(3), np.r_[(condyles.min(0) + condyles.max(0)) / 2, tip] - size * CONDYLES_FOOT)
    others = points[~is_femur]
    ahead = ~is_femur & (knee.to_frame(points)[:, 1] < size * PATELLA_AHEAD) & (points[:, 2] > tip)
    if ahead.any():
        patella, seat = EXTENSORS, points[template.owner == template.owner[ahead][0]].mean(0)
    else:
        patella, seat = EXTENSORS | PATELLA, knee.to_world(size * random.normal(PATELLA_SEAT, PATELLA_SPREAD))
    if (others[:, 2] < tip - SHIN_BELOW).any():
        calf, shin = CALF, _shin_pose(points[template.owner == template.owner[points[:, 2].argmin()]])
    else:
        turn = Pose.about(np.zeros(3), np.radians(random.uniform(*SHIN_TURN_DEGREES)), np.zeros(3))
        calf, shin = CALF | TIBIA, knee.after(turn.after(Pose(np.eye(3), size * PLATEAU)))
    tendons = (
        rod(seat + size * PATELLA_APEX, shin.to_world(size * TUBEROSITY), *PATELLAR_TENDON),
        rod(seat + size * PATELLA_BASE, knee.to_world(size * QUADRICEPS), *QUADRICEPS_TENDON),
    )
    parts = THIGH.placed(knee, size) | calf.placed(shin, size) | patella.placed(Pose(np.eye(3), seat), size)
    return parts | Surroundings(tendons=tendons)


def round_hip(template: Template, points: np.ndarray, random: np.random.Generator) -> Surroundings:
    femur = points[template.owner == femur_index(template.structures)]
    reach = femur @ HEAD_DIRECTION
    centre, radius = fitted_sphere(femur[reach > reach.max() - HEAD_CAP])
    thigh = _upright(centre, centre - femur[femur[:, 2] < np.median(femur[:, 2])].mean(0) - NECK_OFFSET * X)
    pelvis = thigh.after(Pose.about(np.zeros(3), random.normal(0, PELVIS_TURN, 3), np.zeros(3)))
    flesh = replace(HIP, bones=()).placed(thigh, 1)
    return flesh | Surroundings(bones=HIP.bones).placed(pelvis, radius / HEAD_RADIUS)


def _shin_pose(tibia: np.ndarray) -> Pose:
    heights = tibia[:, 2]
    top, bottom = (
        tibia[gaps < PLATEAU_THICKNESS].mean(0) for gaps in (heights.max() - heights, heights - heights.min())
    )
    return _upright(top, top - bottom)


def _upright(origin: np.ndarray, up: np.ndarray) -> Pose:
    return Pose(Rotation.align_vectors([unit(up), X], [Z, X], [np.inf, 1])[0].as_matrix().T, origin)
