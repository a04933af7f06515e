"""Seeded random programs of views, writes through them and promotion, beside NumPy."""

import operator
import random

import isobit.numpy as inp
import numpy as np
import pytest

TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128".split()
OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift eq ne lt le gt ge".split()
NUMBERS = [True, 3, -2, 200, 70000, 2**40, 2**63, 2**70, 0.5, -2.0, 1e300, 2j]


def assert_same(found, wanted, rtol=0.0):
    assert isinstance(found, inp.ndarray if isinstance(wanted, np.ndarray) else type(wanted))
    np.testing.assert_allclose(np.asarray(found), wanted, rtol=rtol, strict=True)


def random_slice(dice, size):
    if dice.random() < 0.3:
        return slice(None)
    start, stop = sorted(dice.randint(0, size) for _ in range(2))
    step = dice.choice([1, 1, 1, 2, 3, -1, -2])
    return slice(min(start, size // 3), max(stop, size - 2), step) if step > 0 else slice(stop, start or None, step)


def basic_key(dice, shape):
    key = [dice.randrange(-size, size) if size and dice.random() < 0.2 else random_slice(dice, size) for size in shape]
    key = key[: dice.randint(0, len(key))] if dice.random() < 0.3 else key
    if dice.random() < 0.15:
        key.insert(dice.randint(0, len(key)), None)
    return (*key, ...)


def advanced_key(dice, rng, shape):
    if dice.random() < 0.4:
        first = dice.randrange(len(shape))
        return (*[slice(None)] * first, rng.random(shape[first : dice.randint(first + 1, len(shape))]) < 0.4)
    count = dice.randint(0, 5)

    def entry(size):
        indices = rng.integers(-size, size, dice.choice([(count,), (count,), (2, 1)]))
        return dice.choice([indices, indices, indices.tolist(), dice.randrange(size), random_slice(dice, size)])

    return (*map(entry, shape), ...)


def random_view(dice, x):
    shape, choice = x.shape, dice.randrange(8)
    if choice == 0:
        order = dice.sample(range(x.ndim), x.ndim)
        return lambda x: x.transpose(order)
    if choice == 1:
        factor = dice.choice([n for n in range(1, 9) if x.size % n == 0])
        shape = dice.choice([(x.size,), (factor, x.size // factor), (x.size // factor, 1, factor)])
        return lambda x: x.reshape(shape)
    if choice == 2:
        return operator.attrgetter(dice.choice(["T", "real", "imag" if x.dtype.kind == "c" else "T"]))
    return operator.itemgetter(basic_key(dice, shape))


def step(dice, rng, pairs):
    """Do one thing to an array of NumPy's and to ours."""
    theirs, ours = dice.choice(pairs)
    choice = dice.randrange(9)
    # Another array of the same shape, which often overlaps it.
    same = [pair for pair in pairs if pair[0].shape == theirs.shape and np.can_cast(pair[0].dtype, theirs.dtype)]
    other = dice.choice(same)
    other = (other[0][::-1], other[1][::-1]) if theirs.ndim and dice.random() < 0.5 else other
    if choice < 3:
        view = random_view(dice, theirs)
        pairs.append((view(theirs), view(ours)))
    elif choice == 3:
        key, number = basic_key(dice, theirs.shape), dice.randrange(9)
        theirs[key] = ours[key] = number
    elif choice == 4:
        theirs[...], ours[...] = other[0].copy(), other[1]
    elif choice == 5:
        change = dice.choice([operator.iadd, operator.isub])
        change(theirs, other[0]), change(ours, other[1])
    elif choice == 6 and theirs.ndim:
        # It must keep its values, whatever is written later.
        pairs.append(dice.choice([(theirs.copy(), ours.copy()), (np.array(theirs * 2, order="C"), ours * 2)]))
    elif theirs.size and theirs.ndim:
        key = advanced_key(dice, rng, theirs.shape)
        own_key = tuple(inp.asarray(it) if isinstance(it, np.ndarray) else it for it in key)
        assert_same(ours[own_key], theirs[key])
        values = rng.integers(0, 9, theirs[key].shape) if choice == 7 else 5
        theirs[key], ours[own_key] = values, values
    if theirs.size and dice.random() < 0.2:
        place = tuple(dice.randrange(size) for size in theirs.shape)
        assert_same(ours[place], theirs[place])
        theirs[place] = ours[place] = 7


def check_program(seed, shapes):
    dice, rng = random.Random(seed), np.random.default_rng(seed)
    start = rng.integers(0, 9, dice.choice(shapes)).astype(dice.choice(["int32", "float64", "complex64", "uint8"]))
    pairs = [(start, inp.array(start))]
    for _ in range(25):
        step(dice, rng, pairs)
    for theirs, ours in pairs:
        assert_same(ours, theirs)


def count_for(device, count):
    return 1 if device.backend == "opencl" and not device.is_gpu else count


def test_writes_through_views_of_small_arrays(on_device):
    for seed in range(count_for(on_device, 200)):
        check_program(seed, [(24,), (4, 6), (3, 4, 5), (2, 3, 2, 4), (1, 7), (0, 3)])


def test_writes_through_views_of_arrays_that_are_now_lazy_and_now_on_the_host(on_device):
    for seed in range(count_for(on_device, 40)):
        check_program(seed, [(24000,), (140, 160), (24, 30, 32)])


def outcome(function, *operands):
    try:
        with np.errstate(all="ignore"):
            return function(*operands)
    except (TypeError, OverflowError, ValueError) as error:
        return next(kind for kind in (TypeError, OverflowError, ValueError) if isinstance(error, kind))


def check_operator(function, theirs):
    ours = [inp.array(x) if isinstance(x, np.ndarray) else x for x in theirs]
    found, wanted = outcome(function, *ours), outcome(function, *theirs)
    if wanted is OverflowError and not isinstance(found, type):
        # NumPy cannot compare bools with an integer past int64. Python can.
        assert found.tolist() == function(*(np.asarray(x, object) for x in theirs)).tolist()
    elif isinstance(wanted, type) or isinstance(found, type):
        # A result that the output cannot take may be refused for its value first, or for its type.
        is_in_place = function.__name__.startswith("i")
        assert found is wanted or (is_in_place and isinstance(found, type) and isinstance(wanted, type)), theirs
    else:
        is_finite = np.isfinite(wanted)
        rtol = 0 if wanted.dtype.kind in "biu" else 64 * np.finfo(wanted.dtype).eps
        assert_same(found[is_finite], wanted[is_finite], rtol)


@pytest.mark.parametrize("name", OPERATORS)
def test_operators_promote_as_in_numpy(on_cpu, name):
    function, in_place = getattr(operator, name), getattr(operator, "i" + name.rstrip("_"), None)
    for first in TYPES:
        a = np.array([1, 2, 3, -4]).astype(first)
        arrays = [np.array([3, 1, 3, 2]).astype(second) for second in TYPES]
        for b in [*arrays, *(x[0] for x in arrays), *NUMBERS]:
            check_operator(function, [a, b])
            check_operator(function, [b, a])
            if in_place:
                check_operator(in_place, [a.copy(), b])
