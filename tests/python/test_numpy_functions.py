"""isobit.numpy's functions against NumPy's. A case is a line of code that both run, on the same seeded arrays."""

import copy
import io
import pickle
import warnings

import isobit as ib
import isobit.numpy as inp
import numpy
import pytest

pytestmark = pytest.mark.usefixtures("on_interpreter")


def inputs():
    rng = numpy.random.default_rng(21)
    gaps = rng.normal(size=(4, 5))
    gaps[0, 1] = gaps[2, 3] = gaps[3] = numpy.nan
    return {
        "v": rng.normal(size=7),
        "w": rng.uniform(0.5, 2, size=7),
        "m": rng.normal(size=(4, 5)),
        "t": rng.normal(size=(2, 3, 4)),
        "f": rng.normal(size=(4, 5)).astype("float32"),
        "z": rng.normal(size=6) + 1j * rng.normal(size=6),
        "i": rng.integers(0, 5, size=9),
        "j": rng.integers(-4, 5, size=(3, 4), dtype="int32"),
        "u": rng.integers(0, 256, size=(2, 3), dtype="uint8"),
        "b": rng.random((4, 5)) < 0.6,
        "n": gaps,
        "e": numpy.zeros((0, 3)),
        "big": rng.normal(size=700),
    }


def cases(text):
    return pytest.mark.parametrize("code", [it.strip() for it in text.replace("\n", ";").split(";") if it.strip()])


def evaluated(np, code):
    """Return the result, and the inputs as it has left them."""
    arrays = {name: np.array(it) for name, it in inputs().items()}
    with warnings.catch_warnings(action="ignore"):
        return eval(
            code, {**{name: getattr(np, name) for name in inp.__all__ if hasattr(np, name)}, "np": np, **arrays}
        ), arrays


def assert_same(ours, theirs):
    if isinstance(theirs, list | tuple):
        assert isinstance(ours, list if isinstance(theirs, list) else tuple) and len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, numpy.ndarray | numpy.generic):
        assert type(ours) is (inp.ndarray if isinstance(theirs, numpy.ndarray) else type(theirs))
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        if theirs.dtype.kind in "fc":
            tolerance = 200 * numpy.finfo(theirs.dtype).eps
            numpy.testing.assert_allclose(numpy.asarray(ours), theirs, tolerance, tolerance)
        else:
            numpy.testing.assert_array_equal(numpy.asarray(ours), theirs)
    else:
        assert type(ours) is type(theirs) and ours == theirs


def check(code):
    (ours, our_arrays), (theirs, their_arrays) = evaluated(inp, code), evaluated(numpy, code)
    assert_same(ours, theirs)
    assert_same(list(our_arrays.values()), list(their_arrays.values()))


@cases("""
arange(5); arange(300, 0, -1); arange(0, 1, 0.1); arange(1, 4, 0.7, int); arange(stop=3.0); arange(3, dtype='f4')
arange(5, 1); arange(250, 256, 2, 'u1'); arange(int32(3)); arange(2, dtype=bool); arange(0, 3, dtype=complex)
linspace(0, 1, 7); linspace(0, 1, 4, False, True); linspace([0, 1], 5, 3, axis=1); linspace(-3, 3, 5, dtype=int)
linspace(0, 1j, 3); linspace(2, 3, 1); linspace(2, 3, 0); linspace(float32(0), 1, 3); logspace(0, 2, 4, base=[2, 3])
geomspace(1, 1000, 4); geomspace(-1, -8, 4, False); geomspace(1j, 100j, 3); eye(3); eye(2, 4, 1, int); eye(2, k=5)
identity(2, bool); diag(v, -2); diag(m, 1); diagflat(u); tri(3, 4, 1); tril(t, -1); triu(b, 1); triu(v); tril(e)
meshgrid(v, i); meshgrid(v, i, w, indexing='ij', sparse=True); meshgrid(); indices((2, 3)); indices((2, 3), float, True)
fromfunction(lambda a, b: a * b, (2, 3), dtype=int); fromiter(range(9), float, 4); frombuffer(b'abcd', 'u1', 2, 1)
mgrid[0:3, 1:2:0.25]; mgrid[-1:1:5j]; mgrid[:4]; ogrid[0:2, 0:1:3j]; r_[1:4, 0, v]; r_[0:1:3j, [5]]; r_['0,2', v, w]
r_['1,2,0', v, w]; r_[f[0], 2]; c_[v, w]; c_[m, m[:, 0]]; ix_([0, 1], [True, False, True]); vander(i, 3, True)
""")
def test_creation(code):
    check(code)


