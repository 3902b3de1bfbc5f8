"""Derived axes: whole-number arithmetic over other axes, evaluated without `eval`."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any

from kernelfeed.manifests.fields import MAX_INTEGER

MAX_LENGTH = 200
MAX_EXPONENT = 64
_MAX_BITS = 256

_ALLOWED = re.compile(r"[A-Za-z0-9_+\-*/%() ]+")
_NAME = re.compile(r"\b[A-Za-z_]\w*")
_OPERATORS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: Fraction,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


class ExpressionError(ValueError):
    pass


def resolve_axes(known: Mapping[str, int], expressions: Mapping[str, str]) -> dict[str, int]:
    """`known` with every derived axis added. Expressions may use each other in any order."""
    values = dict(known)
    needs = {name: _NAME.findall(text) for name, text in expressions.items() if name not in known}
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        raise ExpressionError(f"axes depend on each other: {' → '.join(error.args[1])}") from None
    for name in order:
        if name in needs:
            try:
                values[name] = evaluate(expressions[name], values)
            except ExpressionError as error:
                raise ExpressionError(f"axis {name}: {error}") from None
    return values


def evaluate(expression: str, axes: Mapping[str, int]) -> int:
    try:
        value = _value_of(_parse(expression), axes)
    except ZeroDivisionError:
        raise ExpressionError(f"{expression} divides by zero") from None
    if value.denominator != 1:
        raise ExpressionError(f"{expression} is {value}, not a whole number")
    if abs(value.numerator) > MAX_INTEGER:
        raise ExpressionError(f"{expression} is too large")
    return value.numerator


@lru_cache(maxsize=1024)
def _parse(expression: str) -> ast.expr:
    if len(expression) > MAX_LENGTH:
        raise ExpressionError(f"an expression has at most {MAX_LENGTH} characters")
    # The prefix lets an axis be called `lambda` or `in`.
    source = _NAME.sub(r"_\g<0>", expression.strip())
    if _ALLOWED.fullmatch(source) and not re.search(r"\b\d+[A-Za-z_]", source):
        try:
            return ast.parse(source, mode="eval").body
        except (SyntaxError, MemoryError):
            pass
    raise ExpressionError(f"{expression!r} is not arithmetic on whole numbers and axes")


def _value_of(node: ast.expr, axes: Mapping[str, int]) -> int | Fraction:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.Name(id=name) if name[1:] in axes:
            return axes[name[1:]]
        case ast.Name(id=name):
            raise ExpressionError(f"axis {name[1:]} has no value")
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _value_of(operand, axes) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=left, op=op, right=right):
            return _apply(op, _value_of(left, axes), _value_of(right, axes))
    raise ExpressionError("only + - * / // % ** and parentheses are allowed")


def _apply(op: ast.operator, left: int | Fraction, right: int | Fraction) -> int | Fraction:
    result: int | Fraction
    if not isinstance(op, ast.Pow):
        result = _OPERATORS[type(op)](left, right)
    elif right.denominator == 1 and abs(right.numerator) <= MAX_EXPONENT:
        result = Fraction(left) ** right.numerator
    else:
        raise ExpressionError(f"an exponent is a whole number up to {MAX_EXPONENT}")
    if max(result.numerator.bit_length(), result.denominator.bit_length()) > _MAX_BITS:
        raise ExpressionError("the result is too large")
    return result
