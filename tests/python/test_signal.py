"""Convolutions and filters of signals, against SciPy."""

import isobit as ib
import numpy as np
import pytest
import scipy.signal
from gradients import check_batch, check_gradient
from isobit import signal
from samples import FLOATS, drawn, near, same, wide

MODES = ["full", "same", "valid"]
METHODS = ["direct", "fft"]
SHAPES = [
    ((9, 150), (3, 5)),
    ((300,), (37,)),
    ((4,), (21,)),
    ((700,), (600,)),
    ((9000,), (20,)),
    ((24, 20), (18, 17)),
    ((6, 7, 70), (3, 2, 5)),
    ((3, 4, 2, 5), (2, 2, 2, 5)),
    ((20, 3), (5, 1)),
    ((20, 40), (5, 1)),
    ((5, 30), (1, 5)),
    ((1, 30), (4, 30)),
    ((1,), (1,)),
    ((), ()),
]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_convolutions_have_scipys_meaning(on_interpreter, shapes, method):
    for mode, dtype in zip(MODES * 2, [np.float32] * 3 + [np.complex128] * 3, strict=True):
        a, b = drawn(shapes[0], dtype), drawn(shapes[1], dtype, 1)
        for name in ("convolve", "correlate"):
            expected = getattr(scipy.signal, name)(wide(a), wide(b), mode, "direct")
            near(getattr(signal, name)(ib.asarray(a), ib.asarray(b), mode, method), expected, dtype, 16)


@pytest.mark.parametrize("method", [*METHODS, "auto"])
def test_axes_that_are_not_listed_broadcast(on_interpreter, method):
    a, b = drawn((3, 20, 1, 6)), drawn((1, 5, 4, 3), seed=1)
    found = signal.convolve(ib.asarray(a), ib.asarray(b), method=method, axes=(3, 1))
    near(found, scipy.signal.fftconvolve(wide(a), wide(b), axes=(1, 3)), np.float32, 8)
    rows, taps = ib.asarray(drawn((3, 500))), ib.asarray(drawn((3, 300), seed=1))
    together = signal.correlate(rows, taps, "same", method, axes=-1)
    assert ib.digest(together[1]) == ib.digest(signal.correlate(rows[1], taps[1], "same", method))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.int32, np.int8, bool])
def test_convolutions_of_integers_are_exact_and_wrap(on_interpreter, dtype, method):
    a, b = drawn(900, dtype), drawn(3 if dtype is bool else 400, dtype, 2)
    same(signal.convolve(ib.asarray(a), ib.asarray(b), method=method), np.convolve(a, b))


def test_the_largest_digits_are_exact_by_fft(on_cpu):
    length = 1 << 17
    x = ib.full(length, -1, dtype=ib.int64)
    counts = np.arange(1, length + 1)
    same(signal.convolve(x, x, method="fft"), np.concatenate([counts, counts[-2::-1]]))


def test_no_operand_of_a_convolution_is_rounded_first(on_interpreter):
    times = ib.asarray(np.array([1700000001, 1700000002, 1700000004]))
    same(signal.convolve(times, ib.asarray([1.0, -1.0]), "valid"), np.float32([1, 2]))
    ones = ib.ones(3000, dtype=ib.float16)
    same(signal.convolve(ones, ones, "valid", "direct"), np.float16([3000]))


def test_a_direct_convolution_keeps_an_infinity_to_its_own_terms(on_interpreter):
    a, b = np.float32([1, 2, 3, 4, 5, 6]), np.float32([1, np.inf, 2])
    for length in (6, 600):
        x = np.resize(a, length)
        same(signal.convolve(ib.asarray(x), ib.asarray(b)), np.convolve(x, b))


@pytest.mark.parametrize("dtype, large", [(np.float32, 1e18), (np.complex128, 1e153)])
def test_spectra_that_are_out_of_range_spoil_no_result(on_interpreter, dtype, large):
    a, b = np.full((2, 500), large, dtype), np.full((1, 40), large, dtype)
    a[1] = drawn(500, dtype)
    found = signal.convolve(ib.asarray(a), ib.asarray(b), method="fft")
    for i in range(2):
        near(found[i], np.convolve(wide(a[i]), wide(b[0])), dtype, 16)


def test_a_long_direct_sum_stays_accurate(on_cpu):
    x = ib.ones(20_000_000)
    same(signal.correlate(x, x, "valid", "direct"), np.float32([2e7]))


