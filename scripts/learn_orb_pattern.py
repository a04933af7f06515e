"""Write src/image/orb_pattern.hpp: the 256 pairs of points that an ORB descriptor compares.

As in the ORB paper, the pairs are chosen greedily, to be true of about half of all oriented corners and to correlate
little with each other. The corners come from generated scenes of overlapping shapes.
"""

from pathlib import Path

import isobit as ib
import numpy as np
from numpy.typing import NDArray

RADIUS = 15
SIDE = 512


def scene(seed: int) -> ib.Array:
    """Return turned rectangles and ellipses of all sizes lying on each other, which is how photographs' edges lie."""
    rows, columns = np.mgrid[:SIDE, :SIDE]
    image = np.zeros((SIDE, SIDE), np.float32)
    for y, x, size, aspect, turn, grey, kind in np.asarray(ib.Generator(seed).uniform((3000, 7)), np.float64):
        radius = 4 / np.sqrt(size + 0.002)
        near = tuple(slice(max(0, int(at * SIDE - 2 * radius)), int(at * SIDE + 2 * radius)) for at in (y, x))
        offset = (columns[near] - x * SIDE + 1j * (rows[near] - y * SIDE)) * np.exp(1j * np.pi * turn) / radius
        u, v = abs(offset.real), abs(offset.imag) / (0.3 + 0.7 * aspect)
        image[near][(np.maximum(u, v) if kind < 0.5 else np.hypot(u, v)) < 1] = 255 * grey
    return ib.image.gaussian_filter(ib.asarray(image), 0.7)


def oriented_patches(image: ib.Array, points: NDArray[np.int64]) -> NDArray[np.float32]:
    """Return the smoothed image at each of `points` round each of its corners, turned as `orb` turns them."""
    features = ib.image.orb(image, count=1000, levels=1)
    turned = np.exp(1j * np.asarray(features.angles))[:, None] * (points[:, 1] + 1j * points[:, 0])
    centres = np.asarray(features.points)
    smooth = np.asarray(ib.image.gaussian_filter(image, 2, radius=3))
    rows, columns = np.rint([centres[:, :1] + turned.imag, centres[:, 1:] + turned.real]).astype(int)
    return np.asarray(smooth[rows, columns], np.float32)


def main() -> None:
    """Learn the pattern and write the header."""
    square = np.argwhere(np.ones((2 * RADIUS + 1,) * 2)) - RADIUS
    points = square[(square**2).sum(1) <= RADIUS**2]
    patches = np.concatenate([oriented_patches(scene(seed), points) for seed in range(16)]).T
    pairs = np.asarray(ib.Generator(99).integers(0, len(points), (20000, 2)))
    pairs = pairs[((points[pairs[:, 0]] - points[pairs[:, 1]]) ** 2).sum(1) >= 25]
    bits = np.stack([patches[a] < patches[b] for a, b in pairs]).astype(np.float32)
    imbalance = abs(bits.mean(1) - 0.5)
    bits -= bits.mean(1, keepdims=True)
    bits /= np.linalg.norm(bits, axis=1, keepdims=True)
    likeness = np.zeros(len(pairs))
    chosen = []
    for _ in range(256):
        chosen.append(int(np.argmin(likeness + imbalance)))
        likeness = np.maximum(likeness, abs(bits @ bits[chosen[-1]]))
    numbers = ", ".join(str(number) for number in points[pairs[chosen]].ravel())
    (Path(__file__).parent.parent / "src/image/orb_pattern.hpp").write_text(
        "// Written by scripts/learn_orb_pattern.py, and formatted. Stored descriptors depend on it, so it never changes.\n"
        "#pragma once\n\n#include <array>\n#include <cstdint>\n\nnamespace isobit::image {\n\n"
        "/// The row and the column of both points of each pair, from the feature.\n"
        f"inline constexpr std::array<std::int8_t, 1024> orb_pattern{{{numbers}}};\n\n}}  // namespace isobit::image\n"
    )


if __name__ == "__main__":
    main()
