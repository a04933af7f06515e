"""Write docs/reference.md from the `///` comments of the public headers and from the built Python package.

    PYTHONPATH=build/python build/venv/bin/python scripts/write_reference.py

The headers are read line by line, as clang-format leaves them. A public declaration with no comment is an error.
"""

import ast
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

import isobit

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/reference.md"
MODULES = ["", "linalg", "sparse", "fft", "image", "signal", "nn", "onnx", "distributed", "tree", "tune", "lanes"]

TITLES = {
    "array": "Arrays",
    "ndarray": "Arrays with NumPy's meaning",
    "dtype": "Types",
    "type_info": "Ranges of types",
    "creation": "Creation",
    "random": "Random numbers",
    "distributions": "Distributions",
    "elementwise": "Element-wise functions",
    "numbers": "Digits of numbers",
    "manipulation": "Shapes and rearranging",
    "reduction": "Reductions",
    "scan": "Scans",
    "segments": "Reductions by key",
    "folds": "Folds by any function",
    "sorting": "Sorting and sets",
    "histogram": "Histograms and scatters",
    "statistics": "Statistics",
    "numerical": "Sampled functions and polynomials",
    "product": "Products",
    "linalg": "Linear algebra",
    "sparse": "Sparse matrices",
    "fft": "Fourier transforms",
    "signal": "Signals",
    "image": "Images",
    "nn": "Networks",
    "transforms": "Gradients, batches and capture",
    "loops": "Loops and branches",
    "tree": "Trees",
    "io": "Files",
    "onnx": "ONNX models",
    "distributed": "Many ranks",
    "device": "Devices",
    "control": "Settings and counters",
    "error": "Errors",
    "interop": "Sharing memory and queues",
    "tune": "Tuning",
    "lanes": "Lane programs",
    "kernel": "Raw kernels",
    "testing": "Errors in ULPs",
}

# The Python names that are not the C++ ones with dots.
RENAMED = {
    "Array::at": "Array.__getitem__",
    "Array::set": "Array.__setitem__",
    "Array::to": "Array.to_device",
    "DType::bool_": "bool",
    "itemsize": "DType.itemsize",
    "kind": "DType.kind",
    "lanes::Window::operator()": "lanes.Window.__call__",
    "LinAlgError": "linalg.LinAlgError",
    "NumericsScope": "numerics",
    "version": "__version__",
}

# The Python names whose docstrings do not serve.
MEANINGS = {
    "__array_namespace_info__": "The Array API standard's object for asking about types and devices.",
    "nn.AdamW.__init__": "Takes the fields above.",
    "nn.SGD.__init__": "Takes the fields above.",
}

INTRODUCTION = """\
# API reference

<!-- Written by scripts/write_reference.py. Change the headers' comments or the docstrings, and run it again. -->

Every public name of C++ and Python. C++ names are in the namespace `isobit`, and `<isobit/isobit.hpp>` includes all
headers but `testing.hpp`. [Arrays, devices and C++](guide/api.md) and [Python](guide/python.md) have the general rules.

Each entry gives the C++ declaration and then the Python signature. In Python, the fields of an options struct are
keywords, an enumerator is its name as a string, and a result of several arrays is a named tuple. Python's operators are
listed under [`Array`](#array), and most errors arrive as
[its built-in exceptions](guide/python.md#threads-signals-and-errors).
"""


@dataclass
class Entry:
    """A declaration, or with no name a paragraph between declarations."""

    name: str
    code: str
    meaning: str
    members: list["Entry"] = field(default_factory=list)
    python: str = ""


def read_statement(line: str, lines: Iterator[str], ending: str) -> tuple[str, str]:
    """Return the statement that starts with `line`, on one line, and the comment that trails it."""
    code = ""
    while True:
        text, _, comment = line.partition("//")
        code = f"{code} {text.strip()}".strip()
        if code.count("{") == code.count("}") and code.endswith((ending, "}")):
            return code.removesuffix(ending), comment[2:].strip() if comment.startswith("/<") else ""
        line = next(lines)


def split_declaration(code: str) -> tuple[str, str]:
    """Return the name that a statement declares, and the statement without a function's body."""
    if named := re.match(
        r"(?:template <[^>]*> )?(?:using|concept|struct) (?:isobit::|image::)?((?:enum )?[\w:]+)", code
    ):
        return named[1].replace("enum ", "using enum "), code
    # Blanking template arguments and constraints leaves a function's own parenthesis as the first.
    plain = code
    while found := re.search(r"(?<!operator)(?<!operator<)<[^<>]*>|requires\([^()]*\)", plain):
        plain = plain.replace(found[0], " " * len(found[0]))
    function = re.match(r"[^=(]*?(operator(?:\(\)|[^\w\s(]+| \w+)|~?[\w:]+)\(", plain)
    if not function:
        return code.partition(" = ")[0].split()[-1], code
    end = next(i for i in range(function.end(), len(code) + 1) if code[:i].count("(") == code[:i].count(")"))
    qualifiers = re.match(r"( const)?( ?&+)?( = delete)?", code[end:].replace(" noexcept", ""))
    assert qualifiers
    return function[1], (code[:end] + qualifiers[0]).strip()


