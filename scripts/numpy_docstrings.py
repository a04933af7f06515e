"""Run the examples in the installed NumPy's docstrings with isobit.numpy as `np`, and list the names that it lacks.

    PYTHONPATH=build/python build/venv/bin/python scripts/numpy_docstrings.py [-v] [NAME ...]

Each example is run by NumPy and by isobit.numpy, and passes if both print the same or raise the same type of error.
That is stricter than the docstrings' own text, which is often approximate. An example that NumPy fails is left out, as
is one that needs a plot or a package that is not installed. Where NumPy prints something else each time, or the values
are random, the example only has to run. With -v each failure is shown.
"""

import argparse
import ast
import builtins
import contextlib
import doctest
import io
import math
import re
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import isobit.numpy
import numpy

NUMBER = re.compile(r"[-+]? ?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
SKIPPED = re.compile(r"\b(plt|matplotlib|scipy|timeit|input|help)\b|^%")
UNSETTLED = re.compile(r"random|\brng\b|\bempty|np\.ndarray\(|may vary|uninitialized")
LEFT_OUT = re.compile(r"leaves? out|no strings, dates|no subclasses")
SUBMODULES = ("linalg", "fft", "random", "emath", "lib.stride_tricks")
CLASSES = ("ndarray", "ufunc", "poly1d", "flatiter", "broadcast", "random.Generator", "random.RandomState")


@dataclass
class Outcome:
    """What an example printed, and what it raised."""

    text: str
    error: Exception | None


def find(module: Any, path: str) -> Any:
    """Return what a dotted name stands for, or None."""
    for part in filter(None, path.split(".")):
        module = getattr(module, part, None)
    return module


def public_names() -> Iterator[str]:
    """Yield NumPy's names, with those of its submodules and its classes' members."""
    yield from sorted(it for it in numpy.__all__ if not it.startswith("_"))
    for owner in (*SUBMODULES, *CLASSES):
        found = find(numpy, owner)
        names = getattr(found, "__all__", None) or dir(found)
        yield from (f"{owner}.{it}" for it in sorted(names) if not it.startswith("_"))


def run(examples: list[doctest.Example], package: Any) -> list[Outcome]:
    """Run one docstring's examples in turn, in an empty folder, with `package` in NumPy's place."""

    def importer(name: str, *args: Any) -> Any:
        # NumPy's compiled code imports its private modules through the caller's builtins.
        if package is numpy or name.partition(".")[0] != "numpy" or "._" in name:
            return __import__(name, *args)
        found = __import__(f"isobit.{name}", *args)
        return found if args[2] else package

    scope = {"np": package, "__name__": "__main__", "__builtins__": {**vars(builtins), "__import__": importer}}
    outcomes = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), numpy.printoptions(), numpy.errstate():
        for example in examples:
            printed, error = io.StringIO(), None
            with (
                contextlib.redirect_stdout(printed),
                contextlib.redirect_stderr(io.StringIO()),
                warnings.catch_warnings(action="ignore"),
            ):
                try:
                    exec(compile(example.source, "<example>", "single"), scope)
                except Exception as raised:
                    error = raised
            outcomes.append(Outcome(re.sub(r"0x[0-9a-f]{8,}", "0x", printed.getvalue()), error))
    return outcomes


def is_near(ours: str, theirs: str) -> bool:
    """Whether two texts differ only in their numbers' last digits, or in how rounding errors make those print."""
    if "".join(NUMBER.sub("#", ours).split()) != "".join(NUMBER.sub("#", theirs).split()):
        return False
    mine, others = ([float(it.replace(" ", "")) for it in NUMBER.findall(text)] for text in (ours, theirs))
    return all(math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-12) for a, b in zip(mine, others, strict=True))


def cause(ours: Outcome, theirs: Outcome, only_runs: bool) -> str:
    """Return why an example fails, or "" if it passes."""
    if ours.error is not None:
        if theirs.error is not None and isinstance(ours.error, type(theirs.error)):
            return ""
        if LEFT_OUT.search(str(ours.error)):
            return "uses what is left out"
        is_lacking = isinstance(ours.error, AttributeError | ImportError) or "lacks" in str(ours.error)
        return "uses a name that is lacking" if is_lacking else "raises an error"
    if theirs.error is not None:
        return "raises no error"
    if only_runs or ours.text == theirs.text:
        return ""
    return "differs in last digits" if is_near(ours.text, theirs.text) else "prints something else"


