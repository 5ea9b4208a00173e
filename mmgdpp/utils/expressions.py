"""Evaluate arithmetic expressions. Checkpoints store them, so they are not passed to ``eval``."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

_OPERATORS: dict[type, Callable] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,  # A power of integers could exhaust the memory.
}
_FUNCTIONS: dict[str, Callable] = {'max': max, 'min': min, 'round': lambda values: round(*values)}


def list_variables(expression: str) -> list[str]:
    """Return the names in an expression that are not called."""
    return re.findall(r'\b[^\W\d]\w*\b(?!\s*\()', expression)


def evaluate_expression(expression: str, variables: Mapping[str, Any]) -> Any:
    """Evaluate numbers, variables, ``+ - * / // **``, ``min``, ``max`` and ``round``.

    A variable may be a sequence, whose items ``min`` and ``max`` take as separate arguments.

    Raises:
        ValueError: If the expression has any other syntax, or its value is undefined.
    """

    def evaluate_node(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return number
            case ast.Name(name):
                return variables[name]
            case ast.UnaryOp(ast.USub(), operand):
                return -evaluate_number(operand)
            case ast.BinOp(left, symbol, right) if type(symbol) in _OPERATORS:
                return _OPERATORS[type(symbol)](evaluate_number(left), evaluate_number(right))
            case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
                values = (
                    v if isinstance(v, list | tuple) else [v] for v in map(evaluate_node, arguments)
                )
                return _FUNCTIONS[name]([item for value in values for item in value])
        raise ValueError('only numbers, settings, + - * / // **, min, max and round are allowed')

    def evaluate_number(node: ast.expr) -> float:
        if not isinstance(value := evaluate_node(node), int | float):
            raise ValueError(f'{ast.unparse(node)} must be a single number, got {value!r}')
        return value

    try:
        return evaluate_node(ast.parse(expression.strip(), mode='eval').body)
    except (ArithmeticError, KeyError, SyntaxError, TypeError) as error:
        raise ValueError(error) from None
