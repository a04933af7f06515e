"""The rules of all but the element-wise functions, whose table tests/ops/derivatives_test.cpp walks."""

import isobit as ib
import numpy as np
import pytest
from gradients import check_batch, check_gradient
from isobit import fft, image, linalg, nn
from samples import drawn


def indices(values):
    return ib.asarray(values, dtype=ib.int32)


def written(place):
    def function(x, values):
        y = ib.copy(x)
        y[place() if callable(place) else place] = values
        return y

    return function


def definite(x):
    return x + 6 * ib.eye(x.shape[-1], dtype=x.dtype)


M, CUBE, IMAGES = (3, 4), (2, 3, 4), (2, 4, 6, 7)
RULES = {
    "broadcast": (lambda a, b: a - b, (1,), (1, 1, 1, 7)),
    "broadcast both ways": (lambda a, b: a * b, (3, 1, 2), (4, 1)),
    "where and clip": (lambda a, b: ib.where(a > b, a * a, ib.clip(b, -0.5, 0.5)), M, (4,)),
    "slices": (lambda x: x[1, ::-2, None, 1:3], CUBE),
    "permute, reshape, flip": (lambda x: ib.flip(ib.reshape(ib.permute_dims(x, (2, 0, 1)), (6, 4))), CUBE),
    "roll, tile, repeat": (lambda x: ib.repeat(ib.tile(ib.roll(x, (1, -1), axis=(0, 1)), (2, 1)), 2, axis=1), M),
    "diagonal and triangle": (lambda x: linalg.diagonal(x, offset=1)[:, None] * ib.tril(x), M),
    "concat, stack, diff": (
        lambda a, b: ib.diff(ib.stack([ib.concat([a, b, a]), ib.concat([b, a, a])]), axis=1),
        M,
        (1, 4),
    ),
    **{
        f"pad {mode}": (lambda x, mode=mode: ib.pad(x, ((5, 1), (0, 2)), mode=mode), M)
        for mode in ["constant", "edge", "reflect", "symmetric", "wrap"]
    },
    **{
        function.__name__: (lambda x, function=function: function(x, axis=(0, 2)), CUBE)
        for function in [ib.sum, ib.prod, ib.min, ib.max, ib.mean, ib.var, ib.std, ib.median, linalg.vector_norm]
    },
    **{
        f"{function.__name__} {option}": (
            lambda x, function=function, option=option: function(x, axis=1, **{option: True})[:, 1:],
            (2, 5, 3),
        )
        for function in [ib.cumulative_sum, ib.cumulative_prod, ib.cumulative_min, ib.cumulative_max]
        for option in ["include_initial", "exclusive"]
    },
    "rows": (lambda x: nn.embedding(indices([[2, 0], [2, 2]]), x), M),
    "gather": (lambda x: x[:, indices([2, 2, 0]), indices([[1], [1]])], CUBE),
    "take_along_axis": (lambda x: ib.take_along_axis(x, ib.argsort(x, axis=0)[:2] // 2, axis=0), M),
    "set a slice": (written((slice(None, None, -2), 1)), M, (2,)),
    "set repeated places": (written(lambda: indices([2, 0, 2])), M, M),
    "set by broadcasting": (written(lambda: indices([2, 2])), M, ()),
    "scatter": (lambda x, v: ib.scatter(x, indices([[1, 1], [0, 3], [2, 2]]), v, axis=1), M, (3, 2)),
    "scatter_add": (lambda x, v: ib.scatter_add(x, indices([[1, 1], [0, 3], [2, 2]]), v, axis=1), M, (3, 1)),
    "add_at": (lambda x, v: ib.add_at(x, indices([1, 1, 0]), v), M, M),
    "sort": (lambda x: ib.sort(x, axis=1, descending=True), CUBE),
    "top_k": (lambda x: ib.top_k(x, 2).values, M),
    "matmul by one matrix": (ib.matmul, (1, 7, 6), (6, 5)),
    "matmul of broadcast stacks": (ib.matmul, (2, 1, 3, 4), (5, 4, 2)),
    "matmul of vectors": (lambda a, b, c: a @ b @ c, (3,), CUBE, (4,)),
    "einsum": (lambda a, b: ib.einsum("iij,kj->ki", a, b), (3, 3, 4), (2, 4)),
    "solve": (lambda a, b: linalg.solve(definite(a), b), (2, 1, 3, 3), (4, 3, 2)),
    "solve for a vector": (lambda a, b: linalg.solve(definite(a), b), (3, 3), (3,)),
    "solve_triangular": (lambda a, b: linalg.solve_triangular(definite(a), b, lower=True), (3, 3), CUBE),
    "with a unit diagonal": (lambda a, b: linalg.solve_triangular(a, b, unit_diagonal=True), (3, 3), M),
    "inv": (lambda a: linalg.inv(definite(a)), (2, 3, 3)),
    "det and slogdet": (lambda a: linalg.det(a) + linalg.slogdet(a).logabsdet, (2, 3, 3)),
    "cholesky": (lambda a: linalg.cholesky(definite(a @ ib.conj(a.mT))), (2, 3, 3)),
    "cholesky of one triangle": (lambda a: linalg.cholesky(definite(a), upper=True), (3, 3)),
    "fft": (lambda x: fft.fft(x, n=5, axis=0, norm="ortho"), M),
    "ifftn": (fft.ifftn, M),
    **{f"rfftn {n}": (lambda x, n=n: fft.rfftn(x, s=(2, n), axes=(1, 0)), M) for n in (1, 4, 5)},
    **{f"irfftn {n}": (lambda x, y, n=n: fft.irfftn(ib.complex(x, y), s=(3, n)), M, M) for n in (1, 4, 5)},
    "hfft": (lambda x: fft.hfft(fft.ihfft(x) ** 2), M),
    "conv2d": (lambda x, w, b: nn.conv2d(x, w, b, padding=1), IMAGES, (3, 4, 3, 3), (3,)),
    "conv2d, grouped and strided": (
        lambda x, w: nn.conv2d(x, w, stride=(2, 3), padding=(3, 0, 1, 4), dilation=(1, 2), groups=2),
        IMAGES,
        (6, 2, 2, 2),
    ),
    "conv2d, depthwise": (lambda x, w: nn.conv2d(x, w, stride=2, groups=7, layout="nhwc"), IMAGES, (7, 1, 3, 1)),
    "max_pool2d": (lambda x: nn.max_pool2d(x, (3, 2), stride=2, padding=1, ceil_mode=True), IMAGES),
    "avg_pool2d": (
        lambda x: nn.avg_pool2d(x, (2, 3), stride=(3, 1), padding=1, layout="nhwc", count_include_pad=False),
        IMAGES,
    ),
    **{
        f"convolve {mode}": (
            lambda x, w, mode=mode: image.convolve(x, w, mode=mode, cval=2, origin=(-1, 1)),
            (5, 6),
            (2, 3),
        )
        for mode in ["reflect", "constant", "nearest", "mirror", "wrap"]
    },
    "separable_filter": (lambda x, a, b: image.separable_filter(x, a, b, channels_last=True), (5, 6, 2), (4,), (3,)),
    "gaussian and sobel": (lambda x: image.sobel(image.gaussian_filter(x, 0.6), 1), M),
    **{
        f"resize {kind}": (
            lambda x, kind=kind: image.resize(x, (7, 3), interpolation=kind, channels_last=True),
            (4, 5, 2),
        )
        for kind in ["nearest", "bilinear", "bicubic"]
    },
    "activations": (lambda x: nn.relu(x) + nn.leaky_relu(x) * nn.elu(x) + nn.gelu(x) * nn.silu(x) + nn.softplus(x), M),
    "softmax": (lambda x: nn.softmax(x, axis=0) * nn.log_softmax(x), M),
    "cross_entropy": (lambda x: nn.cross_entropy(x, indices([3, 0, 3]), reduction="none", label_smoothing=0.1), M),
    "layer_norm and linear": (lambda x, w, b: nn.linear(nn.layer_norm(x, b, b), w, b), CUBE, (4, 4), (4,)),
    "batch_norm": (lambda x, w: nn.batch_norm(x, w, w, w, w, training=True)[0], CUBE, (3,)),
    "attention": (lambda q, k, v: nn.scaled_dot_product_attention(q, k, v, is_causal=True), CUBE, (5, 4), (1, 5, 2)),
}
COMPLEX = [
    "broadcast both ways",
    "prod",
    "var",
    "matmul of broadcast stacks",
    "solve",
    "solve_triangular",
    "det and slogdet",
    "cholesky",
    "fft",
    "ifftn",
    "cumulative_prod exclusive",
]


# The rules are array functions, which have their own tests on every device.
pytestmark = pytest.mark.usefixtures("on_interpreter")


def case(name, dtype=np.float64):
    function, *shapes = RULES[name]
    return function, *(np.asarray(drawn(shape, dtype, seed)) for seed, shape in enumerate(shapes))


@pytest.mark.parametrize("name", RULES)
def test_first_and_second_derivatives(name):
    check_gradient(*case(name), order=2)


@pytest.mark.parametrize("name", COMPLEX)
def test_complex_derivatives(name):
    check_gradient(*case(name, np.complex128))


@pytest.mark.parametrize("name", RULES)
def test_batches(name):
    function, *arguments = case(name)
    check_batch(function, *arguments)
    check_batch(lambda *given: ib.grad(lambda *x: ib.sum(ib.abs(function(*x)) ** 2))(*given), *arguments)


@pytest.mark.parametrize("function", [ib.prod, ib.cumulative_prod])
def test_products_with_zeros(function):
    check_gradient(lambda x: function(x, axis=1), np.array([[2.0, 0, 3], [0, 5, 0], [1, 2, 0]]), order=2)


RULELESS = {
    "eigvals": lambda x: ib.abs(linalg.eigvals(x)),
    "median_filter": lambda x: image.median_filter(x, 3),
    "erode": lambda x: image.erode(x, 3),
    "bilateral_filter": lambda x: image.bilateral_filter(x, 3, 1, 1),
}


@pytest.mark.parametrize("name", RULELESS)
def test_a_function_with_no_gradient_says_so_and_still_batches(name):
    with pytest.raises(ValueError, match=f"grad: {name} has no rule"):
        ib.grad(lambda x: ib.sum(RULELESS[name](x)))(ib.eye(4))
    check_batch(RULELESS[name], drawn((4, 4), np.float64))
