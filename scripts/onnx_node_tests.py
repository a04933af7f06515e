"""Run the node tests of the `onnx` package whose inputs and outputs are tensors of isobit's types, and count the outcomes.

The package's own runner takes a refusal for a pass, so this one tells them apart.
"""

import argparse
import collections
import re
import warnings
from typing import Any

import numpy as np
import onnx
from isobit.onnx import backend
from onnx.backend.test.case.node import collect_testcases

TYPES = set(range(1, 17)) - {onnx.TensorProto.STRING}
# They expect the numbers of NumPy's generator, which ONNX does not prescribe.
DRAWS = re.compile(r"test_(bernoulli|training_dropout(?!_zero_ratio))")


def cases() -> list[Any]:
    """Return the tests."""
    with warnings.catch_warnings(action="ignore"):
        everything: list[Any] = collect_testcases()
    return [
        case
        for case in everything
        if all(it.type.tensor_type.elem_type in TYPES for it in (*case.model.graph.input, *case.model.graph.output))
    ]


def as_numpy(x: Any) -> Any:
    """Return one of a test's tensors as an array."""
    return onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)


def difference(found: Any, wanted: Any, case: Any) -> str:
    """Say how an output differs from the expected one, past the test's tolerance."""
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return f"{found.dtype}{found.shape} for {wanted.dtype}{wanted.shape}"
    if DRAWS.match(case.name) or np.array_equal(found, wanted):
        return ""
    if wanted.dtype.kind in "biu":
        return f"{np.sum(found != wanted)} of {wanted.size} integers differ"
    # As in the package's runner, bfloat16 may be two steps off.
    rtol = max(case.rtol, 2**-6) if wanted.dtype.name == "bfloat16" else case.rtol
    found, wanted = (x.astype(np.complex128) for x in (found, wanted))
    is_close = np.isclose(found, wanted, rtol, case.atol, equal_nan=True)
    return "" if is_close.all() else f"{found[~is_close][0].real} for {wanted[~is_close][0].real}"


def outcome(case: Any, device: str) -> tuple[str, str]:
    """Return "passed", "random", "refused" or "wrong", and the reason. Each model runs twice, so that it is captured."""
    try:
        model = backend.prepare(case.model, device)
    except ValueError as refusal:
        return "refused", str(refusal)
    for inputs, outputs in 2 * list(case.data_sets):
        try:
            results = model.run([as_numpy(x) for x in inputs])
        except (ValueError, TypeError, IndexError) as error:
            return "wrong", repr(error)
        for found, wanted in zip(results, outputs, strict=True):
            if text := difference(found, as_numpy(wanted), case):
                return "wrong", text
    return "random" if DRAWS.match(case.name) else "passed", ""


def main() -> int:
    """List the tests that do not pass, and return 1 if any is wrong."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the tests' names")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    counts: collections.Counter[str] = collections.Counter()
    for case in cases():
        if re.search(options.pattern, case.name):
            kind, reason = outcome(case, options.device)
            counts[kind] += 1
            if kind != "passed":
                print(kind, case.name, reason, flush=True)
    print(", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "refused", "random", "wrong")))
    return int(counts["wrong"] != 0)


if __name__ == "__main__":
    raise SystemExit(main())
