"""The plate of heat.py, with its rows shared among ranks: mpirun -n 3 python heat_ranks.py [STEPS].

The digest is that of heat.py's result for any number of ranks.
"""

import sys

import heat
import isobit as ib
from isobit import distributed


def simulate(side: int = 256, steps: int = 4000) -> ib.Array:
    """Return the whole plate on every rank."""
    u = heat.plate(side)[distributed.my_slice(side)]
    first = 1 if distributed.rank() > 0 else 0
    for _ in range(steps):
        # The neighbours' rows are the edges of this strip, which a step reads and does not change.
        u = heat.step(distributed.exchange_halo(u))[first : first + len(u)]
    whole: ib.Array = distributed.all_gather(u, length=side)
    return whole


if __name__ == "__main__":
    result = simulate(steps=int(sys.argv[1])) if len(sys.argv) > 1 else simulate()
    if distributed.rank() == 0:
        print("digest:", ib.digest(result))
