"""A hash of a plug-in's own code, so that what it made is made again after an edit. Nothing is imported for it."""

import ast
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

from .keys import digest

Import = ast.Import | ast.ImportFrom


@cache
def code_hash(kind: type) -> str:
    """Of the class and all that it names in its own package or folder. Empty for occtext's own classes."""
    package = kind.__module__.partition(".")[0]
    file = getattr(sys.modules[kind.__module__], "__file__", None)
    if package == "occtext" or not file:
        return ""
    levels = kind.__module__.count(".") + (Path(file).stem == "__init__")
    code = UsedCode(Path(file).parents[levels], package)
    code.follow(kind.__module__, kind.__qualname__.partition(".")[0])
    return digest(sorted(ast.unparse(statement) for statement in code.used if not isinstance(statement, Import)))


class UsedCode:
    """Top-level statements of the modules under `root`, gathered by following names."""

    def __init__(self, root: Path, package: str) -> None:
        self.root = root
        self.package = package
        self.parsed: dict[Path, list[ast.stmt]] = {}
        self.used: set[ast.stmt] = set()
        self.followed: set[tuple[str, str]] = set()

    def follow(self, module: str, name: str) -> None:
        """Add the statements that give this name its value. `*` stands for every name."""
        if (module, name) in self.followed or not (file := self.file_of(module)):
            return
        self.followed.add((module, name))
        package = module if file.stem == "__init__" else module.rpartition(".")[0]
        for statement in self.statements(file):
            if name != "*" and not names_set_by(statement) & {name, "*"}:
                continue
            self.used.add(statement)
            for node in ast.walk(statement):
                if isinstance(node, ast.Name):
                    self.follow(module, node.id)
                elif isinstance(node, Import):
                    for source, imported in imported_by(node, package):
                        self.follow(source, imported)

    def file_of(self, module: str) -> Path | None:
        is_installed = self.root == Path(sysconfig.get_path("purelib"))
        top = module.partition(".")[0]
        if top == "occtext" or (is_installed and top != self.package):
            return None
        path = self.root.joinpath(*module.split("."))
        return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.exists()), None)

    def statements(self, file: Path) -> list[ast.stmt]:
        if file not in self.parsed:
            self.parsed[file] = without_docstrings(ast.parse(file.read_bytes())).body
        return self.parsed[file]


def without_docstrings(tree: ast.Module) -> ast.Module:
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            node.body = [line for line in node.body if not is_docstring(line)]
    return tree


def is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def names_set_by(statement: ast.stmt) -> set[str]:
    """Those that it binds or may change, as `CONFIG.update(...)` does."""
    if isinstance(statement, ast.ClassDef | ast.FunctionDef):
        return {statement.name}
    if isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test):
        return set()
    parts: list[ast.AST] = [statement]
    if isinstance(statement, ast.Assign):
        parts = [*statement.targets]
    if isinstance(statement, ast.AnnAssign):
        parts = [statement.target]
    names = set()
    for part in parts:
        for node in ast.walk(part):
            if isinstance(node, ast.Name):
                names.add(node.id)
            elif isinstance(node, ast.alias):
                names.add(node.asname or node.name.partition(".")[0])
            elif isinstance(node, ast.ClassDef | ast.FunctionDef):
                names.add(node.name)
    return names


def imported_by(node: Import, package: str) -> Iterator[tuple[str, str]]:
    """Each module, with the name that is taken from it."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield alias.name, "*"
        elif package or not node.level:
            source = resolve_name("." * node.level + (node.module or ""), package)
            yield source, alias.name
            yield f"{source}.{alias.name}", "*"  # the name may be a module's
