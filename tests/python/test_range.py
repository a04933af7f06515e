"""No intermediate value spoils a result that its type can hold."""

import math

import isobit as ib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.usefixtures("on_device")

SCALES = [(np.float32, 2.0**125), (np.float32, 2.0**-125), (np.float64, 2.0**1020), (np.float64, 2.0**-1000)]


def gradient(function, values, dtype=ib.float32):
    return np.asarray(ib.grad(lambda x: ib.sum(function(x)))(ib.asarray(values, dtype=dtype)), float)


@pytest.mark.many_kernels
def test_products_pass_through_overflow_and_underflow():
    assert ib.prod(ib.arange(58.0)).item() == 0
    assert ib.prod(ib.asarray([2, 0.5] * 130)).item() == 1
    assert ib.prod(ib.asarray([2j, 0.5j] * 260)).item() == 1
    assert ib.cumulative_prod(ib.arange(70.0)).tolist() == [0] * 70
    assert ib.prod(ib.asarray([2.0**-149, 2.0**100, 2.0**-149, 2.0**100])).item() == 2.0**-98
    for values, expected in ([1e30, 1e30], math.inf), ([-1e-30, 1e-30], -0.0), ([0, math.inf], math.nan):
        assert repr(ib.prod(ib.asarray(values)).item()) == repr(expected)


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [
        ((3, 70000), 1, np.float32),
        ((1500, 40), 0, np.float32),
        ((40, 6), 1, np.float64),
        ((9000,), 0, np.complex64),
    ],
)
def test_long_products_keep_their_exponents(shape, axis, dtype):
    rises = np.random.default_rng(1).integers(-20, 120, shape)
    half = np.take(rises, range(shape[axis] // 2), axis)
    exponents = np.concatenate([half, -np.flip(half, axis)], axis)
    x = ib.asarray((2.0**exponents).astype(dtype))
    assert_array_equal(ib.prod(x, axis=axis), 1)
    with np.errstate(over="ignore"):
        expected = np.ldexp(dtype(1).real, np.cumsum(exponents, axis))
    assert_array_equal(ib.real(ib.cumulative_prod(x, axis=axis)), expected)


@pytest.mark.parametrize(("dtype", "scale"), SCALES)
@pytest.mark.many_kernels
def test_norms_and_statistics_scale_with_their_input(dtype, scale):
    values = np.random.default_rng(2).uniform(0.5, 1, (3, 40)).astype(dtype) * dtype([[1], [-1], [1]])
    values[2, ::2] *= -1
    x, scaled = ib.asarray(values), ib.asarray(values * dtype(scale))
    for function in (
        lambda x: ib.linalg.vector_norm(x, axis=1),
        lambda x: ib.linalg.vector_norm(ib.complex(x, x)[:, :9], axis=1),
        lambda x: ib.linalg.vector_norm(x, axis=1, ord=3),
        lambda x: ib.linalg.vector_norm(x, axis=1, ord=-8),
        lambda x: ib.linalg.matrix_norm(x[:, :9]),
        lambda x: ib.std(x, axis=1),
        lambda x: ib.mean(x[:2], axis=1),
    ):
        assert_allclose(np.asarray(function(scaled), float) / scale, function(x), 1e-6)
        assert_allclose(gradient(function, scaled, x.dtype), gradient(function, x, x.dtype), 1e-5, 1e-7)
    assert_allclose(ib.nn.layer_norm(scaled, eps=0), ib.nn.layer_norm(x, eps=0), 1e-6, 1e-6)


@pytest.mark.many_kernels
def test_normalisations_of_extreme_and_constant_rows():
    assert_allclose(ib.nn.layer_norm(ib.asarray([1e20, 3e20])), [-1, 1], 1e-6)
    assert_allclose(ib.nn.layer_norm(ib.asarray([1e-30, 3e-30])), np.array([-1e-30, 1e-30]) / 1e-5**0.5, 1e-6)
    assert_allclose(ib.var(ib.asarray([0, 3e19, 0, 0, 0, 0, 0, 0])), np.var([0, 3e19, 0, 0, 0, 0, 0, 0]), 1e-6)
    trained = ib.nn.batch_norm(ib.asarray([[1e20], [3e20]]), ib.zeros(1), ib.ones(1), training=True)
    assert_allclose(trained[0], [[-1], [1]], 1e-6)
    weights = np.arange(768, dtype=np.float32)
    for value in 79374.89, 3.1e38, 1e-40:
        row = ib.full(768, value)
        assert ib.nn.layer_norm(row).tolist() == [0] * 768
        assert (ib.var(row).item(), ib.std(row).item()) == (0, 0)
        pulled = gradient(lambda x: ib.nn.layer_norm(x) * ib.asarray(weights), row)
        assert_allclose(pulled, (weights - weights.mean()) / 1e-5**0.5, 1e-5)


@pytest.mark.many_kernels
def test_gradients_of_norms_at_the_edges():
    norm = ib.linalg.vector_norm
    assert_allclose(gradient(norm, [3e-24, 4e-24]), [0.6, 0.8], 1e-6)
    assert_allclose(gradient(norm, [3e38, 3e38]), [0.5**0.5] * 2, 1e-6)
    assert_allclose(gradient(lambda x: norm(x, ord=0.5), [4, 0]), [1, 0], 1e-6)
    for order in 2, 3, 0.5, -1:
        assert gradient(lambda x, order=order: norm(x, ord=order), [0, 0]).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("function", "x", "dtype", "expected"),
    [
        (ib.tanh, -10, ib.float32, 1 / math.cosh(10) ** 2),
        (ib.tanh, 4, ib.bfloat16, 1 / math.cosh(4) ** 2),
        (ib.tanh, 1e30, ib.float32, 0),
        (lambda x: ib.exp(x) * 2.0**-10, 12, ib.float16, math.exp(12) / 1024),
        (lambda x: ib.sigmoid(x) * 2.0**14, -18, ib.float16, math.exp(-18) * 2**14),
        (lambda x: ib.log(ib.reciprocal(x)), 1e-25, ib.float32, -1e25),
        (lambda x: ib.log(1 / x), 1e25, ib.float32, -1e-25),
        (lambda x: ib.log(1e-30 / x), 1e-10, ib.float32, -1e10),
        (lambda x: ib.log(ib.rsqrt(x)), 1e-30, ib.float32, -0.5e30),
        (lambda x: ib.log(x**-2.0), 1e-15, ib.float32, -2e15),
        (lambda x: ib.atan(x) * 1e30, 1e25, ib.float32, 1e-20),
        (lambda x: ib.log10(x) * 1e10, 3e38, ib.float32, 1e10 / 3e38 / math.log(10)),
        (lambda x: ib.hypot(x, 3e38), 3e38, ib.float32, 0.5**0.5),
    ],
)
def test_derivatives_keep_their_digits(function, x, dtype, expected):
    assert_allclose(gradient(function, [x], dtype), [expected], 4 * ib.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        ([0.01, 0.01, 300, 300, 1], ib.float16),
        ([1e-20, 1e-20, 1e25, 1e25, 1], ib.float32),
        ([1e20, 1e-30, 0, 1e30, 1e-30, 3], ib.float32),
        ([1e-25, 1e-25, 1e30, 1e30, 2], ib.float32),
    ],
)
@pytest.mark.many_kernels
def test_gradients_of_products(values, dtype):
    x = ib.asarray(values, dtype=dtype).tolist()
    others = [np.cumprod([*x[:i], 1, *x[i + 1 :]])[i:] for i in range(len(x))]
    for function, total in (ib.cumulative_prod, np.sum), (ib.prod, lambda products: products[-1]):
        expected = ib.asarray([total(products) for products in others], dtype=dtype)
        assert_allclose(gradient(function, values, dtype), expected, 4 * ib.finfo(dtype).eps)


