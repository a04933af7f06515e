"""Lets `inspect.signature` see the parameters of the compiled functions, which nanobind gives as text only."""

import ast
import re
from inspect import Parameter, Signature
from typing import Any

_PLAIN = re.compile(r"def \w+\((\*\w+: \w+|\w+: [^,]+(, \w+: [^,]+)?, /)\).*")


def _signature(function: Any) -> Signature:
    text, _, defaults = function.__nb_signature__[0]
    # A default is written as a backslash and its number.
    definition = ast.parse(re.sub(r"\\=?(\d+)", r"_\1", text) + ": ...").body[0]
    assert isinstance(definition, ast.FunctionDef)
    given = definition.args

    def parameter(argument: ast.arg, kind: Any, default: ast.expr | None = None) -> Parameter:
        if isinstance(default, ast.Name):
            return Parameter(argument.arg, kind, default=defaults[int(default.id[1:])])
        return Parameter(argument.arg, kind, default=Parameter.empty if default is None else ast.literal_eval(default))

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

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    for name in ("__name__", "__qualname__", "__doc__"):
        setattr(wrapper, name, getattr(function, name))
    wrapper.__module__ = module
    wrapper.__dict__["__signature__"] = _signature(function)
    return wrapper


def make_inspectable(namespace: dict[str, Any]) -> None:
    """Wrap a module's compiled functions. Those of one or two plain operands have nothing to show, and stay quick."""
    for name, function in list(namespace.items()):
        if hasattr(function, "__nb_signature__") and not _PLAIN.fullmatch(function.__nb_signature__[0][0]):
            namespace[name] = inspectable(function, namespace["__name__"])
