"""Berg's Fourier descriptors of closed contours."""

import numpy as np

from .template import Template


def frequencies(count: int) -> np.ndarray:
    """The harmonics that eq. 3 keeps, in its order: for 32 they are 0 to 15, then -16 to -1."""
    return np.fft.ifftshift(np.arange(count) - count // 2)


def descriptors(points: np.ndarray, count: int) -> np.ndarray:
    """Eq. 2 and 3: the `count` lowest harmonics of contours (..., n, 2 or 3), with `count` at most n.

    The result is complex, (..., count, 1) for x + jy, or (..., count, 2) with those of z in the second column.
    """
    signals = np.concatenate([points[..., :1] + 1j * points[..., 1:2], points[..., 2:]], -1)
    kept = np.fft.fft(signals, axis=-2, norm="forward")[..., frequencies(count), :]
    if count % 2 == 0 and count < points.shape[-2]:
        kept[..., count // 2, 1:] = 0  # z is real, so it cannot hold a harmonic whose conjugate was dropped
    return kept


def contours(coefficients: np.ndarray, n: int) -> np.ndarray:
    """Eq. 4, without its stray factor N': contours (..., n, 2 or 3) from `descriptors`, for any n."""
    waves = np.exp(2j * np.pi * np.outer(np.arange(n) / n, frequencies(coefficients.shape[-2])))
    signals = waves @ coefficients
    return np.concatenate([signals.real[..., :1], signals.imag[..., :1], signals.real[..., 1:]], -1)


def band_limited(points: np.ndarray, count: int) -> np.ndarray:
    """Contours (..., n, 2 or 3) as `count` descriptors hold them."""
    return contours(descriptors(points, count), points.shape[-2])


def smooth(template: Template, points: np.ndarray) -> np.ndarray:
    """A shape's points (p, 3) with every contour cut down to the template's descriptors. A mesh is left as it is."""
    points = points.copy()
    if len(template.contours):
        points[template.contours] = band_limited(points[template.contours], template.descriptors)
    return points


def evenly_spaced(curve: np.ndarray, n: int, guide: np.ndarray | None = None) -> np.ndarray:
    """n points at equal steps along a closed polyline (m, 3), wherever that happens to start.

    The start is set by the first harmonic, which is large on any simple curve, round or not. It is put in phase with
    that of the contour `guide`, or else made real, so that the contour starts on its +x side.
    """
    closed = np.vstack([curve, curve[:1]])
    steps = np.linalg.norm(np.diff(closed, axis=0), axis=1)
    turns = np.r_[0, steps.cumsum()] / steps.sum()
    first = (steps * np.exp(-1j * np.pi * (turns[1:] + turns[:-1]))) @ (closed[1:] + closed[:-1] - 2 * curve.mean(0))
    wanted = np.array([1, -1j, 0]) if guide is None else np.fft.fft(guide, axis=0)[1]
    places = (np.arange(n) / n - np.angle(np.vdot(wanted, first)) / (2 * np.pi)) % 1
    return np.stack([np.interp(places, turns, coordinate) for coordinate in closed.T], 1)
