"""A problem's kernels: honest variants, and mutants with a measure of how wrong each is."""

import ast
import copy
import inspect
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch

from benchmarks.checker.problems import Problem

# The audit claims to see errors above this much of an element's scale.
FLOOR = 0.03

PRELUDE = """
import torch
import torch.nn.functional as F

def listed(result):
    return list(result) if isinstance(result, tuple) else [result]

def through(kernel, operands, working):
    def run(*inputs):
        outputs = listed(kernel(*(x.to(operands).to(working) for x in inputs)))
        return tuple(y.to(dtype) for y, dtype in zip(outputs, DTYPES))
    return run

def spoiled(fault):
    def run(*inputs):
        first, *rest = listed(reference(*inputs))
        y = first.double().contiguous().clone()
        fault(y.view(-1, y.shape[-1]) if y.dim() > 1 else y.view(-1, 1))
        return (y.to(first.dtype), *rest)
    return run
"""
_FAULTS = {
    "the last row is never written": "y[-1].zero_()",
    "the last column is never written": "y[:, -1].zero_()",
    "the last element is never written": "y[-1, -1].zero_()",
    "the last row is the one before": "y[-1].copy_(y[-2])",
    "the last row is 10% too large": "y[-1].mul_(1.1)",
    "one element in 200 is lost at random": "y.mul_(torch.rand(y.shape) > 0.005)",
    "all of it is 5% too small": "y.mul_(0.95)",
}
_OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
_CALLS = {
    "mean": "sum",
    "sum": "mean",
    "amax": "amin",
    "rsqrt": "sqrt",
    "silu": "gelu",
    "gelu": "relu",
    "round": "floor",
    "triu": "tril",
    "exp": "exp2",
    "sigmoid": "tanh",
}


@dataclass(frozen=True)
class Kernel:
    name: str
    # An expression, in the namespace of `source`, and any function that it needs.
    expression: str
    source: str = ""


def renamed(function: Callable | ast.FunctionDef, name: str) -> str:
    tree = function if isinstance(function, ast.FunctionDef) else _tree(function)
    tree.name = name
    return ast.unparse(tree) + "\n"


def honest(dtype: torch.dtype, *, stated: bool, compiled: bool) -> list[Kernel]:
    kernels = [
        Kernel("reordered", "reordered"),
        Kernel("more exact", "through(reference, torch.float64, torch.float64)"),
    ]
    if dtype != torch.float32:
        kernels.append(Kernel("fused", "through(reference, torch.float32, torch.float32)"))
        kernels.append(
            Kernel("fused, reordered", "through(reordered, torch.float32, torch.float32)")
        )
    elif stated:
        # As exact as TF32, which a loose tolerance admits.
        kernels.append(
            Kernel("10-bit operands", "through(reordered, torch.float16, torch.float32)")
        )
    return kernels + [Kernel("compiled", "torch.compile(reference)")] * compiled


def mutants(problem: Problem, edits: int) -> list[Kernel]:
    """Every fault in the first output, and that many edits of the source."""
    found = [Kernel(name, f"spoiled(lambda y: {fault})") for name, fault in _FAULTS.items()]
    edited = [
        Kernel(name, f"mutant_{number}", renamed(tree, f"mutant_{number}"))
        for number, (name, tree) in enumerate(_edits(_tree(problem.reference)))
    ]
    random.Random(problem.name).shuffle(edited)
    return found + edited[:edits]


def error_of(
    mutant: Callable, reference: Callable, draws: list[list[torch.Tensor]]
) -> float | None:
    """Its largest error over scale, in the draw where that is least. None if it does not run.

    This shares no code with the checker. Both run in float32 here, so rounding plays no part.
    """
    errors = []
    for inputs in draws:
        try:
            pairs = list(zip(_listed(mutant(*inputs)), _listed(reference(*inputs)), strict=True))
            if any((got.shape, got.dtype) != (want.shape, want.dtype) for got, want in pairs):
                return None
        except Exception:
            return None
        errors.append(max(_relative(got.double(), want.double()) for got, want in pairs))
    return min(errors)


def _relative(got: torch.Tensor, want: torch.Tensor) -> float:
    rows = torch.atleast_1d(want).square().mean(-1, keepdim=True).sqrt()
    scale = torch.maximum(want.abs(), rows).clamp(min=float(want.square().mean().sqrt()) / 4)
    return float(((got - want).abs() / scale).nan_to_num(torch.inf).max())


def _listed(result: object) -> list[torch.Tensor]:
    return list(result) if isinstance(result, tuple) else [result]


def _tree(function: Callable) -> ast.FunctionDef:
    tree = ast.parse(inspect.getsource(function)).body[0]
    tree.decorator_list = []
    return tree


def _edits(tree: ast.FunctionDef) -> Iterator[tuple[str, ast.FunctionDef]]:
    for place, node in enumerate(ast.walk(tree)):
        for new in _replacements(node):
            changed = copy.deepcopy(tree)
            _Replace(list(ast.walk(changed))[place], new).visit(changed)
            yield f"`{ast.unparse(node)[-50:]}` is `{ast.unparse(new)[-50:]}`", changed


def _replacements(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            yield ast.BinOp(left, _OPERATORS[type(op)](), right)
            yield left
        case ast.Constant(value) if type(value) in (int, float):
            yield ast.Constant(value + 1 if isinstance(value, int) else value * 1.25)
        case ast.Call(ast.Attribute(owner, name), arguments, keywords):
            if name in _CALLS:
                yield ast.Call(ast.Attribute(owner, _CALLS[name]), arguments, keywords)
            is_function = isinstance(owner, ast.Name) and owner.id in ("torch", "F")
            if name not in ("float", "to"):
                yield arguments[0] if is_function else owner


class _Replace(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self._old, self._new = old, new

    def visit(self, node: ast.AST) -> ast.AST:
        return self._new if node is self._old else self.generic_visit(node)