@cases("""
reshape(t, (4, -1)); reshape(m.T, -1, 'F'); reshape(m.T, -1); reshape(m, 20, copy=True); t.reshape(6, 4); m.T.reshape(20, order='A')
ravel(m); ravel(m.T); ravel(m.T, 'K'); ravel(v[::2]); m.flatten('F'); transpose(t, (1, 2, 0)); t.transpose(2, 0, 1); t.mT
swapaxes(t, 0, -1); moveaxis(t, [0, 1], [-1, 0]); rollaxis(t, 2, 1); rollaxis(t, 0, 3); squeeze(t[:1, :, :1], 0)
expand_dims(m, (0, -1)); flip(t); flip(t, (0, 2)); fliplr(m); flipud(m); rot90(m); rot90(t, 3, (2, 1)); rot90(m, 2)
rot90(m, 4); broadcast_to(v, (2, 7)); diagonal(t, 1, 2, 0); diagonal(m, -9); atleast_1d(v[0, ...]); atleast_2d(v)
atleast_3d(m); split(t, 2, -1)[1]; array_split(v, 3)[1]; hsplit(m, [1, 3])[1]; vsplit(m, 2)[0]; dsplit(t, [9])[1]
unstack(t, axis=1)[2]; real(z); imag(z); m.view(); m.copy('F'); m.astype(float, copy=False); m.T.astype('f4')
lib.stride_tricks.sliding_window_view(m, (2, 3)); lib.stride_tricks.as_strided(v, (3, 2), (16, 8)); trim_zeros(v)
einsum('ii->i', m[:, :4]); einsum('...ab->ba...', t); take(m, 1, 0); m.flat[2:5]; roll(v, 0); tile(v, 1); repeat(v, 1)
m.conj(); round(i); require(m.T, None, 'C'); require(m, None, 'W'); concatenate([v]); block(v); real_if_close(z.real)
""")
def test_a_result_is_a_view_and_can_be_written_where_numpys_can(code):
    (ours, our_arrays), (theirs, their_arrays) = evaluated(inp, code), evaluated(numpy, code)
    assert_same(ours, theirs)
    assert ours.flags.writeable == theirs.flags.writeable
    assert (ours.flags.c_contiguous, ours.flags.f_contiguous) == (theirs.flags.c_contiguous, theirs.flags.f_contiguous)
    for name in our_arrays:
        assert inp.shares_memory(ours, our_arrays[name]) == numpy.shares_memory(theirs, their_arrays[name])
    if theirs.flags.writeable:
        ours[...] = theirs[...] = 7
    assert_same(list(our_arrays.values()), list(their_arrays.values()))


@cases("""
concatenate((m, f), 1); concatenate([m, v], None); concatenate(t); concatenate([i, i], dtype='f4'); stack([v, w], -1)
concatenate([v[:2], v[:5]], out=w); hstack([v, 1]); hstack([m, b]); vstack([v, w]); dstack([v, w]); column_stack([m.T, f[0]])
block([[m, f], [v[:5], w[:5]]]); block([1, v]); append(m, 1); append(m, f, 0); insert(v, 2, [8, 9]); insert(m, 1, 5, 1)
insert(m, [1], [[1], [2], [3], [4]], 1); insert(i, [4, 1, 4, -1], [7, 8, 9, 6.5]); insert(v, slice(1, 4), 0); insert(m, 4, v[:5], 0)
delete(v, -1); delete(m, [0, 2, 0], 1); delete(m, s_[::2]); delete(v, v > 0); delete(v, []); tile(m, (2, 1, 2)); tile(3, 2)
repeat(m, 2); repeat(m, [1, 0, 2, 1], 0); repeat(3, 2); repeat(e, 2, 1); roll(m, 3); roll(t, (1, -5), (1, 2)); roll(m, 1, (0, 0))
resize(v, (3, 4)); resize(e, 2); trim_zeros([0, 1, 0, 2, 0]); trim_zeros(pad(j, 1), 'b'); pad(m, 1); pad(j, (1, 2), constant_values=(7, 8))
pad(m, ((0, 6), (7, 1)), 'reflect'); pad(v, 9, 'symmetric'); pad(v, 9, 'wrap'); pad(j, 2, 'edge'); pad(j, 2, 'mean')
pad(m, 2, 'linear_ramp', end_values=(1, -1)); pad(m, 1, 'median', stat_length=3); pad(j, (0, 1), 'maximum'); pad(v, 1, 'minimum')
pad(v, (15, 2), 'reflect', reflect_type='odd'); pad(i, (0, 20), 'symmetric', reflect_type='odd'); pad(v, 1, lambda a, *_: a.put(0, 3))
""")
def test_joining(code):
    check(code)


