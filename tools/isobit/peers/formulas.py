"""Operations as anyone would write them with arrays, once for all peers. Each takes the Peer first."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

# The names that a function may have, then its constant operand.
ELEMENTWISE: dict[str, tuple[Any, ...]] = {
    name: (name,)
    for name in (
        "add subtract multiply divide floor_divide remainder fmod minimum maximum pow hypot sqrt cbrt exp expm1 log "
        "log10 log1p sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc isinf isnan"
    ).split()
} | {
    "add_one": ("add", 1),
    "subtract_one": ("subtract", 1),
    "double": ("multiply", 2),
    "halve": ("divide", 2),
    "is_zero": ("eq equal", 0),
    "lgamma": ("lgamma gammaln",),
    "tgamma": ("gamma",),
}

FORMULAS: dict[str, list[Callable[..., Any]]] = {}


def formula(operation: str = "") -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """List a function for an operation, by default that of its own name."""

    def listed(function: Callable[..., Any]) -> Callable[..., Any]:
        FORMULAS.setdefault(operation or function.__name__, []).append(function)
        return function

    return listed


def _window(padded: Any, side: int) -> list[Any]:
    rows, columns = (extent - side + 1 for extent in padded.shape)
    return [padded[i : i + rows, j : j + columns] for i in range(side) for j in range(side)]


@formula()
def ieee_remainder(peer: Any, a: Any, b: Any) -> Any:
    """No peer has the exact function."""
    return a - peer.xp.round(a / b) * b


@formula()
def copy(peer: Any, x: Any) -> Any:
    return peer.copy(x)


@formula()
def transpose(peer: Any, x: Any) -> Any:
    return peer.copy(x.T)


@formula()
def add_rows(peer: Any, x: Any, source: Any, *, step: int) -> Any:
    return x + source[::step]


@formula("sum")
def total(peer: Any, x: Any, *, first: int, last: int) -> Any:
    return x.sum() if last - first + 1 == x.ndim else x.sum(tuple(range(first, last + 1)))


@formula()
def sum_in_a_loop(peer: Any, x: Any) -> Any:
    sums = peer.copy(x[:, 0, 0])
    for i in range(len(x)):
        sums = peer.written(sums, i, x[i].sum())
    return sums


@formula("sort")
def sort_and_flip(peer: Any, x: Any, *, descending: int) -> Any:
    return peer.xp.flip(peer.sorted(x), (0,)) if descending else peer.sorted(x)


@formula("histogram")
def bincount(peer: Any, x: Any) -> Any:
    return peer.xp.bincount(peer.cast(x, peer.xp.int32).reshape(-1), minlength=256)


@formula("convolve")
def shifted_sums(peer: Any, x: Any, weights: Any) -> Any:
    side = len(weights)
    if side > 11:
        raise NotImplementedError("the window is too large to write out")
    taps = _window(peer.padded(x, side // 2, side // 2), side)
    return sum(tap * weights[~(i // side), ~(i % side)] for i, tap in enumerate(taps))


@formula("erode")
def shifted_minima(peer: Any, x: Any, *, side: int) -> Any:
    padded = peer.padded(x, side // 2, side // 2, "edge")
    down = functools.reduce(peer.xp.minimum, [padded[i : i + x.shape[0]] for i in range(side)])
    return functools.reduce(peer.xp.minimum, [down[:, j : j + x.shape[1]] for j in range(side)])


@formula("median")
def sorted_windows(peer: Any, x: Any, *, mirrors: int) -> Any:
    ordered = peer.sorted(peer.xp.stack(_window(peer.padded(x, 2, 1, "reflect" if mirrors else "constant"), 4), -1))
    return (ordered[..., 7] + ordered[..., 8]) / 2


@formula()
def bilateral(peer: Any, x: Any, *, side: int, space: float, spread: float) -> Any:
    weighted = weights = 0
    for i, tap in enumerate(_window(peer.stored(peer.padded(x, side // 2, side // 2, "edge")), side)):
        distance = (i // side - side // 2) ** 2 + (i % side - side // 2) ** 2
        weight = peer.xp.exp((tap - x) ** 2 * (-0.5 / spread**2) - distance / (2 * space**2))
        weighted, weights = weighted + weight * tap, weights + weight
    return weighted / weights


@formula("resize")
def slices(peer: Any, x: Any, *, rows: int, columns: int, bilinear: int) -> Any:
    if rows < len(x):
        return (x[::2, ::2] + x[::2, 1::2] + x[1::2, ::2] + x[1::2, 1::2]) / 4 if bilinear else peer.copy(x[1::2, 1::2])
    if bilinear:
        raise NotImplementedError("no formula enlarges smoothly")
    return peer.xp.broadcast_to(x[:, None, :, None], (rows // 2, 2, columns // 2, 2)).reshape(rows, columns)


@formula("rotate")
def gather(peer: Any, x: Any) -> Any:
    xp, middle = peer.xp, (len(x) - 1) / 2
    offsets = (peer.arange(len(x)) - middle) * math.sqrt(0.5)
    rows, columns = (peer.cast(xp.round(middle + offsets + sign * offsets[:, None]), xp.int32) for sign in (1, -1))
    inside = (rows >= 0) & (rows < len(x)) & (columns >= 0) & (columns < len(x))
    return xp.where(inside, x[xp.clip(rows, 0, len(x) - 1), xp.clip(columns, 0, len(x) - 1)], 0)


@formula()
def black_scholes(peer: Any, spot: Any, strike: Any, years: Any, rate: Any, volatility: Any) -> Any:
    def normal_cdf(x: Any) -> Any:
        return 0.5 * peer.call("erfc", x * -math.sqrt(0.5))

    spread = volatility * peer.xp.sqrt(years)
    d1 = (peer.xp.log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread
    discounted = strike * peer.xp.exp(-rate * years)
    call = spot * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    return call, call - spot + discounted


@formula()
def monte_carlo(peer: Any, *, paths: int, spot: float, strike: float, growth: float, spread: float) -> Any:
    finals = spot * peer.xp.exp(growth - spread**2 / 2 + spread * peer.call("normal", size=paths, bits=32))
    return math.exp(-growth) * peer.xp.clip(finals - strike, 0, None).mean()


@formula()
def heat(peer: Any, start: Any, *, steps: int, diffusivity: float) -> Any:
    def step(u: Any) -> Any:
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        return peer.written(u, (slice(1, -1),) * 2, (1 - 4 * diffusivity) * u[1:-1, 1:-1] + diffusivity * around)

    return peer.repeat(step, peer.copy(start), steps)


@formula("k_means")
def differences(peer: Any, points: Any, centres: Any) -> Any:
    return ((points[:, None] - centres) ** 2).sum(-1).argmin(1)


@formula("k_means")
def products(peer: Any, points: Any, centres: Any) -> Any:
    """A point's own length does not change which centre is nearest."""
    return ((centres * centres).sum(1) / 2 - points @ centres.T).argmin(1)


