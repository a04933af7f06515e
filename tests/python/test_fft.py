"""Fourier transforms against SciPy's in extended precision."""

import isobit as ib
import numpy as np
import pytest
import scipy.fft
from samples import drawn, near, same, wide

pytestmark = pytest.mark.usefixtures("on_device")
both_ways = pytest.mark.parametrize("numerics", ["standard", "fast"])


def check(name, a, numerics="standard", **options):
    expected = getattr(scipy.fft, name)(a.astype(np.result_type(a, np.longdouble)), **options)
    x = ib.asarray(a)
    with ib.numerics(numerics):
        found = getattr(ib.fft, name)(x, **options)
    real = np.finfo(a.dtype).dtype
    near(found, expected, np.result_type(real, np.complex64) if np.iscomplexobj(expected) else real, 8)
    same(x, a)


@both_ways
@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_any_length(dtype, numerics):
    for shape in [1, (3, 2), (20, 7), (9, 62), 97, (17, 360), (2, 1009), (9, 4096), 3**7 * 5, 1 << 17]:
        check("fft", drawn(shape, dtype), numerics)
        check("ifft", drawn(shape, dtype), numerics)


@both_ways
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_real_signals(dtype, numerics):
    for shape in [(1,), (3, 2), (3, 4), (20, 7), (9, 62), (2, 194), (4096,)]:
        for name in ["fft", "ifft", "rfft", "ihfft"]:
            check(name, drawn(shape, dtype), numerics)
        for name in ["irfft", "hfft"]:
            check(name, drawn(shape, np.result_type(dtype, np.complex64)), numerics, n=shape[-1])


@pytest.mark.parametrize("axes", [None, (0,), (1,), (2, 0), (0, 1, 2), (3, 1)])
def test_any_axes(axes):
    for name, dtype in [("fftn", np.float32), ("ifftn", np.complex64), ("rfftn", np.float32), ("irfftn", np.complex64)]:
        check(name, drawn((6, 5, 4, 10), dtype), axes=axes)


@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_padding_cutting_and_scaling(norm):
    for name in ["fftn", "ifftn", "rfftn", "irfftn"]:
        check(name, drawn((12, 10)), s=(9, 16), axes=(0, 1), norm=norm)
    for name in ["hfft", "ihfft"]:
        check(name, drawn((12, 10)), n=16, axis=0, norm=norm)


def test_frequencies_and_shifts():
    a = drawn((5, 6))
    same(ib.fft.fftshift(ib.asarray(a)), np.fft.fftshift(a))
    same(ib.fft.ifftshift(ib.asarray(a), axes=0), np.fft.ifftshift(a, axes=0))
    for n in [1, 6, 7]:
        near(ib.fft.fftfreq(n, d=0.1), np.fft.fftfreq(n, 0.1), np.float32, 1)
        near(ib.fft.rfftfreq(n, d=0.1), np.fft.rfftfreq(n, 0.1), np.float32, 1)


def test_mistakes():
    assert ib.fft.rfft(ib.zeros((0, 8))).shape == (0, 5)
    with pytest.raises(ValueError, match="at least one point"):
        ib.fft.fft(ib.zeros((8, 0)))
    with pytest.raises(TypeError, match="real numbers"):
        ib.fft.rfft(ib.zeros(8, dtype=ib.complex64))


@pytest.mark.parametrize("n", [4, 101])
def test_irfft_does_not_read_the_parts_that_no_real_signal_has(on_device, n):
    spectrum = drawn(n // 2 + 1, np.complex64)
    expected = np.fft.irfft(wide(spectrum), n)
    spectrum.imag[[0, -1] if n % 2 == 0 else 0] = np.nan
    near(ib.fft.irfft(ib.asarray(spectrum), n=n), expected, np.float32, 16)