def names_in(source: str) -> tuple[set[str], set[str]]:
    """Return the variables that an example reads, and those that it assigns."""
    found = [it for it in ast.walk(ast.parse(source)) if isinstance(it, ast.Name) and it.id not in ("np", "print")]
    return {it.id for it in found if isinstance(it.ctx, ast.Load)}, {
        it.id for it in found if isinstance(it.ctx, ast.Store)
    }


def judge(name: str, text: str, verbose: bool) -> Iterator[str]:
    """Yield the cause of failure, or "", for each example of a docstring that counts."""
    examples = [it for it in doctest.DocTestParser().get_examples(text) if not SKIPPED.search(it.source)]
    results = run(examples, isobit.numpy), run(examples, numpy), run(examples, numpy)
    # Variables pass on that their values may vary, and that the statement which was to make them has failed.
    unsettled: set[str] = set()
    spoiled: dict[str, str] = {}
    for example, ours, theirs, again in zip(examples, *results, strict=True):
        if isinstance(theirs.error, SyntaxError) or (theirs.error is not None and example.exc_msg is None):
            continue
        read, assigned = names_in(example.source)
        varies = bool(UNSETTLED.search(example.source + example.want) or read & unsettled)
        unsettled = unsettled | assigned if varies else unsettled - assigned
        why = cause(ours, theirs, name.startswith("random.") or varies or theirs.text != again.text)
        inherited = next((spoiled[it] for it in sorted(read) if it in spoiled), "")
        if why and verbose and not inherited and why != "uses what is left out":
            print(f"--- {name}: {why}\n>>> {example.source}NumPy: {theirs.error or theirs.text.rstrip()}")
            print(f"ours:  {repr(ours.error) if ours.error else ours.text.rstrip()}")
        why = why and (inherited or why)
        spoiled = {variable: it for variable, it in spoiled.items() if variable not in assigned}
        if inherited or (why and not example.want):
            spoiled |= dict.fromkeys(assigned or read, inherited or why)
        yield why


def main() -> None:
    """Print the counts, the failures by cause, and the names that are lacking."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", help="such as pad or linalg.solve; by default all")
    parser.add_argument("-v", "--verbose", action="store_true", help="show each failure")
    options = parser.parse_args()
    failures: dict[str, Counter[str]] = defaultdict(Counter)
    lacking: dict[str, list[str]] = defaultdict(list)
    seen: set[str] = set()
    counts: Counter[str] = Counter()
    for name in options.names or public_names():
        theirs, ours = find(numpy, name), find(isobit.numpy, name)
        owner, _, member = name.rpartition(".")
        if ours is None and member not in dir(find(isobit.numpy, {"ufunc": "add"}.get(owner, owner))):
            lacking["left out" if name in isobit.numpy._missing.LEFT_OUT else "lacking"].append(name)
            continue
        text = getattr(theirs, "__doc__", None) or ""
        # What is NumPy's own object would only test NumPy.
        if text in seen or ours is theirs or isinstance(theirs, ModuleType):
            continue
        seen.add(text)
        causes = list(judge(name, text, options.verbose))
        counts.update(examples=len(causes), passed=causes.count(""), names=bool(causes))
        counts.update(whole=bool(causes) and not any(causes))
        for why in filter(None, causes):
            failures[why][name] += 1
    print(f"NumPy {numpy.__version__}: {counts['passed']} of {counts['examples']} examples pass;", end=" ")
    print(f"all pass in {counts['whole']} of {counts['names']} docstrings.")
    for why, names in sorted(failures.items(), key=lambda it: -it[1].total()):
        print(f"\n{why} ({names.total()}): {', '.join(f'{name} {count}' for name, count in names.items())}")
    for kind, missing in lacking.items():
        print(f"\nNames {kind} ({len(missing)}): {', '.join(missing)}")


if __name__ == "__main__":
    main()
