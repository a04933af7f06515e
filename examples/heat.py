"""Let heat spread through a plate with a 5-point stencil, and draw it: heat.py [PICTURE.png]. It needs Pillow."""

import sys

import isobit as ib
import numpy as np
from PIL import Image


def plate(side: int) -> ib.Array:
    """Return the temperature of a cold plate with a hot left edge and a hot disc."""
    y, x = ib.meshgrid(ib.linspace(0, 1, side), ib.linspace(0, 1, side), indexing="ij")
    u = ib.where(ib.hypot(x - 0.62, y - 0.4) < 0.2, 1.0, 0.0)
    u[:, 0] = 1.0
    return u


def step(u: ib.Array) -> ib.Array:
    """Move all but the edges one step on, in one kernel."""
    u[1:-1, 1:-1] = 0.6 * u[1:-1, 1:-1] + 0.1 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
    return u


def simulate(side: int = 256, steps: int = 4000) -> ib.Array:
    """Return the plate after so many steps."""
    u = plate(side)
    for _ in range(steps):
        u = step(u)
    return u


if __name__ == "__main__":
    path = sys.argv[1] if len(sys.argv) > 1 else "heat.png"
    # Black through red and yellow to white.
    colours = ib.clip(3 * simulate()[..., None] - ib.arange(3), 0, 1)
    Image.fromarray(np.asarray(ib.astype(ib.round(255 * colours), ib.uint8))).save(path)
    print(f"wrote {path} after {ib.stats().launches} launches")
