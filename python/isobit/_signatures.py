"""The parameters of the compiled functions, for `inspect.signature` and the stubs.

nanobind gives them as text only, and cannot make a named parameter positional-only.
"""

import ast
import re
from inspect import Parameter, Signature
from typing import Any

_PLAIN = re.compile(r"def \w+\((\*\w+: \w+|\w+: [^,]+(, \w+: [^,]+)?, /)\).*")

# Leading parameters of these names are positional-only, and the Array API standard adds some for single functions.
_OPERANDS = ("self", "x", "x1", "x2")
_POSITIONAL = {
    "arange": ("start",),
    "astype": ("dtype",),
    "concat": ("arrays",),
    "eye": ("n_rows", "n_cols"),
    "fftfreq": ("n",),
    "linspace": ("start", "stop"),
    "matrix_power": ("n",),
    "moveaxis": ("source", "destination"),
    "repeat": ("repeats",),
    "rfftfreq": ("n",),
    "stack": ("arrays",),
    "take": ("indices",),
    "take_along_axis": ("indices",),
    "tile": ("repetitions",),
    "to_device": ("device",),
}


def with_slash(head: str) -> str:
    """Return `name(parameters)...` with a slash after those that are positional-only."""
    name, _, rest = head.partition("(")
    if ", /" in rest:
        return head
    allowed = (*_OPERANDS, *_POSITIONAL.get(name, ()))
    if name == "astype" and rest.startswith("self"):
        return head
    depth = start = end = 0
    for place, character in enumerate(rest):
        if depth == 0 and character in ",)":
            parameter = rest[start:place].strip()
            if parameter.partition(":")[0] not in allowed:
                break
            start, end = place + 1, end if parameter == "self" else place
        depth += (character in "([") - (character in ")]")
    return f"{name}({rest[:end]}, /{rest[end:]}" if end else head


def is_plain(function: Any) -> bool:
    """Whether it takes one or two plain operands. It then has nothing to show, and stays quick with no wrapper."""
    return _PLAIN.fullmatch(function.__nb_signature__[0][0]) is not None


def signatures(function: Any) -> list[Signature]:
    """Return those of all the overloads, with the text of each parameter's type as its annotation."""
    return [_signature(text, defaults) for text, _, defaults in function.__nb_signature__]


def _signature(text: str, defaults: Any) -> Signature:
    # A default is written as a backslash and its number.
    text = re.sub(r"\\=?(\d+)", r"_\1", "def " + with_slash(text.removeprefix("def ")))
    definition = ast.parse(text + ": ...").body[0]
    assert isinstance(definition, ast.FunctionDef)
    given = definition.args

    def parameter(argument: ast.arg, kind: Any, default: ast.expr | None = None) -> Parameter:
        if isinstance(default, ast.Name):
            value = defaults[int(default.id[1:])]
        else:
            value = Parameter.empty if default is None else ast.literal_eval(default)
        written = (
            text[argument.annotation.col_offset : argument.annotation.end_col_offset] if argument.annotation else ""
        )
        return Parameter(argument.arg, kind, default=value, annotation=written)

    positional = [(argument, Parameter.POSITIONAL_ONLY) for argument in given.posonlyargs]
    either = [(argument, Parameter.POSITIONAL_OR_KEYWORD) for argument in given.args]
    missing = [None] * (len(positional) + len(either) - len(given.defaults))
    parameters = [
        parameter(*pair, default)
        for pair, default in zip([*positional, *either], [*missing, *given.defaults], strict=True)
    ]
    if given.vararg:
        parameters.append(parameter(given.vararg, Parameter.VAR_POSITIONAL))
    for argument, default in zip(given.kwonlyargs, given.kw_defaults, strict=True):
        parameters.append(parameter(argument, Parameter.KEYWORD_ONLY, default))
    return Signature(parameters)


def inspectable(function: Any, module: str) -> Any:
    """Return a Python function that calls the compiled one, and shows its parameters."""
    signature = Signature([it.replace(annotation=it.empty) for it in signatures(function)[0].parameters.values()])
    positional = {it.name for it in signature.parameters.values() if it.kind is it.POSITIONAL_ONLY}

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if kwargs and not positional.isdisjoint(kwargs):
            raise TypeError(f"{function.__name__}: pass {min(positional & set(kwargs))} by position, not by name")
        return function(*args, **kwargs)

    wrapper.__name__, wrapper.__qualname__, wrapper.__module__ = function.__name__, function.__qualname__, module
    wrapper.__doc__ = with_slash(function.__doc__)
    wrapper.__dict__["__signature__"] = signature
    return wrapper
