"""Price a European call by Monte Carlo on every device. The paths are never stored, and the bits agree."""

import math

import isobit as ib


def price(device: ib.Device, paths: int = 10_000_000) -> tuple[ib.Array, ib.Array]:
    """Return the price of an option at the money that has a year to run, and its standard error."""
    spot, strike, rate, volatility = 100.0, 100.0, 0.05, 0.2
    shocks = ib.Generator(7).normal(paths, device=device)
    final = spot * ib.exp(rate - volatility**2 / 2 + volatility * shocks)
    payoff = math.exp(-rate) * ib.maximum(final - strike, 0.0)
    return ib.mean(payoff), ib.std(payoff) / math.sqrt(paths)


if __name__ == "__main__":
    print("Black and Scholes: 10.4506")
    for each in ib.devices():
        if each.backend != "interp":
            value, error = price(each)
            print(f"{each.name:10} {float(value):.4f} +- {float(error):.4f}  {ib.digest(value)}")