@cases("""
sum(m); sum(j, 0); sum(t, (0, 2), keepdims=True); sum(m, 1, 'f4'); sum(m, 0, out=v[:5]); sum(m, where=b, initial=2); b.sum()
prod(j, 1); min(m, 0); m.max(1, initial=0, where=b); any(b, 0); all(m > -1, where=b); argmin(m); m.argmax(1, keepdims=True)
(max(z), z.argmin(), argmax([z, z.conj()], 0)); ptp(j, 1); count_nonzero(j); count_nonzero(b, 0); mean(j); mean(f, 0, float); mean(m, 0, where=b); mean(f, where=b); mean(j, dtype='f4')
var(m); var(j, 1, ddof=1); std(f, 0); std(z); var(m, where=b); std(m, 1, mean=m.mean(1, keepdims=True)); var(f, dtype=float, correction=1)
cumsum(j); cumsum(m, 1); cumsum(b, 0); u.cumprod(1, 'u1'); cumulative_sum(m, axis=0, include_initial=True); cumulative_prod(v)
diff(m, 2); diff(b, axis=0); diff(u); diff(i, prepend=0, append=[1.5]); diff(v, 9); ediff1d(j, [9], 8)
nansum(n, 1); nanprod(n, 0); nanmin(n, 1); nanmax(n); nanmax(j, 0); nanmin(n, 1, initial=0); nanmean(n, 1); nanmean(n, where=b)
nanvar(n, 0, ddof=1); nanstd(n, 1); nanstd(n.astype('f4')); nanargmin(n, 0); nanargmax(n); nancumsum(n); nancumprod(n, 1)
nanmedian(n, 1); nanmedian(i); median(m, 0); median(j); median(n, 0); median(t, (0, 2), keepdims=True)
average(v); average(m, 0, w[:4], True); average(j, weights=abs(j)); average(t, (2, 0), t[:, 0].T ** 2, keepdims=True); average(m, 1, returned=True)
quantile(v, 0.3); quantile(f, 0.5, 1); quantile(m, [[0, 0.2], [0.9, 1]], 0); quantile(f, [0.5]).dtype; percentile(j, [25, 50], keepdims=True); quantile(n, 0.5, 1)
quantile(i, 1); percentile(i, 50); nanquantile(n, [0.1, 0.8], 1); nanpercentile(n, 40); quantile(v, [0, 0.4, 1], method='inverted_cdf', weights=w)
cov(m); cov(v, w); cov(v); cov(m, f, False, True); cov(j, ddof=0); cov(v, w, fweights=i[:7], aweights=w); cov(z, z * z); cov(f, dtype='f4')
corrcoef(m); corrcoef(v, w); corrcoef(m, rowvar=False); corrcoef(z, z * z)
histogram(big); histogram(i, 3, (0, 6)); histogram(v, [-2, 0, 0.5, 3], density=True); histogram(v, 3, weights=w); histogram(f, 4)
histogram(i, 2, weights=i); histogram2d(v, w, (2, 3)); histogram2d(v, w, [0, 1, 2], weights=w); histogramdd(m.T, 2, density=True)
[histogram_bin_edges(big, it) for it in ('auto', 'fd', 'doane', 'scott', 'rice', 'sturges', 'sqrt')]; histogram(i, 'stone')
bincount(i); bincount(i[:7], w, 8); digitize(v, [-1, 0, 1]); digitize(i, [4, 2, 1], True); digitize(0.5, [0, 1])
""")
def test_reductions_and_statistics(code):
    check(code)


@pytest.mark.parametrize(
    "method",
    "inverted_cdf averaged_inverted_cdf closest_observation interpolated_inverted_cdf hazen weibull linear "
    "median_unbiased normal_unbiased lower higher midpoint nearest".split(),
)
def test_quantile_methods(method):
    check(f"[quantile(it, linspace(0, 1, 17), -1, method={method!r}) for it in (v, j, m[:, :1], big[:8])]")