@formula()
def softmax(peer: Any, x: Any) -> Any:
    weights = peer.xp.exp(x - peer.xp.amax(x, -1)[..., None])
    return weights / weights.sum(-1)[..., None]


@formula()
def layer_norm(peer: Any, x: Any, weight: Any, bias: Any, *, epsilon: float) -> Any:
    centred = x - x.mean(-1)[:, None]
    return centred / peer.xp.sqrt((centred * centred).mean(-1)[:, None] + epsilon) * weight + bias


@formula()
def add_n(peer: Any, *terms: Any) -> Any:
    return functools.reduce(operator.iadd, terms[2:], terms[0] + terms[1])


@formula()
def lattice_boltzmann(peer: Any, *start: Any, steps: int, relaxation: float) -> Any:
    directions = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1)]

    def step(f: list[Any]) -> list[Any]:
        density = add_n(peer, *f)
        right = (f[1] - f[2] + f[5] - f[6] - f[7] + f[8]) / density
        down = (f[3] - f[4] + f[5] - f[6] + f[7] - f[8]) / density
        at_rest = 1 - 1.5 * (right * right + down * down)
        relaxed = {}
        for share, (i, j) in zip(f, directions, strict=True):
            along = i * down + j * right
            equilibrium = 4 / 9 / 4 ** (i * i + j * j) * density * (at_rest + along * (3 + 4.5 * along))
            relaxed[i, j] = share + relaxation * (equilibrium - share)
        moved = []
        for i, j in directions:
            rolled, wall = peer.xp.roll(relaxed[i, j], (i, j), (0, 1)), 0 if i > 0 else -1
            moved.append(peer.written(rolled, wall, relaxed[-i, -j][wall]) if i else rolled)
        return moved

    return peer.repeat(step, list(start), steps)


@formula()
def conjugate_gradient(peer: Any, a: Any, b: Any, *, steps: int) -> Any:
    def step(state: tuple[Any, ...]) -> tuple[Any, ...]:
        x, residual, direction, energy = state
        image = a @ direction
        length = energy / (direction @ image)
        residual = residual - length * image
        after = residual @ residual
        return x + length * direction, residual, residual + after / energy * direction, after

    return peer.repeat(step, (peer.xp.zeros_like(b), b, peer.copy(b), b @ b), steps)[0]


@formula()
def attention(peer: Any, queries: Any, keys: Any, values: Any) -> Any:
    return softmax(peer, queries / math.sqrt(keys.shape[-1]) @ keys.swapaxes(-1, -2)) @ values