def read_scope(lines: Iterator[str], scope: str, kind: str) -> list[Entry]:
    """Read the public declarations up to the end of a header, or of a `kind` of type."""
    entries: list[Entry] = []
    comment: list[str] = []
    group = text = ""
    public = kind != "class"
    for line in lines:
        before, text = text, line.strip()
        if line == "};":
            break
        if text in ("public:", "private:"):
            public = text == "public:"
        elif not public or re.fullmatch(r"|//|#.*|\}  // namespace.*|/// @\{", text):
            pass
        elif re.fullmatch(r"(class|struct) \w+;", text):
            comment = []
        elif text.startswith(("/// @name ", "/// @}")):
            group = text.partition("@name ")[2]
        elif text.startswith("///"):
            comment.append(text[3:].strip())
        elif text.startswith("// ") and before.startswith("// "):
            entries[-1].meaning += text[2:]
        elif text.startswith("// "):
            entries.append(Entry("", "", text[3:]))
        elif namespace := re.fullmatch(r"namespace (?:isobit)?(?:::)?(\w*) \{", text):
            if namespace[1] == "detail":
                next(last for last in lines if last == ("}" if "::" in text else "}  // namespace detail"))
                comment = []
            elif namespace[1]:
                scope = namespace[1] + "::"
        elif opened := re.fullmatch(r"((enum|class|struct)(?: class)? (\w+).*) \{", text):
            name = scope + opened[3]
            entries.append(Entry(name, opened[1], " ".join(comment), read_scope(lines, name + "::", opened[2])))
            comment = []
        else:
            code, trailing = read_statement(line, lines, "," if kind == "enum" else ";")
            name, code = split_declaration(code)
            meaning = " ".join(comment) or trailing or group
            comment = []
            # Destructors, inherited constructors and members that are defined outside their class say nothing new.
            if meaning or not (name.startswith("~") or "::" in name):
                entries.append(Entry(scope + name, code, meaning))
    for entry in entries:
        if not entry.meaning or (entry.code.startswith("enum") and not entry.members):
            raise ValueError(f"`{entry.code}` needs a /// comment, as does each enumerator")
    return entries


def parameters(function: Any, names: list[str]) -> list[str]:
    """Return each parameter list of a Python function, with no types. `names` are for those that have none."""
    # nanobind starts a docstring with the signature of each overload.
    heads = re.findall(r"^\w+(\(.*\)) -> ", (function.__doc__ or "").partition("\n\n")[0], re.M)
    if not heads:
        signature = inspect.signature(function)
        bare = [it.replace(annotation=it.empty) for it in signature.parameters.values()]
        heads = [str(inspect.Signature(bare))]
    lists = []
    for head in heads:
        definition = ast.parse(f"def function{head}: ...").body[0]
        assert isinstance(definition, ast.FunctionDef)
        for node in ast.walk(definition.args):
            if isinstance(node, ast.arg):
                node.annotation = None
                if unnamed := re.fullmatch(r"arg(\d?)", node.arg):
                    place = int(unnamed[1] or 0)
                    node.arg = names[place] if place < len(names) else f"x{place + 1}" if unnamed[1] else "x"
        lists.append(re.sub(r"^self(, /)?(, )?", "", ast.unparse(definition.args)))
    return lists


def python_form(path: str, code: str = "") -> str:
    """Return how Python writes the name `path`, which C++ declares as `code`."""
    found = attrgetter(path)(isobit)
    if inspect.isclass(found) or not callable(found):
        return f"`isobit.{path}`"
    names = re.findall(r"(\w+)(?:,|\))", code.partition("(")[2])
    return " or ".join(f"`isobit.{path.removesuffix('.__init__')}({it})`" for it in parameters(found, names))


def docstring(path: str) -> str:
    """Return what Python says of the name `path`, on one line."""
    found = attrgetter(path)(isobit)
    if not callable(found) and not isinstance(found, property):
        return f"`{found!r}`"
    text = re.sub(r"\A(\w+\(.*\) -> .*\n*)+", "", found.__doc__ or "")
    if not (meaning := MEANINGS.get(path, " ".join(text.split()))):
        raise ValueError(f"isobit.{path} needs a docstring")
    return meaning


def python_names() -> list[str]:
    """Return the public names of the modules, and of their classes."""
    paths = ["__array_api_version__", "__array_namespace_info__", *(it for it in RENAMED.values() if "__" in it)]
    for module in MODULES:
        for name, found in sorted(vars(attrgetter(module)(isobit) if module else isobit).items()):
            if not name.startswith("_") and not inspect.ismodule(found):
                paths.append(f"{module}.{name}".lstrip("."))
                if inspect.isclass(found):
                    owner = paths[-1]
                    own = [it for it, value in vars(found).items() if not isinstance(value, found)]
                    paths += [f"{owner}.{it}" for it in own if not it.startswith("_")]
                    if hasattr(found.__init__, "__nb_signature__"):
                        paths.append(f"{owner}.__init__")
    return paths


