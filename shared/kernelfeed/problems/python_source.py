"""What Python source says, read without running it."""

import ast
import warnings
from collections.abc import Iterator

from kernelfeed.text import clip

_CATCH_IMPORTS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


def parse(source: str) -> ast.Module:
    """Raises `ValueError`, with the cause."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ValueError(clip(str(error)) or "it is nested too deeply") from None


def parse_or_empty(source: str) -> ast.Module:
    """For a solution, whose faults are for the sandbox to report, with their line."""
    try:
        return parse(source)
    except ValueError:
        return ast.Module([], [])


def defined_names(tree: ast.AST) -> set[str]:
    found = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            found.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            found.add(node.id)
        elif isinstance(node, ast.alias):
            found.add(node.asname or node.name)
    return found


def constants(tree: ast.Module) -> list[str]:
    """The names that it assigns at its top level, in order."""
    statements = (s for s in tree.body if isinstance(s, ast.Assign | ast.AnnAssign))
    names = (node for s in statements for node in ast.walk(s) if isinstance(node, ast.Name))
    return list(dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store)))


def imports(tree: ast.Module, *, optional: bool = True) -> Iterator[str]:
    """Dotted names. An import is optional if the code goes on when it fails."""
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (".".join(filter(None, (node.module, alias.name))) for alias in node.names)
        elif optional or not _survives_failed_import(node):
            pending += ast.iter_child_nodes(node)


def _survives_failed_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Try) and any(
        handler.type is None
        or any(isinstance(n, ast.Name) and n.id in _CATCH_IMPORTS for n in ast.walk(handler.type))
        for handler in node.handlers
    )