def test_the_automatic_method_follows_the_sizes(on_cpu):
    x = ib.asarray(drawn(20_000))
    for taps, chosen in [(9, "direct"), (9000, "fft")]:
        digests = {it: ib.digest(signal.convolve(x, x[:taps], method=it)) for it in METHODS}
        assert digests["direct"] != digests["fft"]
        assert ib.digest(signal.convolve(x, x[:taps])) == digests[chosen]


def test_empty_signals_give_empty_results(on_interpreter):
    none, three = ib.zeros((0,)), ib.ones(3)
    assert signal.convolve(none, three).shape == signal.correlate(three, none, "valid").shape == (0,)
    same(signal.convolve(three, none, "same"), np.zeros(3, np.float32))
    assert signal.convolve(ib.zeros((0, 5)), ib.ones((1, 3)), axes=1).shape == (0, 7)
    assert ib.vmap(lambda x: signal.convolve(x, three))(ib.zeros((0, 5))).shape == (0, 7)
    y, zf = signal.lfilter([1, 2], [1, 0.5], none, zi=[3])
    assert (y.shape, zf.tolist()) == ((0,), [3])
    assert signal.medfilt(ib.zeros((0, 4))).shape == (0, 4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mode", MODES)
def test_convolutions_have_gradients_and_batches(on_interpreter, mode, method):
    for shapes, dtype in [(((5, 6), (2, 3)), np.complex128), (((3,), (10,)), np.float64)]:
        arguments = drawn(shapes[0], dtype), drawn(shapes[1], dtype, 1)
        check_gradient(lambda a, b: signal.correlate(a, b, mode, method), *arguments, order=2)
        check_batch(lambda a, b: signal.convolve(a, b, mode, method), *arguments)
    rows, taps = drawn((3, 8), np.float64), drawn((1, 3), np.float64, 1)
    check_gradient(lambda a, b: signal.convolve(a, b, mode, method), rows, taps)


def stable(sizes, dtype=np.float64):
    """A numerator and a denominator of so many coefficients, whose first outweighs the rest."""
    b, a = drawn(sizes[0], dtype, 1), drawn(sizes[1], dtype, 2)
    a[0] = 1.2 * abs(a).sum()
    return b, a


SIZES = [(3, 3), (1, 2), (6, 2), (2, 9), (5, 1), (1, 1), (40, 3), (4, 30)]


@pytest.mark.parametrize("sizes", SIZES, ids=str)
@pytest.mark.parametrize("shape, axis", [((3, 37, 7), 1), ((2, 4500), -1), ((2,), 0)], ids=str)
def test_lfilter_has_scipys_meaning(on_interpreter, shape, axis, sizes):
    for dtype in (np.float32, np.complex128):
        b, a = stable(sizes, dtype)
        x = drawn(shape, dtype)
        near(signal.lfilter(b, a, ib.asarray(x), axis), scipy.signal.lfilter(b, a, wide(x), axis), dtype, 16)
        if max(sizes) > 1:
            zi = drawn(np.take(x, [0] * (max(sizes) - 1), axis).shape, dtype, 3)
            expected = scipy.signal.lfilter(wide(b), wide(a), wide(x), axis, wide(zi))
            for found, wanted in zip(signal.lfilter(b, a, ib.asarray(x), axis, zi), expected, strict=True):
                near(found, wanted, dtype, 16)


@pytest.mark.parametrize("order", [4, 22])
@pytest.mark.parametrize("shape, axis", [((50, 3), 0), ((5000,), 0)], ids=str)
def test_sosfilt_has_scipys_meaning(on_interpreter, shape, axis, order):
    sos = scipy.signal.butter(order, 0.4, output="sos")
    x, zi = drawn(shape, np.float64), drawn((order // 2, 2, *shape[1:]), np.float64, 1)
    expected = scipy.signal.sosfilt(sos, x, axis, zi)
    for found, wanted in zip(signal.sosfilt(sos, ib.asarray(x), axis, zi), expected, strict=True):
        near(found, wanted, np.float64, 1000)


SHARP = {
    "lowpass": (scipy.signal.butter(6, 0.004), np.float64),
    "barely stable": (scipy.signal.butter(8, 0.01), np.float64),
    "highpass": (scipy.signal.cheby1(5, 1, 0.01, "high"), np.float64),
    "integrator": (([1.0], [1.0, -2, 1]), np.float64),
    "notch": (scipy.signal.iirnotch(0.002, 30), np.float32),
    "elliptic sections": ((scipy.signal.ellip(10, 0.1, 80, 0.002, output="sos"),), np.float32),
    "narrow sections": ((scipy.signal.butter(4, (0.01, 0.0102), "band", output="sos"),), np.float32),
    "sections of tiny gain": ((scipy.signal.butter(12, 0.001, output="sos"),), np.float32),
}


@pytest.mark.parametrize("name", SHARP)
def test_a_sharp_filter_of_a_long_line_is_as_accurate_as_one_pass(on_cpu, name):
    given, dtype = SHARP[name]
    function = "sosfilt" if len(given) == 1 else "lfilter"
    arguments = [np.asarray(it, dtype) for it in (*given, drawn(200_000, dtype) + 1)]
    exact = getattr(scipy.signal, function)(*(it.astype(np.longdouble) for it in arguments))
    theirs = getattr(scipy.signal, function)(*arguments)
    ours = np.asarray(getattr(signal, function)(*map(ib.asarray, arguments)))
    assert ours.dtype == theirs.dtype == dtype
    assert abs(ours - exact).max() <= 4 * abs(theirs - exact).max()


def test_a_line_is_filtered_alike_alone_in_a_batch_and_before_any_samples(on_cpu):
    sos = scipy.signal.butter(4, 0.01, output="sos")
    x = drawn((3, 20_000), np.float64)
    x[1, 15_000] = np.nan
    y = signal.sosfilt(sos, ib.asarray(x))
    assert ib.digest(y[1, :5000]) == ib.digest(signal.sosfilt(sos, ib.asarray(x[1, :5000])))
    same(ib.isnan(y), np.isnan(scipy.signal.sosfilt(sos, x)))


def test_an_unstable_filter_stays_at_rest_until_it_is_struck(on_cpu):
    x = np.zeros(20_000)
    x[-20] = 1
    same(signal.lfilter([1], [1, -2], ib.asarray(x)), scipy.signal.lfilter([1], [1, -2], x))


def test_a_filter_computes_in_the_widest_type(on_interpreter):
    x = ib.ones(4)
    assert signal.lfilter([1], [1, 0.1], x).dtype == ib.float32
    assert signal.lfilter(np.ones(1), [1, 0.1], x).dtype == ib.float64
    assert signal.lfilter([1j], [1, 0.1], ib.astype(x, ib.bfloat16)).dtype == ib.complex64
    same(signal.lfilter(0.1, 1, ib.arange(3)), np.arange(3) * 0.1)


def test_a_list_of_coefficients_may_hold_arrays(on_interpreter):
    def smoothed(pole, x):
        return signal.lfilter([1 - pole], [1, -pole, 0.1], x)

    arguments = np.array(0.3), drawn(9, np.float64)
    near(
        smoothed(*map(ib.asarray, arguments)), scipy.signal.lfilter([0.7], [1, -0.3, 0.1], arguments[1]), np.float64, 4
    )
    check_gradient(smoothed, *arguments)
    check_batch(smoothed, *arguments)


@pytest.mark.parametrize("sizes", [(3, 3), (2, 4), (4, 2), (3, 1), (2, 19)], ids=str)
def test_lfilter_has_gradients_and_batches(on_interpreter, sizes):
    def both(b, a, x, zi):
        return ib.concat(signal.lfilter(b, a, x, 0, zi))

    for dtype, order in [(np.float64, 2), (np.complex128, 1)]:
        arguments = *stable(sizes, dtype), drawn((7, 2), dtype), drawn((max(sizes) - 1, 1), dtype, 3)
        check_gradient(both, *arguments, order=order)
        check_batch(both, *arguments)


@pytest.mark.parametrize("length", [1, 4200])
def test_sosfilt_has_gradients_and_batches(on_cpu, length):
    def both(sos, x, zi):
        y, zf = signal.sosfilt(sos, x, zi=zi)
        return ib.concat([y, ib.reshape(zf, (-1,))])

    arguments = scipy.signal.butter(4, 0.4, output="sos"), drawn(length, np.float64), drawn((2, 2), np.float64, 1)
    check_gradient(both, *arguments)
    check_batch(both, *arguments)
    given = [ib.asarray(it) for it in arguments]
    assert ib.digest(ib.capture(both)(*given)) == ib.digest(both(*given))


@pytest.mark.parametrize(
    "shape, size",
    [
        ((3, 700), (1, 51)),
        ((200,), 5),
        ((10,), 61),
        ((31,), 61),
        ((60, 2), (19, 1)),
        ((9, 11), (3, 5)),
        ((2, 12, 11), (1, 9, 7)),
        ((4, 5, 6), (3, 5, 3)),
        ((4, 5, 6), (3, 7, 7)),
        ((5,), 1),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:kernel_size exceeds")
def test_medfilt_has_scipys_meaning(on_interpreter, shape, size):
    for dtype in (np.float32, np.float64, np.uint8, np.int16, np.uint32):
        x = drawn(shape, dtype)
        same(signal.medfilt(ib.asarray(x), size), scipy.signal.medfilt(x, size))
    check_batch(lambda x: signal.medfilt(x, size), drawn(shape, np.float64))


def test_a_window_that_lies_mostly_outside_gives_zeros_at_once(on_cpu):
    assert signal.medfilt(ib.ones(5), 9).tolist() == [1] * 5
    for size in 11, 1_000_001:
        assert signal.medfilt(ib.ones(5), size).tolist() == [0] * 5


@pytest.mark.parametrize("size", [3, 51])
def test_medfilt_orders_every_type_as_sort_does(on_interpreter, size):
    spoilt = np.where(drawn(80, bool), np.nan, drawn(80, np.float16, 1))
    for x in (spoilt, drawn(80, np.uint64), drawn(80, np.int64), ~drawn(80, bool)):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, size // 2), size)
        same(signal.medfilt(ib.asarray(x), size), np.sort(windows)[:, size // 2])


SOS = scipy.signal.butter(4, 0.05, output="sos")
KERNELS = {
    "long line": lambda x: signal.sosfilt(SOS.astype(np.float32), ib.reshape(x, (-1,))),
    "short lines": lambda x: ib.concat(signal.lfilter([1, 2j], [1, 0.5], x, 0, x[:1])),
    "comb": lambda x: signal.lfilter([1], [1, *[0] * 30, 0.5], x),
    "plane": lambda x: signal.convolve(x, x[:3, :5], "same"),
    "few results": lambda x: signal.correlate(x, x[1:, 2:], "valid", "direct"),
    "spectra": lambda x: signal.convolve(x[0], x[1], method="fft"),
    "integers": lambda x: signal.convolve(ib.astype(x * 9, ib.int16), ib.astype(x[:1, :19] * 9, ib.int16)),
    "median": lambda x: signal.medfilt(ib.reshape(x, (7, 10, -1)), 3),
    "long median": lambda x: signal.medfilt(x, (1, 127)),
}


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize("dtype", FLOATS[:2])
def test_every_device_gives_the_interpreters_bits(device, name, dtype):
    x = drawn((70, 150), dtype)
    found, expected = (KERNELS[name](ib.asarray(x, device=it)) for it in (device, "interp"))
    assert ib.digest(found) == ib.digest(expected)


X = np.ones((2, 5), np.float32)
MISTAKES = [
    (lambda x: signal.convolve(x, x[0]), r"convolve: \(2, 5\) and \(5,\) must have equally many axes"),
    (lambda x: signal.correlate(x, x.T, "valid"), "correlate: in the valid mode"),
    (lambda x: signal.convolve(x, x.T, axes=0), "do not broadcast along axis 1"),
    (lambda x: signal.convolve(x, x, "middle"), "convolve: mode is one of"),
    (lambda x: signal.lfilter(x, [1], x), "lfilter: b and a must be vectors"),
    (lambda x: signal.lfilter([1], [0, 1], x).tolist(), "lfilter: the first coefficient of a denominator is 0"),
    (lambda x: signal.lfilter([1], [1, 1], x, zi=[0]), r"lfilter: zi has the shape \(1,\).* must be \(2, 1\)"),
    (lambda x: signal.sosfilt(x, x), r"sosfilt: sos must have a row of 6"),
    (lambda x: signal.sosfilt(SOS, x, zi=np.zeros((1, 2, 2))), r"must be \(2, 2, 2\)"),
    (lambda x: signal.medfilt(x, 4), r"medfilt: kernel_size is \(4,\)"),
    (lambda x: signal.medfilt(x, (3, 3, 3)), "one for each axis"),
]


@pytest.mark.parametrize("call, message", MISTAKES)
def test_a_mistake_is_named(on_interpreter, call, message):
    with pytest.raises(ValueError, match=message):
        call(ib.asarray(X))