def pair_with_python(entries: list[Entry], unpaired: list[str]) -> None:
    """Give the first overload of each name its Python form, and a class the members that only Python has."""
    for entry in entries:
        usual = re.sub(r"\b([A-Z]\w+)::\1$", r"\1::__init__", entry.name)
        path = RENAMED.get(entry.name, usual.removeprefix("DType::").replace("::", "."))
        if path in unpaired:
            entry.python = python_form(path, entry.code)
            unpaired.remove(path)
        pair_with_python(entry.members, unpaired)
        for member in [it for it in unpaired if it.startswith(f"{path}.") and it not in RENAMED.values()]:
            entry.members.append(Entry(member, "", docstring(member), python=python_form(member)))
            unpaired.remove(member)


def special_methods(entry: Entry) -> list[str]:
    """Return a paragraph with the operators and protocols of a compiled Python class, if it has any."""
    if not entry.python or not entry.code.startswith("class"):
        return []
    members = vars(attrgetter(RENAMED.get(entry.name, entry.name.replace("::", ".")))(isobit))
    names = [it for it in members if it.startswith("__") and callable(members[it])]
    listed = ", ".join(f"`{it}`" for it in sorted(set(names) - {"__new__", "__init__", "__wrapped__"}))
    return [f"Python's special methods: {listed}."] if listed else []


def link(title: str) -> str:
    """Return a link to the heading `title`."""
    anchor = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
    return f"[{title}](#{anchor})"


def table(entries: list[Entry], records: set[str]) -> list[str]:
    """Return tables of the entries, between their paragraphs. A row links to the `records` that it names."""
    blocks: list[str] = []
    previous = ""
    for entry in entries:
        if not entry.name:
            blocks.append(entry.meaning)
        else:
            if not previous:
                blocks.append("| name | declaration | meaning |\n| --- | --- | --- |")
            forms = [f"`{entry.code}`"] if entry.code else []
            if entry.python:
                forms.append(f"Python{'' if entry.code else ' only'}: {entry.python}")
            module = entry.name.partition("::")[0]
            named = [
                f"{module}::{it}" if f"{module}::{it}" in records else it for it in re.findall(r"[\w:]+", entry.code)
            ]
            links = ", ".join(link(f"`{it}`") for it in dict.fromkeys(named) if it in records)
            name = "" if entry.name == previous else f"**`{entry.name}`**"
            cells = [name, "<br>".join(forms), entry.meaning + (f" See {links}." if links else "")]
            blocks[-1] += "\n| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
        previous = entry.name
    return blocks


def section(header: str, entries: list[Entry], records: set[str]) -> list[str]:
    """Return a header's classes, then its functions, then the structs and enumerations that they take and give."""

    def types(*kinds: str) -> Iterator[str]:
        for entry in entries:
            if entry.members and entry.code.startswith(kinds):
                yield f"### `{entry.name}`"
                yield f"`{entry.code}`" + (f". Python: {entry.python}" if entry.python else "") + f". {entry.meaning}"
                yield from table(entry.members, records - {"DType"})
                yield from special_methods(entry)

    first = next(i for i, entry in enumerate(entries) if entry.name)
    opening = [f"## {TITLES[header]}", f"`#include <isobit/{header}.hpp>`", *table(entries[:first], records)]
    classes = list(types("class"))
    rest = table([entry for entry in entries[first:] if not entry.members], records - {"DType"})
    between = [f"### The rest of `{header}.hpp`"] if classes and rest else []
    return [*opening, *classes, *between, *rest, *types("struct", "enum")]


def reference(folder: Path = ROOT / "include/isobit") -> str:
    """Return the page for the headers in `folder`."""
    if differing := {path.stem for path in folder.glob("*.hpp")} ^ {"isobit", *TITLES}:
        raise ValueError(f"TITLES and the headers differ in {sorted(differing)}")
    headers = {it: read_scope(iter((folder / f"{it}.hpp").read_text("utf-8").splitlines()), "", "") for it in TITLES}
    everything = [entry for entries in headers.values() for entry in entries]
    records = {entry.name for entry in everything if entry.members and not entry.code.startswith("class")}
    unpaired = python_names()
    pair_with_python(everything, unpaired)

    contents = "| section | functions and classes |\n| --- | --- |"
    for header, entries in headers.items():
        shown = [it.name for it in entries if re.match(r"class |(?!using|.*\b(operator|concept)\b).*\(", it.code)]
        contents += f"\n| {link(TITLES[header])} | {', '.join(dict.fromkeys(it.split('::')[-1] for it in shown))} |"
    contents += f"\n| {link('Python only')} | {', '.join(f'`{it}`' for it in unpaired)} |"
    blocks = [INTRODUCTION.strip(), contents]
    for header, entries in headers.items():
        blocks += section(header, entries, records)
    blocks += [
        "## Python only",
        *table([Entry(it, "", docstring(it), python=python_form(it)) for it in unpaired], set()),
    ]
    return re.sub(r"\bdocs/([\w/-]+\.md)", r"[\1](\1)", "\n\n".join(blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
