"""A plug-in's own code: a hash of it for keys, and its place in a traceback."""

import ast
import inspect
import sys
import sysconfig
import traceback
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from .keys import digest
from .records import ASSETS

PACKAGE = ASSETS.parent


@cache
def code_hash(kind: type) -> str:
    """Of the class and all that it names in its own package or folder, less comments. Empty for occtext's classes."""
    home = sys.modules[kind.__module__]
    if home.__name__.partition(".")[0] == "occtext" or not getattr(home, "__file__", None):
        return ""
    used: set[ast.stmt] = set()

    def follow(module: ModuleType, name: str | None) -> None:
        """Add the statements that give this name its value. None stands for every name."""
        for statement in statements(module):
            if statement in used or not (name is None or name in names_bound(statement)):
                continue
            used.add(statement)
            for node in ast.walk(statement):
                if isinstance(node, ast.Name):
                    follow(module, node.id)
                elif isinstance(node, ast.Import | ast.ImportFrom):
                    for other, imported in imports(node, module):
                        if belongs_with(other, home):
                            follow(other, imported)

    follow(home, kind.__qualname__.partition(".")[0])
    kept = (statement for statement in used if not isinstance(statement, ast.Import | ast.ImportFrom))
    return digest(sorted(map(ast.unparse, kept)))


@cache
def statements(module: ModuleType) -> list[ast.stmt]:
    source = inspect.getsourcefile(module)
    return ast.parse(Path(source).read_bytes()).body if source else []


@cache
def names_bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
    return names


def imports(node: ast.Import | ast.ImportFrom, module: ModuleType) -> list[tuple[ModuleType, str | None]]:
    """Each module that is imported from at the top level, with the name taken from it, or None for all of it."""
    if node not in statements(module):
        return []  # whether one inside a function has been loaded yet would change the hash
    if isinstance(node, ast.Import):
        return [(sys.modules[alias.name], None) for alias in node.names]
    source = sys.modules[resolve_name("." * node.level + (node.module or ""), module.__package__)]
    values = {alias.name: getattr(source, alias.name, None) for alias in node.names}
    return [(value, None) if isinstance(value, ModuleType) else (source, name) for name, value in values.items()]


def belongs_with(module: ModuleType, home: ModuleType) -> bool:
    if not (file := getattr(module, "__file__", None)):
        return False
    same_package = module.__name__.partition(".")[0] == home.__name__.partition(".")[0]
    return same_package or (Path(file).parent == Path(str(home.__file__)).parent and not is_library(file))


def is_library(file: str) -> bool:
    folders = (PACKAGE, sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
    return file.startswith("<") or any(Path(file).is_relative_to(str(folder)) for folder in folders)


def describe(error: BaseException) -> str:
    """The error and where it came from: the last line of the user's own code, or else the last of all."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not is_library(frame.filename)]
    place = (own or frames)[-1]
    return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"


def failure_facts(error: BaseException) -> dict[str, str]:
    """For the record of a sample or a finding."""
    return {"error": describe(error), "traceback": "".join(traceback.format_exception(error))}
