"""Train the network of fashion_mnist.py on many ranks: mpirun -n 4 python fashion_mnist_ranks.py.

The weights' digest depends on the number of parts, and not on the ranks, their devices, or where a run was resumed.
"""

import sys
import time

import fashion_mnist as model
import isobit as ib
from isobit import distributed, nn


def main() -> None:
    """Train, report and test."""
    parser = model.argument_parser(__doc__)
    parser.add_argument("--parts", type=int, default=4, help="into which each batch is cut; the most ranks of use")
    parser.add_argument("--no-test", action="store_true", help="leave out the accuracy on the test set")
    options = parser.parse_args()
    if not options.data.is_dir():
        sys.exit(f"{options.data} is missing; install dataset-fashion-mnist, or give --data")
    gradients_of = distributed.data_parallel(ib.value_and_grad(model.loss_of), options.parts)
    step = ib.capture(lambda state, images, labels: model.stepped(state, images, labels, gradients_of))
    start = time.perf_counter()

    def report(number: int, state: model.State, loss: ib.Array) -> None:
        if number % 100 == 0 or number == options.steps:
            if options.checkpoint:
                distributed.save_checkpoint(options.checkpoint, state)
            if distributed.rank() == 0:
                print(f"step {number}: loss {float(loss):.3f}, {time.perf_counter() - start:.1f} s", flush=True)

    resumes = options.checkpoint and options.checkpoint.exists()
    state = nn.load_checkpoint(options.checkpoint) if resumes else model.initial_state()
    state = model.train(state, *model.read_set(options.data, "train"), options.steps, report, step)
    if distributed.rank() == 0:
        print("weights' digest:", ib.digest(state["parameters"]), flush=True)
        if not options.no_test:
            print(f"test accuracy: {model.accuracy(state['parameters'], *model.read_set(options.data, 't10k')):.2%}")


if __name__ == "__main__":
    main()
