"""Match a photograph with a turned and shrunken copy of itself, and draw the matches.

Usage: python matches.py PHOTO [OUTPUT.png]
"""

import math
import sys

import isobit as ib
from isobit import image

if len(sys.argv) < 2:
    sys.exit(__doc__)
photo = image.read(sys.argv[1])
if photo.ndim == 3:
    photo = image.rgb_to_gray(photo) if photo.shape[2] >= 3 else photo[..., 0]
if photo.dtype == ib.uint16:
    photo = ib.astype(photo >> 8, ib.uint8)

# This takes a pixel of the copy to its place in the photograph.
cos, sin = math.cos(math.radians(30)) / 0.8, math.sin(math.radians(30)) / 0.8
row, column = (photo.shape[0] - 1) / 2, (photo.shape[1] - 1) / 2
matrix = [[cos, sin, row - cos * row - sin * column], [-sin, cos, column + sin * row - cos * column]]
turned = image.affine_transform(photo, matrix)

first, second = image.orb(photo), image.orb(turned)
pairs = image.match(first.descriptors, second.descriptors).pairs
starts, ends = first.points[pairs[:, 0]], second.points[pairs[:, 1]]
affine = ib.asarray(matrix)
miss = ib.sum(ends[:, None] * affine[:, :2], axis=2) + affine[:, 2] - starts
correct = ib.hypot(miss[:, 0], miss[:, 1]) < 3 / 0.8
print(f"{int(ib.sum(correct))} of {len(pairs)} matches are correct")

canvas = image.gray_to_rgb(ib.concat([photo, turned], axis=1))
along = ib.linspace(0, 1, 3 * max(photo.shape))[:, None, None]
lines = ib.astype(ib.round(starts + along * (ends + ib.asarray([0, photo.shape[1]]) - starts))[:, ::4], ib.int32)
green, red = ib.asarray([[0, 220, 0], [255, 0, 0]], dtype=ib.uint8)
canvas[lines[..., 0], lines[..., 1]] = ib.where(correct[::4, None], green, red)
image.write(sys.argv[2] if len(sys.argv) > 2 else "matches.png", canvas)
