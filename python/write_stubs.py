"""Write the type stubs of the compiled module into the package folder that the argument names."""

import re
import shutil
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

from nanobind import stubgen  # type: ignore[import-untyped]


def main(folder: str) -> None:
    """Run nanobind's generator, and mark the positional-only parameters, which it does not know."""
    # The package's `__init__` renames and wraps what is compiled, which would hide that from the generator.
    package = sys.modules["isobit"] = ModuleType("isobit")
    package.__path__ = [folder]
    patterns = str(Path(__file__).with_name("stub_patterns.txt"))
    stubgen.main(["--quiet", "--recursive", "--include-private", "-m", "isobit._core", "-p", patterns, "-O", folder])
    with_slash = import_module("isobit._signatures").with_slash
    for stub in Path(folder, "_core").glob("*.pyi"):
        text = re.sub(r"(?<=def )[a-z].*", lambda head: with_slash(head[0]), stub.read_text("utf-8"))
        stub.write_text(text, "utf-8")
    shutil.copyfile(Path(__file__).with_name("_numpy.pyi"), Path(folder, "_core", "_numpy.pyi"))


if __name__ == "__main__":
    main(*sys.argv[1:])
