"""Convolutions and poolings against NumPy in float64."""

import re

import isobit as ib
import numpy as np
import pytest
from isobit import nn
from numpy.lib.stride_tricks import sliding_window_view
from samples import drawn, near, same


def windows(x, size, stride=(1, 1), padding=(0, 0, 0, 0), dilation=(1, 1), fill=0):
    top, left, bottom, right = padding
    x = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (top, bottom), (left, right)], constant_values=fill)
    spans = [(side - 1) * step + 1 for side, step in zip(size, dilation, strict=True)]
    return sliding_window_view(x, spans, (2, 3))[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]


def reference(x, w, bias=None, groups=1, **geometry):
    seen = windows(x, w.shape[2:], **geometry)
    seen = seen.reshape(len(x), groups, -1, *seen.shape[2:])
    sums = np.einsum("ngcyxij,gocij->ngoyx", seen, w.astype(np.float64).reshape(groups, -1, *w.shape[1:]))
    return sums.reshape(len(x), -1, *sums.shape[3:]) + (0 if bias is None else bias[:, None, None])


def in_layout(layout, function, x, *arguments, **options):
    """Takes and gives NCHW arrays of NumPy's."""
    given = np.ascontiguousarray(x.transpose(0, 2, 3, 1)) if layout == "nhwc" else x
    arguments = [ib.asarray(it) if isinstance(it, np.ndarray) else it for it in arguments]
    result = np.asarray(function(ib.asarray(given), *arguments, layout=layout, **options))
    return result.transpose(0, 3, 1, 2) if layout == "nhwc" else result


def choices(layout, x, w, **options):
    """Every algorithm and storage that applies, which the message for one that does not lists."""
    with pytest.raises(ValueError, match="does not apply") as refusal:
        in_layout(layout, nn.conv2d, x, w, choice="none", **options)
    return str(refusal.value).split("there are: ")[1].split(", ")


def random_case(seed):
    rng = np.random.default_rng(seed)

    def pick(*values):
        return values[rng.integers(len(values))]

    groups, channels, outputs = pick(
        (1, 3, 5), (1, 8, 20), (1, 5, 70), (1, 1, 1), (6, 1, 1), (20, 1, 1), (2, 4, 6), (3, 1, 2)
    )
    size, stride, dilation = (3, 3), (1, 1), (1, 1)
    if seed % 3:
        size, stride = (pick(1, 2, 3, 5), pick(1, 2, 3)), (pick(1, 2, 3), pick(1, 2, 3, 5))
        dilation = (pick(1, 2), pick(1, 1, 3))
    padding = tuple(rng.integers(0, 4, 4).tolist()) if seed % 4 else (0, 0, 0, 0)
    dtype = pick(np.float32, np.float32, np.float16, np.float64)
    x = drawn((pick(1, 2), groups * channels, pick(9, 12), pick(7, 16, 37)), dtype, seed)
    w = drawn((groups * outputs, channels, *size), dtype, seed + 1)
    return pick("nchw", "nhwc"), x, w, {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}


@pytest.mark.usefixtures("on_device")
@pytest.mark.parametrize("seed", range(24))
def test_every_algorithm_matches_float64(seed):
    layout, x, w, options = random_case(seed)
    bias = drawn(len(w), x.dtype, seed)
    expected = reference(x, w, bias, **options)
    for choice in choices(layout, x, w, **options):
        epsilons = 1 if x.dtype == np.float16 else 32 if "winograd4" in choice else 8
        near(in_layout(layout, nn.conv2d, x, w, bias, choice=choice, **options), expected, x.dtype, epsilons)


@pytest.mark.usefixtures("on_device")
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_reproducible_is_one_chain_whatever_the_choice(layout):
    x, w = drawn((2, 8, 7, 19)), drawn((10, 8, 3, 3), seed=1)
    x[0, 0, 0, 0], w[1, 2, 0, 0], w[3] = np.nan, np.inf, -0.0
    seen = windows(x, (3, 3), padding=(1, 1, 1, 1)).transpose(0, 2, 3, 1, 4, 5).reshape(-1, 72).astype(np.float32)
    with ib.numerics("reproducible"):
        chain = ib.asarray(seen, device="interp") @ ib.asarray(w.reshape(10, 72).T, device="interp")
        expected = np.asarray(chain).reshape(2, 7, 19, 10).transpose(0, 3, 1, 2)
        offered = choices(layout, x, w, padding=1)
        assert not [choice for choice in offered if re.search("winograd|cudnn|texture", choice)]
        for choice in [*offered, "direct tile_x=3 tile_y=2 auto_unroll_max_step=0 tile_rc=2"]:
            result = in_layout(layout, nn.conv2d, x, w, padding=1, choice=choice)
            same(result, expected)
            same(np.signbit(result[1]) & (result[1] == 0), np.zeros((10, 7, 19), bool))


