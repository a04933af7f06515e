"""Runs the code samples of README.md, CONTRIBUTING.md and docs/, as the pages have them now.

A page's Python blocks are one program, after `import isobit as ib`. A `text` block right after one is what it must
print, where a line of "..." stands for any lines. A C++ block stands alone, after the two lines that open
docs/guide/api.md: statements are run, and a function is compiled. A block that quotes the tool's source is compiled
there. The device "cuda" becomes "interp", and the working folder has a photo.jpg.
"""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import isobit as ib
import pytest

ROOT = Path(__file__).parents[2]
# The reference has declarations only, and test_reference.py holds it to the headers.
PAGES = sorted(
    {ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/**/*.md")} - {ROOT / "docs/reference.md"}
)
LIBRARY = Path(os.environ.get("ISOBIT_TEST_LIBRARY", ROOT / "build/src/libisobit.so"))

# What the functions that a page defines must do.
CLAIMS = {
    "ordered_sum": "ordered_sum(x.to_vector<float>()) == ib::sum(x).item<float>()",
    "ordered_dot": "ordered_dot(ib::tile(x, {2}).to_vector<float>(), ib::repeat(x, 2).to_vector<float>()) == "
    "ib::matmul(ib::tile(x, {2}), ib::repeat(x, 2)).item<float>()",
    "sums_before": "sums_before(x.to_vector<float>()) == ib::cumulative_sum(x, {.exclusive = true}).to_vector<float>()",
}


def samples(page, language):
    """Each block in `language`, with the number of its first line."""
    text = page.read_text("utf-8")
    blocks = re.finditer(rf"^( *)```{language}\n(.*?)^\1```", text, re.M | re.S)
    return [
        (text.count("\n", 0, it.start(2)) + 1, re.sub(f"(?m)^{it[1]}", "", it[2]).replace('"cuda"', '"interp"'))
        for it in blocks
    ]


def on_any_devices(output):
    """Machines have different devices, so lines in a row that differ only in the device that starts them become one."""
    lines = re.sub(r"(?m)^(cpu|interp|(cuda|opencl):\d+) +", "DEVICE ", output).splitlines(keepends=True)
    return "".join(it if it.startswith("DEVICE ") else "".join(run) for it, run in itertools.groupby(lines))


def is_shown_by(printed, shown):
    pattern = "(.*\n)*".join(map(re.escape, re.split(r"(?m)^\.\.\.\n", on_any_devices(shown))))
    return re.fullmatch(pattern, on_any_devices(printed)) is not None


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    ib.image.write(folder / "photo.jpg", ib.zeros((48, 64, 3), dtype=ib.uint8, device="interp"))
    settings = {"ISOBIT_DEVICE": "cpu", "ISOBIT_CACHE_DIR": "kernels", "ISOBIT_TUNING_LOG": "tuning.jsonl"}
    settings |= {name: str(folder / value) for name, value in settings.items() if name != "ISOBIT_DEVICE"}

    def run(*command, text=None):
        done = subprocess.run(
            command, input=text, cwd=folder, env=os.environ | settings, capture_output=True, text=True
        )
        if done.returncode != 0 or done.stderr:
            pytest.fail(f"{command[0]} gave {done.returncode}:\n{done.stderr}", pytrace=False)
        return done.stdout

    return run


@pytest.mark.parametrize("page", [it for it in PAGES if samples(it, "python")], ids=lambda page: page.name)
def test_python_samples_run_and_print_what_is_shown(run, page):
    blocks, outputs = samples(page, "python"), dict(samples(page, "text"))
    program = "import isobit as ib\n"
    for line, code in blocks:
        placed = "\n" * (line - 1) + code
        program += f"exec(compile({placed!r}, {str(page)!r}, 'exec'))\n"
        # Arrays are lazy, and some errors come only with the values.
        program += "[ib.digest(it) for it in list(globals().values()) if isinstance(it, ib.Array)]\n"
        program += "print(end='\\f')\n"
    for (line, code), printed in zip(blocks, run(sys.executable, "-", text=program).split("\f")[:-1], strict=True):
        # A closing fence, an empty line and an opening fence lie between a sample and its output.
        shown = outputs.get(line + code.count("\n") + 3)
        if shown is not None:
            assert is_shown_by(printed, shown), f"{page}:{line} prints:\n{printed}"
        elif page.parent.name == "start":
            assert printed == "", f"{page}:{line} does not show what it prints"


def test_wrong_output_is_noticed():
    assert is_shown_by("cpu 1\ncuda:0 1\ninterp 1\na\nb\n", "cpu 1\ninterp 1\n...\nb\n")
    assert not is_shown_by("cpu 1\ncuda:0 2\ninterp 1\n", "cpu 1\ninterp 1\n")
    assert not is_shown_by("1\n1\n", "1\n")


def test_cpp_samples_compile_and_run(run):
    quotable = "".join(path.read_text("utf-8") for path in ROOT.glob("tools/**/*.cpp"))
    includes, definitions, calls, claimed = ["#include <iostream>\n#include <isobit/isobit.hpp>\n"], [], [], []
    for page in PAGES:
        for line, code in samples(page, "cpp"):
            if code.strip() in quotable:
                continue
            includes += re.findall(r"(?m)^#include .*\n", code)
            code = re.sub(r"(?m)^#include .*", "", code)
            placed = f'#line {line} "{page}"\n{code}'
            if defined := re.search(r"(?m)^[\w:<>]+ (\w+)\([^;]*\) \{$", code):
                body, claim = "", CLAIMS.get(defined[1])
                if claim:
                    claimed.append(defined[1])
                    body = "const ib::Array x = ib::Generator(1).normal({10000});\n"
                    body += f'if (!({claim})) throw ib::Error("{defined[1]} is not what the library does");'
                code = f"{placed}void run_sample() {{ {body} }}"
            else:
                code = f"void run_sample() {{\n{placed}}}"
            name = f"sample_{len(calls)}"
            definitions.append(f"namespace {name} {{\n{code}\n}}\n")
            calls.append(
                f'try {{ {name}::run_sample(); std::cout << "ran {name}\\n"; }} catch (const std::exception& error) '
                f'{{ std::cerr << "{page}:{line}: " << error.what() << std::endl; }}\n'
            )
    program = "".join([*includes, "namespace ib = isobit;\n", *definitions, "int main() {\n", *calls, "}\n"])
    compiler = os.environ.get("CXX", "c++")
    linking = ["-x", "none", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", "-o", "samples"]
    run(compiler, "-std=c++20", "-Wall", "-Wextra", f"-I{ROOT}/include", "-x", "c++", "-", *linking, text=program)
    assert run("./samples").count("ran sample_") == len(calls)
    assert sorted(claimed) == sorted(CLAIMS)
