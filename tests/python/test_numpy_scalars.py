"""NumPy's scalars, which are those of isobit.numpy, in the transforms, the loops and the trees."""

import isobit as ib
import isobit.numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("on_cpu")


def is_scalar(found, expected, kind=np.float64):
    return type(found) is kind and found == expected


def cube(x):
    assert type(x) is np.ndarray and not x.flags.writeable
    total = x
    total *= x * x
    return total


def test_derivatives_take_scalars_and_give_them():
    x = np.array([1.0, 2.0])[1]
    assert is_scalar(ib.grad(cube)(x), 12) and is_scalar(ib.grad(ib.grad(cube))(x), 12)
    assert is_scalar(ib.grad(cube)(np.float32(1)), 3, np.float32)
    assert is_scalar(ib.vjp(cube, x).pull_back(np.float64(2))[0], 24)
    assert is_scalar(ib.jvp(cube, [x], [np.float64(2)])[1], 24)
    assert is_scalar(ib.hessian(cube)(x), 12)
    assert ib.jacobian(lambda s: s * np.arange(2))(x).tolist() == [0, 1]


def test_a_scalar_among_the_parameters_is_trained():
    def loss(p):
        p["w"][1] = 5
        return p["w"][0] * p["b"] ** 2

    parameters = {"b": np.mean([2, 4]), "w": np.ones(2)}
    stepped = ib.tree.map(lambda p, g: p - g, parameters, ib.grad(loss)(parameters))
    assert is_scalar(stepped["b"], -3) and stepped["w"].tolist() == [-8, 5]
    assert is_scalar(ib.tree.with_named(parameters, ib.tree.named(stepped))["b"], -3)
    assert is_scalar(ib.tree.with_leaves(parameters, ib.tree.leaves(stepped))["b"], -3)


def test_loops_carry_scalars():
    total, sums = ib.scan(lambda c, x: (c + x, c), np.ones(2).sum(), np.arange(3.0))
    assert is_scalar(total, 5) and sums.tolist() == [2, 2, 3]
    assert is_scalar(ib.scan(lambda c, x: (c + x, None), 0.1, np.arange(2))[0], 1.1)
    assert is_scalar(ib.scan(lambda c, x: (c + x, None), 0.0, np.ones(2, "f4"))[0], 2, np.float32)
    assert is_scalar(ib.while_loop(lambda s: s > 2, np.sqrt, 9.0), 3**0.5)
    count, x, seen = ib.while_loop(
        lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] * 2, s[2] | (s[0] == 1)), (np.int64(0), np.ones(1), np.False_)
    )
    assert is_scalar(count, 3, np.int64) and x.tolist() == [8] and seen is np.True_
    assert is_scalar(ib.cond(True, lambda x: 0.1, np.sum, np.ones(2)), 0.1)


def test_beside_an_isobit_array_a_scalar_stays_a_plain_number():
    tree = {"w": ib.ones(2), "rate": np.float32(2)}
    assert len(ib.tree.leaves(tree)) == 1 and ib.tree.map(ib.negative, tree)["rate"] is tree["rate"]
    with pytest.raises(TypeError, match="asarray"):
        ib.grad(lambda it: ib.sum(it["w"]))(tree)
    assert type(ib.scan(lambda c, x: (ib.sin(c) + x, None), np.float32(0), ib.ones(2))[0]) is ib.Array
    assert type(ib.while_loop(lambda s: s > 2, ib.sqrt, np.float32(9))) is ib.Array


@pytest.mark.parametrize("read", [lambda x: x.tolist()[0], lambda x: x.item(0), lambda x: x.sum().item()])
def test_reading_a_number_does_not_drop_its_gradient(read):
    with pytest.raises(ValueError, match="stop_gradient"):
        ib.grad(lambda x: x.sum() * read(x))(np.ones(2))
    assert ib.grad(lambda x: x.sum() * read(x > 0))(np.ones(1)).tolist() == [1]
