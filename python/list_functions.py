"""Write a binding for each one- and two-argument function of elementwise.hpp, with its comment as the docstring."""

import json
import re
import sys
from pathlib import Path

DECLARATION = re.compile(r"((?:^/// .*\n)+)Array (\w+)\((const Array& x|const Operand& a, const Operand& b)\);", re.M)


def main(header: str, output: str) -> None:
    """Read `header` and write `output`."""
    lines = []
    for comment, name, parameters in DECLARATION.findall(Path(header).read_text(encoding="utf-8")):
        # Python's `complex` is a type, which the stubs need under that name.
        exported = "_complex" if name == "complex" else name
        meaning = json.dumps(" ".join(comment.replace("/// ", "").split()))
        arity = "binary" if "," in parameters else "unary"
        lines.append(f'define_{arity}(module, "{exported}", ib::{name}, {meaning});\n')
    Path(output).write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