@cases("""
dot(v, w); dot(m, m[0]); dot(j, m); dot(2, v); dot(t, t.transpose(0, 2, 1)); dot(b, b.T); m.dot(f.T); dot(m, v[:5], w[:4]); vdot(z, z)
inner(v, w); inner(m, f); inner(t, t); inner(v, 2); outer(v, j); tensordot(t, j); tensordot(t, m, ([2], [0])); tensordot(v, w, 0)
tensordot(v, w, 1); kron(j, v); kron(b, b); trace(m, 1); trace(t, 0, 1, 2); cross(v[:3], w[:3]); cross(j, t[0], axis=0); cross(v[:2], w[:2])
cross(v[:2], w[:3]); einsum('ij,kj', m, f); einsum('ij->', j); einsum(m, [0, 1], f, [2, 1], [2, 0]); einsum('i,i', b[0], b[1])
einsum('...i,i', t, j[0], optimize=True); einsum('ii', j[:, :3]); einsum('ij,j', f, f[0], dtype=float)
where(b, m, 0); where(b); clip(m, -0.5, 0.5); clip(j, None, 2); clip(u, -5, 300); clip(j, 0.5, 2); m.clip(0); clip(m, min=0, max=f, out=m)
round(m, 2); round(j * 7, -1); round(z, 1); round(2.5); f.round(1); fix(m); isclose(m, f); isclose(n, n, equal_nan=True); isclose(1, 1 + 1e-9)
isclose([inf, -inf, 1], inf); allclose(m, f); array_equal(n, n); array_equal(n, n, True); array_equal(v, m); array_equiv(v, [v, v])
nan_to_num(n); nan_to_num([inf, -inf, nan], nan=2, neginf=3); nan_to_num(n, False); nan_to_num(complex(nan, inf)); isposinf([inf, 1])
iscomplex(z); isreal(v); iscomplexobj(z); angle(z, True); angle(v); sinc(j / 2); i0(v * 15); i0(f); packbits(b); packbits(b, 0, 'little')
unpackbits(u, 1, -3); unpackbits(u, count=60, bitorder='little')
interp(v, sort(w) - 1, v); interp(1, [0, 2], [1j, 3]); interp([-9, 9, nan, 1], [0, 1], [2, 3], 7, 8); interp(v * 5, w, v, period=2)
interp([0, 0.5, 1, 2], [0, 1, 2], [1, inf, inf]); interp(v, [0], [3]); gradient(m); gradient(i, 0.5, edge_order=2); gradient(f, 2, axis=0)
gradient(v, cumsum(w)); gradient(m, cumsum(w[:4]), 2, edge_order=2); trapezoid(v); trapezoid(m, w[:4], axis=0); trapezoid(m, f); trapezoid(j, dx=0.5)
unwrap(v * 4); unwrap(j * 3, period=4, axis=0); unwrap(i * 2, period=5); unwrap(f * 9, 5); unwrap([0, pi, 0, 3 * pi])
[function(a, b, mode) for function in (convolve, correlate) for a, b in ((v, i[:4]), (i[:4], z), (i, i[:3])) for mode in ('full', 'same', 'valid')]
convolve(big, big[:300], 'same'); correlate(big, big); correlate(big[:259], big, 'full'); convolve(tile(i, 40), tile(i, 30), 'valid')
convolve(big, insert(big[:300], 150, nan));  convolve(v, [1, inf]); convolve(b[0], b[1]); convolve(2, v)
bartlett(6); blackman(7); hamming(6); hanning(1); hanning(0); kaiser(8, 14)
polyval(v, m); polyval([1, 2], 3); polyfit(w, v, 1); polyfit(v[:4], m, 1, w=w[:4], cov=True); polyfit(v, w, 2, full=True)
sort(roots([0, 1, -3, 2, 0])); sort_complex(roots([1, 0, 4])); poly(v); poly([1j, -1j]); poly(m[:2, :2]); polyadd(v, i); polysub(1, v)
polymul([0, 1, 2], v); polydiv(v, w[:3]); polydiv([1], v); polyder(i, 2); polyint(v, 2, [1, 2]); (poly1d(v) * 2 - poly1d([1, 2], True) ** 2)(w)
str(poly1d(i).deriv()); repr(2 * poly1d([1, 2])(poly1d([3, 4])))
""")
def test_numerical_functions(code):
    check(code)