def test_a_saturated_softmax_keeps_the_gradient_of_its_greatest_element():
    for function in ib.nn.softmax, ib.nn.log_softmax:
        assert_allclose(gradient(lambda x, f=function: f(x)[0], [20, 0]), np.array([1, -1]) * math.exp(-20), 1e-6)
    assert_allclose(ib.nn.log_softmax(ib.asarray([20.0, 0])), [-math.exp(-20), -20], 1e-6)

    def attended(keys):
        return ib.nn.scaled_dot_product_attention(ib.ones((1, 1)), keys[:, None], ib.asarray([[1.0], [0]]))

    assert_allclose(gradient(attended, [20, 0]), np.array([1, -1]) * math.exp(-20), 1e-6)


@pytest.mark.parametrize(("shape", "axis"), [((3, 20000), 1), ((2000, 70), 0), ((70, 300), 1)])
def test_long_norms_have_the_interpreters_bits_at_any_scale(shape, axis):
    values = np.random.default_rng(4).normal(size=shape) * np.random.default_rng(5).choice([0, 1, 1e-9], shape)
    for scale in 1, 1e18, 1e25, 1e-14, 1e-30:
        x = (values * scale).astype(np.float32)
        norms = ib.linalg.vector_norm(ib.asarray(x), axis=axis)
        assert_allclose(norms, np.linalg.norm(x.astype(float), axis=axis), 1e-6)
        assert ib.digest(norms) == ib.digest(ib.linalg.vector_norm(ib.asarray(x, device="interp"), axis=axis))


@pytest.mark.many_kernels
def test_rows_of_very_different_sizes_are_eliminated():
    x = ib.asarray([[1e30, 1e30], [1e-30, 2e-30]])
    assert_allclose([ib.linalg.det(x).item(), math.exp(ib.linalg.slogdet(x).logabsdet.item())], 1, 1e-5)
    assert_allclose(ib.linalg.solve(x, ib.asarray([0, 1e-30])), [-1, 1], 1e-6)
    assert abs(ib.linalg.det(ib.asarray([[1e23, 1e23], [1e-23, 1e-23]])).item()) < ib.finfo(ib.float32).eps
    assert_allclose(gradient(ib.linalg.det, np.diag([1, 1e-39])), np.diag([1e-39, 1]), 1e-5)


