"""The public functions and classes of an installed library, found without running any of it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

from datamodules.readers.docstrings import Docstring

_NOT_API = {"conftest", "externals", "tests"}
_TOP_LEVEL_NAME = re.compile(r"^(?:def|class) ([A-Za-z]\w*)", re.MULTILINE)
_EXPORT_LIST = re.compile(r"^__all__ \+?= [\[(][^\])]*", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    """A documented function or class."""

    module: tuple[str, ...]
    """The path of the module that defines it, from the library's name on."""
    name: str
    docstring: Docstring
    has_default: dict[str, bool]
    """By parameter, in the signature's order. A class has those of its ``__init__``."""


def public_definitions(project: str, package: str) -> Iterator[Definition]:
    """Find the definitions that their module's ``__all__`` or an enclosing ``__init__`` names."""
    root = Path(str(distribution(project).locate_file(package)))
    for path in sorted(root.iterdir()):
        if not path.name.startswith("_"):
            yield from _walk(path, (package,), exported=set())


def _walk(path: Path, parents: tuple[str, ...], exported: set[str]) -> Iterator[Definition]:
    if path.stem in _NOT_API:
        return
    module = (*parents, path.stem)
    if (init := path / "__init__.py").is_file():
        exported = exported | _words(init.read_text("utf-8"))
        for child in sorted(path.iterdir()):
            yield from _walk(child, module, exported)
    elif path.suffix == ".py":
        source = path.read_text("utf-8")
        names = set(_TOP_LEVEL_NAME.findall(source))
        # A module without an underscore is public in its own right.
        if any(part.startswith("_") for part in module):
            names &= exported | _words(" ".join(_EXPORT_LIST.findall(source)))
        if names:  # Parsing is the slow part, and many modules have nothing public.
            yield from _definitions(source, module, names)


def _words(source: str) -> set[str]:
    return set(re.findall(r"\w+", source))


def _definitions(source: str, module: tuple[str, ...], names: set[str]) -> Iterator[Definition]:
    for node in ast.parse(source).body:
        if not isinstance(node, ast.FunctionDef | ast.ClassDef) or node.name not in names:
            continue
        if text := ast.get_docstring(node):
            yield Definition(module, node.name, Docstring.parse(text), _has_default(node))


def _has_default(node: ast.FunctionDef | ast.ClassDef) -> dict[str, bool]:
    if isinstance(node, ast.ClassDef):
        methods = {m.name: m for m in node.body if isinstance(m, ast.FunctionDef)}
        return _has_default(methods["__init__"]) if "__init__" in methods else {}
    signature = node.args
    positional = signature.posonlyargs + signature.args
    required = len(positional) - len(signature.defaults)
    keywords = zip(signature.kwonlyargs, signature.kw_defaults, strict=True)
    return {argument.arg: place >= required for place, argument in enumerate(positional)} | {
        argument.arg: default is not None for argument, default in keywords
    }