@cases("""
sort(m); sort(n, 0); sort(j, None); sort(z); sort(b); argsort(j, 0, 'stable'); argsort(z); m.sort(0); lexsort((i, i % 2)); lexsort(j)
partition(v, 3)[3]; v[argpartition(v, -2)[-2]]; searchsorted(sort(i), [2, 2.5], 'right'); v.searchsorted(0, sorter=argsort(v))
nonzero(j); flatnonzero(b); argwhere(t > 1); argwhere(1); unique(j); unique(j, True, True, True); unique(n, return_counts=True)
unique(n, equal_nan=False); unique(j // 4, True, True, True, 1); unique(e, return_inverse=True); unique(z); tuple(unique_all(i))
isin(j, i); isin(1, i, invert=True); union1d(i, j); intersect1d(i, j, return_indices=True); setdiff1d(j, i); setxor1d(i, j)
take(m, [[1, -1]]); take(m, [7, -9], 1, mode='wrap'); m.take([9], 0, mode='clip'); take(v, 2); take(v, []); take_along_axis(m, argsort(m), 1)
put_along_axis(m, argmax(m, 0, keepdims=True), 9, 0); put(m.T, [1, -1, 7], [8, 9]); put(v, 20, 1, 'clip'); putmask(m, b, v); place(m.T, b.T, v)
copyto(m, v[:5], where=b); copyto(f, 1); fill_diagonal(m, v); fill_diagonal(m.T[:, :2], 1, True); fill_diagonal(t[:, :2, :2], 0)
choose(i % 2, [i, 0.5]); choose(j, [1, 2, 3], mode='wrap'); choose(1, [3, 4]); select([m > 1, b], [f, 2], -1); piecewise(v, [v < 0], [abs, 3])
compress([0, 1, 1], m, 1); extract(b, m); unravel_index(i, (2, 3)); unravel_index(5, (2, 3), 'F'); ravel_multi_index((i, i), (3, 4), ('clip', 'wrap'))
ravel_multi_index((1, 2), (3, 4), order='F'); diag_indices(2, 3); tril_indices(3, -1, 4); triu_indices_from(m, 1); mask_indices(3, triu)
vectorize(lambda a, b: a if a > b else b)(v, 0.0); vectorize(divmod)(i, 2); vectorize(lambda a, p: p[0] * a, [int], excluded='p')(v, p=[9])
vectorize(convolve, signature='(n),(m)->(k)')(m, v); apply_along_axis(diag, 1, t); apply_along_axis(sum, 0, j); apply_over_axes(sum, t, [0, 2])
list(ndenumerate(u)); list(ndindex(2, 2)); list(broadcast(u, 1)); [it[()] for it in nditer(j.T[::-1])]; list(j.T.flat); m.T.flat[[1, 7]]
m.T.flat.__setitem__(s_[::3], [1, 2]); setattr(m, 'flat', 3); m.fill(2); m.item(7); m.item(1, 2); sum(m, keepdims=True).item() > 0; j.tolist()
j.T.tobytes(); f.view('u4'); j.byteswap(); (m.nbytes, m.itemsize, size(t, 1), ndim(3), shape([[1]])); (3 in i, 9 in i); m.resize(2, 10)
(repr(f), str(z), repr(big.repeat(2)), repr(e), f'{v[0, ...]:.2f}', f'{u}', repr(m.T.flags)); array2string(m, precision=2)
(result_type(f, 1.0), can_cast(j, 'f8'), common_type(f), may_share_memory(v[::2], v[1::2]), shares_memory(v[::2], v[1::2])); emath.sqrt(v)
""")
def test_order_selection_and_methods(code):
    check(code)


@cases("""
arange(0, 1, 0); linspace(0, 1, -1); geomspace(0, 1); diag(t); reshape(m, 7); reshape(m.T, -1, copy=False); squeeze(m, 0); swapaxes(m, 0, 2)
moveaxis(t, [0, 1], 0); broadcast_to(v, 3); split(v, 2); vsplit(v, 1); stack([v, i]); stack([]); hstack(it for it in m); concatenate([v], dtype=int)
block([[1], 2]); delete(v, 7); insert(v, 8, 0); repeat(v, -1); pad(v, -1); pad(v, 1.5); pad(v, 1, 'edge', stat_length=1); pad(e, 1, 'edge')
max(e); sum(m, 2); var(m, 2); nanargmax(n, 1); quantile(v, 2); quantile(v, 0.5, method='best'); average(m, weights=v); average(v, weights=0 * v)
histogram(n); bincount(v); bincount(j[0] - 9); digitize(v, w); dot(m, m); tensordot(m, t); cross(v, w); einsum('ij', v); where(b, 1); clip(v, 1)
interp(v, w, i); gradient(v[:1]); convolve(v, []); polyfit(v, i, 1); sort(m, 2); partition(v, 7); take(v, 7); take(v, v); put(v, 7, 0)
copyto(i, 0.5); choose(i, [1, 2]); unravel_index(6, (2, 3)); m.item(); m.astype(int, casting='safe'); diagonal(m).fill(0); m.ravel('X')
""")
def test_bad_input_raises_numpys_type_of_error(code):
    with pytest.raises(Exception) as theirs:
        evaluated(numpy, code)
    with pytest.raises(theirs.type) as ours:
        numpy.asarray(evaluated(inp, code)[0]) if code == "take(v, 7)" else evaluated(inp, code)
    assert "\n" not in str(ours.value)