def test_the_padding_of_a_pooling_takes_no_gradient():
    pulled = gradient(lambda x: ib.nn.max_pool2d(x, 3, stride=1, padding=1), np.full((1, 1, 2, 2), -np.inf))
    assert pulled.tolist() == [[[[4, 0], [0, 0]]]]


@pytest.mark.parametrize(("dtype", "scale"), SCALES)
@pytest.mark.parametrize("options", [{}, {"padding": 1, "count_include_pad": False}])
def test_average_pooling_stays_in_range(dtype, scale, options):
    x = np.random.default_rng(1).uniform(2, 7, (1, 2, 7, 9)).astype(dtype)
    expected = np.asarray(ib.nn.avg_pool2d(ib.asarray(x), 3, **options)) * scale
    assert_allclose(ib.nn.avg_pool2d(ib.asarray(x * dtype(scale)), 3, **options), expected, 1e-7)


@pytest.mark.many_kernels
def test_eliminations_stay_in_range():
    def matrix(rows):
        return ib.asarray(rows, dtype=ib.float32)

    tiny = np.float32([[1e-37, 1e-37, 1], [1e-37, 1.01e-37, 2], [1e-37, 1.02e-37, 5]])
    assert_allclose(ib.linalg.slogdet(ib.asarray(tiny))[1].item(), np.linalg.slogdet(tiny.astype(float))[1], 1e-5)
    assert_allclose(ib.linalg.det(matrix([[1e-40, 1e30], [2e-40, 1e30]])).item(), -1e-10, 1e-4)
    assert_allclose(gradient(ib.linalg.det, [[1e-30, 1e30], [2e-30, 1e30]]), [[1e30, -2e-30], [-1e30, 1e-30]], 1e-5)
    huge = matrix([[2e38, 2e38], [-2e38, 2e38]])
    assert_allclose(ib.linalg.slogdet(huge)[1].item(), math.log(8e76), 1e-6)
    assert_allclose(ib.linalg.solve(huge, matrix([2e38, 2e38])), [0, 1], atol=1e-6)
    assert_allclose(ib.linalg.solve(matrix([[1e-30, 1], [2e-30, 1]]), matrix([2, 3])), [1e30, 1], 1e-5)
    assert_allclose(ib.linalg.det(matrix([[1e30, 0], [0, 1e-30]])).item(), 1, 1e-6)


@pytest.mark.many_kernels
def test_gradients_are_in_range_where_their_steps_are_not():
    assert_allclose(gradient(lambda w: w / 100000 * 65536, [25000], ib.float16), [0.65536], 1e-3)
    assert_allclose(gradient(lambda x: ib.linalg.vector_norm(x, ord=3), [3e38, 3e38]), [2 ** (-2 / 3)] * 2, 1e-6)
    assert_allclose(gradient(lambda x: ib.linalg.vector_norm(x, ord=1.1), [1e-25, 1e25]), [1e-5, 1], 1e-4)
    assert_allclose(gradient(ib.var, [3e38, -3e38, 3e38, 3e38]), [7.5e37, -2.25e38, 7.5e37, 7.5e37], 1e-6)
    for activation in (ib.nn.silu, ib.nn.gelu):
        assert_allclose(gradient(lambda x, f=activation: f(x) * 1e20, [1e20, -1e20]), [1e20, 0], 1e-6)


def test_a_16_bit_linear_layer_is_rounded_once():
    def linear(dtype, x, weight, bias):
        y = ib.nn.linear(*(ib.asarray(it, dtype=dtype) for it in ([x] * 2, [weight] * 2, [bias] * 2)))
        assert y.dtype == dtype
        return y.tolist()

    assert linear(ib.bfloat16, [1, 1], [256, 0.75], -256) == [[0.75] * 2] * 2
    assert linear(ib.float16, [256, 256], [128, 128], -32768) == [[32768] * 2] * 2


def test_running_statistics_of_16_bit_floats_arrive():
    x = ib.asarray([[99.0], [101.0]], dtype=ib.bfloat16)
    mean, variance = ib.zeros(1, dtype=ib.bfloat16), ib.ones(1, dtype=ib.bfloat16)
    for _ in range(200):
        _, mean, variance = ib.nn.batch_norm(x, mean, variance, training=True)
        ib.eval(mean, variance)
    assert_allclose(ib.nn.batch_norm(x, mean, variance)[0].tolist(), [[-0.707], [0.707]], 1e-2)
    far = ib.nn.batch_norm(ib.full((1, 1), 3e38), ib.full(1, -3e38), ib.full(1, 1e30))[0]
    assert_allclose(far, [[6e23]], 1e-6)