@pytest.mark.usefixtures("on_device")
@pytest.mark.parametrize(("layout", "dtype"), [("nchw", np.float32), ("nhwc", np.float16)])
@pytest.mark.parametrize(
    ("size", "stride", "padding"), [((3, 3), (2, 2), (1, 1, 1, 1)), ((2, 5), (1, 3), (0, 2, 1, 0))]
)
def test_pooling(layout, dtype, size, stride, padding):
    x = drawn((2, 5, 9, 37), dtype) - 3
    x[1, 2, 4, 4] = np.nan
    options = {"stride": stride, "padding": padding}
    greatest = windows(x, size, **options, fill=-np.inf).max((4, 5)).astype(dtype)
    same(in_layout(layout, nn.max_pool2d, x, size, **options), greatest)
    x[1, 2, 4, 4] = 0
    near(in_layout(layout, nn.avg_pool2d, x, size, **options), windows(x, size, **options).mean((4, 5)), dtype, 2)
    inside = np.nanmean(windows(x, size, **options, fill=np.nan), (4, 5))
    near(in_layout(layout, nn.avg_pool2d, x, size, count_include_pad=False, **options), inside, dtype, 2)
    same(in_layout(layout, nn.global_max_pool2d, x, keepdims=True), x.max((2, 3), keepdims=True))
    near(in_layout(layout, nn.global_avg_pool2d, x, keepdims=True), x.mean((2, 3), np.float64, keepdims=True), dtype, 2)


def test_ceil_mode_adds_a_window_only_if_it_starts_in_the_image():
    row = ib.reshape(ib.arange(1.0, 6.0), (1, 1, 1, 5))
    assert nn.max_pool2d(row, (1, 2), ceil_mode=True).tolist() == [[[[2, 4, 5]]]]
    assert nn.avg_pool2d(row, (1, 6), stride=2, ceil_mode=True).tolist() == [[[[3]]]]
    assert nn.avg_pool2d(row, (1, 2), ceil_mode=True).tolist() == [[[[1.5, 3.5, 5]]]]
    assert nn.avg_pool2d(row, (1, 2), padding=(0, 1), ceil_mode=True).tolist() == [[[[0.5, 2.5, 4.5]]]]


def test_same_padding_puts_the_odd_pixel_last():
    x, w = drawn((1, 2, 7, 8)), drawn((3, 2, 2, 3))
    result = in_layout("nchw", nn.conv2d, x, w, padding="same", stride=(1, 2))
    near(result, reference(x, w, stride=(1, 2), padding=(0, 0, 1, 1)), np.float32, 8)


def test_empty_and_mixed_inputs():
    assert nn.conv2d(ib.ones((0, 2, 5, 5)), ib.ones((3, 2, 3, 3))).shape == (0, 3, 3, 3)
    assert nn.conv2d(ib.ones((1, 0, 1, 1)), ib.ones((2, 0, 1, 1)), ib.arange(2.0)).tolist() == [[[[0]], [[1]]]]
    mixed = nn.conv2d(ib.ones((1, 2, 2, 2), dtype=ib.uint8), ib.full((1, 2, 2, 2), 0.5, dtype=ib.float16))
    assert (mixed.dtype, mixed.tolist()) == (ib.float16, [[[[4]]]])


def test_weights_that_another_program_owns_are_read_at_each_call():
    weights = np.ones((1, 1, 1, 1), np.float32)
    x, shared = ib.ones((1, 1, 1, 1)), ib.from_dlpack(weights, copy=False)
    assert nn.conv2d(x, shared).tolist() == [[[[1]]]]
    weights[...] = 2
    assert nn.conv2d(x, shared).tolist() == [[[[2]]]]


@pytest.mark.parametrize(
    ("x", "w", "options", "message"),
    [
        ((3, 8, 8), (4, 3, 3, 3), {}, r"must be \(images, channels, height, width\)"),
        ((1, 3, 8, 8), (4, 3, 3), {}, "the weights' shape"),
        ((1, 8, 8, 3), (3, 3, 3, 4), {}, "8 channels in a group, as nchw"),
        ((1, 3, 8, 8), (4, 1, 3, 3), {"groups": 3}, "3 groups do not divide"),
        ((1, 3, 8, 8), (4, 3, 3, 3), {"stride": 0}, "the stride is 0"),
        ((1, 3, 8, 8), (4, 3, 3, 3), {"padding": -1}, "the padding is -1"),
        ((1, 3, 8, 8), (4, 3, 3, 3), {"dilation": 4}, "spans 9 rows"),
        ((1, 3, 8, 8), (4, 3, 3, 3), {"layout": "hwc"}, "layout is one of"),
        ((1, 3, 8, 8), (4, 3, 2, 2), {"choice": "winograd2"}, "conv2d: .* does not apply"),
        ((1, 3, 8, 8), (4, 3, 3, 3), {"choice": "texture"}, "does not apply"),
        ((1, 3, 8, 8), (4, 3, 3, 3), {"choice": "direct tile_x=99"}, "tile_x is 99, but must be from 1 to 16"),
        ((1, 3, 8, 8), (4, 3, 3, 3), {"choice": "direct tile_z=1"}, 'no knob "tile_z"'),
    ],
)
def test_bad_arguments_are_named(x, w, options, message):
    with pytest.raises(ValueError, match=message):
        nn.conv2d(ib.ones(x), ib.ones(w), **options)


def test_bad_types_and_pools_are_named():
    with pytest.raises(TypeError, match="real floats, not int32"):
        nn.max_pool2d(ib.ones((1, 1, 4, 4), dtype=ib.int32), 2)
    with pytest.raises(ValueError, match="less than the window"):
        nn.max_pool2d(ib.ones((1, 1, 4, 4)), 2, padding=2)
    with pytest.raises(ValueError, match="the bias's shape"):
        nn.conv2d(ib.ones((1, 1, 4, 4)), ib.ones((2, 1, 1, 1)), ib.ones((2, 1, 1)))