def test_copies_pickles_and_files(tmp_path):
    data = inputs()["m"]
    x = inp.array(data).T
    assert b"isobit.numpy._" not in pickle.dumps((x, inp.sum)) and b"_core" not in pickle.dumps(x)
    inp.save(tmp_path / "x.npy", x)
    inp.savez(tmp_path / "x.npz", x=x)
    inp.savetxt(text := io.StringIO(), x)
    with inp.load(tmp_path / "x.npz") as archive:
        read = [archive["x"], inp.load(tmp_path / "x.npy"), inp.loadtxt(io.StringIO(text.getvalue()))]
    copies = [*read, copy.copy(x), copy.deepcopy(x), pickle.loads(x.dumps()), inp.from_dlpack(x)]
    exported = numpy.from_dlpack(x)
    x[...] = 0
    assert_same(copies, [data.T] * len(copies))
    inp.testing.assert_array_equal(exported, inp.array(data.T))


def test_numpys_own_arrays_can_be_written_to():
    target = numpy.zeros((2, 2))
    inp.fill_diagonal(target, inp.arange(1, 3))
    assert target.tolist() == [[1, 0], [0, 2]]


def test_an_object_with_a_reduction_of_its_own_is_asked():
    class Column:
        def mean(self, axis, dtype, out):
            return "its own", axis

    assert inp.mean(Column(), 0) == ("its own", 0)


def test_what_is_missing_says_why():
    for name, reason in (("ma", "leaves out masked arrays"), ("memmap", "lacks NumPy's memmap"), ("float_", "nor has")):
        with pytest.raises(AttributeError, match=reason):
            getattr(inp, name)
    with pytest.warns(RuntimeWarning, match="arrays report no"):
        inp.errstate(divide="raise")


def test_functions_and_methods_work_inside_transforms():
    logged = []

    def loss(x):
        logged.append(repr(x))
        return inp.average(inp.clip(x, 0, 2), weights=x * x) + inp.triu(inp.outer(x, x)).sum()

    x = inp.array([1.0, 3.0])
    assert_same(ib.grad(loss)(x), numpy.array([4.92, 7.06]))
    assert float(ib.capture(loss)(x)) == loss(x)
    assert logged[:2] == ["array([1., 3.])", "array(..., shape=(2,), dtype=float64)"]


def library_results(x):
    return [
        ib.quantile(x, [0.2, 0.5]),
        ib.nanstd(x),
        ib.interp(x, ib.sort(x), x * x),
        ib.vector_convolve(x, x[:3]),
        ib.gradient(x),
        ib.i0(x),
    ]


@pytest.mark.many_kernels
def test_the_librarys_functions_have_the_interpreters_bits(device):
    data = inputs()["big"][:40]
    ours, reference = (library_results(ib.asarray(data, device=it)) for it in (device, "interp"))
    assert [ib.digest(it) for it in ours] == [ib.digest(it) for it in reference]


def test_the_librarys_functions_have_gradients():
    def total(x):
        more = [ib.trapezoid(x), ib.corrcoef(ib.stack([x, x * x])), ib.sinc(x), ib._core._poly(x)]
        return ib.add_n([ib.sum(it**2) for it in library_results(x) + more])

    data, step = inputs()["v"], 1e-6
    slopes = [
        float(total(ib.asarray(data + it)) - total(ib.asarray(data - it))) / (2 * step) for it in numpy.eye(7) * step
    ]
    numpy.testing.assert_allclose(ib.grad(total)(ib.asarray(data)), slopes, 1e-6)
