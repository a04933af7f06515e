import inspect
import re
import runpy
import shutil
from pathlib import Path

import isobit as ib
import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference.md").read_text("utf-8")
reference = runpy.run_path(str(ROOT / "scripts/write_reference.py"))["reference"]


def test_the_reference_is_up_to_date():
    remedy = "run: PYTHONPATH=build/python build/venv/bin/python scripts/write_reference.py"
    assert PAGE.splitlines() == reference().splitlines(), remedy


@pytest.mark.parametrize(
    "module",
    [ib, ib.image, ib.linalg, ib.sparse, ib.fft, ib.signal, ib.nn, ib.onnx, ib.distributed, ib.tune, ib.lanes, ib.tree],
    ids=lambda it: it.__name__,
)
def test_the_reference_has_every_python_name(module):
    names = set()
    for name, found in vars(module).items():
        if not name.startswith("_") and not inspect.ismodule(found):
            names.add(f"{module.__name__}.{name}")
            if inspect.isclass(found):
                members = [it for it, value in vars(found).items() if it[0] != "_" and not isinstance(value, found)]
                names.update(f"{module.__name__}.{name}.{it}" for it in members)
    assert names and names - set(re.findall(r"`(isobit\.[\w.]+)", PAGE)) == set()


def test_a_declaration_with_no_comment_is_refused(tmp_path):
    headers = shutil.copytree(ROOT / "include/isobit", tmp_path / "isobit")
    with open(headers / "scan.hpp", "a") as header:
        header.write("Array unexplained(const Array& x);\n")
    with pytest.raises(ValueError, match="unexplained.*needs a /// comment"):
        reference(headers)


def test_the_names_offered_for_arrayfires_exist():
    page = (ROOT / "docs/start/arrayfire.md").read_text("utf-8").partition("\n## Names\n")[2].partition("\n## ")[0]
    offered = " ".join(re.findall(r"`([^`]+)`", " ".join(re.findall(r"(?m)^\| .*? \| (.*?) \|", page))))
    declared = " ".join(re.findall(r"\*\*`(.*?)`\*\*", PAGE) + re.findall(r"### `(.*)`", PAGE))
    # Variables have one letter there.
    names = set(re.findall(r"\b[A-Za-z]\w+", re.sub(r'"\w*"|<\w+>|\btrue\b|\bfalse\b', "", offered)))
    assert len(names) > 100 and names - set(re.findall(r"\w+", declared)) == set()
